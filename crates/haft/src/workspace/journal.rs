//! What the file tools have changed since each checkpoint. Nothing is kept before the first.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use haft_base::{Error, ErrorCode, Result, quoted};
use haft_edit::FileChange;
use haft_fs::Content;

/// What an entry costs besides its content.
const ENTRY_BYTES: usize = 512;

pub struct Journal {
    /// Keeps one folder's marks from meaning something to another.
    id: u64,
    /// The number of the first of `spans`.
    first: u64,
    /// From each checkpoint to the next.
    spans: VecDeque<Span>,
}

/// Many changes as one: each file as it was first found, and as it was last left.
#[derive(Default)]
pub struct Span {
    pub files: BTreeMap<PathBuf, Entry>,
    /// The folders that were made or removed, as each was first found.
    pub folders: BTreeMap<PathBuf, Was>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Was {
    Absent,
    Present,
}

#[derive(Clone)]
pub struct Entry {
    pub change: FileChange,
    /// Someone else changed the file between two of the tools' changes.
    pub is_interrupted: bool,
    /// Whether the policy let its old content be seen.
    pub is_readable: bool,
}

impl Entry {
    fn bytes(&self) -> usize {
        ENTRY_BYTES
            + [&self.change.before, &self.change.after]
                .into_iter()
                .flatten()
                .map(Content::bytes)
                .map(<[u8]>::len)
                .sum::<usize>()
    }
}

impl Span {
    fn absorb(&mut self, mut later: Vec<Entry>, folders: impl IntoIterator<Item = (PathBuf, Was)>) {
        // A file that is moved twice comes from where it was first.
        for Entry { change, .. } in &mut later {
            let earlier = self.files.get(change.origin.as_ref().unwrap_or(&change.target.real));
            let origin = earlier.and_then(|entry| entry.change.origin.clone()).or(change.origin.take());
            change.origin = origin.filter(|origin| *origin != change.target.real && change.after.is_some());
        }
        for mut entry in later {
            if let Some(earlier) = self.files.remove(&entry.change.target.real) {
                self.bytes -= earlier.bytes();
                entry.is_interrupted |= earlier.is_interrupted || earlier.change.after != entry.change.before;
                entry.is_readable &= earlier.is_readable;
                entry.change.before = earlier.change.before;
            }
            self.bytes += entry.bytes();
            self.files.insert(entry.change.target.real.clone(), entry);
        }
        for (folder, was) in folders {
            self.bytes += ENTRY_BYTES;
            self.folders.entry(folder).or_insert(was);
        }
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self { id: fastrand::u64(..), first: 0, spans: VecDeque::new() }
    }
}

impl Journal {
    pub fn is_recording(&self) -> bool {
        !self.spans.is_empty()
    }

    pub fn checkpoint(&mut self) -> String {
        if self.spans.back().is_none_or(|span| span.bytes > 0) {
            self.spans.push_back(Span::default());
        }
        format!("{:x}-{}", self.id, self.first + self.spans.len() as u64 - 1)
    }

    /// Gives up the oldest checkpoints to stay within `max_bytes`.
    pub fn record(&mut self, entries: Vec<Entry>, folders: Vec<(PathBuf, Was)>, max_bytes: usize) {
        let Some(span) = self.spans.back_mut() else { return };
        span.absorb(entries, folders);
        let mut bytes = self.bytes();
        while bytes > max_bytes {
            bytes -= self.give_up_oldest();
        }
    }

    pub fn bytes(&self) -> usize {
        self.spans.iter().map(|span| span.bytes).sum()
    }

    /// Gives the bytes that this freed.
    pub fn give_up_oldest(&mut self) -> usize {
        let Some(oldest) = self.spans.pop_front() else { return 0 };
        self.first += 1;
        oldest.bytes
    }

    pub fn since(&self, mark: &str) -> Result<Span> {
        let number = mark.strip_prefix(&format!("{:x}-", self.id)).and_then(|number| number.parse::<u64>().ok());
        let Some(number) = number.filter(|number| *number < self.first + self.spans.len() as u64) else {
            return Err(Error::invalid_input(
                format!("{} is no checkpoint of this workspace and folder", quoted(mark)),
                "Pass what `checkpoint()` gave, with the same `context`",
            ));
        };
        let Some(skipped) = number.checked_sub(self.first) else {
            let cause = "The checkpoint has been given up, since the changes after it outgrew `limits.maxJournalBytes`";
            return Err(Error::new(ErrorCode::TooLarge, cause, "Use a later one"));
        };
        let mut all = Span::default();
        for span in self.spans.iter().skip(skipped as usize) {
            all.absorb(span.files.values().cloned().collect(), span.folders.clone());
        }
        all.files.retain(|_, entry| entry.change.before != entry.change.after);
        Ok(all)
    }
}
