//! Wording that `bash` and `job` share.

use std::time::Duration;

use crate::workspace::Call;
use haft_base::{Limits, byte_size, counted};
use haft_shell::output::Budget;
use haft_shell::{Ending, Launched, Status};

pub fn max_text_bytes(limits: &Limits) -> usize {
    limits.max_output_bytes.min(limits.max_text_bytes)
}

/// A model that gives a `timeout` below this may have meant seconds.
const SUSPECT_TIMEOUT: Duration = Duration::from_secs(1);

/// How long a call may wait.
pub fn wait_time(limits: &Limits, timeout: Option<u64>) -> Duration {
    Duration::from_millis(timeout.unwrap_or(limits.command_timeout).min(limits.max_command_timeout))
}

/// For a `timeout` that [`wait_time`] had to lower.
pub fn lowered_note(limits: &Limits, timeout: Option<u64>) -> Option<String> {
    let max = limits.max_command_timeout;
    timeout.filter(|asked| *asked > max).map(|_| format!("`timeout` was lowered to the maximum of {max} ms."))
}

/// For a `timeout` of the model's that has run out, if it is so short that seconds may have been meant.
pub fn unit_note(call: &Call<'_>, timeout: Duration) -> Option<String> {
    if timeout.is_zero() || timeout >= SUSPECT_TIMEOUT || call.voice.signature.counts_seconds() {
        return None;
    }
    let number = timeout.as_millis();
    Some(format!("`timeout` is in milliseconds: for {}, give {}.", counted(number as usize, "second"), number * 1_000))
}

pub fn elapsed(time: Duration) -> String {
    match time.as_millis() {
        millis @ 0..1_000 => format!("{millis} ms"),
        millis => format!("{} s", (millis / 100) as f64 / 10.0),
    }
}

/// The end of a sentence about a command that has ended.
pub fn outcome(status: &Status) -> String {
    match (status.ending, status.exit_code(), status.signal()) {
        (Some(Ending::TimedOut(time)), ..) => format!("timed out after {} and was stopped", elapsed(time)),
        (Some(Ending::Stopped), ..) => "was stopped".into(),
        (_, Some(code), _) => format!("exited with code {code}"),
        (.., Some(signal)) => format!("was ended by {signal}"),
        _ => "was lost, because the process that watched it was killed".into(),
    }
}

/// The output that is new since the last look, ready to be shown.
pub struct Look {
    pub output: String,
    /// The output and, below it, the notes.
    pub text: String,
    pub is_truncated: bool,
    pub file: Option<String>,
}

impl Look {
    /// `reserved` bytes of the result are left free for the caller.
    pub fn take(call: &Call<'_>, started: &Launched, mut notes: Vec<String>, reserved: usize) -> Self {
        let (fresh, is_binary) = {
            let output = &mut started.execution.state().output;
            (output.take_merged(), output.is_binary())
        };
        let whole =
            Budget { bytes: max_text_bytes(call.limits).saturating_sub(reserved), lines: call.limits.max_output_lines };
        if is_binary && !fresh.is_empty() {
            notes.push("The output is binary. Send it to a file, or through xxd.".into());
        }
        if let Some(rule) = started.refusal(&fresh.render(whole), call.launch(None).rules) {
            notes.push(format!("The sandbox probably refused this: {rule}. Work within its rules, or ask the user."));
        }
        let below = |notes: &[String]| notes.iter().map(|note| call.voice.note(note)).collect::<String>();
        let budget = |notes: &[String]| if notes.is_empty() { whole } else { whole.after(&below(notes)) };

        let is_truncated = !fresh.fits(budget(&notes));
        let saved = is_truncated.then(|| started.execution.state().output.save()).flatten();
        let file = saved.as_ref().map(|saved| call.show(&saved.path));
        if is_truncated {
            notes.push(match saved.zip(file.as_ref()) {
                Some((saved, file)) if saved.is_complete => {
                    format!("All of the output is in {file}. Use `read` or `grep` on it.")
                }
                Some((saved, file)) => {
                    format!("The first {} are in {file}. Use `read` or `grep` on it.", byte_size(saved.bytes))
                }
                None => "The rest could not be saved. Filter the output, or send it to a file.".into(),
            });
        }
        let output = fresh.render(budget(&notes));
        let text = match (output.trim_end_matches('\n'), below(&notes)) {
            ("", below) if below.is_empty() => "(no output)".into(),
            ("", below) => below[1..].into(),
            (shown, below) if below.is_empty() => shown.into(),
            (shown, below) => format!("{shown}\n{below}"),
        };
        Self { output, text, is_truncated, file }
    }
}
