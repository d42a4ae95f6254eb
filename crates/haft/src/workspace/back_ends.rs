//! Where a workspace's files are and where its commands run: on this machine, in memory, or with the program.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use haft_base::{Cancel, Error, HostChannel, Limits, Result};
use haft_fs::stores::{HostClient, HostFsCapabilities, HostStore, MemoryStore, SdkSandbox, Store, StoreFileSystem};
use haft_fs::{FileSystem, LocalDisk};
use haft_policy::paths::{FileLocation, expand_home};

/// The parts of the `fs` and `runner` options that Rust needs. Their functions stay with the program.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct BackEnds {
    #[serde(rename = "fs")]
    host_fs: Option<HostFsCapabilities>,
    /// The in-memory file system, if the `fs` option is one.
    #[serde(skip)]
    pub memory: Option<Arc<MemoryStore>>,
    pub(super) runner: Option<HostRunner>,
}

/// The program's own way to run commands.
#[derive(Clone, Deserialize)]
pub struct HostRunner {
    /// Identifies the program's runner object, which several workspaces may share.
    pub(super) key: u64,
    /// The name that the model is told.
    pub name: String,
}

/// Where a workspace's files are.
pub(super) enum FileBackEnd {
    Disk,
    Memory(Arc<MemoryStore>),
    /// The program's own file system.
    Host(HostFsCapabilities),
    /// An AI SDK sandbox.
    Sandbox(SdkSandbox),
}

impl FileBackEnd {
    pub fn new(back_ends: &BackEnds) -> Self {
        match (&back_ends.memory, back_ends.host_fs) {
            (Some(memory), _) => Self::Memory(memory.clone()),
            (None, Some(host_fs)) => Self::Host(host_fs),
            (None, None) => Self::Disk,
        }
    }

    pub fn is_local_disk(&self) -> bool {
        matches!(self, Self::Disk)
    }

    pub fn location(&self) -> FileLocation {
        match self {
            Self::Disk => FileLocation::LocalDisk,
            Self::Memory(_) => FileLocation::Memory,
            Self::Host(_) | Self::Sandbox(_) => FileLocation::External,
        }
    }

    /// Two back ends have the same id only if they hold the same files.
    pub fn id(&self) -> u64 {
        match self {
            Self::Disk => 0,
            Self::Memory(memory) => memory.properties().id,
            Self::Host(HostFsCapabilities { id, .. }) | Self::Sandbox(SdkSandbox { id, .. }) => *id,
        }
    }

    /// Makes a `cwd` absolute. The error is the end of a sentence about that option.
    pub fn absolute_folder(&self, path: &str) -> std::result::Result<PathBuf, String> {
        if path.is_empty() || path.contains('\0') {
            return Err("is empty or holds a NUL".into());
        }
        let from_root = Path::new("/").join(path);
        match self {
            Self::Disk => absolute_on_this_machine(path),
            Self::Sandbox(_) if !path.starts_with('/') => absolute_on_this_machine(path),
            // The in-memory file system has no drives, even on Windows.
            Self::Memory(_) => {
                Ok(from_root.components().filter(|part| !matches!(part, Component::Prefix(_))).collect())
            }
            Self::Host(_) | Self::Sandbox(_) => Ok(from_root.components().collect()),
        }
    }

    /// Opens the files for one call. An AI SDK sandbox may ignore `cwd`, and picks its own folder if `cwd` is empty.
    pub fn mount(&self, cwd: &Path, host: &HostChannel, cancel: &Cancel, limits: &Limits) -> Result<Mount> {
        let new_client = || Arc::new(HostClient::new(host.clone(), cancel.clone(), limits));
        let max_file_bytes = limits.max_back_end_file_bytes;
        let file_system = |store: Arc<dyn Store>| Arc::new(StoreFileSystem::new(store, max_file_bytes));
        match self {
            Self::Disk => Ok(Mount { fs: Arc::new(LocalDisk), cwd: cwd.into(), client: None }),
            Self::Memory(memory) => Ok(Mount { fs: file_system(memory.clone()), cwd: cwd.into(), client: None }),
            Self::Host(host_fs) => {
                let client = new_client();
                let store = Arc::new(HostStore { capabilities: *host_fs, client: client.clone(), max_file_bytes });
                Ok(Mount { fs: file_system(store), cwd: cwd.into(), client: Some(client) })
            }
            Self::Sandbox(sandbox) => {
                let client = new_client();
                let preferred_cwd = cwd.starts_with("/").then_some(cwd);
                let (store, cwd) = sandbox
                    .open(client.clone(), preferred_cwd)
                    .map_err(|error| Error::io(&error.into(), "the sandbox"))?;
                Ok(Mount { fs: file_system(store), cwd, client: Some(client) })
            }
        }
    }
}

fn absolute_on_this_machine(path: &str) -> std::result::Result<PathBuf, String> {
    let absolute =
        std::path::absolute(&*expand_home(path)).map_err(|error| format!("cannot be made absolute: {error}"))?;
    Ok(absolute.components().collect())
}

/// The file system of one call.
pub(super) struct Mount {
    pub fs: Arc<dyn FileSystem>,
    /// The working folder, with its links not yet resolved.
    pub cwd: PathBuf,
    /// Sends the file system's requests to the program, if the program holds the files.
    client: Option<Arc<HostClient>>,
}

impl Mount {
    /// An empty file system, for a tool that uses no files and must not wait for a back end.
    pub fn empty() -> Self {
        Self { fs: Arc::new(StoreFileSystem::new(Arc::new(MemoryStore::default()), 0)), cwd: "/".into(), client: None }
    }

    /// The error for a request that the back end never answered, if there was one.
    pub fn unanswered_request(&self) -> Option<Error> {
        self.client.as_ref()?.unanswered_read()
    }
}
