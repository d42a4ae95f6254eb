//! The text of a PDF, by page.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub use haft_document_parser::{Extract, Page};
use haft_document_parser::{Failure, Job};
use haft_supervisor::frame;

use super::document_parser::{DocumentParser, Outcome};
use haft_base::{Cancel, Error, ErrorCode, Limits, Reservation, Result, byte_size, counted, max_job_memory};

/// The most pages that one request extracts. Their text seldom fits in one result.
const PAGES_AT_ONCE: u32 = 50;

/// What the parser is given first. Most documents need no more, so several can be read at once.
fn usual_memory(file_bytes: usize) -> usize {
    40_000_000 + file_bytes * 6
}

fn max_memory(file_bytes: usize) -> usize {
    (180_000_000 + file_bytes * 20).min(max_job_memory())
}

pub fn ensure_within_limit(name: &str, size: u64, limits: &Limits) -> Result<()> {
    if size <= limits.max_pdf_bytes as u64 {
        return Ok(());
    }
    let cause =
        format!("{name} is a PDF of {}, over the limit of {}", byte_size(size), byte_size(limits.max_pdf_bytes as u64));
    Err(Error::new(ErrorCode::TooLarge, cause, "Split it, or use pdftotext, through `bash`"))
}

/// The line above a page's text. `if_blank` is said of a page that has none.
pub fn heading(page: &Page, page_count: u32, if_blank: &str) -> String {
    let remark = match (page.is_incomplete, page.lines.is_empty()) {
        (true, true) => ": too large to read".to_owned(),
        (true, false) => ": a part is too large to read, so text may be missing".to_owned(),
        (false, true) => format!(": {if_blank}"),
        (false, false) => String::new(),
    };
    format!("[Page {} of {page_count}{remark}]", page.number)
}

/// Reads one PDF for one call.
pub struct Extractor<'a> {
    parser: &'a DocumentParser,
    bytes: &'a [u8],
    /// For errors.
    name: &'a str,
    cancel: &'a Cancel,
    /// What is left of `pdfTimeout`. The wait for memory does not count.
    time_left: Duration,
    memory: Reservation,
}

impl<'a> Extractor<'a> {
    pub fn new(
        parser: &'a DocumentParser,
        bytes: &'a [u8],
        name: &'a str,
        limits: &Limits,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        ensure_within_limit(name, bytes.len() as u64, limits)?;
        let time_left = Duration::from_millis(limits.pdf_timeout);
        let extractor = Self { parser, bytes, name, cancel, time_left, memory: Reservation::default() };
        // The parser would rebuild what it can, and the model would take a part for the whole.
        if memchr::memmem::rfind(&bytes[bytes.len().saturating_sub(1 << 16)..], b"%%EOF").is_none() {
            return Err(extractor.corrupt("it is cut off"));
        }
        Ok(extractor)
    }

    /// The first of the `wanted` pages, which count from 1. There is at least one.
    pub fn extract(&mut self, wanted: RangeInclusive<u32>) -> Result<Extract> {
        let first = *wanted.start();
        let last = first.saturating_add(PAGES_AT_ONCE - 1).min(*wanted.end());
        let most = max_memory(self.bytes.len());
        let mut attempts = vec![(usual_memory(self.bytes.len()).min(most), last), (most, last), (most, first)];
        attempts.dedup();
        for (max_memory, last) in attempts {
            match self.attempt(first..=last, max_memory)? {
                Outcome::Replied(Ok(extract)) => return self.checked(extract, first),
                Outcome::Replied(Err(failure)) => return Err(self.failed(failure, first)),
                Outcome::OutOfMemory => {}
                Outcome::TimedOut => {
                    let cause = format!("{} took too long to read", self.name);
                    return Err(Error::new(ErrorCode::Timeout, cause, "Ask for fewer `pages`"));
                }
            }
        }
        Err(self.failed(Failure::TooLarge, first))
    }

    fn attempt(&mut self, pages: RangeInclusive<u32>, max_memory: usize) -> Result<Outcome<Extract>> {
        self.memory.grow_to(max_memory, self.cancel)?;
        let deadline = Instant::now() + self.time_left;
        let outcome = self
            .parser
            .run(Job::PdfText(pages), self.bytes, max_memory, deadline, self.cancel, |output| frame::read(output));
        self.time_left = deadline.saturating_duration_since(Instant::now());
        outcome
    }

    fn checked(&self, extract: Extract, first: u32) -> Result<Extract> {
        if extract.page_count == 0 {
            return Err(self.corrupt("it has no pages"));
        }
        if extract.pages.is_empty() {
            let count = counted(extract.page_count as usize, "page");
            let cause = format!("{} has {count}, and so no page {first}", self.name);
            return Err(Error::invalid_input(cause, "Ask for other `pages`"));
        }
        if extract.pages[0].is_incomplete && extract.pages.iter().all(|page| page.lines.is_empty()) {
            return Err(self.failed(Failure::TooLarge, first));
        }
        Ok(extract)
    }

    fn failed(&self, failure: Failure, page: u32) -> Error {
        let name = self.name;
        match failure {
            Failure::Unsupported(why) => Error::new(
                ErrorCode::Unsupported,
                format!("{name} cannot be read: {why}"),
                "Ask the user for a decrypted copy",
            ),
            Failure::TooLarge => Error::new(
                ErrorCode::TooLarge,
                format!("Page {page} of {name} needs too much memory to read"),
                "Ask for other `pages`, or use pdftotext, through `bash`",
            ),
            Failure::Corrupt(why) => self.corrupt(&why),
        }
    }

    fn corrupt(&self, why: &str) -> Error {
        Error::new(ErrorCode::Corrupt, format!("{} is a broken PDF: {why}", self.name), "Make or fetch it again")
    }
}
