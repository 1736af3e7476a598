//! A document's main plot, alone.

use anyhow::Result;

use super::{Document, plot};

pub fn render(document: &Document<'_>) -> Result<String> {
    match document {
        Document::Figures(report) => plot::sweeps(report),
        Document::Comparison(study) => plot::study::figure(study),
        Document::Checks(report)
            if let [(_, summary)] = &report.runs[..]
                && let Some(found) = &summary.sentences.reliability =>
        {
            plot::reliability(found)
        }
        Document::Fitting(fitting) if let Some(found) = &fitting.cross_validated.reliability => {
            plot::reliability(found)
        }
        _ => Err(document.has_no_form("svg")),
    }
}
