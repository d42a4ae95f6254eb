//! `task_list`: lists the tasks.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::task_common::{Options, TASKS_FILE_OPTION, open_tasks, task_row};
use super::wording::Rows;
use crate::tool::{Output, SharedOption, Tool};
use crate::workspace::{CallOrder, StoreAccess, ToolContext, Workspace};
use haft_base::Result;
use haft_store::tasks::Task;

pub struct TaskList;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// Tasks to skip, for the rest of a long list.
    offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    /// All that are not deleted, oldest first, from `offset` on.
    tasks: Vec<Task>,
    /// The ids of the deleted ones, which block nothing. Absent if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deleted: Vec<String>,
}

impl Tool for TaskList {
    const NAME: &'static str = "task_list";
    const LABEL: &'static str = "List tasks";
    const ORDER: CallOrder = CallOrder::Reads;
    const SHARED_OPTIONS: &[SharedOption] = &[TASKS_FILE_OPTION];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "List the tasks, each with its status, its owner and the unfinished tasks that block it.".into()
    }

    fn activity(_: &Input) -> String {
        "Listing tasks".into()
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let all = open_tasks(context, options.tasks_file.as_deref(), StoreAccess::Read)?.all()?;
        let unfinished: HashSet<_> = all.iter().filter(|task| task.is_open()).map(|task| task.id.clone()).collect();
        let deleted = all.iter().filter(|task| task.is_deleted()).map(|task| task.id.clone()).collect();
        let skipped = input.offset.unwrap_or_default();
        let tasks: Vec<_> = all.into_iter().filter(|task| !task.is_deleted()).skip(skipped).collect();
        let rows = Rows::new(context).fill(tasks.iter().map(|task| {
            let blockers = task.blocked_by.iter().filter(|id| unfinished.contains(*id));
            task_row(task, &blockers.map(String::as_str).collect::<Vec<_>>())
        }));
        let more = (rows.count < tasks.len())
            .then(|| format!("{} more. Continue with `offset` {}.", tasks.len() - rows.count, skipped + rows.count));
        let if_none = if skipped == 0 { "There are no tasks." } else { "There are no more tasks." };
        Ok(Output::new(rows.finish(if_none, more), Data { tasks, deleted }))
    }
}
