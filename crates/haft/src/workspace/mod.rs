//! A workspace: the folder that an agent works in, its rules, and what is remembered between calls.
//!
//! A [`Workspace`] accepts a call as a [`QueuedCall`], which waits for its turn and then opens a [`ToolContext`]. From
//! the context a tool gets its services:
//!
//! | Service | File | What it does |
//! |---|---|---|
//! | [`PathResolver`] | `paths` | Turns the model's paths into real paths that the policy allows. |
//! | [`ChangePipeline`] | `pipeline` | Changes files, all or nothing. |
//! | `ReadTracker` | `reads` | Records what the model has seen. |
//! | `SearchService` | `search` | Lists and searches folders. |
//! | `CommandService` | `commands` | Starts commands and keeps jobs. |
//! | `LanguageService` | `language` | Asks language servers. |
//! | `CheckpointService` | `checkpoints` | Makes and restores checkpoints. |
//! | `StoreResolver` | `stores` | Finds the files of memory and tasks. |
//! | `Callbacks` | `callbacks` | Calls the program's functions. |
//!
//! The services keep no state. What lasts between calls is in `folder_state`, separately for each working folder.

mod back_ends;
mod callbacks;
mod checkpoints;
mod command_options;
mod commands;
mod context;
mod folder_state;
mod indexes;
mod journal;
mod language;
mod options;
mod paths;
mod pipeline;
mod preview;
mod queue;
mod queued_call;
mod reads;
mod recovery;
mod runners;
mod search;
mod selection;
mod stores;
mod suggest;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

pub use back_ends::{BackEnds, HostRunner};
pub use command_options::HostProcess;
pub use commands::CommandConfig;
pub use context::{ProgressSender, ToolContext};
pub use language::LanguageServers;
pub use options::{WorkspaceOptions, parse_options};
pub use paths::PathResolver;
pub use pipeline::{ChangePipeline, ChangeReport};
pub use preview::{FileHashes, PreviewHashes};
pub use queue::{CallOrder, QueueGuard, QueueTurn};
pub use queued_call::{QueuedCall, misconfigured};
pub use reads::SavedReads;

pub(crate) use callbacks::Callbacks;
pub(crate) use checkpoints::{CheckpointService, RestoreOutcome};
pub(crate) use commands::CommandService;
pub(crate) use language::LanguageService;
pub(crate) use reads::ReadTracker;
pub(crate) use search::SearchService;
pub(crate) use selection::FileSelection;
pub(crate) use stores::{StoreAccess, StoreResolver};

use self::back_ends::FileBackEnd;
use self::folder_state::{FolderState, FolderStates};
use self::indexes::SearchIndexes;
use self::paths::without_dots;
use self::reads::ReadState;
use crate::naming::ToolSignatures;
use haft_base::{Cancel, HostChannel, Limits, runtime};
use haft_fs::LocalDisk;
use haft_fs::stores::SdkSandbox;
use haft_media::{DocumentParser, MediaMode};
use haft_policy::paths::{PathOptions, PathRuleSet};
use haft_web::WebClient;

/// What a workspace needs to know besides its [`WorkspaceOptions`]. The front end that creates it supplies this.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkspaceSetup {
    /// Whether the workspace is the hidden one of a tool that was created with no `workspace`.
    pub is_standalone: bool,
    /// Whether each call brings its own `cwd`, as when that option is a function.
    pub has_moving_cwd: bool,
    /// The process that Haft runs in.
    pub host: HostProcess,
    /// The file system and the runner, if they are not this machine's.
    pub back_ends: BackEnds,
}

/// The options and the state that the tools of one conversation share.
pub struct Workspace {
    /// Workspaces with the same id share their queues of calls. Standalone tools on the same files do.
    queue_id: u64,
    is_standalone: bool,
    /// Absolute, but with its links not resolved.
    cwd: PathBuf,
    is_cwd_given: bool,
    limits: Arc<Limits>,
    files: FileBackEnd,
    /// The workspaces that [`Self::for_sandbox`] has made, by the id of their sandbox.
    sandbox_workspaces: Mutex<HashMap<u64, Arc<Self>>>,
    path_rules: PathRuleSet,
    folders: FolderStates,
    media_mode: MediaMode,
    /// Runs the helper program that parses PDFs and some images.
    pub document_parser: DocumentParser,
    /// How commands are run.
    pub commands: CommandConfig,
    /// The HTTP client of the web tools, with their network rules.
    pub web: Arc<WebClient>,
    indexes: SearchIndexes,
    /// The language servers.
    pub language: LanguageServers,
    /// The names by which the model knows the tools and their fields.
    pub tool_signatures: ToolSignatures,
    /// Cancelled when the workspace starts to close.
    closing: Cancel,
    /// Counts the calls that [`Self::close`] must wait for.
    calls: TaskTracker,
}

