//! What the addon and the document parser say to each other.
//!
//! A library that can be neither bounded nor stopped runs in the parser's process, one process for each request. The
//! addon writes a [`Request`] to its standard input, in a frame of `haft_supervisor::frame`, and then the document's
//! bytes. The parser writes the reply that the [`Job`] names to its standard output, and ends.
//!
//! The addon keeps the standard input open. The parser ends as soon as it closes, so it never outlives its host.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The program's name, without `.exe`.
pub const PROGRAM: &str = "haft-document-parser";
/// The exit code of a parser that needed more than [`Request::max_memory`].
pub const OUT_OF_MEMORY: i32 = 42;
/// The exit code of a parser that failed through no fault of the document, as when it may start no thread.
pub const SYSTEM_FAILURE: i32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub document_bytes: usize,
    /// In bytes, the document's included.
    pub max_memory: usize,
    pub job: Job,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// These pages of a PDF, counted from 1. The reply is a [`TextReply`].
    PdfText(RangeInclusive<u32>),
    /// A TIFF or a WebP. The reply is a [`PixelsReply`].
    Pixels,
}

pub type TextReply = Result<Extract, Failure>;
/// `Ok` is followed by the pixels, outside any frame: RGB, or RGBA if the image has alpha, with a byte for each.
pub type PixelsReply = Result<(), Failure>;

#[derive(Serialize, Deserialize)]
pub struct Extract {
    pub page_count: u32,
    /// The pages that were asked for and exist. If they hold very much text, only the first of them.
    pub pages: Vec<Page>,
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub number: u32,
    pub lines: Vec<String>,
    /// A part of it was too large to parse, so text may be missing.
    pub is_incomplete: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Failure {
    TooLarge,
    /// With the reason.
    Unsupported(String),
    Corrupt(String),
}
