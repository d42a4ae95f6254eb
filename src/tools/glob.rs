use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::{Rows, omission_notes, one_line};
use crate::base::{Error, Result};
use crate::search::glob::{Newest, newest};
use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Selection, Workspace};

pub struct Glob;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Such as `*.{ts,tsx}` (at any depth) or `src/**/*.rs` (from `path`).
    pattern: String,
    /// Folder to search. Default: the working folder.
    path: Option<String>,
    /// Most files to give; 0 for all.
    head_limit: Option<usize>,
    /// Also search what .gitignore excludes.
    include_ignored: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    /// Newest first.
    files: Vec<String>,
    /// Whether `head_limit` left files out.
    truncated: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Names of folders that are not searched, unless `path` leads into one.
    #[serde(default)]
    skip_folders: Vec<String>,
    /// Whether a call that does not say also searches what .gitignore excludes. Default: `false`.
    #[serde(default)]
    include_ignored: bool,
}

impl Tool for Glob {
    const NAME: &'static str = "glob";
    const LABEL: &'static str = "Find files";
    const ORDER: Order = Order::Reads;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        let limit = workspace.limits().glob_results;
        format!(
            "Find files by name pattern, newest first, {limit} by default. Hidden files count{}.",
            if options.include_ignored { "" } else { "; ignored ones do not" }
        )
    }

    fn activity(input: &Input) -> String {
        format!("Finding {}", input.pattern)
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if input.pattern.is_empty() {
            return Err(Error::invalid_input("`pattern` is empty", "Use `*` for all files"));
        }
        let selection = Selection {
            path: input.path.as_deref(),
            glob: Some(&input.pattern),
            includes_ignored: input.include_ignored.unwrap_or(options.include_ignored),
            skipped_folders: &options.skip_folders,
            ..Selection::default()
        };
        let limit = Some(input.head_limit.unwrap_or(call.limits.glob_results)).filter(|limit| *limit > 0);
        let Newest { files, total, omissions } =
            call.search(&selection, |walk| newest(walk, limit.unwrap_or(usize::MAX)))?;
        let files: Vec<_> = files.iter().map(|path| call.show(path)).collect();

        let rows = Rows::new(call).fill(files.iter().map(|path| one_line(path)));
        let more = (rows.count < total).then(|| {
            let or_raise = if rows.count == files.len() { ", or raise `head_limit`" } else { "" };
            format!("The newest {} of {total} files. Narrow `pattern` or `path`{or_raise}.", rows.count)
        });
        let notes = more.into_iter().chain(omission_notes(call, &omissions, total));
        let text =
            rows.finish("No file names match. Try a wider `pattern`, or use `grep` for text inside files.", notes);
        Ok(Output::new(text, Data { truncated: files.len() < total, files }))
    }
}
