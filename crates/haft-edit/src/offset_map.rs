//! Maps offsets in a folded text to offsets in its original, by listing the ranges that folding replaced.
//!
//! A file can have such a range on every line. So most are stored in about three bytes, as distances from the one
//! before.

use std::ops::Range;

/// One in this many substitutions is stored whole, for a binary search to start from.
const SUBSTITUTIONS_PER_CHECKPOINT: usize = 32;

/// A range of the original, and the range of the folded text that stands for it.
#[derive(Clone)]
pub(crate) struct Substitution {
    pub folded: Range<usize>,
    pub original: Range<usize>,
}

#[derive(Default)]
pub(crate) struct OffsetMap {
    /// The substitutions that are stored whole, each with the offset in `packed` of those that follow it.
    checkpoints: Vec<(Substitution, usize)>,
    /// For each other substitution, its distance from the one before and its two lengths, in LEB128.
    packed: Vec<u8>,
    count: usize,
    last_folded_end: usize,
}

impl OffsetMap {
    /// Substitutions must come in order, and the text between two must be the same in both forms.
    pub fn push(&mut self, substitution: Substitution) {
        let distance = substitution.folded.start - self.last_folded_end;
        self.last_folded_end = substitution.folded.end;
        if self.count.is_multiple_of(SUBSTITUTIONS_PER_CHECKPOINT) {
            self.checkpoints.push((substitution, self.packed.len()));
        } else {
            push_leb128(&mut self.packed, distance);
            push_leb128(&mut self.packed, substitution.folded.len());
            push_leb128(&mut self.packed, substitution.original.len());
        }
        self.count += 1;
    }

    /// The last substitution for which `is_passed` holds, and the one after it. `is_passed` must hold for a prefix of
    /// them.
    pub fn split_at(&self, is_passed: impl Fn(&Substitution) -> bool) -> (Option<Substitution>, Option<Substitution>) {
        let passed = self.checkpoints.partition_point(|(substitution, _)| is_passed(substitution));
        let next_checkpoint = self.checkpoints.get(passed);
        let mut last = None;
        if let Some((checkpoint, start)) = self.checkpoints[..passed].last() {
            let mut packed = &self.packed[*start..next_checkpoint.map_or(self.packed.len(), |(_, end)| *end)];
            let last = last.insert(checkpoint.clone());
            while !packed.is_empty() {
                let distance = take_leb128(&mut packed);
                let folded_length = take_leb128(&mut packed);
                let original_length = take_leb128(&mut packed);
                let folded = last.folded.end + distance;
                let original = last.original.end + distance;
                let next = Substitution {
                    folded: folded..folded + folded_length,
                    original: original..original + original_length,
                };
                if !is_passed(&next) {
                    return (Some(last.clone()), Some(next));
                }
                *last = next;
            }
        }
        (last, next_checkpoint.map(|(substitution, _)| substitution.clone()))
    }
}

fn push_leb128(packed: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        packed.push(number as u8 | 0x80);
        number >>= 7;
    }
    packed.push(number as u8);
}

fn take_leb128(packed: &mut &[u8]) -> usize {
    let length = 1 + packed.iter().take_while(|byte| **byte >= 0x80).count();
    let (bytes, rest) = packed.split_at(length);
    *packed = rest;
    bytes.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F))
}
