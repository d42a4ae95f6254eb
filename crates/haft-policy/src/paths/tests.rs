use std::path::Path;

use super::*;
use haft_fs::{EntryKind, LocalDisk};
use haft_test_support::Tree;

fn list(entries: &[&str]) -> Vec<String> {
    entries.iter().map(|entry| (*entry).to_owned()).collect()
}

fn rule_set(tree: &Tree, options: PathOptions) -> PathRuleSet {
    PathRuleSet::new(options, &tree.path("project"), FileLocation::LocalDisk).unwrap()
}

fn policy(tree: &Tree, options: PathOptions) -> PathPolicy {
    rule_set(tree, options).resolve(&LocalDisk, &tree.path("project")).unwrap()
}

/// Those of `names` that may be read.
fn readable<'n>(tree: &Tree, policy: &PathPolicy, names: &[&'n str]) -> Vec<&'n str> {
    names.iter().copied().filter(|name| policy.can_read(&tree.path(name))).collect()
}

#[test]
fn only_the_working_folder_is_readable_by_default() {
    let tree = Tree::new(&[("project/a", "")]);
    let policy = policy(&tree, PathOptions::default());
    assert_eq!(readable(&tree, &policy, &["project/a", "project-2/a", "a"]), ["project/a"]);
}

#[test]
fn an_empty_allow_list_allows_nothing() {
    let tree = Tree::new(&[("project/a", "")]);
    let policy = policy(&tree, PathOptions { allow_read: Some(Vec::new()), ..PathOptions::default() });
    assert!(!policy.can_read(&tree.path("project/a")));
}

#[test]
fn a_deny_glob_with_no_slash_applies_everywhere_and_wins() {
    let tree = Tree::new(&[("project/a", "")]);
    let options = PathOptions { allow_read: Some(list(&["**"])), deny_read: list(&["*.pem"]), ..Default::default() };
    let names = ["project/a.pem", "project/deep/b.pem", "other/c.pem", "other/c.txt"];
    assert_eq!(readable(&tree, &policy(&tree, options), &names), ["other/c.txt"]);
}

#[test]
fn denying_all_that_is_in_a_folder_hides_the_folder_too() {
    let tree = Tree::new(&[("project/a/secrets/key", "")]);
    let policy = policy(&tree, PathOptions { deny_read: list(&["**/secrets/**"]), ..PathOptions::default() });
    assert!(!policy.shows(&tree.path("project/a/secrets"), EntryKind::Folder));
    assert!(policy.shows(&tree.path("project/a"), EntryKind::Folder));
}

#[test]
fn brackets_are_a_name_if_it_exists_and_a_glob_otherwise() {
    let tree = Tree::new(&[("project/app/[id]/page", "")]);
    let options = PathOptions { allow_read: Some(list(&["app/[id]", "lib/[ab]"])), ..PathOptions::default() };
    let names = ["project/app/[id]/page", "project/app/i/page", "project/lib/a", "project/lib/c"];
    assert_eq!(readable(&tree, &policy(&tree, options), &names), ["project/app/[id]/page", "project/lib/a"]);
}

#[test]
fn a_wrong_entry_is_refused_with_the_name_of_its_option() {
    let error = |options| PathRuleSet::new(options, Path::new("/project"), FileLocation::Memory).err();
    assert_eq!(
        error(PathOptions { deny_write: list(&["!a"]), ..PathOptions::default() }).as_deref(),
        Some("`denyWrite` cannot use \"!a\": it is empty, holds a NUL or starts with `!`"),
    );
    assert_eq!(
        error(PathOptions { allow_read: Some(list(&["src"])), has_moving_cwd: true, ..Default::default() }).as_deref(),
        Some("`allowRead` needs absolute paths when `cwd` is a function, but has \"src\""),
    );
}

#[cfg(unix)]
#[test]
fn a_deny_rule_covers_a_link_and_its_target() {
    let tree = Tree::new(&[("project/real/key", "")]);
    std::os::unix::fs::symlink("real", tree.path("project/link")).unwrap();
    let policy = policy(&tree, PathOptions { deny_read: list(&["./link"]), ..PathOptions::default() });
    assert_eq!(readable(&tree, &policy, &["project/link/key", "project/real/key", "project/a"]), ["project/a"]);
}

#[cfg(unix)]
#[test]
fn a_link_that_replaces_an_allowed_folder_does_not_widen_the_rule() {
    let tree = Tree::new(&[("project/src/a", ""), ("outside/a", "")]);
    let rules = rule_set(&tree, PathOptions { allow_read: Some(list(&["./src"])), ..PathOptions::default() });
    rules.resolve(&LocalDisk, &tree.path("project")).unwrap();
    std::fs::remove_dir_all(tree.path("project/src")).unwrap();
    std::os::unix::fs::symlink(tree.path("outside"), tree.path("project/src")).unwrap();
    let policy = rules.resolve(&LocalDisk, &tree.path("project")).unwrap();
    assert_eq!(readable(&tree, &policy, &["project/src/a", "outside/a"]), ["project/src/a"]);
}

#[cfg(unix)]
#[test]
fn rules_beneath_the_working_folder_follow_it_into_a_sandbox() {
    let tree = Tree::new(&[("project/src/a", ""), ("sandbox/src/a", "")]);
    let absolute = |name: &str| vec![tree.path(name).display().to_string()];
    let options = PathOptions {
        allow_read: Some(absolute("project/src")),
        deny_read: absolute("project/src/key"),
        ..PathOptions::default()
    };
    let rules = rule_set(&tree, options).for_sandbox(&tree.path("project"));
    let policy = rules.resolve(&LocalDisk, &tree.path("sandbox")).unwrap();
    let names = ["sandbox/src/a", "sandbox/src/key", "sandbox/src/KEY", "sandbox/b", "project/src/a"];
    assert_eq!(readable(&tree, &policy, &names), ["sandbox/src/a"]);
}

#[test]
fn only_a_tilde_that_is_a_whole_part_is_the_home_folder() {
    let expanded = ["~", "~/a", "~user/a", "a/~"].map(|path| expand_home_with(path, Some(Path::new("/home/me"))));
    assert_eq!(expanded, ["/home/me", "/home/me/a", "~user/a", "a/~"]);
}
