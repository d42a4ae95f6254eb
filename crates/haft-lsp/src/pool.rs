//! The process-wide pool of language servers. A server starts when a call needs it, and stops when it has been idle
//! for a while or its last holder closes.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use haft_base::{ErrorCode, Result, WeakPool, runtime};
use haft_shell::{Runner, Service, ServiceOutput};
use parking_lot::{Mutex, MutexGuard};
use tracing::{debug, warn};

use crate::deadline::{Deadline, POLL_INTERVAL};
use crate::session::FileSync;
use crate::{Project, ServerConfig, Session};

/// A server that lets this many calls in a row time out has probably hung, and is replaced.
const MAX_TIMEOUTS_IN_A_ROW: usize = 3;

static POOL: WeakPool<PoolKey, PooledServer> = WeakPool::new();

/// What two callers must have in common to share a server.
#[derive(Clone)]
struct PoolKey {
    /// A runner belongs to one folder and one policy.
    runner: Weak<Runner>,
    server: ServerConfig,
}

impl PartialEq for PoolKey {
    fn eq(&self, other: &Self) -> bool {
        Weak::ptr_eq(&self.runner, &other.runner) && self.server.is_same_process(&other.server)
    }
}

/// The pooled servers that one workspace has used. A server runs only while some workspace holds it.
#[derive(Default)]
pub struct HeldServers {
    servers: Arc<Mutex<Vec<Arc<PooledServer>>>>,
}

impl HeldServers {
    /// Finds the server in the pool or adds it, and holds it. No process is started yet.
    pub(crate) fn acquire(&self, runner: &Arc<Runner>, server: &ServerConfig) -> Arc<PooledServer> {
        let key = PoolKey { runner: Arc::downgrade(runner), server: server.clone() };
        let pooled = POOL.get_or_insert_with(key.clone(), || PooledServer { key, state: Mutex::default() });
        let mut held = self.servers.lock();
        held.retain(|known| known.has_runner() && !Arc::ptr_eq(known, &pooled));
        held.push(pooled.clone());
        pooled
    }

    /// Releases every server, and ends those that no other workspace holds. The future resolves when their processes
    /// are gone. It does nothing until it is polled, which must be after the workspace's last call has ended.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let servers = self.servers.clone();
        async move {
            let released = std::mem::take(&mut *servers.lock());
            let mut closings = Vec::new();
            for unshared in released.into_iter().filter_map(Arc::into_inner) {
                closings.push(runtime().spawn_blocking(|| unshared.close()));
            }
            for closing in closings {
                if let Err(error) = closing.await {
                    warn!(%error, "closing a language server failed");
                }
            }
        }
    }
}

/// One entry of the pool. Dropping it ends the server.
pub(crate) struct PooledServer {
    key: PoolKey,
    state: Mutex<ServerState>,
}

#[derive(Default)]
struct ServerState {
    /// `None` while no process runs.
    session: Option<Session>,
    /// When the idle timer stops the server. `None` while no timer runs.
    stop_at: Option<Instant>,
    timeouts_in_a_row: usize,
}

/// How one try of a call on a session ended.
enum Attempt<T> {
    Finished(Result<T>),
    /// The work has not run, because the session is of no further use.
    NeedsRestart {
        cause: &'static str,
    },
}

impl PooledServer {
    /// When a folder gives up its runner, the server's process ends with it.
    fn has_runner(&self) -> bool {
        self.key.runner.strong_count() > 0
    }

    /// Runs `work` alone on a server that knows the current files. If the server dies, `work` runs once more on a new
    /// one. `start_process` is called whenever no server is running.
    pub fn with_session<T>(
        self: &Arc<Self>,
        project: &Project<'_>,
        deadline: Deadline<'_>,
        start_process: impl Fn() -> Result<(Service, ServiceOutput)>,
        work: impl Fn(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let server = &self.key.server;
        let mut state = self.lock_state(deadline)?;
        let mut has_restarted = false;
        let outcome = loop {
            let session = match &mut state.session {
                Some(session) => session,
                empty => empty.insert(Session::start(server, start_process()?, project)?),
            };
            let attempt = match session.finish_handshake(deadline) {
                Err(error) => Attempt::Finished(Err(error)),
                Ok(()) if session.has_ended() && !has_restarted => Attempt::NeedsRestart { cause: "it has ended" },
                Ok(()) => match session.sync_files(project) {
                    FileSync::Done => Attempt::Finished(work(session)),
                    FileSync::NeedsRestart { cause } => Attempt::NeedsRestart { cause },
                },
            };
            let cause = match attempt {
                Attempt::Finished(Err(error)) if error.code == ErrorCode::Unavailable => {
                    let had_started = state.session.take().is_some_and(|session| session.is_initialized());
                    // A server that could not even start would only fail in the same way again.
                    if has_restarted || !had_started {
                        break Err(error);
                    }
                    "it failed during a call"
                }
                Attempt::Finished(outcome) => break outcome,
                Attempt::NeedsRestart { cause } => cause,
            };
            warn!(server = server.command, cause, "restarting a language server");
            state.session = None;
            has_restarted = true;
            deadline.check()?;
        };

        let has_timed_out = outcome.as_ref().is_err_and(|error| error.code == ErrorCode::Timeout) && deadline.is_over();
        if !has_timed_out {
            state.timeouts_in_a_row = 0;
        } else if deadline.duration() >= Duration::from_millis(project.limits.lsp_timeout) {
            // Only a full wait counts: the short wait after an edit runs out on a healthy server too.
            state.timeouts_in_a_row += 1;
        }
        if state.timeouts_in_a_row >= MAX_TIMEOUTS_IN_A_ROW {
            warn!(server = server.command, "stopping a language server that keeps timing out");
            state.session = None;
            state.timeouts_in_a_row = 0;
        }
        self.reset_idle_timer(&mut state, project.limits.lsp_idle_time);
        outcome
    }

    /// Waits for the call that is using the server.
    fn lock_state(&self, deadline: Deadline<'_>) -> Result<MutexGuard<'_, ServerState>> {
        loop {
            if let Some(state) = self.state.try_lock_for(POLL_INTERVAL) {
                return Ok(state);
            }
            deadline.check()?;
        }
    }

    fn reset_idle_timer(self: &Arc<Self>, state: &mut ServerState, idle_milliseconds: u64) {
        // The cap keeps the sum below from overflowing.
        let idle_time = Duration::from_millis(idle_milliseconds.min(u32::MAX.into()));
        let has_timer = state.stop_at.is_some();
        state.stop_at = Some(Instant::now() + idle_time);
        if !has_timer {
            runtime().spawn(stop_when_idle(Arc::downgrade(self), idle_time));
        }
    }

    /// Returns when none of the server's processes is left.
    fn close(self) {
        if let Some(session) = self.state.into_inner().session {
            session.close();
        }
    }
}

async fn stop_when_idle(pooled: Weak<PooledServer>, mut time_left: Duration) {
    loop {
        tokio::time::sleep(time_left.max(POLL_INTERVAL)).await;
        let Some(pooled) = pooled.upgrade() else { return };
        let Some(mut state) = pooled.state.try_lock() else { continue };
        time_left = state.stop_at.map_or(Duration::ZERO, |stop_at| stop_at.saturating_duration_since(Instant::now()));
        if time_left.is_zero() {
            if let Some(session) = std::mem::take(&mut *state).session {
                debug!(server = pooled.key.server.command, "stopping an idle language server");
                runtime().spawn_blocking(|| session.close());
            }
            return;
        }
    }
}
