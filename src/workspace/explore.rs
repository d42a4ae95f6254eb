//! Turns the `path` and the glob of a search into a scope under the policy.

use std::path::Path;

use super::Call;
use crate::base::{Error, Result};
use crate::edit::Target;
use crate::fs::{Kind, beneath};
use crate::search::list::{Listing, list};
use crate::search::{Filter, Scope, Walk};
use crate::text::PathGlob;

/// What a search covers, as the model gave it. An empty string is the same as none.
#[derive(Default)]
pub struct Selection<'a> {
    pub path: Option<&'a str>,
    pub glob: Option<&'a str>,
    pub file_type: Option<&'a str>,
    pub includes_ignored: bool,
    pub skipped_folders: &'a [String],
    /// Whether `glob` may list several, by commas or spaces.
    pub lists_globs: bool,
}

impl Call<'_> {
    /// A folder or a regular file; the working folder if there is no `path`.
    pub fn locate_root(&self, path: Option<&str>) -> Result<(Target, Kind)> {
        let (root, metadata) = self.locate_readable(path.filter(|path| !path.is_empty()).unwrap_or("."))?;
        match metadata.kind {
            Kind::File | Kind::Folder => Ok((root, metadata.kind)),
            other => Err(other.is_no_file(&root.shown)),
        }
    }

    pub fn list(&self, folder: &Target, depth: usize, skip: usize, limit: usize) -> Result<Listing> {
        let listing = self.within(&folder.real, Kind::Folder, |scope| list(&scope, depth, skip, limit));
        self.cancel.check()?;
        listing.map_err(|error| Error::io(&error, &folder.shown))
    }

    pub fn search<T>(&self, selection: &Selection<'_>, search: impl FnOnce(&Walk<'_>) -> Result<T>) -> Result<T> {
        let path = selection.path.filter(|path| !path.is_empty());
        let mut filter = Filter::skipping(selection.skipped_folders);
        let globs = match selection.glob.filter(|glob| !glob.is_empty()) {
            Some(list) if selection.lists_globs => split_globs(list)?,
            glob => Vec::from_iter(glob),
        };
        let (root, kind) = match globs[..] {
            [] | [_, _, ..] => {
                for glob in globs {
                    let (base, pattern) = self.anchor(path, &self.expand_home(glob))?;
                    filter = filter.with_glob(&base.0.real, &pattern)?;
                }
                self.locate_root(path)?
            }
            [glob] => {
                let (base, pattern) = self.anchor(path, &self.expand_home(glob))?;
                filter = filter.with_glob(&base.0.real, &pattern)?;
                // An absolute glob and a path both narrow the search.
                let narrower = path.map(|path| self.locate_root(Some(path))).transpose()?;
                narrower.filter(|(root, _)| beneath(&root.real, &base.0.real).is_some()).unwrap_or(base)
            }
        };
        if let Some(name) = selection.file_type.filter(|name| !name.is_empty()) {
            filter = filter.with_type(name)?;
        }
        if kind == Kind::Folder {
            self.fs.open_folder(&root.real).map_err(|error| Error::io(&error, &root.shown))?;
        }
        let index = self.index().filter(|_| kind == Kind::Folder && beneath(&root.real, self.cwd()).is_some());
        let (includes_ignored, verify) = (selection.includes_ignored, self.workspace.indexes.options.verify);
        let found = self.within(&root.real, kind, |scope| {
            search(&Walk { scope, filter: &filter, includes_ignored, index: index.as_deref(), verify })
        })?;
        // Only now, so that the build takes nothing from the first search.
        if let Some(index) = index {
            index.start();
        }
        Ok(found)
    }

    /// The folder that a glob is relative to, and the glob from there.
    fn anchor(&self, path: Option<&str>, glob: &str) -> Result<((Target, Kind), String)> {
        let (negation, positive) = glob.split_at(usize::from(glob.starts_with('!')));
        let (base, rest) = match self.strip_cwd(positive) {
            Some(rest) if !rest.contains("../") => (None, rest),
            _ if !Path::new(positive).has_root() && !positive.split('/').any(|part| part == "..") => {
                return Ok((self.locate_root(path)?, glob.to_owned()));
            }
            _ => {
                let (prefix, rest) = PathGlob::split(positive);
                (Some(Path::new(path.unwrap_or_default()).join(prefix)), rest)
            }
        };
        let base = self.locate_root(base.as_deref().and_then(Path::to_str))?;
        Ok((base, format!("{negation}./{rest}")))
    }

    fn within<T>(&self, root: &Path, root_kind: Kind, work: impl FnOnce(Scope<'_>) -> T) -> T {
        let shows = |path: &Path, kind: Kind| self.policy.shows(path, kind);
        work(Scope { fs: self.fs, root, root_kind, shows: &shows, cancel: self.cancel })
    }
}

/// Commas and spaces inside braces or brackets belong to a glob.
fn split_globs(list: &str) -> Result<Vec<&str>> {
    const MOST: usize = 100;
    let mut depth = 0_usize;
    let is_between = |character: char| {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (character == ',' || character.is_whitespace())
    };
    let globs: Vec<_> = list.split(is_between).filter(|glob| !glob.is_empty()).take(MOST + 1).collect();
    if globs.len() > MOST {
        return Err(Error::invalid_input(format!("There are over {MOST} globs"), "Give fewer"));
    }
    Ok(globs)
}
