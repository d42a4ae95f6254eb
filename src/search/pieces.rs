//! Reads a file as the search sees it: whole lines of UTF-8, in pieces that depend on nothing but the file.
//!
//! Both the search and the index read through this, so they agree on encodings and on what is binary.

use std::io::{self, Read};
use std::ops::Range;

use crate::base::Cancel;
use crate::fs::OpenFile;
use crate::text::{Charset, Format};

/// A piece is longer only where one line is.
const PIECE_BYTES: usize = 1 << 16;
/// Up to this size, all of a file decides its legacy encoding, as it does for `read`.
const GUESS_BYTES: usize = 32_000_000;

/// Memory that one thread uses for file after file.
#[derive(Default)]
pub struct Buffers {
    raw: Vec<u8>,
    decoded: Vec<u8>,
}

pub struct Pieces<'a> {
    file: &'a dyn OpenFile,
    buffers: &'a mut Buffers,
    max_bytes: usize,
    cancel: &'a Cancel,
    /// A file that was asked for by name is searched to its end, NULs or not.
    pub stops_at_nul: bool,
    /// The size that the file had a moment ago. It saves the read that would only find the end.
    pub expected_size: Option<u64>,
    /// Where the piece lies in the file.
    pub span: Range<u64>,
    /// Whether a NUL ended the reading.
    pub is_binary: bool,
    /// Whether every piece so far was just the bytes of its span.
    pub is_verbatim: bool,
    charset: Option<Charset>,
    is_decoded: bool,
    is_finished: bool,
}

impl<'a> Pieces<'a> {
    /// A line of more than `max_bytes` is an error.
    pub fn new(file: &'a dyn OpenFile, buffers: &'a mut Buffers, max_bytes: usize, cancel: &'a Cancel) -> Self {
        Self {
            file,
            buffers,
            max_bytes,
            cancel,
            stops_at_nul: true,
            expected_size: None,
            span: 0..0,
            is_binary: false,
            is_verbatim: true,
            charset: None,
            is_decoded: false,
            is_finished: false,
        }
    }

    pub fn text(&self) -> &[u8] {
        if self.is_decoded {
            &self.buffers.decoded
        } else {
            &self.buffers.raw[..(self.span.end - self.span.start) as usize]
        }
    }

    /// Makes the next piece the one at `offset`, where an earlier reading found one in a verbatim file.
    pub fn seek(&mut self, offset: u64) {
        (self.span, self.charset, self.is_finished) = (offset..offset, Some(Charset::Utf8), false);
    }

