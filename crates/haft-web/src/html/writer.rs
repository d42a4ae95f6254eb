//! Writes Markdown. Breaks, spaces and opening marks are held back until the next word, so an empty element writes
//! nothing.

use std::borrow::Cow;

/// The white space before the next word. If several are requested, the largest is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

/// Whether the output may have several lines.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Blocks,
    /// One line, as in a heading.
    Line,
    /// One line, with `<br>` for a break.
    Cell,
}

#[derive(Default)]
pub struct Writer {
    out: String,
    pub layout: Layout,
    gap: Gap,
    /// What starts each line: the indentation of lists and the marks of quotes.
    prefix: String,
    /// The prefix of the next line only. It is as long as `prefix`, and has the bullets of the items that begin there.
    next_prefix: String,
    /// How many bytes of `prefix` the last line had too. A blank line after it starts with only those.
    shared_prefix_len: usize,
    /// The `#` marks to write at the start of the next line.
    heading: &'static str,
    /// The enclosing links and emphases, outermost first.
    marks: Vec<Mark>,
    /// How many of `marks` have had their opening written.
    opened_marks: usize,
}

/// The Markdown around a link or an emphasis.
struct Mark {
    opening: &'static str,
    closing: Cow<'static, str>,
}

impl Writer {
    pub fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.out.len()
    }

    pub fn finish(self) -> String {
        self.out
    }

    /// Asks for at least this much white space before the next word.
    pub fn gap(&mut self, gap: Gap) {
        // The first block of an item starts on the line of its bullet.
        if gap <= Gap::Space || self.next_prefix == self.prefix {
            self.gap = self.gap.max(if self.layout == Layout::Line { gap.min(Gap::Space) } else { gap });
        }
    }

    /// Two line breaks in a row are how many pages end a paragraph.
    pub fn line_break(&mut self) {
        self.gap(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line });
    }

    /// Reduces a pending blank line to a line break, so that the items of a list stay together.
    pub fn tighten(&mut self) {
        self.gap = self.gap.min(Gap::Line);
    }

    /// Running text, in which any run of white space is one space.
    pub fn text(&mut self, text: &str) {
        let words = text.trim_ascii();
        if text.starts_with(|c: char| c.is_ascii_whitespace()) {
            self.gap(Gap::Space);
        }
        if words.chars().all(|c| c == '\u{A0}') {
            self.gap(if words.is_empty() { Gap::None } else { Gap::Space });
            return;
        }
        if self.flush_pending() && starts_like_a_block(words) {
            self.out.push('\\');
        }
        push_collapsed(&mut self.out, words);
        if text.ends_with(|c: char| c.is_ascii_whitespace()) {
            self.gap = Gap::Space;
        }
    }

    /// Markdown that is written as it is.
    pub fn markup(&mut self, parts: &[&str]) {
        self.flush_pending();
        for part in parts {
            self.out.push_str(part);
        }
    }

    /// Writes a block of finished lines, outside any link or emphasis. Stops once the output is over `max_len` bytes.
    pub fn lines<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>, max_len: usize) {
        self.gap(Gap::Paragraph);
        self.close_marks(0);
        let marks = std::mem::take(&mut self.marks);
        for line in lines {
            self.markup(&[line]);
            self.gap(Gap::Line);
            if self.len() > max_len {
                break;
            }
        }
        self.marks = marks;
        self.gap(Gap::Paragraph);
    }

    /// Makes the next line a heading. An empty `marker` cancels that.
    pub fn heading(&mut self, marker: &'static str) {
        self.heading = marker;
    }

    pub fn is_marked(&self, opening: &str) -> bool {
        self.marks.iter().any(|mark| mark.opening == opening)
    }

    pub fn open(&mut self, opening: &'static str, closing: Cow<'static, str>) {
        self.marks.push(Mark { opening, closing });
    }

    pub fn close(&mut self) {
        self.close_marks(self.marks.len() - 1);
        self.marks.pop();
    }

    /// Starts the next line with `marker`. Later lines repeat a quote's `>`, and have spaces in place of a bullet.
    pub fn indent(&mut self, marker: &str) {
        self.next_prefix.push_str(marker);
        self.prefix.extend(marker.chars().map(|c| if c == '>' { c } else { ' ' }));
    }

    pub fn outdent(&mut self, marker: &str) {
        let length = self.prefix.len() - marker.len();
        self.prefix.truncate(length);
        self.next_prefix.truncate(length);
        self.shared_prefix_len = self.shared_prefix_len.min(length);
    }

    fn close_marks(&mut self, kept: usize) {
        while self.opened_marks > kept {
            self.opened_marks -= 1;
            self.out.push_str(&self.marks[self.opened_marks].closing);
        }
    }

    /// Writes the pending gap and opening marks. Returns whether the next text starts a line, outside any mark.
    fn flush_pending(&mut self) -> bool {
        let gap = std::mem::take(&mut self.gap);
        let is_new_line = gap >= Gap::Line || self.out.is_empty();
        if is_new_line {
            self.start_line(gap);
        } else if gap == Gap::Space {
            self.out.push(' ');
        }
        let is_bare = self.marks.is_empty() && self.layout == Layout::Blocks;
        for mark in &self.marks[self.opened_marks..] {
            self.out.push_str(mark.opening);
        }
        self.opened_marks = self.marks.len();
        is_new_line && is_bare
    }

    fn start_line(&mut self, gap: Gap) {
        self.close_marks(0);
        match (self.layout, gap) {
            _ if self.out.is_empty() => {}
            (Layout::Cell, _) => self.out.push_str("<br>"),
            (_, Gap::Paragraph) => self.out.extend(["\n", self.prefix[..self.shared_prefix_len].trim_end(), "\n"]),
            _ => self.out.push('\n'),
        }
        self.out.extend([&*self.next_prefix, std::mem::take(&mut self.heading)]);
        self.next_prefix.clone_from(&self.prefix);
        self.shared_prefix_len = self.prefix.len();
    }
}

/// The reader is a model that may copy names, so text is escaped only where it would pass for a heading or a fence.
fn starts_like_a_block(text: &str) -> bool {
    let is_heading = text.starts_with('#') && text.trim_start_matches('#').starts_with(' ');
    is_heading || text.starts_with("```") || text.starts_with("~~~")
}

/// Trims the text, and turns each run of white space into one space.
pub fn collapse_white_space(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    push_collapsed(&mut out, text.trim_ascii());
    out
}

/// Also turns no-break spaces into plain ones and drops soft hyphens. Either would spoil a name that the model copies.
fn push_collapsed(out: &mut String, text: &str) {
    let bytes = text.as_bytes();
    let mut copied = 0;
    let mut at = 0;
    while at < bytes.len() {
        let (length, replacement) = match bytes[at..] {
            [b' ', next, ..] if next > b' ' => (0, ""),
            [b' ' | b'\t' | b'\n' | b'\r' | b'\x0C', ..] => {
                (bytes.len() - at - bytes[at..].trim_ascii_start().len(), " ")
            }
            [0xC2, 0xA0, ..] => (2, " "),
            [0xC2, 0xAD, ..] => (2, ""),
            _ => (0, ""),
        };
        if length > 0 {
            out.extend([&text[copied..at], replacement]);
            copied = at + length;
        }
        at += length.max(1);
    }
    out.push_str(&text[copied..]);
}
