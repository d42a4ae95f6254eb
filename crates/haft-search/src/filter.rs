//! Narrows a search by globs, a file type and the names of folders.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::types::{Types, TypesBuilder};

use super::name_hint::NameHint;
use super::normal_forms::other_normal_form;
use haft_base::text::PathGlob;
use haft_base::{Error, Result, quoted};
use haft_fs::{EntryKind, beneath};

/// How many of a glob's parts are checked for naming a link or a hidden entry.
const MAX_NAMED_LEVELS: usize = 16;

/// Chooses files by their paths. The default admits every file.
#[derive(Default)]
pub struct Filter {
    globs: Vec<AnchoredGlob>,
    skipped_folders: Vec<String>,
    /// `None` admits every hidden entry. Otherwise it holds the parts of the globs that ask for some, such as `.env*`.
    wanted_hidden: Option<Vec<PathGlob>>,
    types: Option<Types>,
    hint: NameHint,
}

/// A glob that is matched against paths relative to `base`.
struct AnchoredGlob {
    base: PathBuf,
    glob: PathGlob,
    /// `base` and the glob up to its first wildcard: the folder that all matches lie in.
    literal_prefix: PathBuf,
    /// How many levels below `base` a match can be, where the pattern fixes that.
    depth: Option<usize>,
    is_negated: bool,
    /// The `.ts` of a glob like `*.ts`. Such globs are common, and comparing text is far quicker.
    suffix: Option<String>,
    /// The glob up to each of its slashes. These are compiled when the first link is met.
    prefixes: OnceLock<Vec<PathGlob>>,
}

impl Filter {
    /// A pattern with a slash is anchored at `base`; one without matches at any depth. `!` in front excludes. A file
    /// must match one of several globs, and none that excludes.
    pub fn with_glob(self, base: &Path, pattern: &str) -> Result<Self> {
        let filter = self.with_glob_as_written(base, pattern)?;
        // Inside `[…]`, a decomposed letter and its accent would become two separate choices.
        let mut classes = pattern.split('[').skip(1).filter_map(|rest| rest.split(']').next());
        let has_accent_in_class = classes.any(|class| !class.is_ascii());
        match other_normal_form(pattern) {
            Some(other) if !has_accent_in_class => filter.with_glob_as_written(base, &other),
            _ => Ok(filter),
        }
    }

    fn with_glob_as_written(mut self, base: &Path, pattern: &str) -> Result<Self> {
        let is_negated = pattern.starts_with('!');
        let anchored = relative_to_base(pattern.strip_prefix('!').unwrap_or(pattern));
        let glob = PathGlob::new(&anchored).map_err(|why| {
            Error::invalid_input(
                format!("The glob {} is not valid: {why}", quoted(pattern)),
                "Use a form like `src/**/*.{ts,tsx}`",
            )
            .with_reason("invalid-glob")
        })?;
        let literal_prefix = base.join(PathGlob::split(&anchored).0).components().collect();
        // A negated class can match a slash.
        let has_fixed_depth = !anchored.contains("**") && !anchored.contains("[!") && !anchored.contains("[^");
        let depth = has_fixed_depth.then(|| anchored.split('/').count());
        let is_plain = |text: &&str| !text.contains(['/', '*', '?', '[', '{', '}', '\\']);
        let suffix = anchored.strip_prefix("**/*").filter(is_plain).map(str::to_owned);
        self.hint = if is_negated || !self.globs.is_empty() { NameHint::default() } else { NameHint::of(&anchored) };
        if !is_negated && let Some(wanted_hidden) = &mut self.wanted_hidden {
            let dotted = anchored.split('/').filter(|part| part.starts_with('.')).take(MAX_NAMED_LEVELS);
            wanted_hidden.extend(dotted.filter_map(|part| PathGlob::new(part).ok()));
        }
        let prefixes = OnceLock::new();
        self.globs.push(AnchoredGlob {
            base: base.to_owned(),
            glob,
            literal_prefix,
            depth,
            is_negated,
            suffix,
            prefixes,
        });
        Ok(self)
    }

    /// A filter that enters no folder with one of these names, unless the search starts in it.
    pub fn skipping(names: &[String]) -> Self {
        Self { skipped_folders: names.to_vec(), ..Self::default() }
    }

    /// Leaves out names that start with a dot, unless a glob that is added later spells out that dot.
    pub fn without_hidden(self) -> Self {
        Self { wanted_hidden: Some(Vec::new()), ..self }
    }

    /// Admits only the files of one of ripgrep's file types, such as `ts`.
    pub fn with_type(self, name: &str) -> Result<Self> {
        let types = TypesBuilder::new().add_defaults().select(name).build().map_err(|_| {
            let next = "Use one such as ts, js, py, rust, go, java, c or cpp, or give a `glob` instead";
            Error::invalid_input(format!("{} is not a known `type`", quoted(name)), next)
                .with_reason("unknown-file-type")
        })?;
        Ok(Self { types: Some(types), ..self })
    }

    /// A quick first test: false for most of the files that [`Self::admits`] refuses, and never for one that it admits.
    pub(crate) fn may_admit_name(&self, name: &OsStr) -> bool {
        self.hint.allows(name)
    }

