//! The client's side of the handshake: start the command, send the greeting, and wait for the welcome.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ConnectOptions;
use crate::protocol::{GREETING_METHOD, PROTOCOL, ServerCapabilities, VERSION, WELCOME_START, Welcome};
use crate::transport_process::{OutputTail, TransportExit, TransportProcess};
use crate::wire::{self, LineReader, LineWriter};

const MAX_WELCOME_BYTES: usize = 16_000_000;
/// How often to check whether the command has ended. The end of its stdout does not tell, since a process that it
/// left behind may hold that open.
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(100);
const EXIT_WAIT: Duration = Duration::from_millis(500);

/// A running command, and the lines to and from it.
pub struct Transport {
    pub process: TransportProcess,
    pub reader: LineReader,
    pub writer: LineWriter,
}

enum HandshakeFailure {
    /// The command, or its output, ended before a welcome came.
    Ended,
    /// What the command did wrong, as the rest of a sentence that starts with its name.
    Complaint(String),
}

/// Blocks. Fails with a message for the programmer, and then leaves no process behind.
pub fn connect(options: &ConnectOptions) -> Result<(Transport, ServerCapabilities), String> {
    let command = &options.transport.command;
    let not_started = |error| format!("`{command}` could not be started: {error}");
    let (mut process, stdin, stdout) = TransportProcess::start(&options.transport).map_err(not_started)?;
    let writer = LineWriter::start(Box::new(stdin), options.silence_timeout()).map_err(not_started)?;
    let greeting = json!({ "jsonrpc": "2.0", "id": 0, "method": GREETING_METHOD, "params": options.greeting });
    writer.send(format!("{greeting}\n"));

    let banner = Arc::new(Mutex::new(OutputTail::default()));
    let (sender, welcome) = mpsc::channel();
    let mut reader = LineReader::new(Box::new(stdout));
    let skipped_lines = banner.clone();
    wire::spawn_thread(move || {
        let outcome = read_welcome(&mut reader, &skipped_lines);
        // Nobody receives this if the wait has timed out.
        let _ = sender.send(outcome.map(|capabilities| (reader, capabilities)));
    })
    .map_err(not_started)?;

    let timeout_ms = options.transport.connect_timeout;
    let deadline = Instant::now() + Duration::from_millis(timeout_ms.into());
    // A command that has ended gets one more interval, in which its last output is read.
    let mut has_ended = false;
    let failure = loop {
        match welcome.recv_timeout(EXIT_POLL_INTERVAL) {
            Ok(Ok((reader, capabilities))) => return Ok((Transport { process, reader, writer }, capabilities)),
            Ok(Err(failure)) => break failure,
            Err(mpsc::RecvTimeoutError::Timeout) if !has_ended => has_ended = process.exit_status().is_some(),
            Err(_) => break HandshakeFailure::Ended,
        }
        if Instant::now() > deadline {
            break HandshakeFailure::Complaint(format!("gave no answer within {timeout_ms} ms (`connectTimeout`)"));
        }
    };
    writer.end();
    let exit = process.end(EXIT_WAIT);
    Err(failure_message(command, failure, exit, &banner.lock()))
}

fn failure_message(command: &str, failure: HandshakeFailure, exit: TransportExit, banner: &OutputTail) -> String {
    let complaint = match (failure, exit.status) {
        (HandshakeFailure::Complaint(complaint), _) => complaint,
        (HandshakeFailure::Ended, Some(status)) => format!("ended ({status}) before `haft mcp` answered"),
        (HandshakeFailure::Ended, None) => "closed its output before `haft mcp` answered".into(),
    };
    let output = if exit.stderr.is_empty() { banner.text() } else { exit.stderr };
    if output.is_empty() {
        format!("`{command}` {complaint}.")
    } else {
        format!("`{command}` {complaint}. It said:\n{output}")
    }
}

/// Reads up to the welcome, and puts the lines before it into `banner`.
fn read_welcome(reader: &mut LineReader, banner: &Mutex<OutputTail>) -> Result<ServerCapabilities, HandshakeFailure> {
    loop {
        let mut line = match reader.next_line(MAX_WELCOME_BYTES) {
            Ok(Some(line)) => line,
            Ok(None) => return Err(HandshakeFailure::Ended),
            Err(error) => return Err(HandshakeFailure::Complaint(format!("cannot be read: {error}"))),
        };
        if let Some(capabilities) = parse_handshake_line(&line).map_err(HandshakeFailure::Complaint)? {
            return Ok(capabilities);
        }
        line.push(b'\n');
        banner.lock().push(&line);
    }
}

/// Gives `None` for a line of a login banner. Fails with what the command did wrong.
pub fn parse_handshake_line(line: &[u8]) -> Result<Option<ServerCapabilities>, String> {
    // A banner is seldom JSON.
    let message: Value = serde_json::from_slice(line).unwrap_or_default();
    if line.starts_with(WELCOME_START.as_bytes()) {
        parse_welcome(&message).map(Some)
    } else if message["method"] == GREETING_METHOD {
        Err("echoes its input, as a terminal does: run it without -t".into())
    } else if message["jsonrpc"] == "2.0" && message["id"] == 0 {
        Err("reached an MCP server that is not `haft mcp`".into())
    } else {
        Ok(None)
    }
}

fn parse_welcome(message: &Value) -> Result<ServerCapabilities, String> {
    // The rest of another protocol's welcome may have any shape.
    if message["protocol"] != PROTOCOL {
        let version = message["haft"].as_str().unwrap_or("unknown");
        return Err(format!(
            "reached Haft {version}, and this is {VERSION}, whose protocol differs: install the same version on both sides"
        ));
    }
    let welcome = Welcome::deserialize(message).map_err(|error| format!("gave a wrong answer: {error}"))?;
    welcome.capabilities.map_err(|why| format!("reached a far side that refused: {why}"))
}
