//! Searches of real folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::{Cancel, Limits};
use haft_fs::{EntryKind, FileSystem, LocalDisk};
use haft_test_support::Tree as TempFolder;

use crate::grep::{Context, Grep, Pattern, Quota};
use crate::index::{Index, Verify};
use crate::list::{SkipReason, list};
use crate::{Filter, Scope, Walk};

struct Project {
    _folder: TempFolder,
    root: PathBuf,
    filter: Filter,
    index: Option<Arc<Index>>,
    limits: Limits,
    cancel: Cancel,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempFolder::new(files);
        let root = folder.path("").components().collect();
        let limits = Limits::default();
        Self { _folder: folder, root, filter: Filter::default(), index: None, limits, cancel: Cancel::default() }
    }

    fn walk(&self) -> Walk<'_> {
        let scope = Scope {
            fs: &LocalDisk,
            root: &self.root,
            root_kind: EntryKind::Folder,
            is_visible: &|_, _| true,
            cancel: &self.cancel,
        };
        Walk {
            scope,
            filter: &self.filter,
            includes_ignored: false,
            index: self.index.as_deref(),
            verify: Verify::Events,
            follows_links: true,
            link_to_root: None,
        }
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap().to_str().unwrap().replace('\\', "/")
    }

    /// Each file that matches, as `path:count`.
    fn counts(&self, source: &str) -> Vec<String> {
        let walk = self.walk();
        let (counts, _) = Grep::new(&walk, &regex(source), &self.limits).unwrap().counts(usize::MAX).unwrap();
        counts.iter().map(|(path, count)| format!("{}:{count}", self.relative(path))).collect()
    }

    fn build_index(&mut self) -> Arc<Index> {
        let fs: Arc<dyn FileSystem> = Arc::new(LocalDisk);
        let index = Index::of(&fs, &self.root, &self.limits);
        index.warm(&self.cancel);
        self.index = Some(index.clone());
        index
    }
}

fn regex(source: &str) -> Pattern<'_> {
    Pattern { source, ignores_case: false, is_literal: false, is_multiline: false }
}

#[test]
fn ignore_files_binary_files_and_globs_narrow_a_search() {
    let mut project = Project::new(&[
        (".gitignore", "*.out\n!kept.out"),
        ("a.out", "needle"),
        ("binary", "needle\0\0\0\x01\x02"),
        ("kept.out", "needle"),
        ("src/b.ts", "needle\nneedle"),
        ("src/c.rs", "needle"),
    ]);
    assert_eq!(project.counts("needle"), ["kept.out:1", "src/b.ts:2", "src/c.rs:1"]);
    project.filter =
        Filter::default().with_glob(&project.root, "src/").unwrap().with_glob(&project.root, "!*.rs").unwrap();
    assert_eq!(project.counts("needle"), ["src/b.ts:2"]);
}

#[test]
fn context_and_line_numbers_carry_across_the_chunks_of_a_file() {
    // The first chunk ends after 8,192 lines of eight bytes.
    let text = format!("{}needle\r\nafter\r\nlater\r\n", "filler\r\n".repeat(8192));
    let project = Project::new(&[("a", &text)]);
    let walk = project.walk();
    let grep = Grep::new(&walk, &regex("needle$"), &project.limits).unwrap();
    let (files, _) = grep.lines(Context { before: 1, after: 1 }, Quota { matches: 9, bytes: 9999 }).unwrap();
    let lines: Vec<_> = files.values().flatten().map(|line| (line.number, line.text.as_str(), line.is_match)).collect();
    assert_eq!(lines, [(8192, "filler", false), (8193, "needle", true), (8194, "after", false)]);
}

#[test]
fn an_index_sees_each_change_at_once() {
    let mut project = Project::new(&[("a", "needle"), ("b", "thread"), ("sub/c", "needle")]);
    project.limits.index_min_files = 1;
    assert!(!project.build_index().is_dormant());
    assert_eq!(project.counts("needle"), ["a:1", "sub/c:1"]);

    std::fs::write(project.root.join("b"), "needle\nneedle").unwrap();
    std::fs::remove_file(project.root.join("a")).unwrap();
    std::fs::rename(project.root.join("sub"), project.root.join("moved")).unwrap();
    assert_eq!(project.counts("needle"), ["b:2", "moved/c:1"]);

    std::fs::write(project.root.join(".ignore"), "moved").unwrap();
    assert_eq!(project.counts("needle"), ["b:2"]);
}

#[test]
fn a_folder_that_is_too_small_or_too_large_is_searched_without_an_index() {
    for (min_files, max_bytes) in [(100, 1_000_000), (1, 1)] {
        let mut project = Project::new(&[("a", "needle"), ("b", "thread")]);
        project.limits.index_min_files = min_files;
        project.limits.max_index_bytes = max_bytes;
        assert!(project.build_index().is_dormant());
        assert_eq!(project.counts("needle"), ["a:1"]);
    }
}

#[test]
fn each_kind_of_bad_input_has_its_own_reason() {
    let pattern_error = |source: &str| regex(source).compile(&Cancel::default()).err();
    let errors = [
        pattern_error("(a"),
        pattern_error(r"a\nb"),
        pattern_error(r"(\w{1000}){1000}"),
        pattern_error(&"a".repeat(100_001)),
        Filter::default().with_glob(Path::new("/"), "{a").err(),
        Filter::default().with_type("klingon").err(),
    ];
    let reasons = errors.map(|error| error.unwrap().reason.unwrap());
    let expected = [
        "invalid-regex",
        "pattern-needs-multiline",
        "pattern-too-complex",
        "pattern-too-long",
        "invalid-glob",
        "unknown-file-type",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn a_listing_says_which_folders_it_skipped_and_cuts_its_deepest_level_first() {
    let project =
        Project::new(&[(".ignore", "out"), ("node_modules/a", ""), ("out/b", ""), ("src/c", "123"), ("src/d", "")]);
    let listing = list(&project.walk().scope, 2, 0, 5).unwrap();
    let entries: Vec<_> =
        listing.entries.iter().map(|entry| (project.relative(&entry.path), entry.size, entry.skip_reason)).collect();
    let expected = [
        (".ignore", Some(3), None),
        ("node_modules", None, Some(SkipReason::Generated)),
        ("out", None, Some(SkipReason::Ignored)),
        ("src", None, None),
        ("src/c", Some(3), None),
    ];
    assert_eq!(entries, expected.map(|(path, size, skipped)| (path.to_owned(), size, skipped)));
    assert!(listing.is_truncated);
}
