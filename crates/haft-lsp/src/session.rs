//! One run of a server, kept up with the files.

use std::collections::HashSet;
use std::iter::repeat;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::answers::{self, Place, items};
use super::connection::{Connection, message_of};
use super::documents::Documents;
use super::inbox::Inbox;
use super::product::TSSERVER_COMMAND;
use super::tracker::{Event, Tracker};
use super::{Diagnostic, Links, Patience, Product, Server, Source, handshake, uri_of};
use haft_base::{Cancel, Error, ErrorCode, Limits, Result};
use haft_fs::{FileSystem, Kind};
use haft_shell::{Service, ServiceOutput};

const MAX_OPEN_FILES: usize = 30;
/// Past this many changes at once, starting again is quicker.
const MAX_EVENTS: usize = 5_000;
/// A server may publish a file's syntax errors first and the rest just after, or be between two tasks.
const PAUSE: Duration = Duration::from_millis(50);
/// The same, where nothing says which version of a file the diagnostics are for.
const LONG_PAUSE: Duration = Duration::from_millis(300);
const GOODBYE_MILLISECONDS: u64 = 200;
/// TypeScript 7 loads a file's project to tell which it is. Past this many files of other projects, it is not asked.
const MAX_FILES_PLACED_OUTSIDE: usize = 100;

/// The files that a server works on, as one call may see them.
pub struct Project<'a> {
    pub fs: &'a dyn FileSystem,
    pub root: &'a Path,
    pub shows: &'a dyn Fn(&Path, Kind) -> bool,
    /// `None` for a file that is gone, or cannot be read as text.
    pub load: &'a dyn Fn(&Path) -> Option<Arc<Source>>,
    pub limits: &'a Limits,
}

/// How a server gives diagnostics.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Published,
    OnRequest,
    /// typescript-language-server publishes late, in parts and with no version, but passes a request on.
    ThroughTsserver,
}

pub struct Session {
    server: Server,
    connection: Connection,
    /// The `initialize` request, while it is unanswered. The call that sent it may not have waited.
    greeting: Option<u64>,
    product: Product,
    delivery: Delivery,
    documents: Documents,
    tracker: Tracker,
    /// The set of files is new to the server, which may not have looked through it yet.
    has_new_files: bool,
    /// The work that was still under way when the last answer came.
    unfinished: Option<String>,
}

impl Session {
    pub(super) fn start(server: &Server, process: (Service, ServiceOutput), project: &Project<'_>) -> Result<Self> {
        let inbox = Inbox::new(handshake::folders(project.root));
        let mut connection = Connection::open(&server.command, process, inbox, project.limits.max_lsp_message_bytes)?;
        // Before the server reads any file, so that no change falls between the two.
        let tracker = Tracker::start(project);
        let greeting = Some(connection.post("initialize", handshake::initialize(project.root, server)));
        Ok(Self {
            server: server.clone(),
            connection,
            greeting,
            product: Product::Other,
            delivery: Delivery::Published,
            documents: Documents::default(),
            tracker,
            has_new_files: true,
            unfinished: None,
        })
    }

    pub(super) fn has_ended(&self) -> bool {
        self.connection.has_ended()
    }

    pub(super) fn is_greeted(&self) -> bool {
        self.greeting.is_none()
    }

    pub(super) fn greet(&mut self, patience: Patience<'_>) -> Result<()> {
        let Some(id) = self.greeting else { return Ok(()) };
        let response = self.connection.response(id, patience)?;
        if !response["error"].is_null() {
            return Err(self.connection.failure(&format!("refused to start: {}", message_of(&response["error"]))));
        }
        self.product = Product::of(&response["result"]);
        if self.product == Product::Tsserver {
            self.delivery = Delivery::ThroughTsserver;
        } else if response["result"]["capabilities"]["diagnosticProvider"].is_object() {
            self.delivery = Delivery::OnRequest;
        }
        self.greeting = None;
        let mut settings = self.product.default_settings();
        self.server.settings.iter().for_each(|given| handshake::overlay(&mut settings, given));
        self.connection.inbox().settings = settings.clone();
        self.connection.inbox().note_activity();
        self.connection.notify("initialized", json!({}));
        let settings = if settings.is_null() { json!({}) } else { settings };
        self.connection.notify("workspace/didChangeConfiguration", json!({ "settings": settings }));
        Ok(())
    }

