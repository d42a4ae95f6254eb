//! What the model has seen of each file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::edit::diff::LineDiff;
use crate::text::page::Position;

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
pub struct Reads(HashMap<PathBuf, Seen>);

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
    pub fn get(&self, real: &Path) -> Option<&Seen> {
        self.0.get(real)
    }

    pub fn set(&mut self, real: &Path, seen: Option<Seen>) {
        match seen {
            Some(seen) => self.0.insert(real.to_owned(), seen),
            None => self.0.remove(real),
        };
    }

    /// Pages of the same content add up; a page of other content starts afresh.
    pub fn record(&mut self, real: &Path, fingerprint: u128, start: Position, end: Option<Position>) {
        let point = |position: Position| (position.line.unsigned_abs(), position.column);
        let (start, end) = (point(start), end.map_or(END, point));
        let earlier = self.0.remove(real).filter(|seen| seen.fingerprint == fingerprint);
        let gaps = earlier.map_or(vec![(START, END)], |seen| seen.gaps).into_iter();
        let gaps =
            gaps.flat_map(|(from, to)| [(from, to.min(start)), (from.max(end), to)]).filter(|(from, to)| from < to);
        self.0.insert(real.to_owned(), Seen { fingerprint, gaps: gaps.collect() });
    }

    pub fn save(&self) -> SavedReads {
        let save = |(path, seen): (&PathBuf, &Seen)| SavedRead {
            path: path.to_string_lossy().into_owned(),
            hash: format!("{:032x}", seen.fingerprint),
            unseen: seen.gaps.iter().map(|&(start, end)| [start.0, start.1, end.0, end.1]).collect(),
        };
        let mut files: Vec<_> = self.0.iter().map(save).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        SavedReads { version: FORMAT_VERSION, files }
    }

    pub fn restore(saved: SavedReads) -> Result<Self, String> {
        let restore = |file: SavedRead| {
            let is_valid = file.unseen.as_flattened().iter().all(|number| (1..=END.0).contains(number));
            let fingerprint = u128::from_str_radix(&file.hash, 16).ok().filter(|_| is_valid)?;
            let gaps = file.unseen.into_iter().map(|[a, b, c, d]| ((a, b), (c, d))).collect();
            Some((PathBuf::from(file.path), Seen { fingerprint, gaps }))
        };
        let files: Option<_> = saved.files.into_iter().map(restore).collect();
        let files = files.filter(|_| saved.version == FORMAT_VERSION);
        files.map(Self).ok_or_else(|| "`readState` is not something that `readState()` gave".to_owned())
    }
}

/// What a workspace has read, as JSON. Store it as it is: its fields may change with `version`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReadState")]
pub struct SavedReads {
    version: u32,
    files: Vec<SavedRead>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct SavedRead {
    path: String,
    hash: String,
    unseen: Vec<[u64; 4]>,
}
