//! Chooses the server for each file of one call.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::Result;
use haft_shell::sandbox::Plan;
use tracing::debug;

use super::{ServerConfig, ServerDiscovery};
use crate::LanguageClient;

/// Caches what it has looked up, so it must not outlive the call: a command can install another server.
pub(crate) struct ServerFinder<'a> {
    client: &'a LanguageClient<'a>,
    search_path: Vec<PathBuf>,
    /// Asked for only when it is needed, because that starts the sandbox.
    sandbox_plan: OnceCell<Option<Arc<Plan>>>,
    /// By the file's folder and extension.
    cache: HashMap<(PathBuf, Option<&'a str>), Result<ServerConfig>>,
}

impl<'a> ServerFinder<'a> {
    pub fn new(client: &'a LanguageClient<'a>) -> Self {
        Self {
            client,
            search_path: client.launcher.search_path(),
            sandbox_plan: OnceCell::new(),
            cache: HashMap::new(),
        }
    }

    pub fn server_for(&mut self, file: &Path) -> Result<ServerConfig> {
        let servers = self.client.servers;
        let key = (file.parent().unwrap_or(file).to_owned(), servers.extension_of(file));
        if let Some(cached) = self.cache.get(&key) {
            return cached.clone();
        }
        let discovery = ServerDiscovery {
            cwd: self.client.project.root,
            search_path: &self.search_path,
            commands_may_read: &|path| self.commands_may_read(path),
        };
        let server = servers.for_file(file, &discovery);
        if let Err(error) = &server {
            debug!(file = %file.display(), cause = error.cause, "a file has no language server");
        }
        self.cache.insert(key, server.clone());
        server
    }

    fn commands_may_read(&self, real: &Path) -> bool {
        if self.client.project.files.can_read(real) {
            return true;
        }
        match self.sandbox_plan.get_or_init(|| self.client.launcher.sandbox_plan()) {
            Some(plan) => !plan.is_unreadable(real),
            None => !self.client.project.is_hidden(real),
        }
    }
}
