//! The host's side of one supervisor process. The `haft_supervisor` crate describes the protocol.

use std::io::{self, Read};
use std::net::{IpAddr, Shutdown};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use haft_supervisor::channel::{self, ChannelKind};
use haft_supervisor::{SandboxFeatures, Setup, frame};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use tokio::net::TcpSocket;
use tracing::debug;

use crate::system::SupervisorStart;
use haft_base::program_command;

/// No answer should take this long, even on a machine that is swamped.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Supervisor {
    control: UnixStream,
    process: Mutex<Child>,
}

impl Supervisor {
    /// Starts `program` and waits for its answer to `setup`. An error means that the program does not run at all.
    pub fn start(program: &Path, setup: &Setup) -> io::Result<SupervisorStart> {
        let (control, theirs) = pair()?;
        // With no code between fork and exec, this is `posix_spawn`, whose cost does not grow with the host's heap.
        let mut command = program_command(program)?;
        command.env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let supervisor = Self { control, process: Mutex::new(command.spawn()?) };
        // This closes the host's copy of the supervisor's end, so that the supervisor's death can be seen.
        drop(command);
        debug!(pid = supervisor.process.lock().id(), confinement = ?setup.confinement, "started a supervisor");

        let control = &supervisor.control;
        let reply = frame::write(control, setup).and_then(|()| frame::read::<Result<SandboxFeatures, String>>(control));
        let cause = match reply {
            Ok(Ok(features)) => return Ok(SupervisorStart::Ready(supervisor, features)),
            Ok(Err(cause)) => cause,
            Err(error) => {
                if let Err(error) = supervisor.process.lock().kill() {
                    debug!(%error, "could not kill a supervisor that did not answer");
                }
                format!("its trial ended abruptly: {error}")
            }
        };
        supervisor.stop();
        Ok(SupervisorStart::SetupFailed(cause))
    }

    /// A supervisor sends nothing after its first answer, so a socket that is readable has been closed.
    pub fn is_alive(&self) -> bool {
        let flags = rustix::net::RecvFlags::DONTWAIT | rustix::net::RecvFlags::PEEK;
        rustix::net::recv(&self.control, &mut [0; 1], flags) == Err(Errno::AGAIN)
    }

    /// Has the supervisor fork a worker, and returns the channel to it.
    pub fn start_worker(&self) -> io::Result<UnixStream> {
        self.open(ChannelKind::Worker)
    }

    /// An unused socket of `address`'s family, in the commands' network.
    pub fn socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        let channel = self.open(if address.is_ipv4() { ChannelKind::SocketV4 } else { ChannelKind::SocketV6 })?;
        let socket = std::net::TcpStream::from(channel::receive(&channel)?.1);
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    fn open(&self, kind: ChannelKind) -> io::Result<UnixStream> {
        let (mut ours, theirs) = pair()?;
        channel::send(&self.control, kind, &theirs)?;
        // macOS needs `theirs` to stay open until it is received. So `ours` would not close if the supervisor died, and
        // the control socket is watched too.
        let mut sources = [&ours, &self.control].map(|socket| PollFd::new(socket, PollFlags::IN));
        let timeout = Timespec::try_from(REPLY_TIMEOUT).ok();
        if retry_on_intr(|| poll(&mut sources, timeout.as_ref()))? == 0 {
            return Err(io::ErrorKind::TimedOut.into());
        }
        drop(theirs);
        ours.read_exact(&mut [0])?;
        Ok(ours)
    }

    /// Blocks until the supervisor has waited for its workers, removed its folder and exited.
    pub fn stop(&self) {
        if let Err(error) = self.control.shutdown(Shutdown::Both) {
            debug!(%error, "could not close the socket to a supervisor");
        }
        let mut process = self.process.lock();
        match process.wait() {
            Ok(status) => debug!(pid = process.id(), %status, "a supervisor ended"),
            Err(error) => debug!(pid = process.id(), %error, "could not wait for a supervisor"),
        }
    }
}

fn pair() -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(REPLY_TIMEOUT))?;
    ours.set_write_timeout(Some(REPLY_TIMEOUT))?;
    Ok((ours, theirs))
}
