//! The two ways through the sandbox's network: out through the [`proxy`], and in through exposed [`ports`].

pub(crate) mod ports;
pub(crate) mod proxy;
mod request;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tracing::debug;

/// Each connection costs the host descriptors, which a command must not be able to use up.
const MAX_CONNECTIONS: usize = 256;

/// Listens on `port` of 127.0.0.1, in the network that `socket` belongs to. Port 0 is any free one.
pub(crate) fn listen(socket: TcpSocket, port: u16) -> io::Result<TcpListener> {
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
    socket.listen(1024)
}

/// Serves until it is dropped, which also ends every connection.
async fn serve<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, handle: impl Fn(TcpStream) -> F) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    if let Err(error) = stream.set_nodelay(true) {
                        debug!(%error, "could not turn off delays on a connection");
                    }
                    connections.spawn(handle(stream));
                }
                Err(error) => {
                    debug!(%error, "could not accept a connection");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            },
            Some(_) = connections.join_next() => {}
        }
    }
}
