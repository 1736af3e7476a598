//! The inner loops of cleanse. They are a crate of their own so that they alone are fully optimised.
//! This crate has no interface for other programs, and knows nothing of llama.cpp or ONNX Runtime.

pub mod attention;
#[cfg(target_arch = "x86_64")]
pub mod dense;
#[cfg(target_arch = "x86_64")]
mod lanes;
mod panels;
#[cfg(target_arch = "x86_64")]
pub mod quantized;
#[cfg(target_arch = "x86_64")]
mod read_ahead;
#[cfg(target_arch = "x86_64")]
mod rounding;
pub mod softmax;
#[cfg(target_arch = "x86_64")]
pub mod visible;

#[cfg(target_arch = "x86_64")]
pub use lanes::Instructions;

/// Calls the function with every number below the count, on the caller's threads, and waits.
pub type Threads<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync));

/// Outputs of which each thread writes its own part.
#[derive(Clone, Copy)]
struct Shared<T>(*mut T);

// SAFETY: no two threads are given the same part.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// # Safety
    ///
    /// The part must lie within the outputs, and be no other thread's.
    unsafe fn part<'a>(self, start: usize, length: usize) -> &'a mut [T] {
        // SAFETY: that is the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(start), length) }
    }
}
