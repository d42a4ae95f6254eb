//! What starts a command and what comes of it, whether it runs on this machine or through the application's runner.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use haft_base::text::clip;
use haft_base::{Cancel, Error, ErrorCode, Limits, listed};
use haft_supervisor::Input;
use parking_lot::Mutex;

use crate::instance::SandboxInstance;
use crate::output::{Budget, Output, OutputFolder};
use crate::sandbox::refusal::{self, CommandOutcome};
use crate::sandbox::{PathRules, Plan};
use crate::{Environment, Execution};

const SCRIPT_BYTES_KEPT: usize = 1_000;
const PROXY_REFUSALS_SHOWN: usize = 3;

/// Where, and under which rules, a command would run.
#[derive(Clone, Copy)]
pub struct LaunchContext<'a> {
    /// The working folder, as a real path.
    pub cwd: &'a Path,
    /// What the command may read and write.
    pub rules: PathRules<'a>,
    /// The `shell` option: a name or an absolute path. `None` means bash, or else sh.
    pub shell: Option<&'a str>,
    /// What an `env` function gave for this command.
    pub env: &'a Environment,
    /// The limits on its output, and the time that it gets to end.
    pub limits: &'a Limits,
    /// Cancels the start. It does not stop a command that runs already.
    pub cancel: &'a Cancel,
}

/// What is to run.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// The script for the shell.
    pub text: &'a str,
    /// What its standard input is.
    pub input: Input,
    /// Whether output is kept for job events from its first byte.
    pub sends_events: bool,
}

impl LaunchContext<'_> {
    pub(crate) fn new_output(&self, invocation: Invocation, folder: Arc<OutputFolder>) -> Output {
        let budget = Budget { bytes: self.limits.max_output_bytes, lines: self.limits.max_output_lines };
        let mut output = Output::new(budget, folder, self.limits.max_saved_output_bytes);
        if invocation.sends_events {
            // The first call starts the copy for events.
            output.take_for_events();
        }
        output
    }

    /// The time between SIGTERM and SIGKILL.
    pub(crate) fn kill_grace(&self) -> Duration {
        Duration::from_millis(self.limits.kill_grace)
    }
}

/// A command that runs, or has run. Dropping the last clone ends it.
#[derive(Clone)]
pub struct StartedCommand {
    /// Its status, output and input.
    pub execution: Arc<Execution>,
    /// The first 1,000 bytes of its text.
    pub script: String,
    cwd: PathBuf,
    executor: Executor,
}

/// Who runs a command.
#[derive(Clone)]
pub(crate) enum Executor {
    Supervisor {
        instance: Arc<SandboxInstance>,
        /// `None` if the command is unconfined.
        plan: Option<Arc<Plan>>,
        /// The proxy's refusals before this time have been reported, or came before the command.
        refusals_reported_until: Arc<Mutex<Instant>>,
    },
    Application {
        /// The message of what the application's runner threw.
        error: Arc<OnceLock<String>>,
    },
}

impl StartedCommand {
    pub(crate) fn new(execution: Execution, text: &str, cwd: &Path, executor: Executor) -> Self {
        Self { execution: execution.into(), script: clip(text, SCRIPT_BYTES_KEPT).into(), cwd: cwd.into(), executor }
    }

    /// Whether Haft runs it on this machine, and not the application's runner.
    pub fn is_local(&self) -> bool {
        matches!(self.executor, Executor::Supervisor { .. })
    }

    /// Guesses from `output` which of the sandbox's rules refused the command, if any did.
    ///
    /// Refusals of the proxy come first, and each is reported only once.
    pub fn explain_refusal(&self, output: &str, rules: PathRules) -> Option<String> {
        let Executor::Supervisor { instance, plan: Some(plan), refusals_reported_until } = &self.executor else {
            return None;
        };
        let since = std::mem::replace(&mut *refusals_reported_until.lock(), Instant::now());
        if let Some(proxy) = &instance.proxy {
            let refusals = proxy.refusals_since(since);
            if !refusals.is_empty() {
                return Some(listed(refusals.iter().take(PROXY_REFUSALS_SHOWN)));
            }
        }
        let exit_code = self.execution.status().exit_code();
        let outcome = CommandOutcome { script: &self.script, exit_code, output, cwd: &self.cwd, rules };
        refusal::explain(&outcome, plan, instance.enforcement?, instance.network_access)
    }

    /// The error for the model, once the application's runner has thrown.
    pub fn runner_error(&self) -> Option<Error> {
        let Executor::Application { error } = &self.executor else { return None };
        let cause = format!("The application's runner failed: {}", error.get()?);
        Some(
            Error::new(ErrorCode::Io, cause, "Check whether the command had any effect, and tell the user")
                .with_reason("runner-failed"),
        )
    }
}
