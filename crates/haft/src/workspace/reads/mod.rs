//! What the model has seen of each file.

mod indirect;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use haft_base::text::page::Position;
use haft_edit::diff::LineDiff;
use haft_fs::Metadata;

const FORMAT_VERSION: u32 = 1;

/// A line and a column, both from 1.
type Point = (u64, u64);
const START: Point = (1, 1);
/// Past every line, and still exact as a JavaScript number.
const END: Point = (1 << 52, 1);

pub fn fingerprint(bytes: &[u8]) -> u128 {
    xxhash_rust::xxh3::xxh3_128(bytes)
}

/// The conversation and its sub-agents. What one has read licenses no change by another.
pub struct Readers {
    main: Arc<Mutex<Reads>>,
    sub_agents: Mutex<HashMap<String, Arc<Mutex<Reads>>>>,
}

impl Readers {
    pub fn new(main: Reads) -> Self {
        Self { main: Arc::new(Mutex::new(main)), sub_agents: Mutex::default() }
    }

    pub fn of(&self, sub_agent: Option<String>) -> Arc<Mutex<Reads>> {
        sub_agent.map_or_else(|| self.main.clone(), |id| self.sub_agents.lock().entry(id).or_default().clone())
    }

    pub fn forget(&self, sub_agent: Option<&str>) {
        match sub_agent {
            Some(id) => drop(self.sub_agents.lock().remove(id)),
            None => *self.main.lock() = Reads::default(),
        }
    }
}

#[derive(Default)]
pub struct Reads {
    files: HashMap<PathBuf, Record>,
    /// Counts the changes to records, to tell which are recent.
    uses: u64,
}

/// At least one of `seen` and `editable` is set.
#[derive(Default)]
struct Record {
    seen: Option<Seen>,
    /// The fingerprint of content that was not read, but that an exact edit may change.
    editable: Option<(u128, EditableBecause)>,
    /// Saves hashing the file again while its metadata stays the same.
    last_hashed: Option<(Metadata, u128)>,
    last_use: u64,
}

/// What the model knows of the content that a file has now.
pub enum Knowledge {
    /// `read` has shown all of it, or a part.
    Read(Seen),
    /// Enough for an edit that quotes the file exactly, and for nothing else.
    Editable(EditableBecause),
    /// The model knows only other content.
    Stale,
    Unread,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum EditableBecause {
    // A search has shown some of its lines, or a rename has changed some.
    Shown,
    // One of the model's own commands changed content that the model knew.
    Command,
    // The same, and the result of an edit has said so.
    ReportedCommand,
}

/// What `read` has shown of one version of a file.
#[derive(Clone)]
pub struct Seen {
    pub fingerprint: u128,
    /// The stretches not yet shown, in order, each up to but without its second point.
    gaps: Vec<(Point, Point)>,
}

impl Seen {
    pub fn whole(fingerprint: u128) -> Self {
        Self { fingerprint, gaps: Vec::new() }
    }

    pub fn first_unseen(&self) -> Option<Position> {
        self.gaps.first().map(|&((line, column), _)| Position { line: line as i64, column })
    }

    /// What is seen after the model's own change: it knows the lines that it wrote, and the gaps move with the text.
    pub fn after(&self, change: &LineDiff<'_>, fingerprint: u128) -> Self {
        let blocks: Vec<_> = change.blocks().collect();
        let moved = |(line, column): Point, is_gap_end: bool| {
            let index = line as usize - 1;
            let is_before =
                |old_start: usize| old_start < index || (old_start == index && !(is_gap_end && column == 1));
            match blocks[..blocks.partition_point(|block| is_before(block.old.start))].last() {
                None => (line, column),
                Some(_) if (line, column) == END => END,
                Some(block) if index >= block.old.end => ((index - block.old.end + block.new.end) as u64 + 1, column),
                Some(block) => (if is_gap_end { block.new.end } else { block.new.start } as u64 + 1, 1),
            }
        };
        let gaps = self.gaps.iter().map(|&(start, end)| (moved(start, false), moved(end, true)));
        Self { fingerprint, gaps: gaps.filter(|(start, end)| start < end).collect() }
    }
}

impl Reads {
    /// What `read` has shown of the file, whether or not it is still current.
    pub fn get(&self, real: &Path) -> Option<&Seen> {
        self.files.get(real)?.seen.as_ref()
    }

    /// Replaces all that is recorded of the file.
    pub fn set(&mut self, real: &Path, seen: Option<Seen>) {
        self.files.remove(real);
        if seen.is_some() {
            self.entry(real).seen = seen;
        }
    }

    /// What the model knows of the file, given the content that it has now.
    pub fn knowledge(&self, real: &Path, fingerprint: u128) -> Knowledge {
        match self.files.get(real) {
            None => Knowledge::Unread,
            Some(Record { seen: Some(seen), .. }) if seen.fingerprint == fingerprint => Knowledge::Read(seen.clone()),
            Some(Record { editable: Some((editable, reason)), .. }) if *editable == fingerprint => {
                Knowledge::Editable(*reason)
            }
            Some(_) => Knowledge::Stale,
        }
    }

