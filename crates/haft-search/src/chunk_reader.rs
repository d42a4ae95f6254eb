//! Reads a file as UTF-8, in chunks of whole lines. The same file always gives the same chunks.
//!
//! The text is the one that the `read` tool shows. Both the search and the index read through this module, so they
//! agree on encodings, on notebooks and on what is binary.

use std::io;
use std::ops::Range;
use std::path::Path;

use haft_base::text::{Charset, Document, Format};
use haft_base::{Cancel, Reservation};
use haft_fs::OpenFile;
use haft_media::notebook::{Notebook, is_notebook_name};

/// The usual size of a chunk. A chunk is longer only if one line is.
const CHUNK_BYTES: usize = 1 << 16;
/// The size up to which the `read` tool loads a whole file by default. Up to this size, all of the file decides its
/// encoding, and a notebook is parsed.
pub const WHOLE_FILE_BYTES: usize = 32_000_000;
/// How much of a file's start is enough to tell text from binary.
const HEAD_BYTES: usize = 8192;
/// A long line is read this much at a time, so that the buffer grows no further than the file goes.
const READ_BYTES: usize = 1 << 20;
/// A larger buffer is freed after its file, together with its share of the memory budget.
const MAX_KEPT_BYTES: usize = 4 << 20;
/// A byte becomes at most three when it is decoded.
const DECODING_GROWTH: usize = 3;
/// The memory for a notebook's bytes, its parsed outputs and its view, as a multiple of its size.
const NOTEBOOK_GROWTH: usize = 6;

/// Memory that one thread uses for file after file.
#[derive(Default)]
pub struct ReadBuffers {
    raw: Vec<u8>,
    decoded: Vec<u8>,
    joined: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Decoding {
    /// Everything so far was valid UTF-8.
    Undecided,
    /// The bytes are searched as they are.
    Raw,
    From(Charset),
}

/// A cursor over one file's chunks: call [`Self::advance`], and then [`Self::text`].
pub struct ChunkReader<'a> {
    path: &'a Path,
    file: &'a dyn OpenFile,
    buffers: &'a mut ReadBuffers,
    memory: Reservation,
    max_bytes: usize,
    cancel: &'a Cancel,
    /// Whether to stop at a NUL in a file that is not text.
    pub skips_binary: bool,
    /// Whether CRLF becomes a line feed. That only shortens lines, so the index's keys are valid either way.
    pub converts_crlf: bool,
    /// A larger notebook is read as plain JSON instead of as cells.
    pub max_notebook_bytes: usize,
    /// The size that the file had a moment ago. Knowing it saves the last read, which would only find the end.
    pub expected_size: Option<u64>,
    /// Where the current chunk lies in the file.
    pub span: Range<u64>,
    /// Whether a NUL ended the reading.
    pub is_binary: bool,
    /// Whether no chunk so far needed decoding. Only in such a file can [`Self::seek`] be used.
    pub is_verbatim: bool,
    decoding: Decoding,
    /// Whether the file has been found to be text in spite of a NUL.
    is_text: bool,
    /// Whether the current chunk is in the `decoded` buffer, and not in `raw`.
    is_decoded: bool,
    /// How many bytes at the end of the chunk's buffer are left over from converting CRLF.
    spare_bytes: usize,
    is_finished: bool,
}

impl<'a> ChunkReader<'a> {
    /// Starts before the first chunk. Reading fails at a line of more than `max_bytes`.
    pub fn new(
        path: &'a Path,
        file: &'a dyn OpenFile,
        buffers: &'a mut ReadBuffers,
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

    /// The current chunk.
    pub fn text(&self) -> &[u8] {
        let text = if self.is_decoded {
            &self.buffers.decoded
        } else {
            &self.buffers.raw[..(self.span.end - self.span.start) as usize]
        };
        &text[..text.len() - self.spare_bytes]
    }

    /// Makes the chunk at `offset` the next one. An earlier reading of the same verbatim file must have found it there.
    pub fn seek(&mut self, offset: u64) {
        self.span = offset..offset;
        self.decoding = Decoding::Raw;
        self.is_finished = false;
    }

    /// Moves to the next chunk. Returns false at the end of the file, at a NUL in a binary file, and after an abort.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.spare_bytes = 0;
        let has_chunk = self.read_chunk()?;
        if has_chunk && self.converts_crlf {
            let length = self.text().len();
            let buffer = if self.is_decoded { &mut self.buffers.decoded } else { &mut self.buffers.raw };
            self.spare_bytes = convert_crlf(&mut buffer[..length]);
        }
        Ok(has_chunk)
    }

