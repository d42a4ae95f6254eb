//! Which program serves which files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::base::{Error, ErrorCode, Result, listed};
use crate::shell::program_at;

struct WellKnown {
    extensions: &'static [&'static str],
    command_line: &'static str,
    installation: &'static str,
}

/// For an extension, the first that is installed wins.
const WELL_KNOWN: &[WellKnown] = &[
    WellKnown {
        extensions: &[".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"],
        command_line: "typescript-language-server --stdio",
        installation: "npm install -g typescript-language-server typescript",
    },
    WellKnown {
        extensions: &[".py", ".pyi"],
        command_line: "pyright-langserver --stdio",
        installation: "npm install -g pyright",
    },
    WellKnown {
        extensions: &[".py", ".pyi"],
        command_line: "basedpyright-langserver --stdio",
        installation: "pip install basedpyright",
    },
    WellKnown { extensions: &[".py"], command_line: "pylsp", installation: "pip install python-lsp-server" },
    WellKnown {
        extensions: &[".rs"],
        command_line: "rust-analyzer",
        installation: "rustup component add rust-analyzer",
    },
    WellKnown {
        extensions: &[".go"],
        command_line: "gopls",
        installation: "go install golang.org/x/tools/gopls@latest",
    },
    WellKnown {
        extensions: &[".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"],
        command_line: "clangd",
        installation: "apt install clangd",
    },
];

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "LanguageServer")]
pub struct Server {
    /// A name on `PATH`, or a path. It must speak the protocol on its standard input and output.
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    /// The protocol's name for the language. Default: by the extension.
    language_id: Option<String>,
    /// Sent with `initialize`.
    pub initialization_options: Option<Value>,
    /// What the server gets when it asks for its configuration.
    pub settings: Option<Value>,
}

#[derive(Clone, JsonSchema)]
#[schemars(inline)]
pub enum Servers {
    #[schemars(rename = "auto")]
    Auto,
    #[schemars(untagged)]
    ByExtension(BTreeMap<String, Server>),
}

impl<'de> Deserialize<'de> for Servers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let parse = |(extension, server): (String, Value)| match Server::deserialize(server) {
            _ if !extension.starts_with('.') => Err(format!("{extension:?} is not an extension, such as \".ts\"")),
            Ok(server) if server.command.is_empty() => Err(format!("{extension}: `command` is empty")),
            Ok(server) => Ok((extension, server)),
            Err(error) => Err(format!("{extension}: {error}")),
        };
        let servers = match Value::deserialize(deserializer)? {
            Value::String(text) if text == "auto" => Ok(Self::Auto),
            Value::Object(servers) => {
                servers.into_iter().map(parse).collect::<std::result::Result<_, _>>().map(Self::ByExtension)
            }
            _ => Err("expected 'auto', or servers by extension".to_owned()),
        };
        servers.map_err(serde::de::Error::custom)
    }
}

impl Servers {
    /// Those that a server is configured for, or could be found for.
    pub fn extensions(&self) -> Vec<&str> {
        match self {
            Self::Auto => WELL_KNOWN.iter().flat_map(|known| known.extensions).copied().collect(),
            Self::ByExtension(servers) => servers.keys().map(String::as_str).collect(),
        }
    }

    /// One extension for each server.
    pub fn samples(&self) -> Vec<&str> {
        let mut samples = match self {
            Self::Auto => WELL_KNOWN.iter().map(|known| known.extensions[0]).collect(),
            Self::ByExtension(_) => self.extensions(),
        };
        samples.dedup();
        samples
    }

    /// The command that installs the usual server for an extension.
    pub fn installation(extension: &str) -> Option<&'static str> {
        WELL_KNOWN.iter().find(|known| known.extensions.contains(&extension)).map(|known| known.installation)
    }

    /// `search_path` holds the folders of `PATH`.
    pub fn for_file(&self, file: &Path, search_path: &[PathBuf]) -> Result<Server> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let unserved = |others: String| {
            let cause = format!("No language server is set up for {name}{others}");
            Error::new(ErrorCode::Unavailable, cause, "Use `grep`, or ask the user to add one to the lsp option")
        };
        match self {
            Self::ByExtension(servers) => {
                let fitting = servers.iter().filter(|(extension, _)| name.ends_with(*extension));
                let longest = fitting.max_by_key(|(extension, _)| extension.len());
                longest
                    .map(|(_, server)| server.clone())
                    .ok_or_else(|| unserved(format!(", only for {}", listed(servers.keys()))))
            }
            Self::Auto => {
                let fitting = WELL_KNOWN.iter().filter(|known| known.extensions.iter().any(|end| name.ends_with(end)));
                let mut servers = fitting.map(WellKnown::server).peekable();
                let missing = servers.peek().map_or_else(|| unserved(String::new()), Server::missing);
                servers.find(|server| server.program(Path::new("/"), search_path).is_ok()).ok_or(missing)
            }
        }
    }
}

impl WellKnown {
    fn server(&self) -> Server {
        let mut words = self.command_line.split(' ').map(str::to_owned);
        Server { command: words.next().unwrap_or_default(), args: words.collect(), ..Server::default() }
    }
}

impl Server {
    pub fn program(&self, cwd: &Path, search_path: &[PathBuf]) -> Result<PathBuf> {
        let found = match self.command.contains(std::path::is_separator) {
            true => program_at(cwd.join(&self.command)),
            false => search_path.iter().find_map(|folder| program_at(folder.join(&self.command))),
        };
        found.ok_or_else(|| self.missing())
    }

    /// Extensions that differ only in their language share a process.
    pub fn is_same_process(&self, other: &Self) -> bool {
        *self == Self { language_id: self.language_id.clone(), ..other.clone() }
    }

    pub fn language_of<'a>(&'a self, file: &'a Path) -> &'a str {
        self.language_id.as_deref().unwrap_or(language_by_extension(file))
    }

    fn missing(&self) -> Error {
        let name = self.command.rsplit('/').next();
        let known = WELL_KNOWN.iter().find(|known| known.command_line.split(' ').next() == name);
        let how = known.map(|known| format!(" ({})", known.installation)).unwrap_or_default();
        let next = format!("Use `grep` for now, and tell the user, who can install it{how} or correct the lsp option");
        Error::new(ErrorCode::Unavailable, format!("The language server {} was not found", self.command), next)
    }
}

/// By the protocol's name for it.
pub(super) fn language_by_extension(file: &Path) -> &str {
    match file.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "ts" | "mts" | "cts" => "typescript",
        "tsx" => "typescriptreact",
        "js" | "mjs" | "cjs" => "javascript",
        "jsx" => "javascriptreact",
        "py" | "pyi" => "python",
        "rs" => "rust",
        "h" => "c",
        "cc" | "cxx" | "hh" | "hpp" => "cpp",
        "cs" => "csharp",
        "ex" | "exs" => "elixir",
        "hs" => "haskell",
        "kt" | "kts" => "kotlin",
        "md" => "markdown",
        "rb" => "ruby",
        "sh" | "bash" => "shellscript",
        "yml" => "yaml",
        same => same,
    }
}
