//! Wording that `bash` and `job` share.

use std::time::Duration;

use crate::workspace::ToolContext;
use haft_base::{Limits, byte_size, counted};
use haft_shell::output::Budget;
use haft_shell::{ExecutionStatus, StartedCommand, StopReason};

/// The limit on the text of a command's result.
pub fn max_text_bytes(limits: &Limits) -> usize {
    limits.max_output_bytes.min(limits.max_text_bytes)
}

/// A model that gives a `timeout` below this may have meant seconds.
const SUSPICIOUSLY_SHORT_TIMEOUT: Duration = Duration::from_secs(1);

/// How long a call may wait.
pub fn wait_time(limits: &Limits, timeout: Option<u64>) -> Duration {
    Duration::from_millis(timeout.unwrap_or(limits.command_timeout).min(limits.max_command_timeout))
}

/// The note for a `timeout` that [`wait_time`] had to lower.
pub fn timeout_lowered_note(limits: &Limits, timeout: Option<u64>) -> Option<String> {
    let max = limits.max_command_timeout;
    timeout.filter(|asked| *asked > max).map(|_| format!("`timeout` was lowered to the maximum of {max} ms."))
}

/// The note for a `timeout` that has run out, if it is so short that the model may have meant seconds.
pub fn timeout_unit_note(context: &ToolContext<'_>, timeout: Duration) -> Option<String> {
    if timeout.is_zero() || timeout >= SUSPICIOUSLY_SHORT_TIMEOUT || context.messages.signature.counts_seconds() {
        return None;
    }
    let number = timeout.as_millis();
    Some(format!("`timeout` is in milliseconds: for {}, give {}.", counted(number as usize, "second"), number * 1_000))
}

/// Writes a duration such as `250 ms` or `1.5 s`.
pub fn elapsed(time: Duration) -> String {
    match time.as_millis() {
        millis @ 0..1_000 => format!("{millis} ms"),
        millis => format!("{} s", (millis / 100) as f64 / 10.0),
    }
}

/// The end of a sentence about a command that has ended.
pub fn outcome(status: &ExecutionStatus) -> String {
    match (status.stop_reason, status.exit_code(), status.signal()) {
        (Some(StopReason::TimedOut(time)), ..) => format!("timed out after {} and was stopped", elapsed(time)),
        (Some(StopReason::Stopped), ..) => "was stopped".into(),
        (_, Some(code), _) => format!("exited with code {code}"),
        (.., Some(signal)) => format!("was ended by {signal}"),
        _ => "was lost, because the process that watched it was killed".into(),
    }
}

/// What a command has written since its output was last taken, ready to be shown.
pub struct NewOutput {
    /// The output alone, cut to the limits.
    pub output: String,
    /// The output and, below it, the notes.
    pub text: String,
    pub is_truncated: bool,
    /// The file to which the output was saved, if `output` leaves some out.
    pub file: Option<String>,
}

impl NewOutput {
    /// Takes the new output of a command. `reserved_bytes` of the result are left free for the caller.
    pub fn take(
        context: &ToolContext<'_>,
        command: &StartedCommand,
        mut notes: Vec<String>,
        reserved_bytes: usize,
    ) -> Self {
        let (new_output, is_binary) = {
            let output = &mut command.execution.state().output;
            (output.take_merged(), output.is_binary())
        };
        let full_budget = Budget {
            bytes: max_text_bytes(context.limits).saturating_sub(reserved_bytes),
            lines: context.limits.max_output_lines,
        };
        if is_binary && !new_output.is_empty() {
            notes.push("The output is binary. Send it to a file, or through xxd.".into());
        }
        if let Some(rule) = command.explain_refusal(&new_output.render(full_budget), context.commands().path_rules()) {
            notes.push(format!("The sandbox probably refused this: {rule}. Work within its rules, or ask the user."));
        }
        let render_notes = |notes: &[String]| notes.iter().map(|note| context.messages.note(note)).collect::<String>();
        let budget_beside =
            |notes: &[String]| if notes.is_empty() { full_budget } else { full_budget.after(&render_notes(notes)) };

        let is_truncated = !new_output.fits(budget_beside(&notes));
        let mut file = None;
        if is_truncated {
            let saved = command.execution.state().output.save();
            if let Some(saved) = saved {
                let path = context.paths().show(&saved.path);
                notes.push(if saved.is_complete {
                    format!("All of the output is in {path}. Use `read` or `grep` on it.")
                } else {
                    format!("The first {} are in {path}. Use `read` or `grep` on it.", byte_size(saved.bytes))
                });
                file = Some(path);
            } else {
                notes.push("The rest could not be saved. Filter the output, or send it to a file.".into());
            }
        }
        let output = new_output.render(budget_beside(&notes));
        let text = join_output_and_notes(output.trim_end_matches('\n'), &render_notes(&notes));
        Self { output, text, is_truncated, file }
    }
}

/// `notes` is empty or starts with a line break.
fn join_output_and_notes(output: &str, notes: &str) -> String {
    match (output, notes) {
        ("", "") => "(no output)".into(),
        ("", notes) => notes[1..].into(),
        (output, "") => output.into(),
        (output, notes) => format!("{output}\n{notes}"),
    }
}
