//! Any server that speaks OpenAI's protocol: the requests to it, what its responses say, and a
//! writer that draws its answers there.

#![forbid(unsafe_code)]

mod address;
mod client;
mod drawing;
mod frame;
pub mod messages;
mod said;
mod writer;

pub use client::{Fault, Mishap, Response, Upstream};
pub use frame::{Frame, edited};
pub use said::Said;
pub use writer::Writer;
