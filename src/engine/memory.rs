//! Two calls that go past Rust's allocator to the system.

use std::fs::File;
use std::io;

use memmap2::Mmap;

/// Maps a model's file, which nothing rewrites while it is being read.
pub fn map_model_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: the map is only read. As in llama.cpp, the file must not be cut short meanwhile.
    unsafe { Mmap::map(file) }
}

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
