//! Which file to choose: a test of non-inferiority for each, and a sentence on them all.

use cleanse_method::score::Score;
use cleanse_method::stats::bootstrap::Estimate;
use cleanse_method::stats::paired::{questions_needed, questions_to_rule_out, unseen_share};
use itertools::Itertools;
use serde::Serialize;

use super::recommendation::with_size;
use super::{Change, Comparison};
use crate::analysis::metrics::FEWEST_PASSAGES;

/// An estimate beyond this only says that the difference lies at the margin.
const MOST_QUESTIONS: u64 = 100_000;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Criteria {
    pub metric: Metric,
    /// The loss in the metric that still counts as no worse.
    pub margin: f64,
    pub min_score: f64,
    pub min_probability: f64,
    /// The mean divergence up to which a file is taken, where the questions cannot tell.
    pub max_kl: f64,
    /// The budget for a file, in bytes.
    pub max_size: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Undetected,
    Accuracy,
    Auroc,
    Prr,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Finding {
    /// The whole interval of the loss lies within the margin.
    NoWorse,
    /// The whole interval lies beyond the margin.
    Worse,
    CannotTell {
        questions_needed: u64,
    },
    /// The metric has no value, as without references.
    #[default]
    Undefined,
}

#[derive(Serialize)]
pub struct Conclusion {
    pub text: String,
    /// The model with the smallest file that is no worse.
    pub choice: Option<String>,
}

impl Finding {
    /// What it says of a probe.
    pub fn of_a_probe(self) -> Option<&'static str> {
        match self {
            Self::NoWorse => Some("holds"),
            Self::Worse => Some("is worse"),
            Self::CannotTell { .. } => Some("cannot tell"),
            Self::Undefined => None,
        }
    }
}

impl Metric {
    pub fn title(self) -> &'static str {
        match self {
            Self::Undetected => "undetected errors",
            Self::Accuracy => "accuracy",
            Self::Auroc => "Cleanse's AUROC",
            Self::Prr => "Cleanse's PRR",
        }
    }

    pub fn change(self, comparison: &Comparison) -> Change {
        match self {
            Self::Undetected => comparison.undetected_errors,
            Self::Accuracy => comparison.accuracy,
            Self::Auroc => comparison.scores[&Score::Cleanse.into()].auroc,
            Self::Prr => comparison.scores[&Score::Cleanse.into()].prr,
        }
    }
}

impl Criteria {
    pub(super) fn judge(self, comparison: &Comparison) -> Finding {
        let difference = self.metric.change(comparison).difference;
        difference.map_or(Finding::Undefined, |difference| {
            self.judge_difference(difference, comparison.paired, comparison.passages)
        })
    }

    pub(super) fn judge_difference(
        self,
        difference: Estimate,
        questions: usize,
        passages: usize,
    ) -> Finding {
        let sign = if self.metric == Metric::Undetected { 1.0 } else { -1.0 };
        let loss = sign * difference.value;
        // The end of the interval that lies towards the margin.
        let is_within = loss <= self.margin;
        let end = if is_within == (sign > 0.0) { difference.high } else { difference.low };
        let reach = end.map_or(0.0, |end| (end - difference.value).abs());
        let distance = (self.margin - loss).abs();
        // Resamples of a few questions that all agree have no width, which proves nothing.
        if reach.max(unseen_share(questions)) < distance && passages >= FEWEST_PASSAGES {
            return if is_within { Finding::NoWorse } else { Finding::Worse };
        }
        let needs = [
            questions_needed(questions, reach, distance),
            questions_to_rule_out(distance),
            (questions * FEWEST_PASSAGES) as f64 / passages as f64,
        ];
        let needed = needs.into_iter().fold(questions as f64 + 1.0, f64::max);
        Finding::CannotTell { questions_needed: rounded_up(needed) }
    }
}

/// Rounds up to two significant figures.
fn rounded_up(count: f64) -> u64 {
    let count = (count.ceil() as u64).clamp(1, MOST_QUESTIONS);
    count.next_multiple_of(10_u64.pow(count.ilog10().saturating_sub(1)))
}

