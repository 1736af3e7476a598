//! The two traits between the method and its engines, and the plain data that crosses them.

use std::time::Duration;

use anyhow::Result;

use crate::method::evidence::Answer;
use crate::settings::Sampling;

pub trait LanguageModel: Send {
    /// `None` for a base model.
    fn chat_format(&self) -> Option<&ChatFormat>;

    /// The vectors are `hidden_states[layer]`.
    fn layer(&self) -> u32;

    /// The greedy answer and then `sampling.samples` samples, each with its vector.
    fn generate(&mut self, prompt: &Prompt, sampling: &Sampling) -> Result<Continuations>;

    /// The same measurements for given texts, as if the model had written them.
    fn replay(&mut self, prompt: &Prompt, texts: &[&str]) -> Result<Continuations>;

    /// What the model makes of these tokens after the prompt, at every layer.
    fn trace(&mut self, prompt: &Prompt, tokens: &[u32]) -> Result<Trace>;
}

pub trait EntailmentModel: Send {
    /// One judgement for each pair, in order.
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>>;
}

/// A model's Jinja chat template and the token texts that it may refer to.
#[derive(Debug, Clone, Default)]
pub struct ChatFormat {
    pub template: String,
    pub bos_token: String,
    pub eos_token: String,
}

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    pub pieces: Vec<Piece>,
    pub stops: Stops,
    /// Texts whose first token is never drawn.
    pub banned: Vec<String>,
    /// Tells questions apart when samples are seeded, whatever the model and the template.
    pub key: [u8; 32],
}

/// Users' text stays apart from the template's, because only the latter may hold control tokens.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Template(String),
    User(String),
    /// The model's own answer, where a prompt goes on after it.
    Answer(String),
}

impl Piece {
    pub fn text(&self) -> &str {
        let (Self::Template(text) | Self::User(text) | Self::Answer(text)) = self;
        text
    }
}

#[derive(Debug, Clone, Default)]
pub struct Stops {
    pub strings: Vec<String>,
    /// Texts that end an answer only as a whole token.
    pub tokens: Vec<String>,
    /// The prompt itself ends inside `<think>`.
    pub starts_thinking: bool,
}

#[derive(Debug)]
pub struct Continuations {
    pub answers: Vec<Answer>,
    pub prompt_tokens: Vec<u32>,
    pub prefill: Duration,
    pub decode: Duration,
}

impl Continuations {
    pub fn count_time_of(&mut self, other: &Self) {
        self.prefill += other.prefill;
        self.decode += other.decode;
    }
}

#[derive(Debug, Default)]
pub struct Trace {
    pub logprobs: Vec<f32>,
    /// At the last token, for layers 1, 2 and so on.
    pub vectors: Vec<Vec<f32>>,
}

/// Asks whether `{question} {premise}` entails `{question} {hypothesis}`.
#[derive(Debug, Clone, Copy)]
pub struct Pair<'a> {
    pub question: &'a str,
    pub premise: &'a str,
    pub hypothesis: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Judgement {
    pub probability: f32,
    /// Whether entailment has the largest logit.
    pub entails: bool,
}
