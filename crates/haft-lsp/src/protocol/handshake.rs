//! What the client and a server tell each other at the start.

use std::path::Path;

use gen_lsp_types as lsp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answers::SYMBOL_KINDS;
use super::requests::{Request, TSSERVER_COMMAND};
use super::{lenient, path_to_url};
use crate::{ServerConfig, ServerKind};

/// What the client needs to know from the result of `initialize`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ServerTraits {
    pub kind: ServerKind,
    /// Whether the server answers `textDocument/diagnostic`.
    pub has_pull_diagnostics: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InitializeResult {
    #[serde(deserialize_with = "lenient::or_none")]
    capabilities: Option<Capabilities>,
    #[serde(deserialize_with = "lenient::or_none")]
    server_info: Option<ServerInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Capabilities {
    #[serde(deserialize_with = "lenient::or_none")]
    execute_command_provider: Option<CommandProvider>,
    diagnostic_provider: Value,
}

#[derive(Deserialize)]
struct CommandProvider {
    commands: Value,
}

#[derive(Deserialize)]
struct ServerInfo {
    name: String,
}

impl ServerTraits {
    /// The server's own answer decides its kind, because it may be started through a script of any name.
    pub fn from_initialize_result(result: &Value) -> Self {
        let result: InitializeResult = lenient::read(result).unwrap_or_default();
        let capabilities = result.capabilities.unwrap_or_default();
        let commands = capabilities.execute_command_provider.map_or(Value::Null, |provider| provider.commands);
        let kind = if lenient::items(&commands).iter().any(|command| command == TSSERVER_COMMAND) {
            ServerKind::Tsserver
        } else {
            result.server_info.map_or(ServerKind::Other, |info| ServerKind::from_name(&info.name))
        };
        Self { kind, has_pull_diagnostics: capabilities.diagnostic_provider.is_object() }
    }
}

pub(crate) fn workspace_folders(root: &Path) -> Vec<lsp::WorkspaceFolder> {
    let name = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    vec![lsp::WorkspaceFolder { uri: path_to_url(root), name }]
}

#[expect(deprecated, reason = "some servers still read only `rootUri`")]
pub(crate) fn initialize(root: &Path, server: &ServerConfig) -> Request {
    Request::new::<lsp::InitializeRequest>(lsp::InitializeParams {
        // A server exits when it cannot see this process, and from the sandbox it cannot.
        process_id: None,
        client_info: Some(lsp::ClientInfo { name: "haft".into(), version: Some(env!("CARGO_PKG_VERSION").into()) }),
        root_uri: Some(path_to_url(root)),
        workspace_folders_initialize_params: lsp::WorkspaceFoldersInitializeParams {
            workspace_folders: Some(workspace_folders(root).into()),
        },
        initialization_options: Some(initialization_options(server)),
        capabilities: client_capabilities(),
        ..Default::default()
    })
}

fn client_capabilities() -> lsp::ClientCapabilities {
    // Without this list a server uses only the kinds of the protocol's first version, and calls a struct a class.
    let symbol_kinds =
        lsp::ClientSymbolKindOptions { value_set: Some(SYMBOL_KINDS.iter().map(|(kind, _)| *kind).collect()) };
    let workspace = lsp::WorkspaceClientCapabilities {
        configuration: Some(true),
        workspace_folders: Some(true),
        did_change_watched_files: Some(lsp::DidChangeWatchedFilesClientCapabilities {
            dynamic_registration: Some(true),
            relative_pattern_support: Some(true),
        }),
        symbol: Some(lsp::WorkspaceSymbolClientCapabilities {
            symbol_kind: Some(symbol_kinds.clone()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let text_document = lsp::TextDocumentClientCapabilities {
        synchronization: Some(Default::default()),
        call_hierarchy: Some(Default::default()),
        definition: Some(lsp::DefinitionClientCapabilities { link_support: Some(true), ..Default::default() }),
        diagnostic: Some(Default::default()),
        document_symbol: Some(lsp::DocumentSymbolClientCapabilities {
            hierarchical_document_symbol_support: Some(true),
            symbol_kind: Some(symbol_kinds),
            ..Default::default()
        }),
        hover: Some(lsp::HoverClientCapabilities {
            content_format: Some(vec![lsp::MarkupKind::Markdown, lsp::MarkupKind::PlainText]),
            ..Default::default()
        }),
        implementation: Some(lsp::ImplementationClientCapabilities { link_support: Some(true), ..Default::default() }),
        publish_diagnostics: Some(lsp::PublishDiagnosticsClientCapabilities {
            version_support: Some(true),
            ..Default::default()
        }),
        references: Some(Default::default()),
        rename: Some(Default::default()),
        ..Default::default()
    };
    lsp::ClientCapabilities {
        workspace: Some(workspace),
        text_document: Some(text_document),
        window: Some(lsp::WindowClientCapabilities { work_done_progress: Some(true), ..Default::default() }),
        experimental: Some(json!({ "serverStatusNotification": true })),
        ..Default::default()
    }
}

fn initialization_options(server: &ServerConfig) -> Value {
    let mut options = Value::Null;
    let mut words = server.args.iter().chain([&server.command]);
    if words.any(|word| word.contains("typescript-language-server")) {
        // By default it answers from the one open file while the project loads, and learns of changes late.
        options = json!({
            "tsserver": { "useSyntaxServer": "never", "useClientFileWatcher": true },
            "disableAutomaticTypingAcquisition": true,
        });
    }
    if let Some(given) = &server.initialization_options {
        merge_json(&mut options, given);
    }
    options
}

/// The user's settings for a server, over the defaults for its kind.
pub(crate) fn settings(server: &ServerConfig, kind: ServerKind) -> Value {
    let mut settings = kind.default_settings();
    if let Some(given) = &server.settings {
        merge_json(&mut settings, given);
    }
    settings
}

/// Merges objects key by key. Any other value of `given` replaces that of `base`.
fn merge_json(base: &mut Value, given: &Value) {
    match (base, given) {
        (Value::Object(base), Value::Object(given)) => {
            for (key, value) in given {
                merge_json(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, given) => *base = given.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::path_to_uri;

    #[test]
    fn a_server_is_told_the_folder_and_what_the_client_can_do() {
        let root = std::env::temp_dir().join("shop");
        let kinds = json!({ "valueSet": (1..=26).collect::<Vec<_>>() });
        let expected = json!({
            "processId": null,
            "clientInfo": { "name": "haft", "version": env!("CARGO_PKG_VERSION") },
            "rootUri": path_to_uri(&root),
            "workspaceFolders": [{ "uri": path_to_uri(&root), "name": "shop" }],
            "initializationOptions": null,
            "capabilities": {
                "workspace": {
                    "configuration": true,
                    "workspaceFolders": true,
                    "didChangeWatchedFiles": { "dynamicRegistration": true, "relativePatternSupport": true },
                    "symbol": { "symbolKind": kinds },
                },
                "textDocument": {
                    "synchronization": {},
                    "callHierarchy": {},
                    "definition": { "linkSupport": true },
                    "diagnostic": {},
                    "documentSymbol": { "hierarchicalDocumentSymbolSupport": true, "symbolKind": kinds },
                    "hover": { "contentFormat": ["markdown", "plaintext"] },
                    "implementation": { "linkSupport": true },
                    "publishDiagnostics": { "versionSupport": true },
                    "references": {},
                    "rename": {},
                },
                "window": { "workDoneProgress": true },
                "experimental": { "serverStatusNotification": true },
            },
        });
        assert_eq!(initialize(&root, &ServerConfig::from_command_line("gopls")).params, expected);
    }

    #[test]
    fn the_users_options_are_merged_over_the_defaults() {
        let mut server = ServerConfig::from_command_line("npx typescript-language-server --stdio");
        server.initialization_options = Some(json!({ "tsserver": { "useSyntaxServer": "auto" }, "locale": "de" }));
        let expected = json!({
            "tsserver": { "useSyntaxServer": "auto", "useClientFileWatcher": true },
            "disableAutomaticTypingAcquisition": true,
            "locale": "de",
        });
        assert_eq!(initialization_options(&server), expected);
    }

    #[test]
    fn a_server_is_recognised_even_if_other_parts_of_its_answer_are_malformed() {
        let traits = |result| ServerTraits::from_initialize_result(&result);
        let commands = json!({ "commands": [1, TSSERVER_COMMAND] });
        assert_eq!(
            traits(json!({ "capabilities": { "executeCommandProvider": commands }, "serverInfo": 7 })),
            ServerTraits { kind: ServerKind::Tsserver, has_pull_diagnostics: false }
        );
        let capabilities = json!({ "executeCommandProvider": true, "diagnosticProvider": {} });
        assert_eq!(
            traits(json!({ "capabilities": capabilities, "serverInfo": { "name": "clangd", "version": 18 } })),
            ServerTraits { kind: ServerKind::Clangd, has_pull_diagnostics: true }
        );
        assert_eq!(traits(Value::Null), ServerTraits { kind: ServerKind::Other, has_pull_diagnostics: false });
    }
}
