//! Which paths may be read and changed.

use std::cell::Cell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::back_ends::Files;
use super::locate::expand_home;
use super::{Origin, WorkspaceOptions};
use haft_base::text::PathGlob;
use haft_fs::spelling::{NAMES_IGNORE_CASE, share_of, with_slashes};
use haft_fs::{FileSystem, Kind, Need, Rule, beneath};
use haft_shell::sandbox::{Monorepo, PathRules};

/// How many working folders keep their resolved allow rules.
const MAX_PINNED_FOLDERS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Allow,
    Deny,
}

/// How to take brackets and braces in an entry, which may be a glob or a part of a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// A name if this machine has it. Only here is `~` known before a call.
    ByDisk,
    Name,
    Glob,
}

/// Whether `.ENV` may name the file `.env`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LetterCase {
    Counts,
    MayNotCount,
}

impl LetterCase {
    fn of(files: &Files) -> Self {
        match files {
            Files::Disk | Files::Memory(_) if !NAMES_IGNORE_CASE => Self::Counts,
            // Nothing is known of the program's own store, or of a sandbox.
            _ => Self::MayNotCount,
        }
    }
}

/// A relative entry gives a relative base.
fn parse_rule(entry: &str, cwd: &Path, effect: Effect, reading: Reading, case: LetterCase) -> Result<Rule, String> {
    if entry.is_empty() || entry.contains('\0') || entry.starts_with('!') {
        return Err("it is empty, holds a NUL or starts with `!`".into());
    }
    if entry == "**" {
        return Ok(Rule::tree("/".into()));
    }
    let entry = if reading == Reading::ByDisk { expand_home(entry) } else { with_slashes(entry.into()) };
    let ignores_case = case == LetterCase::MayNotCount && effect == Effect::Deny;
    // Brackets and braces in the name of something that exists are no glob. A relative deny rule moves with `cwd`.
    let is_literal = |part: &&Path| {
        let may_be = part.has_root() || effect == Effect::Allow;
        let exists = || reading == Reading::Name || (reading == Reading::ByDisk && cwd.join(part).exists());
        *part == cwd || (may_be && !part.to_string_lossy().contains(['*', '?']) && exists())
    };
    let literal = Path::new(&*entry).ancestors().find(is_literal);
    let (known, rest) = entry.split_at(literal.map_or(0, |part| part.as_os_str().len()));
    let (prefix, glob) = PathGlob::split(if known.is_empty() { rest } else { rest.trim_start_matches('/') });
    let base: PathBuf = Path::new(known).join(prefix).components().collect();
    let glob = glob.trim_end_matches('/');
    let is_floating = !entry.trim_end_matches('/').contains('/') || entry.starts_with("**/");
    let glob = match glob {
        "" | "**" => return Ok(Rule { ignores_case, ..Rule::tree(base) }),
        // So that `**/secrets/**` also hides the folder itself, as `secrets/**` does.
        _ if effect == Effect::Deny && glob.ends_with("/**") && entry.starts_with("**/") => {
            glob[..glob.len() - 3].to_owned()
        }
        _ if is_floating && !glob.starts_with("**/") => format!("**/{glob}"),
        _ => glob.to_owned(),
    };
    let glob = if ignores_case { PathGlob::ignoring_case(&glob) } else { PathGlob::new(&glob) };
    Ok(Rule { base, glob: Some(glob?), is_anywhere: is_floating && effect == Effect::Deny, ignores_case })
}

/// The rules as the options gave them.
pub struct Rules {
    written: Written,
    allow_read: Option<Vec<Rule>>,
    allow_write: Option<Vec<Rule>>,
    deny_read: Vec<Rule>,
    deny_write: Vec<Rule>,
    /// Allow rules are resolved once, so that putting a link where an allowed folder was cannot widen them.
    pinned: Mutex<Pinned>,
    /// `None` when `cwd` moves or `allowRead` is given: a repository around the folder is then closed.
    monorepo: Option<Arc<Monorepo>>,
}

#[derive(Clone)]
struct Written {
    allow: [Option<Vec<String>>; 2],
    deny: [Vec<String>; 2],
    has_moving_cwd: bool,
}

#[derive(Default)]
struct Pinned {
    explicit: Option<[Option<Arc<[Rule]>>; 2]>,
    folders: HashMap<PathBuf, PathBuf>,
}

impl Rules {
    pub(super) fn new(options: &WorkspaceOptions, cwd: &Path, origin: &Origin, files: &Files) -> Result<Self, String> {
        let written = Written {
            allow: [options.allow_read.clone(), options.allow_write.clone()],
            deny: [options.deny_read.clone(), options.deny_write.clone()],
            has_moving_cwd: origin.has_moving_cwd,
        };
        let readings: &[_] = if files.are_here() { &[Reading::ByDisk] } else { &[Reading::Name, Reading::Glob] };
        Self::parse(written, cwd, readings, LetterCase::of(files))
    }

