//! Narrows a search by globs, a file type and the names of folders.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use ignore::types::{Types, TypesBuilder};

use super::name_hint::NameHint;
use crate::base::{Error, Result, quoted};
use crate::fs::{Kind, beneath};
use crate::text::PathGlob;

#[derive(Default)]
pub struct Filter {
    globs: Vec<Anchored>,
    skipped_folders: Vec<String>,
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
}

impl Filter {
    /// A pattern with a slash is anchored at `base`; one without matches at any depth. `!` in front excludes. A file
    /// must match one of several globs, and none that excludes.
    pub fn with_glob(mut self, base: &Path, pattern: &str) -> Result<Self> {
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
        self.globs.push(Anchored { base: base.to_owned(), glob, within, depth, is_negated, ending });
        Ok(self)
    }

    /// Folders with these names are not entered, unless the search starts in one.
    pub fn skipping(names: &[String]) -> Self {
        Self { skipped_folders: names.to_vec(), ..Self::default() }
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
        let is_skipped = || self.skipped_folders.iter().any(|name| path.ends_with(name));
        let globs = |is_negated| self.globs.iter().filter(move |glob| glob.is_negated == is_negated);
        !(kind == Kind::Folder && is_skipped())
            && (globs(false).next().is_none() || globs(false).any(|glob| glob.admits(path, kind)))
            && globs(true).all(|glob| glob.admits(path, kind))
            && self.types.as_ref().is_none_or(is_of_type)
    }
}

impl Anchored {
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
