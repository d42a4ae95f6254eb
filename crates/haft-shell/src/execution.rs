//! One command, from its start until its last process has gone.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use haft_supervisor::{Exit, Input, Order, Report, frame};
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, watch};

use super::output::Output;
use super::system::{AsyncChannel, Channel};
use haft_base::{Cancel, Error, ErrorCode, Result, byte_size, runtime};

const ANNOUNCE_INTERVAL: Duration = Duration::from_millis(100);
/// A process that waits on a broken disk survives even SIGKILL, and must not hang the call.
pub(super) const WAIT_AFTER_KILL: Duration = Duration::from_secs(5);
const MAX_UNREAD_INPUT: usize = 16 << 20;
const READ_SIZE: usize = 16 << 10;

/// What `onEvent` receives.
#[derive(Clone, Debug, Serialize, serde::Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[schemars(rename = "JobEvent")]
pub enum Event {
    /// At most ten a second for a job, each within the limits of one result.
    JobOutput {
        job_id: String,
        text: String,
        /// Where `cwd` is a function: the folder that it gave. Each folder has its own job ids.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
    },
    /// The job's last process has gone.
    JobExit {
        job_id: String,
        exit_code: Option<i32>,
        signal: Option<String>,
        /// Where `cwd` is a function: the folder that it gave. Each folder has its own job ids.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
    },
}

impl Event {
    pub fn in_folder(mut self, folder: &str) -> Self {
        let (Self::JobOutput { cwd, .. } | Self::JobExit { cwd, .. }) = &mut self;
        *cwd = Some(folder.to_owned());
        self
    }
}

/// Must not block.
pub type Listener = Arc<dyn Fn(Event) + Send + Sync>;

/// Why a command did not end by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    TimedOut(Duration),
    Stopped,
    /// Its keeper was killed.
    Lost,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// How the shell itself ended.
    pub exit: Option<Exit>,
    /// No process is left.
    pub is_done: bool,
    pub ending: Option<Ending>,
}

impl Status {
    pub fn exit_code(&self) -> Option<i32> {
        if let Some(Exit::Code(code)) = self.exit { Some(code) } else { None }
    }

    pub fn signal(&self) -> Option<String> {
        let Some(Exit::Signal(number)) = self.exit else { return None };
        Some(signal_hook::low_level::signal_name(number).map_or_else(|| format!("SIG{number}"), str::to_owned))
    }
}

pub struct State {
    pub status: Status,
    pub output: Output,
    /// When the command last printed, or else started.
    pub last_active: Instant,
    ended_at: Option<Instant>,
    unread_input: usize,
    audience: Option<(String, Listener)>,
}

impl State {
    fn announce(&mut self) {
        let Some((job_id, listener)) = &self.audience else { return };
        let fresh = self.output.take_announced();
        if !fresh.is_empty() {
            listener(Event::JobOutput { job_id: job_id.clone(), text: fresh.render(fresh.budget()), cwd: None });
        }
        if self.status.is_done {
            let (exit_code, signal) = (self.status.exit_code(), self.status.signal());
            listener(Event::JobExit { job_id: job_id.clone(), exit_code, signal, cwd: None });
        }
    }
}

struct Shared {
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

/// Dropping it ends the command.
pub struct Execution {
    shared: Arc<Shared>,
    orders: mpsc::UnboundedSender<Order>,
    input: Mutex<Input>,
    started_at: Instant,
    grace: Duration,
}

impl Execution {
    /// Takes over a keeper that has reported `Started`. `grace` is the time between SIGTERM and SIGKILL.
    /// `afterwards` runs before the end is made known, with the channel if its keeper can take another command.
    pub(super) fn follow(
        channel: Channel,
        output: Output,
        input: Input,
        grace: Duration,
        afterwards: impl FnOnce(Option<Channel>) + Send + 'static,
    ) -> io::Result<Self> {
        let _runtime = runtime().enter();
        channel.set_nonblocking(true)?;
        let mut channel = AsyncChannel::from_std(channel)?;
        let now = Instant::now();
        let state = State {
            status: Status::default(),
            output,
            last_active: now,
            ended_at: None,
            unread_input: 0,
            audience: None,
        };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: watch::Sender::new(()) });
        let (orders, queue) = mpsc::unbounded_channel();

        let followed = shared.clone();
        runtime().spawn(async move {
            let (reader, writer) = channel.split();
            let mut is_untouched = input != Input::Terminal;
            let outcome = tokio::select! {
                outcome = followed.receive(reader) => outcome,
                never = send(writer, queue, &mut is_untouched) => match never {},
            };
            let reusable = (outcome.is_ok() && is_untouched).then(|| channel.into_std().ok()).flatten();
            afterwards(reusable.filter(|channel| channel.set_nonblocking(false).is_ok()));
            followed.finish(outcome);
        });
        Ok(Self { shared, orders, input: Mutex::new(input), started_at: now, grace })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    pub fn status(&self) -> Status {
        self.state().status
    }

