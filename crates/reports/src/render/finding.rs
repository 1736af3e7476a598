//! The sentences that open a report, and give its answer in words.

use std::cmp::Ordering;

use cleanse_method::score::Score;
use cleanse_method::stats::bootstrap::Estimate;
use itertools::Itertools;

use crate::analysis::checks::CheckReport;
use crate::analysis::review::Outcome;
use crate::analysis::{Report, Run, Summary};

const RANKS: &str = "ranks a right answer above a wrong one";
const CHANCE: &str = "where a coin toss gives 50%";

pub fn finding(report: &Report) -> String {
    let graded = report.runs.iter().filter(|(_, summary)| summary.graded > 0).collect_vec();
    let [accuracy, detection] = match graded[..] {
        [] => [
            "No answer could be graded, so this report cannot say how often the model is right"
                .into(),
            "That takes questions with reference answers, or your own labels".into(),
        ],
        [(run, summary)] => [accuracy(run, summary), detection(summary)],
        _ => [accuracies(&graded), detections(&graded)],
    };
    let rivalry = match graded[..] {
        [(_, summary)] => rivalry(summary),
        _ => None,
    };
    [accuracy, detection].into_iter().chain(rivalry).map(|sentence| sentence + ".").join(" ")
}

pub fn of_checks(report: &CheckReport) -> String {
    let count = |of: &[Outcome]| -> usize {
        report
            .runs
            .iter()
            .flat_map(|(_, summary)| of.iter().filter_map(|outcome| summary.outcomes.get(outcome)))
            .sum()
    };
    let all: usize = report.runs.iter().map(|(run, _)| run.cases.len()).sum();
    let others = [
        (count(&[Outcome::Contradicted]), "contradicted by a source"),
        (count(&[Outcome::Declines]), "declining to answer"),
        (count(&[Outcome::Unchecked, Outcome::Failed]), "not fully checked"),
    ];
    let others = others
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .join("; ");
    let doubtful = count(&[Outcome::Contradicted, Outcome::Doubtful]);
    let first = format!(
        "{doubtful} of {all} {} a claim in doubt",
        match (doubtful, all) {
            (_, 1) => "reply has",
            (1, _) => "replies has",
            _ => "replies have",
        }
    );
    if others.is_empty() { first + "." } else { format!("{first}. Replies {others}.") }
}

/// Whether the Cleanse score beats the paper's other scores and the probability.
fn rivalry(summary: &Summary) -> Option<String> {
    let scores = Score::PAPER.iter().map(|&score| (score.title(), summary.of_score(score)));
    let all = scores
        .chain(summary.probability.as_ref().map(|found| ("the probability", &found.detection)));
    let orders = all
        .filter_map(|(title, found)| Some((summary.against_cleanse(found)?, title)))
        .into_group_map();
    let claims = [
        (Ordering::Less, "beats"),
        (Ordering::Greater, "is beaten by"),
        (Ordering::Equal, "cannot be told from"),
    ];
    let claims = claims
        .iter()
        .filter_map(|(order, verb)| Some(format!("{verb} {}", listed(orders.get(order)?))))
        .join("; it ");
    (!claims.is_empty() && !summary.has_few_passages())
        .then(|| format!("On these questions the Cleanse score {claims}"))
}

fn listed(names: &[&str]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

fn accuracy(run: &Run, summary: &Summary) -> String {
    let (names, graded) = (&run.header.names, summary.graded);
    let right = run.cases.iter().filter(|case| case.correct == Some(true)).count();
    format!(
        "{} was right on {right} of {graded} graded question{} from {} ({})",
        names.model,
        if graded == 1 { "" } else { "s" },
        names.data,
        percent(right as f64 / graded as f64)
    )
}

fn detection(summary: &Summary) -> String {
    let probability = summary.probability.as_ref().and_then(|found| found.detection.metrics.auroc);
    let (main, claim) = match (probability, cleanse(summary)) {
        (Some(main), Some(other)) => {
            let [share, other] = [main, other].map(|estimate| percent(estimate.value));
            let claim = format!("Its probability {RANKS} {share} of the time");
            (main, format!("{claim} and the Cleanse score {other}"))
        }
        (None, Some(main)) => {
            (main, format!("The Cleanse score {RANKS} {} of the time", percent(main.value)))
        }
        (_, None) => return undefined(),
    };
    let doubt = match main.low.zip(main.high) {
        _ if summary.has_few_passages() => ", but so few questions prove little",
        Some((low, high)) if low <= 0.5 && 0.5 <= high => ", so this may be chance",
        _ => "",
    };
    format!("{claim}, {CHANCE}{doubt}")
}

fn accuracies(runs: &[&(Run, Summary)]) -> String {
    let shares = extremes(runs, |summary| summary.accuracy).unwrap_or_default();
    format!("In {} runs, the share of right answers is {shares}", runs.len())
}

fn detections(runs: &[&(Run, Summary)]) -> String {
    let shares = extremes(runs, |summary| Some(cleanse(summary)?.value));
    shares.map_or_else(undefined, |shares| {
        format!("The chance that the Cleanse score {RANKS} is {shares}, {CHANCE}")
    })
}

/// Names the lowest and the highest run, among those that have the figure.
fn extremes(runs: &[&(Run, Summary)], figure: impl Fn(&Summary) -> Option<f64>) -> Option<String> {
    let figures = runs.iter().filter_map(|(run, summary)| Some((figure(summary)?, &run.label)));
    let (lowest, highest) = figures.clone().minmax_by(|a, b| a.0.total_cmp(&b.0)).into_option()?;
    let [low, high] = [lowest.0, highest.0].map(percent);
    if low != high {
        return Some(format!("between {low} ({}) and {high} ({})", lowest.1, highest.1));
    }
    let is_in_each = figures.count() == runs.len();
    Some(if is_in_each { format!("{low} in each") } else { format!("{low} ({})", lowest.1) })
}

fn cleanse(summary: &Summary) -> Option<Estimate> {
    summary.of_score(Score::Cleanse).metrics.auroc
}

fn undefined() -> String {
    "It takes both right and wrong answers to show whether a score tells them apart".to_owned()
}

fn percent(share: f64) -> String {
    format!("{}%", (100.0 * share).round())
}
