//! The tables of a report on checked replies.

use cleanse_method::long::sentence::DOUBTFUL;
use itertools::Itertools;

use super::{
    Section, calibration, labelled, numbered, percent, point, questions, with_interval,
    with_provenance,
};
use crate::analysis::Run;
use crate::analysis::checks::{CheckReport, CheckSummary, Figures};
use crate::analysis::review::Outcome;

pub fn checks(report: &CheckReport) -> Vec<Section> {
    let mut sections = vec![outcomes(report)];
    if report.has_labels() {
        sections.extend(against_labels(report));
    } else {
        sections.extend(numbered(
            report.runs.iter().map(|(run, _)| Vec::from_iter(questions::worst(run))).collect(),
        ));
    }
    let described = report.runs.iter().map(|(Run { header, cases, .. }, _)| {
        format!("{} on {} replies of {}", header.names.nli, cases.len(), header.names.data)
    });
    let graded = if report.has_labels() {
        format!(" Graded by {}.", CheckReport::GRADER)
    } else {
        String::new()
    };
    with_provenance(sections, &format!("{}.{graded}", described.format("; ")))
}

fn outcomes(report: &CheckReport) -> Section {
    let row = |outcome: &Outcome| {
        let counts = report
            .runs
            .iter()
            .map(|(_, summary)| summary.outcomes.get(outcome).unwrap_or(&0).to_string());
        labelled(&format!("{outcome}: {}", outcome.meaning()), counts)
    };
    let found =
        report.runs.iter().flat_map(|(_, summary)| summary.outcomes.keys()).sorted().dedup();
    let header =
        ["Outcome"].into_iter().chain(report.runs.iter().map(|(run, _)| run.label.as_str()));
    Section::new("outcomes", "Replies by outcome", header, found.map(row))
}

fn against_labels(report: &CheckReport) -> Vec<Section> {
    let reliability = |(run, summary): &(Run, CheckSummary)| {
        let Some(found) = &summary.sentences.reliability else { return Vec::new() };
        vec![calibration::reliability(found, "Sentences").of_run(&run.label)]
    };
    let mut sections = vec![
        figures(report, "sentences", |summary| &summary.sentences),
        figures(report, "replies", |summary| &summary.replies),
    ];
    sections[1].notes.extend(report.runs.iter().flat_map(|(run, summary)| {
        let failed = (summary.failed > 0)
            .then(|| format!("Replies that failed, left out: {}.", summary.failed));
        let labelled = run.cases.iter().any(|case| case.correct.is_some());
        let unlabelled = (!labelled)
            .then(|| "No reply has `wrong` or `correct`; --questions lists them.".to_owned());
        let notes = failed.into_iter().chain(unlabelled).chain(summary.notes.iter().cloned());
        notes.map(|note| format!("{}: {note}", run.label))
    }));
    sections[1].notes.push(format!(
        "Balanced accuracy and F1 flag a probability under {DOUBTFUL}. In brackets, 95% intervals \
         from resampling the sources."
    ));
    sections.extend(numbered(report.runs.iter().map(reliability).collect()));
    sections
}

fn figures(report: &CheckReport, unit: &'static str, of: fn(&CheckSummary) -> &Figures) -> Section {
    let row = |(run, summary): &(Run, CheckSummary)| {
        let found = of(summary);
        let mut row = vec![run.label.clone(), found.count.to_string(), found.wrong.to_string()];
        row.push(with_interval(found.auroc, percent));
        row.extend([found.average_precision, found.balanced_accuracy, found.f1].map(point));
        row.push(percent(found.reliability.as_ref().map(|found| found.calibration_error)));
        row
    };
    let unrated = |(run, summary): &(Run, CheckSummary)| {
        let (all, wrong) = (of(summary).without_probability, of(summary).wrong_without_probability);
        format!("{}: {all} more got no probability, and {wrong} of those are wrong.", run.label)
    };
    let title = format!("Finding wrong {unit} (%), graded by {}", CheckReport::GRADER);
    let header =
        ["Run", "Count", "Wrong", "AUROC", "AUC-PR", "Balanced", "F1", "Calibration error"];
    let rows = report.runs.iter().map(row);
    Section::new(unit, &title, header, rows).noting(report.runs.iter().map(unrated))
}
