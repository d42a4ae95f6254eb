//! What the client must know about particular servers, beyond the protocol.

use serde_json::{Value, json};

use crate::LineBreaks;

/// The servers that need special treatment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerKind {
    /// typescript-language-server, with the tsserver of TypeScript 6 or older behind it.
    Tsserver,
    /// `tsc --lsp` of TypeScript 7 or later.
    NativeTypeScript,
    /// clangd, for C and C++.
    Clangd,
    /// rust-analyzer.
    RustAnalyzer,
    /// Any other server.
    Other,
}

impl ServerKind {
    /// From the name that a server gives itself in the result of `initialize`.
    pub(crate) fn from_name(name: &str) -> Self {
        match name {
            "typescript" | "typescript-go" => Self::NativeTypeScript,
            "clangd" => Self::Clangd,
            "rust-analyzer" => Self::RustAnalyzer,
            _ => Self::Other,
        }
    }

    /// How the server counts the lines of its positions.
    pub fn line_breaks(self) -> LineBreaks {
        match self {
            Self::Tsserver => LineBreaks::JavaScript,
            Self::NativeTypeScript => LineBreaks::Protocol,
            _ => LineBreaks::OfLanguage,
        }
    }

    /// Whether the server looks only at the projects (each a `tsconfig.json`) of its open files.
    pub(crate) fn sees_only_open_projects(self) -> bool {
        matches!(self, Self::Tsserver | Self::NativeTypeScript)
    }

    /// Whether the server takes an imported file's text from the client if that file is open. clangd reads the disk.
    pub(crate) fn imports_open_text(self) -> bool {
        self != Self::Clangd
    }

    /// A sentence for the model on the errors that this server never reports.
    pub fn missed_errors_note(self) -> Option<&'static str> {
        match self {
            Self::RustAnalyzer => Some("rust-analyzer misses errors that only cargo check finds, such as in borrows."),
            _ => None,
        }
    }

    /// The user's settings are merged over these.
    pub(crate) fn default_settings(self) -> Value {
        match self {
            // By default it downloads typings from npm for JavaScript files.
            Self::NativeTypeScript => json!({ "typescript": { "disableAutomaticTypeAcquisition": true } }),
            _ => Value::Null,
        }
    }
}
