//! The page of a report.

use anyhow::Result;
use cleanse_method::score::Score;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::finding::finding;
use super::{figure, render, script_data};
use crate::analysis::checks::CheckReport;
use crate::analysis::{Curves, Report, Run, Summary};
use crate::render::plot::{self, Series};
use crate::render::tables::{self, Section};

pub fn page(report: &Report) -> Result<String> {
    let runs = report.runs.iter().map(|(run, summary)| view(run, summary, &report.grader));
    let runs: Vec<Value> = runs.try_collect()?;
    let cases = report.runs.iter().map(|(run, _)| run.confident_mistakes_first()).collect_vec();
    let mut overview = tables::overview(report);
    overview.retain(|section| !section.is_optional);
    let (finding, cases) = (finding(report), script_data(&cases)?);
    render("report.html", context! { finding, overview => Serde(overview), runs, cases })
}

pub fn of_checks(report: &CheckReport) -> Result<String> {
    let mut plots = Vec::new();
    for (run, summary) in &report.runs {
        let Some(found) = &summary.sentences.reliability else { continue };
        let title = format!("Reliability of the sentences' probabilities: {}", run.label);
        plots.push(figure(&title, plot::reliability(found)?));
    }
    let tables = tables::checks(report).into_iter().map(Section::without_sketch).collect_vec();
    let provenance = tables[0].provenance.clone();
    render("checks.html", context! { provenance, tables => Serde(tables), plots })
}

fn view(run: &Run, summary: &Summary, grader: &str) -> Result<Value> {
    let of_score = |score: Score| Curves::of(run, |case| score.confidence(&case.scores));
    let mut curves = Vec::from(Score::PAPER.map(|score| (Series::Score(score), of_score(score))));
    if summary.probability.is_some() {
        curves.push((Series::Probability, Curves::of(run, |case| case.probability)));
    }
    let (mut plots, mut histograms) = (Vec::new(), Vec::new());
    if curves.iter().any(|(_, curves)| !curves.roc.is_empty()) {
        plots.push(figure("ROC curves", plot::roc(&curves)?));
        plots.push(figure("Accuracy against coverage", plot::coverage(&curves)?));
    }
    if summary.sweep.iter().any(|point| point.auroc.values().any(Option::is_some)) {
        plots.push(figure("AUROC against the ROUGE-L threshold", plot::sweep(summary)?));
    }
    if let Some(found) = &summary.probability {
        plots
            .push(figure("Reliability of the probability", plot::reliability(&found.reliability)?));
    }
    for (series, curves) in curves.iter().rev() {
        if let Some(histogram) = &curves.histogram {
            histograms.push(figure(series.title(), plot::histogram(*series, histogram)?));
        }
    }
    let details = tables::details(run, summary, grader).into_iter().map(Section::without_sketch);
    Ok(context! {
        label => run.label.as_str(),
        provenance => tables::provenance([run], grader),
        warnings => Serde(&summary.warnings),
        tables => Serde(details.collect_vec()),
        plots,
        histograms,
    })
}
