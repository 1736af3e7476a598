//! Whether an answer means what a reference does. Rules decide the clear cases, and a formula over
//! the words and the entailment model decides the rest. `scripts/fit-grader` fits that formula.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::wording::Wording;
use crate::method::terms;
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// Of a question's references, only those closest to the answer go to the entailment model.
const WEIGHED_REFERENCES: usize = 2;

/// The entailment model takes words that merely look alike, such as "universe" and "university",
/// for near kin. So with no word in common it must be this sure, one way or the other.
const SURE_ENTAILMENT: f32 = 0.8;

/// "Time theorem" shares a word with "computation time" by chance, unless one somewhat entails the other.
const SOME_ENTAILMENT: f32 = 0.2;

static FORMULA: LazyLock<Formula> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../calibrations/grader.toml")).expect("the formula is valid")
});

#[derive(Deserialize)]
struct Formula {
    intercept: f64,
    weights: BTreeMap<String, f64>,
}

#[derive(Serialize)]
pub struct Grade {
    pub correct: bool,
    /// It is empty where the formula was not needed.
    pub weighed: Vec<Weighed>,
}

/// What the formula made of the answer beside one reference.
#[derive(Serialize)]
pub struct Weighed {
    reference: String,
    features: BTreeMap<&'static str, f64>,
    /// The answer is right if this is above 0.
    log_odds: f64,
}

pub fn grade(
    question: &str,
    references: &[String],
    answer: &str,
    nli: &mut dyn EntailmentModel,
) -> Result<Grade> {
    let (asked, said) = (terms::of(question), terms::of(answer));
    let mut open = Vec::new();
    for reference in references {
        let wording = Wording::new(&asked, &said, answer, reference);
        match wording.verdict() {
            Some(true) => return Ok(Grade { correct: true, weighed: Vec::new() }),
            Some(false) => {}
            None => open.push((reference, wording)),
        }
    }
    if open.iter().any(|(_, wording)| !wording.is_mere_echo()) {
        open.retain(|(_, wording)| !wording.is_mere_echo());
    }
    open.sort_by(|a, b| b.1.recall().total_cmp(&a.1.recall()));
    let has_all = open.first().is_some_and(|(_, wording)| wording.recall() == 1.0);
    open.truncate(if has_all { 1 } else { WEIGHED_REFERENCES });
    let pair = |premise, hypothesis| Pair { question, premise, hypothesis };
    let pairs =
        open.iter().flat_map(|(reference, _)| [pair(answer, reference), pair(reference, answer)]);
    let judged = nli.judge(&pairs.collect_vec())?;
    let weigh = |((reference, wording), both_ways): (&(&String, Wording<'_>), &[Judgement; 2])| {
        let features: BTreeMap<_, _> =
            wording.features().into_iter().chain(entailment_features(both_ways)).collect();
        let terms = FORMULA.weights.iter().map(|(name, weight)| weight * features[name.as_str()]);
        Weighed {
            reference: (*reference).clone(),
            log_odds: FORMULA.intercept + terms.sum::<f64>(),
            features,
        }
    };
    let has_support = |((_, wording), both_ways): &(&(&String, Wording<'_>), &[Judgement; 2])| {
        let least = match wording.recall() {
            0.0 => SURE_ENTAILMENT,
            ..=0.5 if wording.swaps_a_word() => SOME_ENTAILMENT,
            _ => 0.0,
        };
        both_ways.iter().any(|one| one.probability >= least)
    };
    let mut weighed = Vec::new();
    for found in open.iter().zip(judged.as_chunks().0).filter(has_support) {
        let (reference, wording) = found.0;
        if wording.recall() > 0.0 || are_kin(answer, reference, nli)? {
            weighed.push(weigh(found));
        }
    }
    Ok(Grade { correct: weighed.iter().any(|one| one.log_odds > 0.0), weighed })
}

/// After a long question, any two short answers are nearly the same text, and the model finds that
/// each entails the other. So two with no word in common must also hold without it.
fn are_kin(answer: &str, reference: &str, nli: &mut dyn EntailmentModel) -> Result<bool> {
    let alone = nli.judge(&[Pair::plain(answer, reference), Pair::plain(reference, answer)])?;
    Ok(alone.iter().any(|judged| judged.probability >= SURE_ENTAILMENT))
}

fn entailment_features([forward, backward]: &[Judgement; 2]) -> [(&'static str, f64); 6] {
    let log_odds = |probability: f32| {
        let probability = f64::from(probability).clamp(1e-4, 1.0 - 1e-4);
        (probability / (1.0 - probability)).ln()
    };
    [
        ("answer_entails", forward.probability.into()),
        ("answer_entails_log_odds", log_odds(forward.probability)),
        ("answer_contradicts", forward.contradiction.into()),
        ("reference_entails", backward.probability.into()),
        ("reference_entails_log_odds", log_odds(backward.probability)),
        ("reference_contradicts", backward.contradiction.into()),
    ]
}