/// A number that is never 0, and is given only once in this process.
fn unique_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// The stored form of what the main conversation has read in a folder.
fn saved_reads(folder: &FolderState) -> SavedReads {
    match &folder.read_states {
        Some(read_states) => read_states.get_or_create(None).lock().save(),
        None => ReadState::default().save(),
    }
}

impl Workspace {
    /// Checks the options, and starts nothing. Fails with a message that names the wrong option.
    pub fn new(options: WorkspaceOptions, setup: WorkspaceSetup) -> Result<Self, String> {
        options.limits.validate()?;
        if setup.is_standalone && (options.read_before_write == Some(true) || options.read_state.is_some()) {
            return Err("`readBeforeWrite` and `readState` need a `workspace`, which tracks the reads".into());
        }
        let files = FileBackEnd::new(&setup.back_ends);
        let cwd = files.absolute_folder(options.cwd.as_deref().unwrap_or(".")).map_err(|why| format!("`cwd` {why}"))?;
        let path_options = PathOptions {
            allow_read: options.allow_read.clone(),
            allow_write: options.allow_write.clone(),
            deny_read: options.deny_read.clone(),
            deny_write: options.deny_write.clone(),
            has_moving_cwd: setup.has_moving_cwd,
        };
        let path_rules = PathRuleSet::new(path_options, &cwd, files.location())?;
        let commands = CommandConfig::new(&options, &setup, &cwd)?;
        let web = Arc::new(command_options::web_client(&options, &setup)?);
        let restored_reads = match options.read_state {
            Some(saved) => ReadState::restore(saved)?,
            None => ReadState::default(),
        };
        let requires_reads = options.read_before_write.unwrap_or(!setup.is_standalone);
        if let FileBackEnd::Memory(memory) = &files
            && let Err(error) = memory.create_folders(&without_dots(&cwd))
        {
            // A file is in the way, which each call will report.
            tracing::debug!(?error, "cannot create the working folder in memory");
        }
        Ok(Self {
            queue_id: if setup.is_standalone { files.id() } else { unique_id() },
            is_standalone: setup.is_standalone,
            cwd,
            is_cwd_given: options.cwd.is_some(),
            limits: Arc::new(options.limits),
            files,
            sandbox_workspaces: Mutex::default(),
            path_rules,
            folders: FolderStates::new(&setup, requires_reads.then_some(restored_reads)),
            media_mode: options.media,
            document_parser: DocumentParser::beside(&setup.host.supervisor),
            commands,
            web,
            indexes: SearchIndexes::new(options.search),
            language: LanguageServers::default(),
            tool_signatures: ToolSignatures::default(),
            closing: Cancel::default(),
            calls: TaskTracker::new(),
        })
    }

