//! Puts a draft at its path, or takes a file away from it, in one step that can be taken back.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use rustix::fs::{self as sys, AtFlags, RenameFlags};
use rustix::io::Errno;

use super::draft::Draft;
use super::in_place::InPlace;
use super::open::Place;
use crate::fs::{Change, Committed, Content, Metadata, Staged};

pub fn stage(change: Change<'_>) -> io::Result<Box<dyn Staged>> {
    let Change { path, before, after, heir_of } = change;
    let Some(after) = after else {
        let expected = before.ok_or(io::ErrorKind::NotFound)?.1.clone();
        return Ok(Box::new(Removal { draft: Draft::empty(path)?, expected }));
    };
    let draft = Draft::write(path, after, heir_of);
    let Some((before, expected)) = before else {
        let draft = match draft {
            // As with `mv` between disks, a moved file whose owner cannot be kept becomes the mover's.
            Err(error) if is_refusal(&error) && heir_of.is_some() => Draft::write(path, after, None)?,
            draft => draft?,
        };
        return Ok(Box::new(Creation(draft)));
    };
    match (draft, InPlace::new(path, before, expected, after)) {
        (Err(error), Some(in_place)) if is_refusal(&error) => Ok(Box::new(in_place)),
        (draft, in_place) => Ok(Box::new(Replacement {
            draft: draft?,
            in_place,
            path: path.to_owned(),
            before: before.clone(),
            expected: expected.clone(),
            method: Method::Exchange,
        })),
    }
}

/// Whether a rename cannot serve, though a write to the file itself might.
fn is_refusal(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy | CrossesDevices)
}

/// NFS and some other file systems rename only plainly.
fn lacks_flags(errno: Errno) -> bool {
    matches!(errno, Errno::INVAL | Errno::NOSYS | Errno::NOTSUP)
}

fn rename(place: &Place, from: &OsStr, to: &OsStr, flags: RenameFlags) -> rustix::io::Result<()> {
    if flags.is_empty() {
        return sys::renameat(&place.folder, from, &place.folder, to);
    }
    sys::renameat_with(&place.folder, from, &place.folder, to, flags)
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

/// Moves the old content back from the spare name. If even that fails, it stays there for the user.
fn put_back(draft: &mut Draft) -> io::Result<()> {
    let spare = draft.keep_spare();
    rename(&draft.place, &spare, &draft.place.name, RenameFlags::empty())
        .map_err(|errno| io::Error::other(format!("{errno}; the old content is beside it in {}", spare.display())))
}

struct Creation(Draft);

impl Staged for Creation {
    fn commit(&mut self) -> io::Result<Committed> {
        let spare = self.0.spare()?;
        let place = &self.0.place;
        match rename(place, &spare, &place.name, RenameFlags::NOREPLACE) {
            Err(errno) if lacks_flags(errno) => {
                match sys::linkat(&place.folder, &spare, &place.folder, &place.name, AtFlags::empty()) {
                    // With no hard links either, a look before the rename is the best there is.
                    Err(_) if place.metadata().is_err() => rename(place, &spare, &place.name, RenameFlags::empty())?,
                    result => result?,
                }
            }
            result => result?,
        }
        Ok(Committed::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        Ok(self.0.place.remove(&self.0.place.name)?)
    }
}

struct Removal {
    draft: Draft,
    expected: Metadata,
}

impl Staged for Removal {
    fn commit(&mut self) -> io::Result<Committed> {
        let spare = self.draft.spare()?;
        let place = &self.draft.place;
        ensure_unchanged(place.metadata(), &self.expected)?;
        rename(place, &place.name, &spare, RenameFlags::empty())?;
        Ok(Committed::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        put_back(&mut self.draft)
    }
}

struct Replacement {
    draft: Draft,
    in_place: Option<InPlace>,
    path: PathBuf,
    before: Content,
    expected: Metadata,
    method: Method,
}

enum Method {
    Exchange,
    Rename,
    InPlace(InPlace),
}

impl Replacement {
    fn swap_in(&mut self) -> io::Result<()> {
        let spare = self.draft.spare()?;
        let place = &self.draft.place;
        ensure_unchanged(place.metadata(), &self.expected)?;
        match rename(place, &spare, &place.name, RenameFlags::EXCHANGE) {
            Err(errno) if lacks_flags(errno) => {
                self.method = Method::Rename;
                return Ok(rename(place, &spare, &place.name, RenameFlags::empty())?);
            }
            result => result?,
        }
        // An exchange keeps what it displaced, so a save that slipped in after the look above is not lost.
        ensure_unchanged(place.metadata_of(&spare), &self.expected).or_else(|changed| {
            put_back(&mut self.draft)?;
            Err(changed)
        })
    }
}

impl Staged for Replacement {
    fn commit(&mut self) -> io::Result<Committed> {
        match (self.swap_in(), self.in_place.take()) {
            (Err(error), Some(mut in_place)) if is_refusal(&error) => {
                in_place.commit()?;
                self.method = Method::InPlace(in_place);
                Ok(Committed::InPlace)
            }
            (result, _) => result.map(|()| Committed::Atomically),
        }
    }

    fn roll_back(&mut self) -> io::Result<()> {
        match &mut self.method {
            Method::Exchange => put_back(&mut self.draft),
            Method::InPlace(in_place) => in_place.roll_back(),
            Method::Rename => {
                let mut old = Draft::write(&self.path, &self.before, Some(&self.path))?;
                old.spare()?;
                put_back(&mut old)
            }
        }
    }
}
