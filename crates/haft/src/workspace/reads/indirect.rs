//! What the model learns of files other than by `read`: from a search, and from its own commands.
//!
//! Either is enough for an edit that quotes the file exactly, and never enough to replace the file.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3Default;

use super::{EditableBecause, Knowledge, Reads};
use crate::workspace::Call;
use haft_fs::{Kind, Metadata, Need, OpenFile};

/// The most files that are checked for one search or command, and their bytes together. The others need a `read`.
const MAX_FILES: usize = 1_000;
const MAX_HASHED_BYTES: u64 = 128_000_000;
/// The same where each file has to be downloaded.
const MAX_DISTANT_FILES: usize = 20;
const MAX_DISTANT_BYTES: u64 = 4_000_000;
const HASH_BUFFER_BYTES: u64 = 65_536;

/// The files whose content the model knew when a command started.
#[must_use]
pub struct FilesBeforeCommand(Vec<PathBuf>);

/// A file's content, as it was found just now.
struct Hashed {
    real: PathBuf,
    fingerprint: u128,
    /// `None` if the content could change while the metadata stays the same.
    metadata: Option<Metadata>,
}

impl Call<'_> {
    /// Notes that a result shows lines of these files. The paths may lead through links.
    pub fn record_shown_lines<'p>(&self, files: impl IntoIterator<Item = &'p Path>) {
        let Some(reads) = self.reads else { return };
        let mut files: Vec<_> = files.into_iter().collect();
        files.dedup();
        let readable =
            |paths: Vec<PathBuf>| paths.into_iter().filter(|path| self.policy.can_read(path)).collect::<Vec<_>>();
        let files: Vec<_> = files.into_iter().take(self.max_checked_files()).map(Path::to_owned).collect();
        // This machine's disk refuses a path with a link in it, so only the paths that fail there need resolving.
        let mut hashed =
            if self.fs.is_this_machine() { self.hash_files(reads, &readable(files.clone())) } else { Vec::new() };
        let found: HashSet<_> = hashed.iter().map(|file| &file.real).collect();
        let resolve = |path: &PathBuf| self.fs.resolve(path).ok();
        let others = readable(files.iter().filter(|path| !found.contains(path)).filter_map(resolve).collect());
        hashed.extend(self.hash_files(reads, &others));
        for file in hashed {
            let mut reads = reads.lock();
            if matches!(reads.knowledge(&file.real, file.fingerprint), Knowledge::Unread | Knowledge::Stale) {
                reads.allow_exact_edits(&file.real, file.fingerprint, EditableBecause::Shown);
            }
            file.cache_in(&mut reads);
        }
    }

    /// Call it just before a foreground command starts. A file that someone else has already changed is left out, and
    /// so stays stale whatever the command does to it.
    pub fn files_before_command(&self, command: &str) -> FilesBeforeCommand {
        let Some(reads) = self.reads else { return FilesBeforeCommand(Vec::new()) };
        // Checking distant files takes round trips, which most commands should not pay for.
        let is_named = |real: &Path| real.file_name().is_some_and(|name| command.contains(&*name.to_string_lossy()));
        let files = reads.lock().most_recent(self.max_checked_files(), |real| !self.fs.is_distant() || is_named(real));
        let mut known = Vec::new();
        for file in self.hash_files(reads, &files) {
            let mut reads = reads.lock();
            if matches!(reads.knowledge(&file.real, file.fingerprint), Knowledge::Read(_) | Knowledge::Editable(_)) {
                known.push(file.real.clone());
            }
            file.cache_in(&mut reads);
        }
        FilesBeforeCommand(known)
    }

    /// Call it as soon as that command has ended. What has changed in between counts as the model's own change.
    pub fn record_command_changes(&self, FilesBeforeCommand(files): FilesBeforeCommand) {
        let Some(reads) = self.reads else { return };
        files.iter().for_each(|real| self.fs.forget_cached(real));
        for file in self.hash_files(reads, &files) {
            let mut reads = reads.lock();
            if matches!(reads.knowledge(&file.real, file.fingerprint), Knowledge::Stale) {
                reads.allow_exact_edits(&file.real, file.fingerprint, EditableBecause::Command);
            }
            file.cache_in(&mut reads);
        }
    }

    fn max_checked_files(&self) -> usize {
        if self.fs.is_distant() { MAX_DISTANT_FILES } else { MAX_FILES }
    }

    /// Leaves out the files that are gone, unreadable or too large to edit.
    fn hash_files(&self, reads: &Mutex<Reads>, files: &[PathBuf]) -> Vec<Hashed> {
        let mut budget = if self.fs.is_distant() { MAX_DISTANT_BYTES } else { MAX_HASHED_BYTES };
        let mut hashed = Vec::new();
        let mut unknown = Vec::new();
        self.fs.expect(Need::Metadata, files);
        for real in files {
            let Ok(metadata) = self.fs.metadata(real) else { continue };
            let is_editable = metadata.kind == Kind::File && metadata.size <= self.limits.max_edit_bytes as u64;
            if let Some(fingerprint) = reads.lock().cached_fingerprint(real, &metadata) {
                hashed.push(Hashed { real: real.clone(), fingerprint, metadata: None });
            } else if is_editable && metadata.size <= budget {
                budget -= metadata.size;
                unknown.push(real.clone());
            }
        }
        if !unknown.is_empty() {
            self.fs.expect(Need::Content, &unknown);
        }
        hashed.extend(unknown.into_iter().filter_map(|real| self.hash_file(real).ok()));
        hashed
    }

    fn hash_file(&self, real: PathBuf) -> io::Result<Hashed> {
        let file = self.fs.open(&real)?;
        let metadata = file.metadata()?;
        // A store's times may be coarse or absent, so only its version counts.
        let shows_changes = if self.fs.is_this_machine() { !metadata.is_recent() } else { metadata.identity.0 != 0 };
        let fingerprint = streamed_fingerprint(&*file, metadata.size.min(self.limits.max_edit_bytes as u64))?;
        Ok(Hashed { real, fingerprint, metadata: shows_changes.then_some(metadata) })
    }
}

impl Hashed {
    fn cache_in(self, reads: &mut Reads) {
        if let Some(metadata) = self.metadata {
            reads.cache_fingerprint(&self.real, metadata, self.fingerprint);
        }
    }
}

/// [`super::fingerprint`] of the file's first `size` bytes, in constant memory.
fn streamed_fingerprint(file: &dyn OpenFile, size: u64) -> io::Result<u128> {
    let mut hasher = Xxh3Default::new();
    for offset in (0..size).step_by(HASH_BUFFER_BYTES as usize) {
        hasher.update(&file.read_range(offset, HASH_BUFFER_BYTES.min(size - offset) as usize)?);
    }
    Ok(hasher.digest128())
}
