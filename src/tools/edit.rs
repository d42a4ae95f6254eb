use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::if_reads_required;
use crate::base::{Error, ErrorCode, Result, counted, listed};
use crate::edit::diff::LineDiff;
use crate::edit::replace::{Matcher, Plan, Planner, Replacement};
use crate::edit::{Target, placeholder};
use crate::media::notebook::Notebook;
use crate::text::{Document, Splice, spliced};
use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Pipeline, Report, Workspace};

pub struct Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    file_path: String,
    /// The text to replace, without line numbers.
    old_string: String,
    new_string: String,
    /// Replace every exact occurrence.
    replace_all: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    path: String,
    replacements: usize,
    /// `exact`, or the loosest tolerance that was needed.
    r#match: Matcher,
    /// The size of the file, in its own encoding.
    bytes_written: usize,
    /// In git's format.
    diff: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// The ways of matching to allow. An exact match is always tried first. Default: all.
    pub(super) matchers: Option<Vec<Matcher>>,
    /// `true` edits a notebook as its JSON text, never as cells. Default: `false`.
    #[serde(default)]
    pub(super) verbatim: bool,
    /// Refuses to make a larger file.
    pub(super) max_file_bytes: Option<u64>,
}

impl Options {
    fn matchers(&self) -> &[Matcher] {
        self.matchers.as_deref().unwrap_or(&Matcher::ALL)
    }

    /// A sentence for a description.
    pub fn tolerance(&self) -> String {
        let overlooked: Vec<_> = self.matchers().iter().filter_map(|matcher| matcher.overlooks()).collect();
        match overlooked[..] {
            [] => "It must match exactly.".to_owned(),
            _ => format!(
                "If nothing matches exactly, one place that differs only in these is used: {}.",
                listed(overlooked)
            ),
        }
    }
}

impl Tool for Edit {
    const NAME: &'static str = "edit";
    const LABEL: &'static str = "Edit file";
    const ORDER: Order = Order::Changes;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        let rule = if_reads_required(workspace, " Read the file first; your own changes need no new read.");
        format!("Replace text in a file. Add nearby lines to make `old_string` unique. {}{rule}", options.tolerance())
    }

    fn activity(input: &Input) -> String {
        format!("Editing {}", input.file_path)
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Input { file_path, old_string, new_string, replace_all } = &input;
        apply(
            call,
            options,
            file_path,
            &[Replacement { old: old_string, new: new_string, all: replace_all.unwrap_or_default() }],
            Sequence::Together,
        )
    }
}

/// What each of several edits is matched against: the file as it is, or the result of the edit before.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Sequence {
    #[default]
    Together,
    InTurn,
}

pub fn apply(
    call: &Call<'_>,
    options: &Options,
    file_path: &str,
    replacements: &[Replacement<'_>],
    sequence: Sequence,
) -> Result<Output<Data>> {
    let target = call.locate_writable(file_path)?;
    let mut pipeline = Pipeline::begin(call, &[&target])?;
    let bytes = pipeline.existing(&target)?;
    let document = Document::decode(&bytes).ok_or_else(|| target.binary())?;
    let editor = Editor { call, target: &target, options, replacements };
    let (plan, excerpt, bytes) = match sequence {
        Sequence::Together => editor.edit(&document)?,
        Sequence::InTurn => editor.edit_in_turn(&document, &bytes)?,
    };
    if plan.matchers.iter().any(|matcher| *matcher != Matcher::Exact) {
        pipeline.ensure_read(&target)?;
    }
    let bytes_written = bytes.len();
    target.ensure_size(bytes_written, options.max_file_bytes)?;
    pipeline.update(&target, bytes)?;
    let Report { summary, notes } = pipeline.finish()?;

    let mut tolerances: Vec<_> = plan.matchers.iter().copied().filter(|matcher| *matcher != Matcher::Exact).collect();
    tolerances.sort();
    tolerances.dedup();
    let how = match tolerances[..] {
        [] => String::new(),
        _ => format!(
            ", matched apart from {} and written in the file's own style",
            listed(tolerances.iter().filter_map(|matcher| matcher.overlooks()))
        ),
    };
    let (path, replacements) = (target.shown.clone(), plan.splices.len());
    let text = match summary.files[..] {
        [] => format!("{path} is unchanged: the new text is what it already has."),
        _ => format!("Edited {path}: {}{how}.{excerpt}{notes}", counted(replacements, "replacement")),
    };
    let r#match = tolerances.pop().unwrap_or(Matcher::Exact);
    Ok(Output::new(text, Data { path, replacements, r#match, bytes_written, diff: summary.diff }))
}

struct Editor<'a> {
    call: &'a Call<'a>,
    target: &'a Target,
    options: &'a Options,
    replacements: &'a [Replacement<'a>],
}

impl<'a> Editor<'a> {
    /// The plan, the changed lines and the file's new bytes.
    fn edit(&self, document: &Document<'_>) -> Result<(Plan<'a>, String, Vec<u8>)> {
        if self.options.verbatim {
            return self.edit_text(document);
        }
        let Some(notebook) = Notebook::parse(&self.target.real, document.text()) else {
            return self.edit_text(document);
        };
        let sources = notebook.sources();
        match self.plan(&sources.text) {
            Ok((plan, excerpt)) => {
                let bytes = document.apply(&notebook.rewrite(&sources, &plan.splices)?)?;
                Ok((plan, excerpt, bytes))
            }
            // The text may have been copied from the JSON, as `grep` shows it.
            Err(error) if error.code == ErrorCode::NoMatch => self
                .edit_text(document)
                .map_err(|other: Error| if other.code == ErrorCode::NoMatch { error } else { other }),
            Err(error) => Err(error),
        }
    }

    /// The plan only counts the splices, which belong to different texts.
    fn edit_in_turn(&self, document: &Document<'_>, bytes: &[u8]) -> Result<(Plan<'a>, String, Vec<u8>)> {
        let (mut whole, mut bytes) = (Plan { splices: Vec::new(), matchers: Vec::new() }, bytes.to_vec());
        for (index, replacements) in self.replacements.chunks(1).enumerate() {
            let edited = Editor { replacements, ..*self }.edit(&Document::with_format(&bytes, document.format()));
            let (plan, _, edited) =
                edited.map_err(|error| error.within(format!("Edit {}/{}", index + 1, self.replacements.len())))?;
            whole.splices.extend(plan.splices.into_iter().map(|splice| Splice { text: "".into(), ..splice }));
            whole.matchers.extend(plan.matchers);
            if whole.splices.len() > self.call.limits.max_replacements {
                let cause = format!("That is more than {} replacements", self.call.limits.max_replacements);
                return Err(Error::new(ErrorCode::TooLarge, cause, "Split the edits over several calls"));
            }
            bytes = edited;
        }
        let excerpt = LineDiff::new(document.text(), Document::with_format(&bytes, document.format()).text()).excerpt();
        Ok((whole, excerpt, bytes))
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
