//! The engine that changes files. It knows nothing of workspaces, tools or the policy.
//!
//! A change has three steps. [`replace`] (for `edit`) or [`patch`] (for `apply_patch`) works out splices of a file's
//! text, which `haft_base::text::Document` turns into bytes. A [`Transaction`] locks any number of files and writes all
//! the new bytes or none; after a kill, [`recovery`] takes back what was left unfinished. Then [`ChangeSummary`] and
//! [`diff`] say what changed.
//!
//! [`pieces`] makes many edits of one large file fast, and [`placeholder`] refuses a change that would replace code
//! with a note such as "the rest is unchanged".

mod closest_lines;
mod commit;
pub mod diff;
mod fold;
mod indent;
mod last_line;
mod line_numbers;
mod literal_lines;
mod occurrences;
mod offset_map;
pub mod patch;
pub mod pieces;
pub mod placeholder;
pub mod record;
pub mod recovery;
pub mod replace;
mod summary;
mod target;
#[cfg(test)]
mod tests;
mod tolerant;
mod transaction;

pub use commit::CommitReport;
use last_line::{fit_to_missing_final_newline, with_final_newline};
pub use summary::{ChangeSummary, ChangedFile, FileAction};
pub use target::Target;
pub use transaction::{COPIES_OF_CONTENT, FileChange, Transaction};
