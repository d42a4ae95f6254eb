//! What the model has seen of each file, which decides whether it may change the file.
//!
//! A [`ReadState`] holds the records of one agent in one folder. Tools add to it through a [`ReadTracker`], and the
//! change pipeline asks it for the model's [`Knowledge`] of a file. [`SavedReads`] is its stored form.

mod coverage;
mod saved;
mod tracker;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use coverage::ReadCoverage;
pub use saved::SavedReads;
pub(crate) use tracker::ReadTracker;

use haft_base::text::page::Position;
use haft_fs::Metadata;

/// The hash that identifies one version of a file's content.
pub(super) fn fingerprint(bytes: &[u8]) -> u128 {
    xxhash_rust::xxh3::xxh3_128(bytes)
}

/// The read states of the main conversation and of its sub-agents. What one has read allows no change by another.
pub(super) struct AgentReadStates {
    main: Arc<Mutex<ReadState>>,
    sub_agents: Mutex<HashMap<String, Arc<Mutex<ReadState>>>>,
}

impl AgentReadStates {
    pub fn new(main: ReadState) -> Self {
        Self { main: Arc::new(Mutex::new(main)), sub_agents: Mutex::default() }
    }

    /// The state of a sub-agent, or else of the main conversation.
    pub fn get_or_create(&self, sub_agent: Option<&str>) -> Arc<Mutex<ReadState>> {
        match sub_agent {
            Some(id) => self.sub_agents.lock().entry(id.to_owned()).or_default().clone(),
            None => self.main.clone(),
        }
    }

    /// Forgets what a sub-agent, or else the main conversation, has read.
    pub fn forget(&self, sub_agent: Option<&str>) {
        if let Some(id) = sub_agent {
            self.sub_agents.lock().remove(id);
        } else {
            *self.main.lock() = ReadState::default();
        }
    }
}

/// What one agent has seen of each file, by real path.
#[derive(Default)]
pub(super) struct ReadState {
    files: HashMap<PathBuf, FileRecord>,
    /// Counts the updates, to tell which records are recent.
    clock: u64,
}

/// At least one of `coverage` and `editable` is set.
#[derive(Default)]
struct FileRecord {
    coverage: Option<ReadCoverage>,
    editable: Option<EditableVersion>,
    /// Saves hashing the file again while its metadata stays the same.
    cached_fingerprint: Option<(Metadata, u128)>,
    last_updated: u64,
}

/// Content that was not read, but that an exact edit may change.
#[derive(Clone, Copy)]
struct EditableVersion {
    fingerprint: u128,
    reason: EditableBecause,
}

/// What the model knows of the content that a file has now.
pub(super) enum Knowledge {
    /// `read` has shown all of it, or a part.
    Read(ReadCoverage),
    /// Enough for an edit that quotes the file exactly, and for nothing else.
    Editable(EditableBecause),
    /// The model knows only other content.
    Stale,
    Unread,
}

// Why an exact edit may change content that `read` has not shown. A doc comment would enter the schema.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(super) enum EditableBecause {
    // A search has shown some of its lines, or a rename has changed some.
    Shown,
    // One of the model's own commands changed content that the model knew.
    Command,
    // The same, and the result of an edit has already told the model so.
    ReportedCommand,
}

impl ReadState {
    /// What `read` has shown of the file, even if the file has changed since.
    pub fn coverage(&self, real: &Path) -> Option<&ReadCoverage> {
        self.files.get(real)?.coverage.as_ref()
    }

    /// What the model knows of the file, given the fingerprint of the content that it has now.
    pub fn knowledge(&self, real: &Path, fingerprint: u128) -> Knowledge {
        let Some(record) = self.files.get(real) else { return Knowledge::Unread };
        match (&record.coverage, record.editable) {
            (Some(coverage), _) if coverage.fingerprint == fingerprint => Knowledge::Read(coverage.clone()),
            (_, Some(editable)) if editable.fingerprint == fingerprint => Knowledge::Editable(editable.reason),
            _ => Knowledge::Stale,
        }
    }

    pub fn forget(&mut self, real: &Path) {
        self.files.remove(real);
    }

    /// Replaces all that is recorded of the file.
    pub fn replace(&mut self, real: &Path, coverage: ReadCoverage) {
        self.forget(real);
        self.record_mut(real).coverage = Some(coverage);
    }

    /// Allows exact edits of this content. An earlier read is kept, and counts again if its content comes back.
    pub fn allow_exact_edits(&mut self, real: &Path, fingerprint: u128, reason: EditableBecause) {
        self.record_mut(real).editable = Some(EditableVersion { fingerprint, reason });
    }

    /// Moves the records of the files in `folder` into a state of their own.
    pub fn take_beneath(&mut self, folder: &Path) -> Self {
        Self { files: self.files.extract_if(|path, _| path.starts_with(folder)).collect(), clock: self.clock }
    }

    /// Records a page that `read` has shown. Pages of the same content add up, and one of other content starts anew.
    fn record_page(&mut self, real: &Path, fingerprint: u128, start: Position, end: Option<Position>) {
        let record = self.record_mut(real);
        let mut coverage = match record.coverage.take() {
            Some(earlier) if earlier.fingerprint == fingerprint => earlier,
            _ => ReadCoverage::nothing(fingerprint),
        };
        coverage.add_page(start, end);
        record.coverage = Some(coverage);
        record.editable = None;
    }

    /// Up to `limit` of the recorded files, newest first. Files that were read come before those only searched.
    fn most_recent(&self, limit: usize, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.files.iter().filter(|(real, _)| is_wanted(real)).collect();
        files.sort_unstable_by_key(|(_, record)| Reverse((record.coverage.is_some(), record.last_updated)));
        files.into_iter().take(limit).map(|(real, _)| real.clone()).collect()
    }

    /// The fingerprint that the file had when it last had this metadata.
    fn cached_fingerprint(&self, real: &Path, metadata: &Metadata) -> Option<u128> {
        let (cached_metadata, fingerprint) = self.files.get(real)?.cached_fingerprint.as_ref()?;
        (cached_metadata == metadata).then_some(*fingerprint)
    }

    fn cache_fingerprint(&mut self, real: &Path, metadata: Metadata, fingerprint: u128) {
        if let Some(record) = self.files.get_mut(real) {
            record.cached_fingerprint = Some((metadata, fingerprint));
        }
    }

    /// The file's record, which is created if need be and marked as the most recent.
    fn record_mut(&mut self, real: &Path) -> &mut FileRecord {
        self.clock += 1;
        let record = self.files.entry(real.to_owned()).or_default();
        record.last_updated = self.clock;
        record
    }
}
