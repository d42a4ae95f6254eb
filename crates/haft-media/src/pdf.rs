//! Extracts the text of a PDF, page by page, through the document parser.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub use haft_document_parser::{ExtractedPages, Page};
use haft_document_parser::{Failure, Job};
use haft_supervisor::frame;
use tracing::debug;

use super::document_parser::{DocumentParser, ParserOutcome};
use haft_base::{Cancel, Error, ErrorCode, Limits, Reservation, Result, byte_size, counted, max_job_memory};

/// The most pages that one request extracts. Their text seldom fits in one result.
const PAGES_AT_ONCE: u32 = 50;

/// The memory for the first attempt. Most documents need no more, so several can be read at once.
fn usual_memory(file_bytes: usize) -> usize {
    40_000_000 + file_bytes * 6
}

/// The memory for a document that ran out of [`usual_memory`].
fn max_memory(file_bytes: usize) -> usize {
    (180_000_000 + file_bytes * 20).min(max_job_memory())
}

/// Refuses a PDF of more than `limits.max_pdf_bytes`. Call it before loading the file. `name` is used in the error.
pub fn ensure_within_limit(name: &str, size: u64, limits: &Limits) -> Result<()> {
    if size <= limits.max_pdf_bytes as u64 {
        return Ok(());
    }
    let cause =
        format!("{name} is a PDF of {}, over the limit of {}", byte_size(size), byte_size(limits.max_pdf_bytes as u64));
    Err(Error::new(ErrorCode::TooLarge, cause, "Split it, or use pdftotext, through `bash`"))
}

/// The line above a page's text. `if_blank` is the remark for a page that has no text.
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
    /// Checks that the PDF is within the limit and is not cut off. `name` is used in errors.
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
        // The parser would recover a part of a cut-off file, and the model would take that part for the whole.
        if memchr::memmem::rfind(&bytes[bytes.len().saturating_sub(1 << 16)..], b"%%EOF").is_none() {
            return Err(extractor.corrupt("it is cut off"));
        }
        Ok(extractor)
    }

    /// Extracts the first several of the `wanted` pages, which count from 1. The result has at least one page.
    ///
    /// If the parser runs out of memory, it is run again with more, and then on the first page alone.
    pub fn extract(&mut self, wanted: RangeInclusive<u32>) -> Result<ExtractedPages> {
        let first = *wanted.start();
        let last = first.saturating_add(PAGES_AT_ONCE - 1).min(*wanted.end());
        let most_memory = max_memory(self.bytes.len());
        let mut attempts =
            vec![(usual_memory(self.bytes.len()).min(most_memory), last), (most_memory, last), (most_memory, first)];
        attempts.dedup();
        for (max_memory, last) in attempts {
            match self.attempt(first..=last, max_memory)? {
                ParserOutcome::Replied(Ok(extract)) => return self.require_pages(extract, first),
                ParserOutcome::Replied(Err(failure)) => return Err(self.failure_error(failure, first)),
                ParserOutcome::OutOfMemory => debug!(max_memory, first, last, "the parser ran out of memory on a PDF"),
                ParserOutcome::TimedOut => {
                    let cause = format!("{} took too long to read", self.name);
                    return Err(Error::new(ErrorCode::Timeout, cause, "Ask for fewer `pages`"));
                }
            }
        }
        Err(self.failure_error(Failure::TooLarge, first))
    }

    fn attempt(&mut self, pages: RangeInclusive<u32>, max_memory: usize) -> Result<ParserOutcome<ExtractedPages>> {
        self.memory.grow_to(max_memory, self.cancel)?;
        let deadline = Instant::now() + self.time_left;
        let outcome = self
            .parser
            .run(Job::PdfText(pages), self.bytes, max_memory, deadline, self.cancel, |output| frame::read(output));
        self.time_left = deadline.saturating_duration_since(Instant::now());
        outcome
    }

    fn require_pages(&self, extract: ExtractedPages, first: u32) -> Result<ExtractedPages> {
        if extract.page_count == 0 {
            return Err(self.corrupt("it has no pages"));
        }
        if extract.pages.is_empty() {
            let count = counted(extract.page_count as usize, "page");
            let cause = format!("{} has {count}, and so no page {first}", self.name);
            return Err(Error::invalid_input(cause, "Ask for other `pages`"));
        }
        if extract.pages[0].is_incomplete && extract.pages.iter().all(|page| page.lines.is_empty()) {
            return Err(self.failure_error(Failure::TooLarge, first));
        }
        Ok(extract)
    }

    fn failure_error(&self, failure: Failure, page: u32) -> Error {
        let name = self.name;
        match failure {
            Failure::Unsupported(why) => Error::new(
                ErrorCode::Unsupported,
                format!("{name} cannot be read: {why}"),
                "Ask the user for a decrypted copy",
            )
            .with_reason("encrypted-pdf"),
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
