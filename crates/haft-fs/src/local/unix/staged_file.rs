//! New content, whole and on disk, that is not yet at its path.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self as sys, Mode, OFlags};

use super::open::{PinnedPath, READ, SAFE_FLAGS, open_real};
use super::{LockedFile, attributes, sync};
use crate::local::{as_permission_error, log_failed_cleanup};
use crate::{Content, TempName};

pub(crate) struct StagedFile {
    path: PathBuf,
    /// `None` after [`Self::close_handles`].
    pinned: Option<Rc<PinnedPath>>,
    /// The name that the record of a change to several files gives this staged file.
    pub(super) recorded_name: Option<TempName>,
    /// A sibling of the path, removed on drop. It holds the staged file, and after an exchange the old content.
    temp_name: Option<OsString>,
    /// Locked, so that no other process builds on a change that may yet be rolled back. A link has no file.
    file: Option<LockedFile>,
}

impl StagedFile {
    /// Fails with [`io::ErrorKind::PermissionDenied`] if the folder takes no new file, or the staged file cannot have
    /// the owner and attributes of `attributes_from`.
    pub fn write(
        path: &Path,
        content: &Content,
        attributes_from: Option<&Path>,
        recorded_name: Option<&TempName>,
    ) -> io::Result<Self> {
        let mut staged_file = Self::empty(path, recorded_name)?;
        match content {
            Content::Link { target } => {
                let name = staged_file.new_temp_name();
                sys::symlinkat(target, &staged_file.pinned()?.folder, &name)?;
                staged_file.temp_name = Some(name);
            }
            Content::File { bytes, mode } => {
                // Content that may be secret stays private until it has its own mode.
                let mut file = staged_file.create(Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 }))?;
                file.write_all(bytes)?;
                if let Some(original) = attributes_from {
                    attributes::copy_from_original(&file, &open_real(original, READ)?.into())
                        .map_err(as_permission_error)?;
                }
                // Last, because a write or a new owner clears the set-user-id bit.
                if let Some(mode) = *mode {
                    set_mode(&file, mode)?;
                }
                // Without this, a power cut after the rename can leave an empty file.
                sync(&file)?;
                staged_file.file = Some(LockedFile::new(file)?);
            }
        }
        Ok(staged_file)
    }

    /// A staged file with no content. It only provides a temporary name to move a deleted file to.
    pub fn empty(path: &Path, recorded_name: Option<&TempName>) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            pinned: Some(Rc::new(PinnedPath::of(path)?)),
            recorded_name: recorded_name.cloned(),
            temp_name: None,
            file: None,
        })
    }

    /// Gives the staged file its temporary name, so that it needs no open descriptor.
    pub fn close_handles(&mut self) -> io::Result<()> {
        self.ensure_temp_name()?;
        self.file = None;
        self.pinned = None;
        Ok(())
    }

    pub(super) fn pinned(&self) -> io::Result<Rc<PinnedPath>> {
        match &self.pinned {
            Some(pinned) => Ok(pinned.clone()),
            None => PinnedPath::of(&self.path).map(Rc::new),
        }
    }

    fn new_temp_name(&self) -> OsString {
        self.recorded_name.clone().unwrap_or_else(TempName::random).file()
    }

    fn create(&mut self, mode: Mode) -> io::Result<File> {
        let pinned = self.pinned()?;
        // A file with no name leaves nothing behind if the process is killed. Naming it later needs /proc.
        #[cfg(target_os = "linux")]
        if *HAS_PROC {
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            match sys::openat(&pinned.folder, ".", flags, mode) {
                Ok(unnamed) => return Ok(unnamed.into()),
                Err(error) => tracing::debug!(%error, "no unnamed file can be made here, so a named one is used"),
            }
        }
        let name = self.new_temp_name();
        let file =
            sys::openat(&pinned.folder, &name, OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | SAFE_FLAGS, mode)?;
        self.temp_name = Some(name);
        Ok(file.into())
    }

    /// The staged file's file, while it has no name.
    pub(super) fn unnamed_file(&self) -> Option<&File> {
        self.file.as_ref().filter(|_| self.temp_name.is_none()).map(|locked| &*locked.file)
    }

    /// Returns the temporary name, after linking the new content to it if that has no name yet.
    pub(super) fn ensure_temp_name(&mut self) -> io::Result<OsString> {
        if let Some(name) = &self.temp_name {
            return Ok(name.clone());
        }
        let name = match self.unnamed_file() {
            Some(file) => self.link_beside_path(file)?,
            None => self.new_temp_name(),
        };
        Ok(self.temp_name.insert(name).clone())
    }

    fn link_beside_path(&self, file: &File) -> io::Result<OsString> {
        let pinned = self.pinned()?;
        if self.recorded_name.is_none() {
            let name = TempName::for_swap(&pinned.name).file();
            // The caller holds the lock of the file at the path, so whatever has this name was left by a kill.
            let linked = link_unnamed(file, &pinned, &name).or_else(|_| {
                pinned.remove(&name)?;
                link_unnamed(file, &pinned, &name)
            });
            match linked {
                Ok(()) => return Ok(name),
                Err(error) => {
                    tracing::debug!(?name, %error, "the usual temporary name is not free, so a random one is used")
                }
            }
        }
        let name = self.new_temp_name();
        link_unnamed(file, &pinned, &name)?;
        Ok(name)
    }

    /// Leaves whatever is under the temporary name on disk, and gives that name.
    pub(super) fn release_temp_name(&mut self) -> OsString {
        self.temp_name.take().unwrap_or_default()
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(name) = &self.temp_name
            && let Ok(pinned) = self.pinned()
        {
            log_failed_cleanup(name, pinned.remove(name).map_err(io::Error::from));
        }
    }
}

/// Fails with [`io::ErrorKind::AlreadyExists`] if the name is taken.
pub(super) fn link_unnamed(file: &File, pinned: &PinnedPath, name: &OsStr) -> io::Result<()> {
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(sys::linkat(sys::CWD, handle, &pinned.folder, name, sys::AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(target_os = "linux")]
static HAS_PROC: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| Path::new("/proc/self/fd").exists());

fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    // FAT and some shares give all files one mode and refuse to set any, even that one.
    if file.metadata()?.permissions().mode() & 0o7777 == mode {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(mode)).map_err(as_permission_error)
}
