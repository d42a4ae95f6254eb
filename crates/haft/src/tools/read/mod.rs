//! `read`: finds out what is at a path, and hands it to the part that shows that kind of thing.

mod folder;
mod media;
mod text;
mod verbatim;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ls::FolderEntry;
use crate::tool::{Output, TextOrNumber, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::Format;
use haft_base::{Error, Reservation, Result, reserve_memory};
use haft_edit::Target;
use haft_fs::{EntryKind, OpenFile};
use haft_media::{ContentKind, MediaMode, image};

/// If a file is too large to load, its kind is detected from this many bytes at its start.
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
    /// Pages of a PDF, such as "3" or "10-20".
    #[serde(skip_serializing_if = "Option::is_none")]
    pages: Option<TextOrNumber>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// What to do with a binary file that is no image or PDF: refuse it (the default), or send it as a file part.
    #[serde(default)]
    binary: BinaryMode,
    /// `false` gives lines of text without their numbers.
    line_numbers: Option<bool>,
    /// `false` gives lines of text and nothing else: none for an empty file or past the end, and no word on what follows unless the size cap cut them short. `data.next` still tells.
    notes: Option<bool>,
    /// Refuses a larger text file. By default any size is read in pages.
    max_file_bytes: Option<u64>,
    /// Gives a text file as it is, in `data.content`: whole lines with their own endings, no numbers, no notes and no cut, a notebook as its JSON, and an image in one piece.
    #[serde(default)]
    verbatim: bool,
    /// For an image that has to be encoded anew. By default a drawing or a screenshot becomes a PNG if that is small.
    #[serde(default)]
    image_format: image::Encoding,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum BinaryMode {
    #[default]
    Error,
    Attach,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    path: String,
    #[serde(flatten)]
    details: Details,
    /// The input that reads on, if there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Input>")]
    next: Option<serde_json::Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Details {
    Text {
        encoding: &'static str,
        /// Absent for a file that is too large to edit.
        #[serde(skip_serializing_if = "Option::is_none")]
        total_lines: Option<u64>,
        /// Under `verbatim`.
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<String>,
    },
    Folder {
        entries: Vec<FolderEntry>,
    },
    Image {
        /// Of the file, which may not be that of what is sent.
        media_type: &'static str,
        /// Of the file, upright.
        width: u32,
        height: u32,
        /// More than 1 for a very long image. `pages` picks one.
        tiles: u32,
    },
    Pdf {
        total_pages: u32,
    },
    Notebook {
        cells: usize,
    },
    /// Under `binary: 'attach'`.
    Binary {
        media_type: &'static str,
    },
}

impl Tool for Read {
    const NAME: &'static str = "read";
    const LABEL: &'static str = "Read file";
    const ORDER: CallOrder = CallOrder::Reads;
    const CLIENT_OPTIONS: &[&str] = &["binary", "imageFormat", "lineNumbers", "maxFileBytes", "notes", "verbatim"];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        format!(
            "Read a text file, {}PDF or notebook, or list a folder. {}, up to {} at a time.{}",
            if workspace.media_mode() == MediaMode::Native { "image, " } else { "" },
            match options.line_numbers {
                Some(false) => "Text comes in lines",
                _ => "Each line of text comes as its number, a tab and the line",
            },
            workspace.limits().read_lines,
            match options.notes {
                Some(false) => "",
                _ => " If there is more, the result ends with the input that continues.",
            },
        )
    }

    fn activity(input: &Input) -> String {
        format!("Reading {}", input.file_path)
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let (target, metadata) = context.paths().locate_readable(&input.file_path)?;
        let request = ReadRequest { context, target: &target, input: &input, options };
        if metadata.kind == EntryKind::Folder {
            return request.folder();
        }
        let _memory = reserve_memory(request.bytes_loaded_at_once(metadata.size), context.cancel)?;
        let (file, size) = context.paths().open_file(&target, metadata.kind)?;
        // A file that can be edited is taken in one piece, so that what is shown and what is hashed are the same.
        let whole = file.read_all(size, context.limits.max_edit_bytes).map_err(|error| request.io_error(&error))?;
        let content_kind = match &whole {
            Some(bytes) => ContentKind::of(bytes, Format::detect(bytes)),
            None => {
                let sample = file.read_range(0, SAMPLE_BYTES).map_err(|error| request.io_error(&error))?;
                ContentKind::of(&sample, Format::detect_from_start(&sample))
            }
        };
        if let Some(bytes) = whole.as_ref().filter(|_| !matches!(content_kind, ContentKind::Text(_))) {
            // It may have been text when it was last read, and would otherwise stay stale for good.
            context.reads().forget_stale_read(&target.real, bytes);
        }
        let source = OpenedFile { file, size, whole };
        match content_kind {
            ContentKind::Text(format) => request.text(&source, format),
            ContentKind::Image => request.image(&source),
            // A program that reads verbatim might write the extracted text back over the PDF.
            ContentKind::Pdf if options.verbatim => request.binary(&source, Some("application/pdf"), options.binary),
            ContentKind::Pdf => request.pdf(&source),
            ContentKind::Binary(media_type) => request.binary(&source, media_type, options.binary),
        }
    }
}

struct OpenedFile {
    file: Box<dyn OpenFile>,
    size: u64,
    /// The bytes, unless the file is too large to edit.
    whole: Option<Vec<u8>>,
}

/// One call of `read`. Each kind of content adds its method in a file of its own.
struct ReadRequest<'a> {
    context: &'a ToolContext<'a>,
    target: &'a Target,
    input: &'a Input,
    options: &'a Options,
}

