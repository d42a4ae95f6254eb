//! Runs jobs that make more jobs on all cores.
//!
//! Each run has threads of its own, so that a long search never keeps a short one waiting as it would in a shared pool.

use std::sync::LazyLock;
use std::thread::{self, Scope};

use parking_lot::{Condvar, Mutex};

/// Past this, threads mostly contend for the kernel's locks.
const MAX_THREADS: usize = 12;

struct Queue<'a, Job, State> {
    shared: Mutex<Shared<Job, State>>,
    changed: Condvar,
    max_threads: usize,
    new_state: &'a (dyn Fn() -> State + Sync),
    work: &'a (dyn Fn(&mut State, Job) -> Vec<Job> + Sync),
}

struct Shared<Job, State> {
    stack: Vec<Job>,
    threads: usize,
    busy: usize,
    finished: Vec<State>,
}

/// Gives back each thread's state. Jobs are taken first to last, those that `work` returns before older ones.
pub fn run<Job: Send, State: Send>(
    first: Vec<Job>,
    new_state: &(dyn Fn() -> State + Sync),
    work: &(dyn Fn(&mut State, Job) -> Vec<Job> + Sync),
) -> Vec<State> {
    run_on(MAX_THREADS, first, new_state, work)
}

/// The same, on at most `max_threads` threads.
pub fn run_on<Job: Send, State: Send>(
    max_threads: usize,
    mut first: Vec<Job>,
    new_state: &(dyn Fn() -> State + Sync),
    work: &(dyn Fn(&mut State, Job) -> Vec<Job> + Sync),
) -> Vec<State> {
    first.reverse();
    let shared = Mutex::new(Shared { stack: first, threads: 1, busy: 0, finished: Vec::new() });
    let queue = Queue { shared, changed: Condvar::new(), max_threads, new_state, work };
    thread::scope(|scope| queue.serve(scope));
    queue.shared.into_inner().finished
}

impl<Job: Send, State: Send> Queue<'_, Job, State> {
    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        self.recruit(&mut self.shared.lock(), scope);
        let mut state = (self.new_state)();
        while let Some((job, _busy)) = self.take() {
            let jobs = (self.work)(&mut state, job);
            if jobs.is_empty() {
                continue;
            }
            let mut shared = self.shared.lock();
            shared.stack.extend(jobs.into_iter().rev());
            self.recruit(&mut shared, scope);
            self.changed.notify_all();
        }
        self.shared.lock().finished.push(state);
    }

    fn recruit<'scope>(&'scope self, shared: &mut Shared<Job, State>, scope: &'scope Scope<'scope, '_>) {
        static THREADS: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));
        // A small tree is done before a thread would have started.
        if shared.stack.len() > 2 && shared.threads < self.max_threads.min(*THREADS) {
            let helper = thread::Builder::new().name("haft-search".into()).stack_size(8 << 20);
            shared.threads += usize::from(helper.spawn_scoped(scope, || self.serve(scope)).is_ok());
        }
    }

    fn take(&self) -> Option<(Job, Busy<'_, '_, Job, State>)> {
        let mut shared = self.shared.lock();
        self.changed.wait_while(&mut shared, |shared| shared.stack.is_empty() && shared.busy > 0);
        let job = shared.stack.pop()?;
        shared.busy += 1;
        Some((job, Busy(self)))
    }
}

/// Counts a job as done on drop, so that a panic in it does not leave the other threads waiting.
struct Busy<'q, 'a, Job, State>(&'q Queue<'a, Job, State>);

impl<Job, State> Drop for Busy<'_, '_, Job, State> {
    fn drop(&mut self) {
        let mut shared = self.0.shared.lock();
        shared.busy -= 1;
        if shared.busy == 0 {
            self.0.changed.notify_all();
        }
    }
}
