//! Results as people and other programs read them, a file for each format. Computes nothing, and
//! never imports `run/`, `llm/` or `nli/`.

pub mod assessment;
pub mod csv;
pub mod html;
pub mod json;
pub mod latex;
pub mod markdown;
pub mod plot;
pub mod tables;
pub mod terminal;
