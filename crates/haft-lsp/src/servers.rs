//! Which program serves which files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Lookup;
use haft_base::{Error, ErrorCode, Result, listed};
use haft_shell::program_at;

pub(super) struct WellKnown {
    extensions: &'static [&'static str],
    command_line: &'static str,
    installation: &'static str,
}

/// For an extension, the first that is installed wins. `tsc` is a server only in some versions, which `discovery` knows.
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
    /// It was found among the project's files, so a model may have written it. It gets no more access than a command.
    #[serde(skip)]
    pub is_from_project: bool,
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

    /// The extensions in groups that one process serves, such as those of TypeScript and JavaScript.
    pub fn families(&self) -> Vec<Vec<&str>> {
        let mut families: Vec<Vec<&str>> = Vec::new();
        match self {
            Self::Auto => {
                families.extend(WELL_KNOWN.iter().map(|known| known.extensions.to_vec()));
                families.dedup_by_key(|family| family[0]);
            }
            Self::ByExtension(servers) => {
                for (extension, server) in servers {
                    match families.iter_mut().find(|family| servers[family[0]].is_same_process(server)) {
                        Some(family) => family.push(extension),
                        None => families.push(vec![extension]),
                    }
                }
            }
        }
        families
    }

    /// The one of [`Self::families`] that the file belongs to.
    pub fn family_of(&self, file: &Path) -> Option<Vec<&str>> {
        let extension = self.extension_of(file)?;
        self.families().into_iter().find(|family| family.contains(&extension))
    }

    /// The longest of [`Self::extensions`] that fits. A file with no extension goes by its name, as `.Makefile`.
    pub fn extension_of(&self, file: &Path) -> Option<&str> {
        let name = file.file_name()?.to_string_lossy();
        let name = if matches!(self, Self::Auto) { name } else { format!(".{name}").into() };
        self.extensions().into_iter().filter(|extension| name.ends_with(extension)).max_by_key(|found| found.len())
    }

    /// What the file is opened with on the `running` server. `None` if it is set up for another process.
    pub fn entry_on<'a>(&'a self, running: &'a Server, file: &Path) -> Option<&'a Server> {
        let extension = self.extension_of(file)?;
        match self {
            Self::Auto => Some(running),
            Self::ByExtension(servers) => servers.get(extension).filter(|server| server.is_same_process(running)),
        }
    }

    pub fn for_file(&self, file: &Path, lookup: &Lookup<'_>) -> Result<Server> {
        let Some(extension) = self.extension_of(file) else { return Err(self.unserved(file)) };
        match self {
            Self::ByExtension(servers) => Ok(servers[extension].clone()),
            Self::Auto => {
                let fitting: Vec<_> = WELL_KNOWN.iter().filter(|known| known.extensions.contains(&extension)).collect();
                lookup.find(file, &fitting).ok_or_else(|| fitting[0].server().missing())
            }
        }
    }

    fn unserved(&self, file: &Path) -> Error {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut cause = format!("No language server is set up for {name}");
        if let Self::ByExtension(servers) = self {
            cause.push_str(&format!(", only for {}", listed(servers.keys())));
        }
        Error::new(ErrorCode::Unavailable, cause, "Use `grep`, or ask the user to add one to the lsp option")
    }
}

impl WellKnown {
    pub(super) fn server(&self) -> Server {
        Server::from_command_line(self.command_line)
    }

    pub(super) fn is_for_typescript(&self) -> bool {
        self.extensions.contains(&".ts")
    }
}

impl Server {
    pub(super) fn from_command_line(command_line: &str) -> Self {
        let mut words = command_line.split(' ').map(str::to_owned);
        Self { command: words.next().unwrap_or_default(), args: words.collect(), ..Self::default() }
    }

    /// The same server, as the project has installed it at `program`.
    pub(super) fn in_project(self, program: &Path) -> Option<Self> {
        Some(Self { command: program.to_str()?.to_owned(), is_from_project: true, ..self })
    }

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
