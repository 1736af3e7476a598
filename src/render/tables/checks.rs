//! The tables of a report on checked replies.

use itertools::Itertools;

use super::{Section, calibration, numbered, percent, texts, with_interval};
use crate::analysis::Run;
use crate::analysis::checks::{CheckReport, CheckSummary, Figures};
use crate::method::long::sentence::DOUBTFUL;

pub fn checks(report: &CheckReport) -> Vec<Section> {
    let reliability = |(run, summary): &(Run, CheckSummary)| {
        let section = summary.sentences.reliability.iter().map(calibration::reliability);
        section
            .map(|mut own| {
                "Sentences".clone_into(&mut own.header[0]);
                Section { title: format!("{}: {}", own.title, run.label), ..own }
            })
            .collect()
    };
    let mut sections = vec![
        figures(report, "sentences", "sentences", |summary| &summary.sentences),
        figures(report, "replies", "replies", |summary| &summary.replies),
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
    let describe = |(run, _): &(Run, _)| {
        format!(
            "{} on {} replies of {}",
            run.header.names.nli,
            run.cases.len(),
            run.header.names.data
        )
    };
    let provenance = format!(
        "{}. Graded by {}.",
        report.runs.iter().map(describe).join("; "),
        CheckReport::GRADER
    );
    sections.iter_mut().for_each(|section| section.provenance.clone_from(&provenance));
    sections
}

fn figures(
    report: &CheckReport,
    kind: &'static str,
    unit: &str,
    of: fn(&CheckSummary) -> &Figures,
) -> Section {
    let row = |(run, summary): &(Run, CheckSummary)| {
        let found = of(summary);
        let mut row = vec![run.label.clone(), found.count.to_string(), found.wrong.to_string()];
        row.push(with_interval(found.auroc, percent));
        let shares = [found.average_precision, found.balanced_accuracy, found.f1];
        row.extend(shares.map(|estimate| percent(estimate.map(|own| own.value))));
        row.push(percent(found.reliability.as_ref().map(|own| own.calibration_error)));
        row
    };
    let unrated = |(run, summary): &(Run, CheckSummary)| {
        let Figures { without_probability: all, wrong_without_probability: wrong, .. } =
            of(summary);
        format!("{}: {all} more got no probability, and {wrong} of those are wrong.", run.label)
    };
    Section {
        title: format!("Finding wrong {unit} (%), graded by {}", CheckReport::GRADER),
        header: texts([
            "Run",
            "Count",
            "Wrong",
            "AUROC",
            "AUC-PR",
            "Balanced",
            "F1",
            "Calibration error",
        ]),
        rows: report.runs.iter().map(row).collect(),
        numeric: 1..8,
        notes: report.runs.iter().map(unrated).collect(),
        ..Section::of(kind)
    }
}
