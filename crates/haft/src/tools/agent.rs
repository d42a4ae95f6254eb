use std::collections::{BTreeMap, HashSet};
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::elapsed;
use super::wording::Rows;
use crate::agents::{Bounds, Brief, Roster, RosterKey, State, Task};
use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::text::{clip, window};
use haft_base::{Callback, Error, ErrorCode, Result, listed, quoted};

/// The kind that there is when the program names none.
const GENERAL: &str = "general";
/// The most that a model may ask for, unless the program's own default is longer.
const MAX_TIME: u64 = 3_600_000;

pub struct Agent;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    action: Action,
    /// For start: the kind of sub-agent.
    agent: Option<String>,
    /// For start: the whole task. The sub-agent sees nothing else.
    prompt: Option<String>,
    /// For start: a few words on it.
    description: Option<String>,
    /// For start: how long it may run. For wait: how long to wait.
    timeout_ms: Option<u64>,
    /// For wait. Default: those that you have not yet heard the end of.
    task_ids: Option<Vec<String>>,
    /// For wait: until all have ended (the default), or any.
    mode: Option<Mode>,
    /// For status, result and stop.
    task_id: Option<String>,
    /// For result: the characters to skip.
    offset: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Action {
    Start,
    Wait,
    Status,
    Result,
    List,
    Stop,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Mode {
    All,
    Any,
}

/// JavaScript keeps what is for the model, and sends a function's mark in its place.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// The kinds of sub-agent, by name. Each may override `model`, `tools`, `maxTurns`, `stopWhen` and `settings`.
    #[serde(default)]
    agents: BTreeMap<String, Kind>,
    /// The kind that a call gets when it names none.
    default_agent: Option<String>,
    /// Sub-agents that run at once. Default: 4.
    max_concurrent: Option<NonZeroUsize>,
    /// How long one may run. Default: 300,000.
    default_timeout_ms: Option<NonZeroU64>,
    /// How long a wait lasts. Default: 30,000.
    default_wait_timeout_ms: Option<u64>,
    /// What is kept of a result. Default: 30,000.
    max_result_chars: Option<NonZeroUsize>,
    #[serde(flatten)]
    run: Run,
    #[serde(skip)]
    roster_key: RosterKey,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "AgentKind")]
struct Kind {
    /// Tells the parent when to use it.
    description: Option<String>,
    #[serde(rename = "systemPrompt")]
    _system_prompt: Option<String>,
    #[serde(flatten)]
    run: Run,
}

#[derive(Deserialize, JsonSchema)]
struct Run {
    #[schemars(extend("tsType" = "AgentModel"))]
    model: Option<Callback>,
    /// Default: the workspace's default set. An `agent` tool among them is left out.
    #[serde(rename = "tools")]
    #[schemars(extend("tsType" = "AgentTools"))]
    _tools: Option<Callback>,
    /// The most steps. Default: 20, or 1,000 with `stopWhen`.
    #[serde(rename = "maxTurns")]
    _max_turns: Option<NonZeroUsize>,
    /// Stops it sooner.
    #[serde(rename = "stopWhen")]
    #[schemars(extend("tsType" = "AgentStop"))]
    _stop_when: Option<Callback>,
    /// More options for `generateText`, such as `temperature`; or a function that gives them for each run.
    #[serde(rename = "settings")]
    #[schemars(extend("tsType" = "AgentSettings"))]
    _settings: Option<Callback>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    /// For start, status, result and stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Task>,
    /// For wait and list.
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<Vec<Task>>,
    /// Whether a wait ran out of time.
    timed_out: bool,
}

impl Data {
    fn one(task: Task) -> Self {
        Self { task: Some(task), tasks: None, timed_out: false }
    }
}

