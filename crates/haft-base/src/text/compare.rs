//! Finds what really differs between two texts, so that all else can keep its bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::{common_ends, count_newlines, line_start};

/// After this time a comparison reports larger differences than it must. The result is still correct.
const TIME_LIMIT: Duration = Duration::from_secs(1);
/// With more tokens than this on each side, the patience algorithm is used.
const MAX_MYERS_TOKENS: usize = 1_000;
/// Blocks larger than this are not compared word by word.
const MAX_WORD_DIFF_BYTES: usize = 100_000;
/// A comparison takes about 150 bytes for each line. So many lines are compared all at once only if they are not much
/// shorter than lines of code, and otherwise a window at a time.
const MANY_LINES: usize = 200_000;
const SHORTEST_MEAN_LINE_BYTES: usize = 24;
/// Lines on each side. A window grows until the two sides are mostly alike in it.
const WINDOW_LINES: [usize; 4] = [256, 2_048, 16_384, MANY_LINES / 2];
/// After this many differences, the rest of a block is reported as one.
const MAX_DIFFERENCES: usize = 1_000_000;

/// A stretch of the old text, and the stretch of the new text that takes its place, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The bytes of the old text that are replaced. It is empty for an insertion.
    pub old: Range<usize>,
    /// The bytes of the new text that replace them. It is empty for a deletion.
    pub new: Range<usize>,
}

impl Difference {
    fn size(&self) -> usize {
        self.old.len() + self.new.len()
    }
}

/// The differences, in order and as small as single characters.
pub fn differences(old: &str, new: &str) -> Vec<Difference> {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut found = Vec::new();
    for block in line_differences(old, new) {
        for pair in pair_lines(old, new, block.clone()) {
            if found.len() >= MAX_DIFFERENCES {
                let rest = Difference { old: pair.old.start..block.old.end, new: pair.new.start..block.new.end };
                found.extend(trim_common_ends(old, new, rest));
                break;
            }
            let is_small = pair.size() <= MAX_WORD_DIFF_BYTES && Instant::now() < deadline;
            let parts = if is_small { compare_tokens(old, new, &pair, split_words, deadline) } else { vec![pair] };
            found.extend(parts.into_iter().filter_map(|part| trim_common_ends(old, new, part)));
        }
    }
    found
}

/// The differences, in order and made of whole lines, with at least one common line between two of them.
pub fn line_differences(old: &str, new: &str) -> Vec<Difference> {
    let deadline = Instant::now() + TIME_LIMIT;
    let (prefix, suffix) = common_ends(old, new);
    let start = line_start(old, prefix);
    let common_tail = old[old.len() - suffix..].split_once('\n').map_or(0, |(_, lines)| lines.len());
    let part = Difference { old: start..old.len() - common_tail, new: start..new.len() - common_tail };
    let line_count =
        count_newlines(old[part.old.clone()].as_bytes()) + count_newlines(new[part.new.clone()].as_bytes());
    if line_count <= MANY_LINES.max(part.size() / SHORTEST_MEAN_LINE_BYTES) {
        return compare_tokens(old, new, &part, split_lines, deadline);
    }
    compare_in_windows(old, new, part, deadline)
}

/// Compares a window of lines at a time, in constant memory besides the result. An inserted block that is longer than
/// the largest window is reported as a replacement.
fn compare_in_windows(old: &str, new: &str, mut rest: Difference, deadline: Instant) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut level = 0;
    loop {
        let (prefix, _) = common_ends(&old[rest.old.clone()], &new[rest.new.clone()]);
        let common_lines = line_start(&old[rest.old.clone()], prefix);
        rest.old.start += common_lines;
        rest.new.start += common_lines;
        if rest.old.is_empty() || rest.new.is_empty() || found.len() >= MAX_DIFFERENCES {
            push_merged(&mut found, rest);
            return found;
        }
        let line_count = WINDOW_LINES[level];
        let window =
            Difference { old: first_lines(old, &rest.old, line_count), new: first_lines(new, &rest.new, line_count) };
        // The smallest window is always quick, so it is compared exactly even after the deadline.
        let deadline = if level == 0 { Instant::now() + TIME_LIMIT } else { deadline };
        let mut blocks = compare_tokens(old, new, &window, split_lines, deadline);
        let is_alike = blocks.iter().map(Difference::size).sum::<usize>() * 4 <= window.size();
        if !is_alike && window != rest && level + 1 < WINDOW_LINES.len() {
            level += 1;
            continue;
        }
        if !is_alike && window != rest && Instant::now() >= deadline {
            push_merged(&mut found, rest);
            return found;
        }
        let mut end = (window.old.end, window.new.end);
        if is_alike && window != rest {
            level = 0;
            // A block at the window's end may only be there because the window ends.
            if let Some(last) = blocks.pop_if(|last| (last.old.end, last.new.end) == end) {
                end = (last.old.start, last.new.start);
            }
        }
        for block in blocks {
            push_merged(&mut found, block);
        }
        rest = Difference { old: end.0..rest.old.end, new: end.1..rest.new.end };
    }
}

