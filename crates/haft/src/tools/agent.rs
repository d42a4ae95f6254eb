//! `agent`: starts sub-agents, waits for them and reads their results.

use std::collections::{BTreeMap, HashSet};
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::elapsed;
use super::wording::Rows;
use crate::agents::{
    SubAgentLimits, SubAgentRegistry, SubAgentRegistryKey, SubAgentSpec, SubAgentStatus, SubAgentTask,
};
use crate::tool::{Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::{clip, excerpt_around};
use haft_base::{Callback, Error, ErrorCode, Result, listed, quoted};

/// The kind of sub-agent that exists even if the program defines none.
const GENERAL_KIND: &str = "general";
/// The longest timeout that a model may ask for, unless the program's own default is longer.
const MAX_TIMEOUT_MS: u64 = 3_600_000;
const DEFAULT_RUN_TIMEOUT_MS: u64 = 300_000;
const DEFAULT_WAIT_TIMEOUT_MS: u64 = 30_000;
const DEFAULT_MAX_CONCURRENT: usize = 4;
const DEFAULT_MAX_RESULT_CHARS: usize = 30_000;
/// The room that is left in a result for one note, and for the status line of a sub-agent that still runs.
const NOTE_BYTES: usize = 100;
const STATUS_LINE_BYTES: usize = 300;
const NO_SUB_AGENTS: &str = "No sub-agent has been started.";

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
    mode: Option<WaitMode>,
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
enum WaitMode {
    All,
    Any,
}

/// JavaScript keeps what is for the model, and sends a function's mark in its place.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// The kinds of sub-agent, by name. Each may override `model`, `tools`, `maxTurns`, `stopWhen` and `settings`.
    #[serde(default)]
    agents: BTreeMap<String, AgentKind>,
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
    run: RunOptions,
    #[serde(skip)]
    registry_key: SubAgentRegistryKey,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AgentKind {
    /// Tells the parent when to use it.
    description: Option<String>,
    #[serde(rename = "systemPrompt")]
    _system_prompt: Option<String>,
    #[serde(flatten)]
    run: RunOptions,
}

// The fields that start with `_` are used by JavaScript. They are here to be checked and to appear in the typings.
#[derive(Deserialize, JsonSchema)]
struct RunOptions {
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
    task: Option<SubAgentTask>,
    /// For wait and list.
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<Vec<SubAgentTask>>,
    /// Whether a wait ran out of time.
    timed_out: bool,
}

impl Data {
    fn one(task: SubAgentTask) -> Self {
        Self { task: Some(task), tasks: None, timed_out: false }
    }
}

impl Tool for Agent {
    const NAME: &'static str = "agent";
    const LABEL: &'static str = "Sub-agent";
    const ORDER: CallOrder = CallOrder::Free;
    const ALIASES: &'static [(&'static str, Option<&'static str>)] = &[("pollIntervalMs", None)];
    const NEEDS_HOST_FUNCTION: bool = true;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        let kind = |(name, kind): (&String, &AgentKind)| {
            format!("\n- {name}: {}", kind.description.as_deref().unwrap_or("no description"))
        };
        let kinds: String = options.agents.iter().map(kind).collect();
        format!(
            "Hand work to sub-agents, up to {} at once. Start each with a complete `prompt`, then wait for their \
             results. What a sub-agent reads stays with it: read a file yourself before you change it.{}{kinds}",
            options.limits(0).max_running,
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

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let registry = &context.sub_agents().for_tool(&options.registry_key);
        let task_id = || {
            let missing = || Error::invalid_input("`taskId` is missing", "Find it with the list action");
            input.task_id.as_deref().ok_or_else(missing)
        };
        let status_of = |task: SubAgentTask| Output::new(status_line(&task), Data::one(task));
        Ok(match input.action {
            Action::Start => start(context, options, registry, &input)?,
            Action::Wait => wait(context, options, registry, input)?,
            Action::Status => status_of(registry.get(task_id()?)?),
            Action::Stop => status_of(registry.stop(task_id()?, context.cancel)?),
            Action::Result => {
                let task = registry.get(task_id()?)?;
                let text = result_page(context, &task, input.offset.unwrap_or_default(), context.limits.max_text_bytes);
                Output::new(text, Data::one(task))
            }
            Action::List => {
                let tasks = registry.list();
                let rows = Rows::new(context).fill(tasks.iter().rev().map(status_line));
                let more = (rows.count < tasks.len()).then(|| format!("And {} older ones.", tasks.len() - rows.count));
                Output::new(rows.finish(NO_SUB_AGENTS, more), Data { task: None, tasks: Some(tasks), timed_out: false })
            }
        })
    }
}

impl Options {
    fn limits(&self, max_ended: usize) -> SubAgentLimits {
        SubAgentLimits {
            max_running: self.max_concurrent.map_or(DEFAULT_MAX_CONCURRENT, NonZeroUsize::get),
            max_ended,
            max_result_chars: self.max_result_chars.map_or(DEFAULT_MAX_RESULT_CHARS, NonZeroUsize::get),
        }
    }

    /// The name of the kind to start: the one that the model asked for, or else the default.
    fn choose_kind<'a>(&'a self, requested: Option<&'a str>) -> Result<&'a str> {
        // The general kind runs on the top-level `model`. Without one, the first defined kind is the default.
        let prefers_first_kind = self.agents.len() == 1 || self.run.model.is_none();
        let first_kind = if prefers_first_kind { self.agents.keys().next().map(String::as_str) } else { None };
        let name = requested.filter(|name| !name.is_empty()).or(self.default_agent.as_deref()).or(first_kind);
        let kind = name.and_then(|name| self.agents.get(name));
        let name = name.unwrap_or(GENERAL_KIND);
        if kind.is_none() && name != GENERAL_KIND {
            let names = listed(self.agents.keys().map(|name| quoted(name)));
            let next = if names.is_empty() { "Leave `agent` out".into() } else { format!("Use one of {names}") };
            return Err(Error::invalid_input(format!("The sub-agent kind {} is unknown", quoted(name)), next));
        }
        if self.run.model.is_none() && kind.is_none_or(|kind| kind.run.model.is_none()) {
            let cause = "The application has not configured this tool: it gives no model";
            let next = "Do the work yourself, and tell the user";
            return Err(Error::new(ErrorCode::Unavailable, cause, next).with_reason("not-configured"));
        }
        Ok(name)
    }
}

/// The timeout that the model asked for, within the limit, or else the default. Both are in milliseconds.
fn clamp_timeout(asked: Option<u64>, default: u64) -> Duration {
    Duration::from_millis(asked.map_or(default, |asked| asked.min(default.max(MAX_TIMEOUT_MS))))
}

/// Empty unless the model asked for more time than it was given.
fn lowered_note(context: &ToolContext<'_>, asked: Option<u64>, given: Duration) -> String {
    if asked.is_none_or(|asked| Duration::from_millis(asked) <= given) {
        return String::new();
    }
    context.messages.note(&format!("`timeoutMs` was lowered to the maximum of {} ms.", given.as_millis()))
}

fn start(
    context: &ToolContext<'_>,
    options: &Options,
    registry: &SubAgentRegistry,
    input: &Input,
) -> Result<Output<Data>> {
    if context.is_from_sub_agent() {
        let error = Error::new(ErrorCode::Denied, "A sub-agent cannot start others", "Do the work yourself");
        return Err(error.with_reason("nested-sub-agent"));
    }
    let prompt = input.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty());
    let prompt =
        prompt.ok_or_else(|| Error::invalid_input("`prompt` is missing", "Give the sub-agent its whole task"))?;
    let description = input.description.as_deref().unwrap_or(prompt).trim().lines().next().unwrap_or_default();
    let spec = SubAgentSpec {
        agent: options.choose_kind(input.agent.as_deref())?,
        prompt,
        description: excerpt_around(description, 0, 100).into(),
        timeout: clamp_timeout(
            input.timeout_ms.filter(|time| *time > 0),
            options.default_timeout_ms.map_or(DEFAULT_RUN_TIMEOUT_MS, NonZeroU64::get),
        ),
    };
    let note = lowered_note(context, input.timeout_ms, spec.timeout);
    let task = registry.start(spec, &options.limits(context.limits.max_ended_agents), context.host, context.cancel)?;
    Ok(Output::new(format!("Started {}. Start any others, then wait.{note}", task.id), Data::one(task)))
}

