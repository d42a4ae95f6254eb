use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::if_reads_required;
use crate::base::{Result, counted};
use crate::edit::replace::{self, Replacement};
use crate::text::Document;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Pipeline, Report, Workspace};

pub struct Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    file_path: String,
    /// The text to replace, without line numbers.
    old_string: String,
    new_string: String,
    /// Replace every occurrence.
    replace_all: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    path: String,
    replacements: usize,
    r#match: &'static str,
    /// In git's format.
    diff: String,
}

impl Tool for Edit {
    const NAME: &'static str = "edit";
    const LABEL: &'static str = "Edit file";
    const ORDER: Order = Order::Changes;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, workspace: &Workspace) -> String {
        let rule = if_reads_required(workspace, " Read the file first; your own changes need no new read.");
        format!("Replace text in a file. `old_string` must match one place: add nearby lines to make it unique.{rule}")
    }

    fn activity(input: &Input) -> String {
        format!("Editing {}", input.file_path)
    }

    fn run(call: &Call<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let Input { file_path, old_string, new_string, replace_all } = &input;
        apply(call, file_path, &[Replacement { old: old_string, new: new_string, all: replace_all.unwrap_or_default() }])
    }
}

pub fn apply(call: &Call<'_>, file_path: &str, replacements: &[Replacement<'_>]) -> Result<Output<Data>> {
    let target = call.locate_writable(file_path)?;
    let mut pipeline = Pipeline::begin(call, &[&target])?;
    let bytes = pipeline.existing(&target)?;
    let document = Document::decode(&bytes).ok_or_else(|| target.binary())?;
    let splices = replace::plan(document.text(), &target.shown, replacements)?;
    pipeline.update(&target, document.apply(&splices)?)?;
    let Report { summary, notes } = pipeline.finish()?;
    let text = format!("Edited {}: {}.{notes}", target.shown, counted(splices.len(), "replacement"));
    Ok(Output::new(text, Data { path: target.shown, replacements: splices.len(), r#match: "exact", diff: summary.diff }))
}
