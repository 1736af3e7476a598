//! Results as people and other programs read them, with a file for each [`Format`]. Nothing here
//! computes a figure or loads a model.

pub mod annotation;
pub mod assessment;
mod csv;
mod document;
mod html;
mod json;
mod latex;
mod markdown;
mod plot;
pub mod reply;

mod svg;
pub mod tables;
pub mod terminal;

use anyhow::Result;

pub use self::csv::Csv;
pub use document::Document;
pub use html::{Html, reply_page};
pub use json::Json;
pub use latex::Latex;
pub use markdown::Markdown;
pub use svg::Svg;
pub use terminal::Terminal;

pub trait Format {
    /// Gives a usage error for a document that has no form in this format.
    fn render(&self, document: &Document<'_>) -> Result<String>;
}
