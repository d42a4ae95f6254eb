//! Haft: the tools of a TypeScript agent.
//!
//! Imports point one way: `node` → `cli` → `mcp`, `remote` → `tools` → `tool` → `workspace` → the engines → `fs`, `text` → `base`.
//! docs/architecture.md follows one call through them.

pub mod agents;
pub mod base;
pub mod cli;
pub mod compaction;
pub mod edit;
pub mod fs;
pub mod gate;
pub mod lsp;
pub mod mcp;
pub mod media;
pub mod naming;
pub mod network;
mod node;
pub mod ranking;
pub mod remote;
pub mod search;
pub mod shell;
pub mod store;
pub mod text;
pub mod tool;
pub mod tools;
pub mod validation;
pub mod web;
pub mod workspace;

#[cfg(test)]
mod testing;
