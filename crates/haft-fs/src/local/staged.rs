//! Puts a draft at its path, or takes a file away from it, in one step that can be taken back.

use std::io;
use std::path::PathBuf;

use super::LocalDisk;
use super::in_place::InPlace;
use super::system::Draft;
use crate::{Change, Committed, Content, FileSystem, Kind, Metadata, SpareName, Staged};

pub fn stage(change: Change<'_>) -> io::Result<Box<dyn Staged>> {
    let (path, is_one_of_several) = (change.path, change.spare_name.is_some());
    let staged = prepare(change)?;
    if is_one_of_several {
        return Ok(Box::new(OneOfSeveral { staged, path: path.to_owned(), committed: None }));
    }
    Ok(staged)
}

fn prepare(change: Change<'_>) -> io::Result<Box<dyn Staged>> {
    let Change { path, before, after, heir_of, spare_name } = change;
    let Some(after) = after else {
        let expected = before.ok_or(io::ErrorKind::NotFound)?.1.clone();
        return Ok(Box::new(Removal { draft: Draft::empty(path, spare_name)?, expected }));
    };
    let draft = Draft::write(path, after, heir_of, spare_name);
    let Some((before, expected)) = before else {
        let draft = match draft {
            // As with `mv` between disks, a moved file whose owner cannot be kept becomes the mover's.
            Err(error) if is_refusal(&error) && heir_of.is_some() => Draft::write(path, after, None, spare_name)?,
            draft => draft?,
        };
        return Ok(Box::new(Creation(draft)));
    };
    match (draft, InPlace::new(path, before, expected, after, spare_name)) {
        (Err(error), Some(in_place)) if is_refusal(&error) => Ok(Box::new(in_place)),
        (draft, in_place) => Ok(Box::new(Replacement {
            draft: draft?,
            in_place,
            path: path.to_owned(),
            before: before.clone(),
            expected: expected.clone(),
            spare_name: spare_name.cloned(),
            method: Method::Swap(Displaced::Kept),
        })),
    }
}

/// Whether a rename cannot serve, though a write to the file itself might.
fn is_refusal(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy | CrossesDevices)
}

/// Catches a writer that takes no lock, such as an editor.
pub fn ensure_unchanged(now: io::Result<Metadata>, expected: &Metadata) -> io::Result<()> {
    let state = |metadata: &Metadata| (metadata.identity, metadata.size, metadata.modified, metadata.mode);
    match now {
        Ok(now) if state(&now) == state(expected) => Ok(()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Err(io::ErrorKind::AlreadyExists.into()),
    }
}

/// A change that may be rolled back a while after its commit. By then someone else may have saved the file.
struct OneOfSeveral {
    staged: Box<dyn Staged>,
    path: PathBuf,
    /// What the commit left at the path.
    committed: Option<Metadata>,
}

impl Staged for OneOfSeveral {
    fn commit(&mut self) -> io::Result<Committed> {
        let how = self.staged.commit()?;
        self.committed = LocalDisk.metadata(&self.path).ok();
        Ok(how)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        if let Ok(now) = LocalDisk.metadata(&self.path)
            && now.kind != Kind::Folder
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

struct Creation(Draft);

impl Staged for Creation {
    fn commit(&mut self) -> io::Result<Committed> {
        self.0.take_free_path()?;
        Ok(Committed::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        self.0.clear_path()
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.0.close_handles()
    }
}

struct Removal {
    draft: Draft,
    expected: Metadata,
}

impl Staged for Removal {
    fn commit(&mut self) -> io::Result<Committed> {
        self.draft.move_aside(&self.expected)?;
        Ok(Committed::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        self.draft.put_back()
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.draft.close_handles()
    }
}

struct Replacement {
    draft: Draft,
    in_place: Option<InPlace>,
    path: PathBuf,
    before: Content,
    expected: Metadata,
    spare_name: Option<SpareName>,
    method: Method,
}

enum Method {
    Swap(Displaced),
    InPlace(InPlace),
}

/// What became of the content that a draft replaced.
pub enum Displaced {
    /// It is under the draft's spare name.
    Kept,
    Gone,
}

impl Staged for Replacement {
    fn commit(&mut self) -> io::Result<Committed> {
        match (self.draft.swap_in(&self.expected), self.in_place.take()) {
            (Err(error), Some(mut in_place)) if is_refusal(&error) => {
                in_place.commit()?;
                self.method = Method::InPlace(in_place);
                Ok(Committed::InPlace)
            }
            (displaced, _) => {
                self.method = Method::Swap(displaced?);
                Ok(Committed::Atomically)
            }
        }
    }

    fn roll_back(&mut self) -> io::Result<()> {
        match &mut self.method {
            Method::Swap(Displaced::Kept) => self.draft.put_back(),
            Method::InPlace(in_place) => in_place.roll_back(),
            Method::Swap(Displaced::Gone) => {
                Draft::write(&self.path, &self.before, Some(&self.path), self.spare_name.as_ref())?.put_back()
            }
        }
    }

    fn close_handles(&mut self) -> io::Result<()> {
        self.draft.close_handles()
    }
}