    fn read_chunk(&mut self) -> io::Result<bool> {
        let start = self.span.end;
        self.span = start..start;
        self.is_decoded = false;
        if start == 0 && !self.is_finished && is_notebook_name(self.path) && self.load_notebook()? {
            return Ok(true);
        }
        let mut filled = 0;
        let mut wanted = CHUNK_BYTES;
        let mut bom_length = 0;
        let mut is_ascii = true;
        // Each round doubles the amount that is read, until it holds the end of a line.
        let end = loop {
            if self.is_finished || (start + filled as u64 > 0 && self.cancel.is_cancelled()) {
                return Ok(false);
            }
            let already_checked = filled;
            filled = self.fill(filled, wanted)?;
            self.is_finished = filled < wanted;
            let new_bytes = &self.buffers.raw[already_checked..filled];
            if !is_ascii_without_nul(new_bytes) {
                is_ascii = false;
                let has_nul = memchr::memchr(0, new_bytes).is_some();
                let is_head = start == 0 && already_checked == 0;
                if is_head && (has_nul || may_start_with_bom(new_bytes)) {
                    bom_length = self.detect_from_head(filled);
                } else if has_nul && self.skips_binary && !self.is_text {
                    self.is_text = Format::detect_from_start(&self.file.read_range(0, HEAD_BYTES)?).is_some();
                }
                if has_nul && self.skips_binary && !self.is_text {
                    self.end_as_binary();
                    return Ok(false);
                }
            }
            if self.is_finished {
                break filled;
            }
            if let Some(end) = self.last_line_end(already_checked..filled) {
                break end;
            }
            if wanted >= self.max_bytes {
                return Err(too_long());
            }
            wanted = (wanted * 2).min(self.max_bytes.next_multiple_of(4));
            self.reserve(wanted - filled)?;
        };
        self.span.end = start + end as u64;
        if !is_ascii || self.has_wide_units() {
            self.decode(bom_length..end)?;
        }
        if start == 0 && self.is_finished {
            self.convert_lone_carriage_returns()?;
        }
        self.is_verbatim &= !self.is_decoded;
        Ok(!self.text().is_empty())
    }

    /// Reads all the text at once, for a pattern that spans lines.
    pub fn read_whole(&mut self) -> io::Result<&[u8]> {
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
        let ReadBuffers { raw, decoded, joined } = &*self.buffers;
        self.memory.grow_to(raw.len() + decoded.len() + joined.len() + more, self.cancel).map_err(io::Error::other)
    }

    /// Makes the notebook's cells the only chunk. False for a file that `read` does not show as cells.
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

    /// Learns from the first `length` bytes whether the file is text, and whether it is UTF-16, UTF-32 or has a byte
    /// order mark. Returns the length of that mark.
    fn detect_from_head(&mut self, length: usize) -> usize {
        let Some(format) = Format::detect_from_start(&self.buffers.raw[..length.min(HEAD_BYTES)]) else {
            self.decoding = Decoding::Raw;
            return 0;
        };
        self.is_text = true;
        if format.bom_length > 0 || matches!(format.charset, Charset::Utf16(_) | Charset::Utf32(_)) {
            self.decoding = Decoding::From(format.charset);
        }
        format.bom_length
    }

    /// Reads until the raw buffer has `wanted` bytes of the chunk, or the file ends. Returns how many it has.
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

    fn has_wide_units(&self) -> bool {
        matches!(self.decoding, Decoding::From(Charset::Utf16(_) | Charset::Utf32(_)))
    }

