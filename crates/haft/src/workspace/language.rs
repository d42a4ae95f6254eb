//! Connects a workspace to `haft-lsp`: it gives that crate the files under the policy, and a way to start confined
//! servers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::{Error, ErrorCode, Result, byte_size};
use haft_edit::{FileChange, Target};
use haft_fs::EntryKind;
use haft_lsp::{
    ContentFilter, FileAccess, FileQuery, FoundFiles, HeldServers, InstalledPackages, LanguageClient, PACKAGE_FOLDERS,
    Project, ServerLauncher, ServerSet,
};
use haft_policy::paths::any_covers;
use haft_search::Walk;
use haft_search::glob::newest;
use haft_search::grep::{Grep, Pattern};
use haft_shell::sandbox::Plan;
use haft_shell::{Runner, Service, ServiceOutput, find_shell};
use tracing::debug;

use super::{FileSelection, ToolContext};

/// A workspace's settings for language servers, and the servers that it keeps running.
#[derive(Default)]
pub struct LanguageServers {
    /// The servers that the workspace's own `lsp` option names. `None` if it names none.
    pub servers: Option<ServerSet>,
    /// Whether a change to files reports the errors that it has introduced.
    pub(crate) checks_edits: bool,
    held: HeldServers,
}

impl LanguageServers {
    /// Ends each server that no other workspace uses. Poll the future only once the last call has ended.
    pub(super) fn close(&self) -> impl Future<Output = ()> + use<> {
        self.held.close()
    }
}

/// Gives one call access to language servers.
#[derive(Clone, Copy)]
pub(crate) struct LanguageService<'a> {
    context: &'a ToolContext<'a>,
}

impl<'a> LanguageService<'a> {
    pub(super) fn new(context: &'a ToolContext<'a>) -> Self {
        Self { context }
    }

    /// A client for `servers`. A standalone `lsp` tool brings its own, so they need not be the workspace's.
    pub fn client<'s>(&'s self, servers: &'s ServerSet) -> LanguageClient<'s> {
        let context = self.context;
        let project = Project {
            root: context.cwd(),
            fs: context.fs,
            files: self,
            limits: context.limits,
            cancel: context.cancel,
        };
        LanguageClient { project, launcher: self, servers, held: &context.workspace.language.held }
    }

    /// Text on the errors that `changes` have introduced, to append to a tool's result. It is empty if checks are off.
    pub fn check_changes(&self, changes: &[FileChange]) -> String {
        let language = &self.context.workspace.language;
        match &language.servers {
            Some(servers) if language.checks_edits => {
                self.client(servers).check_changes(changes, &|sentence| self.context.messages.note(sentence))
            }
            _ => String::new(),
        }
    }

    /// Starts each of the workspace's servers that has files here, and waits until it has loaded them.
    pub fn warm_servers(&self) {
        if let Some(servers) = &self.context.workspace.language.servers {
            self.client(servers).warm_up();
        }
    }

    fn find_in(&self, walk: &Walk<'_>, query: &FileQuery<'_>) -> Result<FoundFiles> {
        let grep = |pattern: Pattern<'_>| Grep::new(walk, &pattern, self.context.limits)?.files(query.limit);
        let (files, omissions) = match query.content {
            ContentFilter::Anything => {
                let found = newest(walk, query.limit)?;
                (found.files, found.omissions)
            }
            ContentFilter::Text(text) => {
                grep(Pattern { source: text, ignores_case: true, is_literal: true, is_multiline: false })?
            }
            ContentFilter::AnyWord(words) => {
                let source = any_word_regex(words);
                grep(Pattern { source: &source, ignores_case: false, is_literal: false, is_multiline: false })?
            }
        };
        Ok(FoundFiles { files, has_ignored: omissions.has_ignored, unreadable: omissions.unreadable })
    }
}

impl FileAccess for LanguageService<'_> {
    fn can_read(&self, real: &Path) -> bool {
        self.context.policy.can_read(real)
    }

    fn is_in_allow_read(&self, real: &Path) -> bool {
        any_covers(&self.context.policy.allow_read, real)
    }

    fn is_in_deny_read(&self, path: &Path) -> bool {
        self.context.policy.denies_reading(path)
    }

    fn is_listed(&self, real: &Path, kind: EntryKind) -> bool {
        self.context.policy.shows(real, kind)
    }

    fn display_path(&self, real: &Path) -> String {
        self.context.paths().show(real)
    }

    fn read(&self, file: &Target) -> Result<Vec<u8>> {
        let paths = self.context.paths();
        if !self.can_read(&file.real) {
            return Err(paths.read_denied(&file.shown, &file.real));
        }
        let io_error = |error| Error::io(&error, &file.shown);
        let kind = self.context.fs.metadata(&file.real).map_err(io_error)?.kind;
        let (opened, size) = paths.open_file(file, kind)?;
        let max_bytes = self.context.limits.max_edit_bytes;
        opened.read_all(size, max_bytes).map_err(io_error)?.ok_or_else(|| {
            let cause = format!("{} is over the limit of {}", file.shown, byte_size(max_bytes as u64));
            Error::new(ErrorCode::TooLarge, cause, "Use `grep`")
        })
    }

    fn locate_writable(&self, path: &Path) -> Result<Target> {
        self.context.paths().locate_writable(&path.to_string_lossy())
    }

    fn find(&self, query: &FileQuery<'_>) -> Result<FoundFiles> {
        let glob = query.extensions.map(extensions_glob);
        let skipped_folders = match query.packages {
            InstalledPackages::Skip => PACKAGE_FOLDERS.map(String::from).to_vec(),
            InstalledPackages::Include => Vec::new(),
        };
        let selection = FileSelection {
            path: query.path,
            glob: glob.as_deref(),
            skipped_folders: &skipped_folders,
            ..FileSelection::default()
        };
        self.context.searcher().search(&selection, |walk| self.find_in(walk, query))
    }
}

impl ServerLauncher for LanguageService<'_> {
    fn search_path(&self) -> Vec<PathBuf> {
        self.context.workspace.commands.search_path()
    }

    fn shell(&self) -> Result<PathBuf> {
        find_shell(None, &self.context.workspace.commands.settings.inherited)
    }

    fn runner_for(&self, files: &[&Path]) -> Result<Arc<Runner>> {
        self.context.commands().runner_for_server(files)
    }

    fn sandbox_plan(&self) -> Option<Arc<Plan>> {
        match self.runner_for(&[]) {
            Ok(runner) => {
                let (_capabilities, plan) = runner.warm(self.context.commands().launch(None));
                plan
            }
            Err(error) => {
                debug!(code = %error.code, "language servers have no runner, and so no sandbox plan");
                None
            }
        }
    }

    fn start(&self, runner: &Runner, program: &Path, args: &[String]) -> Result<(Service, ServiceOutput)> {
        runner.start_service(self.context.commands().launch(None), program, args)
    }
}

/// A glob for the files that have one of the extensions.
fn extensions_glob(extensions: &[&str]) -> String {
    let globs: Vec<_> = extensions.iter().map(|extension| format!("*{}", globset::escape(extension))).collect();
    format!("{{{}}}", globs.join(","))
}

fn any_word_regex(words: &[&str]) -> String {
    let choices: Vec<_> = words.iter().map(|word| regex::escape(word)).collect();
    // Unlike `\b`, the half boundaries also match beside a `$` at the edge of a name.
    format!(r"\b{{start-half}}(?:{})\b{{end-half}}", choices.join("|"))
}
