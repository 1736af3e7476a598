//! Figures as tables of text, which the terminal, Markdown, LaTeX and HTML then only typeset.

mod calibration;
mod report;
mod study;

use std::ops::Range;

use serde::Serialize;

use crate::method::stats::bootstrap::Estimate;
pub use calibration::fitting;
pub use report::{details, overview, provenance, questions, report};
pub use study::study;

const MISSING: &str = "-";

#[derive(Default, Serialize)]
pub struct Section {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The columns that are set to the right.
    pub numeric: Range<usize>,
    pub notes: Vec<String>,
    /// The runs and the grader, for a table that will stand alone.
    pub provenance: String,
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    texts.into_iter().map(str::to_owned).collect()
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(MISSING.to_owned(), |share| format!("{:.1}", tenths_of_percent(share)))
}

fn signed(share: Option<f64>) -> String {
    share.map_or(MISSING.to_owned(), |share| format!("{:+.1}", tenths_of_percent(share)))
}

/// Adding zero turns −0.0 into 0.0.
fn tenths_of_percent(share: f64) -> f64 {
    (1000.0 * share).round() / 10.0 + 0.0
}

fn hundredths(value: Option<f64>) -> String {
    value.map_or(MISSING.to_owned(), |value| format!("{value:.2}"))
}

fn with_interval(estimate: Option<Estimate>, number: fn(Option<f64>) -> String) -> String {
    match estimate {
        Some(Estimate { value, low: low @ Some(_), high }) => {
            format!("{} [{}, {}]", number(Some(value)), number(low), number(high))
        }
        other => number(other.map(|estimate| estimate.value)),
    }
}
