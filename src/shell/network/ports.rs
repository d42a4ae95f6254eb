use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};

use crate::shell::supervisor::Supervisor;

/// Joins each connection to `listener` with one to the same port on the sandbox's localhost.
pub async fn expose(listener: TcpListener, port: u16, supervisor: Arc<Supervisor>) {
    super::serve(listener, |mut outside| {
        let supervisor = supervisor.clone();
        async move {
            if let Ok(mut inside) = connect_inside(&supervisor, port).await {
                let _ = tokio::io::copy_bidirectional(&mut outside, &mut inside).await;
            }
        }
    })
    .await;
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
