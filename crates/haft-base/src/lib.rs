//! What every other module needs: errors, cancellation, limits and threads.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod application;
mod cancel;
mod error;
mod forgetting;
mod limits;
mod logging;
mod memory_budget;
mod memory_limit;
mod own_programs;
mod pattern;
mod read_at;
mod runtime;
pub mod text;
mod weak_pool;
mod wording;

pub use application::{Answer, Application, Callback, Failure, Questions};
pub use cancel::Cancel;
pub use error::{Error, ErrorCode, Result, is_shortage};
pub use forgetting::forget_oldest;
pub use limits::Limits;
pub use logging::init_logging;
pub use memory_budget::{Reservation, max_job_memory, reserve_memory};
pub use own_programs::{program_command, protect_program};
pub use pattern::regex;
pub use read_at::ReadAt;
pub use runtime::{run_blocking, runtime, start_runtime};
pub use weak_pool::WeakPool;
pub use wording::{byte_size, camel_case, counted, listed, quoted};
