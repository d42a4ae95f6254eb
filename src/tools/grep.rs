use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::{Rows, omission_notes, one_line};
use crate::base::{Result, counted};
use crate::search::Omissions;
use crate::search::grep::{self, Context, Line, Pattern};
use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Selection, Workspace};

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
    /// Default: files_with_matches, or content if context lines are asked for.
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
    /// For `files_with_matches`: newest first.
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
    /// Whether `glob` may list several, by commas or spaces. Default: `false`.
    #[serde(default)]
    glob_list: bool,
    /// For a call that gives no `output_mode`.
    output_mode: Option<OutputMode>,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const LABEL: &'static str = "Search";
    const ORDER: Order = Order::Reads;
    const ALIASES: &'static [(&'static str, Option<&'static str>)] = &[
        ("-i", Some("ignore_case")),
        ("-A", Some("after")),
        ("-B", Some("before")),
        ("-C", Some("context")),
        ("-n", None),
    ];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        format!(
            "Search the content of files. Gives the files that match (newest first), the lines as path:line:text, or \
             counts; {} results by default. Hidden files are searched; {}binary ones are not.",
            workspace.limits().grep_results,
            if options.include_ignored { "" } else { "ignored and " }
        )
    }

    fn activity(input: &Input) -> String {
        format!("Searching for {}", input.pattern)
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let selection = Selection {
            path: input.path.as_deref(),
            glob: input.glob.as_deref(),
            file_type: input.r#type.as_deref(),
            includes_ignored: input.include_ignored.unwrap_or(options.include_ignored),
            skipped_folders: &options.skip_folders,
            lists_globs: options.glob_list,
        };
        let pattern = Pattern {
            source: &input.pattern,
            ignores_case: input.ignore_case.unwrap_or_default(),
            is_literal: input.literal.unwrap_or_default(),
            is_multiline: input.multiline.unwrap_or_default(),
        };
        let side = |lines: Option<usize>| lines.or(input.context).unwrap_or_default();
        let context = Context { before: side(input.before), after: side(input.after) };
        let limit = Some(input.head_limit.unwrap_or(call.limits.grep_results)).filter(|limit| *limit > 0);
        let page = Paging {
            call,
            offset: input.offset.unwrap_or_default(),
            limit: limit.unwrap_or(usize::MAX),
            pattern: &pattern,
        };
        let implied = if context.is_none() { OutputMode::FilesWithMatches } else { OutputMode::Content };
        call.search(&selection, |walk| {
            let search = grep::Grep::new(walk, &pattern, call.limits)?;
            match input.output_mode.or(options.output_mode).unwrap_or(implied) {
                OutputMode::FilesWithMatches => page.files(&search),
                OutputMode::Content => page.lines(&search, context),
                OutputMode::Count => page.counts(&search),
            }
        })
    }
}

/// Picks the wanted results and words them.
struct Paging<'a> {
    call: &'a Call<'a>,
    pattern: &'a Pattern<'a>,
    offset: usize,
    limit: usize,
}

impl Paging<'_> {
    fn files(&self, search: &grep::Grep<'_>) -> Result<Output<Data>> {
        let (found, omissions) = search.files(self.wanted())?;
        let files: Vec<_> = found.iter().skip(self.offset).take(self.limit).map(|path| self.call.show(path)).collect();
        let rows = Rows::new(self.call).fill(files.iter().map(|path| one_line(path)));
        let text = self.word(rows, found.len(), &self.total(found.len(), "file"), &omissions);
        Ok(Output::new(text, Data { truncated: self.end() < found.len(), files: Some(files), ..Data::default() }))
    }

    fn counts(&self, search: &grep::Grep<'_>) -> Result<Output<Data>> {
        let (found, omissions) = search.counts(self.wanted())?;
        let counts = found.iter().skip(self.offset).take(self.limit);
        let counts: Vec<_> =
            counts.map(|(path, count)| MatchCount { path: self.call.show(path), count: *count }).collect();
        let rows =
            Rows::new(self.call).fill(counts.iter().map(|file| format!("{}:{}", one_line(&file.path), file.count)));
        let matches = counted(found.iter().map(|(_, count)| count).sum(), "match");
        let files = self.total(found.len(), "file");
        let total = if found.len() > self.end() { files } else { format!("{files} with {matches}") };
        let text = self.word(rows, found.len(), &total, &omissions);
        Ok(Output::new(text, Data { truncated: self.end() < found.len(), counts: Some(counts), ..Data::default() }))
    }

    fn lines(&self, search: &grep::Grep<'_>, context: Context) -> Result<Output<Data>> {
        let (files, omissions) = search.lines(context, self.wanted())?;
        let files: Vec<_> = files.into_iter().map(|(path, lines)| (self.call.show(Path::new(&path)), lines)).collect();
        let all = files.iter().flat_map(|(path, lines)| grep::excerpts(lines, context).map(move |lines| (path, lines)));
        let found = all.clone().count();
        let excerpts: Vec<_> = all.skip(self.offset).take(self.limit).collect();

        let mut previous = None;
        let rows = Rows::new(self.call).fill(excerpts.iter().map(|&(path, lines)| {
            let is_apart =
                previous.is_some_and(|previous| previous != (path, lines[0].number - 1)) && !context.is_none();
            previous = Some((path, lines[lines.len() - 1].number));
            let path = one_line(path);
            let row = |line: &Line| {
                format!("{path}{0}{1}{0}{2}", if line.is_match { ':' } else { '-' }, line.number, line.text)
            };
            is_apart.then(|| "--".to_owned()).into_iter().chain(lines.iter().map(row)).collect::<Vec<_>>().join("\n")
        }));
        let text = self.word(rows, found, &self.total(found, "match"), &omissions);

        let (mut matches, mut around) = (Vec::new(), Vec::new());
        for (path, line) in excerpts.iter().flat_map(|(path, lines)| lines.iter().map(move |line| (*path, line))) {
            let found = FoundLine { path: path.clone(), line: line.number, text: line.text.clone() };
            if line.is_match { &mut matches } else { &mut around }.push(found);
        }
        let context = (!context.is_none()).then_some(around);
        Ok(Output::new(
            text,
            Data { truncated: self.end() < found, matches: Some(matches), context, ..Data::default() },
        ))
    }

    fn end(&self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    /// One more than is shown tells whether there are more.
    fn wanted(&self) -> usize {
        self.end().saturating_add(1)
    }

    fn total(&self, found: usize, noun: &str) -> String {
        if found > self.end() { format!("over {}", counted(self.end(), noun)) } else { counted(found, noun) }
    }

    fn word(&self, rows: Rows, found: usize, total: &str, omissions: &Omissions) -> String {
        let reached = self.offset + rows.count;
        let more = (reached < found).then(|| {
            format!(
                "Showing {}-{reached} of {total}. Continue with `offset` {reached}, or narrow the search.",
                self.offset + 1
            )
        });
        let cut =
            rows.is_clipped.then(|| "The first result was cut short. Ask for less context, or use `read`.".to_owned());
        let Pattern { source, is_literal, .. } = self.pattern;
        let line_ends = (found == 0 && !is_literal && source.ends_with('$') && !source.ends_with("\\r?$"))
            .then(|| "Where lines end in CRLF, write \\r?$ for $.".to_owned());
        let if_empty = match found {
            0 => "No matches. Try a wider `pattern` or `path`.".to_owned(),
            _ => format!("Nothing is left after `offset` {}: the search found {total}.", self.offset),
        };
        let notes = [cut, more, line_ends].into_iter().flatten().chain(omission_notes(self.call, omissions, found));
        rows.finish(&if_empty, notes)
    }
}