impl ReadRequest<'_> {
    /// The memory that opening a file of that size takes, and reading it if it can be edited.
    fn bytes_loaded_at_once(&self, size: u64) -> usize {
        let limits = self.context.limits;
        // A back end sends the whole file, in base64.
        let is_sent = self.context.fs.is_remote() && size <= limits.max_back_end_file_bytes;
        let sent = if is_sent { size * 3 } else { 0 };
        let whole = if size <= limits.max_edit_bytes as u64 { size } else { 0 };
        (sent + whole) as usize
    }

    /// The bytes of a file of any size, and the memory for them if they were not loaded yet.
    fn load<'s>(&self, source: &'s OpenedFile) -> Result<(Cow<'s, [u8]>, Reservation)> {
        if let Some(bytes) = &source.whole {
            return Ok((bytes.into(), Reservation::default()));
        }
        let memory = reserve_memory(source.size as usize, self.context.cancel)?;
        let bytes = source.file.read_range(0, source.size as usize).map_err(|error| self.io_error(&error))?;
        Ok((bytes.into(), memory))
    }

    fn image_preparer(&self) -> image::ImagePreparer<'_> {
        let ToolContext { workspace, limits, cancel, .. } = self.context;
        image::ImagePreparer { parser: &workspace.document_parser, limits, cancel, encoding: self.options.image_format }
    }

    fn output(&self, text: String, details: Details, next: Option<Input>) -> Output<Data> {
        let next = next.and_then(|next| self.model_input(&next));
        Output::new(text, Data { path: self.target.shown.clone(), details, next })
    }

    /// `shown`, followed by the input that reads on if the model can send it.
    fn continuation_note(&self, shown: &str, next: &Input) -> String {
        self.model_input(next).map_or_else(|| shown.to_owned(), |next| format!("{shown} Continue with {next}"))
    }

    /// The input as the model would send it. `None` if the tool's signature hides a field that it needs.
    fn model_input(&self, next: &Input) -> Option<serde_json::Value> {
        let messages = self.context.messages;
        let lacks_offset = next.offset.is_some() && !messages.has_field("offset");
        let lacks_pages = next.pages.is_some() && !messages.has_field("pages");
        if lacks_offset || lacks_pages { None } else { Some(messages.model_input(next)) }
    }

    fn io_error(&self, error: &std::io::Error) -> Error {
        Error::io(error, &self.target.shown)
    }
}
