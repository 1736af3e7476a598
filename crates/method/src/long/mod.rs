//! Long answers, judged sentence by sentence against sources or samples.

mod changes;
pub mod claims;
mod courtesy;
pub mod evidence;
mod fields;
mod hours;
pub mod judging;
pub mod reply;
mod rivals;
mod sampled;
pub mod sentence;
mod support;
