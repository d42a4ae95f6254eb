//! Finds what really differs between two texts, so that all else can keep its bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::common_ends;

/// Past it a comparison gets coarser, and stays correct.
const TIME_LIMIT: Duration = Duration::from_secs(1);
/// Tokens on each side.
const LONG_SEARCH: usize = 1_000;
/// Blocks larger than this are not compared word by word.
const MAX_WORD_DIFF_BYTES: usize = 100_000;

/// A stretch of the old text, and the stretch of the new text that takes its place, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The differences, in order and as small as single characters.
pub fn differences(old: &str, new: &str) -> Vec<Difference> {
    let deadline = Instant::now() + TIME_LIMIT;
    let whole = Difference { old: 0..old.len(), new: 0..new.len() };
    let mut found = Vec::new();
    for block in compare(old, new, &whole, lines, deadline) {
        for pair in pair_lines(old, new, block) {
            let is_small = pair.old.len() + pair.new.len() <= MAX_WORD_DIFF_BYTES && Instant::now() < deadline;
            let parts = if is_small { compare(old, new, &pair, words, deadline) } else { vec![pair] };
            found.extend(parts.into_iter().filter_map(|part| trim(old, new, part)));
        }
    }
    found
}

/// The steps that turn one list of lines into another.
pub fn line_ops(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    token_ops(old, new, Instant::now() + TIME_LIMIT)
}

fn token_ops(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffOp> {
    // Numbers compare faster than text.
    let mut ids = HashMap::with_capacity_and_hasher(old.len() + new.len(), foldhash::fast::RandomState::default());
    let [old, new] = [old, new].map(|tokens| {
        let id_of = |token| {
            let fresh = ids.len() as u32;
            *ids.entry(token).or_insert(fresh)
        };
        tokens.iter().copied().map(id_of).collect::<Vec<_>>()
    });
    // A token that only one side has cannot be kept, and most changed lines are such. The search does without them.
    let mut sides = vec![0_u8; ids.len()];
    old.iter().for_each(|&id| sides[id as usize] |= 1);
    new.iter().for_each(|&id| sides[id as usize] |= 2);
    let [(old_at, old_shared), (new_at, new_shared)]: [(Vec<usize>, Vec<u32>); 2] =
        [&old, &new].map(|ids| ids.iter().copied().enumerate().filter(|&(_, id)| sides[id as usize] == 3).unzip());
    // Anchoring on the tokens that occur once splits a long search into many short ones, and is seldom less exact.
    let algorithm =
        if old_shared.len().min(new_shared.len()) > LONG_SEARCH { Algorithm::Patience } else { Algorithm::Myers };
    let shared = capture_diff_slices_deadline(algorithm, &old_shared, &new_shared, Some(deadline));
    let kept = shared.iter().filter(|op| op.tag() == DiffTag::Equal).flat_map(|op| op.old_range().zip(op.new_range()));
    ops_around(kept.map(|(old, new)| (old_at[old], new_at[new])), (old.len(), new.len()))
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
        (old_index, new_index) = (old + 1, new + 1);
    }
    ops
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Runs of ASCII letters and digits, and every other character alone.
fn words(text: &str) -> Vec<&str> {
    let mut rest = text;
    let next = || {
        let run = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let word;
        (word, rest) = rest.split_at(run.max(rest.chars().next()?.len_utf8()));
        Some(word)
    };
    std::iter::from_fn(next).collect()
}

fn compare(
    old: &str,
    new: &str,
    part: &Difference,
    split: fn(&str) -> Vec<&str>,
    deadline: Instant,
) -> Vec<Difference> {
    let (old, new) = (split(&old[part.old.clone()]), split(&new[part.new.clone()]));
    let (old_at, new_at) = (starts(&old, part.old.start), starts(&new, part.new.start));
    let ops = token_ops(&old, &new, deadline).into_iter().map(|op| op.as_tag_tuple());
    ops.filter(|(tag, ..)| *tag != DiffTag::Equal)
        .map(|(_, old, new)| Difference {
            old: old_at[old.start]..old_at[old.end],
            new: new_at[new.start]..new_at[new.end],
        })
        .collect()
}

/// Where each token starts, and where the last one ends.
fn starts(tokens: &[&str], first: usize) -> Vec<usize> {
    let ends = tokens.iter().scan(first, |at, token| {
        *at += token.len();
        Some(*at)
    });
    std::iter::once(first).chain(ends).collect()
}

/// Lines replaced one for one are compared one with one, so that each keeps its own ending.
fn pair_lines(old: &str, new: &str, block: Difference) -> Vec<Difference> {
    let (old, new) = (lines(&old[block.old.clone()]), lines(&new[block.new.clone()]));
    if old.len() != new.len() {
        // The last line break stays last, so that every new line falls among the lines that it replaces.
        let kept = usize::from([&old, &new].iter().all(|lines| lines.last().is_some_and(|line| line.ends_with('\n'))));
        return vec![Difference {
            old: block.old.start..block.old.end - kept,
            new: block.new.start..block.new.end - kept,
        }];
    }
    let (old, new) = (starts(&old, block.old.start), starts(&new, block.new.start));
    old.windows(2)
        .zip(new.windows(2))
        .map(|(old, new)| Difference { old: old[0]..old[1], new: new[0]..new[1] })
        .collect()
}

fn trim(old: &str, new: &str, part: Difference) -> Option<Difference> {
    let (prefix, suffix) = common_ends(&old[part.old.clone()], &new[part.new.clone()]);
    let inner = |range: Range<usize>| range.start + prefix..range.end - suffix;
    let part = Difference { old: inner(part.old), new: inner(part.new) };
    (!part.old.is_empty() || !part.new.is_empty()).then_some(part)
}
