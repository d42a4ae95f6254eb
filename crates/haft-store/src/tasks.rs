//! The task list: one JSON array, in which whatever a change does not touch stays as it was written.

use chrono::{SecondsFormat, Utc};
use haft_base::text::parse_json_lossy;
use haft_base::{Error, ErrorCode, Result, byte_size};
use haft_edit::Target;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::raw_object::RawObject;
use crate::task_list::{Dependency, TaskList};
use crate::{StateFile, TaskMetadata};

pub(crate) const TASK_INDENT: &str = "  ";
pub(crate) const FIELD_INDENT: &str = "    ";
const METADATA_INDENT: &str = "      ";
/// Well inside what the file's reader takes, so that what was stored always opens.
const MAX_METADATA_DEPTH: usize = 64;
/// What one call may store. A task is copied several times on its way to the file and back.
const MAX_CHANGE_BYTES: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline, rename = "Status")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum TaskStatus {
    Pending,
    InProgress,
    Completed,
    Deleted,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub struct Task {
    pub id: String,
    pub subject: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub description: String,
    /// Another program may have stored a status of its own.
    #[schemars(extend("tsType" = "'pending' | 'in_progress' | 'completed' | 'deleted' | (string & {})"))]
    pub status: String,
    /// The tasks that wait for this one.
    #[serde(default, deserialize_with = "null_as_default")]
    pub blocks: Vec<String>,
    /// The tasks that this one waits for, ended ones too.
    #[serde(default, deserialize_with = "null_as_default")]
    pub blocked_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    pub metadata: Option<TaskMetadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_form: Option<String>,
    /// In ISO 8601.
    #[serde(default, deserialize_with = "null_as_default")]
    pub created_at: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub updated_at: String,
}

fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> std::result::Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Task {
    /// Whether the task is marked as deleted. It stays in the file.
    pub fn is_deleted(&self) -> bool {
        self.status == "deleted"
    }

    /// Whether the task is neither completed nor deleted.
    pub fn is_open(&self) -> bool {
        !self.is_deleted() && self.status != "completed"
    }
}

/// Changes to one task. A field that is `None` stays as it is.
#[derive(Default, Serialize)]
pub struct TaskUpdate {
    /// The new title, which may not be blank.
    pub subject: Option<String>,
    /// The new description.
    pub description: Option<String>,
    /// The new status.
    pub status: Option<TaskStatus>,
    /// The new owner. An empty one removes the field.
    pub owner: Option<String>,
    /// The new text to show while the task runs. An empty one removes the field.
    pub active_form: Option<String>,
    /// Ids of tasks that are to wait for this one.
    pub add_blocks: Vec<String>,
    /// Ids of tasks that this one is to wait for.
    pub add_blocked_by: Vec<String>,
    /// Whether an id that no task has is stored, and not refused.
    pub keeps_unknown_ids: bool,
    /// Keys to merge into the metadata. A `null` removes its key.
    pub metadata: Option<Map<String, Value>>,
}

/// The file that holds all the tasks.
pub struct TaskStore<'a> {
    /// Reads and changes the file.
    pub state_file: StateFile<'a>,
    /// The file, which is created with the first task.
    pub file: Target,
}

