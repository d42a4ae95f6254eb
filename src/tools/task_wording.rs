//! What the four task tools share.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::Result;
use crate::store::tasks::{Task, Tasks};
use crate::text::clip;
use crate::tool::Output;
use crate::workspace::{Call, Order};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Default: `.haft/tasks.json` in the working folder. In a workspace, giving it to one task tool gives it to all.
    tasks_file: Option<String>,
    /// Whether a task may wait for, or block, an id that is not in the list, such as a ticket's. Default: `false`.
    #[serde(default)]
    pub allow_unknown_ids: bool,
}

// Some ids are all digits, and a model may send those as numbers.
#[derive(JsonSchema)]
#[schemars(inline)]
pub struct Id(pub String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(from)?;
        Ok(Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    task: Task,
}

impl Options {
    pub fn open<'a>(&self, call: &Call<'a>, access: Order) -> Result<Tasks<'a>> {
        let file = call.locate_store(self.tasks_file.as_deref(), ".haft/tasks.json", access)?;
        Ok(Tasks { shelf: call.shelf(call.limits.max_tasks_bytes), file })
    }
}

/// `waits_for` is what to show of its blockers.
pub fn task_row(task: &Task, waits_for: &[&str]) -> String {
    let short = |text: &str| crate::text::window(&text.replace(['\r', '\n'], " "), 0, 200).into_owned();
    let mut row = format!("#{} [{}] {}", short(&task.id), short(&task.status), short(&task.subject));
    row.extend(task.owner.as_deref().map(|owner| format!(" (owner: {})", short(owner))));
    row.extend((!waits_for.is_empty()).then(|| format!(" [blocked by {}]", crate::base::listed(waits_for))));
    row
}

/// A task in a line, below a sentence on what was done to it.
pub fn changed(verb: &str, task: Task) -> Output<Data> {
    let blockers: Vec<_> = task.blocked_by.iter().map(String::as_str).collect();
    Output::new(format!("{verb} task {}.\n{}", task.id, task_row(&task, &blockers)), Data { task })
}

pub fn in_full(call: &Call<'_>, task: Task, file: &str) -> Output<Data> {
    let ids = |ids: &[String]| Some(ids.join(", ")).filter(|ids| !ids.is_empty());
    let fields = [
        ("Doing", task.active_form.clone()),
        ("Blocks", ids(&task.blocks)),
        ("Blocked by", ids(&task.blocked_by)),
        ("Updated", Some(task.updated_at.clone())),
        ("Metadata", task.metadata.as_ref().map(|metadata| serde_json::json!(metadata).to_string())),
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
