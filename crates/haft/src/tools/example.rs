//! Runs the tool that CONTRIBUTING.md shows how to add.

#[path = "../../../../examples/new-tool/word_count.rs"]
mod word_count;

use std::sync::mpsc;

use serde_json::{Map, Value, json};

use super::Toolbox;
use crate::tool::{CallRequest, RegistryEntry, start};
use haft_base::ErrorCode;
use haft_test_support::Tree;

#[test]
fn a_tool_in_one_file_gets_its_schema_input_repair_and_the_policy() {
    let tree = Tree::new(&[("project/a", "one two\nthree"), ("outside", "")]);
    let workspace = Toolbox::open(&tree.path("project").to_string_lossy()).unwrap().workspace;
    let tool = RegistryEntry::of::<word_count::WordCount>().configure(Map::new()).unwrap();
    let call = |input: Value| {
        let (sender, receiver) = mpsc::channel();
        let finish = move |result| sender.send(result).unwrap();
        start(&workspace, tool.clone(), (&input).into(), CallRequest::default(), finish);
        receiver.recv().unwrap().outcome
    };
    assert_eq!(tool.definition(&workspace).input_schema["required"], json!(["file_path"]));
    assert_eq!(call(json!({ "file_path": "a" })).unwrap().data().unwrap()["words"], 3);
    assert_eq!(call(json!({ "path": "a" })).unwrap_err().code, ErrorCode::InvalidInput);
    assert_eq!(call(json!({ "file_path": "../outside" })).unwrap_err().code, ErrorCode::Denied);
}
