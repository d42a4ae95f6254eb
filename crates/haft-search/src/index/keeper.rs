//! The life of an index: a thread that builds it, keeps it in step, and drops it when it is idle.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Verify;
use super::catch_up::catch_up;
use super::files::BYTES_PER_FILE;
use super::signer::{in_background, sign_unread};
use super::survey::{Reach, Stop, Surveyor};
use super::tree::Tree;
use haft_base::{Cancel, Limits};
use haft_fs::FileSystem;

/// This many bytes take as long to scan as one more file.
const BYTES_LIKE_A_FILE: u64 = 32_768;
/// Upkeep waits for this multiple of the time that it last took, so a busy folder does not keep a core busy. Searches
/// do not depend on it.
const REST_FACTOR: u32 = 10;
const MIN_REST: Duration = Duration::from_millis(100);
const MAX_REST: Duration = Duration::from_secs(30);
/// Before another look at a folder that was too small, or that could not be listed for a shortage.
const RETRY: Duration = Duration::from_secs(10);

pub struct Keeper {
    /// `None` until the folders are listed.
    pub tree: Mutex<Option<Tree>>,
    fs: Arc<dyn FileSystem>,
    root: PathBuf,
    max_bytes: usize,
    min_files: usize,
    idle_timeout: Duration,
    ended: Cancel,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    is_running: bool,
    last_use: Instant,
    /// When it last proved not worth building, and for how long that stands.
    declined: Option<(Instant, Duration)>,
    has_work: bool,
    /// Calls of `warm`, and how many of them are served.
    asked: u64,
    served: u64,
}

enum Outcome {
    Idle,
    TooSmall,
}

impl Keeper {
    pub fn new(fs: Arc<dyn FileSystem>, root: &Path, limits: &Limits) -> Self {
        let state =
            State { is_running: false, last_use: Instant::now(), declined: None, has_work: false, asked: 0, served: 0 };
        Self {
            tree: Mutex::default(),
            fs,
            root: root.to_owned(),
            max_bytes: limits.max_index_bytes,
            min_files: limits.index_min_files,
            idle_timeout: Duration::from_millis(limits.index_idle_timeout),
            ended: Cancel::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    pub fn surveyor(&self) -> Surveyor<'_> {
        Surveyor { fs: &*self.fs, max_files: self.max_bytes / BYTES_PER_FILE, cancel: &self.ended }
    }

    pub fn start(self: &Arc<Self>) {
        self.start_with(&mut self.state.lock());
    }

    pub fn warm(self: &Arc<Self>, cancel: &Cancel) {
        let mut state = self.state.lock();
        (state.asked, state.declined) = (state.asked + 1, None);
        let ticket = state.asked;
        self.changed.notify_all();
        while state.served < ticket && state.declined.is_none() && !cancel.is_cancelled() {
            self.start_with(&mut state);
            self.changed.wait_for(&mut state, Duration::from_millis(20));
        }
    }

    pub fn is_dormant(&self) -> bool {
        !self.state.lock().is_running
    }

    /// Says that there is upkeep to do.
    pub fn wake(&self) {
        if !std::mem::replace(&mut self.state.lock().has_work, true) {
            self.changed.notify_all();
        }
    }

    pub fn end(&self) {
        self.ended.cancel();
        let _state = self.state.lock();
        self.changed.notify_all();
    }

    fn start_with(self: &Arc<Self>, state: &mut State) {
        state.last_use = Instant::now();
        if state.is_running || state.declined.is_some_and(|(when, stands)| when.elapsed() < stands) {
            return;
        }
        let keeper = self.clone();
        let thread = thread::Builder::new().name("haft-keeper".into()).stack_size(8 << 20);
        state.is_running = thread.spawn(move || keeper.live()).is_ok();
        state.declined = (!state.is_running).then(|| (Instant::now(), RETRY));
    }

    fn live(self: &Arc<Self>) {
        // Whatever goes wrong here, searches go on as scans.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.keep()));
        let tree = self.tree.lock().take();
        drop(tree);
        let mut state = self.state.lock();
        state.is_running = false;
        state.declined = match outcome {
            Ok(Ok(Outcome::Idle)) => None,
            Ok(Ok(Outcome::TooSmall) | Err(Stop::Shortage)) => Some((Instant::now(), RETRY)),
            Ok(Err(Stop::Aborted | Stop::TooManyFiles)) | Err(_) => Some((Instant::now(), self.idle_timeout)),
        };
        self.changed.notify_all();
    }

    fn keep(self: &Arc<Self>) -> Result<Outcome, Stop> {
        if in_background(|| self.is_small()) {
            return Ok(Outcome::TooSmall);
        }
        let tree = self.build()?;
        *self.tree.lock() = Some(tree);
        let mut is_first = true;
        loop {
            let (began, asked) = (Instant::now(), self.take_work());
            if let Some(tree) = self.tree.lock().as_mut() {
                catch_up(tree, self.surveyor(), Verify::Events)?;
            }
            sign_unread(&self.tree, &*self.fs, self.max_bytes, &self.ended);
            let rest = if std::mem::take(&mut is_first) { MIN_REST } else { began.elapsed() * REST_FACTOR };
            if !self.await_work(asked, rest.clamp(MIN_REST, MAX_REST)) {
                return Ok(Outcome::Idle);
            }
        }
    }

    fn build(self: &Arc<Self>) -> Result<Tree, Stop> {
        let keeper = Arc::downgrade(self);
        // Not in the background: its thread would inherit the low priority, and fall behind the events of a scan.
        let watcher = self.fs.watcher(Box::new(move || keeper.upgrade().iter().for_each(|keeper| keeper.wake())));
        let mut tree = Tree::new(&self.root, watcher.ok());
        in_background(|| catch_up(&mut tree, self.surveyor(), Verify::Events))?;
        Ok(tree)
    }

    /// Asked before a watcher is made, since a user may have only 128 of those.
    fn is_small(&self) -> bool {
        let mut trial = Tree::new(&self.root, None);
        if trial.check_rules_above(&*self.fs).is_err() {
            return false;
        }
        let surveyor = Surveyor { max_files: self.min_files, ..self.surveyor() };
        surveyor.survey(&trial, &self.root, Reach::Subtree).is_ok_and(|listings| {
            let files = listings.iter().flat_map(|listing| &listing.files);
            let weight: u64 = files.map(|(_, stamp)| 1 + stamp.map_or(0, |stamp| stamp.size) / BYTES_LIKE_A_FILE).sum();
            weight < self.min_files as u64
        })
    }

    fn take_work(&self) -> u64 {
        let mut state = self.state.lock();
        state.has_work = false;
        state.asked
    }

    /// False when the index is no longer wanted.
    fn await_work(&self, served: u64, rest: Duration) -> bool {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.served, served) != served {
            state.last_use = Instant::now();
            self.changed.notify_all();
        }
        let mut due = None;
        loop {
            let until_idle = self.idle_timeout.saturating_sub(state.last_use.elapsed());
            if self.ended.is_cancelled() || (until_idle.is_zero() && state.asked == served) {
                return false;
            }
            due = due.or(state.has_work.then(|| Instant::now() + rest));
            let until_due = due.map_or(MAX_REST, |due| due.saturating_duration_since(Instant::now()));
            if state.asked > served || until_due.is_zero() {
                return true;
            }
            self.changed.wait_for(&mut state, until_due.min(until_idle));
        }
    }
}
