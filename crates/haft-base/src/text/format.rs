//! Tells text from binary, and how a text file is encoded.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::charset::{Charset, Endian};
use super::declaration::{declared, in_meta_tag};

/// How much of a file's start decides whether it is text.
const SNIFF_BYTES: usize = 8192;
/// How much non-ASCII text the guess of a legacy encoding weighs.
const GUESS_BYTES: usize = 32_768;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub charset: Charset,
    /// The length of the byte order mark; 0 if there is none.
    pub bom: usize,
    /// `\r` for a file whose lines end in that alone; otherwise `\n`, which a `\r` may precede.
    pub line_break: char,
}

impl Format {
    pub const PLAIN: Self = Self { charset: Charset::Utf8, bom: 0, line_break: '\n' };

    /// The format of a file that starts with `sample`. `None` means binary.
    pub fn detect_from_start(sample: &[u8]) -> Option<Self> {
        let format = Self::detect(whole_characters(sample))?;
        // Only the later bytes can show whether a declaration is true.
        let is_undecided = matches!(format.charset, Charset::Legacy(_)) && whole_characters(sample).is_ascii();
        Some(if is_undecided { Self { charset: Charset::Utf8, ..format } } else { format })
    }

    /// The encoding that a file of plain ASCII is in once it holds `new_text`, if a change to its declaration makes that
    /// another one. Its other bytes are the same in both.
    pub fn redeclared(&self, old_bytes: &[u8], new_text: impl FnOnce() -> String) -> Option<(Charset, String)> {
        if !matches!(self.charset, Charset::Legacy(_)) || !old_bytes.is_ascii() {
            return None;
        }
        let new_text = new_text();
        let charset = Charset::of_part(new_text.as_bytes(), b"");
        (charset != self.charset).then_some((charset, new_text))
    }

    /// The encoding and the length of its mark, for bytes that start with a byte order mark.
    pub fn marked_form(start: &[u8]) -> Option<(Charset, usize)> {
        by_bom(start)
    }

    /// The encoding and the length of its mark, for a file that starts with a byte order mark or is UTF-16 without.
    pub fn unicode_form(start: &[u8]) -> Option<(Charset, usize)> {
        let head = &start[..start.len().min(SNIFF_BYTES)];
        by_bom(head).or_else(|| Some((unmarked_utf16(head)?, 0)))
    }

    /// The format of a whole file. `None` means binary.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(SNIFF_BYTES)];
        let (charset, bom) = match Self::unicode_form(head) {
            Some(form) => form,
            None if is_binary(head) => return None,
            None => (Charset::of_part(bytes, bytes), 0),
        };
        let has = |character: char| {
            let unit = charset.unit(character);
            memchr::memmem::find_iter(bytes, &unit).any(|at| at % unit.len() == 0)
        };
        Some(Self { charset, bom, line_break: if !has('\n') && has('\r') { '\r' } else { '\n' } })
    }
}

/// Whether something besides the bytes says that they are HTML.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    Html,
    Unknown,
}

/// The text of a download. `label` is the encoding that its content type names.
pub fn decode_labelled<'a>(bytes: &'a [u8], label: Option<&'static Encoding>, markup: Markup) -> Cow<'a, str> {
    if let Some((charset, bom)) = Format::unicode_form(bytes) {
        return charset.decode(&bytes[bom..]);
    }
    // Servers call everything Latin-1 or UTF-8 by default, but name other encodings on purpose.
    let deliberate = label.filter(|label| !label.is_single_byte() && *label != UTF_8);
    if let Some(text) = deliberate.and_then(|label| label.decode_without_bom_handling_and_without_replacement(bytes)) {
        return text;
    }
    let own = declared(bytes).or_else(|| if markup == Markup::Html { in_meta_tag(bytes) } else { None });
    let mut named = [label, own].into_iter().flatten().filter(|encoding| *encoding != UTF_8);
    let fits = |encoding: &&'static Encoding| {
        own.is_none() || encoding.decode_without_bom_handling_and_without_replacement(bytes).is_some()
    };
    let named = match (named.next(), named.next()) {
        (Some(first), Some(second)) if !fits(&first) && fits(&second) => Some(second),
        (first, _) => first,
    };
    Charset::detect(bytes, named).decode(bytes)
}

/// How many characters beyond ASCII are valid UTF-8, and how many runs of bytes are not.
fn count_utf8(bytes: &[u8]) -> (usize, usize) {
    let (mut characters, mut strays) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        characters += chunk.valid().bytes().filter(|byte| *byte >= 0xC0).count();
        strays += usize::from(!chunk.invalid().is_empty());
    }
    (characters, strays)
}

/// Valid UTF-8, or so nearly that no other encoding could look like it.
pub fn is_clearly_utf8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }
    let (characters, strays) = count_utf8(bytes);
    characters > strays * 4
}

impl Charset {
    /// The encoding of text that has no byte order mark: the one that is `named`, or else a guess. A name is passed
    /// over if the text is clearly UTF-8, since converting a file leaves its declaration as it was.
    pub fn detect(bytes: &[u8], named: Option<&'static Encoding>) -> Self {
        match named.filter(|encoding| *encoding != UTF_8) {
            // What is added to plain ASCII must be in the encoding that it declares.
            Some(encoding) if bytes.is_ascii() || !is_clearly_utf8(bytes) => Self::Legacy(encoding),
            _ => Self::guess(bytes),
        }
    }

