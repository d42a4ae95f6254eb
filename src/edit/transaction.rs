//! Locks some files, takes changes to them, and makes all of those or none.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Target;
use crate::base::{Cancel, Error, ErrorCode, Limits, Result, byte_size, listed};
use crate::fs::{Change, Committed, Content, FileSystem, Kind, Metadata, OpenFile, PathLock, Staged, is_missing};

/// One file before and after. `None` means that nothing is at the path.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub target: Target,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// The real path that `after` was moved from.
    pub origin: Option<PathBuf>,
}

#[derive(Default)]
pub struct Landed {
    pub created_folders: Vec<PathBuf>,
    /// The files that had to be rewritten in place.
    pub in_place: Vec<String>,
}

pub struct Transaction<'a> {
    fs: &'a dyn FileSystem,
    slots: BTreeMap<PathBuf, Slot>,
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
        let mut locker = Locker { fs, limits, cancel, held: HashSet::new(), loaded_bytes: 0 };
        // Locking in one order keeps two transactions from each holding what the other waits for.
        let targets: BTreeMap<_, _> = targets.iter().map(|target| (&target.real, *target)).collect();
        let slots = targets.into_iter().map(|(real, target)| Ok((real.clone(), locker.load(target)?)));
        Ok(Self { fs, slots: slots.collect::<Result<_>>()? })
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

    pub fn commit(&self) -> Result<Landed> {
        let mut landing = Landing { fs: self.fs, steps: Vec::new(), committed: 0, landed: Landed::default() };
        match self.land(&mut landing) {
            Ok(()) => Ok(landing.landed),
            Err(error) => Err(landing.roll_back(error)),
        }
    }

    /// Writes all new content before any of it is seen, so that a full disk stops the change while it is still unmade.
    fn land<'t>(&'t self, landing: &mut Landing<'t>) -> Result<()> {
        let (removals, writes): (Vec<_>, Vec<_>) = self.changed().partition(|slot| slot.change.after.is_none());
        let folders: HashSet<_> = writes.iter().flat_map(|slot| slot.change.target.real.ancestors()).collect();
        // Removals come last, so that a crash in a move leaves two copies. Only a file that a folder replaces cannot wait.
        let is_in_the_way = |slot: &&Slot| folders.contains(&*slot.change.target.real);
        let (in_the_way, removals): (Vec<_>, Vec<_>) = removals.into_iter().partition(is_in_the_way);
        for slots in [in_the_way, [writes, removals].concat()] {
            slots.into_iter().try_for_each(|slot| landing.stage(slot, self.heir_of(slot)))?;
            landing.commit_staged()?;
        }
        Ok(())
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
    held: HashSet<(u64, u64)>,
    loaded_bytes: usize,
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
                self.held.insert(metadata.identity);
                (Some(self.read(target, &*file, &metadata)?), Some(metadata), Some(file))
            }
            Ok(Metadata { kind, .. }) => return Err(kind.is_no_file(&target.shown)),
        };
        let change = FileChange { target: target.clone(), after: before.clone(), before, origin: None };
        Ok(Some(Slot { change, metadata, _file_lock: file, _path_lock: path_lock }))
    }

    fn read(&mut self, target: &Target, file: &dyn OpenFile, metadata: &Metadata) -> Result<Content> {
        let limit = self.limits.max_edit_bytes;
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

struct Landing<'a> {
    fs: &'a dyn FileSystem,
    steps: Vec<(&'a Target, Box<dyn Staged>)>,
    /// How many of `steps` have been made.
    committed: usize,
    landed: Landed,
}

impl<'a> Landing<'a> {
    fn stage(&mut self, slot: &'a Slot, heir_of: Option<&Path>) -> Result<()> {
        let FileChange { target, before, after, .. } = &slot.change;
        let failed = |error: io::Error| Error::io(&error, &target.shown);
        if before.is_none() {
            self.create_parents(&target.real).map_err(failed)?;
        }
        let before = before.as_ref().zip(slot.metadata.as_ref());
        let staged = self.fs.stage(Change { path: &target.real, before, after: after.as_ref(), heir_of });
        self.steps.push((target, staged.map_err(failed)?));
        Ok(())
    }

    fn create_parents(&mut self, path: &Path) -> io::Result<()> {
        let is_absent = |folder: &&Path| self.fs.metadata(folder).is_err_and(|error| is_missing(&error));
        let absent: Vec<_> = path.ancestors().skip(1).take_while(is_absent).collect();
        for folder in absent.into_iter().rev() {
            match self.fs.create_folder(folder) {
                Ok(()) => self.landed.created_folders.push(folder.to_owned()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn commit_staged(&mut self) -> Result<()> {
        for (target, staged) in &mut self.steps[self.committed..] {
            match staged.commit() {
                Ok(Committed::Atomically) => {}
                Ok(Committed::InPlace) => self.landed.in_place.push(target.shown.clone()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(target.stale()),
                Err(error) => return Err(Error::io(&error, &target.shown)),
            }
            self.committed += 1;
        }
        Ok(())
    }

    fn roll_back(mut self, cause: Error) -> Error {
        self.steps.truncate(self.committed);
        let mut stuck = Vec::new();
        loop {
            // After each step, since a removed file cannot return while a new folder has its name.
            let folders = &mut self.landed.created_folders;
            folders.reverse();
            folders.retain(|folder| self.fs.remove_empty_folder(folder).is_err());
            folders.reverse();
            let Some((target, mut staged)) = self.steps.pop() else { break };
            if let Err(error) = staged.roll_back() {
                stuck.push(format!("{} ({error})", target.shown));
            }
        }
        if stuck.is_empty() {
            return cause;
        }
        let cause = format!("{}, and these files could not be put back: {}", cause.cause, listed(stuck));
        Error::new(ErrorCode::Io, cause, "Tell the user, and check those files with `read`")
    }
}
