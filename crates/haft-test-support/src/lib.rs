//! Helpers for the Rust tests of Haft's crates.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

/// A temporary folder with some files. It is removed on drop.
pub struct Tree(TempDir);

impl Tree {
    /// Creates the files from their relative paths and their text, with any folders that they need.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        for (name, content) in files {
            fs::create_dir_all(tree.path(name).parent().unwrap()).unwrap();
            fs::write(tree.path(name), content).unwrap();
        }
        tree
    }

    /// The real path of `name` in the folder. An empty name gives the folder itself.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// The text of every file by its relative path. A folder is listed as `name/`, with no text.
    pub fn contents(&self) -> BTreeMap<String, String> {
        let mut contents = BTreeMap::new();
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.path(&folder)).unwrap() {
                let entry = entry.unwrap();
                let name = format!("{folder}{}", entry.file_name().display());
                if entry.file_type().unwrap().is_dir() {
                    contents.insert(format!("{name}/"), String::new());
                    folders.push(format!("{name}/"));
                } else {
                    contents.insert(name, fs::read_to_string(entry.path()).unwrap());
                }
            }
        }
        contents
    }

    /// Panics unless [`Self::contents`] is exactly `expected`.
    #[track_caller]
    pub fn assert_contents(&self, expected: &[(&str, &str)]) {
        let expected: BTreeMap<_, _> =
            expected.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
        assert_eq!(self.contents(), expected);
    }
}
