//! Figures and questions as JSON. `docs/formats.md` lists the fields.

use anyhow::Result;
use cleanse_base::json_text;
use serde::Serialize;

use super::Document;
use crate::analysis::checks::CheckReport;
use crate::analysis::study::{Shortlist, Study};
use crate::analysis::{Case, Report, Run, Summary};
use crate::log::RunNames;

const FORMAT: u32 = 1;

pub fn render(document: &Document<'_>) -> Result<String> {
    match document {
        Document::Figures(figures) => report(figures, None),
        Document::Checks(checks) => {
            let runs = checks.runs.iter().map(|(run, summary)| (run, summary));
            described(CheckReport::GRADER, None, runs)
        }
        Document::Comparison(study) => report(&study.report, Some(study)),
        Document::Shortlist(list) | Document::Brief(list) => shortlist(list),
        Document::Questions { runs, grader } => {
            let listings =
                runs.iter().map(|run| (run, Listing { cases: run.least_certain_first() }));
            described(grader, None, listings)
        }
        Document::Fitting(fitting) => {
            write(&fitting.calibration.fitted_on.grader, fitting, None::<()>)
        }
        Document::Picked(_) => Err(document.has_no_form("json")),
    }
}

#[derive(Serialize)]
struct Whole<'a, C, R> {
    format: u32,
    grader: &'a str,
    #[serde(flatten)]
    content: C,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<R>,
}

#[derive(Serialize)]
struct Described<'a, T> {
    label: &'a str,
    #[serde(flatten)]
    names: &'a RunNames,
    seed: u32,
    files: &'a [String],
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    ungraded: Vec<&'a Case>,
}

#[derive(Serialize)]
struct Listing<'a> {
    cases: Vec<&'a Case>,
}

/// With `study`, the report is that study's.
fn report(report: &Report, study: Option<&Study>) -> Result<String> {
    let runs = report.runs.iter();
    let runs = runs.map(|(run, summary)| (run, Figures { summary, ungraded: run.ungraded() }));
    described(&report.grader, study, runs)
}

/// A shortlist has the shape of a study, without what only questions give.
fn shortlist(Shortlist { recommendation, criteria, files, .. }: &Shortlist) -> Result<String> {
    Ok(json_text::line(&serde_json::json!({
        "format": FORMAT, "grader": null, "recommendation": recommendation,
        "conclusion": {"text": "No question was asked.", "choice": null}, "criteria": criteria,
        "reference": files[0], "comparisons": files[1..], "noise_floor": null, "runs": [],
    }))?)
}

fn described<'a, T: Serialize>(
    grader: &'a str,
    study: Option<&'a Study>,
    runs: impl Iterator<Item = (&'a Run, T)>,
) -> Result<String> {
    let describe = |(run, content): (&'a Run, T)| Described {
        label: &run.label,
        names: &run.header.names,
        seed: run.header.identity.conditions.sampling.seed,
        files: &run.files,
        content,
    };
    write(grader, study, Some(runs.map(describe).collect::<Vec<_>>()))
}

fn write(grader: &str, content: impl Serialize, runs: Option<impl Serialize>) -> Result<String> {
    Ok(json_text::line(&Whole { format: FORMAT, grader, content, runs })?)
}
