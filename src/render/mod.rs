//! Results as people and other programs read them, a file for each format. Computes nothing, and
//! never imports `run/`, `llm/` or `nli/`.

pub mod assessment;
pub mod terminal;
