//! Prompts, and the method's two traits on llama.cpp and on ONNX Runtime. All `unsafe` code is
//! here. Imports `settings/` and `method/`.

pub mod llama;
pub mod memory;
pub mod onnx;
pub mod prompt;

/// The file that holds this code: the program, or a shared library such as a Python module. The
/// loader names a library by its whole path, and a program only as it was started.
pub fn own_file() -> Option<std::path::PathBuf> {
    let named = process_path::get_dylib_path().filter(|path| path.is_absolute());
    named.and_then(|path| path.canonicalize().ok()).or_else(|| std::env::current_exe().ok())
}
