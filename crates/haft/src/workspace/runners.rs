//! Who holds which runner and which jobs.
//!
//! A runner has a temporary folder, saved output, caches and a localhost, all of which a model can see. So each folder
//! of each workspace has its own. There are two exceptions:
//!
//! - Standalone tools with the same folder and path rules act as one workspace, or `job` could not find what `bash`
//!   started.
//! - Language servers are costly, so workspaces share them, in a runner where no command runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::{Call, Origin, Policy};
use haft_base::{Result, runtime};
use haft_fs::beneath;
use haft_shell::{ExposedPorts, Folders, Jobs, Runner, Settings};

/// Values that are shared by key, and that end with their last user.
struct Pool<Key, Value>(Mutex<Vec<(Key, Weak<Value>)>>);

impl<Key: PartialEq, Value> Pool<Key, Value> {
    const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    fn get_or_make<Failure>(
        &self,
        key: Key,
        make: impl FnOnce() -> std::result::Result<Value, Failure>,
    ) -> std::result::Result<Arc<Value>, Failure> {
        let mut entries = self.0.lock();
        entries.retain(|(_, value)| value.strong_count() > 0);
        if let Some(value) = entries.iter().filter(|(known, _)| *known == key).find_map(|(_, value)| value.upgrade()) {
            return Ok(value);
        }
        let value = Arc::new(make()?);
        entries.push((key, Arc::downgrade(&value)));
        Ok(value)
    }

    fn get_or_insert(&self, key: Key, value: Value) -> Arc<Value> {
        let Ok(value) = self.get_or_make(key, || Ok::<_, std::convert::Infallible>(value));
        value
    }

    fn matching(&self, is_wanted: impl Fn(&Key) -> bool) -> Vec<Arc<Value>> {
        self.0.lock().iter().filter(|(key, _)| is_wanted(key)).filter_map(|(_, value)| value.upgrade()).collect()
    }
}

/// What two users of a pool must have in common.
#[derive(PartialEq)]
struct Scope {
    cwd: PathBuf,
    /// The options for paths, as they were written.
    path_options: Arc<str>,
    /// The key of the program's own runner, if that runs the commands.
    given_runner: Option<u64>,
}

static STANDALONE_JOBS: Pool<Scope, Jobs> = Pool::new();
static STANDALONE_RUNNERS: Pool<(Scope, Settings), Runner> = Pool::new();
static STANDALONE_PORTS: Pool<Settings, ExposedPorts> = Pool::new();
static SERVER_RUNNERS: Pool<(Scope, Settings), Runner> = Pool::new();

/// The ports of a new workspace or standalone tool, if it exposes any.
pub(super) fn exposed_ports(settings: &Settings, origin: &Origin) -> Option<Arc<ExposedPorts>> {
    let ports = ExposedPorts::new(settings.exposed_ports().collect())?;
    if origin.is_standalone {
        return Some(STANDALONE_PORTS.get_or_insert(settings.clone(), ports));
    }
    Some(Arc::new(ports))
}

/// The runners and the jobs of one folder.
#[derive(Default)]
pub struct FolderCommands {
    own_jobs: Arc<Jobs>,
    held: Mutex<Held>,
}

#[derive(Clone, Default)]
struct Held {
    runner: Option<Arc<Runner>>,
    server_runner: Option<Arc<Runner>>,
    /// A standalone tool has these in place of its own.
    shared_jobs: Option<Arc<Jobs>>,
}

impl FolderCommands {
    fn jobs(&self) -> Arc<Jobs> {
        self.held.lock().shared_jobs.clone().unwrap_or_else(|| self.own_jobs.clone())
    }

    pub fn has_running_jobs(&self) -> bool {
        self.jobs().list().iter().any(|job| job.is_running())
    }

    /// Whether [`Self::release`] would free nothing.
    pub fn is_empty(&self) -> bool {
        matches!(*self.held.lock(), Held { runner: None, server_runner: None, shared_jobs: None })
            && self.own_jobs.list().is_empty()
    }

    /// For a folder in which nothing runs. Its next command gets a new sandbox.
    pub fn release(&self) {
        self.own_jobs.forget_ended();
        *self.held.lock() = Held::default();
    }

    /// Ends the jobs, and each runner that nobody else uses.
    pub async fn close(&self) {
        self.jobs().stop_all().await;
        let Held { runner, server_runner, .. } = std::mem::take(&mut *self.held.lock());
        for runner in [runner, server_runner].into_iter().flatten().filter_map(Arc::into_inner) {
            runner.close().await;
        }
    }
}

/// Another standalone tool may yet ask for the shared jobs, so they must not end when this one is collected.
impl Drop for FolderCommands {
    fn drop(&mut self) {
        let held = self.held.get_mut();
        let Some(jobs) = &held.shared_jobs else { return };
        for job in jobs.list().iter().filter(|job| job.is_running()) {
            let (ended, held) = (job.started.execution.ended(), held.clone());
            runtime().spawn(async move {
                ended.await;
                drop(held);
            });
        }
    }
}

