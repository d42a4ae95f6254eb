//! A job object: a command's processes, none of which can leave it. The kernel ends them if the host dies.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

#[link(name = "ntdll")]
unsafe extern "system" {
    /// The documented way needs the first thread's handle, which the standard library keeps to itself.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

pub struct JobObject {
    handle: OwnedHandle,
    was_ended: AtomicBool,
}

impl JobObject {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call gives a new handle or null.
        let handle = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
        let handle = OwnedHandle::try_from(handle).map_err(|_| io::Error::last_os_error())?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // With the second flag, a crash opens no dialogue that nobody would close.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        let class = JobObjectExtendedLimitInformation;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the handle is open, and the structure is the one of this class.
        if unsafe { SetInformationJobObject(handle.as_raw_handle(), class, (&raw const limits).cast(), size) } == 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { handle, was_ended: AtomicBool::new(false) })
    }

    /// The process runs only once it is in the job, so that it starts nothing outside.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).spawn()?;
        let job = self.handle.as_raw_handle();
        let process = child.as_raw_handle();
        // SAFETY: both handles are open.
        if unsafe { AssignProcessToJobObject(job, process) == 0 || NtResumeProcess(process) < 0 } {
            let error = io::Error::last_os_error();
            if let Err(error) = child.kill() {
                tracing::warn!(%error, "could not end a process that is outside its job object");
            }
            return Err(error);
        }
        Ok(child)
    }

    /// Ends every process at once, since Windows has no signal that asks a process to end.
    pub fn end(&self) {
        self.was_ended.store(true, Ordering::SeqCst);
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.handle.as_raw_handle(), 1) };
    }

    pub fn was_ended(&self) -> bool {
        self.was_ended.load(Ordering::SeqCst)
    }

    pub fn is_empty(&self) -> bool {
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let class = JobObjectBasicAccountingInformation;
        let size = size_of_val(&account) as u32;
        // SAFETY: the handle is open, and the structure is the one of this class.
        unsafe {
            QueryInformationJobObject(self.handle.as_raw_handle(), class, (&raw mut account).cast(), size, null_mut())
        };
        account.ActiveProcesses == 0
    }
}
