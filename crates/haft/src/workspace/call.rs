use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::back_ends::Mount;
use super::basis::Hashes;
use super::locate::without_dots;
use super::reads::{Reads, fingerprint};
use super::{Basis, FolderState, Order, Policy, Turn, Workspace};
use crate::agents::Rosters;
use crate::naming::Voice;
use haft_base::text::page::Position;
use haft_base::{Application, Cancel, Error, ErrorCode, Limits, Result, protect_program};
use haft_edit::Target;
use haft_fs::{FileSystem, Kind, OpenFile, is_missing};
use haft_shell::Environment;

/// The latest progress of a call. A slow listener skips values, and never holds the work up.
pub type Progress = watch::Sender<String>;

/// A call that has its place in the workspace, and has not touched the disk yet.
pub struct Admission {
    pub workspace: Arc<Workspace>,
    cwd: PathBuf,
    pub limits: Arc<Limits>,
    pub cancel: Cancel,
    pub is_preview: bool,
    pub basis: Option<Basis>,
    /// What a preview found in the files that it would change.
    pub found: Mutex<Option<Hashes>>,
    /// What an `env` function gave for this call.
    pub env: Environment,
    sub_agent: Option<String>,
    folder: OnceLock<Arc<FolderState>>,
    reads: OnceLock<Arc<Mutex<Reads>>>,
    application: Application,
    needs_files: bool,
    mount: OnceLock<Mount>,
    _counted: TaskTrackerToken,
}

impl Workspace {
    /// Never blocks: the JavaScript thread calls it. `cwd` and `limits` are those that the call's context gave.
    pub fn admit(
        self: &Arc<Self>,
        cwd: Option<&str>,
        limits: Option<Limits>,
        sub_agent: Option<String>,
        application: Application,
    ) -> Result<Admission> {
        let counted = self.calls.token();
        if self.closing.is_cancelled() {
            return Err(Error::new(ErrorCode::Unavailable, "The workspace is closed", "Tell the user, and stop"));
        }
        let cwd = cwd
            .map(|cwd| self.folder_of_call(cwd))
            .transpose()
            .map_err(|why| misconfigured(&format!("`cwd` {why}")))?;
        limits.as_ref().map_or(Ok(()), Limits::validate).map_err(|why| misconfigured(&why))?;
        Ok(Admission {
            workspace: self.clone(),
            cwd: cwd.unwrap_or_else(|| self.cwd.clone()),
            limits: limits.map_or_else(|| self.limits.clone(), Arc::new),
            cancel: self.closing.child(),
            is_preview: false,
            basis: None,
            found: Mutex::default(),
            env: Environment::default(),
            sub_agent,
            folder: OnceLock::new(),
            reads: OnceLock::new(),
            application,
            needs_files: true,
            mount: OnceLock::new(),
            _counted: counted,
        })
    }
}

/// For a mistake of the program's that shows only at a call.
pub fn misconfigured(why: &str) -> Error {
    Error::invalid_input(format!("The application's settings for this call are wrong: {why}"), "Tell the user")
}

impl Admission {
    pub fn take_turn(&mut self, order: Order) -> Turn {
        self.needs_files = order != Order::Free;
        Turn::take(self.workspace.id, &self.cwd, order)
    }

    /// Resolves the folder and the policy, so it belongs on a pool thread.
    pub fn open<'a>(&'a self, progress: &'a Progress, voice: Voice<'a>) -> Result<Call<'a>> {
        self.cancel.check()?;
        self.env.validate().map_err(|why| misconfigured(&format!("`env`: {why}")))?;
        let Self { workspace, cwd, limits, cancel, .. } = self;
        let is_mounted = self.needs_files || workspace.files.are_here();
        let mount =
            if is_mounted { workspace.files.mount(cwd, &self.application, cancel, limits)? } else { Mount::empty() };
        let Mount { fs, cwd, .. } = self.mount.get_or_init(|| mount);
        let policy = if is_mounted { workspace.rules.policy(&**fs, cwd) } else { Ok(Policy::closed(cwd)) };
        let policy = policy.map_err(|error| Error::io(&error, &cwd.to_string_lossy()))?;
        // Other files are not mounted for every call, so there a folder goes by its name and not by its real path.
        let key = if workspace.files.are_here() { policy.cwd().to_owned() } else { without_dots(&self.cwd) };
        let folder = self.folder.get_or_init(|| workspace.folders.of(&key));
        let reads =
            folder.readers.as_ref().map(|readers| &**self.reads.get_or_init(|| readers.of(self.sub_agent.clone())));
        let mut call = Call {
            workspace,
            fs: &**fs,
            policy,
            limits,
            cancel,
            voice,
            application: &self.application,
            admission: self,
            folder,
            reads,
            is_preview: self.is_preview,
            given_cwd: cwd,
            progress,
        };
        if workspace.is_here() {
            call.open_command_folders();
        }
        if workspace.files.are_here() {
            protect_own_programs(workspace, &call.policy)?;
        }
        if self.needs_files {
            call.recover_interrupted_changes(&folder.recovery);
        }
        Ok(call)
    }
}

