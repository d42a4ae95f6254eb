//! One run of a server, from its start to its end, kept up to date with the files.
//!
//! A server learns of files in two ways. It gets the text of its open `documents` from the client. It reads all other
//! files from the disk, so it must be told when the `tracker` finds that one has changed.

mod diagnostics;
mod documents;
mod symlinks;
mod tracker;
mod typescript;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gen_lsp_types::FileChangeType;
use haft_base::{Cancel, Error, ErrorCode, Result};
use haft_fs::FileSystem;
use haft_shell::{Service, ServiceOutput};
use serde_json::Value;
use tracing::debug;

use self::diagnostics::DiagnosticsMode;
use self::documents::OpenDocuments;
pub(crate) use self::symlinks::Symlinks;
use self::tracker::ChangeTracker;
use crate::deadline::Deadline;
use crate::protocol::connection::Connection;
use crate::protocol::handshake::{self, ServerTraits};
use crate::protocol::inbox::{Inbox, RequestId};
use crate::protocol::requests::{self, Request};
use crate::protocol::{answers, lenient, notifications};
use crate::{Location, Project, ServerConfig, ServerKind, SourceText};

/// At the start of a call, all but this many of the most recently used files are closed.
const MAX_OPEN_FILES: usize = 30;
/// Past this many changed files at once, restarting the server is quicker than telling it of each.
const MAX_FILE_EVENTS: usize = 5_000;
/// A server counts as idle after this long without activity. It may publish a file's syntax errors first and the rest
/// just after, or be between two tasks.
const QUIET_TIME: Duration = Duration::from_millis(50);
const SHUTDOWN_TIMEOUT_MILLISECONDS: u64 = 200;

/// The outcome of [`Session::sync_files`].
pub(crate) enum FileSync {
    Done,
    /// The server has not been told of the changes, and must be restarted.
    NeedsRestart {
        cause: &'static str,
    },
}

/// A running language server. One call at a time has it, and dropping it ends the server.
pub struct Session {
    server: ServerConfig,
    connection: Connection,
    /// The `initialize` request, until its response is read. The call that sent it may have timed out before that.
    pending_initialize: Option<RequestId>,
    server_kind: ServerKind,
    diagnostics_mode: DiagnosticsMode,
    documents: OpenDocuments,
    tracker: ChangeTracker,
    /// The server has just started, or files were added or removed, so it may still be loading the project.
    may_be_loading: bool,
    /// The title of the work that the server still had under way when the client stopped waiting for it.
    unfinished_task: Option<String>,
}

impl Session {
    /// Takes over a process that has just started, and sends `initialize`.
    pub(crate) fn start(
        server: &ServerConfig,
        process: (Service, ServiceOutput),
        project: &Project<'_>,
    ) -> Result<Self> {
        debug!(server = server.command, root = %project.root.display(), "started a language server");
        let inbox = Inbox::new(handshake::workspace_folders(project.root));
        let mut connection = Connection::open(&server.command, process, inbox, project.limits.max_lsp_message_bytes)?;
        // The tracker starts before the server reads any file, so that no change falls between the two.
        let tracker = ChangeTracker::start(project);
        let initialize_id = connection.start_request(&handshake::initialize(project.root, server));
        Ok(Self {
            server: server.clone(),
            connection,
            pending_initialize: Some(initialize_id),
            server_kind: ServerKind::Other,
            diagnostics_mode: DiagnosticsMode::Push,
            documents: OpenDocuments::default(),
            tracker,
            may_be_loading: true,
            unfinished_task: None,
        })
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.connection.has_ended()
    }

    pub(crate) fn is_initialized(&self) -> bool {
        self.pending_initialize.is_none()
    }

    /// Waits for the response to `initialize`, and sends the settings. It does nothing once that is done.
    pub(crate) fn finish_handshake(&mut self, deadline: Deadline<'_>) -> Result<()> {
        let Some(id) = self.pending_initialize else { return Ok(()) };
        let traits = match self.connection.wait_for_response(id, deadline)? {
            Ok(result) => ServerTraits::from_initialize_result(&result),
            Err(error) => {
                return Err(self.connection.server_failure(&format!("refused to start: {}", error.summary())));
            }
        };
        self.pending_initialize = None;
        self.server_kind = traits.kind;
        self.diagnostics_mode = DiagnosticsMode::of(&traits);
        debug!(server = self.server.command, ?traits, "a language server is initialized");

        let settings = handshake::settings(&self.server, self.server_kind);
        self.connection.inbox().settings = settings.clone();
        self.connection.inbox().note_activity();
        self.connection.notify(&notifications::initialized());
        self.connection.notify(&notifications::did_change_configuration(settings));
        Ok(())
    }

