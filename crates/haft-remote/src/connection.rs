//! The client's end of a connection: the calls under way, and what becomes of them when the connection is lost.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{oneshot, watch};
use tracing::debug;

use crate::handshake::Transport;
use crate::protocol::{CallHeader, ClientMessage, ServerMessage};
use crate::wire::{self, LineReader, LineWriter};
use haft::ToolError;
use haft::tool::{CallResult, RawInput};
use haft_base::{Cancel, Error, ErrorCode, runtime};
use haft_shell::JobListener;

/// A JavaScript string cannot be longer.
const MAX_RESULT_BYTES: usize = 500_000_000;
/// The wait for the command to end once its output has ended.
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// A call that has no result yet.
pub struct PendingCall {
    /// The model's name for the tool.
    pub tool_name: String,
    pub max_text_bytes: usize,
    pub progress: watch::Sender<String>,
    /// Takes the result as JSON.
    pub finish: Box<dyn FnOnce(String) + Send>,
}

impl PendingCall {
    fn settle(self, result_json: String) {
        drop(self.progress);
        (self.finish)(result_json);
    }

    /// Ends the call with an error of the client's own.
    pub fn fail(self, error: &Error) {
        debug!(tool = self.tool_name, code = %error.code, "remote call failed on the client");
        let result = CallResult::from(ToolError::new(&self.tool_name, error, self.max_text_bytes));
        self.settle(result.to_json());
    }
}

#[derive(Default)]
enum ConnectionState {
    #[default]
    Open,
    /// The program has closed the workspace.
    Closed,
    /// The connection has ended by itself. A new call gets this error.
    Lost(Error),
}

impl ConnectionState {
    /// The error for a call that can no longer be sent.
    fn refusal(&self) -> Option<Error> {
        match self {
            Self::Open => None,
            Self::Closed => Some(
                Error::new(ErrorCode::Unavailable, "The workspace is closed", "Tell the user, and stop")
                    .with_reason("workspace-closed"),
            ),
            Self::Lost(error) => Some(error.clone()),
        }
    }
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    unsent: HashMap<u64, PendingCall>,
    sent: HashMap<u64, PendingCall>,
    state: ConnectionState,
}

impl Calls {
    fn mark_lost(&mut self, error: Error) {
        if !matches!(self.state, ConnectionState::Closed) {
            self.state = ConnectionState::Lost(error);
        }
    }

    /// Fails every call that is under way, and tells each whether it may have run.
    fn fail_all(&mut self, why: &str, stderr: &str) {
        let unsent_error = connection_lost(why, stderr, Delivery::Unsent);
        let sent_error = connection_lost(why, stderr, Delivery::Sent);
        for (_, call) in self.unsent.drain() {
            call.fail(&unsent_error);
        }
        for (_, call) in self.sent.drain() {
            call.fail(&sent_error);
        }
        self.mark_lost(unsent_error);
    }
}

/// A connection to a server. Dropping it closes the connection.
pub struct Connection {
    calls: Arc<Mutex<Calls>>,
    writer: LineWriter,
    /// Fires when the command has ended, and every call has its result.
    finished: Cancel,
}

impl Connection {
    /// Starts a thread that reads the server's messages, and a task that cleans up when the connection ends.
    pub fn open(transport: Transport, silence_timeout: Duration, listener: Option<JobListener>) -> io::Result<Self> {
        let Transport { process, reader, writer } = transport;
        let connection = Self { calls: Arc::default(), writer: writer.clone(), finished: Cancel::default() };
        let heartbeat = reader.heartbeat.clone();
        let (sender, reading_ended) = oneshot::channel();
        let calls = connection.calls.clone();
        wire::spawn_thread(move || {
            // Nobody receives this if the heartbeat has stopped first.
            let _ = sender.send(read_messages(reader, &calls, listener));
        })?;
        let calls = connection.calls.clone();
        let finished = connection.finished.clone();
        runtime().spawn(async move {
            let (fault, grace) = tokio::select! {
                outcome = reading_ended => (outcome.ok().and_then(Result::err), EXIT_WAIT),
                () = heartbeat.stopped(silence_timeout) => {
                    (Some(format!("it was silent for {} ms", silence_timeout.as_millis())), Duration::ZERO)
                }
            };
            // Nothing is sent from here on, so that as many calls as possible can be told that they did not run.
            calls.lock().mark_lost(connection_lost("it has ended", "", Delivery::Unsent));
            writer.end();
            let exit = runtime().spawn_blocking(move || process.end(grace)).await.unwrap_or_default();
            let why = fault.or(exit.status.map(|status| format!("its command ended, {status}")));
            let why = why.as_deref().unwrap_or("it has ended");
            debug!(why, "connection to the server ended");
            calls.lock().fail_all(why, &exit.stderr);
            finished.cancel();
        });
        Ok(connection)
    }

