//! Runs the tool that CONTRIBUTING.md shows how to add.

#[path = "../../../../examples/new-tool/word_count.rs"]
mod word_count;

use std::sync::{Arc, mpsc};

use serde_json::{Map, Value, json};

use crate::tool::{Entry, Request, start};
use crate::workspace::{Origin, Workspace, WorkspaceOptions};
use haft_test_support::Tree;

#[test]
fn a_tool_in_one_file_gets_its_schema_input_repair_and_the_policy() {
    let tree = Tree::new(&[("project/a", "one two\nthree"), ("outside", "")]);
    let cwd = Some(tree.path("project").to_string_lossy().into());
    let workspace =
        Arc::new(Workspace::new(WorkspaceOptions { cwd, ..Default::default() }, Origin::default()).unwrap());
    let tool = (Entry::of::<word_count::WordCount>().configure)(Map::new()).unwrap();
    let call = |input: Value| -> Value {
        let (sender, receiver) = mpsc::channel();
        let finish = move |json| sender.send(json).unwrap();
        let _running = start(&workspace, tool.clone(), input.to_string().into(), Request::default(), finish);
        serde_json::from_str(&receiver.recv().unwrap()).unwrap()
    };
    assert_eq!(tool.definition(&workspace)["inputSchema"]["required"], json!(["file_path"]));
    assert_eq!(call(json!({ "file_path": "a" }))["data"]["words"], 3);
    assert_eq!(call(json!({ "path": "a" }))["code"], "invalid-input");
    assert_eq!(call(json!({ "file_path": "../outside" }))["code"], "denied");
}
