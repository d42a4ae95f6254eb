//! `checkpoint()`, `changes()` and `restore()`, which only the program calls.
//!
//! They are a tool that is not in the registry, so that they wait their turn like any call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, RestoreOutcome, ToolContext, Workspace};
use haft_base::{Result, listed};
use haft_edit::ChangeSummary;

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
    Changes(ChangeSummary),
    Conflicts(Vec<String>),
}

impl Tool for Undo {
    const NAME: &'static str = "undo";
    const LABEL: &'static str = "Undo";
    const ORDER: CallOrder = CallOrder::Changes;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        Self::LABEL.into()
    }

    fn activity(_: &Input) -> String {
        Self::LABEL.into()
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, Input { action, mark }: Input) -> Result<Output<Data>> {
        let data = match action {
            Action::Checkpoint => Data::Value(context.checkpoints().create()),
            Action::Changes => Data::Changes(context.checkpoints().changes_since(&mark)?),
            Action::Restore => match context.checkpoints().restore(&mark)? {
                RestoreOutcome::Restored(summary) => Data::Changes(summary),
                RestoreOutcome::Conflicts(files) => {
                    let text = format!("Nothing was restored, since someone else has changed {}.", listed(&files));
                    return Ok(Output::new(text, Data::Conflicts(files)));
                }
            },
        };
        Ok(Output::new(String::new(), data))
    }
}
