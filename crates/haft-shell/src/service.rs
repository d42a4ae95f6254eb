//! A program that is spoken to over its standard input and output, byte for byte, and confined like a command.

use std::io::{self, BufReader, Read};
use std::net::Shutdown;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use haft_supervisor::{Exit, Stream, WorkerEvent, WorkerRequest, frame};
use parking_lot::{Condvar, Mutex};
use tracing::{debug, warn};

use crate::execution::{WAIT_AFTER_KILL, next_command_id};
use crate::network::ports::PortClaim;
use crate::system::Channel;

const STDERR_BYTES_KEPT: usize = 1_000;
const INPUT_CHUNK_BYTES: usize = 1 << 20;
/// A program that leaves this much unread has stopped reading.
const MAX_UNREAD_INPUT: usize = 256 << 20;
const KILL_GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
struct State {
    stderr_tail: Vec<u8>,
    unread_input: usize,
    exit: Option<Exit>,
    is_done: bool,
}

struct Shared {
    id: u64,
    state: Mutex<State>,
    done: Condvar,
}

/// The side of a service that writes to it and stops it. Only [`Self::wait`] blocks. Dropping it ends the program.
pub struct Service {
    shared: Arc<Shared>,
    requests: mpsc::Sender<WorkerRequest>,
    _ports: Option<Arc<PortClaim>>,
}

/// The program's standard output, which ends when it exits.
///
/// Someone must keep reading it: the [`Service`] learns of the exit, and of standard error, only through these reads.
pub struct ServiceOutput {
    shared: Arc<Shared>,
    channel: BufReader<Channel>,
    unread: io::Cursor<Vec<u8>>,
}

impl Service {
    /// Takes over the channel of a worker that has sent `Started`.
    pub(crate) fn attach(channel: Channel, ports: Option<Arc<PortClaim>>) -> io::Result<(Self, ServiceOutput)> {
        // The start had to be answered in time, but the program may be quiet, or left unread, for as long as it likes.
        channel.set_read_timeout(None)?;
        channel.set_write_timeout(None)?;
        let (requests, queue) = mpsc::channel::<WorkerRequest>();
        let writer = channel.try_clone()?;
        std::thread::Builder::new().name("haft-service".into()).spawn(move || {
            if let Err(error) = queue.iter().try_for_each(|request| frame::write(&writer, &request)) {
                debug!(%error, "could not send a request to a service's worker");
            }
            if let Err(error) = writer.shutdown(Shutdown::Write) {
                debug!(%error, "could not close the channel to a service's worker");
            }
        })?;
        let shared = Arc::new(Shared { id: next_command_id(), state: Mutex::default(), done: Condvar::new() });
        let output =
            ServiceOutput { shared: shared.clone(), channel: BufReader::new(channel), unread: Default::default() };
        Ok((Self { shared, requests, _ports: ports }, output))
    }

    /// The `command` field of its log lines.
    pub(crate) fn id(&self) -> u64 {
        self.shared.id
    }

    fn send(&self, request: WorkerRequest) {
        if self.requests.send(request).is_err() {
            debug!(command = self.id(), "dropped a request for a service that has ended");
        }
    }

    /// Queues `bytes` for the program's input. If far too much is left unread, it stops the program instead.
    pub fn write(&self, bytes: &[u8]) {
        let mut state = self.shared.state.lock();
        state.unread_input += bytes.len();
        if state.unread_input > MAX_UNREAD_INPUT {
            warn!(command = self.id(), "stopping a service that does not read its input");
            self.stop();
            return;
        }
        for chunk in bytes.chunks(INPUT_CHUNK_BYTES) {
            self.send(WorkerRequest::Input(chunk.into()));
        }
    }

    /// How many queued bytes the program has not taken yet.
    pub fn unread_input(&self) -> usize {
        self.shared.state.lock().unread_input
    }

    /// Closes the program's input once the queued bytes are written.
    pub fn close_input(&self) {
        self.send(WorkerRequest::CloseInput);
    }

    /// How the program ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        self.shared.state.lock().exit
    }

    /// Starts to end every process.
    pub fn stop(&self) {
        self.send(WorkerRequest::Terminate(KILL_GRACE.as_millis() as u64));
    }

    /// Waits until no process is left, for no longer than stopping should take.
    pub fn wait(&self) {
        self.shared.done.wait_while_for(
            &mut self.shared.state.lock(),
            |state| !state.is_done,
            KILL_GRACE + WAIT_AFTER_KILL,
        );
    }

    /// How it ended, as the rest of a sentence, such as "exited with code 1".
    pub fn describe_exit(&self) -> String {
        match self.shared.state.lock().exit {
            Some(Exit::Code(code)) => format!("exited with code {code}"),
            Some(Exit::Signal(signal)) => format!("was ended by signal {signal}"),
            None => "was lost".to_owned(),
        }
    }

    /// The end of its standard error.
    pub fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(&self.shared.state.lock().stderr_tail).trim().to_owned()
    }
}

impl ServiceOutput {
    /// Blocks for one event of the worker. Standard output goes to `unread`, and standard error is returned.
    fn receive_event(&mut self) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        let event = frame::read_into(&mut self.channel, &mut body);
        let mut state = self.shared.state.lock();
        match event {
            Ok(WorkerEvent::Output(Stream::Stdout, bytes)) => self.unread = io::Cursor::new(bytes.into()),
            Ok(WorkerEvent::Output(Stream::Stderr, bytes)) => {
                state.stderr_tail.extend_from_slice(bytes);
                let excess = state.stderr_tail.len().saturating_sub(STDERR_BYTES_KEPT);
                state.stderr_tail.drain(..excess);
                return Some(bytes.into());
            }
            Ok(WorkerEvent::InputTaken(taken)) => state.unread_input -= taken,
            Ok(WorkerEvent::Exited(exit)) => state.exit = Some(exit),
            Ok(WorkerEvent::Done | WorkerEvent::Started | WorkerEvent::Failed(_)) | Err(_) => {
                debug!(command = self.shared.id, exit = ?state.exit, error = ?event.as_ref().err(), "a service ended");
                state.is_done = true;
                self.shared.done.notify_all();
            }
        }
        None
    }

    /// Blocks for the next bytes of either output. Returns `None` once the program has exited. Do not mix it with
    /// `read`.
    pub fn next_chunk(&mut self) -> Option<(Stream, Vec<u8>)> {
        while matches!(*self.shared.state.lock(), State { exit: None, is_done: false, .. }) {
            let stderr = self.receive_event();
            let stdout = std::mem::take(&mut self.unread).into_inner();
            if let Some(stderr) = stderr {
                return Some((Stream::Stderr, stderr));
            }
            if !stdout.is_empty() {
                return Some((Stream::Stdout, stdout));
            }
        }
        None
    }

    /// Throws away the rest, until no process is left.
    pub fn drain(mut self) {
        while !self.shared.state.lock().is_done {
            self.receive_event();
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
            self.receive_event();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::channel_pair;

    #[test]
    fn a_program_may_be_quiet_for_longer_than_its_start_could_take() {
        let (channel, worker) = channel_pair().unwrap();
        channel.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
        let (_service, mut output) = Service::attach(channel, None).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            frame::write(&worker, &WorkerEvent::Output(Stream::Stdout, b"late"))
        });
        assert_eq!(output.next_chunk(), Some((Stream::Stdout, b"late".to_vec())));
    }
}
