//! The supervisor's own process: it sets up what all commands share, forks a keeper for each channel, and cleans up.

mod folder;
mod keeper;
#[cfg(target_os = "linux")]
mod linux;
mod order;
#[cfg(not(target_os = "linux"))]
mod portable;
mod stdio;
mod sys;

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use haft_supervisor::channel::{self, Purpose};
use haft_supervisor::{Ready, Setup, frame};
use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::Pid;

#[cfg(target_os = "linux")]
use linux as platform;
use platform::Sandbox;
#[cfg(not(target_os = "linux"))]
use portable as platform;
use sys::{ChildSignal, Reaped};

/// How long keepers get to end their commands once the host has gone.
const LAST_WAIT: Duration = Duration::from_secs(3);

pub fn run() -> io::Result<()> {
    sys::close_inherited();
    sys::forget_inherited_signals();
    let host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    host.local_addr()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    // A signal for the host's process group must not stop the cleaning up.
    let _ = rustix::process::setsid();

    let setup: Setup = frame::read(&host)?;
    let folder = Path::new(&setup.folder);
    if let Err(error) = folder::create(folder) {
        return frame::write(&host, &Err::<Ready, _>(error.to_string()));
    }
    let outcome = match Sandbox::enter(&setup) {
        Ok(sandbox) => Server::new(host, sandbox).and_then(Server::serve),
        Err(error) => frame::write(&host, &Err::<Ready, _>(error.to_string())),
    };
    platform::clear_folder(&setup);
    folder::remove(folder);
    outcome
}

struct Server {
    host: UnixStream,
    sandbox: Sandbox,
    children: ChildSignal,
    keepers: HashSet<Pid>,
}

impl Server {
    fn new(host: UnixStream, sandbox: Sandbox) -> io::Result<Self> {
        platform::adopt_orphans()?;
        Ok(Self { host, sandbox, children: ChildSignal::install()?, keepers: HashSet::new() })
    }

    fn serve(mut self) -> io::Result<()> {
        frame::write(&self.host, &Ok::<_, String>(self.sandbox.ready()))?;
        loop {
            let mut sources = [PollFd::new(&self.host, PollFlags::IN), PollFd::new(&self.children, PollFlags::IN)];
            sys::poll(&mut sources, None)?;
            let [asked, child_ended] = sources.map(|source| !source.revents().is_empty());
            if child_ended {
                self.reap();
            }
            if !asked {
                continue;
            }
            let Ok((purpose, channel)) = channel::receive(&self.host) else { return self.wait_for_keepers() };
            let mut channel = UnixStream::from(channel);
            if channel.write_all(&[0]).is_err() {
                continue;
            }
            match purpose {
                Purpose::Command => match self.sandbox.fork_keeper() {
                    Ok(Some(keeper)) => _ = self.keepers.insert(keeper),
                    Ok(None) => self.become_keeper(channel),
                    Err(error) => keeper::refuse(&channel, &error),
                },
                Purpose::SocketV4 => lend_socket(&channel, purpose, AddressFamily::INET),
                Purpose::SocketV6 => lend_socket(&channel, purpose, AddressFamily::INET6),
            }
        }
    }

    fn become_keeper(self, channel: UnixStream) -> ! {
        drop((self.host, self.children));
        sys::exit_with(|| keeper::run(&channel, &self.sandbox))
    }

    fn reap(&mut self) {
        self.children.clear();
        while let Reaped::Child(pid, status) = sys::reap() {
            self.keepers.remove(&pid);
            if status.exit_status() != Some(0) {
                // A keeper that was killed has left its processes to this one.
                platform::kill_descendants_except(&self.keepers);
            }
        }
    }

    fn wait_for_keepers(mut self) -> io::Result<()> {
        let deadline = Instant::now() + LAST_WAIT;
        while !self.keepers.is_empty() && Instant::now() < deadline {
            sys::poll(&mut [PollFd::new(&self.children, PollFlags::IN)], Some(deadline))?;
            self.reap();
        }
        if !self.keepers.is_empty() {
            platform::kill_descendants_except(&HashSet::new());
        }
        Ok(())
    }
}

/// On failure the channel just closes, which the addon sees.
fn lend_socket(channel: &UnixStream, purpose: Purpose, family: AddressFamily) {
    let socket: Option<OwnedFd> = rustix::net::socket(family, SocketType::STREAM, None).ok();
    if let Some(socket) = socket {
        let _ = channel::send(channel, purpose, socket);
    }
}
