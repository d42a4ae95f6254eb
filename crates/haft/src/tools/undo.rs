//! `checkpoint()`, `changes()` and `restore()`. They are for the program and not in the registry, but take the road
//! of a tool, so that they wait their turn among the calls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Restored, Workspace};
use haft_base::{Result, listed};
use haft_edit::Summary;

pub struct Undo;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    action: Action,
    #[serde(default)]
    mark: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Checkpoint,
    Changes,
    Restore,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Data {
    Value(String),
    #[serde(rename = "value")]
    Changes(Summary),
    Conflicts(Vec<String>),
}

impl Tool for Undo {
    const NAME: &'static str = "undo";
    const LABEL: &'static str = "Undo";
    const ORDER: Order = Order::Changes;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        Self::LABEL.into()
    }

    fn activity(_: &Input) -> String {
        Self::LABEL.into()
    }

    fn run(call: &Call<'_>, _: &NoOptions, Input { action, mark }: Input) -> Result<Output<Data>> {
        let data = match action {
            Action::Checkpoint => Data::Value(call.checkpoint()),
            Action::Changes => Data::Changes(call.changes_since(&mark)?),
            Action::Restore => match call.restore(&mark)? {
                Restored::Done(summary) => Data::Changes(summary),
                Restored::Refused(files) => {
                    let text = format!("Nothing was restored, since someone else has changed {}.", listed(&files));
                    return Ok(Output::new(text, Data::Conflicts(files)));
                }
            },
        };
        Ok(Output::new(String::new(), data))
    }
}
