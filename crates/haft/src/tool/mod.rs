//! What all tools share.
//!
//! A tool implements [`Tool`]. [`Entry`] erases its types for the registry, and configures it into a [`Configured`],
//! whose calls all take the one road in `run`: repair the input, wait for the turn, run, check the output.

mod configured;
mod entry;
mod face;
mod input;
mod repair;
mod result;
mod run;
mod schema;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use configured::Configured;
pub use entry::Entry;
pub use face::Face;
pub use input::{RawInput, Utf16};
pub use repair::TextOrNumber;
pub use result::{Output, render_error};
pub use run::{Request, Running, ensure_size, intent, start};
pub use schema::full_schema;

use crate::workspace::{Call, Order, Workspace};
use haft_base::{Limits, Result};

pub trait Tool: 'static {
    /// What the model calls it. The option key, the factory and the subpath are spelled from this.
    const NAME: &'static str;
    /// For a user interface.
    const LABEL: &'static str;
    /// With `Reads` and a preview, a call that is not read-only takes its turn as a change.
    const ORDER: Order;
    /// Whether it reports progress.
    const STREAMS: bool = false;
    /// Whether all that it changes goes through the pipeline, which can then stop short of the disk.
    const HAS_PREVIEW: bool = matches!(Self::ORDER, Order::Changes);
    /// Other spellings of input fields, each with the field that it stands for. `None` is accepted and ignored.
    const ALIASES: &'static [(&'static str, Option<&'static str>)] = &[];
    /// An option and a value of it that may stand alone for all of the tool's options, as in `lsp: 'auto'`.
    const SHORTHAND: Option<(&'static str, &'static str)> = None;

    /// The docs of its fields are read by the model on every request: keep them short.
    type Input: DeserializeOwned + JsonSchema;
    type Data: Serialize + JsonSchema;
    /// Its own options. It must deny unknown fields.
    type Options: DeserializeOwned + JsonSchema + Send + Sync;

    fn description(options: &Self::Options, workspace: &Workspace) -> String;

    /// A few words on what the call is doing, for a user interface.
    fn activity(input: &Self::Input) -> String;

    /// Runs on a pool thread, and may block. Long work must watch `call.cancel`.
    fn run(call: &Call<'_>, options: &Self::Options, input: Self::Input) -> Result<Output<Self::Data>>;

    fn is_read_only(_input: &Self::Input) -> bool {
        Self::ORDER == Order::Reads
    }

    /// For a tool that runs a script: its simple commands, or `Some(None)` if they cannot be known.
    fn commands(_options: &Self::Options, _input: &Self::Input) -> Option<Option<Vec<String>>> {
        None
    }

    /// Holds the tool's options against the workspace's. Fails with a message that names the wrong option.
    fn check(_options: &Self::Options, _workspace: &Workspace) -> std::result::Result<(), String> {
        Ok(())
    }

    /// Hands a new workspace those of the tool's options that bear on other tools.
    fn equip(_options: &Self::Options, _workspace: &mut Workspace) {}

    /// Whether `tools()` includes it unasked.
    fn is_default(_workspace: &Workspace) -> bool {
        true
    }

    fn max_text_bytes(limits: &Limits) -> usize {
        limits.max_text_bytes
    }
}

/// For a tool with no options of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}
