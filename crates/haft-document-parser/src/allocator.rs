//! Ends the process when it needs more memory than its cap. Unlike a resource limit, this works on every system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};

use haft_document_parser::OUT_OF_MEMORY;

/// About what the system's allocator adds to each block. Millions of tiny blocks would otherwise count for too little.
const BLOCK_OVERHEAD: usize = 24;

static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);
static USED: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: CappedAllocator = CappedAllocator;

unsafe extern "C" {
    safe fn _exit(code: c_int) -> !;
}

/// Sets the most bytes that may be allocated at once. What is allocated already counts too.
pub fn set_cap(bytes: usize) {
    CAP.store(bytes, Ordering::Relaxed);
}

/// Runs no destructor, since one might allocate.
pub fn exit_at_once(code: i32) -> ! {
    _exit(code)
}

struct CappedAllocator;

/// Counts `bytes` and allocates. On failure it exits, because a library that is refused memory might carry on and
/// silently drop a part of the document.
fn allocate_or_exit(bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if USED.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes) > CAP.load(Ordering::Relaxed) {
        exit_at_once(OUT_OF_MEMORY);
    }
    let block = allocate();
    if block.is_null() {
        exit_at_once(OUT_OF_MEMORY);
    }
    block
}

// SAFETY: each method only counts, and passes its arguments on to the system's allocator unchanged.
unsafe impl GlobalAlloc for CappedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate_or_exit(layout.size() + BLOCK_OVERHEAD, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        allocate_or_exit(layout.size() + BLOCK_OVERHEAD, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        USED.fetch_sub(layout.size(), Ordering::Relaxed);
        allocate_or_exit(new_size, || unsafe { System.realloc(block, layout, new_size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        USED.fetch_sub(layout.size() + BLOCK_OVERHEAD, Ordering::Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}
