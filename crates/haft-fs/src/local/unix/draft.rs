//! New content, whole and on disk, that is not yet at its path.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self as sys, Mode, OFlags};

use super::open::{Place, READ, SAFELY, open_real};
use super::{LockedFile, attributes, sync};
use crate::local::as_refusal;
use crate::{Content, SpareName};

pub struct Draft {
    path: PathBuf,
    /// `None` after [`Self::close_handles`].
    place: Option<Rc<Place>>,
    /// The name that the record of a change to several files gives this draft.
    pub(super) recorded_name: Option<SpareName>,
    /// A sibling of the path, removed on drop. It holds the draft, and after an exchange the old content.
    spare_name: Option<OsString>,
    /// Locked, so that no other process builds on a change that may yet be rolled back. A link has no file.
    file: Option<LockedFile>,
}

impl Draft {
    /// Fails with [`io::ErrorKind::PermissionDenied`] if the folder takes no new file, or the draft cannot have the
    /// owner and attributes of `heir_of`.
    pub fn write(
        path: &Path,
        content: &Content,
        heir_of: Option<&Path>,
        recorded_name: Option<&SpareName>,
    ) -> io::Result<Self> {
        let mut draft = Self::empty(path, recorded_name)?;
        match content {
            Content::Link { target } => {
                let name = draft.new_spare_name();
                sys::symlinkat(target, &draft.place()?.folder, &name)?;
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
    pub fn empty(path: &Path, recorded_name: Option<&SpareName>) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            place: Some(Rc::new(Place::of(path)?)),
            recorded_name: recorded_name.cloned(),
            spare_name: None,
            file: None,
        })
    }

    /// Gives the draft its spare name, so that it needs no open descriptor.
    pub fn close_handles(&mut self) -> io::Result<()> {
        self.spare()?;
        self.file = None;
        self.place = None;
        Ok(())
    }

    pub(super) fn place(&self) -> io::Result<Rc<Place>> {
        match &self.place {
            Some(place) => Ok(place.clone()),
            None => Place::of(&self.path).map(Rc::new),
        }
    }

    fn new_spare_name(&self) -> OsString {
        self.recorded_name.clone().unwrap_or_else(SpareName::random).file()
    }

    fn create(&mut self, mode: Mode) -> io::Result<File> {
        let place = self.place()?;
        // A file with no name leaves nothing behind if the process is killed. Naming it later needs /proc.
        #[cfg(target_os = "linux")]
        if *HAS_PROC {
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            if let Ok(unnamed) = sys::openat(&place.folder, ".", flags, mode) {
                return Ok(unnamed.into());
            }
        }
        let name = self.new_spare_name();
        let file = sys::openat(&place.folder, &name, OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | SAFELY, mode)?;
        self.spare_name = Some(name);
        Ok(file.into())
    }

    /// The draft's file, while it has no name.
    pub(super) fn unnamed_file(&self) -> Option<&File> {
        self.file.as_ref().filter(|_| self.spare_name.is_none()).map(|locked| &*locked.file)
    }

    /// The spare name, with the draft (if there is one) under it.
    pub(super) fn spare(&mut self) -> io::Result<OsString> {
        if let Some(name) = &self.spare_name {
            return Ok(name.clone());
        }
        let name = match self.unnamed_file() {
            Some(file) => self.name_beside_path(file)?,
            None => self.new_spare_name(),
        };
        Ok(self.spare_name.insert(name).clone())
    }

    fn name_beside_path(&self, file: &File) -> io::Result<OsString> {
        let place = self.place()?;
        if self.recorded_name.is_none() {
            let name = SpareName::for_swap_of(&place.name).file();
            // The caller holds the lock of the file at the path, so whatever has this name was left by a kill.
            let linked = link_unnamed(file, &place, &name).or_else(|_| {
                place.remove(&name)?;
                link_unnamed(file, &place, &name)
            });
            if linked.is_ok() {
                return Ok(name);
            }
        }
        let name = self.new_spare_name();
        link_unnamed(file, &place, &name)?;
        Ok(name)
    }

    /// Leaves whatever is under the spare name on disk, and gives that name.
    pub(super) fn keep_spare(&mut self) -> OsString {
        self.spare_name.take().unwrap_or_default()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.spare_name
            && let Ok(place) = self.place()
        {
            let _ = place.remove(name);
        }
    }
}

/// Fails with [`io::ErrorKind::AlreadyExists`] if the name is taken.
pub(super) fn link_unnamed(file: &File, place: &Place, name: &OsStr) -> io::Result<()> {
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(sys::linkat(sys::CWD, handle, &place.folder, name, sys::AtFlags::SYMLINK_FOLLOW)?)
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