fn first_lines(text: &str, range: &Range<usize>, count: usize) -> Range<usize> {
    let last_break = memchr::memchr_iter(b'\n', text[range.clone()].as_bytes()).nth(count - 1);
    range.start..last_break.map_or(range.end, |at| range.start + at + 1)
}

/// Joins the block to the last one if the two touch.
fn push_merged(blocks: &mut Vec<Difference>, block: Difference) {
    match blocks.last_mut() {
        _ if block.size() == 0 => {}
        Some(last) if last.old.end == block.old.start => {
            last.old.end = block.old.end;
            last.new.end = block.new.end;
        }
        _ => blocks.push(block),
    }
}

/// The steps that turn one list of lines into another.
pub fn line_ops(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    token_ops(old, new, Instant::now() + TIME_LIMIT)
}

fn token_ops(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffOp> {
    // Numbers compare faster than text.
    let mut ids = HashMap::with_capacity_and_hasher(old.len() + new.len(), foldhash::fast::RandomState::default());
    let old = token_ids(old, &mut ids);
    let new = token_ids(new, &mut ids);

    // A token that only one side has cannot be kept, and most changed lines are such. The search leaves them out.
    const IN_OLD: u8 = 1;
    const IN_NEW: u8 = 2;
    let mut sides = vec![0_u8; ids.len()];
    for &id in &old {
        sides[id as usize] |= IN_OLD;
    }
    for &id in &new {
        sides[id as usize] |= IN_NEW;
    }
    let indexes_and_ids_of_shared = |ids: &[u32]| -> (Vec<usize>, Vec<u32>) {
        ids.iter().copied().enumerate().filter(|&(_, id)| sides[id as usize] == IN_OLD | IN_NEW).unzip()
    };
    let (old_at, old_shared) = indexes_and_ids_of_shared(&old);
    let (new_at, new_shared) = indexes_and_ids_of_shared(&new);
    // Anchoring on the tokens that occur once splits a long search into many short ones, and is seldom less exact.
    let algorithm =
        if old_shared.len().min(new_shared.len()) > MAX_MYERS_TOKENS { Algorithm::Patience } else { Algorithm::Myers };
    let shared = capture_diff_slices_deadline(algorithm, &old_shared, &new_shared, Some(deadline));
    let kept = shared.iter().filter(|op| op.tag() == DiffTag::Equal).flat_map(|op| op.old_range().zip(op.new_range()));
    ops_around(kept.map(|(old, new)| (old_at[old], new_at[new])), (old.len(), new.len()))
}

/// A number for each token, equal for equal tokens. `ids` holds the numbers that are already given out.
fn token_ids<'a>(tokens: &[&'a str], ids: &mut HashMap<&'a str, u32, foldhash::fast::RandomState>) -> Vec<u32> {
    let id_of = |token: &&'a str| {
        let unused_id = ids.len() as u32;
        *ids.entry(*token).or_insert(unused_id)
    };
    tokens.iter().map(id_of).collect()
}

