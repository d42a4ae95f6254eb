//! `grep`: searches the content of files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search_results::{ensure_fits, glob_advice, json_size, page_size, report_notes, unreadable_paths};
use super::wording::{Rows, one_line};
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, FileSelection, ToolContext, Workspace};
use haft_base::{Result, counted, quoted};
use haft_fs::EntryKind;
use haft_search::grep::{self, Context, Line, Pattern, Quota};
use haft_search::{Report, Walk};

/// The JSON around a line or a count: its braces, its keys and a number.
const ITEM_OVERHEAD_BYTES: usize = 28;

pub struct Grep;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// A regex in ripgrep's syntax.
    pattern: String,
    /// File or folder to search. Default: the working folder.
    path: Option<String>,
    /// Only files that match, such as `*.{ts,tsx}`; `!` in front excludes.
    glob: Option<String>,
    /// Only this ripgrep file type, such as ts, py or rust.
    r#type: Option<String>,
    /// Default: files_with_matches, or content for one file or with context.
    output_mode: Option<OutputMode>,
    ignore_case: Option<bool>,
    /// Take `pattern` as plain text.
    literal: Option<bool>,
    /// Let a match span lines; `.` then matches line breaks.
    multiline: Option<bool>,
    /// Lines to show around each match.
    #[schemars(range(max = 10_000))]
    context: Option<usize>,
    /// Lines before each match.
    #[schemars(range(max = 10_000))]
    before: Option<usize>,
    /// Lines after each match.
    #[schemars(range(max = 10_000))]
    after: Option<usize>,
    /// Most results to give; 0 for all.
    head_limit: Option<usize>,
    /// Results to skip.
    offset: Option<usize>,
    /// Also search what .gitignore excludes.
    include_ignored: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum OutputMode {
    FilesWithMatches,
    Content,
    Count,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Data {
    /// For `files_with_matches`: newest first. Also given for a `path` that is one file, with no `output_mode`.
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<String>>,
    /// For `content`: by path and line. A long line is cut to a window around its match.
    #[serde(skip_serializing_if = "Option::is_none")]
    matches: Option<Vec<FoundLine>>,
    /// For `content` with context: the lines around the matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Vec<FoundLine>>,
    /// For `count`: by path.
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Vec<MatchCount>>,
    /// Whether `head_limit` left results out.
    truncated: bool,
    /// Some of the files and folders that could not be read, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable: Option<Vec<String>>,
    /// Why nothing was searched, if `glob` or `type` fits no file.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct FoundLine {
    path: String,
    line: u64,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct MatchCount {
    path: String,
    count: usize,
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
    /// Whether a call that does not say takes `pattern` as plain text. Default: `false`.
    #[serde(default)]
    literal: bool,
    /// Whether commas and spaces in `glob` always separate globs. Default: `false`, only where it fits no file as one.
    #[serde(default)]
    glob_list: bool,
    /// For a call that gives no `output_mode`.
    output_mode: Option<OutputMode>,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const LABEL: &'static str = "Search";
    const ORDER: CallOrder = CallOrder::Reads;
    const ALIASES: &'static [(&'static str, Option<&'static str>)] = &[
        ("-i", Some("ignore_case")),
        ("-A", Some("after")),
        ("-B", Some("before")),
        ("-C", Some("context")),
        ("-n", None),
    ];
    const CLIENT_OPTIONS: &[&str] =
        &["globList", "includeIgnored", "literal", "outputMode", "skipFolders", "skipHidden"];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        format!(
            "Search the content of files. Gives the files that match (newest first), the lines as path:line:text, or \
             counts; {} results by default. Hidden files are {}searched; {}binary ones are not.",
            workspace.limits().grep_results,
            if options.skip_hidden { "not " } else { "" },
            if options.include_ignored { "" } else { "ignored and " }
        )
    }

    fn activity(input: &Input) -> String {
        format!("Searching for {}", input.pattern)
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let selection = FileSelection {
            path: input.path.as_deref(),
            glob: input.glob.as_deref(),
            file_type: input.r#type.as_deref(),
            includes_ignored: input.include_ignored.unwrap_or(options.include_ignored),
            skipped_folders: &options.skip_folders,
            skips_hidden: options.skip_hidden,
            follows_links: true,
            is_glob_list: options.glob_list,
            enters_matching_folders: true,
        };
        let pattern = Pattern {
            source: &input.pattern,
            ignores_case: input.ignore_case.unwrap_or_default(),
            is_literal: input.literal.unwrap_or(options.literal),
            is_multiline: input.multiline.unwrap_or_default(),
        };
        let lines_beside = |lines: Option<usize>| lines.or(input.context).unwrap_or_default();
        let request = GrepRequest {
            context,
            selection: &selection,
            pattern,
            mode: input.output_mode.or(options.output_mode),
            context_lines: Context { before: lines_beside(input.before), after: lines_beside(input.after) },
            offset: input.offset.unwrap_or_default(),
            limit: page_size(input.head_limit.unwrap_or(context.limits.grep_results), context.limits),
        };
        let (outcome, report) =
            context.searcher().search_with_glob_fallback(&selection, |walk| request.search(walk))?;
        let page = match &outcome.results {
            SearchResults::Files(files) => request.files_page(files)?,
            SearchResults::Counts(counts) => request.counts_page(counts)?,
            SearchResults::Lines(files) => request.lines_page(files)?,
        };
        Ok(request.output(page, &outcome, &report))
    }
}

