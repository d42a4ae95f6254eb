//! One conversation's view of a folder.
//!
//! A [`Workspace`] holds what lasts between calls. Each call gets a [`Call`], through which a tool reaches paths
//! (`locate`, under the [`Policy`]) and changes files (the [`Pipeline`]).

mod back_ends;
mod basis;
mod call;
mod callbacks;
mod check;
mod command_options;
mod commands;
mod explore;
mod folder_state;
mod indexes;
mod journal;
pub mod language;
mod locate;
mod options;
mod order;
mod pipeline;
mod policy;
mod reads;
mod recovery;
mod rename;
mod runners;
mod stored;
mod suggest;
mod undo;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

pub use basis::Basis;
pub use call::{Admission, Call, Progress, misconfigured};
pub use explore::Selection;
pub use language::Disclosure;
pub use options::{WorkspaceOptions, parse_options};
pub use order::{Order, Turn};
pub use pipeline::{Pipeline, Report};
pub use policy::Policy;
pub use reads::SavedReads;
pub use stored::Access;
pub use undo::Restored;

use self::back_ends::{BackEnds, Files};
use self::command_options::Host;
use self::commands::Commands;
use self::folder_state::{FolderState, FolderStates};
use self::indexes::Indexes;
use self::language::LanguageServers;
use self::policy::Rules;
use self::reads::Reads;
use crate::naming::Vocabulary;
use haft_base::{Cancel, Limits};
use haft_fs::LocalDisk;
use haft_media::{DocumentParser, MediaMode};
use haft_web::Web;

/// How the JavaScript side made the workspace.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Origin {
    /// It stands behind a tool that was made with no `workspace`.
    pub is_standalone: bool,
    /// Each call brings its own `cwd`.
    pub has_moving_cwd: bool,
    pub host: Host,
    pub back_ends: BackEnds,
}

pub struct Workspace {
    /// Standalone tools have that of their files: they share their order of calls.
    id: u64,
    is_standalone: bool,
    /// As given, made absolute.
    cwd: PathBuf,
    is_cwd_given: bool,
    limits: Arc<Limits>,
    files: Files,
    /// By the AI SDK sandbox that each stands for.
    twins: Mutex<HashMap<u64, Arc<Self>>>,
    rules: Rules,
    folders: FolderStates,
    media_mode: MediaMode,
    pub document_parser: DocumentParser,
    pub commands: Commands,
    pub web: Arc<Web>,
    indexes: Indexes,
    pub language: LanguageServers,
    pub vocabulary: Vocabulary,
    closing: Cancel,
    calls: TaskTracker,
}

fn fresh_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

fn saved_reads(folder: &FolderState) -> SavedReads {
    folder.readers.as_ref().map_or_else(|| Reads::default().save(), |readers| readers.of(None).lock().save())
}

impl Workspace {
    /// Fails with a message that names the wrong option.
    pub fn new(options: WorkspaceOptions, origin: Origin) -> Result<Self, String> {
        options.limits.validate()?;
        if origin.is_standalone && (options.read_before_write == Some(true) || options.read_state.is_some()) {
            return Err("`readBeforeWrite` and `readState` need a `workspace`, which tracks the reads".into());
        }
        let files = Files::of(&origin.back_ends);
        let cwd = files.absolute_folder(options.cwd.as_deref().unwrap_or(".")).map_err(|why| format!("`cwd` {why}"))?;
        let rules = Rules::new(&options, &cwd, &origin, &files)?;
        let commands = Commands::new(&options, &origin, &cwd)?;
        let web = Arc::new(command_options::web(&options, &origin)?);
        let reads = options.read_state.map(Reads::restore).transpose()?.unwrap_or_default();
        let requires_reads = options.read_before_write.unwrap_or(!origin.is_standalone);
        if let Files::Memory(memory) = &files {
            // If a file is in the way, each call says so.
            let _ = memory.create_folders(&locate::without_dots(&cwd));
        }
        Ok(Self {
            id: if origin.is_standalone { files.id() } else { fresh_id() },
            is_standalone: origin.is_standalone,
            cwd,
            is_cwd_given: options.cwd.is_some(),
            limits: Arc::new(options.limits),
            files,
            twins: Mutex::default(),
            rules,
            folders: FolderStates::new(&origin, requires_reads.then_some(reads)),
            media_mode: options.media,
            document_parser: DocumentParser::beside(&origin.host.supervisor),
            commands,
            web,
            indexes: Indexes::new(options.search),
            language: LanguageServers::default(),
            vocabulary: Vocabulary::default(),
            closing: Cancel::default(),
            calls: TaskTracker::new(),
        })
    }

    /// The folder of a call that brings none of its own.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// The limits of a call that brings none of its own.
    pub fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }

    pub fn media_mode(&self) -> MediaMode {
        self.media_mode
    }

    pub fn requires_reads(&self) -> bool {
        self.folders.requires_reads()
    }

    /// Drops the conversation's read state, or a sub-agent's, in every folder.
    pub fn forget_reads(&self, reader: Option<&str>) {
        self.folders.forget_reads(reader);
        self.twins.lock().values().for_each(|twin| twin.forget_reads(reader));
    }

    /// Drops the conversation's read state in the folder that a `cwd` function gave. Fails if that is no path.
    pub fn forget_reads_in(&self, cwd: &str) -> Result<(), String> {
        if let Some(readers) = &self.state_of(cwd)?.readers {
            readers.forget(None);
        }
        self.twins.lock().values().try_for_each(|twin| twin.forget_reads_in(cwd))
    }

    /// For a fixed `cwd`.
    pub fn read_state(&self) -> SavedReads {
        saved_reads(&self.folders.of(&self.cwd))
    }

    /// For the folder that a `cwd` function gave. Fails if that is no path.
    pub fn read_state_in(&self, cwd: &str) -> Result<SavedReads, String> {
        self.state_of(cwd).map(|state| saved_reads(&state))
    }

    /// The state that a call with this `cwd` would get.
    fn state_of(&self, cwd: &str) -> Result<Arc<FolderState>, String> {
        let given = self.folder_of_call(cwd).map_err(|why| format!("`cwd` {why}"))?;
        if !self.files.are_here() {
            return Ok(self.folders.of(&locate::without_dots(&given)));
        }
        let policy = self.rules.policy(&LocalDisk, &given).map_err(|error| format!("`cwd` cannot be used: {error}"))?;
        Ok(self.folders.of(policy.cwd()))
    }

    /// Aborts the calls under way and refuses new ones. The future ends when the last call and the last job have.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.closing.cancel();
        self.indexes.release();
        self.calls.close();
        self.web.close();
        let (calls, servers, commands) = (self.calls.clone(), self.language.close(), self.close_commands());
        let twins: Vec<_> = self.twins.lock().values().map(|twin| twin.close_commands()).collect();
        async move {
            calls.wait().await;
            servers.await;
            commands.await;
            for twin in twins {
                twin.await;
            }
        }
    }
}
