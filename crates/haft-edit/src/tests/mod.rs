//! Tests of the engine, through its public items.

mod diffs;
mod patches;
mod replacements;
mod transactions;
