//! Text files and notebooks, a page of numbered lines at a time.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Data, Details, Input, OpenedFile, ReadRequest};
use crate::tool::Output;
use haft_base::text::page::{Page, PageRequest, PageResult, Pager, Position};
use haft_base::text::{Document, Format};
use haft_base::{Error, ErrorCode, Result, byte_size, counted, max_job_memory, reserve_memory};
use haft_fs::ReadAt;
use haft_media::notebook::{Notebook, is_notebook_name};
use haft_media::{MediaMode, image};

/// Room for the note on each image of a notebook's page.
const IMAGE_NOTE_BYTES: usize = 150;

/// About what parsing a notebook takes: a few copies of its text, and a node for each JSON value.
fn notebook_memory(json: &[u8]) -> usize {
    const NODE_BYTES: usize = 100;
    json.len() * 4 + memchr::memchr3_iter(b',', b'[', b'{', json).count() * NODE_BYTES
}

impl ReadRequest<'_> {
    pub fn text(&self, source: &OpenedFile, format: Format) -> Result<Output<Data>> {
        if let Some(limit) = self.options.max_file_bytes.filter(|limit| source.size > *limit) {
            let cause = format!("{} is over the limit of {}", self.target.shown, byte_size(limit));
            return Err(Error::new(
                ErrorCode::TooLarge,
                cause,
                "Search it with `grep`, or look at a part through `bash`",
            ));
        }
        if self.options.verbatim {
            return self.verbatim(source, format);
        }
        let whole = source.whole.as_deref();
        if is_notebook_name(&self.target.real) {
            let bytes = whole.ok_or_else(|| self.notebook_too_large())?;
            let needed = notebook_memory(bytes);
            if needed > max_job_memory() {
                return Err(self.notebook_too_large());
            }
            let _memory = reserve_memory(needed, self.context.cancel)?;
            if let Some(notebook) = Notebook::parse(&self.target.real, Document::with_format(bytes, format).text()) {
                return self.notebook(&notebook, bytes);
            }
        }
        let (source, size): (&dyn ReadAt, _) = match &whole {
            Some(bytes) => (bytes, bytes.len() as u64),
            None => (&*source.file, source.size),
        };
        let pager = Pager { source, size, format, is_partly_sampled: whole.is_none(), cancel: self.context.cancel };
        let total_lines = whole.map(|_| pager.count_lines()).transpose().map_err(|error| self.io_error(&error))?;
        let page = self.page(&pager, &self.page_request(total_lines), whole)?;
        let details = Details::Text { encoding: page.charset.name(), total_lines, content: None };
        self.page_output(&pager, page, total_lines, details, "")
    }

    fn notebook(&self, notebook: &Notebook<'_>, bytes: &[u8]) -> Result<Output<Data>> {
        let Self { context, .. } = self;
        let view = notebook.view();
        let text = view.text.as_bytes();
        let pager = Pager {
            source: &text,
            size: text.len() as u64,
            format: Format::PLAIN,
            is_partly_sampled: false,
            cancel: context.cancel,
        };
        let total_lines = Some(pager.count_lines().map_err(|error| self.io_error(&error))?);
        let mut request = self.page_request(total_lines);
        let first = request.start.line as usize;
        // What was cut from long outputs follows the cells, and gets pages of its own.
        if first <= view.cell_lines {
            request.max_lines = request.max_lines.min(view.cell_lines + 1 - first);
        }
        let images = &view.images[view.images.partition_point(|(line, _)| *line < first)..];
        if let Some((line, _)) = images.get(context.limits.images_per_result) {
            request.max_lines = request.max_lines.min(line - first);
        }
        let notes_room = images.len().min(context.limits.images_per_result) * IMAGE_NOTE_BYTES;
        request.max_bytes = request.max_bytes.saturating_sub(notes_room).max(100);
        let page = self.page(&pager, &request, Some(bytes))?;

        let mut media = Vec::new();
        let mut notes = String::new();
        let numbers = view.images.len() - images.len() + 1..;
        for ((_, data), number) in images.iter().take_while(|(line, _)| *line as i64 <= page.last_line).zip(numbers) {
            context.cancel.check()?;
            let name = format!("Image {number}");
            // Invalid base64 gives no bytes, which the next step reports as a broken image.
            let image_bytes = BASE64_STANDARD.decode(data).unwrap_or_default();
            match self.image_preparer().prepare(&image_bytes, &name, image::Part::Whole) {
                Ok(prepared) if context.workspace.media_mode() == MediaMode::Native => media.push(prepared.media),
                Ok(image::PreparedImage { original: (_, (width, height)), .. }) => {
                    notes += &format!("\n[{name} is {width}×{height}, and cannot be shown.]")
                }
                Err(error) if error.code == ErrorCode::Aborted => return Err(error),
                Err(error) => notes += &format!("\n[{}.]", haft_base::text::clip(&error.cause, IMAGE_NOTE_BYTES - 10)),
            }
        }
        let details = Details::Notebook { cells: notebook.cell_count() };
        Ok(Output { media, ..self.page_output(&pager, page, total_lines, details, &notes)? })
    }

    fn page_request(&self, total_lines: Option<u64>) -> PageRequest {
        let Self { context, input, .. } = self;
        let line = match (input.offset.unwrap_or(1), total_lines) {
            (0, _) | (_, Some(0)) => 1,
            (offset @ ..0, Some(total)) => (total as i64 + offset + 1).max(1),
            (offset, _) => offset,
        };
        let longest_note =
            self.continuation_note("", &self.input_at(Position { line: i64::MIN, column: u64::MAX })).len() + 100;
        PageRequest {
            start: Position { line, column: input.column.filter(|_| total_lines != Some(0)).unwrap_or(1).max(1) },
            max_lines: input.limit.unwrap_or(context.limits.read_lines),
            max_bytes: context.limits.max_text_bytes.saturating_sub(longest_note).max(100),
        }
    }

    /// Reads a page. If the file's `bytes` are loaded, it records that the model has seen the page.
    fn page(&self, pager: &Pager<'_>, request: &PageRequest, bytes: Option<&[u8]>) -> Result<Page> {
        let Self { context, target, .. } = self;
        let start = request.start;
        let outcome = pager.read(request);
        context.cancel.check()?;
        let empty_page =
            |text: &str| Page { text: text.into(), start, last_line: 0, next: None, charset: pager.format.charset };
        let page = match outcome.map_err(|error| self.io_error(&error))? {
            PageResult::Page(page) if self.options.line_numbers == Some(false) => {
                let lines = page.text.split('\n').map(|line| line.split_once('\t').map_or(line, |(_, text)| text));
                let ends_line =
                    |bytes: &[u8]| bytes.ends_with(&pager.format.charset.encode_char(pager.format.line_break));
                let end = if page.next.is_none() && bytes.is_some_and(ends_line) { "\n" } else { "" };
                Page { text: lines.collect::<Vec<_>>().join("\n") + end, ..page }
            }
            PageResult::Page(page) => page,
            PageResult::PastLastLine(0) if self.options.notes == Some(false) => empty_page(""),
            PageResult::PastLastLine(_) if self.options.notes == Some(false) => return Ok(empty_page("")),
            PageResult::PastLastLine(0) => empty_page("[The file is empty.]"),
            PageResult::PastLastLine(lines) => {
                let cause = format!(
                    "`offset` {} is past the end: {} has {}",
                    start.line,
                    target.shown,
                    counted(lines as usize, "line")
                );
                return Err(Error::invalid_input(
                    cause,
                    "Use a smaller `offset`, or a negative one for the last lines",
                )
                .with_reason("past-end"));
            }
            PageResult::PastLastColumn(length) => {
                let cause = format!(
                    "`column` is past the end: line {} has {}",
                    start.line,
                    counted(length as usize, "character")
                );
                return Err(Error::invalid_input(cause, "Use a smaller `column`, or none").with_reason("past-end"));
            }
        };
        if let Some(bytes) = bytes {
            context.reads().record_read(&target.real, bytes, start, page.next);
        }
        Ok(page)
    }

    /// The result for a page, with the note on how to read on.
    fn page_output(
        &self,
        pager: &Pager<'_>,
        page: Page,
        total_lines: Option<u64>,
        details: Details,
        notes: &str,
    ) -> Result<Output<Data>> {
        let mut text = page.text + notes;
        let Some(position) = page.next else { return Ok(self.output(text, details, None)) };
        let of_total = total_lines.map(|total| format!(" of {total}")).unwrap_or_default();
        let shown = match position.column {
            1 => format!("Lines {} to {}{of_total}.", page.start.line, page.last_line),
            column => format!("Line {}{of_total} is cut after character {}.", position.line, column - 1),
        };
        let next = self.reachable_position(pager, position)?.map(|position| self.input_at(position));
        let wanted = self.input.limit.unwrap_or(self.context.limits.read_lines);
        let has_all_wanted = position.column == 1 && position.line.abs_diff(page.start.line) >= wanted as u64;
        if self.options.notes != Some(false) || !has_all_wanted {
            let note = next.as_ref().map(|next| self.continuation_note(&shown, next)).unwrap_or(shown);
            text.extend(["\n\n[", &note, "]"]);
        }
        Ok(self.output(text, details, next))
    }

    /// Where the model can continue. If its signature hides `column`, that is the next line, if there is one.
    fn reachable_position(&self, pager: &Pager<'_>, position: Position) -> Result<Option<Position>> {
        if position.column == 1 || self.context.messages.has_field("column") {
            return Ok(Some(position));
        }
        if position.line == -1 {
            return Ok(None);
        }
        let start = Position { line: position.line + 1, column: 1 };
        let outcome = pager.read(&PageRequest { start, max_lines: 1, max_bytes: 0 });
        self.context.cancel.check()?;
        Ok(matches!(outcome.map_err(|error| self.io_error(&error))?, PageResult::Page(_)).then_some(start))
    }

    /// The input that reads on from `position`.
    pub(super) fn input_at(&self, position: Position) -> Input {
        Input {
            offset: Some(position.line),
            column: Some(position.column).filter(|column| *column > 1),
            ..self.input.clone()
        }
    }

    fn notebook_too_large(&self) -> Error {
        let limit = byte_size(self.context.limits.max_edit_bytes as u64);
        let cause = format!("{} is a notebook of over {limit}, or of millions of values", self.target.shown);
        Error::new(ErrorCode::TooLarge, cause, "Search it with `grep`, or convert it to a script through `bash`")
    }
}
