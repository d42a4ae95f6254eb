//! Chooses the server for each file of one call.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::workspace::Call;
use haft_base::Result;
use haft_lsp::{Lookup, Server, Servers};
use haft_shell::sandbox::Plan;

/// Remembers what it has looked up, so it must not outlive the call: a command can install another server.
pub struct ServerFinder<'a> {
    call: &'a Call<'a>,
    servers: &'a Servers,
    search_path: Vec<PathBuf>,
    /// What confines commands. `None` where nothing does.
    plan: OnceCell<Option<Arc<Plan>>>,
    /// By the file's folder and extension.
    found: HashMap<(PathBuf, Option<&'a str>), Result<Server>>,
}

impl<'a> ServerFinder<'a> {
    pub fn new(call: &'a Call<'a>, servers: &'a Servers) -> Self {
        Self { call, servers, search_path: call.search_path(), plan: OnceCell::new(), found: HashMap::new() }
    }

    pub fn server_for(&mut self, file: &Path) -> Result<Server> {
        let key = (file.parent().unwrap_or(file).to_owned(), self.servers.extension_of(file));
        if let Some(known) = self.found.get(&key) {
            return known.clone();
        }
        let commands_may_read = |path: &Path| self.commands_may_read(path);
        let lookup =
            Lookup { cwd: self.call.cwd(), search_path: &self.search_path, commands_may_read: &commands_may_read };
        let server = self.servers.for_file(file, &lookup);
        self.found.insert(key, server.clone());
        server
    }

    fn commands_may_read(&self, real: &Path) -> bool {
        if self.call.policy.can_read(real) {
            return true;
        }
        match self.plan.get_or_init(|| self.call.sandbox_plan()) {
            Some(plan) => !plan.is_closed(real),
            None => !self.call.is_hidden(real),
        }
    }
}
