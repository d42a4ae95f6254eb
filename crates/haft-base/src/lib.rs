//! What all of Haft's crates need. Nothing here knows of a workspace or a tool.
//!
//! A call gets [`Limits`] and a [`Cancel`] signal, and fails with an [`Error`] that the model can act on. It runs as
//! blocking code on a thread of the one tokio [`runtime()`], through [`run_blocking`]. Before it loads much data, it
//! waits for its share of the process's memory with [`reserve_memory`].
//!
//! [`text`] turns the bytes of files, downloads and command output into text, and changes to that text back into bytes.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod cancel;
mod error;
mod fixed_regex;
mod helper_programs;
mod host;
mod limits;
mod logging;
mod memory_budget;
mod memory_limit;
mod read_at;
mod retention;
mod runtime;
pub mod text;
mod weak_pool;
mod wording;

pub use cancel::Cancel;
pub use error::{Error, ErrorCode, Result, is_shortage};
pub use fixed_regex::regex;
pub use helper_programs::{program_command, protect_program};
pub use host::*;
pub use limits::Limits;
pub use logging::init_logging;
pub use memory_budget::{Reservation, max_job_memory, reserve_memory};
pub use read_at::ReadAt;
pub use retention::forget_oldest;
pub use runtime::{run_blocking, runtime, start_runtime};
pub use weak_pool::WeakPool;
pub use wording::{byte_size, camel_case, counted, listed, quoted};
