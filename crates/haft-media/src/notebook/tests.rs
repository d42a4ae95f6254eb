use haft_base::text::{Splice, apply_splices};
use haft_base::{ErrorCode, Result};
use regex::Regex;
use serde_json::{Value, json};

use super::*;

const SHOWN_B: &str = "[Cell 2: code]\nb = 2\nprint(b)\n[Output]\n2";

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn stream(text: &str) -> Value {
    json!({ "name": "stdout", "output_type": "stream", "text": lines(text) })
}

fn code(source: &str, id: &str, outputs: &[Value]) -> Value {
    let count = if outputs.is_empty() { Value::Null } else { json!(1) };
    json!({
        "cell_type": "code", "execution_count": count, "id": id, "metadata": {}, "outputs": outputs,
        "source": lines(source),
    })
}

fn markdown(source: &str, id: &str) -> Value {
    json!({ "cell_type": "markdown", "id": id, "metadata": {}, "source": lines(source) })
}

fn file(cells: &[&Value]) -> String {
    format!("{:#}\n", json!({ "cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5 }))
}

fn three_cells() -> [Value; 3] {
    [
        code("a = 1\nprint(a)", "a", &[stream("1\n")]),
        code("b = 2\nprint(b)", "b", &[stream("2\n")]),
        markdown("# End", "c"),
    ]
}

fn parse(json: &str) -> Option<Notebook<'_>> {
    Notebook::parse(Path::new("a.ipynb"), json)
}

/// The file after `old` is replaced by `new` in its cells, with `new` for each id that the edit made up.
fn edit(json: &str, old: &str, new: &str) -> Result<String> {
    let notebook = parse(json).unwrap();
    let mut cells = notebook.sources();
    if !cells.text.contains(old) {
        cells = notebook.sources_with_outputs();
    }
    let start = cells.text.find(old).unwrap();
    let edit = notebook.rewrite(&cells, &[Splice { range: start..start + old.len(), text: new.into() }])?;
    let edited = apply_splices(json, &edit.splices);
    assert_eq!(parse(&edited).map_or(0, |notebook| notebook.cell_count()), edit.cell_count);
    Ok(Regex::new(r#""id": "[0-9a-f]{16}""#).unwrap().replace_all(&edited, r#""id": "new""#).into_owned())
}

/// Edits [`three_cells`], and compares the whole file.
#[track_caller]
fn assert_edit(old: &str, new: &str, expected: &[&Value]) {
    assert_eq!(edit(&file(&three_cells().each_ref()), old, new).unwrap(), file(expected));
}

#[test]
fn a_new_heading_adds_a_cell() {
    let [a, b, c] = &three_cells();
    let added = &code("n = 0", "new", &[]);
    assert_edit("print(a)", "print(a)\n[Cell 2: code]\nn = 0", &[a, added, b, c]);
    assert_edit("[Cell 2: code]", "[Cell 2: code]\nn = 0\n[Cell 3: code]", &[a, added, b, c]);
    assert_edit("b = 2", "n = 0\n[Cell 3: code]\nb = 2", &[a, added, b, c]);
    assert_edit(SHOWN_B, &format!("{SHOWN_B}\n[Cell 3: code]\nn = 0"), &[a, b, added, c]);
    assert_edit("[Cell 1: code]\n", "[Cell 1: code]\nn = 0\n[Cell 2: code]\n", &[added, a, b, c]);
    assert_edit("# End", "# End\n[Cell 4: code]\nn = 0\n[Cell 5: markdown]", &[a, b, c, added, &markdown("", "new")]);
}

#[test]
fn a_heading_inside_a_source_splits_its_cell() {
    let [a, _, c] = &three_cells();
    let first_half = &code("b = 2", "b", &[stream("2\n")]);
    assert_edit("b = 2\n", "b = 2\n[Cell 3: code]\n", &[a, first_half, &code("print(b)", "new", &[]), c]);
}

#[test]
fn removing_a_heading_with_its_source_deletes_the_cell() {
    let [a, b, c] = &three_cells();
    assert_edit(SHOWN_B, "", &[a, c]);
    assert_edit(&format!("{SHOWN_B}\n"), "", &[a, c]);
    assert_edit(&format!("\n{SHOWN_B}"), "", &[a, c]);
    assert_edit("[Cell 2: code]\nb = 2\nprint(b)", "", &[a, c]);
    assert_edit(&format!("{SHOWN_B}\n[Cell 3: markdown]"), "[Cell 2: markdown]", &[a, c]);
    assert_edit("[Cell 1: code]\na = 1\nprint(a)\n", "", &[b, c]);
    assert_edit("[Cell 3: markdown]\n# End", "", &[a, b]);
    assert_eq!(edit(&file(&[c]), "[Cell 1: markdown]\n# End", "").unwrap(), file(&[]));
}

#[test]
fn a_cell_keeps_its_id_and_outputs_when_it_is_moved_retyped_or_changed() {
    let [a, b, c] = &three_cells();
    let moved = format!("[Cell 2: markdown]\n# End\n{SHOWN_B}");
    assert_edit(&format!("{SHOWN_B}\n[Cell 3: markdown]\n# End"), &moved, &[a, c, b]);
    assert_edit("[Cell 3: markdown]", "[Cell 3: code]", &[a, b, &code("# End", "c", &[])]);
    assert_edit(SHOWN_B, "[Cell 2: code]\nb = 3", &[a, &code("b = 3", "b", &[stream("2\n")]), c]);
}

#[test]
fn an_edit_that_would_lose_or_invent_something_is_refused() {
    let output_changes = "The edit would change or add a cell's output";
    let cases = [
        ("[Cell 2: code]\n", "", "The edit removes the heading of cell 2, but not all of its source"),
        ("[Cell 2: code]\nb = 2\nprint(b)", "b = 3", "The edit changes a cell's heading into other text"),
        (SHOWN_B, "[Cell 2: code]\nb = 2\nprint(b)\n[Output]\n3", output_changes),
        ("# End", "# End\n[Cell 4: code]\nn\n[Output]\n0", output_changes),
        ("# End", "# End\n[Cell 4: python]\nn = 0", "\"python\" is no type of cell"),
        ("[Cell 1: code]", "n = 0\n[Cell 1: code]", "The edit puts text above the first cell"),
    ];
    for (old, new, cause) in cases {
        let error = edit(&file(&three_cells().each_ref()), old, new).unwrap_err();
        assert_eq!((error.code, error.cause.as_str()), (ErrorCode::InvalidInput, cause));
    }
}

#[test]
fn each_line_of_a_source_keeps_its_ending() {
    let holding = |source: Value| json!({ "cells": [{ "cell_type": "code", "source": source }] }).to_string();
    let cases = [
        (json!(["a\r\n", "b\n", "c\n", "old"]), json!(["a\r\n", "b\n", "c\n", "new\r\n", "more"])),
        (json!("a\r\nold\nc\n"), json!("a\r\nnew\nmore\nc\n")),
        (json!("old\nb\r"), json!("new\nmore\nb\r")),
    ];
    for (before, after) in cases {
        assert_eq!(edit(&holding(before), "old", "new\nmore").unwrap(), holding(after));
    }
}

#[test]
fn unchanged_lines_keep_their_escapes() {
    let before = r#"{"cells":[{"cell_type":"code","source":["\u00e9\n","old"]}],"scale":1.0}"#;
    assert_eq!(edit(before, "old", "new").unwrap(), before.replace("old", "new"));
}

#[test]
fn outputs_are_shown_in_their_most_useful_form_and_blanked_for_edits() {
    let outputs = [
        stream("10%\r100%\n"),
        json!({ "output_type": "error", "ename": "KeyError", "evalue": "k", "traceback": ["\x1b[31mTrace\x1b[0m"] }),
        json!({ "output_type": "display_data", "data": { "text/plain": "<Figure>", "image/png": "AAAA\nBBBB\n" } }),
        json!({ "output_type": "display_data", "data": { "text/html": "<b>" } }),
    ];
    let json = file(&[&code("run()", "a", &outputs)]);
    let notebook = parse(&json).unwrap();
    let view = notebook.view();
    assert_eq!(
        view.text,
        "[Cell 1: code]\nrun()\n[Output]\n100%\n[Error: KeyError: k]\nTrace\n[Image 1]\n\
         [Output of type text/html, not shown]\n"
    );
    assert_eq!((view.cell_lines, view.images), (8, vec![(7, "AAAABBBB".to_owned())]));
    assert_eq!(notebook.sources().text, format!("[Cell 1: code]\nrun()\n{}", "·\n".repeat(6)));
}

#[test]
fn the_middle_of_a_long_output_follows_the_last_cell() {
    let numbers = |range: std::ops::Range<u32>| range.map(|number| format!("{number}\n")).collect::<String>();
    let json = file(&[&code("run()", "a", &[stream(&numbers(0..100))]), &markdown("# End", "b")]);
    let view = parse(&json).unwrap().view();
    let expected = [
        "[Cell 1: code]\nrun()\n[Output]\n",
        &numbers(0..19),
        "[Output cut here: 71 lines, shown after the last cell from line 37]\n",
        &numbers(90..100),
        "[Cell 2: markdown]\n# End\n[Cut from the output of cell 1]\n",
        &numbers(19..90),
    ];
    assert_eq!((view.text, view.cell_lines), (expected.concat(), 35));
}

#[test]
fn a_file_that_cannot_be_edited_as_cells_is_not_a_notebook() {
    let valid = r#"{"cells":[{"cell_type":"code","source":"a"}]}"#;
    assert!(Notebook::parse(Path::new("a.IPYNB"), valid).is_some());
    assert!(Notebook::parse(Path::new("a.json"), valid).is_none());
    for json in [
        "<<<<<<< ours",
        r#"{"cells":[]}"#,
        r#"{"cells":[{"cell_type":"code"}]}"#,
        r#"{"cells":[["code","a",null,null,null,null,null]]}"#,
        r#"{"cells":[{"cell_type":"code","source":"\ud83d"}]}"#,
    ] {
        assert!(parse(json).is_none(), "{json}");
    }
}
