//! A server's place in the pool: it starts the server when it is needed, and stops it when it is idle.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{PULSE, Patience, Project, Server, Session};
use haft_base::{ErrorCode, Result, runtime};
use haft_shell::{Runner, Service, ServiceOutput};

/// A server that lets this many calls in a row run out of time has probably hung.
const MAX_TIMEOUTS: usize = 3;

static POOL: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

/// The server ends with the last holder.
pub struct Slot {
    /// Stands for the folder and the policy.
    runner: Weak<Runner>,
    server: Server,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    session: Option<Session>,
    /// `None` while no timer runs.
    idle_at: Option<Instant>,
    timeouts: usize,
}

impl Slot {
    pub fn of(runner: &Arc<Runner>, server: &Server) -> Arc<Self> {
        let mut pool = POOL.lock();
        pool.retain(|slot| slot.strong_count() > 0);
        let is_same =
            |slot: &Arc<Self>| slot.runner.as_ptr() == Arc::as_ptr(runner) && slot.server.is_same_process(server);
        pool.iter().filter_map(Weak::upgrade).find(is_same).unwrap_or_else(|| {
            let slot =
                Arc::new(Self { runner: Arc::downgrade(runner), server: server.clone(), state: Mutex::default() });
            pool.push(Arc::downgrade(&slot));
            slot
        })
    }

    /// Whether its folder has lost its runner, and with that the server.
    pub fn is_orphaned(&self) -> bool {
        self.runner.strong_count() == 0
    }

    /// Runs `work` alone on a server that knows today's files. If the server dies, it runs once more on a new one.
    pub fn with<T>(
        self: &Arc<Self>,
        project: &Project<'_>,
        patience: Patience<'_>,
        launch: impl Fn() -> Result<(Service, ServiceOutput)>,
        work: impl Fn(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let mut state = loop {
            match self.state.try_lock_for(PULSE) {
                Some(state) => break state,
                None => patience.check()?,
            }
        };
        let mut has_restarted = false;
        let outcome = loop {
            let session = match &mut state.session {
                Some(session) => session,
                empty => empty.insert(Session::start(&self.server, launch()?, project)?),
            };
            let outcome = match session.greet(patience) {
                Ok(()) if session.has_ended() && !has_restarted => None,
                Ok(()) => session.catch_up(project).then(|| work(session)),
                Err(error) => Some(Err(error)),
            };
            match outcome {
                Some(Err(error)) if error.code == ErrorCode::Unavailable => {
                    let was_running = state.session.take().is_some_and(|session| session.is_greeted());
                    if has_restarted || !was_running {
                        break Err(error);
                    }
                }
                Some(outcome) => break outcome,
                None => state.session = None,
            }
            has_restarted = true;
            patience.check()?;
        };
        let has_timed_out = outcome.as_ref().is_err_and(|error| error.code == ErrorCode::Timeout) && patience.is_over();
        // The short wait after an edit runs out on a healthy server too.
        let is_whole_wait = patience.time >= Duration::from_millis(project.limits.lsp_timeout);
        state.timeouts = if has_timed_out { state.timeouts + usize::from(is_whole_wait) } else { 0 };
        if state.timeouts >= MAX_TIMEOUTS {
            (state.session, state.timeouts) = (None, 0);
        }
        let idle_time = Duration::from_millis(project.limits.lsp_idle_time.min(u32::MAX.into()));
        if state.idle_at.replace(Instant::now() + idle_time).is_none() {
            runtime().spawn(stop_when_idle(Arc::downgrade(self), idle_time));
        }
        outcome
    }

    /// Returns when none of the server's processes is left.
    pub fn close(self) {
        self.state.into_inner().session.into_iter().for_each(Session::close);
    }
}

async fn stop_when_idle(slot: Weak<Slot>, mut left: Duration) {
    loop {
        tokio::time::sleep(left.max(PULSE)).await;
        let Some(slot) = slot.upgrade() else { return };
        let Some(mut state) = slot.state.try_lock() else { continue };
        left = state.idle_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            let session = std::mem::take(&mut *state).session;
            return drop(runtime().spawn_blocking(|| session.map(Session::close)));
        }
    }
}
