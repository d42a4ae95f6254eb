//! Reads a file as the search sees it: whole lines of UTF-8, in pieces that depend on nothing but the file.
//!
//! The text is the one that `read` shows. Both the search and the index read through this, so they agree on encodings,
//! on notebooks and on what is binary.

use std::io;
use std::ops::Range;
use std::path::Path;

use haft_base::text::{Charset, Document, Format};
use haft_base::{Cancel, Reservation};
use haft_fs::OpenFile;
use haft_media::notebook::{Notebook, is_notebook_name};

/// A piece is longer only where one line is.
const PIECE_BYTES: usize = 1 << 16;
/// Up to this size, `read` takes a file whole by default: all of it decides its encoding, and a notebook is parsed.
pub const WHOLE_FILE_BYTES: usize = 32_000_000;
/// The start of a file that is enough to tell text from binary.
const HEAD_BYTES: usize = 8192;
/// A long line is read this much at a time, so that the buffer grows no further than the file goes.
const READ_BYTES: usize = 1 << 20;
/// A larger buffer is freed after its file, together with its share of the memory budget.
const MAX_KEPT_BYTES: usize = 4 << 20;
/// A byte becomes at most three when it is decoded.
const DECODING_GROWTH: usize = 3;
/// A notebook's bytes, its parsed outputs and its view, as a multiple of its size.
const NOTEBOOK_GROWTH: usize = 6;

/// Memory that one thread uses for file after file.
#[derive(Default)]
pub struct Buffers {
    raw: Vec<u8>,
    decoded: Vec<u8>,
    joined: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Decoding {
    /// All has been UTF-8 so far.
    Undecided,
    /// The bytes are searched as they are.
    None,
    From(Charset),
}

pub struct Pieces<'a> {
    path: &'a Path,
    file: &'a dyn OpenFile,
    buffers: &'a mut Buffers,
    memory: Reservation,
    max_bytes: usize,
    cancel: &'a Cancel,
    /// Whether a NUL ends the reading of a file that is not text. A file that was asked for by name is read anyway.
    pub skips_binary: bool,
    /// Whether CRLF becomes a line feed. That only shortens lines, so what the index knows of them holds either way.
    pub converts_crlf: bool,
    /// A larger notebook is read as the JSON that it is.
    pub max_notebook_bytes: usize,
    /// The size that the file had a moment ago. It saves the read that would only find the end.
    pub expected_size: Option<u64>,
    /// Where the piece lies in the file.
    pub span: Range<u64>,
    /// Whether a NUL ended the reading.
    pub is_binary: bool,
    /// Whether every piece so far was just the bytes of its span.
    pub is_verbatim: bool,
    decoding: Decoding,
    /// Whether the file has been found to be text in spite of a NUL.
    is_text: bool,
    is_decoded: bool,
    /// How many bytes at the end of the piece's buffer are left over from converting CRLF.
    spare_bytes: usize,
    is_finished: bool,
}

