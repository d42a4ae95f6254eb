//! The end that has the files.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::messages::{
    GREETING_METHOD, Greeting, LOOKS, Looks, Order, PROTOCOL, Served, Terms, ToFar, ToNear, VERSION, WORDED_OPTIONS,
    Welcome, is_manner,
};
use super::wire::{self, Reader, Writer};
use haft::tool::{self, Configured, Request, render_error};
use haft::tools::{Offer, Toolbox};
use haft_base::{Cancel, Error, ErrorCode, camel_case, runtime};
use haft_shell::Event;

/// The wait for the last results to go out, after a signal or the end of the input.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// `capabilities()` and `warm()` rest on it, and it changes nothing.
const ALWAYS_SERVED: &str = "describe_env";

pub fn is_greeting(line: &[u8]) -> bool {
    serde_json::from_slice::<Value>(line).is_ok_and(|request| request["method"] == GREETING_METHOD)
}

/// Serves the standard streams until the caller closes or is lost, and then cleans up.
pub fn serve(offer: Offer, greeting: &[u8], interrupt: &Cancel) -> Result<(), String> {
    let greeting = parse_greeting(greeting);
    let silence = Duration::from_millis(greeting.as_ref().map_or(30_000, |greeting| greeting.silence_timeout.max(100)));
    let writer = Writer::start(Box::new(io::stdout()), silence).map_err(|error| error.to_string())?;
    let server = greeting.and_then(|greeting| Server::new(offer, greeting, writer.clone()));
    let terms = server.as_ref().map(Server::terms).map_err(String::clone);
    // A login's banner may lack its last line break.
    writer.send(format!("\n{}\n", json!(Welcome { haft: VERSION.into(), protocol: PROTOCOL, terms })));
    let flush = async |patience| {
        writer.end();
        let _ = tokio::time::timeout(patience, writer.ended.cancelled()).await;
    };
    let server = Arc::new(server.inspect_err(|_| runtime().block_on(flush(LAST_WORDS)))?);

    let reader = Reader::new(Box::new(io::stdin()));
    let (pulse, listening) = (reader.pulse.clone(), server.clone());
    let (tell, ended) = oneshot::channel();
    wire::spawn(move || _ = tell.send(listening.listen(reader))).map_err(|error| error.to_string())?;
    runtime().block_on(async {
        let outcome = tokio::select! {
            outcome = ended => outcome.unwrap_or_else(|_| Err("the server failed through a fault of its own".into())),
            () = pulse.stopped(silence) => Err(format!("the caller has been silent for {} ms", silence.as_millis())),
            () = writer.ended.cancelled() => Ok(()),
            () = interrupt.cancelled() => Ok(()),
        };
        server.toolbox.workspace.close().await;
        server.tasks.close();
        server.tasks.wait().await;
        flush(if outcome.is_ok() && !interrupt.is_cancelled() { silence } else { LAST_WORDS.min(silence) }).await;
        outcome
    })
}

fn parse_greeting(line: &[u8]) -> Result<Greeting, String> {
    let request: Value = serde_json::from_slice(line).unwrap_or_default();
    if request["params"]["protocol"] != PROTOCOL {
        return Err(format!("the caller has version {}, and this is {VERSION}", request["params"]["version"]));
    }
    Greeting::deserialize(&request["params"]).map_err(|error| format!("the greeting is wrong: {error}"))
}

struct Server {
    /// As the flags gave it.
    offer: Offer,
    /// The same options, with the caller's looks.
    options: Map<String, Value>,
    toolbox: Toolbox,
    writer: Writer,
    /// The calls under way.
    calls: Arc<Mutex<HashMap<u64, Cancel>>>,
    tasks: TaskTracker,
}

impl Server {
    fn new(offer: Offer, greeting: Greeting, writer: Writer) -> Result<Self, String> {
        let mut dressed = offer.clone();
        for (tool, looks) in greeting.looks.into_iter().filter(|(tool, _)| Toolbox::is_tool(tool) && offer.allows(tool))
        {
            check_looks(&offer, &tool, &looks)?;
            let options = dressed.options.entry(camel_case(&tool)).or_insert_with(|| json!({}));
            *options = Toolbox::spelled_out(&tool, options).into_iter().chain(looks).collect();
        }
        if greeting.wants_events {
            let writer = writer.clone();
            dressed.origin.host.listener = Some(Arc::new(move |event| match event {
                Event::JobOutput { .. } => writer.send_unless_behind(wire::line(&ToNear::Event(event), "")),
                Event::JobExit { .. } => writer.send(wire::line(&ToNear::Event(event), "")),
            }));
        }
        let toolbox = dressed.toolbox(&greeting.unwanted)?;
        Ok(Self { offer, options: dressed.options, toolbox, writer, calls: Arc::default(), tasks: TaskTracker::new() })
    }

