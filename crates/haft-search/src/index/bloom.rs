//! A Bloom filter for each chunk of each file, stored so that one 64-bit word answers for up to 64 filters.
//!
//! Filters of the same size share a block. A block is a table of bits, with a column, called a lane, for each filter. A
//! key selects one row in each block, so one read tells which of the block's filters have that key. A filter is removed
//! by clearing its lane.

use std::collections::BTreeMap;

use super::ngrams::Key;
use super::query::NgramQuery;
use haft_base::Cancel;

/// Each key sets one bit. At this density, a filter wrongly reports an absent key one time in three.
const BITS_PER_KEY: f32 = 2.55;
const MIN_ROWS: usize = 128;
/// A new block has at least as many lanes as fit in this size, up to 64.
const SMALL_BLOCK_BYTES: usize = 4096;

/// A filter's block and lane.
#[derive(Clone, Copy)]
pub struct FilterId(u32);

impl FilterId {
    fn new(block: u32, lane: u32) -> Self {
        Self(block << 6 | lane)
    }

    fn block_and_lane(self) -> (usize, u32) {
        ((self.0 >> 6) as usize, self.0 & 63)
    }
}

/// A set of Bloom filters. Each has an `Owner`, which a query returns if the filter matches.
pub struct BloomFilters<Owner> {
    blocks: Vec<Block>,
    /// Indexed by block, and then by lane.
    owners: Vec<Box<[Owner]>>,
    /// Keyed by the number of rows.
    size_classes: BTreeMap<u32, SizeClass>,
    bytes: usize,
}

/// All the blocks that have the same number of rows.
#[derive(Default)]
struct SizeClass {
    lanes: usize,
    free: Vec<FilterId>,
}

struct Block {
    words: Box<[u64]>,
    rows: u32,
    /// A power of two.
    lanes: u32,
    /// One bit for each lane that holds a filter.
    used_lanes: u64,
}

impl Block {
    /// The first bit of the key's row.
    fn row_start(&self, key: Key) -> usize {
        ((u64::from(key) * u64::from(self.rows)) >> 32) as usize * self.lanes as usize
    }
}

impl<Owner> Default for BloomFilters<Owner> {
    fn default() -> Self {
        Self { blocks: Vec::new(), owners: Vec::new(), size_classes: BTreeMap::new(), bytes: 0 }
    }
}

impl<Owner: Copy + Default> BloomFilters<Owner> {
    /// Adds a filter with these keys. `None` if all filters together would then take more than `max_bytes`.
    pub fn insert(&mut self, keys: &[Key], owner: Owner, max_bytes: usize) -> Option<FilterId> {
        let id = self.allocate(rows_for(keys.len()), max_bytes)?;
        let (at, lane) = id.block_and_lane();
        self.owners[at][lane as usize] = owner;
        let block = &mut self.blocks[at];
        block.used_lanes |= 1 << lane;
        for &key in keys {
            let bit = block.row_start(key) + lane as usize;
            block.words[bit / 64] |= 1 << (bit % 64);
        }
        Some(id)
    }

    pub fn remove(&mut self, id: FilterId) -> Owner {
        let (at, lane) = id.block_and_lane();
        let block = &mut self.blocks[at];
        let in_every_row = (lane..64).step_by(block.lanes as usize).fold(0, |mask, bit| mask | 1u64 << bit);
        block.words.iter_mut().for_each(|word| *word &= !in_every_row);
        block.used_lanes &= !(1 << lane);
        self.size_classes.entry(block.rows).or_default().free.push(id);
        self.owners[at][lane as usize]
    }

    /// The owners of the filters that may satisfy the query.
    pub fn matching(&self, query: &NgramQuery, cancel: &Cancel) -> Vec<Owner> {
        let mut candidates: Vec<_> = self.blocks.iter().map(|block| block.used_lanes).enumerate().collect();
        self.narrow(query, &mut candidates, cancel);
        let mut owners = Vec::new();
        for (at, mut lanes) in candidates {
            while lanes != 0 {
                owners.push(self.owners[at][lanes.trailing_zeros() as usize]);
                lanes &= lanes - 1;
            }
        }
        owners
    }

    /// Removes the lanes that fail the query from `candidates`, a list of blocks with a mask of lanes for each.
    ///
    /// It tests one key in all blocks before the next key, so that the processor can load many rows at once.
    fn narrow(&self, query: &NgramQuery, candidates: &mut Vec<(usize, u64)>, cancel: &Cancel) {
        match query {
            NgramQuery::Key(key) => {
                for (at, lanes) in candidates.iter_mut() {
                    let block = &self.blocks[*at];
                    let row = block.row_start(*key);
                    *lanes &= block.words[row / 64] >> (row % 64);
                }
            }
            NgramQuery::All(parts) => parts.iter().for_each(|part| self.narrow(part, candidates, cancel)),
            NgramQuery::Any(options) => {
                let mut matching_lanes = vec![0; self.blocks.len()];
                for option in options {
                    if cancel.is_cancelled() {
                        break;
                    }
                    let mut remaining = candidates.clone();
                    self.narrow(option, &mut remaining, cancel);
                    for (at, lanes) in remaining {
                        matching_lanes[at] |= lanes;
                    }
                }
                for (at, lanes) in candidates.iter_mut() {
                    *lanes = matching_lanes[*at];
                }
            }
        }
        candidates.retain(|(_, lanes)| *lanes != 0);
    }

    fn allocate(&mut self, rows: u32, max_bytes: usize) -> Option<FilterId> {
        let size = self.size_classes.entry(rows).or_default();
        if size.free.is_empty() {
            // The more common a size is, the wider its new blocks are. A rare size then leaves few lanes empty.
            let wanted_lanes = (size.lanes / 4).max(SMALL_BLOCK_BYTES * 8 / rows as usize);
            let lanes = 1 << wanted_lanes.clamp(1, 64).ilog2();
            let words = (rows as usize * lanes).div_ceil(64);
            let bytes = words * 8 + lanes * size_of::<Owner>() + size_of::<Block>();
            if self.bytes + bytes > max_bytes {
                return None;
            }
            self.bytes += bytes;
            size.lanes += lanes;
            size.free.extend((0..lanes as u32).rev().map(|lane| FilterId::new(self.blocks.len() as u32, lane)));
            self.blocks.push(Block { words: vec![0; words].into(), rows, lanes: lanes as u32, used_lanes: 0 });
            self.owners.push(vec![Owner::default(); lanes].into());
        }
        size.free.pop()
    }
}

/// The size of a filter for this many keys, rounded to one of four sizes between two powers of two.
fn rows_for(keys: usize) -> u32 {
    let wanted = ((keys as f32 * BITS_PER_KEY) as usize).max(MIN_ROWS);
    let step = 1 << (wanted.ilog2() - 2);
    ((wanted + step / 2) / step * step) as u32
}
