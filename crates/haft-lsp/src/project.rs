//! The files that a language server works on, as far as the path policy lets one call see them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::{Cancel, Error, ErrorCode, Limits, Result};
use haft_edit::Target;
use haft_fs::{EntryKind, FileSystem};
use tracing::debug;

use crate::protocol::answers::Location;
use crate::protocol::uri_to_path;
use crate::{LineBreaks, SourceText};

/// The names of the folders that package managers install into.
pub const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

/// Of the files that hold a query, this many are used to choose the servers and projects to ask.
const MAX_FILES_WITH_QUERY: usize = 2_000;

/// Reads and finds files under a workspace's path policy. A *real* path is an absolute one with no link in it.
pub trait FileAccess {
    /// Whether the content of the file may be read.
    fn can_read(&self, real: &Path) -> bool;

    /// Whether `allowRead` covers the path. `denyRead` may still forbid reading it.
    fn is_in_allow_read(&self, real: &Path) -> bool;

    /// Whether `denyRead` covers the path as it is spelled. Links are not followed.
    fn is_in_deny_read(&self, path: &Path) -> bool;

    /// Whether a listing of its folder would show the entry.
    fn is_listed(&self, real: &Path, kind: EntryKind) -> bool;

    /// The path as results name it.
    fn display_path(&self, real: &Path) -> String;

    /// The bytes of a regular file. Fails if the file may not be read, or is too large to edit.
    fn read(&self, file: &Target) -> Result<Vec<u8>>;

    /// Resolves the links in a path. Fails if the file may not be changed.
    fn locate_writable(&self, path: &Path) -> Result<Target>;

    /// Finds files that may be read and that no ignore file names.
    fn find(&self, query: &FileQuery<'_>) -> Result<FoundFiles>;
}

/// Which files [`FileAccess::find`] looks for.
#[derive(Clone, Copy)]
pub struct FileQuery<'a> {
    /// The folder or file to search, as the model would type it. `None` is the working folder.
    pub path: Option<&'a str>,
    /// The name must end in one of these, such as `.ts`. `None` accepts every name.
    pub extensions: Option<&'a [&'a str]>,
    /// Whether to enter the [`PACKAGE_FOLDERS`] that no ignore file names.
    pub packages: InstalledPackages,
    /// What the file must hold.
    pub content: ContentFilter<'a>,
    /// Only this many of the newest files are given.
    pub limit: usize,
}

/// Whether a search enters the [`PACKAGE_FOLDERS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InstalledPackages {
    /// It never does.
    Skip,
    /// It does unless an ignore file names them.
    Include,
}

/// What a file must hold to be found.
#[derive(Clone, Copy)]
pub enum ContentFilter<'a> {
    /// The content is not looked at.
    Anything,
    /// This text, in any letter case. It is never empty.
    Text(&'a str),
    /// One of these words, and not as a part of a longer word. The list is never empty.
    AnyWord(&'a [&'a str]),
}

/// The result of [`FileAccess::find`].
#[derive(Default)]
pub struct FoundFiles {
    /// Real paths, the newest first.
    pub files: Vec<PathBuf>,
    /// Whether an ignore file kept something out of the search.
    pub has_ignored: bool,
    /// Folders and files that could not be read.
    pub unreadable: Vec<PathBuf>,
}

impl<'a> FileQuery<'a> {
    /// All of the project's own files that have one of the extensions.
    pub(crate) fn own_files(path: Option<&'a str>, extensions: &'a [&'a str]) -> Self {
        Self { extensions: Some(extensions), packages: InstalledPackages::Skip, ..Self::all_files(path) }
    }

    /// All files at or beneath `path`.
    pub(crate) fn all_files(path: Option<&'a str>) -> Self {
        Self {
            path,
            extensions: None,
            packages: InstalledPackages::Include,
            content: ContentFilter::Anything,
            limit: usize::MAX,
        }
    }
}

/// How much a result may tell of a file that a server has named.
#[derive(Debug, PartialEq, Eq)]
pub enum FileVisibility {
    /// Its name and its text.
    Readable {
        /// The path as results name it.
        path: String,
        /// The text.
        source: Arc<SourceText>,
    },
    /// Only this name. The file is outside `allowRead`, as a standard library is, or it is not text.
    NameOnly(String),
    /// Nothing, because `denyRead` covers it.
    Hidden,
}

/// A workspace's files and limits, for the time of one call.
#[derive(Clone, Copy)]
pub struct Project<'a> {
    /// The real path of the working folder.
    pub root: &'a Path,
    /// Used to resolve links, and to list and watch folders. Content is read only through `files`.
    pub fs: &'a dyn FileSystem,
    /// Applies the path policy.
    pub files: &'a dyn FileAccess,
    /// The call's limits.
    pub limits: &'a Limits,
    /// The call's abort signal.
    pub cancel: &'a Cancel,
}

