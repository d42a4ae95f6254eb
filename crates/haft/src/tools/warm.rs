//! The part of `warm()` that builds the search index and starts the language servers.
//!
//! It is a tool that is not in the registry, so that it runs and can be aborted like any call.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::Result;

pub struct Warm;

#[derive(Deserialize, JsonSchema)]
pub struct Input {}

impl Tool for Warm {
    const NAME: &'static str = "warm";
    const LABEL: &'static str = "Warm up";
    const ORDER: CallOrder = CallOrder::Follows;
    type Input = Input;
    type Data = ();
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "Build the search index, and start the language servers.".into()
    }

    fn activity(_: &Input) -> String {
        "Warming up".into()
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, _: Input) -> Result<Output<()>> {
        context.searcher().warm_index();
        if context.workspace.is_local() {
            context.language().warm_servers();
        }
        context.cancel.check()?;
        Ok(Output::new(String::new(), ()))
    }
}
