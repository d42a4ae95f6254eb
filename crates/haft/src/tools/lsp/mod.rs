//! The `lsp` tool: code navigation, diagnostics and renames, through a language server.

mod diagnostics;
mod operations;
mod rename;
mod results;

use haft_base::{Error, ErrorCode, Result, listed};
use haft_edit::Target;
use haft_fs::EntryKind;
use haft_lsp::{LanguageClient, Relation, ServerConfig, ServerSet, SymbolLocator};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::diagnostics::CodeDiagnostic;
use self::results::CodeLocation;
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};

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
    servers: Option<ServerSet>,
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
    locations: Vec<CodeLocation>,
    /// Whether the server gave more than `limits.lspResults`.
    truncated: bool,
    /// In Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    hover: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnostics: Option<Vec<CodeDiagnostic>>,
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
    const ORDER: CallOrder = CallOrder::Reads;
    const HAS_PREVIEW: bool = true;
    const SHORTHAND: Option<(&'static str, &'static str)> = Some(("servers", "auto"));
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        let files = match &options.servers {
            Some(servers @ ServerSet::ByExtension(_)) => format!(" about {} files", listed(servers.extensions())),
            _ => String::new(),
        };
        format!(
            "Ask a language server{files}. Name a place by `line` and `symbol`. rename changes every file that uses the symbol."
        )
    }

    fn activity(input: &Input) -> String {
        let candidates = [&input.symbol, &input.query, &input.file_path];
        let subject = candidates.into_iter().flatten().find(|text| !text.is_empty());
        let verb = if input.operation == Operation::Rename { "Renaming" } else { "Looking up" };
        format!("{verb} {}", subject.map_or("code", String::as_str))
    }

    fn is_read_only(input: &Input) -> bool {
        input.operation != Operation::Rename
    }

    fn is_default(workspace: &Workspace) -> bool {
        workspace.language.servers.as_ref().is_some_and(|servers| !servers.extensions().is_empty())
    }

    fn configure_workspace(options: &Options, workspace: &mut Workspace) {
        workspace.language.servers = options.servers.clone();
        workspace.language.checks_edits = options.checks_edits != Some(false) && workspace.is_local();
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if !context.workspace.is_local() {
            let cause = "Language servers work only where the files and the commands are on the application's machine";
            return Err(Error::new(ErrorCode::Unavailable, cause, "Use `grep` and `read`"));
        }
        let Some(servers) = &options.servers else {
            let next = "Use `grep`, and tell the user, who can set the lsp option's servers, to 'auto' for instance";
            let error = Error::new(ErrorCode::Unavailable, "No language server is set up", next);
            return Err(error.with_reason("lsp-not-configured"));
        };
        let language = context.language();
        let locator = SymbolLocator { line: input.line, character: input.character, symbol: input.symbol.as_deref() };
        let call = LspCall { context, client: language.client(servers), input: &input, locator };
        if options.raw
            && let Some(request) = call.as_raw_request()
        {
            return call.raw(request);
        }
        match input.operation {
            Operation::GoToDefinition => call.related(Relation::Definition, "No definition was found."),
            Operation::FindReferences => call.related(Relation::References, "No reference was found."),
            Operation::GoToImplementation => call.related(Relation::Implementation, "No implementation was found."),
            Operation::PrepareCallHierarchy => call.related(Relation::Callable, "There is no function there."),
            Operation::IncomingCalls => call.related(Relation::Callers, "No call of it was found."),
            Operation::OutgoingCalls => call.related(Relation::Callees, "No call from it was found."),
            Operation::Hover => call.hover(),
            Operation::DocumentSymbol => call.document_symbols(),
            Operation::WorkspaceSymbol => call.workspace_symbols(),
            Operation::Diagnostics => call.diagnostics(),
            Operation::Rename => call.rename(),
        }
    }
}

/// One call of the tool. Each operation is a method of it.
struct LspCall<'a> {
    context: &'a ToolContext<'a>,
    client: LanguageClient<'a>,
    input: &'a Input,
    /// The place that the input names.
    locator: SymbolLocator<'a>,
}

impl LspCall<'_> {
    /// The readable file that `file_path` names.
    fn file(&self) -> Result<Target> {
        let (file, metadata) = self.context.paths().locate_readable(required("file_path", &self.input.file_path)?)?;
        if metadata.kind != EntryKind::File {
            return Err(metadata.kind.not_a_file_error(&file.shown));
        }
        Ok(file)
    }

    fn server_and_file(&self) -> Result<(ServerConfig, Target)> {
        let file = self.file()?;
        Ok((self.client.server_for(&file.real)?, file))
    }
}

/// The value of an input field that this operation needs. An empty string counts as missing.
fn required<'a>(field: &str, value: &'a Option<String>) -> Result<&'a str> {
    match value.as_deref() {
        None | Some("") => Err(Error::invalid_input(format!("`{field}` is missing"), "This operation needs it")),
        Some(value) => Ok(value),
    }
}
