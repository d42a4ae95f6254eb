use std::sync::Arc;

use haft_fs::Content;

use crate::diff::{DiffSide, LineDiff, write_file_diff};

fn file(text: &str, mode: u32) -> Content {
    Content::File { bytes: Arc::new(text.into()), mode: Some(mode) }
}

fn diff_lines(old: DiffSide<'_>, new: DiffSide<'_>) -> Vec<String> {
    let mut diff = String::new();
    write_file_diff(&mut diff, old, new);
    diff.lines().map(String::from).collect()
}

fn side<'a>(name: &'a str, content: &'a Content) -> DiffSide<'a> {
    DiffSide { name, content: Some(content) }
}

#[test]
fn distant_changes_get_hunks_of_their_own() {
    let old = file("a\n1\n2\n3\n4\n5\n6\n7\nz", 0o644);
    let new = file("A\n1\n2\n3\n4\n5\n6\n7\nz\n", 0o644);
    let expected = [
        "diff --git a/f b/f",
        "--- a/f",
        "+++ b/f",
        "@@ -1,4 +1,4 @@",
        "-a",
        "+A",
        " 1",
        " 2",
        " 3",
        "@@ -6,4 +6,4 @@",
        " 5",
        " 6",
        " 7",
        "-z",
        "\\ No newline at end of file",
        "+z",
    ];
    assert_eq!(diff_lines(side("f", &old), side("f", &new)), expected);
}

#[test]
fn a_move_and_a_new_mode_need_only_headers() {
    let expected =
        ["diff --git a/a \"b/b\\011\"", "old mode 100644", "new mode 100755", "rename from a", "rename to \"b\\011\""];
    assert_eq!(diff_lines(side("a", &file("x", 0o644)), side("b\t", &file("x", 0o755))), expected);
}

#[test]
fn a_binary_file_is_named_and_not_shown() {
    let expected = ["diff --git a/f b/f", "new file mode 100644", "Binary files /dev/null and b/f differ"];
    assert_eq!(diff_lines(DiffSide { name: "f", content: None }, side("f", &file("a\0\0b", 0o644))), expected);
}

#[test]
fn an_excerpt_numbers_the_changed_lines_and_their_neighbours() {
    assert_eq!(LineDiff::new("a\nb\nc\nd\ne\n", "a\nb\nC\nd\ne\n").excerpt(), "\n2\tb\n3\tC\n4\td");
}
