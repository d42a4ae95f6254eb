//! The watcher of Linux. The kernel queues an event before the call that caused it returns.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::tracker::ChangeTracker;
use super::{Changes, OnChange, WatchId, Watcher};
use crate::local::folder_handle;

/// How often the background thread drains the kernel's queue. That holds 16,384 events, some 30 ms of a fast search.
const DRAIN_INTERVAL: Duration = Duration::from_millis(4);

/// The file systems that change only through this kernel: ext2 to ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs, F2FS,
/// ZFS and bcachefs.
const LOCAL_FILE_SYSTEMS: [u32; 9] =
    [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x8584_58F6, 0x794C_7630, 0xF2F5_2010, 0x2FC1_2FC1, 0xCA45_1A4E];

/// Half of the user's limit on watches. Their editor needs some too.
static MAX_WATCHES: LazyLock<i32> = LazyLock::new(|| {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
    limit.ok().and_then(|limit| limit.trim().parse().ok()).unwrap_or(8192) / 2
});

struct Inotify {
    queue: Arc<EventQueue>,
    /// The mount table. `poll` reports it as urgent when something is mounted, for which inotify has no event.
    mounts: File,
    /// The kernel numbers watches upwards, so a higher number is a new one.
    newest_watch: AtomicI32,
}

struct EventQueue {
    events: OwnedFd,
    stop: OwnedFd,
    tracker: Mutex<ChangeTracker>,
    /// How many watches have ended.
    ended_watches: AtomicI32,
}

pub fn start(on_change: OnChange) -> io::Result<Box<dyn Watcher>> {
    let mounts = File::open("/proc/self/mounts")?;
    let queue = Arc::new(EventQueue {
        events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
        stop: eventfd(0, EventfdFlags::CLOEXEC)?,
        tracker: Mutex::default(),
        ended_watches: AtomicI32::new(0),
    });
    let background = queue.clone();
    thread::Builder::new().name("haft-watch".into()).spawn(move || background.drain_until_stopped(&on_change))?;
    Ok(Box::new(Inotify { queue, mounts, newest_watch: AtomicI32::new(0) }))
}

impl Watcher for Inotify {
    fn watch(&self, real: &Path) -> io::Result<WatchId> {
        let folder = folder_handle(real)?;
        let file_system = rustix::fs::fstatfs(&folder)?.f_type as u32;
        if !LOCAL_FILE_SYSTEMS.contains(&file_system) {
            tracing::debug!(folder = ?real, file_system, "this kind of file system cannot be watched");
            return Err(io::ErrorKind::Unsupported.into());
        }
        let events = WatchFlags::ALL_EVENTS.difference(WatchFlags::ACCESS);
        // Name the folder by its handle, because `inotify_add_watch` would follow a link in the path.
        let number = inotify::add_watch(&self.queue.events, format!("/proc/self/fd/{}", folder.as_raw_fd()), events)?;
        let is_new = self.newest_watch.fetch_max(number, Ordering::Relaxed) < number;
        if is_new && number - self.queue.ended_watches.load(Ordering::Relaxed) > *MAX_WATCHES {
            tracing::warn!(limit = *MAX_WATCHES, "no inotify watch is left");
            self.unwatch(WatchId(number));
            return Err(Errno::NOSPC.into());
        }
        Ok(WatchId(number))
    }

    fn unwatch(&self, watch: WatchId) {
        // A write to an open file is reported under its last name, even after that name is removed. So the watch stays
        // while the folder has such names.
        if !self.queue.tracker.lock().has_vanished_files(watch) {
            // It fails if the folder is gone, which has ended the watch already.
            let _ = inotify::remove_watch(&self.queue.events, watch.0);
        }
    }

