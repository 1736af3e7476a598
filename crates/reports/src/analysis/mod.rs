//! From run logs to figures, with no model loaded.

mod added;
pub mod calibrate;
pub mod checks;
mod cost;
mod curves;
mod detection;
mod labels;
mod loading;
mod metrics;
mod placement;
pub mod review;
mod runs;
pub mod study;

use cleanse_method::grade::Grader;

pub use added::AddedScores;
pub use cost::Cost;
pub use curves::{Curves, Histogram};
pub use detection::{Metrics, ProbabilitySummary, ScoreSummary};
pub use loading::{Loader, load};
pub use metrics::Summary;
pub use runs::{Case, Run};

/// Runs side by side, graded alike.
pub struct Report {
    /// What counts as right, in words.
    pub grader: String,
    pub runs: Vec<(Run, Summary)>,
}

impl Report {
    pub fn of(runs: Vec<Run>, grader: &Grader) -> Self {
        let summarized = |run: Run| {
            let summary = Summary::of(&run);
            (run, summary)
        };
        Self { grader: grader.to_string(), runs: runs.into_iter().map(summarized).collect() }
    }
}
