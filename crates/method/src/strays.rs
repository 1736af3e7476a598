//! Samples that have strayed too far from a short answer to agree with it. Two texts agree only if
//! each entails the other, so what such a sample goes on to say would not change the verdict.

use std::collections::HashSet;

/// A sample may outlast the answer by half its length, and this many tokens.
const GRACE: usize = 8;
/// By this many tokens, a sample that says the same has half of them from the answer.
const TELLING_LENGTH: usize = 20;

/// The sample and the answer are their tokens so far, without any thinking.
pub fn has_strayed(
    sample: &[u32],
    answer: &[u32],
    has_answer_ended: bool,
    question: &[u32],
) -> bool {
    // A sample that restates the question first has not yet had its say.
    let echoed = sample.iter().filter(|token| question.contains(token)).count();
    let length = sample.len() - echoed.min(question.len());
    let is_unlike = || {
        let said: HashSet<_> = answer.iter().collect();
        2 * sample.iter().filter(|token| said.contains(token)).count() < sample.len()
    };
    // An answer that is still to come, after its thinking, may yet say anything.
    let is_comparable = has_answer_ended || answer.len() >= sample.len();
    let runs_on = has_answer_ended && length >= answer.len() + answer.len() / 2 + GRACE;
    !answer.is_empty() && (runs_on || is_comparable && length >= TELLING_LENGTH && is_unlike())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_strays_by_running_on_or_by_saying_other_things() {
        let tokens = |range: std::ops::Range<u32>| range.collect::<Vec<_>>();
        for (sample, answer, has_ended, expected) in [
            (0..10, 0..2, true, false),
            (0..11, 0..2, true, true),
            (0..11, 0..2, false, false),
            (0..30, 0..0, true, false),
            (100..119, 0..19, false, false),
            (100..120, 0..20, false, true),
            (100..120, 0..3, false, false),
            (10..110, 0..100, false, false),
        ] {
            let found =
                has_strayed(&tokens(sample.clone()), &tokens(answer.clone()), has_ended, &[]);
            assert_eq!(found, expected, "{sample:?} beside {answer:?}");
        }
    }

    #[test]
    fn the_question_may_be_restated_once() {
        let question: Vec<u32> = (100..125).collect();
        let strays =
            |more: &[u32]| has_strayed(&[&question, more].concat(), &[0, 1], true, &question);
        assert!(!strays(&[7; 10]));
        assert!(strays(&[7; 11]) && strays(&question[..11]));
    }
}
