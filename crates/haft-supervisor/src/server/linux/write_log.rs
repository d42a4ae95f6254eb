//! The order of writes to two pipes. The kernel queues a real-time signal for each write, and names the pipe in it.

use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use haft_supervisor::Stream;

use crate::server::sys::check;

const F_SETSIG: libc::c_int = 10;
const RECORD_BYTES: usize = size_of::<libc::signalfd_siginfo>();
/// A command that writes faster than the log is read must not hold the worker here.
const MAX_READS: usize = 1024;

pub struct WriteLog {
    signals: OwnedFd,
    stderr: RawFd,
}

impl WriteLog {
    /// Takes the reading ends of the two pipes. Returns `None` if the kernel refuses; output then keeps the order of
    /// reading.
    pub fn watch(stdout: BorrowedFd, stderr: BorrowedFd) -> Option<Self> {
        let signal = libc::SIGRTMIN();
        // Before glibc 2.25, libc's `getpid` would give the supervisor's id, which it cached before the clone.
        let worker = rustix::process::getpid().as_raw_nonzero().get();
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
            for pipe in [stdout.as_raw_fd(), stderr.as_raw_fd()] {
                check(libc::fcntl(pipe, libc::F_SETOWN, worker)).ok()?;
                check(libc::fcntl(pipe, F_SETSIG, signal)).ok()?;
                check(libc::fcntl(pipe, libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK)).ok()?;
            }
            let log = Self { signals, stderr: stderr.as_raw_fd() };
            // The worker's last command may have left signals in the queue.
            log.drain(&mut Vec::new());
            Some(log)
        }
    }

    /// Appends the stream of each write since the last call.
    pub fn drain(&self, writes: &mut Vec<Stream>) {
        let mut buffer = [MaybeUninit::uninit(); RECORD_BYTES * 64];
        for _ in 0..MAX_READS {
            let Ok((records, _)) = rustix::io::read(&self.signals, &mut buffer) else { return };
            writes.extend(records.chunks_exact(RECORD_BYTES).map(|record| {
                let pipe = &record[offset_of!(libc::signalfd_siginfo, ssi_fd)..];
                if pipe.starts_with(&self.stderr.to_ne_bytes()) { Stream::Stderr } else { Stream::Stdout }
            }));
        }
    }
}
