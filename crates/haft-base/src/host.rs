//! Requests from a call to the host, which is the program that made the call. They reach its callbacks and back ends.
//!
//! A call sends requests through a [`HostChannel`], and the host pulls them from [`HostRequests`]. Because the host
//! pulls, Rust holds none of its functions, and keeps its process alive only while the call or a request is open.

use std::borrow::Cow;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tracing::debug;

use super::Cancel;

/// What the host's function returned, or what it threw.
pub type HostReply = Result<Value, HostFailure>;

/// What a function of the host threw.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
pub struct HostFailure {
    /// The message of what was thrown.
    pub message: String,
    /// The `code` of what was thrown, such as `ENOENT`.
    pub code: Option<String>,
}

/// What a call sends to the host.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum HostMessage {
    /// The host is to call one of its functions, and to reply with the outcome.
    Request {
        /// The reply must name this number.
        id: u32,
        /// The function, such as `fs.readFile`.
        name: &'static str,
        /// The array of its arguments.
        #[schemars(with = "Vec<Value>")]
        args: Value,
    },
    /// The reply to a request is no longer wanted.
    Withdraw {
        /// The number of that request.
        id: u32,
    },
}

/// The requests that have no reply yet.
#[derive(Default)]
struct OpenRequests {
    last_id: u32,
    reply_senders: HashMap<u32, oneshot::Sender<HostReply>>,
}

/// The call's end of the channel to the host.
#[derive(Clone)]
pub struct HostChannel {
    outbox: mpsc::UnboundedSender<HostMessage>,
    open: Arc<Mutex<OpenRequests>>,
}

/// The host's end of the channel. Once it is dropped, every request fails.
pub struct HostRequests {
    inbox: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<HostMessage>>>,
    open: Arc<Mutex<OpenRequests>>,
}

impl HostChannel {
    /// Makes both ends of a channel.
    pub fn connect() -> (Self, HostRequests) {
        let (outbox, inbox) = mpsc::unbounded_channel();
        let open = Arc::<Mutex<OpenRequests>>::default();
        (Self { outbox, open: open.clone() }, HostRequests { inbox: Arc::new(inbox.into()), open })
    }

    /// Asks the host to call its function `name` with the array `args`. It returns at once.
    pub fn ask(&self, name: &'static str, args: Value) -> HostRequest {
        let (reply_sender, reply) = oneshot::channel();
        let mut open = self.open.lock();
        open.last_id = open.last_id.wrapping_add(1);
        let id = open.last_id;
        if self.outbox.send(HostMessage::Request { id, name, args }).is_ok() {
            open.reply_senders.insert(id, reply_sender);
        } else {
            debug!(function = name, "the host is not listening for requests");
        }
        HostRequest { id, reply, channel: self.clone() }
    }
}

/// A request that was sent, and a future for its reply. Dropping it aborts the signal that the host's function got.
pub struct HostRequest {
    id: u32,
    reply: oneshot::Receiver<HostReply>,
    channel: HostChannel,
}

impl HostRequest {
    /// Blocks until the reply comes. Gives `None` after an abort, or when `timeout` has passed.
    pub fn wait(self, cancel: &Cancel, timeout: Option<Duration>) -> Option<HostReply> {
        cancel.wait_for(timeout.unwrap_or(Duration::MAX), self)
    }
}

impl Future for HostRequest {
    type Output = HostReply;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<HostReply> {
        let not_listening = |_| Err(HostFailure { message: "the application is not listening".into(), code: None });
        Pin::new(&mut self.reply).poll(context).map(|reply| reply.unwrap_or_else(not_listening))
    }
}

impl Drop for HostRequest {
    fn drop(&mut self) {
        let was_open = self.channel.open.lock().reply_senders.remove(&self.id).is_some();
        if was_open {
            // A host that has left has nothing to stop.
            let _ = self.channel.outbox.send(HostMessage::Withdraw { id: self.id });
        }
    }
}

impl HostRequests {
    /// The next message, or `None` once the call and all of its requests are over.
    pub fn next(&self) -> impl Future<Output = Option<HostMessage>> + use<> {
        let inbox = self.inbox.clone();
        async move { inbox.lock().await.recv().await }
    }

    /// Replies to the request `id`. A reply to a request that was withdrawn is dropped.
    pub fn answer(&self, id: u32, reply: HostReply) {
        if let Some(reply_sender) = self.open.lock().reply_senders.remove(&id) {
            // This fails only if the request is being withdrawn at this moment.
            let _ = reply_sender.send(reply);
        }
    }
}

impl Drop for HostRequests {
    fn drop(&mut self) {
        self.open.lock().reply_senders.clear();
    }
}

/// An option that is a function. The function stays in JavaScript, and is called through [`HostChannel::ask`].
/// Give its field a `tsType` for the typings.
pub struct Callback;

impl<'de> Deserialize<'de> for Callback {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // JavaScript's `optionsJson` puts this value in the place of a function.
        if Value::deserialize(deserializer)? != json!([["function"]]) {
            return Err(serde::de::Error::custom("expected a function"));
        }
        Ok(Self)
    }
}

impl JsonSchema for Callback {
    fn schema_name() -> Cow<'static, str> {
        "Callback".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime;

    #[test]
    fn a_reply_reaches_the_request_that_it_names() {
        let (channel, requests) = HostChannel::connect();
        let first = channel.ask("first", json!([]));
        let second = channel.ask("second", json!([]));
        requests.answer(2, Ok(json!("two")));
        requests.answer(1, Ok(json!("one")));
        assert_eq!(runtime().block_on(first), Ok(json!("one")));
        assert_eq!(runtime().block_on(second), Ok(json!("two")));
    }

    #[test]
    fn a_dropped_request_is_withdrawn_and_the_messages_end_with_the_channel() {
        let (channel, requests) = HostChannel::connect();
        drop(channel.ask("search", json!(["cats"])));
        drop(channel);
        let messages: Vec<_> = std::iter::from_fn(|| runtime().block_on(requests.next())).collect();
        let request = HostMessage::Request { id: 1, name: "search", args: json!(["cats"]) };
        assert_eq!(messages, [request, HostMessage::Withdraw { id: 1 }]);
    }

    #[test]
    fn requests_fail_once_the_host_has_left() {
        let (channel, requests) = HostChannel::connect();
        let earlier = channel.ask("search", json!([]));
        drop(requests);
        for request in [earlier, channel.ask("search", json!([]))] {
            let failure = HostFailure { message: "the application is not listening".into(), code: None };
            assert_eq!(runtime().block_on(request), Err(failure));
        }
    }
}
