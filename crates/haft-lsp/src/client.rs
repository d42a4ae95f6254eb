//! The entry to the language servers for one tool call.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::Result;
use haft_edit::Target;
use haft_fs::stores::shell_word;
use haft_shell::sandbox::Plan;
use haft_shell::{Runner, Service, ServiceOutput};
use tracing::debug;

use crate::deadline::Deadline;
use crate::protocol::uri_to_path;
use crate::servers::ServerFinder;
use crate::{DocumentQuery, FileQuery, HeldServers, Location, Project, ServerConfig, ServerSet, Session};

/// Starts programs under the same confinement as a workspace's commands.
pub trait ServerLauncher {
    /// The folders of the commands' `PATH`.
    fn search_path(&self) -> Vec<PathBuf>;

    /// The shell that runs commands.
    fn shell(&self) -> Result<PathBuf>;

    /// The runner for a server that will be shown `files`. Callers that get the same runner share their servers.
    fn runner_for(&self, files: &[&Path]) -> Result<Arc<Runner>>;

    /// The sandbox plan that confines commands, and so servers. `None` if nothing confines them.
    fn sandbox_plan(&self) -> Option<Arc<Plan>>;

    /// Starts `program` in the working folder, with no shell around it.
    fn start(&self, runner: &Runner, program: &Path, args: &[String]) -> Result<(Service, ServiceOutput)>;
}

/// Asks language servers on behalf of one tool call. Its methods block, and start a server when they need one.
#[derive(Clone, Copy)]
pub struct LanguageClient<'a> {
    /// The files that the call may see.
    pub project: Project<'a>,
    /// Starts the servers.
    pub launcher: &'a dyn ServerLauncher,
    /// Which program serves which files.
    pub servers: &'a ServerSet,
    /// Keeps the servers that the call uses running after it.
    pub held: &'a HeldServers,
}

impl<'a> LanguageClient<'a> {
    /// The server for a file. Fails if none is set up, or if `'auto'` finds none installed.
    pub fn server_for(&self, file: &Path) -> Result<ServerConfig> {
        ServerFinder::new(self).server_for(file)
    }

    /// Runs `work` once `server` knows the file and its project. If the server dies, `work` runs again on a new one.
    pub fn with_document<T>(
        &self,
        server: &ServerConfig,
        file: &Target,
        work: impl Fn(&mut DocumentQuery<'_>) -> Result<T>,
    ) -> Result<T> {
        self.with_document_until(self.request_deadline(), server, file, work)
    }

    pub(crate) fn with_document_until<T>(
        &self,
        deadline: Deadline<'_>,
        server: &ServerConfig,
        file: &Target,
        work: impl Fn(&mut DocumentQuery<'_>) -> Result<T>,
    ) -> Result<T> {
        let path = file.real.as_path();
        let source = self.project.read_source(file)?;
        self.with_session(server, &[path], deadline, |session| {
            let source = session.with_own_line_breaks(source.clone());
            session.open(server, path, source.clone());
            session.wait_for_project(path, deadline)?;
            work(&mut DocumentQuery { session, server, path, source: &source, deadline })
        })
    }

    /// Runs `work` alone on the server's session. `files` are the files that the call is about.
    pub(crate) fn with_session<T>(
        &self,
        server: &ServerConfig,
        files: &[&Path],
        deadline: Deadline<'_>,
        work: impl Fn(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let runner = self.launcher.runner_for(files)?;
        let pooled = self.held.acquire(&runner, server);
        pooled.with_session(&self.project, deadline, || self.start_server(&runner, server), work)
    }

    /// The deadline of a request that the model has made. It starts now.
    pub(crate) fn request_deadline(&self) -> Deadline<'a> {
        Deadline::new(self.project.limits.lsp_timeout, self.project.cancel)
    }

    /// Each server that has files beneath `folder`, with one of those files. A server finds its project from an open
    /// file, so a file that holds `text` is preferred.
    pub fn entry_files(&self, folder: Option<&str>, text: &str) -> Result<Vec<(ServerConfig, Target)>> {
        let mut finder = ServerFinder::new(self);
        let mut entries: Vec<(ServerConfig, Target)> = Vec::new();
        for extensions in self.servers.extension_groups() {
            let mut files = self.project.files_with_text(text, folder, &extensions)?;
            if files.is_empty() {
                let newest_file = FileQuery { limit: 1, ..FileQuery::own_files(folder, &extensions) };
                files = self.project.files.find(&newest_file)?.files;
            }
            for real in files {
                let Ok(server) = finder.server_for(&real) else { continue };
                if !entries.iter().any(|(known, _)| known.is_same_process(&server)) {
                    entries.push((server, Target { shown: self.project.files.display_path(&real), real }));
                }
            }
        }
        Ok(entries)
    }

    /// Starts each server that has files in the project, and waits until it has loaded them. A server that fails is
    /// only logged here: its first real use reports the error.
    pub fn warm_up(&self) {
        let entries = match self.entry_files(None, "") {
            Ok(entries) => entries,
            Err(error) => {
                debug!(code = %error.code, "no language server is warmed up, because the search for files failed");
                return;
            }
        };
        for (server, file) in entries {
            if let Err(error) = self.with_document(&server, &file, |query| query.diagnostics()) {
                debug!(server = server.command, code = %error.code, "a language server could not be warmed up");
            }
        }
    }

    /// Removes the locations in files that may belong to another user. Use it on the results of a project-wide search.
    pub fn remove_foreign(&self, locations: &mut Vec<Location>) {
        let foreign_files = ForeignFiles::new(self);
        locations.retain(|location| !uri_to_path(&location.uri).is_some_and(|path| foreign_files.contains(&path)));
    }

    fn start_server(&self, runner: &Runner, server: &ServerConfig) -> Result<(Service, ServiceOutput)> {
        let program = server.program(self.project.root, &self.launcher.search_path())?;
        // Windows has no sandbox, so there is no access to withhold.
        if !server.is_from_project || cfg!(windows) {
            return self.launcher.start(runner, &program, &server.args);
        }
        // The sandbox lets a program that is started directly read its installation, wherever a link says that is.
        // The model may have written this one, so it is started by a shell, like any other command.
        let mut words = vec![shell_word(&server.command)];
        words.extend(server.args.iter().map(|arg| shell_word(arg)));
        let script = format!("exec {}", words.join(" "));
        self.launcher.start(runner, &self.launcher.shell()?, &["-c".into(), script])
    }
}

/// The files that a search for symbols or uses must not bring up, because they may be another user's.
///
/// With no sandbox, a `tsconfig.json` above the working folder can lead a server to such files. In the sandbox the
/// server cannot read them, so there no file is foreign.
pub(crate) struct ForeignFiles<'a> {
    client: &'a LanguageClient<'a>,
    is_server_confined: OnceCell<bool>,
}

impl<'a> ForeignFiles<'a> {
    pub fn new(client: &'a LanguageClient<'a>) -> Self {
        Self { client, is_server_confined: OnceCell::new() }
    }

    pub fn contains(&self, path: &Path) -> bool {
        let project = &self.client.project;
        if project.fs.resolve(path).is_ok_and(|real| project.files.is_in_allow_read(&real)) {
            return false;
        }
        !self.is_server_confined.get_or_init(|| self.client.launcher.sandbox_plan().is_some())
    }
}
