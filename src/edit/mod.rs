//! Changes to files.
//!
//! [`replace`] works out what to change in a text, a [`Transaction`] makes changes to any number of files all or
//! nothing, and [`diff`] says what changed. `workspace::Pipeline` puts the policy and the read state around them.

pub mod diff;
pub mod replace;
mod summary;
mod target;
mod transaction;

pub use summary::{Action, Summary};
pub use target::Target;
pub use transaction::{FileChange, Transaction};
