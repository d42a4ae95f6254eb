//! `write`: creates a file, or replaces all of its content.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::if_reads_required;
use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ChangePipeline, ChangeReport, ToolContext, Workspace};
use haft_base::text::Document;
use haft_base::{Result, byte_size};
use haft_edit::diff::LineDiff;
use haft_edit::replace::with_line_feeds;
use haft_edit::{FileAction, placeholder};

pub struct Write;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    file_path: String,
    /// The whole content, with nothing left out.
    content: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    path: String,
    created: bool,
    /// The size of the file, in its own encoding.
    bytes_written: usize,
    /// In git's format.
    diff: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Refuses to make a larger file.
    max_file_bytes: Option<u64>,
}

impl Tool for Write {
    const NAME: &'static str = "write";
    const LABEL: &'static str = "Write file";
    const ORDER: CallOrder = CallOrder::Changes;
    const EFFECT: Effect = Effect::Idempotent;
    const CLIENT_OPTIONS: &[&str] = &["maxFileBytes"];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, workspace: &Workspace) -> String {
        let rule = if_reads_required(workspace, " Read all of an existing file first.");
        format!("Create a file, with its folders, or replace all of its content.{rule} To change a part, use `edit`.")
    }

    fn activity(input: &Input) -> String {
        format!("Writing {}", input.file_path)
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let target = context.paths().locate_writable(&input.file_path)?;
        let mut pipeline = ChangePipeline::begin(context, &[&target])?;
        let is_readable = context.policy.can_read(&target.real);
        let before = pipeline.content(&target).filter(|_| is_readable).cloned();
        let bytes_written = pipeline.write(&target, &input.content)?;
        target.ensure_size(bytes_written, options.max_file_bytes)?;
        if let Some(document) = before.as_ref().and_then(|before| Document::decode(before.bytes())) {
            let content = with_line_feeds(&input.content);
            placeholder::ensure_none(&LineDiff::new(document.text(), &content), document.text())?;
        }
        let is_verbatim = pipeline.content(&target).is_some_and(|after| after.bytes() == input.content.as_bytes());
        let ChangeReport { summary, notes } = pipeline.finish()?;

        let path = target.shown;
        let size = byte_size(bytes_written as u64);
        let format_note = if is_verbatim {
            ""
        } else {
            " It keeps its own encoding, BOM and line endings; to change those, delete it first."
        };
        let action = summary.files.first().map(|file| file.action);
        let text = match action {
            Some(FileAction::Add) => format!("Created {path} ({size}).{notes}"),
            None if is_readable => format!("{path} already has this content.{format_note}"),
            _ => format!("Replaced {path} ({size}).{format_note}{notes}"),
        };
        Ok(Output::new(
            text,
            Data { path, created: action == Some(FileAction::Add), bytes_written, diff: summary.diff },
        ))
    }
}
