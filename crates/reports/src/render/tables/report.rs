//! The tables of a report.

use std::cmp::Ordering;
use std::ops::Range;

use cleanse_base::settings::Sampling;
use cleanse_method::score::{AnyScore, Score};
use cleanse_method::stats::bootstrap::RESAMPLES;
use itertools::Itertools;

use super::{
    BETWEEN_FIGURES, Best, Section, calibration, decimals, labelled, numbered, percent, point,
    questions, signed, with_interval, with_provenance,
};
use crate::analysis::{Metrics, Report, Run, ScoreSummary, Summary};
use crate::log::RunNames;

/// The comparisons come first, then each run in detail.
pub fn report(report: &Report) -> Vec<Section> {
    let of_run = |(run, summary): &(Run, Summary)| {
        let mut sections = details(run, summary, &report.grader);
        sections.extend(questions::ungraded(run, &report.grader));
        sections
    };
    [overview(report), numbered(report.runs.iter().map(of_run).collect())].concat()
}

pub fn overview(report: &Report) -> Vec<Section> {
    let graded = report.runs.iter().filter(|(_, summary)| summary.graded > 0).count();
    let nli_varies =
        !report.runs.iter().map(|(run, _)| &run.header.identity.conditions.nli_sha256).all_equal();
    let sections = vec![
        accuracy(report),
        Section { is_optional: graded < 2, ..paper_table(report) },
        Section { is_optional: graded < 2 || !nli_varies, ..clustering_models(report) },
    ];
    with_provenance(sections, &provenance(report.runs.iter().map(|(run, _)| run), &report.grader))
}

pub fn provenance<'a>(runs: impl IntoIterator<Item = &'a Run>, grader: &str) -> String {
    let describe = |run: &Run| {
        let RunNames { model, nli, data, prompt } = &run.header.names;
        let Sampling { samples, seed, .. } = run.header.identity.conditions.sampling;
        let settings = format!("prompt {prompt}, {samples} samples, seed {seed}");
        format!("{model} with {nli} on {} questions of {data} ({settings})", run.cases.len())
    };
    format!("{}. Graded by {grader}.", runs.into_iter().map(describe).join("; "))
}

fn accuracy(report: &Report) -> Section {
    let row = |(run, summary): &(Run, Summary)| {
        let shares =
            [summary.accuracy, summary.rouge_l, summary.exact_match, summary.token_f1].map(percent);
        [run.label.clone(), summary.questions.to_string()].into_iter().chain(shares).collect()
    };
    let notes = report.runs.iter().flat_map(|(run, summary)| {
        let whose = if report.runs.len() > 1 { format!("{}: ", run.label) } else { String::new() };
        summary.notes.iter().map(move |note| format!("{whose}{note}"))
    });
    let title = format!("Accuracy (%), graded by {}", report.grader);
    let header = ["Run", "Questions", "Right", "ROUGE-L", "Exact", "Token F1"];
    let section = Section::new("accuracy", &title, header, report.runs.iter().map(row));
    section.noting(notes).marking(Best::Highest, if_data_is_shared(report, 2..6))
}

/// Runs on different data do not compete.
fn if_data_is_shared(report: &Report, columns: Range<usize>) -> Range<usize> {
    let mut data = report.runs.iter().map(|(run, _)| &run.header.identity.data_sha256);
    if data.all_equal() { columns } else { 0..0 }
}

fn paper_table(report: &Report) -> Section {
    let row = |score: AnyScore| {
        let cell = |(_, summary): &(Run, Summary)| {
            let metrics = summary.scores.get(&score).map(|found| &found.metrics);
            let figures = metrics.map_or([None; 2], |metrics| [metrics.auroc, metrics.pcc]);
            figures.map(point).join(BETWEEN_FIGURES)
        };
        labelled(score.title(), report.runs.iter().map(cell))
    };
    let added = report.runs.iter().flat_map(|(run, _)| &run.added).unique().cloned();
    let header = ["Score"].into_iter().chain(report.runs.iter().map(|(run, _)| run.label.as_str()));
    let rows = Score::PAPER.into_iter().map(AnyScore::from).chain(added).map(row);
    Section::new("paper", "AUROC / PCC (%)", header, rows)
        .marking(Best::Highest, 1..=report.runs.len())
}

