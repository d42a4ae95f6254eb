//! Runs jobs on all cores, where each job can add more jobs.
//!
//! Each run starts its own threads. In a shared pool, a long search would keep a short one waiting.

use std::sync::LazyLock;
use std::thread::{self, Scope};

use parking_lot::{Condvar, Mutex};

/// Past this, threads mostly contend for the kernel's locks.
const MAX_THREADS: usize = 12;

struct Queue<'a, Job, State> {
    progress: Mutex<Progress<Job, State>>,
    changed: Condvar,
    max_threads: usize,
    new_state: &'a (dyn Fn() -> State + Sync),
    work: &'a (dyn Fn(&mut State, Job) -> Vec<Job> + Sync),
}

struct Progress<Job, State> {
    stack: Vec<Job>,
    threads: usize,
    /// How many threads are in the middle of a job, and so may still add jobs.
    busy: usize,
    finished_states: Vec<State>,
}

/// Runs `work` on each job, with one state for each thread, and returns those states. The calling thread takes part.
///
/// Jobs start in order, and the jobs that `work` returns start before older ones.
pub fn run<Job: Send, State: Send>(
    first: Vec<Job>,
    new_state: &(dyn Fn() -> State + Sync),
    work: &(dyn Fn(&mut State, Job) -> Vec<Job> + Sync),
) -> Vec<State> {
    run_with_max_threads(MAX_THREADS, first, new_state, work)
}

/// Like [`run`], on at most `max_threads` threads.
pub fn run_with_max_threads<Job: Send, State: Send>(
    max_threads: usize,
    mut first: Vec<Job>,
    new_state: &(dyn Fn() -> State + Sync),
    work: &(dyn Fn(&mut State, Job) -> Vec<Job> + Sync),
) -> Vec<State> {
    first.reverse();
    let progress = Mutex::new(Progress { stack: first, threads: 1, busy: 0, finished_states: Vec::new() });
    let queue = Queue { progress, changed: Condvar::new(), max_threads, new_state, work };
    thread::scope(|scope| queue.run_worker(scope));
    queue.progress.into_inner().finished_states
}

impl<Job: Send, State: Send> Queue<'_, Job, State> {
    fn run_worker<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        self.add_thread_if_useful(&mut self.progress.lock(), scope);
        let mut state = (self.new_state)();
        while let Some((job, _busy)) = self.next_job() {
            let jobs = (self.work)(&mut state, job);
            if jobs.is_empty() {
                continue;
            }
            let mut progress = self.progress.lock();
            progress.stack.extend(jobs.into_iter().rev());
            self.add_thread_if_useful(&mut progress, scope);
            self.changed.notify_all();
        }
        self.progress.lock().finished_states.push(state);
    }

    fn add_thread_if_useful<'scope>(
        &'scope self,
        progress: &mut Progress<Job, State>,
        scope: &'scope Scope<'scope, '_>,
    ) {
        static THREADS: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));
        // A small tree is done before a thread would have started.
        if progress.stack.len() > 2 && progress.threads < self.max_threads.min(*THREADS) {
            let builder = thread::Builder::new().name("haft-search".into()).stack_size(8 << 20);
            match builder.spawn_scoped(scope, || self.run_worker(scope)) {
                Ok(_) => progress.threads += 1,
                Err(error) => tracing::debug!(%error, threads = progress.threads, "the search cannot add a thread"),
            }
        }
    }

    /// Waits for a job. `None` once there is none, and no running job could add one.
    fn next_job(&self) -> Option<(Job, BusyGuard<'_, '_, Job, State>)> {
        let mut progress = self.progress.lock();
        self.changed.wait_while(&mut progress, |progress| progress.stack.is_empty() && progress.busy > 0);
        let job = progress.stack.pop()?;
        progress.busy += 1;
        Some((job, BusyGuard(self)))
    }
}

/// Counts a job as done on drop, so that a panic in it does not leave the other threads waiting.
struct BusyGuard<'q, 'a, Job, State>(&'q Queue<'a, Job, State>);

impl<Job, State> Drop for BusyGuard<'_, '_, Job, State> {
    fn drop(&mut self) {
        let mut progress = self.0.progress.lock();
        progress.busy -= 1;
        if progress.busy == 0 {
            self.0.changed.notify_all();
        }
    }
}
