//! Narrows a search by a glob and a file type.

use std::path::{Path, PathBuf};

use ignore::types::{Types, TypesBuilder};

use crate::base::{Error, Result, quoted};
use crate::fs::{Kind, beneath};
use crate::text::PathGlob;

#[derive(Default)]
pub struct Filter {
    glob: Option<Anchored>,
    types: Option<Types>,
}

struct Anchored {
    base: PathBuf,
    glob: PathGlob,
    /// The folder that all matches lie in.
    within: PathBuf,
    /// How many levels below `base` a match can be, where the pattern fixes that.
    depth: Option<usize>,
    is_negated: bool,
}

impl Filter {
    /// A pattern with a slash is anchored at `base`; one without matches at any depth. `!` in front excludes.
    pub fn with_glob(self, base: &Path, pattern: &str) -> Result<Self> {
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
        Ok(Self { glob: Some(Anchored { base: base.to_owned(), glob, within, depth, is_negated }), ..self })
    }

    /// `name` is one of ripgrep's file types.
    pub fn with_type(self, name: &str) -> Result<Self> {
        let types = TypesBuilder::new().add_defaults().select(name).build().map_err(|_| {
            let next = "Use one such as ts, js, py, rust, go, java, c or cpp, or give a `glob` instead";
            Error::invalid_input(format!("{} is not a known `type`", quoted(name)), next)
        })?;
        Ok(Self { types: Some(types), ..self })
    }

    /// For a folder: whether a match may lie inside it.
    pub fn admits(&self, path: &Path, kind: Kind) -> bool {
        let is_of_type = |types: &Types| kind == Kind::Folder || types.matched(path, false).is_whitelist();
        self.glob.as_ref().is_none_or(|glob| glob.admits(path, kind)) && self.types.as_ref().is_none_or(is_of_type)
    }
}

impl Anchored {
    fn admits(&self, path: &Path, kind: Kind) -> bool {
        let Some(relative) = beneath(path, &self.base) else { return self.is_negated };
        if self.is_negated || kind != Kind::Folder {
            return self.glob.is_match(relative) != self.is_negated;
        }
        let is_on_the_way = beneath(path, &self.within).is_some() || beneath(&self.within, path).is_some();
        is_on_the_way && self.depth.is_none_or(|depth| relative.iter().count() < depth)
    }
}
