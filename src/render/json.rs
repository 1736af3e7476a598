//! Figures and questions as JSON. `docs/formats.md` lists the fields.

use anyhow::Result;
use serde::Serialize;

use super::{Document, Format};
use crate::analysis::calibrate::Fitting;
use crate::analysis::checks::CheckReport;
use crate::analysis::study::{Shortlist, Study};
use crate::analysis::{Case, Report, Run, Summary};
use crate::evaluation::log::RunNames;
use crate::json_text;

const FORMAT: u32 = 1;

pub struct Json;

impl Format for Json {
    fn render(&self, document: &Document<'_>) -> Result<String> {
        match document {
            Document::Figures(figures) => report(figures, None),
            Document::Checks(checks) => {
                let runs = checks.runs.iter().map(|(run, summary)| (run, summary));
                described(CheckReport::GRADER, None, runs)
            }
            Document::Comparison(study) => report(&study.report, Some(study)),
            Document::Shortlist(list) | Document::Brief(list) => shortlist(list),
            Document::Questions { runs, grader } => questions(runs, grader),
            Document::Fitting(found) => fitting(found),
            Document::Picked(_) => Err(document.has_no_form("json")),
        }
    }
}

#[derive(Serialize)]
struct Runs<'a, T> {
    format: u32,
    grader: &'a str,
    #[serde(flatten)]
    study: Option<&'a Study>,
    runs: Vec<Described<'a, T>>,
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
    let runs = report
        .runs
        .iter()
        .map(|(run, summary)| (run, Figures { summary, ungraded: run.ungraded() }));
    described(&report.grader, study, runs)
}

/// It has the shape of a study's, without what only questions give.
fn shortlist(Shortlist { recommendation, criteria, files, .. }: &Shortlist) -> Result<String> {
    Ok(json_text::line(&serde_json::json!({
        "format": FORMAT, "grader": null, "recommendation": recommendation,
        "conclusion": {"text": "No question was asked.", "choice": null}, "criteria": criteria,
        "reference": files[0], "comparisons": files[1..], "noise_floor": null, "runs": [],
    }))?)
}

fn questions(runs: &[Run], grader: &str) -> Result<String> {
    described(
        grader,
        None,
        runs.iter().map(|run| (run, Listing { cases: run.least_certain_first() })),
    )
}

fn fitting(fitting: &Fitting) -> Result<String> {
    #[derive(Serialize)]
    struct Fitted<'a> {
        format: u32,
        grader: &'a str,
        #[serde(flatten)]
        fitting: &'a Fitting,
    }
    let grader = &fitting.calibration.fitted_on.grader;
    Ok(json_text::line(&Fitted { format: FORMAT, grader, fitting })?)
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
    Ok(json_text::line(&Runs {
        format: FORMAT,
        grader,
        study,
        runs: runs.map(describe).collect(),
    })?)
}