    /// The working folder of a call that brings none of its own.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// The limits of a call that brings none of its own.
    pub fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }

    /// Whether the model is sent images, or descriptions of them.
    pub fn media_mode(&self) -> MediaMode {
        self.media_mode
    }

    /// Whether the model must read a file before it changes it.
    pub fn requires_reads(&self) -> bool {
        self.folders.requires_reads()
    }

    /// Whether the files are on this machine's disk and the commands run on this machine.
    pub fn is_local(&self) -> bool {
        self.files.is_local_disk() && self.commands.runner.is_none()
    }

    /// Accepts a call, unless the workspace is closed. It never blocks, so the JavaScript thread may call it.
    ///
    /// `cwd` and `limits` replace the workspace's own for this call. `sub_agent` is the id of the sub-agent that makes
    /// the call, which has a read state of its own.
    pub fn queue_call(
        self: &Arc<Self>,
        cwd: Option<&str>,
        limits: Option<Limits>,
        sub_agent: Option<String>,
        host: HostChannel,
    ) -> haft_base::Result<QueuedCall> {
        QueuedCall::new(self, cwd, limits, sub_agent, host)
    }

    /// The workspace for the calls that bring this AI SDK sandbox.
    ///
    /// It has the same options as this one, but its own read state, journal, queue, jobs and sub-agents.
    pub fn for_sandbox(&self, sandbox_id: u64) -> Arc<Self> {
        let mut workspaces = self.sandbox_workspaces.lock();
        workspaces.entry(sandbox_id).or_insert_with(|| Arc::new(self.new_sandbox_workspace(sandbox_id))).clone()
    }

    /// Drops the state of a sandbox that the program no longer holds, and stops its jobs in the background.
    pub fn forget_sandbox(&self, sandbox_id: u64) {
        let removed = self.sandbox_workspaces.lock().remove(&sandbox_id);
        if let Some(workspace) = removed {
            runtime().spawn(workspace.close_commands());
        }
    }

    /// Forgets what a sub-agent, or else the main conversation, has read in every folder.
    pub fn forget_reads(&self, sub_agent: Option<&str>) {
        self.folders.forget_reads(sub_agent);
        for workspace in self.sandbox_workspaces.lock().values() {
            workspace.forget_reads(sub_agent);
        }
    }

    /// Forgets what the main conversation has read in a folder that a `cwd` function gave. Fails if that is no path.
    pub fn forget_reads_in(&self, cwd: &str) -> Result<(), String> {
        if let Some(read_states) = &self.folder_state(cwd)?.read_states {
            read_states.forget(None);
        }
        for workspace in self.sandbox_workspaces.lock().values() {
            workspace.forget_reads_in(cwd)?;
        }
        Ok(())
    }

    /// What the main conversation has read, in a workspace with a fixed `cwd`.
    pub fn read_state(&self) -> SavedReads {
        saved_reads(&self.folders.get_or_create(&self.cwd))
    }

    /// What the main conversation has read in a folder that a `cwd` function gave. Fails if that is no path.
    pub fn read_state_in(&self, cwd: &str) -> Result<SavedReads, String> {
        let folder = self.folder_state(cwd)?;
        Ok(saved_reads(&folder))
    }

    /// Aborts the running calls and refuses new ones. The future is ready when the last call and job have ended.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        tracing::debug!(calls = self.calls.len(), "closing a workspace");
        self.closing.cancel();
        self.indexes.release();
        self.calls.close();
        self.web.close();
        let calls = self.calls.clone();
        let close_servers = self.language.close();
        let close_commands = self.close_commands();
        let close_sandboxes: Vec<_> =
            self.sandbox_workspaces.lock().values().map(|workspace| workspace.close_commands()).collect();
        async move {
            calls.wait().await;
            close_servers.await;
            close_commands.await;
            for close_sandbox in close_sandboxes {
                close_sandbox.await;
            }
        }
    }

    fn close_commands(&self) -> impl Future<Output = ()> + use<> {
        self.commands.close(&self.folders)
    }

    fn new_sandbox_workspace(&self, sandbox_id: u64) -> Self {
        Self {
            queue_id: if self.is_standalone { sandbox_id } else { unique_id() },
            is_standalone: self.is_standalone,
            // An empty path lets the sandbox choose its folder.
            cwd: if self.is_cwd_given { self.cwd.clone() } else { PathBuf::new() },
            is_cwd_given: self.is_cwd_given,
            limits: self.limits.clone(),
            files: FileBackEnd::Sandbox(SdkSandbox::new(sandbox_id)),
            sandbox_workspaces: Mutex::default(),
            path_rules: self.path_rules.for_sandbox(&self.cwd),
            folders: self.folders.empty_copy(),
            media_mode: self.media_mode,
            document_parser: self.document_parser.clone(),
            commands: self.commands.with_runner(HostRunner { key: sandbox_id, name: "sandbox".into() }),
            web: self.web.clone(),
            indexes: SearchIndexes::new(self.indexes.options),
            language: LanguageServers::default(),
            tool_signatures: self.tool_signatures.clone(),
            closing: self.closing.clone(),
            calls: self.calls.clone(),
        }
    }

    /// Makes the `cwd` of a call absolute. The error is the end of a sentence about that option.
    fn absolute_call_folder(&self, cwd: &str) -> Result<PathBuf, String> {
        let folder = self.files.absolute_folder(cwd)?;
        // This process's own folder means nothing inside a sandbox, so the sandbox chooses one.
        if matches!(self.files, FileBackEnd::Sandbox(_)) && std::env::current_dir().is_ok_and(|own| own == folder) {
            return Ok(PathBuf::new());
        }
        Ok(folder)
    }

    /// The state that a call with this `cwd` would get.
    fn folder_state(&self, cwd: &str) -> Result<Arc<FolderState>, String> {
        let given = self.absolute_call_folder(cwd).map_err(|why| format!("`cwd` {why}"))?;
        if !self.files.is_local_disk() {
            return Ok(self.folders.get_or_create(&without_dots(&given)));
        }
        let policy =
            self.path_rules.resolve(&LocalDisk, &given).map_err(|error| format!("`cwd` cannot be used: {error}"))?;
        Ok(self.folders.get_or_create(policy.cwd()))
    }
}
