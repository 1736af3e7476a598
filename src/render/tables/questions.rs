//! The tables that list a run's questions.

use super::kind::{self, Kind};
use super::{MISSING, Section, hundredths, numbered, provenance, texts};
use crate::analysis::{Case, Run};

/// `--questions` lists them all.
const UNGRADED_SHOWN: usize = 20;

pub fn listings(runs: &[Run], grader: &str) -> Vec<Section> {
    let listing = |run: &Run| {
        vec![questions(kind::QUESTIONS, "Questions", run, &run.least_certain_first(), grader)]
    };
    numbered(runs.iter().map(listing).collect())
}

pub fn ungraded(run: &Run, grader: &str) -> Option<Section> {
    let ungraded = run.ungraded();
    let (shown, more) = ungraded.split_at(ungraded.len().min(UNGRADED_SHOWN));
    let mut section = questions(kind::UNGRADED, "Questions with no reference", run, shown, grader);
    section.notes.extend(
        (!more.is_empty()).then(|| format!("And {} more; --questions lists all.", more.len())),
    );
    (!shown.is_empty()).then_some(section)
}

fn questions(kind: Kind, title: &str, run: &Run, cases: &[&Case], grader: &str) -> Section {
    let is_graded = cases.iter().any(|case| case.correct.is_some());
    let row = |case: &&Case| {
        let answer =
            case.error.as_ref().map(|error| format!("(failed: {error})")).or(case.answer.clone());
        let grade =
            case.correct.map_or(MISSING, |is_right| if is_right { "right" } else { "wrong" });
        let mut row = vec![
            hundredths(if run.checks() {
                case.probability
            } else {
                case.scores.built_in.cleanse()
            }),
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
            [if run.checks() { "Probability" } else { "Cleanse" }, "Id", "Question", "Answer"]
                .into_iter()
                .chain(is_graded.then_some("Grade")),
        ),
        rows: cases.iter().map(row).collect(),
        numeric: 0..1,
        provenance: provenance([run], grader),
        ..Section::of(kind)
    }
}
