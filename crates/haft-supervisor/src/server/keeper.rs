//! A keeper runs a command, passes its input and output along, and follows it until its last descendant has gone.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use haft_supervisor::{Command, Exit, Input, Order, Report, frame};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};

use super::platform::{Cell, Sandbox, Tree, spawn};
use super::stdio::{self, BATCH, ChildEnds, Feed, Outputs};
use super::sys::{self, ChildSignal, Context, Reaped};

/// The time between SIGTERM and SIGKILL when the host has gone: enough for git to drop its lock.
const ORPHAN_GRACE: Duration = Duration::from_millis(250);
/// A process may fork while it is being killed, so killing is repeated.
const KILL_INTERVAL: Duration = Duration::from_millis(20);
/// An ended process can have left this much in its pipes. More than that comes from others, who may never stop.
const MAX_LEFT_IN_PIPES: usize = 2 << 20;

pub fn run(channel: &UnixStream, sandbox: &Sandbox) -> io::Result<()> {
    let Ok(Order::Prepare(view)) = frame::read(channel) else { return Ok(()) };
    let cell = sandbox.prepare(&view);
    let children = ChildSignal::install()?;
    loop {
        // What most commands need is opened while there is nothing else to do.
        let usual = stdio::open(Input::Closed);
        // A blocked read would also be woken, for nothing, when the host takes the last report.
        sys::poll(&mut [PollFd::new(channel, PollFlags::IN)], None)?;
        let Ok(Order::Start(command)) = frame::read(channel) else { return Ok(()) };
        let streams = if command.input == Input::Closed { usual } else { stdio::open(command.input) };
        let cell = cell.as_ref().map_err(|error| io::Error::other(error.to_string()));
        match cell.and_then(|cell| Keeper::start(channel, &children, cell, &command, streams?)) {
            Ok(keeper) => keeper.watch()?,
            Err(error) => refuse(channel, &error),
        }
    }
}

pub fn refuse(channel: &UnixStream, error: &io::Error) {
    let _ = frame::write(channel, &Report::Failed(error.to_string()));
}

struct Keeper<'a> {
    /// `None` once the host has gone.
    channel: Option<&'a UnixStream>,
    frames: Vec<u8>,
    shell: Pid,
    tree: Tree,
    children: &'a ChildSignal,
    feed: Feed,
    outputs: Outputs,
    kill_at: Option<Instant>,
}

impl<'a> Keeper<'a> {
    fn start(
        channel: &'a UnixStream,
        children: &'a ChildSignal,
        cell: &Cell,
        command: &Command,
        ([stdin, stdout, stderr], feed, outputs): (ChildEnds, Feed, Outputs),
    ) -> io::Result<Self> {
        let has_terminal = command.input == Input::Terminal;
        if has_terminal {
            cell.allow_terminal(stdin.as_fd())?;
        }
        std::env::set_current_dir(&command.cwd)
            .context(|| format!("entering {}", Path::new(&command.cwd).display()))?;
        let enter = || {
            sys::reset_signals();
            rustix::stdio::dup2_stdin(&stdin)?;
            rustix::stdio::dup2_stdout(&stdout)?;
            rustix::stdio::dup2_stderr(&stderr)?;
            rustix::process::setsid()?;
            if has_terminal {
                rustix::process::ioctl_tiocsctty(&stdin)?;
            }
            cell.lock()
        };
        let shell = spawn(command, enter).context(|| format!("starting {}", Path::new(&command.program).display()))?;
        let frames = frame::encode(&Report::Started);
        Ok(Self {
            channel: Some(channel),
            frames,
            shell,
            tree: cell.tree(shell),
            children,
            feed,
            outputs,
            kill_at: None,
        })
    }

    fn watch(mut self) -> io::Result<()> {
        loop {
            self.send();
            let (ordered, child_ended) = self.wait()?;
            if ordered {
                self.obey();
            }
            if let taken @ 1.. = self.feed.flush() {
                frame::append(&mut self.frames, &Report::InputTaken(taken));
            }
            self.outputs.collect(&mut self.frames);
            if (child_ended || Tree::NEEDS_POLLING) && self.reap() && self.tree.is_empty_without_children() {
                self.collect_rest();
                frame::append(&mut self.frames, &Report::Done);
                self.send();
                return Ok(());
            }
            if self.kill_at.is_some_and(|at| at <= Instant::now()) {
                self.tree.signal(Signal::KILL);
                self.kill_at = Some(Instant::now() + KILL_INTERVAL);
            }
        }
    }

    /// Tells whether there is an order, and whether a child has ended.
    fn wait(&self) -> io::Result<(bool, bool)> {
        let mut sources = vec![PollFd::new(self.children, PollFlags::IN)];
        sources.extend(self.channel.map(|channel| PollFd::new(channel, PollFlags::IN)));
        sources.extend(self.outputs.sources().map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
        sources.extend(self.feed.blocked_on().map(|writer| PollFd::from_borrowed_fd(writer, PollFlags::OUT)));
        let next_look = Tree::NEEDS_POLLING.then(|| Instant::now() + KILL_INTERVAL);
        sys::poll(&mut sources, next_look.or(self.kill_at))?;
        let is_ready = |index: usize| !sources[index].revents().is_empty();
        Ok((self.channel.is_some() && is_ready(1), is_ready(0)))
    }

    fn obey(&mut self) {
        let Some(channel) = self.channel else { return };
        match frame::read(channel) {
            Ok(Order::Input(bytes)) => self.feed.push(&bytes),
            Ok(Order::CloseInput) => self.feed.close_when_empty(),
            Ok(Order::Terminate(grace)) => self.terminate(Duration::from_millis(grace)),
            Ok(Order::Prepare(_) | Order::Start(_)) | Err(_) => self.lose_host(),
        }
    }

    /// Tells whether no child is left.
    fn reap(&mut self) -> bool {
        self.children.clear();
        loop {
            match sys::reap() {
                Reaped::Child(pid, status) if pid == self.shell => {
                    self.collect_rest();
                    let by_signal = status.terminating_signal().map(Exit::Signal);
                    let exit = by_signal.unwrap_or(Exit::Code(status.exit_status().unwrap_or(-1)));
                    frame::append(&mut self.frames, &Report::Exited(exit));
                }
                Reaped::Child(..) => {}
                Reaped::AllRunning => return false,
                Reaped::NoChildren => return true,
            }
        }
    }

    fn collect_rest(&mut self) {
        for _ in 0..MAX_LEFT_IN_PIPES / BATCH {
            if self.outputs.collect(&mut self.frames) == 0 {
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

    fn lose_host(&mut self) {
        self.channel = None;
        self.terminate(ORPHAN_GRACE);
    }

    fn send(&mut self) {
        if self.channel.is_some_and(|mut channel| channel.write_all(&self.frames).is_err()) {
            self.lose_host();
        }
        self.frames.clear();
    }
}