fn wait(
    context: &ToolContext<'_>,
    options: &Options,
    registry: &SubAgentRegistry,
    input: Input,
) -> Result<Output<Data>> {
    let mut ids: Vec<_> = input.task_ids.into_iter().flatten().chain(input.task_id).collect();
    let mut seen = HashSet::new();
    ids.retain(|id| seen.insert(id.clone()));
    if ids.is_empty() {
        ids = registry.outstanding();
    }
    let wanted = if input.mode == Some(WaitMode::Any) { ids.len().min(1) } else { ids.len() };
    let timeout = clamp_timeout(input.timeout_ms, options.default_wait_timeout_ms.unwrap_or(DEFAULT_WAIT_TIMEOUT_MS));
    let tasks = registry.wait(&ids, wanted, timeout, context.cancel)?;

    // The sub-agents that have ended share the room that the notes and the others' status lines leave.
    let ended = tasks.iter().filter(|task| task.status != SubAgentStatus::Running).count();
    let note = lowered_note(context, input.timeout_ms, timeout);
    let share = context.limits.max_text_bytes.saturating_sub(NOTE_BYTES + note.len()) / ended.max(1);
    let share_of_status_lines = (tasks.len() - ended) * STATUS_LINE_BYTES / ended.max(1);
    let room = share.saturating_sub(share_of_status_lines + "\n\n".len());
    let mut text = match tasks.len() {
        0 => NO_SUB_AGENTS.to_owned(),
        all if ended < all => format!("{ended} of {all} have ended. Wait again for the rest, or stop them."),
        all => format!("{ended} of {all} have ended."),
    };
    text.push_str(&note);
    text.extend(tasks.iter().map(|task| format!("\n\n{}", result_page(context, task, 0, room))));
    Ok(Output::new(text, Data { task: None, timed_out: ended < wanted, tasks: Some(tasks) }))
}

