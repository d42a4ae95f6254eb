//! A workspace on another machine.
//!
//! The caller checks its options (`plan`), starts a command (`carrier`) that runs `haft mcp` somewhere, and greets it
//! (`handshake`). That first line turns the far side from MCP to a leaner exchange (`messages`, over a `wire`), which
//! `far` serves. MCP itself would not do: it drops the result of an aborted call, and leaves the order of calls open.
//!
//! A [`Remote`] keeps a toolbox of its own for all that needs no files: schemas, repair, intents and the tools that
//! run near. The other calls go down the `link` at once, and take their turns on the far side.

mod carrier;
mod far;
mod handshake;
mod link;
mod messages;
mod near;
mod plan;
mod wire;

pub use far::{is_greeting, serve};
pub use near::{FarTool, Remote};
pub use plan::Plan;

/// Reads `bytes` as each end of a connection would, and drops what it finds. No input may make it panic.
#[doc(hidden)]
pub fn parse_for_fuzzing(bytes: &[u8]) {
    let mut reader = wire::Reader::new(Box::new(std::io::Cursor::new(bytes.to_vec())));
    while let Ok(Some(line)) = reader.line(1 << 16) {
        is_greeting(&line);
        let Ok(line) = String::from_utf8(line) else { continue };
        wire::parse::<messages::ToFar>(line.clone());
        wire::parse::<messages::ToNear>(line);
    }
}
