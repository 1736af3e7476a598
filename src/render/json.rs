//! Figures and questions as JSON. `docs/formats.md` lists the fields.

use anyhow::Result;
use serde::Serialize;

use crate::analysis::calibrate::Fitting;
use crate::analysis::study::Study;
use crate::analysis::{Case, Report, Run, Summary};
use crate::evaluation::log::RunNames;

const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Document<'a, T> {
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
pub fn report(report: &Report, study: Option<&Study>) -> Result<String> {
    let runs = report
        .runs
        .iter()
        .map(|(run, summary)| (run, Figures { summary, ungraded: run.ungraded() }));
    document(&report.grader, study, runs)
}

pub fn questions(runs: &[Run], grader: &str) -> Result<String> {
    document(
        grader,
        None,
        runs.iter().map(|run| (run, Listing { cases: run.least_certain_first() })),
    )
}

pub fn fitting(fitting: &Fitting) -> Result<String> {
    #[derive(Serialize)]
    struct Fitted<'a> {
        format: u32,
        grader: &'a str,
        #[serde(flatten)]
        fitting: &'a Fitting,
    }
    let grader = &fitting.calibration.fitted_on.grader;
    Ok(serde_json::to_string(&Fitted { format: FORMAT, grader, fitting })?)
}

fn document<'a, T: Serialize>(
    grader: &'a str,
    study: Option<&'a Study>,
    runs: impl Iterator<Item = (&'a Run, T)>,
) -> Result<String> {
    let described = |(run, content): (&'a Run, T)| Described {
        label: &run.label,
        names: &run.header.names,
        seed: run.header.identity.conditions.sampling.seed,
        files: &run.files,
        content,
    };
    Ok(serde_json::to_string(&Document {
        format: FORMAT,
        grader,
        study,
        runs: runs.map(described).collect(),
    })?)
}
