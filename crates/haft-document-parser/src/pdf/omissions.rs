//! Records which parts of the document were skipped for their size. The PDF libraries report that only in their logs,
//! so this module installs a logger.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use log::{LevelFilter, Log, Metadata, Record};

/// Words of the warnings about a size or a count that was exceeded.
const OMISSION_PHRASES: [&str; 3] = ["stream exceeds", "expansion truncated", "MemoryLimitExceeded"];

static PAGES: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static HAS_ANY_WITHOUT_PAGE: AtomicBool = AtomicBool::new(false);

pub fn start_recording() {
    if log::set_logger(&WarningRecorder).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

pub fn add_page(number: u32) {
    PAGES.lock().expect("nothing panics under this lock").insert(number);
}

pub fn has_page(number: u32) -> bool {
    PAGES.lock().expect("nothing panics under this lock").contains(&number)
}

/// Whether something was skipped on a page that the library did not name.
pub fn has_any_without_page() -> bool {
    HAS_ANY_WITHOUT_PAGE.load(Ordering::Relaxed)
}

struct WarningRecorder;

impl Log for WarningRecorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let message = record.args().to_string();
        if !OMISSION_PHRASES.iter().any(|sign| message.contains(sign)) {
            return;
        }
        match message.strip_prefix("page ").and_then(|rest| rest.split_once(':')?.0.parse().ok()) {
            Some(number) => add_page(number),
            None => HAS_ANY_WITHOUT_PAGE.store(true, Ordering::Relaxed),
        }
    }

    fn flush(&self) {}
}
