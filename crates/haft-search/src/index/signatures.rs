//! A Bloom filter for each piece of each file, stored so that one word answers for up to 64 of them.
//!
//! Filters of one size share blocks. A block has a row for each bit of a filter and a lane for each filter, so a key
//! is one row of each block. A filter is replaced by clearing its lane.

use std::collections::BTreeMap;

use super::grams::Key;
use super::need::Need;
use haft_base::Cancel;

/// With one bit set for a key, an absent key passes one time in three.
const BITS_PER_KEY: f32 = 2.55;
const MIN_ROWS: usize = 128;
/// A block is at least this wide, if that takes no more bytes than this.
const SMALL_BLOCK_BYTES: usize = 4096;

/// A filter's place: its block and lane.
#[derive(Clone, Copy)]
pub struct Slot(u32);

impl Slot {
    fn new(block: u32, lane: u32) -> Self {
        Self(block << 6 | lane)
    }

    fn parts(self) -> (usize, u32) {
        ((self.0 >> 6) as usize, self.0 & 63)
    }
}

pub struct Signatures<Owner> {
    blocks: Vec<Block>,
    /// By block and lane.
    owners: Vec<Box<[Owner]>>,
    /// By the number of rows.
    sizes: BTreeMap<u32, Size>,
    bytes: usize,
}

#[derive(Default)]
struct Size {
    lanes: usize,
    free: Vec<Slot>,
}

struct Block {
    words: Box<[u64]>,
    rows: u32,
    /// A power of two.
    lanes: u32,
    used: u64,
}

impl Block {
    /// The first bit of the key's row.
    fn row(&self, key: Key) -> usize {
        ((u64::from(key) * u64::from(self.rows)) >> 32) as usize * self.lanes as usize
    }
}

impl<Owner> Default for Signatures<Owner> {
    fn default() -> Self {
        Self { blocks: Vec::new(), owners: Vec::new(), sizes: BTreeMap::new(), bytes: 0 }
    }
}

impl<Owner: Copy + Default> Signatures<Owner> {
    /// `None` if that would take the filters past `max_bytes`.
    pub fn insert(&mut self, keys: &[Key], owner: Owner, max_bytes: usize) -> Option<Slot> {
        let slot = self.free_slot(rows_for(keys.len()), max_bytes)?;
        let (at, lane) = slot.parts();
        self.owners[at][lane as usize] = owner;
        let block = &mut self.blocks[at];
        block.used |= 1 << lane;
        for &key in keys {
            let bit = block.row(key) + lane as usize;
            block.words[bit / 64] |= 1 << (bit % 64);
        }
        Some(slot)
    }

    pub fn remove(&mut self, slot: Slot) -> Owner {
        let (at, lane) = slot.parts();
        let block = &mut self.blocks[at];
        let in_every_row = (lane..64).step_by(block.lanes as usize).fold(0, |mask, bit| mask | 1u64 << bit);
        block.words.iter_mut().for_each(|word| *word &= !in_every_row);
        block.used &= !(1 << lane);
        self.sizes.entry(block.rows).or_default().free.push(slot);
        self.owners[at][lane as usize]
    }

    /// The owners of the filters that may meet the need.
    pub fn meeting(&self, need: &Need, cancel: &Cancel) -> Vec<Owner> {
        let mut alive: Vec<_> = self.blocks.iter().map(|block| block.used).enumerate().collect();
        self.narrow(need, &mut alive, cancel);
        let mut owners = Vec::new();
        for (at, mut lanes) in alive {
            while lanes != 0 {
                owners.push(self.owners[at][lanes.trailing_zeros() as usize]);
                lanes &= lanes - 1;
            }
        }
        owners
    }

    /// Takes a key through all blocks before the next, so that the processor can wait for many rows at once.
    fn narrow(&self, need: &Need, alive: &mut Vec<(usize, u64)>, cancel: &Cancel) {
        match need {
            Need::Key(key) => {
                for (at, lanes) in alive.iter_mut() {
                    let block = &self.blocks[*at];
                    let row = block.row(*key);
                    *lanes &= block.words[row / 64] >> (row % 64);
                }
            }
            Need::All(parts) => parts.iter().for_each(|part| self.narrow(part, alive, cancel)),
            Need::Any(options) => {
                let mut met = vec![0; self.blocks.len()];
                for option in options.iter().take_while(|_| !cancel.is_cancelled()) {
                    let mut rest = alive.clone();
                    self.narrow(option, &mut rest, cancel);
                    rest.into_iter().for_each(|(at, lanes)| met[at] |= lanes);
                }
                alive.iter_mut().for_each(|(at, lanes)| *lanes = met[*at]);
            }
        }
        alive.retain(|(_, lanes)| *lanes != 0);
    }

    fn free_slot(&mut self, rows: u32, max_bytes: usize) -> Option<Slot> {
        let size = self.sizes.entry(rows).or_default();
        if size.free.is_empty() {
            // Blocks widen as a size proves common, so that a rare one leaves few lanes empty.
            let lanes = 1 << (size.lanes / 4).max(SMALL_BLOCK_BYTES * 8 / rows as usize).clamp(1, 64).ilog2();
            let words = (rows as usize * lanes).div_ceil(64);
            let bytes = words * 8 + lanes * size_of::<Owner>() + size_of::<Block>();
            if self.bytes + bytes > max_bytes {
                return None;
            }
            (self.bytes, size.lanes) = (self.bytes + bytes, size.lanes + lanes);
            size.free.extend((0..lanes as u32).rev().map(|lane| Slot::new(self.blocks.len() as u32, lane)));
            self.blocks.push(Block { words: vec![0; words].into(), rows, lanes: lanes as u32, used: 0 });
            self.owners.push(vec![Owner::default(); lanes].into());
        }
        size.free.pop()
    }
}

/// The nearest of four sizes in each doubling.
fn rows_for(keys: usize) -> u32 {
    let wanted = ((keys as f32 * BITS_PER_KEY) as usize).max(MIN_ROWS);
    let step = 1 << (wanted.ilog2() - 2);
    ((wanted + step / 2) / step * step) as u32
}