impl TaskStore<'_> {
    /// All the tasks, oldest first, and deleted ones too. Fails with `corrupt` if the file is not a list of tasks.
    pub fn all(&self) -> Result<Vec<Task>> {
        Ok(TaskList::parse(self.state_file.read(&self.file)?.as_deref(), &self.file)?.tasks)
    }

    /// The task with this id, even if it is deleted.
    pub fn get(&self, id: &str) -> Result<Task> {
        let mut list = TaskList::parse(self.state_file.read(&self.file)?.as_deref(), &self.file)?;
        list.find(id).map(|index| list.tasks.swap_remove(index))
    }

    /// Adds a pending task with a new random id.
    pub fn create(&self, subject: &str, description: &str, metadata: Option<&Map<String, Value>>) -> Result<Task> {
        ensure_valid_fields(Some(subject), metadata)?;
        ensure_within_size_limit(&(subject, description, metadata))?;
        self.change(|list| {
            let mut ids = std::iter::repeat_with(|| format!("{:08x}", fastrand::u32(..)));
            let id = ids.find(|id| !list.positions.contains_key(id)).unwrap_or_default();
            let now = now();
            let task = Task {
                id,
                subject: subject.to_owned(),
                description: description.to_owned(),
                status: "pending".into(),
                blocks: Vec::new(),
                blocked_by: Vec::new(),
                metadata: metadata.map(|metadata| TaskMetadata::indented(metadata, TASK_INDENT)),
                owner: None,
                active_form: None,
                created_at: now.clone(),
                updated_at: now,
            };
            let text = serde_json::to_string_pretty(&task).expect("its keys are strings");
            list.texts.push(text.replace('\n', &format!("\n{TASK_INDENT}")));
            Ok(parse_json_lossy(&text).expect("it was just written"))
        })
    }

    /// Changes a task. Returns it, with the ids of its blockers that are not known to have ended. A dependency is
    /// recorded in both tasks, and one that would make a cycle is refused.
    pub fn update(&self, id: &str, update: &TaskUpdate) -> Result<(Task, Vec<String>)> {
        ensure_valid_fields(update.subject.as_deref(), update.metadata.as_ref())?;
        ensure_within_size_limit(update)?;
        self.change(|list| {
            let index = list.find(id)?;
            let is_kept_unknown = |id: &&String| update.keeps_unknown_ids && list.find(id).is_err();
            let unknown_ids = |ids: &[String]| ids.iter().filter(is_kept_unknown).cloned().collect::<Vec<_>>();
            let indexes = |ids: &[String]| {
                ids.iter()
                    .filter(|id| !is_kept_unknown(id))
                    .map(|id| list.find_undeleted(id))
                    .collect::<Result<Vec<_>>>()
            };
            let unknown_dependents = unknown_ids(&update.add_blocks);
            let unknown_blockers = unknown_ids(&update.add_blocked_by);
            let dependents = indexes(&update.add_blocks)?;
            let blockers = indexes(&update.add_blocked_by)?;
            list.link(index, &blockers, &dependents)?;
            list.add_ids(index, Dependency::Blocks, &unknown_dependents);
            list.add_ids(index, Dependency::BlockedBy, &unknown_blockers);
            list.edit(index, |fields| apply_update(update, fields));
            let task = list.tasks[index].clone();
            let is_open = |id: &&String| list.positions.get(*id).is_none_or(|at| list.tasks[*at].is_open());
            let waits_for = task.blocked_by.iter().filter(is_open).cloned().collect();
            Ok((task, waits_for))
        })
    }

    fn change<T>(&self, change: impl Fn(&mut TaskList) -> Result<T>) -> Result<T> {
        self.state_file.change(&self.file, |bytes| {
            let mut list = TaskList::parse(bytes, &self.file)?;
            let outcome = change(&mut list)?;
            let text = format!("[\n{TASK_INDENT}{}\n]\n", list.texts.join(&format!(",\n{TASK_INDENT}")));
            Ok((Some(text.into()), outcome))
        })
    }
}

fn apply_update(update: &TaskUpdate, fields: &mut RawObject) {
    let TaskUpdate { subject, description, status, owner, active_form, metadata, .. } = update;
    for (name, text) in
        [("subject", subject), ("description", description), ("owner", owner), ("activeForm", active_form)]
    {
        match text.as_deref() {
            Some("") if name != "description" => fields.remove(name),
            Some(text) => fields.set(name, &text, FIELD_INDENT),
            None => {}
        }
    }
    if let Some(status) = status {
        fields.set("status", status, FIELD_INDENT);
    }
    if let Some(changes) = metadata {
        let stored = fields.raw("metadata").and_then(|raw| parse_json_lossy(raw).ok());
        let mut merged: RawObject = stored.unwrap_or_default();
        for (key, value) in changes {
            if value.is_null() { merged.remove(key) } else { merged.set(key, value, METADATA_INDENT) }
        }
        if merged.is_empty() { fields.remove("metadata") } else { fields.set_object("metadata", &merged, FIELD_INDENT) }
    }
}

fn ensure_valid_fields(subject: Option<&str>, metadata: Option<&Map<String, Value>>) -> Result<()> {
    fn depth(value: &Value) -> usize {
        let inner = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
        1 + inner.map(depth).max().unwrap_or_default()
    }
    if subject.is_some_and(|subject| subject.trim().is_empty()) {
        return Err(Error::invalid_input("`subject` is empty", "Give the task a short title"));
    }
    if metadata.is_some_and(|all| all.len() > 1_000 || all.values().any(|value| depth(value) > MAX_METADATA_DEPTH)) {
        let cause = format!("`metadata` has over 1,000 keys, or is nested over {MAX_METADATA_DEPTH} deep");
        return Err(Error::new(ErrorCode::TooLarge, cause, "Send a smaller, flatter value"));
    }
    Ok(())
}

/// Counts the bytes as the file would hold them, and stops at the limit.
fn ensure_within_size_limit(fields: &impl Serialize) -> Result<()> {
    let mut buffer = vec![0; MAX_CHANGE_BYTES];
    if serde_json::to_writer_pretty(&mut buffer[..], fields).is_err() {
        let cause = format!("The task's fields are over {}", byte_size(MAX_CHANGE_BYTES as u64));
        return Err(Error::new(ErrorCode::TooLarge, cause, "Put the details in a file, and name it in the task"));
    }
    Ok(())
}

pub(crate) fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}
