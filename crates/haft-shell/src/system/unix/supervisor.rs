//! The addon's side of one supervisor process. The `haft_supervisor` crate describes the conversation.

use std::io::{self, Read};
use std::net::{IpAddr, Shutdown};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use haft_supervisor::channel::{self, Purpose};
use haft_supervisor::{Ready, Setup, frame};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use tokio::net::TcpSocket;

use haft_base::program_command;

/// No answer should take this long, even on a machine that is swamped.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Supervisor {
    control: UnixStream,
    process: Mutex<Child>,
}

impl Supervisor {
    /// The outer error is a program that does not run; the inner one, a tier that the machine lacks.
    pub fn start(program: &Path, setup: &Setup) -> io::Result<Result<(Self, Ready), String>> {
        let (control, theirs) = pair()?;
        // With no code between fork and exec, this is `posix_spawn`, whose cost does not grow with the host's heap.
        let mut command = program_command(program)?;
        command.env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let supervisor = Self { control, process: Mutex::new(command.spawn()?) };
        drop(command);

        let control = &supervisor.control;
        let answer = frame::write(control, setup).and_then(|()| frame::read::<Result<Ready, String>>(control));
        match answer {
            Ok(Ok(ready)) => return Ok(Ok((supervisor, ready))),
            Ok(Err(_)) => {}
            Err(_) => _ = supervisor.process.lock().kill(),
        }
        supervisor.stop();
        Ok(Err(
            answer.map_or_else(|error| format!("its trial ended abruptly: {error}"), |a| a.err().unwrap_or_default())
        ))
    }

    /// Readable means closed, since a supervisor says nothing after its first answer.
    pub fn is_alive(&self) -> bool {
        let flags = rustix::net::RecvFlags::DONTWAIT | rustix::net::RecvFlags::PEEK;
        rustix::net::recv(&self.control, &mut [0; 1], flags) == Err(Errno::AGAIN)
    }

    /// A channel to a new keeper.
    pub fn keeper(&self) -> io::Result<UnixStream> {
        self.open(Purpose::Command)
    }

    /// An unused socket of `address`'s family, in the commands' network.
    pub fn socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        let channel = self.open(if address.is_ipv4() { Purpose::SocketV4 } else { Purpose::SocketV6 })?;
        let socket = std::net::TcpStream::from(channel::receive(&channel)?.1);
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    fn open(&self, purpose: Purpose) -> io::Result<UnixStream> {
        let (mut ours, theirs) = pair()?;
        channel::send(&self.control, purpose, &theirs)?;
        // While their end is held here, only the control socket can tell that the supervisor has died.
        let mut sources = [&ours, &self.control].map(|socket| PollFd::new(socket, PollFlags::IN));
        let patience = Timespec::try_from(ANSWER_TIMEOUT).ok();
        if retry_on_intr(|| poll(&mut sources, patience.as_ref()))? == 0 {
            return Err(io::ErrorKind::TimedOut.into());
        }
        drop(theirs);
        ours.read_exact(&mut [0])?;
        Ok(ours)
    }

    /// Returns once it has waited for its keepers and removed its folder.
    pub fn stop(&self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.process.lock().wait();
    }
}

fn pair() -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    ours.set_write_timeout(Some(ANSWER_TIMEOUT))?;
    Ok((ours, theirs))
}
