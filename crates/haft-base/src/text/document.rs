//! A whole text file, and changes to it that leave all other bytes as they are.

use std::borrow::Cow;
use std::ops::Range;

use super::{Charset, Format, count_newlines, differences};
use crate::{Error, ErrorCode, Result};

/// New text, with `\n` for its line breaks, in place of a range of [`Document::text`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice<'a> {
    /// The bytes of the text to replace. It is empty for an insertion.
    pub range: Range<usize>,
    /// What to put there.
    pub text: Cow<'a, str>,
}

/// A text file, with the bytes behind each character and the ending of each line remembered.
pub struct Document<'a> {
    bytes: &'a [u8],
    format: Format,
    /// The characters after the BOM, with their own line endings.
    decoded: Cow<'a, str>,
    /// `decoded` with `\n` for every line ending, where that differs.
    normalized: Option<String>,
    /// The offsets in the normalized text of the line feeds that stand for CRLF.
    crlf_offsets: Vec<usize>,
}

impl<'a> Document<'a> {
    /// Detects the format of `bytes` and decodes them. Returns `None` if they are not text.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        Format::detect(bytes).map(|format| Self::with_format(bytes, format))
    }

    /// Decodes `bytes` in a format that is already known.
    pub fn with_format(bytes: &'a [u8], format: Format) -> Self {
        let decoded = format.charset.decode(&bytes[format.bom_length..]);
        let crlf_starts = memchr::memmem::find_iter(decoded.as_bytes(), b"\r\n");
        // Each earlier CRLF is one byte shorter in the normalized text.
        let crlf_offsets: Vec<_> = crlf_starts.enumerate().map(|(earlier, at)| at - earlier).collect();
        let normalized = match format.line_break {
            '\r' => Some(decoded.replace('\r', "\n")),
            _ if crlf_offsets.is_empty() => None,
            _ => Some(decoded.replace("\r\n", "\n")),
        };
        Self { bytes, format, decoded, normalized, crlf_offsets }
    }

    /// The text as the model sees it: no BOM, and `\n` at the end of each line.
    pub fn text(&self) -> &str {
        self.normalized.as_deref().unwrap_or(&self.decoded)
    }

    /// How the file stores its text.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The file's bytes after `splices`, which must be in order and must not overlap. Text that a splice leaves as it
    /// was keeps its bytes. Fails with `encoding` if the file's encoding cannot hold the new text.
    pub fn apply(&self, splices: &[Splice<'_>]) -> Result<Vec<u8>> {
        let mut converter = LineEndingConverter { document: self, next_break: 0 };
        let narrow_splices;
        let splices = if self.has_uniform_bytes() {
            splices
        } else {
            narrow_splices = splices.iter().flat_map(|splice| self.narrow_splice(splice)).collect::<Vec<_>>();
            &narrow_splices
        };
        let to_decoded_offset = |offset: usize| offset + self.crlf_offsets.partition_point(|&at| at < offset);
        let splices = splices.iter().map(|splice| Splice {
            range: to_decoded_offset(splice.range.start)..to_decoded_offset(splice.range.end),
            text: converter.convert(splice),
        });
        self.encode(&splices.collect::<Vec<_>>())
    }

    /// The file's bytes with `content` for all its text, in the file's own encoding and line endings. Content that
    /// brings carriage returns of its own keeps them.
    pub fn replace_all(&self, content: &str) -> Result<Vec<u8>> {
        let content = if self.format.bom_length > 0 { content.trim_start_matches('\u{FEFF}') } else { content };
        if !content.contains("\r\n") {
            return self.apply(&[Splice { range: 0..self.text().len(), text: content.into() }]);
        }
        self.encode(&minimal_splices(&self.decoded, 0, content).collect::<Vec<_>>())
    }

    /// Whether the file is valid UTF-8 with one kind of line ending. Encoding unchanged text then gives its old bytes.
    fn has_uniform_bytes(&self) -> bool {
        self.is_valid_utf8()
            && (self.crlf_offsets.is_empty() || self.crlf_offsets.len() == count_newlines(self.text().as_bytes()))
    }

    fn is_valid_utf8(&self) -> bool {
        self.format.charset == Charset::Utf8 && matches!(self.decoded, Cow::Borrowed(_))
    }

    fn narrow_splice<'s>(&self, splice: &'s Splice<'_>) -> impl Iterator<Item = Splice<'s>> {
        minimal_splices(&self.text()[splice.range.clone()], splice.range.start, &splice.text)
    }

    /// Applies splices whose ranges are in `decoded` and whose line endings are final.
    fn encode(&self, splices: &[Splice<'_>]) -> Result<Vec<u8>> {
        if let Some((charset, text)) =
            self.format.changed_declaration(self.bytes, || apply_splices(&self.decoded, splices))
        {
            let mut out = Vec::new();
            charset.encode(&text, &mut out).map_err(|character| unencodable_error(charset, character))?;
            return Ok(out);
        }
        let Format { charset, bom_length: bom, .. } = self.format;
        let body = &self.bytes[bom..];
        let mut bounds: Vec<_> = splices.iter().flat_map(|splice| [splice.range.start, splice.range.end]).collect();
        if !self.is_valid_utf8() {
            bounds = charset.byte_offsets(body, &self.decoded, &bounds);
        }
        let mut out = Vec::with_capacity(self.bytes.len() + splices.iter().map(|s| s.text.len()).sum::<usize>());
        out.extend_from_slice(&self.bytes[..bom]);
        let mut copied = 0;
        for (splice, bounds) in splices.iter().zip(bounds.chunks(2)) {
            out.extend_from_slice(body.get(copied..bounds[0]).ok_or_else(|| self.invalid_bytes_error())?);
            charset.encode(&splice.text, &mut out).map_err(|character| unencodable_error(charset, character))?;
            copied = bounds[1];
        }
        out.extend_from_slice(&body[copied..]);
        // A stray byte can join with new bytes beside it into a character that nobody wrote.
        if !self.is_valid_utf8() && charset.decode(&out[bom..]) != apply_splices(&self.decoded, splices) {
            return Err(self.invalid_bytes_error());
        }
        Ok(out)
    }

    fn invalid_bytes_error(&self) -> Error {
        let cause = format!("The change touches bytes that are not valid {}", self.format.charset.name());
        Error::new(ErrorCode::Encoding, cause, "Replace the \u{FFFD} characters beside it too, or change other text")
            .with_reason("invalid-bytes")
    }
}

fn unencodable_error(charset: Charset, character: char) -> Error {
    let (encoding, code) = (charset.name(), u32::from(character));
    let cause = format!("The file is in {encoding}, which cannot hold {character} (U+{code:04X})");
    Error::new(ErrorCode::Encoding, cause, "Use an escape or another character, or convert the file to UTF-8 first")
        .with_reason("unencodable-character")
}

/// Splices of just the parts that differ between `old`, which starts at `base`, and `new`.
fn minimal_splices<'s>(old: &str, base: usize, new: &'s str) -> impl Iterator<Item = Splice<'s>> + use<'s> {
    let splice = move |part: super::Difference| Splice {
        range: base + part.old.start..base + part.old.end,
        text: new[part.new].into(),
    };
    differences(old, new).into_iter().map(splice)
}

