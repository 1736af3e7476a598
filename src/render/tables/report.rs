//! The tables of a report.

use itertools::Itertools;

use super::{MISSING, Section, calibration, hundredths, percent, signed, texts, with_interval};
use crate::analysis::{Case, Metrics, Report, Run, ScoreSummary, Summary};
use crate::method::score::Score;
use crate::method::stats::bootstrap::RESAMPLES;

/// `--questions` lists them all.
const UNGRADED_SHOWN: usize = 20;

/// The comparisons come first, then each run in detail.
pub fn report(report: &Report) -> Vec<Section> {
    let mut sections = overview(report);
    for (run, summary) in &report.runs {
        sections.extend(details(run, summary, &report.grader));
        let ungraded = run.ungraded();
        if !ungraded.is_empty() {
            let shown = &ungraded[..ungraded.len().min(UNGRADED_SHOWN)];
            let mut section = questions("Questions with no reference", run, shown, &report.grader);
            let more = ungraded.len() - shown.len();
            section
                .notes
                .extend((more > 0).then(|| format!("And {more} more; --questions lists all.")));
            sections.push(section);
        }
    }
    sections
}

pub fn overview(report: &Report) -> Vec<Section> {
    let graded = report.runs.iter().filter(|(_, summary)| summary.graded > 0).count();
    let nli_varies =
        !report.runs.iter().map(|(run, _)| &run.header.identity.conditions.nli_sha256).all_equal();
    let mut sections = vec![accuracy(report)];
    sections.extend((graded > 1).then(|| paper_table(report)));
    sections.extend((graded > 1 && nli_varies).then(|| clustering_models(report)));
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
        ..Section::default()
    }
}

fn paper_table(report: &Report) -> Section {
    let row = |score: Score| {
        let cell = |(_, summary): &(Run, Summary)| {
            let Metrics { auroc, pcc, .. } = summary.of_score(score).metrics;
            [auroc, pcc].map(|estimate| percent(estimate.map(|e| e.value))).join(" / ")
        };
        [score.title().to_owned()].into_iter().chain(report.runs.iter().map(cell)).collect()
    };
    Section {
        title: "AUROC / PCC (%)".to_owned(),
        header: ["Score".to_owned()]
            .into_iter()
            .chain(report.runs.iter().map(|(run, _)| run.label.clone()))
            .collect(),
        rows: Score::PAPER.map(row).into(),
        numeric: 1..1 + report.runs.len(),
        ..Section::default()
    }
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
        ..Section::default()
    }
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
    let section = |title: &str, rows, notes| Section {
        title: format!("{title} (%): {}", run.label),
        header: texts(["Score", "AUROC", "PCC", "PRR"]),
        rows,
        numeric: 1..4,
        notes,
        ..Section::default()
    };
    let probability = summary.probability.as_ref();
    let main = Score::PAPER.map(|score| (score.title(), summary.of_score(score))).into_iter();
    let main = main.chain(probability.map(|found| ("Probability", &found.detection)));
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
        section("Finding wrong answers", own.collect(), notes),
        section("Paired difference from Cleanse", differences.collect(), reading),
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
        ..Section::default()
    }
}

pub fn questions(title: &str, run: &Run, cases: &[&Case], grader: &str) -> Section {
    let is_graded = cases.iter().any(|case| case.correct.is_some());
    let row = |case: &&Case| {
        let answer =
            case.error.as_ref().map(|error| format!("(failed: {error})")).or(case.answer.clone());
        let grade =
            case.correct.map_or(MISSING, |is_right| if is_right { "right" } else { "wrong" });
        let mut row = vec![
            hundredths(case.scores.built_in.cleanse()),
            case.id.clone(),
            case.question.clone(),
        ];
        row.extend(
            [answer.unwrap_or_default()].into_iter().chain(is_graded.then(|| grade.to_owned())),
        );
        row
    };
    Section {
        title: format!("{title}, least certain first: {}", run.label),
        header: texts(
            ["Cleanse", "Id", "Question", "Answer"].into_iter().chain(is_graded.then_some("Grade")),
        ),
        rows: cases.iter().map(row).collect(),
        numeric: 0..1,
        notes: Vec::new(),
        provenance: provenance([run], grader),
    }
}
