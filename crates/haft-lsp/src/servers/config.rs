//! The `servers` option of the `lsp` tool.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use haft_base::{Error, ErrorCode, Result, listed};
use haft_shell::executable_at;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::well_known::{WELL_KNOWN_SERVERS, WellKnownServer};
use super::{ServerDiscovery, language_by_extension};

// How to start one language server.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "struct Server")]
#[schemars(rename = "LanguageServer")]
pub struct ServerConfig {
    /// A name on `PATH`, or a path. It must speak the protocol on its standard input and output.
    pub(crate) command: String,
    #[serde(default)]
    pub(crate) args: Vec<String>,
    /// The protocol's name for the language. Default: by the extension.
    language_id: Option<String>,
    /// Sent with `initialize`.
    pub(crate) initialization_options: Option<Value>,
    /// What the server gets when it asks for its configuration.
    pub(crate) settings: Option<Value>,
    /// It was found among the project's files, so a model may have written it. It gets no more access than a command.
    #[serde(skip)]
    pub(crate) is_from_project: bool,
}

// The servers that a workspace may use.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, JsonSchema)]
#[schemars(inline, rename = "Servers")]
pub enum ServerSet {
    // The well-known servers that are installed.
    #[schemars(rename = "auto")]
    Auto,
    // A server for each extension, such as `.ts`.
    #[schemars(untagged)]
    ByExtension(BTreeMap<String, ServerConfig>),
}

/// Written by hand, so that an error names the extension whose entry is wrong.
impl<'de> Deserialize<'de> for ServerSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl ServerSet {
    fn from_json(option: Value) -> std::result::Result<Self, String> {
        let entries = match option {
            Value::String(text) if text == "auto" => return Ok(Self::Auto),
            Value::Object(entries) => entries,
            _ => return Err("expected 'auto', or servers by extension".to_owned()),
        };
        let mut servers = BTreeMap::new();
        for (extension, entry) in entries {
            if !extension.starts_with('.') {
                return Err(format!("{extension:?} is not an extension, such as \".ts\""));
            }
            let server = ServerConfig::deserialize(entry).map_err(|error| format!("{extension}: {error}"))?;
            if server.command.is_empty() {
                return Err(format!("{extension}: `command` is empty"));
            }
            servers.insert(extension, server);
        }
        Ok(Self::ByExtension(servers))
    }

    /// The extensions that a server is configured for, or could be found for. One may come more than once.
    pub fn extensions(&self) -> Vec<&str> {
        match self {
            Self::Auto => WELL_KNOWN_SERVERS.iter().flat_map(|known| known.extensions).copied().collect(),
            Self::ByExtension(servers) => servers.keys().map(String::as_str).collect(),
        }
    }

    /// The extensions to try in a check of the installation: each configured one, or one for each well-known language.
    pub fn sample_extensions(&self) -> Vec<&str> {
        let mut samples = match self {
            Self::Auto => WELL_KNOWN_SERVERS.iter().map(|known| known.extensions[0]).collect(),
            Self::ByExtension(_) => self.extensions(),
        };
        samples.dedup();
        samples
    }

    /// The command that installs the usual server for an extension.
    pub fn install_command(extension: &str) -> Option<&'static str> {
        WellKnownServer::for_extension(extension).first().map(|known| known.install_command)
    }

    /// The extensions in groups that one process serves, such as those of TypeScript and JavaScript.
    pub(crate) fn extension_groups(&self) -> Vec<Vec<&str>> {
        let mut groups: Vec<Vec<&str>> = Vec::new();
        match self {
            Self::Auto => {
                groups.extend(WELL_KNOWN_SERVERS.iter().map(|known| known.extensions.to_vec()));
                groups.dedup_by_key(|group| group[0]);
            }
            Self::ByExtension(servers) => {
                for (extension, server) in servers {
                    match groups.iter_mut().find(|group| servers[group[0]].is_same_process(server)) {
                        Some(group) => group.push(extension),
                        None => groups.push(vec![extension]),
                    }
                }
            }
        }
        groups
    }

    /// The one of the [`Self::extension_groups`] that the file belongs to.
    pub(crate) fn extension_group_of(&self, file: &Path) -> Option<Vec<&str>> {
        let extension = self.extension_of(file)?;
        self.extension_groups().into_iter().find(|group| group.contains(&extension))
    }

    /// The longest of the [`Self::extensions`] that fits the file. A configured one may also be a whole file name after
    /// a dot, such as `.Makefile`.
    pub(crate) fn extension_of(&self, file: &Path) -> Option<&str> {
        let name = file.file_name()?.to_string_lossy();
        let name = match self {
            Self::Auto => name,
            Self::ByExtension(_) => format!(".{name}").into(),
        };
        let fitting = self.extensions().into_iter().filter(|extension| name.ends_with(extension));
        fitting.max_by_key(|extension| extension.len())
    }

    /// The config, and so the language, with which to open `file` on the `running` server. `None` if the file is set up
    /// for another process, or for none.
    pub(crate) fn config_on<'a>(&'a self, running: &'a ServerConfig, file: &Path) -> Option<&'a ServerConfig> {
        let extension = self.extension_of(file)?;
        match self {
            Self::Auto => Some(running),
            Self::ByExtension(servers) => servers.get(extension).filter(|server| server.is_same_process(running)),
        }
    }

    /// The server for a file. Fails with `unavailable` if none is set up, or if `'auto'` finds none installed. A
    /// configured server is not looked for here: [`ServerConfig::program`] does that.
    pub fn for_file(&self, file: &Path, discovery: &ServerDiscovery<'_>) -> Result<ServerConfig> {
        let Some(extension) = self.extension_of(file) else { return Err(self.not_configured(file)) };
        match self {
            Self::ByExtension(servers) => Ok(servers[extension].clone()),
            Self::Auto => {
                let candidates = WellKnownServer::for_extension(extension);
                discovery.find(file, &candidates).ok_or_else(|| candidates[0].config().not_installed())
            }
        }
    }

    fn not_configured(&self, file: &Path) -> Error {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut cause = format!("No language server is set up for {name}");
        if let Self::ByExtension(servers) = self {
            cause.push_str(&format!(", only for {}", listed(servers.keys())));
        }
        Error::new(ErrorCode::Unavailable, cause, "Use `grep`, or ask the user to add one to the lsp option")
            .with_reason("lsp-not-configured")
    }
}

