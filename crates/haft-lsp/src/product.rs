//! What has to be known about particular servers, beyond the protocol.

use serde_json::{Value, json};

use super::LineBreaks;
use super::answers::items;

/// The command by which typescript-language-server passes a request on.
pub(super) const TSSERVER_COMMAND: &str = "typescript.tsserverRequest";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// typescript-language-server, with TypeScript 6 or older behind it.
    Tsserver,
    /// `tsc --lsp` of TypeScript 7 or later.
    NativeTypeScript,
    Clangd,
    RustAnalyzer,
    Other,
}

impl Product {
    /// From the result of `initialize`, since a server may be started through a script of any name.
    pub(super) fn of(greeting: &Value) -> Self {
        if items(&greeting["capabilities"]["executeCommandProvider"]["commands"]).contains(&TSSERVER_COMMAND.into()) {
            return Self::Tsserver;
        }
        match greeting["serverInfo"]["name"].as_str() {
            Some("typescript" | "typescript-go") => Self::NativeTypeScript,
            Some("clangd") => Self::Clangd,
            Some("rust-analyzer") => Self::RustAnalyzer,
            _ => Self::Other,
        }
    }

    pub fn line_breaks(self) -> LineBreaks {
        match self {
            Self::Tsserver => LineBreaks::JavaScript,
            Self::NativeTypeScript => LineBreaks::Protocol,
            _ => LineBreaks::OfLanguage,
        }
    }

    /// Whether it looks no further than the projects (each a `tsconfig.json`) of its open files.
    pub fn sees_only_open_projects(self) -> bool {
        matches!(self, Self::Tsserver | Self::NativeTypeScript)
    }

    /// Whether a file is checked against the text that we sent for the files that it imports, and not against the disk.
    pub fn imports_open_text(self) -> bool {
        self != Self::Clangd
    }

    /// A sentence on the errors that its diagnostics never hold.
    pub fn blind_spot(self) -> Option<&'static str> {
        match self {
            Self::RustAnalyzer => Some("rust-analyzer misses errors that only cargo check finds, such as in borrows."),
            _ => None,
        }
    }

    /// The user's settings are laid over these.
    pub(super) fn default_settings(self) -> Value {
        match self {
            // Left alone, it downloads typings from npm for JavaScript files.
            Self::NativeTypeScript => json!({ "typescript": { "disableAutomaticTypeAcquisition": true } }),
            _ => Value::Null,
        }
    }
}
