//! Where a workspace's files are and its commands run, if not on this machine.
//!
//! A call that brings an AI SDK sandbox is handed to a twin of the workspace. The twin has the same options, and a
//! read state, a journal, a queue, jobs and sub-agents of its own.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;

use super::indexes::Indexes;
use super::{Workspace, fresh_id, locate};
use haft_base::{Application, Cancel, Error, Limits, Result, runtime};
use haft_fs::stores::{Given, GivenStore, Line, Memory, Mounted, Sandbox, Store};
use haft_fs::{FileSystem, LocalDisk};

/// The `fs` and `runner` options, as far as they cross from JavaScript.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct BackEnds {
    #[serde(rename = "fs")]
    given: Option<Given>,
    #[serde(skip)]
    pub memory: Option<Arc<Memory>>,
    pub runner: Option<GivenRunner>,
}

#[derive(Clone, Deserialize)]
pub struct GivenRunner {
    /// The same for the same object.
    pub key: u64,
    /// What the model is told it is.
    pub name: String,
}

pub(super) enum Files {
    Disk,
    Memory(Arc<Memory>),
    Given(Given),
    Sandbox(Sandbox),
}

/// The files as one call sees them.
pub(super) struct Mount {
    pub fs: Arc<dyn FileSystem>,
    pub cwd: PathBuf,
    pub line: Option<Arc<Line>>,
}

impl Files {
    pub fn of(back_ends: &BackEnds) -> Self {
        back_ends.memory.clone().map(Self::Memory).or(back_ends.given.map(Self::Given)).unwrap_or(Self::Disk)
    }

    pub fn are_here(&self) -> bool {
        matches!(self, Self::Disk)
    }

    /// Tells these files from all others.
    pub fn id(&self) -> u64 {
        match self {
            Self::Disk => 0,
            Self::Memory(memory) => memory.traits().id,
            Self::Given(Given { id, .. }) | Self::Sandbox(Sandbox { id, .. }) => *id,
        }
    }

    /// Fails with the end of a sentence about the option.
    pub fn absolute_folder(&self, path: &str) -> std::result::Result<PathBuf, String> {
        match self {
            Self::Disk => locate::absolute_folder(path),
            Self::Sandbox(_) if !path.starts_with('/') => locate::absolute_folder(path),
            _ if path.is_empty() || path.contains('\0') => locate::absolute_folder(path),
            // Memory has no drives, also on Windows.
            Self::Memory(_) => Ok(Path::new("/")
                .join(path)
                .components()
                .filter(|part| !matches!(part, Component::Prefix(_)))
                .collect()),
            _ => Ok(Path::new("/").join(path).components().collect()),
        }
    }

    /// For a sandbox, `cwd` is only a wish, and empty for none.
    pub fn mount(&self, cwd: &Path, application: &Application, cancel: &Cancel, limits: &Limits) -> Result<Mount> {
        let line = || Arc::new(Line::new(application.clone(), cancel.clone(), limits));
        let max_file_bytes = limits.max_back_end_file_bytes;
        let (store, cwd, line): (Arc<dyn Store>, _, _) = match self {
            Self::Disk => return Ok(Mount { fs: Arc::new(LocalDisk), cwd: cwd.into(), line: None }),
            Self::Memory(memory) => (memory.clone(), cwd.into(), None),
            Self::Given(given) => {
                let line = line();
                (Arc::new(GivenStore { given: *given, line: line.clone(), max_file_bytes }), cwd.into(), Some(line))
            }
            Self::Sandbox(sandbox) => {
                let line = line();
                let opened = sandbox.open(line.clone(), Some(cwd).filter(|cwd| cwd.starts_with("/")));
                let (store, cwd) = opened.map_err(|fault| Error::io(&fault.into(), "the sandbox"))?;
                (store, cwd, Some(line))
            }
        };
        Ok(Mount { fs: Arc::new(Mounted::new(store, max_file_bytes)), cwd, line })
    }
}

impl Mount {
    /// For a tool that has nothing to do with files, and must not wait for a back end.
    pub fn empty() -> Self {
        Self { fs: Arc::new(Mounted::new(Arc::new(Memory::default()), 0)), cwd: "/".into(), line: None }
    }
}

impl Workspace {
    /// Whether both the files and the commands are on this machine.
    pub fn is_here(&self) -> bool {
        self.files.are_here() && self.commands.runner.is_none()
    }

    /// The twin for a sandbox.
    pub fn inside(&self, sandbox: u64) -> Arc<Self> {
        self.twins.lock().entry(sandbox).or_insert_with(|| Arc::new(self.twin(sandbox))).clone()
    }

    /// For a sandbox that the program no longer holds.
    pub fn leave(&self, sandbox: u64) {
        self.twins.lock().remove(&sandbox).map(|twin| runtime().spawn(twin.close_commands()));
    }

    fn twin(&self, sandbox: u64) -> Self {
        let runner = GivenRunner { key: sandbox, name: "sandbox".into() };
        Self {
            id: if self.is_standalone { sandbox } else { fresh_id() },
            is_standalone: self.is_standalone,
            cwd: if self.is_cwd_given { self.cwd.clone() } else { PathBuf::new() },
            is_cwd_given: self.is_cwd_given,
            limits: self.limits.clone(),
            files: Files::Sandbox(Sandbox::new(sandbox)),
            twins: Mutex::default(),
            rules: self.rules.carried_over(&self.cwd),
            folders: self.folders.emptied(),
            media_mode: self.media_mode,
            document_parser: self.document_parser.clone(),
            commands: self.commands.through(runner),
            web: self.web.clone(),
            indexes: Indexes::new(self.indexes.options),
            language: Default::default(),
            vocabulary: self.vocabulary.clone(),
            closing: self.closing.clone(),
            calls: self.calls.clone(),
        }
    }

    /// The folder that one call asks for. This process's own says nothing about a sandbox.
    pub(super) fn folder_of_call(&self, cwd: &str) -> std::result::Result<PathBuf, String> {
        let folder = self.files.absolute_folder(cwd)?;
        let is_moot = matches!(self.files, Files::Sandbox(_)) && std::env::current_dir().is_ok_and(|own| own == folder);
        Ok(if is_moot { PathBuf::new() } else { folder })
    }
}
