//! A worker runs a command, passes its input and output along, and follows it until its last descendant has gone.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use haft_supervisor::{Command, Exit, Input, WorkerEvent, WorkerRequest, frame};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};

use super::platform::{PreparedSandbox, ProcessTree, Sandbox, spawn};
use super::stdio::{self, BATCH_BYTES, ChildEnds, InputQueue, OutputReader, Streams};
use super::sys::{self, ChildSignal, Context, WaitOutcome};

/// The time between SIGTERM and SIGKILL when the host has gone: enough for git to drop its lock.
const ORPHAN_GRACE: Duration = Duration::from_millis(250);
/// A process may fork while it is being killed, so killing is repeated.
const KILL_INTERVAL: Duration = Duration::from_millis(20);
/// An ended process can have left this much in its pipes. More than that comes from others, who may never stop.
const MAX_LEFT_IN_PIPES: usize = 2 << 20;

/// The main function of a worker process. It runs commands until the host closes the channel.
pub fn run(channel: &UnixStream, sandbox: &Sandbox) -> io::Result<()> {
    let Ok(WorkerRequest::Prepare(view)) = frame::read(channel) else { return Ok(()) };
    // The host expects no answer to `Prepare`, so a failure is reported as the answer to `Start`.
    let prepared = sandbox.prepare(&view);
    let children = ChildSignal::install()?;
    loop {
        // Most commands take no input. Their pipes are opened now, while there is nothing else to do.
        let without_input = stdio::open(Input::Closed);
        // A blocked read would also be woken, for nothing, when the host takes the last event.
        sys::poll(&mut [PollFd::new(channel, PollFlags::IN)], None)?;
        let Ok(WorkerRequest::Start(command)) = frame::read(channel) else { return Ok(()) };
        let streams = if command.input == Input::Closed { without_input } else { stdio::open(command.input) };
        let prepared = prepared.as_ref().map_err(|error| io::Error::other(error.to_string()));
        match prepared.and_then(|prepared| Worker::start(channel, &children, prepared, &command, streams?)) {
            Ok(worker) => worker.run_to_end()?,
            Err(error) => report_failure(channel, &error),
        }
    }
}

/// Tells the host that its command did not start. If the host has gone, there is nobody to tell.
pub fn report_failure(channel: &UnixStream, error: &io::Error) {
    let _ = frame::write(channel, &WorkerEvent::Failed(error.to_string()));
}

/// What ended a wait.
struct Wakeup {
    has_request: bool,
    child_ended: bool,
}

/// A worker while it has a command.
struct Worker<'a> {
    /// `None` once the host has gone.
    channel: Option<&'a UnixStream>,
    /// The events that have not been sent yet.
    frames: Vec<u8>,
    shell: Pid,
    tree: ProcessTree,
    children: &'a ChildSignal,
    input: InputQueue,
    output: OutputReader,
    /// When to send SIGKILL next. It is set once SIGTERM has been sent.
    kill_at: Option<Instant>,
}

impl<'a> Worker<'a> {
    fn start(
        channel: &'a UnixStream,
        children: &'a ChildSignal,
        sandbox: &PreparedSandbox,
        command: &Command,
        streams: Streams,
    ) -> io::Result<Self> {
        let Streams { child: ChildEnds { stdin, stdout, stderr }, input, output } = streams;
        let has_terminal = command.input == Input::Terminal;
        if has_terminal {
            sandbox.allow_terminal(stdin.as_fd())?;
        }
        std::env::set_current_dir(&command.cwd)
            .context(|| format!("entering {}", Path::new(&command.cwd).display()))?;
        let before_exec = || {
            sys::reset_signals();
            rustix::stdio::dup2_stdin(&stdin)?;
            rustix::stdio::dup2_stdout(&stdout)?;
            rustix::stdio::dup2_stderr(&stderr)?;
            rustix::process::setsid()?;
            if has_terminal {
                rustix::process::ioctl_tiocsctty(&stdin)?;
            }
            sandbox.confine()
        };
        let shell =
            spawn(command, before_exec).context(|| format!("starting {}", Path::new(&command.program).display()))?;
        let frames = frame::encode(&WorkerEvent::Started);
        Ok(Self {
            channel: Some(channel),
            frames,
            shell,
            tree: sandbox.process_tree(shell),
            children,
            input,
            output,
            kill_at: None,
        })
    }

