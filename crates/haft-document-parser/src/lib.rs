//! The messages between Haft and its document parser, which is the program of this crate.
//!
//! The libraries that parse PDFs, TIFFs and WebPs can be neither limited in memory nor interrupted, so they run in a
//! process of their own, one for each request. The host writes a [`Request`] to the parser's standard input, in a frame
//! of `haft_supervisor::frame`, and then the document's bytes. The parser writes the reply that the [`Job`] names to
//! its standard output, and exits.
//!
//! The host keeps the standard input open. The parser exits as soon as it closes, so it never outlives its host.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The program's name, without `.exe`.
pub const PROGRAM: &str = "haft-document-parser";
/// The exit code of a parser that needed more than [`Request::max_memory`].
pub const OUT_OF_MEMORY: i32 = 42;
/// The exit code of a parser that failed through no fault of the document, as when it may start no thread.
pub const SYSTEM_FAILURE: i32 = 1;

/// The only message that the host sends.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The length of the document, which follows this message.
    pub document_bytes: usize,
    /// The most memory that the parser may allocate, in bytes, the document included.
    pub max_memory: usize,
    /// What to do with the document.
    pub job: Job,
}

/// What the parser is asked to do.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Extract the text of these pages of a PDF, counted from 1. The reply is a [`TextReply`].
    PdfText(RangeInclusive<u32>),
    /// Decode a TIFF or a WebP. The reply is a [`PixelsReply`].
    Pixels,
}

/// The reply to [`Job::PdfText`].
pub type TextReply = Result<ExtractedPages, Failure>;
/// The reply to [`Job::Pixels`]. `Ok` is followed by the pixels, outside any frame: RGB, or RGBA if the image has
/// alpha, with one byte for each channel.
pub type PixelsReply = Result<(), Failure>;

/// The text of some pages of a PDF.
#[derive(Serialize, Deserialize)]
pub struct ExtractedPages {
    /// How many pages the whole PDF has.
    pub page_count: u32,
    /// The requested pages that exist. The list ends early if the pages hold very much text.
    pub pages: Vec<Page>,
}

/// The text of one page of a PDF.
#[derive(Serialize, Deserialize)]
pub struct Page {
    /// Counted from 1.
    pub number: u32,
    /// The lines that are not blank, without line breaks.
    pub lines: Vec<String>,
    /// Whether a part of the page was too large to parse, so that text may be missing.
    pub is_incomplete: bool,
}

/// Why a document could not be parsed.
#[derive(Serialize, Deserialize)]
pub enum Failure {
    /// It needs more memory than is allowed.
    TooLarge,
    /// It uses a feature that the parser lacks, such as encryption. Holds the reason.
    Unsupported(String),
    /// It is damaged. Holds the reason.
    Corrupt(String),
}
