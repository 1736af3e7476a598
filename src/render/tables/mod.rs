//! Figures as tables of text, which the terminal, Markdown, LaTeX and HTML then only typeset.

mod calibration;
mod checks;

mod questions;
mod report;
mod section;
mod shortlist;
mod study;

use crate::method::stats::bootstrap::Estimate;
pub use calibration::fitting;
pub use checks::checks;

pub use questions::listings;
pub use report::{details, overview, provenance, report};
use section::Best;
pub use section::{BETWEEN_FIGURES, Section};
pub use shortlist::{files, shortlist};
pub use study::study;

const MISSING: &str = "-";

/// Among several runs, a run's tables carry its number in their names.
fn numbered(by_run: Vec<Vec<Section>>) -> Vec<Section> {
    let (are_several, mut all) = (by_run.len() > 1, Vec::new());
    for (number, sections) in (1..).zip(by_run) {
        for mut section in sections {
            if are_several {
                section.name = format!("{}-{number}", section.name);
            }
            all.push(section);
        }
    }
    all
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
