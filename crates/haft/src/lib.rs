//! The tools of an agent, as a Rust library.

pub mod agents;
pub mod naming;
pub mod tool;
pub mod tools;
pub mod workspace;
