//! The task list: one JSON array, in which whatever a change does not touch stays as it was written.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use chrono::{SecondsFormat, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Shelf;
use super::json::Object;
use super::metadata::Metadata;
use haft_base::text::{Document, parse_leniently};
use haft_base::{Error, ErrorCode, Result, byte_size, quoted};
use haft_edit::Target;

const TASK_INDENT: &str = "  ";
const FIELD_INDENT: &str = "    ";
const METADATA_INDENT: &str = "      ";
/// Well inside what the file's reader takes, so that what was stored always opens.
const MAX_METADATA_DEPTH: usize = 64;
/// What one call may store. A task is copied several times on its way to the file and back.
const MAX_CHANGE_BYTES: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Status {
    Pending,
    InProgress,
    Completed,
    Deleted,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub subject: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    /// Another program may have stored a status of its own.
    #[schemars(extend("tsType" = "'pending' | 'in_progress' | 'completed' | 'deleted' | (string & {})"))]
    pub status: String,
    /// The tasks that wait for this one.
    #[serde(default, deserialize_with = "or_default")]
    pub blocks: Vec<String>,
    /// The tasks that this one waits for, ended ones too.
    #[serde(default, deserialize_with = "or_default")]
    pub blocked_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    pub metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_form: Option<String>,
    /// In ISO 8601.
    #[serde(default, deserialize_with = "or_default")]
    pub created_at: String,
    #[serde(default, deserialize_with = "or_default")]
    pub updated_at: String,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> std::result::Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Task {
    pub fn is_deleted(&self) -> bool {
        self.status == "deleted"
    }

    pub fn is_open(&self) -> bool {
        !self.is_deleted() && self.status != "completed"
    }
}

/// What to set. An empty `owner` or `active_form` removes it, as does `null` in `metadata`.
#[derive(Default, Serialize)]
pub struct Update {
    pub subject: Option<String>,
    pub description: Option<String>,
    pub status: Option<Status>,
    pub owner: Option<String>,
    pub active_form: Option<String>,
    pub add_blocks: Vec<String>,
    pub add_blocked_by: Vec<String>,
    /// Whether an id that no task has is stored, and not refused.
    pub keeps_unknown_ids: bool,
    pub metadata: Option<Map<String, Value>>,
}

pub struct Tasks<'a> {
    pub shelf: Shelf<'a>,
    pub file: Target,
}

impl Tasks<'_> {
    /// Oldest first, deleted ones too.
    pub fn all(&self) -> Result<Vec<Task>> {
        Ok(List::parse(self.shelf.read(&self.file)?.as_deref(), &self.file)?.tasks)
    }

    pub fn get(&self, id: &str) -> Result<Task> {
        let mut list = List::parse(self.shelf.read(&self.file)?.as_deref(), &self.file)?;
        list.find(id).map(|index| list.tasks.swap_remove(index))
    }

    pub fn create(&self, subject: &str, description: &str, metadata: Option<&Map<String, Value>>) -> Result<Task> {
        ensure_fit(Some(subject), metadata)?;
        ensure_small(&(subject, description, metadata))?;
        self.change(|list| {
            let mut ids = std::iter::repeat_with(|| format!("{:08x}", fastrand::u32(..)));
            let id = ids.find(|id| !list.positions.contains_key(id)).unwrap_or_default();
            let now = now();
            let (subject, description) = (subject.to_owned(), description.to_owned());
            let task = Task {
                id,
                subject,
                description,
                status: "pending".into(),
                blocks: Vec::new(),
                blocked_by: Vec::new(),
                metadata: metadata.map(|metadata| Metadata::laid_out(metadata, TASK_INDENT)),
                owner: None,
                active_form: None,
                created_at: now.clone(),
                updated_at: now,
            };
            let text = serde_json::to_string_pretty(&task).expect("its keys are strings");
            list.texts.push(text.replace('\n', &format!("\n{TASK_INDENT}")));
            Ok(parse_leniently(&text).expect("it was just written"))
        })
    }

    /// Also gives the ids of its blockers that are not known to have ended.
    pub fn update(&self, id: &str, update: &Update) -> Result<(Task, Vec<String>)> {
        ensure_fit(update.subject.as_deref(), update.metadata.as_ref())?;
        ensure_small(update)?;
        self.change(|list| {
            let index = list.find(id)?;
            let is_foreign = |id: &&String| update.keeps_unknown_ids && list.find(id).is_err();
            let foreign = [&update.add_blocks, &update.add_blocked_by]
                .map(|ids| ids.iter().filter(is_foreign).cloned().collect::<Vec<_>>());
            let pairs = |ids: &[String]| {
                ids.iter().filter(|id| !is_foreign(id)).map(|id| list.find_live(id)).collect::<Result<Vec<_>>>()
            };
            let (later, earlier) = (pairs(&update.add_blocks)?, pairs(&update.add_blocked_by)?);
            list.link(index, &earlier, &later)?;
            ["blocks", "blockedBy"].into_iter().zip(foreign).for_each(|(side, ids)| list.add_ids(index, side, &ids));
            list.edit(index, |fields| apply(update, fields));
            let task = list.tasks[index].clone();
            let is_open = |id: &&String| list.positions.get(*id).is_none_or(|at| list.tasks[*at].is_open());
            let waits_for = task.blocked_by.iter().filter(is_open).cloned().collect();
            Ok((task, waits_for))
        })
    }

    fn change<T>(&self, change: impl Fn(&mut List) -> Result<T>) -> Result<T> {
        self.shelf.change(&self.file, |bytes| {
            let mut list = List::parse(bytes, &self.file)?;
            let outcome = change(&mut list)?;
            let text = format!("[\n{TASK_INDENT}{}\n]\n", list.texts.join(&format!(",\n{TASK_INDENT}")));
            Ok((Some(text.into()), outcome))
        })
    }
}