    /// The offset just after the last line feed in `range` of the raw buffer.
    fn last_line_end(&self, range: Range<usize>) -> Option<usize> {
        let bytes = &self.buffers.raw[range.clone()];
        let end = match self.decoding {
            Decoding::From(charset) if self.has_wide_units() => {
                let line_feed = charset.encode_char('\n');
                (bytes.chunks_exact(line_feed.len()).rposition(|unit| unit == line_feed)? + 1) * line_feed.len()
            }
            _ => memchr::memrchr(b'\n', bytes)? + 1,
        };
        Some(range.start + end)
    }

    fn end_as_binary(&mut self) {
        self.is_binary = true;
        self.is_finished = true;
        self.is_verbatim = false;
    }

    /// Decodes `range` of the raw buffer into the `decoded` buffer, unless it can be searched as it is.
    fn decode(&mut self, range: Range<usize>) -> io::Result<()> {
        let may_be_utf8 = matches!(self.decoding, Decoding::Undecided | Decoding::From(Charset::Utf8));
        let has_bom = range.start > 0;
        if may_be_utf8
            && !has_bom
            && encoding_rs::Encoding::utf8_valid_up_to(&self.buffers.raw[range.clone()]) == range.len()
        {
            return Ok(());
        }
        if self.decoding == Decoding::Undecided {
            self.decoding = self.detect_charset(range.clone())?.map_or(Decoding::Raw, Decoding::From);
        }
        let Decoding::From(charset) = self.decoding else { return Ok(()) };
        self.reserve(range.len() * DECODING_GROWTH)?;
        self.buffers.decoded = charset.decode(&self.buffers.raw[range]).into_owned().into_bytes();
        self.is_decoded = true;
        Ok(())
    }

    /// The encoding of a file whose current chunk, at `range`, is not UTF-8. `None` if the file is not text.
    fn detect_charset(&mut self, range: Range<usize>) -> io::Result<Option<Charset>> {
        if self.span.start == 0 && self.is_finished {
            return Ok(Format::detect(&self.buffers.raw[range]).map(|format| format.charset));
        }
        let size = self.file.metadata()?.size;
        if size <= WHOLE_FILE_BYTES as u64 {
            self.reserve(size as usize)?;
        }
        if let Some(all) = self.file.read_all(size, WHOLE_FILE_BYTES)? {
            return Ok(Format::detect(&all).map(|format| format.charset));
        }
        let head = self.file.read_range(0, CHUNK_BYTES)?;
        Ok(Format::detect_from_start(&head).map(|format| match format.charset {
            // The start may be all ASCII, and then says nothing of this chunk.
            Charset::Utf8 => Charset::detect_in_part(&head, &self.buffers.raw[range]),
            charset => charset,
        }))
    }

    /// In a file with no line feed, carriage returns end the lines.
    fn convert_lone_carriage_returns(&mut self) -> io::Result<()> {
        let text = self.text();
        if memchr::memchr(b'\n', text).is_none() && memchr::memchr(b'\r', text).is_some() {
            self.reserve(text.len())?;
            self.buffers.decoded = self.text().iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
            self.is_decoded = true;
        }
        Ok(())
    }
}

impl Drop for ChunkReader<'_> {
    fn drop(&mut self) {
        let ReadBuffers { raw, decoded, joined } = self.buffers;
        for buffer in [raw, decoded, joined] {
            if buffer.capacity() > MAX_KEPT_BYTES {
                *buffer = Vec::new();
            }
        }
    }
}

/// Removes the CR of each CRLF by moving the following text forward. Returns how many it removed.
fn convert_crlf(text: &mut [u8]) -> usize {
    let Some(first) = memchr::memchr(b'\r', text) else { return 0 };
    let crlf = memchr::memmem::Finder::new(b"\r\n");
    let mut read = first;
    let mut written = first;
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

/// Has no branch, so that it compiles to vector instructions. Flipping the top bit maps 1 to 127 above 0x80.
fn is_ascii_without_nul(bytes: &[u8]) -> bool {
    bytes.iter().fold(u8::MAX, |least, byte| least.min(byte ^ 0x80)) > 0x80
}

fn may_start_with_bom(head: &[u8]) -> bool {
    matches!(head, [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])
}
