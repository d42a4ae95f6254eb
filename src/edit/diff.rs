//! Differences between files, in the form that `git apply` takes.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use similar::{DiffOp, DiffTag, group_diff_ops};

use crate::fs::Content;
use crate::text::{Charset, Format, common_ends, count_newlines, line_ops, line_start, window};

const CONTEXT: usize = 3;
const EXCERPT_LINES: usize = 12;
const EXCERPT_LINE_CHARS: usize = 200;

/// Two texts compared line by line. Only the stretch that differs is split, so a small edit of a large file is cheap.
pub struct LineDiff<'a> {
    /// Lines before `old` and `new`, the same in both texts.
    skipped: usize,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    ops: Vec<DiffOp>,
}

/// Lines that were replaced, counted from 0.
pub struct Block<'a> {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub old_lines: &'a [&'a str],
    pub new_lines: &'a [&'a str],
}

impl<'a> LineDiff<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let (prefix, suffix) = common_ends(old, new);
        let start = line_start(old, prefix);
        let tail = &old[old.len() - suffix..];
        let tail = tail.find('\n').map_or("", |at| &tail[at + 1..]);
        let mut above: Vec<_> = old[..start].split_inclusive('\n').rev().take(CONTEXT).collect();
        above.reverse();
        let below: Vec<_> = tail.split_inclusive('\n').take(CONTEXT).collect();
        let [old_core, new_core] =
            [old, new].map(|text| text[start..text.len() - tail.len()].split_inclusive('\n').collect::<Vec<_>>());

        // Context stays out of the comparison, which could slide a change into it and leave a hunk with none.
        let (old_index, new_index) = (above.len() + old_core.len(), above.len() + new_core.len());
        let core = line_ops(&old_core, &new_core).into_iter().map(|op| op.as_tag_tuple());
        let mut ops = Vec::new();
        push(&mut ops, DiffTag::Equal, 0..above.len(), 0..above.len());
        core.for_each(|(tag, old, new)| push(&mut ops, tag, shifted(old, above.len()), shifted(new, above.len())));
        push(&mut ops, DiffTag::Equal, shifted(0..below.len(), old_index), shifted(0..below.len(), new_index));
        Self {
            skipped: count_newlines(&old.as_bytes()[..start]) - above.len(),
            old: [&above[..], &old_core, &below].concat(),
            new: [above, new_core, below].concat(),
            ops,
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.ops.iter().filter(|op| op.tag() != DiffTag::Equal).map(|op| Block {
            old: shifted(op.old_range(), self.skipped),
            new: shifted(op.new_range(), self.skipped),
            old_lines: &self.old[op.old_range()],
            new_lines: &self.new[op.new_range()],
        })
    }

    /// The first few changed lines of the new text with their neighbours, numbered, each after a line break.
    pub fn excerpt(&self) -> String {
        let around = self.ops.iter().filter(|op| op.tag() != DiffTag::Equal).map(DiffOp::new_range);
        let mut indexes: Vec<_> =
            around.flat_map(|lines| lines.start.saturating_sub(1)..self.new.len().min(lines.end + 1)).collect();
        indexes.dedup();
        let mut excerpt = String::new();
        for &index in indexes.iter().take(EXCERPT_LINES) {
            let line = self.new[index].trim_end_matches('\n');
            let focus = self.old.get(index).map_or(0, |old| common_ends(old, line).0);
            let _ = write!(excerpt, "\n{}\t{}", self.skipped + index + 1, window(line, focus, EXCERPT_LINE_CHARS));
        }
        if indexes.len() > EXCERPT_LINES { excerpt + "\n…" } else { excerpt }
    }

    /// Appends the `@@` hunks.
    pub fn write_hunks(&self, out: &mut String) {
        for group in group_diff_ops(self.ops.clone(), CONTEXT) {
            let (first, last) = (group[0], group[group.len() - 1]);
            let old = self.span(first.old_range().start..last.old_range().end);
            let new = self.span(first.new_range().start..last.new_range().end);
            let _ = writeln!(out, "@@ -{old} +{new} @@");
            for (tag, old, new) in group.iter().map(DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    write_lines(out, ' ', &self.old[old]);
                } else {
                    write_lines(out, '-', &self.old[old]);
                    write_lines(out, '+', &self.new[new]);
                }
            }
        }
    }

    fn span(&self, lines: Range<usize>) -> String {
        let before = self.skipped + lines.start;
        match lines.len() {
            0 => format!("{before},0"),
            1 => format!("{}", before + 1),
            length => format!("{},{length}", before + 1),
        }
    }
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// Appends a step, joining it to the last one if that is of the same kind.
fn push(ops: &mut Vec<DiffOp>, tag: DiffTag, old: Range<usize>, new: Range<usize>) {
    let (old_index, new_index) = ops.last().map_or((0, 0), |op| (op.old_range().end, op.new_range().end));
    match (ops.last_mut(), tag) {
        _ if old.is_empty() && new.is_empty() => {}
        (Some(DiffOp::Equal { len, .. }), DiffTag::Equal) => *len += old.len(),
        (_, DiffTag::Equal) => ops.push(DiffOp::Equal { old_index, new_index, len: old.len() }),
        (Some(DiffOp::Replace { old_len, new_len, .. }), _) => {
            (*old_len, *new_len) = (*old_len + old.len(), *new_len + new.len())
        }
        _ => ops.push(DiffOp::Replace { old_index, old_len: old.len(), new_index, new_len: new.len() }),
    }
}

