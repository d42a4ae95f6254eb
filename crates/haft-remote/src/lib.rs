//! A workspace on another machine: both the client and the server.
//!
//! The client checks its [`ConnectOptions`], starts a command such as ssh that runs `haft mcp` on the other machine
//! (`transport_process`), and sends a greeting (`handshake`). That first line switches the server from MCP to Haft's
//! own `protocol`, which is sent as lines with a heartbeat (`wire`). MCP itself would not do: it drops the result of an
//! aborted call, and leaves the order of calls open.
//!
//! A [`RemoteWorkspace`] keeps a toolbox of its own for all that needs no files: schemas, input repair, intents, and the
//! tools that run on the client. Every other call is sent over the `connection` at once, and queues on the server,
//! which [`serve`] runs. Messages for users call the server "the far side".

mod client;
mod connection;
mod handshake;
mod options;
mod protocol;
mod server;
mod transport_process;
mod wire;

pub use client::{Forwarder, RemoteWorkspace};
pub use options::ConnectOptions;
pub use server::{is_greeting, serve};

/// Reads `bytes` as each end of a connection would, and drops what it finds. No input may make it panic.
#[doc(hidden)]
pub fn parse_for_fuzzing(bytes: &[u8]) {
    let mut reader = wire::LineReader::new(Box::new(std::io::Cursor::new(bytes.to_vec())));
    while let Ok(Some(line)) = reader.next_line(1 << 16) {
        let _ = server::parse_greeting(&line);
        let _ = handshake::parse_handshake_line(&line);
        wire::decode::<protocol::ClientMessage>(line.clone());
        wire::decode::<protocol::ServerMessage>(line);
    }
}