    /// Tells the server of every file that has changed since the last call.
    pub(crate) fn sync_files(&mut self, project: &Project<'_>) -> FileSync {
        let changes = self.tracker.take_changes(project);
        let mut events = changes.events;
        if !events.is_empty() {
            let events_behind_links = self.events_behind_links(project.fs, &events);
            events.extend(events_behind_links);
        }
        if changes.have_packages_changed {
            return FileSync::NeedsRestart { cause: "installed packages have changed" };
        }
        if events.len() > MAX_FILE_EVENTS {
            return FileSync::NeedsRestart { cause: "too many files have changed" };
        }
        for (rank, path) in self.documents.by_last_use().iter().enumerate() {
            if rank < MAX_OPEN_FILES
                && let Some(source) = project.try_read_source_through_links(path)
            {
                self.documents.update(&self.connection, path, self.with_own_line_breaks(source));
            } else {
                self.documents.close(&self.connection, path);
            }
        }
        if !events.is_empty() {
            self.documents.note_project_change();
            self.may_be_loading |= events.iter().any(|(_, kind)| *kind != FileChangeType::Changed);
            self.connection.notify(&notifications::did_change_watched_files(&events));
        }
        self.unfinished_task = None;
        FileSync::Done
    }

    /// The same events under the other paths that links give their files.
    fn events_behind_links(
        &self,
        fs: &dyn FileSystem,
        events: &[(PathBuf, FileChangeType)],
    ) -> Vec<(PathBuf, FileChangeType)> {
        let links = self.symlinks(fs);
        events
            .iter()
            .flat_map(|(path, kind)| links.other_paths(path).into_iter().map(|other| (other, *kind)))
            .take(MAX_FILE_EVENTS)
            .collect()
    }

    /// Asks the server to exit, ends it, and waits until none of its processes is left.
    pub(crate) fn close(mut self) {
        if self.is_initialized() {
            let never_aborted = Cancel::default();
            let deadline = Deadline::new(SHUTDOWN_TIMEOUT_MILLISECONDS, &never_aborted);
            if let Err(error) = self.connection.request(&requests::shutdown(), deadline) {
                debug!(server = self.server.command, code = %error.code, "a language server did not confirm `shutdown`");
            }
            self.connection.notify(&notifications::exit());
        }
        self.connection.close();
    }

    /// Gives the server `source` as the text of the file. It holds until the next call compares it with the disk.
    pub(crate) fn open(&mut self, server: &ServerConfig, path: &Path, source: Arc<SourceText>) {
        self.open_for_check(server, path, source);
        self.documents.note_use(path);
    }

    /// Like [`Self::open`], but the file does not become one of the [`Self::recent_files`].
    pub(crate) fn open_for_check(&mut self, server: &ServerConfig, path: &Path, source: Arc<SourceText>) {
        let source = self.with_own_line_breaks(source);
        self.documents.open(&self.connection, path, server.language_of(path), source);
    }

    /// Closes the file if it was opened only for a check.
    pub(crate) fn close_after_check(&mut self, path: &Path) {
        if self.documents.get(path).is_some_and(|document| !document.was_used()) {
            self.documents.close(&self.connection, path);
        }
    }

    /// Which server this is, as far as that matters to the client.
    pub fn server_kind(&self) -> ServerKind {
        self.server_kind
    }

    /// The source, with its positions counted as this server counts them.
    pub(crate) fn with_own_line_breaks(&self, source: Arc<SourceText>) -> Arc<SourceText> {
        source.with_line_breaks(self.server_kind.line_breaks())
    }

    /// The text that the server was given for a file. `None` if the file is not open.
    pub(crate) fn open_source(&self, path: &Path) -> Option<Arc<SourceText>> {
        self.documents.get(path).map(|document| document.source.clone())
    }

