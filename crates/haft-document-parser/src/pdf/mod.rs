//! Extracts the text of a PDF, page by page.
//!
//! `pdf-inspector` does the work. That library keeps every drawing operation of a page in memory, and skips what it
//! finds too large. So [`simplify`] first removes large drawings, and [`omissions`] records what was still skipped.

mod drawing;
mod omissions;
mod simplify;

use std::collections::HashSet;
use std::ops::RangeInclusive;

use haft_document_parser::{ExtractedPages, Failure, Page, TextReply};
use pdf_inspector::extractor::{ItemType, group_into_lines_preserving_all_text};
use pdf_inspector::{PdfError, PositionFrame};

/// No further page is added to a reply that has this much text.
const ENOUGH_TEXT_BYTES: usize = 1 << 20;
const MAX_PAGE_TEXT_BYTES: usize = 16 << 20;

pub fn extract(document: Vec<u8>, wanted: RangeInclusive<u32>) -> TextReply {
    omissions::start_recording();
    read(document, wanted).map_err(|error| match error {
        PdfError::Encrypted => Failure::Unsupported("it is encrypted, and needs a password".into()),
        _ if omissions::has_any_without_page() => Failure::TooLarge,
        other => Failure::Corrupt(other.to_string()),
    })
}

fn read(mut document: Vec<u8>, wanted: RangeInclusive<u32>) -> Result<ExtractedPages, PdfError> {
    let page_count = match simplify::simplify(&mut document, &wanted) {
        Some(page_count) => page_count,
        // This loader repairs more kinds of damage, and gives a clear error for the rest.
        None => pdf_inspector::classify_pdf_mem(&document)?.page_count,
    };
    let numbers = *wanted.start()..=page_count.min(*wanted.end());
    let filter: HashSet<_> = numbers.clone().collect();
    let mut items =
        pdf_inspector::extract_text_with_positions_mem_in_frame(&document, Some(&filter), PositionFrame::Display)?;
    items.retain(|item| matches!(item.item_type, ItemType::Text | ItemType::FormField));
    let lines = group_into_lines_preserving_all_text(items);

    let mut pages = Vec::new();
    let mut text_bytes = 0;
    for number in numbers {
        let mut page = Page { number, lines: Vec::new(), is_incomplete: omissions::has_page(number) };
        for line in lines.iter().filter(|line| line.page == number) {
            let text = line.text().replace(['\n', '\r'], " ");
            text_bytes += text.len();
            if text_bytes > MAX_PAGE_TEXT_BYTES {
                page.is_incomplete = true;
                break;
            }
            if !text.trim().is_empty() {
                page.lines.push(text);
            }
        }
        page.is_incomplete |= page.lines.is_empty() && omissions::has_any_without_page();
        pages.push(page);
        if text_bytes > ENOUGH_TEXT_BYTES {
            break;
        }
    }
    Ok(ExtractedPages { page_count, pages })
}
