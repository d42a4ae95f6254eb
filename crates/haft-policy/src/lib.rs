//! Haft's rules for paths, the network and commands.
//!
//! This crate only decides. The code that opens a file, connects to a host or runs a command asks it first. The modules
//! do not depend on each other: [`network`] says which hosts and addresses may be reached, and [`gate`] says whether a
//! call may run, must wait for approval, or is denied.

pub mod gate;
pub mod network;
pub mod paths;
