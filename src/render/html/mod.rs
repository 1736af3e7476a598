//! A report as one page that needs no network.

use anyhow::Result;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use super::plot;
use super::tables::{self, Section};
use crate::analysis::{Curves, Report, Run, Summary};
use crate::score::Score;

#[derive(Serialize)]
struct RunView<'a> {
    label: &'a str,
    provenance: String,
    warnings: &'a [String],
    tables: Vec<Section>,
    plots: Vec<Figure>,
    histograms: Vec<Figure>,
}

#[derive(Serialize)]
struct Figure {
    title: &'static str,
    svg: String,
}

pub fn page(report: &Report) -> Result<String> {
    let views: Vec<RunView<'_>> = report
        .runs
        .iter()
        .map(|(run, summary)| view(run, summary, &report.grader))
        .try_collect()?;
    let cases = report.runs.iter().map(|(run, _)| run.confident_mistakes_first()).collect_vec();
    // With no "<" in it, no text can close the script element that holds it.
    let cases = serde_json::to_string(&cases)?.replace('<', "\\u003c");
    let values = context! {
        overview => Serde(tables::overview(report)),
        runs => Serde(&views),
        cases => Value::from_safe_string(cases),
        style => Value::from_safe_string(include_str!("report.css").to_owned()),
        script => Value::from_safe_string(include_str!("questions.js").to_owned()),
    };
    // The name's ending turns escaping on.
    Ok(Environment::new().render_named_str("report.html", include_str!("report.html"), values)?)
}

fn view<'a>(run: &'a Run, summary: &'a Summary, grader: &str) -> Result<RunView<'a>> {
    let curves = Score::ALL.map(|score| Curves::of(score, run));
    let (mut plots, mut histograms) = (Vec::new(), Vec::new());
    if curves.iter().any(|curves| !curves.roc.is_empty()) {
        plots.push(Figure { title: "ROC curves", svg: plot::roc(&curves)? });
        plots.push(Figure { title: "Accuracy against coverage", svg: plot::coverage(&curves)? });
    }
    if summary.sweep.iter().any(|point| point.auroc.values().any(Option::is_some)) {
        plots.push(Figure {
            title: "AUROC against the ROUGE-L threshold",
            svg: plot::sweep(summary)?,
        });
    }
    for Curves { score, histogram, .. } in curves.iter().rev() {
        if let Some(histogram) = histogram {
            histograms
                .push(Figure { title: score.title(), svg: plot::histogram(*score, histogram)? });
        }
    }
    Ok(RunView {
        label: &run.label,
        provenance: tables::provenance([run], grader),
        warnings: &summary.warnings,
        tables: tables::details(run, summary, grader),
        plots,
        histograms,
    })
}
