//! Builds the text that an edit of a notebook is matched against, and maps the edit back to the JSON.

use super::Notebook;
use super::restructure::{heading_count, restructure};
use super::view::CellRanges;
use haft_base::Result;
use haft_base::text::{Splice, count_newlines};

/// Stands for a line of output, which an edit cannot change.
const BLANKED_LINE: &str = "·\n";

/// A notebook's cells as text to edit. Each line has the number that `read` gives it.
pub struct EditableText {
    /// The headings, the sources and the (possibly blanked) outputs.
    pub text: String,
    pub(super) spans: Vec<CellRanges>,
}

/// An edit of a notebook's JSON.
pub struct JsonEdit {
    /// The changes to the JSON, in order.
    pub splices: Vec<Splice<'static>>,
    /// How many cells the notebook has afterwards.
    pub cell_count: usize,
}

impl Notebook<'_> {
    /// The cells with each source in full and the outputs blanked, so that a line that a cell printed cannot match an
    /// edit.
    pub fn sources(&self) -> EditableText {
        let view = self.view();
        let mut text = String::new();
        let mut spans = Vec::new();
        for (cell, shown) in self.cells.iter().zip(view.spans) {
            let heading = text.len()..text.len() + shown.heading.len();
            text.extend([&view.text[shown.heading], "\n", &cell.source()]);
            let source = heading.end + 1..text.len();
            text.extend(["\n", &BLANKED_LINE.repeat(count_newlines(view.text[shown.outputs].as_bytes()))]);
            spans.push(CellRanges { heading, outputs: source.end + 1..text.len(), source });
        }
        EditableText { text, spans }
    }

    /// The cells just as `read` shows them.
    pub fn sources_with_outputs(&self) -> EditableText {
        let mut view = self.view();
        view.text.truncate(view.spans.last().map_or(0, |span| span.outputs.end));
        EditableText { text: view.text, spans: view.spans }
    }

    /// Turns splices of `sources.text` into splices of the JSON, which touch only the cells that change.
    ///
    /// `splices` must be in order and must not overlap. Adding or removing a heading adds or removes a cell. An edit
    /// that would change an output, or leave part of a cell without a heading, is refused.
    pub fn rewrite(&self, sources: &EditableText, splices: &[Splice<'_>]) -> Result<JsonEdit> {
        match self.rewrite_within_cells(sources, splices)? {
            Some(splices) => Ok(JsonEdit { splices, cell_count: self.cells.len() }),
            None => restructure(self, sources, splices),
        }
    }

    /// `None` if a splice adds a heading, or reaches outside the source of one cell.
    fn rewrite_within_cells(
        &self,
        sources: &EditableText,
        mut splices: &[Splice<'_>],
    ) -> Result<Option<Vec<Splice<'static>>>> {
        let adds_heading =
            |splice: &Splice<'_>| heading_count(&splice.text) > heading_count(&sources.text[splice.range.clone()]);
        if splices.iter().any(adds_heading) {
            return Ok(None);
        }
        let mut rewritten = Vec::new();
        for (cell, CellRanges { source, .. }) in self.cells.iter().zip(&sources.spans) {
            // A cell's last line is shown with an ending that it does not have.
            let is_inside =
                |splice: &&Splice<'_>| splice.range.start >= source.start && splice.range.end <= source.end + 1;
            let (own, later) = splices.split_at(splices.iter().take_while(is_inside).count());
            splices = later;
            if own.is_empty() {
                continue;
            }
            if cell.source() != sources.text[source.clone()] {
                return Ok(None);
            }
            let shift = |splice: &Splice<'_>| Splice {
                range: splice.range.start - source.start..splice.range.end - source.start,
                text: splice.text.to_string().into(),
            };
            let json = cell.edited_source_json(&own.iter().map(shift).collect::<Vec<_>>())?;
            rewritten.push(Splice { range: self.range_of(cell.fields.source.get()), text: json.into() });
        }
        if !splices.is_empty() {
            return Ok(None);
        }
        Ok(Some(rewritten))
    }
}
