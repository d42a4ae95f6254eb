//! `bash`: runs a shell command, in the foreground or as a job.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::{self, NewOutput, elapsed, outcome, timeout_lowered_note, timeout_unit_note, wait_time};
use crate::tool::{Output, ScriptCommands, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Error, ErrorCode, Limits, Result, runtime};
use haft_policy::gate::simple_commands;
use haft_policy::network::Network;
use haft_shell::{Execution, ExecutionState, ExecutionStatus, StartedCommand, StopReason, Stream};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const PROGRESS_BYTES: usize = 2_000;
/// After the shell exits, its children get this long to end before they count as a job. `>(tee log)` needs it.
const EXIT_GRACE: Duration = Duration::from_millis(100);
/// A terminal that has been silent for this long is taken to wait for input. The time is shorter if it shows a prompt.
const IDLE_TIME_AT_PROMPT: Duration = Duration::from_millis(500);
const IDLE_TIME: Duration = Duration::from_secs(5);
/// The room that a command's output leaves for the sentences of an error.
const ERROR_BYTES: usize = 200;

pub struct Bash;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    command: String,
    /// In milliseconds.
    #[schemars(range(min = 1))]
    timeout: Option<u64>,
    /// What it does, in a few words.
    description: Option<String>,
    /// Return at once with a job id. For servers and long work.
    run_in_background: Option<bool>,
    /// Give it a terminal, for a REPL or a prompt. When it waits, it becomes a job with no timeout.
    tty: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The name or absolute path of a shell that takes `-c`. Default: bash, or else sh.
    shell: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    /// `null` if a signal ended the shell, or it still runs.
    exit_code: Option<i32>,
    /// Such as `SIGTERM`.
    signal: Option<String>,
    /// Cleaned and bounded like the text. A terminal's output is all here.
    stdout: String,
    stderr: String,
    timed_out: bool,
    /// The time after which it was stopped. Present if it timed out.
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout_ms: Option<u64>,
    /// Whether the text leaves output out.
    truncated: bool,
    /// Present if something still runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<String>,
    /// Holds the output that the text leaves out, until the workspace is closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    output_file: Option<String>,
}

