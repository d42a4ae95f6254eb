//! A workspace's path rules, and how they are resolved for each call.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::parse::{Brackets, Effect, EntryParser, LetterCase};
use super::{PathPolicy, expand_home};
use haft_fs::spelling::NAMES_IGNORE_CASE;
use haft_fs::{FileSystem, PathRule, Prefetch, beneath};

/// How many working folders keep the real path that they had at their first call.
const MAX_PINNED_FOLDERS: usize = 1024;

/// The path rules as the program wrote them. Each entry is a folder, a file or a glob.
#[derive(Clone, Debug, Default)]
pub struct PathOptions {
    /// What may be read. `None` stands for the working folder.
    pub allow_read: Option<Vec<String>>,
    /// What may be changed. `None` stands for the working folder.
    pub allow_write: Option<Vec<String>>,
    /// What may not be read, whatever `allow_read` says.
    pub deny_read: Vec<String>,
    /// What may not be changed, whatever `allow_write` says.
    pub deny_write: Vec<String>,
    /// Whether each call brings its own working folder. Allow entries must then be absolute.
    pub has_moving_cwd: bool,
}

/// Where the files are that the rules apply to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileLocation {
    /// This machine's disk.
    LocalDisk,
    /// Haft's in-memory file system.
    Memory,
    /// The program's own store, or a sandbox. Nothing is known of how it compares names.
    External,
}

impl FileLocation {
    fn letter_case(self) -> LetterCase {
        match self {
            Self::LocalDisk | Self::Memory if !NAMES_IGNORE_CASE => LetterCase::Sensitive,
            _ => LetterCase::MaybeInsensitive,
        }
    }
}

/// The parsed path rules of a workspace. Relative rules are still relative.
pub struct PathRuleSet {
    options: PathOptions,
    allow_read: Option<Vec<PathRule>>,
    allow_write: Option<Vec<PathRule>>,
    deny_read: Vec<PathRule>,
    deny_write: Vec<PathRule>,
    pinned: Mutex<PinnedPaths>,
}

/// What is resolved only once, so that putting a link where an allowed folder was cannot widen the rules.
#[derive(Default)]
struct PinnedPaths {
    allow_lists: Option<AllowLists>,
    /// The real path of each working folder, by the path that was given.
    working_folders: HashMap<PathBuf, PathBuf>,
}

/// The resolved allow rules. A list is `None` if the program gave none.
#[derive(Clone)]
struct AllowLists {
    read: Option<Arc<[PathRule]>>,
    write: Option<Arc<[PathRule]>>,
}

impl PathRuleSet {
    /// Parses the rules of a workspace in the folder `cwd`. Fails with a message that names the wrong option.
    pub fn new(options: PathOptions, cwd: &Path, location: FileLocation) -> Result<Self, String> {
        let parser = ListParser { cwd, location, has_moving_cwd: options.has_moving_cwd };
        let parse_allow_list = |name, entries: Option<&[String]>| {
            entries.map(|entries| parser.parse(name, entries, Effect::Allow)).transpose()
        };
        Ok(Self {
            allow_read: parse_allow_list("allowRead", options.allow_read.as_deref())?,
            allow_write: parse_allow_list("allowWrite", options.allow_write.as_deref())?,
            deny_read: parser.parse("denyRead", &options.deny_read, Effect::Deny)?,
            deny_write: parser.parse("denyWrite", &options.deny_write, Effect::Deny)?,
            pinned: Mutex::default(),
            options,
        })
    }

    /// The same rules for a sandbox, which may have another working folder than `cwd`.
    ///
    /// An entry beneath `cwd` becomes relative, so it applies beneath the sandbox's folder. A deny entry also stays
    /// where it was. If the rules cannot be carried over, the result allows nothing.
    pub fn for_sandbox(&self, cwd: &Path) -> Self {
        let make_relative = |entry: &String| {
            if self.options.has_moving_cwd || cwd.parent().is_none() {
                return None;
            }
            beneath(Path::new(&*expand_home(entry)), cwd).map(|rest| format!("./{}", rest.display()))
        };
        let mut options = self.options.clone();
        for entry in options.allow_read.iter_mut().chain(&mut options.allow_write).flatten() {
            if let Some(relative) = make_relative(entry) {
                *entry = relative;
            }
        }
        options.deny_read.extend(self.options.deny_read.iter().filter_map(make_relative));
        options.deny_write.extend(self.options.deny_write.iter().filter_map(make_relative));

        Self::new(options, cwd, FileLocation::External).unwrap_or_else(|cause| {
            tracing::warn!(%cause, "the path rules cannot be used in a sandbox, so every path is refused there");
            Self {
                options: self.options.clone(),
                allow_read: Some(Vec::new()),
                allow_write: Some(Vec::new()),
                deny_read: Vec::new(),
                deny_write: Vec::new(),
                pinned: Mutex::default(),
            }
        })
    }

    /// The policy for one call in the folder `given_cwd`. It looks at the file system, so it may block.
    pub fn resolve(&self, fs: &dyn FileSystem, given_cwd: &Path) -> io::Result<PathPolicy> {
        let cwd = self.pin_working_folder(fs, given_cwd)?;
        let mut resolver = RuleResolver { fs, cwd: &cwd, failure: None };
        if fs.is_remote() {
            let deny_rules = self.deny_read.iter().chain(&self.deny_write);
            let bases: Vec<_> = deny_rules.map(|rule| resolver.absolute_base(rule)).collect();
            fs.prefetch(Prefetch::Resolving, &bases);
        }
        let allow_lists = self.pin_allow_lists(&mut resolver)?;
        let deny_read = resolver.resolve_deny_list(&self.deny_read);
        let deny_write = resolver.resolve_deny_list(&self.deny_write);
        resolver.check()?;

        let only_cwd = || Arc::from([PathRule::tree(cwd.clone())]);
        let allow_read = allow_lists.read.unwrap_or_else(only_cwd);
        let allow_write = allow_lists.write.unwrap_or_else(only_cwd);
        Ok(PathPolicy {
            cwd,
            configured_allow_read: allow_read.clone(),
            configured_allow_write: allow_write.clone(),
            allow_read,
            allow_write,
            deny_read,
            deny_write,
        })
    }

