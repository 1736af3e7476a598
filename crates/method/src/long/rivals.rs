//! Whom a source's pronoun stands for. After "Karin hired Peter. He was born in 1990", the entailment
//! model accepts that birth for either, but seldom as readily. So a claim is set against its rival.

use anyhow::Result;
use itertools::Itertools;

use crate::judge::Judge;
use crate::sources::Sources;
use crate::terms;
use crate::traits::Pair;

/// In log-odds, a claim must lead each rival by this much.
const LEAD: f64 = 1.0;
const MOST_RIVALS: usize = 3;

/// Another name that the pronoun of the statement's closest piece may as well stand for.
pub async fn find(
    statement: &str,
    window: &[usize],
    sources: &Sources,
    judge: &dyn Judge,
) -> Result<Option<String>> {
    let Some(subject) = names(statement).next().filter(|name| statement.starts_with(name)) else {
        return Ok(None);
    };
    let rest = &statement[subject.len()..];
    let closest = sources.window(rest, 0).into_iter().find(|piece| window.contains(piece));
    let Some((piece, before)) = closest.and_then(|at| Some((at, sources.leaned_on(at)?))) else {
        return Ok(None);
    };
    let (said, earlier) = (&sources.pieces[piece].text, &sources.pieces[before].text);
    if said.contains(&subject) {
        return Ok(None);
    }
    let is_other = |name: &String| !statement.contains(name) && !name.contains(&subject);
    let rivals = names(earlier).filter(is_other).take(MOST_RIVALS).collect_vec();
    if rivals.is_empty() {
        return Ok(None);
    }
    let premise = sources.text(window);
    let claims =
        [&subject].into_iter().chain(&rivals).map(|name| format!("{name}{rest}")).collect_vec();
    let pairs = claims.iter().map(|claim| Pair::plain(&premise, claim)).collect_vec();
    let judged = judge.judge(&pairs).await?;
    let bar = judged[0].log_odds() - LEAD;
    let mut rivals = rivals.into_iter().zip(&judged[1..]);
    Ok(rivals.find(|(_, rival)| rival.entails && rival.log_odds() > bar).map(|(name, _)| name))
}

/// The runs of capitalised words.
fn names(text: &str) -> impl Iterator<Item = String> {
    let words = text.split_inclusive([' ', ',', '.', '\'', '’']).map(str::trim_end).collect_vec();
    let is_name = |word: &str| {
        word.starts_with(char::is_uppercase) && !terms::is_function_word(&word.to_lowercase())
    };
    let is_run = |a: &&str, b: &&str| is_name(a) && is_name(b) && a.ends_with(char::is_alphabetic);
    let runs = words.chunk_by(is_run).filter(|run| is_name(run[0]));
    let name = |run: &[&str]| run.join(" ").trim_end_matches([',', '.', '\'', '’']).to_owned();
    runs.map(name).collect_vec().into_iter()
}
