//! New content, whole and on disk, that is not yet at its path.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{self as sys, Mode, OFlags};

use super::open::{Place, READ, SAFELY, open_real};
use super::{LockedFile, attributes, sync};
use crate::fs::Content;
use crate::fs::local::{as_refusal, spare_name};

pub struct Draft {
    pub(super) place: Place,
    /// A sibling of the path, removed on drop. It holds the draft, and after an exchange the old content.
    spare_name: Option<OsString>,
    /// Locked, so that no other process builds on a change that may yet be rolled back. A link has no file.
    file: Option<LockedFile>,
}

impl Draft {
    /// Fails with [`io::ErrorKind::PermissionDenied`] if the folder takes no new file, or the draft cannot have the
    /// owner and attributes of `heir_of`.
    pub fn write(path: &Path, content: &Content, heir_of: Option<&Path>) -> io::Result<Self> {
        let mut draft = Self::empty(path)?;
        match content {
            Content::Link { target } => {
                let name = spare_name();
                sys::symlinkat(target, &draft.place.folder, &name)?;
                draft.spare_name = Some(name);
            }
            Content::File { bytes, mode } => {
                // Content that may be secret stays private until it has its own mode.
                let mut file = draft.create(Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 }))?;
                file.write_all(bytes)?;
                if let Some(original) = heir_of {
                    attributes::inherit(&file, &open_real(original, READ)?.into()).map_err(as_refusal)?;
                }
                // Last, because a write or a new owner clears the set-user-id bit.
                if let Some(mode) = *mode {
                    set_mode(&file, mode)?;
                }
                // Without this, a power cut after the rename can leave an empty file.
                sync(&file)?;
                draft.file = Some(LockedFile::new(file)?);
            }
        }
        Ok(draft)
    }

    /// A draft of nothing: a spare name to move a deleted file to.
    pub fn empty(path: &Path) -> io::Result<Self> {
        Ok(Self { place: Place::of(path)?, spare_name: None, file: None })
    }

    fn create(&mut self, mode: Mode) -> io::Result<File> {
        // A file with no name leaves nothing behind if the process is killed. Naming it later needs /proc.
        #[cfg(target_os = "linux")]
        if *HAS_PROC {
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            if let Ok(unnamed) = sys::openat(&self.place.folder, ".", flags, mode) {
                return Ok(unnamed.into());
            }
        }
        let name = spare_name();
        let file =
            sys::openat(&self.place.folder, &name, OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | SAFELY, mode)?;
        self.spare_name = Some(name);
        Ok(file.into())
    }

    /// The spare name, with the draft (if there is one) under it.
    pub(super) fn spare(&mut self) -> io::Result<OsString> {
        if let Some(name) = &self.spare_name {
            return Ok(name.clone());
        }
        let name = spare_name();
        if let Some(LockedFile(file)) = &self.file {
            let handle = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
            sys::linkat(sys::CWD, handle, &self.place.folder, &name, sys::AtFlags::SYMLINK_FOLLOW)?;
        }
        Ok(self.spare_name.insert(name).clone())
    }

    /// Leaves whatever is under the spare name on disk, and gives that name.
    pub(super) fn keep_spare(&mut self) -> OsString {
        self.spare_name.take().unwrap_or_default()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.spare_name {
            let _ = self.place.remove(name);
        }
    }
}

#[cfg(target_os = "linux")]
static HAS_PROC: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| Path::new("/proc/self/fd").exists());

fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    // FAT and some shares give all files one mode and refuse to set any, even that one.
    if file.metadata()?.permissions().mode() & 0o7777 == mode {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(mode)).map_err(as_refusal)
}
