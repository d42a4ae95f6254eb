//! Images, PDFs and other binary files.

use std::ops::RangeInclusive;

use super::{BinaryMode, Data, Details, Input, OpenedFile, ReadRequest};
use crate::tool::{Output, TextOrNumber};
use crate::tools::wording::Rows;
use haft_base::{Error, ErrorCode, Result, byte_size, quoted};
use haft_media::image::{self, Part, PreparedImage};
use haft_media::{Media, MediaMode, pdf};

impl ReadRequest<'_> {
    pub fn image(&self, source: &OpenedFile) -> Result<Output<Data>> {
        let Self { context, target, .. } = self;
        image::ensure_within_limit(&target.shown, source.size, context.limits)?;
        let tile = *self.page_range()?.start();
        let (bytes, _memory) = self.load(source)?;
        let part = if self.options.verbatim { Part::Whole } else { Part::Tile(tile) };
        let PreparedImage { media, original: (media_type, (width, height)), sent, tiles } =
            self.image_preparer().prepare(&bytes, &target.shown, part)?;
        let details = Details::Image { media_type, width, height, tiles };
        let text = format!("{} is an image ({media_type}, {width}×{height})", target.shown);
        if context.workspace.media_mode() == MediaMode::Describe {
            return Ok(self.output(
                format!("{text}. Images cannot be shown here; ask the user what it shows."),
                details,
                None,
            ));
        }
        let next = (tile < tiles).then(|| self.next_pages((tile + 1).to_string()));
        let (sent_width, sent_height) = sent;
        let tile_note = format!("Tile {tile} of {tiles}, shown at {sent_width}×{sent_height}.");
        let text = match &next {
            Some(next) => format!("{text}.\n\n[{}]", self.continuation_note(&tile_note, next)),
            None if tiles > 1 => format!("{text}.\n\n[{tile_note}]"),
            None if sent == (width, height) => format!("{text}."),
            None => format!("{text}, shown at {sent_width}×{sent_height}."),
        };
        Ok(Output { media: vec![media], ..self.output(text, details, next) })
    }

    pub fn pdf(&self, source: &OpenedFile) -> Result<Output<Data>> {
        let Self { context, target, input, .. } = self;
        pdf::ensure_within_limit(&target.shown, source.size, context.limits)?;
        let wanted = self.page_range()?;
        let (bytes, _memory) = self.load(source)?;
        let parser = &context.workspace.document_parser;
        let extract = pdf::Extractor::new(parser, &bytes, &target.shown, context.limits, context.cancel)?
            .extract(wanted.clone())?;
        let skip = input.offset.map_or(0, |offset| (offset.max(1) - 1) as usize);
        let (rows, rest) = pdf_rows(Rows::new(context), &extract, skip);

        let last = extract.page_count.min(*wanted.end());
        let next = rest.filter(|(page, _)| *page <= last).map(|(page, line)| Input {
            offset: (line > 0).then_some(line as i64 + 1),
            ..self.next_pages(format!("{page}-{last}"))
        });
        let is_blank = extract.pages.iter().all(|page| page.lines.is_empty() && !page.is_incomplete);
        let mut notes = Vec::new();
        if is_blank {
            let note =
                "There is no text: the pages may be scanned. Turn them into images with pdftoppm, and read those.";
            notes.push(note.to_owned());
        }
        if let Some(next) = &next {
            notes.push(self.continuation_note("There is more.", next));
        }
        Ok(self.output(rows.finish("", notes), Details::Pdf { total_pages: extract.page_count }, next))
    }

    pub fn binary(
        &self,
        source: &OpenedFile,
        media_type: Option<&'static str>,
        mode: BinaryMode,
    ) -> Result<Output<Data>> {
        let Self { context, target, .. } = self;
        let text = format!(
            "{} is a binary file ({}, {})",
            target.shown,
            media_type.unwrap_or("unknown type"),
            byte_size(source.size)
        );
        let next = "Look into it with a program that knows its format, through `bash`";
        if mode == BinaryMode::Error || context.workspace.media_mode() == MediaMode::Describe {
            return Err(Error::new(ErrorCode::Binary, text, next));
        }
        if source.size > context.limits.max_attachment_bytes as u64 {
            let cause = format!("{text}, over the limit of {}", byte_size(context.limits.max_attachment_bytes as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, next));
        }
        // Sent as an image, a type such as HEIC would make providers reject every later request.
        let media_type = media_type.filter(|kind| !kind.starts_with("image/")).unwrap_or("application/octet-stream");
        let (bytes, _memory) = self.load(source)?;
        let media = vec![Media::new(media_type, &bytes)];
        Ok(Output { media, ..self.output(format!("{text}, attached."), Details::Binary { media_type }, None) })
    }

    fn next_pages(&self, pages: String) -> Input {
        let file_path = self.input.file_path.clone();
        Input { file_path, offset: None, limit: None, column: None, pages: Some(TextOrNumber(pages)) }
    }

    fn page_range(&self) -> Result<RangeInclusive<u32>> {
        let Some(TextOrNumber(pages)) = self.input.pages.as_ref().filter(|pages| !pages.0.is_empty()) else {
            return Ok(1..=u32::MAX);
        };
        let (first, last) = pages.split_once('-').unwrap_or((pages, pages));
        let last = if last.trim().is_empty() { Ok(u32::MAX) } else { last.trim().parse() };
        match (first.trim().parse(), last) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
            _ => Err(Error::invalid_input(
                format!("`pages` cannot be {}", quoted(pages)),
                "Give one page or one range, such as \"3\" or \"10-20\"",
            )),
        }
    }
}

/// Adds whole pages while they fit. If even the first does not fit, it adds some of its lines.
///
/// Also returns the page and the line at which to continue.
fn pdf_rows<'a>(rows: Rows<'a>, extract: &pdf::ExtractedPages, skip: usize) -> (Rows<'a>, Option<(u32, usize)>) {
    let title = |page: &pdf::Page| pdf::heading(page, extract.page_count, "no text");
    let Some((first, others)) = extract.pages.split_first() else { return (rows, None) };
    let shown = first.lines.get(skip..).unwrap_or_default();
    // The title and the first line are one row, so that every result shows at least one new line.
    let head = [title(first)].into_iter().chain(shown.first().cloned()).collect::<Vec<_>>().join("\n");
    let rows = rows.fill([&head].into_iter().chain(shown.iter().skip(1)));
    if rows.count < shown.len() {
        let line = skip + rows.count;
        return (rows, Some((first.number, line)));
    }
    let before = rows.count;
    let whole = |page: &pdf::Page| format!("\n{}\n{}", title(page), page.lines.join("\n")).trim_end().to_owned();
    let rows = rows.fill(others.iter().map(whole));
    let next = first.number + 1 + (rows.count - before) as u32;
    (rows, Some((next, 0)))
}
