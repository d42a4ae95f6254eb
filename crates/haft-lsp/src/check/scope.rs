//! Chooses the files that are checked after a change.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use haft_base::{ErrorCode, Result};

use super::batch::MAX_OPEN_FILES;
use super::changes::ChangedFile;
use super::dependents::{module_name, touched_names};
use crate::deadline::Deadline;
use crate::{DocumentQuery, FileQuery, LanguageClient, Session, SourceText};

/// A project with no more files than this in the language is checked whole.
const SMALL_PROJECT_FILES: usize = 20;
/// For this many changed files the declarations are looked up. They also count as recently used.
const MAX_ANALYSED_FILES: usize = 20;
/// If there is room, this many recently used files are checked too.
const MAX_RECENT_FILES: usize = 8;
/// The most names of declarations that are searched for, and also the most names of modules.
const MAX_SEARCHED_NAMES: usize = 100;

pub(super) struct CheckScope {
    /// The files that are likeliest to be broken come first.
    pub files: Vec<PathBuf>,
    /// Files that should be checked too, and for which there is no room.
    pub left_out: Vec<PathBuf>,
    pub rule: ScopeRule,
}

/// How the files of a check were chosen.
pub(super) enum ScopeRule {
    /// Every file in the language that is not ignored.
    WholeProject,
    /// The changed files, and those that hold one of these words.
    Mentions(Vec<String>),
}

impl LanguageClient<'_> {
    /// `changed` is not empty, and all its files are for the server of `session`. Afterwards that server has their new
    /// text.
    pub(super) fn choose_scope(
        &self,
        session: &mut Session,
        changed: &[ChangedFile],
        deadline: Deadline<'_>,
    ) -> Result<CheckScope> {
        let mut recent = session.recent_files();
        // A file that is open under the path of a link would have its errors reported twice.
        recent.retain(|path| self.project.fs.resolve(path).is_ok_and(|real| real == *path));
        recent.truncate(MAX_RECENT_FILES);

        let extensions = self.servers.extension_group_of(&changed[0].path).unwrap_or_default();
        let in_language = FileQuery::own_files(None, &extensions);
        let newest = self.project.files.find(&FileQuery { limit: SMALL_PROJECT_FILES + 1, ..in_language })?.files;
        let is_small_project = newest.len() <= SMALL_PROJECT_FILES;

        let existing: Vec<_> = changed.iter().filter_map(|file| Some((file, file.after.as_ref()?))).collect();
        let mut names = BTreeSet::new();
        for &(file, after) in existing.iter().take(MAX_ANALYSED_FILES) {
            if !is_small_project {
                names.extend(names_touched_in(session, file, after, deadline)?);
            }
            session.open(&file.server, &file.path, after.clone());
        }
        let (others, rule) = if is_small_project {
            (newest, ScopeRule::WholeProject)
        } else {
            self.likely_dependents(changed, &names, in_language)?
        };

        let mut files: Vec<_> = existing.iter().map(|(file, _)| file.path.clone()).collect();
        let mut seen: HashSet<&Path> = changed.iter().map(|file| file.path.as_path()).collect();
        let is_on_server = |path: &Path| self.servers.config_on(&changed[0].server, path).is_some();
        for path in &others {
            if seen.insert(path) && is_on_server(path) {
                files.push(path.clone());
            }
        }
        let left_out = files.split_off(files.len().min(MAX_OPEN_FILES));
        for path in &recent {
            if files.len() < MAX_OPEN_FILES && seen.insert(path) && is_on_server(path) {
                files.push(path.clone());
            }
        }
        Ok(CheckScope { files, left_out, rule })
    }

    /// The files that hold one of the touched names, or the module name of a changed file. Those with both come first.
    fn likely_dependents(
        &self,
        changed: &[ChangedFile],
        touched_names: &BTreeSet<String>,
        among: FileQuery<'_>,
    ) -> Result<(Vec<PathBuf>, ScopeRule)> {
        let names: Vec<_> = touched_names.iter().map(String::as_str).take(MAX_SEARCHED_NAMES).collect();
        let modules: BTreeSet<_> = changed.iter().filter_map(|file| module_name(&file.path)).collect();
        let modules: Vec<_> = modules.into_iter().take(MAX_SEARCHED_NAMES).collect();

        let with_name = self.project.files_with_any_word(&names, among)?;
        let with_module = self.project.files_with_any_word(&modules, among)?;
        // A common word, such as `error`, must not crowd out the few files that hold a rare one.
        let (fewer, more) =
            if with_name.len() <= with_module.len() { (&with_name, &with_module) } else { (&with_module, &with_name) };
        let mut files: Vec<_> = with_name.intersection(&with_module).cloned().collect();
        files.extend(fewer.difference(more).cloned());
        files.extend(more.difference(fewer).cloned());

        let other_modules = modules.iter().filter(|module| !names.contains(module));
        let words = names.iter().chain(other_modules).map(|word| word.to_string()).collect();
        Ok((files, ScopeRule::Mentions(words)))
    }
}

/// Other files use the names that the old text declared, so the server is shown that text. The caller must then send
/// the new one.
fn names_touched_in(
    session: &mut Session,
    file: &ChangedFile,
    after: &SourceText,
    deadline: Deadline<'_>,
) -> Result<Vec<String>> {
    let ChangedFile { path, server, before: Some(before), .. } = file else { return Ok(Vec::new()) };
    let before = session.with_own_line_breaks(before.clone());
    session.open(server, path, before.clone());
    let mut query = DocumentQuery { session, server, path, source: &before, deadline };
    match query.document_symbols() {
        Ok(symbols) => Ok(touched_names(&symbols, &before, after)),
        // The module's name alone still finds most dependents.
        Err(error) if matches!(error.code, ErrorCode::Unsupported | ErrorCode::InvalidInput) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
