//! Long answers, judged sentence by sentence against sources or samples.

mod citations;
pub mod claims;
mod code;
pub mod evidence;
pub mod judging;
pub mod kinds;
mod objection;
pub mod reply;
mod sampled;
pub mod sentence;
mod support;
mod user;
mod words;