impl Call<'_> {
    fn scope(&self) -> Scope {
        let commands = &self.workspace.commands;
        let given_runner = commands.runner.as_ref().map(|runner| runner.key);
        // Path rules do not bind the program's runner.
        let path_options = if given_runner.is_some() { "".into() } else { commands.path_options.clone() };
        Scope { cwd: self.cwd().into(), path_options, given_runner }
    }

    pub fn jobs(&self) -> Result<Arc<Jobs>> {
        let workspace = self.workspace;
        if workspace.is_standalone && workspace.is_here() {
            // The jobs' saved output lasts as long as their runner.
            self.command_runner()?;
        }
        if workspace.is_standalone && (workspace.is_here() || workspace.commands.runner.is_some()) {
            let share = || STANDALONE_JOBS.get_or_insert(self.scope(), Jobs::default());
            self.folder.commands.held.lock().shared_jobs.get_or_insert_with(share);
        }
        if !workspace.is_here() {
            workspace.folders.limit_commands();
        }
        Ok(self.folder.commands.jobs())
    }

    /// It starts nothing.
    pub(super) fn command_runner(&self) -> Result<Arc<Runner>> {
        self.hold_runner(
            |held| &mut held.runner,
            || {
                let settings = self.runner_settings();
                let make =
                    || Runner::new(settings.clone(), self.launch(None).rules, self.workspace.commands.ports.clone());
                if self.workspace.is_standalone {
                    return STANDALONE_RUNNERS.get_or_make((self.scope(), settings.clone()), make);
                }
                make().map(Arc::new)
            },
        )
    }

    /// Where a language server runs that is to be shown `files`. A server that others use must never see this
    /// workspace's temporary files, so for those it runs beside the commands.
    pub fn runner_for_server(&self, files: &[&Path]) -> Result<Arc<Runner>> {
        self.ensure_commands_can_run()?;
        let is_private = |folders: &Arc<Folders>| files.iter().any(|file| beneath(file, &folders.private).is_some());
        if self.command_folders().iter().any(is_private) {
            return self.command_runner();
        }
        self.hold_runner(
            |held| &mut held.server_runner,
            || {
                let mut settings = self.runner_settings();
                if let Some(sandbox) = &mut settings.sandbox {
                    sandbox.expose_ports.clear();
                }
                let key = (self.scope(), settings.clone());
                SERVER_RUNNERS.get_or_make(key, || Runner::new(settings, self.launch(None).rules, None))
            },
        )
    }

    fn runner_settings(&self) -> Settings {
        let mut settings = self.workspace.commands.settings.clone();
        if let Some(sandbox) = &mut settings.sandbox {
            sandbox.tmp_dir = self.named_tmp_dir();
        }
        settings
    }

    /// The `sandbox.tmpDir` option. With a `cwd` function each folder gets a subfolder of it, always the same one.
    fn named_tmp_dir(&self) -> Option<PathBuf> {
        let named = self.workspace.commands.settings.sandbox.as_ref()?.tmp_dir.as_ref()?;
        if !self.workspace.folders.has_moving_cwd() {
            return Some(named.clone());
        }
        Some(named.join(format!("{:032x}", xxh3_128(self.cwd().as_os_str().as_encoded_bytes()))))
    }

    fn hold_runner(
        &self,
        slot: fn(&mut Held) -> &mut Option<Arc<Runner>>,
        make: impl FnOnce() -> Result<Arc<Runner>>,
    ) -> Result<Arc<Runner>> {
        let mut held = self.folder.commands.held.lock();
        if let Some(runner) = slot(&mut held) {
            return Ok(runner.clone());
        }
        let runner = slot(&mut held).insert(make()?).clone();
        drop(held);
        self.workspace.folders.limit_commands();
        Ok(runner)
    }

    /// The private folders of the commands that belong with this call.
    fn command_folders(&self) -> Vec<Arc<Folders>> {
        if !self.workspace.is_standalone {
            return self.folder.commands.held.lock().runner.iter().map(|runner| runner.folders()).collect();
        }
        let own = self.scope();
        STANDALONE_RUNNERS.matching(|(scope, _)| *scope == own).iter().map(|runner| runner.folders()).collect()
    }

    /// Lets the file tools use the commands' temporary folder, and read their saved output.
    pub(super) fn open_command_folders(&mut self) {
        let open_scratch = |policy: &mut Policy, scratch: &Path| {
            policy.open_for_reading(scratch);
            policy.open_for_writing(scratch);
        };
        let named = self.named_tmp_dir();
        if let Some(named) = &named {
            open_scratch(&mut self.policy, named);
        }
        for folders in self.command_folders() {
            if Some(&folders.scratch) != named.as_ref() {
                open_scratch(&mut self.policy, &folders.scratch);
            }
            self.policy.open_for_reading(&folders.saved_output);
        }
    }
}
