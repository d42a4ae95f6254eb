//! `diff`: compares two files or texts.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::Rows;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::{Document, count_newlines};
use haft_base::{Error, ErrorCode, Result, byte_size, reserve_memory};
use haft_edit::COPIES_OF_CONTENT;
use haft_edit::diff::{DiffSide, write_content_diff};
use haft_fs::Content;

pub struct Diff;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The old side; or the new side, if `old_content` is given.
    file_path: Option<String>,
    /// The new side.
    other_file_path: Option<String>,
    /// The old side, as text.
    old_content: Option<String>,
    /// The new side, as text.
    new_content: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    /// A unified diff, which `git apply` takes; empty if the two sides are the same.
    diff: String,
}

/// Where one side of the comparison comes from.
enum Source {
    File(String),
    Text(String),
}

impl Tool for Diff {
    const NAME: &'static str = "diff";
    const LABEL: &'static str = "Compare";
    const ORDER: CallOrder = CallOrder::Reads;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "Show a unified diff of two files, two texts, or a file and a text. Give exactly two of the fields.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Comparing {}", input.file_path.as_deref().unwrap_or("texts"))
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let (old, new) = sides(input)?;
        let (old_name, old) = load(context, old)?;
        let (new_name, new) = load(context, new)?;
        let _memory = reserve_memory((old.bytes().len() + new.bytes().len()) * COPIES_OF_CONTENT, context.cancel)?;
        // Both sides have one name, that of the file to which the diff applies.
        let name = old_name.as_deref().or(new_name.as_deref()).unwrap_or("text");
        let mut diff = String::new();
        write_content_diff(&mut diff, DiffSide { name, content: Some(&old) }, DiffSide { name, content: Some(&new) });

        let title =
            |sign: &str, name: &Option<String>| format!("{sign} {}", name.as_deref().unwrap_or("provided text"));
        let rows = match diff.splitn(3, '\n').nth(2).filter(|_| diff.starts_with("---")) {
            Some(hunks) => {
                let titles = [title("---", &old_name), title("+++", &new_name)];
                Rows::new(context).fill(titles).fill(hunks.lines().map(|line| line.replace('\u{FEFF}', "")))
            }
            None if diff.starts_with("Files") => {
                Rows::new(context).fill(["The two sides differ in too many lines to show."])
            }
            None if diff.is_empty() => Rows::new(context),
            None => Rows::new(context).fill(["The two sides differ in their bytes."]),
        };
        let mut notes = Vec::new();
        let left_out = count_newlines(diff.as_bytes()) - rows.count;
        if left_out > 0 {
            notes.push(format!("{left_out} more lines are left out. Compare smaller parts."));
        }
        if !diff.is_empty() && has_same_text(&old, &new) {
            notes.push("Only the line endings, the BOM or the encoding differ.".to_owned());
        }
        Ok(Output::new(rows.finish("No differences.", notes), Data { diff }))
    }
}

fn has_same_text(old: &Content, new: &Content) -> bool {
    match (Document::decode(old.bytes()), Document::decode(new.bytes())) {
        (Some(old), Some(new)) => old.text() == new.text(),
        _ => false,
    }
}

/// The old side and the new side.
fn sides(input: Input) -> Result<(Source, Source)> {
    let file = input.file_path.filter(|path| !path.is_empty());
    let other = input.other_file_path.filter(|path| !path.is_empty());
    match (file, other, input.old_content, input.new_content) {
        (Some(old), Some(new), None, None) => Ok((Source::File(old), Source::File(new))),
        (Some(old), None, None, Some(new)) | (None, Some(old), None, Some(new)) => {
            Ok((Source::File(old), Source::Text(new)))
        }
        (Some(new), None, Some(old), None) | (None, Some(new), Some(old), None) => {
            Ok((Source::Text(old), Source::File(new)))
        }
        (None, None, Some(old), Some(new)) => Ok((Source::Text(old), Source::Text(new))),
        _ => Err(Error::invalid_input(
            "A diff needs two sides",
            "Give exactly two of `file_path`, `other_file_path`, `old_content` and `new_content`",
        )),
    }
}

/// The name of a side, if it is a file, and its content.
fn load(context: &ToolContext<'_>, source: Source) -> Result<(Option<String>, Content)> {
    let limit = context.limits.max_edit_bytes;
    let (name, bytes) = match source {
        Source::Text(text) => (None, Some(text.into_bytes()).filter(|bytes| bytes.len() <= limit)),
        Source::File(path) => {
            let (target, metadata) = context.paths().locate_readable(&path)?;
            let (file, size) = context.paths().open_file(&target, metadata.kind)?;
            let bytes = file.read_all(size, limit).map_err(|error| Error::io(&error, &target.shown))?;
            (Some(target.diff_name().to_owned()), bytes)
        }
    };
    let bytes = bytes.ok_or_else(|| {
        let cause =
            format!("{} is over the limit of {}", name.as_deref().unwrap_or("The text"), byte_size(limit as u64));
        Error::new(ErrorCode::TooLarge, cause, "Use the diff command, through `bash`")
    })?;
    Ok((name, Content::File { bytes: Arc::new(bytes), mode: None }))
}
