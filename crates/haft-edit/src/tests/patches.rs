use haft_base::text::Document;
use haft_base::{Cancel, Result};

use crate::patch::{Chunk, LineRole, Operation, locate, parse};

/// The file after an update whose section holds `body`.
fn update(file: &str, body: &str) -> Result<String> {
    let patch = format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch");
    let operations = parse(&patch)?;
    let [Operation::Update { chunks, .. }] = &operations[..] else { panic!("the patch is not one update") };
    let document = Document::decode(file.as_bytes()).unwrap();
    let plan = locate(&document, "f", chunks, &Cancel::default())?;
    Ok(String::from_utf8(document.apply(&plan.splices)?).unwrap())
}

#[test]
fn a_patch_is_read_the_same_with_crlf_or_inside_a_heredoc() {
    let patch = [
        "*** Begin Patch",
        "*** Add File: new",
        "+hi",
        "*** Delete File: old",
        "*** Update File: a",
        "*** Move to: b",
        "@@ class A",
        "@@ def f",
        " kept",
        "-x",
        "+y",
        "*** End of File",
        "*** End Patch",
    ]
    .join("\n");
    let chunk = Chunk {
        anchors: vec!["class A", "def f"],
        lines: vec![(LineRole::Context, "kept"), (LineRole::Removed, "x"), (LineRole::Added, "y")],
        is_at_end: true,
        final_newline: None,
    };
    let expected = [
        Operation::Add { path: "new", content: "hi\n".into() },
        Operation::Delete { path: "old" },
        Operation::Update { path: "a", move_to: Some("b"), chunks: vec![chunk] },
    ];
    for spelling in [patch.replace('\n', "\r\n"), format!("apply_patch <<'EOF'\n{patch}\nEOF\n"), patch] {
        assert_eq!(parse(&spelling).unwrap(), expected);
    }
}

#[test]
fn anchors_line_numbers_and_line_endings_are_honoured() {
    for (name, before, body, after) in [
        (
            "stacked anchors",
            "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n",
            "@@ class B\n@@   def f():\n-    x\n+    y",
            "class A:\n  def f():\n    x\nclass B:\n  def f():\n    y\n",
        ),
        ("an added chunk at its anchor", "a\nb\n", "@@ a\n+new", "a\nnew\nb\n"),
        ("no last line break", "a\nb", "-a\n+A", "A\nb"),
        ("no last line break, at the last line", "a\nb", "-b\n+B\n+c", "a\nB\nc"),
        ("no last line break, after the last line", "a\r\nb", " b\n+c", "a\r\nb\r\nc"),
        ("no last line break, with the last line removed", "a\nb", "-b", "a"),
        ("git's marker adds a last line break", "a", "-a\n\\ No newline at end of file\n+a", "a\n"),
        ("git's marker removes one", "a\n", "-a\n+a\n\\ No newline at end of file", "a"),
        ("git's line numbers", "a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c", "a\nc\n"),
        ("git's line numbers, among like lines", "a\nx\nb\nx\n", "@@ -4,1 +4,1 @@ b\n-x\n+y", "a\nx\nb\ny\n"),
        ("mixed endings", "a\r\nb\nc\r\n", "-a\n-b\n+A\n+B\n c", "A\r\nB\nc\r\n"),
        ("a BOM", "\u{FEFF}a\n", "-a\n+b", "\u{FEFF}b\n"),
    ] {
        assert_eq!(update(before, body), Ok(after.to_owned()), "{name}");
    }
}

#[test]
fn context_that_matched_loosely_is_not_rewritten() {
    assert_eq!(update("\t“a”  \nb\n", " \"a\"\n-b\n+c"), Ok("\t“a”  \nc\n".to_owned()));
}

#[test]
fn a_failure_says_which_part_of_the_chunk_is_wrong() {
    for (body, reason) in [
        ("-a\nb", "malformed-patch"),
        ("@@ absent\n-a", "anchor-not-found"),
        ("-absent", "context-not-found"),
        ("-b\n@@\n-a", "context-not-found"),
    ] {
        assert_eq!(update("a\nb\n", body).unwrap_err().reason.as_deref(), Some(reason), "{body}");
    }
}