    fn changes(&self) -> Changes {
        let mut tracker = self.queue.tracker.lock();
        self.queue.drain_into(&mut tracker);
        if poll(&mut [PollFd::new(&self.mounts, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0) {
            tracing::debug!("the mount table has changed");
            tracker.mark_incomplete();
        }
        tracker.take_changes()
    }

    fn confirm(&self) {
        let mut tracker = self.queue.tracker.lock();
        // A new file may have lost its name before it was looked at.
        self.queue.drain_into(&mut tracker);
        tracker.confirm();
    }
}

impl Drop for Inotify {
    fn drop(&mut self) {
        if let Err(error) = rustix::io::write(&self.queue.stop, &1u64.to_ne_bytes()) {
            tracing::warn!(%error, "the watcher's thread could not be stopped");
        }
    }
}

impl EventQueue {
    /// The background thread. Every open of a file is an event, so a build or a search would soon overflow the queue.
    fn drain_until_stopped(&self, on_change: &OnChange) {
        loop {
            let mut sources = [PollFd::new(&self.stop, PollFlags::IN), PollFd::new(&self.events, PollFlags::IN)];
            if let Err(error) = poll(&mut sources, None)
                && error != Errno::INTR
            {
                tracing::warn!(%error, "the watcher's thread has failed");
                return;
            }
            let is_stopped = !sources[0].revents().is_empty();
            if is_stopped {
                return;
            }
            let mut tracker = self.tracker.lock();
            self.drain_into(&mut tracker);
            let has_changes = tracker.has_changes();
            drop(tracker);
            if has_changes {
                on_change();
            }
            thread::sleep(DRAIN_INTERVAL);
        }
    }

    /// Takes what is queued now, and no more: a busy writer must not keep the caller here.
    fn drain_into(&self, tracker: &mut ChangeTracker) {
        const HEADER_BYTES: usize = 16;
        let Ok(mut left) = rustix::io::ioctl_fionread(&self.events) else { return tracker.mark_incomplete() };
        let mut buffer = [MaybeUninit::uninit(); 32_768];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while left > 0 || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) => return,
                Err(error) => {
                    tracing::warn!(%error, "inotify events could not be read");
                    return tracker.mark_incomplete();
                }
            };
            let (watch, name) = (WatchId(event.wd()), event.file_name().map_or(&[][..], |name| name.to_bytes()));
            let padded = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
            left = left.saturating_sub((HEADER_BYTES + padded) as u64);
            if event.events().contains(ReadFlags::IGNORED) {
                self.ended_watches.fetch_add(1, Ordering::Relaxed);
                tracker.forget_folder(watch);
            }
            tracker.record((watch, OsStr::from_bytes(name).to_owned()), event.events(), event.cookie());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rustix::fs::{CWD, RenameFlags, renameat_with};

    use super::*;
    use crate::watch::WatchedEntry;
    use haft_test_support::Tree;

    fn watching(tree: &Tree) -> Box<dyn Watcher> {
        let watcher = start(Box::new(|| {})).unwrap();
        watcher.watch(&tree.path("")).unwrap();
        watcher
    }

    fn names(entries: &[WatchedEntry]) -> Vec<&str> {
        entries.iter().map(|(_, name)| name.to_str().unwrap()).collect()
    }

    #[test]
    fn saving_by_an_exchange_gives_one_new_file_and_no_suspicion_of_links() {
        let tree = Tree::new(&[("file", "old")]);
        let watcher = watching(&tree);
        let held = File::open(tree.path("file")).unwrap();
        fs::write(tree.path("draft"), "new").unwrap();
        renameat_with(CWD, tree.path("draft"), CWD, tree.path("file"), RenameFlags::EXCHANGE).unwrap();
        fs::remove_file(tree.path("draft")).unwrap();
        drop(held);
        let changes = watcher.changes();
        assert_eq!((names(&changes.created), changes.may_hide_links), (vec!["file"], false));
        assert!(!names(&changes.open).contains(&"file"));
    }

    #[test]
    fn an_open_file_is_followed_through_a_rename_and_reading_it_is_no_change() {
        let tree = Tree::new(&[("a", "text")]);
        let watcher = watching(&tree);
        let _held = File::open(tree.path("a")).unwrap();
        assert_eq!(names(&watcher.changes().touched), [""; 0]);
        fs::rename(tree.path("a"), tree.path("b")).unwrap();
        assert_eq!(names(&watcher.changes().open), ["b"]);
    }

    #[test]
    fn a_file_system_that_changes_by_itself_is_not_watched() {
        assert_eq!(
            watching(&Tree::new(&[])).watch(Path::new("/proc/sys")).unwrap_err().kind(),
            io::ErrorKind::Unsupported
        );
    }
}