impl Project<'_> {
    /// What may be told of the file that holds `location`. `breaks` is that of the server that gave the location.
    pub fn visibility_of(&self, location: &Location, breaks: LineBreaks) -> FileVisibility {
        let Some(path) = uri_to_path(&location.uri) else { return FileVisibility::NameOnly(location.uri.clone()) };
        match self.visibility(&path) {
            FileVisibility::Readable { path, source } => {
                FileVisibility::Readable { path, source: source.with_line_breaks(breaks) }
            }
            other => other,
        }
    }

    pub(crate) fn visibility(&self, path: &Path) -> FileVisibility {
        if self.is_hidden(path) {
            return FileVisibility::Hidden;
        }
        let real = self.fs.resolve(path).unwrap_or_else(|_| path.into());
        match self.try_read_source(&real) {
            Some(source) => FileVisibility::Readable { path: self.files.display_path(&real), source },
            None => FileVisibility::NameOnly(self.files.display_path(path)),
        }
    }

    /// Whether `denyRead` covers the path or what it links to. Then a result may not even name it.
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.files.is_in_deny_read(path) || self.fs.resolve(path).is_ok_and(|real| self.files.is_in_deny_read(&real))
    }

    pub(crate) fn read_source(&self, file: &Target) -> Result<Arc<SourceText>> {
        let bytes = self.files.read(file)?;
        SourceText::decode(&bytes, &file.real).ok_or_else(|| {
            Error::new(ErrorCode::Binary, format!("{} is a binary file", file.shown), "Name a source file")
        })
    }

    /// `None` for a file that is gone, may not be read, or is not text.
    pub(crate) fn try_read_source(&self, real: &Path) -> Option<Arc<SourceText>> {
        match self.read_source(&Target { real: real.into(), shown: String::new() }) {
            Ok(source) => Some(source),
            Err(error) => {
                debug!(path = %real.display(), code = %error.code, "a source file is not loaded");
                None
            }
        }
    }

    /// Like [`Self::try_read_source`], for a path that may hold links.
    pub(crate) fn try_read_source_through_links(&self, path: &Path) -> Option<Arc<SourceText>> {
        let real = self.fs.resolve(path).ok()?;
        self.try_read_source(&real)
    }

    /// The newest of the project's own files that hold `text` in any letter case. No file holds the empty text.
    pub(crate) fn files_with_text(&self, text: &str, path: Option<&str>, extensions: &[&str]) -> Result<Vec<PathBuf>> {
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let query = FileQuery {
            content: ContentFilter::Text(text),
            limit: MAX_FILES_WITH_QUERY,
            ..FileQuery::own_files(path, extensions)
        };
        Ok(self.files.find(&query)?.files)
    }

    /// Those of the files in `among` that hold one of the words.
    pub(crate) fn files_with_any_word(&self, words: &[&str], among: FileQuery<'_>) -> Result<BTreeSet<PathBuf>> {
        if words.is_empty() {
            return Ok(BTreeSet::new());
        }
        let found = self.files.find(&FileQuery { content: ContentFilter::AnyWord(words), ..among })?;
        Ok(found.files.into_iter().collect())
    }
}

pub(crate) fn is_package_folder_name(name: &OsStr) -> bool {
    PACKAGE_FOLDERS.iter().any(|known| name == *known)
}

/// Whether a part of the path is one of the [`PACKAGE_FOLDERS`].
pub(crate) fn is_in_installed_package(path: &Path) -> bool {
    path.iter().any(is_package_folder_name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_project::TestProject;

    #[test]
    fn a_result_tells_no_more_of_a_file_than_the_policy_allows() {
        let folder = TestProject::new(&[("a.x", "one"), ("b.secret", "two"), ("binary.x", "\0\0\0\0\0\0\0\0")]);
        let visibility = |name| folder.project().visibility(&folder.path(name));
        let source = Arc::new(SourceText::new("one", Path::new("a.x")));
        assert_eq!(visibility("a.x"), FileVisibility::Readable { path: "a.x".into(), source });
        assert_eq!(visibility("b.secret"), FileVisibility::Hidden);
        assert_eq!(visibility("binary.x"), FileVisibility::NameOnly("binary.x".into()));
        assert_eq!(visibility("missing.x"), FileVisibility::NameOnly("missing.x".into()));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_to_a_denied_file_is_hidden() {
        let folder = TestProject::new(&[("b.secret", "two")]);
        std::os::unix::fs::symlink("b.secret", folder.path("link.x")).unwrap();
        assert_eq!(folder.project().visibility(&folder.path("link.x")), FileVisibility::Hidden);
    }
}
