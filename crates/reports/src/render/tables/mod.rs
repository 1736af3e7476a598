//! Figures as tables of text, which the terminal, Markdown, LaTeX and HTML then only typeset.

mod calibration;
mod checks;
mod questions;
mod report;
mod section;
mod shortlist;
mod study;

use bytesize::ByteSize;
use cleanse_method::stats::bootstrap::Estimate;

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
fn numbered(mut by_run: Vec<Vec<Section>>) -> Vec<Section> {
    if by_run.len() > 1 {
        for (number, sections) in (1..).zip(&mut by_run) {
            for section in sections {
                section.name += &format!("-{number}");
            }
        }
    }
    by_run.concat()
}

fn with_provenance(sections: Vec<Section>, provenance: &str) -> Vec<Section> {
    sections.into_iter().map(|rest| Section { provenance: provenance.to_owned(), ..rest }).collect()
}

fn labelled(label: &str, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    [label.to_owned()].into_iter().chain(cells).collect()
}

pub fn percent(share: Option<f64>) -> String {
    decimals::<1>(share.map(tenths_of_percent))
}

fn signed(share: Option<f64>) -> String {
    share.map_or(MISSING.to_owned(), |share| format!("{:+.1}", tenths_of_percent(share)))
}

/// Adding zero turns −0.0 into 0.0.
fn tenths_of_percent(share: f64) -> f64 {
    (1000.0 * share).round() / 10.0 + 0.0
}

fn decimals<const N: usize>(value: Option<f64>) -> String {
    value.map_or(MISSING.to_owned(), |value| format!("{value:.N$}"))
}

fn size(bytes: Option<u64>) -> String {
    bytes.map_or(MISSING.to_owned(), |bytes| format!("{:.2}", ByteSize(bytes).display().si()))
}

/// An estimate in percent, without its interval.
fn point(estimate: Option<Estimate>) -> String {
    percent(estimate.map(|estimate| estimate.value))
}

fn with_interval(estimate: Option<Estimate>, number: fn(Option<f64>) -> String) -> String {
    match estimate {
        Some(Estimate { value, low: low @ Some(_), high }) => {
            format!("{} [{}, {}]", number(Some(value)), number(low), number(high))
        }
        other => number(other.map(|estimate| estimate.value)),
    }
}