fn write_lines(out: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        out.push(sign);
        out.push_str(line);
        if !line.ends_with('\n') {
            out.push_str("\n\\ No newline at end of file\n");
        }
    }
}

/// One side of a comparison. No content means no file.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub name: &'a str,
    pub content: Option<&'a Content>,
}

impl Side<'_> {
    /// UTF-8 stays as it is, BOM and all, so that the diff applies. `None` means binary.
    fn text(&self) -> Option<Cow<'_, str>> {
        let bytes = self.content.map_or(&[][..], Content::bytes);
        let Format { charset, bom, .. } = Format::detect(bytes)?;
        Some(charset.decode(if charset == Charset::Utf8 { bytes } else { &bytes[bom..] }))
    }

    fn git_mode(&self) -> Option<&'static str> {
        self.content.map(|content| match content {
            Content::Link { .. } => "120000",
            Content::File { mode: Some(mode), .. } if mode & 0o100 != 0 => "100755",
            Content::File { .. } => "100644",
        })
    }

    fn label(&self, prefix: &str) -> String {
        self.content.map_or("/dev/null".to_owned(), |_| quote(&format!("{prefix}{}", self.name)))
    }
}

/// Appends the diff of one file, with git's headers for creation, deletion, renaming and mode.
pub fn write_file_diff(out: &mut String, old: Side<'_>, new: Side<'_>) {
    let modes = (old.git_mode(), new.git_mode());
    if let (Some(old_mode), Some(new_mode)) = modes
        && old_mode[..2] != new_mode[..2]
    {
        // Git has no header for a link that becomes a file.
        write_file_diff(out, old, Side { content: None, ..old });
        return write_file_diff(out, Side { content: None, ..new }, new);
    }
    let _ = writeln!(out, "diff --git {} {}", quote(&format!("a/{}", old.name)), quote(&format!("b/{}", new.name)));
    let _ = match modes {
        (None, Some(mode)) => writeln!(out, "new file mode {mode}"),
        (Some(mode), None) => writeln!(out, "deleted file mode {mode}"),
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old}\nnew mode {new}"),
        _ => Ok(()),
    };
    if old.name != new.name {
        let _ = writeln!(out, "rename from {}\nrename to {}", quote(old.name), quote(new.name));
    }
    write_content_diff(out, old, new);
}

/// Appends the `---` and `+++` lines and the hunks, or nothing if the content is the same.
pub fn write_content_diff(out: &mut String, old: Side<'_>, new: Side<'_>) {
    let [old_bytes, new_bytes] = [old, new].map(|side| side.content.map_or(&[][..], Content::bytes));
    if old_bytes == new_bytes {
        return;
    }
    let (old_label, new_label) = (old.label("a/"), new.label("b/"));
    match (old.text(), new.text()) {
        (Some(old), Some(new)) if old != new => {
            // A tab marks the end of a name that holds a space.
            let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
            let _ = writeln!(out, "--- {old_label}{}\n+++ {new_label}{}", end(&old_label), end(&new_label));
            LineDiff::new(&old, &new).write_hunks(out);
        }
        _ => drop(writeln!(out, "Binary files {old_label} and {new_label} differ")),
    }
}

/// Git's quoting of a name.
fn quote(name: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    if !name.contains(is_special) {
        return name.to_owned();
    }
    let escape = |c: char| if is_special(c) { format!("\\{:03o}", u32::from(c)) } else { c.into() };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}
