//! The keys of a text: runs of four bytes, and of three inside words, none of which spans lines.
//!
//! Every run is a key in its case-folded form. One with an ASCII capital is also a key as it stands, so that a search
//! for `PM_RESUME` need not open every file that has `pm_resume`.

/// A well-mixed hash of a run.
pub type Key = u32;

const ONES: u32 = 0x0101_0101;
const SHORT: u32 = 0xFF_FFFF;
const MAX_TABLE_BITS: u32 = 20;
/// Values that are looked up together: one for each bit of a word.
const GROUP: usize = 64;

/// Finds the keys of text after text.
#[derive(Default)]
pub struct Extractor {
    seen: Seen,
    runs: Vec<u32>,
    variants: Vec<u32>,
    folded: String,
}

impl Extractor {
    /// A few keys may come twice.
    pub fn keys(&mut self, text: &[u8]) -> Vec<Key> {
        let mut count = self.add_variants(text, 0);
        if !text.is_ascii() {
            let mut folded = std::mem::take(&mut self.folded);
            fold_lines(text, &mut folded);
            count = self.add_variants(folded.as_bytes(), count);
            self.folded = folded;
        }
        let mut keys = Vec::with_capacity(count);
        self.seen.reset(count * 2);
        self.variants[..count]
            .chunks(GROUP)
            .for_each(|group| self.seen.add_new(group.len(), |at| group[at], &mut keys));
        keys.iter_mut().for_each(|key| *key = mix(*key));
        keys
    }

    fn add_variants(&mut self, text: &[u8], mut count: usize) -> usize {
        self.runs.clear();
        self.seen.reset(text.len() / 2);
        let mut rest = text;
        while let Some(bytes) = rest.first_chunk::<{ GROUP + 3 }>() {
            self.seen.add_new(GROUP, |at| run(&bytes[at..at + 4]), &mut self.runs);
            rest = &rest[GROUP..];
            // Padding has one run, over and over.
            while rest.first_chunk::<12>().is_some_and(|next| *next == [bytes[GROUP - 1]; 12]) {
                rest = &rest[9..];
            }
        }
        self.runs.extend(rest.windows(4).map(run));
        self.variants.resize(self.variants.len().max(count + self.runs.len() * 3 + 2), 0);
        let variants = &mut self.variants[..];
        // Each is written, and kept only if it counts: a branch here would often be mispredicted.
        let mut offer = |variant: u32, counts: bool| {
            variants[count] = variant;
            count += usize::from(counts);
        };
        for &run in &self.runs {
            let (lower, is_in_line) = (lower_case(run), !has_line_feed(run));
            offer(lower, is_in_line);
            offer(run, is_in_line & (lower != run));
            offer(lower & SHORT, is_in_word(lower));
        }
        if let Some(last) = text.last_chunk().map(short_run) {
            offer(lower_case(last), is_in_word(last));
        }
        count
    }
}

/// Drops most repeats from a stream of values, by remembering the latest value for each hash.
#[derive(Default)]
struct Seen(Vec<u32>);

impl Seen {
    fn reset(&mut self, expected: usize) {
        self.0.clear();
        // No key is four line feeds.
        self.0.resize(expected.next_power_of_two().clamp(256, 1 << MAX_TABLE_BITS), ONES * u32::from(b'\n'));
    }

    /// Marks first and copies afterwards, so that no load has to wait for the one before it.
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
            value_at(at % GROUP)
        }));
    }
}

/// The keys of any text that holds `folded` in any case. It has been through [`fold`].
pub fn folded_keys(folded: &str) -> Vec<Key> {
    let short = folded.as_bytes().windows(3).filter_map(<[u8]>::first_chunk).map(short_run);
    runs_in_line(folded).chain(short.filter(|&run| is_in_word(run))).map(mix).collect()
}

/// The further keys of any text that holds `exact` as it stands.
pub fn capital_keys(exact: &str) -> Vec<Key> {
    runs_in_line(exact).filter(|&run| lower_case(run) != run).map(mix).collect()
}

/// One form for a letter's cases. Text and patterns both go through it, so it need not agree with the regex engine.
pub fn fold(character: char) -> char {
    fn only(mut characters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        (characters.len() == 1).then(|| characters.next()).flatten()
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
        // A run that touches a changed letter reaches at most three bytes into the ASCII on each side.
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

fn run(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

fn short_run(&[a, b, c]: &[u8; 3]) -> u32 {
    u32::from_le_bytes([a, b, c, 0])
}

fn runs_in_line(text: &str) -> impl Iterator<Item = u32> {
    text.as_bytes().windows(4).map(run).filter(|&run| !has_line_feed(run))
}

fn has_line_feed(run: u32) -> bool {
    let zeroed = run ^ (ONES * u32::from(b'\n'));
    zeroed.wrapping_sub(ONES) & !zeroed & (ONES * 0x80) != 0
}

/// The top bit of each byte that is ASCII and from `first` to `last`.
fn between(run: u32, first: u8, last: u8) -> u32 {
    let low = run & (ONES * 0x7F);
    (low + ONES * u32::from(0x80 - first)) & !(low + ONES * u32::from(0x7F - last)) & !run & (ONES * 0x80)
}

fn lower_case(run: u32) -> u32 {
    run | between(run, b'A', b'Z') >> 2
}

/// Whether the first three bytes are letters or parts of other scripts' characters.
fn is_in_word(run: u32) -> bool {
    (between(run | (ONES * 0x20), b'a', b'z') | run) & 0x80_8080 == 0x80_8080
}

fn mix(run: u32) -> Key {
    let once = run.wrapping_mul(0x85EB_CA6B);
    (once ^ once >> 15).wrapping_mul(0xC2B2_AE35)
}
