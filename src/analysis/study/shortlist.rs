//! The few figures by which a person chooses a file, whether from questions, a text or both.

use itertools::Itertools;
use serde::Serialize;

use super::conclusion::Criteria;
use super::divergence::{Divergence, Material};
use super::recommendation::{Recommendation, Standing};
use super::{Change, Comparison, pairing};
use crate::evaluation::log::text::{MeasuredModel, TextLog};
use crate::settings::CacheTypes;

pub struct Shortlist {
    pub recommendation: Recommendation,
    pub criteria: Criteria,
    /// The reference comes first.
    pub files: Vec<File>,
    /// The name of the text that was measured, if one was.
    pub text: Option<String>,
    pub graded: usize,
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
        let models =
            [&log.header.reference].into_iter().chain(log.rows.iter().map(|row| &row.model));
        let labels = pairing::short_labels(
            &models.clone().map(|own| (&*own.model, own.cache)).collect_vec(),
        );
        let divergences =
            log.rows.iter().map(|row| Divergence::of(Material::Text, row.windows.iter()));
        let file = |(at, (own, divergence)): (usize, (&MeasuredModel, _))| File {
            label: labels.as_ref().map_or_else(
                || format!("{} ({})", own.cache.after(&own.model), at + 1),
                |all| all[at].clone(),
            ),
            model: own.model.clone(),
            cache: own.cache,
            bits_per_weight: Some(own.model_facts.bits_per_weight),
            file_bytes: Some(own.model_facts.file_bytes),
            tokens_per_second: own.tokens_per_second,
            divergence,
            ..File::default()
        };
        let files =
            models.zip([None].into_iter().chain(divergences)).enumerate().map(file).collect_vec();
        let recommendation = Recommendation::of(&files, 0, criteria);
        Self { recommendation, criteria, files, text: Some(log.header.text.clone()), graded: 0 }
    }

    pub(super) fn of_runs(
        reference: &Comparison,
        others: &[Comparison],
        text: Option<String>,
        criteria: Criteria,
    ) -> Self {
        let file = |own: &Comparison| File {
            label: own.label.clone(),
            model: own.model.clone(),
            cache: own.cache,
            bits_per_weight: own.cost.bits_per_weight,
            file_bytes: own.cost.file_bytes,
            tokens_per_second: own.tokens_per_second,
            divergence: own.divergence.filter(|_| own.run > 0),
            seconds_per_question: own.cost.seconds_per_question,
            accuracy: own.accuracy,
            undetected_errors: own.undetected_errors,
            by_questions: Standing::of(own, criteria, others.len()),
        };
        let files = [reference].into_iter().chain(others).map(file).collect_vec();
        let recommendation = Recommendation::of(&files, reference.paired, criteria);
        Self { recommendation, criteria, files, text, graded: reference.paired }
    }
}
