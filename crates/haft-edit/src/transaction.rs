//! Locks some files, takes changes to them, and makes all of those or none.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Target;
use super::commit::{CommitReport, FileStep, MAX_OPEN_FILES, commit_all};
use haft_base::{Cancel, Error, ErrorCode, Limits, Reservation, Result, byte_size};
use haft_fs::{Content, EntryKind, FileSystem, Metadata, OpenFile, PathLock, is_missing};

/// A change holds its files' content about this many times: old and new, as bytes and as text, and in a diff.
pub const COPIES_OF_CONTENT: usize = 5;

/// One file before and after a change. `None` means that nothing is at the path.
#[derive(Clone, Debug)]
pub struct FileChange {
    /// The file's path.
    pub target: Target,
    /// What the path held when it was locked.
    pub before: Option<Content>,
    /// What the path will hold.
    pub after: Option<Content>,
    /// The real path that `after` was moved from.
    pub origin: Option<PathBuf>,
}

/// Some locked files, and the changes to make to them.
///
/// Nothing is written before [`Self::commit`]. The locks are held until the transaction is dropped. A method that takes
/// a target panics unless that target was given to [`Self::begin`].
pub struct Transaction<'a> {
    fs: &'a dyn FileSystem,
    entries: BTreeMap<PathBuf, LockedEntry>,
    memory: MemoryShare,
}

/// A transaction's share of the process's memory budget.
#[derive(Default)]
struct MemoryShare {
    reservation: Reservation,
    content_bytes: usize,
}

impl MemoryShare {
    fn add_content(&mut self, bytes: usize, cancel: &Cancel) -> Result<()> {
        self.content_bytes += bytes;
        self.reservation.grow_to(self.content_bytes.saturating_mul(COPIES_OF_CONTENT), cancel)
    }
}

struct LockedEntry {
    change: FileChange,
    metadata: Option<Metadata>,
    _file_lock: Option<Box<dyn OpenFile>>,
    _path_lock: PathLock,
}

impl LockedEntry {
    fn is_changed(&self) -> bool {
        self.change.before != self.change.after
    }
}

impl<'a> Transaction<'a> {
    /// Locks and reads the files. Fails with `conflict` if one stays locked for longer than `limits.lock_timeout`.
    pub fn begin(fs: &'a dyn FileSystem, targets: &[&Target], limits: &Limits, cancel: &Cancel) -> Result<Self> {
        // Locking in one order keeps two transactions from each holding what the other waits for.
        let targets: BTreeMap<_, _> = targets.iter().map(|target| (&target.real, *target)).collect();
        let keeps_locks = targets.len() <= MAX_OPEN_FILES;
        let mut loader = FileLoader {
            fs,
            limits,
            cancel,
            keeps_locks,
            locked_identities: HashSet::new(),
            loaded_bytes: 0,
            memory: MemoryShare::default(),
        };
        let entries = targets.into_iter().map(|(real, target)| Ok((real.clone(), loader.load(target)?)));
        let entries = entries.collect::<Result<_>>()?;
        // Waiting for a lock gives the reservation back, so take it again.
        loader.memory.add_content(0, cancel)?;
        Ok(Self { fs, entries, memory: loader.memory })
    }

    /// Waits for the memory that this much new content takes, besides that of the files.
    pub fn reserve_for_content(&mut self, bytes: usize, cancel: &Cancel) -> Result<()> {
        self.memory.add_content(bytes, cancel)
    }

    /// The file as it was, and as it will be if nothing more is set.
    pub fn get(&self, target: &Target) -> &FileChange {
        &self.entries[&target.real].change
    }

    /// The file whose content a change started from: another one after a move, and otherwise its own.
    pub fn source_of<'c>(&'c self, change: &'c FileChange) -> &'c FileChange {
        change.origin.as_ref().map_or(change, |origin| &self.entries[origin].change)
    }

    /// Sets what the path will hold. `origin` is the real path that the content is moved from, if it is a move.
    pub fn set(&mut self, target: &Target, after: Option<Content>, origin: Option<PathBuf>) {
        let change = &mut self.entries.get_mut(&target.real).expect("the target was given to `begin`").change;
        change.after = after;
        change.origin = origin;
    }

    /// The files whose content will differ, in the order of their paths.
    pub fn changes(&self) -> Vec<FileChange> {
        self.changed().map(|entry| entry.change.clone()).collect()
    }

    /// The changed files that share their content with another name.
    pub fn hard_linked(&self) -> impl Iterator<Item = &Target> {
        let is_linked = |entry: &&LockedEntry| {
            entry.change.after.is_some() && entry.metadata.as_ref().is_some_and(|metadata| metadata.hard_links > 1)
        };
        self.changed().filter(is_linked).map(|entry| &entry.change.target)
    }

    /// Refuses to change a read-only file, though its folder would allow a rename and root may do anything.
    pub fn ensure_writable(&self) -> Result<()> {
        for LockedEntry { change, .. } in self.changed() {
            let Some(mode) = change.before.as_ref().and_then(Content::mode) else { continue };
            if mode & 0o222 == 0 || !self.fs.is_writable(&change.target.real) {
                let cause = format!("{} is read-only", change.target.shown);
                let next = "Leave it as it is, or ask the user to make it writable";
                return Err(Error::new(ErrorCode::Denied, cause, next).with_reason("read-only-file"));
            }
        }
        Ok(())
    }

    /// Makes all the changes, or none. Fails with `stale` if another program has changed a file since it was read.
    ///
    /// A change to several files keeps its record in the first of `record_folders` that takes one. With no such folder,
    /// it cannot be recovered after a kill.
    pub fn commit(&self, record_folders: &[PathBuf]) -> Result<CommitReport> {
        let steps = self.changed().map(|entry| FileStep {
            change: &entry.change,
            metadata: entry.metadata.as_ref(),
            attributes_from: self.attributes_from(entry),
        });
        commit_all(self.fs, steps.collect(), record_folders)
    }

