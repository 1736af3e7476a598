//! A document's main plot, alone.

use anyhow::Result;

use super::{Document, Format, plot};

/// Each plot has one of these on an axis.
const AXES: [&str; 4] = [
    "ROUGE-L above which an answer is right",
    "File size (GB)",
    "Cosine to ",
    "Share that is right",
];

pub struct Svg;

impl Format for Svg {
    fn render(&self, document: &Document<'_>) -> Result<String> {
        match document {
            Document::Figures(report) => plot::sweeps(report),
            Document::Comparison(study) => plot::study::figure(study),
            Document::Checks(report)
                if let [(_, summary)] = &report.runs[..]
                    && let Some(found) = &summary.sentences.reliability =>
            {
                plot::reliability(found)
            }
            Document::Fitting(fitting)
                if let Some(found) = &fitting.cross_validated.reliability =>
            {
                plot::reliability(found)
            }
            _ => Err(document.has_no_form("svg")),
        }
    }

    /// A drawing program that saves the plot again opens the file in its own way.
    fn wrote(&self, text: &str) -> bool {
        text.starts_with("<svg width=")
            && text.lines().nth(1).is_some_and(|line| line.starts_with("<rect x=\"0\" y=\"0\""))
            && text.lines().any(|line| AXES.iter().any(|axis| line.starts_with(axis)))
    }
}
