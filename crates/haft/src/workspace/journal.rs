//! What the file tools have changed since each checkpoint. Nothing is recorded before the first checkpoint.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use haft_base::{Error, ErrorCode, Result, quoted};
use haft_edit::FileChange;
use haft_fs::Content;

/// The memory that an entry is taken to need besides its content.
const ENTRY_OVERHEAD_BYTES: usize = 512;

/// The checkpoints of one folder, and the changes between them.
pub(super) struct Journal {
    /// Part of every mark, so that another journal refuses this one's marks.
    id: u64,
    /// The number of the oldest checkpoint that is still kept.
    oldest_number: u64,
    /// For each checkpoint, the changes from there to the next one.
    change_sets: VecDeque<ChangeSet>,
}

/// Several changes merged into one: each file as it was before the first, and as it was after the last.
#[derive(Default)]
pub(super) struct ChangeSet {
    pub files: BTreeMap<PathBuf, JournalEntry>,
    /// The folders that were created or removed.
    pub folders: BTreeMap<PathBuf, FolderBefore>,
    bytes: usize,
}

/// Whether a folder existed before it was first changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FolderBefore {
    Absent,
    Present,
}

/// The change to one file.
#[derive(Clone)]
pub(super) struct JournalEntry {
    pub change: FileChange,
    /// Whether someone else changed the file between two of the tools' changes.
    pub has_external_change: bool,
    /// Whether the policy allowed its old content to be read, so that a diff may show it.
    pub is_readable: bool,
}

impl JournalEntry {
    fn bytes(&self) -> usize {
        let size = |content: &Option<Content>| content.as_ref().map_or(0, |content| content.bytes().len());
        ENTRY_OVERHEAD_BYTES + size(&self.change.before) + size(&self.change.after)
    }
}

impl ChangeSet {
    /// Adds changes that were made after those that the set holds.
    fn merge(&mut self, mut later: Vec<JournalEntry>, folders: impl IntoIterator<Item = (PathBuf, FolderBefore)>) {
        // A file that is moved twice is recorded as one move, from where it was first.
        for JournalEntry { change, .. } in &mut later {
            let earlier = self.files.get(change.origin.as_ref().unwrap_or(&change.target.real));
            let origin = earlier.and_then(|entry| entry.change.origin.clone()).or(change.origin.take());
            change.origin = origin.filter(|origin| *origin != change.target.real && change.after.is_some());
        }
        for mut entry in later {
            if let Some(earlier) = self.files.remove(&entry.change.target.real) {
                self.bytes -= earlier.bytes();
                entry.has_external_change |= earlier.has_external_change || earlier.change.after != entry.change.before;
                entry.is_readable &= earlier.is_readable;
                entry.change.before = earlier.change.before;
            }
            self.bytes += entry.bytes();
            self.files.insert(entry.change.target.real.clone(), entry);
        }
        for (folder, before) in folders {
            self.bytes += ENTRY_OVERHEAD_BYTES;
            self.folders.entry(folder).or_insert(before);
        }
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self { id: fastrand::u64(..), oldest_number: 0, change_sets: VecDeque::new() }
    }
}

impl Journal {
    /// Whether there is a checkpoint. Without one, [`Self::record`] does nothing.
    pub fn is_recording(&self) -> bool {
        !self.change_sets.is_empty()
    }

    /// Makes a checkpoint and returns its mark. If nothing has changed since the last one, that one is used again.
    pub fn checkpoint(&mut self) -> String {
        if self.change_sets.back().is_none_or(|latest| latest.bytes > 0) {
            self.change_sets.push_back(ChangeSet::default());
        }
        format!("{:x}-{}", self.id, self.next_number() - 1)
    }

    /// Records a change, then drops the oldest checkpoints to stay within `max_bytes`.
    pub fn record(&mut self, entries: Vec<JournalEntry>, folders: Vec<(PathBuf, FolderBefore)>, max_bytes: usize) {
        let Some(latest) = self.change_sets.back_mut() else { return };
        latest.merge(entries, folders);
        let mut bytes = self.bytes();
        while bytes > max_bytes {
            bytes -= self.drop_oldest_checkpoint();
        }
    }

    pub fn bytes(&self) -> usize {
        self.change_sets.iter().map(|changes| changes.bytes).sum()
    }

    /// Returns the number of bytes that were freed.
    pub fn drop_oldest_checkpoint(&mut self) -> usize {
        let Some(oldest) = self.change_sets.pop_front() else { return 0 };
        tracing::debug!(
            number = self.oldest_number,
            bytes = oldest.bytes,
            "the journal is full; dropping a checkpoint"
        );
        self.oldest_number += 1;
        oldest.bytes
    }