    /// The file whose owner and extended attributes the entry's new content takes.
    fn attributes_from<'t>(&'t self, entry: &'t LockedEntry) -> Option<&'t Path> {
        let source = entry.change.origin.as_ref().map_or(entry, |origin| &self.entries[origin]);
        matches!(source.change.before, Some(Content::File { .. })).then_some(&source.change.target.real)
    }

    fn changed(&self) -> impl Iterator<Item = &LockedEntry> {
        self.entries.values().filter(|entry| entry.is_changed())
    }
}

struct FileLoader<'a> {
    fs: &'a dyn FileSystem,
    limits: &'a Limits,
    cancel: &'a Cancel,
    /// If false, a file is locked only while it is read. Another process's change is then caught by the check at
    /// commit.
    keeps_locks: bool,
    locked_identities: HashSet<(u64, u64)>,
    loaded_bytes: usize,
    memory: MemoryShare,
}

impl FileLoader<'_> {
    /// Locks and reads one file, and waits while someone else holds it.
    fn load(&mut self, target: &Target) -> Result<LockedEntry> {
        let deadline = Instant::now().checked_add(Duration::from_millis(self.limits.lock_timeout));
        let mut pause = Duration::from_micros(100);
        loop {
            self.cancel.check()?;
            if let Some(lock) = self.fs.lock_path(&target.real)
                && let Some(entry) = self.try_load(target, lock)?
            {
                return Ok(entry);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                let cause = format!("{} is locked by another process or call", target.shown);
                return Err(Error::new(ErrorCode::Conflict, cause, "Try again when that has finished")
                    .with_reason("file-locked"));
            }
            // Whoever holds the lock may be waiting for this very memory.
            self.memory.reservation = Reservation::default();
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }

    /// `None` while another process holds the file.
    fn try_load(&mut self, target: &Target, path_lock: PathLock) -> Result<Option<LockedEntry>> {
        let io_error = |error: io::Error| Error::io(&error, &target.shown);
        let (before, metadata, file) = match self.fs.metadata(&target.real) {
            Err(error) if is_missing(&error) => (None, None, None),
            Err(error) => return Err(io_error(error)),
            Ok(link @ Metadata { kind: EntryKind::Link, .. }) => {
                (Some(Content::Link { target: self.fs.read_link(&target.real).map_err(io_error)? }), Some(link), None)
            }
            Ok(Metadata { kind: EntryKind::File, identity, .. }) => {
                // A second name of a file that is already held would wait for its own lock.
                let is_already_locked = self.locked_identities.contains(&identity);
                let opened = if is_already_locked { self.fs.open(&target.real) } else { self.fs.lock(&target.real) };
                let file = match opened {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock || is_missing(&error) => return Ok(None),
                    file => file.map_err(io_error)?,
                };
                let metadata = file.metadata().map_err(io_error)?;
                if self.keeps_locks {
                    self.locked_identities.insert(metadata.identity);
                }
                (Some(self.read(target, &*file, &metadata)?), Some(metadata), self.keeps_locks.then_some(file))
            }
            Ok(Metadata { kind, .. }) => return Err(kind.not_a_file_error(&target.shown)),
        };
        let change = FileChange { target: target.clone(), after: before.clone(), before, origin: None };
        Ok(Some(LockedEntry { change, metadata, _file_lock: file, _path_lock: path_lock }))
    }

    fn read(&mut self, target: &Target, file: &dyn OpenFile, metadata: &Metadata) -> Result<Content> {
        let limit = self.limits.max_edit_bytes;
        if metadata.size <= limit as u64 {
            self.memory.add_content(metadata.size as usize, self.cancel)?;
        }
        let bytes = file.read_all(metadata.size, limit).map_err(|error| Error::io(&error, &target.shown))?;
        let bytes = bytes.ok_or_else(|| target.too_large_to_change(limit))?;
        self.loaded_bytes += bytes.len();
        if self.loaded_bytes > self.limits.max_change_bytes.max(limit) {
            let cause = format!("The files hold more than {}", byte_size(self.limits.max_change_bytes as u64));
            return Err(
                Error::new(ErrorCode::TooLarge, cause, "Change fewer files at a time").with_reason("max-change-bytes")
            );
        }
        Ok(Content::File { bytes: Arc::new(bytes), mode: Some(metadata.mode) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use haft_base::reserve_memory;
    use haft_fs::LocalDisk;
    use haft_test_support::Tree;

    #[test]
    fn waiting_for_a_lock_holds_no_memory_that_its_holder_needs() {
        let tree = Tree::new(&[("a", ""), ("b", "")]);
        // Enough for more than a quarter of the largest budget.
        std::fs::File::create(tree.path("a")).unwrap().set_len(60_000_000).unwrap();
        let [a, b] = ["a", "b"].map(|name| Target { real: tree.path(name), shown: name.into() });
        let limits = Limits { max_edit_bytes: 60_000_000, ..Limits::default() };
        let cancel = Cancel::default();

        let lock_of_b = LocalDisk.lock_path(&b.real).unwrap();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| Transaction::begin(&LocalDisk, &[&a, &b], &limits, &cancel).is_ok());
            while LocalDisk.lock_path(&a.real).is_some() {
                std::thread::yield_now();
            }
            for _ in 0..20 {
                drop(reserve_memory(usize::MAX / 2, &cancel).unwrap());
                std::thread::sleep(Duration::from_millis(1));
            }
            drop(lock_of_b);
            assert!(waiter.join().unwrap());
        });
    }
}
