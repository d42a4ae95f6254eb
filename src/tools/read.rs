use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ls::FolderEntry;
use super::wording::{Rows, entry_row};
use crate::base::{Error, ErrorCode, Result, byte_size, counted};
use crate::edit::Target;
use crate::fs::{Kind, ReadAt};
use crate::text::page::{Outcome, Page, Pager, Position, Request};
use crate::text::{Charset, Format};
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Workspace};

/// How much of a file that is too large to load shows its format.
const SAMPLE_BYTES: usize = 65_536;

pub struct Read;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ReadInput")]
pub struct Input {
    /// Absolute, or relative to the working folder.
    file_path: String,
    /// First line, from 1. Negative counts from the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    /// Number of lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    /// First character, inside a very long line.
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    path: String,
    #[serde(flatten)]
    details: Details,
    /// The input that reads on, if there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Input>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Details {
    Text {
        encoding: &'static str,
        /// Absent for a file that is too large to edit.
        #[serde(skip_serializing_if = "Option::is_none")]
        total_lines: Option<u64>,
    },
    Folder {
        entries: Vec<FolderEntry>,
    },
}

impl Tool for Read {
    const NAME: &'static str = "read";
    const LABEL: &'static str = "Read file";
    const ORDER: Order = Order::Reads;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, workspace: &Workspace) -> String {
        format!(
            "Read a text file, or list a folder. Each line comes as its number, a tab and its text, up to {} lines at a \
             time. If there is more, the result ends with the input that continues.",
            workspace.limits().read_lines
        )
    }

    fn activity(input: &Input) -> String {
        format!("Reading {}", input.file_path)
    }

    fn run(call: &Call<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let (target, metadata) = call.locate_readable(&input.file_path)?;
        let reading = Reading { call, target: &target, input: &input };
        match metadata.kind {
            Kind::File => reading.file(),
            Kind::Folder => reading.folder(),
            other => Err(other.is_no_file(&target.shown)),
        }
    }
}

struct Reading<'a> {
    call: &'a Call<'a>,
    target: &'a Target,
    input: &'a Input,
}

