//! What a workspace remembers between calls, kept apart by working folder.
//!
//! With a `cwd` function each folder may be another user's, so none may see or change the state of another. A
//! workspace with a fixed `cwd` has one folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::journal::Journal;
use super::reads::{Readers, Reads};
use super::recovery::Recovery;
use super::runners::FolderCommands;
use super::{Origin, fresh_id};
use crate::agents::Rosters;

/// Past this many, the idle folders that were used longest ago are forgotten.
const MAX_FOLDERS: usize = 1_024;
/// Past this many, the idle folders that were used longest ago give up their sandboxes and their ended jobs.
const MAX_FOLDERS_WITH_COMMANDS: usize = 64;
/// All journals together hold as much as this many full ones.
const FULL_JOURNALS_KEPT: usize = 4;

pub struct FolderState {
    /// No other state in this process has it.
    pub id: u64,
    pub journal: Mutex<Journal>,
    /// `None` when no read is required.
    pub readers: Option<Readers>,
    pub recovery: Recovery,
    pub commands: FolderCommands,
    pub sub_agents: Rosters,
}

struct Entry {
    state: Arc<FolderState>,
    last_use: u64,
}

impl Entry {
    /// Whether no call, job or sub-agent is running in the folder.
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.state) == 1
            && !self.state.commands.has_running_jobs()
            && !self.state.sub_agents.has_running()
    }
}

#[derive(Default)]
struct Table {
    entries: HashMap<PathBuf, Entry>,
    uses: u64,
    /// The largest that any call has had, since a `limits` function may give each folder another.
    max_journal_bytes: usize,
    /// The records of the `readState` option that no folder has taken yet.
    restored_reads: Reads,
}

#[derive(Clone)]
pub struct FolderStates {
    has_moving_cwd: bool,
    requires_reads: bool,
    table: Arc<Mutex<Table>>,
}

impl FolderStates {
    /// `restored_reads` is `None` when no read is required.
    pub fn new(origin: &Origin, restored_reads: Option<Reads>) -> Self {
        let requires_reads = restored_reads.is_some();
        let table = Table { restored_reads: restored_reads.unwrap_or_default(), ..Table::default() };
        Self { has_moving_cwd: origin.has_moving_cwd, requires_reads, table: Arc::new(Mutex::new(table)) }
    }

    /// The same settings, and no state.
    pub fn emptied(&self) -> Self {
        Self { table: Arc::default(), ..*self }
    }

    pub fn has_moving_cwd(&self) -> bool {
        self.has_moving_cwd
    }

    pub fn requires_reads(&self) -> bool {
        self.requires_reads
    }

    /// The state of a folder, which is not forgotten while the caller holds it.
    pub fn of(&self, folder: &Path) -> Arc<FolderState> {
        // Every path lies beneath the empty one, so a fixed `cwd` takes all of the restored reads.
        let folder = if self.has_moving_cwd { folder } else { Path::new("") };
        let mut table = self.table.lock();
        table.uses += 1;
        let last_use = table.uses;
        if let Some(entry) = table.entries.get_mut(folder) {
            entry.last_use = last_use;
            return entry.state.clone();
        }
        table.make_room();
        let state = Arc::new(FolderState {
            id: fresh_id(),
            journal: Mutex::default(),
            readers: self.requires_reads.then(|| Readers::new(table.restored_reads.take_beneath(folder))),
            recovery: Recovery::default(),
            commands: FolderCommands::default(),
            sub_agents: Rosters::default(),
        });
        table.entries.insert(folder.to_owned(), Entry { state: state.clone(), last_use });
        state
    }

    pub fn all(&self) -> Vec<Arc<FolderState>> {
        self.table.lock().entries.values().map(|entry| entry.state.clone()).collect()
    }

    /// Drops the conversation's read state, or a sub-agent's, in every folder.
    pub fn forget_reads(&self, sub_agent: Option<&str>) {
        if sub_agent.is_none() {
            self.table.lock().restored_reads = Reads::default();
        }
        for readers in self.all().iter().filter_map(|state| state.readers.as_ref()) {
            readers.forget(sub_agent);
        }
    }

    /// Keeps the folders that hold sandboxes and jobs to their limit.
    pub fn limit_commands(&self) {
        let table = self.table.lock();
        let mut holders: Vec<_> = table.entries.values().filter(|entry| !entry.state.commands.is_empty()).collect();
        let surplus = holders.len().saturating_sub(MAX_FOLDERS_WITH_COMMANDS);
        holders.sort_by_key(|entry| entry.last_use);
        for entry in holders.into_iter().filter(|entry| entry.is_idle()).take(surplus) {
            entry.state.commands.release();
        }
    }

    /// Keeps the journals to their common limit. The largest gives way, so that a busy folder cannot cost a quiet
    /// one its checkpoints. The caller must hold no journal's lock.
    pub fn limit_journals(&self, max_journal_bytes: usize) {
        let mut table = self.table.lock();
        table.max_journal_bytes = table.max_journal_bytes.max(max_journal_bytes);
        let max_bytes = table.max_journal_bytes.saturating_mul(FULL_JOURNALS_KEPT);
        let journals = || table.entries.values().map(|entry| &entry.state.journal);
        while table.entries.len() > FULL_JOURNALS_KEPT
            && journals().map(|journal| journal.lock().bytes()).sum::<usize>() > max_bytes
            && let Some(largest) = journals().max_by_key(|journal| journal.lock().bytes())
        {
            largest.lock().give_up_oldest();
        }
    }
}

impl Table {
    fn make_room(&mut self) {
        while self.entries.len() >= MAX_FOLDERS {
            let idle = self.entries.iter().filter(|(_, entry)| entry.is_idle());
            let Some((oldest, _)) = idle.min_by_key(|(_, entry)| entry.last_use) else { return };
            let oldest = oldest.clone();
            self.entries.remove(&oldest);
        }
    }
}