    /// Moves to the next piece, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        let start = self.span.end;
        (self.span, self.is_decoded) = (start..start, false);
        let (mut filled, mut wanted, mut bom, mut is_ascii) = (0, PIECE_BYTES, 0, true);
        let end = loop {
            if self.is_finished || (start + filled as u64 > 0 && self.cancel.is_cancelled()) {
                return Ok(false);
            }
            let seen = filled;
            filled = self.fill(filled, wanted)?;
            self.is_finished = filled < wanted;
            let fresh = &self.buffers.raw[seen..filled];
            if !is_ascii_without_nul(fresh) {
                is_ascii = false;
                let has_nul = memchr::memchr(0, fresh).is_some();
                if start == 0 && seen == 0 {
                    (self.charset, bom) =
                        unicode_form(fresh, has_nul).map_or((self.charset, 0), |(charset, bom)| (Some(charset), bom));
                }
                if has_nul && self.stops_at_nul && !self.is_wide() {
                    return Ok(self.end_as_binary());
                }
            }
            if self.is_finished {
                break filled;
            }
            if let Some(end) = self.last_line_end(seen..filled) {
                break end;
            }
            if wanted >= self.max_bytes {
                return Err(too_long());
            }
            wanted = (wanted * 2).min(self.max_bytes.next_multiple_of(4));
        };
        self.span.end = start + end as u64;
        if !is_ascii || self.is_wide() {
            self.decode(bom..end)?;
            if self.is_wide() && self.stops_at_nul && memchr::memchr(0, self.text()).is_some() {
                return Ok(self.end_as_binary());
            }
        }
        if start == 0 && self.is_finished {
            self.mend_old_line_breaks();
        }
        self.is_verbatim &= !self.is_decoded;
        Ok(!self.text().is_empty())
    }

    /// All the text, for a pattern that spans lines. `joined` is used if there is more than one piece.
    pub fn whole<'b>(&'b mut self, joined: &'b mut Vec<u8>) -> io::Result<&'b [u8]> {
        joined.clear();
        while self.advance()? {
            if self.is_finished && joined.is_empty() && self.text().len() <= self.max_bytes {
                return Ok(self.text());
            }
            if joined.len() + self.text().len() > self.max_bytes {
                return Err(too_long());
            }
            joined.extend_from_slice(self.text());
        }
        Ok(joined)
    }

    pub fn into_reader(self) -> impl Read {
        Stream { pieces: self, taken: 0 }
    }

    fn fill(&mut self, mut filled: usize, wanted: usize) -> io::Result<usize> {
        let raw = &mut self.buffers.raw;
        raw.resize(raw.len().max(wanted), 0);
        while filled < wanted {
            let count = self.file.read_at(&mut raw[filled..wanted], self.span.start + filled as u64)?;
            filled += count;
            if count == 0 || self.expected_size == Some(self.span.start + filled as u64) {
                break;
            }
        }
        Ok(filled)
    }

    fn is_wide(&self) -> bool {
        matches!(self.charset, Some(Charset::Utf16(_) | Charset::Utf32(_)))
    }

    fn last_line_end(&self, within: Range<usize>) -> Option<usize> {
        let bytes = &self.buffers.raw[within.clone()];
        let end = match self.charset.filter(|_| self.is_wide()) {
            None => memchr::memrchr(b'\n', bytes)? + 1,
            Some(charset) => {
                let line_feed = charset.unit('\n');
                (bytes.chunks_exact(line_feed.len()).rposition(|unit| unit == line_feed)? + 1) * line_feed.len()
            }
        };
        Some(within.start + end)
    }

    fn end_as_binary(&mut self) -> bool {
        (self.is_binary, self.is_finished, self.is_verbatim, self.is_decoded) = (true, true, false, false);
        self.span.end = self.span.start;
        false
    }

    fn decode(&mut self, within: Range<usize>) -> io::Result<()> {
        let has_bom = within.start > 0;
        let bytes = &self.buffers.raw[within];
        let charset = match self.charset {
            Some(charset) => charset,
            None if encoding_rs::Encoding::utf8_valid_up_to(bytes) == bytes.len() => return Ok(()),
            None => {
                let is_all = self.span.start == 0 && self.is_finished;
                let all = if is_all { None } else { self.file.read_all(self.file.metadata()?.size, GUESS_BYTES)? };
                let format = all.as_deref().map_or_else(|| Format::detect(bytes), Format::detect);
                let legacy =
                    format.map(|format| format.charset).filter(|charset| matches!(charset, Charset::Legacy(_)));
                *self.charset.insert(legacy.unwrap_or(Charset::Utf8))
            }
        };
        self.is_decoded = charset != Charset::Utf8 || has_bom;
        if self.is_decoded {
            self.buffers.decoded =
                if charset == Charset::Utf8 { bytes.to_vec() } else { charset.decode(bytes).into_owned().into_bytes() };
        }
        Ok(())
    }

    /// In a file with no line feed, carriage returns end the lines.
    fn mend_old_line_breaks(&mut self) {
        let text = self.text();
        if memchr::memchr(b'\n', text).is_none() && memchr::memchr(b'\r', text).is_some() {
            self.buffers.decoded = text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
            self.is_decoded = true;
        }
    }
}

fn too_long() -> io::Error {
    io::Error::other("the text is past the limit on a search's buffer")
}

/// One pass, with no branch, so that it becomes vector instructions.
fn is_ascii_without_nul(bytes: &[u8]) -> bool {
    bytes.iter().fold(u8::MAX, |least, byte| least.min(byte ^ 0x80)) > 0x80
}

/// The encoding and the length of the byte order mark, if the start of a file shows them.
fn unicode_form(head: &[u8], has_nul: bool) -> Option<(Charset, usize)> {
    let may_be_marked = matches!(head, [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    (has_nul || may_be_marked).then(|| Format::unicode_form(head)).flatten()
}

struct Stream<'a> {
    pieces: Pieces<'a>,
    taken: usize,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.pieces.text().len() {
            self.taken = 0;
            self.pieces.advance()?;
        }
        let count = (&self.pieces.text()[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}
