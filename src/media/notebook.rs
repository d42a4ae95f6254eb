//! Jupyter notebooks, shown and edited as their cells.
//!
//! [`Notebook::view`] is what `read` shows. [`Notebook::sources`] has the same lines with all but the cells' source
//! blanked, so that an edit is matched against what the model saw and can land only in a cell.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::{Error, Result, regex};
use crate::text::{Document, Format, Splice};

const IMAGE_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp"];
const TEXT_TYPES: [&str; 3] = ["text/plain", "text/markdown", "text/latex"];
/// Stands in `sources` for a line that is no source.
const BLANKED: &str = "·";

pub fn is_notebook_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

pub struct Notebook<'a> {
    json: &'a str,
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<Value>,
    #[serde(default)]
    attachments: Option<BTreeMap<String, Value>>,
}

#[derive(Default)]
pub struct View {
    pub text: String,
    lines: usize,
    /// The line that stands for each image, counted from 1, and its base64.
    pub images: Vec<(usize, String)>,
}

pub struct Sources {
    pub text: String,
    /// Where each cell's source is in `text`.
    ranges: Vec<Range<usize>>,
}

impl<'a> Notebook<'a> {
    /// `None` for any other file, and for a notebook that is too broken to show as one.
    pub fn parse(path: &Path, json: &'a str) -> Option<Self> {
        let file: File<'_> = is_notebook_name(path).then(|| serde_json::from_str(json).ok())??;
        let is_whole = file.cells.iter().all(|cell| serde_json::from_str::<Value>(cell.source.get()).is_ok());
        (is_whole && !file.cells.is_empty()).then_some(Self { json, cells: file.cells })
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    pub fn view(&self) -> View {
        let mut view = View::default();
        for (index, cell) in self.cells.iter().enumerate() {
            view.push(&cell.title(index));
            view.push(&cell.source());
            cell.show_outputs(&mut view);
        }
        view
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources { text: String::new(), ranges: Vec::new() };
        for (index, cell) in self.cells.iter().enumerate() {
            sources.text.extend([&cell.title(index), "\n"]);
            let start = sources.text.len();
            sources.text.push_str(&cell.source());
            sources.ranges.push(start..sources.text.len());
            sources.text.push('\n');
            let mut outputs = View::default();
            cell.show_outputs(&mut outputs);
            (0..outputs.lines).for_each(|_| sources.text.extend([BLANKED, "\n"]));
        }
        sources
    }

    /// Turns splices of `sources` into splices of the JSON, which touch nothing but the changed cells' source.
    pub fn rewrite(&self, sources: &Sources, mut splices: &[Splice<'_>]) -> Result<Vec<Splice<'static>>> {
        let mut rewritten = Vec::new();
        for (cell, range) in self.cells.iter().zip(&sources.ranges) {
            // A cell's last line is shown with an ending that it does not have.
            let is_inside =
                |splice: &&Splice<'_>| splice.range.start >= range.start && splice.range.end <= range.end + 1;
            let own = splices.split_off(..splices.iter().take_while(is_inside).count()).unwrap_or_default();
            if own.is_empty() {
                continue;
            }
            let shift = |splice: &Splice<'_>| Splice {
                range: splice.range.start - range.start..splice.range.end - range.start,
                text: splice.text.to_string().into(),
            };
            let source = cell.edited(&own.iter().map(shift).collect::<Vec<_>>())?;
            let raw = cell.source.get();
            let start = raw.as_ptr() as usize - self.json.as_ptr() as usize;
            rewritten.push(Splice { range: start..start + raw.len(), text: cell.spell(&source).into() });
        }
        if !splices.is_empty() {
            return Err(Error::invalid_input(
                "`old_string` reaches outside the source of one cell",
                "Edit each cell by itself, without its [Cell] line",
            ));
        }
        Ok(rewritten)
    }
}

impl Cell<'_> {
    fn title(&self, index: usize) -> String {
        format!("[Cell {}: {}]", index + 1, self.cell_type.escape_debug())
    }

    fn stored_source(&self) -> String {
        joined(&serde_json::from_str(self.source.get()).unwrap_or_default())
    }

    fn source(&self) -> String {
        self.stored_source().replace("\r\n", "\n")
    }

    /// The stored source after `splices` of the shown one. Each line keeps its own ending.
    fn edited(&self, splices: &[Splice<'_>]) -> Result<String> {
        let stored = self.stored_source();
        // It stands for the ending that the last line is shown with, and must not join with a `\r` before it.
        let ending = if stored.contains("\r\n") || stored.ends_with('\r') { "\r\n" } else { "\n" };
        let bytes = Document::with_format((stored + ending).as_bytes(), Format::PLAIN).apply(splices)?;
        let source = String::from_utf8_lossy(&bytes);
        Ok(source.strip_suffix(ending).or(source.strip_suffix('\n')).unwrap_or(&source).to_owned())
    }

    /// `source` as JSON, laid out as the cell's old source was, with unchanged lines spelled as they were.
    fn spell(&self, source: &str) -> String {
        let raw = self.source.get();
        let Ok(old) = serde_json::from_str::<Vec<&RawValue>>(raw) else { return Value::from(source).to_string() };
        let spellings: BTreeMap<String, &str> =
            old.iter().filter_map(|line| Some((serde_json::from_str(line.get()).ok()?, line.get()))).collect();
        let lines = source
            .split_inclusive('\n')
            .map(|line| spellings.get(line).map_or_else(|| Value::from(line).to_string(), |known| (*known).to_owned()));
        let inner = &raw[1..raw.len() - 1];
        let (lead, tail) = (&inner[..inner.len() - inner.trim_start().len()], &inner[inner.trim_end().len()..]);
        if source.is_empty() {
            "[]".to_owned()
        } else {
            format!("[{lead}{}{tail}]", lines.collect::<Vec<_>>().join(&format!(",{lead}")))
        }
    }

    fn show_outputs(&self, view: &mut View) {
        self.attachments.iter().flat_map(BTreeMap::values).for_each(|bundle| view.push_bundle(bundle));
        for output in &self.outputs {
            match output["output_type"].as_str() {
                Some("stream") => view.push_output("[Output]", &joined(&output["text"])),
                Some("error") => {
                    let trace: Vec<_> = output["traceback"].as_array().into_iter().flatten().map(joined).collect();
                    view.push_output(
                        &format!("[Error: {}: {}]", joined(&output["ename"]), joined(&output["evalue"])),
                        &trace.join("\n"),
                    );
                }
                _ => view.push_bundle(&output["data"]),
            }
        }
    }
}

impl View {
    fn push(&mut self, text: &str) {
        static INLINE_DATA: LazyLock<Regex> = LazyLock::new(|| regex(";base64,[A-Za-z0-9+/=]{64,}"));
        self.text.extend([&INLINE_DATA.replace_all(text, ";base64,…"), "\n"]);
        self.lines += text.split('\n').count();
    }

    fn push_output(&mut self, title: &str, text: &str) {
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;?]*[A-Za-z]"));
        self.push(title);
        // A progress bar redraws its line after each carriage return.
        COLOUR
            .replace_all(text, "")
            .lines()
            .for_each(|line| self.push(line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default()));
    }

    /// One result in several types, of which the most useful is shown.
    fn push_bundle(&mut self, bundle: &Value) {
        if let Some(data) = IMAGE_TYPES.iter().find_map(|kind| bundle.get(kind)) {
            self.push(&format!("[Image {}]", self.images.len() + 1));
            self.images.push((self.lines, joined(data).split_whitespace().collect()));
        } else if let Some(text) = TEXT_TYPES.iter().find_map(|kind| bundle.get(kind)) {
            self.push_output("[Output]", &joined(text));
        } else if let Some(kind) = bundle.as_object().and_then(|types| types.keys().next()) {
            self.push(&format!("[Output of type {kind}, not shown]"));
        }
    }
}

/// The format allows text as one string or as a list of them.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
