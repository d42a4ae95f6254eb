//! A program that is spoken to over its standard input and output, byte for byte, and confined like a command.

use std::io::{self, BufReader, Read};
use std::net::Shutdown;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use haft_supervisor::{Exit, Order, Report, Stream, frame};
use parking_lot::{Condvar, Mutex};

use super::execution::WAIT_AFTER_KILL;
use super::network::ports::PortClaim;
use super::system::Channel;

const ERROR_BYTES_KEPT: usize = 1_000;
const INPUT_PIECE_BYTES: usize = 1 << 20;
/// A program that leaves this much unread has stopped reading.
const MAX_UNREAD_INPUT: usize = 256 << 20;
const GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
struct State {
    last_errors: Vec<u8>,
    unread_input: usize,
    exit: Option<Exit>,
    is_done: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    done: Condvar,
}

/// The writing side. Nothing here blocks on the program.
pub struct Service {
    shared: Arc<Shared>,
    orders: mpsc::Sender<Order>,
    _ports: Option<Arc<PortClaim>>,
}

/// The program's standard output, which ends when it exits. It must be read for anything else to be learnt.
pub struct ServiceOutput {
    shared: Arc<Shared>,
    channel: BufReader<Channel>,
    unread: io::Cursor<Vec<u8>>,
}

impl Service {
    /// Takes over a keeper that has reported `Started`.
    pub(super) fn follow(channel: Channel, ports: Option<Arc<PortClaim>>) -> io::Result<(Self, ServiceOutput)> {
        // The start had to be answered in time, but the program may be quiet, or left unread, for as long as it likes.
        channel.set_read_timeout(None)?;
        channel.set_write_timeout(None)?;
        let (orders, queue) = mpsc::channel::<Order>();
        let writer = channel.try_clone()?;
        std::thread::Builder::new().name("haft-service".into()).spawn(move || {
            let _ = queue.iter().try_for_each(|order| frame::write(&writer, &order));
            let _ = writer.shutdown(Shutdown::Write);
        })?;
        let shared = Arc::<Shared>::default();
        let output =
            ServiceOutput { shared: shared.clone(), channel: BufReader::new(channel), unread: Default::default() };
        Ok((Self { shared, orders, _ports: ports }, output))
    }

    pub fn write(&self, bytes: &[u8]) {
        let mut state = self.shared.state.lock();
        state.unread_input += bytes.len();
        if state.unread_input > MAX_UNREAD_INPUT {
            return self.stop();
        }
        bytes.chunks(INPUT_PIECE_BYTES).for_each(|piece| _ = self.orders.send(Order::Input(piece.into())));
    }

    pub fn unread_input(&self) -> usize {
        self.shared.state.lock().unread_input
    }

    pub fn close_input(&self) {
        let _ = self.orders.send(Order::CloseInput);
    }

    pub fn exit(&self) -> Option<Exit> {
        self.shared.state.lock().exit
    }

    /// Starts to end every process.
    pub fn stop(&self) {
        let _ = self.orders.send(Order::Terminate(GRACE.as_millis() as u64));
    }

    /// Waits until no process is left, for no longer than stopping should take.
    pub fn wait(&self) {
        self.shared.done.wait_while_for(&mut self.shared.state.lock(), |state| !state.is_done, GRACE + WAIT_AFTER_KILL);
    }

    /// How it ended, as the rest of a sentence.
    pub fn ending(&self) -> String {
        match self.shared.state.lock().exit {
            Some(Exit::Code(code)) => format!("exited with code {code}"),
            Some(Exit::Signal(signal)) => format!("was ended by signal {signal}"),
            None => "was lost".to_owned(),
        }
    }

    /// The end of its standard error.
    pub fn last_errors(&self) -> String {
        String::from_utf8_lossy(&self.shared.state.lock().last_errors).trim().to_owned()
    }
}

impl ServiceOutput {
    /// Gives what was written to standard error, if that is the news.
    fn take_report(&mut self) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        let report = frame::read_into(&mut self.channel, &mut body);
        let mut state = self.shared.state.lock();
        match report {
            Ok(Report::Output(Stream::Stdout, bytes)) => self.unread = io::Cursor::new(bytes.into()),
            Ok(Report::Output(Stream::Stderr, bytes)) => {
                state.last_errors.extend_from_slice(bytes);
                let excess = state.last_errors.len().saturating_sub(ERROR_BYTES_KEPT);
                state.last_errors.drain(..excess);
                return Some(bytes.into());
            }
            Ok(Report::InputTaken(taken)) => state.unread_input -= taken,
            Ok(Report::Exited(exit)) => state.exit = Some(exit),
            Ok(Report::Done | Report::Started | Report::Failed(_)) | Err(_) => {
                state.is_done = true;
                self.shared.done.notify_all();
            }
        }
        None
    }

    /// In place of reading: the next bytes of either output, until the program exits.
    pub fn next_piece(&mut self) -> Option<(Stream, Vec<u8>)> {
        while matches!(*self.shared.state.lock(), State { exit: None, is_done: false, .. }) {
            match (self.take_report(), std::mem::take(&mut self.unread).into_inner()) {
                (Some(errors), _) => return Some((Stream::Stderr, errors)),
                (None, output) if !output.is_empty() => return Some((Stream::Stdout, output)),
                _ => {}
            }
        }
        None
    }

    /// Throws away the rest, until no process is left.
    pub fn drain(mut self) {
        while !self.shared.state.lock().is_done {
            self.take_report();
        }
    }
}

impl Read for ServiceOutput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.unread.read(buffer)?;
            let state = self.shared.state.lock();
            if count > 0 || state.is_done || state.exit.is_some() {
                return Ok(count);
            }
            drop(state);
            self.take_report();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::channel_pair;

    #[test]
    fn a_program_may_be_quiet_for_longer_than_its_start_could_take() {
        let (channel, keeper) = channel_pair().unwrap();
        channel.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
        let (_service, mut output) = Service::follow(channel, None).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            frame::write(&keeper, &Report::Output(Stream::Stdout, b"late"))
        });
        assert_eq!(output.next_piece(), Some((Stream::Stdout, b"late".to_vec())));
    }
}