impl<'a> Pieces<'a> {
    /// A line of more than `max_bytes` is an error.
    pub fn new(
        path: &'a Path,
        file: &'a dyn OpenFile,
        buffers: &'a mut Buffers,
        max_bytes: usize,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            path,
            file,
            buffers,
            memory: Reservation::default(),
            max_bytes,
            cancel,
            skips_binary: true,
            converts_crlf: false,
            max_notebook_bytes: WHOLE_FILE_BYTES,
            expected_size: None,
            span: 0..0,
            is_binary: false,
            is_verbatim: true,
            decoding: Decoding::Undecided,
            is_text: false,
            is_decoded: false,
            spare_bytes: 0,
            is_finished: false,
        }
    }

    pub fn text(&self) -> &[u8] {
        let text = if self.is_decoded {
            &self.buffers.decoded
        } else {
            &self.buffers.raw[..(self.span.end - self.span.start) as usize]
        };
        &text[..text.len() - self.spare_bytes]
    }

    /// Makes the next piece the one at `offset`, where an earlier reading found one in a verbatim file.
    pub fn seek(&mut self, offset: u64) {
        self.span = offset..offset;
        self.decoding = Decoding::None;
        self.is_finished = false;
    }

    /// Moves to the next piece, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.spare_bytes = 0;
        let has_piece = self.read_piece()?;
        if has_piece && self.converts_crlf {
            let length = self.text().len();
            let buffer = if self.is_decoded { &mut self.buffers.decoded } else { &mut self.buffers.raw };
            self.spare_bytes = convert_crlf(&mut buffer[..length]);
        }
        Ok(has_piece)
    }

    fn read_piece(&mut self) -> io::Result<bool> {
        let start = self.span.end;
        self.span = start..start;
        self.is_decoded = false;
        if start == 0 && !self.is_finished && is_notebook_name(self.path) && self.load_notebook()? {
            return Ok(true);
        }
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
                let is_head = start == 0 && seen == 0;
                if is_head && (has_nul || may_start_with_bom(fresh)) {
                    bom = self.examine_head(filled);
                } else if has_nul && self.skips_binary && !self.is_text {
                    self.is_text = Format::detect_from_start(&self.file.read_range(0, HEAD_BYTES)?).is_some();
                }
                if has_nul && self.skips_binary && !self.is_text {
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
            self.reserve(wanted - filled)?;
        };
        self.span.end = start + end as u64;
        if !is_ascii || self.is_wide() {
            self.decode(bom..end)?;
        }
        if start == 0 && self.is_finished {
            self.mend_old_line_breaks()?;
        }
        self.is_verbatim &= !self.is_decoded;
        Ok(!self.text().is_empty())
    }

    /// All the text, for a pattern that spans lines.
    pub fn whole(&mut self) -> io::Result<&[u8]> {
        self.buffers.joined.clear();
        while self.advance()? {
            let length = self.text().len();
            if self.buffers.joined.len() + length > self.max_bytes {
                return Err(too_long());
            }
            if self.is_finished && self.buffers.joined.is_empty() {
                return Ok(self.text());
            }
            self.reserve(length)?;
            let mut joined = std::mem::take(&mut self.buffers.joined);
            joined.extend_from_slice(self.text());
            self.buffers.joined = joined;
        }
        Ok(&self.buffers.joined)
    }

    /// Waits until the process's budget has room for the buffers and `more` bytes.
    fn reserve(&mut self, more: usize) -> io::Result<()> {
        let Buffers { raw, decoded, joined } = &*self.buffers;
        self.memory.grow_to(raw.len() + decoded.len() + joined.len() + more, self.cancel).map_err(io::Error::other)
    }

    /// Makes the notebook's cells the only piece. False for a file that `read` does not show as cells.
    fn load_notebook(&mut self) -> io::Result<bool> {
        let size = self.file.metadata()?.size;
        if size > self.max_notebook_bytes as u64 {
            return Ok(false);
        }
        self.reserve((size as usize).saturating_mul(NOTEBOOK_GROWTH))?;
        let Some(bytes) = self.file.read_all(size, self.max_notebook_bytes)? else { return Ok(false) };
        let Some(document) = Document::decode(&bytes) else { return Ok(false) };
        let Some(notebook) = Notebook::parse(self.path, document.text()) else { return Ok(false) };
        self.buffers.decoded = notebook.view().text.into_bytes();
        self.span = 0..bytes.len() as u64;
        self.is_decoded = true;
        self.is_finished = true;
        self.is_verbatim = false;
        Ok(true)
    }

    /// Learns from the first `length` bytes whether the file is text, and whether it is in a form of Unicode that
    /// shows at its start. Gives the length of its byte order mark.
    fn examine_head(&mut self, length: usize) -> usize {
        let Some(format) = Format::detect_from_start(&self.buffers.raw[..length.min(HEAD_BYTES)]) else {
            self.decoding = Decoding::None;
            return 0;
        };
        self.is_text = true;
        if format.bom > 0 || matches!(format.charset, Charset::Utf16(_) | Charset::Utf32(_)) {
            self.decoding = Decoding::From(format.charset);
        }
        format.bom
    }

    fn fill(&mut self, mut filled: usize, wanted: usize) -> io::Result<usize> {
        let raw = &mut self.buffers.raw;
        while filled < wanted {
            let end = wanted.min(filled + READ_BYTES);
            if end < wanted {
                self.cancel.check().map_err(io::Error::other)?;
            }
            raw.resize(raw.len().max(end), 0);
            let count = self.file.read_at(&mut raw[filled..end], self.span.start + filled as u64)?;
            filled += count;
            if count == 0 || self.expected_size == Some(self.span.start + filled as u64) {
                break;
            }
        }
        Ok(filled)
    }

    fn is_wide(&self) -> bool {
        matches!(self.decoding, Decoding::From(Charset::Utf16(_) | Charset::Utf32(_)))
    }

    fn last_line_end(&self, within: Range<usize>) -> Option<usize> {
        let bytes = &self.buffers.raw[within.clone()];
        let end = match self.decoding {
            Decoding::From(charset) if self.is_wide() => {
                let line_feed = charset.unit('\n');
                (bytes.chunks_exact(line_feed.len()).rposition(|unit| unit == line_feed)? + 1) * line_feed.len()
            }
            _ => memchr::memrchr(b'\n', bytes)? + 1,
        };
        Some(within.start + end)
    }

    fn end_as_binary(&mut self) -> bool {
        self.is_binary = true;
        self.is_finished = true;
        self.is_verbatim = false;
        false
    }

    fn decode(&mut self, within: Range<usize>) -> io::Result<()> {
        let may_be_utf8 = matches!(self.decoding, Decoding::Undecided | Decoding::From(Charset::Utf8));
        let has_bom = within.start > 0;
        if may_be_utf8
            && !has_bom
            && encoding_rs::Encoding::utf8_valid_up_to(&self.buffers.raw[within.clone()]) == within.len()
        {
            return Ok(());
        }
        if self.decoding == Decoding::Undecided {
            self.decoding = self.detect_charset(within.clone())?.map_or(Decoding::None, Decoding::From);
        }
        let Decoding::From(charset) = self.decoding else { return Ok(()) };
        self.reserve(within.len() * DECODING_GROWTH)?;
        self.buffers.decoded = charset.decode(&self.buffers.raw[within]).into_owned().into_bytes();
        self.is_decoded = true;
        Ok(())
    }

    /// The encoding of a file whose piece `within` is not UTF-8. `None` if the file is not text.
    fn detect_charset(&mut self, within: Range<usize>) -> io::Result<Option<Charset>> {
        if self.span.start == 0 && self.is_finished {
            return Ok(Format::detect(&self.buffers.raw[within]).map(|format| format.charset));
        }
        let size = self.file.metadata()?.size;
        if size <= WHOLE_FILE_BYTES as u64 {
            self.reserve(size as usize)?;
        }
        if let Some(all) = self.file.read_all(size, WHOLE_FILE_BYTES)? {
            return Ok(Format::detect(&all).map(|format| format.charset));
        }
        let head = self.file.read_range(0, PIECE_BYTES)?;
        Ok(Format::detect_from_start(&head).map(|format| match format.charset {
            // The start may be all ASCII, and then says nothing of this piece.
            Charset::Utf8 => Charset::of_part(&head, &self.buffers.raw[within]),
            charset => charset,
        }))
    }

    /// In a file with no line feed, carriage returns end the lines.
    fn mend_old_line_breaks(&mut self) -> io::Result<()> {
        let text = self.text();
        if memchr::memchr(b'\n', text).is_none() && memchr::memchr(b'\r', text).is_some() {
            self.reserve(text.len())?;
            self.buffers.decoded = self.text().iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
            self.is_decoded = true;
        }
        Ok(())
    }
}

