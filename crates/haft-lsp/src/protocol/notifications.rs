//! The notifications that the client sends.

use std::path::{Path, PathBuf};

use gen_lsp_types::{self as lsp, FileChangeType, Notification as _};
use serde::Serialize;
use serde_json::Value;

use super::inbox::RequestId;
use super::{document_id, path_to_url, to_json};

/// A message that gets no response.
pub(crate) struct Notification {
    pub method: &'static str,
    /// `null` if the notification has none.
    pub params: Value,
}

impl Notification {
    fn new<N: lsp::Notification>(params: N::Params) -> Self {
        Self { method: N::METHOD.as_str(), params: to_json(params) }
    }
}

pub(crate) fn initialized() -> Notification {
    Notification::new::<lsp::InitializedNotification>(lsp::InitializedParams {})
}

pub(crate) fn exit() -> Notification {
    Notification::new::<lsp::ExitNotification>(())
}

pub(crate) fn cancel(id: RequestId) -> Notification {
    Notification::new::<lsp::CancelNotification>(lsp::CancelParams { id: lsp::Id::Int(id) })
}

/// `null` settings are sent as an empty object.
pub(crate) fn did_change_configuration(settings: Value) -> Notification {
    let settings = if settings.is_null() { Value::Object(Default::default()) } else { settings };
    Notification::new::<lsp::DidChangeConfigurationNotification>(lsp::DidChangeConfigurationParams { settings })
}

pub(crate) fn did_change_watched_files(events: &[(PathBuf, FileChangeType)]) -> Notification {
    let changes = events.iter().map(|(path, kind)| lsp::FileEvent { uri: path_to_url(path), kind: *kind }).collect();
    Notification::new::<lsp::DidChangeWatchedFilesNotification>(lsp::DidChangeWatchedFilesParams { changes })
}

pub(crate) fn did_open(path: &Path, language: &str, version: i32, text: &str) -> Notification {
    let text_document = lsp::TextDocumentItem {
        uri: path_to_url(path),
        language_id: language.to_owned().into(),
        version,
        text: text.to_owned(),
    };
    Notification::new::<lsp::DidOpenTextDocumentNotification>(lsp::DidOpenTextDocumentParams { text_document })
}

/// Replaces the whole text of an open file.
pub(crate) fn did_change(path: &Path, version: i32, text: &str) -> Notification {
    /// Without its two extra fields, clangd publishes nothing when it gets the same text again.
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct ParamsForClangd {
        #[serde(flatten)]
        standard: lsp::DidChangeTextDocumentParams,
        force_rebuild: bool,
        want_diagnostics: bool,
    }

    let standard = lsp::DidChangeTextDocumentParams {
        text_document: lsp::VersionedTextDocumentIdentifier { version, text_document_identifier: document_id(path) },
        content_changes: vec![lsp::TextDocumentContentChangeWholeDocument { text: text.to_owned() }.into()],
    };
    Notification {
        method: lsp::DidChangeTextDocumentNotification::METHOD.as_str(),
        params: to_json(ParamsForClangd { standard, force_rebuild: true, want_diagnostics: true }),
    }
}

pub(crate) fn did_close(path: &Path) -> Notification {
    let params = lsp::DidCloseTextDocumentParams { text_document: document_id(path) };
    Notification::new::<lsp::DidCloseTextDocumentNotification>(params)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::path_to_uri;

    #[test]
    fn a_change_carries_the_whole_text_and_makes_clangd_publish() {
        let path = std::env::temp_dir().join("a b.c");
        let expected = json!({
            "textDocument": { "uri": path_to_uri(&path), "version": 2 },
            "contentChanges": [{ "text": "int a;" }],
            "forceRebuild": true,
            "wantDiagnostics": true,
        });
        assert_eq!(did_change(&path, 2, "int a;").params, expected);
    }

    #[test]
    fn a_language_id_is_sent_as_it_was_given() {
        let path = std::env::temp_dir().join("a");
        for language in ["typescriptreact", "shellscript", "Rust", "my-own", ""] {
            assert_eq!(did_open(&path, language, 1, "").params["textDocument"]["languageId"], language);
        }
    }
}
