//! JSON-RPC with a running server. Each connection has a reader thread, so that the server's output is drained and its
//! requests are answered between calls too.

use std::io::BufReader;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gen_lsp_types::{ErrorCodes, LspErrorCodes};
use haft_base::{Error, ErrorCode, Result};
use haft_shell::{Service, ServiceOutput};
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Serialize;
use serde_json::Value;
use tracing::{debug, warn};

use super::frame;
use super::inbox::{Inbox, RequestId, Response, ResponseError};
use super::notifications::{self, Notification};
use super::requests::{self, Request};
use crate::deadline::{Deadline, POLL_INTERVAL};

/// The pause before a request is sent again.
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// A request or a notification, as it is sent.
#[derive(Serialize)]
struct Envelope<'a> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<RequestId>,
    method: &'a str,
    #[serde(skip_serializing_if = "Value::is_null")]
    params: &'a Value,
}

/// What the connection shares with its reader thread.
struct Shared {
    /// The server's `command`, which names it in errors and logs.
    server_name: String,
    inbox: Mutex<Inbox>,
    inbox_changed: Condvar,
    process: Service,
}

/// The client's end of a running server. Dropping it ends the server.
pub(crate) struct Connection {
    shared: Arc<Shared>,
    last_id: RequestId,
}

impl Connection {
    /// Starts the reader thread. A message over `max_message_bytes` ends the server.
    pub fn open(
        server_name: &str,
        (process, output): (Service, ServiceOutput),
        inbox: Inbox,
        max_message_bytes: usize,
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
            server_name: server_name.to_owned(),
            inbox: Mutex::new(inbox),
            inbox_changed: Condvar::new(),
            process,
        });
        let reader = shared.clone();
        std::thread::Builder::new()
            .name("haft-lsp".into())
            .spawn(move || reader.read_until_end(output, max_message_bytes))
            .map_err(|error| Error::io(&error, server_name))?;
        Ok(Self { shared, last_id: 0 })
    }

    /// The reader thread waits while the guard is held.
    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.shared.inbox.lock()
    }

    pub fn notify(&self, notification: &Notification) {
        self.send(None, notification.method, &notification.params);
    }

    /// Sends a request without waiting. [`Self::wait_for_response`] takes the id that this returns.
    pub fn start_request(&mut self, request: &Request) -> RequestId {
        self.last_id = self.last_id.wrapping_add(1);
        self.inbox().expect_response(self.last_id);
        self.send(Some(self.last_id), request.method, &request.params);
        self.last_id
    }

    /// If the deadline passes first, the response is still kept for a later call of this method.
    pub fn wait_for_response(&self, id: RequestId, deadline: Deadline<'_>) -> Result<Response> {
        self.wait_for(deadline, |inbox| inbox.take_response(id))
    }

    /// Sends a request and waits for its result. It is sent again for as long as the server drops it.
    pub fn request(&mut self, request: &Request, deadline: Deadline<'_>) -> Result<Value> {
        loop {
            deadline.check()?;
            let id = self.start_request(request);
            match self.wait_for_response(id, deadline) {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(error)) if is_worth_repeating(&error) => {
                    debug!(method = request.method, code = error.code, "repeating a request that the server dropped");
                    std::thread::sleep(RETRY_DELAY);
                }
                Ok(Err(error)) => return Err(self.refusal(request.method, &error)),
                Err(error) => {
                    self.inbox().forget_request(id);
                    self.notify(&notifications::cancel(id));
                    return Err(error);
                }
            }
        }
    }

    /// Waits until everything that the server has sent so far has arrived. If the server ignores the request that
    /// this sends, the wait ends after the deadline's silence timeout.
    pub fn round_trip(&mut self, deadline: Deadline<'_>) -> Result<()> {
        let sent_at = Instant::now();
        let id = self.start_request(&requests::ping());
        let outcome = self.wait_for(deadline, |inbox| {
            let is_done = inbox.take_response(id).is_some() || sent_at.elapsed() > deadline.silence_timeout();
            if is_done { Some(()) } else { None }
        });
        self.inbox().forget_request(id);
        outcome
    }

    /// Blocks until `poll` gives a value. It is called after each message, and at short intervals. Fails if the server
    /// ends, the deadline passes or the call is aborted.
    pub fn wait_for<T>(&self, deadline: Deadline<'_>, mut poll: impl FnMut(&mut Inbox) -> Option<T>) -> Result<T> {
        let mut inbox = self.inbox();
        loop {
            if let Some(value) = poll(&mut inbox) {
                return Ok(value);
            }
            if let Some(end_cause) = &inbox.end_cause {
                return Err(self.server_failure(end_cause));
            }
            deadline.check()?;
            self.shared.inbox_changed.wait_for(&mut inbox, POLL_INTERVAL);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.inbox().end_cause.is_some()
    }

    /// Ends the server, and waits until none of its processes is left.
    pub fn close(self) {
        self.shared.process.stop();
        self.shared.process.wait();
    }

    /// The error for a server that is of no further use, with the end of its standard error. `what_happened` is the
    /// rest of a sentence about the server.
    pub fn server_failure(&self, what_happened: &str) -> Error {
        let cause = format!("The language server {} {what_happened}", self.shared.server_name);
        let next = "Use `grep` for now, and tell the user, who can check its installation and the lsp option";
        Error::new(ErrorCode::Unavailable, cause, next)
            .with_reason("lsp-server-failed")
            .with_detail(self.shared.process.stderr_tail())
    }

    fn refusal(&self, method: &str, error: &ResponseError) -> Error {
        debug!(method, code = error.code, "a language server refused a request");
        if error.code.map(ErrorCodes::from) == Some(ErrorCodes::MethodNotFound) {
            let cause = format!("The language server {} does not offer {method}", self.shared.server_name);
            return Error::new(ErrorCode::Unsupported, cause, "Use another operation, or `grep`")
                .with_reason("lsp-method-not-found");
        }
        let cause = format!("The language server refused: {}", error.summary());
        Error::invalid_input(cause, "Check the position and the names, or use `grep`").with_reason("lsp-refused")
    }

    fn send(&self, id: Option<RequestId>, method: &str, params: &Value) {
        self.shared.process.write(&frame::encode(&Envelope { jsonrpc: "2.0", id, method, params }));
    }
}

