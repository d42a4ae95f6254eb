//! Brings a language server to the uses of a name that it would not find by itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::glob_of;
use crate::workspace::{Call, Selection};
use haft_base::{ErrorCode, Result, counted, listed};
use haft_fs::Kind;
use haft_lsp::answers::Place;
use haft_lsp::{Aim, Links, Position, Question, Relation, Servers, Source, path_of, uri_of};
use haft_search::Omissions;
use haft_search::grep::{Grep, Pattern};

const MAX_OPENED_USERS: usize = 100;

/// The declaration of a symbol, in a file that links give several names.
pub(in crate::workspace) struct Namesake {
    pub real: PathBuf,
    pub path: PathBuf,
    pub source: Arc<Source>,
    pub position: Position,
}

impl Namesake {
    pub fn question<'a>(&'a self, first: &'a mut Question<'_>) -> Question<'a> {
        first.session.open(first.server, &self.path, self.source.clone());
        let (server, patience) = (first.server, first.patience);
        Question { session: first.session, server, path: &self.path, source: &self.source, patience }
    }
}

impl Call<'_> {
    /// Each place once, under its real name, and notes on what was not searched.
    pub fn find_users(
        &self,
        servers: &Servers,
        question: &mut Question<'_>,
        aim: &Aim<'_>,
        relation: Relation,
    ) -> Result<(Vec<Place>, Vec<String>)> {
        let links = question.session.links(self.fs);
        let notes = self.open_users(servers, question, aim, &links)?;
        let mut places = question.related(aim, relation)?;
        if links.is_empty() {
            return Ok((places, notes));
        }
        let positions = question.positions(aim)?;
        for namesake in self.namesakes(question, &positions, &links)? {
            let (line, character) = namesake.source.line_and_column(namesake.position);
            let aim = Aim { line: Some(line), character: Some(character), symbol: None };
            places.extend(namesake.question(question).related(&aim, relation)?);
        }
        for place in &mut places {
            if let Some(real) = path_of(&place.uri).and_then(|path| self.fs.resolve(&path).ok()) {
                place.uri = if self.policy.can_read(&real) { uri_of(&real) } else { std::mem::take(&mut place.uri) };
            }
        }
        Ok((places, notes))
    }

    /// Opens the files that hold the name and that the server might not look at: those of a sibling package, of a project
    /// with no configuration, or behind a link. Gives notes on what is left.
    pub(in crate::workspace) fn open_users(
        &self,
        servers: &Servers,
        question: &mut Question<'_>,
        aim: &Aim<'_>,
        links: &Links,
    ) -> Result<Vec<String>> {
        let name = question.name(aim)?;
        let sees_only_open_projects = question.session.product().sees_only_open_projects();
        if name.is_empty() || (!sees_only_open_projects && links.is_empty()) {
            return Ok(Vec::new());
        }
        let Some(family) = servers.family_of(question.path) else { return Ok(Vec::new()) };
        let glob = glob_of(&family);
        let mut holders = self.files_with_word(&name, None, Some(&glob))?.0;
        let mut closed = Vec::new();
        for (link, target) in links.all().filter(|(_, target)| !target.starts_with(self.cwd())) {
            let found = match self.fs.metadata(target).map(|metadata| metadata.kind) {
                Ok(Kind::Folder) => self.files_with_word(&name, target.to_str(), Some(&glob)),
                Ok(Kind::File) if servers.family_of(link).is_some_and(|own| own == family) => {
                    self.files_with_word(&name, target.to_str(), None)
                }
                _ => continue,
            };
            match found {
                Ok((found, _)) => holders.extend(found),
                Err(_) => closed.push(self.show(link)),
            }
        }
        self.cancel.check()?;
        // Other servers find the folder's own files by themselves.
        let own_names = holders.iter().filter(|real| sees_only_open_projects && real.starts_with(self.cwd())).cloned();
        let users = own_names.chain(holders.iter().flat_map(|real| links.other_names(real))).collect();
        let users = question.session.outside_project(question.path, users, question.patience)?;
        for path in users.iter().take(MAX_OPENED_USERS) {
            self.open_beside(servers, question, path);
        }
        let unopened = users.len().checked_sub(MAX_OPENED_USERS).filter(|count| *count > 0).map(|count| {
            format!(
                "The name is in {} outside this file's project. Check those with `grep`.",
                counted(count, "more file")
            )
        });
        let closed = (!closed.is_empty())
            .then(|| format!("Not searched, since they link to what may not be read: {}.", listed(closed)));
        Ok(unopened.into_iter().chain(closed).collect())
    }

    /// Whoever imports a file through a link uses, for a server, another symbol. `positions` are tried in turn.
    pub(in crate::workspace) fn namesakes(
        &self,
        question: &mut Question<'_>,
        positions: &[Position],
        links: &Links,
    ) -> Result<Vec<Namesake>> {
        let mut namesakes = Vec::new();
        for &asked in positions.iter().filter(|_| !links.is_empty()) {
            let declarations = question.definitions_at(asked)?;
            for Place { uri, position, .. } in &declarations {
                let Some(named) = path_of(uri) else { continue };
                let Ok(real) = self.fs.resolve(&named) else { continue };
                let Some(source) = self.load(&real) else { continue };
                let source = question.session.recount(source);
                if source.word_at(*position) == question.source.word_at(asked) {
                    let paths =
                        links.other_names(&real).into_iter().chain([real.clone()]).filter(|path| *path != named);
                    let namesake =
                        |path| Namesake { real: real.clone(), path, source: source.clone(), position: *position };
                    namesakes.extend(paths.map(namesake));
                }
            }
            if !declarations.is_empty() {
                break;
            }
        }
        Ok(namesakes)
    }

    /// The symbols that fit `query`, also in the projects that the server has not loaded, and a note on what is left.
    /// A symbol may come more than once.
    pub fn find_symbols(
        &self,
        servers: &Servers,
        question: &mut Question<'_>,
        folder: Option<&str>,
        query: &str,
    ) -> Result<(Vec<Place>, Option<String>)> {
        let patience = question.patience;
        let mut outside = Vec::new();
        if let Some(family) =
            servers.family_of(question.path).filter(|_| question.session.product().sees_only_open_projects())
        {
            let holders = self.files_with_text(query, folder, &glob_of(&family))?;
            outside = question.session.outside_project(question.path, holders, patience)?;
        }
        let mut places = question.session.symbols(question.path, query, patience)?;
        for _ in 0..MAX_OPENED_USERS {
            let Some((next, rest)) = outside.split_first().filter(|_| !patience.is_running_out()) else { break };
            if !self.open_beside(servers, question, next) {
                outside.remove(0);
                continue;
            }
            let round = question.session.outside_project(next, rest.to_vec(), patience);
            match round.and_then(|rest| Ok((rest, question.session.symbols(next, query, patience)?))) {
                Ok((rest, found)) => {
                    outside = rest;
                    places.extend(found);
                }
                Err(error) if error.code == ErrorCode::Timeout => break,
                Err(error) => return Err(error),
            }
        }
        let note = (!outside.is_empty()).then(|| {
            let files = counted(outside.len(), "more file");
            format!("The query is in {files}, in projects that were not searched. Check those with `grep`.")
        });
        Ok((places, note))
    }

    /// Opens another file on the question's server, and tells whether it could.
    fn open_beside(&self, servers: &Servers, question: &mut Question<'_>, path: &Path) -> bool {
        let source = self.fs.resolve(path).ok().and_then(|real| self.load(&real));
        let Some((server, source)) = servers.entry_on(question.server, path).zip(source) else { return false };
        question.session.open(server, path, source);
        true
    }

    /// Ignored files are left out.
    pub(in crate::workspace) fn files_with_word(
        &self,
        word: &str,
        path: Option<&str>,
        glob: Option<&str>,
    ) -> Result<(BTreeSet<PathBuf>, Omissions)> {
        self.files_with_any_word(&[word], &Selection { path, glob, ..Selection::default() })
    }

    pub(super) fn files_with_any_word(
        &self,
        words: &[&str],
        selection: &Selection<'_>,
    ) -> Result<(BTreeSet<PathBuf>, Omissions)> {
        if words.is_empty() {
            return Ok(Default::default());
        }
        let choices: Vec<_> = words.iter().map(|word| regex::escape(word)).collect();
        // Unlike `\b`, these also hold beside a `$` at the edge of a name.
        let source = format!(r"\b{{start-half}}(?:{})\b{{end-half}}", choices.join("|"));
        let pattern = Pattern { source: &source, ignores_case: false, is_literal: false, is_multiline: false };
        self.search(selection, |walk| {
            let (files, omissions) = Grep::new(walk, &pattern, self.limits)?.files(usize::MAX)?;
            Ok((files.into_iter().collect(), omissions))
        })
    }
}
