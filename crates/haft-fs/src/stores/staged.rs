//! A change to one path of a store.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::file_system::metadata_of;
use super::{DEFAULT_MODE, Stat, StoreError, StoreFileSystem, StoreResult};
use crate::{Change, CommitMethod, Content, EntryKind, StagedChange};
use haft_base::{Error, ErrorCode};

pub(crate) struct StagedStoreChange {
    fs: StoreFileSystem,
    path: PathBuf,
    before: Option<Content>,
    /// A hash of the version that `before` had, or 0.
    version: u64,
    after: Option<Content>,
    /// A file beside `path` that holds `after`, and is renamed to `path` at commit.
    temp_file: Option<PathBuf>,
}

pub(crate) fn stage(fs: &StoreFileSystem, change: &Change<'_>) -> StoreResult<StagedStoreChange> {
    fs.ensure_parent_is_not_a_file(change.path)?;
    // Refuse now. At commit, the new copy of a moved file would already have been written.
    if change.after.is_none() && !fs.store.can_remove() {
        return Err(StoreError::new(
            ErrorKind::Unsupported,
            ErrorCode::Unsupported,
            "this file system cannot delete or move a file",
        ));
    }
    let mut staged = StagedStoreChange {
        fs: fs.clone(),
        path: change.path.into(),
        before: change.before.map(|(content, _)| content.clone()),
        version: change.before.map_or(0, |(_, metadata)| metadata.identity.0),
        after: change.after.cloned(),
        temp_file: None,
    };
    staged.write_temp_file(change.after)?;
    Ok(staged)
}

impl StagedStoreChange {
    fn write_temp_file(&mut self, content: Option<&Content>) -> StoreResult<()> {
        self.discard_temp_file();
        let Some(Content::File { bytes, mode }) = content.filter(|_| self.fs.properties.writes_by_rename) else {
            return Ok(());
        };
        // The name ends like the file's, for a store that goes by extensions.
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let end = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
        let temp_file = self.path.with_file_name(format!(".haft-{:016x}.{end}", fastrand::u64(..)));
        self.fs.store.write(self.temp_file.insert(temp_file.clone()), bytes, *mode)?;
        // If a renamed file would lack the old mode or owner, the file is written in place.
        let would_lose_mode =
            |mode: u32| mode != DEFAULT_MODE && self.fs.stat(&temp_file).is_ok_and(|stat| stat.mode != mode);
        // A file with other hard links is never written in place for its owner's sake: those may belong to a package
        // store.
        let would_change_owner = |old: Stat| {
            old.kind == EntryKind::File
                && old.hard_links == 1
                && !old.owner.is_empty()
                && self.fs.stat(&temp_file).is_ok_and(|new| new.owner != old.owner)
        };
        if mode.is_some_and(would_lose_mode)
            || (self.before.is_some() && self.fs.stat(&self.path).is_ok_and(would_change_owner))
        {
            tracing::debug!(path = ?self.path, "writing in place, to keep the file's mode or owner");
            self.discard_temp_file();
        }
        Ok(())
    }

    fn discard_temp_file(&mut self) {
        if let Some(temp_file) = self.temp_file.take()
            && let Err(error) = self.fs.store.remove(&temp_file, EntryKind::File)
        {
            tracing::debug!(path = ?temp_file, kind = %error.kind, "a temporary file could not be removed");
        }
    }

    /// Asks the store, not the cache, whether the path holds `content`. A `version` other than 0 is compared in place
    /// of the bytes.
    fn path_holds(&self, content: Option<&Content>, version: u64) -> StoreResult<bool> {
        self.fs.forget(&self.path);
        let stat = match self.fs.stat(&self.path) {
            Err(error) if error.is_missing() => return Ok(content.is_none()),
            stat => stat?,
        };
        Ok(match content {
            None => false,
            Some(Content::Link { target }) => stat.target.as_ref() == Some(target),
            Some(Content::File { .. }) if stat.kind != EntryKind::File => false,
            Some(Content::File { .. }) if version != 0 => metadata_of(&self.path, &stat).identity.0 == version,
            Some(Content::File { bytes, .. }) => self.fs.load(&self.path)?.bytes == *bytes,
        })
    }

    fn replace(&mut self, old: Option<&Content>, new: Option<&Content>) -> StoreResult<()> {
        let (store, path) = (&self.fs.store, &*self.path);
        self.fs.forget(path);
        if let Some(temp_file) = &self.temp_file {
            store.rename(temp_file, path)?;
            self.temp_file = None;
            return Ok(());
        }
        match (old, new) {
            (Some(Content::Link { .. }), _) | (Some(_), None | Some(Content::Link { .. })) => {
                store.remove(path, EntryKind::File)?
            }
            _ => {}
        }
        match new {
            Some(Content::File { bytes, mode }) => {
                // Only its owner may set a file's mode, even to what it is.
                let has_that_mode = self.fs.properties.writes_by_rename
                    && matches!(old, Some(Content::File { mode: old, .. }) if old == mode);
                store.write(path, bytes, mode.filter(|_| !has_that_mode))
            }
            Some(Content::Link { target }) => store.create_link(path, target),
            None => Ok(()),
        }
    }

