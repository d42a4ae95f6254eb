//! Finding files and lines.
//!
//! A [`Walk`] visits in parallel the files that its [`Scope`] admits. [`glob`] and [`grep`] are two things to do at
//! each; [`list`] reads folders level by level under the same ignore rules.

mod filter;
pub mod glob;
pub mod grep;
mod ignores;
mod line_sink;
pub mod list;
mod walk;
mod work_queue;

use std::path::{Path, PathBuf};

pub use filter::Filter;
pub use walk::{Omissions, Walk};

use crate::base::Cancel;
use crate::fs::{FileSystem, Kind};

/// Where to look, and what may be seen there.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub fs: &'a dyn FileSystem,
    /// A real path. It is searched even if an ignore file names it.
    pub root: &'a Path,
    pub root_kind: Kind,
    pub shows: &'a (dyn Fn(&Path, Kind) -> bool + Sync),
    pub cancel: &'a Cancel,
}

/// Sorts files with their times of change: newest first, and by path among equals.
fn newest_first(mut files: Vec<(i128, PathBuf)>) -> Vec<PathBuf> {
    files.sort_unstable_by(|a, b| b.0.cmp(&a.0).then_with(|| a.1.as_os_str().cmp(b.1.as_os_str())));
    files.into_iter().map(|(_, path)| path).collect()
}
