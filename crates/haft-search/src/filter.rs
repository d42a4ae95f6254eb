//! Narrows a search by globs, a file type and the names of folders.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::types::{Types, TypesBuilder};

use super::name_hint::NameHint;
use super::normal_forms::other_form;
use haft_base::text::PathGlob;
use haft_base::{Error, Result, quoted};
use haft_fs::{Kind, beneath};

/// How many of a glob's leading parts can name a link.
const MAX_NAMED_LEVELS: usize = 16;

#[derive(Default)]
pub struct Filter {
    globs: Vec<Anchored>,
    skipped_folders: Vec<String>,
    /// Set if hidden entries are skipped: the parts of the globs that ask for some, such as `.env*`.
    wanted_hidden: Option<Vec<PathGlob>>,
    types: Option<Types>,
    hint: NameHint,
}

struct Anchored {
    base: PathBuf,
    glob: PathGlob,
    /// The folder that all matches lie in.
    within: PathBuf,
    /// How many levels below `base` a match can be, where the pattern fixes that.
    depth: Option<usize>,
    is_negated: bool,
    /// For a glob like `*.ts`, which is common, and far quicker to try as text.
    ending: Option<String>,
    /// The glob up to each of its slashes. They are compiled when a link is met.
    prefixes: OnceLock<Vec<PathGlob>>,
}

impl Filter {
    /// A pattern with a slash is anchored at `base`; one without matches at any depth. `!` in front excludes. A file
    /// must match one of several globs, and none that excludes.
    pub fn with_glob(self, base: &Path, pattern: &str) -> Result<Self> {
        let filter = self.with_exact_glob(base, pattern)?;
        // In a class, a letter and its accent would be two choices.
        let has_accent_in_class = pattern.split('[').skip(1).any(|rest| !rest.split(']').take(1).all(str::is_ascii));
        match other_form(pattern) {
            Some(other) if !has_accent_in_class => filter.with_exact_glob(base, &other),
            _ => Ok(filter),
        }
    }

    fn with_exact_glob(mut self, base: &Path, pattern: &str) -> Result<Self> {
        let (is_negated, positive) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let mut anchored = if positive.trim_end_matches('/').contains('/') {
            positive.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
        } else {
            format!("**/{}", positive.trim_end_matches('/'))
        };
        if positive.ends_with('/') {
            anchored = anchored.strip_suffix("**/.").unwrap_or(&anchored).to_owned();
            anchored.push_str(if anchored.is_empty() { "**" } else { "/**" });
        }
        let glob = PathGlob::new(&anchored).map_err(|why| {
            Error::invalid_input(
                format!("The glob {} is not valid: {why}", quoted(pattern)),
                "Use a form like `src/**/*.{ts,tsx}`",
            )
        })?;
        let within = base.join(PathGlob::split(&anchored).0).components().collect();
        let depth = (!anchored.contains("**") && !anchored.contains("[!") && !anchored.contains("[^"))
            .then(|| anchored.split('/').count());
        let is_plain = |text: &&str| !text.contains(['/', '*', '?', '[', '{', '}', '\\']);
        let ending = anchored.strip_prefix("**/*").filter(is_plain).map(str::to_owned);
        self.hint = if is_negated || !self.globs.is_empty() { NameHint::default() } else { NameHint::of(&anchored) };
        if let Some(wanted_hidden) = self.wanted_hidden.as_mut().filter(|_| !is_negated) {
            let dotted = anchored.split('/').filter(|part| part.starts_with('.')).take(MAX_NAMED_LEVELS);
            wanted_hidden.extend(dotted.filter_map(|part| PathGlob::new(part).ok()));
        }
        let prefixes = OnceLock::new();
        self.globs.push(Anchored { base: base.to_owned(), glob, within, depth, is_negated, ending, prefixes });
        Ok(self)
    }

    /// Folders with these names are not entered, unless the search starts in one.
    pub fn skipping(names: &[String]) -> Self {
        Self { skipped_folders: names.to_vec(), ..Self::default() }
    }

    /// Leaves out names that start with a dot, unless a glob that is added later spells that dot.
    pub fn without_hidden(self) -> Self {
        Self { wanted_hidden: Some(Vec::new()), ..self }
    }

    /// `name` is one of ripgrep's file types.
    pub fn with_type(self, name: &str) -> Result<Self> {
        let types = TypesBuilder::new().add_defaults().select(name).build().map_err(|_| {
            let next = "Use one such as ts, js, py, rust, go, java, c or cpp, or give a `glob` instead";
            Error::invalid_input(format!("{} is not a known `type`", quoted(name)), next)
        })?;
        Ok(Self { types: Some(types), ..self })
    }