impl Tool for Bash {
    const NAME: &'static str = "bash";
    const LABEL: &'static str = "Run command";
    const ORDER: CallOrder = CallOrder::Follows;
    const STREAMS: bool = true;
    const INTENT_OPTIONS: &[&str] = &["shell"];
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        let settings = &workspace.commands.settings;
        let limits = workspace.limits();
        if !workspace.is_local() {
            let runner = workspace.commands.runner.as_ref();
            return format!(
                "Run a shell command in the working folder{}. Each call is a new shell with no input and no terminal. It \
                 is stopped after `timeout` (default {} ms, at most {} ms). Long output is cut in the middle. Prefer the \
                 file tools for reading, searching and editing.",
                runner.map(|runner| format!(", through {}", runner.name)).unwrap_or_default(),
                limits.command_timeout.min(limits.max_command_timeout),
                limits.max_command_timeout,
            );
        }
        let sandbox = match &settings.network {
            _ if settings.sandbox.is_none() => "",
            Network::Off => " A sandbox confines it to the allowed paths, with no network.",
            network if network.is_open() => " A sandbox confines it to the allowed paths.",
            _ => " A sandbox confines it to the allowed paths and domains.",
        };
        format!(
            "Run a {} command in the working folder. Each call is a new shell with no input. It is stopped after \
             `timeout` (default {} ms, at most {} ms). Long output is cut in the middle and saved to a file.{sandbox} Put \
             temporary files in $TMPDIR. Prefer the file tools for reading, searching and editing.",
            options.shell.as_deref().unwrap_or("bash"),
            limits.command_timeout.min(limits.max_command_timeout),
            limits.max_command_timeout,
        )
    }

    fn activity(input: &Input) -> String {
        let given = input.description.clone().filter(|description| !description.trim().is_empty());
        given.unwrap_or_else(|| format!("Running {}", input.command.trim_start()))
    }

    fn script_commands(options: &Options, input: &Input) -> ScriptCommands {
        match simple_commands(options.shell.as_deref().unwrap_or("bash"), &input.command) {
            Some(commands) => ScriptCommands::Known(commands),
            None => ScriptCommands::Unknown,
        }
    }

    fn max_text_bytes(limits: &Limits) -> usize {
        command_wording::max_text_bytes(limits)
    }

    fn reaches_network(workspace: &Workspace) -> bool {
        workspace.commands.can_reach_network()
    }

    fn has_work_failed(data: &Data) -> bool {
        data.exit_code != Some(0)
    }

    fn running_job(data: &Data) -> Option<&str> {
        data.job_id.as_deref()
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if input.command.trim().is_empty() || input.command.contains('\0') {
            return Err(Error::invalid_input("`command` is empty or holds a NUL", "Give a shell command"));
        }
        let is_background = input.run_in_background == Some(true);
        let stdin = match input.tty {
            Some(true) => haft_shell::Input::Terminal,
            _ if is_background => haft_shell::Input::Pipe,
            _ => haft_shell::Input::Closed,
        };
        let sends_events = is_background && context.commands().job_listener().is_some();
        let invocation = haft_shell::Invocation { text: &input.command, input: stdin, sends_events };
        let start = || context.commands().start(options.shell.as_deref(), invocation);
        if is_background {
            return start_job(context, start, input.timeout);
        }
        let known_files = context.reads().files_before_command(&input.command);
        let result = run_in_foreground(context, start()?, input.timeout);
        context.reads().record_command_changes(known_files);
        result
    }
}

/// Starts the command as a job. It is started only if there is room for one more.
fn start_job(
    context: &ToolContext<'_>,
    start: impl FnOnce() -> Result<StartedCommand>,
    timeout: Option<u64>,
) -> Result<Output<Data>> {
    let jobs = context.commands().jobs()?;
    let job = jobs.reserve(context.limits.max_jobs)?.add(start()?, context.commands().job_listener());
    if let Some(timeout) = timeout {
        job.command.execution.stop_after(Duration::from_millis(timeout));
    }
    let input = if job.command.is_local() { ", send it input" } else { "" };
    let text = format!("Started as {}. Use `job` to read its output, wait for it{input} or stop it.", job.id);
    Ok(Output::new(context.messages.rewrite(&text).into(), Data { job_id: Some(job.id.clone()), ..Data::default() }))
}

fn run_in_foreground(
    context: &ToolContext<'_>,
    started: StartedCommand,
    asked_timeout: Option<u64>,
) -> Result<Output<Data>> {
    let timeout = wait_time(context.limits, asked_timeout);
    let execution = started.execution.clone();
    if let Some(ending) = wait_for_command(context, &execution, timeout) {
        runtime().block_on(execution.stop(ending));
    }
    let status = execution.status();
    if status.stop_reason == Some(StopReason::Stopped) {
        let error =
            Error::new(ErrorCode::Aborted, "The command was aborted", "Check what it had done before repeating it");
        return Err(error.with_detail(NewOutput::take(context, &started, Vec::new(), ERROR_BYTES).text));
    }
    if let Some(error) = started.runner_error().filter(|_| status.stop_reason.is_none()) {
        return Err(error.with_detail(NewOutput::take(context, &started, Vec::new(), 0).output));
    }

    let mut notes = Vec::from_iter(timeout_lowered_note(context.limits, asked_timeout));
    let timed_out = matches!(status.stop_reason, Some(StopReason::TimedOut(_)));
    if timed_out {
        let next = if timeout < Duration::from_millis(context.limits.max_command_timeout) {
            "Raise `timeout`, or set `run_in_background`"
        } else {
            "Split the work, or set `run_in_background`"
        };
        notes.push(format!("The command {}. {next}.", outcome(&status)));
        notes.extend(asked_timeout.and_then(|asked| timeout_unit_note(context, Duration::from_millis(asked))));
    } else if status.exit_code() != Some(0) && (status.is_done || status.exit.is_some()) {
        notes.push(format!("The command {}.", outcome(&status)));
    }
    let is_still_running = !status.is_done && !timed_out;
    let job_id = if is_still_running { keep_as_job(context, &started, &status, &mut notes)? } else { None };

    let output = NewOutput::take(context, &started, notes, 0);
    let take_stream = |stream| {
        let text = execution.state().output.take_stream(stream);
        text.render(text.budget())
    };
    let data = Data {
        exit_code: status.exit_code(),
        signal: status.signal(),
        stdout: take_stream(Stream::Stdout),
        stderr: take_stream(Stream::Stderr),
        timed_out,
        timeout_ms: timed_out.then_some(timeout.as_millis() as u64),
        truncated: output.is_truncated,
        job_id,
        output_file: output.file,
    };
    Ok(Output::new(output.text, data))
}