fn clustering_models(report: &Report) -> Section {
    let row = |(run, summary): &(Run, Summary)| {
        let auroc = with_interval(summary.of_score(Score::Cleanse).metrics.auroc, percent);
        vec![run.label.clone(), auroc, with_interval(summary.cluster_gap_interval, decimals::<2>)]
    };
    let header = ["Run", "Cleanse AUROC (%)", "Cluster gap"];
    let note =
        "The cluster gap is the mean number of clusters on wrong answers, less that on right ones.";
    let section =
        Section::new("clustering", "Clustering models", header, report.runs.iter().map(row));
    section.noting([note]).marking(Best::Highest, if_data_is_shared(report, 1..3))
}

pub fn details(run: &Run, summary: &Summary, grader: &str) -> Vec<Section> {
    if summary.graded == 0 {
        return Vec::new();
    }
    let row = |title: &str, metrics: &Metrics, number: fn(Option<f64>) -> String| {
        labelled(title, metrics.all().map(|estimate| with_interval(estimate, number)))
    };
    let section = |kind, title, rows: Vec<_>| {
        Section::new(kind, title, ["Score", "AUROC", "PCC", "PRR"], rows)
            .marking(Best::Highest, 1..4)
    };
    let probability = summary.probability.as_ref();
    let main = Score::PAPER.map(|score| (score.title(), summary.of_score(score))).into_iter();
    let main = main.chain(probability.map(|found| ("Probability", &found.detection)));
    let main = main.chain(run.added.iter().map(|score| (score.title(), &summary.scores[score])));
    let rows = main.clone().map(|(title, found)| row(title, &found.metrics, percent));
    let differences = main.filter_map(|(title, found)| {
        Some(
            [row(title, found.minus_cleanse.as_ref()?, signed), vec![standing(summary, found)]]
                .concat(),
        )
    });
    let notes = [
        format!(
            "Right answers (%): {}. Cluster gap: {}.",
            with_interval(summary.accuracy_interval, percent),
            with_interval(summary.cluster_gap_interval, decimals::<2>)
        ),
        format!(
            "In brackets, 95% intervals from {RESAMPLES} resamples of the {} passages.",
            summary.passages
        ),
    ];
    let reading = [
        "A score is better or worse than Cleanse where the whole interval of its AUROC lies on one side of zero.",
    ];
    let mut differences =
        section("differences", "Paired difference from Cleanse (%)", differences.collect());
    differences.header.push("Beside Cleanse".to_owned());
    let mut sections = vec![
        section("detection", "Finding wrong answers (%)", rows.collect()).noting(notes),
        differences.noting(reading),
    ];
    sections.extend(probability.map(calibration::in_report));
    sections.extend(Some(further(summary)).filter(|section| !section.rows.is_empty()));
    let sections = sections.into_iter().map(|section| section.of_run(&run.label)).collect();
    with_provenance(sections, &provenance([run], grader))
}

fn standing(summary: &Summary, score: &ScoreSummary) -> String {
    match summary.against_cleanse(score) {
        Some(Ordering::Greater) => "better",
        Some(Ordering::Less) => "worse",
        _ => "cannot tell",
    }
    .to_owned()
}

fn further(summary: &Summary) -> Section {
    let row = |score: &Score| {
        let found @ ScoreSummary { metrics, minus_cleanse, .. } = summary.of_score(*score);
        Some(vec![
            score.title().to_owned(),
            with_interval(Some(metrics.auroc?), percent),
            with_interval(minus_cleanse.as_ref()?.auroc, signed),
            point(metrics.pcc),
            point(metrics.prr),
            standing(summary, found),
        ])
    };
    let header = ["Score", "AUROC", "Less Cleanse's", "PCC", "PRR", "Beside Cleanse"];
    let rows = Score::FURTHER.iter().filter_map(row);
    Section::new("further", "Further scores (%)", header, rows).marking(Best::Highest, 1..5)
}
