//! The process's heap.

use std::alloc::{GlobalAlloc, Layout, System};

use cleanse_base::error::MORE_MEMORY;

/// Hands freed memory back to the system, since glibc keeps hundreds of megabytes of it.
pub fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> i32;
        }
        malloc_trim(0);
    }
}

/// The system's allocator, but where that fails the program ends with advice, and not with an abort.
pub struct Explaining;

#[expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each method passes its caller's promises on"
)]
unsafe impl GlobalAlloc for Explaining {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        crate::ggml::exit_with(format_args!("out of memory\n  {MORE_MEMORY}"));
    }
    block
}
