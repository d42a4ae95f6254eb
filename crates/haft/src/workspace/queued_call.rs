//! A call from the moment that the workspace accepts it until a tool starts to work on it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::back_ends::Mount;
use super::paths::without_dots;
use super::preview::FileHashes;
use super::reads::ReadState;
use super::runners::RunnerProvider;
use super::{CallOrder, FolderState, PreviewHashes, ProgressSender, QueueTurn, ToolContext, Workspace, recovery};
use crate::naming::MessageRewriter;
use haft_base::{Cancel, Error, ErrorCode, HostChannel, Limits, Result, protect_program};
use haft_policy::paths::PathPolicy;
use haft_shell::Environment;

/// A call that the workspace has accepted, and that has not touched the file system yet.
///
/// It owns what the call's [`ToolContext`] borrows. [`Workspace::close`] waits until it is dropped.
pub struct QueuedCall {
    /// The workspace that runs the call.
    pub workspace: Arc<Workspace>,
    cwd: PathBuf,
    /// The call's own limits, or else the workspace's.
    pub limits: Arc<Limits>,
    /// Aborts the call. Closing the workspace cancels it too.
    pub cancel: Cancel,
    /// Whether to work out the result and change nothing.
    pub is_preview: bool,
    /// The hashes of the approved preview. The change is refused if its files no longer match them.
    pub approved_hashes: Option<PreviewHashes>,
    /// Filled in by a preview: the hashes of the files that it would change.
    pub previewed_hashes: Mutex<Option<FileHashes>>,
    /// The variables that an `env` function gave for this call.
    pub env: Environment,
    /// The id of the sub-agent that makes the call.
    pub(super) sub_agent: Option<String>,
    host: HostChannel,
    uses_files: bool,
    // `open` fills in these three.
    pub(super) mount: OnceLock<Mount>,
    folder: OnceLock<Arc<FolderState>>,
    read_state: OnceLock<Arc<Mutex<ReadState>>>,
    _close_guard: TaskTrackerToken,
}

/// The error for a mistake in the program's options that shows only at a call.
pub fn misconfigured(why: &str) -> Error {
    Error::invalid_input(format!("The application's settings for this call are wrong: {why}"), "Tell the user")
        .with_reason("misconfigured")
}

impl QueuedCall {
    /// See [`Workspace::queue_call`].
    pub(super) fn new(
        workspace: &Arc<Workspace>,
        cwd: Option<&str>,
        limits: Option<Limits>,
        sub_agent: Option<String>,
        host: HostChannel,
    ) -> Result<Self> {
        // The guard is taken before the check, so that `close` cannot miss a call that passes it.
        let close_guard = workspace.calls.token();
        if workspace.closing.is_cancelled() {
            let error = Error::new(ErrorCode::Unavailable, "The workspace is closed", "Tell the user, and stop");
            return Err(error.with_reason("workspace-closed"));
        }
        let cwd = match cwd {
            Some(cwd) => workspace.absolute_call_folder(cwd).map_err(|why| misconfigured(&format!("`cwd` {why}")))?,
            None => workspace.cwd.clone(),
        };
        let limits = match limits {
            Some(limits) => {
                limits.validate().map_err(|why| misconfigured(&why))?;
                Arc::new(limits)
            }
            None => workspace.limits.clone(),
        };
        Ok(Self {
            workspace: workspace.clone(),
            cwd,
            limits,
            cancel: workspace.closing.child(),
            is_preview: false,
            approved_hashes: None,
            previewed_hashes: Mutex::default(),
            env: Environment::default(),
            sub_agent,
            host,
            uses_files: true,
            mount: OnceLock::new(),
            folder: OnceLock::new(),
            read_state: OnceLock::new(),
            _close_guard: close_guard,
        })
    }

    /// Joins the queue of the call's folder. It never blocks.
    pub fn take_turn(&mut self, order: CallOrder) -> QueueTurn {
        self.uses_files = order != CallOrder::Free;
        QueueTurn::take(self.workspace.queue_id, &self.cwd, order)
    }

    /// Opens the file system and resolves the path policy. It may block, so call it on a pool thread.
    pub fn open<'a>(&'a self, progress: &'a ProgressSender, messages: MessageRewriter<'a>) -> Result<ToolContext<'a>> {
        self.cancel.check()?;
        self.env.validate().map_err(|why| misconfigured(&format!("`env`: {why}")))?;
        let workspace = &*self.workspace;
        let (mount, mut policy) = self.mount_files()?;

        // Other back ends are not mounted for every call, so the real path of their folder is not always known.
        let folder_key =
            if workspace.files.is_local_disk() { policy.cwd().to_owned() } else { without_dots(&self.cwd) };
        let folder = self.folder.get_or_init(|| workspace.folders.get_or_create(&folder_key));
        let read_state = folder
            .read_states
            .as_ref()
            .map(|states| &**self.read_state.get_or_init(|| states.get_or_create(self.sub_agent.as_deref())));

        if workspace.is_local() {
            let command_folders = RunnerProvider { workspace, folder, policy: &policy }.command_folders();
            command_folders.allow_in(&mut policy);
        }
        if workspace.files.is_local_disk() {
            protect_own_programs(workspace, &policy)?;
        }
        let context = ToolContext {
            workspace,
            fs: &*mount.fs,
            policy,
            limits: &self.limits,
            cancel: &self.cancel,
            messages,
            host: &self.host,
            call: self,
            folder,
            read_state,
            given_cwd: &mount.cwd,
            progress,
        };
        if self.uses_files {
            recovery::recover_interrupted_changes(&context);
        }
        Ok(context)
    }

    fn mount_files(&self) -> Result<(&Mount, PathPolicy)> {
        let Workspace { files, path_rules, .. } = &*self.workspace;
        if !self.uses_files && !files.is_local_disk() {
            let mount = self.mount.get_or_init(Mount::empty);
            return Ok((mount, PathPolicy::deny_all(&mount.cwd)));
        }
        let mount = files.mount(&self.cwd, &self.host, &self.cancel, &self.limits)?;
        let mount = self.mount.get_or_init(|| mount);
        let policy = path_rules
            .resolve(&*mount.fs, &mount.cwd)
            .map_err(|error| Error::io(&error, &mount.cwd.to_string_lossy()))?;
        Ok((mount, policy))
    }
}

/// If Haft is installed inside the project, the model could replace a helper program that later runs unconfined.
fn protect_own_programs(workspace: &Workspace, policy: &PathPolicy) -> Result<()> {
    for program in [&workspace.commands.settings.supervisor_program, workspace.document_parser.program()] {
        if policy.might_write(program) {
            protect_program(program).map_err(|error| Error::io(&error, &program.to_string_lossy()))?;
        }
    }
    Ok(())
}