    /// Allows exact edits of this content. An earlier read is kept, and counts again if its content comes back.
    pub fn allow_exact_edits(&mut self, real: &Path, fingerprint: u128, reason: EditableBecause) {
        self.entry(real).editable = Some((fingerprint, reason));
    }

    /// Pages of the same content add up; a page of other content starts afresh.
    pub fn record(&mut self, real: &Path, fingerprint: u128, start: Position, end: Option<Position>) {
        let point = |position: Position| (position.line.unsigned_abs(), position.column);
        let (start, end) = (point(start), end.map_or(END, point));
        let record = self.entry(real);
        let earlier = record.seen.take().filter(|seen| seen.fingerprint == fingerprint);
        let gaps = earlier.map_or(vec![(START, END)], |seen| seen.gaps).into_iter();
        let gaps =
            gaps.flat_map(|(from, to)| [(from, to.min(start)), (from.max(end), to)]).filter(|(from, to)| from < to);
        record.seen = Some(Seen { fingerprint, gaps: gaps.collect() });
        record.editable = None;
    }

    /// Up to `limit` of the recorded files: those that were read before those that were only searched, newest first.
    pub fn most_recent(&self, limit: usize, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.files.iter().filter(|(real, _)| is_wanted(real)).collect();
        files.sort_unstable_by_key(|(_, record)| Reverse((record.seen.is_some(), record.last_use)));
        files.into_iter().take(limit).map(|(real, _)| real.clone()).collect()
    }

    /// The fingerprint that the file had when it last had this metadata.
    pub fn cached_fingerprint(&self, real: &Path, metadata: &Metadata) -> Option<u128> {
        let (hashed_at, fingerprint) = self.files.get(real)?.last_hashed.as_ref()?;
        (hashed_at == metadata).then_some(*fingerprint)
    }

    pub fn cache_fingerprint(&mut self, real: &Path, metadata: Metadata, fingerprint: u128) {
        if let Some(record) = self.files.get_mut(real) {
            record.last_hashed = Some((metadata, fingerprint));
        }
    }

    /// Moves out the records of the files in `folder`.
    pub fn take_beneath(&mut self, folder: &Path) -> Self {
        Self { files: self.files.extract_if(|path, _| path.starts_with(folder)).collect(), uses: self.uses }
    }

    fn entry(&mut self, real: &Path) -> &mut Record {
        self.uses += 1;
        let record = self.files.entry(real.to_owned()).or_default();
        record.last_use = self.uses;
        record
    }

    pub fn save(&self) -> SavedReads {
        let mut saved = SavedReads { version: FORMAT_VERSION, files: Vec::new(), editable: Vec::new() };
        for (real, record) in self.files.iter().collect::<BTreeMap<_, _>>() {
            let path = real.to_string_lossy().into_owned();
            if let Some(Seen { fingerprint, gaps }) = &record.seen {
                let unseen = gaps.iter().map(|&(start, end)| [start.0, start.1, end.0, end.1]).collect();
                saved.files.push(SavedRead { path: path.clone(), hash: format!("{fingerprint:032x}"), unseen });
            }
            if let Some((fingerprint, reason)) = record.editable {
                saved.editable.push(SavedEditable { path, hash: format!("{fingerprint:032x}"), reason });
            }
        }
        saved
    }

    pub fn restore(saved: SavedReads) -> Result<Self, String> {
        let invalid = || "`readState` is not something that `readState()` gave".to_owned();
        let parse_hash = |hash: &str| u128::from_str_radix(hash, 16).map_err(|_| invalid());
        if saved.version != FORMAT_VERSION {
            return Err(invalid());
        }
        let mut reads = Self::default();
        for SavedRead { path, hash, unseen } in saved.files {
            if !unseen.as_flattened().iter().all(|number| (1..=END.0).contains(number)) {
                return Err(invalid());
            }
            let gaps = unseen.into_iter().map(|[a, b, c, d]| ((a, b), (c, d))).collect();
            reads.set(Path::new(&path), Some(Seen { fingerprint: parse_hash(&hash)?, gaps }));
        }
        for SavedEditable { path, hash, reason } in saved.editable {
            reads.allow_exact_edits(Path::new(&path), parse_hash(&hash)?, reason);
        }
        Ok(reads)
    }
}

/// What a workspace has read, as JSON. Store it as it is: its fields may change with `version`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReadState")]
pub struct SavedReads {
    version: u32,
    files: Vec<SavedRead>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    editable: Vec<SavedEditable>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct SavedRead {
    path: String,
    hash: String,
    unseen: Vec<[u64; 4]>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct SavedEditable {
    path: String,
    hash: String,
    reason: EditableBecause,
}
