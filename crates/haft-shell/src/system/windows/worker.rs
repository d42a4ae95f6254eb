//! A worker runs a command, passes its input and output along, and follows it until its last descendant has gone.
//! One thread takes the requests, a second watches the command, and a third writes its input, if it has any.

use std::io::{self, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{self, Child, ChildStdin, Stdio};
use std::ptr::null_mut;
use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::Duration;

use haft_supervisor::{Command, Exit, Input, Stream, WorkerEvent, WorkerRequest, frame};
use parking_lot::Mutex;
use signal_hook::consts::SIGTERM;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use super::Channel;
use super::job::JobObject;

/// Nothing can wait on a pipe and a job at once, so a quiet command is polled at least this often.
const MAX_POLL_INTERVAL_MS: u32 = 20;

pub type JobObjects = Mutex<Vec<Weak<JobObject>>>;

/// The main function of a worker thread. It runs commands until the host closes the channel.
pub fn run(channel: Channel, jobs: &JobObjects) {
    let events = match channel.try_clone() {
        Ok(writer) => Arc::new(EventSender(Mutex::new(writer))),
        Err(error) => {
            tracing::warn!(%error, "a worker could not use its channel");
            return;
        }
    };
    let mut job: Option<Arc<JobObject>> = None;
    let mut input: Option<InputSender> = None;
    while let Ok(request) = frame::read(&channel) {
        match request {
            WorkerRequest::Prepare(_) => {}
            WorkerRequest::Start(command) => match start(&command, &events, jobs) {
                Ok((new_job, new_input)) => {
                    job = Some(new_job);
                    input = new_input;
                }
                Err(error) => {
                    let cause = format!("starting {}: {error}", Path::new(&command.program).display());
                    events.send(&WorkerEvent::Failed(cause));
                }
            },
            WorkerRequest::Input(bytes) => match &input {
                Some(input) => {
                    if input.send(bytes).is_err() {
                        tracing::debug!("dropped input for a command whose input thread has ended");
                    }
                }
                None => events.send(&WorkerEvent::InputTaken(bytes.len())),
            },
            WorkerRequest::CloseInput => input = None,
            WorkerRequest::Terminate(_) => {
                if let Some(job) = &job {
                    job.end();
                }
            }
        }
    }
    if let Some(job) = &job {
        job.end();
    }
}

struct EventSender(Mutex<Channel>);

impl EventSender {
    /// It ignores a closed channel. The thread that reads the requests notices that, and ends the command.
    fn send(&self, event: &WorkerEvent) {
        let _ = frame::write(&*self.0.lock(), event);
    }
}

type InputSender = mpsc::Sender<Vec<u8>>;

fn start(
    command: &Command,
    events: &Arc<EventSender>,
    jobs: &JobObjects,
) -> io::Result<(Arc<JobObject>, Option<InputSender>)> {
    let job = Arc::new(JobObject::new()?);
    let mut program = process::Command::new(&command.program);
    program.args(&command.args).env_clear().envs(&command.env).current_dir(&command.cwd);
    program.stdin(if command.input == Input::Closed { Stdio::null() } else { Stdio::piped() });
    let mut child = job.spawn(program.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut known = jobs.lock();
    known.retain(|job| job.strong_count() > 0);
    known.push(Arc::downgrade(&job));
    drop(known);

    events.send(&WorkerEvent::Started);
    let input = child.stdin.take().map(|stdin| start_input_thread(stdin, events.clone())).transpose()?;
    let watched = job.clone();
    let events = events.clone();
    thread::Builder::new().name("haft-watcher".into()).spawn(move || watch(child, &watched, &events))?;
    Ok((job, input))
}

fn start_input_thread(mut stdin: ChildStdin, events: Arc<EventSender>) -> io::Result<InputSender> {
    let (input, queue) = mpsc::channel::<Vec<u8>>();
    thread::Builder::new().name("haft-input".into()).spawn(move || {
        for bytes in queue {
            if let Err(error) = stdin.write_all(&bytes) {
                tracing::debug!(%error, "dropped input that a command did not take");
            }
            events.send(&WorkerEvent::InputTaken(bytes.len()));
        }
    })?;
    Ok(input)
}

fn watch(mut shell: Child, job: &JobObject, events: &EventSender) {
    let mut has_exited = false;
    let mut pause = 1;
    loop {
        // In this order, so that all that was written before an end is reported before it.
        let is_empty = job.is_empty();
        let exit = shell.try_wait().ok().flatten().filter(|_| !has_exited);
        let forwarded = forward_output(shell.stdout.as_mut(), Stream::Stdout, events)
            + forward_output(shell.stderr.as_mut(), Stream::Stderr, events);
        if let Some(status) = exit {
            let exit = if job.was_ended() { Exit::Signal(SIGTERM) } else { Exit::Code(status.code().unwrap_or(-1)) };
            events.send(&WorkerEvent::Exited(exit));
            has_exited = true;
            pause = 1;
        }
        if is_empty && has_exited {
            return events.send(&WorkerEvent::Done);
        }
        if forwarded > 0 {
            pause = 1;
            continue;
        }
        if has_exited {
            thread::sleep(Duration::from_millis(pause.into()));
        } else {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(shell.as_raw_handle(), pause) };
        }
        pause = (pause * 2).min(MAX_POLL_INTERVAL_MS);
    }
}

/// Reports what the pipe holds now, and gives the number of bytes.
fn forward_output(pipe: Option<&mut (impl Read + AsRawHandle)>, stream: Stream, events: &EventSender) -> usize {
    let Some(pipe) = pipe else { return 0 };
    let mut waiting = 0;
    // SAFETY: the handle is open, and only the count is asked for. A closed pipe leaves it at 0.
    unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut()) };
    let mut bytes = vec![0; waiting as usize];
    if bytes.is_empty() || pipe.read_exact(&mut bytes).is_err() {
        return 0;
    }
    events.send(&WorkerEvent::Output(stream, &bytes));
    bytes.len()
}
