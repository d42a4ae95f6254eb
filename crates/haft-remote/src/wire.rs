//! Lines over a pair of pipes, with a heartbeat.
//!
//! A line is a header in JSON, then a tab and a body, which is JSON too and is passed on unparsed. An empty line is a
//! beat. Plain threads do the reading and writing, since not every system can poll a pipe.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use haft_base::{Cancel, byte_size};

/// How many beats fall within the longest silence.
const BEATS: u32 = 4;
/// With this much unsent, news that can be done without is dropped.
const MAX_BACKLOG_BYTES: usize = 8_000_000;

pub fn line(header: &impl Serialize, body: &str) -> String {
    [&serde_json::json!(header).to_string(), "\t", body, "\n"].concat()
}

pub fn parse<Header: DeserializeOwned>(mut line: String) -> Option<(Header, String)> {
    let tab = line.find('\t')?;
    let header = serde_json::from_str(&line[..tab]).ok()?;
    line.drain(..=tab);
    Some((header, line))
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // Parsing recurses, to the depth at which serde_json stops.
    std::thread::Builder::new().name("haft-remote".into()).stack_size(2 << 20).spawn(work).map(drop)
}

enum Entry {
    Line(String),
    Later(Box<dyn FnOnce() -> Option<String> + Send>),
    End,
}

/// Writes in the order of its calls, none of which blocks.
#[derive(Clone)]
pub struct Writer {
    queue: mpsc::Sender<Entry>,
    backlog: Arc<AtomicUsize>,
    /// Fires when the pipe has broken, or all is written after [`Self::end`].
    pub ended: Cancel,
}

impl Writer {
    pub fn start(mut output: Box<dyn Write + Send>, silence: Duration) -> io::Result<Self> {
        let (queue, entries) = mpsc::channel();
        let writer = Self { queue, backlog: Arc::default(), ended: Cancel::default() };
        let (backlog, ended) = (writer.backlog.clone(), writer.ended.clone());
        spawn(move || {
            loop {
                let line = match entries.recv_timeout(silence / BEATS) {
                    Ok(Entry::Line(line)) => {
                        backlog.fetch_sub(line.len(), Ordering::Relaxed);
                        line
                    }
                    Ok(Entry::Later(make)) => make().unwrap_or_else(|| "\n".into()),
                    Err(mpsc::RecvTimeoutError::Timeout) => "\n".into(),
                    Ok(Entry::End) | Err(mpsc::RecvTimeoutError::Disconnected) => break,
                };
                if output.write_all(line.as_bytes()).and_then(|()| output.flush()).is_err() {
                    break;
                }
            }
            drop(output);
            ended.cancel();
        })?;
        Ok(writer)
    }

    pub fn send(&self, line: String) {
        self.backlog.fetch_add(line.len(), Ordering::Relaxed);
        let _ = self.queue.send(Entry::Line(line));
    }

    pub fn send_unless_behind(&self, line: String) {
        if self.backlog.load(Ordering::Relaxed) < MAX_BACKLOG_BYTES {
            self.send(line);
        }
    }

    /// `make` runs on the writing thread, just before its line goes out.
    pub fn send_later(&self, make: impl FnOnce() -> Option<String> + Send + 'static) {
        let _ = self.queue.send(Entry::Later(Box::new(make)));
    }

    pub fn end(&self) {
        let _ = self.queue.send(Entry::End);
    }
}

pub struct Reader {
    input: BufReader<Box<dyn Read + Send>>,
    pub pulse: Pulse,
}

impl Reader {
    pub fn new(input: Box<dyn Read + Send>) -> Self {
        Self { input: BufReader::with_capacity(1 << 16, input), pulse: Pulse::default() }
    }

    /// The next line that is no beat, or `None` at the end. A line that was cut off is never given.
    pub fn line(&mut self, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            let bytes = match self.input.fill_buf() {
                Ok([]) => return Ok(None),
                Ok(bytes) => bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            // Any byte is a sign of life, so a long line may take its time over a slow network.
            self.pulse.0.store(true, Ordering::Relaxed);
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

/// Whether anything has been heard lately.
#[derive(Clone, Default)]
pub struct Pulse(Arc<AtomicBool>);

impl Pulse {
    /// Counts missed beats and not time, so that a pause of this process is not taken for the other's silence.
    pub async fn stopped(&self, silence: Duration) {
        let mut missed = 0;
        while missed < BEATS {
            tokio::time::sleep(silence / BEATS).await;
            missed = if self.0.swap(false, Ordering::Relaxed) { 0 } else { missed + 1 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(text: &'static str) -> Reader {
        Reader::new(Box::new(text.as_bytes()))
    }

    #[test]
    fn beats_are_skipped_and_a_line_that_was_cut_off_is_dropped() {
        let mut reader = reader("\n\none\n\ntw");
        assert_eq!(reader.line(10).unwrap().unwrap(), b"one");
        assert_eq!(reader.line(10).unwrap(), None);
    }

    #[test]
    fn a_line_past_the_limit_is_an_error() {
        assert!(reader("12345\n").line(4).is_err());
    }
}
