//! Shows a notebook, and replaces some text in its cells.

#![no_main]

use std::path::Path;

use haft_base::text::{Splice, apply_splices, count_newlines};
use haft_media::notebook::{EditableText, Notebook};
use libfuzzer_sys::fuzz_target;
use serde_json::value::RawValue;

fuzz_target!(|data: &[u8]| {
    check(&String::from_utf8_lossy(data));
});

fn parse(json: &str) -> Option<Notebook<'_>> {
    Notebook::parse(Path::new("a.ipynb"), json)
}

fn check(input: &str) {
    let mut parts = input.splitn(3, "\n====\n");
    let json = parts.next().unwrap_or_default();
    let old = parts.next().unwrap_or_default();
    let new = parts.next().unwrap_or_default();
    let Some(notebook) = parse(json) else { return };

    check_line_numbers(&notebook);
    if !old.is_empty() {
        check_edit(json, &notebook, &notebook.sources(), old, new);
        check_edit(json, &notebook, &notebook.sources_with_outputs(), old, new);
    }
}

fn check_line_numbers(notebook: &Notebook<'_>) {
    let view = notebook.view();
    assert_eq!(count_newlines(notebook.sources().text.as_bytes()), view.cell_lines);
    let lines: Vec<&str> = view.text.split('\n').collect();
    for (index, (line, _)) in view.images.iter().enumerate() {
        assert_eq!(lines[*line - 1], format!("[Image {}]", index + 1));
    }
}

fn check_edit(json: &str, notebook: &Notebook<'_>, cells: &EditableText, old: &str, new: &str) {
    let Some(start) = cells.text.find(old) else { return };
    let splice = Splice { range: start..start + old.len(), text: new.into() };
    let Ok(edit) = notebook.rewrite(cells, &[splice]) else { return };

    let edited = apply_splices(json, &edit.splices);
    assert!(serde_json::from_str::<&RawValue>(&edited).is_ok(), "the edit broke the JSON");
    assert_eq!(parse(&edited).map_or(0, |notebook| notebook.cell_count()), edit.cell_count);
}
