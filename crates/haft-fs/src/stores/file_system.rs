//! A store as the file system of one call.
//!
//! A call asks about the same paths many times, so the answers of a remote store are cached. Those for a path are
//! dropped when the call locks or changes that path, and the next call starts with none.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{ListedEntry, SharedBytes, Stat, Store, StoreError, StoreProperties, StoreResult, single_result, staged};
use crate::links::follow_links;
use crate::{
    Change, Entry, EntryKind, FileSystem, Folder, Metadata, OpenFile, PathLock, Prefetch, ReadAt, StagedChange,
};
use haft_base::{Error, ErrorCode, byte_size};

/// Ends a walk through a store that has folders without end.
const MAX_PATH_BYTES: usize = 4096;

/// The [`FileSystem`] over a [`Store`]. Make a new one for each call, or it will answer from an old cache.
#[derive(Clone)]
pub struct StoreFileSystem {
    pub(super) store: Arc<dyn Store>,
    pub(super) properties: Arc<StoreProperties>,
    max_file_bytes: u64,
    cache: Arc<Mutex<CallCache>>,
}

#[derive(Default)]
struct CallCache {
    stats: HashMap<PathBuf, StoreResult<Stat>>,
    listings: HashMap<PathBuf, StoreResult<Arc<[Entry]>>>,
    /// The files of the last prefetch, until each is opened.
    contents: HashMap<PathBuf, StoreResult<SharedBytes>>,
}

impl StoreFileSystem {
    /// `max_file_bytes` is the largest file that is read from a remote store. Other stores have no such limit.
    pub fn new(store: Arc<dyn Store>, max_file_bytes: u64) -> Self {
        let max_file_bytes = if store.properties().is_remote { max_file_bytes } else { u64::MAX };
        Self { properties: store.properties().into(), store, max_file_bytes, cache: Arc::default() }
    }

    pub(super) fn forget(&self, path: &Path) {
        let mut cache = self.cache.lock();
        cache.stats.remove(path);
        cache.contents.remove(path);
        cache.listings.remove(path);
        if let Some(parent) = path.parent() {
            cache.listings.remove(parent);
        }
    }

    fn cache_stats(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let cache = self.cache.lock();
        let is_new = |path: &PathBuf| path.parent().is_some() && !cache.stats.contains_key(path);
        let paths = Vec::from_iter(paths.into_iter().filter(is_new).collect::<BTreeSet<_>>());
        drop(cache);
        if !paths.is_empty() {
            let stats = self.store.stat(&paths);
            self.cache.lock().stats.extend(paths.into_iter().zip(stats));
        }
    }

    pub(super) fn stat(&self, path: &Path) -> StoreResult<Stat> {
        if path.parent().is_none() {
            return Ok(Stat::of_kind(EntryKind::Folder));
        }
        if let Some(cached) = self.cache.lock().stats.get(path) {
            return cached.clone();
        }
        let stat = single_result(self.store.stat(&[path.into()]));
        if self.properties.is_remote {
            self.cache.lock().stats.insert(path.into(), stat.clone());
        }
        stat
    }

    /// Where `real` leads, if it is a link. `ahead` holds the path's later names in reverse; they are fetched in the
    /// same round trip.
    fn link_target(&self, real: &Path, ahead: &[OsString]) -> StoreResult<Option<PathBuf>> {
        if !self.cache.lock().stats.contains_key(real) {
            let plain_names = ahead.iter().rev().take_while(|name| *name != ".." && *name != ".");
            let whole = plain_names.fold(real.to_owned(), |path, name| path.join(name));
            self.cache_stats(whole.ancestors().take_while(|part| part.starts_with(real)).map(PathBuf::from));
        }
        match self.stat(real) {
            Err(error) if error.is_missing() => Ok(None),
            stat => Ok(stat?.target),
        }
    }

