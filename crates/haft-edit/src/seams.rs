//! The places where a folded text and its original fall out of step.
//!
//! A file can have one on every line, so most are stored in about three bytes, as distances from the one before.

use std::ops::Range;

/// One in this many seams is stored whole, for a search to start from.
const SEAMS_PER_CHECKPOINT: usize = 32;

#[derive(Clone)]
pub struct Seam {
    pub folded: Range<usize>,
    pub original: Range<usize>,
}

#[derive(Default)]
pub struct Seams {
    /// Each with the offset in `packed` of the seams that follow it.
    checkpoints: Vec<(Seam, usize)>,
    /// For each other seam, its distance from the last one and its two lengths, in LEB128.
    packed: Vec<u8>,
    count: usize,
    last_folded_end: usize,
}

impl Seams {
    /// Seams must come in order, and the text between two must be the same in both forms.
    pub fn push(&mut self, seam: Seam) {
        let distance = seam.folded.start - self.last_folded_end;
        self.last_folded_end = seam.folded.end;
        if self.count.is_multiple_of(SEAMS_PER_CHECKPOINT) {
            self.checkpoints.push((seam, self.packed.len()));
        } else {
            for mut number in [distance, seam.folded.len(), seam.original.len()] {
                while number >= 0x80 {
                    self.packed.push(number as u8 | 0x80);
                    number >>= 7;
                }
                self.packed.push(number as u8);
            }
        }
        self.count += 1;
    }

    /// The last seam that `is_passed`, and the one after it. Passed seams must all come before the others.
    pub fn split_at(&self, is_passed: impl Fn(&Seam) -> bool) -> (Option<Seam>, Option<Seam>) {
        let passed = self.checkpoints.partition_point(|(seam, _)| is_passed(seam));
        let next_checkpoint = self.checkpoints.get(passed);
        let mut last = None;
        if let Some((checkpoint, start)) = self.checkpoints[..passed].last() {
            let mut packed = &self.packed[*start..next_checkpoint.map_or(self.packed.len(), |(_, end)| *end)];
            let last = last.insert(checkpoint.clone());
            while !packed.is_empty() {
                let [distance, folded_length, original_length] = [(); 3].map(|()| take_number(&mut packed));
                let (folded, original) = (last.folded.end + distance, last.original.end + distance);
                let next =
                    Seam { folded: folded..folded + folded_length, original: original..original + original_length };
                if !is_passed(&next) {
                    return (Some(last.clone()), Some(next));
                }
                *last = next;
            }
        }
        (last, next_checkpoint.map(|(seam, _)| seam.clone()))
    }
}

fn take_number(packed: &mut &[u8]) -> usize {
    let length = 1 + packed.iter().take_while(|byte| **byte >= 0x80).count();
    let (bytes, rest) = packed.split_at(length);
    *packed = rest;
    bytes.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F))
}
