//! One command, from its start until its last process has gone.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use haft_base::{Cancel, Error, ErrorCode, Result, byte_size, runtime};
use haft_supervisor::{Exit, Input, WorkerEvent, WorkerRequest, frame};
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tracing::{debug, warn};

use crate::output::Output;
use crate::system::{AsyncChannel, Channel};
use crate::{JobEvent, JobListener};

/// The least time between two `job-output` events of one job.
const EVENT_INTERVAL: Duration = Duration::from_millis(100);
/// A process that waits on a broken disk survives even SIGKILL, and must not hang the call.
pub(crate) const WAIT_AFTER_KILL: Duration = Duration::from_secs(5);
const MAX_UNREAD_INPUT: usize = 16 << 20;
const READ_SIZE: usize = 16 << 10;

/// A number that ties together the log lines of one command or service.
pub(crate) fn next_command_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Why a command did not end by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// It ran for longer than this.
    TimedOut(Duration),
    /// The model, an abort or the closing of the workspace stopped it.
    Stopped,
    /// Its worker was killed.
    Lost,
}

/// How far a command has come. The shell can exit while processes that it started still run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExecutionStatus {
    /// How the shell itself ended.
    pub exit: Option<Exit>,
    /// Whether all of its processes have gone.
    pub is_done: bool,
    /// Set as soon as something begins to stop the command. The first reason stays.
    pub stop_reason: Option<StopReason>,
}

impl ExecutionStatus {
    /// The shell's exit code, unless it still runs or a signal ended it.
    pub fn exit_code(&self) -> Option<i32> {
        if let Some(Exit::Code(code)) = self.exit { Some(code) } else { None }
    }

    /// The name of the signal that ended the shell, such as `SIGKILL`.
    pub fn signal(&self) -> Option<String> {
        let Some(Exit::Signal(number)) = self.exit else { return None };
        Some(signal_hook::low_level::signal_name(number).map_or_else(|| format!("SIG{number}"), str::to_owned))
    }
}

/// All that changes while a command runs.
pub struct ExecutionState {
    /// How far the command has come.
    pub status: ExecutionStatus,
    /// What it has printed.
    pub output: Output,
    /// When the command last printed, or else started.
    pub last_active: Instant,
    ended_at: Option<Instant>,
    unread_input: usize,
    subscriber: Option<Subscriber>,
}

/// Who gets the events of a command that has become a job.
struct Subscriber {
    job_id: String,
    listener: JobListener,
}

impl ExecutionState {
    /// Sends the subscriber the new output, and the exit if the command is done.
    fn emit_events(&mut self) {
        let Some(Subscriber { job_id, listener }) = &self.subscriber else { return };
        let fresh = self.output.take_for_events();
        if !fresh.is_empty() {
            listener(JobEvent::JobOutput { job_id: job_id.clone(), text: fresh.render(fresh.budget()), cwd: None });
        }
        if self.status.is_done {
            listener(JobEvent::JobExit {
                job_id: job_id.clone(),
                exit_code: self.status.exit_code(),
                signal: self.status.signal(),
                cwd: None,
            });
        }
    }
}

/// What an [`Execution`] shares with the task that reads the worker's channel.
struct Shared {
    id: u64,
    state: Mutex<ExecutionState>,
    changed: watch::Sender<()>,
}

/// A handle on a command that has started. Dropping it ends the command.
pub struct Execution {
    shared: Arc<Shared>,
    requests: mpsc::UnboundedSender<WorkerRequest>,
    input: Mutex<Input>,
    started_at: Instant,
    kill_grace: Duration,
}

impl Execution {
    /// Takes over the channel of a worker that has sent `Started`. `kill_grace` is the time between SIGTERM and
    /// SIGKILL.
    ///
    /// `on_end` runs before any waiter learns of the end. It gets the channel if the worker can take another command.
    pub(crate) fn attach(
        channel: Channel,
        output: Output,
        input: Input,
        kill_grace: Duration,
        on_end: impl FnOnce(Option<Channel>) + Send + 'static,
    ) -> io::Result<Self> {
        let _runtime = runtime().enter();
        channel.set_nonblocking(true)?;
        let mut channel = AsyncChannel::from_std(channel)?;
        let started_at = Instant::now();
        let state = ExecutionState {
            status: ExecutionStatus::default(),
            output,
            last_active: started_at,
            ended_at: None,
            unread_input: 0,
            subscriber: None,
        };
        let shared =
            Arc::new(Shared { id: next_command_id(), state: Mutex::new(state), changed: watch::Sender::new(()) });
        let (requests, queue) = mpsc::unbounded_channel();
        let execution = Self { shared: shared.clone(), requests, input: Mutex::new(input), started_at, kill_grace };

        runtime().spawn(async move {
            let (reader, writer) = channel.split();
            let mut is_reusable = input != Input::Terminal;
            let outcome = tokio::select! {
                outcome = shared.receive_events(reader) => outcome,
                never = send_requests(writer, queue, &mut is_reusable) => match never {},
            };
            if outcome.is_ok() && is_reusable {
                on_end(into_blocking(channel));
            } else {
                drop(channel);
                on_end(None);
            }
            shared.finish(outcome, started_at);
        });
        Ok(execution)
    }

