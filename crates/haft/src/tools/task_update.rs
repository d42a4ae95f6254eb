//! `task_update`: changes the fields of a task.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::task_common::{Data, TASKS_FILE_OPTION, changed_task_output, open_tasks};
use crate::tool::{Output, SharedOption, TextOrNumber, Tool};
use crate::workspace::{CallOrder, StoreAccess, ToolContext, Workspace};
use haft_base::Result;
use haft_store::tasks::{self, TaskStatus};

pub struct TaskUpdate;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    task_id: TextOrNumber,
    subject: Option<String>,
    description: Option<String>,
    status: Option<TaskStatus>,
    /// Who works on it. Empty for nobody.
    owner: Option<String>,
    /// What to show while it is in progress, such as "Running the tests".
    active_form: Option<String>,
    /// Ids of tasks that must wait for this one.
    add_blocks: Option<Vec<TextOrNumber>>,
    /// Ids of tasks that this one must wait for.
    add_blocked_by: Option<Vec<TextOrNumber>>,
    /// Keys to set. null removes one.
    metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Default: `.haft/tasks.json` in the working folder. In a workspace, giving it to one task tool gives it to all.
    tasks_file: Option<String>,
    /// Whether a task may wait for, or block, an id that is not in the list, such as a ticket's. Default: `false`.
    #[serde(default)]
    allow_unknown_ids: bool,
}

impl Tool for TaskUpdate {
    const NAME: &'static str = "task_update";
    const LABEL: &'static str = "Update task";
    const ORDER: CallOrder = CallOrder::Changes;
    const HAS_PREVIEW: bool = false;
    const SHARED_OPTIONS: &[SharedOption] = &[TASKS_FILE_OPTION];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Change the given fields of a task. Set it in_progress when you start, and completed only when it is all done."
            .into()
    }

    fn activity(input: &Input) -> String {
        format!("Updating task {}", input.task_id.0)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Input { task_id, subject, description, status, owner, active_form, add_blocks, add_blocked_by, metadata } =
            input;
        let id_list = |ids: Option<Vec<TextOrNumber>>| ids.into_iter().flatten().map(|id| id.0).collect();
        let update = tasks::TaskUpdate {
            subject,
            description,
            status,
            owner,
            active_form,
            add_blocks: id_list(add_blocks),
            add_blocked_by: id_list(add_blocked_by),
            keeps_unknown_ids: options.allow_unknown_ids,
            metadata,
        };
        let tasks = open_tasks(context, options.tasks_file.as_deref(), StoreAccess::Write)?;
        let (task, waits_for) = tasks.update(&task_id.0, &update)?;
        Ok(changed_task_output("Updated", task, &waits_for))
    }
}
