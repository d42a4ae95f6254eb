//! The disk on Linux and macOS.

mod attributes;
mod exit;
mod open;
mod rename;
mod resolve;
mod staged_file;

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self as sys, Access, AtFlags, FileType, FlockOperation, Mode, OFlags, Stat};
use rustix::io::Errno;

pub use self::exit::ExitGuard;

#[cfg(target_os = "linux")]
pub(crate) use self::open::folder_handle;
use self::open::{PinnedPath, READ, SAFE_FLAGS, open_real};
pub(crate) use self::staged_file::StagedFile;
use super::{LocalDisk, staged};
use crate::watch::{self, OnChange, Watcher};
use crate::{Change, Entry, EntryKind, FileSystem, Folder, Metadata, OpenFile, ReadAt, StagedChange};
use haft_base::runtime;

impl FileSystem for LocalDisk {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        resolve::real_path(path)
    }

    fn metadata(&self, real: &Path) -> io::Result<Metadata> {
        PinnedPath::of(real)?.metadata()
    }

    fn open(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::from(open_real(real, READ)?)))
    }

    fn open_folder(&self, real: &Path) -> io::Result<Box<dyn Folder>> {
        Ok(Box::new(LocalFolder(open_real(real, READ | OFlags::DIRECTORY)?)))
    }

    fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        let pinned = PinnedPath::of(real)?;
        let target = sys::readlinkat(&pinned.folder, &pinned.name, Vec::new())?;
        Ok(OsStr::from_bytes(target.as_bytes()).into())
    }

    fn lock(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        let locked = LockedFile::new(open_real(real, READ)?.into())?;
        // Whoever held the lock before may have put another file at the path.
        if locked.metadata()?.identity != self.metadata(real)?.identity {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(locked))
    }

    fn is_writable(&self, real: &Path) -> bool {
        sys::access(real, Access::WRITE_OK).is_ok()
    }

    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn StagedChange>> {
        staged::stage(change)
    }

    fn create_folder(&self, real: &Path) -> io::Result<()> {
        let pinned = PinnedPath::of(real)?;
        Ok(sys::mkdirat(&pinned.folder, &pinned.name, Mode::from_raw_mode(0o777))?)
    }

    fn remove_empty_folder(&self, real: &Path) -> io::Result<()> {
        let pinned = PinnedPath::of(real)?;
        Ok(sys::unlinkat(&pinned.folder, &pinned.name, AtFlags::REMOVEDIR)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (PinnedPath::of(from)?, PinnedPath::of(to)?);
        Ok(sys::renameat(&from.folder, &from.name, &to.folder, &to.name)?)
    }

    fn remove_file(&self, real: &Path) -> io::Result<()> {
        let pinned = PinnedPath::of(real)?;
        Ok(pinned.remove(&pinned.name)?)
    }

    fn sync_folder(&self, real: &Path) -> io::Result<()> {
        match sys::fsync(open_real(real, READ | OFlags::DIRECTORY)?) {
            // Some file systems cannot sync a folder, and nothing more can be done on those.
            Err(Errno::INVAL | Errno::NOTSUP) => Ok(()),
            result => Ok(result?),
        }
    }

    fn is_local_disk(&self) -> bool {
        true
    }

    fn watcher(&self, on_change: OnChange) -> io::Result<Box<dyn Watcher>> {
        watch::start(on_change)
    }
}

pub(crate) fn open_to_overwrite(real: &Path) -> io::Result<File> {
    Ok(open_real(real, OFlags::WRONLY | SAFE_FLAGS)?.into())
}

/// On macOS `fsync` leaves the bytes in the drive's cache. `sync_all` does not, but shares refuse it there.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    let is_refused = |errno| matches!(errno, Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL));
    match file.sync_all() {
        Err(error) if cfg!(target_os = "macos") && is_refused(Errno::from_io_error(&error)) => Ok(sys::fsync(file)?),
        result => result,
    }
}

pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

impl OpenFile for File {
    fn metadata(&self) -> io::Result<Metadata> {
        Ok(metadata_of(&sys::fstat(self)?))
    }
}

struct LockedFile {
    file: Arc<File>,
    is_locked: bool,
}

impl LockedFile {
    fn new(file: File) -> io::Result<Self> {
        match sys::flock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => Err(io::ErrorKind::WouldBlock.into()),
            Ok(()) => Ok(Self { file: Arc::new(file), is_locked: true }),
            Err(error) => {
                // Another writer is still caught by the check at commit.
                tracing::debug!(%error, "this file system has no locks");
                Ok(Self { file: Arc::new(file), is_locked: false })
            }
        }
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Closing is not enough: a child between its fork and its exec shares the lock.
        if let Err(error) = sys::flock(&self.file, FlockOperation::Unlock)
            && self.is_locked
        {
            tracing::debug!(%error, "a file could not be unlocked before it was closed");
        }
        // The last close of a replaced file frees its blocks, which takes as long as writing the new ones did.
        if OpenFile::metadata(&*self.file).is_ok_and(|file| file.hard_links == 0) {
            let file = self.file.clone();
            runtime().spawn_blocking(move || drop(file));
        }
    }
}

impl ReadAt for LockedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        ReadAt::read_at(&*self.file, buffer, offset)
    }
}

impl OpenFile for LockedFile {
    fn metadata(&self) -> io::Result<Metadata> {
        OpenFile::metadata(&*self.file)
    }

    fn is_locked(&self) -> bool {
        self.is_locked
    }
}

struct LocalFolder(OwnedFd);

impl Folder for LocalFolder {
    fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in sys::Dir::new(self.0.try_clone()?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let kind = match entry.file_type() {
                FileType::Unknown => self.metadata(name).map_or(EntryKind::Special, |metadata| metadata.kind),
                known => kind_of(known),
            };
            entries.push(Entry { name: name.to_owned(), kind });
        }
        Ok(entries)
    }

    fn open(&self, name: &OsStr) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::from(sys::openat(&self.0, name, READ, Mode::empty())?)))
    }

    fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        Ok(metadata_of(&sys::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }
}

fn kind_of(file_type: FileType) -> EntryKind {
    match file_type {
        FileType::RegularFile => EntryKind::File,
        FileType::Directory => EntryKind::Folder,
        FileType::Symlink => EntryKind::Link,
        _ => EntryKind::Special,
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn metadata_of(stat: &Stat) -> Metadata {
    Metadata {
        kind: kind_of(FileType::from_raw_mode(stat.st_mode)),
        size: stat.st_size as u64,
        modified: stat.st_mtime as i128 * 1_000_000_000 + stat.st_mtime_nsec as i128,
        changed: stat.st_ctime as i128 * 1_000_000_000 + stat.st_ctime_nsec as i128,
        mode: stat.st_mode as u32 & 0o7777,
        hard_links: stat.st_nlink as u64,
        identity: (stat.st_dev as u64, stat.st_ino as u64),
    }
}
