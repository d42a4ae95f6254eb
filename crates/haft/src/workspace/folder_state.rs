//! What a workspace remembers between calls, kept apart by working folder.
//!
//! With a `cwd` function each folder may belong to another user, so no folder may see or change the state of another.
//! A workspace with a fixed `cwd` has one folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::journal::Journal;
use super::reads::{AgentReadStates, ReadState};
use super::recovery::RecoveryState;
use super::runners::FolderCommands;
use super::{WorkspaceSetup, unique_id};
use crate::agents::SubAgentRegistries;

/// Past this many folders, the idle ones that were used longest ago are forgotten.
const MAX_FOLDERS: usize = 1_024;
/// Past this many folders, the idle ones that were used longest ago lose their sandboxes and their ended jobs.
const MAX_FOLDERS_WITH_COMMANDS: usize = 64;
/// All journals together may hold as many bytes as this many full ones.
const FULL_JOURNALS_KEPT: usize = 4;

/// What a workspace remembers about one working folder.
pub(super) struct FolderState {
    /// Unique in this process.
    pub id: u64,
    pub journal: Mutex<Journal>,
    /// `None` if changes need no read.
    pub read_states: Option<AgentReadStates>,
    pub recovery: RecoveryState,
    pub commands: FolderCommands,
    pub sub_agents: SubAgentRegistries,
}

/// The states of all of a workspace's folders. Clones share them.
#[derive(Clone)]
pub(super) struct FolderStates {
    has_moving_cwd: bool,
    requires_reads: bool,
    table: Arc<Mutex<FolderTable>>,
}

#[derive(Default)]
struct FolderTable {
    entries: HashMap<PathBuf, TableEntry>,
    /// Counts the lookups, to tell which entry was used longest ago.
    clock: u64,
    /// The largest limit that any call has had. A `limits` function may give each folder another.
    max_journal_bytes: usize,
    /// The records of the `readState` option that no folder has taken yet.
    restored_reads: ReadState,
}

struct TableEntry {
    state: Arc<FolderState>,
    last_used: u64,
}

impl TableEntry {
    /// Whether no call, job or sub-agent is running in the folder.
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.state) == 1
            && !self.state.commands.has_running_jobs()
            && !self.state.sub_agents.has_running()
    }
}

impl FolderStates {
    /// `restored_reads` is `None` if changes need no read.
    pub fn new(setup: &WorkspaceSetup, restored_reads: Option<ReadState>) -> Self {
        let requires_reads = restored_reads.is_some();
        let table = FolderTable { restored_reads: restored_reads.unwrap_or_default(), ..FolderTable::default() };
        Self { has_moving_cwd: setup.has_moving_cwd, requires_reads, table: Arc::new(Mutex::new(table)) }
    }

    /// A new, empty table with the same settings.
    pub fn empty_copy(&self) -> Self {
        Self { table: Arc::default(), ..*self }
    }

    pub fn has_moving_cwd(&self) -> bool {
        self.has_moving_cwd
    }

    pub fn requires_reads(&self) -> bool {
        self.requires_reads
    }

    /// The state of a folder. It is not forgotten while the caller holds it.
    pub fn get_or_create(&self, folder: &Path) -> Arc<FolderState> {
        // Every path lies beneath the empty one, so a fixed `cwd` takes all of the restored reads.
        let folder = if self.has_moving_cwd { folder } else { Path::new("") };
        let mut table = self.table.lock();
        table.clock += 1;
        let now = table.clock;
        if let Some(entry) = table.entries.get_mut(folder) {
            entry.last_used = now;
            return entry.state.clone();
        }
        table.evict_idle_folders();
        let state = Arc::new(FolderState {
            id: unique_id(),
            journal: Mutex::default(),
            read_states: self.requires_reads.then(|| AgentReadStates::new(table.restored_reads.take_beneath(folder))),
            recovery: RecoveryState::default(),
            commands: FolderCommands::default(),
            sub_agents: SubAgentRegistries::default(),
        });
        table.entries.insert(folder.to_owned(), TableEntry { state: state.clone(), last_used: now });
        state
    }

    pub fn all(&self) -> Vec<Arc<FolderState>> {
        self.table.lock().entries.values().map(|entry| entry.state.clone()).collect()
    }

    /// Forgets what a sub-agent, or else the main conversation, has read in every folder.
    pub fn forget_reads(&self, sub_agent: Option<&str>) {
        if sub_agent.is_none() {
            self.table.lock().restored_reads = ReadState::default();
        }
        for read_states in self.all().iter().filter_map(|state| state.read_states.as_ref()) {
            read_states.forget(sub_agent);
        }
    }

    /// Frees the sandboxes and ended jobs of idle folders, if more than [`MAX_FOLDERS_WITH_COMMANDS`] hold some.
    pub fn release_surplus_commands(&self) {
        let table = self.table.lock();
        let mut holders: Vec<_> = table.entries.values().filter(|entry| !entry.state.commands.is_empty()).collect();
        let surplus = holders.len().saturating_sub(MAX_FOLDERS_WITH_COMMANDS);
        holders.sort_by_key(|entry| entry.last_used);
        for entry in holders.into_iter().filter(|entry| entry.is_idle()).take(surplus) {
            tracing::debug!(folder_id = entry.state.id, "too many folders have a sandbox; releasing an idle one's");
            entry.state.commands.release();
        }
    }

    /// Keeps all journals together within their limit. The caller must hold no journal's lock.
    ///
    /// The largest journal loses checkpoints first, so that a busy folder cannot cost a quiet one its checkpoints.
    pub fn trim_journals(&self, max_journal_bytes: usize) {
        let mut table = self.table.lock();
        table.max_journal_bytes = table.max_journal_bytes.max(max_journal_bytes);
        if table.entries.len() <= FULL_JOURNALS_KEPT {
            return;
        }
        let max_total_bytes = table.max_journal_bytes.saturating_mul(FULL_JOURNALS_KEPT);
        let journals = || table.entries.values().map(|entry| &entry.state.journal);
        while journals().map(|journal| journal.lock().bytes()).sum::<usize>() > max_total_bytes
            && let Some(largest) = journals().max_by_key(|journal| journal.lock().bytes())
        {
            largest.lock().drop_oldest_checkpoint();
        }
    }
}

impl FolderTable {
    /// Makes room for one more folder, unless every folder is busy.
    fn evict_idle_folders(&mut self) {
        while self.entries.len() >= MAX_FOLDERS {
            let idle = self.entries.iter().filter(|(_, entry)| entry.is_idle());
            let Some((oldest, _)) = idle.min_by_key(|(_, entry)| entry.last_used) else { return };
            let oldest = oldest.clone();
            tracing::debug!(folder = %oldest.display(), "too many working folders; forgetting an idle one");
            self.entries.remove(&oldest);
        }
    }
}
