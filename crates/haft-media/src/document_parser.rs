//! The addon's side of the document parser. The `haft_document_parser` crate describes the conversation.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, thread};

use haft_document_parser::{Failure, Job, OUT_OF_MEMORY, PROGRAM, Request, SYSTEM_FAILURE};
use haft_supervisor::frame;
use tokio::sync::oneshot;

use haft_base::{Cancel, Error, ErrorCode, Result, program_command};

/// The program that parses documents, each in a process of its own.
#[derive(Clone)]
pub struct DocumentParser {
    program: PathBuf,
}

pub type Reply<T> = std::result::Result<T, Failure>;

pub enum Outcome<T> {
    Replied(Reply<T>),
    OutOfMemory,
    TimedOut,
}

impl DocumentParser {
    /// All of a platform's binaries are in one folder.
    pub fn beside(supervisor: &Path) -> Self {
        Self { program: supervisor.with_file_name(format!("{PROGRAM}{}", env::consts::EXE_SUFFIX)) }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Blocks while `receive` reads the reply. The process has ended by the time this returns, also after an abort.
    pub fn run<T: Send>(
        &self,
        job: Job,
        document: &[u8],
        max_memory: usize,
        deadline: Instant,
        cancel: &Cancel,
        receive: impl FnOnce(&mut dyn Read) -> io::Result<Reply<T>> + Send,
    ) -> Result<Outcome<T>> {
        let request = Request { document_bytes: document.len(), max_memory, job };
        let child = self.command().and_then(|mut command| command.spawn());
        let mut process = Process(child.map_err(|error| self.cannot_start(&error))?);
        let mut input = process.0.stdin.take().expect("it is piped");
        let mut output = process.0.stdout.take().expect("it is piped");
        let (sender, receiver) = oneshot::channel();
        let converse = move || {
            let sent = frame::write(&mut input, &request).and_then(|()| input.write_all(document));
            let _ = sender.send(sent.and_then(|()| receive(&mut output)));
        };
        let (answer, status) = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, converse).map_err(|error| self.cannot_start(&error))?;
            let answer = cancel.wait_for(deadline.saturating_duration_since(Instant::now()), receiver);
            // This also frees the thread, if it still waits on a pipe.
            Ok::<_, Error>((answer, process.end()))
        })?;
        cancel.check()?;
        match answer {
            None => Ok(Outcome::TimedOut),
            Some(Ok(Ok(reply))) => Ok(Outcome::Replied(reply)),
            Some(_) => match status.and_then(exit_code) {
                Some(OUT_OF_MEMORY) => Ok(Outcome::OutOfMemory),
                Some(SYSTEM_FAILURE) => Err(self.cannot_start(&io::Error::other("the system is short of resources"))),
                _ => Ok(Outcome::Replied(Err(Failure::Corrupt("the parser gave up".into())))),
            },
        }
    }

    /// With no code between fork and exec, this is `posix_spawn`, whose cost does not grow with the host's heap.
    fn command(&self) -> io::Result<Command> {
        let mut command = program_command(&self.program)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // The library would start a thread for every core.
        command.env_clear().env("RAYON_NUM_THREADS", "2");
        // Ctrl-C at the host's terminal is for the host to answer.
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

/// A system that is out of memory ends a process with SIGKILL, which says nothing against the document.
fn exit_code(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    if std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGKILL) {
        return Some(OUT_OF_MEMORY);
    }
    status.code()
}

/// Ends its child when it is dropped.
struct Process(Child);

impl Process {
    /// A process that has begun to exit keeps its own exit code.
    fn end(&mut self) -> Option<ExitStatus> {
        let _ = self.0.kill();
        self.0.wait().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