    /// The files that the model has lately asked about or changed, the latest first.
    pub(crate) fn recent_files(&self) -> Vec<PathBuf> {
        let mut paths = self.documents.by_last_use();
        paths.retain(|path| self.documents.get(path).is_some_and(|document| document.was_used()));
        paths
    }

    /// The project's symbolic links, resolved now.
    pub(crate) fn symlinks(&self, fs: &dyn FileSystem) -> Symlinks {
        Symlinks::resolve(fs, self.tracker.links())
    }

    /// Fails with `timeout` if the server was still busy, so that its last answer may be incomplete.
    pub fn ensure_answer_complete(&self) -> Result<()> {
        let Some(task) = &self.unfinished_task else { return Ok(()) };
        let cause = format!("The language server is still at work ({task})");
        Err(Error::new(ErrorCode::Timeout, cause, "Ask again later, or use `grep`").with_reason("lsp-busy"))
    }

    /// `false` if the project has more files than `limits.lspFollowedFiles`. The server may then miss changes.
    pub fn tracks_every_file(&self) -> bool {
        self.tracker.tracks_every_file()
    }

    /// Waits until the server has loaded the project around the open file `path`.
    pub(crate) fn wait_for_project(&mut self, path: &Path, deadline: Deadline<'_>) -> Result<()> {
        if !self.may_be_loading {
            return Ok(());
        }
        match self.diagnostics_mode {
            // The protocol has no message for "ready", but a server that has checked a file has loaded its project.
            DiagnosticsMode::Push => {
                self.wait_for_published(&[path.into()], deadline)?;
            }
            DiagnosticsMode::Pull => self.wait_until_idle(QUIET_TIME, deadline)?,
            DiagnosticsMode::Tsserver => {}
        }
        self.may_be_loading = false;
        Ok(())
    }

    /// Sends a request once the server is idle. It is sent again if the server began other work before it answered.
    pub(crate) fn request_when_idle(&mut self, request: &Request, deadline: Deadline<'_>) -> Result<Value> {
        self.wait_until_idle(Duration::ZERO, deadline)?;
        let answer = self.connection.request(request, deadline);
        let answered_while_busy = self.connection.inbox().answered_while_busy;
        // typescript-language-server outlives a tsserver that was killed, and then finds nothing.
        let is_empty = answer.as_ref().is_ok_and(|answer| lenient::items(answer).is_empty());
        if self.server_kind == ServerKind::Tsserver && is_empty {
            self.ensure_tsserver_is_alive(deadline)?;
        }
        // The client has already given up waiting for the server's work.
        if self.unfinished_task.is_some() {
            return answer;
        }
        if !answered_while_busy && self.connection.inbox().running_task().is_none() {
            return answer;
        }
        debug!(method = request.method, "repeating a request that was answered while the server was busy");
        self.wait_until_idle(QUIET_TIME, deadline)?;
        self.connection.request(request, deadline)
    }

    /// The symbols that fit `query`, at least in the project of the open file `path`.
    pub(crate) fn workspace_symbols(
        &mut self,
        path: &Path,
        query: &str,
        deadline: Deadline<'_>,
    ) -> Result<Vec<Location>> {
        // typescript-language-server would search the project of whichever file it last looked at.
        if self.server_kind == ServerKind::Tsserver {
            return self.tsserver_symbols(path, query, deadline);
        }
        let answer = self.request_when_idle(&requests::workspace_symbols(query), deadline)?;
        Ok(answers::symbols(&answer, ""))
    }

    /// Waits until the server has been idle for `quiet_time`. Indexing can take longer than any call may, so the wait
    /// ends when half of the deadline is used. The task that is still running is then kept in `unfinished_task`.
    fn wait_until_idle(&mut self, quiet_time: Duration, deadline: Deadline<'_>) -> Result<()> {
        self.connection.wait_for(deadline, |inbox| {
            if !inbox.is_quiet_for(quiet_time) && !deadline.is_half_over() {
                return None;
            }
            self.unfinished_task = inbox.running_task().map(str::to_owned);
            Some(())
        })?;
        if self.unfinished_task.is_some() {
            debug!(server = self.server.command, "stopped waiting for a busy language server");
        }
        Ok(())
    }
}
