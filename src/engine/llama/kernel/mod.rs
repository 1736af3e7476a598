//! Matrix products for K-quants on x86 CPUs. This folder imports only `ggml/`.
//!
//! The answers to one question make batches of two to ten tokens. At those sizes llama.cpp unpacks
//! the weights again for nearly every token, so each costs almost as much as the first.

cfg_select! {
    target_arch = "x86_64" => {
        mod avx2;
        mod avx512;
        mod blocks;
        mod graph;
        mod inputs;
        mod product;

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
