//! Lists and searches folders under the path policy.

use std::path::Path;
use std::sync::Arc;

use super::{FileSelection, PathResolver, ToolContext};
use haft_base::text::PathGlob;
use haft_base::{Error, Result};
use haft_edit::Target;
use haft_fs::{EntryKind, beneath};
use haft_search::index::Index;
use haft_search::list::{Exclusions, Listing, list};
use haft_search::{Filter, Report, Scope, Walk};

/// Lists and searches folders for one call. It never shows a path that the policy hides.
#[derive(Clone, Copy)]
pub(crate) struct SearchService<'a> {
    context: &'a ToolContext<'a>,
    paths: PathResolver<'a>,
}

/// The file or folder at which a search starts.
struct SearchRoot {
    target: Target,
    kind: EntryKind,
}

/// Where a search starts, and which files it looks at.
struct SearchPlan {
    root: SearchRoot,
    filter: Filter,
}

/// A glob, and the folder that it is relative to.
struct AnchoredGlob {
    base: SearchRoot,
    pattern: String,
}

impl<'a> SearchService<'a> {
    pub(super) fn new(context: &'a ToolContext<'a>) -> Self {
        Self { context, paths: context.paths() }
    }

    /// Lists up to `limit` entries of a folder, `depth` levels deep, after the first `skip`.
    pub fn list(&self, folder: &Target, depth: usize, skip: usize, limit: usize) -> Result<Listing> {
        let listing = self.with_scope(&folder.real, EntryKind::Folder, |scope| list(&scope, depth, skip, limit));
        self.context.cancel.check()?;
        listing.map_err(|error| Error::io(&error, &folder.shown))
    }

    /// Lists the first `limit` entries that no glob of `ignore` covers.
    pub fn list_except(&self, folder: &Target, depth: usize, ignore: &[String], limit: usize) -> Result<Listing> {
        let exclusions = Exclusions::new(&folder.real, ignore)?;
        let listing = self.with_scope(&folder.real, EntryKind::Folder, |scope| {
            let is_visible = |path: &Path, kind| (scope.is_visible)(path, kind) && !exclusions.excludes(path, kind);
            list(&Scope { is_visible: &is_visible, ..scope }, depth, 0, limit)
        });
        self.context.cancel.check()?;
        listing.map_err(|error| Error::io(&error, &folder.shown))
    }

