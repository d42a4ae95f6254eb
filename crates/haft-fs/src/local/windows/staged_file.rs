//! New content, whole and on disk, that is not yet at its path; and the renames that put it there and take it back.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::windows::fs::{OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{MOVEFILE_WRITE_THROUGH, MoveFileExW};

use super::lock::NamedLock;
use super::open::{PinnedPath, ensure_at, metadata_at, verbatim};
use super::{attributes, check_win32, to_wide};
use crate::local::staged::{OldContent, ensure_unchanged};
use crate::local::{as_permission_error, log_failed_cleanup};
use crate::spelling::strip_verbatim;
use crate::{Content, Metadata, TempName};

/// In milliseconds. Virus scanners and indexers hold a file for a moment after each change.
const RETRY_PAUSES: [u64; 6] = [1, 4, 15, 30, 100, 250];

pub(crate) struct StagedFile {
    pinned: PinnedPath,
    /// A sibling of the path. It holds the staged file, or a file that is being deleted.
    temp_path: PathBuf,
    /// In a change to several files, where a hard link keeps the old content during the swap.
    link: Option<PathBuf>,
    /// Whether what is under the temporary name is removed on drop.
    owns_temp_file: bool,
    /// On a new file, so that no other process builds on a change that may yet be rolled back.
    _lock: Option<NamedLock>,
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
        let staged_file = Self::empty(path, recorded_name)?;
        match content {
            Content::Link { target } if path.with_file_name(target).is_dir() => {
                symlink_dir(target, &staged_file.temp_path)?
            }
            Content::Link { target } => symlink_file(target, &staged_file.temp_path)?,
            Content::File { bytes, .. } => {
                let original = attributes_from.map(verbatim).transpose()?;
                let kept = original.as_deref().map_or(Ok(0), attributes::for_replacement)?;
                let mut file =
                    OpenOptions::new().write(true).create_new(true).attributes(kept).open(&staged_file.temp_path)?;
                // An empty folder can be turned into a junction even while it is pinned.
                ensure_at(&file, &staged_file.temp_path)?;
                // The access list comes before the content, which may be secret.
                if let Some(original) = &original {
                    attributes::copy_from_original(&file, &staged_file.temp_path, original)
                        .map_err(as_permission_error)?;
                }
                file.write_all(bytes)?;
                // Without this, a power cut after the rename can leave an empty file.
                file.sync_all()?;
            }
        }
        Ok(staged_file)
    }

    /// A staged file with no content. It only provides a temporary name to move a deleted file to.
    pub fn empty(path: &Path, recorded_name: Option<&TempName>) -> io::Result<Self> {
        let pinned = PinnedPath::of(path)?;
        let temp_path = pinned.sibling(&recorded_name.cloned().unwrap_or_else(TempName::random).file());
        let link = recorded_name.map(|name| pinned.sibling(&name.link()));
        Ok(Self { temp_path, link, pinned, owns_temp_file: true, _lock: None })
    }

    /// Windows has no small limit on open handles.
    pub fn close_handles(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Fails with [`io::ErrorKind::AlreadyExists`] if something is at the path.
    pub fn create_at_path(&mut self) -> io::Result<()> {
        self._lock =
            Some(NamedLock::new(&strip_verbatim(self.pinned.path.clone())).map_err(|_| io::ErrorKind::AlreadyExists)?);
        retry_while_busy(|| rename_to_free(&self.temp_path, &self.pinned.path))
    }

    pub fn remove_from_path(&self) -> io::Result<()> {
        retry_while_busy(|| remove(&self.pinned.path))
    }

    /// Moves what is at the path to the temporary name.
    pub fn move_aside(&mut self, expected: &Metadata) -> io::Result<()> {
        retry_while_busy(|| {
            ensure_unchanged(metadata_at(&self.pinned.path), expected)?;
            rename_to_free(&self.pinned.path, &self.temp_path)
        })
    }

    pub fn swap_in(&mut self, expected: &Metadata) -> io::Result<OldContent> {
        let link = self.link.as_ref().filter(|link| fs::hard_link(&self.pinned.path, link).is_ok());
        let renamed = retry_while_busy(|| {
            ensure_unchanged(metadata_at(&self.pinned.path), expected)?;
            fs::rename(&self.temp_path, &self.pinned.path)
        });
        if let Some(link) = link {
            if renamed.is_ok() && retry_while_busy(|| rename_to_free(link, &self.temp_path)).is_ok() {
                return Ok(OldContent::Kept);
            }
            log_failed_cleanup(link.as_os_str(), retry_while_busy(|| remove(link)));
        }
        renamed.map(|()| OldContent::Gone)
    }

    /// Moves the old content back from the temporary name. If even that fails, it stays there for the user.
    pub fn restore_old_content(&mut self) -> io::Result<()> {
        self.owns_temp_file = false;
        retry_while_busy(|| fs::rename(&self.temp_path, &self.pinned.path)).map_err(|error| {
            let temp_path = self.temp_path.file_name().unwrap_or_default();
            io::Error::other(format!("{error}; the old content is beside it in {}", temp_path.display()))
        })
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if self.owns_temp_file {
            log_failed_cleanup(self.temp_path.as_os_str(), retry_while_busy(|| remove(&self.temp_path)));
        }
    }
}

fn rename_to_free(from: &Path, to: &Path) -> io::Result<()> {
    // SAFETY: both names end in a NUL.
    check_win32(unsafe { MoveFileExW(to_wide(from).as_ptr(), to_wide(to).as_ptr(), MOVEFILE_WRITE_THROUGH) })
}

/// A link to a folder is removed as a folder is.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let is_folder_link = std::os::windows::fs::FileTypeExt::is_symlink_dir(&fs::symlink_metadata(path)?.file_type());
    if is_folder_link { fs::remove_dir(path) } else { fs::remove_file(path) }
}

/// Tries again while another program holds the file, and then fails with [`io::ErrorKind::ResourceBusy`].
fn retry_while_busy(step: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let code = |error: &io::Error| error.raw_os_error().map(|code| code as u32);
    for pause in RETRY_PAUSES {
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
