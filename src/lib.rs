//! Tells how far a local language model's answer can be trusted.
//!
//! A [`Detector`] samples several answers, groups them by meaning, and scores the share of their
//! similarity that lies inside the groups (Joo and Cho, 2025). The score measures agreement: a
//! model can be consistently wrong. A [`Checker`] judges a long [`Reply`] against its sources,
//! sentence by sentence.
//!
//! ```no_run
//! use cleanse::{Detector, Verdict};
//!
//! let mut detector = Detector::builder().build()?;
//! let assessment = detector.ask("What is the capital of Australia?")?;
//! if let (Some(answer), Some(Verdict::Consistent)) = (assessment.answer(), assessment.verdict()) {
//!     println!("{}", answer.text());
//! }
//! # Ok::<(), cleanse::Error>(())
//! ```

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod analysis;
mod atomic_file;
mod cli;
mod detector;
mod digest;
mod engine;
mod error;
mod evaluation;
mod json_text;
mod method;
mod models;
mod progress;
#[cfg(test)]
mod reference_files;
mod render;
mod safe_text;
mod server;
mod settings;
mod text_file;
mod threads;

#[doc(hidden)]
pub use cli::run as run_cli;
pub use detector::{Checker, Detector, DetectorBuilder, Event, Written};
pub use error::{Error, ErrorKind};
pub use method::assessment::{Assessment, Basis, Cluster, Status, Verdict, Warning};
pub use method::chat::{Chat, Decoding, Message, Origin};
pub use method::evidence::{Answer, Finish};
pub use method::gates::{Gate, Gates};
pub use method::long::reply::Reply;
pub use method::long::sentence::{Place, Sentence, Support, Unchecked};
pub use method::question::{Question, Turn};
pub use method::score::{Scores, Similarity};
pub use method::traits::{Ticket, Token};
pub use settings::Sampling;
