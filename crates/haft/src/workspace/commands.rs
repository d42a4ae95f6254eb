//! How a call runs a command: on this machine, or through the program's own runner.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::back_ends::GivenRunner;
use super::command_options::settings;
use super::runners::exposed_ports;
use super::{Call, FolderState, Origin, Workspace, WorkspaceOptions};
use haft_base::{Error, ErrorCode, Result, runtime};
use haft_fs::spelling::shown;
use haft_shell::sandbox::{Capabilities, Plan};
use haft_shell::{
    ExposedPorts, Input, Invocation, Launch, Launched, Listener, Runner, Service, ServiceOutput, Settings, delegate,
    find_shell,
};

/// What the commands of all of a workspace's folders have in common.
pub struct Commands {
    pub settings: Settings,
    listener: Option<Listener>,
    /// The program's own way to run a command.
    pub runner: Option<GivenRunner>,
    pub(super) path_options: Arc<str>,
    pub(super) ports: Option<Arc<ExposedPorts>>,
    /// A second `close()` must not resolve before the first has finished.
    closing: Arc<tokio::sync::Mutex<()>>,
}

impl Commands {
    /// Fails with a message that names the wrong option.
    pub fn new(options: &WorkspaceOptions, origin: &Origin, cwd: &Path) -> std::result::Result<Self, String> {
        let WorkspaceOptions { allow_read, allow_write, deny_read, deny_write, .. } = options;
        let settings = settings(options, &origin.host, cwd)?;
        Ok(Self {
            ports: exposed_ports(&settings, origin),
            settings,
            listener: origin.host.listener.clone(),
            path_options: format!("{:?}", (allow_read, allow_write, deny_read, deny_write)).into(),
            runner: origin.back_ends.runner.clone(),
            closing: Arc::default(),
        })
    }

    /// The same settings for commands that `runner` runs.
    pub(super) fn through(&self, runner: GivenRunner) -> Self {
        Self {
            settings: self.settings.clone(),
            listener: self.listener.clone(),
            path_options: self.path_options.clone(),
            ports: None,
            runner: Some(runner),
            closing: Arc::default(),
        }
    }

    /// The folders of the commands' `PATH`.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let Settings { assigned, inherited, .. } = &self.settings;
        if assigned.get("PATH").is_some() { assigned } else { inherited }.search_path().collect()
    }
}

impl Workspace {
    /// Ends the jobs and the sandboxes, and frees the ports. Poll it only once the last call has ended.
    pub(super) fn close_commands(&self) -> impl Future<Output = ()> + use<> {
        let (folders, ports, closing) =
            (self.folders.clone(), self.commands.ports.clone(), self.commands.closing.clone());
        async move {
            let _alone = closing.lock().await;
            // Side by side, since each folder's jobs may take their grace to end.
            let close = |folder: Arc<FolderState>| runtime().spawn(async move { folder.commands.close().await });
            for closed in folders.all().into_iter().map(close).collect::<Vec<_>>() {
                let _ = closed.await;
            }
            if let Some(ports) = ports {
                ports.close().await;
            }
        }
    }
}

impl Call<'_> {
    /// What hears of this call's jobs. Each folder counts its own jobs, so with a `cwd` function the events name it.
    pub fn job_listener(&self) -> Option<Listener> {
        let listener = self.workspace.commands.listener.clone()?;
        if !self.workspace.folders.has_moving_cwd() {
            return Some(listener);
        }
        let cwd = shown(self.given_cwd);
        Some(Arc::new(move |event| listener(event.in_folder(&cwd))))
    }

    pub fn start_command(&self, shell: Option<&str>, invocation: Invocation) -> Result<Launched> {
        let commands = &self.workspace.commands;
        match (&commands.runner, invocation.input) {
            (None, _) => self.runner()?.start(self.launch(shell), invocation),
            (Some(_), Input::Terminal) => {
                let cause = "Commands that the application runs cannot have a terminal";
                Err(Error::new(
                    ErrorCode::Unsupported,
                    cause,
                    "Leave out `tty`, and give the command its input by a pipe",
                ))
            }
            _ => delegate(self.application, self.launch(shell), invocation, &commands.settings.assigned),
        }
    }

    /// A confined shell whose input and output go byte for byte.
    pub fn serve_shell(&self, shell: Option<&str>, script: &str) -> Result<(Service, ServiceOutput)> {
        let runner = self.runner()?;
        let program = find_shell(shell, &self.workspace.commands.settings.inherited)?;
        runner.serve(self.launch(shell), &program, &["-c".into(), script.into()])
    }

    /// Lets what a shell has left running go on.
    pub fn keep_until_closed(&self, service: Arc<Service>, output: ServiceOutput) {
        let (closing, counted) = (self.workspace.closing.clone(), self.workspace.calls.token());
        // A folder whose state is held keeps its sandbox.
        let folder = self.folder.clone();
        let mut drained = runtime().spawn_blocking(|| output.drain());
        runtime().spawn(async move {
            tokio::select! { _ = &mut drained => return, () = closing.cancelled() => service.stop() }
            let _ = drained.await;
            drop((folder, counted));
        });
    }

    /// This machine's.
    pub fn runner(&self) -> Result<Arc<Runner>> {
        self.ensure_commands_can_run()?;
        self.command_runner()
    }

    pub(super) fn ensure_commands_can_run(&self) -> Result<()> {
        if !self.workspace.is_here() {
            let cause = match self.workspace.commands.runner {
                Some(_) => "Commands do not run on the application's machine",
                None => "No commands can be run: the application gave its own file system, and no runner",
            };
            return Err(Error::new(ErrorCode::Unavailable, cause, "Use the file and search tools"));
        }
        self.ensure_cwd_exists()?;
        // With no right to enter it, nothing inside could be found and protected.
        self.fs.metadata(&self.cwd().join(".")).map_err(|error| Error::io(&error, "the working folder"))?;
        Ok(())
    }

    pub fn launch<'a>(&'a self, shell: Option<&'a str>) -> Launch<'a> {
        let rules = self.policy.path_rules();
        Launch { cwd: self.cwd(), rules, shell, env: &self.admission.env, limits: self.limits, cancel: self.cancel }
    }

    /// Starts the supervisor, and tells what would confine a command.
    pub fn warm(&self) -> (Capabilities, Option<Arc<Plan>>) {
        match self.runner() {
            Err(_) if self.workspace.commands.runner.is_some() => {
                let text = "The application runs the commands, and decides what confines them: the path and network \
                            rules bind only the other tools. They have no terminal and take no input.";
                let mut unconfined = Capabilities::of(None, &self.workspace.commands.settings.network, None);
                unconfined.unmet.iter_mut().for_each(|unmet| unmet.text = text);
                (unconfined, None)
            }
            Ok(runner) => runner.warm(self.launch(None)),
            Err(error) => (Capabilities::unavailable(&error), None),
        }
    }
}
