//! The disk on Linux and macOS.

mod attributes;
mod draft;
mod exit;
mod open;
mod rename;
mod resolve;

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

pub use self::draft::Draft;
pub use self::exit::ExitGuard;
#[cfg(target_os = "linux")]
pub use self::open::folder_handle;
use self::open::{Place, READ, SAFELY, open_real};
use super::{LocalDisk, staged};
use crate::watch::{self, OnChange, Watcher};
use crate::{Change, Entry, FileSystem, Folder, Kind, Metadata, OpenFile, ReadAt, Staged};
use haft_base::runtime;

impl FileSystem for LocalDisk {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        resolve::real_path(path)
    }

    fn metadata(&self, real: &Path) -> io::Result<Metadata> {
        Place::of(real)?.metadata()
    }

    fn open(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::from(open_real(real, READ)?)))
    }

    fn open_folder(&self, real: &Path) -> io::Result<Box<dyn Folder>> {
        Ok(Box::new(LocalFolder(open_real(real, READ | OFlags::DIRECTORY)?)))
    }

    fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        let place = Place::of(real)?;
        let target = sys::readlinkat(&place.folder, &place.name, Vec::new())?;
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

    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn Staged>> {
        staged::stage(change)
    }

    fn create_folder(&self, real: &Path) -> io::Result<()> {
        let place = Place::of(real)?;
        Ok(sys::mkdirat(&place.folder, &place.name, Mode::from_raw_mode(0o777))?)
    }

    fn remove_empty_folder(&self, real: &Path) -> io::Result<()> {
        let place = Place::of(real)?;
        Ok(sys::unlinkat(&place.folder, &place.name, AtFlags::REMOVEDIR)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (Place::of(from)?, Place::of(to)?);
        Ok(sys::renameat(&from.folder, &from.name, &to.folder, &to.name)?)
    }

    fn remove_file(&self, real: &Path) -> io::Result<()> {
        let place = Place::of(real)?;
        Ok(place.remove(&place.name)?)
    }

    fn sync_folder(&self, real: &Path) -> io::Result<()> {
        match sys::fsync(open_real(real, READ | OFlags::DIRECTORY)?) {
            // Some file systems cannot, and promise what they promise.
            Err(Errno::INVAL | Errno::NOTSUP) => Ok(()),
            result => Ok(result?),
        }
    }

    fn is_this_machine(&self) -> bool {
        true
    }

    fn watcher(&self, on_change: OnChange) -> io::Result<Box<dyn Watcher>> {
        watch::start(on_change)
    }
}

pub fn open_to_overwrite(real: &Path) -> io::Result<File> {
    Ok(open_real(real, OFlags::WRONLY | SAFELY)?.into())
}

/// On macOS `fsync` leaves the bytes in the drive's cache. `sync_all` does not, but shares refuse it there.
pub fn sync(file: &File) -> io::Result<()> {
    let is_refused = |errno| matches!(errno, Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL));
    match file.sync_all() {
        Err(error) if cfg!(target_os = "macos") && is_refused(Errno::from_io_error(&error)) => Ok(sys::fsync(file)?),
        result => result,
    }
}

pub fn create_private(path: &Path) -> io::Result<File> {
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
            // On a file system with no locks, the check at commit is what remains.
            locked => Ok(Self { file: Arc::new(file), is_locked: locked.is_ok() }),
        }
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Closing is not enough: a child between its fork and its exec shares the lock.
        let _ = sys::flock(&self.file, FlockOperation::Unlock);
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
                FileType::Unknown => self.metadata(name).map_or(Kind::Special, |metadata| metadata.kind),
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

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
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
