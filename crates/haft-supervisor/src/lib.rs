//! What the addon and the supervisor say to each other.
//!
//! The addon starts one supervisor for a folder and a policy, with a socket as its standard input. It sends a
//! [`Setup`] and is answered with `Result<Ready, String>`. From then on it only opens channels ([`channel`]): each
//! is a new socket, which is acknowledged with one byte, and then served by a *keeper* that runs one command at a time
//! and owns all of its descendants.
//!
//! Nothing has to be said to end things. A keeper whose channel closes ends its processes, and a supervisor whose
//! socket closes removes its folder, so a host that is killed leaves nothing behind.

#[cfg(unix)]
pub mod channel;
pub mod frame;
mod messages;

pub use messages::*;