    /// For each byte, whether an admitted file's name may end in it.
    pub(crate) fn possible_last_bytes(&self) -> [bool; 256] {
        std::array::from_fn(|byte| self.hint.allows_last(byte as u8))
    }

    /// Whether a file passes the filter, or whether a folder may hold a file that does.
    pub(crate) fn admits(&self, path: &Path, kind: EntryKind) -> bool {
        let is_of_type = |types: &Types| kind == EntryKind::Folder || types.matched(path, false).is_whitelist();
        (self.including_globs().next().is_none() || self.including_globs().any(|glob| glob.admits(path, kind)))
            && !self.excludes(path, kind)
            && self.types.as_ref().is_none_or(is_of_type)
    }

    /// Whether a glob or a type was given.
    pub(crate) fn narrows(&self) -> bool {
        !self.globs.is_empty() || self.types.is_some()
    }

    /// Whether the filter says which files to take, and not only which to leave out.
    pub(crate) fn selects_files(&self) -> bool {
        self.including_globs().next().is_some() || self.types.is_some()
    }

    /// Whether a glob matches the folder's own path, as `packages/*` does with `packages/core`.
    pub(crate) fn matches_folder(&self, folder: &Path) -> bool {
        self.may_admit_name(folder.file_name().unwrap_or_default())
            && self.including_globs().any(|glob| glob.admits(folder, EntryKind::File))
            && !self.excludes(folder, EntryKind::Folder)
    }

    /// Whether a glob ends in the very name of the file, with no wildcard.
    pub(crate) fn names_exactly(&self, file: &Path) -> bool {
        self.including_globs().any(|glob| Path::new(glob.glob.as_str()).file_name() == file.file_name())
    }

    /// Whether a glob names the folder by a part other than `**`, as `packages/*/src` does with `packages/core`.
    pub(crate) fn leads_through(&self, folder: &Path) -> bool {
        self.including_globs().any(|glob| glob.leads_through(folder)) && !self.excludes(folder, EntryKind::Folder)
    }

    /// The largest number of folders that one glob [leads through](Self::leads_through).
    pub(crate) fn max_named_levels(&self) -> usize {
        self.including_globs().map(|glob| glob.prefix_texts().count()).max().unwrap_or_default()
    }

    /// Each glob up to its first wildcard.
    pub(crate) fn leading_paths(&self) -> impl Iterator<Item = &Path> {
        self.including_globs().map(|glob| &*glob.literal_prefix)
    }

    fn including_globs(&self) -> impl Iterator<Item = &AnchoredGlob> {
        self.globs.iter().filter(|glob| !glob.is_negated)
    }

    fn excludes(&self, path: &Path, kind: EntryKind) -> bool {
        let is_unwanted_hidden = |wanted: &Vec<PathGlob>| {
            let name = path.file_name().unwrap_or_default();
            name.as_encoded_bytes().starts_with(b".") && !wanted.iter().any(|glob| glob.is_match(Path::new(name)))
        };
        (kind == EntryKind::Folder && self.skipped_folders.iter().any(|name| path.ends_with(name)))
            || self.wanted_hidden.as_ref().is_some_and(is_unwanted_hidden)
            || self.globs.iter().any(|glob| glob.is_negated && !glob.admits(path, kind))
    }
}

/// Rewrites a glob so that it matches whole paths: `*.ts` becomes `**/*.ts`, and `./src/` becomes `src/**`.
fn relative_to_base(pattern: &str) -> String {
    let trimmed = pattern.trim_end_matches('/');
    let mut anchored = if trimmed.contains('/') {
        pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
    } else {
        format!("**/{trimmed}")
    };
    if pattern.ends_with('/') {
        anchored = anchored.strip_suffix("**/.").unwrap_or(&anchored).to_owned();
        anchored.push_str(if anchored.is_empty() { "**" } else { "/**" });
    }
    anchored
}

impl AnchoredGlob {
    /// The glob up to each of its slashes, but for those that end in `**`.
    fn prefix_texts(&self) -> impl Iterator<Item = &str> {
        let text = self.glob.as_str();
        let prefixes = text.match_indices('/').map(|(slash, _)| &text[..slash]);
        prefixes.filter(|prefix| !prefix.ends_with("**")).take(MAX_NAMED_LEVELS)
    }

    fn leads_through(&self, folder: &Path) -> bool {
        let Some(relative) = beneath(folder, &self.base) else { return false };
        // A slash inside braces gives a prefix that is not a valid glob.
        let compile = || self.prefix_texts().filter_map(|prefix| PathGlob::new(prefix).ok()).collect();
        self.prefixes.get_or_init(compile).iter().any(|prefix| prefix.is_match(relative))
    }

    fn admits(&self, path: &Path, kind: EntryKind) -> bool {
        let Some(relative) = beneath(path, &self.base) else { return self.is_negated };
        if self.is_negated || kind != EntryKind::Folder {
            let is_match = match &self.suffix {
                Some(suffix) => relative.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()),
                None => self.glob.is_match(relative),
            };
            return is_match != self.is_negated;
        }
        let is_on_the_way =
            beneath(path, &self.literal_prefix).is_some() || beneath(&self.literal_prefix, path).is_some();
        is_on_the_way && self.depth.is_none_or(|depth| relative.iter().count() < depth)
    }
}
