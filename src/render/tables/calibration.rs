//! The tables of a calibration: as it is fitted, and on the questions of a report.

use itertools::Itertools;

use super::{Best, MISSING, Section, percent, texts, with_interval};
use crate::analysis::ProbabilitySummary;
use crate::analysis::calibrate::{FOLDS, Fitting, Promise, Quality};
use crate::method::stats::budget::{CONFIDENCE, fewest_accepted};
use crate::method::stats::reliability::{Bin, Reliability};

/// A sketch takes this many characters from a share of 0 to one of 1.
const SCALE: usize = 26;

pub fn fitting(fitting: &Fitting) -> Vec<Section> {
    let row = |title: &str, quality: &Quality| {
        let found = quality.reliability.as_ref();
        vec![
            title.to_owned(),
            with_interval(quality.auroc, percent),
            found.map_or(MISSING.to_owned(), |found| format!("{:.3}", found.brier)),
            percent(found.map(|found| found.calibration_error)),
        ]
    };
    let auroc = |quality: &Quality| quality.auroc.map_or(0.0, |estimate| estimate.value);
    let best_first = fitting.scores.iter().sorted_by(|a, b| auroc(b.1).total_cmp(&auroc(a.1)));
    let mut rows = vec![row("Combined", &fitting.cross_validated)];
    rows.extend(best_first.map(|(score, quality)| row(score.title(), quality)));
    let combined = format!("Combined: {}.", fitting.combined.iter().join(", "));
    let mut sections = vec![
        Section {
            title: format!("Cross-validated on {} questions, in {FOLDS} folds", fitting.questions),
            header: texts(["Score", "AUROC (%)", "Brier", "Calibration error (%)"]),
            rows,
            numeric: 1..4,
            notes: [combined].into_iter().chain(fitting.notes.iter().cloned()).collect(),
            ..Section::of("fit")
        }
        .marking(Best::Highest, [1])
        .marking(Best::Lowest, [2, 3]),
    ];
    sections.extend(fitting.cross_validated.reliability.as_ref().map(reliability));
    sections.extend(fitting.budget.as_ref().map(promise));
    let (on, made_for) = (&fitting.calibration.fitted_on, &fitting.calibration.fitted_for);
    let provenance =
        format!("{} on {}. Graded by {}.", made_for.names.model, on.data.join(", "), on.grader);
    sections.iter_mut().for_each(|section| section.provenance.clone_from(&provenance));
    sections
}

/// How a calibration fared in a run.
pub fn in_report(summary: &ProbabilitySummary, label: &str) -> Section {
    let mut section = reliability(&summary.reliability);
    section.title = format!("{}: {label}", section.title);
    section.notes.extend(summary.coverage.map(|coverage| {
        format!(
            "The error budget accepts {}% of the answers; wrong among those (%): {}.",
            percent(Some(coverage)),
            percent(summary.error)
        )
    }));
    section
}

pub(super) fn reliability(found: &Reliability) -> Section {
    let row = |bin: &Bin| {
        let [said, right] = [bin.probability, bin.accuracy];
        let place = |share: f64| (share * (SCALE - 1) as f64).round() as usize;
        let mark = |column: usize| match (column == place(said), column == place(right)) {
            (true, true) => '@',
            (true, false) => '|',
            (false, true) => 'o',
            (false, false) => '.',
        };
        let plot = (0..SCALE).map(mark).collect();
        vec![bin.questions.to_string(), percent(Some(said)), percent(Some(right)), plot]
    };
    Section {
        title: "Reliability (%)".to_owned(),
        header: texts(["Questions", "Probability", "Right", "Probability |, right o, both @"]),
        rows: found.bins.iter().map(row).collect(),
        numeric: 0..3,
        notes: vec![format!(
            "Brier score {:.3}; calibration error {}%.",
            found.brier,
            percent(Some(found.calibration_error))
        )],
        ends_in_sketch: true,
        ..Section::of("reliability")
    }
}

fn promise(promise: &Promise) -> Section {
    let (budget, confidence) = (percent(Some(promise.max_error)), 100.0 * CONFIDENCE);
    let note = match promise.threshold {
        Some(_) => format!(
            "With {confidence}% confidence, at most {budget}% of the accepted answers to such \
             questions are wrong. Below the threshold, ask says \"not sure\"."
        ),
        None => format!(
            "No threshold can promise this, so ask would say \"not sure\" to everything. It takes \
             {} accepted answers even if all are right. Raise --max-error, or evaluate more questions.",
            fewest_accepted(promise.max_error)
        ),
    };
    let cells = [promise.threshold, promise.coverage, promise.error, promise.error_bound];
    Section {
        title: format!("Error budget of {budget}%, on {} held-out questions (%)", promise.held_out),
        header: texts(["Least probability", "Coverage", "Wrong", "Upper bound"]),
        rows: vec![cells.map(percent).into()],
        numeric: 0..4,
        notes: vec![note],
        ..Section::of("budget")
    }
}