fn status_line(task: &SubAgentTask) -> String {
    let SubAgentTask { id, agent, description, status, .. } = task;
    let state = match status {
        SubAgentStatus::Running => "running for",
        SubAgentStatus::Completed => "completed in",
        SubAgentStatus::Failed => "failed after",
        SubAgentStatus::Stopped => "stopped after",
        SubAgentStatus::TimedOut => "timed out after",
    };
    let error = task
        .error
        .as_ref()
        .filter(|_| *status != SubAgentStatus::TimedOut)
        .map(|error| format!(" {}", excerpt_around(error, 0, 300)));
    format!(
        "{id} ({agent}: {description}) {state} {}.{}",
        elapsed(Duration::from_millis(task.elapsed_ms)),
        error.unwrap_or_default()
    )
}

/// The status line and the result from the character `offset` on, within `room` bytes.
fn result_page(context: &ToolContext<'_>, task: &SubAgentTask, offset: usize, room: usize) -> String {
    let status = status_line(task);
    let result = task.result.as_deref().unwrap_or_default();
    let rest = result.char_indices().nth(offset).map_or("", |(at, _)| &result[at..]);
    let shown = clip(rest, room.saturating_sub(status.len() + NOTE_BYTES));
    let note = if shown.len() < rest.len() {
        format!("There is more. Continue with the result action and `offset` {}.", offset + shown.chars().count())
    } else if task.truncated {
        "The rest was over the limit, and is lost.".into()
    } else {
        return format!("{status}\n{shown}").trim_end().into();
    };
    format!("{status}\n{shown}{}", context.messages.note(&note))
}
