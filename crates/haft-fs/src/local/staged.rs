//! The steps of a change on the local disk: creating, replacing or removing a file in one step that can be rolled back.

use std::io;
use std::path::PathBuf;

use super::LocalDisk;
use super::in_place::InPlace;
use super::system::StagedFile;
use crate::{Change, CommitMethod, Content, EntryKind, FileSystem, Metadata, StagedChange, TempName};

pub(crate) fn stage(change: Change<'_>) -> io::Result<Box<dyn StagedChange>> {
    let path = change.path;
    let is_part_of_larger_change = change.temp_name.is_some();
    let staged = prepare(change)?;
    if is_part_of_larger_change {
        return Ok(Box::new(GuardedRollback { staged, path: path.to_owned(), committed: None }));
    }
    Ok(staged)
}

fn prepare(change: Change<'_>) -> io::Result<Box<dyn StagedChange>> {
    let Change { path, before, after, attributes_from, temp_name } = change;
    let Some(after) = after else {
        let (_, expected) = before.ok_or(io::ErrorKind::NotFound)?;
        let expected = expected.clone();
        return Ok(Box::new(Removal { staged_file: StagedFile::empty(path, temp_name)?, expected }));
    };
    let staged_file = StagedFile::write(path, after, attributes_from, temp_name);
    let Some((before, expected)) = before else {
        let staged_file = match staged_file {
            // As with `mv` between disks, a moved file whose owner cannot be kept becomes the mover's.
            Err(error) if is_rename_refused(&error) && attributes_from.is_some() => {
                tracing::warn!(?path, %error, "a moved file cannot keep its owner and attributes");
                StagedFile::write(path, after, None, temp_name)?
            }
            staged_file => staged_file?,
        };
        return Ok(Box::new(Creation(staged_file)));
    };
    match (staged_file, InPlace::new(path, before, expected, after, temp_name)) {
        (Err(error), Some(in_place)) if is_rename_refused(&error) => {
            tracing::warn!(?path, %error, "no replacement can be made, so the file is written in place");
            Ok(Box::new(in_place))
        }
        (staged_file, in_place) => Ok(Box::new(Replacement {
            staged_file: staged_file?,
            in_place,
            path: path.to_owned(),
            before: before.clone(),
            expected: expected.clone(),
            temp_name: temp_name.cloned(),
            method: Method::Swap(OldContent::Kept),
        })),
    }
}

/// Whether the file cannot be replaced by a rename, though writing it in place might work.
fn is_rename_refused(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy | CrossesDevices)
}

/// Fails with [`io::ErrorKind::AlreadyExists`] if the file is gone or has changed. That catches a writer that takes no
/// lock, such as an editor.
pub(crate) fn ensure_unchanged(now: io::Result<Metadata>, expected: &Metadata) -> io::Result<()> {
    let state = |metadata: &Metadata| (metadata.identity, metadata.size, metadata.modified, metadata.mode);
    match now {
        Ok(now) if state(&now) == state(expected) => Ok(()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Err(io::ErrorKind::AlreadyExists.into()),
    }
}

/// One file of a change to several. It may be rolled back a while after its commit, so the rollback first checks that
/// nobody has saved the file since.
struct GuardedRollback {
    staged: Box<dyn StagedChange>,
    path: PathBuf,
    /// What the commit left at the path.
    committed: Option<Metadata>,
}

impl StagedChange for GuardedRollback {
    fn commit(&mut self) -> io::Result<CommitMethod> {
        let how = self.staged.commit()?;
        self.committed = LocalDisk.metadata(&self.path).ok();
        Ok(how)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        if let Ok(now) = LocalDisk.metadata(&self.path)
            && now.kind != EntryKind::Folder
            && self.committed.as_ref().is_none_or(|committed| ensure_unchanged(Ok(now), committed).is_err())
        {
            return Err(io::Error::other("someone else has changed it since"));
        }
        self.staged.roll_back()
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.staged.close_handles()
    }
}

struct Creation(StagedFile);

impl StagedChange for Creation {
    fn commit(&mut self) -> io::Result<CommitMethod> {
        self.0.create_at_path()?;
        Ok(CommitMethod::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        self.0.remove_from_path()
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.0.close_handles()
    }
}

struct Removal {
    staged_file: StagedFile,
    expected: Metadata,
}

impl StagedChange for Removal {
    fn commit(&mut self) -> io::Result<CommitMethod> {
        self.staged_file.move_aside(&self.expected)?;
        Ok(CommitMethod::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        self.staged_file.restore_old_content()
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.staged_file.close_handles()
    }
}

struct Replacement {
    staged_file: StagedFile,
    in_place: Option<InPlace>,
    path: PathBuf,
    before: Content,
    expected: Metadata,
    temp_name: Option<TempName>,
    method: Method,
}

enum Method {
    Swap(OldContent),
    InPlace(InPlace),
}

/// What became of the content that a staged file replaced.
pub(crate) enum OldContent {
    /// It is under the staged file's temporary name.
    Kept,
    Gone,
}

impl StagedChange for Replacement {
    fn commit(&mut self) -> io::Result<CommitMethod> {
        match (self.staged_file.swap_in(&self.expected), self.in_place.take()) {
            (Err(error), Some(mut in_place)) if is_rename_refused(&error) => {
                tracing::warn!(path = ?self.path, %error, "the rename was refused, so the file is written in place");
                in_place.commit()?;
                self.method = Method::InPlace(in_place);
                Ok(CommitMethod::InPlace)
            }
            (old_content, _) => {
                self.method = Method::Swap(old_content?);
                Ok(CommitMethod::Atomically)
            }
        }
    }

    fn roll_back(&mut self) -> io::Result<()> {
        match &mut self.method {
            Method::Swap(OldContent::Kept) => self.staged_file.restore_old_content(),
            Method::InPlace(in_place) => in_place.roll_back(),
            Method::Swap(OldContent::Gone) => {
                StagedFile::write(&self.path, &self.before, Some(&self.path), self.temp_name.as_ref())?
                    .restore_old_content()
            }
        }
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.staged_file.close_handles()
    }
}
