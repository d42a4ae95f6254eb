//! A keeper runs a command, passes its input and output along, and follows it until its last descendant has gone.
//! One thread takes the orders, a second watches the command, and a third feeds it, if it has input.

use std::io::{self, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{self, Child, ChildStdin, Stdio};
use std::ptr::null_mut;
use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::Duration;

use haft_supervisor::{Command, Exit, Input, Order, Report, Stream, frame};
use parking_lot::Mutex;
use signal_hook::consts::SIGTERM;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use super::Channel;
use super::job::Job;

/// Nothing can wait on a pipe and a job at once, so a quiet command is looked at this often, in milliseconds.
const LONGEST_PAUSE: u32 = 20;

pub type Jobs = Mutex<Vec<Weak<Job>>>;

pub fn run(channel: Channel, jobs: &Jobs) {
    let Ok(reporter) = channel.try_clone().map(|channel| Arc::new(Reporter(Mutex::new(channel)))) else { return };
    let (mut job, mut feed) = (None::<Arc<Job>>, None::<Feed>);
    while let Ok(order) = frame::read(&channel) {
        match order {
            Order::Prepare(_) => {}
            Order::Start(command) => match start(&command, &reporter, jobs) {
                Ok(started) => (job, feed) = (Some(started.0), started.1),
                Err(error) => reporter
                    .send(&Report::Failed(format!("starting {}: {error}", Path::new(&command.program).display()))),
            },
            Order::Input(bytes) => match &feed {
                Some(feed) => _ = feed.send(bytes),
                None => reporter.send(&Report::InputTaken(bytes.len())),
            },
            Order::CloseInput => feed = None,
            Order::Terminate(_) => job.iter().for_each(|job| job.end()),
        }
    }
    job.iter().for_each(|job| job.end());
}

struct Reporter(Mutex<Channel>);

impl Reporter {
    /// A closed channel is for the thread that takes orders to find.
    fn send(&self, report: &Report) {
        let _ = frame::write(&*self.0.lock(), report);
    }
}

type Feed = mpsc::Sender<Vec<u8>>;

fn start(command: &Command, reporter: &Arc<Reporter>, jobs: &Jobs) -> io::Result<(Arc<Job>, Option<Feed>)> {
    let job = Arc::new(Job::new()?);
    let mut program = process::Command::new(&command.program);
    program.args(&command.args).env_clear().envs(&command.env).current_dir(&command.cwd);
    program.stdin(if command.input == Input::Closed { Stdio::null() } else { Stdio::piped() });
    let mut child = job.spawn(program.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut known = jobs.lock();
    known.retain(|job| job.strong_count() > 0);
    known.push(Arc::downgrade(&job));
    drop(known);

    reporter.send(&Report::Started);
    let feed = child.stdin.take().map(|stdin| start_feeding(stdin, reporter.clone())).transpose()?;
    let (watched, reporter) = (job.clone(), reporter.clone());
    thread::Builder::new().name("haft-watcher".into()).spawn(move || watch(child, &watched, &reporter))?;
    Ok((job, feed))
}

fn start_feeding(mut stdin: ChildStdin, reporter: Arc<Reporter>) -> io::Result<Feed> {
    let (feed, queue) = mpsc::channel::<Vec<u8>>();
    thread::Builder::new().name("haft-feeder".into()).spawn(move || {
        for bytes in queue {
            let _ = stdin.write_all(&bytes);
            reporter.send(&Report::InputTaken(bytes.len()));
        }
    })?;
    Ok(feed)
}

fn watch(mut shell: Child, job: &Job, reporter: &Reporter) {
    let (mut has_exited, mut pause) = (false, 1);
    loop {
        // In this order, so that all that was written before an end is reported before it.
        let is_empty = job.is_empty();
        let exit = shell.try_wait().ok().flatten().filter(|_| !has_exited);
        let passed = pass_on(shell.stdout.as_mut(), Stream::Stdout, reporter)
            + pass_on(shell.stderr.as_mut(), Stream::Stderr, reporter);
        if let Some(status) = exit {
            let exit = if job.was_ended() { Exit::Signal(SIGTERM) } else { Exit::Code(status.code().unwrap_or(-1)) };
            reporter.send(&Report::Exited(exit));
            (has_exited, pause) = (true, 1);
        }
        if is_empty && has_exited {
            return reporter.send(&Report::Done);
        }
        if passed > 0 {
            pause = 1;
            continue;
        }
        if has_exited {
            thread::sleep(Duration::from_millis(pause.into()));
        } else {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(shell.as_raw_handle(), pause) };
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Reports what the pipe holds now, and gives the number of bytes.
fn pass_on(pipe: Option<&mut (impl Read + AsRawHandle)>, stream: Stream, reporter: &Reporter) -> usize {
    let Some(pipe) = pipe else { return 0 };
    let mut waiting = 0;
    // SAFETY: the handle is open, and only the count is asked for. A closed pipe leaves it at 0.
    unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut()) };
    let mut bytes = vec![0; waiting as usize];
    if bytes.is_empty() || pipe.read_exact(&mut bytes).is_err() {
        return 0;
    }
    reporter.send(&Report::Output(stream, &bytes));
    bytes.len()
}
