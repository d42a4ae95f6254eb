//! Renders a notebook as `read` shows it: each cell's heading, source and outputs.
//!
//! The middle of a long output is moved behind the last cell, so that the code comes first and all output can still be
//! read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;

use super::{Cell, Notebook, joined_text};
use haft_base::text::{clip, count_newlines};
use haft_base::{counted, regex};

/// Format 3 has the short names.
const IMAGE_TYPES: [&str; 7] = ["image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp", "png", "jpeg"];
const TEXT_TYPES: [&str; 6] = ["text/plain", "text/markdown", "text/latex", "text", "markdown", "latex"];
/// The fields of an output of format 3 that hold no result.
const NON_RESULT_FIELDS: [&str; 3] = ["output_type", "metadata", "prompt_number"];

/// Longer output is cut down to its start and its end.
const LONGEST_OUTPUT: TextLimit = TextLimit { lines: 50, bytes: 4_000 };
const KEPT_START: TextLimit = TextLimit { lines: 20, bytes: 1_500 };
const KEPT_END: TextLimit = TextLimit { lines: 10, bytes: 1_000 };
/// What is shown of an error's message in its title, and of a line that is too long to keep.
const PREVIEW_BYTES: usize = 200;

struct TextLimit {
    lines: usize,
    bytes: usize,
}

/// A notebook as text, with its images set aside.
#[derive(Default)]
pub struct View {
    /// The cells, and then whatever was cut from long outputs. Every line ends with a line break.
    pub text: String,
    /// How many lines of `text` belong to the cells.
    pub cell_lines: usize,
    /// For each image, the number of the line that stands for it, counted from 1, and its base64.
    pub images: Vec<(usize, String)>,
    pub(super) spans: Vec<CellRanges>,
}

/// Where a cell is in a text. A line break follows the heading and the source, and each line of the outputs has one.
pub(super) struct CellRanges {
    pub heading: Range<usize>,
    pub source: Range<usize>,
    pub outputs: Range<usize>,
}

/// A part of a cell's outputs. Each line of text ends with a line break.
enum OutputPart {
    Text(String),
    /// One line, which is never cut.
    ErrorTitle(String),
    /// In base64.
    Image(String),
    /// The middle of a long output, which is shown after the last cell.
    Cut(String),
}

/// A JSON object whose values are not parsed yet.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

impl Notebook<'_> {
    /// Renders the cells with their outputs.
    pub fn view(&self) -> View {
        let cells: Vec<_> = self.cells.iter().map(|cell| (cell.source(), cell.outputs())).collect();
        let lines_of = |(source, parts): &(String, Vec<OutputPart>)| {
            2 + count_newlines(source.as_bytes()) + parts.iter().map(OutputPart::line_count).sum::<usize>()
        };
        let mut view = View { cell_lines: cells.iter().map(lines_of).sum(), ..View::default() };
        let mut cut_text = String::new();
        let mut cut_lines = 0;
        let mut line = 0;
        for (index, (source, parts)) in cells.into_iter().enumerate() {
            let heading = view.push_line(&self.cells[index].heading(index));
            line += 2 + count_newlines(source.as_bytes());
            let source = view.push_line(&without_inline_data(&source));
            for part in parts {
                line += part.line_count();
                match part {
                    OutputPart::Text(text) | OutputPart::ErrorTitle(text) => view.text.push_str(&text),
                    OutputPart::Image(base64) => {
                        view.push_line(&format!("[Image {}]", view.images.len() + 1));
                        view.images.push((line, base64));
                    }
                    OutputPart::Cut(text) => {
                        let count = count_newlines(text.as_bytes());
                        let amount = counted(count, "line");
                        let first = view.cell_lines + cut_lines + 2;
                        view.push_line(&format!(
                            "[Output cut here: {amount}, shown after the last cell from line {first}]"
                        ));
                        cut_text.push_str(&format!("[Cut from the output of cell {}]\n", index + 1));
                        cut_text.push_str(&text);
                        cut_lines += 1 + count;
                    }
                }
            }
            view.spans.push(CellRanges { heading, outputs: source.end + 1..view.text.len(), source });
        }
        view.text.push_str(&cut_text);
        view
    }
}

impl View {
    /// Appends a line, and returns its range without the line break.
    fn push_line(&mut self, text: &str) -> Range<usize> {
        let start = self.text.len();
        self.text.extend([text, "\n"]);
        start..start + text.len()
    }
}

impl OutputPart {
    /// The lines that it takes up in its cell.
    fn line_count(&self) -> usize {
        match self {
            Self::Text(text) => count_newlines(text.as_bytes()),
            Self::ErrorTitle(_) | Self::Image(_) | Self::Cut(_) => 1,
        }
    }
}

