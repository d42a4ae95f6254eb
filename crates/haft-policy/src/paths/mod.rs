//! Which paths may be read and changed.
//!
//! A program writes its rules as [`PathOptions`]. A [`PathRuleSet`] parses them once, for the life of a workspace. For
//! each call it gives a [`PathPolicy`], in which every rule is absolute and its links are resolved.
//!
//! A deny rule always wins over an allow rule.

mod home;
mod parse;
mod policy;
mod rule_set;
#[cfg(test)]
mod tests;

pub use home::{expand_home, expand_home_with};
pub use policy::{PathPolicy, any_covers};
pub use rule_set::{FileLocation, PathOptions, PathRuleSet};
