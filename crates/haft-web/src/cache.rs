use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Page;
use haft_base::Limits;

const MAX_ENTRIES: usize = 64;

/// Pages that may be read on.
#[derive(Default)]
pub struct Cache {
    /// The one that was used last comes first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    key: String,
    page: Arc<Page>,
    used_at: Instant,
}

impl Cache {
    pub fn get(&self, key: &str, limits: &Limits) -> Option<Arc<Page>> {
        let mut entries = self.entries.lock();
        trim(&mut entries, limits);
        let index = entries.iter().position(|entry| entry.key == key)?;
        let entry = entries.remove(index)?;
        let page = entry.page.clone();
        entries.push_front(Entry { used_at: Instant::now(), ..entry });
        Some(page)
    }

    pub fn put(&self, key: String, page: Arc<Page>, limits: &Limits) {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.key != key);
        entries.push_front(Entry { key, page, used_at: Instant::now() });
        trim(&mut entries, limits);
    }

    pub fn clear(&self) {
        self.entries.lock().clear();
    }
}

fn trim(entries: &mut VecDeque<Entry>, limits: &Limits) {
    let mut room = limits.web_cache_bytes;
    entries.truncate(MAX_ENTRIES);
    entries.retain(|entry| {
        let stays =
            entry.page.bytes() <= room && entry.used_at.elapsed() < Duration::from_millis(limits.web_cache_time);
        room -= if stays { entry.page.bytes() } else { 0 };
        stays
    });
}
