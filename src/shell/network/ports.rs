use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinHandle;

use crate::base::runtime;
use crate::shell::system::Supervisor;

/// A `cwd` that moves has a sandbox for each folder, and the host has only one of each port. So sandboxes with the
/// same settings share it. The key is the port and a hash of those settings.
static OPEN: Mutex<BTreeMap<(u16, u64), Port>> = Mutex::new(BTreeMap::new());

struct Port {
    /// The newest last.
    sandboxes: Arc<Mutex<Vec<Arc<Supervisor>>>>,
    service: JoinHandle<()>,
}

/// One sandbox's share of a port of the host's.
pub struct Exposure {
    key: (u16, u64),
    supervisor: Arc<Supervisor>,
}

impl Exposure {
    /// Each connection to the host's `port` is joined with one to the same port in the newest sandbox that listens.
    pub fn open(port: u16, settings: u64, supervisor: Arc<Supervisor>) -> io::Result<Self> {
        let key = (port, settings);
        let mut open = OPEN.lock();
        match open.get(&key) {
            Some(shared) => shared.sandboxes.lock().push(supervisor.clone()),
            None => {
                let listener = super::listen(TcpSocket::new_v4()?, port)?;
                let sandboxes = Arc::new(Mutex::new(vec![supervisor.clone()]));
                let served = sandboxes.clone();
                let service = super::serve(listener, move |outside| relay(outside, port, served.lock().clone()));
                open.insert(key, Port { sandboxes, service: runtime().spawn(service) });
            }
        }
        Ok(Self { key, supervisor })
    }

    /// The last one frees the port before it returns.
    pub fn close(self) {
        let mut open = OPEN.lock();
        let Some(port) = open.get(&self.key) else { return };
        port.sandboxes.lock().retain(|other| !Arc::ptr_eq(other, &self.supervisor));
        let is_unused = port.sandboxes.lock().is_empty();
        if is_unused && let Some(Port { service, .. }) = open.remove(&self.key) {
            service.abort();
            let _ = runtime().block_on(service);
        }
    }
}

async fn relay(mut outside: TcpStream, port: u16, sandboxes: Vec<Arc<Supervisor>>) {
    for supervisor in sandboxes.iter().rev() {
        if let Ok(mut inside) = connect_inside(supervisor, port).await {
            let _ = tokio::io::copy_bidirectional(&mut outside, &mut inside).await;
            return;
        }
    }
}

/// A server that listens on "localhost" may have taken either family.
pub async fn connect_inside(supervisor: &Arc<Supervisor>, port: u16) -> io::Result<TcpStream> {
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
