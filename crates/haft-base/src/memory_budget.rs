//! One budget for the memory-hungry work of the whole process.
//!
//! Work reserves an estimate of its peak before it allocates, and waits while others use the budget.
//!
//! - Requests are served in order of arrival. A later one that fits may go ahead, within the last quarter of the
//!   budget, so that a small read does not wait behind a long queue of images.
//! - No request counts for more than the other three quarters. Work of any size therefore runs in the end, with no
//!   other large work beside it.
//! - A thread that holds a reservation may ask for more. If every holder is waiting, the oldest request is served over
//!   the budget, so the budget is exceeded by one job at most.
//! - A download lasts as long as its server likes, so work never waits for downloads alone: if no other work runs, the
//!   oldest is served over the budget. A download itself gets no such favour, which bounds what downloads hold.
//!
//! The budget sees only its own queue. While a thread holds a reservation, it must not wait for a lock or a thread that
//! may itself be waiting for memory: take locks first, and let worker threads make their own reservations.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::memory_limit::memory_limit;
use super::{Cancel, Result, runtime};

/// Smaller work is not counted, and never waits.
const MIN_COUNTED_BYTES: usize = 1 << 20;
/// The budget for each core. Large work keeps a core busy, so more of it at once would not finish sooner.
const BYTES_PER_CORE: usize = 128 << 20;
const MIN_CORES: usize = 2;
const MAX_CORES: usize = 8;

const MAX_JOB_BYTES: usize = 1 << 30;

static MEMORY_LIMIT: LazyLock<usize> = LazyLock::new(|| memory_limit().unwrap_or(usize::MAX));
static BUDGET: LazyLock<Budget> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from).clamp(MIN_CORES, MAX_CORES);
    // The rest of a container's memory belongs to the program and to its commands.
    Budget::new((cores * BYTES_PER_CORE).min(*MEMORY_LIMIT / 4))
});

/// See [`is_budget_shared`]. It is not part of [`BudgetState`], because the allocator must read it without a lock.
static IS_SHARED: AtomicBool = AtomicBool::new(false);

/// Whether more than one thread holds memory or waits for it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn is_budget_shared() -> bool {
    IS_SHARED.load(Ordering::Relaxed)
}

/// The most bytes that parsing one input may take. An input that needs more is `too-large`.
pub fn max_job_memory() -> usize {
    MAX_JOB_BYTES.min(*MEMORY_LIMIT / 2)
}

/// Blocks until `bytes` of the budget are free. Fails with `aborted` as soon as `cancel` fires.
pub fn reserve_memory(bytes: usize, cancel: &Cancel) -> Result<Reservation> {
    let mut reservation = Reservation::default();
    reservation.grow_to(bytes, cancel)?;
    Ok(reservation)
}

/// A share of the budget, which is given back on drop. It belongs to the thread that made it, wherever it is moved.
#[must_use = "the memory is given back when the reservation is dropped"]
pub struct Reservation {
    budget: &'static LazyLock<Budget>,
    holder: ThreadId,
    purpose: Purpose,
    /// The ids of the requests that this reservation has made.
    requests: Vec<u64>,
    /// The total of those requests.
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Work,
    Download,
}

impl Default for Reservation {
    /// Holds nothing yet.
    fn default() -> Self {
        Self::in_budget(&BUDGET)
    }
}

impl Reservation {
    /// For bytes that are still arriving from a server. Holds nothing yet.
    pub fn for_download() -> Self {
        let mut reservation = Self::default();
        reservation.purpose = Purpose::Download;
        reservation
    }

    fn in_budget(budget: &'static LazyLock<Budget>) -> Self {
        Self { budget, holder: thread::current().id(), purpose: Purpose::Work, requests: Vec::new(), bytes: 0 }
    }

    /// Blocks until it holds `bytes` in all. Fails with `aborted` as soon as `cancel` fires.
    pub fn grow_to(&mut self, bytes: usize, cancel: &Cancel) -> Result<()> {
        let Some(granted) = self.request(bytes) else { return Ok(()) };
        runtime().block_on(async {
            tokio::select! {
                _ = granted => {}
                () = cancel.cancelled() => {}
            }
        });
        cancel.check()
    }

