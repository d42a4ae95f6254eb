//! The renames that put a draft at its path, and take it back.

use std::ffi::OsStr;
use std::io;

use rustix::fs::{self as sys, AtFlags, RenameFlags};
use rustix::io::Errno;

use super::Draft;
use super::draft::link_unnamed;
use super::open::Place;
use crate::local::staged::{Displaced, ensure_unchanged};
use crate::{Metadata, SpareName};

impl Draft {
    /// Fails with [`io::ErrorKind::AlreadyExists`] if something is at the path.
    pub fn take_free_path(&mut self) -> io::Result<()> {
        let place = &*self.place()?;
        // With no spare name, a kill has nothing to leave behind.
        if let Some(file) = self.unnamed_file() {
            return link_unnamed(file, place, &place.name);
        }
        let spare = self.spare()?;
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
        Ok(())
    }

    pub fn clear_path(&self) -> io::Result<()> {
        let place = self.place()?;
        Ok(place.remove(&place.name)?)
    }

    /// Moves what is at the path to the spare name.
    pub fn move_aside(&mut self, expected: &Metadata) -> io::Result<()> {
        let spare = self.spare()?;
        let place = &*self.place()?;
        ensure_unchanged(place.metadata(), expected)?;
        Ok(rename(place, &place.name, &spare, RenameFlags::empty())?)
    }

    pub fn swap_in(&mut self, expected: &Metadata) -> io::Result<Displaced> {
        let spare = self.spare()?;
        let place = &*self.place()?;
        ensure_unchanged(place.metadata(), expected)?;
        match rename(place, &spare, &place.name, RenameFlags::EXCHANGE) {
            Err(errno) if lacks_flags(errno) => return self.rename_over(place, &spare),
            result => result?,
        }
        // An exchange keeps what it displaced, so a save that slipped in after the look above is not lost.
        if let Err(changed) = ensure_unchanged(place.metadata_of(&spare), expected) {
            self.put_back()?;
            return Err(changed);
        }
        Ok(Displaced::Kept)
    }

    /// In a change to several files, a hard link keeps the old content for recovery.
    fn rename_over(&self, place: &Place, spare: &OsStr) -> io::Result<Displaced> {
        let link = self.recorded_name.as_ref().map(SpareName::link);
        let link =
            link.filter(|link| sys::linkat(&place.folder, &place.name, &place.folder, link, AtFlags::empty()).is_ok());
        let renamed = rename(place, spare, &place.name, RenameFlags::empty());
        if let Some(link) = link {
            if renamed.is_ok() && rename(place, &link, spare, RenameFlags::empty()).is_ok() {
                return Ok(Displaced::Kept);
            }
            let _ = place.remove(&link);
        }
        renamed?;
        Ok(Displaced::Gone)
    }

    /// Moves the old content back from the spare name. If even that fails, it stays there for the user.
    pub fn put_back(&mut self) -> io::Result<()> {
        self.spare()?;
        let spare = self.keep_spare();
        self.place()
            .and_then(|place| Ok(rename(&place, &spare, &place.name, RenameFlags::empty())?))
            .map_err(|error| io::Error::other(format!("{error}; the old content is beside it in {}", spare.display())))
    }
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
