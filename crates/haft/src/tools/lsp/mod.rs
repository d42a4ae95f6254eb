mod diagnostics;
mod findings;
mod raw;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::diagnostics::Problem;
use self::findings::{Findings, Location, found_by};
use crate::tool::{Output, Tool};
use crate::workspace::language::ForeignFiles;
use crate::workspace::{Call, Order, Report, Workspace};
use haft_base::{Error, ErrorCode, Result, counted, listed};
use haft_edit::Target;
use haft_fs::Kind;
use haft_lsp::answers::Place;
use haft_lsp::{Aim, Relation, Server, Servers, path_of};

pub struct Lsp;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "LspOperation")]
enum Operation {
    GoToDefinition,
    FindReferences,
    Hover,
    DocumentSymbol,
    WorkspaceSymbol,
    GoToImplementation,
    PrepareCallHierarchy,
    IncomingCalls,
    OutgoingCalls,
    Diagnostics,
    Rename,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    operation: Operation,
    /// Optional for workspace_symbol and diagnostics.
    file_path: Option<String>,
    #[schemars(range(min = 1))]
    line: Option<usize>,
    /// The name, as it stands on that line.
    symbol: Option<String>,
    /// Column from 1, instead of `symbol`.
    #[schemars(range(min = 1))]
    character: Option<usize>,
    /// For workspace_symbol.
    query: Option<String>,
    /// For rename.
    new_name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The server for each extension, such as `.ts`; or `'auto'` for well-known servers that the project has installed, or that are on `PATH`.
    servers: Option<Servers>,
    /// Whether a workspace's tools that change files report the errors that a change introduced. Default: `true`.
    #[serde(rename = "checkEdits")]
    checks_edits: Option<bool>,
    /// Answers with the server's own JSON, for the position exactly as it is given, and with little wait for a silent server. `diagnostics` and `rename` do not change.
    #[serde(default)]
    raw: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Data {
    /// Empty for `hover`, `diagnostics` and `rename`.
    locations: Vec<Location>,
    /// Whether the server gave more than `limits.lspResults`.
    truncated: bool,
    /// In Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    hover: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnostics: Option<Vec<Problem>>,
    /// For `diagnostics` of a project or a folder: how many files were checked.
    #[serde(rename = "checkedFiles", skip_serializing_if = "Option::is_none")]
    checked_files: Option<usize>,
    /// How many were not, although they are not ignored and are of a language that is set up. The text says why.
    #[serde(rename = "uncheckedFiles", skip_serializing_if = "Option::is_none")]
    unchecked_files: Option<usize>,
    /// The files that `rename` changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<String>>,
    /// What `rename` changed, in git's format.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    /// Under the option `raw`: what the server said, but for places under `denyRead`.
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<serde_json::Value>,
}

impl Tool for Lsp {
    const NAME: &'static str = "lsp";
    const LABEL: &'static str = "Ask language server";
    const ORDER: Order = Order::Reads;
    const HAS_PREVIEW: bool = true;
    const SHORTHAND: Option<(&'static str, &'static str)> = Some(("servers", "auto"));
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        let files = match &options.servers {
            Some(servers @ Servers::ByExtension(_)) => format!(" about {} files", listed(servers.extensions())),
            _ => String::new(),
        };
        format!(
            "Ask a language server{files}. Name a place by `line` and `symbol`. rename changes every file that uses the symbol."
        )
    }

    fn activity(input: &Input) -> String {
        let subject =
            [&input.symbol, &input.query, &input.file_path].into_iter().flatten().find(|text| !text.is_empty());
        let verb = if input.operation == Operation::Rename { "Renaming" } else { "Looking up" };
        format!("{verb} {}", subject.map_or("code", String::as_str))
    }

    fn is_read_only(input: &Input) -> bool {
        input.operation != Operation::Rename
    }

    fn is_default(workspace: &Workspace) -> bool {
        workspace.language.servers.as_ref().is_some_and(|servers| !servers.extensions().is_empty())
    }

    fn equip(options: &Options, workspace: &mut Workspace) {
        workspace.language.servers = options.servers.clone();
        workspace.language.checks_edits = options.checks_edits != Some(false) && workspace.is_here();
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if !call.workspace.is_here() {
            let cause = "Language servers work only where the files and the commands are on the application's machine";
            return Err(Error::new(ErrorCode::Unavailable, cause, "Use `grep` and `read`"));
        }
        let servers = options.servers.as_ref().ok_or_else(|| {
            let next = "Use `grep`, and tell the user, who can set the lsp option's servers, to 'auto' for instance";
            Error::new(ErrorCode::Unavailable, "No language server is set up", next)
        })?;
        let aim = Aim { line: input.line, character: input.character, symbol: input.symbol.as_deref() };
        let asking = Asking { call, servers, input: &input, aim };
        if let Some(method) = raw::method_of(input.operation).filter(|_| options.raw) {
            return asking.raw(method);
        }
        match input.operation {
            Operation::GoToDefinition => asking.related(Relation::Definition, "No definition was found."),
            Operation::FindReferences => asking.related(Relation::References, "No reference was found."),
            Operation::GoToImplementation => asking.related(Relation::Implementation, "No implementation was found."),
            Operation::PrepareCallHierarchy => asking.related(Relation::Callable, "There is no function there."),
            Operation::IncomingCalls => asking.related(Relation::Callers, "No call of it was found."),
            Operation::OutgoingCalls => asking.related(Relation::Callees, "No call from it was found."),
            Operation::Hover => asking.hover(),
            Operation::DocumentSymbol => asking.document_symbols(),
            Operation::WorkspaceSymbol => asking.workspace_symbols(),
            Operation::Diagnostics => asking.diagnostics(),
            Operation::Rename => asking.rename(),
        }
    }
}