    fn pin_allow_lists(&self, resolver: &mut RuleResolver<'_>) -> io::Result<AllowLists> {
        if let Some(lists) = &self.pinned.lock().allow_lists {
            return Ok(lists.clone());
        }
        let lists = AllowLists {
            read: self.allow_read.as_deref().map(|rules| resolver.resolve_allow_list(rules)),
            write: self.allow_write.as_deref().map(|rules| resolver.resolve_allow_list(rules)),
        };
        resolver.check()?;
        Ok(self.pinned.lock().allow_lists.get_or_insert(lists).clone())
    }

    /// The real path of a working folder. A folder that does not exist yet is not pinned.
    fn pin_working_folder(&self, fs: &dyn FileSystem, given: &Path) -> io::Result<PathBuf> {
        if let Some(real) = self.pinned.lock().working_folders.get(given) {
            return Ok(real.clone());
        }
        let real = fs.resolve(given)?;
        if fs.metadata(&real).is_ok() {
            let folders = &mut self.pinned.lock().working_folders;
            if folders.len() == MAX_PINNED_FOLDERS {
                tracing::debug!(limit = MAX_PINNED_FOLDERS, "too many working folders; each will be resolved again");
                folders.clear();
            }
            folders.insert(given.to_owned(), real.clone());
        }
        Ok(real)
    }
}

/// Parses the four lists of one workspace.
struct ListParser<'a> {
    cwd: &'a Path,
    location: FileLocation,
    has_moving_cwd: bool,
}

impl ListParser<'_> {
    fn parse(&self, option_name: &str, entries: &[String], effect: Effect) -> Result<Vec<PathRule>, String> {
        let parser = EntryParser { cwd: self.cwd, effect, case: self.location.letter_case() };
        let is_local = self.location == FileLocation::LocalDisk;
        let brackets = if is_local { Brackets::LiteralIfOnDisk } else { Brackets::Literal };
        let mut rules = Vec::new();
        for entry in entries {
            let rule =
                parser.parse(entry, brackets).map_err(|why| format!("`{option_name}` cannot use {entry:?}: {why}"))?;
            let is_relative = !rule.base.has_root() && !rule.base.starts_with("~");
            if effect == Effect::Allow && self.has_moving_cwd && is_relative {
                return Err(format!(
                    "`{option_name}` needs absolute paths when `cwd` is a function, but has {entry:?}"
                ));
            }
            // Other file systems cannot be asked yet whether the name exists, so there an entry has both meanings.
            let as_glob = if is_local { None } else { parser.parse(entry, Brackets::Glob).ok() };
            let as_glob = as_glob.filter(|as_glob| as_glob.base != rule.base);
            rules.push(rule);
            rules.extend(as_glob);
        }
        Ok(rules)
    }
}

/// Makes rules absolute and follows the links in them.
struct RuleResolver<'a> {
    fs: &'a dyn FileSystem,
    cwd: &'a Path,
    /// The latest failure that may be temporary.
    failure: Option<io::Error>,
}

impl RuleResolver<'_> {
    fn absolute_base(&self, rule: &PathRule) -> PathBuf {
        let in_home = rule.base.strip_prefix("~").ok().and_then(|rest| Some(self.fs.home()?.join(rest)));
        in_home.unwrap_or_else(|| self.cwd.join(&rule.base)).components().collect()
    }

    /// The rule at its real path. If that cannot be found, the rule keeps the path that it names.
    fn resolve(&mut self, rule: &PathRule) -> PathRule {
        use io::ErrorKind::{InvalidFilename, InvalidInput, PermissionDenied};
        if rule.starts_at_root() {
            return rule.clone();
        }
        let base = self.absolute_base(rule);
        match self.fs.resolve(&base) {
            Ok(real) => rule.with_base(real),
            Err(error) => {
                tracing::debug!(path = %base.display(), kind = %error.kind(), "cannot follow the links in a path rule");
                if !matches!(error.kind(), InvalidFilename | InvalidInput | PermissionDenied) {
                    self.failure = Some(error);
                }
                rule.with_base(base)
            }
        }
    }

    fn resolve_allow_list(&mut self, rules: &[PathRule]) -> Arc<[PathRule]> {
        rules.iter().map(|rule| self.resolve(rule)).collect()
    }

    /// A deny rule covers both the path that it names and wherever that leads today.
    fn resolve_deny_list(&mut self, rules: &[PathRule]) -> Vec<PathRule> {
        let mut resolved = Vec::new();
        for rule in rules {
            let named = rule.with_base(self.absolute_base(rule));
            let real = self.resolve(rule);
            if named.base != real.base {
                resolved.push(named);
            }
            resolved.push(real);
        }
        resolved
    }

    /// Fails if a remote back end could not resolve a rule. It may work again in a moment, and the call would then go
    /// on with a rule whose link was missed.
    fn check(&mut self) -> io::Result<()> {
        match self.failure.take() {
            Some(error) if self.fs.is_remote() => Err(error),
            _ => Ok(()),
        }
    }
}
