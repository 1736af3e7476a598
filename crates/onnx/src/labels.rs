//! Which of a classifier's logits mean what.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use cleanse_method::traits::Judgement;
use itertools::Itertools;

const ENTAILING: [&str; 4] = ["entailment", "supported", "consistent", "faithful"];
/// The first of these entails itself, and not the second.
pub const TRIAL: [&str; 2] = ["The shop opens at nine.", "The shop sells no bread on the moon."];

pub struct Labels {
    pub entailment: usize,
    contradiction: Option<usize>,
    /// A checker has two labels, often with no telling names. Then the second is taken for "supported".
    pub are_guessed: bool,
}

impl Labels {
    /// transformers leaves out the names of two labels that have none.
    pub fn of(names: &BTreeMap<usize, String>) -> Result<Self> {
        let find = |wanted: &[&str]| {
            names
                .iter()
                .find(|(_, name)| wanted.contains(&&*name.to_lowercase()))
                .map(|(&index, _)| index)
        };
        let entailment = find(&ENTAILING);
        ensure!(
            entailment.is_some() || matches!(names.len(), 0 | 2),
            "no label is \"entailment\" in id2label ({})\n  choose an NLI model or a checker with two labels, or name its labels",
            names.values().join(", ")
        );
        Ok(Self {
            entailment: entailment.unwrap_or(1),
            contradiction: find(&["contradiction"]),
            are_guessed: entailment.is_none(),
        })
    }

    /// Turns the guess round if the model's judgements of [`TRIAL`] plainly go against it.
    pub fn correct_by(&mut self, same: Judgement, other: Judgement) {
        if other.probability > same.probability + 0.5 {
            self.entailment = 0;
        }
    }

    pub fn judgement(&self, logits: &[f32]) -> Result<Judgement> {
        ensure!(
            logits.iter().all(|x| x.is_finite()),
            "the entailment model's logits hold NaN or infinity"
        );
        ensure!(
            if self.are_guessed { logits.len() == 2 } else { logits.len() > self.entailment },
            "the entailment model's logits do not match the labels in its config.json"
        );
        let share =
            |logit: &f32| logits.iter().map(|other| (other - logit).exp()).sum::<f32>().recip();
        let entailment = &logits[self.entailment];
        let contradiction =
            self.contradiction.and_then(|label| logits.get(label)).map_or(0.0, share);
        let entails = logits.iter().all(|other| other <= entailment);
        Ok(Judgement { probability: share(entailment), contradiction, entails })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nameless_checker_that_calls_its_first_label_supported_is_found_out() {
        let mut labels = Labels::of(&BTreeMap::new()).unwrap();
        let [same, other] =
            [[3.0, 0.0], [0.0, 3.0]].map(|logits| labels.judgement(&logits).unwrap());
        labels.correct_by(same, other);
        assert!(labels.judgement(&[3.0, 0.0]).unwrap().entails);
    }
}
