//! Lays out Markdown. Breaks, spaces and opening marks wait for the next word, so that empty elements leave no trace.

use std::borrow::Cow;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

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
    /// What starts the next line. It is as long as `prefix`, and has the bullets of the items that begin there.
    lead: String,
    /// How much of `prefix` the last line had too, which is what a blank line after it gets.
    shared: usize,
    heading: &'static str,
    /// The opening and closing marks of the enclosing links and emphases, of which `opened` have been written.
    marks: Vec<(&'static str, Cow<'static, str>)>,
    opened: usize,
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

    pub fn gap(&mut self, gap: Gap) {
        // The first block of an item starts on the line of its bullet.
        if gap <= Gap::Space || self.lead == self.prefix {
            self.gap = self.gap.max(if self.layout == Layout::Line { gap.min(Gap::Space) } else { gap });
        }
    }

    /// Two line breaks in a row are how many pages end a paragraph.
    pub fn line_break(&mut self) {
        self.gap(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line });
    }

    /// Keeps the items of a list together, though each holds a paragraph.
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
            return self.gap(if words.is_empty() { Gap::None } else { Gap::Space });
        }
        if self.begin() && starts_like_a_block(words) {
            self.out.push('\\');
        }
        push_collapsed(&mut self.out, words);
        if text.ends_with(|c: char| c.is_ascii_whitespace()) {
            self.gap = Gap::Space;
        }
    }

    /// Markdown that is written as it is.
    pub fn markup(&mut self, parts: &[&str]) {
        self.begin();
        parts.iter().for_each(|part| self.out.push_str(part));
    }

    /// A block of finished lines, which no link or emphasis around it may mark.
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

    /// Marks the next line as a heading; `""` takes that back.
    pub fn heading(&mut self, marker: &'static str) {
        self.heading = marker;
    }

    pub fn is_marked(&self, opening: &str) -> bool {
        self.marks.iter().any(|(known, _)| *known == opening)
    }

    pub fn open(&mut self, opening: &'static str, closing: Cow<'static, str>) {
        self.marks.push((opening, closing));
    }

    pub fn close(&mut self) {
        self.close_marks(self.marks.len() - 1);
        self.marks.pop();
    }

    /// Starts the next line with `marker`. Later ones repeat a quote's marker, and line up with any other.
    pub fn indent(&mut self, marker: &str) {
        self.lead.push_str(marker);
        self.prefix.extend(marker.chars().map(|c| if c == '>' { c } else { ' ' }));
    }

    pub fn outdent(&mut self, marker: &str) {
        let length = self.prefix.len() - marker.len();
        self.prefix.truncate(length);
        self.lead.truncate(length);
        self.shared = self.shared.min(length);
    }

    fn close_marks(&mut self, kept: usize) {
        while self.opened > kept {
            self.opened -= 1;
            self.out.push_str(&self.marks[self.opened].1);
        }
    }

    /// Writes all that has waited, and tells whether what comes now starts a line.
    fn begin(&mut self) -> bool {
        let gap = std::mem::take(&mut self.gap);
        let is_new_line = gap >= Gap::Line || self.out.is_empty();
        if is_new_line {
            self.start_line(gap);
        } else if gap == Gap::Space {
            self.out.push(' ');
        }
        let is_bare = self.marks.is_empty() && self.layout == Layout::Blocks;
        self.marks[self.opened..].iter().for_each(|(opening, _)| self.out.push_str(opening));
        self.opened = self.marks.len();
        is_new_line && is_bare
    }

    fn start_line(&mut self, gap: Gap) {
        self.close_marks(0);
        match (self.layout, gap) {
            _ if self.out.is_empty() => {}
            (Layout::Cell, _) => self.out.push_str("<br>"),
            (_, Gap::Paragraph) => self.out.extend(["\n", self.prefix[..self.shared].trim_end(), "\n"]),
            _ => self.out.push('\n'),
        }
        self.out.extend([&*self.lead, std::mem::take(&mut self.heading)]);
        self.lead.clone_from(&self.prefix);
        self.shared = self.prefix.len();
    }
}

/// The reader is a model that may copy names, so text is escaped only where it would pass for a heading or a fence.
fn starts_like_a_block(text: &str) -> bool {
    let is_heading = text.starts_with('#') && text.trim_start_matches('#').starts_with(' ');
    is_heading || text.starts_with("```") || text.starts_with("~~~")
}

pub fn collapse(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    push_collapsed(&mut out, text.trim_ascii());
    out
}

/// No-break spaces become plain ones, and soft hyphens go: either would spoil a name that is copied.
fn push_collapsed(out: &mut String, text: &str) {
    let bytes = text.as_bytes();
    let (mut copied, mut at) = (0, 0);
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
