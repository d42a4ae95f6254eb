//! Lines over a pair of pipes, with a heartbeat.
//!
//! A line is a header in JSON, a tab, and a body. The body is JSON too, and is passed on unparsed. An empty line is a
//! heartbeat. Plain threads do the reading and writing, since not every system can poll a pipe.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;

use haft_base::{Cancel, byte_size};

/// How many heartbeats are sent within one silence timeout.
const BEATS_PER_TIMEOUT: u32 = 4;
const HEARTBEAT: &str = "\n";
/// While this much is unsent, progress and job output are dropped.
const MAX_BACKLOG_BYTES: usize = 8_000_000;

/// A whole line, with its line break.
pub fn encode(header: &impl Serialize, body: &str) -> String {
    let header = serde_json::to_string(header).expect("a header holds only strings and numbers");
    [&header, "\t", body, "\n"].concat()
}

/// The header and the body of a line that has no line break. `None` if it is no such line.
pub fn decode<Header: DeserializeOwned>(line: Vec<u8>) -> Option<(Header, String)> {
    let mut line = String::from_utf8(line).ok()?;
    let tab = line.find('\t')?;
    let header = serde_json::from_str(&line[..tab]).ok()?;
    line.drain(..=tab);
    Some((header, line))
}

/// Starts a thread that nobody joins.
pub fn spawn_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // The stack must hold the parsing of JSON, which recurses to the depth at which serde_json stops.
    std::thread::Builder::new().name("haft-remote".into()).stack_size(2 << 20).spawn(work)?;
    Ok(())
}

enum WriteTask {
    Line(String),
    MakeLine(Box<dyn FnOnce() -> Option<String> + Send>),
    End,
}

/// Writes lines on a thread of its own, in the order in which they are sent, and heartbeats between them. No method
/// blocks. Lines that are sent after the end are dropped.
#[derive(Clone)]
pub struct LineWriter {
    queue: mpsc::Sender<WriteTask>,
    backlog_bytes: Arc<AtomicUsize>,
    /// Fires when the pipe has broken, or when everything before [`Self::end`] is written.
    pub ended: Cancel,
}

impl LineWriter {
    pub fn start(mut output: Box<dyn Write + Send>, silence_timeout: Duration) -> io::Result<Self> {
        let (queue, tasks) = mpsc::channel();
        let writer = Self { queue, backlog_bytes: Arc::default(), ended: Cancel::default() };
        let backlog_bytes = writer.backlog_bytes.clone();
        let ended = writer.ended.clone();
        spawn_thread(move || {
            loop {
                let line = match tasks.recv_timeout(silence_timeout / BEATS_PER_TIMEOUT) {
                    Ok(WriteTask::Line(line)) => {
                        backlog_bytes.fetch_sub(line.len(), Ordering::Relaxed);
                        line
                    }
                    Ok(WriteTask::MakeLine(make)) => make().unwrap_or_else(|| HEARTBEAT.into()),
                    Err(mpsc::RecvTimeoutError::Timeout) => HEARTBEAT.into(),
                    Ok(WriteTask::End) | Err(mpsc::RecvTimeoutError::Disconnected) => break,
                };
                if let Err(error) = output.write_all(line.as_bytes()).and_then(|()| output.flush()) {
                    debug!(%error, "the pipe to the other end is broken");
                    break;
                }
            }
            drop(output);
            ended.cancel();
        })?;
        Ok(writer)
    }

    pub fn send(&self, line: String) {
        self.backlog_bytes.fetch_add(line.len(), Ordering::Relaxed);
        self.enqueue(WriteTask::Line(line));
    }

    /// For a line that the other end can do without.
    pub fn send_unless_behind(&self, line: String) {
        if self.backlog_bytes.load(Ordering::Relaxed) < MAX_BACKLOG_BYTES {
            self.send(line);
        }
    }

    /// `make` runs on the writing thread, just before its line goes out. It gives `None` to send nothing.
    pub fn send_later(&self, make: impl FnOnce() -> Option<String> + Send + 'static) {
        self.enqueue(WriteTask::MakeLine(Box::new(make)));
    }

    /// Closes the pipe after the lines that have been sent.
    pub fn end(&self) {
        self.enqueue(WriteTask::End);
    }

    fn enqueue(&self, task: WriteTask) {
        // This fails only once the thread has ended, which `ended` reports.
        let _ = self.queue.send(task);
    }
}

pub struct LineReader {
    input: BufReader<Box<dyn Read + Send>>,
    pub heartbeat: Heartbeat,
}

impl LineReader {
    pub fn new(input: Box<dyn Read + Send>) -> Self {
        Self { input: BufReader::with_capacity(1 << 16, input), heartbeat: Heartbeat::default() }
    }

    /// Blocks for the next line that is not a heartbeat. Gives `None` at the end, and drops a line that was cut off.
    pub fn next_line(&mut self, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            let bytes = match self.input.fill_buf() {
                Ok([]) => return Ok(None),
                Ok(bytes) => bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            // Any byte counts as a heartbeat, so a long line may take its time over a slow network.
            self.heartbeat.was_heard.store(true, Ordering::Relaxed);
            let end = memchr::memchr(b'\n', bytes);
            let taken = end.unwrap_or(bytes.len());
            if line.len() + taken > max_bytes {
                return Err(io::Error::other(format!("a message is over {}", byte_size(max_bytes as u64))));
            }
            line.extend_from_slice(&bytes[..taken]);
            self.input.consume(taken + usize::from(end.is_some()));
            if end.is_some() && !line.is_empty() {
                return Ok(Some(line));
            }
        }
    }
}

/// Watches whether the other end still sends anything.
#[derive(Clone, Default)]
pub struct Heartbeat {
    was_heard: Arc<AtomicBool>,
}

impl Heartbeat {
    /// Ends when the other end has been silent for `silence_timeout`. It counts missed beats and not time, so that a
    /// pause of this process is not taken for the other's silence.
    pub async fn stopped(&self, silence_timeout: Duration) {
        let mut missed = 0;
        while missed < BEATS_PER_TIMEOUT {
            tokio::time::sleep(silence_timeout / BEATS_PER_TIMEOUT).await;
            missed = if self.was_heard.swap(false, Ordering::Relaxed) { 0 } else { missed + 1 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(text: &'static str) -> LineReader {
        LineReader::new(Box::new(text.as_bytes()))
    }

    #[test]
    fn heartbeats_are_skipped_and_a_line_that_was_cut_off_is_dropped() {
        let mut reader = reader("\n\none\n\ntw");
        assert_eq!(reader.next_line(10).unwrap().unwrap(), b"one");
        assert_eq!(reader.next_line(10).unwrap(), None);
    }

    #[test]
    fn a_line_past_the_limit_is_an_error() {
        assert!(reader("12345\n").next_line(4).is_err());
    }

    #[test]
    fn a_tab_in_the_header_does_not_end_it() {
        let line = encode(&"a\tb", "{\t}");
        assert_eq!(decode(line.trim_end().into()), Some(("a\tb".to_owned(), "{\t}".to_owned())));
    }
}
