//! A workspace's options. Their doc comments become the package's typings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::SavedReads;
use super::command_options::{NetworkOptions, Switch};
use super::indexes::SearchOptions;
use haft_base::Limits;
use haft_media::MediaMode;
use haft_shell::Inherit;
use haft_shell::sandbox::SandboxOptions;

/// The options that belong to no one tool.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "PlainWorkspaceOptions")]
pub struct WorkspaceOptions {
    /// The folder that relative paths start from. Default: `process.cwd()`.
    pub cwd: Option<String>,
    /// Folders, files or globs that may be read. `['**']` is everything and `[]` is nothing. Default: `[cwd]`.
    pub allow_read: Option<Vec<String>>,
    /// Folders, files or globs that may be changed. Default: `[cwd]`.
    pub allow_write: Option<Vec<String>>,
    /// Folders, files or globs that may not be read, whatever `allowRead` says.
    pub deny_read: Vec<String>,
    /// Folders, files or globs that may not be changed, whatever `allowWrite` says.
    pub deny_write: Vec<String>,
    /// Whether changing a file needs a read of it first. Default: `true`.
    pub read_before_write: Option<bool>,
    /// What `readState()` gave in an earlier workspace of the same conversation.
    pub read_state: Option<SavedReads>,
    /// `true` gives commands the host's network. With any object they go through a proxy. Default: `false`.
    pub network: Option<Switch<NetworkOptions>>,
    /// `false` runs commands unconfined. Nothing else ever does. Default: `true`.
    pub sandbox: Option<Switch<SandboxOptions>>,
    /// Names and globs of variables that commands inherit besides a small safe set, or `true` for all of them.
    pub allow_env: Inherit,
    /// Variables to set for commands.
    pub env: BTreeMap<String, String>,
    /// `'describe'` sends text in place of images, for a model that cannot see. Default: `'native'`.
    pub media: MediaMode,
    #[expect(missing_docs, reason = "a doc comment would enter the schema")]
    pub search: SearchOptions,
    #[expect(missing_docs, reason = "a doc comment would enter the schema")]
    pub limits: Limits,
}

/// Parses options, failing with a message that names the wrong one. `prefix` is the path to them, such as `read.`.
pub fn parse_options<Options: DeserializeOwned>(prefix: &str, options: Map<String, Value>) -> Result<Options, String> {
    // `allowRead: null` could mean "nothing" as well as "the default".
    if let Some((name, _)) = options.iter().find(|(_, value)| value.is_null()) {
        return Err(format!("`{prefix}{name}` cannot be null; leave it out for the default"));
    }
    serde_path_to_error::deserialize(Value::Object(options))
        .map_err(|error| format!("`{prefix}{}`: {}", error.path(), error.inner()))
}
