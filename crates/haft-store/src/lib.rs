//! What an agent keeps between conversations: its [`memory`] and its [`tasks`].
//!
//! Both are plain files. Each change to one goes through [`StateFile::change`]. That holds the file's lock, against
//! other processes too, from the read until the new content is safely on disk.

pub mod memory;
mod metadata;
mod raw_object;
mod task_list;
pub mod tasks;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use haft_base::{Cancel, Error, ErrorCode, Limits, Result, byte_size};
use haft_edit::{Target, Transaction};
use haft_fs::{Content, EntryKind, FileSystem, is_missing};

/// How often a change starts again because another process created the file first.
const MAX_ATTEMPTS: usize = 20;

pub use metadata::TaskMetadata;

/// Reads and changes a small file of stored state, such as one memory or the task list.
pub struct StateFile<'a> {
    /// Where the file is.
    pub fs: &'a dyn FileSystem,
    /// The limits of the call, such as the wait for a lock.
    pub limits: &'a Limits,
    /// Ends a wait, and stops a change that has not begun to be written.
    pub cancel: &'a Cancel,
    /// The most that a file may hold.
    pub max_bytes: usize,
}

impl StateFile<'_> {
    /// The file's bytes, or `None` if it does not exist. This needs no lock, since a change replaces the file in one
    /// step.
    pub fn read(&self, file: &Target) -> Result<Option<Vec<u8>>> {
        let io_error = |error| Error::io(&error, &file.shown);
        let metadata = match self.fs.metadata(&file.real) {
            Err(error) if is_missing(&error) => return Ok(None),
            metadata => metadata.map_err(io_error)?,
        };
        if metadata.kind != EntryKind::File {
            return Err(not_a_file(file));
        }
        let opened = match self.fs.open(&file.real) {
            Err(error) if is_missing(&error) => return Ok(None),
            opened => opened.map_err(io_error)?,
        };
        match opened.read_all(metadata.size, self.max_bytes).map_err(io_error)? {
            Some(bytes) => Ok(Some(bytes)),
            None => Err(self.too_large(file)),
        }
    }

    /// Changes the file under its lock. `change` gets the old bytes, and returns the new ones and a result; `None`
    /// stands for no file. It is called again if another process changed the file first, so it must have no other
    /// effect.
    pub fn change<T>(
        &self,
        file: &Target,
        change: impl Fn(Option<&[u8]>) -> Result<(Option<Vec<u8>>, T)>,
    ) -> Result<T> {
        for attempt in 1..=MAX_ATTEMPTS {
            match self.try_change(file, &change) {
                Err(error) if error.code == ErrorCode::Stale => {
                    tracing::debug!(path = ?file.real, attempt, "another process changed the file first");
                }
                outcome => return outcome,
            }
        }
        Err(Error::new(ErrorCode::Conflict, format!("Something else keeps changing {}", file.shown), "Try again"))
    }

    fn try_change<T>(
        &self,
        file: &Target,
        change: &impl Fn(Option<&[u8]>) -> Result<(Option<Vec<u8>>, T)>,
    ) -> Result<T> {
        let limits = Limits { max_edit_bytes: self.max_bytes, ..self.limits.clone() };
        let mut transaction = Transaction::begin(self.fs, &[file], &limits, self.cancel)
            .map_err(|error| if error.code == ErrorCode::TooLarge { self.too_large(file) } else { error })?;
        let before = transaction.get(file).before.clone();
        if let Some(Content::Link { .. }) = before {
            return Err(not_a_file(file));
        }
        let (after, outcome) = change(before.as_ref().map(Content::bytes))?;
        if after.as_ref().is_some_and(|bytes| bytes.len() > self.max_bytes) {
            return Err(self.too_large(file));
        }
        let mode = before.as_ref().and_then(Content::mode);
        transaction.set(file, after.map(|bytes| Content::File { bytes: Arc::new(bytes), mode }), None);
        transaction.ensure_writable()?;
        self.cancel.check()?;
        let report = transaction.commit(&[])?;
        for folder in report.created_folders.iter().chain([&file.real]).filter_map(|entry| entry.parent()) {
            self.fs.sync_folder(folder).map_err(|error| {
                let cause = format!("{} was changed, but the disk did not confirm it: {error}", file.shown);
                Error::new(ErrorCode::Io, cause, "Check the result before repeating the call, and tell the user")
            })?;
        }
        Ok(outcome)
    }

    fn too_large(&self, file: &Target) -> Error {
        let cause = format!("{} is, or would be, over the limit of {}", file.shown, byte_size(self.max_bytes as u64));
        Error::new(ErrorCode::TooLarge, cause, "Store less, or ask the user to clear it out")
    }
}

fn not_a_file(file: &Target) -> Error {
    Error::new(ErrorCode::NotAFile, format!("{} is not a regular file", file.shown), "Ask the user to move it away")
}
