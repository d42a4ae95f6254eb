//! The variables that commands get.

use std::collections::BTreeMap;
use std::path::PathBuf;

use globset::{GlobBuilder, GlobSetBuilder};
use hyper_util::client::proxy::matcher::Matcher;
use schemars::JsonSchema;
use serde::Deserialize;

use super::sandbox::LOCATING_VARIABLES;
use super::system::NEEDED_VARIABLES;

/// Inherited without being asked for, with the [`LOCATING_VARIABLES`], the [`NEEDED_VARIABLES`] and `LC_*`. None of
/// them holds a secret.
const SAFE_VARIABLES: &[&str] = &[
    "CARGO_HOME",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_CONFIG_GLOBAL",
    "GOPATH",
    "HOME",
    "LANG",
    "LANGUAGE",
    "LOGNAME",
    "PATH",
    "PYENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "TZ",
    "USER",
    "XDG_CONFIG_HOME",
];

/// Nobody is there to answer a pager, an editor or a password prompt.
const NON_INTERACTIVE_DEFAULTS: [(&str, &str); 11] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("EDITOR", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("MANPAGER", "cat"),
    ("PAGER", "cat"),
    // A job's output should show when it is printed, and a terminal's should not be redrawn at each key.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHON_BASIC_REPL", "1"),
    ("TERM", "dumb"),
    ("VISUAL", "true"),
];

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Windows spells `PATH` as `Path`, and takes either.
const NAMES_IGNORE_CASE: bool = cfg!(windows);

fn is_same_name(a: &str, b: &str) -> bool {
    if NAMES_IGNORE_CASE { a.eq_ignore_ascii_case(b) } else { a == b }
}

/// What is inherited beyond the safe set.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(untagged, expecting = "expected true, false, or a list of names, globs and RegExps")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum Inherit {
    // Everything, or nothing more.
    All(bool),
    // The variables whose names match one of these globs.
    Matching(Vec<String>),
}

impl Default for Inherit {
    fn default() -> Self {
        Self::All(false)
    }
}

