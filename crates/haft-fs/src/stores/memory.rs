//! Files that live in this process alone.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::ReentrantMutex;

use super::{Bytes, Listed, Outcome, PLAIN_MODE, Stat, Store, Traits};
use crate::Kind;

const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4096;

pub struct Memory {
    id: u64,
    tree: ReentrantMutex<RefCell<Tree>>,
}

struct Tree {
    nodes: HashMap<PathBuf, Node>,
    /// The time of the last change. Each change has a later one, which thereby serves as its version.
    clock: i128,
}

enum Node {
    File { bytes: Bytes, mode: u32, modified: i128 },
    Folder(BTreeSet<OsString>),
}

impl Default for Memory {
    fn default() -> Self {
        let tree = Tree { nodes: HashMap::from([("/".into(), Node::Folder(BTreeSet::new()))]), clock: 0 };
        Self { id: fastrand::u64(1..), tree: ReentrantMutex::new(tree.into()) }
    }
}

impl Memory {
    fn with<T>(&self, work: impl FnOnce(&mut Tree) -> T) -> T {
        work(&mut self.tree.lock().borrow_mut())
    }

    /// Makes the folder and those above it, where they are missing.
    pub fn create_folders(&self, path: &Path) -> Outcome<()> {
        ensure_short(path)?;
        self.with(|tree| {
            path.ancestors().collect::<Vec<_>>().into_iter().rev().try_for_each(|folder| match tree.get(folder) {
                Ok(Node::Folder(_)) => Ok(()),
                Ok(Node::File { .. }) => Err(ErrorKind::NotADirectory.into()),
                Err(_) => tree.insert(folder, Node::Folder(BTreeSet::new())),
            })
        })
    }
}

fn ensure_short(path: &Path) -> Outcome<()> {
    let is_short = path.as_os_str().len() <= MAX_PATH_BYTES && path.iter().all(|name| name.len() <= MAX_NAME_BYTES);
    is_short.then_some(()).ok_or(ErrorKind::InvalidFilename.into())
}

impl Tree {
    fn get(&self, path: &Path) -> Outcome<&Node> {
        self.nodes.get(path).ok_or(ErrorKind::NotFound.into())
    }

    fn stat(&self, path: &Path) -> Outcome<Stat> {
        Ok(match *self.get(path)? {
            Node::Folder(_) => Stat { mode: 0o755, ..Stat::plain(Kind::Folder) },
            Node::File { ref bytes, mode, modified } => {
                let version = Some(modified.to_string());
                Stat { size: bytes.len() as u64, modified, mode, version, ..Stat::plain(Kind::File) }
            }
        })
    }

    fn insert(&mut self, path: &Path, node: Node) -> Outcome<()> {
        ensure_short(path)?;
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

    fn remove(&mut self, path: &Path) -> Outcome<()> {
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

    fn file(&self, path: &Path) -> Outcome<(Bytes, u32)> {
        match self.get(path)? {
            Node::File { bytes, mode, .. } => Ok((bytes.clone(), *mode)),
            Node::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn write(&mut self, path: &Path, bytes: Bytes, mode: Option<u32>) -> Outcome<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i128);
        self.clock = now.max(self.clock + 1);
        let mode = mode.or(self.file(path).ok().map(|(_, mode)| mode)).unwrap_or(PLAIN_MODE);
        self.insert(path, Node::File { bytes, mode, modified: self.clock })
    }

    fn list(&self, folder: &Path) -> Outcome<Vec<Listed>> {
        let Node::Folder(names) = self.get(folder)? else { return Err(ErrorKind::NotADirectory.into()) };
        let listed = |name: &OsString| {
            let is_folder = matches!(self.get(&folder.join(name)), Ok(Node::Folder(_)));
            Listed { name: name.clone(), kind: Some(if is_folder { Kind::Folder } else { Kind::File }), stat: None }
        };
        Ok(names.iter().map(listed).collect())
    }
}

impl Store for Memory {
    fn stat(&self, paths: &[PathBuf]) -> Vec<Outcome<Stat>> {
        self.with(|tree| paths.iter().map(|path| tree.stat(path)).collect())
    }

    fn list(&self, folders: &[PathBuf]) -> Vec<Outcome<Vec<Listed>>> {
        self.with(|tree| folders.iter().map(|folder| tree.list(folder)).collect())
    }

    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<Outcome<Bytes>> {
        self.with(|tree| files.iter().map(|(path, _)| Ok(tree.file(path)?.0)).collect())
    }

    fn write(&self, path: &Path, bytes: &Bytes, mode: Option<u32>) -> Outcome<()> {
        self.with(|tree| tree.write(path, bytes.clone(), mode))
    }

    fn create_folder(&self, path: &Path) -> Outcome<()> {
        self.with(|tree| match tree.get(path) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => tree.insert(path, Node::Folder(BTreeSet::new())),
        })
    }

    fn remove(&self, path: &Path, _: Kind) -> Outcome<()> {
        self.with(|tree| tree.remove(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> Outcome<()> {
        self.with(|tree| {
            let (bytes, mode) = tree.file(from)?;
            tree.write(to, bytes, Some(mode))?;
            if from == to { Ok(()) } else { tree.remove(from) }
        })
    }

    fn traits(&self) -> Traits {
        Traits { id: self.id, ..Traits::default() }
    }

    fn exclusively(&self, work: &mut dyn FnMut() -> Outcome<()>) -> Outcome<()> {
        let _alone = self.tree.lock();
        work()
    }
}
