//! What a search left out, so that an answer can say so.

use std::io;
use std::path::{Path, PathBuf};

use super::Walk;
use super::links::Link;
use haft_base::{Error, is_shortage};

/// What a walk passed over.
#[derive(Default)]
pub struct Omissions {
    pub has_ignored: bool,
    /// Folders and files that could not be read.
    pub unreadable: Vec<PathBuf>,
    /// Whether the filter let any file through. It means nothing unless the filter narrows.
    pub has_chosen_file: bool,
    /// If it let none through: the folders whose names it fits.
    pub fitting_folders: Vec<PathBuf>,
    /// Links that were not followed.
    pub(super) links: Vec<Link>,
    /// Set if the process ran out of descriptors or memory, which fails the search.
    pub(super) shortage: Option<Error>,
}

/// What there is to tell of a search, besides its results.
pub struct Report {
    pub omissions: Omissions,
    /// Whether there is a glob or a type, and no file fits it.
    pub chose_no_file: bool,
    /// What a glob that fits no file was taken to mean.
    pub meant_globs: Vec<String>,
    /// If nothing was found: a link behind which there may be something.
    pub link: Option<PathBuf>,
}

impl Walk<'_> {
    /// For a search that gave `found` results.
    pub fn report(&self, omissions: Omissions, found: usize) -> Report {
        let link = if found == 0 { self.link_passed_over(&omissions) } else { None };
        let chose_no_file = found == 0 && self.filter.narrows() && !omissions.has_chosen_file;
        Report { omissions, chose_no_file, meant_globs: Vec::new(), link }
    }
}

impl Omissions {
    pub(super) fn merge(&mut self, other: Self) {
        self.has_ignored |= other.has_ignored;
        self.has_chosen_file |= other.has_chosen_file;
        self.unreadable.extend(other.unreadable);
        self.fitting_folders.extend(other.fitting_folders);
        self.links.extend(other.links);
        self.shortage = self.shortage.take().or(other.shortage);
    }

    pub(super) fn note_visit(&mut self, file: &Path, outcome: io::Result<()>) {
        self.has_chosen_file = true;
        if let Err(error) = outcome {
            self.note_failure(file, &error);
        }
    }

    pub(super) fn note_failure(&mut self, path: &Path, error: &io::Error) {
        if is_shortage(error) {
            self.shortage = Some(Error::io(error, "the files to search"));
        }
        // A file that vanished during the walk is not missing from the answer.
        if error.kind() != io::ErrorKind::NotFound {
            self.unreadable.push(path.to_owned());
        }
    }
}
