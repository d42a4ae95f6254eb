//! What an agent keeps between conversations: its memory and its tasks.
//!
//! Both are plain files. Each change to one goes through [`Shelf::change`], which holds the file's lock, across
//! processes too, from the read until the new content is safely on disk.

mod json;
pub mod memory;
mod metadata;
pub mod tasks;

use std::sync::Arc;

use haft_base::{Cancel, Error, ErrorCode, Limits, Result, byte_size};
use haft_edit::{Target, Transaction};
use haft_fs::{Content, FileSystem, Kind, is_missing};

/// How often a change starts again because another process created the file first.
const ATTEMPTS: usize = 20;

pub struct Shelf<'a> {
    pub fs: &'a dyn FileSystem,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
    /// The most that a file may hold.
    pub max_bytes: usize,
}

impl Shelf<'_> {
    /// Needs no lock, since a change replaces the file in one step.
    pub fn read(&self, file: &Target) -> Result<Option<Vec<u8>>> {
        let failed = |error| Error::io(&error, &file.shown);
        let opened = match self.fs.metadata(&file.real) {
            Ok(metadata) if metadata.kind != Kind::File => return Err(not_a_file(file)),
            found => found.and_then(|metadata| Ok((self.fs.open(&file.real)?, metadata.size))),
        };
        match opened {
            Err(error) if is_missing(&error) => Ok(None),
            Err(error) => Err(failed(error)),
            Ok((opened, size)) => {
                opened.read_all(size, self.max_bytes).map_err(failed)?.map(Some).ok_or_else(|| self.too_large(file))
            }
        }
    }

    /// `change` gets the file's bytes and gives the new ones, where `None` is no file. It may be called again.
    pub fn change<T>(
        &self,
        file: &Target,
        change: impl Fn(Option<&[u8]>) -> Result<(Option<Vec<u8>>, T)>,
    ) -> Result<T> {
        let is_settled = |outcome: &Result<T>| !outcome.as_ref().is_err_and(|error| error.code == ErrorCode::Stale);
        (0..ATTEMPTS).map(|_| self.attempt(file, &change)).find(is_settled).unwrap_or_else(|| {
            Err(Error::new(ErrorCode::Conflict, format!("Something else keeps changing {}", file.shown), "Try again"))
        })
    }

    fn attempt<T>(&self, file: &Target, change: &impl Fn(Option<&[u8]>) -> Result<(Option<Vec<u8>>, T)>) -> Result<T> {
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
        let landed = transaction.commit(&[])?;
        for folder in landed.created_folders.iter().chain([&file.real]).filter_map(|entry| entry.parent()) {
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
