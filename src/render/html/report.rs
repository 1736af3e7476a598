//! The page of a report.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::finding::finding;
use super::{Figure, render, script_data};
use crate::analysis::checks::{CheckReport, CheckSummary};
use crate::analysis::{Curves, Report, Run, Summary};
use crate::method::score::Score;
use crate::render::plot::{self, Series};
use crate::render::tables::{self, Section};

#[derive(Serialize)]
struct RunView<'a> {
    label: &'a str,
    provenance: String,
    warnings: &'a [String],
    tables: Vec<Section>,
    plots: Vec<Figure>,
    histograms: Vec<Figure>,
}

pub fn page(report: &Report) -> Result<String> {
    let views: Vec<RunView<'_>> = report
        .runs
        .iter()
        .map(|(run, summary)| view(run, summary, &report.grader))
        .try_collect()?;
    let cases = report.runs.iter().map(|(run, _)| run.confident_mistakes_first()).collect_vec();
    let mut overview = tables::overview(report);
    overview.retain(|section| !section.is_optional);
    let values = context! {
        finding => finding(report),
        overview => Serde(overview),
        runs => Serde(&views),
        cases => script_data(&cases)?,
    };
    render("report.html", values)
}

pub fn of_checks(report: &CheckReport) -> Result<String> {
    let plot = |(run, summary): &(Run, CheckSummary)| {
        let title = format!("Reliability of the sentences' probabilities: {}", run.label);
        let svg = plot::reliability(summary.sentences.reliability.as_ref()?);
        Some(svg.map(|svg| Figure { title, svg }))
    };
    let plots: Vec<_> = report.runs.iter().filter_map(plot).try_collect()?;
    let tables = tables::checks(report).into_iter().map(Section::without_sketch).collect_vec();
    let provenance = tables[0].provenance.clone();
    render("checks.html", context! { provenance, tables => Serde(tables), plots => Serde(plots) })
}

fn view<'a>(run: &'a Run, summary: &'a Summary, grader: &str) -> Result<RunView<'a>> {
    let of_score = |score: Score| Curves::of(run, |case| score.confidence(&case.scores));
    let mut curves = Vec::from(Score::PAPER.map(|score| (Series::Score(score), of_score(score))));
    if summary.probability.is_some() {
        curves.push((Series::Probability, Curves::of(run, |case| case.probability)));
    }
    let (mut plots, mut histograms) = (Vec::new(), Vec::new());
    if curves.iter().any(|(_, curves)| !curves.roc.is_empty()) {
        plots.push(Figure { title: "ROC curves".into(), svg: plot::roc(&curves)? });
        plots.push(Figure {
            title: "Accuracy against coverage".into(),
            svg: plot::coverage(&curves)?,
        });
    }
    if summary.sweep.iter().any(|point| point.auroc.values().any(Option::is_some)) {
        plots.push(Figure {
            title: "AUROC against the ROUGE-L threshold".into(),
            svg: plot::sweep(summary)?,
        });
    }
    if let Some(found) = &summary.probability {
        let svg = plot::reliability(&found.reliability)?;
        plots.push(Figure { title: "Reliability of the probability".into(), svg });
    }
    for (series, Curves { histogram, .. }) in curves.iter().rev() {
        if let Some(histogram) = histogram {
            histograms.push(Figure {
                title: series.title().into(),
                svg: plot::histogram(*series, histogram)?,
            });
        }
    }
    Ok(RunView {
        label: &run.label,
        provenance: tables::provenance([run], grader),
        warnings: &summary.warnings,
        tables: tables::details(run, summary, grader)
            .into_iter()
            .map(Section::without_sketch)
            .collect(),
        plots,
        histograms,
    })
}