impl Reading<'_> {
    fn file(&self) -> Result<Output<Data>> {
        let Self { call, target, .. } = self;
        let failed = |error| self.failed(error);
        let file = call.fs.open(&target.real).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if metadata.kind != Kind::File {
            return Err(metadata.kind.is_no_file(&target.shown));
        }
        // A file that can be edited is taken in one piece, so that what is shown and what is hashed are the same.
        let whole = file.read_all(metadata.size, call.limits.max_edit_bytes).map_err(failed)?;
        let sample = if whole.is_some() { Vec::new() } else { file.read_range(0, SAMPLE_BYTES).map_err(failed)? };
        let bytes = whole.as_deref().unwrap_or(&sample);
        let (source, size, format): (&dyn ReadAt, _, _) = match whole {
            Some(_) => (&bytes, bytes.len() as u64, Format::detect(bytes)),
            None => (&*file, metadata.size, Format::detect_from_start(bytes)),
        };
        let format = format.ok_or_else(|| self.binary(bytes, size))?;
        self.text(&Pager { source, size, format, is_partly_sampled: whole.is_none(), cancel: call.cancel }, whole.as_deref())
    }

    fn text(&self, pager: &Pager<'_>, whole: Option<&[u8]>) -> Result<Output<Data>> {
        let Self { call, target, input } = self;
        let total_lines = whole.map(|_| pager.count_lines()).transpose().map_err(|error| self.failed(error))?;
        let line = match (input.offset.unwrap_or(1), total_lines) {
            (offset @ ..0, Some(total)) => (total as i64 + offset + 1).max(1),
            (0, _) => 1,
            (offset, _) => offset,
        };
        let start = Position { line, column: input.column.unwrap_or(1).max(1) };
        let longest_note = self.continuation("", &self.next(Position { line: i64::MIN, column: u64::MAX })).len() + 100;
        let max_bytes = call.limits.max_text_bytes.saturating_sub(longest_note).max(100);
        let outcome = pager.read(&Request { start, max_lines: input.limit.unwrap_or(call.limits.read_lines), max_bytes });
        call.cancel.check()?;

        let (text, end, charset) = match outcome.map_err(|error| self.failed(error))? {
            Outcome::Page(page) => (self.word(&page, total_lines), page.next, page.charset),
            Outcome::PastLastLine(0) => ("[The file is empty.]".to_owned(), None, pager.format.charset),
            Outcome::PastLastLine(lines) => {
                let cause = format!("`offset` {line} is past the end: {} has {}", target.shown, counted(lines as usize, "line"));
                return Err(Error::invalid_input(cause, "Use a smaller `offset`, or a negative one for the last lines"));
            }
            Outcome::PastLastColumn(length) => {
                let cause = format!("`column` is past the end: line {line} has {}", counted(length as usize, "character"));
                return Err(Error::invalid_input(cause, "Use a smaller `column`, or none"));
            }
        };
        if let Some(bytes) = whole {
            let start = if total_lines == Some(0) { Position { line: 1, column: 1 } } else { start };
            call.record_read(&target.real, bytes, start, end);
        }
        let details = Details::Text { encoding: Charset::name(charset), total_lines };
        Ok(Output::new(text, Data { path: target.shown.clone(), details, next: end.map(|end| self.next(end)) }))
    }

    fn word(&self, page: &Page, total_lines: Option<u64>) -> String {
        let Some(next) = page.next else { return page.text.clone() };
        let of_total = total_lines.map(|total| format!(" of {total}")).unwrap_or_default();
        let shown = match next.column {
            1 => format!("Lines {} to {}{of_total}.", page.start.line, page.last_line),
            column => format!("Line {}{of_total} is cut after character {}.", next.line, column - 1),
        };
        format!("{}\n\n[{}]", page.text, self.continuation(&shown, &self.next(next)))
    }

    fn folder(&self) -> Result<Output<Data>> {
        let Self { call, target, input } = self;
        let offset = input.offset.unwrap_or(1);
        if offset < 0 {
            return Err(Error::invalid_input("`offset` cannot be negative for a folder", "Count its entries from 1"));
        }
        let skip = (offset as usize).saturating_sub(1);
        let listing = call.list(target, 1, skip, input.limit.unwrap_or(usize::MAX).min(call.limits.list_entries))?;
        let rows = Rows::new(call).fill(listing.entries.iter().map(|entry| entry_row(call, entry)));
        let has_more = listing.is_truncated || rows.count < listing.entries.len();
        let next = has_more.then(|| self.next(Position { line: (skip + rows.count + 1) as i64, column: 1 }));
        let note = next.as_ref().map(|next| self.continuation(&format!("Entries {} to {}.", skip + 1, skip + rows.count), next));
        let details = Details::Folder { entries: FolderEntry::all(call, &listing.entries[..rows.count]) };
        let text = rows.finish(if skip == 0 { "The folder is empty." } else { "There are no more entries." }, note);
        Ok(Output::new(text, Data { path: target.shown.clone(), details, next }))
    }

    fn next(&self, position: Position) -> Input {
        Input { offset: Some(position.line), column: Some(position.column).filter(|column| *column > 1), ..self.input.clone() }
    }

    fn continuation(&self, shown: &str, next: &Input) -> String {
        format!("{shown} Continue with {}", serde_json::json!(next))
    }

    fn binary(&self, head: &[u8], size: u64) -> Error {
        let kind = infer::get(head).map_or("unknown type", |kind| kind.mime_type());
        let cause = format!("{} is a binary file ({kind}, {})", self.target.shown, byte_size(size));
        Error::new(ErrorCode::Binary, cause, "Look into it with a program that knows its format, through `bash`")
    }

    fn failed(&self, error: std::io::Error) -> Error {
        Error::io(&error, &self.target.shown)
    }
}
