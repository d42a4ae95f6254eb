//! The keeper's ends of a command's pipes or terminal. None of them ever blocks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use haft_supervisor::{Input, Report, Stream, frame};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use super::order::{STREAMS, interleave};
use super::platform::WriteLog;
use super::sys::Context;

const WINDOW: Winsize = Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
/// The most that is taken from one stream before it is passed on.
pub const BATCH: usize = 128 << 10;

/// The command's standard input, output and error.
pub type ChildEnds = [OwnedFd; 3];

pub fn open(input: Input) -> io::Result<(ChildEnds, Feed, Outputs)> {
    if input == Input::Terminal {
        let (master, terminal) = open_terminal().context(|| "opening a terminal")?;
        let ends = [terminal.try_clone()?, terminal.try_clone()?, terminal.try_clone()?];
        return Ok((ends, Feed::new(Some(master.try_clone()?))?, Outputs::new(vec![master], vec![terminal])?));
    }
    let (stdin, feed): (OwnedFd, _) = match input {
        Input::Pipe => io::pipe().map(|(reader, writer)| (reader.into(), Some(writer.into())))?,
        _ => (File::open("/dev/null")?.into(), None),
    };
    let ((out, stdout), (err, stderr)) = (io::pipe()?, io::pipe()?);
    let ends = [stdin, stdout.try_clone()?.into(), stderr.try_clone()?.into()];
    Ok((ends, Feed::new(feed)?, Outputs::new(vec![out.into(), err.into()], vec![stdout.into(), stderr.into()])?))
}

fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    tcsetwinsize(&terminal, WINDOW)?;
    Ok((master, terminal))
}

fn without_blocking(end: OwnedFd) -> io::Result<File> {
    ioctl_fionbio(&end, true)?;
    Ok(end.into())
}

/// Input that waits for the command to read it.
pub struct Feed {
    writer: Option<File>,
    queue: VecDeque<u8>,
    closing: bool,
}

impl Feed {
    fn new(writer: Option<OwnedFd>) -> io::Result<Self> {
        Ok(Self { writer: writer.map(without_blocking).transpose()?, queue: VecDeque::new(), closing: false })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.queue.extend(bytes);
    }

    pub fn close_when_empty(&mut self) {
        self.closing = true;
    }

    /// What to wait on while there is something to write.
    pub fn blocked_on(&self) -> Option<BorrowedFd<'_>> {
        self.writer.as_ref().filter(|_| !self.queue.is_empty()).map(File::as_fd)
    }

    /// Writes what fits, and gives the number of bytes that left the queue.
    pub fn flush(&mut self) -> usize {
        let waiting = self.queue.as_slices().0;
        let taken = match self.writer.as_mut().filter(|_| !waiting.is_empty()).map(|writer| writer.write(waiting)) {
            Some(Ok(written)) => written,
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => 0,
            _ => self.queue.len(),
        };
        self.queue.drain(..taken);
        if self.closing && self.queue.is_empty() {
            self.writer = None;
        }
        taken
    }
}

pub struct Outputs {
    /// By stream.
    readers: Vec<File>,
    unread: [Vec<u8>; 2],
    log: Option<WriteLog>,
    /// Held open, so that a command that closes its output causes no event. The end of its processes is the end.
    _writers: Vec<OwnedFd>,
}

impl Outputs {
    fn new(readers: Vec<OwnedFd>, writers: Vec<OwnedFd>) -> io::Result<Self> {
        let readers = readers.into_iter().map(without_blocking).collect::<io::Result<Vec<_>>>()?;
        let log = match &readers[..] {
            [stdout, stderr] => WriteLog::watch([stdout.as_fd(), stderr.as_fd()]),
            _ => None,
        };
        Ok(Self { readers, unread: Default::default(), log, _writers: writers })
    }

    pub fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.readers.iter().map(File::as_fd)
    }

    /// Appends reports of what can be read now to `frames`, and gives the number of bytes of output in them.
    pub fn collect(&mut self, frames: &mut Vec<u8>) -> usize {
        let mut writes: Vec<Stream> = Vec::new();
        // The bytes and the log describe the same writes only after a round in which neither grew.
        loop {
            let before = (self.unread_length(), writes.len());
            for (reader, unread) in self.readers.iter().zip(&mut self.unread) {
                let _ = reader.take(BATCH as u64).read_to_end(unread);
            }
            if let Some(log) = &self.log {
                log.drain(&mut writes);
            }
            if before == (self.unread_length(), writes.len()) || self.unread_length() + writes.len() >= BATCH {
                break;
            }
        }
        for (stream, bytes) in interleave(STREAMS.map(|stream| &self.unread[stream as usize][..]), &writes) {
            frame::append(frames, &Report::Output(stream, bytes));
        }
        let collected = self.unread_length();
        self.unread.iter_mut().for_each(Vec::clear);
        collected
    }

    fn unread_length(&self) -> usize {
        self.unread.iter().map(Vec::len).sum()
    }
}
