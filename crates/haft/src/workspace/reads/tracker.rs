//! Records what the model learns of files: from `read`, from a search, and from its own commands.
//!
//! A search or a command is enough for an edit that quotes the file exactly, but never for replacing the file.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3Default;

use super::{EditableBecause, Knowledge, ReadState, fingerprint};
use haft_base::Limits;
use haft_base::text::page::Position;
use haft_fs::{EntryKind, FileSystem, Metadata, OpenFile, Prefetch};
use haft_policy::paths::PathPolicy;

/// How many files, and how many bytes in all, are hashed for one search or command. Other files need a `read`.
const MAX_LOCAL_FILES: usize = 1_000;
const MAX_LOCAL_BYTES: u64 = 128_000_000;
/// The same limits for a back end from which each file has to be downloaded.
const MAX_REMOTE_FILES: usize = 20;
const MAX_REMOTE_BYTES: u64 = 4_000_000;
const HASH_BUFFER_BYTES: u64 = 65_536;

/// Updates the read state of the agent that makes a call. If changes need no read, its methods do nothing.
#[derive(Clone, Copy)]
pub(crate) struct ReadTracker<'a> {
    pub(in crate::workspace) state: Option<&'a Mutex<ReadState>>,
    pub(in crate::workspace) fs: &'a dyn FileSystem,
    pub(in crate::workspace) policy: &'a PathPolicy,
    pub(in crate::workspace) limits: &'a Limits,
}

/// The files whose content the model knew when a command started.
#[must_use]
pub(crate) struct FilesBeforeCommand(Vec<PathBuf>);

/// The fingerprint of the content that a file has now.
struct HashedFile {
    real: PathBuf,
    fingerprint: u128,
    /// The metadata under which to cache the fingerprint. `None` if it is cached already, or if the content could
    /// change while the metadata stays the same.
    cache_key: Option<Metadata>,
}

