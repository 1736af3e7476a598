//! A call that goes past Rust's allocator to the system.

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
