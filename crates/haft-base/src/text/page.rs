//! Reads some lines of a text file of any size, in constant memory.

use std::fmt::Write;
use std::io;

use memchr::memmem;

use super::declaration::DECLARATION_BYTES;
use super::format::trim_partial_utf8;
use super::{Charset, Format, clip};
use crate::Cancel;
use crate::ReadAt;

/// A multiple of every encoding's unit.
const CHUNK_BYTES: usize = 65_536;

/// A position in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// Counts from 1. A negative line counts from the end, where -1 is the last.
    pub line: i64,
    /// Counts characters, from 1.
    pub column: u64,
}

/// Which part of a file to read.
pub struct PageRequest {
    /// Where the page starts. Neither the line nor the column may be 0.
    pub start: Position,
    /// The most lines in the page.
    pub max_lines: usize,
    /// The most bytes in the page, with its line numbers. Only a page's first line is ever cut.
    pub max_bytes: usize,
}

/// Some numbered lines of a file.
pub struct Page {
    /// Lines as `12<TAB>text`.
    pub text: String,
    /// Where the page starts. A negative line that lies before the file's start has become line 1.
    pub start: Position,
    /// The number of the last line in the page.
    pub last_line: i64,
    /// Where the next page starts, or `None` at the end of the file.
    pub next: Option<Position>,
    /// The encoding that the page was decoded from.
    pub charset: Charset,
}

/// A page, or why the requested position does not exist.
pub enum PageResult {
    /// The position exists.
    Page(Page),
    /// The file has only this many lines.
    PastLastLine(u64),
    /// The line has only this many characters.
    PastLastColumn(u64),
}

enum LineSearch {
    Found { offset: u64 },
    PastEnd { line_count: u64 },
}

enum Decoded {
    Text(String),
    LineTooShort { characters: u64 },
}

/// Reads pages of one file.
///
/// After an abort, every method ends early with a wrong answer. Check `cancel` before using a result.
pub struct Pager<'a> {
    /// The file.
    pub source: &'a dyn ReadAt,
    /// The file's size in bytes. Nothing past it is read.
    pub size: u64,
    /// The file's format.
    pub format: Format,
    /// Whether `format` was judged from the file's start alone.
    pub is_partly_sampled: bool,
    /// Stops a long scan.
    pub cancel: &'a Cancel,
}

