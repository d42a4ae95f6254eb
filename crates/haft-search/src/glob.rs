//! Finds files by name.

use std::io;
use std::path::PathBuf;

use super::top_k::{RankedFile, TopK};
use super::walk::{FoundFile, Visitor, WalkGoal};
use super::{Omissions, Walk};
use haft_base::Result;

/// The result of [`newest`].
pub struct NewestFiles {
    /// The files, newest first and then by path.
    pub files: Vec<PathBuf>,
    /// How many files there are in all, including those past the limit.
    pub total: usize,
    /// What the walk left out.
    pub omissions: Omissions,
}

/// The newest `limit` files that the walk admits.
pub fn newest(walk: &Walk<'_>, limit: usize) -> Result<NewestFiles> {
    let (collectors, omissions) =
        walk.run(WalkGoal::Names, || NameCollector { top_files: TopK::new(limit), total: 0 })?;
    let total = collectors.iter().map(|collector| collector.total).sum();
    let files = TopK::merge(collectors.into_iter().map(|collector| collector.top_files));
    Ok(NewestFiles { files: files.into_iter().map(|file| file.path).collect(), total, omissions })
}

struct NameCollector {
    top_files: TopK,
    total: usize,
}

impl Visitor for NameCollector {
    fn visit(&mut self, file: &FoundFile<'_>) -> io::Result<()> {
        let modified = file.modified()?;
        self.total += 1;
        if !self.top_files.excludes(modified, file.path) {
            self.top_files.add(RankedFile { modified, path: file.path.to_owned(), count: 0 });
        }
        Ok(())
    }
}
