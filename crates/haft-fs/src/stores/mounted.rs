//! A store as the file system of one call.
//!
//! A call asks about the same paths many times, so it remembers the answers. It forgets those for a path when it locks
//! or changes that path, and the next call starts with none.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Bytes, Fault, Listed, Outcome, Stat, Store, Traits, only, staged};
use crate::links::follow_links;
use crate::{Change, Entry, FileSystem, Folder, Kind, Metadata, Need, OpenFile, PathLock, ReadAt, Staged};
use haft_base::{Error, ErrorCode, byte_size};

/// Ends a walk through a store that has folders without end.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Mounted {
    pub(super) store: Arc<dyn Store>,
    pub(super) traits: Arc<Traits>,
    max_file_bytes: u64,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    stats: HashMap<PathBuf, Outcome<Stat>>,
    listings: HashMap<PathBuf, Outcome<Arc<[Entry]>>>,
    /// The last files that were expected, until each is opened.
    contents: HashMap<PathBuf, Outcome<Bytes>>,
}

impl Mounted {
    pub fn new(store: Arc<dyn Store>, max_file_bytes: u64) -> Self {
        let max_file_bytes = if store.traits().is_distant { max_file_bytes } else { u64::MAX };
        Self { traits: store.traits().into(), store, max_file_bytes, known: Arc::default() }
    }

    pub(super) fn forget(&self, path: &Path) {
        let mut known = self.known.lock();
        known.stats.remove(path);
        known.contents.remove(path);
        known.listings.remove(path);
        path.parent().map(|parent| known.listings.remove(parent));
    }

    fn learn_stats(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let known = self.known.lock();
        let is_new = |path: &PathBuf| path.parent().is_some() && !known.stats.contains_key(path);
        let paths = Vec::from_iter(paths.into_iter().filter(is_new).collect::<BTreeSet<_>>());
        drop(known);
        if !paths.is_empty() {
            let stats = self.store.stat(&paths);
            self.known.lock().stats.extend(paths.into_iter().zip(stats));
        }
    }

    pub(super) fn stat(&self, path: &Path) -> Outcome<Stat> {
        if path.parent().is_none() {
            return Ok(Stat::plain(Kind::Folder));
        }
        if let Some(known) = self.known.lock().stats.get(path) {
            return known.clone();
        }
        let stat = only(self.store.stat(&[path.into()]));
        if self.traits.is_distant {
            self.known.lock().stats.insert(path.into(), stat.clone());
        }
        stat
    }

    /// The names `ahead`, the last first, are asked about in the same round trip.
    fn target_of(&self, real: &Path, ahead: &[OsString]) -> Outcome<Option<PathBuf>> {
        if !self.known.lock().stats.contains_key(real) {
            let plain = ahead.iter().rev().take_while(|name| *name != ".." && *name != ".");
            let whole = plain.fold(real.to_owned(), |path, name| path.join(name));
            self.learn_stats(whole.ancestors().take_while(|part| part.starts_with(real)).map(PathBuf::from));
        }
        match self.stat(real) {
            Err(fault) if fault.is_missing() => Ok(None),
            stat => Ok(stat?.target),
        }
    }

    fn fetch_listings(&self, folders: &[PathBuf]) -> Vec<Outcome<Arc<[Entry]>>> {
        let mut listings = self.store.list(folders);
        let mut unknown = Vec::new();
        for (folder, listing) in folders.iter().zip(&mut listings) {
            for Listed { name, kind, stat } in listing.iter_mut().flatten() {
                match stat.take() {
                    Some(stat) => _ = self.known.lock().stats.entry(folder.join(name)).or_insert(Ok(stat)),
                    None if kind.is_none() => unknown.push(folder.join(name)),
                    None => {}
                }
            }
        }
        self.learn_stats(unknown);
        let entries = |folder: &Path, listing: Vec<Listed>| {
            let entry =
                |Listed { name, kind, .. }| match kind.map_or_else(|| Ok(self.stat(&folder.join(&name))?.kind), Ok) {
                    Ok(kind) => Some(Entry { name, kind }),
                    Err(fault) if Fault::is_missing(&fault) => None,
                    // Whoever opens it learns what is wrong.
                    Err(_) => Some(Entry { name, kind: Kind::File }),
                };
            listing.into_iter().filter_map(entry).collect()
        };
        folders.iter().zip(listings).map(|(folder, listing)| Ok(entries(folder, listing?))).collect()
    }

    fn listing(&self, folder: &Path) -> Outcome<Arc<[Entry]>> {
        if folder.as_os_str().len() > MAX_PATH_BYTES {
            return Err(ErrorKind::InvalidFilename.into());
        }
        if let Some(known) = self.known.lock().listings.get(folder) {
            return known.clone();
        }
        let listing = only(self.fetch_listings(&[folder.into()]));
        if self.traits.is_distant {
            self.known.lock().listings.insert(folder.into(), listing.clone());
        }
        listing
    }

    /// The metadata is taken first, so its version is never newer than the bytes.
    pub(super) fn load(&self, path: &Path) -> Outcome<Loaded> {
        let stat = self.stat(path)?;
        match stat.kind {
            Kind::File if stat.size <= self.max_file_bytes => {}
            Kind::File => {
                let cause = format!("it is over {}, the limit on this file system", byte_size(self.max_file_bytes));
                let error = Error::new(ErrorCode::TooLarge, cause, "Go on without it, or tell the user");
                return Err(Fault::worded(ErrorKind::FileTooLarge, error));
            }
            Kind::Folder => return Err(ErrorKind::IsADirectory.into()),
            Kind::Link | Kind::Special => return Err(ErrorKind::InvalidInput.into()),
        }
        let expected = self.known.lock().contents.remove(path);
        let bytes = expected.unwrap_or_else(|| only(self.store.read(&[(path.into(), stat.size)])))?;
        Ok(Loaded { metadata: Metadata { size: bytes.len() as u64, ..metadata_of(path, &stat) }, bytes })
    }

