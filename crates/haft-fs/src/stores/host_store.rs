//! The `fs` option: a file system that the host program implements. Its JavaScript half brings the answers into the one
//! shape that is read here.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::host_client::{decode_base64, encode_base64};
use super::{DEFAULT_MODE, HostClient, ListedEntry, SharedBytes, Stat, Store, StoreProperties, StoreResult};
use crate::EntryKind;
use crate::spelling::shown;

/// What the program's `fs` object can do.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostFsCapabilities {
    /// Equal for all workspaces that were given the same object.
    pub id: u64,
    can_rename: bool,
    can_remove: bool,
    has_links: bool,
}

/// The `fs` option, for one call.
pub struct HostStore {
    /// What the object can do.
    pub capabilities: HostFsCapabilities,
    /// Sends the call's requests.
    pub client: Arc<HostClient>,
    /// The host refuses to send a larger file.
    pub max_file_bytes: u64,
}

/// The host's description of a path, or of an entry of a folder.
#[derive(Deserialize)]
struct StatReply {
    #[serde(default)]
    name: String,
    kind: Option<EntryKind>,
    size: Option<f64>,
    /// Milliseconds since 1970.
    modified: Option<f64>,
    mode: Option<u32>,
    version: Option<String>,
    target: Option<PathBuf>,
    #[serde(default)]
    owner: String,
    links: Option<f64>,
}

impl StatReply {
    fn into_stat(self) -> Stat {
        Stat {
            kind: self.kind.unwrap_or(EntryKind::File),
            size: self.size.unwrap_or_default() as u64,
            modified: (self.modified.unwrap_or_default() * 1e6) as i128,
            mode: self.mode.map(|mode| mode & 0o7777).filter(|mode| *mode != 0).unwrap_or(DEFAULT_MODE),
            version: self.version,
            target: self.target,
            owner: self.owner,
            hard_links: self.links.unwrap_or(1.0) as u64,
        }
    }
}

fn path_argument(path: &Path) -> Value {
    shown(path).into()
}

fn path_arguments(paths: &[PathBuf]) -> Vec<Value> {
    paths.iter().map(|path| json!([path_argument(path)])).collect()
}

impl Store for HostStore {
    fn stat(&self, paths: &[PathBuf]) -> Vec<StoreResult<Stat>> {
        let answers = self.client.request_each::<Option<StatReply>>("fs.stat", &path_arguments(paths));
        answers.into_iter().map(|answer| Ok(answer?.ok_or(ErrorKind::NotFound)?.into_stat())).collect()
    }

    fn list(&self, folders: &[PathBuf]) -> Vec<StoreResult<Vec<ListedEntry>>> {
        let listed = |reply: StatReply| ListedEntry { name: reply.name.into(), kind: reply.kind, stat: None };
        let answers =
            self.client.request_each::<Option<Vec<StatReply>>>("fs.readDir", &path_arguments(folders)).into_iter();
        answers.map(|answer| Ok(answer?.ok_or(ErrorKind::NotFound)?.into_iter().map(listed).collect())).collect()
    }

    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<StoreResult<SharedBytes>> {
        let args: Vec<_> = files.iter().map(|(path, _)| json!([path_argument(path), self.max_file_bytes])).collect();
        self.client.request_each("fs.readFile", &args).into_iter().map(|answer| decode_base64(answer?)).collect()
    }

    fn write(&self, path: &Path, bytes: &SharedBytes, mode: Option<u32>) -> StoreResult<()> {
        self.client.request_change("fs.writeFile", json!([path_argument(path), encode_base64(bytes), mode]))
    }

    fn create_folder(&self, path: &Path) -> StoreResult<()> {
        self.client.request_change("fs.mkdir", json!([path_argument(path)]))
    }

    fn remove(&self, path: &Path, kind: EntryKind) -> StoreResult<()> {
        self.client.request_change("fs.remove", json!([path_argument(path), kind]))
    }

    fn rename(&self, from: &Path, to: &Path) -> StoreResult<()> {
        self.client.request_change("fs.rename", json!([path_argument(from), path_argument(to)]))
    }

    fn can_remove(&self) -> bool {
        self.capabilities.can_remove
    }

    fn properties(&self) -> StoreProperties {
        let HostFsCapabilities { id, can_rename, has_links, .. } = self.capabilities;
        StoreProperties { id, writes_by_rename: can_rename, has_links, is_remote: true, home: None }
    }
}
