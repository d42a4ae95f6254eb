//! One simple command of a script, and its canonical spelling.

use std::fmt;

use tree_sitter::Node;

/// A simple command, such as `A=1 sort -r > out`. `Display` gives its canonical spelling.
#[derive(Default)]
pub(super) struct Command {
    /// The `NAME=value` texts before the program, as they were written.
    pub assignments: Vec<String>,
    /// The program and its arguments.
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
}

pub(super) enum Word {
    /// A word whose value is known. It is stored without its quotes and escapes.
    Literal(String),
    /// A word such as `$x` or `*.ts`, whose value the shell decides. It is stored as it was written.
    Expanded(String),
}

pub(super) struct Redirection {
    /// The operator with its file descriptor, such as `2>`.
    pub operator: String,
    pub target: Word,
}

impl Command {
    /// The first word, unless there is none or the shell would expand it.
    pub fn program(&self) -> Option<&str> {
        self.words.first().and_then(Word::literal)
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.assignments.is_empty() && self.redirections.is_empty()
    }
}

impl Word {
    /// Reads the word that `node` covers in `source`.
    pub fn from_node(node: Node<'_>, source: &str) -> Self {
        literal_text(node, source).map_or_else(|| Self::Expanded(source[node.byte_range()].into()), Self::Literal)
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Expanded(_) => None,
        }
    }
}

impl Redirection {
    /// True for `> out`. False for `< in`, `2>&1` and `> /dev/null`.
    pub fn writes_a_file(&self) -> bool {
        let target = self.target.literal();
        let is_descriptor = self.operator.ends_with('&') && target.is_some_and(|target| target.parse::<u8>().is_ok());
        self.operator.contains('>') && !is_descriptor && target != Some("/dev/null")
    }
}

/// The value of a word, or `None` if the shell would expand it.
fn literal_text(node: Node<'_>, source: &str) -> Option<String> {
    let text = &source[node.byte_range()];
    let has_no_parts = node.named_child_count() == 0;
    match node.kind() {
        "raw_string" => Some(text[1..text.len() - 1].into()),
        "string" if node.named_children(&mut node.walk()).all(|part| part.kind() == "string_content") => {
            Some(unescape(text.strip_prefix('"')?.strip_suffix('"')?, |next| "$`\"\\".contains(next)))
        }
        "concatenation" if text == "{}" => Some(text.into()),
        "concatenation" | "command_name" => {
            node.children(&mut node.walk()).map(|part| literal_text(part, source)).collect()
        }
        "word" | "number" | "variable_name" | "test_operator" if has_no_parts => {
            let may_expand = text.starts_with('~') || text.contains(['*', '?', '[', '{', '$']);
            (!may_expand || text == "{}").then(|| unescape(text, |_| true))
        }
        _ => (!node.is_named() && text != "$").then(|| text.into()),
    }
}

/// Removes line continuations, and the backslash before each character that `is_escapable`.
fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            None => plain.push(character),
            Some('\n') => {}
            Some(next) if is_escapable(next) => plain.push(next),
            Some(next) => plain.extend([character, next]),
        }
    }
    plain
}

impl fmt::Display for Word {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |character: char| character.is_alphanumeric() || "_-+=@%:,./^!".contains(character);
        match self {
            Self::Literal(text) if matches!(&**text, "[" | "]" | "{}") => formatter.write_str(text),
            Self::Literal(text) if text.is_empty() || !text.chars().all(is_plain) => {
                write!(formatter, "'{}'", text.replace('\'', r"'\''"))
            }
            Self::Literal(text) | Self::Expanded(text) => formatter.write_str(text),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.assignments.clone();
        parts.extend(self.words.iter().map(Word::to_string));
        parts.extend(self.redirections.iter().map(Redirection::to_string));
        formatter.write_str(&parts.join(" "))
    }
}

impl fmt::Display for Redirection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.operator.ends_with('&') { "" } else { " " };
        write!(formatter, "{}{separator}{}", self.operator, self.target)
    }
}
