//! What a tool is given for one call.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::back_ends::Mount;
use super::reads::ReadState;
use super::{
    Callbacks, CheckpointService, CommandService, FolderState, LanguageService, PathResolver, QueuedCall, ReadTracker,
    SearchService, StoreResolver, Workspace,
};
use crate::agents::SubAgentRegistries;
use crate::naming::MessageRewriter;
use haft_base::{Cancel, HostChannel, Limits, Result};
use haft_fs::FileSystem;
use haft_policy::paths::PathPolicy;

/// Holds the latest progress of a call. A slow listener skips values, and never slows the call down.
pub type ProgressSender = watch::Sender<String>;

/// Everything that a tool may use while it runs.
///
/// The fields are the settings of the call. The services, such as [`Self::paths`], do the work. A service only borrows
/// the context, so it costs nothing to ask for one again. To change files, start a [`super::ChangePipeline`].
pub struct ToolContext<'a> {
    /// The workspace that runs the call.
    pub workspace: &'a Workspace,
    /// The files. It checks no rule, so give it only paths that [`Self::paths`] has located.
    pub fs: &'a dyn FileSystem,
    /// Which paths may be read and changed.
    pub policy: PathPolicy,
    /// The limits of this call.
    pub limits: &'a Limits,
    /// Tells whether the call was aborted. Long work must check it.
    pub cancel: &'a Cancel,
    /// Rewrites a message to use the tool and field names that the model knows. Errors are rewritten for the tool, but
    /// it must rewrite the notes in a successful result itself.
    pub messages: MessageRewriter<'a>,
    /// Sends requests to the program that made the call.
    pub host: &'a HostChannel,
    pub(super) call: &'a QueuedCall,
    pub(super) folder: &'a Arc<FolderState>,
    /// What the calling agent has read. `None` if changes need no read.
    pub(super) read_state: Option<&'a Mutex<ReadState>>,
    /// The working folder as the program wrote it, with its links not resolved.
    pub(super) given_cwd: &'a Path,
    pub(super) progress: &'a ProgressSender,
}

impl ToolContext<'_> {
    /// The real path of the working folder.
    pub fn cwd(&self) -> &Path {
        self.policy.cwd()
    }

    /// Replaces the progress text that the caller sees. Only a tool that sets `STREAMS` has a listener.
    pub fn progress(&self, text: String) {
        self.progress.send_replace(text);
    }

    /// Turns the paths that a model gives into real paths that the policy allows.
    pub fn paths(&self) -> PathResolver<'_> {
        PathResolver { fs: self.fs, policy: &self.policy, given_cwd: self.given_cwd }
    }

    /// Records what the model has seen of files.
    pub(crate) fn reads(&self) -> ReadTracker<'_> {
        ReadTracker { state: self.read_state, fs: self.fs, policy: &self.policy, limits: self.limits }
    }

    /// Lists and searches folders.
    pub(crate) fn searcher(&self) -> SearchService<'_> {
        SearchService::new(self)
    }

    /// Starts commands, and keeps the jobs.
    pub(crate) fn commands(&self) -> CommandService<'_> {
        CommandService::new(self)
    }

    /// Asks language servers.
    pub(crate) fn language(&self) -> LanguageService<'_> {
        LanguageService::new(self)
    }

    /// Makes checkpoints and restores them.
    pub(crate) fn checkpoints(&self) -> CheckpointService<'_> {
        CheckpointService::new(self)
    }

    /// Finds the files that hold memory and tasks.
    pub(crate) fn stores(&self) -> StoreResolver<'_> {
        StoreResolver::new(self)
    }

    /// Calls the functions that the program gave as options.
    pub(crate) fn callbacks(&self) -> Callbacks<'_> {
        Callbacks { host: self.host, cancel: self.cancel }
    }

    /// The sub-agents that were started in this folder.
    pub(crate) fn sub_agents(&self) -> &SubAgentRegistries {
        &self.folder.sub_agents
    }

    pub(crate) fn is_from_sub_agent(&self) -> bool {
        self.call.sub_agent.is_some()
    }

    /// Identifies this folder of this workspace. Put it in the key of a cache whose entries folders must not share.
    pub(crate) fn folder_id(&self) -> u64 {
        self.folder.id
    }

    /// Fails if the file system's back end left a request unanswered. The tool may have taken that for a missing file,
    /// so its result cannot be trusted.
    pub(crate) fn ensure_back_end_answered(&self) -> Result<()> {
        match self.call.mount.get().and_then(Mount::unanswered_request) {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}