struct Asking<'a> {
    call: &'a Call<'a>,
    servers: &'a Servers,
    input: &'a Input,
    aim: Aim<'a>,
}

impl Asking<'_> {
    fn related(&self, relation: Relation, if_none: &str) -> Result<Output<Data>> {
        let (server, file) = self.file()?;
        self.call.question(&server, &file, |question| {
            let (mut places, notes) = match relation.looks_at_users() {
                true => self.call.find_users(self.servers, question, &self.aim, relation)?,
                false => (question.related(&self.aim, relation)?, Vec::new()),
            };
            places.sort();
            let mut findings = Findings::of(self.call, question.session, places.len())?;
            findings.notes.extend(notes);
            if relation.looks_at_users() {
                self.drop_foreign(&mut places);
            }
            Ok(findings.places(found_by(question.session, places), if_none))
        })
    }

    fn hover(&self) -> Result<Output<Data>> {
        let (server, file) = self.file()?;
        self.call.question(&server, &file, |question| {
            let text = question.hover(&self.aim)?;
            Findings::of(self.call, question.session, text.len()).map(|findings| findings.hover(text))
        })
    }

    fn document_symbols(&self) -> Result<Output<Data>> {
        let (server, file) = self.file()?;
        self.call.question(&server, &file, |question| {
            let mut places = question.document_symbols()?;
            places.sort();
            let findings = Findings::of(self.call, question.session, places.len())?;
            Ok(findings.places(found_by(question.session, places), "The file declares nothing."))
        })
    }

    fn workspace_symbols(&self) -> Result<Output<Data>> {
        let Self { call, servers, input, .. } = self;
        let query =
            required("query", &input.query).or_else(|error| required("symbol", &input.symbol).or(Err(error)))?;
        let path = input.file_path.as_deref();
        let (entries, folder) = match call.locate_root(path)? {
            (file, Kind::File) => (vec![(call.server_for(servers, &file.real)?, file)], None),
            _ => (call.entry_files(servers, path, query)?, path),
        };
        let (mut findings, mut places, mut failures) = (Findings::new(call), Vec::new(), Vec::new());
        for (server, file) in &entries {
            let found = call.question(server, file, |question| {
                let (mut places, note) = call.find_symbols(servers, question, folder, query)?;
                self.drop_foreign(&mut places);
                let mut own = Findings::of(call, question.session, places.len())?;
                own.notes.extend(note);
                Ok((own, found_by(question.session, places)))
            });
            match found {
                Ok((own, found)) => {
                    findings.notes.extend(own.notes);
                    places.extend(found);
                }
                Err(error) => failures.push(error),
            }
        }
        if failures.len() == entries.len() {
            let cause = "No file here has a language server that is set up and installed";
            return Err(failures.pop().unwrap_or_else(|| {
                Error::new(ErrorCode::Unavailable, cause, "Give a `file_path` to learn why, or use `grep`")
            }));
        }
        call.cancel.check()?;
        findings.notes.extend(failures.iter().map(|error| format!("One language is missing. {}.", error.cause)));
        // Several projects, or servers, can know the same file.
        let mut seen = BTreeSet::new();
        places.retain(|(place, _)| seen.insert(place.clone()));
        places.sort_by_key(|(place, _)| place.symbol.as_ref().is_none_or(|symbol| symbol.name != query));
        Ok(findings.places(places, "No symbol matches."))
    }

    fn drop_foreign(&self, places: &mut Vec<Place>) {
        let foreign = ForeignFiles::new(self.call);
        places.retain(|place| !path_of(&place.uri).is_some_and(|path| foreign.contains(&path)));
    }

    fn rename(&self) -> Result<Output<Data>> {
        let new_name = required("new_name", &self.input.new_name)?;
        if new_name.contains(char::is_whitespace) {
            return Err(Error::invalid_input("`new_name` holds white space", "Give the name alone"));
        }
        let (_, file) = self.file()?;
        let (Report { summary, notes }, places) = self.call.rename_symbol(self.servers, &file, &self.aim, new_name)?;
        let files: Vec<_> = summary.files.into_iter().map(|file| file.path).collect();
        let text = match files.len() {
            0 => "Nothing changed: that is its name already.".to_owned(),
            count => format!(
                "Renamed {} in {}: {}.{notes}",
                counted(places, "place"),
                counted(count, "file"),
                listed(&files)
            ),
        };
        Ok(Output::new(text, Data { files: Some(files), diff: Some(summary.diff), ..Data::default() }))
    }

    fn file(&self) -> Result<(Server, Target)> {
        let (file, metadata) = self.call.locate_readable(required("file_path", &self.input.file_path)?)?;
        if metadata.kind != Kind::File {
            return Err(metadata.kind.is_no_file(&file.shown));
        }
        Ok((self.call.server_for(self.servers, &file.real)?, file))
    }
}

fn required<'a>(field: &str, value: &'a Option<String>) -> Result<&'a str> {
    let missing = || Error::invalid_input(format!("`{field}` is missing"), "This operation needs it");
    value.as_deref().filter(|value| !value.is_empty()).ok_or_else(missing)
}
