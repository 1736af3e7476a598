//! Grouping answers by meaning: step 3 of the method.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use crate::method::evidence::{Entailment, Evidence};
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// Clusters the answers. With `all_pairs` it also judges the pairs that clustering has no need of.
pub fn group(
    evidence: &mut Evidence,
    question: &str,
    all_pairs: bool,
    nli: &mut dyn EntailmentModel,
) -> Result<()> {
    assign(evidence, question, nli)?;
    if all_pairs {
        judge_the_rest(evidence, question, nli)?;
    }
    Ok(())
}

/// Puts each sample in the first cluster whose first member it entails and is entailed by, and
/// then finds the answer's cluster in the same way. The answer opens none of its own.
///
/// Clusters are filled one at a time. That asks for the same pairs as taking the samples one at a
/// time, but lets the model judge them in batches. Equal texts are judged as one.
fn assign(evidence: &mut Evidence, question: &str, nli: &mut dyn EntailmentModel) -> Result<()> {
    let texts: Vec<String> = evidence.answers().map(|answer| answer.text.clone()).collect();
    let mut waiting: Vec<usize> = (1..texts.len())
        .chain([0])
        .filter(|&index| !texts[index].is_empty())
        .unique_by(|&index| &texts[index])
        .collect();
    let mut asked = Vec::new();
    let mut entailed = |pairs: Vec<(usize, usize)>| -> Result<Vec<(usize, usize)>> {
        let judged = judge(&pairs, &texts, question, nli)?;
        asked.extend_from_slice(&judged);
        Ok(judged.iter().filter(|e| e.entails).map(|e| (e.premise, e.hypothesis)).collect())
    };

    let mut clusters: Vec<Vec<usize>> = Vec::new();
    while let [first, ref others @ ..] = waiting[..]
        && first != 0
    {
        let one_way = entailed(others.iter().map(|&other| (other, first)).collect())?;
        let both_ways = entailed(one_way.into_iter().map(|(a, b)| (b, a)).collect())?;
        let members = both_ways.into_iter().map(|(_, other)| other).chain([first]).collect_vec();
        waiting.retain(|index| !members.contains(index));
        clusters.push(members);
    }

    for answer in evidence.answers_mut() {
        let holds_it = |members: &Vec<usize>| members.iter().any(|&i| texts[i] == answer.text);
        answer.cluster = clusters.iter().position(holds_it);
    }
    evidence.measurements.entailments = asked;
    Ok(())
}

/// Judges the pairs of samples that clustering did not ask for, in both directions.
fn judge_the_rest(
    evidence: &mut Evidence,
    question: &str,
    nli: &mut dyn EntailmentModel,
) -> Result<()> {
    let texts: Vec<String> = evidence.answers().map(|answer| answer.text.clone()).collect();
    let distinct = (1..texts.len()).filter(|&i| !texts[i].is_empty()).unique_by(|&i| &texts[i]);
    let known = &mut evidence.measurements.entailments;
    let asked: HashSet<_> = known.iter().map(|pair| (pair.premise, pair.hypothesis)).collect();
    let pairs = distinct.clone().cartesian_product(distinct);
    let rest = pairs.filter(|&(a, b)| a != b && !asked.contains(&(a, b))).collect_vec();
    known.extend(judge(&rest, &texts, question, nli)?);
    evidence.measurements.all_pairs = true;
    Ok(())
}

fn judge(
    pairs: &[(usize, usize)],
    texts: &[String],
    question: &str,
    nli: &mut dyn EntailmentModel,
) -> Result<Vec<Entailment>> {
    let as_texts =
        |&(a, b): &(usize, usize)| Pair { question, premise: &texts[a], hypothesis: &texts[b] };
    let judgements = nli.judge(&pairs.iter().map(as_texts).collect_vec())?;
    let record = |(&(premise, hypothesis), Judgement { probability, entails, .. })| Entailment {
        premise,
        hypothesis,
        probability,
        entails,
    };
    Ok(pairs.iter().zip(judgements).map(record).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::method::evidence::Answer;

    struct ByRule<F>(F, Vec<(String, String)>);

    impl<F: Fn(&str, &str) -> bool + Send> EntailmentModel for ByRule<F> {
        fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
            self.1.extend(pairs.iter().map(|p| (p.premise.to_owned(), p.hypothesis.to_owned())));
            let entails = pairs.iter().map(|pair| self.0(pair.premise, pair.hypothesis));
            Ok(entails
                .map(|entails| Judgement { probability: 0.5, contradiction: 0.0, entails })
                .collect())
        }
    }

    /// The clusters of the answer and the samples, and the pairs asked for.
    fn run(
        texts: &[&str],
        rule: impl Fn(&str, &str) -> bool + Send,
    ) -> (Vec<Option<usize>>, Vec<(String, String)>) {
        let mut answers = texts.iter().map(|text| Answer::made_up(text, None, &[1.0]));
        let mut evidence = Evidence::new(answers.next().unwrap(), answers.collect());
        let mut nli = ByRule(rule, Vec::new());
        assign(&mut evidence, "?", &mut nli).unwrap();
        (evidence.answers().map(Answer::cluster).collect(), nli.1)
    }

    #[test]
    fn identical_texts_need_no_judgement_and_empty_ones_join_nothing() {
        let (clusters, asked) = run(&["a", "a", "", "a"], |_, _| false);
        assert_eq!(clusters, [Some(0), Some(0), None, Some(0)]);
        assert_eq!(asked, []);
    }

    #[test]
    fn an_answer_that_agrees_with_nothing_opens_no_cluster() {
        assert_eq!(run(&["c", "a", "b"], |_, _| false).0, [None, Some(0), Some(1)]);
        assert_eq!(run(&["B", "a", "b"], str::eq_ignore_ascii_case).0, [Some(1), Some(0), Some(1)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn batches_give_the_papers_clusters_and_ask_only_its_pairs_once(
            samples in prop::collection::vec("[0-5]", 2..12),
            table: u64,
        ) {
            let entails = |a: &str, b: &str| {
                table >> ((a.as_bytes()[0] - b'0') * 6 + b.as_bytes()[0] - b'0') & 1 == 1
            };
            let mut needed = Vec::new();
            let mut ask = |a: &String, b: &String| {
                needed.push((a.clone(), b.clone()));
                entails(a, b)
            };
            let mut firsts: Vec<&String> = Vec::new();
            let mut expected = vec![None];
            for sample in &samples {
                let found = firsts.iter().position(|f| *f == sample || ask(sample, f) && ask(f, sample));
                expected.push(found.or_else(|| {
                    firsts.push(sample);
                    Some(firsts.len() - 1)
                }));
            }
            let texts = [""].into_iter().chain(samples.iter().map(String::as_str)).collect_vec();
            let (clusters, asked) = run(&texts, entails);
            prop_assert_eq!(clusters, expected);
            prop_assert_eq!(
                asked.into_iter().sorted().collect_vec(),
                needed.into_iter().sorted().dedup().collect_vec()
            );
        }
    }
}