impl Tool for Agent {
    const NAME: &'static str = "agent";
    const LABEL: &'static str = "Sub-agent";
    const ORDER: Order = Order::Free;
    const ALIASES: &'static [(&'static str, Option<&'static str>)] = &[("pollIntervalMs", None)];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        let kind = |(name, kind): (&String, &Kind)| {
            format!("\n- {name}: {}", kind.description.as_deref().unwrap_or("no description"))
        };
        let kinds: String = options.agents.iter().map(kind).collect();
        format!(
            "Hand work to sub-agents, up to {} at once. Start each with a complete `prompt`, then wait for their \
             results. What a sub-agent reads stays with it: read a file yourself before you change it.{}{kinds}",
            options.bounds(0).running,
            if kinds.is_empty() { "" } else { " The kinds:" },
        )
    }

    fn activity(input: &Input) -> String {
        match (input.action, &input.description) {
            (Action::Start, Some(description)) => format!("Starting a sub-agent: {description}"),
            (Action::Start, None) => "Starting a sub-agent".into(),
            (Action::Wait, _) => "Waiting for sub-agents".into(),
            (Action::Stop, _) => "Stopping a sub-agent".into(),
            _ => "Looking at sub-agents".into(),
        }
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn is_read_only(input: &Input) -> bool {
        !matches!(input.action, Action::Start | Action::Stop)
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let roster = &call.sub_agents().of(&options.roster_key);
        let id = || {
            input
                .task_id
                .as_deref()
                .ok_or_else(|| Error::invalid_input("`taskId` is missing", "Find it with the list action"))
        };
        let one = |text: String, task: Task| Output::new(text, Data::one(task));
        Ok(match input.action {
            Action::Start => start(call, options, roster, &input)?,
            Action::Wait => wait(call, options, roster, input)?,
            Action::Status => roster.get(id()?).map(|task| one(heading(&task), task))?,
            Action::Stop => roster.stop(id()?, call.cancel).map(|task| one(heading(&task), task))?,
            Action::Result => {
                let task = roster.get(id()?)?;
                one(report(call, &task, input.offset.unwrap_or_default(), call.limits.max_text_bytes), task)
            }
            Action::List => {
                let tasks = roster.list();
                let rows = Rows::new(call).fill(tasks.iter().rev().map(heading));
                let more = (rows.count < tasks.len()).then(|| format!("And {} older ones.", tasks.len() - rows.count));
                Output::new(rows.finish(NONE, more), Data { task: None, tasks: Some(tasks), timed_out: false })
            }
        })
    }
}

const NONE: &str = "No sub-agent has been started.";

impl Options {
    fn bounds(&self, ended: usize) -> Bounds {
        let or = |given: Option<NonZeroUsize>, default| given.map_or(default, NonZeroUsize::get);
        Bounds { running: or(self.max_concurrent, 4), ended, result_chars: or(self.max_result_chars, 30_000) }
    }

    /// The name of the kind to start.
    fn kind<'a>(&'a self, named: Option<&'a str>) -> Result<&'a str> {
        let only = self.agents.keys().next().filter(|_| self.agents.len() == 1 || self.run.model.is_none());
        let name = named.filter(|name| !name.is_empty()).or(self.default_agent.as_deref()).or(only.map(String::as_str));
        let (name, kind) = (name.unwrap_or(GENERAL), name.and_then(|name| self.agents.get(name)));
        if kind.is_none() && name != GENERAL {
            let names = listed(self.agents.keys().map(|name| quoted(name)));
            let next = if names.is_empty() { "Leave `agent` out".into() } else { format!("Use one of {names}") };
            return Err(Error::invalid_input(format!("The sub-agent kind {} is unknown", quoted(name)), next));
        }
        if self.run.model.is_none() && kind.is_none_or(|kind| kind.run.model.is_none()) {
            let cause = "The application has not configured this tool: it gives no model";
            return Err(Error::new(ErrorCode::Unavailable, cause, "Do the work yourself, and tell the user"));
        }
        Ok(name)
    }
}

fn time(asked: Option<u64>, default: u64) -> Duration {
    Duration::from_millis(asked.map_or(default, |asked| asked.min(default.max(MAX_TIME))))
}

/// Empty unless the model asked for more time than it was given.
fn lowered_note(call: &Call<'_>, asked: Option<u64>, given: Duration) -> String {
    if asked.is_none_or(|asked| Duration::from_millis(asked) <= given) {
        return String::new();
    }
    call.voice.note(&format!("`timeoutMs` was lowered to the maximum of {} ms.", given.as_millis()))
}

