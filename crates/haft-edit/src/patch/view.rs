//! A file's lines in the form in which one pass compares them, and the search for a run of lines there.
//!
//! Nothing here is stored for each line, so a file of very short lines takes no more memory than any other.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use memchr::{memchr_iter, memmem};

use haft_base::text::{count_newlines, plain_punctuation};

/// The distance between the offsets whose line numbers are stored.
const BLOCK_BYTES: usize = 512;
/// For fewer runs, a search for each is faster than an index.
const MIN_INDEXED_RUNS: usize = 32;
/// A longer run is indexed by its first lines.
const MAX_KEY_LINES: usize = 32;
/// The index holds one start for every eight bytes of the file, or this many if that is more. Past that it is dropped.
const MIN_INDEX_CAPACITY: usize = 1 << 20;

/// What a comparison of lines overlooks. Each pass also overlooks what those before it do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pass {
    Exact,
    TrailingSpace,
    Indentation,
    Punctuation,
}

impl Pass {
    pub const ALL: [Self; 4] = [Self::Exact, Self::TrailingSpace, Self::Indentation, Self::Punctuation];

    fn normalize(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Punctuation if !line.is_ascii() => line.trim().chars().map(plain_punctuation).collect(),
            Self::Indentation | Self::Punctuation => line.trim().into(),
        }
    }

    /// Each line between two line breaks, so that a run of whole lines is found by one substring search.
    fn join<'a>(self, lines: impl Iterator<Item = &'a str>) -> String {
        let mut text = "\n".to_owned();
        for line in lines {
            text.push_str(&self.normalize(line));
            text.push('\n');
        }
        text
    }
}

/// A file's lines as one pass compares them. In `text`, every line has a line break before it and after it.
pub(crate) struct LineView {
    pass: Pass,
    pub text: String,
    /// The number of line breaks before each block of `text`, and last the number of all.
    breaks_before: Vec<usize>,
    /// The offsets at which each expected run may start, by the hash of its lines.
    run_starts: HashMap<u64, Vec<usize>>,
}

impl LineView {
    /// `file_text` ends with a line break. `expected` are the runs that will be searched for; others work too.
    pub fn new(file_text: &str, pass: Pass, expected: &[Vec<&str>]) -> Self {
        let text = match pass {
            Pass::Exact => ["\n", file_text].concat(),
            _ => pass.join(file_text.split_terminator('\n')),
        };
        let mut breaks_before = vec![0];
        for block in text.as_bytes().chunks(BLOCK_BYTES) {
            breaks_before.push(breaks_before[breaks_before.len() - 1] + count_newlines(block));
        }
        let run_starts = if expected.len() < MIN_INDEXED_RUNS { None } else { index_runs(&text, pass, expected) };
        Self { pass, text, breaks_before, run_starts: run_starts.unwrap_or_default() }
    }

    pub fn line_count(&self) -> usize {
        self.breaks_before[self.breaks_before.len() - 1] - 1
    }

    /// The offset of the break before a line, counted from 0. In the exact view that is the line's offset in the file.
    pub fn break_before(&self, line: usize) -> usize {
        let block = self.breaks_before.partition_point(|&breaks| breaks <= line) - 1;
        let start = (block * BLOCK_BYTES).min(self.text.len());
        let at = memchr_iter(b'\n', &self.text.as_bytes()[start..]).nth(line - self.breaks_before[block]);
        at.map_or(self.text.len(), |at| start + at)
    }

    /// The line that follows the break at `offset`.
    pub fn line_after(&self, offset: usize) -> usize {
        let block = offset / BLOCK_BYTES;
        self.breaks_before[block] + count_newlines(&self.text.as_bytes()[block * BLOCK_BYTES..offset])
    }

    /// The first line, from `from` on, at which the run starts.
    pub fn find(&self, run: &[&str], from: usize) -> Option<usize> {
        let needle = self.pass.join(run.iter().copied());
        let from = self.break_before(from);
        let found = match prefix_hashes(&needle).last().and_then(|hash| self.run_starts.get(&hash)) {
            Some(run_starts) => {
                let ahead = &run_starts[run_starts.partition_point(|&start| start < from)..];
                *ahead.iter().find(|&&start| self.text[start..].starts_with(&needle))?
            }
            None => from + memmem::find(&self.text.as_bytes()[from..], needle.as_bytes())?,
        };
        Some(self.line_after(found))
    }
}

/// The hashes of the first line, of the first two lines and so on, of a text that starts with a line break.
fn prefix_hashes(text: &str) -> impl Iterator<Item = u64> {
    text[1..].split_terminator('\n').take(MAX_KEY_LINES).scan(0, |hash, line| {
        *hash = FixedState::default().hash_one((*hash, line));
        Some(*hash)
    })
}

/// Finds all the runs in one pass over the text. Returns `None` if they occur so often that a plain search finds one
/// quickly.
fn index_runs(text: &str, pass: Pass, runs: &[Vec<&str>]) -> Option<HashMap<u64, Vec<usize>>> {
    let mut prefixes = HashSet::default();
    let mut run_starts = HashMap::<u64, Vec<usize>>::default();
    for run in runs {
        let hashes: Vec<_> = prefix_hashes(&pass.join(run.iter().copied())).collect();
        run_starts.extend(hashes.last().map(|&whole| (whole, Vec::new())));
        prefixes.extend(hashes);
    }
    let mut capacity_left = MIN_INDEX_CAPACITY.max(text.len() / 8);
    for offset in memchr_iter(b'\n', text.as_bytes()) {
        for hash in prefix_hashes(&text[offset..]).take_while(|hash| prefixes.contains(hash)) {
            if let Some(run_starts) = run_starts.get_mut(&hash) {
                capacity_left = capacity_left.checked_sub(1)?;
                run_starts.push(offset);
            }
        }
    }
    Some(run_starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_a_plain_search_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let lines: Vec<_> = (0..3_000).map(|_| ["a", " a", "b ", "", "é"][random.usize(..5)]).collect();
        let text = lines.join("\n") + "\n";
        let runs: Vec<_> = (0..100).map(|index| lines[index * 29..][..1 + index % 40].to_vec()).collect();
        for pass in Pass::ALL {
            let view = LineView::new(&text, pass, &runs);
            assert!(!view.run_starts.is_empty());
            assert_eq!(view.line_count(), lines.len());
            for (run, from) in runs.iter().flat_map(|run| [0, 1_000, 2_999, 3_000].map(|from| (run, from))) {
                let fits = |start: &usize| {
                    let found = lines.get(*start..*start + run.len());
                    found
                        .is_some_and(|found| found.iter().zip(run).all(|(a, b)| pass.normalize(a) == pass.normalize(b)))
                };
                assert_eq!(view.find(run, from), (from..lines.len()).find(fits));
            }
        }
    }
}