    /// The `command` field of its log lines.
    pub(crate) fn id(&self) -> u64 {
        self.shared.id
    }

    /// Locks the state. No output is read while the guard is held.
    pub fn state(&self) -> MutexGuard<'_, ExecutionState> {
        self.shared.state.lock()
    }

    /// A copy of the present status.
    pub fn status(&self) -> ExecutionStatus {
        self.state().status
    }

    /// When the command started.
    pub fn started_at(&self) -> Instant {
        self.started_at
    }

    /// How long it ran, or has run so far.
    pub fn duration(&self) -> Duration {
        self.state().ended_at.unwrap_or_else(Instant::now) - self.started_at
    }

    /// What its standard input is now. It is `Closed` after [`Self::close_input`].
    pub fn input(&self) -> Input {
        *self.input.lock()
    }

    /// Blocks until `condition` holds. Returns false if `timeout` or `cancel` comes first.
    pub fn wait(&self, timeout: Duration, cancel: &Cancel, condition: impl Fn(&ExecutionState) -> bool) -> bool {
        cancel.wait_for(timeout, self.shared.until(condition)).is_some()
    }

    /// Sends events to `listener` from now on, as the job `job_id`.
    pub(crate) fn subscribe(&self, job_id: String, listener: JobListener) {
        let mut state = self.state();
        state.subscriber = Some(Subscriber { job_id, listener });
        state.emit_events();
    }

    /// Queues `bytes` for the command's input, without blocking. Fails if too much would be left unread.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut state = self.state();
        if state.unread_input + bytes.len() > MAX_UNREAD_INPUT {
            let cause = format!("The job would have over {} of unread input", byte_size(MAX_UNREAD_INPUT as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Send less, or wait until it has read what it has")
                .with_reason("too-much-unread-input"));
        }
        state.unread_input += bytes.len();
        self.send(WorkerRequest::Input(bytes.into()));
        Ok(())
    }

    /// Closes the command's input once the queued bytes are written.
    pub fn close_input(&self) {
        *self.input.lock() = Input::Closed;
        self.send(WorkerRequest::CloseInput);
    }

    /// Begins to end every process at once, even if the future is never polled.
    ///
    /// The future ends when no process is left, or a few seconds after SIGKILL has failed to end one.
    pub fn stop(&self, reason: StopReason) -> impl Future<Output = ()> + use<> {
        let id = self.id();
        let status = &mut self.state().status;
        if !status.is_done {
            debug!(command = id, ?reason, "stopping a command");
            status.stop_reason.get_or_insert(reason);
            self.send(WorkerRequest::Terminate(self.kill_grace.as_millis() as u64));
        }
        let ended = self.ended();
        let timeout = self.kill_grace + WAIT_AFTER_KILL;
        async move {
            if tokio::time::timeout(timeout, ended).await.is_err() {
                warn!(command = id, "gave up waiting for a command that survived SIGKILL");
            }
        }
    }

    /// Stops the command as timed out if it still runs after `timeout`.
    pub fn stop_after(self: &Arc<Self>, timeout: Duration) {
        let execution = Arc::downgrade(self);
        let ended = self.ended();
        runtime().spawn(async move {
            if tokio::time::timeout(timeout, ended).await.is_err()
                && let Some(execution) = execution.upgrade()
            {
                execution.stop(StopReason::TimedOut(timeout)).await;
            }
        });
    }

    /// A future that ends when no process is left.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let shared = self.shared.clone();
        async move { shared.until(|state| state.status.is_done).await }
    }

    fn send(&self, request: WorkerRequest) {
        if self.requests.send(request).is_err() {
            debug!(command = self.id(), "dropped a request for a command that has ended");
        }
    }
}

/// Writes the queued requests to the worker. A worker that was sent any is not used again.
///
/// When the [`Execution`] is dropped, this closes its half of the channel, and the worker then ends the command.
async fn send_requests(
    mut writer: impl AsyncWrite + Unpin,
    mut queue: mpsc::UnboundedReceiver<WorkerRequest>,
    is_reusable: &mut bool,
) -> Infallible {
    while let Some(request) = queue.recv().await {
        *is_reusable = false;
        if let Err(error) = writer.write_all(&frame::encode(&request)).await {
            debug!(%error, "could not send a request to a worker");
        }
    }
    *is_reusable = false;
    if let Err(error) = writer.shutdown().await {
        debug!(%error, "could not close the channel to a worker");
    }
    std::future::pending().await
}

/// Turns the channel back into the kind that the worker pool keeps.
fn into_blocking(channel: AsyncChannel) -> Option<Channel> {
    let convert = || -> io::Result<Channel> {
        let channel = channel.into_std()?;
        channel.set_nonblocking(false)?;
        Ok(channel)
    };
    convert().inspect_err(|error| debug!(%error, "could not keep a worker for another command")).ok()
}

