//! Sums up a stream of inotify events.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::mem::take;

use rustix::fs::inotify::ReadFlags as Flags;

use super::{Changes, WatchId, WatchedEntry};

/// With more changed entries than this, a full scan costs no more than remembering them.
const MAX_ENTRIES: usize = 50_000;
/// A file that is moved out of the watched folders has no second event, so these must be bounded.
const MAX_PENDING_RENAMES: usize = 1_000;
/// The most vanished names for one folder, in which temporary files may come and go for ever.
const MAX_VANISHED: usize = 1_000;

#[derive(Default)]
pub(crate) struct ChangeTracker {
    touched: HashSet<WatchedEntry>,
    /// How often each file is open. Events do not say whether for writing.
    open: HashMap<WatchedEntry, u32>,
    /// Names that new files lost before the caller examined them. Each may have been a hard link that is still open. A
    /// write through it is then reported under the lost name.
    vanished: HashMap<WatchId, HashSet<OsString>>,
    /// New files, each with whether it has been reported to the caller.
    created: HashMap<WatchedEntry, bool>,
    /// By the cookie that pairs the two halves of a rename.
    pending_renames: HashMap<u32, PendingRename>,
    last_rename: Option<Rename>,
    may_hide_links: bool,
    is_incomplete: bool,
}

struct PendingRename {
    from: WatchedEntry,
    opens: u32,
    is_new: bool,
}

struct Rename {
    from: WatchedEntry,
    to: WatchedEntry,
    displaced_opens: u32,
}

impl ChangeTracker {
    pub fn record(&mut self, entry: WatchedEntry, flags: Flags, cookie: u32) {
        let is_folder = flags.contains(Flags::ISDIR);
        if flags.intersects(Flags::QUEUE_OVERFLOW | Flags::UNMOUNT) {
            tracing::debug!(?flags, "inotify events were lost");
            return self.mark_incomplete();
        }
        if flags.intersects(Flags::OPEN | Flags::CLOSE_NOWRITE) {
            if is_folder {
                return;
            }
            if flags.contains(Flags::OPEN) {
                *self.open.entry(entry).or_default() += 1;
            } else {
                self.note_closed(&entry);
            }
            return;
        }
        self.may_hide_links |=
            flags.contains(Flags::MODIFY) && self.vanished.get(&entry.0).is_some_and(|names| names.contains(&entry.1));
        if is_folder {
            // Links can be made and used in a folder before it is watched.
            self.may_hide_links |= flags.intersects(Flags::CREATE | Flags::MOVED_TO);
        } else if flags.contains(Flags::CLOSE_WRITE) {
            self.note_closed(&entry);
        } else if flags.contains(Flags::CREATE) {
            self.note_name_removed(&entry);
            self.created.insert(entry.clone(), false);
        } else if flags.contains(Flags::DELETE) {
            self.note_name_removed(&entry);
        } else if flags.contains(Flags::MOVED_FROM) {
            let opens = self.open.remove(&entry).unwrap_or(0);
            let is_new = self.created.remove(&entry).is_some();
            self.pending_renames.insert(cookie, PendingRename { from: entry.clone(), opens, is_new });
        } else if flags.contains(Flags::MOVED_TO) {
            self.note_moved_to(&entry, cookie);
        }
        self.touched.insert(entry);
        if self.touched.len() > MAX_ENTRIES {
            tracing::debug!(limit = MAX_ENTRIES, "too many entries have changed to list them");
            self.mark_incomplete();
        }
    }

    /// Gives up the list of changes, so that the caller scans everything.
    pub fn mark_incomplete(&mut self) {
        *self = Self {
            is_incomplete: true,
            open: take(&mut self.open),
            vanished: take(&mut self.vanished),
            ..Self::default()
        };
    }

    pub fn has_changes(&self) -> bool {
        self.is_incomplete || !self.touched.is_empty()
    }

    pub fn take_changes(&mut self) -> Changes {
        for pending in self.pending_renames.values_mut() {
            self.may_hide_links |= take(&mut pending.is_new);
        }
        if self.pending_renames.len() > MAX_PENDING_RENAMES {
            self.pending_renames.clear();
        }
        for is_reported in self.created.values_mut() {
            *is_reported = true;
        }
        Changes {
            touched: take(&mut self.touched).into_iter().collect(),
            created: self.created.keys().cloned().collect(),
            open: self.open.keys().cloned().collect(),
            may_hide_links: take(&mut self.may_hide_links),
            is_incomplete: take(&mut self.is_incomplete),
        }
    }

    pub fn confirm(&mut self) {
        self.created.retain(|_, is_reported| !*is_reported);
        self.created.shrink_to_fit();
    }

    /// Whether a later event in the folder may be a write to a file elsewhere, through a removed hard link.
    pub fn has_vanished_files(&self, watch: WatchId) -> bool {
        self.vanished.contains_key(&watch)
    }

    pub fn forget_folder(&mut self, watch: WatchId) {
        self.open.retain(|entry, _| entry.0 != watch);
        self.vanished.remove(&watch);
    }

    fn add_opens(&mut self, entry: &WatchedEntry, opens: u32) {
        if opens > 0 {
            *self.open.entry(entry.clone()).or_default() += opens;
        }
    }

    fn note_closed(&mut self, entry: &WatchedEntry) {
        if let Some((entry, opens @ 2..)) = self.open.remove_entry(entry) {
            self.open.insert(entry, opens - 1);
        }
    }

    /// The file that had this name has lost it.
    fn note_name_removed(&mut self, entry: &WatchedEntry) {
        if let Some(((watch, name), _)) = self.created.remove_entry(entry) {
            self.may_hide_links = true;
            let names = self.vanished.entry(watch).or_default();
            if names.len() == MAX_VANISHED {
                names.clear();
            }
            names.insert(name);
        }
    }

    fn note_moved_to(&mut self, entry: &WatchedEntry, cookie: u32) {
        self.note_name_removed(entry);
        let displaced_opens = self.open.get(entry).copied().unwrap_or(0);
        let Some(PendingRename { from, opens, is_new }) = self.pending_renames.remove(&cookie) else { return };
        // Haft saves a file by exchanging two names, which inotify reports as a rename there and back. If it really was
        // two renames, the new file is recorded under the wrong name. The caller then finds no file there, and checks
        // for hard links, which is safe.
        let exchange = self.last_rename.take().filter(|last| last.from == *entry && last.to == from);
        if is_new {
            self.created.insert(if exchange.is_some() { &from } else { entry }.clone(), false);
        }
        match exchange {
            Some(exchange) => self.add_opens(&from, opens.saturating_sub(exchange.displaced_opens)),
            None => self.last_rename = Some(Rename { from, to: entry.clone(), displaced_opens }),
        }
        self.add_opens(entry, opens);
    }
}
