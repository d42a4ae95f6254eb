use std::fs;
use std::sync::Arc;

use haft_base::{Cancel, ErrorCode, Limits, Result};
use haft_fs::{Content, LocalDisk};
use haft_test_support::Tree;

use crate::{Target, Transaction};

/// A transaction that is ready to give each file its new text, or to delete it for `None`.
fn prepare(tree: &Tree, changes: &[(&str, Option<&str>)]) -> Result<Transaction<'static>> {
    let targets: Vec<_> =
        changes.iter().map(|&(name, _)| Target { real: tree.path(name), shown: name.into() }).collect();
    let limits = Limits { lock_timeout: 1, ..Limits::default() };
    let mut transaction = Transaction::begin(&LocalDisk, &Vec::from_iter(&targets), &limits, &Cancel::default())?;
    for (target, (_, text)) in targets.iter().zip(changes) {
        let content = text.map(|text| Content::File { bytes: Arc::new(text.into()), mode: None });
        transaction.set(target, content, None);
    }
    Ok(transaction)
}

#[test]
fn a_commit_makes_every_change_and_leaves_no_other_file() {
    let tree = Tree::new(&[("a", "old"), ("b", "old")]);
    let transaction = prepare(&tree, &[("a", Some("new")), ("b", None), ("d/e/c", Some("added"))]).unwrap();
    tree.assert_contents(&[("a", "old"), ("b", "old")]);

    let report = transaction.commit(&[tree.path("")]).unwrap();
    drop(transaction);
    assert_eq!(report.created_folders, [tree.path("d"), tree.path("d/e")]);
    tree.assert_contents(&[("a", "new"), ("d/", ""), ("d/e/", ""), ("d/e/c", "added")]);
}

#[test]
fn a_save_by_another_program_is_kept_and_the_whole_change_is_rolled_back() {
    let tree = Tree::new(&[("a", "old"), ("z", "old")]);
    let transaction = prepare(&tree, &[("a", Some("new")), ("d/c", Some("added")), ("z", Some("new"))]).unwrap();
    fs::write(tree.path("z"), "saved meanwhile").unwrap();

    assert_eq!(transaction.commit(&[tree.path("")]).err().unwrap().code, ErrorCode::Stale);
    drop(transaction);
    tree.assert_contents(&[("a", "old"), ("z", "saved meanwhile")]);
}

#[test]
fn a_path_stays_locked_until_its_transaction_is_dropped() {
    let tree = Tree::new(&[]);
    let first = prepare(&tree, &[("new", Some("1"))]).unwrap();
    assert_eq!(prepare(&tree, &[("new", Some("2"))]).err().unwrap().reason.as_deref(), Some("file-locked"));
    drop(first);
    assert!(prepare(&tree, &[("new", Some("2"))]).is_ok());
}
