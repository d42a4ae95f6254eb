//! What a search left out, so that its result can say so.

use std::io;
use std::path::{Path, PathBuf};

use super::Walk;
use super::links::Link;
use haft_base::{Error, is_shortage};

/// What a walk skipped.
#[derive(Default)]
pub struct Omissions {
    /// Whether an ignore file hid an entry that the filter admits.
    pub has_ignored: bool,
    /// Folders and files that could not be read.
    pub unreadable: Vec<PathBuf>,
    /// Whether the filter admitted any file. This is reliable only if the filter has a glob or a type.
    pub(super) has_admitted_file: bool,
    /// If the filter admitted no file: the folders whose own paths match a glob.
    pub matching_folders: Vec<PathBuf>,
    /// Links that were not followed.
    pub(super) links: Vec<Link>,
    /// Set if the process ran out of descriptors or memory, which fails the search.
    pub(super) shortage: Option<Error>,
}

/// What the model should be told about a search, apart from its results.
pub struct Report {
    /// What the walk skipped.
    pub omissions: Omissions,
    /// Whether there is a glob or a type, and no file matches it.
    pub filter_matched_no_file: bool,
    /// The globs that were searched in place of one that matched no file. The caller fills this in.
    pub substituted_globs: Vec<String>,
    /// If nothing was found: a link that was not followed, and may lead to a match.
    pub link: Option<PathBuf>,
}

impl Walk<'_> {
    /// Makes the report of a search that had `found` results. With no result, it looks at some links on the disk.
    pub fn report(&self, omissions: Omissions, found: usize) -> Report {
        let link = if found == 0 { self.relevant_unfollowed_link(&omissions) } else { None };
        let filter_matched_no_file = found == 0 && self.filter.narrows() && !omissions.has_admitted_file;
        Report { omissions, filter_matched_no_file, substituted_globs: Vec::new(), link }
    }
}

impl Omissions {
    pub(super) fn merge(&mut self, other: Self) {
        self.has_ignored |= other.has_ignored;
        self.has_admitted_file |= other.has_admitted_file;
        self.unreadable.extend(other.unreadable);
        self.matching_folders.extend(other.matching_folders);
        self.links.extend(other.links);
        self.shortage = self.shortage.take().or(other.shortage);
    }

    pub(super) fn record_visit(&mut self, file: &Path, outcome: io::Result<()>) {
        self.has_admitted_file = true;
        if let Err(error) = outcome {
            self.record_failure(file, &error);
        }
    }

    pub(super) fn record_failure(&mut self, path: &Path, error: &io::Error) {
        if is_shortage(error) {
            self.shortage = Some(Error::io(error, "the files to search"));
        }
        // A file that vanished during the walk is not missing from the answer.
        if error.kind() != io::ErrorKind::NotFound {
            tracing::debug!(?path, kind = %error.kind(), "the search skips a path that it cannot read");
            self.unreadable.push(path.to_owned());
        }
    }
}
