//! Grouping answers by meaning: step 3 of the method.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;

use crate::evidence::{Entailment, Evidence};
use crate::judge::Judge;
use crate::literal;
use crate::terms;
use crate::traits::{Judgement, Pair};

/// Two answers alone must contradict each other with this probability, to be parted unasked.
const SURE: f32 = 0.95;

/// Judgements that another run has paid for, by [`Pair::key`]. They serve clustering only, since a
/// log does not keep the probability of contradiction.
pub type KnownJudgements = HashMap<[u8; 32], Judgement>;

pub struct Clustering<'a> {
    pub question: &'a str,
    pub judge: &'a dyn Judge,
    pub known: &'a KnownJudgements,
    /// Whether the words, or the answers without their question, may decide a pair. The paper has neither.
    pub takes_shortcuts: bool,
    /// Whether to judge the pairs that clustering has no need of too.
    pub all_pairs: bool,
}

impl Clustering<'_> {
    /// Puts each sample in the first cluster whose first member it entails and is entailed by, and
    /// then finds the answer's cluster in the same way. The answer opens none of its own.
    ///
    /// Clusters are filled one at a time. That asks for the same pairs as taking the samples one at a
    /// time, but lets the model judge them in batches. Equal texts are judged as one.
    pub async fn group(&self, evidence: &mut Evidence) -> Result<()> {
        let texts = evidence.answers().map(|answer| answer.text.clone()).collect_vec();
        let spoken = (1..texts.len()).chain([0]).filter(|&index| !texts[index].is_empty());
        let distinct = spoken.unique_by(|&index| &texts[index]).collect_vec();
        let (mut waiting, mut asked, mut clusters) = (distinct.clone(), Vec::new(), Vec::new());
        while let [first, ref others @ ..] = waiting[..]
            && first != 0
        {
            let one_way = others.iter().map(|&other| (other, first)).collect_vec();
            let one_way = self.entailments(one_way, &texts).await?;
            let entailing = one_way.iter().filter(|pair| pair.entails);
            let back = entailing.map(|pair| (first, pair.premise)).collect();
            let back = self.entailments(back, &texts).await?;
            let agreeing = back.iter().filter(|pair| pair.entails).map(|pair| pair.hypothesis);
            let members = agreeing.chain([first]).collect_vec();
            waiting.retain(|index| !members.contains(index));
            clusters.push(members);
            asked.extend(one_way.into_iter().chain(back));
        }
        for answer in evidence.answers_mut() {
            let holds_it = |members: &Vec<usize>| members.iter().any(|&i| texts[i] == answer.text);
            answer.cluster = clusters.iter().position(holds_it);
        }
        if self.all_pairs {
            let done: HashSet<_> =
                asked.iter().map(|pair| (pair.premise, pair.hypothesis)).collect();
            let mut rest =
                distinct.iter().copied().cartesian_product(distinct.clone()).collect_vec();
            rest.retain(|&(a, b)| a != b && a.min(b) > 0 && !done.contains(&(a, b)));
            asked.extend(self.entailments(rest, &texts).await?);
        }
        (evidence.measurements.entailments, evidence.measurements.all_pairs) =
            (asked, self.all_pairs);
        Ok(())
    }

    async fn entailments(
        &self,
        indices: Vec<(usize, usize)>,
        texts: &[String],
    ) -> Result<Vec<Entailment>> {
        let question = self.question;
        let pair =
            |&(a, b): &(usize, usize)| Pair { question, premise: &texts[a], hypothesis: &texts[b] };
        let judged = self.decide(&indices.iter().map(pair).collect_vec()).await?;
        let record = |((premise, hypothesis), judged): (_, Judgement)| {
            let Judgement { probability, entails, .. } = judged;
            Entailment { premise, hypothesis, probability, entails }
        };
        Ok(indices.into_iter().zip(judged).map(record).collect())
    }

    /// The question is most of a pair's tokens, and "Oslo" contradicts "Bergen" without it.
    async fn decide(&self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
        let at_no_cost = |pair: &Pair<'_>| {
            let by_words = self.takes_shortcuts.then(|| literal::are_same(pair)).flatten();
            by_words.map(Judgement::certain).or_else(|| self.known.get(&pair.key()).copied())
        };
        let mut decided = pairs.iter().map(at_no_cost).collect_vec();
        let mut open = decided.iter().positions(Option::is_none).collect_vec();
        let is_apart = |&at: &usize| self.takes_shortcuts && look_apart(&pairs[at]);
        let apart = open.iter().copied().filter(is_apart).collect_vec();
        let alone = apart.iter().map(|&at| Pair { question: "", ..pairs[at] }).collect_vec();
        for (at, judged) in apart.into_iter().zip(self.judge.judge(&alone).await?) {
            decided[at] = (judged.contradiction >= SURE).then_some(judged);
        }
        open.retain(|&at| decided[at].is_none());
        let whole = open.iter().map(|&at| pairs[at]).collect_vec();
        let mut judged = self.judge.judge(&whole).await?.into_iter();
        Ok(decided.into_iter().filter_map(|known| known.or_else(|| judged.next())).collect())
    }
}

