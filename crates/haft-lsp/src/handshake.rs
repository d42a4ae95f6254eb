//! What a server is told at its start.

use std::path::Path;

use serde_json::{Value, json};

use super::answers::KINDS;
use super::{Server, uri_of};

pub fn folders(root: &Path) -> Value {
    json!([{ "uri": uri_of(root), "name": root.file_name().unwrap_or_default().to_string_lossy() }])
}

pub fn initialize(root: &Path, server: &Server) -> Value {
    // Without these a server keeps to the protocol's first kinds, and calls a struct a class.
    let kinds = json!({ "valueSet": (1..=KINDS.split(',').count()).collect::<Vec<_>>() });
    json!({
        // A server exits when it cannot see this process, and from the sandbox it cannot.
        "processId": null,
        "clientInfo": { "name": "haft", "version": env!("CARGO_PKG_VERSION") },
        "rootUri": uri_of(root),
        "workspaceFolders": folders(root),
        "initializationOptions": options(server),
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
    })
}

fn options(server: &Server) -> Value {
    let mut options = Value::Null;
    if server.args.iter().chain([&server.command]).any(|word| word.contains("typescript-language-server")) {
        // Left alone, it answers from the one open file while the project loads, and learns of changes late.
        options = json!({
            "tsserver": { "useSyntaxServer": "never", "useClientFileWatcher": true },
            "disableAutomaticTypingAcquisition": true,
        });
    }
    server.initialization_options.iter().for_each(|given| overlay(&mut options, given));
    options
}

pub fn overlay(base: &mut Value, given: &Value) {
    match (base, given) {
        (Value::Object(base), Value::Object(given)) => {
            given.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, given) => *base = given.clone(),
    }
}
