//! What the application hears of running jobs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What `onEvent` receives.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[schemars(rename = "JobEvent")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum JobEvent {
    /// At most ten a second for a job, each within the limits of one result.
    JobOutput {
        job_id: String,
        text: String,
        /// Where `cwd` is a function: the folder that it gave. Each folder has its own job ids.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
    },
    /// The job's last process has gone.
    JobExit {
        job_id: String,
        exit_code: Option<i32>,
        signal: Option<String>,
        /// Where `cwd` is a function: the folder that it gave. Each folder has its own job ids.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
    },
}

impl JobEvent {
    /// Sets the event's `cwd`.
    pub fn in_folder(mut self, folder: &str) -> Self {
        let (Self::JobOutput { cwd, .. } | Self::JobExit { cwd, .. }) = &mut self;
        *cwd = Some(folder.to_owned());
        self
    }
}

/// Receives the events of jobs. It runs while the job's state is locked, so it must not block.
pub type JobListener = Arc<dyn Fn(JobEvent) + Send + Sync>;
