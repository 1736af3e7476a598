//! Whether an answer means what a reference does. Rules decide the clear cases, and a formula over
//! the words and the entailment model decides the rest.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::wording::Wording;
use crate::calibration::{Situation, Subject, Table};
use crate::judge::Judge;
use crate::score::AllScores;
use crate::stats::logistic;
use crate::terms;
use crate::traits::{Judgement, Pair};

/// Of a question's references, only those closest to the answer go to the entailment model.
const WEIGHED_REFERENCES: usize = 2;

/// The entailment model takes words that merely look alike, such as "universe" and "university",
/// for near kin. So with no word in common it must be this sure, one way or the other.
const SURE_ENTAILMENT: f32 = 0.8;

/// "Time theorem" shares a word with "computation time" by chance, unless one somewhat entails the other.
const SOME_ENTAILMENT: f32 = 0.2;

/// Two names are one if they open with so many letters alike, as "Bryophyta" and "Bryophytes" do.
const COMMON_START: usize = 7;

#[derive(Serialize)]
pub struct Grade {
    pub correct: bool,
    /// Empty where the formula was not needed.
    pub weighed: Vec<Weighed>,
}

/// What the formula made of the answer beside one reference.
#[derive(Serialize)]
pub struct Weighed {
    reference: String,
    features: BTreeMap<String, f64>,
    /// The answer is right if this is above 0.
    log_odds: f64,
}

pub async fn grade(
    question: &str,
    references: &[String],
    answer: &str,
    judge: &dyn Judge,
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
    let both_ways = |reference| [pair(answer, reference), pair(reference, answer)];
    let pairs = open.iter().flat_map(|(reference, _)| both_ways(reference.as_str())).collect_vec();
    let (judged, mut weighed) = (judge.judge(&pairs).await?, Vec::new());
    for ((reference, wording), both_ways) in open.iter().zip(judged.as_chunks::<2>().0) {
        let reaches = |least| both_ways.iter().any(|one| one.probability >= least);
        let has_support = match wording.recall() {
            0.0 => reaches(SURE_ENTAILMENT) && are_kin(answer, reference, judge).await?,
            ..=0.5 if wording.swaps_a_word() => reaches(SOME_ENTAILMENT),
            _ => true,
        };
        if has_support {
            let features = wording.features().into_iter().chain(entailment_features(both_ways));
            let features = features.map(|(name, value)| (name.to_owned(), value)).collect();
            let rating = Table::built_in()
                .rate(&Situation::of(Subject::Grade), &AllScores::by_name(&features));
            let log_odds = logistic::log_odds(rating.map_err(anyhow::Error::msg)?.probability);
            weighed.push(Weighed { reference: (*reference).clone(), features, log_odds });
        }
    }
    Ok(Grade { correct: weighed.iter().any(|one| one.log_odds > 0.0), weighed })
}

/// Whether two texts with no word in common may be one thing. The entailment model finds any two
/// rare words alike, and after a long question any two short answers. So a name must open as the
/// reference does, and acronyms and other words must entail each other without the question too.
async fn are_kin(answer: &str, reference: &str, judge: &dyn Judge) -> Result<bool> {
    let is_acronym = |text: &str| !text.contains(char::is_lowercase);
    if crate::literal::is_name(answer) && !is_acronym(answer) && !is_acronym(reference) {
        let start = |term: String| Some(term.get(..COMMON_START)?.to_owned());
        let starts = |text| terms::of(text).into_iter().filter_map(start);
        return Ok(starts(answer).any(|start| starts(reference).contains(&start)));
    }
    let alone =
        judge.judge(&[Pair::plain(answer, reference), Pair::plain(reference, answer)]).await?;
    Ok(alone.iter().any(|judged| judged.probability >= SURE_ENTAILMENT))
}

fn entailment_features([forward, backward]: &[Judgement; 2]) -> [(&'static str, f64); 6] {
    [
        ("answer_entails", forward.probability.into()),
        ("answer_entails_log_odds", forward.log_odds()),
        ("answer_contradicts", forward.contradiction.into()),
        ("reference_entails", backward.probability.into()),
        ("reference_entails_log_odds", backward.log_odds()),
        ("reference_contradicts", backward.contradiction.into()),
    ]
}
