//! Pairs of answers that a glance tells apart. The question is most of a pair's tokens, and "Oslo"
//! contradicts "Bergen" without it.

use anyhow::Result;
use itertools::Itertools;

use crate::method::terms::{self, Term};
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// The answers alone must contradict each other with this probability.
const SURE: f32 = 0.95;

/// Asks its model with the question only where the answers alone leave a doubt.
pub struct GlanceFirst<'a>(pub &'a mut dyn EntailmentModel);

impl EntailmentModel for GlanceFirst<'_> {
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
        let glanced = pairs.iter().positions(is_worth_a_glance).collect_vec();
        let alone = glanced.iter().map(|&at| Pair::plain(pairs[at].premise, pairs[at].hypothesis));
        let mut known = vec![None; pairs.len()];
        for (&at, judged) in glanced.iter().zip(self.0.judge(&alone.collect_vec())?) {
            known[at] = (judged.contradiction >= SURE).then_some(judged);
        }
        self.0.judge_unless_known(pairs, known)
    }
}

/// Answers that share a word often agree, and in long ones the question is little of the cost.
fn is_worth_a_glance(&Pair { question, premise, hypothesis }: &Pair<'_>) -> bool {
    let asked = terms::of(question);
    let new = |text| -> Vec<Term> {
        let content = terms::content(&terms::of(text));
        content.into_iter().filter(|term| !terms::holds(&asked, term)).collect()
    };
    let (a, b) = (new(premise), new(hypothesis));
    premise.len() + hypothesis.len() < 2 * question.len()
        && !a.is_empty()
        && !b.is_empty()
        && !a.iter().any(|term| terms::holds(&b, term))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It finds that Bergen contradicts everything, and notes whether each pair had its question.
    struct Noting(Vec<(String, bool)>);

    impl EntailmentModel for Noting {
        fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
            self.0.extend(pairs.iter().map(|own| (own.premise.into(), !own.question.is_empty())));
            Ok(pairs
                .iter()
                .map(|own| Judgement::certain(!own.premise.contains("Bergen")))
                .collect())
        }
    }

    #[test]
    fn only_a_sure_contradiction_of_answers_with_no_common_word_spares_the_whole_pair() {
        let (question, mut model) = ("Which city is the capital of Norway?", Noting(Vec::new()));
        let pairs = ["Bergen", "Christiania", "Oslo or Bergen"].map(|premise| Pair {
            question,
            premise,
            hypothesis: "Oslo",
        });
        let judged = GlanceFirst(&mut model).judge(&pairs).unwrap();
        assert_eq!(judged.iter().map(|own| own.entails).collect_vec(), [false, true, false]);
        let asked = [
            ("Bergen", false),
            ("Christiania", false),
            ("Christiania", true),
            ("Oslo or Bergen", true),
        ];
        assert_eq!(model.0, asked.map(|(premise, is_whole)| (premise.to_owned(), is_whole)));
    }
}
