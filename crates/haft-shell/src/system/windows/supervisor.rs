//! Stands in for the supervisor's program. Windows starts a process without a fork, so the host can do it itself.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use haft_supervisor::{Confinement, Ready, Setup};
use tokio::net::TcpSocket;

use super::keeper::{self, Jobs};
use super::{Channel, channel_pair};

/// How long ended processes get to let go of the private folder.
const LAST_WAIT: Duration = Duration::from_secs(3);

pub struct Supervisor {
    jobs: Arc<Jobs>,
}

impl Supervisor {
    /// The inner error is a tier that the machine lacks.
    pub fn start(_program: &Path, setup: &Setup) -> io::Result<Result<(Self, Ready), String>> {
        Ok(match setup.confinement {
            Confinement::None => Ok((Self { jobs: Arc::default() }, Ready { landlock_abi: 0, unix_sockets: true })),
            _ => Err("this tier needs Linux".into()),
        })
    }

    pub fn is_alive(&self) -> bool {
        true
    }

    /// A channel to a new keeper.
    pub fn keeper(&self) -> io::Result<Channel> {
        let ((ours, theirs), jobs) = (channel_pair()?, self.jobs.clone());
        thread::Builder::new().name("haft-keeper".into()).spawn(move || keeper::run(theirs, &jobs))?;
        Ok(ours)
    }

    /// An unused socket of `address`'s family, in the commands' network, which is the host's.
    pub fn socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
    }

    /// Returns once no process is left.
    pub fn stop(&self) {
        let jobs: Vec<_> = self.jobs.lock().drain(..).filter_map(|job| job.upgrade()).collect();
        jobs.iter().for_each(|job| job.end());
        let deadline = Instant::now() + LAST_WAIT;
        while !jobs.iter().all(|job| job.is_empty()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
    }
}
