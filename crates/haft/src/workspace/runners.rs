//! Decides which runner and which list of jobs a call gets.
//!
//! A runner has a temporary folder, saved output, caches and a localhost, all of which a model can see. So each folder
//! of each workspace has its own. There are two exceptions:
//!
//! - Standalone tools with the same folder and path rules act as one workspace. Otherwise `job` could not find what
//!   `bash` started.
//! - Language servers are costly, so workspaces share them, in a runner where no command runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::{FolderState, Workspace, WorkspaceSetup};
use haft_base::{Result, WeakPool, runtime};
use haft_fs::beneath;
use haft_policy::paths::PathPolicy;
use haft_shell::{ExposedPorts, Jobs, Runner, RunnerFolders, RunnerSettings};

/// What two workspaces must have in common to share a runner or jobs.
#[derive(PartialEq)]
struct SharingKey {
    cwd: PathBuf,
    /// The path options, as they were written.
    path_options: Arc<str>,
    /// The key of the program's own runner, if that runs the commands.
    host_runner: Option<u64>,
}

static STANDALONE_JOBS: WeakPool<SharingKey, Jobs> = WeakPool::new();
static STANDALONE_RUNNERS: WeakPool<(SharingKey, RunnerSettings), Runner> = WeakPool::new();
static STANDALONE_PORTS: WeakPool<RunnerSettings, ExposedPorts> = WeakPool::new();
static SERVER_RUNNERS: WeakPool<(SharingKey, RunnerSettings), Runner> = WeakPool::new();

/// The ports of a new workspace or standalone tool, if it exposes any.
pub(super) fn exposed_ports(settings: &RunnerSettings, setup: &WorkspaceSetup) -> Option<Arc<ExposedPorts>> {
    let ports = ExposedPorts::new(settings.exposed_ports().collect())?;
    if setup.is_standalone {
        return Some(STANDALONE_PORTS.get_or_insert_with(settings.clone(), || ports));
    }
    Some(Arc::new(ports))
}

/// The runners and the jobs of one folder.
#[derive(Default)]
pub(super) struct FolderCommands {
    own_jobs: Arc<Jobs>,
    handles: Mutex<RunnerHandles>,
}

/// What a folder keeps alive once it has used it. Other workspaces may hold the same values.
#[derive(Clone, Default)]
struct RunnerHandles {
    command_runner: Option<Arc<Runner>>,
    server_runner: Option<Arc<Runner>>,
    /// A standalone tool uses these jobs in place of its own.
    shared_jobs: Option<Arc<Jobs>>,
}

impl FolderCommands {
    fn jobs(&self) -> Arc<Jobs> {
        self.handles.lock().shared_jobs.clone().unwrap_or_else(|| self.own_jobs.clone())
    }

    pub fn has_running_jobs(&self) -> bool {
        self.jobs().list().iter().any(|job| job.is_running())
    }

    /// Whether [`Self::release`] would free nothing.
    pub fn is_empty(&self) -> bool {
        matches!(*self.handles.lock(), RunnerHandles { command_runner: None, server_runner: None, shared_jobs: None })
            && self.own_jobs.list().is_empty()
    }

    /// Frees the runners and ended jobs of a folder in which nothing runs. Its next command gets a new sandbox.
    pub fn release(&self) {
        self.own_jobs.forget_ended();
        *self.handles.lock() = RunnerHandles::default();
    }

    /// Ends the jobs, and each runner that nobody else uses.
    pub async fn close(&self) {
        self.jobs().stop_all().await;
        let RunnerHandles { command_runner, server_runner, .. } = std::mem::take(&mut *self.handles.lock());
        for runner in command_runner.into_iter().chain(server_runner) {
            if let Some(runner) = Arc::into_inner(runner) {
                runner.close().await;
            }
        }
    }
}

/// Another standalone tool may still ask for the shared jobs, so they must outlive the tool that started them.
impl Drop for FolderCommands {
    fn drop(&mut self) {
        let handles = self.handles.get_mut();
        let Some(jobs) = &handles.shared_jobs else { return };
        for job in jobs.list().iter().filter(|job| job.is_running()) {
            let ended = job.command.execution.ended();
            let handles = handles.clone();
            runtime().spawn(async move {
                ended.await;
                drop(handles);
            });
        }
    }
}

/// Finds or creates the runners and the jobs of a call's folder. Creating a runner starts no process.
#[derive(Clone, Copy)]
pub(super) struct RunnerProvider<'a> {
    pub workspace: &'a Workspace,
    pub folder: &'a FolderState,
    pub policy: &'a PathPolicy,
}

