//! Works out a file's new bytes from replacements: in plain text or in a notebook's cells, together or in turn.

use super::Options;
use crate::workspace::ToolContext;
use haft_base::text::{Document, Splice, apply_splices};
use haft_base::{Error, ErrorCode, Result, counted};
use haft_edit::diff::LineDiff;
use haft_edit::pieces::{PieceTable, Region};
use haft_edit::replace::{Replacement, ReplacementPlan, ReplacementPlanner, with_line_feeds};
use haft_edit::{Target, placeholder};
use haft_media::notebook::{Notebook, is_notebook_name, may_contain_heading};

/// How many splices are checked for too little indentation.
const MAX_CHECKED_SPLICES: usize = 100;

/// Applies replacements to one file, in memory.
pub struct Editor<'a> {
    pub context: &'a ToolContext<'a>,
    pub target: &'a Target,
    pub options: &'a Options,
    pub replacements: &'a [Replacement<'a>],
}

pub struct EditedFile<'a> {
    pub plan: ReplacementPlan<'a>,
    /// The changed lines and any warning, for the model.
    pub excerpt: String,
    /// The file's new bytes.
    pub bytes: Vec<u8>,
}

/// The new bytes of one region of a file.
struct RegionEdit<'a> {
    region: Region,
    plan: ReplacementPlan<'a>,
    bytes: Vec<u8>,
}

fn is_no_match<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.code == ErrorCode::NoMatch)
}

impl<'a> Editor<'a> {
    /// Matches all replacements against the file as it is.
    pub fn edit(&self, document: &Document<'_>) -> Result<EditedFile<'a>> {
        if self.options.verbatim {
            return self.edit_text(document);
        }
        let Some(notebook) = Notebook::parse(&self.target.real, document.text()) else {
            return self.edit_text(document);
        };
        let mut sources = notebook.sources();
        let mut planned = self.plan(&sources.text);
        let names_a_cell = |edit: &Replacement<'_>| may_contain_heading(edit.old) || may_contain_heading(edit.new);
        if is_no_match(&planned) && self.replacements.iter().any(names_a_cell) {
            // A whole cell may have been copied with its outputs.
            sources = notebook.sources_with_outputs();
            planned = self.plan(&sources.text);
        }
        if is_no_match(&planned) {
            // The text may have been copied from the JSON, as a command shows it.
            let edited = self.edit_text(document);
            if !is_no_match(&edited) {
                return edited;
            }
        }
        let (plan, mut excerpt) = planned?;
        let rewritten = notebook.rewrite(&sources, &plan.splices)?;
        if rewritten.cell_count != notebook.cell_count() {
            let cells = counted(rewritten.cell_count, "cell");
            excerpt += &format!("\nThe notebook now has {cells}, and those below the change have new numbers.");
        }
        Ok(EditedFile { plan, excerpt, bytes: document.apply(&rewritten.splices)? })
    }

    /// Matches each replacement against the result of the one before.
    ///
    /// The splices of the returned plan can be counted but not applied, because each belongs to another text.
    pub fn edit_in_turn(&self, document: &Document<'_>, bytes: &[u8]) -> Result<EditedFile<'a>> {
        let limits = self.context.limits;
        // A notebook can only be parsed whole.
        let is_notebook = is_notebook_name(&self.target.real) && !self.options.verbatim;
        let mut pieces = PieceTable::new(bytes, document.format(), if is_notebook { &[] } else { self.replacements });
        let mut combined = ReplacementPlan { splices: Vec::new(), matchers: Vec::new() };
        for (index, replacements) in self.replacements.chunks(1).enumerate() {
            let editor = Editor { replacements, ..*self };
            let edits = editor
                .edit_pieces(&pieces, index)
                .map_err(|error| error.within(format!("Edit {}/{}", index + 1, self.replacements.len())))?;
            for RegionEdit { region, plan, bytes } in edits {
                combined.splices.extend(plan.splices.into_iter().map(|splice| Splice { text: "".into(), ..splice }));
                combined.matchers.extend(plan.matchers);
                pieces.replace(region, bytes);
            }
            if combined.splices.len() > limits.max_replacements {
                let cause = format!("That is more than {} replacements", limits.max_replacements);
                return Err(Error::new(ErrorCode::TooLarge, cause, "Split the edits over several calls"));
            }
        }
        let bytes = pieces.into_bytes();
        let excerpt = LineDiff::new(document.text(), Document::with_format(&bytes, document.format()).text()).excerpt();
        Ok(EditedFile { plan: combined, excerpt, bytes })
    }

    /// Makes this editor's only replacement. `index` is its position in the list that `pieces` was made for.
    fn edit_pieces(&self, pieces: &PieceTable, index: usize) -> Result<Vec<RegionEdit<'a>>> {
        // If the regions fail, the whole file is tried, so that an error has the right line numbers.
        match pieces.regions_for(index).and_then(|regions| self.edit_regions(pieces, regions)) {
            Some(edits) => Ok(edits),
            None => Ok(vec![self.edit_region(pieces, pieces.whole())?]),
        }
    }

    /// Edits only these regions. Returns `None` if that might give another result than editing the whole file.
    fn edit_regions(&self, pieces: &PieceTable, regions: Vec<Region>) -> Option<Vec<RegionEdit<'a>>> {
        let replacement = &self.replacements[0];
        let old = with_line_feeds(replacement.old);
        let has_exact_match =
            |region: &Region| Document::with_format(&pieces.bytes(region), pieces.format()).text().contains(&*old);
        let (exact, others): (Vec<_>, Vec<_>) = regions.into_iter().partition(has_exact_match);
        let may_be_several = replacement.replaces_all && !exact.is_empty();
        let mut edits = Vec::new();
        let mut size = pieces.size();
        for region in if exact.is_empty() { others } else { exact } {
            let old_size = pieces.size_of(&region);
            match self.edit_region(pieces, region) {
                Err(error) if error.code == ErrorCode::NoMatch => continue,
                Err(_) => return None,
                Ok(edit) => edits.push(edit),
            }
            size = size - old_size + edits.last()?.bytes.len();
            if size > self.context.limits.max_edit_bytes || (edits.len() > 1 && !may_be_several) {
                return None;
            }
        }
        if edits.is_empty() { None } else { Some(edits) }
    }

