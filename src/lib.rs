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

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod cli;
mod detector;
mod evaluation;
mod server;
#[doc(hidden)]
pub mod session;

pub use cleanse_base::error::{Error, ErrorKind};
pub use cleanse_base::settings::Sampling;
pub use cleanse_method::assessment::{
    Assessment, Basis, Cluster, JudgedAgainst, Status, Verdict, Warning,
};
pub use cleanse_method::chat::{Chat, Decoding, Message, Origin};
pub use cleanse_method::evidence::{Answer, Finish};
pub use cleanse_method::gates::{Gate, Gates};
pub use cleanse_method::long::reply::Reply;
pub use cleanse_method::long::sentence::{Citation, Place, Sentence, Support, Unchecked};
pub use cleanse_method::question::{Question, Turn};
pub use cleanse_method::score::{Scores, Similarity};
pub use cleanse_method::traits::{Ticket, Token};
#[doc(hidden)]
pub use cli::{prepare, run as run_cli};
pub use detector::{Checker, Detector, DetectorBuilder, Event, Written};
