//! Looks for errors in many files.
//!
//! After a change, `changes` reports the errors that the change has introduced: `scope` chooses the files to look at,
//! `compare` tells new errors from old ones, and `report` words the result. On request, `whole_project` checks every
//! file. Both go through their files with a `batch` check, which stops in time and records what it left out.

mod batch;
mod changes;
mod compare;
mod dependents;
mod report;
mod scope;
mod whole_project;

pub use batch::{FileDiagnostics, UncheckedFiles, UncheckedReason};
pub use whole_project::{Coverage, MAX_PROJECT_FILES};
