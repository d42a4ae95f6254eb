use haft_base::text::{Document, Format};
use haft_base::{Cancel, ErrorCode, Limits, Result};

use crate::Target;
use crate::diff::LineDiff;
use crate::pieces::PieceTable;
use crate::placeholder;
use crate::replace::{Matcher, Replacement, ReplacementPlanner};

/// A name, the file before, the old text, the new text, and the file after.
type Case = (&'static str, &'static str, &'static str, &'static str, &'static str);

fn one<'a>(old: &'a str, new: &'a str) -> Replacement<'a> {
    Replacement { old, new, replaces_all: false }
}

/// The new file, and how each replacement was matched.
fn edit(file: &str, replacements: &[Replacement<'_>]) -> Result<(String, Vec<Matcher>)> {
    let document = Document::decode(file.as_bytes()).unwrap();
    let target = Target { real: "/f".into(), shown: "f".into() };
    let limits = Limits::default();
    let plan = ReplacementPlanner::new(document.text(), replacements, &target, &Matcher::ALL, &limits)
        .plan(&Cancel::default())?;
    let edited = String::from_utf8(document.apply(&plan.splices)?).unwrap();
    placeholder::ensure_none(&LineDiff::new(file, &edited), file)?;
    Ok((edited, plan.matchers))
}

#[track_caller]
fn assert_edits(matcher: Matcher, cases: &[Case]) {
    for &(name, before, old, new, after) in cases {
        assert_eq!(edit(before, &[one(old, new)]), Ok((after.to_owned(), vec![matcher])), "{name}");
    }
}

#[test]
fn each_line_keeps_its_own_ending() {
    assert_edits(
        Matcher::Exact,
        &[
            ("CRLF", "a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"),
            ("CRLF, sent as CRLF", "a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"),
            ("CRLF, from a line break", "a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n"),
            ("mixed, line for line", "a\r\nb\nc\r\nd\n", "a\nb\nc\n", "A\nB\nC\n", "A\r\nB\nC\r\nd\n"),
            ("mixed, with kept lines", "a\nb\r\nc\nd\r\n", "a\nb\nc", "a\nb1\nb2\nc", "a\nb1\r\nb2\r\nc\nd\r\n"),
            ("none at the end", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
            ("CR alone", "a\rb\rc", "a\nb", "x\ny\nz", "x\ry\rz\rc"),
            ("a CR inside a line", "a\rb\nc\n", "c", "c\nd", "a\rb\nc\nd\n"),
        ],
    );
}

#[test]
fn trailing_whitespace_is_ignored_and_kept() {
    assert_edits(
        Matcher::Whitespace,
        &[
            (
                "the file has it",
                "é  \nfoo  \nbar\t\nend \n",
                "foo\nbar",
                "foo\nnew\nbar",
                "é  \nfoo  \nnew\nbar\t\nend \n",
            ),
            ("on a changed line", "a  \nb\n", "a\nb", "A\nb", "A  \nb\n"),
            ("the model has it", "foo\nbar\nz\n", "foo \nbar  ", "x", "x\nz\n"),
            ("on a blank line", "a\n   \nb\n", "a\n\nb\n", "a\n\nc\n", "a\n   \nc\n"),
            ("no last line break", "a\nlast", "last\n", "one\ntwo\n", "a\none\ntwo"),
        ],
    );
}

#[test]
fn unicode_forms_and_punctuation_are_ignored_and_kept() {
    assert_edits(
        Matcher::Unicode,
        &[
            (
                "quotes and dashes",
                "漢 say “it’s” — twice\n",
                "say \"it's\" - twice",
                "say \"it's\" - thrice",
                "漢 say “it’s” — thrice\n",
            ),
            ("a no-break space", "a\u{A0}b = 1\n", "a b = 1", "// note\na b = 2", "// note\na\u{A0}b = 2\n"),
            ("NFD in the file", "cafe\u{301} one e\u{301}\n", "café one", "café two", "cafe\u{301} two e\u{301}\n"),
            ("NFD from the model", "café one\n", "cafe\u{301} one", "cafe\u{301} two", "café two\n"),
            (
                "Hangul in NFD",
                "\u{1112}\u{1161}\u{11AB}\u{1100}\u{1173}\u{11AF} one\n",
                "한글 one",
                "한글 two",
                "\u{1112}\u{1161}\u{11AB}\u{1100}\u{1173}\u{11AF} two\n",
            ),
            ("an ellipsis", "wait… now\n", "wait... now", "wait... later", "wait… later\n"),
            ("a quote that is changed", "x = “a”;\n", "x = \"a\";", "x = `a`;", "x = `a`;\n"),
            ("curly from the model", "x = \"a\";\n", "x = “a”;", "x = “b”;", "x = \"b\";\n"),
        ],
    );
}

#[test]
fn new_lines_get_the_indentation_of_the_file() {
    assert_edits(
        Matcher::Indentation,
        &[
            (
                "spaces for tabs",
                "f {\n\tif a {\n\t\tb\n\t}\n}\n",
                "    if a {\n        b\n    }",
                "    if a {\n        if c {\n            b\n        }\n    }",
                "f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n",
            ),
            (
                "two spaces for tabs",
                "f {\n\ta\n}\n",
                "  a\n}",
                "  if b {\n    a\n  }\n}",
                "f {\n\tif b {\n\t\ta\n\t}\n}\n",
            ),
            (
                "tabs for spaces",
                "def f():\n  if a:\n    b\n",
                "\tif a:\n\t\tb",
                "\tif a:\n\t\tfor c:\n\t\t\tb",
                "def f():\n  if a:\n    for c:\n      b\n",
            ),
            (
                "a block at the margin",
                "class A:\n    def f():\n        a\n",
                "def f():\n    a\n",
                "def f():\n    b\n\ndef g():\n    c\n",
                "class A:\n    def f():\n        b\n\n    def g():\n        c\n",
            ),
            (
                "a block too deep",
                "if a:\n    b\nz\n",
                "    if a:\n        b",
                "    if a:\n        c\n    d",
                "if a:\n    c\nd\nz\n",
            ),
            (
                "the first indentation left off",
                "f {\n\ta\n\tb\n}\n",
                "a\n    b",
                "a\n    b\n    c",
                "f {\n\ta\n\tb\n\tc\n}\n",
            ),
            (
                "from the middle of a line",
                "\tx = f(\n\t\ta,\n\t)\n",
                "f(\n        a,\n    )",
                "f(\n        a,\n        b,\n    )",
                "\tx = f(\n\t\ta,\n\t\tb,\n\t)\n",
            ),
            (
                "lines that are only indented further",
                "f {\n\ta\n\tb\n}\n",
                "    a\n    b",
                "        a\n        b",
                "f {\n\t\ta\n\t\tb\n}\n",
            ),
            (
                "a continuation line",
                "def f():\n\tif x:\n\t\ta()\n",
                "        a()",
                "        foo(1,\n          2)\n    b()",
                "def f():\n\tif x:\n\t\tfoo(1,\n\t\t  2)\n\tb()\n",
            ),
            (
                "a doc comment",
                "class A {\n\tf() {}\n}\n",
                "  f() {}",
                "  /**\n   * Doc\n   */\n  f() {\n    a();\n  }",
                "class A {\n\t/**\n\t * Doc\n\t */\n\tf() {\n\t\ta();\n\t}\n}\n",
            ),
            (
                "a string at the margin",
                "f {\n\ta()\n}\n",
                "    a()",
                "    a(`\nk:\n  v: 1\n`)\n    b()",
                "f {\n\ta(`\nk:\n  v: 1\n`)\n\tb()\n}\n",
            ),
            (
                "a heredoc",
                "f {\n\ta\n\tb\n}\n",
                "a\nb",
                "a\ncat <<EOF\nhi\nEOF\nb",
                "f {\n\ta\n\tcat <<EOF\nhi\nEOF\n\tb\n}\n",
            ),
            (
                "a docstring",
                "def f():\n\ta\n",
                "    a",
                "    \"\"\"Doc.\n    More.\n    \"\"\"\n    a",
                "def f():\n\t\"\"\"Doc.\n\tMore.\n\t\"\"\"\n\ta\n",
            ),
            ("a line put above", "f {\n\ta\n\tb\n}\n", "a\nb", "z\na\nb", "f {\n\tz\n\ta\n\tb\n}\n"),
            ("lines that are deleted", "f {\n\ta\n\tb\n\tc\n}\n", "a\nb\n", "", "f {\n\tc\n}\n"),
            (
                "CRLF and curly quotes too",
                "{\r\n\t“a” \r\n\tb\r\n}\r\n",
                "  \"a\"\n  b",
                "  \"a\"\n  c\n  d",
                "{\r\n\t“a” \r\n\tc\r\n\td\r\n}\r\n",
            ),
        ],
    );
}

#[test]
fn pasted_line_numbers_are_removed() {
    assert_edits(
        Matcher::LineNumbers,
        &[
            ("on both sides", "a\n\n\tc\n", "1\ta\n2\t\n3\t\tc", "1\ta\n2\t\n3\t\td\n4\t\te", "a\n\n\td\n\te\n"),
            (
                "with a line that is a number",
                "a = [\n1\n]\n",
                "1\ta = [\n2\t1",
                "1\ta = [\n2\t1\n2",
                "a = [\n1\n2\n]\n",
            ),
            ("on the old side", "a\nb\n", "2\tb", "c\n42", "a\nc\n42\n"),
        ],
    );
}

#[test]
fn text_that_means_something_else_is_no_match() {
    for (name, file, old) in [
        ("a word that goes on", "foobar\n", "foo "),
        ("a number that goes on", "def f():\n\tlimit = 100\n", "    limit = 10"),
        ("a number with a fraction", "\tlimit = 10.5\n", "    limit = 10"),
        ("a name that goes on", "\treturn user_id\n", "    return user"),
        ("a numbered line that goes on", "    timeout = 300\n", "1\t    timeout = 30"),
        ("a wrong id in a tab-separated file", "10\tapple\n20\tpear\n", "21\tpear\n"),
        ("a word that starts earlier", "xfoo\n", "  foo"),
        ("a letter without its accent", "café “x”\n", "\"x\" cafe"),
        ("half of an accented letter", "“x” café\n", "\"x\" cafe"),
        ("another nesting", "if a:\n    b\nc\n", "if a:\n  b\n  c"),
        ("numbers that are not consecutive", "a\nb\n", "1\ta\n5\tb"),
        ("nothing but blanks", "a\n\nb\n", "  \n "),
    ] {
        assert_eq!(edit(file, &[one(old, "x")]).map_err(|error| error.code), Err(ErrorCode::NoMatch), "{name}");
    }
}

#[test]
fn failures_of_one_code_have_different_reasons() {
    for (file, old, new, reason) in [
        ("a\n", "", "x", "empty-old-string"),
        ("a\nb\n", "a\r\nb", "a\nb", "identical-strings"),
        ("a\nb\nc\nd\n", "b\nc\nd", "// ... rest of the code", "placeholder"),
        ("aaa\n", "aa", "x", "several-exact-matches"),
        ("a \nb\na\t\nb\n", "a\nb", "x", "several-tolerant-matches"),
    ] {
        assert_eq!(edit(file, &[one(old, new)]).unwrap_err().reason.as_deref(), Some(reason));
    }
}

#[test]
fn a_tolerant_match_is_placed_rightly_after_thousands_of_folded_characters() {
    let file = |word: &str| format!("{0}“{word}” \n{0}", "  é “q”…  \n".repeat(3_000));
    assert_eq!(edit(&file("old"), &[one("\"old\"", "\"new\"")]), Ok((file("new"), vec![Matcher::Unicode])));
}

#[test]
fn many_edits_of_a_large_file_each_look_at_a_small_region() {
    let file: String = (0..5_000).map(|number| format!("let v{number} = {number};\n")).collect();
    let olds: Vec<_> = (0..20).map(|number| format!("let v{} =", number * 250)).collect();
    let replacements: Vec<_> = olds.iter().map(|old| one(old, "gone")).collect();
    let mut pieces = PieceTable::new(file.as_bytes(), Format::PLAIN, &replacements);
    for (index, old) in olds.iter().enumerate() {
        for region in pieces.regions_for(index).unwrap() {
            assert!(pieces.size_of(&region) < file.len() / 10);
            let edited = str::from_utf8(&pieces.bytes(&region)).unwrap().replace(old, "gone");
            pieces.replace(region, edited.into_bytes());
        }
    }
    let expected = olds.iter().fold(file.clone(), |text, old| text.replace(old, "gone"));
    assert_eq!(String::from_utf8(pieces.into_bytes()).unwrap(), expected);
}