impl ServerConfig {
    /// Splits at each space, so it is only for command lines with no quoting.
    pub(crate) fn from_command_line(command_line: &str) -> Self {
        let mut words = command_line.split(' ').map(str::to_owned);
        Self { command: words.next().unwrap_or_default(), args: words.collect(), ..Self::default() }
    }

    /// The same server, as the project has installed it at `program`. `None` if that path is not Unicode.
    pub(super) fn installed_in_project(self, program: &Path) -> Option<Self> {
        Some(Self { command: program.to_str()?.to_owned(), is_from_project: true, ..self })
    }

    /// The path of the server's program. Fails with `unavailable` if it is not installed.
    pub fn program(&self, cwd: &Path, search_path: &[PathBuf]) -> Result<PathBuf> {
        let found = if self.command.contains(std::path::is_separator) {
            executable_at(cwd.join(&self.command))
        } else {
            search_path.iter().find_map(|folder| executable_at(folder.join(&self.command)))
        };
        found.ok_or_else(|| self.not_installed())
    }

    /// Two configs share a process if they differ only in their language.
    pub(crate) fn is_same_process(&self, other: &Self) -> bool {
        *self == Self { language_id: self.language_id.clone(), ..other.clone() }
    }

    /// The protocol's name for the language that the file is opened in.
    pub(crate) fn language_of<'a>(&'a self, file: &'a Path) -> &'a str {
        self.language_id.as_deref().unwrap_or(language_by_extension(file))
    }

    fn not_installed(&self) -> Error {
        let known = self.command.rsplit('/').next().and_then(WellKnownServer::named);
        let how = known.map(|known| format!(" ({})", known.install_command)).unwrap_or_default();
        let next = format!("Use `grep` for now, and tell the user, who can install it{how} or correct the lsp option");
        Error::new(ErrorCode::Unavailable, format!("The language server {} was not found", self.command), next)
            .with_reason("lsp-not-installed")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_option_names_its_extension() {
        let error = |option| ServerSet::from_json(option).err().unwrap();
        assert_eq!(error(json!({ "ts": { "command": "a" } })), r#""ts" is not an extension, such as ".ts""#);
        assert_eq!(error(json!({ ".ts": { "command": "" } })), ".ts: `command` is empty");
        assert_eq!(error(json!({ ".ts": "a" })), r#".ts: invalid type: string "a", expected struct Server"#);
        assert_eq!(error(json!("all")), "expected 'auto', or servers by extension");
    }

    #[test]
    fn extensions_that_differ_only_in_their_language_share_a_process() {
        let servers = ServerSet::from_json(json!({
            ".js": { "command": "a", "languageId": "javascript" },
            ".py": { "command": "a", "args": ["--python"] },
            ".ts": { "command": "a" },
        }));
        assert_eq!(servers.unwrap().extension_groups(), [vec![".js", ".ts"], vec![".py"]]);
    }

    #[test]
    fn the_longest_extension_wins_and_a_whole_name_counts_as_one() {
        let server = json!({ "command": "a" });
        let servers = ServerSet::from_json(json!({ ".ts": server, ".test.ts": server, ".Makefile": server })).unwrap();
        let extensions = ["a.ts", "a.test.ts", "Makefile", "a.py"].map(|name| servers.extension_of(Path::new(name)));
        assert_eq!(extensions, [Some(".ts"), Some(".test.ts"), Some(".Makefile"), None]);
    }
}
