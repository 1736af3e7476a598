//! Judgements that another run has already paid for.

use std::collections::HashMap;

use anyhow::Result;

use crate::digest;
use crate::method::evidence::Evidence;
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// They must all come from one entailment model. They serve clustering only, since a log does not
/// keep the probability of contradiction.
#[derive(Default)]
pub struct KnownJudgements(HashMap<[u8; 32], Judgement>);

/// Asks its model only for the pairs that are not known.
pub struct Remembering<'a> {
    pub known: &'a KnownJudgements,
    pub model: &'a mut dyn EntailmentModel,
}

impl KnownJudgements {
    pub fn learn(&mut self, question: &str, evidence: &Evidence) {
        let text = |index: usize| Some(evidence.answers().nth(index)?.text());
        for found in &evidence.measurements.entailments {
            if let Some((premise, hypothesis)) = text(found.premise).zip(text(found.hypothesis)) {
                let judgement = Judgement {
                    probability: found.probability,
                    contradiction: f32::NAN,
                    entails: found.entails,
                };
                self.0.insert(key(&Pair { question, premise, hypothesis }), judgement);
            }
        }
    }
}

impl EntailmentModel for Remembering<'_> {
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
        let known = pairs.iter().map(|pair| self.known.0.get(&key(pair)).copied());
        self.model.judge_unless_known(pairs, known.collect())
    }
}

fn key(pair: &Pair<'_>) -> [u8; 32] {
    digest::of_parts([pair.question, pair.premise, pair.hypothesis])
}
