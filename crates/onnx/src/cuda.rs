//! Which CUDA the machine has. Each build of ONNX Runtime works with only one major version.

cfg_select! {
    target_os = "linux" => {
        use std::ffi::{CString, c_char, c_int, c_void};

        const RTLD_LAZY: c_int = 1;

        unsafe extern "C" {
            fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
        }

        /// Asks the system's loader, which will later look for the same library on behalf of ONNX
        /// Runtime. For that reason the library stays loaded.
        pub fn has_cuda(major: u32) -> bool {
            // SAFETY: the name is NUL-terminated, and CUDA's runtime may be loaded with no GPU.
            let opens = |name: CString| !unsafe { dlopen(name.as_ptr(), RTLD_LAZY) }.is_null();
            CString::new(format!("libcudart.so.{major}")).is_ok_and(opens)
        }
    }
    _ => {
        pub fn has_cuda(_: u32) -> bool {
            false
        }
    }
}
