//! Project-wide searches for uses and symbols.
//!
//! A server does not look everywhere by itself. TypeScript's servers know only the projects of their open files, and
//! every server treats a file behind a link as another file. So the client searches the text for the name first, and
//! opens the files that the server would miss.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::Position;
use haft_base::{ErrorCode, Result, counted, listed};
use haft_fs::EntryKind;
use tracing::debug;

use crate::protocol::{path_to_uri, uri_to_path};
use crate::session::Symlinks;
use crate::{DocumentQuery, FileQuery, LanguageClient, Location, Relation, SourceText, SymbolLocator};

/// The most files that one search opens on the server.
const MAX_OPENED_FILES: usize = 100;

/// What a project-wide search found.
pub struct SearchResult {
    /// In no order. A location may come more than once.
    pub locations: Vec<Location>,
    /// Sentences for the model on what was not searched.
    pub notes: Vec<String>,
}

/// A symbol's declaration, under another of the paths that links give its file. To a server it is another symbol.
pub(crate) struct LinkedDeclaration {
    /// The path of the file with no link in it.
    pub real: PathBuf,
    /// The path by which the server is asked.
    pub path: PathBuf,
    pub source: Arc<SourceText>,
    pub position: Position,
}

impl LanguageClient<'_> {
    /// Like [`DocumentQuery::related`], but also in other projects and behind links. Each location has its real path.
    pub fn find_uses(
        &self,
        query: &mut DocumentQuery<'_>,
        locator: &SymbolLocator<'_>,
        relation: Relation,
    ) -> Result<SearchResult> {
        let links = query.session.symlinks(self.project.fs);
        let notes = self.open_files_with_name(query, locator, &links)?;
        let mut locations = query.related(locator, relation)?;
        if links.is_empty() {
            return Ok(SearchResult { locations, notes });
        }
        let positions = query.positions(locator)?;
        for declaration in self.linked_declarations(query, &positions, &links)? {
            let (line, character) = declaration.source.line_and_column(declaration.position);
            let locator = SymbolLocator { line: Some(line), character: Some(character), symbol: None };
            locations.extend(query.open_other(&declaration.path, &declaration.source).related(&locator, relation)?);
        }
        for location in &mut locations {
            if let Some(path) = uri_to_path(&location.uri)
                && let Ok(real) = self.project.fs.resolve(&path)
                && self.project.files.can_read(&real)
            {
                location.uri = path_to_uri(&real);
            }
        }
        Ok(SearchResult { locations, notes })
    }

    /// The symbols that fit `text`, also in the projects beneath `folder` that the server has not loaded.
    pub fn find_symbols(
        &self,
        query: &mut DocumentQuery<'_>,
        folder: Option<&str>,
        text: &str,
    ) -> Result<SearchResult> {
        let deadline = query.deadline;
        // The files that hold the text, and whose projects have not been searched.
        let mut unsearched = Vec::new();
        if query.session.server_kind().sees_only_open_projects()
            && let Some(extensions) = self.servers.extension_group_of(query.path)
        {
            let files = self.project.files_with_text(text, folder, &extensions)?;
            unsearched = query.session.files_outside_project(query.path, files, deadline)?;
        }
        let mut locations = query.session.workspace_symbols(query.path, text, deadline)?;
        for _ in 0..MAX_OPENED_FILES {
            let Some((next, rest)) = unsearched.split_first() else { break };
            if deadline.is_running_out() {
                break;
            }
            if !self.try_open(query, next) {
                unsearched.remove(0);
                continue;
            }
            let mut search_project = || -> Result<_> {
                let outside = query.session.files_outside_project(next, rest.to_vec(), deadline)?;
                Ok((query.session.workspace_symbols(next, text, deadline)?, outside))
            };
            match search_project() {
                Ok((found, outside)) => {
                    locations.extend(found);
                    unsearched = outside;
                }
                Err(error) if error.code == ErrorCode::Timeout => {
                    debug!(files = unsearched.len(), "a search for symbols ran out of time, and skips some projects");
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        let mut notes = Vec::new();
        if !unsearched.is_empty() {
            let files = counted(unsearched.len(), "more file");
            notes
                .push(format!("The query is in {files}, in projects that were not searched. Check those with `grep`."));
        }
        Ok(SearchResult { locations, notes })
    }

    /// Opens the files that hold the located name and that the server might not look at: those of a sibling package,
    /// of a project with no configuration, or behind a link. Returns notes on the files that it left out.
    pub(crate) fn open_files_with_name(
        &self,
        query: &mut DocumentQuery<'_>,
        locator: &SymbolLocator<'_>,
        links: &Symlinks,
    ) -> Result<Vec<String>> {
        let name = query.name_at(locator)?;
        let sees_only_open_projects = query.session.server_kind().sees_only_open_projects();
        if name.is_empty() || (!sees_only_open_projects && links.is_empty()) {
            return Ok(Vec::new());
        }
        let Some(extensions) = self.servers.extension_group_of(query.path) else { return Ok(Vec::new()) };
        let NameSearch { files, unreadable_links } = self.search_for_name(&name, &extensions, links)?;

        let mut candidates = Vec::new();
        // Other servers find the working folder's own files by themselves.
        if sees_only_open_projects {
            candidates.extend(files.iter().filter(|real| real.starts_with(self.project.root)).cloned());
        }
        candidates.extend(files.iter().flat_map(|real| links.other_paths(real)));
        let to_open = query.session.files_outside_project(query.path, candidates, query.deadline)?;
        for path in to_open.iter().take(MAX_OPENED_FILES) {
            self.try_open(query, path);
        }

        let mut notes = Vec::new();
        if to_open.len() > MAX_OPENED_FILES {
            let files = counted(to_open.len() - MAX_OPENED_FILES, "more file");
            notes.push(format!("The name is in {files} outside this file's project. Check those with `grep`."));
        }
        if !unreadable_links.is_empty() {
            notes.push(format!("Not searched, since they link to what may not be read: {}.", listed(unreadable_links)));
        }
        Ok(notes)
    }

    /// Searches the text of the working folder, and of what its links lead to outside it.
    fn search_for_name(&self, name: &str, extensions: &[&str], links: &Symlinks) -> Result<NameSearch> {
        let project = &self.project;
        let in_language = FileQuery { extensions: Some(extensions), ..FileQuery::all_files(None) };
        let mut files = project.files_with_any_word(&[name], in_language)?;
        let mut unreadable_links = Vec::new();
        for (link, target) in links.iter().filter(|(_, target)| !target.starts_with(project.root)) {
            let among = match project.fs.metadata(target).map(|metadata| metadata.kind) {
                Ok(EntryKind::Folder) => FileQuery { path: target.to_str(), ..in_language },
                // The link's name gives the language, whatever the target is called.
                Ok(EntryKind::File)
                    if self.servers.extension_group_of(link).is_some_and(|group| group == extensions) =>
                {
                    FileQuery::all_files(target.to_str())
                }
                _ => continue,
            };
            match project.files_with_any_word(&[name], among) {
                Ok(found) => files.extend(found),
                Err(error) => {
                    debug!(link = %link.display(), code = %error.code, "the target of a link is not searched");
                    unreadable_links.push(project.files.display_path(link));
                }
            }
        }
        project.cancel.check()?;
        Ok(NameSearch { files, unreadable_links })
    }

    /// The symbol's declaration under each other path of its file. `positions` are tried until one has a definition.
    pub(crate) fn linked_declarations(
        &self,
        query: &mut DocumentQuery<'_>,
        positions: &[Position],
        links: &Symlinks,
    ) -> Result<Vec<LinkedDeclaration>> {
        let mut declarations = Vec::new();
        if links.is_empty() {
            return Ok(declarations);
        }
        for &asked_position in positions {
            let definitions = query.definitions_at(asked_position)?;
            for Location { uri, position, .. } in &definitions {
                let Some(known_path) = uri_to_path(uri) else { continue };
                let Ok(real) = self.project.fs.resolve(&known_path) else { continue };
                let Some(source) = self.project.try_read_source(&real) else { continue };
                let source = query.session.with_own_line_breaks(source);
                if source.word_at(*position) != query.source.word_at(asked_position) {
                    continue;
                }
                let mut paths = links.other_paths(&real);
                paths.push(real.clone());
                for path in paths.into_iter().filter(|path| *path != known_path) {
                    let source = source.clone();
                    declarations.push(LinkedDeclaration { real: real.clone(), path, source, position: *position });
                }
            }
            if !definitions.is_empty() {
                break;
            }
        }
        Ok(declarations)
    }

    /// Opens another file on the query's server. Returns `false` if it cannot be read, or is for another server.
    fn try_open(&self, query: &mut DocumentQuery<'_>, path: &Path) -> bool {
        let Some(server) = self.servers.config_on(query.server, path) else { return false };
        let Some(source) = self.project.try_read_source_through_links(path) else { return false };
        query.session.open(server, path, source);
        true
    }
}

struct NameSearch {
    /// The real paths of the files that hold the name.
    files: BTreeSet<PathBuf>,
    /// The links whose targets could not be searched, as results name them.
    unreadable_links: Vec<String>,
}