/// Whether the server gave up on the request because the files changed, or because it was not ready.
fn is_worth_repeating(error: &ResponseError) -> bool {
    matches!(
        error.code.map(LspErrorCodes::from),
        Some(LspErrorCodes::RequestCancelled | LspErrorCodes::ContentModified | LspErrorCodes::ServerCancelled)
    )
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.process.stop();
    }
}

impl Shared {
    /// The body of the reader thread.
    fn read_until_end(&self, output: ServiceOutput, max_message_bytes: usize) {
        let mut output = BufReader::new(output);
        let end_cause = loop {
            match frame::read(&mut output, max_message_bytes) {
                Ok(Some(message)) => {
                    let response = self.inbox.lock().receive(message);
                    if let Some(response) = response {
                        self.process.write(&frame::encode(&response));
                    }
                    self.inbox_changed.notify_all();
                }
                Ok(None) => {
                    let end_cause = self.process.describe_exit();
                    debug!(server = self.server_name, end_cause, "a language server has ended");
                    break end_cause;
                }
                Err(error) => {
                    // The error's text may quote the server's output, so it is not logged.
                    warn!(server = self.server_name, "stopping a language server that sent a broken message");
                    break error.to_string();
                }
            }
        };
        self.inbox.lock().end_cause = Some(end_cause);
        self.inbox_changed.notify_all();
        // After a broken message the start of the next one cannot be found, so the server is of no further use.
        self.process.stop();
        output.into_inner().drain();
    }
}