impl Pager<'_> {
    /// The number of lines. A last line counts even if it has no line break.
    pub fn count_lines(&self) -> io::Result<u64> {
        match self.seek_forward(u64::MAX)? {
            LineSearch::PastEnd { line_count } => Ok(line_count),
            LineSearch::Found { .. } => unreachable!("no file has that many lines"),
        }
    }

    /// Reads one page. The time grows with the distance from the file's start, or from its end for a negative line.
    pub fn read(&self, request: &PageRequest) -> io::Result<PageResult> {
        let mut start = request.start;
        let offset = if start.line > 0 {
            match self.seek_forward(start.line.unsigned_abs() - 1)? {
                LineSearch::Found { offset } => offset,
                LineSearch::PastEnd { line_count } => return Ok(PageResult::PastLastLine(line_count)),
            }
        } else {
            match self.seek_backward(start.line.unsigned_abs())? {
                Some(offset) => offset,
                None => {
                    start.line = 1;
                    self.format.bom_length as u64
                }
            }
        };
        let charset = self.charset_at(offset)?;
        Ok(match self.decode_from(offset, charset, start.column - 1, request.max_bytes)? {
            Decoded::Text(text) => PageResult::Page(self.number_lines(&text, start, request, charset)),
            Decoded::LineTooShort { characters } => PageResult::PastLastColumn(characters),
        })
    }

    fn read_chunk(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let left = if self.cancel.is_cancelled() { 0 } else { self.size.saturating_sub(offset) };
        self.source.read_range(offset, length.min(left as usize))
    }

    /// Finds the line that starts after `breaks` line breaks.
    fn seek_forward(&self, breaks: u64) -> io::Result<LineSearch> {
        let unit = self.format.charset.encode_char(self.format.line_break);
        let mut offset = self.format.bom_length as u64;
        let mut passed = 0;
        let mut is_inside_line = false;
        while passed < breaks {
            let chunk = self.read_chunk(offset, CHUNK_BYTES)?;
            if chunk.is_empty() {
                return Ok(LineSearch::PastEnd { line_count: passed + u64::from(is_inside_line) });
            }
            let count = match unit[..] {
                [byte] => memchr::memchr_iter(byte, &chunk).count(),
                _ => line_starts(&chunk, &unit).count(),
            } as u64;
            let last = breaks - passed - 1;
            let step = if last < count { line_starts(&chunk, &unit).nth(last as usize) } else { None };
            offset += step.unwrap_or(chunk.len()) as u64;
            passed = breaks.min(passed + count);
            is_inside_line = !chunk.ends_with(&unit);
        }
        Ok(if offset < self.size { LineSearch::Found { offset } } else { LineSearch::PastEnd { line_count: passed } })
    }

    /// The offset of the line that is `lines` from the end, unless that is the first line or before it.
    fn seek_backward(&self, mut lines: u64) -> io::Result<Option<u64>> {
        let unit = self.format.charset.encode_char(self.format.line_break);
        let mut end = self.size - self.size % unit.len() as u64;
        while end > 0 && !self.cancel.is_cancelled() {
            let offset = end.saturating_sub(CHUNK_BYTES as u64);
            let chunk = self.read_chunk(offset, (end - offset) as usize)?;
            let starts = line_starts(&chunk, &unit).map(|start| offset + start as u64);
            let starts: Vec<_> = starts.filter(|&start| start < self.size).collect();
            match (starts.len() as u64).checked_sub(lines) {
                Some(index) => return Ok(Some(starts[index as usize])),
                None => lines -= starts.len() as u64,
            }
            end = offset;
        }
        Ok(None)
    }

    /// The encoding of the page at `offset`. A huge file's format comes from its start, which may be all ASCII when a
    /// later page is not.
    fn charset_at(&self, offset: u64) -> io::Result<Charset> {
        let may_be_legacy =
            self.format.charset == Charset::Utf8 && self.format.bom_length == 0 && self.is_partly_sampled;
        if !may_be_legacy {
            return Ok(self.format.charset);
        }
        Ok(Charset::detect_in_part(
            &self.read_chunk(0, DECLARATION_BYTES)?,
            trim_partial_utf8(&self.read_chunk(offset, CHUNK_BYTES)?),
        ))
    }

    /// Decodes more than `wanted` bytes of text, if the file has as many, from `skip` characters into the line at
    /// `offset`.
    fn decode_from(&self, mut offset: u64, charset: Charset, skip: u64, wanted: usize) -> io::Result<Decoded> {
        let mut decoder = charset.decoder();
        let mut text = String::new();
        let mut skipped = 0;
        // The slack lets a CRLF just past the budget be seen whole.
        while text.len() <= wanted.saturating_add(2) {
            let chunk = self.read_chunk(offset, CHUNK_BYTES)?;
            offset += chunk.len() as u64;
            decoder.feed(&chunk, &mut text);
            if skipped < skip {
                let line = text.split(self.format.line_break).next().unwrap_or_default();
                let length = line.chars().count() as u64;
                if skipped + length < skip && (line.len() < text.len() || chunk.is_empty()) {
                    return Ok(Decoded::LineTooShort {
                        characters: skipped + length - u64::from(line.ends_with('\r')),
                    });
                }
                let left = skip - skipped;
                let end = if left < length { line.char_indices().nth(left as usize) } else { None };
                text.drain(..end.map_or(line.len(), |(at, _)| at));
                skipped += left.min(length);
            }
            if chunk.is_empty() {
                break;
            }
        }
        Ok(Decoded::Text(text))
    }

    /// Numbers the lines that fit in the page. If [`Self::decode_from`] stopped before the file's end, its text is too
    /// long to fit, so the page always gets a `next` position.
    fn number_lines(&self, text: &str, start: Position, request: &PageRequest, charset: Charset) -> Page {
        let mut page = Page { text: String::new(), start, last_line: start.line, next: None, charset };
        for (index, line) in text.split_inclusive(self.format.line_break).enumerate() {
            let number = start.line + index as i64;
            let line = line.strip_suffix("\r\n").or(line.strip_suffix(self.format.line_break)).unwrap_or(line);
            let filled = page.text.len();
            let _ = write!(page.text, "{}{number}\t", if index > 0 { "\n" } else { "" });
            let room = request.max_bytes.saturating_sub(page.text.len());
            if index > 0 && (index == request.max_lines || line.len() >= room) {
                page.text.truncate(filled);
                page.next = Some(Position { line: number, column: 1 });
                break;
            }
            let piece = clip(line, room);
            page.text.push_str(piece);
            page.last_line = number;
            if piece.len() < line.len() {
                page.next = Some(Position { line: number, column: start.column + piece.chars().count() as u64 });
                break;
            }
        }
        page
    }
}

/// The offset after each line break in a chunk that starts on a unit.
fn line_starts<'a>(chunk: &'a [u8], unit: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(chunk, unit).filter(|at| at % unit.len() == 0).map(|at| at + unit.len())
}
