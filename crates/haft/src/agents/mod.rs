//! The sub-agents of one `agent` tool in one folder: their number, their time and their results.
//!
//! The program runs each one, as a question that stays open for as long as the run lasts. Withdrawing it stops the run.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use haft_base::text::clip;
use haft_base::{
    Answer, Application, Cancel, Error, ErrorCode, Result, counted, forget_oldest, listed, quoted, runtime,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum State {
    Running,
    Completed,
    Failed,
    Stopped,
    TimedOut,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgentTask")]
pub struct Task {
    pub id: String,
    /// Its kind.
    pub agent: String,
    pub description: String,
    pub status: State,
    pub elapsed_ms: u64,
    /// Its last words, up to `maxResultChars`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Whether `result` was cut.
    pub truncated: bool,
    /// Why it failed, or ended before it was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgentUsage")]
pub struct Usage {
    pub steps: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// What the program says of a run that has ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    text: String,
    usage: Usage,
    is_out_of_steps: bool,
}

pub struct Brief<'a> {
    pub agent: &'a str,
    pub prompt: &'a str,
    pub description: String,
    pub timeout: Duration,
}

pub struct Bounds {
    pub running: usize,
    pub ended: usize,
    pub result_chars: usize,
}

struct Entry {
    task: Task,
    started: Instant,
    stop: Cancel,
    /// Whether a wait has given its result.
    is_reported: bool,
}

impl Entry {
    fn is_running(&self) -> bool {
        self.task.status == State::Running
    }

    fn view(&self) -> Task {
        let elapsed_ms =
            if self.is_running() { self.started.elapsed().as_millis() as u64 } else { self.task.elapsed_ms };
        Task { elapsed_ms, ..self.task.clone() }
    }
}

/// Tells one `agent` tool from another, for as long as the tool exists.
#[derive(Default)]
pub struct RosterKey(Arc<()>);

/// One folder's sub-agents, by the tool that started them.
#[derive(Default)]
pub struct Rosters(Mutex<Vec<(Weak<()>, Roster)>>);

impl Rosters {
    pub fn of(&self, tool: &RosterKey) -> Roster {
        let mut rosters = self.0.lock();
        rosters.retain(|(owner, roster)| owner.strong_count() > 0 || roster.has_running());
        let key = Arc::downgrade(&tool.0);
        if let Some((_, roster)) = rosters.iter().find(|(owner, _)| owner.ptr_eq(&key)) {
            return roster.clone();
        }
        let roster = Roster::default();
        rosters.push((key, roster.clone()));
        roster
    }

    pub fn has_running(&self) -> bool {
        self.0.lock().iter().any(|(_, roster)| roster.has_running())
    }
}

/// The oldest first.
#[derive(Clone, Default)]
pub struct Roster(Arc<watch::Sender<Vec<Entry>>>);

impl Roster {
    /// The run ends with `parent`.
    pub fn start(&self, brief: Brief<'_>, bounds: &Bounds, application: &Application, parent: &Cancel) -> Result<Task> {
        let Brief { agent, prompt, description, timeout } = brief;
        let task = Task {
            id: new_id(),
            agent: agent.into(),
            description,
            status: State::Running,
            elapsed_ms: 0,
            result: None,
            truncated: false,
            error: None,
            usage: None,
        };
        let stop = parent.child();
        if !self.0.send_if_modified(|entries| admit(entries, &task, &stop, bounds)) {
            let cause = format!("The limit of {} is reached", counted(bounds.running, "concurrent sub-agent"));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Wait for one, or stop one"));
        }
        let run = application.ask("run", json!([{ "id": task.id, "agent": agent, "prompt": prompt }]));
        let (roster, id, result_chars) = (self.clone(), task.id.clone(), bounds.result_chars);
        runtime().spawn(async move {
            let ending = tokio::select! {
                biased;
                () = stop.cancelled() => Err(State::Stopped),
                answer = tokio::time::timeout(timeout, run) => answer.map_err(|_| State::TimedOut),
            };
            roster.0.send_modify(|entries| {
                for entry in entries.iter_mut().filter(|entry| entry.task.id == id) {
                    entry.task = entry.view();
                    settle(&mut entry.task, &ending, timeout, result_chars);
                }
            });
        });
        Ok(task)
    }

    fn has_running(&self) -> bool {
        self.0.borrow().iter().any(Entry::is_running)
    }

    pub fn list(&self) -> Vec<Task> {
        self.0.borrow().iter().map(Entry::view).collect()
    }

    pub fn get(&self, id: &str) -> Result<Task> {
        self.with(id, Entry::view)
    }

    /// Those that run, or whose end no wait has told of. If there are none, all.
    pub fn outstanding(&self) -> Vec<String> {
        let entries = self.0.borrow();
        let has_news = entries.iter().any(|entry| !entry.is_reported);
        entries.iter().filter(|entry| !has_news || !entry.is_reported).map(|entry| entry.task.id.clone()).collect()
    }

    pub fn stop(&self, id: &str, cancel: &Cancel) -> Result<Task> {
        self.with(id, |entry| entry.stop.cancel())?;
        Ok(self.wait(&[id.into()], 1, Duration::MAX, cancel)?.remove(0))
    }

    /// Waits until `count` of the tasks have ended, or the time is up.
    pub fn wait(&self, ids: &[String], count: usize, time: Duration, cancel: &Cancel) -> Result<Vec<Task>> {
        let known = ids.iter().map(|id| self.get(id)).collect::<Result<Vec<_>>>()?;
        let running = |entries: &Vec<Entry>| {
            entries.iter().filter(|entry| entry.is_running() && ids.contains(&entry.task.id)).count()
        };
        let mut changes = self.0.subscribe();
        cancel.wait_for(time, changes.wait_for(|entries| ids.len() - running(entries) >= count));
        cancel.check()?;
        let mut tasks = known;
        self.0.send_modify(|entries| {
            for task in &mut tasks {
                if let Some(entry) = entries.iter_mut().find(|entry| entry.task.id == task.id) {
                    (*task, entry.is_reported) = (entry.view(), !entry.is_running());
                }
            }
        });
        Ok(tasks)
    }

    fn with<T>(&self, id: &str, look: impl FnOnce(&Entry) -> T) -> Result<T> {
        let entries = self.0.borrow();
        entries.iter().find(|entry| entry.task.id == id).map(look).ok_or_else(|| {
            let next = match entries.is_empty() {
                true => "Start one first".to_owned(),
                false => format!("Use one of {}", listed(entries.iter().rev().map(|entry| &entry.task.id))),
            };
            Error::new(ErrorCode::NotFound, format!("The sub-agent task {} was not found", quoted(id)), next)
        })
    }
}

/// Whether there was room.
fn admit(entries: &mut Vec<Entry>, task: &Task, stop: &Cancel, bounds: &Bounds) -> bool {
    if entries.iter().filter(|entry| entry.is_running()).count() >= bounds.running {
        return false;
    }
    forget_oldest(entries, bounds.ended, |entry| !entry.is_running());
    entries.push(Entry { task: task.clone(), started: Instant::now(), stop: stop.clone(), is_reported: false });
    true
}

fn settle(task: &mut Task, ending: &std::result::Result<Answer, State>, timeout: Duration, result_chars: usize) {
    let report = |answer: &Answer| match answer {
        Ok(report) => Report::deserialize(report).map_err(|error| error.to_string()),
        Err(failure) => Err(clip(&failure.message, 2_000).to_owned()),
    };
    (task.status, task.error) = match ending.as_ref().map(report) {
        Err(State::TimedOut) => (State::TimedOut, Some(format!("It timed out after {} ms.", timeout.as_millis()))),
        Err(state) => (*state, None),
        Ok(Err(message)) => (State::Failed, Some(message)),
        Ok(Ok(Report { mut text, usage, is_out_of_steps })) => {
            let end = text.char_indices().nth(result_chars).map(|(at, _)| at);
            text.truncate(end.unwrap_or(text.len()));
            text.shrink_to_fit();
            let unfinished =
                format!("It was stopped after {}, before it had answered.", counted(usage.steps as usize, "step"));
            (task.result, task.truncated, task.usage) = (Some(text), end.is_some(), Some(usage));
            (State::Completed, is_out_of_steps.then_some(unfinished))
        }
    };
}

/// With a version 4 UUID.
fn new_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("agent_{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
