//! Finds files by name.

use std::io;
use std::path::PathBuf;

use super::walk::{Found, Visitor};
use super::{Omissions, Walk, newest_first};
use crate::base::Result;

/// Every file that the walk admits, newest first.
pub fn files(walk: &Walk<'_>) -> Result<(Vec<PathBuf>, Omissions)> {
    let (collectors, omissions) = walk.run(|| Collector(Vec::new()))?;
    Ok((newest_first(collectors.into_iter().flat_map(|collector| collector.0).collect()), omissions))
}

struct Collector(Vec<(i128, PathBuf)>);

impl Visitor for Collector {
    fn visit(&mut self, file: &Found<'_>) -> io::Result<()> {
        self.0.push((file.metadata()?.modified, file.path.to_owned()));
        Ok(())
    }
}
