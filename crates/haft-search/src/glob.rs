//! Finds files by name.

use std::io;
use std::path::PathBuf;

use super::leaders::{Leaders, Ranked};
use super::walk::{Found, Visitor, Wanted};
use super::{Omissions, Walk};
use haft_base::Result;

pub struct Newest {
    pub files: Vec<PathBuf>,
    /// How many files there are in all.
    pub total: usize,
    pub omissions: Omissions,
}

/// The newest `limit` files that the walk admits.
pub fn newest(walk: &Walk<'_>, limit: usize) -> Result<Newest> {
    let (collectors, omissions) = walk.run(Wanted::Names, || Collector { leaders: Leaders::new(limit), total: 0 })?;
    let total = collectors.iter().map(|collector| collector.total).sum();
    let files = Leaders::merge(collectors.into_iter().map(|collector| collector.leaders));
    Ok(Newest { files: files.into_iter().map(|file| file.path).collect(), total, omissions })
}

struct Collector {
    leaders: Leaders,
    total: usize,
}

impl Visitor for Collector {
    fn visit(&mut self, file: &Found<'_>) -> io::Result<()> {
        let modified = file.modified()?;
        self.total += 1;
        if !self.leaders.excludes(modified, file.path) {
            self.leaders.add(Ranked { modified, path: file.path.to_owned(), count: 0 });
        }
        Ok(())
    }
}
