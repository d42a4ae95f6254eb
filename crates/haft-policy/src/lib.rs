//! Haft's rules for paths, the network and commands.

pub mod gate;
pub mod network;
pub mod paths;