/// Answers that share a word often agree, and in long ones the question is little of the cost.
fn look_apart(&Pair { question, premise, hypothesis }: &Pair<'_>) -> bool {
    let asked = terms::of(question);
    let [a, b] = [premise, hypothesis].map(|text| terms::news(&terms::of(text), &asked));
    premise.len() + hypothesis.len() < 2 * question.len()
        && !a.is_empty()
        && !b.is_empty()
        && !a.iter().any(|term| terms::holds(&b, term))
}

pub fn judgements_in(question: &str, evidence: &Evidence) -> KnownJudgements {
    let text = |index: usize| Some(evidence.answers().nth(index)?.text());
    let known = |&Entailment { premise, hypothesis, probability, entails }| {
        let pair = Pair { question, premise: text(premise)?, hypothesis: text(hypothesis)? };
        Some((pair.key(), Judgement { probability, contradiction: f32::NAN, entails }))
    };
    evidence.measurements.entailments.iter().filter_map(known).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use futures_util::future::BoxFuture;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::evidence::Answer;

    /// A judge that goes by a rule, and notes each pair.
    struct ByRule<F>(F, Mutex<Vec<[String; 3]>>);

    impl<F: Fn(&str, &str) -> bool + Sync> Judge for ByRule<F> {
        fn judge<'a>(&'a self, pairs: &'a [Pair<'a>]) -> BoxFuture<'a, Result<Vec<Judgement>>> {
            let judge = |&Pair { question, premise, hypothesis }| {
                self.1.lock().unwrap().push([question, premise, hypothesis].map(String::from));
                Judgement::certain(self.0(premise, hypothesis))
            };
            Box::pin(std::future::ready(Ok(pairs.iter().map(judge).collect())))
        }
    }

    /// The clusters of the answer and the samples, and the pairs asked for.
    fn run(
        question: &str,
        texts: &[&str],
        rule: impl Fn(&str, &str) -> bool + Sync,
    ) -> (Vec<Option<usize>>, Vec<[String; 3]>) {
        let mut answers = texts.iter().map(|text| Answer::made_up(text, None, &[1.0]));
        let mut evidence = Evidence::new(answers.next().unwrap(), answers.collect());
        let (judge, known) = (&ByRule(rule, Default::default()), &KnownJudgements::new());
        let takes_shortcuts = question != "?";
        let clustering = Clustering { question, judge, known, takes_shortcuts, all_pairs: false };
        futures_executor::block_on(clustering.group(&mut evidence)).unwrap();
        (evidence.answers().map(Answer::cluster).collect(), judge.1.lock().unwrap().clone())
    }

    #[test]
    fn only_a_sure_contradiction_of_answers_with_no_common_word_spares_the_whole_pair() {
        let texts = ["", "Oslo", "Bergen", "Christiania", "Oslo or Bergen"];
        let (_, asked) =
            run("Which city is the capital of Norway?", &texts, |a, _| !a.contains("Bergen"));
        let asked =
            asked.iter().take(4).map(|[question, premise, _]| (&**premise, !question.is_empty()));
        let expected = [
            ("Bergen", false),
            ("Christiania", false),
            ("Christiania", true),
            ("Oslo or Bergen", true),
        ];
        assert_eq!(asked.collect_vec(), expected);
    }

    #[test]
    fn identical_texts_need_no_judgement_and_empty_ones_join_nothing() {
        let (clusters, asked) = run("?", &["a", "a", "", "a"], |_, _| false);
        assert_eq!(clusters, [Some(0), Some(0), None, Some(0)]);
        assert!(asked.is_empty());
    }

    #[test]
    fn an_answer_that_agrees_with_nothing_opens_no_cluster() {
        assert_eq!(run("?", &["c", "a", "b"], |_, _| false).0, [None, Some(0), Some(1)]);
        let (clusters, _) = run("?", &["B", "a", "b"], str::eq_ignore_ascii_case);
        assert_eq!(clusters, [Some(1), Some(0), Some(1)]);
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
                needed.push(["?".to_owned(), a.clone(), b.clone()]);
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
            let (clusters, asked) = run("?", &texts, entails);
            prop_assert_eq!(clusters, expected);
            prop_assert_eq!(
                asked.into_iter().sorted().collect_vec(),
                needed.into_iter().sorted().dedup().collect_vec()
            );
        }
    }
}