/// Turns what a foreground command left running into a job, and returns its id. If there are too many, it is stopped.
fn keep_as_job(
    context: &ToolContext<'_>,
    started: &StartedCommand,
    status: &ExecutionStatus,
    notes: &mut Vec<String>,
) -> Result<Option<String>> {
    let commands = context.commands();
    let jobs = commands.jobs()?;
    let job = match jobs.reserve(context.limits.max_jobs) {
        Ok(permit) => permit.add(started.clone(), commands.job_listener()),
        Err(too_many_jobs) => {
            runtime().block_on(started.execution.stop(StopReason::Stopped));
            notes.push(format!("What still ran was stopped. {too_many_jobs}"));
            return Ok(None);
        }
    };
    let id = &job.id;
    notes.push(match status.exit {
        Some(_) => format!("What it started still runs, as {id}. Use `job` to read its output or stop it."),
        None => format!(
            "It is waiting, as {id}, after {}. Use `job` to send it input, wait for it or stop it.",
            elapsed(started.execution.duration())
        ),
    });
    Ok(Some(id.clone()))
}

/// Reports progress until the shell exits or waits for input at its terminal.
///
/// If the call is aborted or times out first, it returns the reason for which the command must be stopped.
fn wait_for_command(context: &ToolContext<'_>, execution: &Execution, timeout: Duration) -> Option<StopReason> {
    let deadline = execution.started_at() + timeout;
    let has_terminal = execution.input() == haft_shell::Input::Terminal;
    let has_exited = |state: &ExecutionState| state.status.exit.is_some() || state.status.is_done;
    let mut last_reported = execution.started_at();
    loop {
        let time_left = deadline.saturating_duration_since(Instant::now());
        if execution.wait(time_left.min(PROGRESS_INTERVAL), context.cancel, has_exited) {
            execution.wait(EXIT_GRACE, context.cancel, |state| state.status.is_done);
            return (context.cancel.is_cancelled() && !execution.status().is_done).then_some(StopReason::Stopped);
        }
        if context.cancel.is_cancelled() {
            return Some(StopReason::Stopped);
        }
        if time_left <= PROGRESS_INTERVAL {
            return Some(StopReason::TimedOut(timeout));
        }
        let state = execution.state();
        let latest = state.output.latest(PROGRESS_BYTES);
        if state.last_active > last_reported && !latest.is_empty() {
            last_reported = state.last_active;
            context.progress(latest.to_string());
        }
        let shows_prompt = !latest.is_empty() && !latest.ends_with('\n');
        let idle_time = if shows_prompt { IDLE_TIME_AT_PROMPT } else { IDLE_TIME };
        if has_terminal && state.last_active.elapsed() >= idle_time {
            return None;
        }
    }
}
