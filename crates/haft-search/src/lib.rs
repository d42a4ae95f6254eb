//! Finding files and lines.
//!
//! A [`Walk`] visits in parallel the files that its [`Scope`] admits. [`glob`] and [`grep`] are two things to do at
//! each; [`list`] reads folders level by level under the same ignore rules. With an [`index`], the walk reads no
//! folder, and passes over the files that cannot match. A [`Report`] says what was left out.

mod distant;
mod filter;
pub mod glob;
pub mod grep;
mod ignores;
pub mod index;
mod leaders;
mod line_sink;
mod links;
pub mod list;
mod name_hint;
mod normal_forms;
mod omissions;
mod pattern;
mod pieces;
pub mod ranking;
mod scanner;
mod shortage;
mod walk;
mod work_queue;

use std::path::Path;

pub use filter::Filter;
pub use omissions::{Omissions, Report};
pub use walk::Walk;

use haft_base::Cancel;
use haft_fs::{FileSystem, Kind};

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