/// Where Haft is installed inside the project, the model could otherwise replace what the host runs unconfined.
fn protect_own_programs(workspace: &Workspace, policy: &Policy) -> Result<()> {
    for program in [&workspace.commands.settings.program, workspace.document_parser.program()] {
        if policy.might_write(program) {
            protect_program(program).map_err(|error| Error::io(&error, &program.to_string_lossy()))?;
        }
    }
    Ok(())
}

/// All that a tool may use while it runs.
pub struct Call<'a> {
    pub workspace: &'a Workspace,
    pub fs: &'a dyn FileSystem,
    pub policy: Policy,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
    /// Errors are reworded on their way out. Notes inside a successful result must go through this.
    pub voice: Voice<'a>,
    pub application: &'a Application,
    pub(super) admission: &'a Admission,
    pub(super) folder: &'a Arc<FolderState>,
    /// `None` when no read is required.
    pub(super) reads: Option<&'a Mutex<Reads>>,
    pub(super) is_preview: bool,
    /// The working folder as the program spelled it, links and all.
    pub(super) given_cwd: &'a Path,
    progress: &'a Progress,
}

impl Call<'_> {
    /// The real path of the working folder.
    pub fn cwd(&self) -> &Path {
        self.policy.cwd()
    }

    pub fn is_from_sub_agent(&self) -> bool {
        self.admission.sub_agent.is_some()
    }

    /// Tells this folder of this workspace from all others, for a cache that folders must not share entries in.
    pub fn folder_id(&self) -> u64 {
        self.folder.id
    }

    /// The sub-agents that were started in this folder.
    pub fn sub_agents(&self) -> &Rosters {
        &self.folder.sub_agents
    }

    /// The tool's result, unless it rests on a request that a back end never answered.
    pub fn vouch<T>(&self, result: Result<T>) -> Result<T> {
        self.admission.mount.get().and_then(|mount| mount.line.as_ref()?.silence()).map_or(result, Err)
    }

    pub fn ensure_cwd_exists(&self) -> Result<()> {
        match self.fs.metadata(self.cwd()) {
            Err(error) if !is_missing(&error) => Err(Error::io(&error, "the working folder")),
            Ok(metadata) if metadata.kind == Kind::Folder => Ok(()),
            _ => {
                let cause = format!("The working folder {} does not exist", self.given_cwd.display());
                Err(Error::new(ErrorCode::NotFound, cause, "Ask the user to restore it, then try again"))
            }
        }
    }

    /// A located file, open, and its size. `kind` is what was found there: opening a device can itself do harm.
    pub fn open_file(&self, target: &Target, kind: Kind) -> Result<(Box<dyn OpenFile>, u64)> {
        let ensure_file = |kind: Kind| (kind == Kind::File).then_some(()).ok_or_else(|| kind.is_no_file(&target.shown));
        ensure_file(kind)?;
        let opened = self.fs.open(&target.real).and_then(|file| Ok((file.metadata()?, file)));
        let (metadata, file) = opened.map_err(|error| Error::io(&error, &target.shown))?;
        ensure_file(metadata.kind).map(|()| (file, metadata.size))
    }

    /// Replaces what the caller sees while the call runs. Only a tool with `STREAMS` has a listener.
    pub fn progress(&self, text: String) {
        self.progress.send_replace(text);
    }

    /// Notes that the model has seen the file that holds `bytes` from `start` up to `end`, or to its last line.
    pub fn record_read(&self, real: &Path, bytes: &[u8], start: Position, end: Option<Position>) {
        if let Some(reads) = self.reads {
            let fingerprint = fingerprint(bytes);
            reads.lock().record(real, fingerprint, start, end);
        }
    }

    /// Drops what the model has read of a file, unless that was of `bytes`.
    pub fn forget_stale_read(&self, real: &Path, bytes: &[u8]) {
        let Some(mut reads) = self.reads.map(Mutex::lock) else { return };
        if reads.get(real).is_some_and(|seen| seen.fingerprint != fingerprint(bytes)) {
            reads.set(real, None);
        }
    }
}
