//! Decodes output whose encoding nobody has named, while it arrives.
//!
//! A command may print a GBK file and then a message in UTF-8, so each line is judged alone. It is either UTF-8, or in
//! the one other encoding that [`Charset::detect`] finds for all such lines together. Detection needs more than a few
//! bytes. So from the first non-ASCII byte on, text is held back until a window is full or the caller flushes.

use encoding_rs::Encoding;

use super::charset::{Charset, Endian};
use super::declaration::declared_encoding;
use super::detect::is_clearly_utf8;
use super::format::{Format, detect_bom, trim_partial_utf8};

const WINDOW_BYTES: usize = 4096;
/// Once the sample has this size, the legacy encoding no longer changes.
const MAX_SAMPLE_BYTES: usize = 16_384;
/// Up to this many characters of GBK or its like are often valid UTF-8 by chance.
const MAX_CHANCE_CHARACTERS: usize = 4;

/// How much of the pending bytes to decode.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    FullWindows,
    /// All but a last character that is still incomplete.
    WholeCharacters,
    Everything,
}

/// Decodes one stream of output. Call [`Self::feed`] for each piece, and [`Self::finish`] at the end.
#[derive(Clone, Default)]
pub struct StreamDecoder {
    /// The bytes that have arrived and are not decoded yet.
    pending: Vec<u8>,
    /// The start of the stream, which may declare an encoding.
    head: Vec<u8>,
    /// The lines that were not UTF-8.
    legacy_sample: Vec<u8>,
    /// The encoding that was detected for those lines.
    legacy_charset: Option<Charset>,
    /// Set while the stream is in UTF-16 or UTF-32: after a byte order mark, or if it starts in UTF-16.
    wide_charset: Option<Charset>,
    saw_invalid_utf8: bool,
}

impl StreamDecoder {
    /// Takes a piece that may be cut anywhere, and gives the text that is ready.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        if self.head.is_empty() && detect_bom(bytes).is_none() {
            self.wide_charset = detect_utf16_lines(bytes);
        }
        self.head.extend(bytes.iter().take(WINDOW_BYTES - self.head.len()));
        self.pending.extend_from_slice(bytes);
        self.release(Release::FullWindows)
    }

    /// Decodes the bytes that were held back, except an incomplete last character. The stream may go on.
    pub fn flush(&mut self) -> String {
        self.release(Release::WholeCharacters)
    }

    /// Decodes all that is left at the end of the stream. An incomplete character becomes U+FFFD.
    pub fn finish(&mut self) -> String {
        self.release(Release::Everything)
    }

    /// What [`Self::flush`] would return, without changing the decoder.
    pub fn peek(&self) -> String {
        if self.pending.is_empty() { String::new() } else { self.clone().flush() }
    }

    /// Whether any output so far was neither UTF-8 nor in UTF-16 or UTF-32.
    pub fn saw_invalid_utf8(&self) -> bool {
        self.saw_invalid_utf8
    }

    fn release(&mut self, release: Release) -> String {
        let mut pending = std::mem::take(&mut self.pending);
        let mut text = String::with_capacity(pending.len());
        let mut rest = &pending[..];
        loop {
            if self.wide_charset.is_none() {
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
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
        text
    }

    /// Appends the text of a start of `window`, and returns the number of bytes that it used.
    fn decode_window(&mut self, window: &[u8], release: Release, text: &mut String) -> usize {
        if let Some((charset, mark)) = detect_bom(window)
            && (self.head.starts_with(window) || starts_marked_utf16(window))
        {
            self.wide_charset = Some(charset).filter(|charset| *charset != Charset::Utf8);
            return mark;
        }
        let window = up_to_next_marked_utf16(window);
        if let Some(charset) = self.wide_charset {
            // What the command prints after a file in UTF-16 is narrow again.
            if window.contains(&0) || !window.contains(&b'\n') || !is_clearly_utf8(trim_partial_utf8(window)) {
                let lines = up_to_last_break(window, &charset.encode_char('\n'));
                return append_decoded(charset, lines, release, text);
            }
            self.wide_charset = None;
        }
        let window = if release == Release::FullWindows { up_to_last_break(window, b"\n") } else { window };
        let lines = || window.split_inclusive(|byte| *byte == b'\n');
        let is_open_ended = release != Release::Everything;
        let complete_part = |line| if is_open_ended { trim_partial_utf8(line) } else { line };

        if str::from_utf8(complete_part(window)).is_err() {
            self.saw_invalid_utf8 = true;
            if !window.contains(&0) {
                self.update_legacy_charset(lines().filter(|line| !is_clearly_utf8(complete_part(line))));
            }
        }
        let Some(legacy_charset) = self.legacy_charset else {
            return append_decoded(Charset::Utf8, window, release, text);
        };
        let decode_line = |line| {
            let is_utf8 =
                is_clearly_utf8(complete_part(line)) && !may_be_utf8_by_chance(complete_part(line), legacy_charset);
            append_decoded(if is_utf8 { Charset::Utf8 } else { legacy_charset }, line, release, text)
        };
        lines().map(decode_line).sum()
    }

    /// Adds lines that are not UTF-8 to the sample, and detects its encoding again.
    fn update_legacy_charset<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) {
        let before = self.legacy_sample.len();
        self.legacy_sample.extend(lines.flatten().take(MAX_SAMPLE_BYTES - before));
        if self.legacy_sample.len() > before {
            let declared = declared_encoding(&self.head).filter(|encoding| encoding.is_ascii_compatible());
            self.legacy_charset =
                Some(Charset::detect(&self.legacy_sample, declared)).filter(|charset| *charset != Charset::Utf8);
        }
    }
}