impl ReadTracker<'_> {
    /// Records that the model has seen a file that holds `bytes`, from `start` up to `end` or else to the last line.
    pub fn record_read(&self, real: &Path, bytes: &[u8], start: Position, end: Option<Position>) {
        let Some(state) = self.state else { return };
        let fingerprint = fingerprint(bytes);
        state.lock().record_page(real, fingerprint, start, end);
    }

    /// Forgets what the model has read of a file, if it read other content than `bytes`.
    pub fn forget_stale_read(&self, real: &Path, bytes: &[u8]) {
        let Some(state) = self.state else { return };
        let mut state = state.lock();
        if state.coverage(real).is_some_and(|coverage| coverage.fingerprint != fingerprint(bytes)) {
            state.forget(real);
        }
    }

    /// Records that a search result shows lines of these files. The paths may lead through links.
    pub fn record_shown_lines<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) {
        let Some(state) = self.state else { return };
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.dedup();
        paths.truncate(self.max_files());

        // This machine's disk refuses a path with a link in it, so only the paths that fail there need resolving.
        let mut hashed = Vec::new();
        if self.fs.is_local_disk() {
            hashed = self.hash_readable_files(state, paths.iter().map(|path| path.to_path_buf()));
        }
        let done: HashSet<_> = hashed.iter().map(|file| file.real.as_path()).collect();
        let resolved = paths.iter().filter(|path| !done.contains(*path)).filter_map(|path| self.resolve(path));
        let hashed_through_links = self.hash_readable_files(state, resolved);

        for file in hashed.into_iter().chain(hashed_through_links) {
            let mut state = state.lock();
            if matches!(state.knowledge(&file.real, file.fingerprint), Knowledge::Unread | Knowledge::Stale) {
                state.allow_exact_edits(&file.real, file.fingerprint, EditableBecause::Shown);
            }
            file.cache_in(&mut state);
        }
    }

    /// Finds the files whose current content the model knows. Call it just before a foreground command starts.
    ///
    /// A file that someone else has already changed is left out, and so stays stale whatever the command does to it.
    pub fn files_before_command(&self, command: &str) -> FilesBeforeCommand {
        let Some(state) = self.state else { return FilesBeforeCommand(Vec::new()) };
        // Checking remote files takes round trips, so only those that the command names are checked.
        let is_named = |real: &Path| real.file_name().is_some_and(|name| command.contains(&*name.to_string_lossy()));
        let files = state.lock().most_recent(self.max_files(), |real| !self.fs.is_remote() || is_named(real));
        let mut known = Vec::new();
        for file in self.hash_files(state, &files) {
            let mut state = state.lock();
            if matches!(state.knowledge(&file.real, file.fingerprint), Knowledge::Read(_) | Knowledge::Editable(_)) {
                known.push(file.real.clone());
            }
            file.cache_in(&mut state);
        }
        FilesBeforeCommand(known)
    }

    /// Counts the changes to those files as the model's own. Call it as soon as the command has ended.
    pub fn record_command_changes(&self, FilesBeforeCommand(files): FilesBeforeCommand) {
        let Some(state) = self.state else { return };
        for real in &files {
            self.fs.forget_cached(real);
        }
        for file in self.hash_files(state, &files) {
            let mut state = state.lock();
            if matches!(state.knowledge(&file.real, file.fingerprint), Knowledge::Stale) {
                state.allow_exact_edits(&file.real, file.fingerprint, EditableBecause::Command);
            }
            file.cache_in(&mut state);
        }
    }

    fn max_files(&self) -> usize {
        if self.fs.is_remote() { MAX_REMOTE_FILES } else { MAX_LOCAL_FILES }
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.fs
            .resolve(path)
            .inspect_err(
                |error| tracing::debug!(path = %path.display(), kind = %error.kind(), "cannot resolve a search result"),
            )
            .ok()
    }

    fn hash_readable_files(&self, state: &Mutex<ReadState>, files: impl Iterator<Item = PathBuf>) -> Vec<HashedFile> {
        let readable: Vec<_> = files.filter(|real| self.policy.can_read(real)).collect();
        self.hash_files(state, &readable)
    }

    /// Leaves out the files that are gone, unreadable or too large to edit.
    fn hash_files(&self, state: &Mutex<ReadState>, files: &[PathBuf]) -> Vec<HashedFile> {
        let mut bytes_left = if self.fs.is_remote() { MAX_REMOTE_BYTES } else { MAX_LOCAL_BYTES };
        let mut hashed = Vec::new();
        let mut uncached = Vec::new();
        self.fs.prefetch(Prefetch::Metadata, files);
        for real in files {
            let Ok(metadata) = self.fs.metadata(real) else { continue };
            let is_editable = metadata.kind == EntryKind::File && metadata.size <= self.limits.max_edit_bytes as u64;
            if let Some(fingerprint) = state.lock().cached_fingerprint(real, &metadata) {
                hashed.push(HashedFile { real: real.clone(), fingerprint, cache_key: None });
            } else if is_editable && metadata.size <= bytes_left {
                bytes_left -= metadata.size;
                uncached.push(real.clone());
            }
        }
        if !uncached.is_empty() {
            self.fs.prefetch(Prefetch::Content, &uncached);
        }
        for real in &uncached {
            match self.hash_file(real) {
                Ok(file) => hashed.push(file),
                Err(error) => {
                    tracing::debug!(path = %real.display(), kind = %error.kind(), "cannot hash a file; it will need a read")
                }
            }
        }
        hashed
    }

    fn hash_file(&self, real: &Path) -> io::Result<HashedFile> {
        let file = self.fs.open(real)?;
        let metadata = file.metadata()?;
        // Another back end's times may be coarse or absent, so only its version number can reveal a change.
        let reveals_changes = if self.fs.is_local_disk() { !metadata.is_recent() } else { metadata.identity.0 != 0 };
        let fingerprint = streamed_fingerprint(&*file, metadata.size.min(self.limits.max_edit_bytes as u64))?;
        Ok(HashedFile { real: real.to_owned(), fingerprint, cache_key: reveals_changes.then_some(metadata) })
    }
}

impl HashedFile {
    fn cache_in(self, state: &mut ReadState) {
        if let Some(metadata) = self.cache_key {
            state.cache_fingerprint(&self.real, metadata, self.fingerprint);
        }
    }
}

/// The [`fingerprint`] of the file's first `size` bytes, computed in constant memory.
fn streamed_fingerprint(file: &dyn OpenFile, size: u64) -> io::Result<u128> {
    let mut hasher = Xxh3Default::new();
    for offset in (0..size).step_by(HASH_BUFFER_BYTES as usize) {
        hasher.update(&file.read_range(offset, HASH_BUFFER_BYTES.min(size - offset) as usize)?);
    }
    Ok(hasher.digest128())
}
