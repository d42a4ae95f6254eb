//! Haft: the tools of a TypeScript agent.
//!
//! docs/architecture.md lists the modules in the one direction that imports point, and follows a call through them.

// Outside Node nothing calls the exports, from which all else is reached.
#![cfg_attr(test, allow(dead_code))]

mod agents;
mod base;
mod cli;
mod compaction;
mod edit;
mod fs;
mod gate;
mod lsp;
mod mcp;
mod media;
mod naming;
mod network;
mod node;
mod ranking;
mod remote;
mod search;
mod shell;
mod store;
mod text;
mod tool;
mod tools;
mod validation;
mod web;
mod workspace;

#[cfg(test)]
mod testing;