    /// All changes since the checkpoint `mark`. A file that has its old content again is left out.
    pub fn since(&self, mark: &str) -> Result<ChangeSet> {
        let number = mark.strip_prefix(&format!("{:x}-", self.id)).and_then(|number| number.parse::<u64>().ok());
        let Some(number) = number.filter(|number| *number < self.next_number()) else {
            let cause = format!("{} is no checkpoint of this workspace and folder", quoted(mark));
            let next = "Pass what `checkpoint()` gave, with the same `context`";
            return Err(Error::invalid_input(cause, next).with_reason("unknown-checkpoint"));
        };
        let Some(skipped) = number.checked_sub(self.oldest_number) else {
            let cause = "The checkpoint has been given up, since the changes after it outgrew `limits.maxJournalBytes`";
            return Err(Error::new(ErrorCode::TooLarge, cause, "Use a later one").with_reason("checkpoint-dropped"));
        };
        let mut merged = ChangeSet::default();
        for changes in self.change_sets.iter().skip(skipped as usize) {
            merged.merge(changes.files.values().cloned().collect(), changes.folders.clone());
        }
        merged.files.retain(|_, entry| entry.change.before != entry.change.after);
        Ok(merged)
    }

    fn next_number(&self) -> u64 {
        self.oldest_number + self.change_sets.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use haft_edit::Target;

    fn record(journal: &mut Journal, name: &str, before: &str, after: &str, max_bytes: usize) {
        let content = |text: &str| Some(Content::File { bytes: text.as_bytes().to_vec().into(), mode: None });
        let target = Target { shown: name.into(), real: name.into() };
        let change = FileChange { target, before: content(before), after: content(after), origin: None };
        let entry = JournalEntry { change, has_external_change: false, is_readable: true };
        journal.record(vec![entry], Vec::new(), max_bytes);
    }

    fn describe_since(journal: &Journal, mark: &str) -> std::result::Result<Vec<String>, ErrorCode> {
        let text = |content: &Option<Content>| String::from_utf8_lossy(content.as_ref().unwrap().bytes()).into_owned();
        let describe = |JournalEntry { change, has_external_change, .. }: &JournalEntry| {
            let external = if *has_external_change { " (external)" } else { "" };
            format!("{}: {} -> {}{external}", change.target.shown, text(&change.before), text(&change.after))
        };
        let changes = journal.since(mark).map_err(|error| error.code)?;
        Ok(changes.files.values().map(describe).collect())
    }

    #[test]
    fn changes_to_a_file_merge_and_one_that_was_taken_back_vanishes() {
        let mut journal = Journal::default();
        let first = journal.checkpoint();
        record(&mut journal, "a", "1", "2", usize::MAX);
        record(&mut journal, "b", "1", "2", usize::MAX);
        let second = journal.checkpoint();
        record(&mut journal, "a", "2", "3", usize::MAX);
        record(&mut journal, "b", "2", "1", usize::MAX);
        assert_eq!(describe_since(&journal, &first).unwrap(), ["a: 1 -> 3"]);
        assert_eq!(describe_since(&journal, &second).unwrap(), ["a: 2 -> 3", "b: 2 -> 1"]);
    }

    #[test]
    fn a_change_by_someone_else_between_two_changes_is_noticed() {
        let mut journal = Journal::default();
        let mark = journal.checkpoint();
        record(&mut journal, "a", "1", "2", usize::MAX);
        record(&mut journal, "a", "theirs", "3", usize::MAX);
        assert_eq!(describe_since(&journal, &mark).unwrap(), ["a: 1 -> 3 (external)"]);
    }

    #[test]
    fn a_full_journal_drops_its_oldest_checkpoint() {
        let max_bytes = ENTRY_OVERHEAD_BYTES + 2;
        let mut journal = Journal::default();
        let first = journal.checkpoint();
        record(&mut journal, "a", "1", "2", max_bytes);
        let second = journal.checkpoint();
        record(&mut journal, "b", "1", "2", max_bytes);
        assert_eq!(describe_since(&journal, &first), Err(ErrorCode::TooLarge));
        assert_eq!(describe_since(&journal, &second).unwrap(), ["b: 1 -> 2"]);
    }

    #[test]
    fn the_mark_of_another_journal_is_refused() {
        let mut journal = Journal::default();
        journal.checkpoint();
        assert_eq!(describe_since(&journal, &Journal::default().checkpoint()), Err(ErrorCode::InvalidInput));
    }
}
