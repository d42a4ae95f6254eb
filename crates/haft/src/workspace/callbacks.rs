//! Calls the functions that the program gave as a tool's options, such as `onQuestion`.

use std::time::Duration;

use serde_json::Value;

use haft_base::text::clip;
use haft_base::{Callback, Cancel, Error, ErrorCode, HostChannel, Result};

/// How much of the message of a function's exception the model is shown.
const MAX_MESSAGE_BYTES: usize = 2_000;

/// Calls the program's functions on behalf of one tool call.
#[derive(Clone, Copy)]
pub(crate) struct Callbacks<'a> {
    pub(super) host: &'a HostChannel,
    pub(super) cancel: &'a Cancel,
}

impl Callbacks<'_> {
    /// Calls the function of the option `name`, and waits for what it returns. Anything but text is returned as JSON.
    ///
    /// `callback` is the value of that option. If the program gave none, the call is `unavailable`.
    pub fn call(
        &self,
        name: &'static str,
        callback: Option<&Callback>,
        args: Value,
        timeout: Option<Duration>,
    ) -> Result<String> {
        if callback.is_none() {
            let cause = format!("The application has not configured this tool: it gives no {name} function");
            let error = Error::new(ErrorCode::Unavailable, cause, "Go on without it, and tell the user");
            return Err(error.with_reason("not-configured"));
        }
        let reply = self.host.ask(name, args).wait(self.cancel, timeout);
        self.cancel.check()?;
        let next = "Try once more, or go on without it";
        match reply {
            Some(Ok(Value::String(text))) => Ok(text),
            Some(Ok(Value::Null)) => Ok(String::new()),
            Some(Ok(other)) => Ok(other.to_string()),
            Some(Err(failure)) => {
                let message = clip(&failure.message, MAX_MESSAGE_BYTES).trim_end_matches('.');
                let cause = format!("The application's {name} failed: {message}");
                Err(Error::new(ErrorCode::Io, cause, next).with_reason("callback-failed"))
            }
            None => Err(Error::new(ErrorCode::Timeout, format!("The application's {name} timed out"), next)),
        }
    }
}
