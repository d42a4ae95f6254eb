//! Runs a call's commands: on this machine, or through the program's own runner.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::back_ends::HostRunner;
use super::command_options::shell_settings;
use super::folder_state::FolderStates;
use super::runners::{RunnerProvider, exposed_ports};
use super::{ToolContext, WorkspaceOptions, WorkspaceSetup};
use haft_base::{Error, ErrorCode, Result, runtime};
use haft_fs::spelling::shown;
use haft_policy::network::Network;
use haft_policy::paths::PathPolicy;
use haft_shell::sandbox::{Capabilities, Monorepo, PathRules, Plan};
use haft_shell::{
    ExposedPorts, Input, Invocation, JobListener, Jobs, LaunchContext, Runner, RunnerSettings, Service, ServiceOutput,
    StartedCommand, find_shell, start_delegated,
};

/// What the commands of all of a workspace's folders have in common.
pub struct CommandConfig {
    /// The sandbox, the network and the environment of commands.
    pub settings: RunnerSettings,
    /// The program's own way to run commands, if it gave one.
    pub runner: Option<HostRunner>,
    job_listener: Option<JobListener>,
    /// The four path options as one text. Runners are shared only where it is the same.
    pub(super) path_options_key: Arc<str>,
    pub(super) ports: Option<Arc<ExposedPorts>>,
    /// `None` if `cwd` is a function or `allowRead` is given. A repository around the folder then stays closed.
    monorepo: Option<Monorepo>,
    /// Held while closing, so that a second `close()` does not end before the first.
    close_lock: Arc<tokio::sync::Mutex<()>>,
}

impl CommandConfig {
    /// Fails with a message that names the wrong option.
    pub(super) fn new(
        options: &WorkspaceOptions,
        setup: &WorkspaceSetup,
        cwd: &Path,
    ) -> std::result::Result<Self, String> {
        let WorkspaceOptions { allow_read, allow_write, deny_read, deny_write, .. } = options;
        let settings = shell_settings(options, &setup.host, cwd)?;
        let may_be_in_monorepo = !setup.has_moving_cwd && allow_read.is_none();
        Ok(Self {
            ports: exposed_ports(&settings, setup),
            settings,
            runner: setup.back_ends.runner.clone(),
            job_listener: setup.host.listener.clone(),
            path_options_key: format!("{:?}", (allow_read, allow_write, deny_read, deny_write)).into(),
            monorepo: may_be_in_monorepo.then(Monorepo::default),
            close_lock: Arc::default(),
        })
    }

    /// The same settings, for commands that the program's `runner` runs.
    pub(super) fn with_runner(&self, runner: HostRunner) -> Self {
        Self {
            settings: self.settings.clone(),
            runner: Some(runner),
            job_listener: self.job_listener.clone(),
            path_options_key: self.path_options_key.clone(),
            ports: None,
            monorepo: None,
            close_lock: Arc::default(),
        }
    }

    /// The folders of the commands' `PATH`.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let RunnerSettings { assigned, inherited, .. } = &self.settings;
        let environment = if assigned.get("PATH").is_some() { assigned } else { inherited };
        environment.search_path().collect()
    }

    /// Whether a command may be able to reach other machines.
    pub(crate) fn can_reach_network(&self) -> bool {
        self.settings.sandbox.is_none() || self.settings.network != Network::Off
    }

    /// The rules that the sandbox enforces. They leave out the commands' own folders, which the sandbox adds itself.
    pub(super) fn path_rules<'a>(&'a self, policy: &'a PathPolicy) -> PathRules<'a> {
        PathRules {
            allow_read: &policy.configured_allow_read,
            allow_write: &policy.configured_allow_write,
            deny_read: &policy.deny_read,
            deny_write: &policy.deny_write,
            monorepo: self.monorepo.as_ref(),
        }
    }

    /// Ends the jobs and sandboxes of all folders, and frees the ports. Poll it only after the last call has ended.
    pub(super) fn close(&self, folders: &FolderStates) -> impl Future<Output = ()> + use<> {
        let folders = folders.clone();
        let ports = self.ports.clone();
        let close_lock = self.close_lock.clone();
        async move {
            let _guard = close_lock.lock().await;
            // The folders close in parallel, because the jobs of each may use their whole grace period.
            let mut tasks = Vec::new();
            for folder in folders.all() {
                tasks.push(runtime().spawn(async move { folder.commands.close().await }));
            }
            for task in tasks {
                if let Err(error) = task.await {
                    tracing::warn!(%error, "closing the commands of a folder failed");
                }
            }
            if let Some(ports) = ports {
                ports.close().await;
            }
        }
    }
}

/// Starts the commands of one call, and gives access to its folder's jobs.
#[derive(Clone, Copy)]
pub(crate) struct CommandService<'a> {
    context: &'a ToolContext<'a>,
    config: &'a CommandConfig,
}

impl<'a> CommandService<'a> {
    pub(super) fn new(context: &'a ToolContext<'a>) -> Self {
        Self { context, config: &context.workspace.commands }
    }