    /// Tells the server of every change since the last call. `false` means that it has to start again instead.
    pub(super) fn catch_up(&mut self, project: &Project<'_>) -> bool {
        let mut changes = self.tracker.changes(project);
        if !changes.events.is_empty() {
            let links = self.links(project.fs);
            let echoes = |(path, event): &(PathBuf, Event)| links.other_names(path).into_iter().zip(repeat(*event));
            let echoes: Vec<_> = changes.events.iter().flat_map(echoes).take(MAX_EVENTS).collect();
            changes.events.extend(echoes);
        }
        if changes.has_new_packages || changes.events.len() > MAX_EVENTS {
            return false;
        }
        for (rank, path) in self.documents.recent().iter().enumerate() {
            match (rank < MAX_OPEN_FILES).then(|| (project.load)(path)).flatten() {
                Some(source) => self.documents.update(&self.connection, path, self.recount(source)),
                None => self.documents.close(&self.connection, path),
            }
        }
        if !changes.events.is_empty() {
            self.documents.note_change();
            self.has_new_files |= changes.events.iter().any(|(_, event)| *event != Event::Changed);
            let events =
                changes.events.iter().map(|(path, event)| json!({ "uri": uri_of(path), "type": *event as u8 }));
            self.connection.notify("workspace/didChangeWatchedFiles", json!({ "changes": events.collect::<Value>() }));
        }
        self.unfinished = None;
        true
    }

    pub(super) fn close(mut self) {
        if self.is_greeted() {
            let _ = self.connection.request(
                "shutdown",
                &Value::Null,
                Patience::new(GOODBYE_MILLISECONDS, &Cancel::default()),
            );
            self.connection.notify("exit", Value::Null);
        }
        self.connection.close();
    }

    /// Has the server take `source` for the file's text, until the next call compares that with the disk.
    pub fn open(&mut self, server: &Server, path: &Path, source: Arc<Source>) {
        self.open_to_check(server, path, source);
        self.documents.note_use(path);
    }

    /// The same, but the file does not count among the [`Self::recent_files`].
    pub fn open_to_check(&mut self, server: &Server, path: &Path, source: Arc<Source>) {
        let source = self.recount(source);
        self.documents.open(&self.connection, path, server.language_of(path), source);
    }

    /// Closes a file that was opened only to be checked.
    pub fn close_checked(&mut self, path: &Path) {
        if self.documents.get(path).is_some_and(|document| !document.was_used()) {
            self.documents.close(&self.connection, path);
        }
    }

    pub fn product(&self) -> Product {
        self.product
    }

    /// The source, with its positions counted as this server counts them.
    pub fn recount(&self, source: Arc<Source>) -> Arc<Source> {
        source.recounted(self.product.line_breaks())
    }

    /// The text that the server has for a file, if it has it from us.
    pub fn source(&self, path: &Path) -> Option<Arc<Source>> {
        self.documents.get(path).map(|document| document.source.clone())
    }

    /// The files that were asked about or changed lately, the latest first.
    pub fn recent_files(&self) -> Vec<PathBuf> {
        let mut paths = self.documents.recent();
        paths.retain(|path| self.documents.get(path).is_some_and(|document| document.was_used()));
        paths
    }

    pub fn links(&self, fs: &dyn FileSystem) -> Links {
        Links::resolve(fs, &self.tracker.links)
    }

    /// Fails if the last answer may be incomplete.
    pub fn ensure_finished(&self) -> Result<()> {
        let Some(task) = &self.unfinished else { return Ok(()) };
        let cause = format!("The language server is still at work ({task})");
        Err(Error::new(ErrorCode::Timeout, cause, "Ask again later, or use `grep`"))
    }

    pub fn follows_every_file(&self) -> bool {
        !self.tracker.is_partial
    }