/// A search, and the part of its results that is wanted.
struct GrepRequest<'a> {
    context: &'a ToolContext<'a>,
    selection: &'a FileSelection<'a>,
    pattern: Pattern<'a>,
    mode: Option<OutputMode>,
    context_lines: Context,
    offset: usize,
    limit: usize,
}

struct SearchOutcome {
    results: SearchResults,
    /// Whether the pattern is no valid ripgrep regex, and was read in JavaScript's syntax.
    is_read_as_javascript: bool,
}

enum SearchResults {
    Files(Vec<PathBuf>),
    Counts(Vec<(PathBuf, usize)>),
    Lines(BTreeMap<OsString, Vec<Line>>),
}

/// The wanted results, for the model and for the program.
struct ResultPage<'a> {
    rows: Rows<'a>,
    data: Data,
    /// How many results the search found, including those before `offset`.
    found: usize,
    /// That number in words.
    total: String,
}

impl<'a> GrepRequest<'a> {
    fn search(&self, walk: &Walk<'_>) -> Result<(SearchOutcome, Report)> {
        let limits = self.context.limits;
        let search = grep::Grep::new(walk, &self.pattern, limits)?;
        // If `path` is one file, its name alone would tell the model next to nothing.
        let wants_lines = !self.context_lines.is_none() || walk.scope.root_kind == EntryKind::File;
        let implied = if wants_lines { OutputMode::Content } else { OutputMode::FilesWithMatches };
        // One more than is shown tells whether there are more.
        let wanted = self.end().saturating_add(1);
        let (files, results, omissions) = match self.mode.unwrap_or(implied) {
            OutputMode::FilesWithMatches => {
                let (files, omissions) = search.files(wanted)?;
                (files.len(), SearchResults::Files(files), omissions)
            }
            OutputMode::Count => {
                let (counts, omissions) = search.counts(wanted)?;
                (counts.len(), SearchResults::Counts(counts), omissions)
            }
            OutputMode::Content => {
                let mut bytes = limits.max_search_result_bytes;
                if self.offset == 0 {
                    // A line takes less than twice its JSON in memory, so more than this could not be returned.
                    bytes = bytes.min(limits.max_search_data_bytes.saturating_mul(2));
                }
                let (files, omissions) = search.lines(self.context_lines, Quota { matches: wanted, bytes })?;
                (files.len(), SearchResults::Lines(files), omissions)
            }
        };
        Ok((
            SearchOutcome { results, is_read_as_javascript: search.is_read_as_javascript() },
            walk.report(omissions, files),
        ))
    }

