//! Process and signal calls that the standard library lacks. Every process of the supervisor has one thread.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Instant;

use rustix::event::{PollFd, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, WaitStatus};

/// Says what was being done when a call failed.
pub trait Context<T> {
    fn context<S: std::fmt::Display>(self, doing: impl FnOnce() -> S) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context<S: std::fmt::Display>(self, doing: impl FnOnce() -> S) -> io::Result<T> {
        self.map_err(Into::into).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", doing())))
    }
}

/// Turns a C return value into a result.
pub fn check<T: Default + PartialOrd>(returned: T) -> io::Result<T> {
    if returned < T::default() { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// Gives the child's id in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: there is one thread, so the child inherits no lock that is held.
    check(unsafe { libc::fork() }).map(Pid::from_raw)
}

/// Ends a forked process with the outcome of `work`, so that it can never return into its parent's code.
pub fn exit_with(work: impl FnOnce() -> io::Result<()>) -> ! {
    let succeeded = matches!(catch_unwind(AssertUnwindSafe(work)), Ok(Ok(())));
    // SAFETY: ending the process has no preconditions.
    unsafe { libc::_exit(i32::from(!succeeded)) }
}

/// Closes what the host leaked to this program, which commands would inherit in turn.
pub fn close_inherited_descriptors() {
    let listing = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let entries = std::fs::read_dir(listing).into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: this runs first in the program, before any value owns a descriptor.
        unsafe { libc::close(descriptor) };
    }
}

/// Restores the default action of each signal, or commands would ignore the signals that the host ignored.
///
/// SIGPIPE stays ignored, so that writing to a closed channel is only an error.
pub fn reset_inherited_signals() {
    // SAFETY: the default action, all zeros, is valid for every signal.
    unsafe {
        for signal in (1..32).filter(|&signal| signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
        // glibc's `posix_spawn` leaves its own two signals ignored, and its `signal` will not touch them.
        #[cfg(target_os = "linux")]
        for signal in 32..libc::SIGRTMIN() {
            libc::syscall(libc::SYS_rt_sigaction, signal, &[0u64; 4], 0usize, size_of::<u64>());
        }
    }
}

/// Gives a command the signal state of a fresh shell, whatever its worker handles, blocks or ignores.
pub fn reset_signals() {
    // SAFETY: the set is initialised before it is read, and the default action is valid for every signal.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// Waits for an event, a signal or the deadline.
pub fn poll(sources: &mut [PollFd], deadline: Option<Instant>) -> io::Result<()> {
    let left = deadline.and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
    match rustix::event::poll(sources, left.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub enum WaitOutcome {
    Child(Pid, WaitStatus),
    AllRunning,
    NoChildren,
}

/// Collects one child that has ended, without waiting.
pub fn reap() -> WaitOutcome {
    match rustix::process::wait(WaitOptions::NOHANG) {
        Ok(Some((pid, status))) => WaitOutcome::Child(pid, status),
        Err(Errno::CHILD) => WaitOutcome::NoChildren,
        _ => WaitOutcome::AllRunning,
    }
}

static CHILD_SIGNAL_WRITER: AtomicI32 = AtomicI32::new(-1);

/// Becomes readable when a child ends. A process has at most one.
pub struct ChildSignal {
    reader: UnixStream,
    _writer: UnixStream,
}

impl ChildSignal {
    pub fn install() -> io::Result<Self> {
        extern "C" fn notify(_: libc::c_int) {
            // SAFETY: the writer outlives the handler, which `drop` removes. The call is safe in a handler.
            let writer = unsafe { BorrowedFd::borrow_raw(CHILD_SIGNAL_WRITER.load(Ordering::Relaxed)) };
            let _ = rustix::io::write(writer, &[0]);
        }
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        CHILD_SIGNAL_WRITER.store(writer.as_raw_fd(), Ordering::Relaxed);
        // SAFETY: the handler has the signature that `signal` expects, and only writes to a socket.
        unsafe { libc::signal(libc::SIGCHLD, notify as *const () as libc::sighandler_t) };
        Ok(Self { reader, _writer: writer })
    }

    /// Forgets the signals so far. Call it before reaping, so that no later one is missed.
    pub fn clear(&self) {
        let _ = (&self.reader).read(&mut [0; 1024]);
    }
}

impl AsFd for ChildSignal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Drop for ChildSignal {
    fn drop(&mut self) {
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
}
