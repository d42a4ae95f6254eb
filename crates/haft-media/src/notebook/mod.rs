//! Jupyter notebooks of formats 3 and 4, shown and edited as their cells.
//!
//! [`Notebook::view`] is what `read` shows. [`Notebook::sources`] has the same lines with the outputs blanked, so that
//! an edit is matched against what the model saw. [`Notebook::rewrite`] turns that edit into one of the JSON.

mod json;
mod restructure;
mod sources;
mod view;

use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

pub use self::restructure::has_heading;
use haft_base::text::parse_leniently;

pub fn is_notebook_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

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
    /// Format 3 can have several lists of cells.
    worksheet: usize,
    fields: CellFields<'a>,
}

#[derive(Deserialize)]
struct File<'a> {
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
    /// `None` for any other file, and for a notebook that is too broken to show as one.
    pub fn parse(path: &Path, json: &'a str) -> Option<Self> {
        if !is_notebook_name(path) {
            return None;
        }
        let File { cells, worksheets, nbformat_minor } = serde_json::from_str(json).ok()?;
        let minor: u32 = nbformat_minor.and_then(|minor| minor.get().parse().ok()).unwrap_or_default();
        let (version, lists) = match cells {
            Some(cells) => (if minor >= 5 { Version::FourWithIds } else { Version::Four }, vec![cells]),
            None => (Version::Three, worksheets.into_iter().map(|worksheet| worksheet.cells).collect()),
        };
        let mut cells = Vec::new();
        for (worksheet, list) in lists.into_iter().enumerate() {
            for json in list.into_iter().map(RawValue::get) {
                let fields: CellFields<'_> = serde_json::from_str(json).ok().filter(|_| json.starts_with('{'))?;
                // An edit would lose half of a surrogate pair.
                let is_whole = |part: &str| !part.starts_with('"') || serde_json::from_str::<String>(part).is_ok();
                if !text_parts(fields.source).into_iter().all(is_whole) {
                    return None;
                }
                cells.push(Cell { json, worksheet, fields });
            }
        }
        (!cells.is_empty()).then_some(Self { json, version, cells })
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }
}

impl Cell<'_> {
    fn heading(&self, index: usize) -> String {
        format!("[Cell {}: {}]", index + 1, self.fields.cell_type.escape_debug())
    }

    fn stored_source(&self) -> String {
        joined(self.fields.source)
    }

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

fn joined(text: &RawValue) -> String {
    let strings = text_parts(text).into_iter().filter(|part| part.starts_with('"'));
    strings.filter_map(|string| parse_leniently::<String>(string).ok()).collect()
}
