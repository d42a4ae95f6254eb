//! Running commands.
//!
//! A [`Runner`] serves one folder of one workspace. For each command it makes a plan ([`sandbox`]) and takes one
//! of its supervisor's [`keepers`], which confines the command and owns all of its processes. An [`Execution`] follows
//! that keeper and gathers the [`output`]. One that outlives its call is kept among the [`Jobs`].

mod delegate;
mod environment;
mod execution;
mod jobs;
mod keepers;
mod launch;
mod network;
pub mod output;
mod runner;
pub mod sandbox;
mod script;
mod service;
mod start_failure;
mod station;
mod system;

pub use delegate::delegate;
pub use environment::{Environment, Inherit};
pub use execution::{Ending, Event, Execution, Listener, State, Status};
pub use haft_supervisor::{Input, Stream};
pub use jobs::{Job, Jobs};
pub use launch::{Invocation, Launch, Launched};
pub use network::ports::ExposedPorts;
pub use runner::Runner;
pub use script::find_shell;
pub use service::{Service, ServiceOutput};
pub use station::{Folders, Settings};
pub use system::{program_at, temporary_folder};
