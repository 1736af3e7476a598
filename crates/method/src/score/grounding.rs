//! How an answer relates to its passage, by words alone. A log keeps these figures, not the passage.

use std::collections::HashSet;

use itertools::Itertools;

use crate::evidence::Grounding;
use crate::grade::rouge;
use crate::question::Question;

impl Grounding {
    /// Gives `None` without a passage or without an answer.
    pub fn of(question: &Question, answer: &str) -> Option<Self> {
        let passage = question.context.as_deref().filter(|_| !answer.is_empty())?;
        let answer = rouge::words(answer);
        let sentences = sentences(passage).map(|text| rouge::words(text).into_iter().collect());
        Some(Self {
            quoted: quoted(&answer, &rouge::words(passage)),
            relevance: relevance(&rouge::words(&question.text), &answer, &sentences.collect_vec()),
        })
    }
}

/// The longest run of the answer's words that stands in the passage, as a share of them all.
fn quoted(answer: &[String], passage: &[String]) -> f64 {
    // No passage can be expected to hold these.
    if matches!(answer, [word] if word == "yes" || word == "no") {
        return 1.0;
    }
    let (mut runs, mut longest) = (vec![0; answer.len() + 1], 0);
    for word in passage {
        for (index, said) in answer.iter().enumerate().rev() {
            runs[index + 1] = if said == word { runs[index] + 1 } else { 0 };
            longest = longest.max(runs[index + 1]);
        }
    }
    f64::from(longest) / answer.len().max(1) as f64
}

/// This is 1 if the sentence that holds the answer matches the question as well as any does, and less by
/// as much as another matches better.
fn relevance(question: &[String], answer: &[String], sentences: &[HashSet<String>]) -> f64 {
    let answer = answer.iter().unique().collect_vec();
    let rarity = |word| {
        let holders = sentences.iter().filter(|sentence| sentence.contains(word)).count();
        (word, ((sentences.len() as f64 + 1.0) / (holders as f64 + 0.5)).ln())
    };
    let asked = question.iter().unique().filter(|word| !answer.contains(word));
    let asked = asked.map(rarity).collect_vec();
    let weight = |sentence: &HashSet<String>| -> f64 {
        asked.iter().filter(|(word, _)| sentence.contains(*word)).map(|found| found.1).sum()
    };
    let best_match = |among: Vec<_>| among.into_iter().map(weight).fold(0.0, f64::max);
    let held = |sentence: &&HashSet<_>| answer.iter().filter(|&&w| sentence.contains(w)).count();
    let shortfall =
        best_match(sentences.iter().collect()) - best_match(sentences.iter().max_set_by_key(held));
    let total: f64 = asked.iter().map(|found| found.1).sum();
    if total > 0.0 { 1.0 - shortfall / total } else { 1.0 }
}

/// A full stop inside a word, as in 3.5, ends nothing.
fn sentences(passage: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    passage.split(move |letter: char| {
        let is_after_a_stop = ".!?".contains(std::mem::replace(&mut previous, letter));
        letter.is_whitespace() && is_after_a_stop || "。！？".contains(letter)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSAGE: &str = "Ada sold 3.5 tons of red apples. Bo bought pears! Then Bo slept.";

    fn of(question: &str, answer: &str) -> Grounding {
        Grounding::of(&Question::new(question).with_context(PASSAGE), answer).unwrap()
    }

    #[test]
    fn quoted_is_the_share_of_the_longest_run_in_the_passage() {
        for (answer, share) in [
            ("Red apples.", 1.0),
            ("tons of green apples", 0.5),
            ("apples red", 0.5),
            ("plums", 0.0),
            ("Yes.", 1.0),
            ("?", 0.0),
        ] {
            assert_eq!(of("What?", answer).quoted, share, "{answer}");
        }
    }

    #[test]
    fn relevance_falls_where_another_sentence_matches_the_question_better() {
        assert_eq!(of("Bo bought what?", "pears").relevance, 1.0);
        // Of three sentences, "Bo" is in two, "bought" in one and "what" in none.
        let [bo, bought, what] = [2.5_f64, 1.5, 0.5].map(|holders| (4.0 / holders).ln());
        let expected = what / (bo + bought + what);
        assert!((of("Bo bought what?", "apples").relevance - expected).abs() < 1e-12);
        assert_eq!(of("Ada sold what?", "apples").relevance, 1.0, "3.5 ends no sentence");
        assert_eq!(of("?", "apples").relevance, 1.0);
    }

    #[test]
    fn without_a_passage_there_is_nothing_to_measure() {
        assert_eq!(Grounding::of(&Question::new("Who?"), "Ada"), None);
    }
}