    pub fn started_at(&self) -> Instant {
        self.started_at
    }

    pub fn duration(&self) -> Duration {
        self.state().ended_at.unwrap_or_else(Instant::now) - self.started_at
    }

    pub fn input(&self) -> Input {
        *self.input.lock()
    }

    /// Blocks until `condition` holds, and tells whether it did before `time` was up and before `cancel`.
    pub fn wait(&self, time: Duration, cancel: &Cancel, condition: impl Fn(&State) -> bool) -> bool {
        cancel.wait_for(time, self.shared.until(condition)).is_some()
    }

    /// Sends events from now on, as the job `job_id`.
    pub fn announce_to(&self, job_id: String, listener: Listener) {
        let mut state = self.state();
        state.audience = Some((job_id, listener));
        state.announce();
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut state = self.state();
        if state.unread_input + bytes.len() > MAX_UNREAD_INPUT {
            let cause = format!("The job would have over {} of unread input", byte_size(MAX_UNREAD_INPUT as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Send less, or wait until it has read what it has"));
        }
        state.unread_input += bytes.len();
        let _ = self.orders.send(Order::Input(bytes.into()));
        Ok(())
    }

    pub fn close_input(&self) {
        *self.input.lock() = Input::Closed;
        let _ = self.orders.send(Order::CloseInput);
    }

    /// Starts to end every process. The future ends when none is left.
    pub fn stop(&self, ending: Ending) -> impl Future<Output = ()> + use<> {
        let status = &mut self.state().status;
        if !status.is_done {
            status.ending.get_or_insert(ending);
            let _ = self.orders.send(Order::Terminate(self.grace.as_millis() as u64));
        }
        let (ended, patience) = (self.ended(), self.grace + WAIT_AFTER_KILL);
        async move { _ = tokio::time::timeout(patience, ended).await }
    }

    pub fn stop_after(self: &Arc<Self>, time: Duration) {
        let (execution, ended) = (Arc::downgrade(self), self.ended());
        runtime().spawn(async move {
            if tokio::time::timeout(time, ended).await.is_err()
                && let Some(execution) = execution.upgrade()
            {
                execution.stop(Ending::TimedOut(time)).await;
            }
        });
    }

    /// Ends when no process is left.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let shared = self.shared.clone();
        async move { shared.until(|state| state.status.is_done).await }
    }
}

/// Closing this half is what tells the keeper that the execution was dropped.
async fn send(
    mut writer: impl AsyncWrite + Unpin,
    mut queue: mpsc::UnboundedReceiver<Order>,
    is_untouched: &mut bool,
) -> std::convert::Infallible {
    while let Some(order) = queue.recv().await {
        *is_untouched = false;
        let _ = writer.write_all(&frame::encode(&order)).await;
    }
    *is_untouched = false;
    let _ = writer.shutdown().await;
    std::future::pending().await
}

impl Shared {
    async fn until(&self, condition: impl Fn(&State) -> bool) {
        let _ = self.changed.subscribe().wait_for(|()| condition(&self.state.lock())).await;
    }

    async fn receive(&self, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut announce_at = None;
        loop {
            bytes.reserve(READ_SIZE);
            let due = tokio::time::sleep_until(announce_at.unwrap_or_else(tokio::time::Instant::now));
            tokio::select! {
                biased;
                () = due, if announce_at.is_some() => {
                    announce_at = None;
                    self.state.lock().announce();
                    continue;
                }
                read = reader.read_buf(&mut bytes) => if read? == 0 { return Err(io::ErrorKind::UnexpectedEof.into()) },
            }
            let mut used = 0;
            while let Some((report, length)) = frame::decode(&bytes[used..])? {
                used += length;
                let mut state = self.state.lock();
                match report {
                    Report::Output(stream, output) => {
                        state.output.push(stream, output);
                        state.last_active = Instant::now();
                        if state.audience.is_some() {
                            announce_at.get_or_insert(tokio::time::Instant::now() + ANNOUNCE_INTERVAL);
                        }
                    }
                    Report::InputTaken(taken) => state.unread_input -= taken,
                    Report::Exited(exit) => state.status.exit = Some(exit),
                    Report::Done => return Ok(()),
                    Report::Started | Report::Failed(_) => return Err(io::ErrorKind::InvalidData.into()),
                }
            }
            bytes.drain(..used);
            self.changed.send_replace(());
            // A flood must leave the runtime's two threads time for other commands.
            tokio::task::yield_now().await;
        }
    }

    fn finish(&self, outcome: io::Result<()>) {
        let mut state = self.state.lock();
        state.output.end();
        state.status.is_done = true;
        state.ended_at = Some(Instant::now());
        if outcome.is_err() {
            state.status.ending.get_or_insert(Ending::Lost);
        }
        state.announce();
        drop(state);
        self.changed.send_replace(());
    }
}
