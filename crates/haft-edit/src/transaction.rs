//! Locks some files, takes changes to them, and makes all of those or none.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Target;
use super::landing::{Landed, MAX_OPEN_FILES, Step, land};
use haft_base::{Cancel, Error, ErrorCode, Limits, Reservation, Result, byte_size};
use haft_fs::{Content, FileSystem, Kind, Metadata, OpenFile, PathLock, is_missing};

/// A change holds its files' content about this many times: old and new, as bytes and as text, and in a diff.
pub const COPIES_OF_CONTENT: usize = 5;

/// One file before and after. `None` means that nothing is at the path.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub target: Target,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// The real path that `after` was moved from.
    pub origin: Option<PathBuf>,
}

pub struct Transaction<'a> {
    fs: &'a dyn FileSystem,
    slots: BTreeMap<PathBuf, Slot>,
    memory: Memory,
}

/// A transaction's share of the process's memory budget.
#[derive(Default)]
struct Memory {
    reservation: Reservation,
    content_bytes: usize,
}

impl Memory {
    fn add_content(&mut self, bytes: usize, cancel: &Cancel) -> Result<()> {
        self.content_bytes += bytes;
        self.reservation.grow_to(self.content_bytes.saturating_mul(COPIES_OF_CONTENT), cancel)
    }
}

struct Slot {
    change: FileChange,
    metadata: Option<Metadata>,
    _file_lock: Option<Box<dyn OpenFile>>,
    _path_lock: PathLock,
}

impl Slot {
    fn is_changed(&self) -> bool {
        self.change.before != self.change.after
    }
}

impl<'a> Transaction<'a> {
    /// Locks and reads the files. Every other method takes only these targets.
    pub fn begin(fs: &'a dyn FileSystem, targets: &[&Target], limits: &Limits, cancel: &Cancel) -> Result<Self> {
        // Locking in one order keeps two transactions from each holding what the other waits for.
        let targets: BTreeMap<_, _> = targets.iter().map(|target| (&target.real, *target)).collect();
        let keeps_locks = targets.len() <= MAX_OPEN_FILES;
        let mut locker = Locker {
            fs,
            limits,
            cancel,
            keeps_locks,
            held: HashSet::new(),
            loaded_bytes: 0,
            memory: Memory::default(),
        };
        let slots = targets.into_iter().map(|(real, target)| Ok((real.clone(), locker.load(target)?)));
        let slots = slots.collect::<Result<_>>()?;
        // A wait for a lock gives the reservation back.
        locker.memory.add_content(0, cancel)?;
        Ok(Self { fs, slots, memory: locker.memory })
    }

    /// Waits for the memory that this much new content takes, besides that of the files.
    pub fn reserve_for_content(&mut self, bytes: usize, cancel: &Cancel) -> Result<()> {
        self.memory.add_content(bytes, cancel)
    }

    /// The file as it was, and as it will be if nothing more is set.
    pub fn get(&self, target: &Target) -> &FileChange {
        &self.slots[&target.real].change
    }

    /// The file whose content a change started from: another one after a move, and otherwise its own.
    pub fn source_of<'c>(&'c self, change: &'c FileChange) -> &'c FileChange {
        change.origin.as_ref().map_or(change, |origin| &self.slots[origin].change)
    }

    pub fn set(&mut self, target: &Target, after: Option<Content>, origin: Option<PathBuf>) {
        let change = &mut self.slots.get_mut(&target.real).expect("the target was given to `begin`").change;
        (change.after, change.origin) = (after, origin);
    }

    pub fn changes(&self) -> Vec<FileChange> {
        self.changed().map(|slot| slot.change.clone()).collect()
    }

    /// The changed files that share their content with another name.
    pub fn hard_linked(&self) -> impl Iterator<Item = &Target> {
        let is_linked = |slot: &&Slot| slot.metadata.as_ref().is_some_and(|metadata| metadata.hard_links > 1);
        self.changed().filter(is_linked).filter(|slot| slot.change.after.is_some()).map(|slot| &slot.change.target)
    }