    fn edit_region(&self, pieces: &PieceTable, region: Region) -> Result<RegionEdit<'a>> {
        let EditedFile { plan, bytes, .. } =
            self.edit(&Document::with_format(&pieces.bytes(&region), pieces.format()))?;
        Ok(RegionEdit { region, plan, bytes })
    }

    fn edit_text(&self, document: &Document<'_>) -> Result<EditedFile<'a>> {
        let (plan, excerpt) = self.plan(document.text())?;
        let bytes = document.apply(&plan.splices)?;
        Ok(EditedFile { plan, excerpt, bytes })
    }

    /// Finds the replacements in `text`. Returns the plan, and the excerpt for the model.
    fn plan(&self, text: &str) -> Result<(ReplacementPlan<'a>, String)> {
        let plan =
            ReplacementPlanner::new(text, self.replacements, self.target, self.options.matchers(), self.context.limits)
                .plan(self.context.cancel)?;
        let edited = apply_splices(text, &plan.splices);
        let change = LineDiff::new(text, &edited);
        placeholder::ensure_none(&change, text)?;
        let has_short_indentation =
            plan.splices.iter().take(MAX_CHECKED_SPLICES).any(|splice| starts_inside_indentation(text, splice));
        let warning = if has_short_indentation {
            "\n`old_string` had less indentation than the file: check the depth of the lines above."
        } else {
            ""
        };
        Ok((plan, change.excerpt() + &self.context.messages.rewrite(warning)))
    }
}

/// Whether a splice of several lines starts in the middle of a line's indentation.
///
/// Such a match is exact, but the model may think that the line is less indented than it is.
fn starts_inside_indentation(text: &str, splice: &Splice<'_>) -> bool {
    let start = splice.range.start;
    let before = text[..start].trim_end_matches([' ', '\t']);
    let is_between_blanks = before.len() < start && text[start..].starts_with([' ', '\t']);
    is_between_blanks
        && before.ends_with('\n')
        && (splice.text.contains('\n') || text[splice.range.clone()].contains('\n'))
}