    /// Runs `search` over the selected files.
    pub fn search<T>(&self, selection: &FileSelection<'_>, search: impl FnOnce(&Walk<'_>) -> Result<T>) -> Result<T> {
        let plan = self.plan(selection, &selection.globs()?)?;
        self.walk(selection, &plan, search)
    }

    /// Like [`Self::search`], but tries again if the glob matches no file and has another likely meaning.
    ///
    /// For example, `*.ts,*.js` is then read as two globs. The report tells which globs were used.
    pub fn search_with_glob_fallback<T>(
        &self,
        selection: &FileSelection<'_>,
        search: impl Fn(&Walk<'_>) -> Result<(T, Report)>,
    ) -> Result<(T, Report)> {
        let (results, report) = self.search(selection, &search)?;
        if !report.filter_matched_no_file {
            return Ok((results, report));
        }
        let fallback_globs = selection.fallback_globs(&report);
        if fallback_globs.is_empty() {
            return Ok((results, report));
        }
        let globs: Vec<_> = fallback_globs.iter().map(String::as_str).collect();
        // The parts of a valid glob need not be valid globs themselves.
        let Ok(plan) = self.plan(selection, &globs) else { return Ok((results, report)) };
        let (fallback_results, fallback_report) = self.walk(selection, &plan, &search)?;
        if fallback_report.filter_matched_no_file && !fallback_report.omissions.has_ignored {
            return Ok((results, report));
        }
        Ok((fallback_results, Report { substituted_globs: fallback_globs, ..fallback_report }))
    }

    /// Builds the index of the working folder, if it is to have one, and waits until that is done.
    pub fn warm_index(&self) {
        if let Some(index) = self.index()
            && self.context.policy.can_explore(self.context.cwd())
        {
            index.warm(self.context.cancel);
        }
    }

    fn index(&self) -> Option<Arc<Index>> {
        let ToolContext { workspace, fs, limits, .. } = self.context;
        if !fs.is_local_disk() {
            return None;
        }
        workspace.indexes.get_or_create(self.context.cwd(), limits, &workspace.closing)
    }

    fn plan(&self, selection: &FileSelection<'_>, globs: &[&str]) -> Result<SearchPlan> {
        let path = selection.path.filter(|path| !path.is_empty());
        let mut filter = Filter::skipping(selection.skipped_folders);
        if selection.skips_hidden {
            filter = filter.without_hidden();
        }
        let root = if let [glob] = globs {
            let AnchoredGlob { base, pattern } = self.anchor(path, glob)?;
            filter = filter.with_glob(&base.target.real, &pattern)?;
            self.narrower_root(base, path)?
        } else {
            for glob in globs {
                self.context.cancel.check()?;
                let AnchoredGlob { base, pattern } = self.anchor(path, glob)?;
                filter = filter.with_glob(&base.target.real, &pattern)?;
            }
            self.locate_root(path)?
        };
        if let Some(name) = selection.file_type.filter(|name| !name.is_empty()) {
            filter = filter.with_type(name)?;
        }
        Ok(SearchPlan { root, filter })
    }

    /// An absolute glob and a `path` both narrow a search, so it starts at `path` if that lies in the glob's base.
    fn narrower_root(&self, glob_base: SearchRoot, path: Option<&str>) -> Result<SearchRoot> {
        if path.is_none() {
            return Ok(glob_base);
        }
        let root = self.locate_root(path)?;
        let is_inside_base = beneath(&root.target.real, &glob_base.target.real).is_some();
        Ok(if is_inside_base { root } else { glob_base })
    }

    fn walk<T>(
        &self,
        selection: &FileSelection<'_>,
        plan: &SearchPlan,
        search: impl FnOnce(&Walk<'_>) -> Result<T>,
    ) -> Result<T> {
        let SearchRoot { target, kind } = &plan.root;
        if *kind == EntryKind::Folder {
            self.context.fs.open_folder(&target.real).map_err(|error| Error::io(&error, &target.shown))?;
        }
        let is_indexed = *kind == EntryKind::Folder && beneath(&target.real, self.context.cwd()).is_some();
        let index = self.index().filter(|_| is_indexed);
        let results = self.with_scope(&target.real, *kind, |scope| {
            search(&Walk {
                scope,
                filter: &plan.filter,
                includes_ignored: selection.includes_ignored,
                index: index.as_deref(),
                verify: self.context.workspace.indexes.options.verify,
                follows_links: selection.follows_links,
                link_to_root: None,
            })
        })?;
        // The index is built only now, so that building it does not slow the first search down.
        if let Some(index) = index {
            index.start();
        }
        Ok(results)
    }

    /// Splits a glob into the folder that it starts from and the pattern below that folder.
    fn anchor(&self, path: Option<&str>, glob: &str) -> Result<AnchoredGlob> {
        let glob = self.paths.expand_home(glob);
        let (negation, positive) = match glob.strip_prefix('!') {
            Some(positive) => ("!", positive),
            None => ("", &*glob),
        };
        if let Some(rest) = self.paths.strip_cwd(positive)
            && !rest.contains("../")
        {
            return Ok(AnchoredGlob { base: self.locate_root(None)?, pattern: format!("{negation}./{rest}") });
        }
        let may_leave_path = Path::new(positive).has_root() || positive.split('/').any(|part| part == "..");
        if !may_leave_path {
            return Ok(AnchoredGlob { base: self.locate_root(path)?, pattern: glob.to_string() });
        }
        let (prefix, rest) = PathGlob::split(positive);
        let base = Path::new(path.unwrap_or_default()).join(prefix);
        Ok(AnchoredGlob { base: self.locate_root(base.to_str())?, pattern: format!("{negation}./{rest}") })
    }

    fn locate_root(&self, path: Option<&str>) -> Result<SearchRoot> {
        let (target, kind) = self.paths.locate_root(path)?;
        Ok(SearchRoot { target, kind })
    }

    fn with_scope<T>(&self, root: &Path, root_kind: EntryKind, work: impl FnOnce(Scope<'_>) -> T) -> T {
        let ToolContext { fs, policy, cancel, .. } = self.context;
        let is_visible = |path: &Path, kind: EntryKind| policy.shows(path, kind);
        work(Scope { fs: *fs, root, root_kind, is_visible: &is_visible, cancel })
    }
}
