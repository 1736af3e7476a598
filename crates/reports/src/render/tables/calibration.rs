//! The tables of a calibration: as it is fitted, and on the questions of a report.

use cleanse_method::stats::budget::{CONFIDENCE, fewest_accepted};
use cleanse_method::stats::reliability::{Bin, Reliability};
use itertools::Itertools;

use super::{Best, Section, decimals, percent, with_interval, with_provenance};
use crate::analysis::ProbabilitySummary;
use crate::analysis::calibrate::{FOLDS, Fitting, Promise, Quality};

/// A sketch takes this many characters from a share of 0 to one of 1.
const SCALE: usize = 26;

pub fn fitting(fitting: &Fitting) -> Vec<Section> {
    let row = |title: &str, quality: &Quality| {
        let found = quality.reliability.as_ref();
        vec![
            title.to_owned(),
            with_interval(quality.auroc, percent),
            decimals::<3>(found.map(|found| found.brier)),
            percent(found.map(|found| found.calibration_error)),
        ]
    };
    let auroc = |quality: &Quality| quality.auroc.map_or(0.0, |estimate| estimate.value);
    let best_first = fitting.scores.iter().sorted_by(|a, b| auroc(b.1).total_cmp(&auroc(a.1)));
    let mut rows = vec![row("Combined", &fitting.cross_validated)];
    rows.extend(best_first.map(|(score, quality)| row(score.title(), quality)));
    let combined = format!("Combined: {}.", fitting.combined.iter().join(", "));
    let title = format!("Cross-validated on {} questions, in {FOLDS} folds", fitting.questions);
    let header = ["Score", "AUROC (%)", "Brier", "Calibration error (%)"];
    let fit = Section::new("fit", &title, header, rows).noting([combined]).noting(&fitting.notes);
    let mut sections = vec![fit.marking(Best::Highest, [1]).marking(Best::Lowest, [2, 3])];
    let found = fitting.cross_validated.reliability.as_ref();
    sections.extend(found.map(|found| reliability(found, "Questions")));
    sections.extend(fitting.budget.as_ref().map(promise));
    let (on, made_for) = (&fitting.calibration.fitted_on, fitting.calibration.fitted_for.as_ref());
    let model = made_for.map_or("", |scope| &scope.names.model);
    let provenance = format!("{model} on {}. Graded by {}.", on.data.join(", "), on.grader);
    with_provenance(sections, &provenance)
}

/// How a calibration fared in a run.
pub fn in_report(summary: &ProbabilitySummary) -> Section {
    reliability(&summary.reliability, "Questions").noting(summary.coverage.map(|coverage| {
        let [accepted, wrong] = [Some(coverage), summary.error].map(percent);
        format!(
            "The error budget accepts {accepted}% of the answers; wrong among those (%): {wrong}."
        )
    }))
}

/// `counted` heads the column of each bin's size.
pub(super) fn reliability(found: &Reliability, counted: &str) -> Section {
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
    let header = [counted, "Probability", "Right", "Probability |, right o, both @"];
    let section =
        Section::new("reliability", "Reliability (%)", header, found.bins.iter().map(row));
    let error = percent(Some(found.calibration_error));
    let note = format!("Brier score {:.3}; calibration error {error}%.", found.brier);
    Section { numeric: 0..3, ends_in_sketch: true, ..section.noting([note]) }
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
    let title =
        format!("Error budget of {budget}%, on {} held-out questions (%)", promise.held_out);
    let header = ["Least probability", "Coverage", "Wrong", "Upper bound"];
    let section = Section::new("budget", &title, header, [cells.map(percent).into()]);
    Section { numeric: 0..4, ..section.noting([note]) }
}
