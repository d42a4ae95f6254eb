//! `edit`: replaces text in a file. `multi_edit` uses the same code.

mod editor;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::editor::{EditedFile, Editor};
use super::wording::if_reads_required;
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, ChangePipeline, ChangeReport, ToolContext, Workspace};
use haft_base::text::Document;
use haft_base::{Result, counted, listed};
use haft_edit::replace::{Matcher, Replacement};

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

    /// The sentence of the description that says how exact a match must be.
    fn tolerance(&self) -> String {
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
    const ORDER: CallOrder = CallOrder::Changes;
    const CLIENT_OPTIONS: &[&str] = &["matchers", "maxFileBytes", "verbatim"];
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

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Input { file_path, old_string, new_string, replace_all } = &input;
        let replacement =
            Replacement { old: old_string, new: new_string, replaces_all: replace_all.unwrap_or_default() };
        apply(context, options, file_path, &[replacement], Sequence::Together)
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

/// Makes the replacements in one file, all or none, and words the result.
pub fn apply(
    context: &ToolContext<'_>,
    options: &Options,
    file_path: &str,
    replacements: &[Replacement<'_>],
    sequence: Sequence,
) -> Result<Output<Data>> {
    let target = context.paths().locate_writable(file_path)?;
    let mut pipeline = ChangePipeline::begin(context, &[&target])?;
    let bytes = pipeline.bytes_to_edit(&target)?;
    let document = Document::decode(&bytes).ok_or_else(|| target.binary())?;
    let editor = Editor { context, target: &target, options, replacements };
    let EditedFile { plan, excerpt, bytes } = match sequence {
        Sequence::Together => editor.edit(&document)?,
        Sequence::InTurn => editor.edit_in_turn(&document, &bytes)?,
    };
    if plan.matchers.iter().any(|matcher| *matcher != Matcher::Exact) {
        pipeline.ensure_read(&target)?;
    }
    let bytes_written = bytes.len();
    target.ensure_size(bytes_written, options.max_file_bytes)?;
    pipeline.update(&target, bytes)?;
    let ChangeReport { summary, notes } = pipeline.finish()?;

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
    let path = target.shown.clone();
    let replacements = plan.splices.len();
    let text = match summary.files[..] {
        [] => format!("{path} is unchanged: the new text is what it already has."),
        _ => format!("Edited {path}: {}{how}.{excerpt}{notes}", counted(replacements, "replacement")),
    };
    let r#match = tolerances.pop().unwrap_or(Matcher::Exact);
    Ok(Output::new(text, Data { path, replacements, r#match, bytes_written, diff: summary.diff }))
}
