//! What starts a command and what comes of it, whether it runs on this machine or through the program's runner.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use haft_supervisor::Input;
use parking_lot::Mutex;

use super::output::{Archive, Budget, Output};
use super::sandbox::refusal::{self, Failure};
use super::sandbox::{PathRules, Plan};
use super::station::Station;
use super::{Environment, Execution};
use haft_base::text::clip;
use haft_base::{Cancel, Error, ErrorCode, Limits, listed};

const SCRIPT_BYTES_KEPT: usize = 1_000;

/// Where, and under which rules, a command would run.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub cwd: &'a Path,
    pub rules: PathRules<'a>,
    pub shell: Option<&'a str>,
    /// What an `env` function gave for this command.
    pub env: &'a Environment,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
}

/// What is to run.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub text: &'a str,
    pub input: Input,
    /// Whether output is kept for events from its first byte.
    pub is_announced: bool,
}

impl Launch<'_> {
    pub(super) fn output(&self, invocation: Invocation, archive: Arc<Archive>) -> Output {
        let budget = Budget { bytes: self.limits.max_output_bytes, lines: self.limits.max_output_lines };
        let mut output = Output::new(budget, archive, self.limits.max_saved_output_bytes);
        if invocation.is_announced {
            output.take_announced();
        }
        output
    }

    /// The time between SIGTERM and SIGKILL.
    pub(super) fn grace(&self) -> Duration {
        Duration::from_millis(self.limits.kill_grace)
    }
}

/// A command that is under way, or was.
#[derive(Clone)]
pub struct Launched {
    pub execution: Arc<Execution>,
    /// The start of its text.
    pub script: String,
    pub cwd: PathBuf,
    site: Site,
}

#[derive(Clone)]
pub(super) enum Site {
    Here {
        station: Arc<Station>,
        plan: Option<Arc<Plan>>,
        /// The proxy's refusals up to this time have been told.
        told_until: Arc<Mutex<Instant>>,
    },
    /// With what the runner threw.
    Elsewhere(Arc<OnceLock<String>>),
}

impl Launched {
    pub(super) fn new(execution: Execution, text: &str, cwd: &Path, site: Site) -> Self {
        Self { execution: execution.into(), script: clip(text, SCRIPT_BYTES_KEPT).into(), cwd: cwd.into(), site }
    }

    pub fn is_here(&self) -> bool {
        matches!(self.site, Site::Here { .. })
    }

    /// Which of the sandbox's rules the command probably met, going by `output`.
    pub fn refusal(&self, output: &str, rules: PathRules) -> Option<String> {
        let Site::Here { station, plan: Some(plan), told_until } = &self.site else { return None };
        let since = std::mem::replace(&mut *told_until.lock(), Instant::now());
        let refused = station.proxy.as_ref().map(|proxy| proxy.refusals_since(since)).unwrap_or_default();
        if !refused.is_empty() {
            return Some(listed(refused.iter().take(3)));
        }
        let exit_code = self.execution.status().exit_code();
        let failure = Failure { script: &self.script, exit_code, output, cwd: &self.cwd, rules };
        refusal::explain(&failure, plan, station.enforcement?, station.reach)
    }

    /// Set once the program's runner has thrown.
    pub fn failure(&self) -> Option<Error> {
        let Site::Elsewhere(thrown) = &self.site else { return None };
        let cause = format!("The application's runner failed: {}", thrown.get()?);
        Some(Error::new(ErrorCode::Io, cause, "Check whether the command had any effect, and tell the user"))
    }
}
