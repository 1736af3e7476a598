//! Tells how far a local language model's answer can be trusted.
//!
//! A [`Detector`] samples several answers, groups them by meaning, and scores the share of their
//! similarity that lies inside the groups (Joo and Cho, 2025). The score measures agreement: a
//! model can be consistently wrong.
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
mod assessment;
mod backend;
mod calibration;
mod cli;
mod cluster;
mod convert;
mod dataset;
mod detector;
mod digest;
mod error;
mod evidence;
mod ggml;
mod grade;
mod kernel;
mod llm;
mod log;
mod model_facts;
mod models;
mod nli;
mod progress;
mod prompt;
mod question;
#[cfg(test)]
mod reference_files;
mod render;
mod run;
mod score;
mod settings;
mod stats;
mod text_file;
mod threads;

pub use assessment::{Assessment, Cluster, Status, Verdict, Warning};
#[doc(hidden)]
pub use cli::run as run_cli;
pub use detector::{Detector, DetectorBuilder};
pub use error::Error;
pub use evidence::{Answer, Finish};
pub use question::Question;
pub use score::{Scores, Similarity};
