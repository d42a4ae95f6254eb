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

use super::ledger::Ledger;
use super::{Changes, OnChange, Watch, Watcher};
use crate::local::folder_handle;

/// Between two emptyings of the queue in the background. It holds 16,384 events, some 30 ms of a fast search.
const PAUSE: Duration = Duration::from_millis(4);

/// The file systems that change only through this kernel: ext2 to ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs, F2FS,
/// ZFS and bcachefs.
const LOCAL: [u32; 9] =
    [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x8584_58F6, 0x794C_7630, 0xF2F5_2010, 0x2FC1_2FC1, 0xCA45_1A4E];

/// Watches are counted for each user, whose editor needs some too.
static FAIR_SHARE: LazyLock<i32> = LazyLock::new(|| {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
    limit.ok().and_then(|limit| limit.trim().parse().ok()).unwrap_or(8192) / 2
});

struct Inotify {
    queue: Arc<Queue>,
    /// Becomes urgent to `poll` when something is mounted, of which inotify says nothing.
    mounts: File,
    /// The kernel numbers watches upwards, so a higher number is a new one.
    newest: AtomicI32,
}

struct Queue {
    events: OwnedFd,
    stop: OwnedFd,
    ledger: Mutex<Ledger>,
    /// How many watches have ended.
    ended: AtomicI32,
}

pub fn start(on_change: OnChange) -> io::Result<Box<dyn Watcher>> {
    let mounts = File::open("/proc/self/mounts")?;
    let queue = Arc::new(Queue {
        events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
        stop: eventfd(0, EventfdFlags::CLOEXEC)?,
        ledger: Mutex::default(),
        ended: AtomicI32::new(0),
    });
    let background = queue.clone();
    thread::Builder::new().name("haft-watch".into()).spawn(move || background.keep_empty(&on_change))?;
    Ok(Box::new(Inotify { queue, mounts, newest: AtomicI32::new(0) }))
}

impl Watcher for Inotify {
    fn watch(&self, real: &Path) -> io::Result<Watch> {
        let folder = folder_handle(real)?;
        if !LOCAL.contains(&(rustix::fs::fstatfs(&folder)?.f_type as u32)) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let events = WatchFlags::ALL_EVENTS.difference(WatchFlags::ACCESS);
        // By the handle, since the call would follow a link in the path.
        let number = inotify::add_watch(&self.queue.events, format!("/proc/self/fd/{}", folder.as_raw_fd()), events)?;
        let is_new = self.newest.fetch_max(number, Ordering::Relaxed) < number;
        if is_new && number - self.queue.ended.load(Ordering::Relaxed) > *FAIR_SHARE {
            self.unwatch(Watch(number));
            return Err(Errno::NOSPC.into());
        }
        Ok(Watch(number))
    }

    fn unwatch(&self, watch: Watch) {
        // What is written to an open file is reported in the folder of its last name, even once that is removed.
        if !self.queue.ledger.lock().has_suspects(watch) {
            // It fails if the folder is gone, which has ended the watch already.
            let _ = inotify::remove_watch(&self.queue.events, watch.0);
        }
    }

    fn changes(&self) -> Changes {
        let mut ledger = self.queue.ledger.lock();
        self.queue.empty_into(&mut ledger);
        if poll(&mut [PollFd::new(&self.mounts, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0) {
            ledger.lose_track();
        }
        ledger.take_changes()
    }

    fn confirm(&self) {
        let mut ledger = self.queue.ledger.lock();
        // A new file may have lost its name before it was looked at.
        self.queue.empty_into(&mut ledger);
        ledger.confirm();
    }
}

impl Drop for Inotify {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.queue.stop, &1u64.to_ne_bytes());
    }
}

impl Queue {
    /// Every open of a file is an event, so a build or a search would soon overflow the queue.
    fn keep_empty(&self, on_change: &OnChange) {
        loop {
            let mut sources = [PollFd::new(&self.stop, PollFlags::IN), PollFd::new(&self.events, PollFlags::IN)];
            if matches!(poll(&mut sources, None), Err(errno) if errno != Errno::INTR)
                || !sources[0].revents().is_empty()
            {
                return;
            }
            let mut ledger = self.ledger.lock();
            self.empty_into(&mut ledger);
            let has_changes = ledger.has_changes();
            drop(ledger);
            if has_changes {
                on_change();
            }
            thread::sleep(PAUSE);
        }
    }

    /// Takes what is queued now, and no more: a busy writer must not keep the caller here.
    fn empty_into(&self, ledger: &mut Ledger) {
        const HEADER_BYTES: usize = 16;
        let Ok(mut left) = rustix::io::ioctl_fionread(&self.events) else { return ledger.lose_track() };
        let mut buffer = [MaybeUninit::uninit(); 32_768];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while left > 0 || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) => return,
                Err(_) => return ledger.lose_track(),
            };
            let (watch, name) = (Watch(event.wd()), event.file_name().map_or(&[][..], |name| name.to_bytes()));
            let padded = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
            left = left.saturating_sub((HEADER_BYTES + padded) as u64);
            if event.events().contains(ReadFlags::IGNORED) {
                self.ended.fetch_add(1, Ordering::Relaxed);
                ledger.forget_folder(watch);
            }
            ledger.record((watch, OsStr::from_bytes(name).to_owned()), event.events(), event.cookie());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rustix::fs::{CWD, RenameFlags, renameat_with};

    use super::*;
    use crate::watch::Watched;
    use haft_test_support::Tree;

    fn watching(tree: &Tree) -> Box<dyn Watcher> {
        let watcher = start(Box::new(|| {})).unwrap();
        watcher.watch(&tree.path("")).unwrap();
        watcher
    }

    fn names(entries: &[Watched]) -> Vec<&str> {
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
