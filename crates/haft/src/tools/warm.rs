use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::Result;

/// The part of `Workspace.warm()` after the sandbox's. No model is offered it: it is a tool so as to be run like one.
pub struct Warm;

#[derive(Deserialize, JsonSchema)]
pub struct Input {}

impl Tool for Warm {
    const NAME: &'static str = "warm";
    const LABEL: &'static str = "Warm up";
    const ORDER: Order = Order::Follows;
    type Input = Input;
    type Data = ();
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "Build the search index, and start the language servers.".into()
    }

    fn activity(_: &Input) -> String {
        "Warming up".into()
    }

    fn run(call: &Call<'_>, _: &NoOptions, _: Input) -> Result<Output<()>> {
        call.warm_index();
        if call.workspace.is_here() {
            call.warm_servers();
        }
        call.cancel.check()?;
        Ok(Output::new(String::new(), ()))
    }
}
