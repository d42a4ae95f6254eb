//! Makes glibc give large blocks back to the system while several large jobs run.
//!
//! glibc keeps freed blocks of up to 32 MB for reuse, in one arena for each thread. Jobs that take turns within the
//! memory budget each have a thread, so the process would keep one job's worth of memory for every arena. A job that
//! runs alone is left to reuse its blocks, which is faster.

use std::alloc::{GlobalAlloc, Layout, System};

use super::memory_budget::is_budget_shared;

/// Only blocks of this size or more are given back.
const LARGE_BYTES: usize = 1 << 20;
/// A multiple of every system's page size.
const PAGE_BYTES: usize = 64 << 10;

#[global_allocator]
static ALLOCATOR: ReleasingAllocator = ReleasingAllocator;

struct ReleasingAllocator;

// SAFETY: each method passes its arguments on to the system's allocator unchanged.
unsafe impl GlobalAlloc for ReleasingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() >= LARGE_BYTES && is_budget_shared() {
            let skipped = block.addr().next_multiple_of(PAGE_BYTES) - block.addr();
            let length = (layout.size() - skipped) / PAGE_BYTES * PAGE_BYTES;
            // SAFETY: these pages lie wholly inside the block, which is still ours and is never read again.
            unsafe { libc::madvise(block.add(skipped).cast(), length, libc::MADV_DONTNEED) };
        }
        unsafe { System.dealloc(block, layout) }
    }
}
