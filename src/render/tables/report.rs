//! The tables of a report.

use std::ops::Range;

use itertools::Itertools;

use super::{
    BETWEEN_FIGURES, Best, Section, calibration, hundredths, numbered, percent, questions, signed,
    texts, with_interval,
};
use crate::analysis::{Metrics, Report, Run, ScoreSummary, Summary};
use crate::method::score::{AnyScore, Score};
use crate::method::stats::bootstrap::RESAMPLES;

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
    let mut sections = vec![
        accuracy(report),
        Section { is_optional: graded < 2, ..paper_table(report) },
        Section { is_optional: graded < 2 || !nli_varies, ..clustering_models(report) },
    ];
    let provenance = provenance(report.runs.iter().map(|(run, _)| run), &report.grader);
    sections.iter_mut().for_each(|section| section.provenance.clone_from(&provenance));
    sections
}

pub fn provenance<'a>(runs: impl IntoIterator<Item = &'a Run>, grader: &str) -> String {
    let describe = |run: &Run| {
        let (names, sampling) = (&run.header.names, &run.header.identity.conditions.sampling);
        format!(
            "{} with {} on {} questions of {} (prompt {}, {} samples, seed {})",
            names.model,
            names.nli,
            run.cases.len(),
            names.data,
            names.prompt,
            sampling.samples,
            sampling.seed
        )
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
    Section {
        title: format!("Accuracy (%), graded by {}", report.grader),
        header: texts(["Run", "Questions", "Right", "ROUGE-L", "Exact", "Token F1"]),
        rows: report.runs.iter().map(row).collect(),
        numeric: 1..6,
        notes: notes.collect(),
        ..Section::of("accuracy")
    }
    .marking(Best::Highest, if_data_is_shared(report, 2..6))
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
            figures.map(|estimate| percent(estimate.map(|e| e.value))).join(BETWEEN_FIGURES)
        };
        [score.title().to_owned()].into_iter().chain(report.runs.iter().map(cell)).collect()
    };
    let added = report.runs.iter().flat_map(|(run, _)| &run.added).unique().cloned();
    Section {
        title: "AUROC / PCC (%)".to_owned(),
        header: ["Score".to_owned()]
            .into_iter()
            .chain(report.runs.iter().map(|(run, _)| run.label.clone()))
            .collect(),
        rows: Score::PAPER.into_iter().map(AnyScore::from).chain(added).map(row).collect(),
        numeric: 1..1 + report.runs.len(),
        ..Section::of("paper")
    }
    .marking(Best::Highest, 1..=report.runs.len())
}

fn clustering_models(report: &Report) -> Section {
    let row = |(run, summary): &(Run, Summary)| {
        let auroc = with_interval(summary.of_score(Score::Cleanse).metrics.auroc, percent);
        vec![run.label.clone(), auroc, with_interval(summary.cluster_gap_interval, hundredths)]
    };
    Section {
        title: "Clustering models".to_owned(),
        header: texts(["Run", "Cleanse AUROC (%)", "Cluster gap"]),
        rows: report.runs.iter().map(row).collect(),
        numeric: 1..3,
        notes: texts([
            "The cluster gap is the mean number of clusters on wrong answers, less that on right ones.",
        ]),
        ..Section::of("clustering")
    }
    .marking(Best::Highest, if_data_is_shared(report, 1..3))
}

pub fn details(run: &Run, summary: &Summary, grader: &str) -> Vec<Section> {
    if summary.graded == 0 {
        return Vec::new();
    }
    let row = |title: &str, metrics: &Metrics, number: fn(Option<f64>) -> String| {
        [title.to_owned()]
            .into_iter()
            .chain(metrics.all().map(|e| with_interval(e, number)))
            .collect()
    };
    let section = |kind, title: &str, rows, notes| {
        Section {
            title: format!("{title} (%): {}", run.label),
            header: texts(["Score", "AUROC", "PCC", "PRR"]),
            rows,
            numeric: 1..4,
            notes,
            ..Section::of(kind)
        }
        .marking(Best::Highest, 1..4)
    };
    let probability = summary.probability.as_ref();
    let main = Score::PAPER.map(|score| (score.title(), summary.of_score(score))).into_iter();
    let main = main.chain(probability.map(|found| ("Probability", &found.detection)));
    let main = main.chain(run.added.iter().map(|score| (score.title(), &summary.scores[score])));
    let own = main.clone().map(|(title, found)| row(title, &found.metrics, percent));
    let differences =
        main.filter_map(|(title, found)| Some(row(title, found.minus_cleanse.as_ref()?, signed)));
    let notes = vec![
        format!(
            "Right answers (%): {}. Cluster gap: {}.",
            with_interval(summary.accuracy_interval, percent),
            with_interval(summary.cluster_gap_interval, hundredths)
        ),
        format!(
            "In brackets, 95% intervals from {RESAMPLES} resamples of the {} passages.",
            summary.passages
        ),
    ];
    let reading = texts(["A score beats Cleanse where its whole interval lies above zero."]);
    let mut sections = vec![
        section("detection", "Finding wrong answers", own.collect(), notes),
        section("differences", "Paired difference from Cleanse", differences.collect(), reading),
    ];
    sections.extend(probability.map(|found| calibration::in_report(found, &run.label)));
    sections.extend(Some(further(run, summary)).filter(|section| !section.rows.is_empty()));
    sections.iter_mut().for_each(|section| section.provenance = provenance([run], grader));
    sections
}

fn further(run: &Run, summary: &Summary) -> Section {
    let row = |score: &Score| {
        let ScoreSummary { metrics, minus_cleanse, .. } = summary.of_score(*score);
        Some(vec![
            score.title().to_owned(),
            with_interval(Some(metrics.auroc?), percent),
            with_interval(minus_cleanse.as_ref()?.auroc, signed),
            percent(metrics.pcc.map(|estimate| estimate.value)),
            percent(metrics.prr.map(|estimate| estimate.value)),
        ])
    };
    Section {
        title: format!("Further scores (%): {}", run.label),
        header: texts(["Score", "AUROC", "Less Cleanse's", "PCC", "PRR"]),
        rows: Score::FURTHER.iter().filter_map(row).collect(),
        numeric: 1..5,
        ..Section::of("further")
    }
    .marking(Best::Highest, 1..5)
}
