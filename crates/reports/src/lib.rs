//! Logs, the figures that come from them, and every output format. No model is ever loaded here.

#![forbid(unsafe_code)]

pub mod analysis;
pub mod log;
pub mod render;
