//! The page of a report.

use anyhow::Result;
use cleanse_method::score::Score;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde_json::json;
use strum::VariantArray;

use super::judged::judged;
use super::{figure, render, script_data};
use crate::analysis::checks::CheckReport;
use crate::analysis::review::Outcome;
use crate::analysis::{Case, Curves, Report, Run, Summary};
use crate::render::finding::{self, finding};
use crate::render::plot::{self, Series};
use crate::render::tables::{self, Section};

pub fn page(report: &Report) -> Result<String> {
    let runs = report.runs.iter().map(|(run, summary)| view(run, summary, &report.grader));
    let runs: Vec<Value> = runs.try_collect()?;
    let cases = report.runs.iter().map(|(run, _)| run.confident_mistakes_first()).collect_vec();
    let mut overview = tables::overview(report);
    overview.retain(|section| !section.is_optional);
    let (finding, cases) = (finding(report), script_data(&cases)?);
    render(
        "report.html",
        context! { finding, overview => Serde(overview), runs, cases, grader => report.grader.as_str() },
    )
}

pub fn of_checks(report: &CheckReport) -> Result<String> {
    let mut plots = Vec::new();
    for (run, summary) in &report.runs {
        let Some(found) = &summary.sentences.reliability else { continue };
        let title = format!("Reliability of the sentences' probabilities: {}", run.label);
        plots.push(figure(&title, plot::reliability(found)?));
    }
    let tables = tables::checks(report)
        .into_iter()
        .filter(|section| section.kind != "worst")
        .map(Section::without_sketch)
        .collect_vec();
    let replies =
        |(run, _): &(Run, _)| run.worst_first().into_iter().enumerate().map(reviewed).try_collect();
    let cases: Vec<Vec<_>> = report.runs.iter().map(replies).try_collect()?;
    let values = context! {
    finding => finding::of_checks(report),
    provenance => tables[0].provenance.as_str(),
    tables => Serde(&tables),
    outcomes => Serde(Outcome::VARIANTS),
    labels => Serde(report.runs.iter().map(|(run, _)| &run.label).collect_vec()),
    cases => script_data(&cases)?,
    plots,
    };
    render("checks.html", values)
}

fn reviewed((number, case): (usize, &Case)) -> Result<serde_json::Value> {
    let rated = case
        .checked
        .as_ref()
        .map(|logged| logged.rated_as(&case.sentences, case.probability, case.probability_basis));
    let html = judged(&rated.unwrap_or_default(), &format!("reply-{number}"), false)?;
    let cited = case
        .sentences
        .iter()
        .filter_map(|sentence| sentence.citation()?.name.as_ref())
        .unique()
        .join("\n");
    Ok(
        json!({"id": case.id, "question": case.question, "answer": case.answer, "correct": case.correct, "outcome": Outcome::of(case), "cited": cited, "html": html}),
    )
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
