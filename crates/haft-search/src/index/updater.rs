//! The thread that builds an index, keeps it up to date, and drops it once it is idle.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Verify;
use super::content::{in_background, index_unread_files};
use super::dir_scanner::{DirScanner, ScanDepth, ScanError};
use super::files::BYTES_PER_FILE;
use super::refresh::refresh;
use super::tree::Tree;
use haft_base::{Cancel, Limits};
use haft_fs::FileSystem;

/// Searching this many bytes takes as long as opening one more file.
const BYTES_COSTING_ONE_FILE: u64 = 32_768;
/// After an update, the thread pauses for this multiple of the time that the update took, so that a busy folder does
/// not keep a core busy. Searches stay correct meanwhile, because each one refreshes the tree itself.
const PAUSE_FACTOR: u32 = 10;
const MIN_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// How long to wait before trying again after a folder was too small, or after a shortage.
const RETRY_DELAY: Duration = Duration::from_secs(10);

/// An index's tree, and the state that its thread shares with the searches.
pub struct IndexUpdater {
    /// `None` until the folders are listed, and after the index is dropped.
    pub tree: Mutex<Option<Tree>>,
    fs: Arc<dyn FileSystem>,
    root: PathBuf,
    max_bytes: usize,
    min_files: usize,
    idle_timeout: Duration,
    stopped: Cancel,
    state: Mutex<UpdaterState>,
    changed: Condvar,
}

struct UpdaterState {
    is_running: bool,
    last_use: Instant,
    /// Set if the last attempt built no index, or had to drop it.
    retry_after: Option<RetryDelay>,
    has_work: bool,
    /// How often `warm` has been called.
    warm_requests: u64,
    /// How many of those calls came before the start of the last finished update.
    warm_requests_served: u64,
}

/// A time during which no new attempt is made to build the index.
#[derive(Clone, Copy)]
struct RetryDelay {
    start: Instant,
    length: Duration,
}

impl RetryDelay {
    fn starting_now(length: Duration) -> Self {
        Self { start: Instant::now(), length }
    }

    fn is_running(self) -> bool {
        self.start.elapsed() < self.length
    }
}

enum ExitCause {
    Idle,
    TooSmall,
}

