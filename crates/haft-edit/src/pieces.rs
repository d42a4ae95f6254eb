//! Holds a file in small pieces, so that each of many consecutive edits costs only as much as the pieces that it may
//! match.
//!
//! Each edit has a few *keys*: lines of its `old_string`, without anything that a tolerant matcher ignores. The edit
//! can only match where all of its keys are. One pass finds the pieces that hold each key, and a piece is searched
//! again when it changes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use memchr::memmem;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};

use super::replace::Replacement;
use haft_base::text::{Document, Format, count_newlines, plain_punctuation};

const PIECE_BYTES: usize = 2_048;
/// With fewer edits or a smaller file, editing the whole file each time is as fast.
const MIN_INDEXED_EDITS: usize = 16;
const MIN_INDEXED_FILE_BYTES: usize = 16_384;
/// A larger piece, such as one very long line, is not searched for keys. Any edit may match there.
const MAX_INDEXED_BYTES: usize = 65_536;
/// These two bound the automaton's memory.
const KEYS_PER_EDIT: usize = 4;
const MAX_KEY_BYTES: usize = 128;

/// A run of consecutive pieces, which holds whole lines.
pub struct Region(Range<usize>);

/// A file's bytes, split into pieces of whole lines.
pub struct PieceTable {
    bom: Vec<u8>,
    format: Format,
    /// Each holds whole lines. Their number never changes, so one may become empty.
    pieces: Vec<Vec<u8>>,
    size: usize,
    index: Option<KeyIndex>,
}

struct KeyIndex {
    automaton: AhoCorasick,
    edits: Vec<IndexedEdit>,
    /// For each key, the pieces that hold it or once did.
    pieces_by_key: Vec<BTreeSet<u32>>,
    unindexed: BTreeSet<u32>,
    /// For each piece, a number of lines that it has at least.
    line_counts: Vec<usize>,
}

struct IndexedEdit {
    keys: Vec<usize>,
    line_count: usize,
}

impl PieceTable {
    /// Splits `bytes`, and indexes them for `replacements`. A small file, or one with few edits, stays one piece.
    pub fn new(bytes: &[u8], format: Format, replacements: &[Replacement<'_>]) -> Self {
        let (bom, body) = bytes.split_at(format.bom_length);
        let piece_count = body.len().div_ceil(PIECE_BYTES);
        let is_worthwhile = replacements.len() >= MIN_INDEXED_EDITS && body.len() >= MIN_INDEXED_FILE_BYTES;
        let index = if is_worthwhile { KeyIndex::new(replacements, piece_count) } else { None };
        let mut pieces = Self {
            bom: bom.to_vec(),
            format: Format { bom_length: 0, ..format },
            pieces: vec![Vec::new(); if index.is_some() { piece_count } else { 1 }],
            size: 0,
            index,
        };
        pieces.replace(pieces.whole(), body.to_vec());
        pieces
    }

    /// The format of any region's bytes.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The region of all the pieces.
    pub fn whole(&self) -> Region {
        Region(0..self.pieces.len())
    }

    /// The file's size in bytes, without its byte order mark.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The region's size in bytes.
    pub fn size_of(&self, Region(range): &Region) -> usize {
        self.pieces[range.clone()].iter().map(Vec::len).sum()
    }

    /// The region's bytes.
    pub fn bytes(&self, Region(range): &Region) -> Cow<'_, [u8]> {
        match &self.pieces[range.clone()] {
            [only] => only.into(),
            several => several.concat().into(),
        }
    }

    /// The whole file, with its byte order mark.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.pieces.insert(0, self.bom);
        self.pieces.concat()
    }

    /// Disjoint regions that hold every match of the replacement at index `edit`, with a line to spare on each side.
    /// `None` means that it may match anywhere.
    pub fn regions_for(&self, edit: usize) -> Option<Vec<Region>> {
        let index = self.index.as_ref()?;
        let IndexedEdit { keys, line_count } = &index.edits[edit];
        let rarest_key_pieces = keys.iter().map(|&key| &index.pieces_by_key[key]).min_by_key(|pieces| pieces.len())?;
        let mut regions: Vec<Range<usize>> = Vec::new();
        for piece in rarest_key_pieces.union(&index.unindexed).map(|&piece| piece as usize) {
            let mut start = piece - pieces_for_lines(index.line_counts[..piece].iter().rev(), *line_count);
            let end = piece + 1 + pieces_for_lines(index.line_counts[piece + 1..].iter(), *line_count);
            if let Some(earlier) = regions.pop_if(|earlier| earlier.end >= start) {
                start = earlier.start;
            }
            regions.push(start..end);
        }
        Some(regions.into_iter().map(Region).collect())
    }

    /// Puts `bytes` in the place of the region's content. Other regions stay valid.
    pub fn replace(&mut self, region: Region, bytes: Vec<u8>) {
        self.size = self.size - self.size_of(&region) + bytes.len();
        let Some(index) = &mut self.index else {
            self.pieces = vec![bytes];
            return;
        };
        let Region(mut range) = region;
        let line_break = self.format.charset.encode_char(self.format.line_break);
        let mut rest = &bytes[..];
        // The pieces at either end that have not changed need no new search.
        while range.len() > 1
            && let piece = &self.pieces[range.start]
            && piece.ends_with(&line_break)
            && let Some(after) = rest.strip_prefix(&piece[..])
        {
            rest = after;
            range.start += 1;
        }
        while range.len() > 1
            && let piece = &self.pieces[range.end - 1]
            && !piece.is_empty()
            && let Some(before) = rest.strip_suffix(&piece[..]).filter(|before| before.ends_with(&line_break))
        {
            rest = before;
            range.end -= 1;
        }
        for number in range.clone() {
            let (piece, after) = rest.split_at(end_of_line(rest, rest.len() / (range.end - number), &line_break));
            index.add(number, piece, self.format);
            self.pieces[number] = piece.to_vec();
            rest = after;
        }
    }
}

