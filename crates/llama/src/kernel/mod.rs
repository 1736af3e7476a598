//! Handing llama.cpp's matrix products and attention to the kernel, which has them only for x86
//! CPUs. This folder imports only `ggml/`.

#[cfg(target_arch = "x86_64")]
mod attention;
#[cfg(target_arch = "x86_64")]
mod operation;
#[cfg(target_arch = "x86_64")]
mod products;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

cfg_select! {
    target_arch = "x86_64" => {
        pub use products::suits;

        /// # Safety
        ///
        /// The node must be live, and about to be computed by the CPU.
        pub unsafe fn take_over(node: *mut llama_cpp_sys_2::ggml_tensor) {
            // SAFETY: the tap never cuts a graph inside attention.
            unsafe {
                products::take_over(node);
                attention::take_over(node);
            }
        }
    }
    _ => {
        pub fn suits(_: &crate::ggml::GgufHeader) -> bool {
            false
        }

        /// # Safety
        ///
        /// Nothing is done.
        pub unsafe fn take_over(_: *mut llama_cpp_sys_2::ggml_tensor) {}
    }
}
