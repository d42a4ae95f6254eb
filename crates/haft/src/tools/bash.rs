use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::{self, Look, elapsed, lowered_note, outcome, unit_note, wait_time};
use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::{Error, ErrorCode, Limits, Result, runtime};
use haft_policy::gate::simple_commands;
use haft_policy::network::Network;
use haft_shell::{Ending, Execution, Launched, State, Stream};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const PROGRESS_BYTES: usize = 2_000;
/// Time for what the shell leaves behind to finish, as the reader in `>(tee log)` does, before it counts as a job.
const LINGER: Duration = Duration::from_millis(100);
/// A terminal that has been silent for this long is taken to wait for input: sooner if it shows a prompt.
const QUIET_AT_PROMPT: Duration = Duration::from_millis(500);
const QUIET: Duration = Duration::from_secs(5);
/// Room for the sentences of an error.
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
    const ORDER: Order = Order::Follows;
    const STREAMS: bool = true;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, workspace: &Workspace) -> String {
        let (settings, limits) = (&workspace.commands.settings, workspace.limits());
        if !workspace.is_here() {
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

    fn commands(options: &Options, input: &Input) -> Option<Option<Vec<String>>> {
        Some(simple_commands(options.shell.as_deref().unwrap_or("bash"), &input.command))
    }

    fn max_text_bytes(limits: &Limits) -> usize {
        command_wording::max_text_bytes(limits)
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        if input.command.trim().is_empty() || input.command.contains('\0') {
            return Err(Error::invalid_input("`command` is empty or holds a NUL", "Give a shell command"));
        }
        let is_background = input.run_in_background == Some(true);
        let feed = match input.tty {
            Some(true) => haft_shell::Input::Terminal,
            _ if is_background => haft_shell::Input::Pipe,
            _ => haft_shell::Input::Closed,
        };
        let is_announced = is_background && call.job_listener().is_some();
        let invocation = haft_shell::Invocation { text: &input.command, input: feed, is_announced };
        let start = || call.start_command(options.shell.as_deref(), invocation);
        if is_background {
            return in_background(call, start, input.timeout);
        }
        let known_files = call.files_before_command(&input.command);
        let result = in_foreground(call, start()?, input.timeout);
        call.record_command_changes(known_files);
        result
    }
}

fn in_background(
    call: &Call<'_>,
    start: impl FnOnce() -> Result<Launched>,
    timeout: Option<u64>,
) -> Result<Output<Data>> {
    let jobs = call.jobs()?;
    let job = jobs.vacancy(call.limits.max_jobs)?.fill(start()?, call.job_listener());
    if let Some(timeout) = timeout {
        job.started.execution.stop_after(Duration::from_millis(timeout));
    }
    let input = if job.started.is_here() { ", send it input" } else { "" };
    let text = format!("Started as {}. Use `job` to read its output, wait for it{input} or stop it.", job.id);
    Ok(Output::new(call.voice.say(&text).into(), Data { job_id: Some(job.id.clone()), ..Data::default() }))
}

fn in_foreground(call: &Call<'_>, started: Launched, asked_timeout: Option<u64>) -> Result<Output<Data>> {
    let timeout = wait_time(call.limits, asked_timeout);
    let execution = started.execution.clone();
    if let Some(ending) = attend(call, &execution, timeout) {
        runtime().block_on(execution.stop(ending));
    }
    let status = execution.status();
    if status.ending == Some(Ending::Stopped) {
        let error =
            Error::new(ErrorCode::Aborted, "The command was aborted", "Check what it had done before repeating it");
        return Err(error.with_detail(Look::take(call, &started, Vec::new(), ERROR_BYTES).text));
    }
    if let Some(error) = started.failure().filter(|_| status.ending.is_none()) {
        return Err(error.with_detail(Look::take(call, &started, Vec::new(), 0).output));
    }

    let mut notes = Vec::from_iter(lowered_note(call.limits, asked_timeout));
    let timed_out = matches!(status.ending, Some(Ending::TimedOut(_)));
    if timed_out {
        let next = if timeout < Duration::from_millis(call.limits.max_command_timeout) {
            "Raise `timeout`, or set `run_in_background`"
        } else {
            "Split the work, or set `run_in_background`"
        };
        notes.push(format!("The command {}. {next}.", outcome(&status)));
        notes.extend(asked_timeout.and_then(|asked| unit_note(call, Duration::from_millis(asked))));
    } else if status.exit_code() != Some(0) && (status.is_done || status.exit.is_some()) {
        notes.push(format!("The command {}.", outcome(&status)));
    }
    let mut job = None;
    if !status.is_done && !timed_out {
        match call.jobs()?.vacancy(call.limits.max_jobs) {
            Ok(vacancy) => {
                let id = &job.insert(vacancy.fill(started.clone(), call.job_listener())).id;
                notes.push(match status.exit {
                    Some(_) => format!("What it started still runs, as {id}. Use `job` to read its output or stop it."),
                    None => format!(
                        "It is waiting, as {id}, after {}. Use `job` to send it input, wait for it or stop it.",
                        elapsed(execution.duration())
                    ),
                });
            }
            Err(full) => {
                runtime().block_on(execution.stop(Ending::Stopped));
                notes.push(format!("What still ran was stopped. {full}"));
            }
        }
    }

    let look = Look::take(call, &started, notes, 0);
    let [stdout, stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| {
        let text = execution.state().output.take_stream(stream);
        text.render(text.budget())
    });
    let data = Data {
        exit_code: status.exit_code(),
        signal: status.signal(),
        stdout,
        stderr,
        timed_out,
        timeout_ms: timed_out.then_some(timeout.as_millis() as u64),
        truncated: look.is_truncated,
        job_id: job.map(|job| job.id.clone()),
        output_file: look.file,
    };
    Ok(Output::new(look.text, data))
}

/// Reports progress until the shell exits or waits at a terminal, or else gives the reason to stop it.
fn attend(call: &Call<'_>, execution: &Execution, timeout: Duration) -> Option<Ending> {
    let deadline = execution.started_at() + timeout;
    let has_terminal = execution.input() == haft_shell::Input::Terminal;
    let has_exited = |state: &State| state.status.exit.is_some() || state.status.is_done;
    let mut reported = execution.started_at();
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if execution.wait(left.min(PROGRESS_INTERVAL), call.cancel, has_exited) {
            execution.wait(LINGER, call.cancel, |state| state.status.is_done);
            return (call.cancel.is_cancelled() && !execution.status().is_done).then_some(Ending::Stopped);
        }
        if call.cancel.is_cancelled() {
            return Some(Ending::Stopped);
        }
        if left <= PROGRESS_INTERVAL {
            return Some(Ending::TimedOut(timeout));
        }
        let state = execution.state();
        let latest = state.output.latest(PROGRESS_BYTES);
        if state.last_active > reported && !latest.is_empty() {
            reported = state.last_active;
            call.progress(latest.to_string());
        }
        let shows_prompt = !latest.is_empty() && !latest.ends_with('\n');
        if has_terminal && state.last_active.elapsed() >= if shows_prompt { QUIET_AT_PROMPT } else { QUIET } {
            return None;
        }
    }
}
