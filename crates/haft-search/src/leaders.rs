//! Keeps the first few files of an answer, and tells when a file can no longer be among them.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub struct Ranked {
    /// The same for all, where the order is by path alone.
    pub modified: i128,
    pub path: PathBuf,
    pub count: usize,
}

/// Newest first, and by path among equals.
pub fn rank(modified: i128, path: &Path) -> (Reverse<i128>, &OsStr) {
    (Reverse(modified), path.as_os_str())
}

pub struct Leaders {
    files: Vec<Ranked>,
    wanted: usize,
    /// Whether the file at `wanted - 1` is behind all before it.
    is_full: bool,
}

impl Leaders {
    pub fn new(wanted: usize) -> Self {
        Self { files: Vec::new(), wanted: wanted.max(1), is_full: false }
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn excludes(&self, modified: i128, path: &Path) -> bool {
        let last = || &self.files[self.wanted - 1];
        self.is_full && rank(modified, path) > rank(last().modified, &last().path)
    }

    pub fn add(&mut self, file: Ranked) {
        self.files.push(file);
        // Some slack spreads the cost of choosing over many files.
        if self.files.len() >= self.wanted.saturating_add(if self.is_full { self.wanted / 4 + 1 } else { 0 }) {
            self.files.select_nth_unstable_by(self.wanted - 1, compare);
            self.files.truncate(self.wanted);
            self.is_full = true;
        }
    }

    /// The first files of all the `parts`, in order.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Vec<Ranked> {
        let Some(mut all) = parts.into_iter().reduce(|mut all, part| {
            all.files.extend(part.files);
            all
        }) else {
            return Vec::new();
        };
        // The files come in long sorted runs, which this sort makes use of.
        all.files.sort_by(compare);
        all.files.truncate(all.wanted);
        all.files
    }
}

fn compare(a: &Ranked, b: &Ranked) -> std::cmp::Ordering {
    rank(a.modified, &a.path).cmp(&rank(b.modified, &b.path))
}
