//! Whether a supplied answer says what a cluster does in more words or fewer. "You can return it
//! within 30 days" restates "30 days", though neither entails the other both ways.

use anyhow::Result;
use itertools::Itertools;

use crate::assessment::Cluster;
use crate::evidence::Evidence;
use crate::grade::meaning;
use crate::judge::Judge;
use crate::literal;
use crate::terms::{self, Term, holds, only_in, share_in};
use crate::traits::Pair;

const NEGATIONS: &str = "not never no cannot neither nor";

/// Records every cluster that the answer restates, and puts the answer in the largest.
pub async fn place_answer(
    evidence: &mut Evidence,
    question: &str,
    judge: &dyn Judge,
) -> Result<()> {
    let (answer, clusters) = (&evidence.answer, Cluster::all_in(&evidence.samples));
    let is_a_sample = evidence.samples.iter().any(|sample| sample.text == answer.text);
    if answer.text.is_empty() {
        return Ok(());
    }
    let mut restated = Vec::new();
    for (number, cluster) in clusters.iter().enumerate() {
        let is_entailed = answer.cluster == Some(number);
        if is_entailed && is_a_sample
            || agree(question, [&answer.text, cluster.text()], is_entailed, judge).await?
        {
            restated.push(number);
        }
    }
    evidence.answer.cluster = restated.iter().rev().copied().max_by_key(|&at| clusters[at].size());
    evidence.measurements.restated = restated;
    Ok(())
}

/// `is_entailed` tells whether each text entails the other.
async fn agree(
    question: &str,
    mut texts: [&str; 2],
    is_entailed: bool,
    judge: &dyn Judge,
) -> Result<bool> {
    texts.sort_by_key(|text| text.len());
    let [short, long] = texts;
    if let Some(same) = literal::are_same(&Pair { question, premise: long, hypothesis: short }) {
        return Ok(same);
    }
    if let Some(choice) = Choice::in_question(question)
        && let Some(picked) = choice.picked_by(short, judge).await?
    {
        return Ok(choice.picked_by(long, judge).await? == Some(picked));
    }
    if denies(long, short, question) {
        return Ok(false);
    }
    Ok(is_entailed || meaning::grade(question, &[short.to_owned()], long, judge).await?.correct)
}

/// Whether the clause of `long` that holds most of `short` negates it.
fn denies(long: &str, short: &str, question: &str) -> bool {
    let (short, asked) = (terms::of(short), terms::of(question));
    let wanted = terms::content(&short);
    let clauses = long.split(" but ").flat_map(|part| part.split(", ")).map(terms::of);
    let closest = clauses.min_by(|a, b| share_in(&wanted, b).total_cmp(&share_in(&wanted, a)));
    let is_bound = |pair: &[Term]| pair[0] == "no" && terms::is_among("more later less", &pair[1]);
    closest.is_some_and(|clause| is_negated(&clause) && !clause.windows(2).any(is_bound))
        && !is_negated(&short)
        && !is_negated(&asked)
}

fn is_negated(all: &[Term]) -> bool {
    all.iter().any(|term| terms::is_among(NEGATIONS, term))
}

/// A question such as "Which opened first, the mill or the ferry?". Its words are in either answer,
/// which misleads the entailment model.
struct Choice {
    /// Each option's terms, without those that both have.
    options: [Vec<Term>; 2],
    /// "the mill opened first" and "the ferry opened first"
    statements: [String; 2],
}

impl Choice {
    fn in_question(question: &str) -> Option<Self> {
        let question = question.trim_end_matches('?');
        let ([first, second], predicate) =
            listed_last(question).or_else(|| as_subjects(question))?;
        let [a, b] = [&first, &second].map(|option| terms::content(&terms::of(option)));
        Some(Self {
            options: [only_in(&a, &b), only_in(&b, &a)],
            statements: [first, second].map(|option| format!("{option} {predicate}.")),
        })
    }

    async fn picked_by(&self, text: &str, judge: &dyn Judge) -> Result<Option<usize>> {
        let said = terms::of(text);
        let named =
            self.options.each_ref().map(|option| option.iter().any(|term| holds(&said, term)));
        let is_bare = |index: usize| {
            let statement = terms::of(&self.statements[index]);
            terms::content(&said).iter().all(|term| holds(&statement, term))
        };
        if let Ok(only) = named.iter().positions(|&is_named| is_named).exactly_one()
            && is_bare(only)
        {
            return Ok(Some(only));
        }
        if named == [false; 2] {
            return Ok(None);
        }
        let pairs = self.statements.each_ref().map(|statement| Pair::plain(text, statement));
        let judged = judge.judge(&pairs).await?;
        let leads = |index: usize| judged[index].probability - judged[index].contradiction;
        // The model must tell the two apart clearly, since a wrong pick would pass a wrong answer.
        Ok((0..2).find(|&index| leads(index) - leads(1 - index) > 0.9))
    }
}

/// Gives the options and the predicate of "Which opened first, the mill or the ferry".
fn listed_last(question: &str) -> Option<([String; 2], String)> {
    let (asking, options) = question.rsplit_once([',', ':', '?', '—'])?;
    let (first, second) = options.split_once(" or ").filter(|(a, _)| !a.trim().is_empty())?;
    let (wh_word, predicate) = asking.trim().split_once(' ')?;
    terms::is_among("which who what", &wh_word.to_lowercase())
        .then(|| ([first, second].map(|option| option.trim().to_owned()), predicate.to_owned()))
}

/// Does the same for "Did the mill or the ferry open first", taking the options as equally long.
fn as_subjects(question: &str) -> Option<([String; 2], String)> {
    let (verb, rest) = question.split_once(' ').map(|(verb, rest)| (verb.to_lowercase(), rest))?;
    let (first, rest) = rest.split_once(" or ")?;
    let rest = rest.split(' ').collect_vec();
    let (second, predicate) = rest.split_at(first.split(' ').count().min(rest.len() - 1));
    (terms::is_among("is are was were did does do has", &verb) && !second.is_empty())
        .then(|| ([first.to_owned(), second.join(" ")], format!("{verb} {}", predicate.join(" "))))
}
