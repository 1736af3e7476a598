//! Handing llama.cpp's matrix products to the kernel, which has them only for x86 CPUs. This folder
//! imports only `ggml/`.

cfg_select! {
    target_arch = "x86_64" => {
        mod graph;
        #[cfg(test)]
        mod tests;

        pub use graph::{suits, take_over};
    }
    _ => {
        pub fn suits(_: &crate::engine::llama::ggml::GgufHeader) -> bool {
            false
        }

        /// # Safety
        ///
        /// Nothing is done.
        pub unsafe fn take_over(_: *mut llama_cpp_sys_2::ggml_tensor) {}
    }
}
