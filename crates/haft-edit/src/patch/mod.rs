//! The Codex patch format: [`parse`] reads a patch, and [`locate`] finds where its chunks go in a file.

mod locate;
mod parse;
mod view;

pub use locate::{Repeated, locate};
pub use parse::parse;

/// The format in Lark, for a provider that holds a model to it. The parser also forgives some slips.
pub const GRAMMAR: &str = include_str!("grammar.lark");

#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    Add { path: &'a str, content: String },
    Delete { path: &'a str },
    Update { path: &'a str, move_to: Option<&'a str>, chunks: Vec<Chunk<'a>> },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// The lines after `@@`, each to be found below the one before.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<(Role, &'a str)>,
    /// The chunk must end at the file's last line.
    pub is_at_end: bool,
    /// What `\ No newline at end of file` asks for.
    pub final_newline: Option<FinalNewline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Context,
    Removed,
    Added,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalNewline {
    Present,
    Absent,
}