    /// The same rules for a sandbox, whose working folder may be another: what was beneath `cwd` is beneath that.
    pub fn carried_over(&self, cwd: &Path) -> Self {
        let mut written = self.written.clone();
        let moved = |entry: &String| {
            let stays = self.written.has_moving_cwd || cwd.parent().is_none();
            let rest = beneath(Path::new(&*expand_home(entry)), cwd).map(|rest| format!("./{}", rest.display()));
            rest.filter(|_| !stays)
        };
        written.allow.iter_mut().flatten().flatten().for_each(|entry| *entry = moved(entry).unwrap_or(entry.clone()));
        written.deny.iter_mut().for_each(|list| list.extend(list.iter().filter_map(moved).collect::<Vec<_>>()));
        Self::parse(written, cwd, &[Reading::Name, Reading::Glob], LetterCase::MayNotCount).unwrap_or_else(|_| Self {
            written: self.written.clone(),
            allow_read: Some(Vec::new()),
            allow_write: Some(Vec::new()),
            deny_read: Vec::new(),
            deny_write: Vec::new(),
            pinned: Mutex::default(),
            monorepo: None,
        })
    }

    fn parse(written: Written, cwd: &Path, readings: &[Reading], case: LetterCase) -> Result<Self, String> {
        let parse = |name: &str, entries: &[String], effect: Effect| -> Result<Vec<Rule>, String> {
            let parse_one = |entry: &String| {
                let first = parse_rule(entry, cwd, effect, readings[0], case);
                let mut rules = vec![first.map_err(|why| format!("`{name}` cannot use {entry:?}: {why}"))?];
                rules.extend(
                    readings[1..].iter().filter_map(|reading| parse_rule(entry, cwd, effect, *reading, case).ok()),
                );
                rules.dedup_by(|a, b| a.base == b.base);
                let is_relative = !rules[0].base.has_root() && !rules[0].base.starts_with("~");
                if effect == Effect::Allow && written.has_moving_cwd && is_relative {
                    return Err(format!("`{name}` needs absolute paths when `cwd` is a function, but has {entry:?}"));
                }
                Ok(rules)
            };
            Ok(entries.iter().map(parse_one).collect::<Result<Vec<_>, _>>()?.concat())
        };
        let allow =
            |name, entries: &Option<Vec<String>>| entries.as_deref().map(|list| parse(name, list, Effect::Allow));
        Ok(Self {
            allow_read: allow("allowRead", &written.allow[0]).transpose()?,
            allow_write: allow("allowWrite", &written.allow[1]).transpose()?,
            deny_read: parse("denyRead", &written.deny[0], Effect::Deny)?,
            deny_write: parse("denyWrite", &written.deny[1], Effect::Deny)?,
            pinned: Mutex::default(),
            monorepo: (!written.has_moving_cwd && written.allow[0].is_none()).then(Arc::default),
            written,
        })
    }

    /// The policy for one call in the folder `given_cwd`.
    pub fn policy(&self, fs: &dyn FileSystem, given_cwd: &Path) -> io::Result<Policy> {
        let cwd = self.pinned_folder(fs, given_cwd)?;
        let anchored = |rule: &Rule| -> PathBuf {
            let at_home = rule.base.strip_prefix("~").ok().and_then(|rest| Some(fs.home()?.join(rest)));
            at_home.unwrap_or_else(|| cwd.join(&rule.base)).components().collect()
        };
        if fs.is_distant() {
            let bases = self.deny_read.iter().chain(&self.deny_write).map(anchored).collect::<Vec<_>>();
            fs.expect(Need::Resolving, &bases);
        }
        let failure = Cell::new(None);
        let resolved = |rule: &Rule| {
            if rule.starts_at_the_top() {
                return rule.clone();
            }
            let base = anchored(rule);
            let note = |error: io::Error| {
                use io::ErrorKind::{InvalidFilename, InvalidInput, PermissionDenied};
                if !matches!(error.kind(), InvalidFilename | InvalidInput | PermissionDenied) {
                    failure.set(Some(error));
                }
            };
            rule.with_base(fs.resolve(&base).map_err(note).unwrap_or(base))
        };
        // A back end that fails now may work in a moment, and a link in a rule would then have been missed.
        let check = || failure.take().filter(|_| fs.is_distant()).map_or(Ok(()), Err);
        let known = self.pinned.lock().explicit.clone();
        let explicit = match known {
            Some(lists) => lists,
            None => {
                let lists = [&self.allow_read, &self.allow_write];
                let lists = lists.map(|rules| rules.as_ref().map(|rules| rules.iter().map(resolved).collect()));
                check()?;
                self.pinned.lock().explicit.get_or_insert(lists).clone()
            }
        };
        let [allow_read, allow_write] = explicit.map(|rules| rules.unwrap_or_else(|| [Rule::tree(cwd.clone())].into()));
        // A deny rule covers both the name that it gives and wherever that leads today.
        let [deny_read, deny_write] = [&self.deny_read, &self.deny_write].map(|rules| {
            let both = |rule: &Rule| {
                let (named, real) = (rule.with_base(anchored(rule)), resolved(rule));
                (named.base != real.base).then_some(named).into_iter().chain([real])
            };
            rules.iter().flat_map(both).collect()
        });
        check()?;
        Ok(Policy {
            cwd,
            given_allow: [allow_read.clone(), allow_write.clone()],
            allow_read,
            allow_write,
            deny_read,
            deny_write,
            monorepo: self.monorepo.clone(),
        })
    }