/// `text` after `splices`, which must be in order and must not overlap.
pub fn apply_splices(text: &str, splices: &[Splice<'_>]) -> String {
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for splice in splices {
        out.extend([&text[copied..splice.range.start], &splice.text]);
        copied = splice.range.end;
    }
    out + &text[copied..]
}

/// Gives new lines the ending of the line on which their splice starts. Splices must come in order.
struct LineEndingConverter<'a> {
    document: &'a Document<'a>,
    /// Remembered, so that many splices on one huge line do not each scan it.
    next_break: usize,
}

impl LineEndingConverter<'_> {
    fn convert<'s>(&mut self, splice: &'s Splice<'_>) -> Cow<'s, str> {
        let Document { format, crlf_offsets, .. } = self.document;
        if (crlf_offsets.is_empty() && format.line_break == '\n') || !splice.text.contains('\n') {
            return Cow::Borrowed(&splice.text);
        }
        if format.line_break == '\r' {
            return splice.text.replace('\n', "\r").into();
        }
        let text = self.document.text();
        if self.next_break <= splice.range.start {
            self.next_break = super::line_end(text, splice.range.start);
        }
        // A last line with no ending follows the one before it.
        let reference_break =
            if self.next_break < text.len() { self.next_break } else { text.rfind('\n').unwrap_or_default() };
        if crlf_offsets.binary_search(&reference_break).is_ok() {
            splice.text.replace('\n', "\r\n").into()
        } else {
            Cow::Borrowed(&splice.text)
        }
    }
}
