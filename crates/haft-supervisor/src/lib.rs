//! The protocol between the host and the supervisor.
//!
//! The *host* is the process that has loaded Haft. The *supervisor* is this crate's small program. It forks a *worker*
//! for each channel, and a worker runs one command at a time and owns all of that command's descendants.
//!
//! 1. The host starts one supervisor for a folder and a policy, with a socket as its standard input.
//! 2. It sends a [`Setup`], and the supervisor answers with `Result<SandboxFeatures, String>`.
//! 3. From then on the host only opens channels (the `channel` module). Each is a new socket, which the supervisor
//!    acknowledges with one byte.
//! 4. On a worker's channel the host sends [`WorkerRequest`]s and gets [`WorkerEvent`]s, each in a [`frame`].
//!
//! No message is needed to shut down. A worker whose channel closes ends its processes, and a supervisor whose socket
//! closes removes its folder. So a host that is killed leaves nothing behind.
//!
//! The supervisor writes no log. It sends its errors to the host, which logs them.

#[cfg(unix)]
pub mod channel;
pub mod frame;
mod messages;

pub use messages::*;
