//! Runs the document parser as a child process. The `haft_document_parser` crate describes the messages.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, thread};

use haft_document_parser::{Failure, Job, OUT_OF_MEMORY, PROGRAM, Request, SYSTEM_FAILURE};
use haft_supervisor::frame;
use tokio::sync::oneshot;
use tracing::{debug, warn};

use haft_base::{Cancel, Error, ErrorCode, Result, program_command};

/// The program that parses documents, each in a process of its own.
#[derive(Clone)]
pub struct DocumentParser {
    program: PathBuf,
}

pub(crate) type Reply<T> = std::result::Result<T, Failure>;

/// How one run of the parser ended.
pub(crate) enum ParserOutcome<T> {
    Replied(Reply<T>),
    OutOfMemory,
    TimedOut,
}

impl DocumentParser {
    /// Names the parser that is in the same folder as the supervisor, where all of a platform's binaries are. It does
    /// not check that the file exists.
    pub fn beside(supervisor: &Path) -> Self {
        Self { program: supervisor.with_file_name(format!("{PROGRAM}{}", env::consts::EXE_SUFFIX)) }
    }

    /// The path of the parser's executable.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Runs one job in a new process, and blocks while `receive` reads the reply. The process has always ended by the
    /// time this returns, even after an abort.
    pub(crate) fn run<T: Send>(
        &self,
        job: Job,
        document: &[u8],
        max_memory: usize,
        deadline: Instant,
        cancel: &Cancel,
        receive: impl FnOnce(&mut dyn Read) -> io::Result<Reply<T>> + Send,
    ) -> Result<ParserOutcome<T>> {
        let request = Request { document_bytes: document.len(), max_memory, job };
        let child = self.command().and_then(|mut command| command.spawn());
        let mut process = KillOnDrop(child.map_err(|error| self.cannot_start(&error))?);
        let pid = process.0.id();
        debug!(pid, document_bytes = document.len(), max_memory, "started the document parser");
        let mut input = process.0.stdin.take().expect("it is piped");
        let mut output = process.0.stdout.take().expect("it is piped");
        let (sender, receiver) = oneshot::channel();
        let exchange_messages = move || {
            let sent = frame::write(&mut input, &request).and_then(|()| input.write_all(document));
            // Nobody receives this after a timeout or an abort.
            let _ = sender.send(sent.and_then(|()| receive(&mut output)));
        };
        let (answer, status) = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, exchange_messages).map_err(|error| self.cannot_start(&error))?;
            let answer = cancel.wait_for(deadline.saturating_duration_since(Instant::now()), receiver);
            // Ending the process also unblocks the thread, if it still waits on a pipe.
            Ok::<_, Error>((answer, process.end()))
        })?;
        debug!(pid, ?status, "the document parser ended");
        cancel.check()?;
        let error = match answer {
            None => return Ok(ParserOutcome::TimedOut),
            Some(Ok(Ok(reply))) => return Ok(ParserOutcome::Replied(reply)),
            Some(Ok(Err(error))) => error,
            Some(Err(error)) => io::Error::other(error),
        };
        debug!(pid, %error, "the document parser gave no reply");
        match status.and_then(exit_code) {
            Some(OUT_OF_MEMORY) => Ok(ParserOutcome::OutOfMemory),
            Some(SYSTEM_FAILURE) => Err(self.cannot_start(&io::Error::other("the system is short of resources"))),
            _ => Ok(ParserOutcome::Replied(Err(Failure::Corrupt("the parser gave up".into())))),
        }
    }

    /// With no code between fork and exec, this is `posix_spawn`, whose cost does not grow with the host's heap.
    fn command(&self) -> io::Result<Command> {
        let mut command = program_command(&self.program)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Rayon, which the PDF library uses, would otherwise start a thread for every core.
        command.env_clear().env("RAYON_NUM_THREADS", "2");
        // In its own process group, the parser does not get the Ctrl-C that is meant for the host.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
            command.envs(env::var_os("SystemRoot").map(|folder| ("SystemRoot", folder)));
        }
        Ok(command)
    }

    fn cannot_start(&self, error: &io::Error) -> Error {
        let cause = format!("Documents cannot be read, because {} does not start: {error}", self.program.display());
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
                Error::new(ErrorCode::Unavailable, cause, "Tell the user to reinstall @haft/tools")
            }
            _ => Error::new(ErrorCode::Io, cause, "Try again, and tell the user if it keeps failing"),
        }
    }
}

/// The exit code, where SIGKILL counts as out of memory: the kernel sends it then, and the document may well be valid.
fn exit_code(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    if std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGKILL) {
        return Some(OUT_OF_MEMORY);
    }
    status.code()
}

/// Ends its child when it is dropped.
struct KillOnDrop(Child);

impl KillOnDrop {
    /// Kills the process and waits for it. One that has already begun to exit keeps its own exit code.
    fn end(&mut self) -> Option<ExitStatus> {
        if let Err(error) = self.0.kill() {
            debug!(pid = self.0.id(), %error, "cannot kill the document parser");
        }
        self.0.wait().inspect_err(|error| warn!(%error, "cannot wait for the document parser")).ok()
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.end();
    }
}
