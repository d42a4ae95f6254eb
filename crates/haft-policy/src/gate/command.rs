//! One simple command, and the one way in which it is spelled.

use std::fmt;

use tree_sitter::Node;

#[derive(Default)]
pub struct Command {
    pub assignments: Vec<String>,
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
}

pub enum Word {
    /// Without its quotes and escapes.
    Literal(String),
    /// As it was written. The shell decides what it becomes.
    Expanded(String),
}

pub struct Redirection {
    /// With its descriptor, such as `2>`.
    pub operator: String,
    pub target: Word,
}

impl Word {
    pub fn of(node: Node<'_>, source: &str) -> Self {
        literal(node, source).map_or_else(|| Self::Expanded(source[node.byte_range()].into()), Self::Literal)
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Expanded(_) => None,
        }
    }
}

impl Redirection {
    pub fn writes_a_file(&self) -> bool {
        let target = self.target.literal();
        let is_descriptor = self.operator.ends_with('&') && target.is_some_and(|target| target.parse::<u8>().is_ok());
        self.operator.contains('>') && !is_descriptor && target != Some("/dev/null")
    }
}

fn literal(node: Node<'_>, source: &str) -> Option<String> {
    let text = &source[node.byte_range()];
    let has_no_parts = node.named_child_count() == 0;
    match node.kind() {
        "raw_string" => Some(text[1..text.len() - 1].into()),
        "string" if node.named_children(&mut node.walk()).all(|part| part.kind() == "string_content") => {
            Some(unescaped(text.strip_prefix('"')?.strip_suffix('"')?, |next| "$`\"\\".contains(next)))
        }
        "concatenation" if text == "{}" => Some(text.into()),
        "concatenation" | "command_name" => node.children(&mut node.walk()).map(|part| literal(part, source)).collect(),
        "word" | "number" | "variable_name" | "test_operator" if has_no_parts => {
            let may_expand = text.starts_with('~') || text.contains(['*', '?', '[', '{', '$']);
            (!may_expand || text == "{}").then(|| unescaped(text, |_| true))
        }
        _ => (!node.is_named() && text != "$").then(|| text.into()),
    }
}

fn unescaped(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let (mut plain, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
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
        let redirection = |Redirection { operator, target }: &Redirection| {
            format!("{operator}{}{target}", if operator.ends_with('&') { "" } else { " " })
        };
        let words = self.words.iter().map(Word::to_string);
        let parts: Vec<_> =
            self.assignments.iter().cloned().chain(words).chain(self.redirections.iter().map(redirection)).collect();
        formatter.write_str(&parts.join(" "))
    }
}
