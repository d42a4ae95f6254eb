use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::Document;
use haft_base::{Error, Result, counted};

pub struct WordCount;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// A text file.
    file_path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    words: usize,
}

impl Tool for WordCount {
    const NAME: &'static str = "word_count";
    const LABEL: &'static str = "Count words";
    const ORDER: CallOrder = CallOrder::Reads;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "Count the words of a file.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Counting the words of {}", input.file_path)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        let (target, metadata) = context.paths().locate_readable(&input.file_path)?;
        let (file, size) = context.paths().open_file(&target, metadata.kind)?;
        let limit = context.limits.max_edit_bytes;
        let bytes = file.read_all(size, limit).map_err(|error| Error::io(&error, &target.shown))?;
        let bytes = bytes.ok_or_else(|| target.too_large_to_change(limit))?;
        let words = Document::decode(&bytes).ok_or_else(|| target.binary())?.text().split_whitespace().count();
        Ok(Output::new(format!("{} has {}.", target.shown, counted(words, "word")), Data { words }))
    }
}