impl Conclusion {
    pub(super) fn of(reference: &Comparison, others: &[Comparison], criteria: Criteria) -> Self {
        let bytes = |comparison: &&Comparison| comparison.cost.file_bytes.unwrap_or(u64::MAX);
        let by_size = others.iter().sorted_by_key(bytes).collect_vec();
        let chosen = by_size.iter().position(|other| other.finding == Finding::NoWorse);
        let (choice, smaller) =
            (chosen.map(|at| by_size[at]), &by_size[..chosen.unwrap_or(others.len())]);
        let standard = format!(
            "{} in {}, with a margin of {} points",
            reference.label,
            criteria.metric.title(),
            (1e4 * criteria.margin).round() / 100.0
        );
        let open = smaller.iter().filter_map(|other| match other.finding {
            Finding::CannotTell { questions_needed } => Some((questions_needed, *other)),
            _ => None,
        });
        let nearest = open.min_by_key(|(needed, _)| *needed);
        let worse = smaller.iter().rev().filter(|other| other.finding == Finding::Worse);
        let worse = worse.map(|other| &other.label).collect_vec();
        let mut sentences = Vec::new();
        if let Some(choice) = choice {
            let is_smallest =
                choice.cost.file_bytes.is_some() && bytes(&choice) <= bytes(&reference);
            let claim = if is_smallest { "is the smallest file that is" } else { "is" };
            let file = with_size(&choice.label, choice.cost.file_bytes);
            let claim = format!("{file} {claim} no worse than {standard}");
            sentences.push(match accuracy_caution(choice, &by_size, criteria) {
                Some((points, advice)) => format!(
                    "{} is {points:.1} points more accurate than {}. Even so, {claim}; {advice}.",
                    reference.label, choice.label
                ),
                None => format!("{claim}."),
            });
        }
        // Only the first sentence spells the standard out.
        let than = |said: &[String]| {
            if said.is_empty() { format!(" than {standard}") } else { String::new() }
        };
        if let Some((needed, other)) = nearest {
            let about = if needed < MOST_QUESTIONS { "about" } else { "perhaps not even" };
            sentences.push(format!(
                "{} question{} cannot tell whether {} is no worse{}; {about} {needed} would.",
                other.paired,
                if other.paired == 1 { "" } else { "s" },
                other.label,
                than(&sentences)
            ));
        }
        if let Some((last, rest)) = worse.split_last() {
            let subject = match rest {
                [] => format!("{last} is"),
                _ => format!("{} and {last} are", rest.iter().join(", ")),
            };
            sentences.push(format!("{subject} worse{}.", than(&sentences)));
        }
        if sentences.is_empty() {
            sentences.push(format!(
                "Nothing can be concluded about {}: that needs questions with references, and for \
                 AUROC and PRR both right and wrong answers.",
                criteria.metric.title()
            ));
        }
        Self { text: sentences.join(" "), choice: choice.map(|choice| choice.model.clone()) }
    }
}

/// A model that is unsure of everything has no undetected errors, and is no use. Gives the points
/// that it loses, and what to do.
fn accuracy_caution(
    choice: &Comparison,
    by_size: &[&Comparison],
    criteria: Criteria,
) -> Option<(f64, String)> {
    let difference = choice.accuracy.difference?;
    let by_accuracy = Criteria { metric: Metric::Accuracy, ..criteria };
    let holds_in_both = |other: &&&Comparison| {
        other.finding == Finding::NoWorse && by_accuracy.judge(other) == Finding::NoWorse
    };
    (difference.high? < 0.0).then(|| {
        let advice = match by_size.iter().find(holds_in_both) {
            Some(other) if other.label == choice.label => {
                "its loss in accuracy is within the margin".to_owned()
            }
            Some(other) => format!("{} is the smallest that is no worse in both", other.label),
            None => "--metric accuracy judges by accuracy".to_owned(),
        };
        (-100.0 * difference.value, advice)
    })
}
