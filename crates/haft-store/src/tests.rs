//! Tests of the memory folder and the task list, on real files.

use std::sync::LazyLock;

use haft_base::{Cancel, ErrorCode, Limits};
use haft_edit::Target;
use haft_fs::LocalDisk;
use haft_test_support::Tree;
use serde_json::json;

use crate::StateFile;
use crate::memory::MemoryFolder;
use crate::tasks::{TaskStatus, TaskStore, TaskUpdate};

const THREE_TASKS: &str = r#"[{"id":"a","subject":"A","status":"pending"},{"id":"b","subject":"B","status":"pending"},{"id":"c","subject":"C","status":"completed"}]"#;

fn state_file(max_bytes: usize) -> StateFile<'static> {
    static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::default);
    static CANCEL: LazyLock<Cancel> = LazyLock::new(Cancel::default);
    StateFile { fs: &LocalDisk, limits: &LIMITS, cancel: &CANCEL, max_bytes }
}

fn memory(tree: &Tree) -> MemoryFolder<'static> {
    MemoryFolder { state_file: state_file(20), folder: Target { real: tree.path("notes"), shown: "notes".into() } }
}

fn tasks(tree: &Tree) -> TaskStore<'static> {
    let file = Target { real: tree.path("tasks.json"), shown: "tasks.json".into() };
    TaskStore { state_file: state_file(1_000_000), file }
}

fn blocked_by(ids: &[&str]) -> TaskUpdate {
    TaskUpdate { add_blocked_by: ids.iter().map(|id| id.to_string()).collect(), ..TaskUpdate::default() }
}

#[test]
fn a_note_is_a_plain_file_that_comes_back_exactly() {
    let tree = Tree::new(&[]);
    let memory = memory(&tree);
    assert_eq!(memory.keys(), Ok(Vec::new()));
    assert_eq!(memory.write("b", "first"), Ok(true));
    assert_eq!(memory.write("b", "\u{FEFF}é\r\n"), Ok(false));
    assert_eq!(memory.write("a", ""), Ok(true));
    assert_eq!(memory.keys().unwrap(), ["a", "b"]);
    assert_eq!(memory.read("b").unwrap(), "\u{FEFF}é\r\n");

    assert_eq!(memory.delete("a"), Ok(()));
    assert_eq!(memory.delete("a").unwrap_err().reason.as_deref(), Some("no-such-memory"));
    tree.assert_contents(&[("notes/", ""), ("notes/b.md", "\u{FEFF}é\r\n")]);
}

#[test]
fn a_key_that_is_not_one_file_name_or_a_note_that_is_too_large_changes_nothing() {
    let tree = Tree::new(&[("notes/a.md", "old")]);
    for key in ["../out", "a\\b", "..", " ", "two\nlines", &"k".repeat(253)] {
        assert_eq!(memory(&tree).write(key, "x").unwrap_err().reason.as_deref(), Some("invalid-key"), "{key}");
    }
    assert_eq!(memory(&tree).write("a", &"x".repeat(21)).unwrap_err().code, ErrorCode::TooLarge);
    tree.assert_contents(&[("notes/", ""), ("notes/a.md", "old")]);
}

#[test]
fn tasks_that_are_created_at_once_are_all_kept() {
    let tree = Tree::new(&[]);
    std::thread::scope(|scope| {
        for subject in ["a", "b", "c", "d"] {
            scope.spawn(|| tasks(&tree).create(subject, "", None).unwrap());
        }
    });
    let mut subjects: Vec<_> = tasks(&tree).all().unwrap().into_iter().map(|task| task.subject).collect();
    subjects.sort();
    assert_eq!(subjects, ["a", "b", "c", "d"]);
}

#[test]
fn a_dependency_is_recorded_in_both_tasks_and_only_open_blockers_are_waited_for() {
    let tree = Tree::new(&[("tasks.json", THREE_TASKS)]);
    let (task, waits_for) = tasks(&tree).update("#a", &blocked_by(&["b", "c", "b"])).unwrap();
    assert_eq!(task.blocked_by, ["b", "c"]);
    assert_eq!(waits_for, ["b"]);
    assert_eq!(tasks(&tree).get("b").unwrap().blocks, ["a"]);
}

#[test]
fn a_cycle_or_an_unknown_task_is_refused_and_changes_nothing() {
    let tree = Tree::new(&[("tasks.json", THREE_TASKS)]);
    let tasks = tasks(&tree);
    tasks.update("a", &blocked_by(&["b"])).unwrap();
    tasks.update("b", &blocked_by(&["c"])).unwrap();
    let before = tree.contents();
    for (blocker, reason) in [("a", "dependency-cycle"), ("c", "dependency-cycle"), ("z", "no-such-task")] {
        let error = tasks.update("c", &blocked_by(&[blocker])).err().unwrap();
        assert_eq!(error.reason.as_deref(), Some(reason));
    }
    assert_eq!(tree.contents(), before);
}

#[test]
fn an_update_keeps_the_exact_text_of_what_it_does_not_touch() {
    let other = r#"{"id":"b",  "subject":"\ud83d","status":"theirs"}"#;
    let own =
        r#"{"id":"a","subject":"A","status":"pending","big":12345678901234567890123,"metadata":{"x":1.50,"y":2}}"#;
    let tree = Tree::new(&[("tasks.json", &format!("[{own},{other}]"))]);
    let metadata = json!({ "y": null, "z": true }).as_object().cloned();
    let update = TaskUpdate { status: Some(TaskStatus::Completed), metadata, ..TaskUpdate::default() };
    let (task, _) = tasks(&tree).update("a", &update).unwrap();
    let expected = format!(
        r#"[
  {{
    "id": "a",
    "subject": "A",
    "status": "completed",
    "big": 12345678901234567890123,
    "metadata": {{
      "x": 1.50,
      "z": true
    }},
    "updatedAt": "{}"
  }},
  {other}
]
"#,
        task.updated_at
    );
    tree.assert_contents(&[("tasks.json", &expected)]);
}

#[test]
fn a_file_that_is_not_a_list_of_tasks_is_left_as_it_is() {
    for text in ["{", "{}", "[1]", r#"[{"id":"a"}]"#] {
        let tree = Tree::new(&[("tasks.json", text)]);
        assert_eq!(tasks(&tree).create("new", "", None).err().unwrap().code, ErrorCode::Corrupt);
        tree.assert_contents(&[("tasks.json", text)]);
    }
}
