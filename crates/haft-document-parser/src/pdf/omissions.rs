//! The parts of the document that were passed over for their size. The libraries tell of them only in their logs.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use log::{LevelFilter, Log, Metadata, Record};

/// Words of the warnings about a size or a count that was exceeded.
const SIGNS: [&str; 3] = ["stream exceeds", "expansion truncated", "MemoryLimitExceeded"];

static PAGES: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static HAS_UNPLACED: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    if log::set_logger(&Listener).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

pub fn add_page(number: u32) {
    PAGES.lock().expect("nothing panics under this lock").insert(number);
}

pub fn has_page(number: u32) -> bool {
    PAGES.lock().expect("nothing panics under this lock").contains(&number)
}

/// Whether something was passed over that may belong to any page.
pub fn has_unplaced() -> bool {
    HAS_UNPLACED.load(Ordering::Relaxed)
}

struct Listener;

impl Log for Listener {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let message = record.args().to_string();
        if !SIGNS.iter().any(|sign| message.contains(sign)) {
            return;
        }
        match message.strip_prefix("page ").and_then(|rest| rest.split_once(':')?.0.parse().ok()) {
            Some(number) => add_page(number),
            None => HAS_UNPLACED.store(true, Ordering::Relaxed),
        }
    }

    fn flush(&self) {}
}
