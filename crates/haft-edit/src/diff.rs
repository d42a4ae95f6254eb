//! Differences between files, in the form that `git apply` takes.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use haft_base::text::{
    Charset, Difference, Format, common_ends, count_newlines, excerpt_around, line_differences, line_end, line_start,
};
use haft_fs::Content;

const CONTEXT_LINES: usize = 3;
const EXCERPT_LINES: usize = 12;
const EXCERPT_LINE_CHARS: usize = 200;
/// The most removed and added lines that the diff of one file shows. More would take many times the file in memory.
const MAX_DIFF_LINES: usize = 4_000_000;

/// Two texts compared line by line. Only the stretch that differs is split, so a small edit of a large file is cheap.
pub struct LineDiff<'a> {
    old: &'a str,
    new: &'a str,
    differences: Vec<Difference>,
}

/// Consecutive lines that were replaced.
pub struct ChangedBlock<'a> {
    /// The replaced lines of the old text, counted from 0. It is empty for an insertion.
    pub old: Range<usize>,
    /// The lines of the new text that replace them. It is empty for a deletion.
    pub new: Range<usize>,
    /// The text of the old lines.
    pub old_text: &'a str,
    /// The text of the new lines.
    pub new_text: &'a str,
    bytes: &'a Difference,
}

impl<'a> LineDiff<'a> {
    /// Compares the texts. After about a second it settles for larger blocks than are needed.
    pub fn new(old: &'a str, new: &'a str) -> Self {
        Self { old, new, differences: line_differences(old, new) }
    }

    /// The changed blocks, in order. At least one common line lies between two of them.
    pub fn blocks(&self) -> impl Iterator<Item = ChangedBlock<'_>> + Clone {
        let mut old_line = 0;
        let mut new_line = 0;
        let mut counted_up_to = 0;
        self.differences.iter().map(move |bytes| {
            let common = line_count(&self.old[counted_up_to..bytes.old.start]);
            let (old_text, new_text) = (&self.old[bytes.old.clone()], &self.new[bytes.new.clone()]);
            let old = old_line + common..old_line + common + line_count(old_text);
            let new = new_line + common..new_line + common + line_count(new_text);
            old_line = old.end;
            new_line = new.end;
            counted_up_to = bytes.old.end;
            ChangedBlock { old, new, old_text, new_text, bytes }
        })
    }

    /// The first few changed lines of the new text with their neighbours, numbered, each after a line break.
    pub fn excerpt(&self) -> String {
        let mut excerpt = String::new();
        let mut shown = 0;
        let mut next_index = 0;
        for block in self.blocks() {
            let around = lines_above(self.new, block.bytes.new.start, 1)..lines_below(self.new, block.bytes.new.end, 1);
            let mut old_lines = block.old_text.split('\n');
            for (line, index) in self.new[around].split_terminator('\n').zip(block.new.start.saturating_sub(1)..) {
                let old_line = if block.new.contains(&index) { old_lines.next() } else { None };
                if index < next_index {
                    continue;
                }
                if shown == EXCERPT_LINES {
                    return excerpt + "\n…";
                }
                let focus = old_line.map_or(0, |old| common_ends(old, line).0);
                let _ = write!(excerpt, "\n{}\t{}", index + 1, excerpt_around(line, focus, EXCERPT_LINE_CHARS));
                shown += 1;
                next_index = index + 1;
            }
        }
        excerpt
    }

    fn changed_lines(&self) -> usize {
        self.blocks().map(|block| block.old.len() + block.new.len()).sum()
    }

    /// Appends the `@@` hunks.
    fn write_hunks(&self, out: &mut String) {
        let mut blocks = self.blocks().peekable();
        while let Some(first) = blocks.next() {
            let mut hunk = vec![first];
            while let Some(next) =
                blocks.next_if(|next| next.old.start - hunk[hunk.len() - 1].old.end <= 2 * CONTEXT_LINES)
            {
                hunk.push(next);
            }
            self.write_hunk(out, &hunk);
        }
    }

    fn write_hunk(&self, out: &mut String, blocks: &[ChangedBlock<'_>]) {
        let (first, last) = (&blocks[0], &blocks[blocks.len() - 1]);
        let mut copied = lines_above(self.old, first.bytes.old.start, CONTEXT_LINES);
        let end = lines_below(self.old, last.bytes.old.end, CONTEXT_LINES);
        let above = line_count(&self.old[copied..first.bytes.old.start]);
        let below = line_count(&self.old[last.bytes.old.end..end]);
        let old = hunk_range(first.old.start - above..last.old.end + below);
        let new = hunk_range(first.new.start - above..last.new.end + below);
        let _ = writeln!(out, "@@ -{old} +{new} @@");
        for block in blocks {
            write_lines(out, ' ', &self.old[copied..block.bytes.old.start]);
            write_lines(out, '-', block.old_text);
            write_lines(out, '+', block.new_text);
            copied = block.bytes.old.end;
        }
        write_lines(out, ' ', &self.old[copied..end]);
    }
}

