//! `glob`: finds files by name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search_results::{ensure_fits, glob_advice, json_size, page_size, report_notes, unreadable_paths};
use super::wording::{Rows, one_line};
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, FileSelection, ToolContext, Workspace};
use haft_base::{Error, Result, counted, listed};
use haft_search::Report;
use haft_search::glob::{NewestFiles, newest};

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
    /// Some of the files and folders that could not be read, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable: Option<Vec<String>>,
    /// Why no file was found, if `pattern` fits only folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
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
    /// Whether names that start with a dot are left out, unless `path` or a glob spells them. Default: `false`.
    #[serde(default)]
    skip_hidden: bool,
}

impl Tool for Glob {
    const NAME: &'static str = "glob";
    const LABEL: &'static str = "Find files";
    const ORDER: CallOrder = CallOrder::Reads;
    const CLIENT_OPTIONS: &[&str] = &["includeIgnored", "skipFolders", "skipHidden"];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        let limit = workspace.limits().glob_results;
        format!(
            "Find files by name pattern, newest first, {limit} by default. {}.",
            match (options.skip_hidden, options.include_ignored) {
                (false, false) => "Hidden files count; ignored ones do not",
                (false, true) => "Hidden files count",
                (true, false) => "Hidden and ignored files do not count",
                (true, true) => "Hidden files do not count",
            }
        )
    }

    fn activity(input: &Input) -> String {
        format!("Finding {}", input.pattern)
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if input.pattern.is_empty() {
            return Err(Error::invalid_input("`pattern` is empty", "Use `*` for all files"));
        }
        let selection = FileSelection {
            path: input.path.as_deref(),
            glob: Some(&input.pattern),
            includes_ignored: input.include_ignored.unwrap_or(options.include_ignored),
            skipped_folders: &options.skip_folders,
            skips_hidden: options.skip_hidden,
            follows_links: true,
            ..FileSelection::default()
        };
        let limit = page_size(input.head_limit.unwrap_or(context.limits.glob_results), context.limits);
        let ((files, total), report) = context.searcher().search_with_glob_fallback(&selection, |walk| {
            let NewestFiles { files, total, omissions } = newest(walk, limit)?;
            Ok(((files, total), walk.report(omissions, total)))
        })?;
        let files: Vec<_> = files.iter().map(|path| context.paths().show(path)).collect();
        ensure_fits(files.iter().map(|path| json_size(path)), "file", context.limits)?;

        let rows = Rows::new(context).fill(files.iter().map(|path| one_line(path)));
        let more = (rows.count < total).then(|| {
            let or_raise = if rows.count == files.len() { ", or raise `head_limit`" } else { "" };
            format!("The newest {} of {total} files. Narrow `pattern` or `path`{or_raise}.", rows.count)
        });
        let hint = only_folders_hint(context, &report);
        let advice = glob_advice(&input.pattern).filter(|_| total == 0 && hint.is_none()).map(str::to_owned);
        let no_match = "No file names match. Try a wider `pattern`, or use `grep` for text inside files.";
        let notes = more.into_iter().chain(advice).chain(report_notes(context, &report, total));
        let text = rows.finish(hint.as_deref().unwrap_or(no_match), notes);
        let hint = hint.map(|hint| context.messages.rewrite(&hint).into_owned());
        Ok(Output::new(
            text,
            Data { truncated: files.len() < total, files, unreadable: unreadable_paths(context, &report), hint },
        ))
    }
}

/// The answer for a pattern that fits folders and no file.
fn only_folders_hint(context: &ToolContext<'_>, report: &Report) -> Option<String> {
    let folders = &report.omissions.matching_folders;
    if folders.is_empty() {
        return None;
    }
    Some(format!(
        "`pattern` fits no file, only {}: {}. End it with /** for the files inside, or use `ls`.",
        counted(folders.len(), "folder"),
        listed(folders.iter().map(|folder| one_line(&context.paths().show(folder)) + "/")),
    ))
}
