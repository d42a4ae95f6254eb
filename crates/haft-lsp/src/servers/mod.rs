//! Which program serves which files.
//!
//! The user names servers in a [`ServerSet`], or leaves the choice to [`ServerDiscovery`], which looks for the
//! `well_known` ones. Both give a [`ServerConfig`]. Once a server runs, its [`ServerKind`] says how it behaves.

mod config;
mod discovery;
mod finder;
mod kind;
mod well_known;

pub use config::{ServerConfig, ServerSet};
pub use discovery::ServerDiscovery;
pub(crate) use finder::ServerFinder;
pub use kind::ServerKind;
pub(crate) use well_known::language_by_extension;
