//! Finding files and lines: the engine behind `grep`, `glob` and `ls`.
//!
//! A [`Walk`] visits, in parallel, the files of a [`Scope`] that pass a [`Filter`] and the ignore files. At each file,
//! [`glob`] keeps the name and [`grep`] searches the text. [`list`] reads folders level by level under the same ignore
//! rules. A [`Report`] says what a search left out.
//!
//! With an [`index`], a walk reads no folder, and skips the files that cannot match. The results are the same.
//!
//! [`ranking`] stands apart: it orders short descriptions, such as those of tools, by a query in plain words.

mod batched_walk;
mod chunk_reader;
mod file_searcher;
mod filter;
pub mod glob;
pub mod grep;
mod ignores;
pub mod index;
mod line_sink;
mod links;
pub mod list;
mod name_hint;
mod normal_forms;
mod omissions;
mod pattern;
pub mod ranking;
mod shortage;
#[cfg(test)]
mod tests;
mod top_k;
mod walk;
mod work_queue;

use std::path::Path;

pub use filter::Filter;
pub use omissions::{Omissions, Report};
pub use walk::Walk;

use haft_base::Cancel;
use haft_fs::{EntryKind, FileSystem};

/// Where a search starts, and what it may see there.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The file system to search.
    pub fs: &'a dyn FileSystem,
    /// The folder or file to search, with its links resolved. It is searched even if an ignore file names it.
    pub root: &'a Path,
    /// Whether `root` is a folder or a file.
    pub root_kind: EntryKind,
    /// Whether the policy lets the search see a path. A search leaves out the other paths, and does not report them.
    pub is_visible: &'a (dyn Fn(&Path, EntryKind) -> bool + Sync),
    /// Ends the search early.
    pub cancel: &'a Cancel,
}