    fn files_page(&self, found: &[PathBuf]) -> Result<ResultPage<'a>> {
        let files: Vec<_> =
            found.iter().skip(self.offset).take(self.limit).map(|path| self.context.paths().show(path)).collect();
        ensure_fits(files.iter().map(|path| json_size(path)), "file", self.context.limits)?;
        let rows = Rows::new(self.context).fill(files.iter().map(|path| one_line(path)));
        let data = Data { files: Some(files), ..Data::default() };
        Ok(ResultPage { rows, data, found: found.len(), total: self.describe_total(found.len(), "file") })
    }

    fn counts_page(&self, found: &[(PathBuf, usize)]) -> Result<ResultPage<'a>> {
        let counts = found.iter().skip(self.offset).take(self.limit);
        let counts: Vec<_> =
            counts.map(|(path, count)| MatchCount { path: self.context.paths().show(path), count: *count }).collect();
        ensure_fits(
            counts.iter().map(|file| json_size(&file.path) + ITEM_OVERHEAD_BYTES),
            "file",
            self.context.limits,
        )?;
        let rows =
            Rows::new(self.context).fill(counts.iter().map(|file| format!("{}:{}", one_line(&file.path), file.count)));
        let matches = counted(found.iter().map(|(_, count)| count).sum(), "match");
        let files = self.describe_total(found.len(), "file");
        let total = if found.len() > self.end() { files } else { format!("{files} with {matches}") };
        Ok(ResultPage { rows, data: Data { counts: Some(counts), ..Data::default() }, found: found.len(), total })
    }

    fn lines_page(&self, files: &BTreeMap<OsString, Vec<Line>>) -> Result<ResultPage<'a>> {
        let Self { context, context_lines, .. } = *self;
        let files: Vec<_> =
            files.iter().map(|(path, lines)| (Path::new(path), context.paths().show(Path::new(path)), lines)).collect();
        let all = files.iter().flat_map(|(path, shown, lines)| {
            grep::excerpts(lines, context_lines).map(move |lines| Excerpt { path, shown, lines })
        });
        let found = all.clone().count();
        let excerpts: Vec<_> = all.skip(self.offset).take(self.limit).collect();
        let lines = || excerpts.iter().flat_map(|excerpt| excerpt.lines.iter().map(|line| (excerpt.shown, line)));
        let sizes = lines().map(|(path, line)| json_size(path) + json_size(&line.text) + ITEM_OVERHEAD_BYTES);
        ensure_fits(sizes, "line", context.limits)?;

        // The path and the number of the last line of the previous excerpt.
        let mut previous_end = None;
        let rows = Rows::new(context).fill(excerpts.iter().map(|&Excerpt { shown, lines, .. }| {
            let follows_gap = previous_end.is_some_and(|end| end != (shown, lines[0].number - 1));
            previous_end = Some((shown, lines[lines.len() - 1].number));
            let mut printed = Vec::new();
            if follows_gap && !context_lines.is_none() {
                printed.push("--".to_owned());
            }
            let path = one_line(shown);
            for line in lines {
                let separator = if line.is_match { ':' } else { '-' };
                printed.push(format!("{path}{separator}{}{separator}{}", line.number, line.text));
            }
            printed.join("\n")
        }));
        context.reads().record_shown_lines(excerpts[..rows.count].iter().map(|excerpt| excerpt.path));

        let mut matches = Vec::new();
        let mut around = Vec::new();
        for (path, line) in lines() {
            let found = FoundLine { path: path.to_owned(), line: line.number, text: line.text.clone() };
            if line.is_match {
                matches.push(found);
            } else {
                around.push(found);
            }
        }
        let mut data = Data { matches: Some(matches), ..Data::default() };
        if !context_lines.is_none() {
            data.context = Some(around);
        } else if self.mode.is_none() {
            // A program that gave no mode finds `files`, whether or not its `path` turned out to be one file.
            data.files = Some(files.into_iter().map(|(_, shown, _)| shown).collect());
        }
        Ok(ResultPage { rows, data, found, total: self.describe_total(found, "match") })
    }

    /// The index just past the last wanted result.
    fn end(&self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    /// Words for the number of results, such as `3 files`, or `over 100 files` if the search stopped early.
    fn describe_total(&self, found: usize, noun: &str) -> String {
        if found > self.end() { format!("over {}", counted(self.end(), noun)) } else { counted(found, noun) }
    }

    fn output(&self, page: ResultPage<'_>, outcome: &SearchOutcome, report: &Report) -> Output<Data> {
        let ResultPage { rows, data, found, total } = page;
        let mut own_notes = Vec::new();
        if rows.is_clipped {
            own_notes.push("The first result was cut short. Ask for less context, or use `read`.".to_owned());
        }
        let reached = self.offset + rows.count;
        if reached < found {
            let first = self.offset + 1;
            own_notes.push(format!(
                "Showing {first}-{reached} of {total}. Continue with `offset` {reached}, or narrow the search."
            ));
        }
        let hint = report.filter_matched_no_file.then(|| self.why_no_file());
        if found == 0 && hint.is_none() {
            own_notes.extend(self.why_no_match(outcome, report).into_iter().map(str::to_owned));
        }
        let if_empty = match &hint {
            Some(hint) => hint.clone(),
            None if found == 0 => "No matches. Try a wider `pattern` or `path`.".to_owned(),
            None => format!("Nothing is left after `offset` {}: the search found {total}.", self.offset),
        };
        let text = rows.finish(&if_empty, own_notes.into_iter().chain(report_notes(self.context, report, found)));
        let hint = hint.map(|hint| self.context.messages.rewrite(&hint).into_owned());
        Output::new(
            text,
            Data { truncated: self.end() < found, unreadable: unreadable_paths(self.context, report), hint, ..data },
        )
    }

    fn why_no_file(&self) -> String {
        let glob = self.selection.glob.filter(|glob| !glob.is_empty());
        let file_type = self.selection.file_type.filter(|name| !name.is_empty());
        let filters = [
            glob.map(|glob| format!("the glob {}", quoted(glob))),
            file_type.map(|name| format!("the type {}", quoted(name))),
        ];
        let filters = Vec::from_iter(filters.into_iter().flatten()).join(" and ");
        let advice = glob.and_then(glob_advice).unwrap_or("Widen the filter, or look at the files with `ls`.");
        format!("Nothing was searched: no file fits {filters}. {advice}")
    }

    /// The mistakes that may explain an empty answer.
    fn why_no_match(&self, outcome: &SearchOutcome, report: &Report) -> Vec<&'static str> {
        let mut reasons = Vec::new();
        if outcome.is_read_as_javascript {
            reasons.push("`pattern` was read as a regex. Escape ( ) [ ] $ . to match them, or set `literal`.");
        }
        let may_mean_folders = |glob: &str| {
            let name = glob.rsplit('/').next().unwrap_or_default();
            !glob.starts_with('!') && !name.is_empty() && !name.contains('.') && name != "**"
        };
        if report.substituted_globs.is_empty() && self.selection.glob.is_some_and(may_mean_folders) {
            reasons.push("`glob` chose files only. End it with /** to search inside the folders that it fits.");
        }
        reasons
    }
}

/// A match and its context.
#[derive(Clone, Copy)]
struct Excerpt<'a> {
    path: &'a Path,
    shown: &'a str,
    lines: &'a [Line],
}