    /// Like [`Self::grow_to`], for an async task. If the future is dropped early, drop the reservation too.
    pub async fn grow_to_async(&mut self, bytes: usize) {
        if let Some(granted) = self.request(bytes) {
            // The sender is dropped unused only when this reservation is.
            let _ = granted.await;
        }
    }

    /// Asks the budget for the missing bytes. Returns a receiver to wait on, or `None` if there is no need to wait.
    fn request(&mut self, bytes: usize) -> Option<oneshot::Receiver<()>> {
        if bytes < self.bytes + MIN_COUNTED_BYTES {
            return None;
        }
        let (sender, mut granted) = oneshot::channel();
        let id = self.budget.0.lock().request(self.holder, self.purpose, bytes - self.bytes, sender);
        self.requests.push(id);
        self.bytes = bytes;
        if granted.try_recv().is_ok() {
            return None;
        }
        tracing::debug!(bytes, "waiting for the memory budget");
        Some(granted)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            self.budget.0.lock().release(self.holder, &self.requests);
        }
    }
}

struct Budget(Mutex<BudgetState>);

impl Budget {
    fn new(capacity: usize) -> Self {
        Self(Mutex::new(BudgetState { capacity, ..BudgetState::default() }))
    }
}

#[derive(Default)]
struct BudgetState {
    capacity: usize,
    used: usize,
    /// The part of `used` that went ahead of an older request.
    used_out_of_turn: usize,
    last_id: u64,
    holders: HashMap<ThreadId, Holder>,
    /// The requests that wait, by their holder's queue position and then by their own id.
    queue: BTreeMap<(u64, u64), Request>,
}

/// A thread that holds memory or waits for it.
struct Holder {
    /// The id of its first request. Its later requests keep that place in the queue.
    queue_position: u64,
    waiting: usize,
    /// By the id of the request.
    grants: HashMap<u64, Grant>,
}

impl Holder {
    fn is_working(&self) -> bool {
        self.waiting == 0 && self.grants.values().any(|grant| grant.purpose == Purpose::Work)
    }
}

struct Request {
    holder: ThreadId,
    purpose: Purpose,
    bytes: usize,
    granted: oneshot::Sender<()>,
}

struct Grant {
    purpose: Purpose,
    bytes: usize,
    is_out_of_turn: bool,
}

impl BudgetState {
    fn max_out_of_turn(&self) -> usize {
        self.capacity / 4
    }