impl RunnerProvider<'_> {
    pub fn jobs(&self) -> Result<Arc<Jobs>> {
        let workspace = self.workspace;
        if workspace.is_standalone && workspace.is_local() {
            // The jobs' saved output is deleted with their runner, so whoever holds the jobs must hold the runner.
            self.command_runner()?;
        }
        let can_run_commands = workspace.is_local() || workspace.commands.runner.is_some();
        if workspace.is_standalone && can_run_commands {
            let shared_jobs = || STANDALONE_JOBS.get_or_insert_with(self.sharing_key(), Jobs::default);
            self.folder.commands.handles.lock().shared_jobs.get_or_insert_with(shared_jobs);
        }
        if !workspace.is_local() {
            workspace.folders.release_surplus_commands();
        }
        Ok(self.folder.commands.jobs())
    }

    pub fn command_runner(&self) -> Result<Arc<Runner>> {
        self.get_or_create_runner(|handles| &mut handles.command_runner, || self.create_command_runner())
    }

    /// The runner for a language server that will be shown `files`.
    ///
    /// A shared server must never see this workspace's temporary files. For those, a server runs beside the commands.
    pub fn server_runner(&self, files: &[&Path]) -> Result<Arc<Runner>> {
        let holds_a_file =
            |folders: &Arc<RunnerFolders>| files.iter().any(|file| beneath(file, &folders.private).is_some());
        if self.runner_folders().iter().any(holds_a_file) {
            return self.command_runner();
        }
        self.get_or_create_runner(|handles| &mut handles.server_runner, || self.create_server_runner())
    }

    /// The folders outside the project that this call's commands write to.
    pub fn command_folders(&self) -> CommandFolders {
        CommandFolders { configured_tmp_dir: self.configured_tmp_dir(), of_runners: self.runner_folders() }
    }

    fn get_or_create_runner(
        &self,
        field: fn(&mut RunnerHandles) -> &mut Option<Arc<Runner>>,
        create: impl FnOnce() -> Result<Arc<Runner>>,
    ) -> Result<Arc<Runner>> {
        let mut handles = self.folder.commands.handles.lock();
        if let Some(runner) = field(&mut handles) {
            return Ok(runner.clone());
        }
        let runner = create()?;
        *field(&mut handles) = Some(runner.clone());
        // The next step locks the handles of every folder.
        drop(handles);
        self.workspace.folders.release_surplus_commands();
        Ok(runner)
    }

    fn create_command_runner(&self) -> Result<Arc<Runner>> {
        let config = &self.workspace.commands;
        let settings = self.runner_settings();
        let create = || Runner::new(settings.clone(), config.path_rules(self.policy), config.ports.clone());
        if self.workspace.is_standalone {
            return STANDALONE_RUNNERS.get_or_try_insert_with((self.sharing_key(), settings.clone()), create);
        }
        create().map(Arc::new)
    }

    fn create_server_runner(&self) -> Result<Arc<Runner>> {
        let mut settings = self.runner_settings();
        if let Some(sandbox) = &mut settings.sandbox {
            sandbox.expose_ports.clear();
        }
        let key = (self.sharing_key(), settings.clone());
        let rules = self.workspace.commands.path_rules(self.policy);
        SERVER_RUNNERS.get_or_try_insert_with(key, || Runner::new(settings, rules, None))
    }

    fn sharing_key(&self) -> SharingKey {
        let config = &self.workspace.commands;
        let host_runner = config.runner.as_ref().map(|runner| runner.key);
        // Path rules do not apply to the program's runner.
        let path_options = if host_runner.is_some() { "".into() } else { config.path_options_key.clone() };
        SharingKey { cwd: self.policy.cwd().into(), path_options, host_runner }
    }

    fn runner_settings(&self) -> RunnerSettings {
        let mut settings = self.workspace.commands.settings.clone();
        if let Some(sandbox) = &mut settings.sandbox {
            sandbox.tmp_dir = self.configured_tmp_dir();
        }
        settings
    }

    /// The `sandbox.tmpDir` option. With a `cwd` function each folder gets a subfolder of it, always the same one.
    fn configured_tmp_dir(&self) -> Option<PathBuf> {
        let tmp_dir = self.workspace.commands.settings.sandbox.as_ref()?.tmp_dir.as_ref()?;
        if !self.workspace.folders.has_moving_cwd() {
            return Some(tmp_dir.clone());
        }
        let cwd_hash = xxh3_128(self.policy.cwd().as_os_str().as_encoded_bytes());
        Some(tmp_dir.join(format!("{cwd_hash:032x}")))
    }

    /// The private folders of the runners that exist for this call's commands.
    fn runner_folders(&self) -> Vec<Arc<RunnerFolders>> {
        if !self.workspace.is_standalone {
            return self.folder.commands.handles.lock().command_runner.iter().map(|runner| runner.folders()).collect();
        }
        let own_key = self.sharing_key();
        STANDALONE_RUNNERS.matching(|(key, _)| *key == own_key).iter().map(|runner| runner.folders()).collect()
    }
}

/// The temporary folders and the saved output of a call's commands.
pub(super) struct CommandFolders {
    configured_tmp_dir: Option<PathBuf>,
    of_runners: Vec<Arc<RunnerFolders>>,
}

impl CommandFolders {
    /// Lets the file tools use the temporary folders, and read the saved output.
    pub fn allow_in(&self, policy: &mut PathPolicy) {
        if let Some(tmp_dir) = &self.configured_tmp_dir {
            policy.allow_reading(tmp_dir);
            policy.allow_writing(tmp_dir);
        }
        for folders in &self.of_runners {
            if Some(&folders.tmp) != self.configured_tmp_dir.as_ref() {
                policy.allow_reading(&folders.tmp);
                policy.allow_writing(&folders.tmp);
            }
            policy.allow_reading(&folders.saved_output);
        }
    }
}
