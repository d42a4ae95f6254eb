//! Old method names, kept until their users have moved. // ALIAS
#![allow(missing_docs, dead_code)]

use std::path::Path;
use std::sync::Arc;

use super::{ChangePipeline, FileSelection, QueuedCall, ToolContext, Workspace};
use haft_base::{Application, Error, Limits, Result};
use haft_edit::Target;
use haft_fs::{EntryKind, Metadata, OpenFile};
use haft_search::Walk;
use haft_shell::{Launch, Runner};

#[rustfmt::skip]
impl ToolContext<'_> {
    pub(crate) fn vouch<T>(&self, result: Result<T>) -> Result<T> { self.ensure_back_end_answered().and(result) } // ALIAS
    pub(crate) fn show(&self, real: &Path) -> String { self.paths().show(real) } // ALIAS
    pub(crate) fn unreadable(&self, typed: &str, path: &Path) -> Error { self.paths().read_denied(typed, path) } // ALIAS
    pub(crate) fn open_file(&self, target: &Target, kind: EntryKind) -> Result<(Box<dyn OpenFile>, u64)> { self.paths().open_file(target, kind) } // ALIAS
    pub(crate) fn locate_readable(&self, typed: &str) -> Result<(Target, Metadata)> { self.paths().locate_readable(typed) } // ALIAS
    pub(crate) fn locate_writable(&self, typed: &str) -> Result<Target> { self.paths().locate_writable(typed) } // ALIAS
    pub(crate) fn locate_root(&self, typed: Option<&str>) -> Result<(Target, EntryKind)> { self.paths().locate_root(typed) } // ALIAS
    pub(crate) fn search<T>(&self, selection: &FileSelection<'_>, search: impl FnOnce(&Walk<'_>) -> Result<T>) -> Result<T> { self.searcher().search(selection, search) } // ALIAS
    pub(crate) fn runner_for_server(&self, files: &[&Path]) -> Result<Arc<Runner>> { self.commands().runner_for_server(files) } // ALIAS
    pub(crate) fn launch<'s>(&'s self, shell: Option<&'s str>) -> Launch<'s> { self.commands().launch(shell) } // ALIAS
}

#[rustfmt::skip]
impl ChangePipeline<'_> {
    pub(crate) fn existing_unread(&self, target: &Target) -> Option<Arc<Vec<u8>>> { self.bytes_without_read_check(target) } // ALIAS
}

#[rustfmt::skip]
impl Workspace {
    pub fn is_here(&self) -> bool { self.is_local() } // ALIAS
    pub fn inside(&self, sandbox_id: u64) -> Arc<Self> { self.for_sandbox(sandbox_id) } // ALIAS
    pub fn leave(&self, sandbox_id: u64) { self.forget_sandbox(sandbox_id) } // ALIAS
    pub fn admit(self: &Arc<Self>, cwd: Option<&str>, limits: Option<Limits>, sub_agent: Option<String>, host: Application) -> Result<QueuedCall> { self.queue_call(cwd, limits, sub_agent, host) } // ALIAS
}