    fn request(&mut self, thread: ThreadId, purpose: Purpose, bytes: usize, granted: oneshot::Sender<()>) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let bytes = bytes.min(self.capacity - self.max_out_of_turn());
        let holder = self.holders.entry(thread).or_insert_with(|| Holder {
            queue_position: id,
            waiting: 0,
            grants: HashMap::new(),
        });
        holder.waiting += 1;
        self.queue.insert((holder.queue_position, id), Request { holder: thread, purpose, bytes, granted });
        self.grant_waiting_requests();
        id
    }

    /// Gives back what the requests were granted, and withdraws those that still wait.
    fn release(&mut self, thread: ThreadId, ids: &[u64]) {
        let Some(holder) = self.holders.get_mut(&thread) else { return };
        for id in ids {
            if self.queue.remove(&(holder.queue_position, *id)).is_some() {
                holder.waiting -= 1;
            }
            if let Some(grant) = holder.grants.remove(id) {
                self.used -= grant.bytes;
                if grant.is_out_of_turn {
                    self.used_out_of_turn -= grant.bytes;
                }
            }
        }
        if holder.waiting == 0 && holder.grants.is_empty() {
            self.holders.remove(&thread);
        }
        self.grant_waiting_requests();
    }

    /// Grants every waiting request that the rules at the top of this file allow.
    fn grant_waiting_requests(&mut self) {
        IS_SHARED.store(self.holders.len() > 1, Ordering::Relaxed);
        let mut is_out_of_turn = false;
        let waiting: Vec<_> = self.queue.iter().map(|(key, request)| (*key, request.purpose, request.bytes)).collect();
        let mut is_any_working = self.holders.values().any(Holder::is_working);
        for (key, purpose, bytes) in waiting {
            let fits = self.used + bytes <= self.capacity;
            let can_grant = if purpose == Purpose::Work && !is_any_working {
                true
            } else if is_out_of_turn {
                fits && self.used_out_of_turn + bytes <= self.max_out_of_turn()
            } else {
                fits || self.holders.values().all(|holder| holder.waiting > 0)
            };
            if can_grant {
                self.grant(key, Grant { purpose, bytes, is_out_of_turn });
                is_any_working |= purpose == Purpose::Work;
            } else {
                is_out_of_turn = true;
            }
        }
    }

    fn grant(&mut self, key: (u64, u64), grant: Grant) {
        let request = self.queue.remove(&key).expect("the key came from the queue");
        let holder = self.holders.get_mut(&request.holder).expect("every request has its holder");
        self.used += grant.bytes;
        if grant.is_out_of_turn {
            self.used_out_of_turn += grant.bytes;
        }
        holder.waiting -= 1;
        holder.grants.insert(key.1, grant);
        // A waiter that was aborted no longer listens. Its reservation gives the grant back on drop.
        let _ = request.granted.send(());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::ErrorCode;

    const MB: usize = 1 << 20;

    /// An empty reservation of a thread of its own.
    fn other_thread(budget: &'static LazyLock<Budget>) -> Reservation {
        thread::spawn(move || Reservation::in_budget(budget)).join().unwrap()
    }

    #[test]
    fn large_work_waits_its_turn_while_small_work_goes_ahead() {
        static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(100 * MB));
        let [mut first, mut huge, mut medium, mut small] = [(); 4].map(|()| other_thread(&BUDGET));
        assert!(first.request(40 * MB).is_none());
        let mut huge_granted = huge.request(5_000 * MB).unwrap();
        let mut medium_granted = medium.request(30 * MB).unwrap();
        assert!(small.request(10 * MB).is_none());
        drop(first);
        assert!(huge_granted.try_recv().is_ok());
        assert!(medium_granted.try_recv().is_err());
        drop(huge);
        assert!(medium_granted.try_recv().is_ok());
    }

    #[test]
    fn work_goes_on_one_job_at_a_time_while_downloads_hold_the_budget() {
        static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(100 * MB));
        let [mut stalled, mut late, mut first, mut second] = [(); 4].map(|()| other_thread(&BUDGET));
        stalled.purpose = Purpose::Download;
        late.purpose = Purpose::Download;
        assert!(stalled.request(70 * MB).is_none());
        let mut late_granted = late.request(70 * MB).unwrap();
        assert!(first.request(70 * MB).is_none());
        let mut second_granted = second.request(70 * MB).unwrap();
        drop(first);
        assert!(second_granted.try_recv().is_ok());
        assert!(late_granted.try_recv().is_err());
    }

    #[test]
    fn an_abort_ends_the_wait_and_leaves_nothing_reserved() {
        static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(100 * MB));
        let mut first = other_thread(&BUDGET);
        assert!(first.request(70 * MB).is_none());
        let cancel = Cancel::default();
        thread::scope(|scope| {
            let waiter = scope.spawn(|| Reservation::in_budget(&BUDGET).grow_to(70 * MB, &cancel));
            while BUDGET.0.lock().queue.is_empty() {
                thread::yield_now();
            }
            cancel.cancel();
            assert_eq!(waiter.join().unwrap().unwrap_err().code, ErrorCode::Aborted);
        });
        drop(first);
        let state = BUDGET.0.lock();
        assert_eq!((state.used, state.holders.len(), state.queue.len()), (0, 0, 0));
    }

    #[test]
    fn holders_that_all_ask_for_more_finish_one_at_a_time() {
        static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(100 * MB));
        let (all_hold, peak, cancel) = (Barrier::new(10), AtomicUsize::new(0), Cancel::default());
        let job = || {
            let mut first = Reservation::in_budget(&BUDGET);
            first.grow_to(10 * MB, &cancel).unwrap();
            all_hold.wait();
            let mut second = Reservation::in_budget(&BUDGET);
            for megabytes in [20, 40, 60] {
                second.grow_to(megabytes * MB, &cancel).unwrap();
                peak.fetch_max(BUDGET.0.lock().used, Ordering::Relaxed);
            }
        };
        thread::scope(|scope| {
            for _ in 0..10 {
                scope.spawn(job);
            }
        });
        assert_eq!(peak.into_inner(), 160 * MB);
    }
}