impl IndexUpdater {
    pub fn new(fs: Arc<dyn FileSystem>, root: &Path, limits: &Limits) -> Self {
        let state = UpdaterState {
            is_running: false,
            last_use: Instant::now(),
            retry_after: None,
            has_work: false,
            warm_requests: 0,
            warm_requests_served: 0,
        };
        Self {
            tree: Mutex::default(),
            fs,
            root: root.to_owned(),
            max_bytes: limits.max_index_bytes,
            min_files: limits.index_min_files,
            idle_timeout: Duration::from_millis(limits.index_idle_timeout),
            stopped: Cancel::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    pub fn scanner(&self) -> DirScanner<'_> {
        DirScanner { fs: &*self.fs, max_files: self.max_bytes / BYTES_PER_FILE, cancel: &self.stopped }
    }

    pub fn start(self: &Arc<Self>) {
        self.start_locked(&mut self.state.lock());
    }

    pub fn warm(self: &Arc<Self>, cancel: &Cancel) {
        let mut state = self.state.lock();
        state.warm_requests += 1;
        state.retry_after = None;
        let ticket = state.warm_requests;
        self.changed.notify_all();
        while state.warm_requests_served < ticket && state.retry_after.is_none() && !cancel.is_cancelled() {
            self.start_locked(&mut state);
            self.changed.wait_for(&mut state, Duration::from_millis(20));
        }
    }

    pub fn is_dormant(&self) -> bool {
        !self.state.lock().is_running
    }

    /// Tells the thread that there are changes to read.
    pub fn wake(&self) {
        let had_work = std::mem::replace(&mut self.state.lock().has_work, true);
        if !had_work {
            self.changed.notify_all();
        }
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        // With the lock held, the thread cannot be between its check of `stopped` and its wait.
        let _state = self.state.lock();
        self.changed.notify_all();
    }

    fn start_locked(self: &Arc<Self>, state: &mut UpdaterState) {
        state.last_use = Instant::now();
        if state.is_running || state.retry_after.is_some_and(RetryDelay::is_running) {
            return;
        }
        let updater = self.clone();
        let thread = thread::Builder::new().name("haft-updater".into()).stack_size(8 << 20);
        match thread.spawn(move || updater.run_thread()) {
            Ok(_) => {
                state.is_running = true;
                state.retry_after = None;
            }
            Err(error) => {
                tracing::warn!(root = ?self.root, %error, "no index is built, because its thread cannot start");
                state.retry_after = Some(RetryDelay::starting_now(RETRY_DELAY));
            }
        }
    }

    fn run_thread(self: &Arc<Self>) {
        // If the thread fails or panics, searches go on without the index.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.build_and_maintain()));
        let tree = self.tree.lock().take();
        drop(tree);
        let root = &self.root;
        let retry_delay = match outcome {
            Ok(Ok(ExitCause::Idle)) => {
                tracing::debug!(?root, "the index is dropped, because it is no longer used");
                None
            }
            Ok(Ok(ExitCause::TooSmall)) => {
                tracing::debug!(?root, min_files = self.min_files, "no index is built, because the folder is small");
                Some(RETRY_DELAY)
            }
            Ok(Err(ScanError::Shortage)) => {
                tracing::warn!(?root, "the index is dropped, because the process is out of descriptors or memory");
                Some(RETRY_DELAY)
            }
            Ok(Err(ScanError::TooManyFiles)) => {
                tracing::warn!(
                    ?root,
                    max_bytes = self.max_bytes,
                    "the index is dropped, because there are too many files"
                );
                Some(self.idle_timeout)
            }
            Ok(Err(ScanError::Aborted)) => {
                tracing::debug!(?root, "the index is dropped, because its last workspace has let go of it");
                Some(self.idle_timeout)
            }
            Err(_) => {
                tracing::warn!(?root, "the index is dropped, because its thread panicked");
                Some(self.idle_timeout)
            }
        };
        let mut state = self.state.lock();
        state.is_running = false;
        state.retry_after = retry_delay.map(RetryDelay::starting_now);
        self.changed.notify_all();
    }

    fn build_and_maintain(self: &Arc<Self>) -> Result<ExitCause, ScanError> {
        if in_background(|| self.is_small()) {
            return Ok(ExitCause::TooSmall);
        }
        let tree = self.build()?;
        *self.tree.lock() = Some(tree);
        let mut is_first = true;
        loop {
            let began = Instant::now();
            let warm_requests = self.take_work();
            if let Some(tree) = self.tree.lock().as_mut() {
                refresh(tree, self.scanner(), Verify::Events)?;
            }
            index_unread_files(&self.tree, &*self.fs, self.max_bytes, &self.stopped);
            // The first update reads every file, so its time says nothing about how busy the folder is.
            let pause = if is_first { MIN_PAUSE } else { began.elapsed() * PAUSE_FACTOR };
            is_first = false;
            if !self.wait_for_work(warm_requests, pause.clamp(MIN_PAUSE, MAX_PAUSE)) {
                return Ok(ExitCause::Idle);
            }
        }
    }

    fn build(self: &Arc<Self>) -> Result<Tree, ScanError> {
        let updater = Arc::downgrade(self);
        // The watcher is not made at low priority: its thread would inherit that, and fall behind the events.
        let watcher = self.fs.watcher(Box::new(move || {
            if let Some(updater) = updater.upgrade() {
                updater.wake();
            }
        }));
        let root = &self.root;
        match &watcher {
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                tracing::debug!(?root, "this system has no watcher, so each search checks every file");
            }
            Err(error) => tracing::warn!(?root, %error, "no watcher can be made, so each search checks every file"),
        }
        let mut tree = Tree::new(root, watcher.ok());
        in_background(|| refresh(&mut tree, self.scanner(), Verify::Events))?;
        tracing::debug!(
            ?root,
            files = tree.files.len(),
            folders = tree.folders.len(),
            "the index has listed its files"
        );
        Ok(tree)
    }

    /// Whether the folder is so small that a search is as quick without an index. This is checked before a watcher is
    /// made, because Linux gives each user only 128 of those by default.
    fn is_small(&self) -> bool {
        let mut trial_tree = Tree::new(&self.root, None);
        // After a failure here, the build meets the same failure and reports it.
        if trial_tree.check_rules_above(&*self.fs).is_err() {
            return false;
        }
        let scanner = DirScanner { max_files: self.min_files, ..self.scanner() };
        let Ok(listings) = scanner.scan(&trial_tree, &self.root, ScanDepth::Subtree) else { return false };
        let files = listings.iter().flat_map(|listing| &listing.files);
        let sizes = files.map(|(_, stamp)| stamp.map_or(0, |stamp| stamp.size));
        let cost_in_files: u64 = sizes.map(|size| 1 + size / BYTES_COSTING_ONE_FILE).sum();
        cost_in_files < self.min_files as u64
    }

    /// Clears the flag for new work, and returns the number of `warm` requests that the coming update will serve.
    fn take_work(&self) -> u64 {
        let mut state = self.state.lock();
        state.has_work = false;
        state.warm_requests
    }

    /// Reports that `served` requests are served, and waits for the next update. New changes wait for `pause` first,
    /// but a `warm` request does not. Returns false once the index is idle or stopped.
    fn wait_for_work(&self, served: u64, pause: Duration) -> bool {
        let mut state = self.state.lock();
        if state.warm_requests_served != served {
            state.warm_requests_served = served;
            state.last_use = Instant::now();
            self.changed.notify_all();
        }
        let mut due = None;
        loop {
            let until_idle = self.idle_timeout.saturating_sub(state.last_use.elapsed());
            if self.stopped.is_cancelled() || (until_idle.is_zero() && state.warm_requests == served) {
                return false;
            }
            if due.is_none() && state.has_work {
                due = Some(Instant::now() + pause);
            }
            let until_due = due.map_or(MAX_PAUSE, |due| due.saturating_duration_since(Instant::now()));
            if state.warm_requests > served || until_due.is_zero() {
                return true;
            }
            self.changed.wait_for(&mut state, until_due.min(until_idle));
        }
    }
}
