//! llama.cpp's process-wide state: the back end, the log and the abort handler.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, anyhow};
use cleanse_base::error::{MORE_MEMORY, is_lack_of_memory};
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_sys_2 as sys;

const ANOTHER_FILE: &str = "the model file may be damaged, or of a kind that is not supported; \
                            fetch it again, or try another";

thread_local! {
    /// llama.cpp returns only null on failure, and logs the reason on the calling thread.
    static FIRST_ERROR: Cell<Option<String>> = const { Cell::new(None) };
}

/// Starts llama.cpp on first use, with its log kept off the terminal.
pub fn backend() -> Result<&'static LlamaBackend> {
    static BACKEND: OnceLock<llama_cpp_2::Result<LlamaBackend>> = OnceLock::new();
    let started = BACKEND.get_or_init(|| {
        // SAFETY: the callback lives as long as the process and uses no user data.
        unsafe { sys::llama_log_set(Some(keep_first_error), std::ptr::null_mut()) };
        #[cfg(feature = "portable")]
        if let Some(folder) = cleanse_base::own_file().and_then(|file| {
            std::ffi::CString::new(file.parent()?.as_os_str().as_encoded_bytes()).ok()
        }) {
            // SAFETY: the path is NUL-terminated, and no back end is in use yet.
            unsafe { sys::ggml_backend_load_all_from_path(folder.as_ptr()) };
        }
        LlamaBackend::init()
    });
    started.as_ref().map_err(|error| anyhow!("llama.cpp did not start: {error}"))
}

/// Makes a call into llama.cpp, and also gives the reason to show if it failed. That is the first
/// error which was logged during the call; the later ones only echo it.
pub fn with_reason<T>(call: impl FnOnce() -> T) -> (T, String) {
    FIRST_ERROR.set(None);
    let outcome = call();
    (outcome, FIRST_ERROR.take().unwrap_or_else(|| "llama.cpp gave no reason".to_owned()))
}

unsafe extern "C" fn keep_first_error(
    level: sys::ggml_log_level,
    text: *const c_char,
    _: *mut c_void,
) {
    if level == sys::GGML_LOG_LEVEL_ERROR {
        // SAFETY: llama.cpp passes a NUL-terminated string that outlives this call.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let _ = FIRST_ERROR
            .try_with(|first| first.set(first.take().or_else(|| Some(text.trim().to_owned()))));
    }
}

/// Ends the program with exit code 1. This is for the command line; a library must not end its host.
pub fn exit_with(message: impl std::fmt::Display) -> ! {
    unsafe extern "C" {
        fn _exit(status: i32) -> !;
    }
    let _ = writeln!(std::io::stderr(), "error: {message}");
    // SAFETY: unlike `exit`, this runs no destructor on state that llama.cpp left half done.
    unsafe { _exit(1) }
}

/// Makes a failed assertion in llama.cpp call `end` with a message, in place of an abort.
pub fn explain_aborts(end: fn(String) -> !) {
    static END: Mutex<fn(String) -> !> = Mutex::new(exit_with);
    *END.lock().unwrap_or_else(PoisonError::into_inner) = end;
    unsafe extern "C" fn explain(reason: *const c_char) {
        // SAFETY: ggml passes a NUL-terminated string that outlives this call.
        let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
        let is_memory = is_lack_of_memory(&reason)
            || std::io::Error::last_os_error().kind() == std::io::ErrorKind::OutOfMemory;
        let (what, advice) = if is_memory {
            ("ran out of memory", MORE_MEMORY)
        } else {
            ("cannot go on", ANOTHER_FILE)
        };
        let end = *END.lock().unwrap_or_else(PoisonError::into_inner);
        end(format!("llama.cpp {what}: {}\n  {advice}", reason.escape_debug()))
    }
    // SAFETY: the callback lives as long as the process.
    unsafe { sys::ggml_set_abort_callback(Some(explain)) };
}

/// The vector instructions that this build of llama.cpp uses.
pub fn cpu_features() -> Vec<String> {
    backend().ok();
    // SAFETY: the result is a static NUL-terminated string, which is copied at once.
    let info = unsafe { CStr::from_ptr(sys::llama_print_system_info()) }.to_string_lossy();
    let name = |item: &str| Some(item.trim().strip_suffix(" = 1")?.rsplit(' ').next()?.to_owned());
    info.split('|').filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_missing(name: &CStr) {
        let parameters = sys::gguf_init_params { no_alloc: true, ctx: std::ptr::null_mut() };
        // SAFETY: the path is NUL-terminated.
        assert!(unsafe { sys::gguf_init_from_file(name.as_ptr(), parameters) }.is_null());
    }

    #[test]
    fn a_reason_is_the_first_error_of_its_own_call() {
        backend().unwrap();
        open_missing(c"earlier.gguf");
        let ((), reason) = with_reason(|| {
            open_missing(c"first.gguf");
            open_missing(c"second.gguf");
        });
        assert!(reason.contains("first.gguf"), "{reason}");

        open_missing(c"earlier.gguf");
        assert_eq!(with_reason(|| ()).1, "llama.cpp gave no reason");
    }
}
