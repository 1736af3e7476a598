//! Results as people and other programs read them. Each format has a file, and gives a usage error
//! for a [`Document`] that has no form in it. Nothing here computes a figure or loads a model.

pub mod annotation;
pub mod assessment;
pub mod csv;
mod document;
mod finding;
pub mod html;
pub mod json;
pub mod latex;
pub mod markdown;
mod plot;
pub mod reply;
pub mod svg;
pub mod tables;
pub mod terminal;

pub use document::Document;
pub use html::reply_page;
