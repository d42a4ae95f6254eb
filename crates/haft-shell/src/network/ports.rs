//! Ports of the host that lead into a sandbox.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tracing::debug;

use crate::start_failure::{TRY_AGAIN, cannot_start};
use crate::system::Supervisor;
use haft_base::{Error, ErrorCode, Result, listed, runtime};

/// One workspace's `sandbox.exposePorts`. It keeps them from its first command until it is closed.
///
/// With a `cwd` function the workspace has a sandbox for each folder, and the host has only one of each port. So the
/// ports lead into one sandbox at a time: the one that holds the `PortClaim`.
pub struct ExposedPorts {
    numbers: BTreeSet<u16>,
    claim: Arc<Mutex<Weak<PortClaim>>>,
    listeners: Mutex<JoinSet<()>>,
}

/// Each running command holds its sandbox's claim. Once none runs, no server is left there, and the claim ends.
pub(crate) struct PortClaim {
    supervisor: Arc<Supervisor>,
}

impl ExposedPorts {
    /// Returns `None` if `numbers` is empty. It opens no port yet.
    pub fn new(numbers: BTreeSet<u16>) -> Option<Self> {
        if numbers.is_empty() {
            return None;
        }
        Some(Self { numbers, claim: Arc::default(), listeners: Mutex::default() })
    }

    /// Listens on all of the ports, or on none.
    pub(crate) fn open(&self) -> Result<()> {
        let mut listeners = self.listeners.lock();
        if !listeners.is_empty() {
            return Ok(());
        }
        let _runtime = runtime().enter();
        let mut bound = Vec::new();
        for &port in &self.numbers {
            let listener = TcpSocket::new_v4().and_then(|socket| super::listen(socket, port));
            bound.push((port, listener.map_err(|error| cannot_listen(port, &error))?));
        }
        for (port, listener) in bound {
            let claim = self.claim.clone();
            listeners.spawn(super::serve(listener, move |outside| {
                let supervisor = claim.lock().upgrade().map(|claim| claim.supervisor.clone());
                relay(outside, port, supervisor)
            }));
        }
        Ok(())
    }

    /// Leads the ports into the sandbox of `supervisor`. Fails while commands run in another.
    pub(crate) fn claim(&self, supervisor: &Arc<Supervisor>) -> Result<Arc<PortClaim>> {
        let mut current = self.claim.lock();
        match current.upgrade() {
            Some(claim) if Arc::ptr_eq(&claim.supervisor, supervisor) => Ok(claim),
            Some(claim) if claim.supervisor.is_alive() => {
                let ports = listed(self.numbers.iter().map(|port| format!("port {port}")));
                let cause = format!(
                    "Commands cannot run, because commands in another folder have {ports} of sandbox.exposePorts"
                );
                let next = "Try again later, or tell the user, who can give each folder a workspace with its own ports";
                Err(Error::new(ErrorCode::Unavailable, cause, next).with_reason("port-in-use"))
            }
            _ => {
                let claim = Arc::new(PortClaim { supervisor: supervisor.clone() });
                *current = Arc::downgrade(&claim);
                Ok(claim)
            }
        }
    }

    /// Stops listening. The ports are free when it returns.
    pub async fn close(&self) {
        let mut listeners = std::mem::take(&mut *self.listeners.lock());
        listeners.shutdown().await;
    }
}

fn cannot_listen(port: u16, error: &io::Error) -> Error {
    let subject = format!("Commands cannot run, because port {port} of sandbox.exposePorts");
    if error.kind() == io::ErrorKind::AddrInUse {
        let cause = format!("{subject} is taken by another workspace or program");
        let next = "Tell the user, who can free the port or choose another";
        return Error::new(ErrorCode::Unavailable, cause, next).with_reason("port-in-use");
    }
    cannot_start(format!("{subject} cannot be opened: {error}"), TRY_AGAIN)
}

/// Joins a connection from the host to the same port in the sandbox of `supervisor`.
async fn relay(mut outside: TcpStream, port: u16, supervisor: Option<Arc<Supervisor>>) {
    let Some(supervisor) = supervisor else {
        debug!(port, "closed a connection to an exposed port, because no command runs");
        return;
    };
    let outcome = match connect_inside(&supervisor, port).await {
        Ok(mut inside) => tokio::io::copy_bidirectional(&mut outside, &mut inside).await,
        Err(error) => Err(error),
    };
    if let Err(error) = outcome {
        debug!(port, %error, "a connection to an exposed port failed");
    }
}

/// Connects to `port` of the sandbox's localhost. A server there may listen on IPv4 or on IPv6, so it tries both.
pub(super) async fn connect_inside(supervisor: &Arc<Supervisor>, port: u16) -> io::Result<TcpStream> {
    let connect = async |address: IpAddr| {
        let supervisor = supervisor.clone();
        let socket = tokio::task::spawn_blocking(move || supervisor.socket(address)).await??;
        socket.set_nodelay(true)?;
        socket.connect(SocketAddr::new(address, port)).await
    };
    match connect(Ipv4Addr::LOCALHOST.into()).await {
        Err(_) => connect(Ipv6Addr::LOCALHOST.into()).await,
        connected => connected,
    }
}
