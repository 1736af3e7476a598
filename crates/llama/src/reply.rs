//! What sets a chat's reply apart from the samples beside it: it is drawn as the client asks, and
//! its shape decides how much of them is needed.

use std::ops::Range;

use cleanse_method::chat::Decoding;
use cleanse_method::text;
use cleanse_method::traits::Token;
use itertools::Itertools;

use super::partial_answer::PartialAnswer;
use super::sampler::{self, Distribution};
use super::vocabulary::Vocabulary;

/// Samples may outlast the reply by a quarter of its length, and this many tokens.
const GRACE: usize = 12;

#[derive(Default)]
pub struct ChatReply {
    decoding: Decoding,
    key: [u8; 32],
    /// Each sentence of such a reply is set against all the samples.
    pub has_several_sentences: bool,
    has_ended: bool,
    /// The tokens drawn so far, without an end-of-text.
    pub drawn: Vec<u32>,
    /// There is one for each of those, if the client wants them.
    described: Vec<Token>,
    /// Those of them that belong to the settled text, and have not been handed out.
    unsent: Range<usize>,
}

impl ChatReply {
    pub fn new(decoding: Decoding, key: [u8; 32]) -> Self {
        Self { decoding, key, ..Self::default() }
    }

    /// Draws the next token.
    pub fn draw(&mut self, next: &Distribution<'_>, vocabulary: &Vocabulary) -> u32 {
        let place = [self.decoding.seed, self.drawn.len() as u64].map(u64::to_le_bytes);
        let point = sampler::uniform(&self.key, place.as_flattened());
        let token = choose(&self.decoding, next.logits, &self.drawn, point);
        if vocabulary.is_end_of_text(token) {
            return token;
        }
        self.drawn.push(token);
        if let Some(count) = self.decoding.top_logprobs {
            let describe = |token| (vocabulary.bytes(token), next.logprob(token));
            let likeliest = sampler::likeliest(sampler::contenders(next.logits, count), count);
            let (bytes, logprob) = describe(token);
            let alternatives = likeliest.map(|(token, _)| describe(token)).collect();
            self.described.push(Token { bytes, logprob, alternatives });
        }
        token
    }

    /// Takes note of the reply as it now stands. `tokens` are those that its `text` has settled.
    pub fn follow(&mut self, text: &str, tokens: Range<usize>, has_ended: bool) {
        self.unsent.start = self.unsent.start.max(tokens.start);
        self.unsent.end = tokens.end.min(self.described.len());
        if has_ended || !self.has_several_sentences {
            self.has_several_sentences = text::first_of_several(text).is_some();
        }
        self.has_ended = has_ended;
    }

    pub fn new_tokens(&mut self) -> Vec<Token> {
        let new = self.described.get(self.unsent.clone()).unwrap_or_default().to_vec();
        self.unsent.start += new.len();
        new
    }

    /// Such a reply is set against the samples' first sentences.
    pub fn is_one_sentence(&self) -> bool {
        self.has_ended && !self.has_several_sentences
    }

    pub fn has_enough_of(&self, sample: &PartialAnswer) -> bool {
        let length = self.drawn.len();
        self.has_ended && sample.len() >= length + length / 4 + GRACE
            || self.is_one_sentence() && sample.first_of_several_sentences().is_some()
    }
}

/// Penalties come first, then temperature, top-k and top-p. `point` is between 0 and 1.
fn choose(decoding: &Decoding, logits: &[f32], drawn: &[u32], point: f64) -> u32 {
    let Decoding { temperature, top_k, top_p, frequency_penalty, presence_penalty, .. } = *decoding;
    let mut logits = logits.to_vec();
    for (&token, count) in drawn.iter().counts() {
        logits[token as usize] -= (frequency_penalty * count as f64 + presence_penalty) as f32;
    }
    let all = (0..).zip(logits.iter().copied());
    let (best, top) =
        sampler::likeliest(sampler::contenders(&logits, 1), 1).next().unwrap_or_default();
    if temperature == 0.0 {
        return best;
    }
    // All tokens below this together hold too little to matter, and would be slow to sort.
    let floor = f64::from(top) + temperature * ((1.0 - top_p).max(1e-6) / logits.len() as f64).ln();
    let weigh = |(_, logit): (u32, f32)| (f64::from(logit - top) / temperature).exp();
    let candidates = all.clone().filter(|&(_, logit)| f64::from(logit) >= floor);
    let most = if top_k == 0 { logits.len() } else { top_k.min(logits.len()) };
    let cumulative = sampler::cumulative_weights(candidates, most, temperature);
    let kept = cumulative.last().map_or(0.0, |&(_, sum)| sum);
    let total = if top_k == 0 { all.map(weigh).sum() } else { kept };
    let reaching =
        |weight: f64| cumulative.iter().find(|&&(_, sum)| sum >= weight).or(cumulative.last());
    let nucleus = reaching(top_p * total).map_or(0.0, |&(_, sum)| sum);
    reaching(point * nucleus).map_or(best, |&(token, _)| token)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100 evenly spread draws give each token, whose weights are 1, 4, 2 and 3.
    fn counts(decoding: Decoding, drawn: &[u32]) -> [usize; 4] {
        let logits = [1_f32, 4.0, 2.0, 3.0].map(f32::ln);
        let chosen =
            (0..100).map(|n| choose(&decoding, &logits, drawn, (f64::from(n) + 0.5) / 100.0));
        [0, 1, 2, 3].map(|token| chosen.clone().filter(|&choice| choice == token).count())
    }

    #[test]
    fn tokens_are_drawn_in_proportion_to_their_weights() {
        let at = |temperature, top_k, top_p| {
            counts(Decoding { temperature, top_k, top_p, ..Decoding::default() }, &[])
        };
        assert_eq!(at(0.0, 0, 1.0), [0, 100, 0, 0]);
        assert_eq!(at(1.0, 0, 1.0), [10, 40, 20, 30]);
        // The squares are 1, 16, 4 and 9.
        assert_eq!(at(0.5, 0, 1.0), [3, 53, 14, 30]);
        assert_eq!(at(1.0, 0, 0.6), [0, 57, 0, 43]);
        assert_eq!(at(1.0, 2, 1.0), [0, 57, 0, 43]);
        assert_eq!(at(1.0, 0, 0.0), [0, 100, 0, 0]);
    }

    #[test]
    fn presence_costs_once_and_frequency_each_time() {
        let (halving, plain) = (2_f64.ln(), Decoding { temperature: 1.0, ..Decoding::default() });
        let presence = Decoding { presence_penalty: halving, ..plain.clone() };
        // The last weight becomes 1.5, and then 0.75.
        assert_eq!(counts(presence, &[3, 3]), [12, 47, 24, 17]);
        let frequency = Decoding { frequency_penalty: halving, ..plain };
        assert_eq!(counts(frequency, &[3, 3]), [13, 52, 25, 10]);
    }
}
