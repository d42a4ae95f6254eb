use std::sync::Arc;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::{self, Look, elapsed, lowered_note, outcome, unit_note, wait_time};
use super::wording::Rows;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::text::window;
use haft_base::{Error, ErrorCode, Limits, Result, byte_size, quoted, runtime};
use haft_shell::Ending;

/// What Ctrl-D types.
const END_OF_INPUT: char = '\u{4}';

pub struct Job;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    action: Action,
    /// Needed by all but `list`.
    id: Option<String>,
    /// For `input`. End a line with \n. \u0004 ends the input; in a terminal \u0003 interrupts.
    text: Option<String>,
    /// For `wait` and `input`: return when new output matches this regex.
    until: Option<String>,
    /// The longest wait, in milliseconds. The job runs on.
    timeout: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Action {
    Output,
    Wait,
    Input,
    Stop,
    List,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Data {
    List { jobs: Vec<JobSummary> },
    One(JobLook),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    id: String,
    /// Its first 1,000 bytes.
    command: String,
    /// Whether any of its processes is left.
    running: bool,
    /// The shell's. `null` while the job runs, or if a signal ended it.
    exit_code: Option<i32>,
    signal: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobLook {
    #[serde(flatten)]
    summary: JobSummary,
    /// What is new since the last look.
    output: String,
    /// Whether `until` matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<bool>,
    /// Holds the output that `output` leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    output_file: Option<String>,
}

impl Tool for Job {
    const NAME: &'static str = "job";
    const LABEL: &'static str = "Background job";
    const ORDER: Order = Order::Follows;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "Manage what `bash` left running. `output` gives what is new since the last look, `wait` waits for the exit \
         or for `until`, `input` sends `text`, `stop` ends all of its processes, `list` shows every job."
            .into()
    }

    fn activity(input: &Input) -> String {
        let id = input.id.as_deref().unwrap_or("a job");
        match input.action {
            Action::Output => format!("Reading {id}"),
            Action::Wait => format!("Waiting for {id}"),
            Action::Input => format!("Typing into {id}"),
            Action::Stop => format!("Stopping {id}"),
            Action::List => "Listing jobs".into(),
        }
    }

    fn is_read_only(input: &Input) -> bool {
        !matches!(input.action, Action::Input | Action::Stop)
    }

    fn max_text_bytes(limits: &Limits) -> usize {
        command_wording::max_text_bytes(limits)
    }

    fn run(call: &Call<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        if input.action == Action::List {
            return Ok(list(call, &call.jobs()?.list()));
        }
        let id = input.id.ok_or_else(|| Error::invalid_input("`id` is missing", "Find it with the `list` action"))?;
        let job = call.jobs()?.get(&id)?;
        let execution = &job.started.execution;
        let until = input.until.as_deref().filter(|until| !until.is_empty()).map(pattern).transpose()?;
        let time = wait_time(call.limits, input.timeout);
        let waits = match input.action {
            Action::Wait => true,
            Action::Input | Action::Output => until.is_some() || input.timeout.is_some(),
            Action::Stop | Action::List => false,
        };
        let watch = until.filter(|_| waits).map(|until| execution.state().output.watch(until));
        let has_matched = || watch.as_ref().map(|watch| watch.has_matched());

        match input.action {
            Action::Input => {
                let sent = send(&job, input.text)?;
                if !waits {
                    let look =
                        JobLook { summary: summary(&job), output: String::new(), matched: None, output_file: None };
                    return Ok(Output::new(call.voice.say(&sent).into(), Data::One(look)));
                }
            }
            Action::Stop => runtime().block_on(execution.stop(Ending::Stopped)),
            _ => {}
        }
        let gave_up =
            waits && !execution.wait(time, call.cancel, |state| state.status.is_done || has_matched() == Some(true));
        call.cancel.check()?;

        // In this order, a job that is reported as ended has no output still to come.
        let (summary, status) = (summary(&job), execution.status());
        let note = match summary.running {
            true if gave_up => {
                format!("{} is still running after a wait of {}. Wait again, or stop it.", job.id, elapsed(time))
            }
            true => format!("{} is running.", job.id),
            false if has_matched() == Some(false) => {
                format!("{} {}, and `until` did not match.", job.id, outcome(&status))
            }
            false => format!("{} {}.", job.id, outcome(&status)),
        };
        let failure = job.started.failure().filter(|_| status.is_done && status.ending.is_none());
        let note = failure.map_or(note, |error| format!("{} has ended. {error}", job.id));
        let expired = match status.ending {
            Some(Ending::TimedOut(timeout)) => Some(timeout),
            // With `input` and `output`, a short wait is the usual way to give a job a moment.
            _ if gave_up && input.action == Action::Wait => input.timeout.map(Duration::from_millis),
            _ => None,
        };
        let mut notes = Vec::from_iter(lowered_note(call.limits, input.timeout).filter(|_| waits));
        notes.push(note);
        notes.extend(expired.and_then(|timeout| unit_note(call, timeout)));
        let look = Look::take(call, &job.started, notes, 0);
        let data = JobLook { summary, output: look.output, matched: has_matched(), output_file: look.file };
        Ok(Output::new(look.text, Data::One(data)))
    }
}

fn pattern(until: &str) -> Result<Regex> {
    RegexBuilder::new(until).multi_line(true).build().map_err(|error| {
        Error::invalid_input(
            format!("`until` {} is no valid regex", quoted(until)),
            "Put a backslash before punctuation",
        )
        .with_detail(error.to_string())
    })
}

/// Gives the words for what was sent.
fn send(job: &haft_shell::Job, text: Option<String>) -> Result<String> {
    let text = text.ok_or_else(|| Error::invalid_input("`text` is missing", "Give what to send"))?;
    let execution = &job.started.execution;
    if !job.is_running() {
        let cause = format!("{} {}", job.id, outcome(&execution.status()));
        return Err(Error::new(ErrorCode::Conflict, cause, "Read its last output, or start it again"));
    }
    match (execution.input(), text.strip_suffix(END_OF_INPUT)) {
        _ if !job.started.is_here() => {
            let cause = "Commands that the application runs take no input";
            return Err(Error::new(
                ErrorCode::Unsupported,
                cause,
                "Start it again with its input from a pipe or a file",
            ));
        }
        (haft_shell::Input::Closed, _) => {
            let next = "Start the command with `run_in_background` or `tty` in `bash` to send it any";
            return Err(Error::new(ErrorCode::Conflict, format!("The input of {} is closed", job.id), next));
        }
        // The Enter key sends a carriage return, and programs that read single keys expect one.
        (haft_shell::Input::Terminal, _) => {
            execution.write(text.replace("\r\n", "\r").replace('\n', "\r").as_bytes())?
        }
        (haft_shell::Input::Pipe, Some(last)) => execution.write(last.as_bytes()).map(|()| execution.close_input())?,
        (haft_shell::Input::Pipe, None) => execution.write(text.as_bytes())?,
    }
    let unfinished = if text.ends_with(char::is_control) { "" } else { ", with no line feed at the end" };
    Ok(format!(
        "Sent {} to {}{unfinished}. Use `wait` or `output` for its answer.",
        byte_size(text.len() as u64),
        job.id
    ))
}

fn summary(job: &haft_shell::Job) -> JobSummary {
    let status = job.started.execution.status();
    let ended = Some(status).filter(|status| status.is_done).unwrap_or_default();
    JobSummary {
        id: job.id.clone(),
        command: job.started.script.clone(),
        running: !status.is_done,
        exit_code: ended.exit_code(),
        signal: ended.signal(),
    }
}

fn list(call: &Call<'_>, jobs: &[Arc<haft_shell::Job>]) -> Output<Data> {
    let row = |job: &haft_shell::Job| {
        let execution = &job.started.execution;
        let running = || format!("has run for {}", elapsed(execution.duration()));
        let state = if job.is_running() { running() } else { outcome(&execution.status()) };
        format!("{} {state}: {}", job.id, window(&job.started.script.replace(char::is_control, " "), 0, 100))
    };
    let rows = Rows::new(call).fill(jobs.iter().rev().map(|job| row(job)));
    let more = (rows.count < jobs.len()).then(|| "Older jobs were left out.".to_owned());
    Output::new(
        rows.finish("There are no jobs.", more),
        Data::List { jobs: jobs.iter().map(|job| summary(job)).collect() },
    )
}
