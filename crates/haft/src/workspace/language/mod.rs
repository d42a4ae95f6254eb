//! A workspace's share of the pooled language servers, and the files as those may see them.

mod finder;
mod scope;
mod survey;
mod users;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

pub(super) use self::finder::ServerFinder;
pub(super) use self::scope::{CheckScope, Extent, Version};
pub(super) use self::survey::Survey;
pub use self::survey::{Coverage, Diagnosed, Gap, GapReason, MAX_PROJECT_FILES};
use super::policy::any_covers;
use super::{Call, Selection};
use haft_base::text::Document;
use haft_base::{Error, ErrorCode, Result, byte_size, runtime};
use haft_edit::Target;
use haft_fs::Kind;
use haft_fs::stores::shell_word;
use haft_lsp::{PACKAGE_FOLDERS, Patience, Project, Question, Server, Servers, Session, Slot, Source};
use haft_search::glob::newest;
use haft_search::grep::{Grep, Pattern};
use haft_shell::sandbox::Plan;
use haft_shell::{Runner, Service, ServiceOutput, find_shell};

/// Of the files that hold a query, this many are looked at to learn which servers and projects to ask.
const MAX_FILES_WITH_QUERY: usize = 2_000;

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

/// The files that a search for symbols or uses must not bring up, because they may be another user's. With no sandbox,
/// a `tsconfig.json` above the working folder leads a server to all of them. In the sandbox it can read none.
pub struct ForeignFiles<'a> {
    call: &'a Call<'a>,
    is_confined: OnceCell<bool>,
}

impl<'a> ForeignFiles<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        Self { call, is_confined: OnceCell::new() }
    }

    pub fn contains(&self, path: &Path) -> bool {
        let is_allowed = |real: PathBuf| any_covers(&self.call.policy.allow_read, &real);
        !self.call.fs.resolve(path).is_ok_and(is_allowed)
            && !self.is_confined.get_or_init(|| self.call.sandbox_plan().is_some())
    }
}

impl Call<'_> {
    pub fn server_for(&self, servers: &Servers, file: &Path) -> Result<Server> {
        ServerFinder::new(self, servers).server_for(file)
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
        self.with_server(server, &[path], patience, |session| {
            let source = session.recount(source.clone());
            session.open(server, path, source.clone());
            session.settle(path, patience)?;
            work(&mut Question { session, server, path, source: &source, patience })
        })
    }

    /// For each server that has files here, one of those files. A server finds its project from an open file, so one
    /// that holds `word` is best.
    pub fn entry_files(&self, servers: &Servers, folder: Option<&str>, word: &str) -> Result<Vec<(Server, Target)>> {
        let mut finder = ServerFinder::new(self, servers);
        let mut entries: Vec<(Server, Target)> = Vec::new();
        for family in servers.families() {
            let glob = glob_of(&family);
            let mut files = self.files_with_text(word, folder, &glob)?;
            if files.is_empty() {
                files = self.search(&own_files(folder, &glob), |walk| newest(walk, 1))?.files;
            }
            for real in files {
                let Ok(server) = finder.server_for(&real) else { continue };
                if !entries.iter().any(|(known, _)| known.is_same_process(&server)) {
                    entries.push((server, Target { shown: self.show(&real), real }));
                }
            }
        }
        Ok(entries)
    }

    /// The newest files that hold `text` in any letter case. None hold the empty text.
    fn files_with_text(&self, text: &str, folder: Option<&str>, glob: &str) -> Result<Vec<PathBuf>> {
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let pattern = Pattern { source: text, ignores_case: true, is_literal: true, is_multiline: false };
        self.search(&own_files(folder, glob), |walk| {
            Ok(Grep::new(walk, &pattern, self.limits)?.files(MAX_FILES_WITH_QUERY)?.0)
        })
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

    /// `files` are those that the call is about.
    pub(super) fn with_server<T>(
        &self,
        server: &Server,
        files: &[&Path],
        patience: Patience<'_>,
        work: impl Fn(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let runner = self.runner_for_server(files)?;
        let slot = Slot::of(&runner, server);
        self.workspace.language.keep(&slot);
        let shows = |path: &Path, kind: Kind| self.policy.shows(path, kind);
        let load = |path: &Path| self.load(&self.fs.resolve(path).ok()?);
        let project = Project { fs: self.fs, root: self.cwd(), shows: &shows, load: &load, limits: self.limits };
        slot.with(&project, patience, || self.start_server(&runner, server), work)
    }

    /// What confines commands, and so servers. `None` where nothing does.
    fn sandbox_plan(&self) -> Option<Arc<Plan>> {
        self.runner_for_server(&[]).ok()?.warm(self.launch(None)).1
    }

    fn start_server(&self, runner: &Runner, server: &Server) -> Result<(Service, ServiceOutput)> {
        let program = server.program(self.cwd(), &self.search_path())?;
        // Windows has no sandbox, so there is no access to withhold.
        if !server.is_from_project || cfg!(windows) {
            return runner.serve(self.launch(None), &program, &server.args);
        }
        // A program that is served may read its installation, wherever a link says that is. Behind a shell it is
        // a command like any other.
        let words: Vec<_> = [&server.command].into_iter().chain(&server.args).map(|word| shell_word(word)).collect();
        let shell = find_shell(None, &self.workspace.commands.settings.inherited)?;
        runner.serve(self.launch(None), &shell, &["-c".into(), format!("exec {}", words.join(" "))])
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

/// The project's own files that fit `glob`. Installed packages are left out even where no ignore file names them.
fn own_files<'a>(folder: Option<&'a str>, glob: &'a str) -> Selection<'a> {
    static SKIPPED: LazyLock<[String; 2]> = LazyLock::new(|| PACKAGE_FOLDERS.map(String::from));
    Selection { path: folder, glob: Some(glob), skipped_folders: &*SKIPPED, ..Selection::default() }
}

/// A glob for the files that have one of these extensions.
fn glob_of(extensions: &[&str]) -> String {
    let globs: Vec<_> = extensions.iter().map(|extension| format!("*{}", globset::escape(extension))).collect();
    format!("{{{}}}", globs.join(","))
}

pub(super) fn source_of(bytes: &[u8], file: &Path) -> Option<Arc<Source>> {
    Document::decode(bytes).map(|document| Arc::new(Source::new(document.text(), file)))
}
