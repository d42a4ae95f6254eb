//! A change to one path of a store.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::mounted::metadata_of;
use super::{Fault, Mounted, Outcome, PLAIN_MODE, Stat};
use crate::{Change, Committed, Content, Kind, Staged};
use haft_base::{Error, ErrorCode};

pub struct StagedChange {
    fs: Mounted,
    path: PathBuf,
    before: Option<Content>,
    /// A hash of the version that `before` had, or 0.
    version: u64,
    after: Option<Content>,
    /// Holds `after`, and is yet to be renamed.
    draft: Option<PathBuf>,
}

pub fn stage(fs: &Mounted, change: &Change<'_>) -> Outcome<StagedChange> {
    fs.ensure_parent_is_no_file(change.path)?;
    // Found out any later, it would leave the other end of a move behind.
    if change.after.is_none() && !fs.store.can_remove() {
        return Err(Fault::new(
            ErrorKind::Unsupported,
            ErrorCode::Unsupported,
            "this file system cannot delete or move a file",
        ));
    }
    let mut staged = StagedChange {
        fs: fs.clone(),
        path: change.path.into(),
        before: change.before.map(|(content, _)| content.clone()),
        version: change.before.map_or(0, |(_, metadata)| metadata.identity.0),
        after: change.after.cloned(),
        draft: None,
    };
    staged.write_draft(change.after)?;
    Ok(staged)
}

impl StagedChange {
    fn write_draft(&mut self, content: Option<&Content>) -> Outcome<()> {
        self.discard_draft();
        let Some(Content::File { bytes, mode }) = content.filter(|_| self.fs.traits.uses_drafts) else { return Ok(()) };
        // The name ends like the file's, for a store that goes by extensions.
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let end = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
        let draft = self.path.with_file_name(format!(".haft-{:016x}.{end}", fastrand::u64(..)));
        self.fs.store.write(self.draft.insert(draft.clone()), bytes, *mode)?;
        // Where a new file would lack the mode or the owner, only writing in place keeps them.
        let has_lost = |mode: u32| mode != PLAIN_MODE && self.fs.stat(&draft).is_ok_and(|stat| stat.mode != mode);
        // That would change its other hard links too, which may be a package store's.
        let changes_hands = |old: Stat| {
            old.kind == Kind::File
                && old.hard_links == 1
                && !old.owner.is_empty()
                && self.fs.stat(&draft).is_ok_and(|new| new.owner != old.owner)
        };
        if mode.is_some_and(has_lost) || (self.before.is_some() && self.fs.stat(&self.path).is_ok_and(changes_hands)) {
            self.discard_draft();
        }
        Ok(())
    }

    fn discard_draft(&mut self) {
        self.draft.take().map(|draft| self.fs.store.remove(&draft, Kind::File));
    }

    /// Asks the store afresh.
    fn holds(&self, content: Option<&Content>, version: u64) -> Outcome<bool> {
        self.fs.forget(&self.path);
        let stat = match self.fs.stat(&self.path) {
            Err(fault) if fault.is_missing() => return Ok(content.is_none()),
            stat => stat?,
        };
        Ok(match content {
            None => false,
            Some(Content::Link { target }) => stat.target.as_ref() == Some(target),
            Some(Content::File { .. }) if stat.kind != Kind::File => false,
            Some(Content::File { .. }) if version != 0 => metadata_of(&self.path, &stat).identity.0 == version,
            Some(Content::File { bytes, .. }) => self.fs.load(&self.path)?.bytes == *bytes,
        })
    }

    fn replace(&mut self, old: Option<&Content>, new: Option<&Content>) -> Outcome<()> {
        let (store, path) = (&self.fs.store, &*self.path);
        self.fs.forget(path);
        if let Some(draft) = &self.draft {
            return store.rename(draft, path).map(|()| self.draft = None);
        }
        match (old, new) {
            (Some(Content::Link { .. }), _) | (Some(_), None | Some(Content::Link { .. })) => {
                store.remove(path, Kind::File)?
            }
            _ => {}
        }
        match new {
            Some(Content::File { bytes, mode }) => {
                // Only its owner may set a file's mode, even to what it is.
                let has_it =
                    self.fs.traits.uses_drafts && matches!(old, Some(Content::File { mode: old, .. }) if old == mode);
                store.write(path, bytes, mode.filter(|_| !has_it))
            }
            Some(Content::Link { target }) => store.create_link(path, target),
            None => Ok(()),
        }
    }

    fn put_back(&mut self) -> Outcome<()> {
        let (before, after) = (self.before.clone(), self.after.clone());
        self.write_draft(before.as_ref())?;
        self.replace(after.as_ref(), before.as_ref())
    }

    /// A request that failed may still have done all of its work, or a part.
    fn mend(&mut self, fault: Fault) -> Fault {
        let is_whole = |staged: &Self| staged.holds(staged.before.as_ref(), 0).unwrap_or(false);
        // A rename does all or nothing, so any other content is someone else's.
        let is_foreign = |staged: &Self| {
            staged.draft.is_some() && staged.holds(staged.after.as_ref(), 0).is_ok_and(|is_ours| !is_ours)
        };
        if is_whole(self) || is_foreign(self) || self.put_back().is_ok() || fault.kind == ErrorKind::TimedOut {
            return fault;
        }
        let cause = format!("{}, and it could not be put back", io::Error::from(fault));
        Fault::worded(ErrorKind::Other, Error::new(ErrorCode::Io, cause, "Check it with `read`, and tell the user"))
    }
}

impl Staged for StagedChange {
    fn commit(&mut self) -> io::Result<Committed> {
        let (store, before, after) = (self.fs.store.clone(), self.before.clone(), self.after.clone());
        store.exclusively(&mut || {
            if !self.holds(before.as_ref(), self.version)? {
                return Err(ErrorKind::AlreadyExists.into());
            }
            self.replace(before.as_ref(), after.as_ref()).map_err(|fault| match self.mend(fault) {
                // That kind would be taken for a file that someone else has changed.
                fault if fault.kind == ErrorKind::AlreadyExists => Fault { kind: ErrorKind::Other, ..fault },
                fault => fault,
            })
        })?;
        Ok(Committed::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        if self.holds(self.after.as_ref(), 0).is_ok_and(|is_ours| !is_ours) {
            return Err(io::Error::other("someone else has changed it since"));
        }
        Ok(self.put_back()?)
    }
}

impl Drop for StagedChange {
    fn drop(&mut self) {
        self.discard_draft();
    }
}
