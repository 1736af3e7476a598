//! The few figures by which a person chooses a file, whether from questions, a text or both.

use cleanse_base::settings::CacheTypes;
use itertools::{Itertools, izip};
use serde::Serialize;

use super::conclusion::{Criteria, Finding, Metric};
use super::divergence::{Divergence, Material};
use super::recommendation::{Recommendation, Standing};
use super::{Change, Comparison, pairing};
use crate::analysis::metrics::FEWEST_PASSAGES;
use crate::log::text::TextLog;

pub struct Shortlist {
    pub recommendation: Recommendation,
    pub criteria: Criteria,
    /// The reference comes first.
    pub files: Vec<File>,
    /// The name of the text that was measured, if one was.
    pub text: Option<String>,
    pub graded: usize,
    /// A sentence for each file: whether it is more often sure and wrong than the reference.
    pub uncertainty: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct File {
    pub label: String,
    pub model: String,
    #[serde(flatten)]
    pub cache: CacheTypes,
    pub bits_per_weight: Option<f64>,
    pub file_bytes: Option<u64>,
    pub tokens_per_second: Option<f64>,
    pub divergence: Option<Divergence>,
    #[serde(skip)]
    pub seconds_per_question: Option<f64>,
    #[serde(skip)]
    pub accuracy: Change,
    #[serde(skip)]
    pub undetected_errors: Change,
    #[serde(skip)]
    pub by_questions: Standing,
}

impl Shortlist {
    pub fn of_text(log: &TextLog, criteria: Criteria) -> Self {
        let names = log.models().map(|model| (&*model.id.model, model.id.cache)).collect_vec();
        let numbered =
            (1..).zip(&names).map(|(n, (name, cache))| format!("{} ({n})", cache.after(name)));
        let labels = pairing::short_labels(&names).unwrap_or_else(|| numbered.collect());
        let divergences =
            log.rows.iter().map(|row| Divergence::of(Material::Text, row.windows.iter()));
        let rows = izip!(labels, log.models(), [None].into_iter().chain(divergences));
        let files = rows.map(|(label, measured, divergence)| File {
            label,
            model: measured.id.model.clone(),
            cache: measured.id.cache,
            bits_per_weight: Some(measured.model_facts.bits_per_weight),
            file_bytes: Some(measured.model_facts.file_bytes),
            tokens_per_second: measured.tokens_per_second,
            divergence,
            ..File::default()
        });
        let files = files.collect_vec();
        let recommendation = Recommendation::of(&files, 0, criteria);
        Self {
            recommendation,
            criteria,
            files,
            text: Some(log.header.text.clone()),
            graded: 0,
            uncertainty: Vec::new(),
        }
    }

    pub(super) fn of_runs(
        reference: &Comparison,
        others: &[Comparison],
        text: Option<String>,
        criteria: Criteria,
    ) -> Self {
        let file = |comparison: &Comparison| File {
            label: comparison.label.clone(),
            model: comparison.model.clone(),
            cache: comparison.cache,
            bits_per_weight: comparison.cost.bits_per_weight,
            file_bytes: comparison.cost.file_bytes,
            tokens_per_second: comparison.tokens_per_second,
            divergence: comparison.divergence.filter(|_| comparison.run > 0),
            seconds_per_question: comparison.cost.seconds_per_question,
            accuracy: comparison.accuracy,
            undetected_errors: comparison.undetected_errors,
            by_questions: Standing::of(comparison, criteria, others.len()),
        };
        let files = [reference].into_iter().chain(others).map(file).collect_vec();
        let recommendation = Recommendation::of(&files, reference.paired, criteria);
        let uncertainty = others
            .iter()
            .filter_map(|other| sure_and_wrong(&reference.label, other, criteria))
            .collect();
        Self { recommendation, criteria, files, text, graded: reference.paired, uncertainty }
    }

    pub fn in_words(&self) -> Vec<String> {
        [self.recommendation.reason.clone(), self.uncertainty.join(" ")]
            .into_iter()
            .filter(|text| !text.is_empty())
            .collect()
    }
}

fn sure_and_wrong(reference: &str, other: &Comparison, criteria: Criteria) -> Option<String> {
    let Change { reference: before, value, difference } = other.undetected_errors;
    let (difference, can_tell) = (difference?, other.passages >= FEWEST_PASSAGES);
    let (label, shares) = (
        &other.label,
        format!("{:.1}% of answers against {:.1}%", 100.0 * value?, 100.0 * before?),
    );
    let how = match (Criteria { metric: Metric::Undetected, ..criteria }).judge(other) {
        _ if can_tell && difference.low > Some(0.0) => "more",
        _ if can_tell && difference.high.is_some_and(|high| high < 0.0) => "less",
        Finding::NoWorse => "no more",
        _ => {
            return Some(format!(
                "{label} is sure and wrong in {shares}, which chance could explain."
            ));
        }
    };
    Some(format!("{label} is {how} often sure and wrong than {reference}: {shares}."))
}
