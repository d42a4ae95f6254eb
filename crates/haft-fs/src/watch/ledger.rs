//! Sums up a stream of inotify events.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::mem::take;

use rustix::fs::inotify::ReadFlags as Flags;

use super::{Changes, Watch, Watched};

/// Past this many entries, looking at everything is no dearer than remembering them.
const MAX_ENTRIES: usize = 50_000;
/// A file that is moved out of sight never arrives.
const MAX_IN_TRANSIT: usize = 1_000;
/// For one folder, in which temporary files may come and go for ever.
const MAX_VANISHED: usize = 1_000;

#[derive(Default)]
pub struct Ledger {
    touched: HashSet<Watched>,
    /// How often each file is open. Events do not say whether for writing.
    open: HashMap<Watched, u32>,
    /// Names that new files lost before they were looked at. Each may have been a hard link, and may still be open:
    /// what is written then bears the old name.
    vanished: HashMap<Watch, HashSet<OsString>>,
    /// With whether it has been handed out.
    created: HashMap<Watched, bool>,
    /// By the cookie that pairs the two halves of a rename.
    in_transit: HashMap<u32, Moving>,
    last_rename: Option<Rename>,
    may_hide_links: bool,
    is_incomplete: bool,
}

struct Moving {
    from: Watched,
    opens: u32,
    is_new: bool,
}

struct Rename {
    from: Watched,
    to: Watched,
    displaced_opens: u32,
}

impl Ledger {
    pub fn record(&mut self, entry: Watched, flags: Flags, cookie: u32) {
        let is_folder = flags.contains(Flags::ISDIR);
        if flags.intersects(Flags::QUEUE_OVERFLOW | Flags::UNMOUNT) {
            return self.lose_track();
        }
        if flags.intersects(Flags::OPEN | Flags::CLOSE_NOWRITE) {
            return match flags.contains(Flags::OPEN) {
                _ if is_folder => {}
                true => *self.open.entry(entry).or_default() += 1,
                false => self.close(&entry),
            };
        }
        self.may_hide_links |=
            flags.contains(Flags::MODIFY) && self.vanished.get(&entry.0).is_some_and(|names| names.contains(&entry.1));
        if is_folder {
            // Links can be made and used in a folder before it is watched.
            self.may_hide_links |= flags.intersects(Flags::CREATE | Flags::MOVED_TO);
        } else if flags.contains(Flags::CLOSE_WRITE) {
            self.close(&entry);
        } else if flags.contains(Flags::CREATE) {
            self.vacate(&entry);
            self.created.insert(entry.clone(), false);
        } else if flags.contains(Flags::DELETE) {
            self.vacate(&entry);
        } else if flags.contains(Flags::MOVED_FROM) {
            let (opens, is_new) = (self.open.remove(&entry).unwrap_or(0), self.created.remove(&entry).is_some());
            self.in_transit.insert(cookie, Moving { from: entry.clone(), opens, is_new });
        } else if flags.contains(Flags::MOVED_TO) {
            self.arrive(&entry, cookie);
        }
        self.touched.insert(entry);
        if self.touched.len() > MAX_ENTRIES {
            self.lose_track();
        }
    }

    pub fn lose_track(&mut self) {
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
        self.in_transit.values_mut().for_each(|moving| self.may_hide_links |= take(&mut moving.is_new));
        if self.in_transit.len() > MAX_IN_TRANSIT {
            self.in_transit.clear();
        }
        self.created.values_mut().for_each(|is_handed_out| *is_handed_out = true);
        Changes {
            touched: take(&mut self.touched).into_iter().collect(),
            created: self.created.keys().cloned().collect(),
            open: self.open.keys().cloned().collect(),
            may_hide_links: take(&mut self.may_hide_links),
            is_incomplete: take(&mut self.is_incomplete),
        }
    }

    pub fn confirm(&mut self) {
        self.created.retain(|_, is_handed_out| !*is_handed_out);
        self.created.shrink_to_fit();
    }

    /// Whether events in the folder may yet tell of a change elsewhere.
    pub fn has_suspects(&self, watch: Watch) -> bool {
        self.vanished.contains_key(&watch)
    }

    pub fn forget_folder(&mut self, watch: Watch) {
        self.open.retain(|entry, _| entry.0 != watch);
        self.vanished.remove(&watch);
    }

    fn add_opens(&mut self, entry: &Watched, opens: u32) {
        if opens > 0 {
            *self.open.entry(entry.clone()).or_default() += opens;
        }
    }

    fn close(&mut self, entry: &Watched) {
        if let Some((entry, opens @ 2..)) = self.open.remove_entry(entry) {
            self.open.insert(entry, opens - 1);
        }
    }

    /// The file that had this name has lost it.
    fn vacate(&mut self, entry: &Watched) {
        if let Some(((watch, name), _)) = self.created.remove_entry(entry) {
            self.may_hide_links = true;
            let names = self.vanished.entry(watch).or_default();
            if names.len() == MAX_VANISHED {
                names.clear();
            }
            names.insert(name);
        }
    }

    fn arrive(&mut self, entry: &Watched, cookie: u32) {
        self.vacate(entry);
        let displaced_opens = self.open.get(entry).copied().unwrap_or(0);
        let Some(Moving { from, opens, is_new }) = self.in_transit.remove(&cookie) else { return };
        // An exchange, which is how our own tools save, reads as a rename there and back. If it really was one, the
        // new file is then missed at the name that it is noted under, and that raises the alarm.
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
