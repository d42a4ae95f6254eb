use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::Rows;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::text::{Document, count_newlines};
use haft_base::{Error, ErrorCode, Result, byte_size, reserve_memory};
use haft_edit::COPIES_OF_CONTENT;
use haft_edit::diff::{Side, write_content_diff};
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

enum Source {
    File(String),
    Text(String),
}

impl Tool for Diff {
    const NAME: &'static str = "diff";
    const LABEL: &'static str = "Compare";
    const ORDER: Order = Order::Reads;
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

    fn run(call: &Call<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let (old, new) = sides(input)?;
        let ((old_name, old), (new_name, new)) = (load(call, old)?, load(call, new)?);
        let _memory = reserve_memory((old.bytes().len() + new.bytes().len()) * COPIES_OF_CONTENT, call.cancel)?;
        // Both sides have one name, that of the file to which the diff applies.
        let name = old_name.as_deref().or(new_name.as_deref()).unwrap_or("text");
        let mut diff = String::new();
        write_content_diff(&mut diff, Side { name, content: Some(&old) }, Side { name, content: Some(&new) });

        let title =
            |sign: &str, name: &Option<String>| format!("{sign} {}", name.as_deref().unwrap_or("provided text"));
        let rows = match diff.splitn(3, '\n').nth(2).filter(|_| diff.starts_with("---")) {
            Some(hunks) => {
                let titles = [title("---", &old_name), title("+++", &new_name)];
                Rows::new(call).fill(titles).fill(hunks.lines().map(|line| line.replace('\u{FEFF}', "")))
            }
            None if diff.starts_with("Files") => {
                Rows::new(call).fill(["The two sides differ in too many lines to show."])
            }
            None => Rows::new(call).fill((!diff.is_empty()).then_some("The two sides differ in their bytes.")),
        };
        let left = count_newlines(diff.as_bytes()) - rows.count;
        let more = (left > 0).then(|| format!("{left} more lines are left out. Compare smaller parts."));
        let same_text = Document::decode(old.bytes())
            .zip(Document::decode(new.bytes()))
            .is_some_and(|(old, new)| old.text() == new.text());
        let invisible = (same_text && !diff.is_empty())
            .then(|| "Only the line endings, the BOM or the encoding differ.".to_owned());
        Ok(Output::new(rows.finish("No differences.", more.into_iter().chain(invisible)), Data { diff }))
    }
}

fn sides(input: Input) -> Result<(Source, Source)> {
    let [file, other] = [input.file_path, input.other_file_path].map(|path| path.filter(|path| !path.is_empty()));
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

fn load(call: &Call<'_>, source: Source) -> Result<(Option<String>, Content)> {
    let limit = call.limits.max_edit_bytes;
    let (name, bytes) = match source {
        Source::Text(text) => (None, Some(text.into_bytes()).filter(|bytes| bytes.len() <= limit)),
        Source::File(path) => {
            let (target, metadata) = call.locate_readable(&path)?;
            let (file, size) = call.open_file(&target, metadata.kind)?;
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
