//! Edits that add, delete, split, move or retype cells, by adding or removing their headings.
//!
//! The edit is made to the text of the cells that it touches, and the result is split at its headings. Each part is
//! then paired with the cell that it was, which keeps its outputs and metadata. What is left over is new or deleted.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Notebook;
use super::sources::{EditableText, JsonEdit};
use super::view::CellRanges;
use haft_base::text::{Splice, line_start};
use haft_base::{Error, Result, quoted, regex};

const CELL_TYPES: [&str; 3] = ["code", "markdown", "raw"];

/// Matches a cell's heading. A new cell's number does not matter, so any short text may stand in its place.
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[ \t]*\[Cell([^:\]\n]{0,12}): *([A-Za-z_-]+)\][ \t]*$"));
static OUTPUT_TITLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^\[(?:Output|Output of type .*|Output cut here: .*|Image [0-9]+|Error: .*)\]$"));

/// Whether the text may contain a cell's heading, even behind a line number.
pub fn may_contain_heading(text: &str) -> bool {
    text.contains("[Cell")
}

pub(super) fn heading_count(text: &str) -> usize {
    HEADING.find_iter(text).count()
}

/// A cell as text, before or after the edit.
struct TextCell<'t> {
    number: &'t str,
    kind: &'t str,
    source: &'t str,
    /// Where its heading is in the edited text. `None` for an old heading that the edit replaced.
    offset: Option<usize>,
}

/// Maps an edit that reaches beyond single sources to one splice of the JSON. `splices` must not be empty.
pub(super) fn restructure(notebook: &Notebook<'_>, sources: &EditableText, splices: &[Splice<'_>]) -> Result<JsonEdit> {
    let splices = align_to_lines(sources, splices)?;
    let touched = touched_cells(notebook, sources, &splices)?;
    let spans = &sources.spans[touched.clone()];
    let (edited, heading_offsets) = edited_text(&sources.text, spans, &splices);

    let numbers: Vec<_> = touched.clone().map(|index| (index + 1).to_string()).collect();
    let old_cell = |(at, span): (usize, &CellRanges)| TextCell {
        number: &numbers[at],
        kind: &notebook.cells[touched.start + at].fields.cell_type,
        source: &sources.text[span.source.clone()],
        offset: heading_offsets[at],
    };
    let old: Vec<_> = spans.iter().enumerate().map(old_cell).collect();
    let mut new = split_at_headings(&edited, &old)?;
    remove_outputs(&mut new, &old, &sources.text, spans, &splices)?;
    let origins = find_origins(&old, &new);

    let kept: HashSet<_> = origins.iter().flatten().collect();
    for (at, span) in spans.iter().enumerate().filter(|(at, _)| !kept.contains(at)) {
        let end = span.source.start + old[at].source.trim_end_matches('\n').len();
        let removed_end = if end > span.source.start { end } else { span.heading.end };
        if !is_covered(&splices, span.heading.start..removed_end) {
            let cause = format!("The edit removes the heading of cell {}, but not all of its source", old[at].number);
            return Err(Error::invalid_input(
                cause,
                "To delete a cell, put its heading and all its source in `old_string`",
            ));
        }
    }

    let mut cells = Vec::new();
    for (cell, origin) in new.iter().zip(origins) {
        let origin = origin.map(|at| Origin { text: &old[at], index: touched.start + at });
        cells.push((origin.map(|origin| origin.index), cell_json(notebook, cell, origin, touched.start)?));
    }
    let cell_count = notebook.cells.len() - touched.len() + cells.len();
    Ok(JsonEdit { splices: vec![notebook.replace_cells(touched, &cells)], cell_count })
}

/// The cell that an edited cell was before the edit.
#[derive(Clone, Copy)]
struct Origin<'a> {
    text: &'a TextCell<'a>,
    /// Its index in the notebook.
    index: usize,
}

/// The index of the cell that holds `offset`.
fn cell_at(spans: &[CellRanges], offset: usize) -> usize {
    spans.partition_point(|span| span.heading.start <= offset) - 1
}