/// A set of environment variables. On Windows, names ignore case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Returns what commands inherit from `self`, the host's environment. The error says which glob is invalid.
    pub fn inherited(&self, inherit: &Inherit) -> Result<Self, String> {
        let mut globs = GlobSetBuilder::new();
        if let Inherit::Matching(patterns) = inherit {
            for pattern in patterns {
                let glob = GlobBuilder::new(pattern).backslash_escape(true).case_insensitive(NAMES_IGNORE_CASE).build();
                globs.add(glob.map_err(|error| error.to_string())?);
            }
        }
        let globs = globs.build().map_err(|error| error.to_string())?;
        let safe = || SAFE_VARIABLES.iter().chain(LOCATING_VARIABLES).chain(NEEDED_VARIABLES);
        let is_safe = |name: &str| safe().any(|safe| is_same_name(safe, name)) || name.starts_with("LC_");
        let mut inherited =
            self.filtered(|name, _| matches!(inherit, Inherit::All(true)) || is_safe(name) || globs.is_match(name));
        if inherited.get("PATH").is_none() {
            inherited.extend([("PATH", DEFAULT_PATH)]);
        }
        // The host's value replaces one of these defaults only if `inherit` lists its exact name. A glob is not enough.
        let is_named =
            |name: &str| matches!(inherit, Inherit::Matching(names) if names.iter().any(|given| given == name));
        inherited.extend(
            NON_INTERACTIVE_DEFAULTS.into_iter().filter(|(name, _)| !is_named(name) || self.get(name).is_none()),
        );
        Ok(inherited)
    }

    /// The variables that name a proxy, in either case.
    pub fn proxies(&self) -> Self {
        let is_proxy = |name: &str| {
            ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].iter().any(|p| p.eq_ignore_ascii_case(name))
        };
        self.filtered(|name, _| is_proxy(name))
    }

    /// Tells which of those proxies, if any, serves a URL.
    pub fn proxy_matcher(&self) -> Matcher {
        let setting = |name: &str| self.get(name).or_else(|| self.get(&name.to_lowercase())).unwrap_or_default();
        let matcher = Matcher::builder().all(setting("ALL_PROXY")).http(setting("HTTP_PROXY"));
        matcher.https(setting("HTTPS_PROXY")).no(setting("NO_PROXY")).build()
    }

    /// Passes `TMPDIR` to Java, which ignores that variable. Options that were set already come later, and so win.
    pub(crate) fn point_java_at_tmpdir(&mut self) {
        const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
        let Some(folder) = self.get("TMPDIR") else { return };
        let option = format!("\"-Djava.io.tmpdir={}\"", folder.replace('"', r#""'"'""#));
        let options = match self.get(OPTIONS) {
            Some(existing) => format!("{option} {existing}"),
            None => option,
        };
        self.0.insert(OPTIONS.into(), options);
    }

    /// The variables for whose name and value `keep` returns true.
    pub fn filtered(&self, keep: impl Fn(&str, &str) -> bool) -> Self {
        Self(
            self.iter()
                .filter(|(name, value)| keep(name, value))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    /// Fails with a message that names the first variable that no process could be given.
    pub fn validate(&self) -> Result<(), String> {
        for (name, value) in self.iter() {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                return Err(format!("{name:?} has a NUL, or `=` in its name"));
            }
        }
        Ok(())
    }

    /// Adds `variables`, replacing those with the same names.
    pub fn extend(&mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        for (name, value) in variables {
            let name = name.into();
            if NAMES_IGNORE_CASE {
                self.0.retain(|known, _| !is_same_name(known, &name));
            }
            self.0.insert(name, value.into());
        }
    }

    /// The names and values, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The variable's value.
    pub fn get(&self, name: &str) -> Option<&str> {
        if NAMES_IGNORE_CASE {
            return self.iter().find(|(known, _)| is_same_name(known, name)).map(|(_, value)| value);
        }
        self.0.get(name).map(String::as_str)
    }

    /// The variable's value, if that is an absolute path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The absolute folders of `PATH`.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.get("PATH").unwrap_or(DEFAULT_PATH)).filter(|folder| folder.is_absolute())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(variables: &[(&str, &str)]) -> Environment {
        let mut environment = Environment::default();
        environment.extend(variables.iter().copied());
        environment
    }

    fn matching(patterns: &[&str]) -> Inherit {
        Inherit::Matching(patterns.iter().map(|pattern| pattern.to_string()).collect())
    }

    #[test]
    fn only_safe_variables_are_inherited_by_default() {
        let host = environment(&[("HOME", "/home/a"), ("LC_ALL", "C"), ("API_TOKEN", "secret"), ("PAGER", "less")]);
        let mut expected = environment(&NON_INTERACTIVE_DEFAULTS);
        expected.extend([("HOME", "/home/a"), ("LC_ALL", "C"), ("PATH", DEFAULT_PATH)]);
        assert_eq!(host.inherited(&Inherit::default()), Ok(expected));
    }

    #[test]
    fn the_hosts_pager_is_inherited_only_by_its_exact_name() {
        let host = environment(&[("PAGER", "less")]);
        let pager = |inherit| host.inherited(&inherit).unwrap().get("PAGER").unwrap().to_owned();
        assert_eq!([Inherit::All(true), matching(&["PAG*"]), matching(&["PAGER"])].map(pager), ["cat", "cat", "less"]);
    }

    #[test]
    fn javas_existing_options_come_after_its_temporary_folder() {
        let mut variables = environment(&[("TMPDIR", "/a b"), ("JAVA_TOOL_OPTIONS", "-Xmx1g")]);
        variables.point_java_at_tmpdir();
        assert_eq!(variables.get("JAVA_TOOL_OPTIONS"), Some("\"-Djava.io.tmpdir=/a b\" -Xmx1g"));
    }
}
