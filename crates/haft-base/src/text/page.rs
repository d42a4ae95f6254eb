//! Reads some lines of a text file of any size, in constant memory.

use std::fmt::Write;
use std::io;

use memchr::memmem;

use super::declaration::DECLARATION_BYTES;
use super::format::whole_characters;
use super::{Charset, Format, clip};
use crate::Cancel;
use crate::ReadAt;

/// A multiple of every encoding's unit.
const CHUNK: usize = 65_536;

/// A place in a file. Both count from 1; a negative line counts from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: i64,
    pub column: u64,
}

pub struct Request {
    pub start: Position,
    pub max_lines: usize,
    pub max_bytes: usize,
}

pub struct Page {
    /// Lines as `12<TAB>text`.
    pub text: String,
    pub start: Position,
    pub last_line: i64,
    /// Where the file goes on.
    pub next: Option<Position>,
    pub charset: Charset,
}

pub enum Outcome {
    Page(Page),
    /// The file has only this many lines.
    PastLastLine(u64),
    /// The line has only this many characters.
    PastLastColumn(u64),
}

/// An abort makes every method end early with a wrong answer: check `cancel` afterwards.
pub struct Pager<'a> {
    pub source: &'a dyn ReadAt,
    pub size: u64,
    pub format: Format,
    /// Whether `format` was judged from the file's start alone.
    pub is_partly_sampled: bool,
    pub cancel: &'a Cancel,
}

impl Pager<'_> {
    pub fn count_lines(&self) -> io::Result<u64> {
        Ok(self.seek_forward(u64::MAX)?.unwrap_err())
    }

    pub fn read(&self, request: &Request) -> io::Result<Outcome> {
        let mut start = request.start;
        let offset = if start.line > 0 {
            match self.seek_forward(start.line.unsigned_abs() - 1)? {
                Ok(offset) => offset,
                Err(lines) => return Ok(Outcome::PastLastLine(lines)),
            }
        } else {
            self.seek_backward(start.line.unsigned_abs())?.unwrap_or_else(|| {
                start.line = 1;
                self.format.bom as u64
            })
        };
        let charset = self.charset_at(offset)?;
        Ok(match self.decode_from(offset, charset, start.column - 1, request.max_bytes)? {
            Ok(text) => Outcome::Page(self.number(&text, start, request, charset)),
            Err(characters) => Outcome::PastLastColumn(characters),
        })
    }

    fn chunk(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let left = if self.cancel.is_cancelled() { 0 } else { self.size.saturating_sub(offset) };
        self.source.read_range(offset, length.min(left as usize))
    }

    /// The offset after `breaks` line breaks, or the number of lines if no line starts there.
    fn seek_forward(&self, breaks: u64) -> io::Result<Result<u64, u64>> {
        let unit = self.format.charset.unit(self.format.line_break);
        let mut offset = self.format.bom as u64;
        let (mut passed, mut is_line_open) = (0, false);
        while passed < breaks {
            let chunk = self.chunk(offset, CHUNK)?;
            if chunk.is_empty() {
                return Ok(Err(passed + u64::from(is_line_open)));
            }
            let count = match unit[..] {
                [byte] => memchr::memchr_iter(byte, &chunk).count(),
                _ => line_starts(&chunk, &unit).count(),
            } as u64;
            let last = breaks - passed - 1;
            let step = if last < count { line_starts(&chunk, &unit).nth(last as usize) } else { None };
            offset += step.unwrap_or(chunk.len()) as u64;
            passed = breaks.min(passed + count);
            is_line_open = !chunk.ends_with(&unit);
        }
        Ok(if offset < self.size { Ok(offset) } else { Err(passed) })
    }

    /// The offset of the line that is `lines` from the end, unless that is the first line or before it.
    fn seek_backward(&self, mut lines: u64) -> io::Result<Option<u64>> {
        let unit = self.format.charset.unit(self.format.line_break);
        let mut end = self.size - self.size % unit.len() as u64;
        while end > 0 && !self.cancel.is_cancelled() {
            let offset = end.saturating_sub(CHUNK as u64);
            let chunk = self.chunk(offset, (end - offset) as usize)?;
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

    /// The format of a huge file comes from its start, which may be all ASCII when a later page is not.
    fn charset_at(&self, offset: u64) -> io::Result<Charset> {
        let is_open = self.format.charset == Charset::Utf8 && self.format.bom == 0 && self.is_partly_sampled;
        if !is_open {
            return Ok(self.format.charset);
        }
        Ok(Charset::of_part(&self.chunk(0, DECLARATION_BYTES)?, whole_characters(&self.chunk(offset, CHUNK)?)))
    }

    /// More than `wanted` bytes of text, if there are as many, from `skip` characters into the line at `offset`.
    /// Fails with the length of a line that is too short.
    fn decode_from(
        &self,
        mut offset: u64,
        charset: Charset,
        skip: u64,
        wanted: usize,
    ) -> io::Result<Result<String, u64>> {
        let mut decoder = charset.decoder();
        let mut text = String::new();
        let mut skipped = 0;
        // The slack lets a CRLF just past the budget be seen whole.
        while text.len() <= wanted.saturating_add(2) {
            let chunk = self.chunk(offset, CHUNK)?;
            offset += chunk.len() as u64;
            decoder.feed(&chunk, &mut text);
            if skipped < skip {
                let line = text.split(self.format.line_break).next().unwrap_or_default();
                let length = line.chars().count() as u64;
                if skipped + length < skip && (line.len() < text.len() || chunk.is_empty()) {
                    return Ok(Err(skipped + length - u64::from(line.ends_with('\r'))));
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
        Ok(Ok(text))
    }

    /// Numbers the lines that fit. Text that [`Self::decode_from`] cut short never fits, so its end is never taken for
    /// the file's.
    fn number(&self, text: &str, start: Position, request: &Request, charset: Charset) -> Page {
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
