//! What the pipeline is asked to assess.

use anyhow::Result;
use itertools::Itertools;

use crate::engine::prompt::reasoning;
use crate::error::ensure_or;
use crate::method::calibration::Authorship;
use crate::method::grade::rouge;
use crate::method::question::{Question, check_length};
use crate::settings::{MAX_SAMPLES, Sampling};

/// The entailment model's time grows with the square of a text's length.
const MAX_WORDS: usize = 1000;

#[derive(Clone)]
pub struct Request {
    pub question: Question,
    pub samples: Samples,
    /// Whether to measure the scores that cost further model calls, whatever the settings say.
    pub all_scores: bool,
    /// The answer is this reply of one sentence, to which only a calibration for sentences applies.
    pub sentence: Option<String>,
}

#[derive(Clone)]
pub enum Samples {
    Drawn(Sampling),
    Supplied(Vec<String>),
}

impl Request {
    pub fn drawing(question: Question, sampling: Sampling) -> Self {
        Self { question, samples: Samples::Drawn(sampling), all_scores: false, sentence: None }
    }

    pub fn supplying(question: Question, samples: &[impl AsRef<str>]) -> Self {
        let samples = samples.iter().map(|sample| sample.as_ref().trim().to_owned()).collect();
        Self { question, samples: Samples::Supplied(samples), all_scores: false, sentence: None }
    }

    pub fn authorship(&self) -> Authorship {
        match (&self.samples, &self.question.answer) {
            (Samples::Supplied(_), _) => Authorship::SuppliedSamples,
            (Samples::Drawn(_), Some(_)) => Authorship::SuppliedAnswer,
            (Samples::Drawn(_), None) if self.sentence.is_some() => Authorship::Chat,
            (Samples::Drawn(_), None) => Authorship::Model,
        }
    }

    /// Each supplied text without its thinking, and the field that it came in.
    pub fn supplied(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let samples = match &self.samples {
            Samples::Supplied(texts) => &texts[..],
            Samples::Drawn(_) => &[],
        };
        let answer = self.question.answer.iter().map(|text| ("`answer`", text));
        let all = answer.chain(samples.iter().map(|text| ("one of `samples`", text)));
        all.map(|(field, text)| (field, reasoning::answer_in(text))).unique_by(|&(_, text)| text)
    }

    /// Checks all the limits that need no model.
    pub fn check(&self) -> Result<()> {
        self.question.check()?;
        match &self.samples {
            Samples::Drawn(sampling) => sampling.check()?,
            Samples::Supplied(texts) => {
                let count = texts.len();
                ensure_or!(
                    TooLong,
                    count <= MAX_SAMPLES,
                    "there are {count} samples, and the limit is {MAX_SAMPLES}"
                );
                check_length("samples", texts)?;
            }
        }
        self.supplied().try_for_each(|(field, text)| check_words(field, text))
    }
}

pub fn check_words(field: &str, text: &str) -> Result<()> {
    let words = rouge::split(text).len();
    ensure_or!(
        TooLong,
        words <= MAX_WORDS,
        "{field} has {words} words, and the limit is {MAX_WORDS}\n  shorten it: the method is for short answers"
    );
    Ok(())
}
