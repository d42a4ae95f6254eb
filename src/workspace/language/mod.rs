//! A workspace's share of the pooled language servers, and the files as those may see them.

mod users;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::policy::any_covers;
use super::{Call, Selection};
use crate::base::{Error, ErrorCode, Result, byte_size, runtime};
use crate::edit::Target;
use crate::fs::Kind;
use crate::lsp::{Patience, Project, Question, Server, Servers, Session, Slot, Source};
use crate::search::glob::newest;
use crate::search::grep::{Grep, Pattern};
use crate::text::Document;

#[derive(Default)]
pub struct LanguageServers {
    /// Those that the workspace's own options name.
    pub servers: Option<Servers>,
    pub checks_edits: bool,
    slots: Arc<Mutex<Vec<Arc<Slot>>>>,
}

impl LanguageServers {
    /// Ends each server that nobody else uses. Poll it only once the last call has ended.
    pub(super) fn close(&self) -> impl Future<Output = ()> + use<> {
        let slots = self.slots.clone();
        async move {
            let own = std::mem::take(&mut *slots.lock()).into_iter().filter_map(Arc::into_inner);
            for closing in own.map(|slot| runtime().spawn_blocking(|| slot.close())).collect::<Vec<_>>() {
                let _ = closing.await;
            }
        }
    }

    fn keep(&self, slot: &Arc<Slot>) {
        let mut slots = self.slots.lock();
        slots.retain(|known| !known.is_orphaned() && !Arc::ptr_eq(known, slot));
        slots.push(slot.clone());
    }
}

/// What may be told of a file that a server names.
pub enum Disclosure {
    Text(String, Arc<Source>),
    /// It is outside `allowRead`, as a standard library is, or it is not text.
    Name(String),
    Nothing,
}

impl Call<'_> {
    pub fn server_for(&self, servers: &Servers, file: &Path) -> Result<Server> {
        servers.for_file(file, &self.search_path())
    }

    /// Runs `work` on the file's server, once that knows the file and its project.
    pub fn question<T>(
        &self,
        server: &Server,
        file: &Target,
        work: impl Fn(&mut Question<'_>) -> Result<T>,
    ) -> Result<T> {
        self.question_within(Patience::new(self.limits.lsp_timeout, self.cancel), server, file, work)
    }

    pub fn question_within<T>(
        &self,
        patience: Patience<'_>,
        server: &Server,
        file: &Target,
        work: impl Fn(&mut Question<'_>) -> Result<T>,
    ) -> Result<T> {
        let (path, source) = (&*file.real, self.source(file)?);
        self.with_server(server, patience, |session| {
            session.open(server, path, source.clone());
            session.settle(path, patience)?;
            work(&mut Question { session, server, path, source: &source, patience })
        })
    }

    /// For each server that has files here, one of those files. A server finds its project from an open file, so one
    /// that holds `word` is best.
    pub fn entry_files(&self, servers: &Servers, folder: Option<&str>, word: &str) -> Result<Vec<(Server, Target)>> {
        let pattern = Pattern { source: word, ignores_case: true, is_literal: true, is_multiline: false };
        let mut entries = Vec::new();
        for (_, glob) in self.globs_by_process(servers) {
            let selection = Selection { path: folder, glob: Some(&glob), ..Selection::default() };
            let files = self.search(&selection, |walk| {
                let holding =
                    if word.is_empty() { Vec::new() } else { Grep::new(walk, &pattern, self.limits)?.files(1)?.0 };
                Ok(if holding.is_empty() { newest(walk, 1)?.files } else { holding })
            })?;
            for real in files {
                entries.push((self.server_for(servers, &real)?, Target { shown: self.show(&real), real }));
            }
        }
        Ok(entries)
    }

    /// Starts each server that has files here, and waits until it has loaded their project. One that fails says so at
    /// its first use.
    pub fn warm_servers(&self) {
        let entries = self.workspace.language.servers.iter().flat_map(|servers| self.entry_files(servers, None, ""));
        for (server, file) in entries.flatten() {
            let paths = [file.real.clone()];
            let _ = self.question(&server, &file, |question| question.session.diagnostics(&paths, question.patience));
        }
    }

    /// Each server that is set up, with a glob for its files.
    fn globs_by_process(&self, servers: &Servers) -> Vec<(Server, String)> {
        let mut groups: Vec<(Server, Vec<String>)> = Vec::new();
        for extension in servers.extensions() {
            let Ok(server) = self.server_for(servers, Path::new(extension)) else { continue };
            let glob = format!("*{}", globset::escape(extension));
            match groups.iter_mut().find(|(known, _)| known.is_same_process(&server)) {
                Some((_, globs)) => globs.push(glob),
                None => groups.push((server, vec![glob])),
            }
        }
        groups.into_iter().map(|(server, globs)| (server, format!("{{{}}}", globs.join(",")))).collect()
    }

    /// Whether not even its name may be told.
    pub fn is_hidden(&self, path: &Path) -> bool {
        let is_denied = |path: &Path| any_covers(&self.policy.deny_read, path);
        is_denied(path) || self.fs.resolve(path).is_ok_and(|real| is_denied(&real))
    }

    pub fn disclose(&self, path: &Path) -> Disclosure {
        if self.is_hidden(path) {
            return Disclosure::Nothing;
        }
        let real = self.fs.resolve(path).unwrap_or_else(|_| path.into());
        match self.load(&real) {
            Some(source) => Disclosure::Text(self.show(&real), source),
            None => Disclosure::Name(self.show(path)),
        }
    }

    pub(super) fn with_server<T>(
        &self,
        server: &Server,
        patience: Patience<'_>,
        work: impl Fn(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let runner = self.runner()?;
        let slot = Slot::of(&runner, server);
        self.workspace.language.keep(&slot);
        let shows = |path: &Path, kind: Kind| self.policy.shows(path, kind);
        let load = |path: &Path| self.load(&self.fs.resolve(path).ok()?);
        let project = Project { fs: self.fs, root: self.cwd(), shows: &shows, load: &load, limits: self.limits };
        let launch =
            || runner.serve(self.launch(None), &server.program(self.cwd(), &self.search_path())?, &server.args);
        slot.with(&project, patience, launch, work)
    }

    pub(super) fn source(&self, file: &Target) -> Result<Arc<Source>> {
        if !self.policy.can_read(&file.real) {
            return Err(self.unreadable(&file.shown, &file.real));
        }
        let failed = |error| Error::io(&error, &file.shown);
        let (opened, size) = self.open_file(file, self.fs.metadata(&file.real).map_err(failed)?.kind)?;
        let limit = self.limits.max_edit_bytes;
        let bytes = opened.read_all(size, limit).map_err(failed)?.ok_or_else(|| {
            let cause = format!("{} is over the limit of {}", file.shown, byte_size(limit as u64));
            Error::new(ErrorCode::TooLarge, cause, "Use `grep`")
        })?;
        let binary = || Error::new(ErrorCode::Binary, format!("{} is a binary file", file.shown), "Name a source file");
        source_of(&bytes, &file.real).ok_or_else(binary)
    }

    fn load(&self, real: &Path) -> Option<Arc<Source>> {
        self.source(&Target { real: real.into(), shown: String::new() }).ok()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.workspace.commands.search_path()
    }
}

pub(super) fn source_of(bytes: &[u8], file: &Path) -> Option<Arc<Source>> {
    Document::decode(bytes).map(|document| Arc::new(Source::new(document.text(), file)))
}
