//! Turns the `path` and the glob of a search into a scope under the policy.

use std::path::Path;

use super::Call;
use haft_base::text::PathGlob;
use haft_base::{Error, Result};
use haft_edit::Target;
use haft_fs::{Kind, beneath};
use haft_search::list::{Exclusions, Listing, list};
use haft_search::{Filter, Report, Scope, Walk};

const MAX_GLOBS: usize = 100;

/// What a search covers, as the model gave it. An empty string is the same as none.
#[derive(Default)]
pub struct Selection<'a> {
    pub path: Option<&'a str>,
    pub glob: Option<&'a str>,
    pub file_type: Option<&'a str>,
    pub includes_ignored: bool,
    pub skipped_folders: &'a [String],
    pub skips_hidden: bool,
    /// Without this, every path that the search gives is a real one.
    pub follows_links: bool,
    /// Whether a comma or a space in `glob` always ends one glob and starts another.
    pub lists_globs: bool,
    /// Whether a `glob` that fits only folders stands for the files inside them.
    pub enters_fitting_folders: bool,
}

/// Where a search starts, and what it lets through.
struct Plan {
    root: Target,
    kind: Kind,
    filter: Filter,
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

    /// The first `limit` entries that no glob of `ignore` covers.
    pub fn list_except(&self, folder: &Target, depth: usize, ignore: &[String], limit: usize) -> Result<Listing> {
        let exclusions = Exclusions::new(&folder.real, ignore)?;
        let listing = self.within(&folder.real, Kind::Folder, |scope| {
            let shows = |path: &Path, kind| (scope.shows)(path, kind) && !exclusions.cover(path, kind);
            list(&Scope { shows: &shows, ..scope }, depth, 0, limit)
        });
        self.cancel.check()?;
        listing.map_err(|error| Error::io(&error, &folder.shown))
    }

    pub fn search<T>(&self, selection: &Selection<'_>, search: impl FnOnce(&Walk<'_>) -> Result<T>) -> Result<T> {
        self.walk(selection, &self.plan(selection, &selection.globs()?)?, search)
    }

    /// Like [`Self::search`]. If the glob fits no file but plainly means something else, that is searched in its place.
    pub fn search_as_meant<T>(
        &self,
        selection: &Selection<'_>,
        search: impl Fn(&Walk<'_>) -> Result<(T, Report)>,
    ) -> Result<(T, Report)> {
        let (found, report) = self.search(selection, &search)?;
        let meant_globs = if report.chose_no_file { selection.meant_globs(&report) } else { Vec::new() };
        if meant_globs.is_empty() {
            return Ok((found, report));
        }
        // The parts of a name need not be globs.
        let Ok(plan) = self.plan(selection, &Vec::from_iter(meant_globs.iter().map(String::as_str))) else {
            return Ok((found, report));
        };
        let (meant, meant_report) = self.walk(selection, &plan, &search)?;
        if meant_report.chose_no_file && !meant_report.omissions.has_ignored {
            return Ok((found, report));
        }
        Ok((meant, Report { meant_globs, ..meant_report }))
    }

    fn plan(&self, selection: &Selection<'_>, globs: &[&str]) -> Result<Plan> {
        let path = selection.path.filter(|path| !path.is_empty());
        let mut filter = Filter::skipping(selection.skipped_folders);
        if selection.skips_hidden {
            filter = filter.without_hidden();
        }
        let (root, kind) = match globs {
            [] | [_, _, ..] => {
                for glob in globs {
                    self.cancel.check()?;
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
        Ok(Plan { root, kind, filter })
    }

    fn walk<T>(
        &self,
        selection: &Selection<'_>,
        plan: &Plan,
        search: impl FnOnce(&Walk<'_>) -> Result<T>,
    ) -> Result<T> {
        let Plan { root, kind, filter } = plan;
        if *kind == Kind::Folder {
            self.fs.open_folder(&root.real).map_err(|error| Error::io(&error, &root.shown))?;
        }
        let index = self.index().filter(|_| *kind == Kind::Folder && beneath(&root.real, self.cwd()).is_some());
        let found = self.within(&root.real, *kind, |scope| {
            search(&Walk {
                scope,
                filter,
                includes_ignored: selection.includes_ignored,
                index: index.as_deref(),
                verify: self.workspace.indexes.options.verify,
                follows_links: selection.follows_links,
                spelled_root: None,
            })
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

impl Selection<'_> {
    fn globs(&self) -> Result<Vec<&str>> {
        let Some(glob) = self.glob.filter(|glob| !glob.is_empty()) else { return Ok(Vec::new()) };
        let parts = split_globs(glob);
        // Read as one glob, `!*.md,!*.txt` would exclude nothing, and that would not show.
        let has_later_exclusion = parts.iter().skip(1).any(|part| part.starts_with('!'));
        if !self.lists_globs && !has_later_exclusion {
            return Ok(vec![glob]);
        }
        if parts.len() > MAX_GLOBS {
            return Err(Error::invalid_input(format!("There are over {MAX_GLOBS} globs"), "Give fewer"));
        }
        Ok(parts)
    }

    /// What else a glob that chose no file can mean: a list, or the files in the folders that it fits. Empty if nothing.
    fn meant_globs(&self, report: &Report) -> Vec<String> {
        let glob = self.glob.unwrap_or_default();
        let inside = |folder: &str| format!("{}{folder}/**", if folder.contains('/') { "" } else { "**/" });
        let may_be_folder = |part: &str| self.enters_fitting_folders && !part.starts_with('!') && !part.ends_with('/');
        let fits_folders = !report.omissions.fitting_folders.is_empty();
        let parts = match self.globs() {
            Ok(globs) if fits_folders => globs,
            _ => split_globs(glob),
        };
        let mut meant = Vec::new();
        for part in &parts {
            if parts.len() > 1 {
                meant.push((*part).to_owned());
            }
            if may_be_folder(part) && (fits_folders || (parts.len() > 1 && !part.contains('*'))) {
                meant.push(inside(part));
            }
        }
        if parts.len() > MAX_GLOBS || self.globs().is_ok_and(|globs| globs == meant) {
            meant.clear();
        }
        meant
    }
}

/// Commas and spaces inside braces or brackets belong to a glob. It stops just past [`MAX_GLOBS`].
fn split_globs(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_between = |character: char| {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (matches!(character, ',' | '|' | ';') || character.is_whitespace())
    };
    list.split(is_between).filter(|glob| !glob.is_empty()).take(MAX_GLOBS + 1).collect()
}