fn apply(update: &Update, fields: &mut Object) {
    let Update { subject, description, status, owner, active_form, metadata, .. } = update;
    for (name, text) in
        [("subject", subject), ("description", description), ("owner", owner), ("activeForm", active_form)]
    {
        match text.as_deref() {
            Some("") if name != "description" => fields.remove(name),
            Some(text) => fields.set(name, &text, FIELD_INDENT),
            None => {}
        }
    }
    status.iter().for_each(|status| fields.set("status", status, FIELD_INDENT));
    if let Some(changes) = metadata {
        let stored = fields.raw("metadata").and_then(|raw| parse_leniently(raw).ok());
        let mut merged: Object = stored.unwrap_or_default();
        for (key, value) in changes {
            if value.is_null() { merged.remove(key) } else { merged.set(key, value, METADATA_INDENT) }
        }
        if merged.is_empty() { fields.remove("metadata") } else { fields.set_object("metadata", &merged, FIELD_INDENT) }
    }
}

fn ensure_fit(subject: Option<&str>, metadata: Option<&Map<String, Value>>) -> Result<()> {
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
fn ensure_small(fields: &impl Serialize) -> Result<()> {
    let mut buffer = vec![0; MAX_CHANGE_BYTES];
    if serde_json::to_writer_pretty(&mut buffer[..], fields).is_err() {
        let cause = format!("The task's fields are over {}", byte_size(MAX_CHANGE_BYTES as u64));
        return Err(Error::new(ErrorCode::TooLarge, cause, "Put the details in a file, and name it in the task"));
    }
    Ok(())
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Each task both as it is read and as it is written.
struct List {
    tasks: Vec<Task>,
    texts: Vec<String>,
    positions: HashMap<String, usize>,
}

impl List {
    fn parse(bytes: Option<&[u8]>, file: &Target) -> Result<Self> {
        let corrupt = |why: String| {
            let cause = format!("{} is not a list of tasks ({why}), and was left as it is", file.shown);
            Error::new(ErrorCode::Corrupt, cause, "Ask the user to repair or remove it")
        };
        let bytes = bytes.unwrap_or_default();
        let text: Cow<'_, str> = match str::from_utf8(bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}').into(),
            // An editor may have saved it as UTF-16. A guess at any other encoding would be written back as fact.
            Err(_) => Document::decode(bytes)
                .filter(|_| bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff"))
                .map(|document| document.text().to_owned().into())
                .ok_or_else(|| corrupt("it is not UTF-8".into()))?,
        };
        let text = if text.trim().is_empty() { "[]" } else { &text };
        let raw: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| corrupt(error.to_string()))?;
        let task = |(raw, number): (&&RawValue, usize)| {
            let task = serde_json::from_str::<Object>(raw.get()).and_then(|_| parse_leniently::<Task>(raw.get()));
            task.map_err(|error| corrupt(format!("task {number}: {error}")))
        };
        let tasks = raw.iter().zip(1..).map(task).collect::<Result<Vec<_>>>()?;
        let positions = tasks.iter().enumerate().rev().map(|(index, task)| (task.id.clone(), index)).collect();
        Ok(Self { tasks, texts: raw.iter().map(|raw| raw.get().replace("\r\n", "\n")).collect(), positions })
    }

    /// A list shows ids after `#`, and a model may copy that too.
    fn find(&self, id: &str) -> Result<usize> {
        let index = self.positions.get(id).or_else(|| self.positions.get(id.trim().trim_start_matches('#')));
        index.copied().ok_or_else(|| {
            Error::new(
                ErrorCode::NotFound,
                format!("Task {} was not found", quoted(id)),
                "Find its id with `task_list`",
            )
        })
    }

    fn find_live(&self, id: &str) -> Result<usize> {
        let index = self.find(id)?;
        if self.tasks[index].is_deleted() {
            return Err(Error::new(ErrorCode::NotFound, format!("Task {} is deleted", quoted(id)), "Leave it out"));
        }
        Ok(index)
    }

    fn edit(&mut self, index: usize, edit: impl FnOnce(&mut Object)) {
        let mut fields: Object = serde_json::from_str(&self.texts[index]).expect("it was read as an object");
        edit(&mut fields);
        fields.set("updatedAt", &now(), FIELD_INDENT);
        self.texts[index] = fields.to_text(TASK_INDENT);
        self.tasks[index] = parse_leniently(&self.texts[index]).expect("each field was set to its own type");
    }

    /// Makes the task wait for `earlier`, and `later` for it, on both sides.
    fn link(&mut self, index: usize, earlier: &[usize], later: &[usize]) -> Result<()> {
        if earlier.is_empty() && later.is_empty() {
            return Ok(());
        }
        self.ensure_no_cycle(index, earlier, later)?;
        for (others, own_side, their_side) in [(earlier, "blockedBy", "blocks"), (later, "blocks", "blockedBy")] {
            let ids: Vec<_> = others.iter().map(|other| self.tasks[*other].id.clone()).collect();
            let own = [self.tasks[index].id.clone()];
            self.add_ids(index, own_side, &ids);
            others.iter().for_each(|other| self.add_ids(*other, their_side, &own));
        }
        Ok(())
    }

    fn add_ids(&mut self, index: usize, side: &str, others: &[String]) {
        let task = &self.tasks[index];
        let had = if side == "blocks" { &task.blocks } else { &task.blocked_by };
        let mut seen: HashSet<_> = had.iter().collect();
        let new = others.iter().filter(|id| seen.insert(id));
        let ids: Vec<_> = had.iter().chain(new).cloned().collect();
        if ids.len() > had.len() {
            self.edit(index, |fields| fields.set(side, &ids, FIELD_INDENT));
        }
    }

    fn ensure_no_cycle(&self, index: usize, earlier: &[usize], later: &[usize]) -> Result<()> {
        // Another program may have kept only one side of a dependency.
        let mut waiting = vec![Vec::new(); self.tasks.len()];
        let live = |id: &String| self.positions.get(id).copied().filter(|at| !self.tasks[*at].is_deleted());
        for (at, task) in self.tasks.iter().enumerate().filter(|(_, task)| !task.is_deleted()) {
            waiting[at].extend(task.blocks.iter().filter_map(live));
            task.blocked_by.iter().filter_map(live).for_each(|blocker| waiting[blocker].push(at));
        }
        waiting[index].extend(later);
        earlier.iter().for_each(|blocker| waiting[*blocker].push(index));

        let (mut seen, mut rest) = (vec![false; waiting.len()], vec![index]);
        while let Some(at) = rest.pop() {
            if waiting[at].contains(&index) {
                let [own, other] = [index, at].map(|at| quoted(&self.tasks[at].id));
                let cause = match at == index {
                    true => format!("Task {own} would wait for itself, which is a cycle"),
                    false => format!("Tasks {own} and {other} would each wait for the other, which is a cycle"),
                };
                return Err(Error::new(ErrorCode::Conflict, cause, "Leave that dependency out"));
            }
            rest.extend(waiting[at].iter().filter(|next| !std::mem::replace(&mut seen[**next], true)));
        }
        Ok(())
    }
}