    fn serves(&self, tool: &str) -> bool {
        tool == ALWAYS_SERVED || self.offer.allows(tool)
    }

    fn terms(&self) -> Terms {
        let served = |name: &str| {
            let wording = self.toolbox.tool(name, Map::new()).ok()?.wording(&self.toolbox.workspace);
            let mut options = Toolbox::spelled_out(name, self.options.get(&camel_case(name)).unwrap_or(&Value::Null));
            options.retain(|option, _| LOOKS.contains(&option.as_str()) || option == "shell");
            Some((name.to_owned(), Served { wording, options }))
        };
        let mut options = self.options.clone();
        options.retain(|option, _| WORDED_OPTIONS.contains(&option.as_str()));
        Terms {
            tools: Toolbox::names().filter(|name| self.serves(name)).filter_map(served).collect(),
            default_names: self.offer.default_names(&self.toolbox).into_iter().map(String::from).collect(),
            limits: json!(self.toolbox.workspace.limits()).as_object().cloned().unwrap_or_default(),
            options,
        }
    }

    fn listen(&self, mut reader: Reader) -> Result<(), String> {
        // The caller counts a character as one, and JSON may spend six bytes on it.
        let max_bytes = self.toolbox.workspace.limits().max_input_bytes.saturating_mul(6).saturating_add(1 << 24);
        while let Some(line) = reader.line(max_bytes).map_err(|error| error.to_string())? {
            match String::from_utf8(line).ok().and_then(wire::parse).ok_or("a message of the caller's is wrong")? {
                (ToFar::Call(order), input) => self.call(order, input),
                (ToFar::Abort(id), _) => self.calls.lock().get(&id).into_iter().for_each(Cancel::cancel),
                (ToFar::ForgetReads(reader), _) => self.toolbox.workspace.forget_reads(reader.as_deref()),
                (ToFar::Close, _) => break,
            }
        }
        Ok(())
    }

    fn tool(&self, name: &str, looks: Looks) -> Result<Arc<dyn Configured>, String> {
        match name {
            "undo" => Toolbox::undo(),
            "warm" => Toolbox::warmer(),
            _ if !self.serves(name) => Err(format!("The far side does not offer `{name}`")),
            _ => check_looks(&self.offer, name, &looks).and_then(|()| self.toolbox.tool(name, looks)),
        }
    }

    fn call(
        &self,
        Order { id, tool: name, looks, is_aborted, is_preview, wants_basis, basis, reader }: Order,
        input: String,
    ) {
        let workspace = &self.toolbox.workspace;
        let (writer, calls, counted) = (self.writer.clone(), self.calls.clone(), self.tasks.token());
        let finish = move |result: String| {
            writer.send(wire::line(&ToNear::Result(id), &result));
            calls.lock().remove(&id);
            drop(counted);
        };
        let tool = match self.tool(&name, looks) {
            Ok(tool) => tool,
            Err(why) => {
                let error = Error::new(ErrorCode::Denied, why, "Try another way, or tell the user");
                return finish(render_error(&name, &error, workspace.limits().max_text_bytes));
            }
        };
        let request = Request { is_aborted, is_preview, wants_basis, basis, reader, ..Request::default() };
        // The call may end before its signal is known, and must then leave no entry behind.
        self.calls.lock().insert(id, Cancel::default());
        let running = tool::start(workspace, tool, input.into(), request, finish);
        self.calls.lock().entry(id).and_modify(|cancel| *cancel = running.cancel.clone());
        let writer = self.writer.clone();
        runtime().spawn(async move {
            while let Some(text) = running.next_progress().await {
                writer.send_unless_behind(wire::line(&ToNear::Progress(id, text), ""));
            }
        });
    }
}

/// Nothing that a caller sends may widen what the flags allow.
fn check_looks(offer: &Offer, tool: &str, looks: &Looks) -> Result<(), String> {
    if !Toolbox::is_tool(tool) {
        return Err(format!("There is no tool `{tool}`"));
    }
    let key = camel_case(tool);
    let is_set = |option: &str| offer.options.get(&key).is_some_and(|own| own.get(option).is_some());
    for option in looks.keys().filter(|option| *option != "description") {
        if !LOOKS.contains(&option.as_str()) && !is_manner(tool, option) {
            return Err(format!("`{key}.{option}` is for the far side to set, with --options"));
        }
        // A signature can hide a field, which an option such as `includeIgnored` would bring back.
        if let Some(fixed) = [option.as_str(), "signature"].into_iter().find(|option| is_set(option)) {
            return Err(format!("`{key}.{fixed}` is set on the far side, and cannot be replaced"));
        }
    }
    Ok(())
}
