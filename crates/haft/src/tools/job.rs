//! `job`: reads, waits for, feeds and stops what `bash` left running.

use std::sync::Arc;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::{self, NewOutput, elapsed, outcome, timeout_lowered_note, timeout_unit_note, wait_time};
use super::wording::Rows;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::excerpt_around;
use haft_base::{Error, ErrorCode, Limits, Result, byte_size, quoted, runtime};
use haft_shell::{ExecutionStatus, StopReason};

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
    One(JobWithOutput),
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
#[schemars(rename = "JobLook")]
pub struct JobWithOutput {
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
    const ORDER: CallOrder = CallOrder::Follows;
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

    fn reaches_network(workspace: &Workspace) -> bool {
        workspace.commands.can_reach_network()
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, input: Input) -> Result<Output<Data>> {
        if input.action == Action::List {
            return Ok(list(context, &context.commands().jobs()?.list()));
        }
        let id = input.id.ok_or_else(|| Error::invalid_input("`id` is missing", "Find it with the `list` action"))?;
        let job = context.commands().jobs()?.get(&id)?;
        let execution = &job.command.execution;
        let until = input.until.as_deref().filter(|until| !until.is_empty()).map(parse_until).transpose()?;
        let max_wait = wait_time(context.limits, input.timeout);
        let must_wait = match input.action {
            Action::Wait => true,
            Action::Input | Action::Output => until.is_some() || input.timeout.is_some(),
            Action::Stop | Action::List => false,
        };
        let watch = until.filter(|_| must_wait).map(|until| execution.state().output.watch(until));
        let has_matched = || watch.as_ref().map(|watch| watch.has_matched());

        match input.action {
            Action::Input => {
                let sent = send_input(&job, input.text)?;
                if !must_wait {
                    let data = JobWithOutput {
                        summary: summary(&job),
                        output: String::new(),
                        matched: None,
                        output_file: None,
                    };
                    return Ok(Output::new(context.messages.rewrite(&sent).into(), Data::One(data)));
                }
            }
            Action::Stop => runtime().block_on(execution.stop(StopReason::Stopped)),
            _ => {}
        }
        let wait_timed_out = must_wait
            && !execution.wait(max_wait, context.cancel, |state| state.status.is_done || has_matched() == Some(true));
        context.cancel.check()?;

        // The status is read before the output, so a job that is reported as ended has no output still to come.
        let summary = summary(&job);
        let status = execution.status();
        let failure = job.command.runner_error().filter(|_| status.is_done && status.stop_reason.is_none());
        let note = if let Some(error) = failure {
            format!("{} has ended. {error}", job.id)
        } else if summary.running && wait_timed_out {
            format!("{} is still running after a wait of {}. Wait again, or stop it.", job.id, elapsed(max_wait))
        } else if summary.running {
            format!("{} is running.", job.id)
        } else if has_matched() == Some(false) {
            format!("{} {}, and `until` did not match.", job.id, outcome(&status))
        } else {
            format!("{} {}.", job.id, outcome(&status))
        };
        let expired_timeout = match status.stop_reason {
            Some(StopReason::TimedOut(timeout)) => Some(timeout),
            // With `input` and `output`, a short wait is the usual way to give a job a moment.
            _ if wait_timed_out && input.action == Action::Wait => input.timeout.map(Duration::from_millis),
            _ => None,
        };
        let mut notes = Vec::from_iter(timeout_lowered_note(context.limits, input.timeout).filter(|_| must_wait));
        notes.push(note);
        notes.extend(expired_timeout.and_then(|timeout| timeout_unit_note(context, timeout)));
        let new_output = NewOutput::take(context, &job.command, notes, 0);
        let data =
            JobWithOutput { summary, output: new_output.output, matched: has_matched(), output_file: new_output.file };
        Ok(Output::new(new_output.text, Data::One(data)))
    }
}

fn parse_until(until: &str) -> Result<Regex> {
    RegexBuilder::new(until).multi_line(true).build().map_err(|error| {
        Error::invalid_input(
            format!("`until` {} is no valid regex", quoted(until)),
            "Put a backslash before punctuation",
        )
        .with_detail(error.to_string())
    })
}

/// Writes to the job's input, and returns the sentence that tells the model so.
fn send_input(job: &haft_shell::Job, text: Option<String>) -> Result<String> {
    let text = text.ok_or_else(|| Error::invalid_input("`text` is missing", "Give what to send"))?;
    let execution = &job.command.execution;
    if !job.is_running() {
        let cause = format!("{} {}", job.id, outcome(&execution.status()));
        let next = "Read its last output, or start it again";
        return Err(Error::new(ErrorCode::Conflict, cause, next).with_reason("job-ended"));
    }
    if !job.command.is_local() {
        let cause = "Commands that the application runs take no input";
        let next = "Start it again with its input from a pipe or a file";
        return Err(Error::new(ErrorCode::Unsupported, cause, next).with_reason("host-runner"));
    }
    match (execution.input(), text.strip_suffix(END_OF_INPUT)) {
        (haft_shell::Input::Closed, _) => {
            let cause = format!("The input of {} is closed", job.id);
            let next = "Start the command with `run_in_background` or `tty` in `bash` to send it any";
            return Err(Error::new(ErrorCode::Conflict, cause, next).with_reason("input-closed"));
        }
        // The Enter key sends a carriage return, and programs that read single keys expect one.
        (haft_shell::Input::Terminal, _) => {
            execution.write(text.replace("\r\n", "\r").replace('\n', "\r").as_bytes())?
        }
        (haft_shell::Input::Pipe, Some(last)) => {
            execution.write(last.as_bytes())?;
            execution.close_input();
        }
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
    let status = job.command.execution.status();
    // The shell may have exited while its children run on. Its exit code is shown only when they have ended too.
    let ended = if status.is_done { status } else { ExecutionStatus::default() };
    JobSummary {
        id: job.id.clone(),
        command: job.command.script.clone(),
        running: !status.is_done,
        exit_code: ended.exit_code(),
        signal: ended.signal(),
    }
}

fn list(context: &ToolContext<'_>, jobs: &[Arc<haft_shell::Job>]) -> Output<Data> {
    let row = |job: &haft_shell::Job| {
        let execution = &job.command.execution;
        let running = || format!("has run for {}", elapsed(execution.duration()));
        let state = if job.is_running() { running() } else { outcome(&execution.status()) };
        format!("{} {state}: {}", job.id, excerpt_around(&job.command.script.replace(char::is_control, " "), 0, 100))
    };
    let rows = Rows::new(context).fill(jobs.iter().rev().map(|job| row(job)));
    let more = (rows.count < jobs.len()).then(|| "Older jobs were left out.".to_owned());
    Output::new(
        rows.finish("There are no jobs.", more),
        Data::List { jobs: jobs.iter().map(|job| summary(job)).collect() },
    )
}