/// Whether one splice replaces all of the range.
fn is_covered(splices: &[Splice<'_>], range: Range<usize>) -> bool {
    let last = splices[..splices.partition_point(|splice| splice.range.start <= range.start)].last();
    last.is_some_and(|splice| splice.range.end >= range.end)
}

fn is_touched(splices: &[Splice<'_>], range: &Range<usize>) -> bool {
    let next = splices.get(splices.partition_point(|splice| splice.range.end <= range.start));
    !range.is_empty() && next.is_some_and(|splice| splice.range.start < range.end)
}

/// Adds and removes line breaks, so that each heading has a line of its own and a deleted cell leaves no empty line.
fn align_to_lines(sources: &EditableText, splices: &[Splice<'_>]) -> Result<Vec<Splice<'static>>> {
    let EditableText { text, spans } = sources;
    let mut aligned = Vec::new();
    for (index, splice) in splices.iter().enumerate() {
        let Range { start, mut end } = splice.range;
        let first = &spans[cell_at(spans, start)];
        let last = &spans[cell_at(spans, end.max(start + 1) - 1)];
        let splits = |heading: &Range<usize>, offset: usize| heading.start < offset && offset < heading.end;
        let starts_at_heading = start == first.heading.start;
        let mut new = splice.text.to_string();
        let lacks_heading = starts_at_heading && !new.trim().is_empty() && heading_count(&new) == 0;
        if splits(&first.heading, start) || splits(&last.heading, end) || lacks_heading {
            return Err(Error::invalid_input(
                "The edit changes a cell's heading into other text",
                "Keep the whole [Cell] line in `new_string`, or leave it out of `old_string`",
            ));
        }
        if starts_at_heading && new.trim().is_empty() {
            new.clear();
            let limit = splices.get(index + 1).map_or(text.len(), |next| next.range.start);
            let boundary = if end <= last.outputs.start { last.outputs.start } else { last.outputs.end };
            if text[end..boundary].bytes().all(|byte| byte == b'\n') {
                end = boundary.min(limit);
            }
        }
        let is_heading = |line: Option<&str>| line.is_some_and(|line| HEADING.is_match(line));
        if is_heading(new.split('\n').next()) && !text[line_start(text, start)..start].trim().is_empty() {
            new.insert(0, '\n');
        }
        let ends_line = if new.is_empty() { start == line_start(text, start) } else { new.ends_with('\n') };
        let is_before_boundary = end == last.outputs.start || end == last.outputs.end;
        let joins_heading = is_heading(new.rsplit('\n').next()) && !text[end..].starts_with('\n');
        if (is_before_boundary && !ends_line) || joins_heading {
            new.push('\n');
        }
        aligned.push(Splice { range: start..end, text: new.into() });
    }
    Ok(aligned)
}

/// The cells that the splices may change. Text inserted above a heading joins the cell before, so that one counts too.
fn touched_cells(notebook: &Notebook<'_>, sources: &EditableText, splices: &[Splice<'_>]) -> Result<Range<usize>> {
    let start = splices[0].range.start;
    let end = splices[splices.len() - 1].range.end;
    let mut touched = cell_at(&sources.spans, start)..cell_at(&sources.spans, end.max(start + 1) - 1) + 1;
    let worksheet = |index: usize| notebook.cells[index].worksheet;
    if worksheet(touched.start) != worksheet(touched.end - 1) {
        return Err(Error::invalid_input("The cells are in different worksheets", "Change one cell at a time"));
    }
    let is_at_heading = start == sources.spans[touched.start].heading.start;
    if is_at_heading && touched.start > 0 && worksheet(touched.start - 1) == worksheet(touched.start) {
        touched.start -= 1;
    }
    Ok(touched)
}

/// The text of the cells after the splices, without the outputs that no splice touches. Also gives the new offset of
/// each heading that no splice touches.
fn edited_text(text: &str, spans: &[CellRanges], mut splices: &[Splice<'_>]) -> (String, Vec<Option<usize>>) {
    let all_splices = splices;
    let mut edited = String::new();
    let mut offsets = Vec::new();
    let mut copied = spans[0].heading.start;
    for span in spans {
        offsets.push((!is_touched(all_splices, &span.heading)).then_some(edited.len()));
        while let Some((splice, rest)) = splices.split_first().filter(|(next, _)| next.range.start < span.outputs.end) {
            edited.extend([&text[copied..splice.range.start], &splice.text]);
            copied = splice.range.end;
            splices = rest;
        }
        let end = if is_touched(all_splices, &span.outputs) { span.outputs.end } else { span.outputs.start };
        edited.push_str(&text[copied.min(end)..end]);
        copied = copied.max(span.outputs.end);
    }
    (edited, offsets)
}

/// Splits the edited text into cells. Each source still has its last line break, and any outputs after it.
fn split_at_headings<'t>(edited: &'t str, old: &[TextCell<'_>]) -> Result<Vec<TextCell<'t>>> {
    let headings: Vec<_> = HEADING.captures_iter(edited).collect();
    let start_of = |at: usize| headings.get(at).map_or(edited.len(), |heading| heading.get_match().start());
    if !edited[..start_of(0)].trim().is_empty() {
        return Err(Error::invalid_input("The edit puts text above the first cell", "Start it with [Cell 1: code]"));
    }
    let lookalikes: HashSet<_> =
        old.iter().flat_map(|cell| HEADING.find_iter(cell.source)).map(|line| line.as_str()).collect();
    let mut cells = Vec::new();
    for (at, heading) in headings.iter().enumerate() {
        let (line, [number, kind]) = heading.extract();
        if lookalikes.contains(line) {
            let cause = format!("{} is also a line of a cell's source, so it cannot be a heading", quoted(line));
            return Err(Error::invalid_input(cause, "Change that line first"));
        }
        let body = &edited[heading.get_match().end()..start_of(at + 1)];
        let source = body.strip_prefix('\n').unwrap_or(body);
        cells.push(TextCell { number: number.trim(), kind, source, offset: Some(start_of(at)) });
    }
    Ok(cells)
}

/// Leaves only source in the new cells. Outputs may be repeated or left out as a whole, but never changed.
fn remove_outputs(
    new: &mut [TextCell<'_>],
    old: &[TextCell<'_>],
    text: &str,
    spans: &[CellRanges],
    splices: &[Splice<'_>],
) -> Result<()> {
    let mut touched: Vec<_> =
        spans.iter().map(|span| &span.outputs).filter(|range| is_touched(splices, range)).collect();
    touched.sort_by_key(|range| std::cmp::Reverse(range.len()));
    let mut repeated = HashSet::new();
    for cell in new.iter_mut() {
        let ends_with = |outputs: &&str| {
            cell.source.strip_suffix(outputs).is_some_and(|source| source.is_empty() || source.ends_with('\n'))
        };
        if let Some(outputs) = touched.iter().map(|&range| &text[range.clone()]).find(ends_with) {
            cell.source = &cell.source[..cell.source.len() - outputs.len()];
            repeated.insert(outputs);
        }
        cell.source = cell.source.strip_suffix('\n').unwrap_or(cell.source);
    }
    let is_broken = |&range: &&Range<usize>| {
        !repeated.contains(&text[range.clone()]) && !is_covered(splices, range.start..range.end - 1)
    };
    let titles = |cells: &[TextCell<'_>]| cells.iter().flat_map(|cell| OUTPUT_TITLE.find_iter(cell.source)).count();
    if touched.iter().any(is_broken) || titles(new) > titles(old) {
        return Err(Error::invalid_input(
            "The edit would change or add a cell's output",
            "Leave the outputs out of `old_string` and `new_string`: they stay with their cell, or go with it",
        ));
    }
    Ok(())
}

/// For each new cell, the index of the old cell that it was, if any. The most reliable keys are tried first.
fn find_origins<'t>(old: &[TextCell<'t>], new: &[TextCell<'t>]) -> Vec<Option<usize>> {
    let mut origins = vec![None; new.len()];
    pair_by(old, new, &mut origins, |cell| (cell.offset, cell.kind, cell.source));
    pair_by(old, new, &mut origins, |cell| (cell.number, cell.kind, cell.source));
    pair_by(old, new, &mut origins, |cell| (cell.kind, cell.source));
    pair_by(old, new, &mut origins, |cell| cell.offset);
    pair_by(old, new, &mut origins, |cell| (cell.number, cell.kind));
    pair_by(old, new, &mut origins, |cell| cell.number);
    origins
}

/// Pairs, in order, the cells that are still unpaired and have equal keys.
fn pair_by<'t, Key: Hash + Eq>(
    old: &[TextCell<'t>],
    new: &[TextCell<'t>],
    origins: &mut [Option<usize>],
    key: impl Fn(&TextCell<'t>) -> Key,
) {
    let taken: HashSet<_> = origins.iter().flatten().copied().collect();
    let mut free = HashMap::<Key, VecDeque<usize>>::new();
    for (at, cell) in old.iter().enumerate().filter(|(at, _)| !taken.contains(at)) {
        free.entry(key(cell)).or_default().push_back(at);
    }
    for (cell, origin) in new.iter().zip(origins).filter(|(_, origin)| origin.is_none()) {
        *origin = free.get_mut(&key(cell)).and_then(VecDeque::pop_front);
    }
}

/// The JSON of an edited cell. A new cell is laid out like the cell at index `neighbour`.
fn cell_json(
    notebook: &Notebook<'_>,
    cell: &TextCell<'_>,
    origin: Option<Origin<'_>>,
    neighbour: usize,
) -> Result<String> {
    let mut source = cell.source.to_owned();
    if let Some(Origin { text: old, index }) = origin {
        let stored = &notebook.cells[index];
        let is_same_source = old.source == cell.source;
        if !is_same_source && old.source != stored.source() {
            let cause = format!("Cell {} holds base64 that `read` leaves out, and it would be lost", old.number);
            return Err(Error::invalid_input(cause, "Leave the outputs and the base64 out of `old_string`"));
        }
        match (old.kind == cell.kind, is_same_source) {
            (true, true) => return Ok(stored.json.to_owned()),
            (true, false) => return stored.with_source(cell.source),
            (false, true) => source = stored.stored_source(),
            (false, false) => {}
        }
    }
    if !CELL_TYPES.contains(&cell.kind) {
        return Err(Error::invalid_input(
            format!("{} is no type of cell", quoted(cell.kind)),
            "Use code, markdown or raw",
        ));
    }
    let replaced = origin.map(|origin| &notebook.cells[origin.index]);
    Ok(notebook.new_cell(cell.kind, &source, &notebook.cells[neighbour], replaced))
}
