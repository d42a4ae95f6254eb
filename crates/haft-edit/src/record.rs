//! The record of a change to several files, from which another process can take the change back after a kill.
//!
//! A change goes through these steps:
//!
//! 1. It creates the record, which it keeps locked, and then an empty marker folder beside it.
//! 2. It writes each file's new content under a temporary name, and then swaps each into place. The temporary name now
//!    holds the old content.
//! 3. It removes the marker. From here on the change counts as made.
//! 4. It removes the temporary files, and last the record.
//!
//! So a record that can be locked belongs to a process that has died. If the marker is still there the change is taken
//! back, and otherwise only the temporary files are removed.
//!
//! The record lies in the project, so that it outlives a container. Commands can write there too, so nothing in it is
//! trusted: each path must pass the policy, and content only ever comes from a temporary file of that very path.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_fs::{Change, Content, EntryKind, FileSystem, StagedChange};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::FileChange;

pub(crate) const FORMAT_VERSION: u32 = 1;
const PREFIX: &str = ".haft-";
const SUFFIX: &str = "-change.tmp";

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordContents {
    pub version: u32,
    pub files: Vec<RecordEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RecordEntry {
    /// Relative to the record's folder if it is in there, since a container may mount the project elsewhere.
    pub path: PathBuf,
    /// Hashes of the content. `None` stands for no file.
    pub before: Option<String>,
    pub after: Option<String>,
    /// How many of the folders above the path the change has to create.
    pub new_folders: usize,
    /// The path of the entry whose file was moved here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<PathBuf>,
}

/// Whether `name` is that of a change's record.
pub fn is_record_name(name: &OsStr) -> bool {
    change_id_in_name(name).is_some()
}

pub(crate) fn change_id_in_name(name: &OsStr) -> Option<u64> {
    u64::from_str_radix(name.to_str()?.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?, 16).ok()
}

pub(crate) fn marker_path(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{id:016x}-unfinished.tmp"))
}

pub(crate) fn hash_of(content: Option<&Content>) -> Option<String> {
    content.map(|content| format!("{:032x}", xxh3_128(content.bytes())))
}

/// The record of a change that this process is making. Dropping it removes it.
pub(crate) struct ChangeRecord<'a> {
    fs: &'a dyn FileSystem,
    /// Holds the lock.
    file: Box<dyn StagedChange>,
    /// `None` once the change counts as made.
    marker: Option<PathBuf>,
}

impl<'a> ChangeRecord<'a> {
    /// Writes the record and its marker. The change at each index must use [`haft_fs::TempName::numbered`] with `id`
    /// and that index.
    pub fn create(fs: &'a dyn FileSystem, folder: &Path, id: u64, changes: &[&FileChange]) -> io::Result<Self> {
        let is_folder = |path: &Path| fs.metadata(path).is_ok_and(|metadata| metadata.kind == EntryKind::Folder);
        let relative = |real: &Path| real.strip_prefix(folder).unwrap_or(real).to_owned();
        let entry = |FileChange { target, before, after, origin }: &FileChange| RecordEntry {
            path: relative(&target.real),
            moved_from: origin.as_deref().map(relative),
            before: hash_of(before.as_ref()),
            after: hash_of(after.as_ref()),
            new_folders: target.real.ancestors().skip(1).take_while(|path| !is_folder(path)).count(),
        };
        let contents = RecordContents { version: FORMAT_VERSION, files: changes.iter().copied().map(entry).collect() };
        let content = Content::File { bytes: Arc::new(serde_json::to_vec(&contents)?), mode: None };
        let path = folder.join(format!("{PREFIX}{id:016x}{SUFFIX}"));
        let mut file = fs.stage(Change {
            path: &path,
            before: None,
            after: Some(&content),
            attributes_from: None,
            temp_name: None,
        })?;
        file.commit()?;
        let mut record = Self { fs, file, marker: None };
        let marker = marker_path(folder, id);
        fs.create_folder(&marker)?;
        record.marker = Some(marker);
        Ok(record)
    }

    /// Call it when every file is in place, and before any temporary file is removed.
    pub fn mark_as_committed(&mut self) {
        if let Some(marker) = self.marker.take()
            && let Err(error) = self.fs.remove_empty_folder(&marker)
        {
            tracing::warn!(?marker, %error, "the marker of a finished change could not be removed");
        }
    }
}

impl Drop for ChangeRecord<'_> {
    fn drop(&mut self) {
        self.mark_as_committed();
        // Taking back the creation of a file removes it.
        if let Err(error) = self.file.roll_back() {
            tracing::warn!(%error, "the record of a finished change could not be removed");
        }
    }
}
