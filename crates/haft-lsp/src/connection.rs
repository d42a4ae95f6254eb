//! JSON-RPC with a running server. A thread of its own reads, so the server is answered and drained between calls too.

use std::io::BufReader;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use serde_json::{Value, json};

use super::inbox::{Inbox, METHOD_NOT_FOUND};
use super::{PULSE, Patience, frame};
use haft_base::text::clip;
use haft_base::{Error, ErrorCode, Result};
use haft_shell::{Service, ServiceOutput};

/// The server gave up on the request, since the files changed or it was not ready.
const WORTH_REPEATING: [i64; 3] = [-32800, -32801, -32802];

struct Shared {
    inbox: Mutex<Inbox>,
    changed: Condvar,
    service: Service,
}

/// Dropping it ends the server.
pub struct Connection {
    shared: Arc<Shared>,
    command: String,
    last_id: u64,
}

impl Connection {
    pub fn open(
        command: &str,
        (service, output): (Service, ServiceOutput),
        inbox: Inbox,
        max_bytes: usize,
    ) -> Result<Self> {
        let shared = Arc::new(Shared { inbox: Mutex::new(inbox), changed: Condvar::new(), service });
        let reader = shared.clone();
        let thread = std::thread::Builder::new().name("haft-lsp".into());
        thread.spawn(move || reader.receive(output, max_bytes)).map_err(|error| Error::io(&error, command))?;
        Ok(Self { shared, command: command.to_owned(), last_id: 0 })
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.shared.inbox.lock()
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method }), params);
    }

    /// Sends a request, and gives the id by which [`Self::response`] waits for it.
    pub fn post(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.inbox().responses.insert(self.last_id, None);
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method }), params);
        self.last_id
    }

    /// The whole message. If it fails for want of patience, it can be asked again.
    pub fn response(&self, id: u64, patience: Patience<'_>) -> Result<Value> {
        let response = self.wait(patience, |inbox| inbox.responses.get_mut(&id)?.take())?;
        self.inbox().responses.remove(&id);
        Ok(response)
    }

    pub fn request(&mut self, method: &str, params: &Value, patience: Patience<'_>) -> Result<Value> {
        loop {
            patience.check()?;
            let id = self.post(method, params.clone());
            let mut response = self.response(id, patience).inspect_err(|_| {
                self.inbox().responses.remove(&id);
                self.notify("$/cancelRequest", json!({ "id": id }));
            })?;
            match &response["error"] {
                Value::Null => return Ok(response["result"].take()),
                error if error["code"].as_i64().is_some_and(|code| WORTH_REPEATING.contains(&code)) => {
                    std::thread::sleep(PULSE * 5);
                }
                error => return Err(self.refusal(method, error)),
            }
        }
    }

    /// Waits until all that the server has sent so far has arrived. The protocol has it refuse a request that starts
    /// with `$/` and that it does not know; one that ignores it instead is waited for only so long.
    pub fn round_trip(&mut self, patience: Patience<'_>) -> Result<()> {
        let sent_at = Instant::now();
        let id = self.post("$/ping", Value::Null);
        let outcome = self.wait(patience, |inbox| {
            let has_responded = inbox.responses.get(&id).is_some_and(Option::is_some);
            if has_responded || sent_at.elapsed() > patience.silence { Some(()) } else { None }
        });
        self.inbox().responses.remove(&id);
        outcome
    }

    /// Blocks until `outcome` has one.
    pub fn wait<T>(&self, patience: Patience<'_>, mut outcome: impl FnMut(&mut Inbox) -> Option<T>) -> Result<T> {
        let mut inbox = self.inbox();
        loop {
            if let Some(outcome) = outcome(&mut inbox) {
                return Ok(outcome);
            }
            if let Some(ending) = &inbox.ending {
                return Err(self.failure(ending));
            }
            patience.check()?;
            self.shared.changed.wait_for(&mut inbox, PULSE);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.inbox().ending.is_some()
    }

    /// Ends the server, and waits until none of its processes is left.
    pub fn close(self) {
        self.shared.service.stop();
        self.shared.service.wait();
    }

    /// `what` the server did, with the last of what it printed.
    pub fn failure(&self, what: &str) -> Error {
        let cause = format!("The language server {} {what}", self.command);
        let next = "Use `grep` for now, and tell the user, who can check its installation and the lsp option";
        Error::new(ErrorCode::Unavailable, cause, next).with_detail(self.shared.service.last_errors())
    }

    fn refusal(&self, method: &str, error: &Value) -> Error {
        if error["code"] == METHOD_NOT_FOUND {
            let cause = format!("The language server {} does not offer {method}", self.command);
            return Error::new(ErrorCode::Unsupported, cause, "Use another operation, or `grep`");
        }
        let cause = format!("The language server refused: {}", message_of(error));
        Error::invalid_input(cause, "Check the position and the names, or use `grep`")
    }

    fn send(&self, mut message: Value, params: Value) {
        if !params.is_null() {
            message["params"] = params;
        }
        self.shared.service.write(&frame::encode(&message));
    }
}

/// The first line of a response's error, since a stack trace may follow.
pub fn message_of(error: &Value) -> &str {
    let first_line = error["message"].as_str().and_then(|message| message.lines().next());
    clip(first_line.unwrap_or("no reason given"), 500).trim_end_matches('.')
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.service.stop();
    }
}

impl Shared {
    fn receive(&self, output: ServiceOutput, max_bytes: usize) {
        let mut output = BufReader::new(output);
        let ending = loop {
            match frame::read(&mut output, max_bytes) {
                Ok(Some(message)) => {
                    let reply = self.inbox.lock().take_in(message);
                    reply.inspect(|reply| self.service.write(&frame::encode(reply)));
                    self.changed.notify_all();
                }
                Ok(None) => break self.service.ending(),
                Err(error) => break error.to_string(),
            }
        };
        self.inbox.lock().ending = Some(ending);
        self.changed.notify_all();
        // After a broken message there is no telling where the next one starts.
        self.service.stop();
        output.into_inner().drain();
    }
}
