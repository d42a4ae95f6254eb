//! The text of a PDF, by page.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use pdf_inspector::extractor::{ItemType, group_into_lines_preserving_all_text};
use pdf_inspector::{PdfError, PositionFrame, TextItem};
use tokio::sync::oneshot;

use crate::base::{Cancel, Error, ErrorCode, Limits, Result, byte_size, counted};

/// The most pages that one call extracts. Their text seldom fits in one result.
const PAGES_AT_ONCE: u32 = 50;
/// Address space only. The parser recurses, and an overflow would end the process.
const STACK_BYTES: usize = 256 << 20;

pub struct Extract {
    pub page_count: u32,
    /// Each page's number and lines.
    pub pages: Vec<(u32, Vec<String>)>,
}

pub fn ensure_within_limit(name: &str, size: u64, limits: &Limits) -> Result<()> {
    if size <= limits.max_pdf_bytes as u64 {
        return Ok(());
    }
    let cause =
        format!("{name} is a PDF of {}, over the limit of {}", byte_size(size), byte_size(limits.max_pdf_bytes as u64));
    Err(Error::new(ErrorCode::TooLarge, cause, "Split it, or use pdftotext, through `bash`"))
}

/// The first of the `wanted` pages, which count from 1. `name` is for errors.
pub fn extract(
    bytes: Arc<Vec<u8>>,
    name: &str,
    wanted: RangeInclusive<u32>,
    limits: &Limits,
    cancel: &Cancel,
) -> Result<Extract> {
    ensure_within_limit(name, bytes.len() as u64, limits)?;
    let corrupt =
        |why: &str| Error::new(ErrorCode::Corrupt, format!("{name} is a broken PDF: {why}"), "Make or fetch it again");
    // The parser would rebuild what it can, and the model would take a part for the whole.
    if memchr::memmem::rfind(&bytes[bytes.len().saturating_sub(1 << 16)..], b"%%EOF").is_none() {
        return Err(corrupt("it is cut off"));
    }
    // The parser cannot be stopped, so it gets a thread that the call can leave behind.
    let first = *wanted.start();
    let (sender, receiver) = oneshot::channel();
    let parser = std::thread::Builder::new().name("haft-pdf".into()).stack_size(STACK_BYTES);
    parser.spawn(move || sender.send(parse(&bytes, wanted)).is_ok()).map_err(|error| Error::io(&error, name))?;
    let outcome = cancel.wait_for(Duration::from_millis(limits.pdf_timeout), receiver);
    cancel.check()?;
    match outcome {
        Some(Ok(Ok(extract))) if extract.page_count == 0 => Err(corrupt("it has no pages")),
        Some(Ok(Ok(extract))) if extract.pages.is_empty() => {
            let cause = format!("{name} has {}, and so no page {first}", counted(extract.page_count as usize, "page"));
            Err(Error::invalid_input(cause, "Ask for other `pages`"))
        }
        Some(Ok(Ok(extract))) => Ok(extract),
        Some(Ok(Err(PdfError::Encrypted))) => Err(Error::new(
            ErrorCode::Unsupported,
            format!("{name} is encrypted, and needs a password"),
            "Ask the user for a decrypted copy",
        )),
        Some(Ok(Err(error))) => Err(corrupt(&error.to_string())),
        Some(Err(_)) => Err(corrupt("the parser gave up")),
        None => Err(Error::new(ErrorCode::Timeout, format!("{name} took too long to read"), "Ask for fewer `pages`")),
    }
}

fn parse(bytes: &[u8], wanted: RangeInclusive<u32>) -> std::result::Result<Extract, PdfError> {
    let page_count = pdf_inspector::classify_pdf_mem(bytes)?.page_count;
    let numbers = *wanted.start()..=page_count.min(*wanted.end()).min(wanted.start().saturating_add(PAGES_AT_ONCE - 1));
    let filter: HashSet<_> = numbers.clone().collect();
    let mut items =
        pdf_inspector::extract_text_with_positions_mem_in_frame(bytes, Some(&filter), PositionFrame::Display)?;
    items.retain(|item: &TextItem| matches!(item.item_type, ItemType::Text | ItemType::FormField));
    let lines = group_into_lines_preserving_all_text(items);
    let page = |number: u32| {
        let text = lines.iter().filter(|line| line.page == number).map(|line| line.text().replace(['\n', '\r'], " "));
        (number, text.filter(|line| !line.trim().is_empty()).collect())
    };
    Ok(Extract { page_count, pages: numbers.map(page).collect() })
}