/// How many of the pieces it takes to have more than `wanted` lines.
fn pieces_for_lines<'a>(line_counts: impl Iterator<Item = &'a usize>, wanted: usize) -> usize {
    let mut lines = 0;
    let mut pieces = 0;
    for count in line_counts {
        if lines > wanted {
            break;
        }
        lines += count;
        pieces += 1;
    }
    pieces
}

/// The offset after the first line break at or after `offset`, or the end.
fn end_of_line(bytes: &[u8], offset: usize, line_break: &[u8]) -> usize {
    let mut breaks = memmem::find_iter(&bytes[offset..], line_break).map(|at| offset + at);
    breaks.find(|at| at % line_break.len() == 0).map_or(bytes.len(), |at| at + line_break.len())
}

impl KeyIndex {
    fn new(replacements: &[Replacement<'_>], piece_count: usize) -> Option<Self> {
        let mut keys = Vec::new();
        let mut numbers = HashMap::new();
        let mut number_of = |key: Vec<u8>| {
            *numbers.entry(key).or_insert_with_key(|key| {
                keys.push(key.clone());
                keys.len() - 1
            })
        };
        let indexed = |Replacement { old, .. }: &Replacement<'_>| IndexedEdit {
            keys: keys_of(old).into_iter().map(&mut number_of).collect(),
            line_count: count_newlines(old.as_bytes()) + 1,
        };
        let edits = replacements.iter().map(indexed).collect();
        let automaton = AhoCorasick::new(&keys)
            .inspect_err(|error| tracing::warn!(%error, "the edits cannot be indexed, so each searches the whole file"))
            .ok()?;
        Some(Self {
            automaton,
            edits,
            pieces_by_key: vec![BTreeSet::new(); keys.len()],
            unindexed: BTreeSet::new(),
            line_counts: vec![0; piece_count],
        })
    }

    fn add(&mut self, number: usize, piece: &[u8], format: Format) {
        if piece.len() > MAX_INDEXED_BYTES {
            self.line_counts[number] = 0;
            self.unindexed.insert(number as u32);
            return;
        }
        let document = Document::with_format(piece, format);
        self.line_counts[number] = count_newlines(document.text().as_bytes());
        self.unindexed.remove(&(number as u32));
        for found in self.automaton.find_overlapping_iter(&format!("\n{}\n", loosest_form(document.text()))) {
            self.pieces_by_key[found.pattern().as_usize()].insert(number as u32);
        }
    }
}

/// The longest lines of `old`, each with the line breaks that `old` has around it.
fn keys_of(old: &str) -> Vec<Vec<u8>> {
    let last = count_newlines(old.as_bytes());
    let has_tab = old.contains('\t');
    let mut keys = Vec::new();
    for (index, line) in old.split('\n').enumerate() {
        // A number at the start may have been pasted from `read`, and then the file does not have it.
        let is_number = |text: &str| text.trim().parse::<u64>().is_ok();
        let (start, line) = match line.split_once('\t') {
            Some((number, rest)) if is_number(number) => ("", rest),
            None if has_tab && is_number(line) => continue,
            _ => (if index > 0 { "\n" } else { "" }, line),
        };
        let line = loosest_form(line);
        if !line.is_empty() {
            let mut key = [start, &line, if index < last { "\n" } else { "" }].concat().into_bytes();
            key.truncate(MAX_KEY_BYTES);
            keys.push(key);
        }
    }
    keys.sort_by_key(|key| Reverse(key.len()));
    keys.truncate(KEYS_PER_EDIT);
    keys
}

/// The text without blanks, accents and typographic forms. It is equal for two texts that any matcher treats as equal.
fn loosest_form(text: &str) -> String {
    let mut loosest_form = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '!'..='~' => loosest_form.push(character),
            ' ' | '\u{200B}' | '\u{FEFF}' => {}
            '…' => loosest_form.push_str("..."),
            _ => decompose_canonical(character, |part| {
                if !part.is_whitespace() && !is_combining_mark(part) {
                    loosest_form.push(plain_punctuation(part));
                }
            }),
        }
    }
    loosest_form
}