    /// A store with no real folders would let a path be both a file and a folder.
    pub(super) fn ensure_parent_is_no_file(&self, path: &Path) -> Outcome<()> {
        match path.parent().map(|parent| self.stat(parent)) {
            Some(Ok(parent)) if parent.kind != Kind::Folder => Err(ErrorKind::NotADirectory.into()),
            _ => Ok(()),
        }
    }
}

/// In place of device and inode stand a hash of the version, or 0, and one of the path.
pub(super) fn metadata_of(path: &Path, stat: &Stat) -> Metadata {
    let Stat { kind, size, modified, mode, hard_links, .. } = *stat;
    let version = stat.version.as_ref().map_or(0, |version| xxh3_64(version.as_bytes()));
    let identity = (version, xxh3_64(path.as_os_str().as_encoded_bytes()));
    Metadata { kind, size, modified, changed: modified, mode, hard_links, identity }
}

impl FileSystem for Mounted {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        follow_links(
            path,
            |real, ahead| if self.traits.has_links { Ok(self.target_of(real, ahead)?) } else { Ok(None) },
        )
    }

    fn metadata(&self, real: &Path) -> io::Result<Metadata> {
        let real: PathBuf = real.components().collect();
        Ok(metadata_of(&real, &self.stat(&real)?))
    }

    fn open(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(self.load(real)?))
    }

    fn open_folder(&self, real: &Path) -> io::Result<Box<dyn Folder>> {
        Ok(Box::new(Listing { entries: self.listing(real)?, path: real.into(), fs: self.clone() }))
    }

    fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        self.stat(real)?.target.ok_or(ErrorKind::InvalidInput.into())
    }

    fn lock_path(&self, real: &Path) -> Option<PathLock> {
        PathLock::try_acquire(self.traits.id, real).inspect(|_| self.forget(real))
    }

    /// No store has locks. The check at commit is what remains.
    fn lock(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        self.open(real)
    }

    fn is_writable(&self, _: &Path) -> bool {
        true
    }

    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn Staged>> {
        Ok(Box::new(staged::stage(self, &change)?))
    }

    fn create_folder(&self, real: &Path) -> io::Result<()> {
        self.ensure_parent_is_no_file(real)?;
        self.forget(real);
        Ok(self.store.create_folder(real)?)
    }

    fn remove_empty_folder(&self, real: &Path) -> io::Result<()> {
        self.forget(real);
        // The program's `remove` may well take a full folder too.
        if self.stat(real)?.kind != Kind::Folder || !only(self.store.list(&[real.into()]))?.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.forget(real);
        Ok(self.store.remove(real, Kind::Folder)?)
    }

    fn home(&self) -> Option<PathBuf> {
        self.traits.home.clone()
    }

    fn is_distant(&self) -> bool {
        self.traits.is_distant
    }

    fn forget_cached(&self, real: &Path) {
        self.forget(real);
    }

    fn expect(&self, need: Need, paths: &[PathBuf]) {
        match need {
            _ if !self.traits.is_distant => {}
            Need::Resolving => {
                let parts = paths.iter().flat_map(|path| path.ancestors()).filter(|_| self.traits.has_links);
                self.learn_stats(parts.filter(|part| !part.iter().any(|name| name == "..")).map(PathBuf::from));
            }
            Need::Metadata => self.learn_stats(paths.iter().cloned()),
            Need::Entries => {
                let known = self.known.lock();
                let is_new =
                    |path: &&PathBuf| path.as_os_str().len() <= MAX_PATH_BYTES && !known.listings.contains_key(*path);
                let folders: Vec<_> = paths.iter().filter(is_new).cloned().collect();
                drop(known);
                let listings = self.fetch_listings(&folders);
                self.known.lock().listings.extend(folders.into_iter().zip(listings));
            }
            Need::Content => {
                self.learn_stats(paths.iter().cloned());
                let sized = |path: &PathBuf| {
                    let stat = self.stat(path).ok()?;
                    (stat.kind == Kind::File && stat.size <= self.max_file_bytes).then(|| (path.clone(), stat.size))
                };
                let files: Vec<_> = paths.iter().filter_map(sized).collect();
                let contents = self.store.read(&files);
                self.known.lock().contents = files.into_iter().map(|(path, _)| path).zip(contents).collect();
            }
        }
    }
}

pub(super) struct Loaded {
    pub bytes: Bytes,
    metadata: Metadata,
}

impl ReadAt for Loaded {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.as_slice().read_at(buffer, offset)
    }
}

impl OpenFile for Loaded {
    fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.metadata.clone())
    }
}

struct Listing {
    fs: Mounted,
    path: PathBuf,
    entries: Arc<[Entry]>,
}

impl Folder for Listing {
    fn entries(&self) -> io::Result<Vec<Entry>> {
        Ok(self.entries.to_vec())
    }

    fn open(&self, name: &OsStr) -> io::Result<Box<dyn OpenFile>> {
        self.fs.open(&self.path.join(name))
    }

    fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        self.fs.metadata(&self.path.join(name))
    }
}