    /// Gives the call an id, and queues it for sending. `call` is settled exactly once, on any thread.
    pub fn call(&self, mut header: CallHeader, input: RawInput, cancel: Cancel, call: PendingCall) {
        let progress = call.progress.subscribe();
        let mut calls = self.calls.lock();
        if let Some(refusal) = calls.state.refusal() {
            return call.fail(&refusal);
        }
        calls.last_id += 1;
        let id = calls.last_id;
        calls.unsent.insert(id, call);
        drop(calls);
        header.id = id;
        let calls = self.calls.clone();
        let cancel_before_sending = cancel.clone();
        self.writer.send_later(move || encode_call(&calls, header, input, &cancel_before_sending));
        runtime().spawn(forward_abort(self.writer.clone(), id, cancel, progress));
    }

    pub fn forget_reads(&self, sub_agent: Option<String>) {
        self.writer.send(wire::encode(&ClientMessage::ForgetReads(sub_agent), ""));
    }

    /// Closes the connection at once. The future ends when the server has cleaned up, or has been given up.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.calls.lock().state = ConnectionState::Closed;
        self.writer.send(wire::encode(&ClientMessage::Close, ""));
        self.writer.end();
        let finished = self.finished.clone();
        async move { finished.cancelled().await }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The cleaning up goes on by itself, so the future is not needed.
        drop(self.close());
    }
}

/// Marks a call as sent, and gives its line. If it cannot be sent, this fails the call and gives `None`.
fn encode_call(calls: &Mutex<Calls>, mut header: CallHeader, input: RawInput, cancel: &Cancel) -> Option<String> {
    let input_json =
        if input.long_fields.is_empty() { Ok(input.json) } else { input.parse().map(|input| input.to_string()) };
    let mut calls = calls.lock();
    let call = calls.unsent.remove(&header.id)?;
    match calls.state.refusal().map_or(input_json, Err) {
        Ok(input_json) => {
            calls.sent.insert(header.id, call);
            drop(calls);
            header.is_aborted |= cancel.is_cancelled();
            Some(wire::encode(&ClientMessage::Call(header), &input_json))
        }
        Err(error) => {
            call.fail(&error);
            None
        }
    }
}

/// Tells the server of an abort. The result still comes from the server, which alone knows how far the call came.
async fn forward_abort(writer: LineWriter, id: u64, cancel: Cancel, mut progress: watch::Receiver<String>) {
    // The sender of the progress is dropped when the call is settled.
    let settled = async move { while progress.changed().await.is_ok() {} };
    tokio::select! {
        () = settled => {}
        () = cancel.cancelled() => writer.send(wire::encode(&ClientMessage::Abort(id), "")),
    }
}

/// Handles the server's messages until they end. A line that makes no sense ends the connection: it may have been a
/// result, whose call would otherwise wait for ever.
fn read_messages(mut reader: LineReader, calls: &Mutex<Calls>, listener: Option<JobListener>) -> Result<(), String> {
    const GARBLED: &str = "something other than Haft wrote to it";
    while let Some(line) = reader.next_line(MAX_RESULT_BYTES).map_err(|error| error.to_string())? {
        let (message, body) = wire::decode(line).ok_or(GARBLED)?;
        match message {
            ServerMessage::Result(id) => {
                let status = final_status(&body).ok_or(GARBLED)?;
                let call = calls.lock().sent.remove(&id).ok_or(GARBLED)?;
                debug!(id, tool = call.tool_name, status, "remote call ended");
                call.settle(body);
            }
            ServerMessage::Progress(id, text) => {
                if let Some(call) = calls.lock().sent.get(&id) {
                    call.progress.send_replace(text);
                }
            }
            ServerMessage::Event(event) => {
                if let Some(listener) = &listener {
                    listener(event);
                }
            }
        }
    }
    Ok(())
}

/// The status of a result, or `None` unless the text is whole JSON and a final result.
fn final_status(result_json: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct ResultHead {
        status: String,
    }
    let ResultHead { status } = serde_json::from_str(result_json).ok()?;
    Some(status).filter(|status| status == "ok" || status == "error")
}

/// Whether a call had been written to the pipe when the connection was lost.
enum Delivery {
    Unsent,
    Sent,
}

fn connection_lost(why: &str, stderr: &str, delivery: Delivery) -> Error {
    let (outcome, next) = match delivery {
        Delivery::Unsent => ("did not run", "Tell the user, and stop"),
        Delivery::Sent => {
            ("may have run, wholly or in part", "Tell the user, and check its effects before it is repeated")
        }
    };
    let cause = format!("The connection to the workspace was lost ({why}), and the call {outcome}");
    Error::new(ErrorCode::Unavailable, cause, next).with_reason("connection-lost").with_detail(stderr.into())
}
