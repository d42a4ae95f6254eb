//! Decodes output whose encoding nobody has named, while it arrives.
//!
//! A command may print a GBK file and then a message in UTF-8, so each line is judged for itself: it is UTF-8, or it is
//! in the one other encoding that [`Charset::detect`] finds for all such lines together. That needs more than a few
//! bytes to go by. Text from the first character beyond ASCII is therefore held until a window is full, or someone
//! looks at the output.

use encoding_rs::Encoding;

use super::charset::{Charset, Endian};
use super::declaration::declared;
use super::format::{Format, is_clearly_utf8, whole_characters};

const WINDOW_BYTES: usize = 4096;
/// Once this much has been weighed, the encoding is settled.
const MAX_EVIDENCE_BYTES: usize = 16_384;
/// Up to this many characters of GBK or its like are often valid UTF-8 by chance.
const MAX_CHANCE_CHARACTERS: usize = 4;

/// What is to become of the held bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    FullWindows,
    /// All but a last character that is still incomplete.
    WholeCharacters,
    Everything,
}

#[derive(Clone, Default)]
pub struct StreamDecoder {
    held: Vec<u8>,
    /// The start of the stream, which may declare an encoding.
    head: Vec<u8>,
    /// The lines that were not UTF-8.
    evidence: Vec<u8>,
    legacy: Option<Charset>,
    /// UTF-16 or UTF-32, from a byte order mark on, or UTF-16 that the stream starts in.
    wide: Option<Charset>,
    saw_invalid_utf8: bool,
}

impl StreamDecoder {
    /// Takes a piece that may be cut anywhere, and gives the text that is ready.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        if self.head.is_empty() && Format::marked_form(bytes).is_none() {
            self.wide = utf16_by_lines(bytes);
        }
        self.head.extend(bytes.iter().take(WINDOW_BYTES - self.head.len()));
        self.held.extend_from_slice(bytes);
        self.release(Release::FullWindows)
    }

    /// The text that is held. The stream may go on.
    pub fn flush(&mut self) -> String {
        self.release(Release::WholeCharacters)
    }

    /// The same at the end of the stream, where half a character stays half.
    pub fn finish(&mut self) -> String {
        self.release(Release::Everything)
    }

    /// What [`Self::flush`] would give, with nothing decided by it.
    pub fn peek(&self) -> String {
        if self.held.is_empty() { String::new() } else { self.clone().flush() }
    }

    pub fn saw_invalid_utf8(&self) -> bool {
        self.saw_invalid_utf8
    }

    fn release(&mut self, release: Release) -> String {
        let mut held = std::mem::take(&mut self.held);
        let mut text = String::with_capacity(held.len());
        let mut rest = &held[..];
        loop {
            if self.wide.is_none() {
                let (ascii, others) = rest.split_at(Encoding::ascii_valid_up_to(rest));
                text.push_str(&Charset::Utf8.decode(ascii));
                rest = others;
            }
            let is_full = rest.len() >= WINDOW_BYTES;
            if rest.is_empty() || (!is_full && release == Release::FullWindows) {
                break;
            }
            let window = &rest[..rest.len().min(WINDOW_BYTES)];
            let used = self.decode_window(window, if is_full { Release::FullWindows } else { release }, &mut text);
            if used == 0 {
                break;
            }
            rest = &rest[used..];
        }
        held.drain(..held.len() - rest.len());
        self.held = held;
        text
    }

    /// Gives how many bytes it has used.
    fn decode_window(&mut self, window: &[u8], release: Release, text: &mut String) -> usize {
        let starts_file = |_: &_| self.head.starts_with(window) || starts_marked_utf16(window);
        if let Some((charset, mark)) = Format::marked_form(window).filter(starts_file) {
            self.wide = Some(charset).filter(|charset| *charset != Charset::Utf8);
            return mark;
        }
        let window = up_to_next_marked_utf16(window);
        if let Some(charset) = self.wide {
            // What the command prints after a file in UTF-16 is narrow again.
            if window.contains(&0) || !window.contains(&b'\n') || !is_clearly_utf8(whole_characters(window)) {
                let lines = up_to_last_break(window, &charset.unit('\n'));
                return append(charset, lines, release, text);
            }
            self.wide = None;
        }
        let window = if release == Release::FullWindows { up_to_last_break(window, b"\n") } else { window };
        let lines = || window.split_inclusive(|byte| *byte == b'\n');
        let is_open_ended = release != Release::Everything;
        let judged = |line| if is_open_ended { whole_characters(line) } else { line };

        if str::from_utf8(judged(window)).is_err() {
            self.saw_invalid_utf8 = true;
            if !window.contains(&0) {
                self.weigh(lines().filter(|line| !is_clearly_utf8(judged(line))));
            }
        }
        let Some(legacy) = self.legacy else { return append(Charset::Utf8, window, release, text) };
        let decode_line = |line| {
            let is_utf8 = is_clearly_utf8(judged(line)) && !may_be_utf8_by_chance(judged(line), legacy);
            append(if is_utf8 { Charset::Utf8 } else { legacy }, line, release, text)
        };
        lines().map(decode_line).sum()
    }

    fn weigh<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) {
        let before = self.evidence.len();
        self.evidence.extend(lines.flatten().take(MAX_EVIDENCE_BYTES - before));
        if self.evidence.len() > before {
            let declared = declared(&self.head).filter(|encoding| encoding.is_ascii_compatible());
            self.legacy = Some(Charset::detect(&self.evidence, declared)).filter(|charset| *charset != Charset::Utf8);
        }
    }
}

