//! What the four task tools share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::{Output, SharedOption};
use crate::workspace::{StoreAccess, ToolContext};
use haft_base::text::{clip, excerpt_around};
use haft_base::{Result, listed};
use haft_store::tasks::{Task, TaskStore};

/// All task tools of a workspace must use the same file.
pub const TASKS_FILE_OPTION: SharedOption =
    SharedOption { name: "tasksFile", sources: &["task_create", "task_get", "task_update", "task_list"] };

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Default: `.haft/tasks.json` in the working folder. In a workspace, giving it to one task tool gives it to all.
    pub tasks_file: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    task: Task,
}

/// Locates the task file: `tasks_file`, or else the default one.
pub fn open_tasks<'a>(
    context: &'a ToolContext<'_>,
    tasks_file: Option<&str>,
    access: StoreAccess,
) -> Result<TaskStore<'a>> {
    let file = context.stores().locate(tasks_file, ".haft/tasks.json", access)?;
    Ok(TaskStore { state_file: context.stores().state_file(context.limits.max_tasks_bytes), file })
}

/// A task in one line. `waits_for` has the ids to show as its blockers.
pub fn task_row(task: &Task, waits_for: &[&str]) -> String {
    let mut row = format!("#{} [{}] {}", shortened(&task.id), shortened(&task.status), shortened(&task.subject));
    if let Some(owner) = &task.owner {
        row += &format!(" (owner: {})", shortened(owner));
    }
    if !waits_for.is_empty() {
        row += &format!(" [blocked by {}]", listed(waits_for));
    }
    row
}

fn shortened(text: &str) -> String {
    excerpt_around(&text.replace(['\r', '\n'], " "), 0, 200).into_owned()
}

/// A task in a line, below a sentence on what was done to it.
pub fn changed_task_output(verb: &str, task: Task, waits_for: &[String]) -> Output<Data> {
    let waits_for: Vec<_> = waits_for.iter().map(String::as_str).collect();
    Output::new(format!("{verb} task {}.\n{}", task.id, task_row(&task, &waits_for)), Data { task })
}

/// All fields of a task. If they are too long, the text points to the task `file`.
pub fn full_task_output(context: &ToolContext<'_>, task: Task, file: &str) -> Output<Data> {
    let ids = |ids: &[String]| Some(ids.join(", ")).filter(|ids| !ids.is_empty());
    let fields = [
        ("Subject", Some(task.subject.clone()).filter(|whole| *whole != shortened(whole))),
        ("Doing", task.active_form.clone()),
        ("Blocks", ids(&task.blocks)),
        ("Blocked by", ids(&task.blocked_by)),
        ("Updated", Some(task.updated_at.clone())),
        ("Metadata", task.metadata.as_ref().map(|metadata| metadata.as_json().to_owned())),
    ];
    let lines: String =
        fields.iter().filter_map(|(label, value)| Some(format!("\n{label}: {}", value.as_ref()?))).collect();
    let mut text = format!("{}{lines}\n\n{}", task_row(&task, &[]), task.description).trim_end().to_owned();
    if text.len() > context.limits.max_text_bytes {
        let note = format!("\n\n[Cut short. All of it is in {file}.]");
        text = clip(&text, context.limits.max_text_bytes.saturating_sub(note.len())).to_owned() + &note;
    }
    Output::new(text, Data { task })
}
