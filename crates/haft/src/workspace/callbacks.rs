//! A tool's calls to the functions among its options.

use std::time::Duration;

use serde_json::Value;

use super::Call;
use haft_base::text::clip;
use haft_base::{Callback, Error, ErrorCode, Result};

impl Call<'_> {
    /// What the function returns. Anything but text comes as JSON.
    pub fn call_back(
        &self,
        (name, given): (&'static str, &Option<Callback>),
        args: Value,
        timeout: Option<Duration>,
    ) -> Result<String> {
        if given.is_none() {
            let cause = format!("The application has not configured this tool: it gives no {name} function");
            return Err(Error::new(ErrorCode::Unavailable, cause, "Go on without it, and tell the user"));
        }
        let answer = self.application.ask(name, args).wait(self.cancel, timeout);
        self.cancel.check()?;
        let failed = |code, what: &str| {
            Error::new(code, format!("The application's {name} {what}"), "Try once more, or go on without it")
        };
        match answer {
            Some(Ok(Value::String(text))) => Ok(text),
            Some(Ok(Value::Null)) => Ok(String::new()),
            Some(Ok(other)) => Ok(other.to_string()),
            Some(Err(failure)) => {
                Err(failed(ErrorCode::Io, &format!("failed: {}", clip(&failure.message, 2_000).trim_end_matches('.'))))
            }
            None => Err(failed(ErrorCode::Timeout, "timed out")),
        }
    }
}