fn line_count(text: &str) -> usize {
    count_newlines(text.as_bytes()) + usize::from(!text.is_empty() && !text.ends_with('\n'))
}

/// The offset that is `count` lines above the start of a line, or 0.
fn lines_above(text: &str, offset: usize, count: usize) -> usize {
    (0..count).fold(offset, |offset, _| line_start(text, offset.saturating_sub(1)))
}

/// The offset that is `count` lines below the start of a line, or the end of the text.
fn lines_below(text: &str, offset: usize, count: usize) -> usize {
    (0..count).fold(offset, |offset, _| text.len().min(line_end(text, offset) + 1))
}

fn hunk_range(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        length => format!("{},{length}", lines.start + 1),
    }
}

fn write_lines(out: &mut String, sign: char, text: &str) {
    for line in text.split_inclusive('\n') {
        out.push(sign);
        out.push_str(line);
        if !line.ends_with('\n') {
            out.push_str("\n\\ No newline at end of file\n");
        }
    }
}

/// One side of a comparison of files.
#[derive(Clone, Copy)]
pub struct DiffSide<'a> {
    /// The path to show after `a/` or `b/`.
    pub name: &'a str,
    /// `None` means that there is no file.
    pub content: Option<&'a Content>,
}

impl DiffSide<'_> {
    fn bytes(&self) -> &[u8] {
        self.content.map_or(&[], Content::bytes)
    }
    /// UTF-8 stays as it is, BOM and all, so that the diff applies. `None` means binary.
    fn text(&self) -> Option<Cow<'_, str>> {
        let bytes = self.bytes();
        let Format { charset, bom_length: bom, .. } = Format::detect(bytes)?;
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
        self.content.map_or("/dev/null".to_owned(), |_| git_quote(&format!("{prefix}{}", self.name)))
    }
}

/// Appends the diff of one file, with git's headers for creation, deletion, renaming and mode.
pub(crate) fn write_file_diff(out: &mut String, old: DiffSide<'_>, new: DiffSide<'_>) {
    let modes = (old.git_mode(), new.git_mode());
    if let (Some(old_mode), Some(new_mode)) = modes
        && old_mode[..2] != new_mode[..2]
    {
        // Git has no header for a link that becomes a file.
        write_file_diff(out, old, DiffSide { content: None, ..old });
        return write_file_diff(out, DiffSide { content: None, ..new }, new);
    }
    let _ =
        writeln!(out, "diff --git {} {}", git_quote(&format!("a/{}", old.name)), git_quote(&format!("b/{}", new.name)));
    let _ = match modes {
        (None, Some(mode)) => writeln!(out, "new file mode {mode}"),
        (Some(mode), None) => writeln!(out, "deleted file mode {mode}"),
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old}\nnew mode {new}"),
        _ => Ok(()),
    };
    if old.name != new.name {
        let _ = writeln!(out, "rename from {}\nrename to {}", git_quote(old.name), git_quote(new.name));
    }
    write_content_diff(out, old, new);
}

/// Appends the `---` and `+++` lines and the hunks, or nothing if the content is the same.
pub fn write_content_diff(out: &mut String, old: DiffSide<'_>, new: DiffSide<'_>) {
    if old.bytes() == new.bytes() {
        return;
    }
    let (old_label, new_label) = (old.label("a/"), new.label("b/"));
    match (old.text(), new.text()) {
        (Some(old), Some(new)) if old != new => {
            let change = LineDiff::new(&old, &new);
            if change.changed_lines() > MAX_DIFF_LINES {
                tracing::debug!(file = new_label, "the diff has too many lines to be shown");
                // Git reads this line as it does that for binary files, and refuses to apply the diff.
                let _ = writeln!(out, "Files {old_label} and {new_label} differ");
                return;
            }
            // A tab marks the end of a name that holds a space.
            let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
            let _ = writeln!(out, "--- {old_label}{}\n+++ {new_label}{}", end(&old_label), end(&new_label));
            change.write_hunks(out);
        }
        _ => {
            let _ = writeln!(out, "Binary files {old_label} and {new_label} differ");
        }
    }
}

/// Git's quoting of a name.
fn git_quote(name: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    if !name.contains(is_special) {
        return name.to_owned();
    }
    let escape = |c: char| if is_special(c) { format!("\\{:03o}", u32::from(c)) } else { c.into() };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}
