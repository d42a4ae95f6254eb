//! The Codex patch format: [`parse`] reads a patch, and [`locate`] finds where its chunks go in a file.

mod locate;
mod parse;
mod view;

pub use locate::{PatchPlan, RepeatedChunk, locate};
pub use parse::parse;

/// The format in Lark, for a provider that holds a model to it. The parser also forgives some slips.
pub const GRAMMAR: &str = include_str!("grammar.lark");

/// What a patch does to one file. Paths are as the patch spells them, and have not passed the policy.
#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    /// `*** Add File:`
    Add {
        /// The file to create or overwrite.
        path: &'a str,
        /// Its whole text.
        content: String,
    },
    /// `*** Delete File:`
    Delete {
        /// The file to delete.
        path: &'a str,
    },
    /// `*** Update File:`
    Update {
        /// The file to change.
        path: &'a str,
        /// Its new path, after `*** Move to:`.
        move_to: Option<&'a str>,
        /// The changes, in the file's order. Only a move may have none.
        chunks: Vec<Chunk<'a>>,
    },
}

/// One run of changed lines, with the context around it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// The lines after `@@`, each to be found below the one before.
    pub anchors: Vec<&'a str>,
    /// The lines, without their first character.
    pub lines: Vec<(LineRole, &'a str)>,
    /// The chunk must end at the file's last line.
    pub is_at_end: bool,
    /// What `\ No newline at end of file` asks for.
    pub final_newline: Option<FinalNewline>,
}

/// What a line of a chunk does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineRole {
    /// It starts with a space: the file has it, and keeps it.
    Context,
    /// It starts with `-`.
    Removed,
    /// It starts with `+`.
    Added,
}

/// Whether the patched file ends with a line break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalNewline {
    /// The marker followed a removed line, so only the old file lacked one.
    Present,
    /// The marker followed a line that the new file has.
    Absent,
}