    /// Starts a command in `shell`, or else in the default shell, and returns at once.
    pub fn start(&self, shell: Option<&str>, invocation: Invocation) -> Result<StartedCommand> {
        if self.config.runner.is_none() {
            return self.runner()?.start(self.launch(shell), invocation);
        }
        if invocation.input == Input::Terminal {
            let cause = "Commands that the application runs cannot have a terminal";
            let next = "Leave out `tty`, and give the command its input by a pipe";
            return Err(Error::new(ErrorCode::Unsupported, cause, next).with_reason("host-runner"));
        }
        start_delegated(self.context.host, self.launch(shell), invocation, &self.config.settings.assigned)
    }

    /// Starts a confined shell whose input and output are passed on byte for byte.
    pub fn start_raw_shell(&self, shell: Option<&str>, script: &str) -> Result<(Service, ServiceOutput)> {
        let runner = self.runner()?;
        let program = find_shell(shell, &self.config.settings.inherited)?;
        runner.start_service(self.launch(shell), &program, &["-c".into(), script.into()])
    }

    /// Lets the processes that a raw shell left behind run until they end or the workspace closes.
    pub fn keep_until_closed(&self, service: Arc<Service>, output: ServiceOutput) {
        let closing = self.context.workspace.closing.clone();
        let close_guard = self.context.workspace.calls.token();
        // A folder keeps its sandbox for as long as someone holds its state.
        let folder = self.context.folder.clone();
        let mut drained = runtime().spawn_blocking(|| output.drain());
        runtime().spawn(async move {
            tokio::select! {
                _ = &mut drained => return,
                () = closing.cancelled() => service.stop(),
            }
            if let Err(error) = drained.await {
                tracing::debug!(%error, "reading the last output of a shell failed");
            }
            drop(folder);
            drop(close_guard);
        });
    }

    /// The jobs of the call's folder.
    pub fn jobs(&self) -> Result<Arc<Jobs>> {
        self.runners().jobs()
    }

    /// The listener for the events of this call's jobs.
    ///
    /// Each folder numbers its own jobs, so with a `cwd` function the events also name the folder.
    pub fn job_listener(&self) -> Option<JobListener> {
        let listener = self.config.job_listener.clone()?;
        if !self.context.workspace.folders.has_moving_cwd() {
            return Some(listener);
        }
        let cwd = shown(self.context.given_cwd);
        Some(Arc::new(move |event| listener(event.in_folder(&cwd))))
    }

    /// The runner for this folder's commands. Fails unless commands run on this machine.
    pub fn runner(&self) -> Result<Arc<Runner>> {
        self.ensure_local_commands_can_run()?;
        self.runners().command_runner()
    }

    /// The runner for a language server that will be shown `files`. Fails unless commands run on this machine.
    pub fn runner_for_server(&self, files: &[&Path]) -> Result<Arc<Runner>> {
        self.ensure_local_commands_can_run()?;
        self.runners().server_runner(files)
    }

    /// The path rules that confine a command.
    pub fn path_rules(&self) -> PathRules<'a> {
        self.config.path_rules(&self.context.policy)
    }

    /// What a runner needs to know of this call to start a process.
    pub fn launch<'s>(&self, shell: Option<&'s str>) -> LaunchContext<'s>
    where
        'a: 's,
    {
        let ToolContext { call, limits, cancel, .. } = self.context;
        LaunchContext { cwd: self.context.cwd(), rules: self.path_rules(), shell, env: &call.env, limits, cancel }
    }

    /// Starts the supervisor, and tells what would confine a command.
    pub fn warm(&self) -> (Capabilities, Option<Arc<Plan>>) {
        if self.config.runner.is_some() {
            let mut unconfined = Capabilities::of(None, &self.config.settings.network, None);
            for unmet in &mut unconfined.unmet {
                unmet.text = "The application runs the commands, and decides what confines them: the path and network \
                              rules bind only the other tools. They have no terminal and take no input.";
            }
            return (unconfined, None);
        }
        match self.runner() {
            Ok(runner) => runner.warm(self.launch(None)),
            Err(error) => (Capabilities::unavailable(&error), None),
        }
    }

    fn runners(&self) -> RunnerProvider<'a> {
        let ToolContext { workspace, folder, policy, .. } = self.context;
        RunnerProvider { workspace, folder, policy }
    }

    fn ensure_local_commands_can_run(&self) -> Result<()> {
        let context = self.context;
        if !context.workspace.is_local() {
            let (cause, reason) = match self.config.runner {
                Some(_) => ("Commands do not run on the application's machine", "host-runner"),
                None => {
                    ("No commands can be run: the application gave its own file system, and no runner", "no-runner")
                }
            };
            return Err(Error::new(ErrorCode::Unavailable, cause, "Use the file and search tools").with_reason(reason));
        }
        context.paths().ensure_cwd_exists()?;
        // If the folder cannot be entered, the sandbox cannot find the files in it that it must protect.
        context.fs.metadata(&context.cwd().join(".")).map_err(|error| Error::io(&error, "the working folder"))?;
        Ok(())
    }
}