    /// Refuses to change a read-only file, though its folder would allow a rename and root may do anything.
    pub fn ensure_writable(&self) -> Result<()> {
        for Slot { change, .. } in self.changed() {
            let Some(mode) = change.before.as_ref().and_then(Content::mode) else { continue };
            if mode & 0o222 == 0 || !self.fs.is_writable(&change.target.real) {
                let cause = format!("{} is read-only", change.target.shown);
                return Err(Error::new(
                    ErrorCode::Denied,
                    cause,
                    "Leave it as it is, or ask the user to make it writable",
                ));
            }
        }
        Ok(())
    }

    /// A change to several files keeps its record in the first of `record_folders` that takes one.
    pub fn commit(&self, record_folders: &[PathBuf]) -> Result<Landed> {
        let steps = self.changed().map(|slot| Step {
            change: &slot.change,
            metadata: slot.metadata.as_ref(),
            heir_of: self.heir_of(slot),
        });
        land(self.fs, steps.collect(), record_folders)
    }

    fn heir_of<'t>(&'t self, slot: &'t Slot) -> Option<&'t Path> {
        let source = slot.change.origin.as_ref().map_or(slot, |origin| &self.slots[origin]);
        matches!(source.change.before, Some(Content::File { .. })).then_some(&source.change.target.real)
    }

    fn changed(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().filter(|slot| slot.is_changed())
    }
}

struct Locker<'a> {
    fs: &'a dyn FileSystem,
    limits: &'a Limits,
    cancel: &'a Cancel,
    /// Otherwise a file is locked only while it is read, and the check at its swap catches another process's change.
    keeps_locks: bool,
    held: HashSet<(u64, u64)>,
    loaded_bytes: usize,
    memory: Memory,
}

impl Locker<'_> {
    fn load(&mut self, target: &Target) -> Result<Slot> {
        let deadline = Instant::now().checked_add(Duration::from_millis(self.limits.lock_timeout));
        let mut pause = Duration::from_micros(100);
        loop {
            self.cancel.check()?;
            if let Some(lock) = self.fs.lock_path(&target.real)
                && let Some(slot) = self.try_load(target, lock)?
            {
                return Ok(slot);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                let cause = format!("{} is locked by another process or call", target.shown);
                return Err(Error::new(ErrorCode::Conflict, cause, "Try again when that has finished"));
            }
            // Whoever holds the lock may be waiting for this very memory.
            self.memory.reservation = Reservation::default();
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }

    /// `None` while another process holds the file.
    fn try_load(&mut self, target: &Target, path_lock: PathLock) -> Result<Option<Slot>> {
        let failed = |error: io::Error| Error::io(&error, &target.shown);
        let (before, metadata, file) = match self.fs.metadata(&target.real) {
            Err(error) if is_missing(&error) => (None, None, None),
            Err(error) => return Err(failed(error)),
            Ok(link @ Metadata { kind: Kind::Link, .. }) => {
                (Some(Content::Link { target: self.fs.read_link(&target.real).map_err(failed)? }), Some(link), None)
            }
            Ok(Metadata { kind: Kind::File, identity, .. }) => {
                // A second name of a file that is already held would wait for its own lock.
                let is_held = self.held.contains(&identity);
                let file = match if is_held { self.fs.open(&target.real) } else { self.fs.lock(&target.real) } {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock || is_missing(&error) => return Ok(None),
                    file => file.map_err(failed)?,
                };
                let metadata = file.metadata().map_err(failed)?;
                if self.keeps_locks {
                    self.held.insert(metadata.identity);
                }
                (Some(self.read(target, &*file, &metadata)?), Some(metadata), self.keeps_locks.then_some(file))
            }
            Ok(Metadata { kind, .. }) => return Err(kind.is_no_file(&target.shown)),
        };
        let change = FileChange { target: target.clone(), after: before.clone(), before, origin: None };
        Ok(Some(Slot { change, metadata, _file_lock: file, _path_lock: path_lock }))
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
            return Err(Error::new(ErrorCode::TooLarge, cause, "Change fewer files at a time"));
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
            let waiter = scope.spawn(|| Transaction::begin(&LocalDisk, &[&a, &b], &limits, &cancel).map(drop));
            while LocalDisk.lock_path(&a.real).is_some() {
                std::thread::yield_now();
            }
            for _ in 0..20 {
                drop(reserve_memory(usize::MAX / 2, &cancel).unwrap());
                std::thread::sleep(Duration::from_millis(1));
            }
            drop(lock_of_b);
            waiter.join().unwrap().unwrap();
        });
    }
}
