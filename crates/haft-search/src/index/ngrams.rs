//! Turns text into keys. A key is the hash of an n-gram: four bytes of one line, or three bytes inside a word.
//!
//! Every n-gram gives a key in its case-folded form. An n-gram with an ASCII capital also gives a key as it stands, so
//! that a search for `PM_RESUME` need not open every file that has `pm_resume`.
//!
//! An n-gram is packed into a `u32`, with its first byte lowest, so that all four bytes can be tested at once.

/// The hash of an n-gram.
pub type Key = u32;

/// Multiplying a byte by this repeats it four times.
const EACH_BYTE: u32 = 0x0101_0101;
const TRIGRAM_MASK: u32 = 0xFF_FFFF;
const MAX_TABLE_BITS: u32 = 20;
/// How many values are checked for duplicates together: one for each bit of a `u64`.
const GROUP_SIZE: usize = 64;

/// Finds the keys of one text after another, and reuses its buffers.
#[derive(Default)]
pub struct KeyExtractor {
    duplicates: DuplicateFilter,
    ngrams: Vec<u32>,
    variants: Vec<u32>,
    folded: String,
}

impl KeyExtractor {
    /// The keys of `text`. A few of them may occur twice.
    pub fn keys(&mut self, text: &[u8]) -> Vec<Key> {
        let mut count = self.add_variants(text, 0);
        if !text.is_ascii() {
            let mut folded = std::mem::take(&mut self.folded);
            fold_lines(text, &mut folded);
            count = self.add_variants(folded.as_bytes(), count);
            self.folded = folded;
        }
        let mut keys = Vec::with_capacity(count);
        self.duplicates.reset(count * 2);
        self.variants[..count]
            .chunks(GROUP_SIZE)
            .for_each(|group| self.duplicates.add_new(group.len(), |at| group[at], &mut keys));
        keys.iter_mut().for_each(|key| *key = hash(*key));
        keys
    }

    /// Writes the folded, exact and three-byte forms of each n-gram into `variants`, from index `count` on. Returns the
    /// new count.
    fn add_variants(&mut self, text: &[u8], mut count: usize) -> usize {
        self.ngrams.clear();
        self.duplicates.reset(text.len() / 2);
        let mut rest = text;
        while let Some(bytes) = rest.first_chunk::<{ GROUP_SIZE + 3 }>() {
            self.duplicates.add_new(GROUP_SIZE, |at| pack(&bytes[at..at + 4]), &mut self.ngrams);
            rest = &rest[GROUP_SIZE..];
            // Padding repeats one byte, so it adds no new n-gram.
            while rest.first_chunk::<12>().is_some_and(|next| *next == [bytes[GROUP_SIZE - 1]; 12]) {
                rest = &rest[9..];
            }
        }
        self.ngrams.extend(rest.windows(4).map(pack));
        self.variants.resize(self.variants.len().max(count + self.ngrams.len() * 3 + 2), 0);
        let variants = &mut self.variants[..];
        // Each variant is written, and then overwritten unless it is wanted. A branch here would often be mispredicted.
        let mut offer = |variant: u32, is_wanted: bool| {
            variants[count] = variant;
            count += usize::from(is_wanted);
        };
        for &ngram in &self.ngrams {
            let lower = lower_case(ngram);
            let is_in_line = !has_line_feed(ngram);
            offer(lower, is_in_line);
            offer(ngram, is_in_line & (lower != ngram));
            offer(lower & TRIGRAM_MASK, is_in_word(lower));
        }
        if let Some(last) = text.last_chunk().map(pack_trigram) {
            offer(lower_case(last), is_in_word(last));
        }
        count
    }
}

/// Drops most repeats from a stream of values, by remembering the latest value for each hash.
#[derive(Default)]
struct DuplicateFilter(Vec<u32>);

impl DuplicateFilter {
    fn reset(&mut self, expected: usize) {
        self.0.clear();
        // No key is four line feeds.
        self.0.resize(expected.next_power_of_two().clamp(256, 1 << MAX_TABLE_BITS), EACH_BYTE * u32::from(b'\n'));
    }