    fn pinned_folder(&self, fs: &dyn FileSystem, given: &Path) -> io::Result<PathBuf> {
        if let Some(real) = self.pinned.lock().folders.get(given) {
            return Ok(real.clone());
        }
        let real = fs.resolve(given)?;
        if fs.metadata(&real).is_ok() {
            let folders = &mut self.pinned.lock().folders;
            if folders.len() == MAX_PINNED_FOLDERS {
                folders.clear();
            }
            folders.insert(given.to_owned(), real.clone());
        }
        Ok(real)
    }
}

/// The rules for one call. Its methods take real paths.
#[derive(Clone, Debug)]
pub struct Policy {
    cwd: PathBuf,
    pub allow_read: Arc<[Rule]>,
    pub allow_write: Arc<[Rule]>,
    /// The two allow lists without the commands' own folders.
    pub(super) given_allow: [Arc<[Rule]>; 2],
    pub deny_read: Vec<Rule>,
    pub deny_write: Vec<Rule>,
    monorepo: Option<Arc<Monorepo>>,
}

pub fn any_covers(rules: &[Rule], path: &Path) -> bool {
    rules.iter().any(|rule| rule.covers(path))
}

impl Policy {
    /// It allows nothing.
    pub(super) fn closed(cwd: &Path) -> Self {
        let (allow_read, allow_write, given_allow, deny_read, deny_write) = Default::default();
        Self { cwd: cwd.into(), allow_read, allow_write, given_allow, deny_read, deny_write, monorepo: None }
    }

    /// The rules for commands.
    pub(super) fn path_rules(&self) -> PathRules<'_> {
        let Self { given_allow: [allow_read, allow_write], deny_read, deny_write, monorepo, .. } = self;
        PathRules { allow_read, allow_write, deny_read, deny_write, monorepo: monorepo.as_deref() }
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    pub(super) fn open_for_reading(&mut self, folder: &Path) {
        self.allow_read = self.allow_read.iter().cloned().chain([Rule::tree(folder.into())]).collect();
    }

    pub(super) fn open_for_writing(&mut self, folder: &Path) {
        self.allow_write = self.allow_write.iter().cloned().chain([Rule::tree(folder.into())]).collect();
    }

    /// Whether anything on this Windows network share may be read or changed.
    pub(super) fn reaches_share(&self, share: &Path) -> bool {
        let mut rules = self.allow_read.iter().chain(&*self.allow_write);
        rules.any(|rule| rule.starts_at_the_top() || share_of(&rule.base).is_some_and(|own| own == share))
    }

    pub fn can_read(&self, path: &Path) -> bool {
        any_covers(&self.allow_read, path) && !any_covers(&self.deny_read, path)
    }

    /// Whether a listing or a search may name the path.
    pub fn shows(&self, path: &Path, kind: Kind) -> bool {
        if kind == Kind::Folder { self.can_enter(path) } else { self.can_read(path) }
    }

    /// Whether something readable may lie in the folder.
    fn can_enter(&self, folder: &Path) -> bool {
        let leads_to = |rule: &Rule| {
            beneath(&rule.base, folder).is_some() || (rule.glob.is_some() && beneath(folder, &rule.base).is_some())
        };
        self.allow_read.iter().any(|rule| rule.covers(folder) || leads_to(rule)) && !any_covers(&self.deny_read, folder)
    }

    /// Whether a listing or a search may start at the folder. It then shows only what is readable.
    pub fn can_explore(&self, folder: &Path) -> bool {
        let mut roots = self.allow_read.iter().map(|rule| &rule.base).chain([&self.cwd]);
        self.can_enter(folder) && roots.any(|root| beneath(folder, root).is_some())
    }

    /// Whether an entry of `allowWrite` starts at or above `path`. Its glob and the deny rules are not looked at.
    pub fn might_write(&self, path: &Path) -> bool {
        self.allow_write.iter().any(|rule| beneath(path, &rule.base).is_some())
    }

    /// Whether an entry of `allowWrite` names `protected`, something inside it, or a glob into `.git`.
    pub fn names_for_writing(&self, protected: &Path, path: &Path) -> bool {
        let names = |rule: &Rule| {
            beneath(&rule.base, protected).is_some()
                || rule.glob.as_ref().is_some_and(|glob| glob.as_str().contains(".git/"))
        };
        self.allow_write.iter().any(|rule| rule.covers(path) && names(rule))
    }
}
