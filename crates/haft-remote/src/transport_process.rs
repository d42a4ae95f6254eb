//! The command that reaches the server, such as ssh.

use std::io::{self, Read};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::debug;

use crate::options::TransportOptions;
use crate::wire;

const TAIL_BYTES: usize = 2_000;
/// The wait for the end of stderr. A process that the command left behind, as ssh does for a shared connection, may
/// hold it open for ever.
const STDERR_WAIT: Duration = Duration::from_millis(200);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The last bytes of some output, for an error message.
#[derive(Default)]
pub struct OutputTail(Vec<u8>);

impl OutputTail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().replace('\r', "")
    }
}

/// The running command. Dropping it kills the process.
pub struct TransportProcess {
    process: Child,
    stderr: Arc<Mutex<OutputTail>>,
    /// Nothing is sent on this. Its sender is dropped at the end of stderr.
    stderr_end: mpsc::Receiver<()>,
}

#[derive(Default)]
pub struct TransportExit {
    /// `None` if the process had to be killed.
    pub status: Option<ExitStatus>,
    /// The end of what it wrote to stderr.
    pub stderr: String,
}

impl TransportProcess {
    /// This uses the standard library's processes, because tokio's would install a handler for SIGCHLD in the host.
    pub fn start(options: &TransportOptions) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut command = Command::new(&options.command);
        command.args(&options.args).env_clear().envs(&options.env);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        debug!(pid = process.id(), "transport process started");
        let (stderr_open, stderr_end) = mpsc::channel();
        let mut transport = Self { process, stderr: Arc::default(), stderr_end };
        let stdin = transport.process.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stdout = transport.process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = transport.process.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let tail = transport.stderr.clone();
        wire::spawn_thread(move || {
            collect_stderr(stderr, &tail);
            drop(stderr_open);
        })?;
        Ok((transport, stdin, stdout))
    }

    /// `None` while it runs, and if the system cannot say.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// Blocks until the process has ended, and kills it if that takes longer than `grace`.
    pub fn end(mut self, grace: Duration) -> TransportExit {
        let deadline = Instant::now() + grace;
        while self.exit_status().is_none() && Instant::now() < deadline {
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
        let status = self.exit_status();
        self.kill();
        if self.stderr_end.recv_timeout(STDERR_WAIT) == Err(mpsc::RecvTimeoutError::Timeout) {
            debug!(pid = self.process.id(), "another process still holds the transport's stderr");
        }
        TransportExit { status, stderr: self.stderr.lock().text() }
    }

    fn kill(&mut self) {
        if let Err(error) = self.process.kill() {
            debug!(pid = self.process.id(), %error, "the transport process cannot be killed");
        }
    }
}

impl Drop for TransportProcess {
    fn drop(&mut self) {
        self.kill();
        match self.process.wait() {
            Ok(status) => debug!(pid = self.process.id(), %status, "transport process ended"),
            Err(error) => debug!(pid = self.process.id(), %error, "the transport process cannot be waited for"),
        }
    }
}

fn collect_stderr(mut stderr: ChildStderr, tail: &Mutex<OutputTail>) {
    let mut bytes = [0; 4096];
    loop {
        match stderr.read(&mut bytes) {
            Ok(0) => return,
            Ok(length) => tail.lock().push(&bytes[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                debug!(%error, "the transport's stderr cannot be read");
                return;
            }
        }
    }
}
