//! Questions from a call to the program that made it: its callbacks and its back ends.
//!
//! The program pulls them, so nothing here holds on to one of its functions, or keeps its process alive for longer
//! than the call and its open questions last.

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

use super::Cancel;

/// What the program's function returned, or threw.
pub type Answer = Result<Value, Failure>;

#[derive(Debug, Deserialize)]
pub struct Failure {
    pub message: String,
    /// The `code` of what was thrown, such as `ENOENT`.
    pub code: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Message {
    Ask {
        id: u32,
        name: &'static str,
        args: Value,
    },
    /// The answer is no longer wanted.
    Withdraw {
        id: u32,
    },
}

#[derive(Default)]
struct Open {
    last_id: u32,
    askers: HashMap<u32, oneshot::Sender<Answer>>,
}

/// The call's end of the line.
#[derive(Clone)]
pub struct Application {
    outbox: mpsc::UnboundedSender<Message>,
    open: Arc<Mutex<Open>>,
}

/// The program's end. Once it is dropped, every question fails.
pub struct Questions {
    inbox: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Message>>>,
    open: Arc<Mutex<Open>>,
}

impl Application {
    pub fn connect() -> (Self, Questions) {
        let ((outbox, inbox), open) = (mpsc::unbounded_channel(), Arc::<Mutex<Open>>::default());
        (Self { outbox, open: open.clone() }, Questions { inbox: Arc::new(inbox.into()), open })
    }

    /// Calls the program's function `name` with the array `args`. Dropping the question aborts that function's signal.
    pub fn ask(&self, name: &'static str, args: Value) -> Question {
        let (sender, answer) = oneshot::channel();
        let mut open = self.open.lock();
        open.last_id = open.last_id.wrapping_add(1);
        let id = open.last_id;
        if self.outbox.send(Message::Ask { id, name, args }).is_ok() {
            open.askers.insert(id, sender);
        }
        Question { id, answer, application: self.clone() }
    }
}

pub struct Question {
    id: u32,
    answer: oneshot::Receiver<Answer>,
    application: Application,
}

impl Question {
    /// Blocks. `None` after an abort, or when `timeout` has passed.
    pub fn wait(self, cancel: &Cancel, timeout: Option<Duration>) -> Option<Answer> {
        cancel.wait_for(timeout.unwrap_or(Duration::MAX), self)
    }
}

impl Future for Question {
    type Output = Answer;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Answer> {
        let gone = |_| Err(Failure { message: "the application is not listening".into(), code: None });
        Pin::new(&mut self.answer).poll(context).map(|answer| answer.unwrap_or_else(gone))
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        if self.application.open.lock().askers.remove(&self.id).is_some() {
            let _ = self.application.outbox.send(Message::Withdraw { id: self.id });
        }
    }
}

impl Questions {
    /// `None` once the call and all of its questions are over.
    pub fn next(&self) -> impl Future<Output = Option<Message>> + use<> {
        let inbox = self.inbox.clone();
        async move { inbox.lock().await.recv().await }
    }

    pub fn answer(&self, id: u32, answer: Answer) {
        if let Some(asker) = self.open.lock().askers.remove(&id) {
            let _ = asker.send(answer);
        }
    }
}

impl Drop for Questions {
    fn drop(&mut self) {
        self.open.lock().askers.clear();
    }
}

/// An option that is a function, which stays in JavaScript and is reached through [`Application::ask`].
/// Give its field a `tsType` for the typings.
pub struct Callback;

impl<'de> Deserialize<'de> for Callback {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // What `optionsJson` puts in the place of a function.
        let is_function = Value::deserialize(deserializer)? == json!([["function"]]);
        is_function.then_some(Self).ok_or_else(|| serde::de::Error::custom("expected a function"))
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
