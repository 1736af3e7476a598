//! How far a model's vectors and probabilities lie from the reference's, on the same tokens.

use std::collections::HashSet;

use cleanse_method::stats::mean;
use serde::Serialize;

use crate::analysis::Run;
use crate::log::drift::{DriftLog, DriftRow};

#[derive(Serialize)]
pub struct Drift {
    pub questions: usize,
    /// Means over the questions, for layers 1, 2 and so on.
    pub cosine_by_layer: Option<Vec<f64>>,
    /// Means over the tokens, in nats, of this model's log-probability less the reference's.
    pub logprob_change: Option<f64>,
    pub absolute_logprob_change: Option<f64>,
}

impl Drift {
    /// Also gives the reason for whatever is missing.
    pub fn of(
        reference: &Run,
        run: &Run,
        rows: &[&DriftRow],
    ) -> (Option<Self>, Option<&'static str>) {
        if rows.is_empty() {
            return (None, Some(why_unmeasured(reference, run)));
        }
        let tokens = rows.iter().map(|row| &row.tokens);
        let changes =
            tokens.flat_map(|tokens| tokens.logprobs.iter().zip(&tokens.reference_logprobs));
        let changes = changes.map(|(&after, &before)| f64::from(after) - f64::from(before));
        let at = |layer: usize| {
            mean(rows.iter().filter_map(|r| r.cosines.as_ref()?.get(layer).copied()))
        };
        let drift = Self {
            questions: rows.len(),
            cosine_by_layer: at(0).map(|_| (0..).map_while(at).collect()),
            logprob_change: mean(changes.clone()),
            absolute_logprob_change: mean(changes.map(f64::abs)),
        };
        let reason = "the models differ in depth or width, so their vectors cannot be compared";
        let reason = drift.cosine_by_layer.is_none().then_some(reason);
        (Some(drift), reason)
    }
}

/// The rows of this run's model and questions.
pub fn rows<'a>(run: &Run, log: &'a DriftLog) -> Vec<&'a DriftRow> {
    let ids: HashSet<&str> = run.cases.iter().map(|case| case.id.as_str()).collect();
    let of_model = log.rows.iter().filter(|row| row.model.is_of(&run.header.identity.conditions));
    of_model.filter(|row| ids.contains(&*row.id)).collect()
}

fn why_unmeasured(reference: &Run, run: &Run) -> &'static str {
    let [first, second] = [reference, run].map(|run| &run.header);
    let facts = first.model_facts.as_ref().zip(second.model_facts.as_ref());
    let [a, b] = [first, second].map(|header| &header.identity.conditions);
    if (&a.model_sha256, a.cache) == (&b.model_sha256, b.cache) {
        "the weights are the reference's own, so nothing drifts"
    } else if facts.is_some_and(|(a, b)| a.vocabulary_hash != b.vocabulary_hash) {
        "the tokenizers differ, so the reference's tokens cannot be replayed"
    } else if reference.cases.iter().all(|case| case.answer.as_ref().is_none_or(String::is_empty)) {
        "the reference gave no answer to replay"
    } else {
        "no drift log has this model; `cleanse compare` writes one beside the reference's log"
    }
}