    fn fetch_listings(&self, folders: &[PathBuf]) -> Vec<StoreResult<Arc<[Entry]>>> {
        let mut listings = self.store.list(folders);
        let mut of_unknown_kind = Vec::new();
        for (folder, listing) in folders.iter().zip(&mut listings) {
            for ListedEntry { name, kind, stat } in listing.iter_mut().flatten() {
                match stat.take() {
                    Some(stat) => {
                        self.cache.lock().stats.entry(folder.join(name)).or_insert(Ok(stat));
                    }
                    None if kind.is_none() => of_unknown_kind.push(folder.join(name)),
                    None => {}
                }
            }
        }
        self.cache_stats(of_unknown_kind);
        let entries = |(folder, listing): (&PathBuf, StoreResult<Vec<ListedEntry>>)| {
            Ok(listing?.into_iter().filter_map(|listed| self.entry_in(folder, listed)).collect())
        };
        folders.iter().zip(listings).map(entries).collect()
    }

    /// Completes a listed entry with its kind. Returns `None` if the entry has been removed since.
    fn entry_in(&self, folder: &Path, ListedEntry { name, kind, .. }: ListedEntry) -> Option<Entry> {
        if let Some(kind) = kind {
            return Some(Entry { name, kind });
        }
        match self.stat(&folder.join(&name)) {
            Ok(stat) => Some(Entry { name, kind: stat.kind }),
            Err(error) if error.is_missing() => None,
            Err(error) => {
                // Whoever opens the entry gets the error.
                tracing::debug!(?folder, ?name, kind = %error.kind, "an unknown entry is listed as a file");
                Some(Entry { name, kind: EntryKind::File })
            }
        }
    }

    fn listing(&self, folder: &Path) -> StoreResult<Arc<[Entry]>> {
        if folder.as_os_str().len() > MAX_PATH_BYTES {
            return Err(ErrorKind::InvalidFilename.into());
        }
        if let Some(cached) = self.cache.lock().listings.get(folder) {
            return cached.clone();
        }
        let listing = single_result(self.fetch_listings(&[folder.into()]));
        if self.properties.is_remote {
            self.cache.lock().listings.insert(folder.into(), listing.clone());
        }
        listing
    }

    /// Reads a whole file. The metadata is taken first, so its version is never newer than the bytes.
    pub(super) fn load(&self, path: &Path) -> StoreResult<LoadedFile> {
        let stat = self.stat(path)?;
        match stat.kind {
            EntryKind::File if stat.size <= self.max_file_bytes => {}
            EntryKind::File => {
                let cause = format!("it is over {}, the limit on this file system", byte_size(self.max_file_bytes));
                let error = Error::new(ErrorCode::TooLarge, cause, "Go on without it, or tell the user")
                    .with_reason("max-back-end-file-bytes");
                return Err(StoreError::from_error(ErrorKind::FileTooLarge, error));
            }
            EntryKind::Folder => return Err(ErrorKind::IsADirectory.into()),
            EntryKind::Link | EntryKind::Special => return Err(ErrorKind::InvalidInput.into()),
        }
        let prefetched = self.cache.lock().contents.remove(path);
        let bytes = prefetched.unwrap_or_else(|| single_result(self.store.read(&[(path.into(), stat.size)])))?;
        Ok(LoadedFile { metadata: Metadata { size: bytes.len() as u64, ..metadata_of(path, &stat) }, bytes })
    }

    /// A store with no real folders would let a path be both a file and a folder.
    pub(super) fn ensure_parent_is_not_a_file(&self, path: &Path) -> StoreResult<()> {
        match path.parent().map(|parent| self.stat(parent)) {
            Some(Ok(parent)) if parent.kind != EntryKind::Folder => Err(ErrorKind::NotADirectory.into()),
            _ => Ok(()),
        }
    }
}

