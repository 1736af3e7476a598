//! What every other crate needs: errors, the settings, and reading and writing files.

#![forbid(unsafe_code)]

pub mod atomic_file;
pub mod checkpoint;
pub mod digest;
pub mod error;
pub mod json_text;
pub mod reference_files;
pub mod safe_text;
pub mod settings;
pub mod text_file;
pub mod threads;

/// The file that holds this code: the program, or a shared library such as a Python module. The
/// loader names a library by its whole path, and a program only as it was started.
pub fn own_file() -> Option<std::path::PathBuf> {
    let named = process_path::get_dylib_path().filter(|path| path.is_absolute());
    named.and_then(|path| path.canonicalize().ok()).or_else(|| std::env::current_exe().ok())
}
