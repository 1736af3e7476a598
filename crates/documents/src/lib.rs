//! From files and folders to indexed documents. Every format becomes Markdown, which the method reads.

#![forbid(unsafe_code)]

mod docx;
mod folders;
mod formats;
mod html;
mod kept;
mod markdown;
mod pdf;
#[cfg(all(test, unix))]
mod tests;

pub use folders::read;
pub use formats::{Extracted, extract};
