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
const SAFE: &[&str] = &[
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
const UNATTENDED: [(&str, &str); 11] = [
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
pub enum Inherit {
    All(bool),
    Matching(Vec<String>),
}

impl Default for Inherit {
    fn default() -> Self {
        Self::All(false)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// What commands inherit of this, the host's environment. Fails with the reason why a glob is none.
    pub fn inherited(&self, inherit: &Inherit) -> Result<Self, String> {
        let mut globs = GlobSetBuilder::new();
        if let Inherit::Matching(patterns) = inherit {
            for pattern in patterns {
                let glob = GlobBuilder::new(pattern).backslash_escape(true).case_insensitive(NAMES_IGNORE_CASE).build();
                globs.add(glob.map_err(|error| error.to_string())?);
            }
        }
        let globs = globs.build().map_err(|error| error.to_string())?;
        let safe = || SAFE.iter().chain(LOCATING_VARIABLES).chain(NEEDED_VARIABLES);
        let is_safe = |name: &str| safe().any(|safe| is_same_name(safe, name)) || name.starts_with("LC_");
        let mut inherited =
            self.filtered(|name, _| matches!(inherit, Inherit::All(true)) || is_safe(name) || globs.is_match(name));
        if inherited.get("PATH").is_none() {
            inherited.extend([("PATH", DEFAULT_PATH)]);
        }
        // Only a variable that is asked for by its very name replaces one of these.
        let is_named =
            |name: &str| matches!(inherit, Inherit::Matching(names) if names.iter().any(|given| given == name));
        inherited.extend(UNATTENDED.into_iter().filter(|(name, _)| !is_named(name) || self.get(name).is_none()));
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

    /// Java does not look at `TMPDIR`. The options that it already has come later, and so win.
    pub fn lead_java_to_tmpdir(&mut self) {
        const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
        let Some(folder) = self.get("TMPDIR") else { return };
        let option = format!("\"-Djava.io.tmpdir={}\"", folder.replace('"', r#""'"'""#));
        let options = [Some(option.as_str()), self.get(OPTIONS)].into_iter().flatten().collect::<Vec<_>>().join(" ");
        self.0.insert(OPTIONS.into(), options);
    }

    pub fn filtered(&self, keep: impl Fn(&str, &str) -> bool) -> Self {
        Self(
            self.iter()
                .filter(|(name, value)| keep(name, value))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    /// Names the first variable that no process could be given.
    pub fn validate(&self) -> Result<(), String> {
        let is_broken =
            |(name, value): &(&str, &str)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
        self.iter().find(is_broken).map_or(Ok(()), |(name, _)| Err(format!("{name:?} has a NUL, or `=` in its name")))
    }

    pub fn extend(&mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        for (name, value) in variables {
            let name = name.into();
            if NAMES_IGNORE_CASE {
                self.0.retain(|known, _| !is_same_name(known, &name));
            }
            self.0.insert(name, value.into());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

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
