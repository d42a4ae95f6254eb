//! What is known of one sub-agent's run, and how its end is recorded.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use haft_base::text::clip;
use haft_base::{HostReply, counted};

const MAX_FAILURE_BYTES: usize = 2_000;

// Whether a sub-agent still runs, or how it ended.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum SubAgentStatus {
    Running,
    Completed,
    Failed,
    Stopped,
    TimedOut,
}

// One run of a sub-agent, as the `agent` tool reports it.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgentTask")]
pub struct SubAgentTask {
    pub id: String,
    /// Its kind.
    pub agent: String,
    pub description: String,
    pub status: SubAgentStatus,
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
    pub usage: Option<SubAgentUsage>,
}

// The steps and tokens that a run has used.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgentUsage")]
pub struct SubAgentUsage {
    pub steps: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// The host's reply when a run has ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    text: String,
    usage: SubAgentUsage,
    is_out_of_steps: bool,
}

/// How a run ended.
pub(super) enum Ending {
    Replied(HostReply),
    Stopped,
    TimedOut(Duration),
}

impl SubAgentTask {
    /// A task that has just started, with a new id.
    pub(super) fn new(agent: &str, description: String) -> Self {
        Self {
            id: new_id(),
            agent: agent.into(),
            description,
            status: SubAgentStatus::Running,
            elapsed_ms: 0,
            result: None,
            truncated: false,
            error: None,
            usage: None,
        }
    }

    pub(super) fn record_ending(&mut self, ending: Ending, max_result_chars: usize) {
        match ending {
            Ending::Stopped => self.status = SubAgentStatus::Stopped,
            Ending::TimedOut(timeout) => {
                self.status = SubAgentStatus::TimedOut;
                self.error = Some(format!("It timed out after {} ms.", timeout.as_millis()));
            }
            Ending::Replied(Err(failure)) => self.record_failure(clip(&failure.message, MAX_FAILURE_BYTES).to_owned()),
            Ending::Replied(Ok(reply)) => match Report::deserialize(reply) {
                Ok(report) => self.record_report(report, max_result_chars),
                Err(error) => self.record_failure(error.to_string()),
            },
        }
    }

    fn record_failure(&mut self, message: String) {
        self.status = SubAgentStatus::Failed;
        self.error = Some(message);
    }

    fn record_report(&mut self, Report { mut text, usage, is_out_of_steps }: Report, max_result_chars: usize) {
        if let Some((end, _)) = text.char_indices().nth(max_result_chars) {
            text.truncate(end);
            self.truncated = true;
        }
        text.shrink_to_fit();
        if is_out_of_steps {
            let steps = counted(usage.steps as usize, "step");
            self.error = Some(format!("It was stopped after {steps}, before it had answered."));
        }
        self.status = SubAgentStatus::Completed;
        self.result = Some(text);
        self.usage = Some(usage);
    }
}

/// `agent_` and a random version 4 UUID.
fn new_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("agent_{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
