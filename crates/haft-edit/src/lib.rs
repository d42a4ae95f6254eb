//! Changes to files.
//!
//! [`replace`] and [`patch`] work out what to change in a text, a [`Transaction`] makes changes to any number of files
//! all or nothing, also after a kill ([`record`]), and [`diff`] says what changed. `workspace::Pipeline` puts the policy
//! and the read state around them.

pub mod diff;
mod fold;
mod indent;
mod landing;
mod last_line;
mod literal_lines;
mod nearest;
mod occurrences;
pub mod patch;
pub mod pieces;
pub mod placeholder;
pub mod record;
pub mod replace;
mod seams;
mod summary;
mod target;
mod tolerant;
mod transaction;

use last_line::{terminated, within_unterminated};
pub use summary::{Action, Summary};
pub use target::Target;
pub use transaction::{COPIES_OF_CONTENT, FileChange, Transaction};