    /// The encoding of `part` of a file that starts with `head`.
    pub fn of_part(head: &[u8], part: &[u8]) -> Self {
        // An encoding with shift states cannot be read or changed from the middle.
        Self::detect(part, declared(head).filter(|encoding| encoding.is_ascii_compatible()))
    }

    /// The encoding of ASCII-compatible text: UTF-8 unless most of its non-ASCII bytes say otherwise.
    pub fn guess(bytes: &[u8]) -> Self {
        let valid = Encoding::utf8_valid_up_to(bytes);
        if valid == bytes.len() {
            return Self::Utf8;
        }
        let (characters, strays) = count_utf8(bytes);
        if characters >= strays {
            return Self::Utf8;
        }
        let mut sample = Vec::new();
        for line in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_ascii()) {
            let line = &line[Encoding::ascii_valid_up_to(line).saturating_sub(64)..];
            sample.extend(line.iter().take(GUESS_BYTES - sample.len()));
            if sample.len() == GUESS_BYTES {
                break;
            }
        }
        blank_out_symbols(&mut sample);
        if sample.is_ascii() {
            return Self::Legacy(encoding_rs::WINDOWS_1252);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&sample, false);
        Self::Legacy(detector.guess(None, Utf8Detection::Deny))
    }
}

/// The detector knows languages, and would read a price list's `£7` as Polish or its `µg` as Chinese. Where most of
/// what is not ASCII is lone symbols of Windows-1252, only the rest is evidence.
fn blank_out_symbols(sample: &mut [u8]) {
    const SYMBOLS: &[u8] = b"\x80\x85\x91\x92\x93\x94\x95\x96\x97\x99\xA0\xA2\xA3\xA5\xA7\xA9\xAE\xB0\xB1\xB2\xB3\xB5\xB7\xBC\xBD\xBE\xD7\xF7";
    let is_lone_symbol = |&at: &usize| {
        let neighbours = [at.wrapping_sub(1), at + 1].map(|at| sample.get(at).copied().unwrap_or(b' '));
        let is_in_word = neighbours.iter().all(u8::is_ascii_alphabetic) && sample[at] != 0x92;
        SYMBOLS.contains(&sample[at]) && neighbours.is_ascii() && !is_in_word
    };
    let symbols: Vec<_> = (0..sample.len()).filter(is_lone_symbol).collect();
    if symbols.len() * 2 >= sample.iter().filter(|byte| !byte.is_ascii()).count() {
        symbols.into_iter().for_each(|at| sample[at] = b' ');
    }
}

fn by_bom(head: &[u8]) -> Option<(Charset, usize)> {
    use {Charset::*, Endian::*};
    // UTF-32LE's mark starts with UTF-16LE's.
    [Utf8, Utf32(Little), Utf32(Big), Utf16(Little), Utf16(Big)].into_iter().find_map(|charset| {
        let mark = charset.unit('\u{FEFF}');
        head.starts_with(&mark).then_some((charset, mark.len()))
    })
}

/// Control characters that logs and old documents do not use.
fn is_odd_control(code: u32) -> bool {
    matches!(code, 0..=6 | 14..=25 | 28..=31)
}

/// UTF-16 with no mark shows itself by its ASCII characters, each of which has a zero byte on the same side.
fn unmarked_utf16(head: &[u8]) -> Option<Charset> {
    let zeros = memchr::memchr_iter(0, head).count();
    if zeros < 2 {
        return None;
    }
    [Charset::Utf16(Endian::Little), Charset::Utf16(Endian::Big)].into_iter().find(|charset| {
        let text = charset.decode(head);
        let is_odd = |c: char| is_odd_control(c.into()) || matches!(c, '\u{FFFD}'..='\u{FFFF}');
        let ascii = text.chars().filter(char::is_ascii).count();
        // ASCII text with a few NULs also decodes, as Chinese, but then has no line breaks and few ASCII characters.
        let reads_as_text = ascii * 4 >= head.len() || (text.contains('\n') && !is_utf8(head));
        !text.trim_end_matches('\u{FFFD}').contains(is_odd) && ascii * 2 > zeros && reads_as_text
    })
}

/// A sample without the UTF-8 character that its end cut in two, if there is one.
pub fn whole_characters(sample: &[u8]) -> &[u8] {
    match str::from_utf8(sample) {
        Err(error) if error.error_len().is_none() => &sample[..error.valid_up_to()],
        _ => sample,
    }
}

fn is_utf8(head: &[u8]) -> bool {
    str::from_utf8(whole_characters(head)).is_ok()
}

fn is_binary(head: &[u8]) -> bool {
    let odd = head.iter().filter(|byte| is_odd_control((**byte).into())).count();
    let is_rare = odd * 100 <= head.len();
    match memchr::memchr(0, head) {
        // A PDF can be all ASCII, but its offsets break under any edit.
        _ if head.starts_with(b"%PDF-") => true,
        None => !is_utf8(head) && !is_rare && odd > 1,
        // An image can start with pages of metadata in plain text.
        Some(_) if infer::is_image(head) => true,
        Some(first) => {
            let is_in_lines = head[..first].contains(&b'\n') || (head.contains(&b'\n') && is_utf8(head));
            !(is_in_lines && (is_rare || odd == 1))
        }
    }
}
