//! Files that live in this process alone.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::ReentrantMutex;

use super::{DEFAULT_MODE, ListedEntry, SharedBytes, Stat, Store, StoreProperties, StoreResult};
use crate::EntryKind;

const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4096;

/// A tree of files in memory, which starts with only `/`. It has modes, but no links.
pub struct MemoryStore {
    id: u64,
    tree: ReentrantMutex<RefCell<Tree>>,
}

struct Tree {
    nodes: HashMap<PathBuf, Node>,
    /// The time of the last change. Each change gets a later time, so a file's time is also its version.
    clock: i128,
}

enum Node {
    File { bytes: SharedBytes, mode: u32, modified: i128 },
    Folder(BTreeSet<OsString>),
}

impl Default for MemoryStore {
    fn default() -> Self {
        let tree = Tree { nodes: HashMap::from([("/".into(), Node::Folder(BTreeSet::new()))]), clock: 0 };
        Self { id: fastrand::u64(1..), tree: ReentrantMutex::new(tree.into()) }
    }
}

impl MemoryStore {
    fn with_tree<T>(&self, work: impl FnOnce(&mut Tree) -> T) -> T {
        work(&mut self.tree.lock().borrow_mut())
    }

    /// Makes the folder and those above it, where they are missing.
    pub fn create_folders(&self, path: &Path) -> StoreResult<()> {
        ensure_valid_length(path)?;
        self.with_tree(|tree| {
            let folders: Vec<_> = path.ancestors().collect();
            for folder in folders.into_iter().rev() {
                match tree.get(folder) {
                    Ok(Node::Folder(_)) => {}
                    Ok(Node::File { .. }) => return Err(ErrorKind::NotADirectory.into()),
                    Err(_) => tree.insert(folder, Node::Folder(BTreeSet::new()))?,
                }
            }
            Ok(())
        })
    }
}

fn ensure_valid_length(path: &Path) -> StoreResult<()> {
    if path.as_os_str().len() > MAX_PATH_BYTES || path.iter().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(ErrorKind::InvalidFilename.into());
    }
    Ok(())
}

impl Tree {
    fn get(&self, path: &Path) -> StoreResult<&Node> {
        self.nodes.get(path).ok_or(ErrorKind::NotFound.into())
    }

    fn stat(&self, path: &Path) -> StoreResult<Stat> {
        Ok(match *self.get(path)? {
            Node::Folder(_) => Stat { mode: 0o755, ..Stat::of_kind(EntryKind::Folder) },
            Node::File { ref bytes, mode, modified } => {
                let version = Some(modified.to_string());
                Stat { size: bytes.len() as u64, modified, mode, version, ..Stat::of_kind(EntryKind::File) }
            }
        })
    }

    fn insert(&mut self, path: &Path, node: Node) -> StoreResult<()> {
        ensure_valid_length(path)?;
        if let Ok(Node::Folder(_)) = self.get(path) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidFilename)?;
        match self.nodes.get_mut(parent).ok_or(ErrorKind::NotFound)? {
            Node::Folder(names) => names.insert(name.into()),
            Node::File { .. } => return Err(ErrorKind::NotADirectory.into()),
        };
        self.nodes.insert(path.into(), node);
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> StoreResult<()> {
        if matches!(self.get(path)?, Node::Folder(names) if !names.is_empty()) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::PermissionDenied)?;
        if let Some(Node::Folder(names)) = self.nodes.get_mut(parent) {
            names.remove(name);
        }
        self.nodes.remove(path);
        Ok(())
    }

    fn file(&self, path: &Path) -> StoreResult<(SharedBytes, u32)> {
        match self.get(path)? {
            Node::File { bytes, mode, .. } => Ok((bytes.clone(), *mode)),
            Node::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn write(&mut self, path: &Path, bytes: SharedBytes, mode: Option<u32>) -> StoreResult<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i128);
        self.clock = now.max(self.clock + 1);
        let mode = mode.or(self.file(path).ok().map(|(_, mode)| mode)).unwrap_or(DEFAULT_MODE);
        self.insert(path, Node::File { bytes, mode, modified: self.clock })
    }

    fn list(&self, folder: &Path) -> StoreResult<Vec<ListedEntry>> {
        let Node::Folder(names) = self.get(folder)? else { return Err(ErrorKind::NotADirectory.into()) };
        let listed = |name: &OsString| {
            let is_folder = matches!(self.get(&folder.join(name)), Ok(Node::Folder(_)));
            ListedEntry {
                name: name.clone(),
                kind: Some(if is_folder { EntryKind::Folder } else { EntryKind::File }),
                stat: None,
            }
        };
        Ok(names.iter().map(listed).collect())
    }
}

impl Store for MemoryStore {
    fn stat(&self, paths: &[PathBuf]) -> Vec<StoreResult<Stat>> {
        self.with_tree(|tree| paths.iter().map(|path| tree.stat(path)).collect())
    }

    fn list(&self, folders: &[PathBuf]) -> Vec<StoreResult<Vec<ListedEntry>>> {
        self.with_tree(|tree| folders.iter().map(|folder| tree.list(folder)).collect())
    }

    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<StoreResult<SharedBytes>> {
        self.with_tree(|tree| files.iter().map(|(path, _)| Ok(tree.file(path)?.0)).collect())
    }

    fn write(&self, path: &Path, bytes: &SharedBytes, mode: Option<u32>) -> StoreResult<()> {
        self.with_tree(|tree| tree.write(path, bytes.clone(), mode))
    }

    fn create_folder(&self, path: &Path) -> StoreResult<()> {
        self.with_tree(|tree| match tree.get(path) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => tree.insert(path, Node::Folder(BTreeSet::new())),
        })
    }

    fn remove(&self, path: &Path, _: EntryKind) -> StoreResult<()> {
        self.with_tree(|tree| tree.remove(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> StoreResult<()> {
        self.with_tree(|tree| {
            let (bytes, mode) = tree.file(from)?;
            tree.write(to, bytes, Some(mode))?;
            if from == to { Ok(()) } else { tree.remove(from) }
        })
    }

    fn properties(&self) -> StoreProperties {
        StoreProperties { id: self.id, ..StoreProperties::default() }
    }

    fn exclusively(&self, work: &mut dyn FnMut() -> StoreResult<()>) -> StoreResult<()> {
        let _lock = self.tree.lock();
        work()
    }
}
