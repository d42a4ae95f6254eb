//! A project in a temporary folder, for the tests.

use std::fs;
use std::path::{Path, PathBuf};

use haft_base::{Cancel, Error, Limits, Result};
use haft_edit::Target;
use haft_fs::{EntryKind, LocalDisk};
use tempfile::TempDir;

use crate::{FileAccess, FileQuery, FoundFiles, Project};

/// Its policy allows the folder, and denies the files whose names end in `.secret`.
pub(crate) struct TestProject {
    _folder: TempDir,
    root: PathBuf,
    pub limits: Limits,
    cancel: Cancel,
}

impl TestProject {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let project = Self { _folder: folder, root, limits: Limits::default(), cancel: Cancel::default() };
        for (name, content) in files {
            project.write(name, content);
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn project(&self) -> Project<'_> {
        Project { root: &self.root, fs: &LocalDisk, files: self, limits: &self.limits, cancel: &self.cancel }
    }
}

impl FileAccess for TestProject {
    fn can_read(&self, real: &Path) -> bool {
        self.is_in_allow_read(real) && !self.is_in_deny_read(real)
    }

    fn is_in_allow_read(&self, real: &Path) -> bool {
        real.starts_with(&self.root)
    }

    fn is_in_deny_read(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "secret")
    }

    fn is_listed(&self, real: &Path, _: EntryKind) -> bool {
        self.can_read(real)
    }

    fn display_path(&self, real: &Path) -> String {
        real.strip_prefix(&self.root).unwrap_or(real).display().to_string()
    }

    fn read(&self, file: &Target) -> Result<Vec<u8>> {
        fs::read(&file.real).map_err(|error| Error::io(&error, &file.shown))
    }

    fn locate_writable(&self, _: &Path) -> Result<Target> {
        unreachable!("only a rename locates files, and its tests run real servers through the addon")
    }

    fn find(&self, _: &FileQuery<'_>) -> Result<FoundFiles> {
        unreachable!("the code that searches is tested with real servers through the addon")
    }
}
