//! `task_get`: shows one task in full.

use schemars::JsonSchema;
use serde::Deserialize;

use super::task_common::{Data, Options, TASKS_FILE_OPTION, full_task_output, open_tasks};
use crate::tool::{Output, SharedOption, TextOrNumber, Tool};
use crate::workspace::{CallOrder, StoreAccess, ToolContext, Workspace};
use haft_base::Result;

pub struct TaskGet;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    task_id: TextOrNumber,
}

impl Tool for TaskGet {
    const NAME: &'static str = "task_get";
    const LABEL: &'static str = "Get task";
    const ORDER: CallOrder = CallOrder::Reads;
    const SHARED_OPTIONS: &[SharedOption] = &[TASKS_FILE_OPTION];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Show all of one task.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Reading task {}", input.task_id.0)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let tasks = open_tasks(context, options.tasks_file.as_deref(), StoreAccess::Read)?;
        Ok(full_task_output(context, tasks.get(&input.task_id.0)?, &tasks.file.shown))
    }
}
