//! Keeps the process from ending in the middle of a change.
//!
//! While an [`ExitGuard`] exists, `exit()` waits for it, and so does a signal that would end the process. A signal that
//! the program handles itself is left to the program. No handler stays installed between changes.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const FATAL_SIGNALS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
/// A disk that hangs must not keep `exit()` waiting for ever.
const MAX_EXIT_WAIT: Duration = Duration::from_secs(30);

struct Guards {
    count: usize,
    /// The signals that are being delayed, each with the action to put back.
    replaced: Vec<(c_int, libc::sigaction)>,
}

static GUARDS: Mutex<Guards> = Mutex::new(Guards { count: 0, replaced: Vec::new() });
static LAST_GUARD_DROPPED: Condvar = Condvar::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static DELAYS_SIGNALS: AtomicBool = AtomicBool::new(false);
/// The signal that has been delayed, or 0.
static DELAYED_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// While one exists, `exit()` and the signals that would end the process wait, so that a change is not cut in half.
pub struct ExitGuard(());

impl ExitGuard {
    /// Starts to delay the process's end. Check [`Self::is_process_ending`] before the first step, because an exit that
    /// has already begun does not wait.
    pub fn acquire() -> Self {
        static EXIT_HOOK: Once = Once::new();
        EXIT_HOOK.call_once(register_exit_hook);
        let mut guards = GUARDS.lock();
        if guards.count == 0 {
            DELAYS_SIGNALS.store(true, SeqCst);
            guards.replaced = FATAL_SIGNALS
                .into_iter()
                .filter_map(|signal| Some((signal, install_delaying_handler(signal)?)))
                .collect();
        }
        guards.count += 1;
        Self(())
    }

    /// Whether the process is waiting to end. The change should then finish or roll back, whichever is quicker.
    pub fn is_process_ending(&self) -> bool {
        IS_EXITING.load(SeqCst) || DELAYED_SIGNAL.load(SeqCst) != 0
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        let mut guards = GUARDS.lock();
        guards.count -= 1;
        if guards.count > 0 {
            return;
        }
        for (signal, action) in guards.replaced.drain(..) {
            // The program may have installed a handler of its own in the meantime.
            if current_action(signal).sa_sigaction == delaying_handler() {
                set_action(signal, &action);
            }
        }
        DELAYS_SIGNALS.store(false, SeqCst);
        raise_delayed_signal();
        LAST_GUARD_DROPPED.notify_all();
    }
}

fn register_exit_hook() {
    // SAFETY: the hook is a plain function, and the addon is never unloaded.
    unsafe { libc::atexit(wait_for_guards) };
    // Bun ends by `quick_exit` on Linux, which runs only these hooks.
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            fn at_quick_exit(hook: extern "C" fn()) -> c_int;
        }
        // SAFETY: as above.
        unsafe { at_quick_exit(wait_for_guards) };
    }
}

extern "C" fn wait_for_guards() {
    IS_EXITING.store(true, SeqCst);
    LAST_GUARD_DROPPED.wait_while_for(&mut GUARDS.lock(), |guards| guards.count > 0, MAX_EXIT_WAIT);
}

/// Installs the delaying handler if the signal would end the process, and gives the action that it replaced.
fn install_delaying_handler(signal: c_int) -> Option<libc::sigaction> {
    let action = current_action(signal);
    // Node and Bun have one-shot handlers that reset the terminal and then raise the signal again.
    let is_one_shot = action.sa_flags & libc::SA_RESETHAND != 0 && action.sa_sigaction != libc::SIG_IGN;
    if action.sa_sigaction != libc::SIG_DFL && !is_one_shot {
        return None;
    }
    let mut delaying = action;
    delaying.sa_sigaction = delaying_handler();
    delaying.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
    set_action(signal, &delaying);
    Some(action)
}

fn delaying_handler() -> libc::sighandler_t {
    extern "C" fn on_signal(signal: c_int) {
        DELAYED_SIGNAL.store(signal, SeqCst);
        // The last guard may have been dropped while this handler was starting.
        if !DELAYS_SIGNALS.load(SeqCst) && current_action(signal).sa_sigaction != delaying_handler() {
            raise_delayed_signal();
        }
    }
    on_signal as extern "C" fn(c_int) as libc::sighandler_t
}

fn raise_delayed_signal() {
    let signal = DELAYED_SIGNAL.swap(0, SeqCst);
    if signal != 0 {
        // SAFETY: `raise` takes no pointer, and may be called in a signal handler.
        unsafe { libc::raise(signal) };
    }
}

fn current_action(signal: c_int) -> libc::sigaction {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, for which all zeros is valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init()
    }
}

fn set_action(signal: c_int, action: &libc::sigaction) {
    // SAFETY: the action is one that the system gave, or that with a handler which only makes signal-safe calls.
    unsafe { libc::sigaction(signal, action, std::ptr::null_mut()) };
}