    /// False for most of the files that `admits` would refuse, and much quicker.
    pub fn may_admit_name(&self, name: &OsStr) -> bool {
        self.hint.allows(name)
    }

    /// For each byte, whether an admitted file's name may end in it.
    pub fn possible_last_bytes(&self) -> [bool; 256] {
        std::array::from_fn(|byte| self.hint.allows_last(byte as u8))
    }

    /// For a folder: whether a match may lie inside it.
    pub fn admits(&self, path: &Path, kind: Kind) -> bool {
        let is_of_type = |types: &Types| kind == Kind::Folder || types.matched(path, false).is_whitelist();
        (self.positive().next().is_none() || self.positive().any(|glob| glob.admits(path, kind)))
            && !self.excludes(path, kind)
            && self.types.as_ref().is_none_or(is_of_type)
    }

    /// Whether a glob or a type was given.
    pub fn narrows(&self) -> bool {
        !self.globs.is_empty() || self.types.is_some()
    }

    /// Whether it says which files to take, and not only which to leave out.
    pub fn selects_files(&self) -> bool {
        self.positive().next().is_some() || self.types.is_some()
    }

    /// Whether a glob matches the folder's own path, as `packages/*` does with `packages/core`.
    pub fn fits_folder(&self, folder: &Path) -> bool {
        self.may_admit_name(folder.file_name().unwrap_or_default())
            && self.positive().any(|glob| glob.admits(folder, Kind::File))
            && !self.excludes(folder, Kind::Folder)
    }

    /// Whether a glob ends in the very name of the file, with no wildcard.
    pub fn spells_name_of(&self, file: &Path) -> bool {
        self.positive().any(|glob| Path::new(glob.glob.as_str()).file_name() == file.file_name())
    }

    /// Whether a glob leads into the folder by a part other than `**`.
    pub fn leads_through(&self, folder: &Path) -> bool {
        self.positive().any(|glob| glob.leads_through(folder)) && !self.excludes(folder, Kind::Folder)
    }

    /// The most folders that one glob leads through in that way.
    pub fn named_levels(&self) -> usize {
        self.positive().map(|glob| glob.prefix_texts().count()).max().unwrap_or_default()
    }

    /// Each glob up to its first wildcard.
    pub fn leading_paths(&self) -> impl Iterator<Item = &Path> {
        self.positive().map(|glob| &*glob.within)
    }

    fn positive(&self) -> impl Iterator<Item = &Anchored> {
        self.globs.iter().filter(|glob| !glob.is_negated)
    }

    fn excludes(&self, path: &Path, kind: Kind) -> bool {
        let is_unwanted_hidden = |wanted: &Vec<PathGlob>| {
            let name = path.file_name().unwrap_or_default();
            name.as_encoded_bytes().starts_with(b".") && !wanted.iter().any(|glob| glob.is_match(Path::new(name)))
        };
        (kind == Kind::Folder && self.skipped_folders.iter().any(|name| path.ends_with(name)))
            || self.wanted_hidden.as_ref().is_some_and(is_unwanted_hidden)
            || self.globs.iter().any(|glob| glob.is_negated && !glob.admits(path, kind))
    }
}

impl Anchored {
    fn prefix_texts(&self) -> impl Iterator<Item = &str> {
        let text = self.glob.as_str();
        let prefixes = text.match_indices('/').map(|(slash, _)| &text[..slash]);
        prefixes.filter(|prefix| !prefix.ends_with("**")).take(MAX_NAMED_LEVELS)
    }

    fn leads_through(&self, folder: &Path) -> bool {
        let Some(relative) = beneath(folder, &self.base) else { return false };
        // A slash inside braces leaves a prefix that is no glob.
        let compile = || self.prefix_texts().filter_map(|prefix| PathGlob::new(prefix).ok()).collect();
        self.prefixes.get_or_init(compile).iter().any(|prefix| prefix.is_match(relative))
    }

    fn admits(&self, path: &Path, kind: Kind) -> bool {
        let Some(relative) = beneath(path, &self.base) else { return self.is_negated };
        if self.is_negated || kind != Kind::Folder {
            let ends_with = |ending: &String| relative.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes());
            return self.ending.as_ref().map_or_else(|| self.glob.is_match(relative), ends_with) != self.is_negated;
        }
        let is_on_the_way = beneath(path, &self.within).is_some() || beneath(&self.within, path).is_some();
        is_on_the_way && self.depth.is_none_or(|depth| relative.iter().count() < depth)
    }
}
