//! The renames that put a staged file at its path, and take it back.

use std::ffi::OsStr;
use std::io;

use rustix::fs::{self as sys, AtFlags, RenameFlags};
use rustix::io::Errno;

use super::StagedFile;
use super::open::PinnedPath;
use super::staged_file::link_unnamed;
use crate::local::log_failed_cleanup;
use crate::local::staged::{OldContent, ensure_unchanged};
use crate::{Metadata, TempName};

impl StagedFile {
    /// Puts the new content at the path. Fails with [`io::ErrorKind::AlreadyExists`] if something is there.
    pub fn create_at_path(&mut self) -> io::Result<()> {
        let pinned = &*self.pinned()?;
        // With no temporary name, a kill has nothing to leave behind.
        if let Some(file) = self.unnamed_file() {
            return link_unnamed(file, pinned, &pinned.name);
        }
        let temp_name = self.ensure_temp_name()?;
        match rename(pinned, &temp_name, &pinned.name, RenameFlags::NOREPLACE) {
            Err(errno) if are_flags_unsupported(errno) => {
                match sys::linkat(&pinned.folder, &temp_name, &pinned.folder, &pinned.name, AtFlags::empty()) {
                    // With no hard links either, the best that can be done is to check first and then rename.
                    Err(_) if pinned.metadata().is_err() => {
                        rename(pinned, &temp_name, &pinned.name, RenameFlags::empty())?
                    }
                    result => result?,
                }
            }
            result => result?,
        }
        Ok(())
    }

    pub fn remove_from_path(&self) -> io::Result<()> {
        let pinned = self.pinned()?;
        Ok(pinned.remove(&pinned.name)?)
    }

    /// Moves what is at the path to the temporary name.
    pub fn move_aside(&mut self, expected: &Metadata) -> io::Result<()> {
        let temp_name = self.ensure_temp_name()?;
        let pinned = &*self.pinned()?;
        ensure_unchanged(pinned.metadata(), expected)?;
        Ok(rename(pinned, &pinned.name, &temp_name, RenameFlags::empty())?)
    }

    /// Replaces the file at the path, if it still has the `expected` metadata.
    pub fn swap_in(&mut self, expected: &Metadata) -> io::Result<OldContent> {
        let temp_name = self.ensure_temp_name()?;
        let pinned = &*self.pinned()?;
        ensure_unchanged(pinned.metadata(), expected)?;
        match rename(pinned, &temp_name, &pinned.name, RenameFlags::EXCHANGE) {
            Err(errno) if are_flags_unsupported(errno) => return self.rename_over(pinned, &temp_name),
            result => result?,
        }
        // An exchange keeps the old file, so a save that came just after the check above is noticed and put back.
        if let Err(changed) = ensure_unchanged(pinned.metadata_of(&temp_name), expected) {
            self.restore_old_content()?;
            return Err(changed);
        }
        Ok(OldContent::Kept)
    }

    /// Replaces the file where two names cannot be exchanged. In a change to several files, a hard link keeps the old
    /// content for recovery.
    fn rename_over(&self, pinned: &PinnedPath, temp_name: &OsStr) -> io::Result<OldContent> {
        tracing::debug!(name = ?pinned.name, "this file system cannot exchange names, so a plain rename is used");
        let link = self.recorded_name.as_ref().map(TempName::link);
        let link = link
            .filter(|link| sys::linkat(&pinned.folder, &pinned.name, &pinned.folder, link, AtFlags::empty()).is_ok());
        let renamed = rename(pinned, temp_name, &pinned.name, RenameFlags::empty());
        if let Some(link) = link {
            if renamed.is_ok() && rename(pinned, &link, temp_name, RenameFlags::empty()).is_ok() {
                return Ok(OldContent::Kept);
            }
            log_failed_cleanup(&link, pinned.remove(&link).map_err(io::Error::from));
        }
        renamed?;
        Ok(OldContent::Gone)
    }

    /// Moves the old content back from the temporary name. If even that fails, it stays there for the user.
    pub fn restore_old_content(&mut self) -> io::Result<()> {
        self.ensure_temp_name()?;
        let temp_name = self.release_temp_name();
        self.pinned().and_then(|pinned| Ok(rename(&pinned, &temp_name, &pinned.name, RenameFlags::empty())?)).map_err(
            |error| io::Error::other(format!("{error}; the old content is beside it in {}", temp_name.display())),
        )
    }
}

/// NFS and some other file systems support no flags on a rename.
fn are_flags_unsupported(errno: Errno) -> bool {
    matches!(errno, Errno::INVAL | Errno::NOSYS | Errno::NOTSUP)
}

fn rename(pinned: &PinnedPath, from: &OsStr, to: &OsStr, flags: RenameFlags) -> rustix::io::Result<()> {
    if flags.is_empty() {
        return sys::renameat(&pinned.folder, from, &pinned.folder, to);
    }
    sys::renameat_with(&pinned.folder, from, &pinned.folder, to, flags)
}