impl Cell<'_> {
    fn outputs(&self) -> Vec<OutputPart> {
        let mut parts = Vec::new();
        for bundle in fields_of(self.fields.attachments).into_values() {
            push_bundle(&mut parts, &fields_of(Some(bundle)));
        }
        for output in self.fields.outputs.iter().flatten() {
            let output = fields_of(Some(output));
            let text_of = |name: &str| output.get(name).map(|text| joined_text(text)).unwrap_or_default();
            match text_of("output_type").as_str() {
                "error" | "pyerr" => {
                    let message = format!("{}: {}", text_of("ename"), text_of("evalue"));
                    let title = clip(message.lines().next().unwrap_or_default(), PREVIEW_BYTES);
                    parts.push(OutputPart::ErrorTitle(format!("[Error: {}]\n", without_inline_data(title))));
                    if title.len() < message.trim_end().len() {
                        push_text(&mut parts, &message);
                    }
                    let trace = output.get("traceback").and_then(|trace| serde_json::from_str(trace.get()).ok());
                    let trace: Vec<&RawValue> = trace.unwrap_or_default();
                    push_text(&mut parts, &trace.into_iter().map(joined_text).collect::<Vec<_>>().join("\n"));
                }
                _ if output.contains_key("data") => push_bundle(&mut parts, &fields_of(output.get("data").copied())),
                // A stream, and any result of format 3, has its content among its own fields.
                _ => push_bundle(&mut parts, &output),
            }
        }
        parts.into_iter().flat_map(split_if_long).collect()
    }
}

fn fields_of(object: Option<&RawValue>) -> Fields<'_> {
    object.and_then(|object| serde_json::from_str(object.get()).ok()).unwrap_or_default()
}

/// Appends the most useful form of a MIME bundle, which holds one result in several types.
fn push_bundle(parts: &mut Vec<OutputPart>, bundle: &Fields<'_>) {
    if let Some(data) = IMAGE_TYPES.iter().find_map(|kind| bundle.get(*kind)) {
        parts.push(OutputPart::Image(joined_text(data).split_whitespace().collect()));
    } else if let Some(text) = TEXT_TYPES.iter().find_map(|kind| bundle.get(*kind)) {
        push_text(parts, "[Output]");
        push_text(parts, &joined_text(text));
    } else if let Some(kind) = bundle.keys().find(|name| !NON_RESULT_FIELDS.contains(&name.as_str())) {
        push_text(parts, &format!("[Output of type {kind}, not shown]"));
    }
}

/// Appends text, and joins it to any text just before it, so that thousands of short outputs are cut like one long one.
fn push_text(parts: &mut Vec<OutputPart>, text: &str) {
    static ESCAPE_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;?]*[A-Za-z]"));
    let mut shown = match parts.pop_if(|last| matches!(last, OutputPart::Text(_))) {
        Some(OutputPart::Text(earlier)) => earlier,
        _ => String::new(),
    };
    for line in without_inline_data(&ESCAPE_SEQUENCE.replace_all(text, "")).lines() {
        // A progress bar redraws its line after each carriage return.
        shown.extend([line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default(), "\n"]);
    }
    parts.push(OutputPart::Text(shown));
}

/// Splits a long text into its start, its cut middle and its end. Any other part stays as it is.
fn split_if_long(part: OutputPart) -> Vec<OutputPart> {
    let text = match part {
        OutputPart::Text(text) if LONGEST_OUTPUT.bytes_within(text.split_inclusive('\n')) < text.len() => text,
        short => return vec![short],
    };
    let (start, rest) = text.split_at(KEPT_START.bytes_within(text.split_inclusive('\n')));
    let (middle, end) = rest.split_at(rest.len() - KEPT_END.bytes_within(rest.split_inclusive('\n').rev()));
    let mut start = start.to_owned();
    if let Some(long_line) = middle.lines().next().filter(|line| line.len() > PREVIEW_BYTES) {
        start.extend([clip(long_line, PREVIEW_BYTES), "…\n"]);
    }
    vec![OutputPart::Text(start), OutputPart::Cut(middle.to_owned()), OutputPart::Text(end.to_owned())]
}

impl TextLimit {
    /// The bytes of as many of the lines as fit.
    fn bytes_within<'a>(&self, lines: impl Iterator<Item = &'a str>) -> usize {
        let mut bytes = 0;
        for line in lines.take(self.lines) {
            if bytes + line.len() > self.bytes {
                break;
            }
            bytes += line.len();
        }
        bytes
    }
}

fn without_inline_data(text: &str) -> Cow<'_, str> {
    static INLINE_DATA: LazyLock<Regex> = LazyLock::new(|| regex(";base64,[A-Za-z0-9+/=]{64,}"));
    INLINE_DATA.replace_all(text, ";base64,…")
}
