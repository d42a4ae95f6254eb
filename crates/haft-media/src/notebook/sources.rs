//! The text that an edit of a notebook is matched against, and the way from there back to the JSON.

use super::Notebook;
use super::restructure::{heading_count, restructure};
use super::view::Span;
use haft_base::Result;
use haft_base::text::{Splice, count_newlines};

/// Stands for a line of output, which an edit cannot change.
const BLANKED_LINE: &str = "·\n";

/// The cells, on the lines that `read` gives them.
pub struct Sources {
    pub text: String,
    pub(super) spans: Vec<Span>,
}

pub struct Rewritten {
    /// Splices of the JSON.
    pub splices: Vec<Splice<'static>>,
    pub cell_count: usize,
}

impl Notebook<'_> {
    /// Each source in full, and the outputs blanked, so that a line which a cell has printed is no second match.
    pub fn sources(&self) -> Sources {
        let view = self.view();
        let mut text = String::new();
        let mut spans = Vec::new();
        for (cell, shown) in self.cells.iter().zip(view.spans) {
            let heading = text.len()..text.len() + shown.heading.len();
            text.extend([&view.text[shown.heading], "\n", &cell.source()]);
            let source = heading.end + 1..text.len();
            text.extend(["\n", &BLANKED_LINE.repeat(count_newlines(view.text[shown.outputs].as_bytes()))]);
            spans.push(Span { heading, outputs: source.end + 1..text.len(), source });
        }
        Sources { text, spans }
    }

    /// The cells just as `read` shows them.
    pub fn sources_with_outputs(&self) -> Sources {
        let mut view = self.view();
        view.text.truncate(view.spans.last().map_or(0, |span| span.outputs.end));
        Sources { text: view.text, spans: view.spans }
    }

    /// Turns splices of `sources` into splices of the JSON, which touch nothing but the cells that change.
    pub fn rewrite(&self, sources: &Sources, splices: &[Splice<'_>]) -> Result<Rewritten> {
        match self.rewrite_within_cells(sources, splices)? {
            Some(splices) => Ok(Rewritten { splices, cell_count: self.cells.len() }),
            None => restructure(self, sources, splices),
        }
    }

    /// `None` if a splice adds a heading, or reaches outside the source of one cell.
    fn rewrite_within_cells(
        &self,
        sources: &Sources,
        mut splices: &[Splice<'_>],
    ) -> Result<Option<Vec<Splice<'static>>>> {
        if splices.iter().any(|splice| heading_count(&splice.text) > heading_count(&sources.text[splice.range.clone()]))
        {
            return Ok(None);
        }
        let mut rewritten = Vec::new();
        for (cell, Span { source, .. }) in self.cells.iter().zip(&sources.spans) {
            // A cell's last line is shown with an ending that it does not have.
            let is_inside =
                |splice: &&Splice<'_>| splice.range.start >= source.start && splice.range.end <= source.end + 1;
            let own = splices.split_off(..splices.iter().take_while(is_inside).count()).unwrap_or_default();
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
        Ok(splices.is_empty().then_some(rewritten))
    }
}