    /// Waits until the server knows the project around the open file `path`.
    pub fn settle(&mut self, path: &Path, patience: Patience<'_>) -> Result<()> {
        if self.has_new_files {
            // The protocol has no word for "ready", but a server that has checked a file has read its project.
            match self.delivery {
                Delivery::Published => drop(self.published(&[path.into()], patience)?),
                Delivery::OnRequest => self.wait_for_tasks(PAUSE, patience)?,
                Delivery::ThroughTsserver => {}
            }
            self.has_new_files = false;
        }
        Ok(())
    }

    /// Asks once the server is idle, and again if the answer came amid work that began meanwhile.
    pub fn ask(&mut self, method: &str, params: &Value, patience: Patience<'_>) -> Result<Value> {
        self.wait_for_tasks(Duration::ZERO, patience)?;
        let answer = self.connection.request(method, params, patience);
        let may_be_partial = self.connection.inbox().answered_while_busy;
        // typescript-language-server outlives a tsserver that was killed, and then finds nothing.
        if self.delivery == Delivery::ThroughTsserver && answer.as_ref().is_ok_and(|answer| items(answer).is_empty()) {
            self.ask_tsserver("status", json!({}), patience)?;
        }
        if self.unfinished.is_some() || !(may_be_partial || self.connection.inbox().task().is_some()) {
            return answer;
        }
        self.wait_for_tasks(PAUSE, patience)?;
        self.connection.request(method, params, patience)
    }

    /// The symbols that fit `query`, at least in the project of the open file `path`.
    pub fn symbols(&mut self, path: &Path, query: &str, patience: Patience<'_>) -> Result<Vec<Place>> {
        // typescript-language-server would search the project of whichever file it last looked at.
        if self.product == Product::Tsserver {
            let found = self.ask_tsserver("navto", json!({ "file": uri_of(path), "searchValue": query }), patience)?;
            return Ok(answers::symbols_of_tsserver(&found));
        }
        Ok(answers::symbols(&self.ask("workspace/symbol", &json!({ "query": query }), patience)?, ""))
    }

    /// Those of `files` that are not in the project of the open file `path`. It is for a server that
    /// [sees only open projects](Product::sees_only_open_projects); any other gives them all back.
    pub fn outside_project(
        &mut self,
        path: &Path,
        mut files: Vec<PathBuf>,
        patience: Patience<'_>,
    ) -> Result<Vec<PathBuf>> {
        match self.product {
            Product::Tsserver => {
                let arguments = json!({ "file": uri_of(path), "needFileNameList": true });
                let project = self.ask_tsserver("projectInfo", arguments, patience)?;
                let members: HashSet<_> =
                    items(&project["fileNames"]).iter().filter_map(Value::as_str).map(Path::new).collect();
                files.retain(|file| !members.contains(file.as_path()));
                Ok(files)
            }
            Product::NativeTypeScript => {
                let own = self.configuration_of(path, patience)?;
                let mut outside = Vec::new();
                for file in files.into_iter().filter(|file| file != path) {
                    let may_be_member = own.is_some() && outside.len() <= MAX_FILES_PLACED_OUTSIDE;
                    if !may_be_member || self.configuration_of(&file, patience)? != own {
                        outside.push(file);
                    }
                }
                Ok(outside)
            }
            _ => Ok(files),
        }
    }

