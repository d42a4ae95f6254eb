//! What every other module needs: errors, cancellation, limits and threads.

mod allocator;
mod application;
mod cancel;
mod error;
mod forgetting;
mod limits;
mod memory_budget;
mod memory_limit;
mod own_programs;
mod pattern;
mod read_at;
mod runtime;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod text;
mod wording;

pub use application::{Answer, Application, Callback, Failure, Questions};
pub use cancel::Cancel;
pub use error::{Error, ErrorCode, Result, is_shortage};
pub use forgetting::forget_oldest;
pub use limits::Limits;
pub use memory_budget::{Reservation, max_job_memory, reserve_memory};
pub use own_programs::{program_command, protect_program};
pub use pattern::regex;
pub use read_at::ReadAt;
pub use runtime::{run_blocking, runtime, start_runtime};
pub use wording::{byte_size, camel_case, counted, listed, quoted};
