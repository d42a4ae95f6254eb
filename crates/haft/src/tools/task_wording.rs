//! What the four task tools share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::Output;
use crate::workspace::{Access, Call};
use haft_base::text::{clip, window};
use haft_base::{Result, listed};
use haft_store::tasks::{Task, Tasks};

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

pub fn open<'a>(call: &Call<'a>, tasks_file: Option<&str>, access: Access) -> Result<Tasks<'a>> {
    let file = call.locate_store(tasks_file, ".haft/tasks.json", access)?;
    Ok(Tasks { shelf: call.shelf(call.limits.max_tasks_bytes), file })
}

/// `waits_for` is what to show of its blockers.
pub fn task_row(task: &Task, waits_for: &[&str]) -> String {
    let mut row = format!("#{} [{}] {}", short(&task.id), short(&task.status), short(&task.subject));
    row.extend(task.owner.as_deref().map(|owner| format!(" (owner: {})", short(owner))));
    row.extend((!waits_for.is_empty()).then(|| format!(" [blocked by {}]", listed(waits_for))));
    row
}

fn short(text: &str) -> String {
    window(&text.replace(['\r', '\n'], " "), 0, 200).into_owned()
}

/// A task in a line, below a sentence on what was done to it.
pub fn changed(verb: &str, task: Task, waits_for: &[String]) -> Output<Data> {
    let waits_for: Vec<_> = waits_for.iter().map(String::as_str).collect();
    Output::new(format!("{verb} task {}.\n{}", task.id, task_row(&task, &waits_for)), Data { task })
}

pub fn in_full(call: &Call<'_>, task: Task, file: &str) -> Output<Data> {
    let ids = |ids: &[String]| Some(ids.join(", ")).filter(|ids| !ids.is_empty());
    let fields = [
        ("Subject", Some(task.subject.clone()).filter(|whole| *whole != short(whole))),
        ("Doing", task.active_form.clone()),
        ("Blocks", ids(&task.blocks)),
        ("Blocked by", ids(&task.blocked_by)),
        ("Updated", Some(task.updated_at.clone())),
        ("Metadata", task.metadata.as_ref().map(|metadata| metadata.as_json().to_owned())),
    ];
    let lines: String =
        fields.iter().filter_map(|(label, value)| Some(format!("\n{label}: {}", value.as_ref()?))).collect();
    let mut text = format!("{}{lines}\n\n{}", task_row(&task, &[]), task.description).trim_end().to_owned();
    if text.len() > call.limits.max_text_bytes {
        let note = format!("\n\n[Cut short. All of it is in {file}.]");
        text = clip(&text, call.limits.max_text_bytes.saturating_sub(note.len())).to_owned() + &note;
    }
    Output::new(text, Data { task })
}
