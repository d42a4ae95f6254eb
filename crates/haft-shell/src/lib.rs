//! Runs commands in a sandbox.
//!
//! A [`Runner`] serves one folder of one workspace. On first use it starts a *sandbox instance*: a supervisor process
//! (see `haft_supervisor`), a pool of that supervisor's workers, private package caches, and a proxy if the network
//! rules need one. Then, for each command:
//!
//! 1. The runner computes a [`sandbox::Plan`]: the files that the command may touch.
//! 2. It takes a worker that was prepared for that plan. The worker confines the command and owns all of its processes.
//! 3. An [`Execution`] reads the worker's events, and gathers the cleaned [`output`].
//! 4. A command that outlives its call is kept among the [`Jobs`].
//!
//! A [`Service`] is a confined program whose input and output go byte for byte, such as a language server.
//! [`start_delegated`] gives an [`Execution`] for a command that the application runs in its own way.

mod delegate;
mod environment;
mod event;
mod execution;
mod folders;
#[doc(hidden)]
pub mod fuzzing;
mod instance;
mod jobs;
mod launch;
mod network;
pub mod output;
mod runner;
pub mod sandbox;
mod script;
mod service;
mod settings;
mod start_failure;
mod system;
mod worker_pool;

pub use delegate::start_delegated;
pub use environment::{Environment, Inherit};
pub use event::{JobEvent, JobListener};
pub use execution::{Execution, ExecutionState, ExecutionStatus, StopReason};
pub use folders::RunnerFolders;
pub use haft_supervisor::{Input, Stream};
pub use jobs::{Job, JobPermit, Jobs};
pub use launch::{Invocation, LaunchContext, StartedCommand};
pub use network::ports::ExposedPorts;
pub use runner::Runner;
pub use script::find_shell;
pub use service::{Service, ServiceOutput};
pub use settings::RunnerSettings;
pub use system::{executable_at, temporary_folder};
