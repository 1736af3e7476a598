//! Whether a short answer declines to answer: by the phrases of the settings, or by its meaning.

use anyhow::Result;
use itertools::Itertools;

use crate::evidence::Evidence;
use crate::grade::rouge;
use crate::judge::Embedder;
use crate::terms::is_among;

/// `phrases` are those of the settings.
pub fn is_listed(text: &str, phrases: &[String]) -> bool {
    let words = rouge::split(text);
    phrases.iter().any(|phrase| {
        let listed = rouge::split(phrase);
        words == listed || phrase.ends_with('*') && words.starts_with(&listed) && !is_title(text)
    })
}

/// Whether [`is_meant`] needs the embedder at all.
pub fn may_be_meant(evidence: &Evidence) -> bool {
    let first = evidence.spoken_samples().first().map(|(_, sample)| sample.text());
    first.into_iter().chain([evidence.answer.text()]).any(may_decline)
}

/// Whether the answer declines by its meaning, or else every sample does.
pub async fn is_meant(evidence: &Evidence, embedder: &dyn Embedder) -> Result<bool> {
    let samples = evidence.spoken_samples().into_iter().map(|(_, sample)| sample.text());
    let samples = samples.unique().collect_vec();
    let answer = evidence.answer.text();
    if declines(answer, embedder).await? {
        return Ok(true);
    }
    if samples.is_empty() || samples.contains(&answer) {
        return Ok(false);
    }
    for sample in samples {
        if !declines(sample, embedder).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A single word, a name and a title are answers, and are not worth the embedder's time.
fn may_decline(text: &str) -> bool {
    rouge::split(text).len() > 1 && !is_title(text)
}

async fn declines(text: &str, embedder: &dyn Embedder) -> Result<bool> {
    Ok(may_decline(text) && embedder.embed(&[text.to_owned()]).await?[0].intent.declines)
}

/// Every longer word is capitalised, as in "I Cannot Tell a Lie".
fn is_title(text: &str) -> bool {
    let words = text.split(|letter: char| !letter.is_alphabetic()).filter(|word| word.len() > 2);
    text.contains(char::is_lowercase)
        && words
            .clone()
            .all(|word| word.starts_with(char::is_uppercase) || is_among("the and for", word))
        && words.count() > 1
}