fn start(call: &Call<'_>, options: &Options, roster: &Roster, input: &Input) -> Result<Output<Data>> {
    if call.is_from_sub_agent() {
        return Err(Error::new(ErrorCode::Denied, "A sub-agent cannot start others", "Do the work yourself"));
    }
    let prompt = input.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty());
    let prompt =
        prompt.ok_or_else(|| Error::invalid_input("`prompt` is missing", "Give the sub-agent its whole task"))?;
    let description = input.description.as_deref().unwrap_or(prompt).trim().lines().next().unwrap_or_default();
    let brief = Brief {
        agent: options.kind(input.agent.as_deref())?,
        prompt,
        description: window(description, 0, 100).into(),
        timeout: time(
            input.timeout_ms.filter(|time| *time > 0),
            options.default_timeout_ms.map_or(300_000, NonZeroU64::get),
        ),
    };
    let note = lowered_note(call, input.timeout_ms, brief.timeout);
    let task = roster.start(brief, &options.bounds(call.limits.max_ended_agents), call.application, call.cancel)?;
    Ok(Output::new(format!("Started {}. Start any others, then wait.{note}", task.id), Data::one(task)))
}

fn wait(call: &Call<'_>, options: &Options, roster: &Roster, input: Input) -> Result<Output<Data>> {
    let mut ids: Vec<_> = input.task_ids.into_iter().flatten().chain(input.task_id).collect();
    let mut seen = HashSet::new();
    ids.retain(|id| seen.insert(id.clone()));
    let ids = if ids.is_empty() { roster.outstanding() } else { ids };
    let wanted = if input.mode == Some(Mode::Any) { ids.len().min(1) } else { ids.len() };
    let time = time(input.timeout_ms, options.default_wait_timeout_ms.unwrap_or(30_000));
    let tasks = roster.wait(&ids, wanted, time, call.cancel)?;

    let ended = tasks.iter().filter(|task| task.status != State::Running).count();
    let note = lowered_note(call, input.timeout_ms, time);
    let share = call.limits.max_text_bytes.saturating_sub(100 + note.len()) / ended.max(1);
    let room = share.saturating_sub((tasks.len() - ended) * 300 / ended.max(1) + 2);
    let mut text = match tasks.len() {
        0 => NONE.to_owned(),
        all if ended < all => format!("{ended} of {all} have ended. Wait again for the rest, or stop them."),
        all => format!("{ended} of {all} have ended."),
    };
    text.push_str(&note);
    text.extend(tasks.iter().map(|task| format!("\n\n{}", report(call, task, 0, room))));
    Ok(Output::new(text, Data { task: None, timed_out: ended < wanted, tasks: Some(tasks) }))
}

fn heading(task: &Task) -> String {
    let Task { id, agent, description, status, .. } = task;
    let state = match status {
        State::Running => "running for",
        State::Completed => "completed in",
        State::Failed => "failed after",
        State::Stopped => "stopped after",
        State::TimedOut => "timed out after",
    };
    let error =
        task.error.as_ref().filter(|_| *status != State::TimedOut).map(|error| format!(" {}", window(error, 0, 300)));
    format!(
        "{id} ({agent}: {description}) {state} {}.{}",
        elapsed(Duration::from_millis(task.elapsed_ms)),
        error.unwrap_or_default()
    )
}

/// The heading and the result from the character `offset` on, within `room` bytes.
fn report(call: &Call<'_>, task: &Task, offset: usize, room: usize) -> String {
    let (heading, result) = (heading(task), task.result.as_deref().unwrap_or_default());
    let rest = result.char_indices().nth(offset).map_or("", |(at, _)| &result[at..]);
    let shown = clip(rest, room.saturating_sub(heading.len() + 100));
    let note = match (shown.len() < rest.len(), task.truncated) {
        (true, _) => {
            format!("There is more. Continue with the result action and `offset` {}.", offset + shown.chars().count())
        }
        (false, true) => "The rest was over the limit, and is lost.".into(),
        (false, false) => return format!("{heading}\n{shown}").trim_end().into(),
    };
    format!("{heading}\n{shown}{}", call.voice.note(&note))
}