/// The steps that keep the given pairs of tokens and replace all between them.
fn ops_around(kept: impl Iterator<Item = (usize, usize)>, end: (usize, usize)) -> Vec<DiffOp> {
    let mut ops = Vec::new();
    let (mut old_index, mut new_index) = (0, 0);
    for (old, new) in kept.chain([end]) {
        if (old, new) != (old_index, new_index) {
            ops.push(DiffOp::Replace { old_index, old_len: old - old_index, new_index, new_len: new - new_index });
        }
        match ops.last_mut() {
            _ if (old, new) == end => {}
            Some(DiffOp::Equal { len, .. }) => *len += 1,
            _ => ops.push(DiffOp::Equal { old_index: old, new_index: new, len: 1 }),
        }
        old_index = old + 1;
        new_index = new + 1;
    }
    ops
}

fn split_lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Runs of ASCII letters and digits, and every other character alone.
fn split_words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let (word, after) = rest.split_at(run.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

/// The differences within `part`, made of the whole tokens that `split` gives.
fn compare_tokens(
    old: &str,
    new: &str,
    part: &Difference,
    split: fn(&str) -> Vec<&str>,
    deadline: Instant,
) -> Vec<Difference> {
    let (old, new) = (split(&old[part.old.clone()]), split(&new[part.new.clone()]));
    let (old_at, new_at) = (token_offsets(&old, part.old.start), token_offsets(&new, part.new.start));
    let ops = token_ops(&old, &new, deadline).into_iter().map(|op| op.as_tag_tuple());
    ops.filter(|(tag, ..)| *tag != DiffTag::Equal)
        .map(|(_, old, new)| Difference {
            old: old_at[old.start]..old_at[old.end],
            new: new_at[new.start]..new_at[new.end],
        })
        .collect()
}

/// Where each token starts, and where the last one ends.
fn token_offsets(tokens: &[&str], first: usize) -> Vec<usize> {
    let ends = tokens.iter().scan(first, |at, token| {
        *at += token.len();
        Some(*at)
    });
    std::iter::once(first).chain(ends).collect()
}

/// Splits a block into pairs of lines if both sides have as many, so that each line keeps its own ending. Otherwise the
/// block stays whole.
fn pair_lines(old: &str, new: &str, mut rest: Difference) -> impl Iterator<Item = Difference> {
    let (old_lines, new_lines) = (&old[rest.old.clone()], &new[rest.new.clone()]);
    let is_one_for_one = old_lines.split_inclusive('\n').count() == new_lines.split_inclusive('\n').count();
    if !is_one_for_one && old_lines.ends_with('\n') && new_lines.ends_with('\n') {
        // The last line break stays last, so that every new line falls among the lines that it replaces.
        rest.old.end -= 1;
        rest.new.end -= 1;
    }
    let lines_per_pair = if is_one_for_one { 1 } else { usize::MAX };
    std::iter::from_fn(move || {
        let pair = Difference {
            old: first_lines(old, &rest.old, lines_per_pair),
            new: first_lines(new, &rest.new, lines_per_pair),
        };
        rest.old.start = pair.old.end;
        rest.new.start = pair.new.end;
        (pair.size() > 0).then_some(pair)
    })
}

/// `part` without the start and the end that its sides share, or `None` if they are equal.
fn trim_common_ends(old: &str, new: &str, part: Difference) -> Option<Difference> {
    let (prefix, suffix) = common_ends(&old[part.old.clone()], &new[part.new.clone()]);
    let inner = |range: Range<usize>| range.start + prefix..range.end - suffix;
    let part = Difference { old: inner(part.old), new: inner(part.new) };
    if part.size() == 0 { None } else { Some(part) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Splice, apply_splices};

    #[test]
    fn windows_find_small_changes_and_long_insertions_among_many_short_lines() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut lines: Vec<_> = (0..300_000).map(|_| format!("{}\n", random.u8(..10))).collect();
        let old = lines.concat();
        lines[299_990] = "last\n".into();
        lines.drain(200_000..200_003);
        lines.insert(100_000, "inserted\n".repeat(1_000));
        lines[5] = "first\n".into();
        let new = lines.concat();

        let found = line_differences(&old, &new);
        let splice = |part: &Difference| Splice { range: part.old.clone(), text: new[part.new.clone()].into() };
        assert_eq!(apply_splices(&old, &found.iter().map(splice).collect::<Vec<_>>()), new);
        assert!(found.iter().map(Difference::size).sum::<usize>() < 9_100, "{found:?}");
    }
}