impl Shared {
    async fn until(&self, condition: impl Fn(&ExecutionState) -> bool) {
        // This fails only once the sender is dropped, and `self` holds the sender.
        let _ = self.changed.subscribe().wait_for(|()| condition(&self.state.lock())).await;
    }

    /// Applies the worker's events to the state, until `Done`.
    async fn receive_events(&self, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut emit_at = None;
        loop {
            bytes.reserve(READ_SIZE);
            let events_are_due = tokio::time::sleep_until(emit_at.unwrap_or_else(tokio::time::Instant::now));
            tokio::select! {
                biased;
                () = events_are_due, if emit_at.is_some() => {
                    emit_at = None;
                    self.state.lock().emit_events();
                    continue;
                }
                count = reader.read_buf(&mut bytes) => {
                    if count? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
            }
            let mut used = 0;
            while let Some((event, length)) = frame::decode(&bytes[used..])? {
                used += length;
                let mut state = self.state.lock();
                match event {
                    WorkerEvent::Output(stream, output) => {
                        state.output.push(stream, output);
                        state.last_active = Instant::now();
                        if state.subscriber.is_some() {
                            emit_at.get_or_insert(tokio::time::Instant::now() + EVENT_INTERVAL);
                        }
                    }
                    WorkerEvent::InputTaken(taken) => state.unread_input -= taken,
                    WorkerEvent::Exited(exit) => state.status.exit = Some(exit),
                    WorkerEvent::Done => return Ok(()),
                    WorkerEvent::Started | WorkerEvent::Failed(_) => return Err(io::ErrorKind::InvalidData.into()),
                }
            }
            bytes.drain(..used);
            self.changed.send_replace(());
            // A flood of output must leave the runtime's two threads time for other commands.
            tokio::task::yield_now().await;
        }
    }

    fn finish(&self, outcome: io::Result<()>, started_at: Instant) {
        let mut state = self.state.lock();
        state.output.end();
        state.status.is_done = true;
        state.ended_at = Some(Instant::now());
        if let Err(error) = outcome {
            warn!(command = self.id, %error, "lost the worker of a command");
            state.status.stop_reason.get_or_insert(StopReason::Lost);
        }
        let ExecutionStatus { exit, stop_reason: ending, .. } = state.status;
        debug!(command = self.id, ?exit, stop_reason = ?ending, elapsed = ?started_at.elapsed(), "a command ended");
        state.emit_events();
        drop(state);
        self.changed.send_replace(());
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use haft_supervisor::Stream;

    use super::*;
    use crate::output::{Budget, OutputFolder};
    use crate::system::channel_pair;

    const BUDGET: Budget = Budget { bytes: 1_000, lines: 100 };

    /// An execution, and the worker's end of its channel.
    pub(crate) fn attached(
        input: Input,
        on_end: impl FnOnce(Option<Channel>) + Send + 'static,
    ) -> (Execution, Channel) {
        let (channel, worker) = channel_pair().unwrap();
        let output = Output::new(BUDGET, Arc::new(OutputFolder::disabled()), 0);
        (Execution::attach(channel, output, input, Duration::from_millis(7), on_end).unwrap(), worker)
    }

    pub(crate) fn finish(execution: &Execution, worker: &Channel, exit: Exit) {
        frame::write(worker, &WorkerEvent::Exited(exit)).unwrap();
        frame::write(worker, &WorkerEvent::Done).unwrap();
        runtime().block_on(execution.ended());
    }

    #[test]
    fn a_command_ends_with_its_output_and_exit_code() {
        let (execution, worker) = attached(Input::Closed, |_| {});
        frame::write(&worker, &WorkerEvent::Output(Stream::Stdout, b"hello\n")).unwrap();
        finish(&execution, &worker, Exit::Code(3));
        assert_eq!(execution.status(), ExecutionStatus { exit: Some(Exit::Code(3)), is_done: true, stop_reason: None });
        assert_eq!(execution.state().output.take_merged().render(BUDGET), "hello\n");
    }

    #[test]
    fn a_command_whose_worker_disappears_is_lost() {
        let (execution, worker) = attached(Input::Closed, |_| {});
        drop(worker);
        runtime().block_on(execution.ended());
        assert_eq!(
            execution.status(),
            ExecutionStatus { exit: None, is_done: true, stop_reason: Some(StopReason::Lost) }
        );
    }

    #[test]
    fn a_worker_is_reused_only_if_it_had_no_terminal_and_no_request() {
        let is_reused = |input, bytes: Option<&[u8]>| {
            let (sender, receiver) = std::sync::mpsc::channel();
            let (execution, worker) = attached(input, move |channel| sender.send(channel.is_some()).unwrap());
            if let Some(bytes) = bytes {
                execution.write(bytes).unwrap();
                frame::read::<WorkerRequest>(&worker).unwrap();
            }
            finish(&execution, &worker, Exit::Code(0));
            receiver.recv().unwrap()
        };
        assert!(is_reused(Input::Pipe, None));
        assert!(!is_reused(Input::Pipe, Some(b"text")));
        assert!(!is_reused(Input::Terminal, None));
    }
}