impl Drop for Pieces<'_> {
    fn drop(&mut self) {
        let Buffers { raw, decoded, joined } = self.buffers;
        for buffer in [raw, decoded, joined] {
            if buffer.capacity() > MAX_KEPT_BYTES {
                *buffer = Vec::new();
            }
        }
    }
}

/// Drops the CR of each CRLF by moving the rest of the text up. Gives how many were dropped.
fn convert_crlf(text: &mut [u8]) -> usize {
    let Some(first) = memchr::memchr(b'\r', text) else { return 0 };
    let crlf = memchr::memmem::Finder::new(b"\r\n");
    let (mut read, mut written) = (first, first);
    loop {
        let end = crlf.find(&text[read..]).map_or(text.len(), |at| read + at);
        text.copy_within(read..end, written);
        written += end - read;
        if end == text.len() {
            return end - written;
        }
        read = end + 1;
    }
}

fn too_long() -> io::Error {
    io::Error::other("the text is past the limit on a search's buffer")
}

/// One pass, with no branch, so that it becomes vector instructions.
fn is_ascii_without_nul(bytes: &[u8]) -> bool {
    bytes.iter().fold(u8::MAX, |least, byte| least.min(byte ^ 0x80)) > 0x80
}

fn may_start_with_bom(head: &[u8]) -> bool {
    matches!(head, [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])
}
