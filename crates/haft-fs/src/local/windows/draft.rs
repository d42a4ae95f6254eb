//! New content, whole and on disk, that is not yet at its path; and the renames that put it there and take it back.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::windows::fs::{OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{MOVEFILE_WRITE_THROUGH, MoveFileExW};

use super::lock::Lock;
use super::open::{Place, ensure_at, metadata_at, verbatim};
use super::{attributes, check, wide};
use crate::local::as_refusal;
use crate::local::staged::{Displaced, ensure_unchanged};
use crate::spelling::plain;
use crate::{Content, Metadata, SpareName};

/// In milliseconds. Virus scanners and indexers hold a file for a moment after each change.
const PAUSES: [u64; 6] = [1, 4, 15, 30, 100, 250];

pub struct Draft {
    place: Place,
    /// A sibling of the path. It holds the draft, or a file that is being deleted.
    spare: PathBuf,
    /// In a change to several files, where a hard link keeps the old content during the swap.
    link: Option<PathBuf>,
    /// Whether what is under the spare name is removed on drop.
    owns_spare: bool,
    /// On a new file, so that no other process builds on a change that may yet be rolled back.
    _lock: Option<Lock>,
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
        let draft = Self::empty(path, recorded_name)?;
        match content {
            Content::Link { target } if path.with_file_name(target).is_dir() => symlink_dir(target, &draft.spare)?,
            Content::Link { target } => symlink_file(target, &draft.spare)?,
            Content::File { bytes, .. } => {
                let original = heir_of.map(verbatim).transpose()?;
                let kept = original.as_deref().map_or(Ok(0), attributes::of)?;
                let mut file = OpenOptions::new().write(true).create_new(true).attributes(kept).open(&draft.spare)?;
                // An empty folder can be turned into a junction even while it is pinned.
                ensure_at(&file, &draft.spare)?;
                // First, since the content may be secret.
                if let Some(original) = &original {
                    attributes::inherit(&file, &draft.spare, original).map_err(as_refusal)?;
                }
                file.write_all(bytes)?;
                // Without this, a power cut after the rename can leave an empty file.
                file.sync_all()?;
            }
        }
        Ok(draft)
    }

    /// A draft of nothing: a spare name to move a deleted file to.
    pub fn empty(path: &Path, recorded_name: Option<&SpareName>) -> io::Result<Self> {
        let place = Place::of(path)?;
        let spare = place.sibling(&recorded_name.cloned().unwrap_or_else(SpareName::random).file());
        let link = recorded_name.map(|name| place.sibling(&name.link()));
        Ok(Self { spare, link, place, owns_spare: true, _lock: None })
    }

    /// Windows has no small limit on open handles.
    pub fn close_handles(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Fails with [`io::ErrorKind::AlreadyExists`] if something is at the path.
    pub fn take_free_path(&mut self) -> io::Result<()> {
        self._lock = Some(Lock::new(&plain(self.place.path.clone())).map_err(|_| io::ErrorKind::AlreadyExists)?);
        patiently(|| rename_to_free(&self.spare, &self.place.path))
    }

    pub fn clear_path(&self) -> io::Result<()> {
        patiently(|| remove(&self.place.path))
    }

    /// Moves what is at the path to the spare name.
    pub fn move_aside(&mut self, expected: &Metadata) -> io::Result<()> {
        patiently(|| {
            ensure_unchanged(metadata_at(&self.place.path), expected)?;
            rename_to_free(&self.place.path, &self.spare)
        })
    }

    pub fn swap_in(&mut self, expected: &Metadata) -> io::Result<Displaced> {
        let link = self.link.as_ref().filter(|link| fs::hard_link(&self.place.path, link).is_ok());
        let renamed = patiently(|| {
            ensure_unchanged(metadata_at(&self.place.path), expected)?;
            fs::rename(&self.spare, &self.place.path)
        });
        if let Some(link) = link {
            if renamed.is_ok() && patiently(|| rename_to_free(link, &self.spare)).is_ok() {
                return Ok(Displaced::Kept);
            }
            let _ = patiently(|| remove(link));
        }
        renamed.map(|()| Displaced::Gone)
    }

    /// Moves the old content back from the spare name. If even that fails, it stays there for the user.
    pub fn put_back(&mut self) -> io::Result<()> {
        self.owns_spare = false;
        patiently(|| fs::rename(&self.spare, &self.place.path)).map_err(|error| {
            let spare = self.spare.file_name().unwrap_or_default();
            io::Error::other(format!("{error}; the old content is beside it in {}", spare.display()))
        })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.owns_spare {
            let _ = patiently(|| remove(&self.spare));
        }
    }
}

fn rename_to_free(from: &Path, to: &Path) -> io::Result<()> {
    // SAFETY: both names end in a NUL.
    check(unsafe { MoveFileExW(wide(from).as_ptr(), wide(to).as_ptr(), MOVEFILE_WRITE_THROUGH) })
}

/// A link to a folder is removed as a folder is.
pub fn remove(path: &Path) -> io::Result<()> {
    let is_folder_link = std::os::windows::fs::FileTypeExt::is_symlink_dir(&fs::symlink_metadata(path)?.file_type());
    if is_folder_link { fs::remove_dir(path) } else { fs::remove_file(path) }
}

/// Tries again while another program holds the file, and then fails with [`io::ErrorKind::ResourceBusy`].
fn patiently(step: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let code = |error: &io::Error| error.raw_os_error().map(|code| code as u32);
    for pause in PAUSES {
        match step() {
            Err(error) if matches!(code(&error), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)) => {}
            outcome => return outcome,
        }
        std::thread::sleep(Duration::from_millis(pause));
    }
    step().map_err(|error| match code(&error) {
        Some(ERROR_SHARING_VIOLATION) => io::Error::new(io::ErrorKind::ResourceBusy, error),
        _ => error,
    })
}
