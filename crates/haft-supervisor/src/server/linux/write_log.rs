//! The order of writes to two pipes. The kernel queues a real-time signal for each write, and names the pipe in it.

use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use haft_supervisor::Stream;

use crate::server::sys::check;

const F_SETSIG: libc::c_int = 10;
const RECORD: usize = size_of::<libc::signalfd_siginfo>();
/// A command that writes faster than the log is read must not hold the keeper here.
const MAX_READS: usize = 1024;

pub struct WriteLog {
    signals: OwnedFd,
    stderr: RawFd,
}

impl WriteLog {
    /// Takes the reading ends of standard output and standard error.
    pub fn watch(pipes: [BorrowedFd; 2]) -> Option<Self> {
        let signal = libc::SIGRTMIN();
        // Not libc's, which before glibc 2.25 would give the supervisor's id, remembered from before the clone.
        let keeper = rustix::process::getpid().as_raw_nonzero().get();
        // SAFETY: the set is initialised before it is read, the pipes are open, and the new descriptor has no other
        // owner. Both signals that the pipes can cause are blocked before they are asked for.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, signal);
            let signals = check(libc::signalfd(-1, &set, libc::SFD_NONBLOCK | libc::SFD_CLOEXEC)).ok()?;
            let signals = OwnedFd::from_raw_fd(signals);
            // This one is sent instead when the queue is full.
            libc::sigaddset(&mut set, libc::SIGIO);
            check(libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut())).ok()?;
            for pipe in pipes.map(|pipe| pipe.as_raw_fd()) {
                check(libc::fcntl(pipe, libc::F_SETOWN, keeper)).ok()?;
                check(libc::fcntl(pipe, F_SETSIG, signal)).ok()?;
                check(libc::fcntl(pipe, libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK)).ok()?;
            }
            let log = Self { signals, stderr: pipes[1].as_raw_fd() };
            // The keeper's last command may have left some.
            log.drain(&mut Vec::new());
            Some(log)
        }
    }

    /// Appends the stream of each write since the last call.
    pub fn drain(&self, writes: &mut Vec<Stream>) {
        let mut buffer = [MaybeUninit::uninit(); RECORD * 64];
        for _ in 0..MAX_READS {
            let Ok((records, _)) = rustix::io::read(&self.signals, &mut buffer) else { return };
            writes.extend(records.chunks_exact(RECORD).map(|record| {
                let pipe = &record[offset_of!(libc::signalfd_siginfo, ssi_fd)..];
                if pipe.starts_with(&self.stderr.to_ne_bytes()) { Stream::Stderr } else { Stream::Stdout }
            }));
        }
    }
}
