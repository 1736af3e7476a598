//! A pair of answers as the entailment model's tokens.

use std::path::Path;

use anyhow::{Result, anyhow};
use cleanse_base::error::ensure_or;
use cleanse_method::traits::{Exhibit, Pair};
use tokenizers::normalizers::{Replace, Sequence};
use tokenizers::{Encoding, ModelWrapper, Tokenizer};

/// mDeBERTa and XLM-RoBERTa have 250,000 tokens, and English models at most 128,100.
const MULTILINGUAL_VOCABULARY: usize = 200_000;

pub struct Encoder {
    pub tokenizer: Tokenizer,
    /// The question is shortened to keep a pair within this many tokens.
    pub preferred: usize,
    /// Answers that exceed this even without the question are refused.
    pub most: usize,
}

impl Encoder {
    pub fn read_tokenizer(path: &Path) -> Result<Tokenizer> {
        let unreadable = |error| anyhow!("cannot read {}: {error}", path.display());
        let mut tokenizer = Tokenizer::from_file(path).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        read_special_tokens_as_text(&mut tokenizer).map_err(unreadable)?;
        Ok(tokenizer)
    }

    pub fn is_multilingual(&self) -> bool {
        self.tokenizer.get_vocab_size(false) >= MULTILINGUAL_VOCABULARY
    }

    /// A long question loses its start, since what it asks usually stands at its end.
    pub fn encode(&self, pair: &Pair<'_>) -> Result<Encoding> {
        let mut question = pair.question;
        loop {
            let with_question =
                |answer: &str| format!("{question} {answer}").trim_start().to_owned();
            let encoding =
                self.texts(&with_question(pair.premise), &with_question(pair.hypothesis))?;
            let excess = encoding.len().saturating_sub(self.preferred);
            if excess == 0 || question.is_empty() {
                ensure_or!(
                    TooLong,
                    encoding.len() <= self.most,
                    "two answers have {} tokens, and the entailment model holds {}\n  \
                     use shorter answers, or lower --max-tokens",
                    encoding.len(),
                    self.most
                );
                return Ok(encoding);
            }
            let alone = self.tokenizer.encode(question, false).map_err(anyhow::Error::msg)?;
            let starts =
                alone.get_offsets().iter().skip(excess.div_ceil(2)).map(|&(start, _)| start);
            question =
                starts.filter(|&at| at > 0).find_map(|at| question.get(at..)).unwrap_or_default();
        }
    }

    /// Passages that leave the claim no room lose their end.
    pub fn exhibit(&self, exhibit: &Exhibit) -> Result<Encoding> {
        let (mut passages, hypothesis) = (&*exhibit.passages, exhibit.hypothesis());
        loop {
            let pair = self
                .tokenizer
                .encode((passages, &*hypothesis), true)
                .map_err(anyhow::Error::msg)?;
            if pair.len() <= self.most {
                return Ok(pair);
            }
            ensure_or!(
                TooLong,
                !passages.is_empty(),
                "a sentence has {} tokens, and the entailment model holds {}\n  split it",
                pair.len(),
                self.most
            );
            passages = &passages[..passages.floor_char_boundary(passages.len() * 7 / 8)];
        }
    }

    pub fn texts(&self, premise: &str, hypothesis: &str) -> Result<Encoding> {
        self.tokenizer.encode_fast((premise, hypothesis), true).map_err(anyhow::Error::msg)
    }
}

/// Otherwise "[SEP]" in a question would end the premise.
fn read_special_tokens_as_text(tokenizer: &mut Tokenizer) -> tokenizers::Result<()> {
    tokenizer.set_encode_special_tokens(true);
    // A unigram model would still find them among its own pieces, so a space breaks them up.
    if matches!(tokenizer.get_model(), ModelWrapper::Unigram(_)) {
        let mut steps = Vec::from_iter(tokenizer.get_normalizer().cloned());
        for token in tokenizer.get_added_tokens_decoder().values().filter(|token| token.special) {
            if let Some((first, rest)) = token.content.split_at_checked(1) {
                steps.push(Replace::new(&*token.content, format!("{first} {rest}"))?.into());
            }
        }
        tokenizer.with_normalizer(Some(Sequence::new(steps)))?;
    }
    Ok(())
}
