//! The disk on Windows.

mod attributes;
mod lock;
mod open;
mod resolve;
mod staged_file;

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use self::lock::LockedFile;
use self::open::{PinnedPath, metadata_at, metadata_of, open_real, pin_folder, verbatim};
pub(crate) use self::staged_file::StagedFile;
use super::{LocalDisk, staged};
use crate::watch::{self, OnChange, Watcher};
use crate::{Change, Entry, EntryKind, FileSystem, Folder, Metadata, OpenFile, StagedChange};

impl FileSystem for LocalDisk {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        resolve::real_path(path)
    }

    fn metadata(&self, real: &Path) -> io::Result<Metadata> {
        metadata_at(real)
    }

    fn open(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(open_to_read(real)?))
    }

    fn open_folder(&self, real: &Path) -> io::Result<Box<dyn Folder>> {
        pin_folder(real)?;
        Ok(Box::new(LocalFolder(real.to_owned())))
    }

    fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        fs::read_link(&PinnedPath::of(real)?.path)
    }

    fn lock(&self, real: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(LockedFile::new(real)?))
    }

    fn is_writable(&self, real: &Path) -> bool {
        // Any other failure, such as another program's hold on the file, is reported by the change itself.
        !open_to_overwrite(real).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
    }

    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn StagedChange>> {
        staged::stage(change)
    }

    fn create_folder(&self, real: &Path) -> io::Result<()> {
        fs::create_dir(&PinnedPath::of(real)?.path)
    }

    fn remove_empty_folder(&self, real: &Path) -> io::Result<()> {
        fs::remove_dir(&PinnedPath::of(real)?.path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (PinnedPath::of(from)?, PinnedPath::of(to)?);
        fs::rename(&from.path, &to.path)
    }

    fn remove_file(&self, real: &Path) -> io::Result<()> {
        staged_file::remove(&PinnedPath::of(real)?.path)
    }

    fn is_local_disk(&self) -> bool {
        true
    }

    fn watcher(&self, on_change: OnChange) -> io::Result<Box<dyn Watcher>> {
        watch::start(on_change)
    }
}

/// Does nothing here. Windows stops a process's threads before a library hears of the exit, so an exit is recovered
/// from like a kill.
pub struct ExitGuard(());

impl ExitGuard {
    /// Returns a guard that has no effect.
    pub fn acquire() -> Self {
        Self(())
    }

    /// Always false, because Windows gives no warning.
    pub fn is_process_ending(&self) -> bool {
        false
    }
}

fn open_to_read(real: &Path) -> io::Result<File> {
    open_real(real, OpenOptions::new().read(true))
}

pub(crate) fn open_to_overwrite(real: &Path) -> io::Result<File> {
    open_real(real, OpenOptions::new().write(true))
}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// For a file in the temporary folder, which is the user's own.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

impl OpenFile for File {
    fn metadata(&self) -> io::Result<Metadata> {
        metadata_of(self)
    }
}

/// Holds no handle, which would keep the user from renaming or deleting the folder.
struct LocalFolder(PathBuf);

impl Folder for LocalFolder {
    fn entries(&self) -> io::Result<Vec<Entry>> {
        let _pinned = pin_folder(&self.0)?;
        let describe = |entry: fs::DirEntry| Ok(Entry { kind: kind_of(entry.file_type()?), name: entry.file_name() });
        fs::read_dir(verbatim(&self.0)?)?.map(|entry| describe(entry?)).collect()
    }

    fn open(&self, name: &OsStr) -> io::Result<Box<dyn OpenFile>> {
        LocalDisk.open(&self.0.join(name))
    }

    fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        metadata_at(&self.0.join(name))
    }
}

/// A junction is a link. Other reparse points, such as a cloud drive's placeholders, are what they stand for.
fn kind_of(file_type: fs::FileType) -> EntryKind {
    if file_type.is_symlink() {
        EntryKind::Link
    } else if file_type.is_dir() {
        EntryKind::Folder
    } else {
        EntryKind::File
    }
}

/// Turns the result of a Win32 call into an error.
fn check_win32(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn to_wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    std::os::windows::ffi::OsStrExt::encode_wide(text.as_ref()).chain([0]).collect()
}
