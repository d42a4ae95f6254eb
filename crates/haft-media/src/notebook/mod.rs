//! Shows and edits Jupyter notebooks, of formats 3 and 4, as their cells.
//!
//! [`Notebook::view`] is the text that `read` shows. [`Notebook::sources`] has the same lines with the outputs blanked,
//! so that an edit is matched against what the model saw. [`Notebook::rewrite`] turns an edit of that text into an edit
//! of the JSON, which leaves all other bytes as they are.

mod json;
mod restructure;
mod sources;
#[cfg(test)]
mod tests;
mod view;

use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use tracing::debug;

pub use self::restructure::may_contain_heading;
pub use self::sources::{EditableText, JsonEdit};
pub use self::view::View;
use haft_base::text::parse_json_lossy;

/// Whether the path ends in `.ipynb`, in any case.
pub fn is_notebook_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// A parsed notebook with at least one cell. It borrows the file's JSON.
pub struct Notebook<'a> {
    json: &'a str,
    version: Version,
    cells: Vec<Cell<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Three,
    Four,
    /// From 4.5 on, every cell has an id.
    FourWithIds,
}

struct Cell<'a> {
    json: &'a str,
    /// The index of the list that holds the cell. Only format 3 can have more than one.
    worksheet: usize,
    fields: CellFields<'a>,
}

#[derive(Deserialize)]
struct NotebookFields<'a> {
    #[serde(borrow)]
    cells: Option<Vec<&'a RawValue>>,
    #[serde(borrow, default)]
    worksheets: Vec<Worksheet<'a>>,
    nbformat_minor: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Worksheet<'a> {
    #[serde(borrow)]
    cells: Vec<&'a RawValue>,
}

/// Everything stays JSON text until it is needed, since parsed outputs can take many times their size.
#[derive(Deserialize)]
struct CellFields<'a> {
    cell_type: String,
    #[serde(borrow, alias = "input")]
    source: &'a RawValue,
    outputs: Option<Vec<&'a RawValue>>,
    attachments: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
    language: Option<&'a RawValue>,
}

impl<'a> Notebook<'a> {
    /// Parses `json`. Returns `None` if `path` is not a notebook's name, or if the file is broken or has no cells. The
    /// caller then treats it as plain text.
    pub fn parse(path: &Path, json: &'a str) -> Option<Self> {
        if !is_notebook_name(path) {
            return None;
        }
        let notebook = Self::from_json(json);
        if notebook.is_none() {
            debug!(path = %path.display(), "the notebook is broken or has no cells; treating it as plain text");
        }
        notebook
    }

    fn from_json(json: &'a str) -> Option<Self> {
        let NotebookFields { cells, worksheets, nbformat_minor } = serde_json::from_str(json).ok()?;
        let minor: u32 = nbformat_minor.and_then(|minor| minor.get().parse().ok()).unwrap_or_default();
        let (version, lists) = match cells {
            Some(cells) => (if minor >= 5 { Version::FourWithIds } else { Version::Four }, vec![cells]),
            None => (Version::Three, worksheets.into_iter().map(|worksheet| worksheet.cells).collect()),
        };
        let mut cells = Vec::new();
        for (worksheet, list) in lists.into_iter().enumerate() {
            for json in list.into_iter().map(RawValue::get) {
                // Serde would also read the fields from an array.
                if !json.starts_with('{') {
                    return None;
                }
                let fields: CellFields<'_> = serde_json::from_str(json).ok()?;
                // A Rust string cannot hold half of a surrogate pair, so an edit of such a source would lose it.
                let is_valid_unicode =
                    |part: &str| !part.starts_with('"') || serde_json::from_str::<String>(part).is_ok();
                if !text_parts(fields.source).into_iter().all(is_valid_unicode) {
                    return None;
                }
                cells.push(Cell { json, worksheet, fields });
            }
        }
        if cells.is_empty() {
            return None;
        }
        Some(Self { json, version, cells })
    }

    /// The number of cells, in all worksheets.
    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }
}

impl Cell<'_> {
    fn heading(&self, index: usize) -> String {
        format!("[Cell {}: {}]", index + 1, self.fields.cell_type.escape_debug())
    }

    /// The source with its own line endings.
    fn stored_source(&self) -> String {
        joined_text(self.fields.source)
    }

    /// The source as it is shown, with `\n` for every line ending.
    fn source(&self) -> String {
        self.stored_source().replace("\r\n", "\n")
    }
}

/// The format allows text as one string or as a list of them. Gives the JSON of each.
fn text_parts(text: &RawValue) -> Vec<&str> {
    if !text.get().starts_with('[') {
        return vec![text.get()];
    }
    let parts: Vec<&RawValue> = serde_json::from_str(text.get()).unwrap_or_default();
    parts.into_iter().map(RawValue::get).collect()
}

/// Decodes text that is stored as one string or as a list of them.
fn joined_text(text: &RawValue) -> String {
    let strings = text_parts(text).into_iter().filter(|part| part.starts_with('"'));
    strings.filter_map(|string| parse_json_lossy::<String>(string).ok()).collect()
}
