//! The worker's ends of a command's pipes or terminal. None of them ever blocks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use haft_supervisor::{Input, Stream, WorkerEvent, frame};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use super::interleave::{STREAMS, interleave};
use super::platform::WriteLog;
use super::sys::Context;

const TERMINAL_SIZE: Winsize = Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
/// The most that is taken from one stream before it is passed on.
pub const BATCH_BYTES: usize = 128 << 10;

/// Both sides of a command's standard streams.
pub struct Streams {
    pub child: ChildEnds,
    pub input: InputQueue,
    pub output: OutputReader,
}

/// The descriptors that the command gets.
pub struct ChildEnds {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// Opens the pipes or the terminal for one command.
pub fn open(input: Input) -> io::Result<Streams> {
    if input == Input::Terminal {
        let (master, terminal) = open_terminal().context(|| "opening a terminal")?;
        return Ok(Streams {
            child: ChildEnds {
                stdin: terminal.try_clone()?,
                stdout: terminal.try_clone()?,
                stderr: terminal.try_clone()?,
            },
            input: InputQueue::new(Some(master.try_clone()?))?,
            output: OutputReader::new(vec![master], vec![terminal])?,
        });
    }
    let (stdin, stdin_writer): (OwnedFd, Option<OwnedFd>) = if input == Input::Pipe {
        let (reader, writer) = io::pipe()?;
        (reader.into(), Some(writer.into()))
    } else {
        (File::open("/dev/null")?.into(), None)
    };
    let (stdout_reader, stdout) = io::pipe()?;
    let (stderr_reader, stderr) = io::pipe()?;
    Ok(Streams {
        child: ChildEnds { stdin, stdout: stdout.try_clone()?.into(), stderr: stderr.try_clone()?.into() },
        input: InputQueue::new(stdin_writer)?,
        output: OutputReader::new(
            vec![stdout_reader.into(), stderr_reader.into()],
            vec![stdout.into(), stderr.into()],
        )?,
    })
}

/// Returns the master side of a new terminal, and the side for the command.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    tcsetwinsize(&terminal, TERMINAL_SIZE)?;
    Ok((master, terminal))
}

fn into_nonblocking(end: OwnedFd) -> io::Result<File> {
    ioctl_fionbio(&end, true)?;
    Ok(end.into())
}

/// Input that waits for the command to read it.
pub struct InputQueue {
    writer: Option<File>,
    queue: VecDeque<u8>,
    is_closing: bool,
}

impl InputQueue {
    fn new(writer: Option<OwnedFd>) -> io::Result<Self> {
        Ok(Self { writer: writer.map(into_nonblocking).transpose()?, queue: VecDeque::new(), is_closing: false })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.queue.extend(bytes);
    }

    pub fn close_when_empty(&mut self) {
        self.is_closing = true;
    }

    /// What to wait on while there is something to write.
    pub fn blocked_on(&self) -> Option<BorrowedFd<'_>> {
        self.writer.as_ref().filter(|_| !self.queue.is_empty()).map(File::as_fd)
    }

    /// Writes what fits, and gives the number of bytes that left the queue.
    pub fn flush(&mut self) -> usize {
        let waiting = self.queue.as_slices().0;
        let taken = match &mut self.writer {
            Some(writer) if !waiting.is_empty() => match writer.write(waiting) {
                Ok(written) => written,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                // The command has closed its input, so the rest is thrown away.
                Err(_) => self.queue.len(),
            },
            _ => self.queue.len(),
        };
        self.queue.drain(..taken);
        if self.is_closing && self.queue.is_empty() {
            self.writer = None;
        }
        taken
    }
}

/// Reads a command's standard output and standard error, and restores the order of their writes.
pub struct OutputReader {
    /// Indexed by [`Stream`]. A terminal has only the first.
    readers: Vec<File>,
    unread: [Vec<u8>; 2],
    log: Option<WriteLog>,
    /// These stay open, so that the readers never see the end of the file. A command ends when its processes do.
    _writers: Vec<OwnedFd>,
}

impl OutputReader {
    fn new(readers: Vec<OwnedFd>, writers: Vec<OwnedFd>) -> io::Result<Self> {
        let readers = readers.into_iter().map(into_nonblocking).collect::<io::Result<Vec<_>>>()?;
        let log = match &readers[..] {
            [stdout, stderr] => WriteLog::watch(stdout.as_fd(), stderr.as_fd()),
            _ => None,
        };
        Ok(Self { readers, unread: Default::default(), log, _writers: writers })
    }

    pub fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.readers.iter().map(File::as_fd)
    }

    /// Appends events with what can be read now to `frames`, and gives the number of bytes of output in them.
    pub fn collect(&mut self, frames: &mut Vec<u8>) -> usize {
        let mut writes: Vec<Stream> = Vec::new();
        // The bytes and the log describe the same writes only after a round in which neither grew.
        loop {
            let before = (self.unread_length(), writes.len());
            for (reader, unread) in self.readers.iter().zip(&mut self.unread) {
                // This ends with `WouldBlock` when the pipe is empty.
                let _ = reader.take(BATCH_BYTES as u64).read_to_end(unread);
            }
            if let Some(log) = &self.log {
                log.drain(&mut writes);
            }
            if before == (self.unread_length(), writes.len()) || self.unread_length() + writes.len() >= BATCH_BYTES {
                break;
            }
        }
        for (stream, bytes) in interleave(STREAMS.map(|stream| &self.unread[stream as usize][..]), &writes) {
            frame::append(frames, &WorkerEvent::Output(stream, bytes));
        }
        let collected = self.unread_length();
        self.unread.iter_mut().for_each(Vec::clear);
        collected
    }

    fn unread_length(&self) -> usize {
        self.unread.iter().map(Vec::len).sum()
    }
}
