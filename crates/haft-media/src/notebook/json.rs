//! Writes cells as JSON, laid out like the rest of their file.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Cell, Notebook, Version};
use haft_base::Result;
use haft_base::text::{Document, Format, Splice};

impl Notebook<'_> {
    /// The range of `part` in the notebook's JSON. `part` must be a slice of that very string.
    pub(super) fn range_of(&self, part: &str) -> Range<usize> {
        offset_in(self.json, part)..offset_in(self.json, part) + part.len()
    }

    /// A cell with no outputs, laid out like `neighbour`. One that replaces a cell of another type keeps its id,
    /// metadata and attachments.
    pub(super) fn new_cell(
        &self,
        kind: &str,
        source: &str,
        neighbour: &Cell<'_>,
        replaced: Option<&Cell<'_>>,
    ) -> String {
        let (indent, closing_indent) = inner_white_space(neighbour.json);
        let line_indent = indent.to_owned() + indent.strip_prefix(closing_indent).unwrap_or_default();
        let lines: Vec<_> = source.split_inclusive('\n').map(|line| Value::from(line).to_string()).collect();
        let old = replaced.map(|cell| &cell.fields);
        let copy_of = |field: Option<&RawValue>| field.map(|json| json.get().to_owned());

        // Jupyter sorts the fields by name too.
        let mut fields = BTreeMap::from([
            ("cell_type", Value::from(kind).to_string()),
            ("metadata", copy_of(old.and_then(|old| old.metadata)).unwrap_or_else(|| "{}".into())),
        ]);
        let source_field = if kind == "code" && self.version == Version::Three { "input" } else { "source" };
        fields.insert(source_field, json_list(&lines, &line_indent, indent));
        if self.version == Version::FourWithIds {
            let id = copy_of(old.and_then(|old| old.id));
            fields.insert("id", id.unwrap_or_else(|| format!("\"{:016x}\"", fastrand::u64(..))));
        }
        if kind != "code" {
            fields.extend(copy_of(old.and_then(|old| old.attachments)).map(|json| ("attachments", json)));
        } else if self.version == Version::Three {
            let language = copy_of(self.cells.iter().find_map(|cell| cell.fields.language));
            fields.extend([("language", language.unwrap_or_else(|| "\"python\"".into())), ("outputs", "[]".into())]);
        } else {
            fields.extend([("execution_count", "null".into()), ("outputs", "[]".into())]);
        }
        let colon = if indent.is_empty() { ":" } else { ": " };
        let fields: Vec<_> = fields.iter().map(|(name, json)| format!("{indent}\"{name}\"{colon}{json}")).collect();
        format!("{{{}{closing_indent}}}", fields.join(","))
    }

    /// The splice that replaces the cells `old`, all of one worksheet, with `cells`. Each of those is its JSON, with
    /// the index that it had before unless it is new.
    pub(super) fn replace_cells(&self, old: Range<usize>, cells: &[(Option<usize>, String)]) -> Splice<'static> {
        let first = &self.cells[old.start];
        let last = &self.cells[old.end - 1];
        let mut range = self.range_of(first.json).start..self.range_of(last.json).end;
        let mut text = String::new();
        for (old_index, json) in cells {
            if !text.is_empty() {
                match old_index.and_then(|index| self.separator_before(index)) {
                    Some(separator) => text.push_str(separator),
                    None => text.extend([",", inner_white_space(first.json).1]),
                }
            }
            text.push_str(json);
        }
        if cells.is_empty() {
            match (self.separator_before(old.start), self.separator_before(old.end)) {
                (_, Some(after)) => range.end += after.len(),
                (Some(before), None) => range.start -= before.len(),
                (None, None) => {
                    range.start = self.json[..range.start].trim_end().len();
                    range.end = self.json.len() - self.json[range.end..].trim_start().len();
                }
            }
        }
        Splice { range, text: text.into() }
    }

    /// The comma and white space between a cell and the one before it in its list.
    fn separator_before(&self, index: usize) -> Option<&str> {
        let previous = self.cells.get(index.checked_sub(1)?)?;
        let cell = self.cells.get(index)?;
        if previous.worksheet != cell.worksheet {
            return None;
        }
        Some(&self.json[self.range_of(previous.json).end..self.range_of(cell.json).start])
    }
}

impl Cell<'_> {
    /// The JSON of the source after `splices` of the shown one.
    pub(super) fn edited_source_json(&self, splices: &[Splice<'_>]) -> Result<String> {
        Ok(self.source_json(&self.edited_source(splices)?))
    }

    /// The JSON of the whole cell with another source.
    pub(super) fn with_source(&self, source: &str) -> Result<String> {
        let whole = Splice { range: 0..self.source().len() + 1, text: format!("{source}\n").into() };
        let old = self.fields.source.get();
        let start = offset_in(self.json, old);
        Ok([&self.json[..start], &self.edited_source_json(&[whole])?, &self.json[start + old.len()..]].concat())
    }

    /// The stored source after `splices` of the shown one. Each line keeps its own ending.
    fn edited_source(&self, splices: &[Splice<'_>]) -> Result<String> {
        let stored = self.stored_source();
        // The last line is shown with an ending that it does not have, so one is added here and removed below. A plain
        // `\n` after a final `\r` would merge with it into one CRLF.
        let ending = if stored.contains("\r\n") || stored.ends_with('\r') { "\r\n" } else { "\n" };
        let bytes = Document::with_format((stored + ending).as_bytes(), Format::PLAIN).apply(splices)?;
        let source = String::from_utf8_lossy(&bytes);
        Ok(source.strip_suffix(ending).or(source.strip_suffix('\n')).unwrap_or(&source).to_owned())
    }

    /// Encodes `source` as JSON in the layout of the cell's old source. Unchanged lines keep their exact escapes.
    fn source_json(&self, source: &str) -> String {
        let raw = self.fields.source.get();
        let Ok(old) = serde_json::from_str::<Vec<&RawValue>>(raw) else { return Value::from(source).to_string() };
        let old_json_by_line: BTreeMap<String, &str> =
            old.iter().filter_map(|line| Some((serde_json::from_str(line.get()).ok()?, line.get()))).collect();
        let lines = source.split_inclusive('\n').map(|line| {
            old_json_by_line.get(line).map_or_else(|| Value::from(line).to_string(), |known| (*known).to_owned())
        });
        let (indent, closing_indent) = inner_white_space(raw);
        json_list(&lines.collect::<Vec<_>>(), indent, closing_indent)
    }
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr() as usize - text.as_ptr() as usize
}

/// The white space after the opening bracket of a list or an object, and that before its closing one.
fn inner_white_space(json: &str) -> (&str, &str) {
    let inner = &json[1..json.len() - 1];
    (&inner[..inner.len() - inner.trim_start().len()], &inner[inner.trim_end().len()..])
}

fn json_list(items: &[String], indent: &str, closing_indent: &str) -> String {
    if items.is_empty() {
        "[]".to_owned()
    } else {
        format!("[{indent}{}{closing_indent}]", items.join(&format!(",{indent}")))
    }
}