    fn run_to_end(mut self) -> io::Result<()> {
        loop {
            self.send();
            let Wakeup { has_request, child_ended } = self.wait()?;
            if has_request {
                self.handle_request();
            }
            let taken = self.input.flush();
            if taken > 0 {
                frame::append(&mut self.frames, &WorkerEvent::InputTaken(taken));
            }
            self.output.collect(&mut self.frames);
            if (child_ended || ProcessTree::NEEDS_POLLING) && self.reap() && self.tree.is_empty_without_children() {
                self.collect_rest();
                frame::append(&mut self.frames, &WorkerEvent::Done);
                self.send();
                return Ok(());
            }
            if self.kill_at.is_some_and(|at| at <= Instant::now()) {
                self.tree.signal(Signal::KILL);
                self.kill_at = Some(Instant::now() + KILL_INTERVAL);
            }
        }
    }

    /// Waits for a request, output, room for input, the end of a child, or the time to kill.
    fn wait(&self) -> io::Result<Wakeup> {
        let mut sources = vec![PollFd::new(self.children, PollFlags::IN)];
        sources.extend(self.channel.map(|channel| PollFd::new(channel, PollFlags::IN)));
        sources.extend(self.output.sources().map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
        sources.extend(self.input.blocked_on().map(|writer| PollFd::from_borrowed_fd(writer, PollFlags::OUT)));
        let next_poll = ProcessTree::NEEDS_POLLING.then(|| Instant::now() + KILL_INTERVAL);
        sys::poll(&mut sources, next_poll.or(self.kill_at))?;
        let is_ready = |index: usize| !sources[index].revents().is_empty();
        Ok(Wakeup { has_request: self.channel.is_some() && is_ready(1), child_ended: is_ready(0) })
    }

    fn handle_request(&mut self) {
        let Some(channel) = self.channel else { return };
        match frame::read(channel) {
            Ok(WorkerRequest::Input(bytes)) => self.input.push(&bytes),
            Ok(WorkerRequest::CloseInput) => self.input.close_when_empty(),
            Ok(WorkerRequest::Terminate(grace)) => self.terminate(Duration::from_millis(grace)),
            Ok(WorkerRequest::Prepare(_) | WorkerRequest::Start(_)) | Err(_) => self.on_host_gone(),
        }
    }

    /// Collects the children that have ended. Returns true if no child is left.
    fn reap(&mut self) -> bool {
        self.children.clear();
        loop {
            match sys::reap() {
                WaitOutcome::Child(pid, status) if pid == self.shell => {
                    self.collect_rest();
                    let exit = match status.terminating_signal() {
                        Some(signal) => Exit::Signal(signal),
                        None => Exit::Code(status.exit_status().unwrap_or(-1)),
                    };
                    frame::append(&mut self.frames, &WorkerEvent::Exited(exit));
                }
                WaitOutcome::Child(..) => {}
                WaitOutcome::AllRunning => return false,
                WaitOutcome::NoChildren => return true,
            }
        }
    }

    fn collect_rest(&mut self) {
        for _ in 0..MAX_LEFT_IN_PIPES / BATCH_BYTES {
            if self.output.collect(&mut self.frames) == 0 {
                break;
            }
        }
    }

    fn terminate(&mut self, grace: Duration) {
        let at = Instant::now() + grace;
        if self.kill_at.is_none() {
            self.tree.signal(Signal::TERM);
            // A stopped process would not act on the signal.
            self.tree.signal(Signal::CONT);
        }
        self.kill_at = Some(self.kill_at.map_or(at, |earlier| earlier.min(at)));
    }

    fn on_host_gone(&mut self) {
        self.channel = None;
        self.terminate(ORPHAN_GRACE);
    }

    fn send(&mut self) {
        if self.channel.is_some_and(|mut channel| channel.write_all(&self.frames).is_err()) {
            self.on_host_gone();
        }
        self.frames.clear();
    }
}
