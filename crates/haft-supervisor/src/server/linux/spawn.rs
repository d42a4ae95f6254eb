//! Starts a program as `posix_spawn` does, with no copy of the address space, but with a step of our own before it.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;

use haft_supervisor::Command;
use rustix::process::{Pid, WaitOptions};

use crate::server::sys::check;

const STACK_BYTES: usize = 256 << 10;

/// Starts `command`. `before_exec` runs in the new process, in this one's memory, while this one waits.
pub fn spawn(command: &Command, before_exec: impl Fn() -> io::Result<()>) -> io::Result<Pid> {
    let c_string =
        |parts: &[&OsStr]| CString::new(parts.iter().flat_map(|part| part.as_bytes()).copied().collect::<Vec<_>>());
    let args = [&command.program].into_iter().chain(&command.args).map(|arg| c_string(&[arg]));
    let args = args.collect::<Result<Vec<_>, _>>()?;
    let env = command.env.iter().map(|(name, value)| c_string(&[name, "=".as_ref(), value]));
    let env = env.collect::<Result<Vec<_>, _>>()?;
    let argv = pointers(&args);
    let envp = pointers(&env);

    // The child shares this memory, so it can leave its error here.
    let mut failure = None;
    let mut start = || {
        if let Err(error) = before_exec() {
            failure = Some(error);
            return;
        }
        // SAFETY: both lists end in a null pointer, and their strings outlive the call.
        unsafe { libc::execve(argv[0], argv.as_ptr(), envp.as_ptr()) };
        failure = Some(io::Error::last_os_error());
    };
    let child = vfork(&mut start)?;
    let Some(error) = failure else { return Ok(child) };
    rustix::process::waitpid(Some(child), WaitOptions::empty())?;
    Err(error)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
}

/// Runs `work` in a new process, and returns when that has ended or has started another program.
fn vfork<F: FnMut()>(work: &mut F) -> io::Result<Pid> {
    extern "C" fn enter<F: FnMut()>(work: *mut c_void) -> c_int {
        // SAFETY: this is the reference from below, whose owner is suspended.
        unsafe { (*work.cast::<F>())() };
        127
    }
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the child has an aligned stack of its own, and the only thread of this process is suspended for as long
    // as the child uses its memory.
    let pid =
        check(unsafe { libc::clone(enter::<F>, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut *work).cast()) })?;
    Pid::from_raw(pid).ok_or_else(|| io::ErrorKind::InvalidData.into())
}
