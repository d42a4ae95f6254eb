//! Works out a file's new bytes from replacements: in plain text or in a notebook's cells, together or in turn.

use super::Options;
use crate::workspace::Call;
use haft_base::text::{Document, Splice, spliced};
use haft_base::{Error, ErrorCode, Result, counted};
use haft_edit::diff::LineDiff;
use haft_edit::pieces::{Pieces, Region};
use haft_edit::replace::{Plan, Planner, Replacement, with_line_feeds};
use haft_edit::{Target, placeholder};
use haft_media::notebook::{Notebook, has_heading, is_notebook_name};

pub struct Editor<'a> {
    pub call: &'a Call<'a>,
    pub target: &'a Target,
    pub options: &'a Options,
    pub replacements: &'a [Replacement<'a>],
}

struct RegionEdit<'a> {
    region: Region,
    plan: Plan<'a>,
    bytes: Vec<u8>,
}

fn is_no_match<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.code == ErrorCode::NoMatch)
}

impl<'a> Editor<'a> {
    /// The plan, the changed lines and the file's new bytes.
    pub fn edit(&self, document: &Document<'_>) -> Result<(Plan<'a>, String, Vec<u8>)> {
        if self.options.verbatim {
            return self.edit_text(document);
        }
        let Some(notebook) = Notebook::parse(&self.target.real, document.text()) else {
            return self.edit_text(document);
        };
        let mut sources = notebook.sources();
        let mut planned = self.plan(&sources.text);
        let names_a_cell = |each: &Replacement<'_>| has_heading(each.old) || has_heading(each.new);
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
        Ok((plan, excerpt, document.apply(&rewritten.splices)?))
    }

    /// The plan only counts the splices, which belong to different texts.
    pub fn edit_in_turn(&self, document: &Document<'_>, bytes: &[u8]) -> Result<(Plan<'a>, String, Vec<u8>)> {
        let limits = self.call.limits;
        // A notebook can only be parsed whole.
        let is_notebook = is_notebook_name(&self.target.real) && !self.options.verbatim;
        let mut pieces = Pieces::new(bytes, document.format(), if is_notebook { &[] } else { self.replacements });
        let mut whole = Plan { splices: Vec::new(), matchers: Vec::new() };
        for (index, replacements) in self.replacements.chunks(1).enumerate() {
            let editor = Editor { replacements, ..*self };
            let edits = editor
                .edit_pieces(&pieces, index)
                .map_err(|error| error.within(format!("Edit {}/{}", index + 1, self.replacements.len())))?;
            for RegionEdit { region, plan, bytes } in edits {
                whole.splices.extend(plan.splices.into_iter().map(|splice| Splice { text: "".into(), ..splice }));
                whole.matchers.extend(plan.matchers);
                pieces.replace(region, bytes);
            }
            if whole.splices.len() > limits.max_replacements {
                let cause = format!("That is more than {} replacements", limits.max_replacements);
                return Err(Error::new(ErrorCode::TooLarge, cause, "Split the edits over several calls"));
            }
        }
        let bytes = pieces.into_bytes();
        let excerpt = LineDiff::new(document.text(), Document::with_format(&bytes, document.format()).text()).excerpt();
        Ok((whole, excerpt, bytes))
    }

    /// Makes this editor's one replacement, which is the one at `index` of those that `pieces` was made for.
    fn edit_pieces(&self, pieces: &Pieces, index: usize) -> Result<Vec<RegionEdit<'a>>> {
        // Any error comes from the whole file, so that it has the right line numbers.
        match pieces.regions_for(index).and_then(|regions| self.edit_regions(pieces, regions)) {
            Some(edits) => Ok(edits),
            None => Ok(vec![self.edit_region(pieces, pieces.whole())?]),
        }
    }

    /// `None` unless the regions give just what the whole file would.
    fn edit_regions(&self, pieces: &Pieces, regions: Vec<Region>) -> Option<Vec<RegionEdit<'a>>> {
        let replacement = &self.replacements[0];
        let old = with_line_feeds(replacement.old);
        let has_exact_match =
            |region: &Region| Document::with_format(&pieces.bytes(region), pieces.format()).text().contains(&*old);
        let (exact, others): (Vec<_>, Vec<_>) = regions.into_iter().partition(has_exact_match);
        let may_be_several = replacement.all && !exact.is_empty();
        let mut edits = Vec::new();
        let mut size = pieces.size();
        for region in if exact.is_empty() { others } else { exact } {
            let old_size = pieces.size_of(&region);
            match self.edit_region(pieces, region) {
                Err(error) if error.code == ErrorCode::NoMatch => continue,
                edit => edits.push(edit.ok()?),
            }
            size = size - old_size + edits.last()?.bytes.len();
            if size > self.call.limits.max_edit_bytes || (edits.len() > 1 && !may_be_several) {
                return None;
            }
        }
        (!edits.is_empty()).then_some(edits)
    }

    fn edit_region(&self, pieces: &Pieces, region: Region) -> Result<RegionEdit<'a>> {
        let (plan, _, bytes) = self.edit(&Document::with_format(&pieces.bytes(&region), pieces.format()))?;
        Ok(RegionEdit { region, plan, bytes })
    }

    fn edit_text(&self, document: &Document<'_>) -> Result<(Plan<'a>, String, Vec<u8>)> {
        let (plan, excerpt) = self.plan(document.text())?;
        let bytes = document.apply(&plan.splices)?;
        Ok((plan, excerpt, bytes))
    }

    fn plan(&self, text: &str) -> Result<(Plan<'a>, String)> {
        let plan = Planner::new(text, self.replacements, self.target, self.options.matchers(), self.call.limits)
            .plan(self.call.cancel)?;
        let edited = spliced(text, &plan.splices);
        let change = LineDiff::new(text, &edited);
        placeholder::ensure_none(&change, text)?;
        // The match is exact, but the model may think that the line is less deep than it is.
        let starts_in_indentation = |splice: &Splice<'_>| {
            let before = text[..splice.range.start].trim_end_matches([' ', '\t']);
            let is_inside = before.len() < splice.range.start && text[splice.range.start..].starts_with([' ', '\t']);
            is_inside
                && before.ends_with('\n')
                && (splice.text.contains('\n') || text[splice.range.clone()].contains('\n'))
        };
        let warning = match plan.splices.iter().take(100).any(starts_in_indentation) {
            true => "\n`old_string` had less indentation than the file: check the depth of the lines above.",
            false => "",
        };
        Ok((plan, change.excerpt() + &self.call.voice.say(warning)))
    }
}
