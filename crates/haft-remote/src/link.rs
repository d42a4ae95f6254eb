//! The caller's end of a connection: the calls under way, and what becomes of them when it is lost.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{oneshot, watch};

use super::handshake::Connection;
use super::messages::{Order, ToFar, ToNear};
use super::wire::{self, Reader, Writer};
use haft::tool::{RawInput, render_error};
use haft_base::{Cancel, Error, ErrorCode, runtime};
use haft_shell::Listener;

/// JavaScript holds no longer text.
const MAX_RESULT_BYTES: usize = 500_000_000;
/// The wait for the command to end once its output has.
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// A call that has no result yet.
pub struct Pending {
    /// The tool's, as the model knows it.
    pub name: String,
    pub cap: usize,
    pub progress: watch::Sender<String>,
    pub finish: Box<dyn FnOnce(String) + Send>,
}

impl Pending {
    fn settle(self, result: String) {
        drop(self.progress);
        (self.finish)(result);
    }

    pub fn fail(self, error: &Error) {
        let result = render_error(&self.name, error, self.cap);
        self.settle(result);
    }
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    unsent: HashMap<u64, Pending>,
    sent: HashMap<u64, Pending>,
    /// What a new call gets, once there can be none.
    refusal: Option<Error>,
}

/// Dropping it closes the connection.
pub struct Link {
    calls: Arc<Mutex<Calls>>,
    writer: Writer,
    /// Fires when the command has gone, and every call has its result.
    over: Cancel,
}

impl Link {
    pub fn open(connection: Connection, silence: Duration, listener: Option<Listener>) -> io::Result<Self> {
        let Connection { carrier, reader, writer } = connection;
        let link = Self { calls: Arc::default(), writer: writer.clone(), over: Cancel::default() };
        let (calls, pulse, (tell, ended)) = (link.calls.clone(), reader.pulse.clone(), oneshot::channel());
        wire::spawn(move || _ = tell.send(listen(reader, &calls, listener)))?;
        let (calls, over) = (link.calls.clone(), link.over.clone());
        runtime().spawn(async move {
            let (fault, grace) = tokio::select! {
                outcome = ended => (outcome.ok().and_then(Result::err), EXIT_WAIT),
                () = pulse.stopped(silence) => (Some(format!("it was silent for {} ms", silence.as_millis())), Duration::ZERO),
            };
            // From here on nothing more is sent, so that "did not run" is true of as many calls as can be.
            calls.lock().refusal.get_or_insert_with(|| lost("it has ended", "", Fate::Unsent));
            writer.end();
            let (status, stderr) = runtime().spawn_blocking(move || carrier.end(grace)).await.unwrap_or_default();
            let why = fault.or(status.map(|status| format!("its command ended, {status}")));
            give_up(&calls, why.as_deref().unwrap_or("it has ended"), &stderr);
            over.cancel();
        });
        Ok(link)
    }

    /// Returns at once. `pending` is settled exactly once, on any thread.
    pub fn call(&self, mut order: Order, input: RawInput, cancel: Cancel, pending: Pending) {
        let progress = pending.progress.subscribe();
        let mut calls = self.calls.lock();
        if let Some(refusal) = &calls.refusal {
            return pending.fail(refusal);
        }
        calls.last_id += 1;
        let id = calls.last_id;
        calls.unsent.insert(id, pending);
        drop(calls);
        order.id = id;
        let (calls, signal) = (self.calls.clone(), cancel.clone());
        self.writer.send_later(move || {
            let json =
                if input.long.is_empty() { Ok(input.json) } else { input.parse().map(|input| input.to_string()) };
            let mut calls = calls.lock();
            let pending = calls.unsent.remove(&id)?;
            match calls.refusal.clone().map_or(json, Err) {
                Ok(json) => {
                    calls.sent.insert(id, pending);
                    drop(calls);
                    order.is_aborted |= signal.is_cancelled();
                    Some(wire::line(&ToFar::Call(order), &json))
                }
                Err(error) => {
                    pending.fail(&error);
                    None
                }
            }
        });
        // The result still comes from the far side, which alone knows whether a change had begun to land.
        let writer = self.writer.clone();
        runtime().spawn(async move {
            let settled = async move {
                let mut progress = progress;
                while progress.changed().await.is_ok() {}
            };
            tokio::select! {
                () = settled => {}
                () = cancel.cancelled() => writer.send(wire::line(&ToFar::Abort(id), "")),
            }
        });
    }

    pub fn forget_reads(&self, reader: Option<String>) {
        self.writer.send(wire::line(&ToFar::ForgetReads(reader), ""));
    }

    /// The future ends when the far side has cleaned up, or has been given up.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.calls.lock().refusal = Some(closed());
        self.writer.send(wire::line(&ToFar::Close, ""));
        self.writer.end();
        let over = self.over.clone();
        async move { over.cancelled().await }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        drop(self.close());
    }
}

/// A line that makes no sense may have been a result, whose call would then wait for ever. So it ends the connection.
fn listen(mut reader: Reader, calls: &Mutex<Calls>, listener: Option<Listener>) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Shape {
        status: String,
    }
    const GARBLED: &str = "something other than Haft wrote to it";
    while let Some(line) = reader.line(MAX_RESULT_BYTES).map_err(|error| error.to_string())? {
        match String::from_utf8(line).ok().and_then(wire::parse).ok_or(GARBLED)? {
            (ToNear::Result(id), result) => {
                let is_final = |shape: Shape| shape.status == "ok" || shape.status == "error";
                if !serde_json::from_str(&result).is_ok_and(is_final) {
                    return Err(GARBLED.into());
                }
                let pending = calls.lock().sent.remove(&id);
                pending.ok_or(GARBLED)?.settle(result);
            }
            (ToNear::Progress(id, text), _) => {
                if let Some(pending) = calls.lock().sent.get(&id) {
                    pending.progress.send_replace(text);
                }
            }
            (ToNear::Event(event), _) => {
                if let Some(listener) = &listener {
                    listener(event);
                }
            }
        }
    }
    Ok(())
}

fn give_up(calls: &Mutex<Calls>, why: &str, stderr: &str) {
    let mut calls = calls.lock();
    let (unsent, sent) = (lost(why, stderr, Fate::Unsent), lost(why, stderr, Fate::Sent));
    calls.unsent.drain().for_each(|(_, pending)| pending.fail(&unsent));
    calls.sent.drain().for_each(|(_, pending)| pending.fail(&sent));
    if calls.refusal.as_ref().is_none_or(|refusal| refusal.cause != closed().cause) {
        calls.refusal = Some(unsent);
    }
}

enum Fate {
    Unsent,
    Sent,
}

fn lost(why: &str, stderr: &str, fate: Fate) -> Error {
    let (fate, next) = match fate {
        Fate::Unsent => ("did not run", "Tell the user, and stop"),
        Fate::Sent => ("may have run, wholly or in part", "Tell the user, and check its effects before it is repeated"),
    };
    let cause = format!("The connection to the workspace was lost ({why}), and the call {fate}");
    Error::new(ErrorCode::Unavailable, cause, next).with_detail(stderr.into())
}

fn closed() -> Error {
    Error::new(ErrorCode::Unavailable, "The workspace is closed", "Tell the user, and stop")
}