    /// The `tsconfig.json` that TypeScript 7 takes for the file's, if there is one.
    fn configuration_of(&mut self, path: &Path, patience: Patience<'_>) -> Result<Option<String>> {
        let params = json!({ "textDocument": { "uri": uri_of(path) } });
        match self.connection.request("custom/projectInfo", &params, patience) {
            Ok(project) => Ok(project["configFilePath"].as_str().filter(|path| !path.is_empty()).map(str::to_owned)),
            Err(error) if matches!(error.code, ErrorCode::InvalidInput | ErrorCode::Unsupported) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether diagnostics come when the server sees fit, and cannot be asked for.
    pub fn publishes_diagnostics(&self) -> bool {
        self.delivery == Delivery::Published
    }

    /// The diagnostics of each of these open files.
    pub fn diagnostics(&mut self, paths: &[PathBuf], patience: Patience<'_>) -> Result<Vec<Vec<Diagnostic>>> {
        if self.delivery == Delivery::Published {
            let silent = || {
                let next = "Run the project's own checker through `bash`";
                Error::new(ErrorCode::Unsupported, "The language server reports nothing on the file", next)
            };
            return self.finally_published(paths, patience)?.ok_or_else(silent);
        }
        paths.iter().map(|path| self.requested(path, patience)).collect()
    }

    fn requested(&mut self, path: &Path, patience: Patience<'_>) -> Result<Vec<Diagnostic>> {
        self.settle(path, patience)?;
        if self.delivery == Delivery::OnRequest {
            let answer =
                self.ask("textDocument/diagnostic", &json!({ "textDocument": { "uri": uri_of(path) } }), patience)?;
            return Ok(Diagnostic::all(&answer["items"]));
        }
        let mut diagnostics = Vec::new();
        for check in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let list = self.ask_tsserver(check, json!({ "file": uri_of(path) }), patience)?;
            diagnostics.extend(Diagnostic::all_of_tsserver(&list));
        }
        Ok(diagnostics)
    }

    fn ask_tsserver(&mut self, command: &str, arguments: Value, patience: Patience<'_>) -> Result<Value> {
        let params = json!({ "command": TSSERVER_COMMAND, "arguments": [command, arguments] });
        let body =
            self.connection.request("workspace/executeCommand", &params, patience)?.get_mut("body").map(Value::take);
        body.ok_or_else(|| self.connection.failure("lost its tsserver"))
    }

    /// pyright publishes what it has so far for files that it has yet to check, and says only afterwards that it is at
    /// work. A pause does not show that nothing follows, but the response to a later request does.
    fn finally_published(&mut self, paths: &[PathBuf], patience: Patience<'_>) -> Result<Option<Vec<Vec<Diagnostic>>>> {
        loop {
            let lists = self.published(paths, patience)?;
            if self.unfinished.is_some() {
                return Ok(lists);
            }
            let asked_at = Instant::now();
            self.connection.round_trip(patience)?;
            if self.connection.inbox().is_quiet_for(asked_at.elapsed() + PAUSE) {
                return Ok(lists);
            }
        }
    }

    /// `None` if the server stays silent about one of the files.
    fn published(&mut self, paths: &[PathBuf], patience: Patience<'_>) -> Result<Option<Vec<Vec<Diagnostic>>>> {
        paths.iter().for_each(|path| self.documents.ask_for_diagnostics(&self.connection, path));
        let Self { connection, documents, unfinished, .. } = self;
        connection.wait(patience, |inbox| {
            let gives_up = inbox.task().is_some() && patience.is_half_over();
            let current = |path: &PathBuf| {
                let (document, published) = (documents.get(path)?, inbox.published.get(path)?.as_ref());
                let is_silent = document.sent_at.elapsed() > patience.silence && inbox.is_quiet_for(patience.silence);
                let Some(published) = published else { return is_silent.then_some(None) };
                let is_current = match published.version {
                    Some(version) => version == document.version && (gives_up || inbox.is_quiet_for(PAUSE)),
                    // Such a server may keep to itself that nothing has changed.
                    None => {
                        is_silent || (published.at > document.sent_at && (gives_up || inbox.is_quiet_for(LONG_PAUSE)))
                    }
                };
                is_current.then_some(Some(&published.diagnostics)).or(is_silent.then_some(None))
            };
            let outcomes: Vec<_> = paths.iter().map(current).collect::<Option<_>>()?;
            *unfinished = inbox.task().map(str::to_owned);
            Some(outcomes.into_iter().map(Option::<&_>::cloned).collect())
        })
    }

    /// Indexing can take longer than any call may, so it gets half of the time.
    fn wait_for_tasks(&mut self, pause: Duration, patience: Patience<'_>) -> Result<()> {
        let outcome = |inbox: &mut Inbox| {
            (inbox.is_quiet_for(pause) || patience.is_half_over()).then(|| inbox.task().map(str::to_owned))
        };
        self.unfinished = self.connection.wait(patience, outcome)?;
        Ok(())
    }
}
