//! The tasks file in memory: parsing it, finding tasks, and recording dependencies between them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use haft_base::text::{Document, parse_json_lossy};
use haft_base::{Error, ErrorCode, Result, quoted};
use haft_edit::Target;
use serde_json::value::RawValue;

use crate::raw_object::RawObject;
use crate::tasks::{FIELD_INDENT, TASK_INDENT, Task, now};

/// One of a task's two lists of other tasks.
#[derive(Clone, Copy)]
pub(crate) enum Dependency {
    Blocks,
    BlockedBy,
}

impl Dependency {
    fn opposite(self) -> Self {
        match self {
            Self::Blocks => Self::BlockedBy,
            Self::BlockedBy => Self::Blocks,
        }
    }
}

/// The parsed file. Each task is kept twice: parsed, for reading, and as its exact text, for writing back.
pub(crate) struct TaskList {
    pub tasks: Vec<Task>,
    pub texts: Vec<String>,
    pub positions: HashMap<String, usize>,
}

impl TaskList {
    pub fn parse(bytes: Option<&[u8]>, file: &Target) -> Result<Self> {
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
            let task = serde_json::from_str::<RawObject>(raw.get()).and_then(|_| parse_json_lossy::<Task>(raw.get()));
            task.map_err(|error| corrupt(format!("task {number}: {error}")))
        };
        let tasks = raw.iter().zip(1..).map(task).collect::<Result<Vec<_>>>()?;
        let positions = tasks.iter().enumerate().rev().map(|(index, task)| (task.id.clone(), index)).collect();
        Ok(Self { tasks, texts: raw.iter().map(|raw| raw.get().replace("\r\n", "\n")).collect(), positions })
    }

    /// The index of a task. Results show an id after `#`, and a model may copy that too.
    pub fn find(&self, id: &str) -> Result<usize> {
        let index = self.positions.get(id).or_else(|| self.positions.get(id.trim().trim_start_matches('#')));
        index.copied().ok_or_else(|| {
            Error::new(
                ErrorCode::NotFound,
                format!("Task {} was not found", quoted(id)),
                "Find its id with `task_list`",
            )
            .with_reason("no-such-task")
        })
    }

    pub fn find_undeleted(&self, id: &str) -> Result<usize> {
        let index = self.find(id)?;
        if self.tasks[index].is_deleted() {
            return Err(Error::new(ErrorCode::NotFound, format!("Task {} is deleted", quoted(id)), "Leave it out")
                .with_reason("task-deleted"));
        }
        Ok(index)
    }

    /// Changes the fields of one task, and sets its `updatedAt`.
    pub fn edit(&mut self, index: usize, edit: impl FnOnce(&mut RawObject)) {
        let mut fields: RawObject = serde_json::from_str(&self.texts[index]).expect("it was read as an object");
        edit(&mut fields);
        fields.set("updatedAt", &now(), FIELD_INDENT);
        self.texts[index] = fields.to_text(TASK_INDENT);
        self.tasks[index] = parse_json_lossy(&self.texts[index]).expect("each field was set to its own type");
    }

    /// Makes the task wait for `blockers`, and `dependents` wait for it. Both tasks of each pair record it.
    pub fn link(&mut self, index: usize, blockers: &[usize], dependents: &[usize]) -> Result<()> {
        if blockers.is_empty() && dependents.is_empty() {
            return Ok(());
        }
        self.ensure_no_cycle(index, blockers, dependents)?;
        self.add_dependencies(index, Dependency::BlockedBy, blockers);
        self.add_dependencies(index, Dependency::Blocks, dependents);
        Ok(())
    }

    /// Lists `others` on one side of the task, and the task on the opposite side of each of them.
    fn add_dependencies(&mut self, index: usize, side: Dependency, others: &[usize]) {
        let other_ids: Vec<_> = others.iter().map(|other| self.tasks[*other].id.clone()).collect();
        let own_id = [self.tasks[index].id.clone()];
        self.add_ids(index, side, &other_ids);
        for &other in others {
            self.add_ids(other, side.opposite(), &own_id);
        }
    }

    /// Adds the ids that one side of the task does not list yet.
    pub fn add_ids(&mut self, index: usize, side: Dependency, others: &[String]) {
        let task = &self.tasks[index];
        let (field, old_ids) = match side {
            Dependency::Blocks => ("blocks", &task.blocks),
            Dependency::BlockedBy => ("blockedBy", &task.blocked_by),
        };
        let mut seen: HashSet<_> = old_ids.iter().collect();
        let new = others.iter().filter(|id| seen.insert(id));
        let ids: Vec<_> = old_ids.iter().chain(new).cloned().collect();
        if ids.len() > old_ids.len() {
            self.edit(index, |fields| fields.set(field, &ids, FIELD_INDENT));
        }
    }

    fn ensure_no_cycle(&self, index: usize, blockers: &[usize], dependents: &[usize]) -> Result<()> {
        // Another program may have kept only one side of a dependency.
        let mut dependents_of = vec![Vec::new(); self.tasks.len()];
        let undeleted_index = |id: &String| self.positions.get(id).copied().filter(|at| !self.tasks[*at].is_deleted());
        for (at, task) in self.tasks.iter().enumerate().filter(|(_, task)| !task.is_deleted()) {
            dependents_of[at].extend(task.blocks.iter().filter_map(undeleted_index));
            for blocker in task.blocked_by.iter().filter_map(undeleted_index) {
                dependents_of[blocker].push(at);
            }
        }
        dependents_of[index].extend(dependents);
        for &blocker in blockers {
            dependents_of[blocker].push(index);
        }

        let mut seen = vec![false; dependents_of.len()];
        let mut to_visit = vec![index];
        while let Some(at) = to_visit.pop() {
            if dependents_of[at].contains(&index) {
                let own = quoted(&self.tasks[index].id);
                let other = quoted(&self.tasks[at].id);
                let cause = if at == index {
                    format!("Task {own} would wait for itself, which is a cycle")
                } else {
                    format!("Tasks {own} and {other} would each wait for the other, which is a cycle")
                };
                return Err(
                    Error::new(ErrorCode::Conflict, cause, "Leave that dependency out").with_reason("dependency-cycle")
                );
            }
            for &next in &dependents_of[at] {
                if !seen[next] {
                    seen[next] = true;
                    to_visit.push(next);
                }
            }
        }
        Ok(())
    }
}
