//! The servers and the languages that need no configuration.

use std::path::Path;

use super::ServerConfig;

/// A server that `lsp: 'auto'` looks for.
pub(super) struct WellKnownServer {
    pub extensions: &'static [&'static str],
    command_line: &'static str,
    pub install_command: &'static str,
}

/// For each extension, the first one that is installed is used. `tsc` is not here, because it is a server only from
/// version 7 on: `discovery` checks that.
pub(super) const WELL_KNOWN_SERVERS: &[WellKnownServer] = &[
    WellKnownServer {
        extensions: &[".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"],
        command_line: "typescript-language-server --stdio",
        install_command: "npm install -g typescript-language-server typescript",
    },
    WellKnownServer {
        extensions: &[".py", ".pyi"],
        command_line: "pyright-langserver --stdio",
        install_command: "npm install -g pyright",
    },
    WellKnownServer {
        extensions: &[".py", ".pyi"],
        command_line: "basedpyright-langserver --stdio",
        install_command: "pip install basedpyright",
    },
    WellKnownServer { extensions: &[".py"], command_line: "pylsp", install_command: "pip install python-lsp-server" },
    WellKnownServer {
        extensions: &[".rs"],
        command_line: "rust-analyzer",
        install_command: "rustup component add rust-analyzer",
    },
    WellKnownServer {
        extensions: &[".go"],
        command_line: "gopls",
        install_command: "go install golang.org/x/tools/gopls@latest",
    },
    WellKnownServer {
        extensions: &[".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"],
        command_line: "clangd",
        install_command: "apt install clangd",
    },
];

impl WellKnownServer {
    /// Those that serve the extension, the preferred one first.
    pub fn for_extension(extension: &str) -> Vec<&'static Self> {
        WELL_KNOWN_SERVERS.iter().filter(|known| known.extensions.contains(&extension)).collect()
    }

    /// The one whose program has this file name.
    pub fn named(program_name: &str) -> Option<&'static Self> {
        WELL_KNOWN_SERVERS.iter().find(|known| known.command_line.split(' ').next() == Some(program_name))
    }

    pub fn config(&self) -> ServerConfig {
        ServerConfig::from_command_line(self.command_line)
    }

    pub fn serves_typescript(&self) -> bool {
        self.extensions.contains(&".ts")
    }
}

/// The protocol's name for the language of a file. For most languages that is the extension itself.
pub(crate) fn language_by_extension(file: &Path) -> &str {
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
        other => other,
    }
}