    fn restore_old_content(&mut self) -> StoreResult<()> {
        let (before, after) = (self.before.clone(), self.after.clone());
        self.write_temp_file(before.as_ref())?;
        self.replace(after.as_ref(), before.as_ref())
    }

    /// Puts the old content back if need be, because a failed request may have done some or all of its work. Returns
    /// the error to report.
    fn recover_from_failure(&mut self, error: StoreError) -> StoreError {
        let is_unchanged = |staged: &Self| staged.path_holds(staged.before.as_ref(), 0).unwrap_or(false);
        // A rename does all or nothing, so any other content is someone else's.
        let has_foreign_content = |staged: &Self| {
            staged.temp_file.is_some() && staged.path_holds(staged.after.as_ref(), 0).is_ok_and(|is_ours| !is_ours)
        };
        if is_unchanged(self)
            || has_foreign_content(self)
            || self.restore_old_content().is_ok()
            || error.kind == ErrorKind::TimedOut
        {
            return error;
        }
        let cause = format!("{}, and it could not be put back", io::Error::from(error));
        StoreError::from_error(
            ErrorKind::Other,
            Error::new(ErrorCode::Io, cause, "Check it with `read`, and tell the user").with_reason("rollback-failed"),
        )
    }
}

impl StagedChange for StagedStoreChange {
    fn commit(&mut self) -> io::Result<CommitMethod> {
        let (store, before, after) = (self.fs.store.clone(), self.before.clone(), self.after.clone());
        store.exclusively(&mut || {
            if !self.path_holds(before.as_ref(), self.version)? {
                return Err(ErrorKind::AlreadyExists.into());
            }
            self.replace(before.as_ref(), after.as_ref()).map_err(|error| match self.recover_from_failure(error) {
                // The caller would read that kind as a change by someone else.
                error if error.kind == ErrorKind::AlreadyExists => StoreError { kind: ErrorKind::Other, ..error },
                error => error,
            })
        })?;
        Ok(CommitMethod::Atomically)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        if self.path_holds(self.after.as_ref(), 0).is_ok_and(|is_ours| !is_ours) {
            return Err(io::Error::other("someone else has changed it since"));
        }
        Ok(self.restore_old_content()?)
    }
}

impl Drop for StagedStoreChange {
    fn drop(&mut self) {
        self.discard_temp_file();
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use super::*;
    use crate::FileSystem;
    use crate::stores::MemoryStore;

    fn write(fs: &StoreFileSystem, text: &str) {
        fs.store.write(Path::new("/f"), &Arc::new(text.into()), None).unwrap();
    }

    fn read(fs: &StoreFileSystem) -> String {
        String::from_utf8(fs.load(Path::new("/f")).unwrap().bytes.to_vec()).unwrap()
    }

    /// A store whose one file holds `old`, and the staged change of that to `new`.
    fn staged_change() -> (StoreFileSystem, Box<dyn StagedChange>) {
        let fs = StoreFileSystem::new(Arc::new(MemoryStore::default()), u64::MAX);
        write(&fs, "old");
        let path = Path::new("/f");
        let content = |text: &str| Content::File { bytes: Arc::new(text.into()), mode: None };
        let change = Change {
            path,
            before: Some((&content("old"), &fs.metadata(path).unwrap())),
            after: Some(&content("new")),
            attributes_from: None,
            temp_name: None,
        };
        let staged = fs.stage(change).unwrap();
        (fs, staged)
    }

    #[test]
    fn a_change_shows_only_between_its_commit_and_its_rollback() {
        let (fs, mut staged) = staged_change();
        assert_eq!(read(&fs), "old");
        staged.commit().unwrap();
        assert_eq!(read(&fs), "new");
        staged.roll_back().unwrap();
        assert_eq!(read(&fs), "old");
    }

    #[test]
    fn neither_a_commit_nor_a_rollback_overwrites_what_someone_else_wrote() {
        let (fs, mut staged) = staged_change();
        write(&fs, "theirs");
        assert_eq!(staged.commit().unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(read(&fs), "theirs");

        let (fs, mut staged) = staged_change();
        staged.commit().unwrap();
        write(&fs, "theirs");
        assert!(staged.roll_back().is_err());
        assert_eq!(read(&fs), "theirs");
    }
}