/// A store has no device and inode, so the identity is a hash of the version (or 0) and a hash of the path.
pub(super) fn metadata_of(path: &Path, stat: &Stat) -> Metadata {
    let Stat { kind, size, modified, mode, hard_links, .. } = *stat;
    let version = stat.version.as_ref().map_or(0, |version| xxh3_64(version.as_bytes()));
    let identity = (version, xxh3_64(path.as_os_str().as_encoded_bytes()));
    Metadata { kind, size, modified, changed: modified, mode, hard_links, identity }
}

impl FileSystem for StoreFileSystem {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        follow_links(
            path,
            |real, ahead| if self.properties.has_links { Ok(self.link_target(real, ahead)?) } else { Ok(None) },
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
        Ok(Box::new(ListedFolder { entries: self.listing(real)?, path: real.into(), fs: self.clone() }))
    }

    fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        self.stat(real)?.target.ok_or(ErrorKind::InvalidInput.into())
    }

    fn lock_path(&self, real: &Path) -> Option<PathLock> {
        PathLock::try_acquire(self.properties.id, real).inspect(|_| self.forget(real))
    }

    /// No store has locks. Another writer is caught by the check at commit.
    fn lock(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        self.open(real)
    }

    fn is_writable(&self, _: &Path) -> bool {
        true
    }

    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn StagedChange>> {
        Ok(Box::new(staged::stage(self, &change)?))
    }

    fn create_folder(&self, real: &Path) -> io::Result<()> {
        self.ensure_parent_is_not_a_file(real)?;
        self.forget(real);
        Ok(self.store.create_folder(real)?)
    }

    fn remove_empty_folder(&self, real: &Path) -> io::Result<()> {
        self.forget(real);
        // The program's `remove` may also delete a folder that is not empty, so check first.
        if self.stat(real)?.kind != EntryKind::Folder || !single_result(self.store.list(&[real.into()]))?.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.forget(real);
        Ok(self.store.remove(real, EntryKind::Folder)?)
    }

    fn home(&self) -> Option<PathBuf> {
        self.properties.home.clone()
    }

    fn is_remote(&self) -> bool {
        self.properties.is_remote
    }

    fn forget_cached(&self, real: &Path) {
        self.forget(real);
    }

    fn prefetch(&self, what: Prefetch, paths: &[PathBuf]) {
        match what {
            _ if !self.properties.is_remote => {}
            Prefetch::Resolving => {
                let parts = paths.iter().flat_map(|path| path.ancestors()).filter(|_| self.properties.has_links);
                self.cache_stats(parts.filter(|part| !part.iter().any(|name| name == "..")).map(PathBuf::from));
            }
            Prefetch::Metadata => self.cache_stats(paths.iter().cloned()),
            Prefetch::Entries => {
                let cache = self.cache.lock();
                let is_new =
                    |path: &&PathBuf| path.as_os_str().len() <= MAX_PATH_BYTES && !cache.listings.contains_key(*path);
                let folders: Vec<_> = paths.iter().filter(is_new).cloned().collect();
                drop(cache);
                let listings = self.fetch_listings(&folders);
                self.cache.lock().listings.extend(folders.into_iter().zip(listings));
            }
            Prefetch::Content => {
                self.cache_stats(paths.iter().cloned());
                let path_and_size = |path: &PathBuf| {
                    let stat = self.stat(path).ok()?;
                    (stat.kind == EntryKind::File && stat.size <= self.max_file_bytes)
                        .then(|| (path.clone(), stat.size))
                };
                let files: Vec<_> = paths.iter().filter_map(path_and_size).collect();
                let contents = self.store.read(&files);
                self.cache.lock().contents = files.into_iter().map(|(path, _)| path).zip(contents).collect();
            }
        }
    }
}

pub(super) struct LoadedFile {
    pub bytes: SharedBytes,
    metadata: Metadata,
}

impl ReadAt for LoadedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.as_slice().read_at(buffer, offset)
    }
}

impl OpenFile for LoadedFile {
    fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.metadata.clone())
    }
}

struct ListedFolder {
    fs: StoreFileSystem,
    path: PathBuf,
    entries: Arc<[Entry]>,
}

impl Folder for ListedFolder {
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
