//! The tables that list a run's questions.

use super::{MISSING, Section, decimals, numbered, provenance};
use crate::analysis::review::Outcome;
use crate::analysis::{Case, Run};

/// `--questions` lists them all.
const UNGRADED_SHOWN: usize = 20;
/// A table shows no more of a checked reply. JSON and CSV have all of it.
const MOST_COLUMNS: usize = 70;

pub fn listings(runs: &[Run], grader: &str) -> Vec<Section> {
    let listing = |run: &Run| {
        vec![questions("questions", "Questions", run, &run.least_certain_first(), grader)]
    };
    numbered(runs.iter().map(listing).collect())
}

pub fn ungraded(run: &Run, grader: &str) -> Option<Section> {
    let ungraded = run.ungraded();
    let (shown, more) = ungraded.split_at(ungraded.len().min(UNGRADED_SHOWN));
    let section = questions("ungraded", "Questions with no reference", run, shown, grader);
    let note = format!("And {} more; --questions lists all.", more.len());
    (!shown.is_empty()).then(|| section.noting((!more.is_empty()).then_some(note)))
}

pub fn worst(run: &Run) -> Option<Section> {
    let worst =
        run.worst_first().into_iter().take_while(|case| Outcome::of(case) <= Outcome::Doubtful);
    let worst: Vec<_> = worst.take(UNGRADED_SHOWN).collect();
    let section = Section {
        title: format!("The worst replies: {}", run.label),
        ..questions("worst", "", run, &worst, "")
    };
    (!worst.is_empty()).then(|| {
        section.noting(["--out review.html shows every reply with its marks, reasons and sources."])
    })
}

fn questions(kind: &'static str, title: &str, run: &Run, cases: &[&Case], grader: &str) -> Section {
    let is_graded = cases.iter().any(|case| case.correct.is_some());
    let row = |case: &&Case| {
        let answer =
            case.error.as_ref().map(|error| format!("(failed: {error})")).or(case.answer.clone());
        let grade =
            case.correct.map_or(MISSING, |is_right| if is_right { "right" } else { "wrong" });
        let confidence =
            if run.checks() { case.probability } else { case.scores.built_in.cleanse() };
        let width = if run.checks() { MOST_COLUMNS } else { usize::MAX };
        let texts = [&case.question, &answer.unwrap_or_default()]
            .map(|text| console::truncate_str(text, width, "…").into_owned());
        let start = [decimals::<2>(confidence), case.id.clone()].into_iter();
        start.chain(texts).chain(is_graded.then(|| grade.to_owned())).collect()
    };
    let title = format!("{title}, least certain first: {}", run.label);
    let header = [if run.checks() { "Probability" } else { "Cleanse" }, "Id", "Question", "Answer"];
    let header = header.into_iter().chain(is_graded.then_some("Grade"));
    let section = Section::new(kind, &title, header, cases.iter().map(row));
    Section { numeric: 0..1, provenance: provenance([run], grader), ..section }
}