/// The form of UTF-16 that `bytes` start in, judged by their whole lines. Without a line break, `a\0b\0` is a list.
fn detect_utf16_lines(bytes: &[u8]) -> Option<Charset> {
    let window = up_to_next_marked_utf16(&bytes[..bytes.len().min(WINDOW_BYTES)]);
    memchr::memchr(0, window)?;
    [Endian::Little, Endian::Big].map(Charset::Utf16).into_iter().find(|charset| has_whole_lines_in(*charset, window))
}

fn has_whole_lines_in(charset: Charset, window: &[u8]) -> bool {
    let line_break = charset.encode_char('\n');
    let lines = up_to_last_break(window, &line_break);
    lines.ends_with(&line_break) && Format::detect_unicode(lines) == Some((charset, 0))
}

/// Whether `window` starts with a byte order mark and whole lines of UTF-16. In the middle of a stream, the two bytes
/// of a mark alone could be chance.
fn starts_marked_utf16(window: &[u8]) -> bool {
    let Some((charset @ Charset::Utf16(_), mark)) = detect_bom(window) else { return false };
    let text = &window[mark..];
    has_whole_lines_in(charset, &text[..marks_after_breaks(text).next().unwrap_or(text.len())])
}

/// `window` up to the first later line on which a UTF-16 file starts, or all of it.
fn up_to_next_marked_utf16(window: &[u8]) -> &[u8] {
    let next = marks_after_breaks(window).find(|at| starts_marked_utf16(&window[*at..]));
    &window[..next.unwrap_or(window.len())]
}

/// The offsets of UTF-16's byte order marks that start a line.
fn marks_after_breaks(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let is_mark = |at: &usize| matches!(bytes[*at..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    memchr::memchr2_iter(0xFE, 0xFF, bytes).filter(is_mark).filter(|at| bytes[..*at].ends_with(b"\n"))
}

/// `window` up to and with its last line break, or all of it if it has none.
fn up_to_last_break<'a>(window: &'a [u8], line_break: &[u8]) -> &'a [u8] {
    let last = window.chunks_exact(line_break.len()).rposition(|unit| unit == line_break);
    last.map_or(window, |index| &window[..(index + 1) * line_break.len()])
}

/// Appends the text of `bytes`, and gives how many it has used: all, but for a last character that may still be
/// completed.
fn append_decoded(charset: Charset, bytes: &[u8], release: Release, text: &mut String) -> usize {
    let used = if release == Release::Everything { bytes.len() } else { complete_length(charset, bytes) };
    text.push_str(&charset.decode(&bytes[..used]));
    used
}

/// The length of `bytes` without a last character that later bytes may complete.
fn complete_length(charset: Charset, bytes: &[u8]) -> usize {
    const MAX_PARTIAL_BYTES: usize = 3;
    let is_narrow = matches!(charset, Charset::Utf8 | Charset::Legacy(_));
    if is_narrow && bytes.ends_with(b"\n") {
        return bytes.len();
    }
    let ends_in_whole_character =
        |length: &usize| !charset.decode(&bytes[..*length]).ends_with(char::REPLACEMENT_CHARACTER);
    let shortest = bytes.len().saturating_sub(MAX_PARTIAL_BYTES);
    (shortest..=bytes.len()).rev().find(ends_in_whole_character).unwrap_or(bytes.len())
}

/// `目录` in GBK is also `Ŀ¼` in UTF-8. Real accented letters stand beside plain ones.
fn may_be_utf8_by_chance(line: &[u8], legacy_charset: Charset) -> bool {
    let (Charset::Legacy(encoding), Ok(text)) = (legacy_charset, str::from_utf8(line)) else { return false };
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
