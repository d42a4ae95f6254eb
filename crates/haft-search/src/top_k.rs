//! Keeps the first few files of a result, and tells when a file can no longer be among them.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The modification time that every file is given when the order is by path alone.
pub const NO_TIME: i128 = 0;

pub struct RankedFile {
    /// Nanoseconds since 1970, or [`NO_TIME`].
    pub modified: i128,
    pub path: PathBuf,
    /// The number of matches in the file.
    pub count: usize,
}

/// The sort key of a file: newest first, and then by path.
pub fn rank(modified: i128, path: &Path) -> (Reverse<i128>, &OsStr) {
    (Reverse(modified), path.as_os_str())
}

/// The first `limit` files by [`rank`] of all that were added.
pub struct TopK {
    files: Vec<RankedFile>,
    limit: usize,
    /// Whether `files` has been partitioned, so that the file at `limit - 1` ranks after all those before it.
    is_full: bool,
}

impl TopK {
    pub fn new(limit: usize) -> Self {
        Self { files: Vec::new(), limit: limit.max(1), is_full: false }
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Whether `limit` files are known to come before this one.
    pub fn excludes(&self, modified: i128, path: &Path) -> bool {
        let last = || &self.files[self.limit - 1];
        self.is_full && rank(modified, path) > rank(last().modified, &last().path)
    }

    pub fn add(&mut self, file: RankedFile) {
        self.files.push(file);
        // Letting the list grow a little past the limit spreads the cost of partitioning over many files.
        let slack = if self.is_full { self.limit / 4 + 1 } else { 0 };
        if self.files.len() >= self.limit.saturating_add(slack) {
            self.files.select_nth_unstable_by(self.limit - 1, compare);
            self.files.truncate(self.limit);
            self.is_full = true;
        }
    }

    /// The first files of all the `parts`, in order.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Vec<RankedFile> {
        let mut parts = parts.into_iter();
        let Some(mut all) = parts.next() else { return Vec::new() };
        for part in parts {
            all.files.extend(part.files);
        }
        // The files come in long sorted runs, which this sort makes use of.
        all.files.sort_by(compare);
        all.files.truncate(all.limit);
        all.files
    }
}

fn compare(a: &RankedFile, b: &RankedFile) -> std::cmp::Ordering {
    rank(a.modified, &a.path).cmp(&rank(b.modified, &b.path))
}
