//! The supervisor's own process: it sets up what all commands share, forks a worker for each channel, and cleans up.

mod folder;
mod interleave;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod stdio;
mod sys;
mod worker;

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use haft_supervisor::channel::{self, ChannelKind};
use haft_supervisor::{SandboxFeatures, Setup, frame};
use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::Pid;

#[cfg(target_os = "linux")]
use linux as platform;
use platform::Sandbox;
#[cfg(not(target_os = "linux"))]
use portable as platform;
use sys::{ChildSignal, WaitOutcome};

/// How long workers get to end their commands once the host has gone.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Serves the host whose socket is standard input, until that socket closes.
pub fn run() -> io::Result<()> {
    sys::close_inherited_descriptors();
    sys::reset_inherited_signals();
    let host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // This fails unless standard input is a socket, as when someone starts the program by hand.
    host.local_addr()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    // A signal for the host's process group must not stop the cleaning up.
    let _ = rustix::process::setsid();

    let setup: Setup = frame::read(&host)?;
    let folder = Path::new(&setup.folder);
    if let Err(error) = folder::create(folder) {
        return frame::write(&host, &Err::<SandboxFeatures, _>(error.to_string()));
    }
    let outcome = match Sandbox::enter(&setup) {
        Ok(sandbox) => Server::new(host, sandbox).and_then(Server::serve),
        Err(error) => frame::write(&host, &Err::<SandboxFeatures, _>(error.to_string())),
    };
    platform::release_folder(&setup);
    folder::remove(folder);
    outcome
}

struct Server {
    host: UnixStream,
    sandbox: Sandbox,
    children: ChildSignal,
    workers: HashSet<Pid>,
}

impl Server {
    fn new(host: UnixStream, sandbox: Sandbox) -> io::Result<Self> {
        platform::adopt_orphans()?;
        Ok(Self { host, sandbox, children: ChildSignal::install()?, workers: HashSet::new() })
    }

    fn serve(mut self) -> io::Result<()> {
        frame::write(&self.host, &Ok::<_, String>(self.sandbox.features()))?;
        loop {
            let mut sources = [PollFd::new(&self.host, PollFlags::IN), PollFd::new(&self.children, PollFlags::IN)];
            sys::poll(&mut sources, None)?;
            let has_request = !sources[0].revents().is_empty();
            let child_ended = !sources[1].revents().is_empty();
            if child_ended {
                self.reap();
            }
            if !has_request {
                continue;
            }
            let Ok((kind, channel)) = channel::receive(&self.host) else { return self.wait_for_workers() };
            let mut channel = UnixStream::from(channel);
            // One byte acknowledges the channel.
            if channel.write_all(&[0]).is_err() {
                continue;
            }
            match kind {
                ChannelKind::Worker => match self.sandbox.fork_worker() {
                    Ok(Some(worker)) => {
                        self.workers.insert(worker);
                    }
                    Ok(None) => self.become_worker(channel),
                    Err(error) => worker::report_failure(&channel, &error),
                },
                ChannelKind::SocketV4 => send_socket(&channel, kind, AddressFamily::INET),
                ChannelKind::SocketV6 => send_socket(&channel, kind, AddressFamily::INET6),
            }
        }
    }

    fn become_worker(self, channel: UnixStream) -> ! {
        drop(self.host);
        drop(self.children);
        sys::exit_with(|| worker::run(&channel, &self.sandbox))
    }

    fn reap(&mut self) {
        self.children.clear();
        while let WaitOutcome::Child(pid, status) = sys::reap() {
            self.workers.remove(&pid);
            if status.exit_status() != Some(0) {
                // The supervisor has adopted the processes of a worker that was killed.
                platform::kill_descendants_except(&self.workers);
            }
        }
    }

    fn wait_for_workers(mut self) -> io::Result<()> {
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        while !self.workers.is_empty() && Instant::now() < deadline {
            sys::poll(&mut [PollFd::new(&self.children, PollFlags::IN)], Some(deadline))?;
            self.reap();
        }
        if !self.workers.is_empty() {
            platform::kill_descendants_except(&HashSet::new());
        }
        Ok(())
    }
}

/// Sends the host a socket of the sandbox's network. On failure the channel just closes, which the host sees.
fn send_socket(channel: &UnixStream, kind: ChannelKind, family: AddressFamily) {
    if let Ok(socket) = rustix::net::socket(family, SocketType::STREAM, None) {
        let _ = channel::send(channel, kind, socket);
    }
}
