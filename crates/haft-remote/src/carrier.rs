//! The command that reaches the far side, such as ssh.

use std::io::{self, Read};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::plan::Target;
use super::wire;

const TAIL_BYTES: usize = 2_000;
/// A process that the command left behind, as ssh does for a shared connection, may hold its stderr for ever.
const STDERR_WAIT: Duration = Duration::from_millis(200);

/// The end of what was said.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().replace('\r', "")
    }
}

pub struct Carrier {
    process: Child,
    stderr: Arc<Mutex<Tail>>,
    stderr_end: mpsc::Receiver<()>,
}

impl Carrier {
    /// Tokio's processes would install a handler for SIGCHLD in the host.
    pub fn start(target: &Target) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut command = Command::new(&target.command);
        command.args(&target.args).env_clear().envs(&target.env);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take());
        let (ending, stderr_end) = mpsc::channel();
        let carrier = Self { process, stderr: Arc::default(), stderr_end };
        let ((stdin, stdout), mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let tail = carrier.stderr.clone();
        wire::spawn(move || {
            let mut bytes = [0; 4096];
            loop {
                match stderr.read(&mut bytes) {
                    Ok(length @ 1..) => tail.lock().push(&bytes[..length]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    _ => break,
                }
            }
            drop(ending);
        })?;
        Ok((carrier, stdin, stdout))
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// Kills it unless it ends within `grace`. Gives its status if it ended by itself, and the tail of its stderr.
    pub fn end(mut self, grace: Duration) -> (Option<ExitStatus>, String) {
        let deadline = Instant::now() + grace;
        while self.status().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        let status = self.status();
        let _ = self.process.kill();
        let _ = self.stderr_end.recv_timeout(STDERR_WAIT);
        (status, self.stderr.lock().text())
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
