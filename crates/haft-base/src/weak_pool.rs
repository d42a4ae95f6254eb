//! Values that are shared by key and end with their last user.

use std::convert::Infallible;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Hands out one shared value for each key, without keeping any value alive.
///
/// A value is dropped with its last [`Arc`], and the next request for its key makes a new one. The key stays in the
/// pool until the next value is made, so it should own nothing that must end on time.
///
/// Keys need only [`PartialEq`], because a lookup is a linear scan. That suits up to some thousands of live values.
pub struct WeakPool<Key, Value> {
    entries: Mutex<Vec<(Key, Weak<Value>)>>,
}

impl<Key, Value> WeakPool<Key, Value> {
    /// An empty pool, which can be a `static`.
    pub const fn new() -> Self {
        Self { entries: Mutex::new(Vec::new()) }
    }

    /// The live values whose keys pass `is_wanted`, oldest first. `is_wanted` must not use this pool.
    pub fn matching(&self, is_wanted: impl Fn(&Key) -> bool) -> Vec<Arc<Value>> {
        let entries = self.entries.lock();
        entries.iter().filter(|(key, _)| is_wanted(key)).filter_map(|(_, value)| value.upgrade()).collect()
    }
}

impl<Key: PartialEq, Value> WeakPool<Key, Value> {
    /// The live value for `key`, or else a new one from `make`.
    ///
    /// The pool is locked while `make` runs, so two threads never make a value for the same key. For that reason
    /// `make` must not use this pool.
    pub fn get_or_insert_with(&self, key: Key, make: impl FnOnce() -> Value) -> Arc<Value> {
        let Ok(value) = self.get_or_try_insert_with(key, || Ok::<_, Infallible>(make()));
        value
    }

    /// Like [`Self::get_or_insert_with`], for a `make` that can fail. A failure is not remembered.
    pub fn get_or_try_insert_with<Failure>(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<Value, Failure>,
    ) -> Result<Arc<Value>, Failure> {
        let mut entries = self.entries.lock();
        let existing = entries.iter().filter(|(known, _)| *known == key).find_map(|(_, value)| value.upgrade());
        if let Some(value) = existing {
            return Ok(value);
        }
        entries.retain(|(_, value)| value.strong_count() > 0);
        let value = Arc::new(make()?);
        entries.push((key, Arc::downgrade(&value)));
        Ok(value)
    }
}

impl<Key, Value> Default for WeakPool<Key, Value> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_of_one_key_share_a_value() {
        let pool = WeakPool::new();
        let first = pool.get_or_insert_with("a", || 1);
        let second = pool.get_or_insert_with("a", || 2);
        let other = pool.get_or_insert_with("b", || 3);
        assert!(Arc::ptr_eq(&first, &second));
        assert_eq!(pool.matching(|_| true), [first, other.clone()]);
        assert_eq!(pool.matching(|key| *key == "b"), [other]);
    }

    #[test]
    fn a_value_ends_with_its_last_user() {
        let pool = WeakPool::new();
        drop(pool.get_or_insert_with("a", || 1));
        assert!(pool.matching(|_| true).is_empty());
        assert_eq!(*pool.get_or_insert_with("a", || 2), 2);
        assert_eq!(pool.entries.lock().len(), 1);
    }

    #[test]
    fn a_failure_is_not_remembered() {
        let pool = WeakPool::new();
        assert_eq!(pool.get_or_try_insert_with("a", || Err("busy")), Err("busy"));
        assert_eq!(pool.get_or_try_insert_with("a", || Ok::<_, &str>(1)), Ok(Arc::new(1)));
    }
}