/// The form of UTF-16 that `bytes` start in, judged by their whole lines. Without a line break, `a\0b\0` is a list.
fn utf16_by_lines(bytes: &[u8]) -> Option<Charset> {
    let window = up_to_next_marked_utf16(&bytes[..bytes.len().min(WINDOW_BYTES)]);
    memchr::memchr(0, window)?;
    [Endian::Little, Endian::Big].map(Charset::Utf16).into_iter().find(|charset| is_in_lines_of(*charset, window))
}

fn is_in_lines_of(charset: Charset, window: &[u8]) -> bool {
    let line_break = charset.unit('\n');
    let lines = up_to_last_break(window, &line_break);
    lines.ends_with(&line_break) && Format::unicode_form(lines) == Some((charset, 0))
}

/// In the middle of a stream, a mark alone could be chance.
fn starts_marked_utf16(window: &[u8]) -> bool {
    let Some((charset @ Charset::Utf16(_), mark)) = Format::marked_form(window) else { return false };
    let text = &window[mark..];
    is_in_lines_of(charset, &text[..marks_after_breaks(text).next().unwrap_or(text.len())])
}

/// All of `window`, if no file in UTF-16 starts on one of its later lines.
fn up_to_next_marked_utf16(window: &[u8]) -> &[u8] {
    let next = marks_after_breaks(window).find(|at| starts_marked_utf16(&window[*at..]));
    &window[..next.unwrap_or(window.len())]
}

/// The offsets of UTF-16's byte order marks that start a line.
fn marks_after_breaks(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let is_mark = |at: &usize| matches!(bytes[*at..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    memchr::memchr2_iter(0xFE, 0xFF, bytes).filter(is_mark).filter(|at| bytes[..*at].ends_with(b"\n"))
}

/// All of `window`, if it has no line break.
fn up_to_last_break<'a>(window: &'a [u8], line_break: &[u8]) -> &'a [u8] {
    let last = window.chunks_exact(line_break.len()).rposition(|unit| unit == line_break);
    last.map_or(window, |index| &window[..(index + 1) * line_break.len()])
}

/// Appends the text of `bytes`, and gives how many it has used: all, but for a last character that may still be completed.
fn append(charset: Charset, bytes: &[u8], release: Release, text: &mut String) -> usize {
    let used = if release == Release::Everything { bytes.len() } else { whole_length(charset, bytes) };
    text.push_str(&charset.decode(&bytes[..used]));
    used
}

fn whole_length(charset: Charset, bytes: &[u8]) -> usize {
    const LONGEST_PART: usize = 3;
    let is_narrow = matches!(charset, Charset::Utf8 | Charset::Legacy(_));
    if is_narrow && bytes.ends_with(b"\n") {
        return bytes.len();
    }
    let ends_well = |length: &usize| !charset.decode(&bytes[..*length]).ends_with(char::REPLACEMENT_CHARACTER);
    let shortest = bytes.len().saturating_sub(LONGEST_PART);
    (shortest..=bytes.len()).rev().find(ends_well).unwrap_or(bytes.len())
}

/// `目录` in GBK is also `Ŀ¼` in UTF-8. Real accented letters stand beside plain ones.
fn may_be_utf8_by_chance(line: &[u8], legacy: Charset) -> bool {
    let (Charset::Legacy(encoding), Ok(text)) = (legacy, str::from_utf8(line)) else { return false };
    let beyond_ascii = || text.chars().filter(|character| !character.is_ascii());
    let is_in_word = |pair: &[u8]| pair.iter().any(u8::is_ascii_alphabetic) && pair.iter().any(|byte| !byte.is_ascii());
    !encoding.is_single_byte()
        && (1..=MAX_CHANCE_CHARACTERS).contains(&beyond_ascii().count())
        && beyond_ascii().all(|character| character.len_utf8() == 2)
        && !line.windows(2).any(is_in_word)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251};

    use super::*;

    fn encoded(charset: Charset, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        charset.encode(text, &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_file_and_the_message_after_it_are_both_right_however_they_are_cut() {
        let chinese = "这是一个用于测试的中文句子，内容很普通";
        for (charset, file) in [
            (Charset::Legacy(GBK), format!("# 目录\n{chinese}\n").repeat(300)),
            (Charset::Legacy(GBK), format!("a{}\n", chinese.repeat(300))),
            (Charset::Legacy(SHIFT_JIS), "これは日本語の文章です。表示とソースを確認します\r\n".into()),
            (Charset::Legacy(WINDOWS_1251), "Съешь же ещё этих мягких французских булок\n".repeat(600)),
            (Charset::Utf16(Endian::Little), "\u{FEFF}Grüße, 世界 and 😀\n".into()),
            (Charset::Utf8, format!("é{}\n", "😀".repeat(3000))),
        ] {
            let message = "café ✓ done\n";
            let bytes = [&encoded(charset, &file), message.as_bytes()].concat();
            for size in [1, 7, 4096, usize::MAX] {
                let mut decoder = StreamDecoder::default();
                let text: String = bytes.chunks(size).map(|piece| decoder.feed(piece)).collect();
                let expected = [file.trim_start_matches('\u{FEFF}'), message].concat();
                assert_eq!(text + &decoder.finish(), expected, "{charset:?} in pieces of {size}");
            }
        }
    }

    #[test]
    fn a_flush_keeps_half_a_character_for_the_next_piece() {
        let text = "这是一个用于测试的中文句子，内容很普通";
        for charset in [Charset::Utf8, Charset::Legacy(GBK)] {
            let bytes = encoded(charset, text);
            let (first, last) = bytes.split_at(bytes.len() - 1);
            let mut decoder = StreamDecoder::default();
            assert_eq!(decoder.feed(first) + &decoder.flush(), text.strip_suffix('通').unwrap());
            assert_eq!(decoder.feed(last) + &decoder.flush(), "通");
        }
    }
}
