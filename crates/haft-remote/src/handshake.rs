//! From starting the command to the far side's terms.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Plan;
use super::carrier::{Carrier, Tail};
use super::messages::{GREETING_METHOD, PROTOCOL, Terms, VERSION, WELCOME_START, Welcome};
use super::wire::{self, Reader, Writer};

const MAX_WELCOME_BYTES: usize = 16_000_000;
/// How often to look whether the command has ended, since a process that it left behind may hold its stdout.
const GLANCE: Duration = Duration::from_millis(100);
const EXIT_WAIT: Duration = Duration::from_millis(500);

pub struct Connection {
    pub carrier: Carrier,
    pub reader: Reader,
    pub writer: Writer,
}

/// Blocks. Fails with a message for the programmer, and then leaves no process.
pub fn connect(Plan { target, greeting, .. }: &Plan) -> Result<(Connection, Terms), String> {
    let command = &target.command;
    let unstarted = |error| format!("`{command}` could not be started: {error}");
    let (mut carrier, stdin, stdout) = Carrier::start(target).map_err(unstarted)?;
    let silence = Duration::from_millis(greeting.silence_timeout);
    let writer = Writer::start(Box::new(stdin), silence).map_err(unstarted)?;
    writer.send(format!("{}\n", json!({ "jsonrpc": "2.0", "id": 0, "method": GREETING_METHOD, "params": greeting })));

    let (banner, (tell, answer)) = (Arc::new(Mutex::new(Tail::default())), mpsc::channel());
    let (mut reader, skipped) = (Reader::new(Box::new(stdout)), banner.clone());
    wire::spawn(move || _ = tell.send(await_terms(&mut reader, &skipped).map(|terms| (reader, terms))))
        .map_err(unstarted)?;
    let deadline = Instant::now() + Duration::from_millis(target.connect_timeout.into());
    let mut has_ended = false;
    let complaint = loop {
        match answer.recv_timeout(GLANCE) {
            Ok(Ok((reader, terms))) => return Ok((Connection { carrier, reader, writer }, terms)),
            Ok(Err(complaint)) => break complaint,
            Err(mpsc::RecvTimeoutError::Timeout) if !has_ended => has_ended = carrier.status().is_some(),
            Err(_) => break None,
        }
        if Instant::now() > deadline {
            break Some(format!("gave no answer within {} ms (`connectTimeout`)", target.connect_timeout));
        }
    };
    writer.end();
    let (status, stderr) = carrier.end(EXIT_WAIT);
    let complaint = complaint.unwrap_or_else(|| match status {
        Some(status) => format!("ended ({status}) before `haft mcp` answered"),
        None => "closed its output before `haft mcp` answered".into(),
    });
    let said = if stderr.is_empty() { banner.lock().text() } else { stderr };
    Err(format!("`{command}` {complaint}.{}{said}", if said.is_empty() { "" } else { " It said:\n" }))
}

/// Fails with what the command did wrong, or with `None` at the end of its output.
fn await_terms(reader: &mut Reader, banner: &Mutex<Tail>) -> Result<Terms, Option<String>> {
    loop {
        let line = reader.line(MAX_WELCOME_BYTES).map_err(|error| format!("cannot be read: {error}"))?.ok_or(None)?;
        let message: Value = serde_json::from_slice(&line).unwrap_or_default();
        if line.starts_with(WELCOME_START.as_bytes()) {
            return terms_of(&message).map_err(Some);
        } else if message["method"] == GREETING_METHOD {
            return Err(Some("echoes its input, as a terminal does: run it without -t".into()));
        } else if message["jsonrpc"] == "2.0" && message["id"] == 0 {
            return Err(Some("reached an MCP server that is not `haft mcp`".into()));
        }
        banner.lock().push(&[&line[..], b"\n"].concat());
    }
}

fn terms_of(welcome: &Value) -> Result<Terms, String> {
    let version = welcome["haft"].as_str().unwrap_or("unknown");
    if welcome["protocol"] != PROTOCOL {
        return Err(format!(
            "reached Haft {version}, and this is {VERSION}, whose protocol differs: install the same version on both sides"
        ));
    }
    let Welcome { terms, .. } =
        Welcome::deserialize(welcome).map_err(|error| format!("gave a wrong answer: {error}"))?;
    terms.map_err(|why| format!("reached a far side that refused: {why}"))
}
