//! `task_create`: adds a task to the shared list.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::task_common::{Data, Options, TASKS_FILE_OPTION, changed_task_output, open_tasks};
use crate::tool::{Effect, Output, SharedOption, Tool};
use crate::workspace::{CallOrder, StoreAccess, ToolContext, Workspace};
use haft_base::Result;

pub struct TaskCreate;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// A short title.
    subject: String,
    /// What is to be done, and how to tell that it is.
    description: String,
    /// Anything else to keep with it.
    metadata: Option<Map<String, Value>>,
}

impl Tool for TaskCreate {
    const NAME: &'static str = "task_create";
    const LABEL: &'static str = "Create task";
    const ORDER: CallOrder = CallOrder::Changes;
    const HAS_PREVIEW: bool = false;
    const EFFECT: Effect = Effect::Additive;
    const SHARED_OPTIONS: &[SharedOption] = &[TASKS_FILE_OPTION];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Add a pending task to the shared list. Use the list for work of several steps.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Creating the task {}", input.subject)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Input { subject, description, metadata } = &input;
        let tasks = open_tasks(context, options.tasks_file.as_deref(), StoreAccess::Write)?;
        Ok(changed_task_output("Created", tasks.create(subject, description, metadata.as_ref())?, &[]))
    }
}
