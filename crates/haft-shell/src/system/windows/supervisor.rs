//! Stands in for the supervisor's program. Windows starts a process without a fork, so the host can do it itself.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use haft_supervisor::{Confinement, SandboxFeatures, Setup};
use tokio::net::TcpSocket;

use super::worker::{self, JobObjects};
use super::{Channel, channel_pair};
use crate::system::SupervisorStart;

/// How long ended processes get to let go of the private folder.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Supervisor {
    jobs: Arc<JobObjects>,
}

impl Supervisor {
    /// Starts no process. Only unconfined commands are possible here.
    pub fn start(_program: &Path, setup: &Setup) -> io::Result<SupervisorStart> {
        if setup.confinement != Confinement::None {
            return Ok(SupervisorStart::SetupFailed("this tier needs Linux".into()));
        }
        let features = SandboxFeatures { landlock_abi: 0, unix_sockets: true };
        Ok(SupervisorStart::Ready(Self { jobs: Arc::default() }, features))
    }

    pub fn is_alive(&self) -> bool {
        true
    }

    /// Starts a worker thread, and returns the channel to it.
    pub fn start_worker(&self) -> io::Result<Channel> {
        let (ours, theirs) = channel_pair()?;
        let jobs = self.jobs.clone();
        thread::Builder::new().name("haft-command".into()).spawn(move || worker::run(theirs, &jobs))?;
        Ok(ours)
    }

    /// An unused socket of `address`'s family, in the commands' network, which is the host's.
    pub fn socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
    }

    /// Returns once no process is left.
    pub fn stop(&self) {
        let jobs: Vec<_> = self.jobs.lock().drain(..).filter_map(|job| job.upgrade()).collect();
        for job in &jobs {
            job.end();
        }
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        while !jobs.iter().all(|job| job.is_empty()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
    }
}
