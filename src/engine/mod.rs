//! Prompts, and the method's two traits on llama.cpp and on ONNX Runtime. All `unsafe` code is
//! here. Imports `settings/` and `method/`.

pub mod llama;
pub mod memory;
pub mod onnx;
pub mod prompt;
