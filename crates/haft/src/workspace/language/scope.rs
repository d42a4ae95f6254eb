//! Chooses the files that are checked after a change.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::survey::MAX_SURVEYED_OPEN;
use super::{glob_of, own_files};
use crate::workspace::{Call, Selection};
use haft_base::{ErrorCode, Result};
use haft_lsp::{Patience, Question, Server, Servers, Session, Source, module_name, touched_names};
use haft_search::glob::newest;

/// A project with no more files than this in the language is checked whole.
const SMALL_PROJECT_FILES: usize = 20;
/// The changed files whose declarations are looked up, and that count as used lately.
const MAX_STUDIED_FILES: usize = 20;
const MAX_RECENT_FILES: usize = 8;
/// Of declarations, and also of modules.
const MAX_NAMES: usize = 100;

/// A changed file. A text is `None` where there is no file, or it is not text.
pub(in crate::workspace) struct Version {
    pub path: PathBuf,
    pub server: Server,
    pub before: Option<Arc<Source>>,
    pub after: Option<Arc<Source>>,
}

pub(in crate::workspace) struct CheckScope {
    /// The likeliest to be broken come first.
    pub files: Vec<PathBuf>,
    /// Those that were changed or hold one of the names, and for which there is no room.
    pub left_out: Vec<PathBuf>,
    pub extent: Extent,
}

pub(in crate::workspace) enum Extent {
    /// Every file in the language that is not ignored.
    Project,
    /// The changed files, and those that hold one of these words.
    Mentions(Vec<String>),
}

impl Call<'_> {
    /// Leaves the server with the new text of the changed files. `versions` is not empty.
    pub(in crate::workspace) fn scope_of_check(
        &self,
        servers: &Servers,
        session: &mut Session,
        versions: &[Version],
        patience: Patience<'_>,
    ) -> Result<CheckScope> {
        let mut recent = session.recent_files();
        // A file that is open under a link's name would have its errors told twice.
        recent.retain(|path| self.fs.resolve(path).is_ok_and(|real| real == *path));
        recent.truncate(MAX_RECENT_FILES);
        let glob = glob_of(&servers.family_of(&versions[0].path).unwrap_or_default());
        let selection = own_files(None, &glob);
        let project = self.search(&selection, |walk| newest(walk, SMALL_PROJECT_FILES))?;
        let is_small = project.total <= SMALL_PROJECT_FILES;

        let mut names = BTreeSet::new();
        let present = || versions.iter().filter_map(|version| Some((version, version.after.as_ref()?)));
        for (version, after) in present().take(MAX_STUDIED_FILES) {
            if !is_small {
                names.extend(names_touched_in(session, version, after, patience)?);
            }
            session.open(&version.server, &version.path, after.clone());
        }
        let (others, extent) = if is_small {
            (project.files, Extent::Project)
        } else {
            let modules: BTreeSet<_> = versions.iter().filter_map(|version| module_name(&version.path)).collect();
            let names: Vec<_> = names.iter().map(String::as_str).take(MAX_NAMES).collect();
            let modules: Vec<_> = modules.into_iter().take(MAX_NAMES).collect();
            let others = self.likely_dependents(&names, &modules, &selection)?;
            let modules = modules.iter().filter(|module| !names.contains(module));
            (others, Extent::Mentions(names.iter().chain(modules).map(|word| word.to_string()).collect()))
        };

        let mut seen: HashSet<&Path> = versions.iter().map(|version| version.path.as_path()).collect();
        let mut files: Vec<_> = present().map(|(version, _)| version.path.clone()).collect();
        let mut is_new = |path| seen.insert(path) && servers.entry_on(&versions[0].server, path).is_some();
        let others: Vec<_> = others.iter().map(PathBuf::as_path).filter(|path| is_new(path)).collect();
        files.extend(others.into_iter().map(Path::to_owned));
        let left_out = files.split_off(files.len().min(MAX_SURVEYED_OPEN));
        let room = MAX_SURVEYED_OPEN - files.len();
        files.extend(recent.iter().map(PathBuf::as_path).filter(|path| is_new(path)).take(room).map(Path::to_owned));
        Ok(CheckScope { files, left_out, extent })
    }

    /// The files that hold one of the words. Those with both a name and a module come first.
    fn likely_dependents(&self, names: &[&str], modules: &[&str], among: &Selection<'_>) -> Result<Vec<PathBuf>> {
        let with_name = self.files_with_any_word(names, among)?.0;
        let with_module = self.files_with_any_word(modules, among)?.0;
        let with_both = with_name.intersection(&with_module);
        // A common word, such as `error`, must not crowd out the few files that hold a telling one.
        let (rare, common) =
            if with_name.len() <= with_module.len() { (&with_name, &with_module) } else { (&with_module, &with_name) };
        let with_one = rare.difference(common).chain(common.difference(rare));
        Ok(with_both.chain(with_one).cloned().collect())
    }
}

/// Other files use the names that the old text declared, so the server is shown that.
fn names_touched_in(
    session: &mut Session,
    version: &Version,
    after: &Source,
    patience: Patience<'_>,
) -> Result<Vec<String>> {
    let Version { path, server, before: Some(before), .. } = version else { return Ok(Vec::new()) };
    let source = session.recount(before.clone());
    session.open(server, path, source.clone());
    match (Question { session, server, path, source: &source, patience }).document_symbols() {
        Ok(symbols) => Ok(touched_names(&symbols, &source, after)),
        Err(error) if matches!(error.code, ErrorCode::Unsupported | ErrorCode::InvalidInput) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