    /// Appends the values that were not seen lately. It marks them first and copies them afterwards, so that no load
    /// has to wait for the one before it.
    #[inline(always)]
    fn add_new(&mut self, count: usize, value_at: impl Fn(usize) -> u32, out: &mut Vec<u32>) {
        let table = &mut self.0[..];
        let Some(mask) = table.len().checked_sub(1) else { return };
        let mut new = 0u64;
        for value in (0..count).rev().map(&value_at) {
            let at = (u64::from(value).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 44) as usize & mask;
            new = new * 2 + u64::from(std::mem::replace(&mut table[at], value) != value);
        }
        out.extend((0..new.count_ones()).map(|_| {
            let at = new.trailing_zeros() as usize;
            new &= new - 1;
            value_at(at % GROUP_SIZE)
        }));
    }
}

/// The keys that a text has if it holds `folded` in any case. `folded` must have been through [`fold`].
pub fn folded_keys(folded: &str) -> Vec<Key> {
    let trigrams = folded.as_bytes().windows(3).filter_map(<[u8]>::first_chunk).map(pack_trigram);
    ngrams_in_line(folded).chain(trigrams.filter(|&ngram| is_in_word(ngram))).map(hash).collect()
}

/// The further keys that a text has if it holds `exact` in just that case.
pub fn capital_keys(exact: &str) -> Vec<Key> {
    ngrams_in_line(exact).filter(|&ngram| lower_case(ngram) != ngram).map(hash).collect()
}

/// Maps all cases of a letter to one form. Both text and patterns go through it, so it need not agree with the regex
/// engine.
pub fn fold(character: char) -> char {
    fn only(mut characters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if characters.len() == 1 { characters.next() } else { None }
    }
    if character.is_ascii() {
        return character.to_ascii_lowercase();
    }
    let upper = only(character.to_uppercase()).unwrap_or(character);
    only(upper.to_lowercase()).unwrap_or(character)
}

/// The folded form of each stretch of text in which folding changes more than ASCII letters.
fn fold_lines(text: &[u8], folded: &mut String) {
    folded.clear();
    let mut rest = text;
    loop {
        let at = encoding_rs::Encoding::ascii_valid_up_to(rest);
        if at == rest.len() {
            return;
        }
        // An n-gram that touches a changed letter reaches at most three bytes into the ASCII on each side.
        let end = rest[at..].windows(3).position(<[u8]>::is_ascii).map_or(rest.len(), |length| at + length + 3);
        for chunk in rest[at.saturating_sub(3)..end].utf8_chunks() {
            if chunk.valid().chars().any(|character| !character.is_ascii() && fold(character) != character) {
                folded.extend(chunk.valid().chars().map(fold).chain(['\n']));
            }
        }
        if end == rest.len() {
            return;
        }
        rest = &rest[end - 3..];
    }
}

fn pack(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

fn pack_trigram(&[a, b, c]: &[u8; 3]) -> u32 {
    u32::from_le_bytes([a, b, c, 0])
}

fn ngrams_in_line(text: &str) -> impl Iterator<Item = u32> {
    text.as_bytes().windows(4).map(pack).filter(|&ngram| !has_line_feed(ngram))
}

fn has_line_feed(ngram: u32) -> bool {
    let zeroed = ngram ^ (EACH_BYTE * u32::from(b'\n'));
    zeroed.wrapping_sub(EACH_BYTE) & !zeroed & (EACH_BYTE * 0x80) != 0
}

/// The top bit of each byte that is ASCII and from `first` to `last`.
fn bytes_in_range(ngram: u32, first: u8, last: u8) -> u32 {
    let low = ngram & (EACH_BYTE * 0x7F);
    (low + EACH_BYTE * u32::from(0x80 - first))
        & !(low + EACH_BYTE * u32::from(0x7F - last))
        & !ngram
        & (EACH_BYTE * 0x80)
}

fn lower_case(ngram: u32) -> u32 {
    ngram | bytes_in_range(ngram, b'A', b'Z') >> 2
}

/// Whether the first three bytes are letters or parts of other scripts' characters.
fn is_in_word(ngram: u32) -> bool {
    (bytes_in_range(ngram | (EACH_BYTE * 0x20), b'a', b'z') | ngram) & 0x80_8080 == 0x80_8080
}

fn hash(ngram: u32) -> Key {
    let once = ngram.wrapping_mul(0x85EB_CA6B);
    (once ^ once >> 15).wrapping_mul(0xC2B2_AE35)
}
