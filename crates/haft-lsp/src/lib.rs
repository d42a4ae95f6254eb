//! A client for language servers: navigation, diagnostics and renames.
//!
//! The crate knows no workspace. A caller describes one with a [`Project`], whose [`FileAccess`] reads and finds files
//! under the path policy, and with a [`ServerLauncher`], which starts a confined process. From these it makes a
//! [`LanguageClient`] for one tool call. A request then takes this way:
//!
//! 1. The [`ServerSet`] says which program serves the file (`servers`).
//! 2. The `pool` keeps that program running for all callers with the same folder and policy, and lends out its
//!    [`Session`] to one call at a time.
//! 3. The session tells the server of every file that has changed since the last call, whoever changed it, and waits
//!    until the server is idle. It speaks JSON-RPC through `protocol`.
//! 4. A [`DocumentQuery`] asks about the place that a [`SymbolLocator`] names. A [`SourceText`] converts between the
//!    server's positions and the lines and columns that the model sees.
//!
//! Larger jobs are built from those steps: finding all uses of a symbol (`uses`), planning a rename (`rename`), and
//! looking for errors after a change or in a whole project (`check`). The crate never writes a file.

mod check;
mod client;
mod deadline;
mod diagnostics;
mod locator;
mod pool;
mod project;
mod protocol;
mod query;
mod raw;
mod rename;
mod servers;
mod session;
mod source;
#[cfg(test)]
mod test_project;
mod uses;

pub use check::{Coverage, FileDiagnostics, MAX_PROJECT_FILES, UncheckedFiles, UncheckedReason};
pub use client::{LanguageClient, ServerLauncher};
pub use diagnostics::{Diagnostic, Severity};
pub use gen_lsp_types::Position;
pub use locator::SymbolLocator;
pub use pool::HeldServers;
pub use project::{
    ContentFilter, FileAccess, FileQuery, FileVisibility, FoundFiles, InstalledPackages, PACKAGE_FOLDERS, Project,
};
pub use protocol::answers::{Location, Symbol};
pub use query::{DocumentQuery, Relation};
pub use raw::RawRequest;
pub use rename::{FileEdits, RenamePlan};
pub use servers::{ServerConfig, ServerDiscovery, ServerKind, ServerSet};
pub use session::Session;
pub use source::{LineBreaks, SourceText};
pub use uses::SearchResult;
