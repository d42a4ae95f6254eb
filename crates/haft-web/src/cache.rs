//! Keeps fetched pages, so that a model can read a long one in several calls.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Page;
use haft_base::Limits;

const MAX_ENTRIES: usize = 64;

/// The most recently used pages, within `limits.web_cache_bytes` and `limits.web_cache_time`.
#[derive(Default)]
pub struct PageCache {
    /// The most recently used entry comes first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    key: String,
    page: Arc<Page>,
    used_at: Instant,
}

impl PageCache {
    /// Returns the page stored under `key`, unless it has expired, and marks it as just used.
    pub fn get(&self, key: &str, limits: &Limits) -> Option<Arc<Page>> {
        let mut entries = self.entries.lock();
        evict(&mut entries, limits);
        let index = entries.iter().position(|entry| entry.key == key)?;
        let entry = entries.remove(index)?;
        let page = entry.page.clone();
        entries.push_front(Entry { used_at: Instant::now(), ..entry });
        Some(page)
    }

    /// Stores `page` in place of any other with this `key`. A page that is larger than the whole cache is not kept.
    pub fn put(&self, key: String, page: Arc<Page>, limits: &Limits) {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.key != key);
        entries.push_front(Entry { key, page, used_at: Instant::now() });
        evict(&mut entries, limits);
    }

    pub(crate) fn clear(&self) {
        self.entries.lock().clear();
    }
}

/// Drops the entries that have expired, or that do not fit beside the more recently used ones.
fn evict(entries: &mut VecDeque<Entry>, limits: &Limits) {
    let lifetime = Duration::from_millis(limits.web_cache_time);
    let mut free_bytes = limits.web_cache_bytes;
    entries.truncate(MAX_ENTRIES);
    entries.retain(|entry| {
        let size = entry.page.size_in_bytes();
        if size > free_bytes || entry.used_at.elapsed() >= lifetime {
            return false;
        }
        free_bytes -= size;
        true
    });
}
