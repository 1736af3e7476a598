//! The traits between the method and its engines, and the plain data that crosses them.

use std::time::Duration;

use anyhow::Result;
use cleanse_base::settings::Sampling;
use ndarray::Array1;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chat::{Decoding, Message, Relayed};
use crate::evidence::Answer;
use crate::head::Marks;
use crate::intent::Intent;

pub trait LanguageModel: Send {
    /// A base model has none.
    fn chat_format(&self) -> Option<&ChatFormat>;

    /// The vectors are `hidden_states[layer]`.
    fn layer(&self) -> u32;

    fn tokens(&self, prompt: &Prompt) -> Result<Vec<u32>>;

    /// Takes on a task beside any that are under way. Nothing is computed yet, so a prompt or a
    /// text that is too long is refused at no cost.
    fn submit(&mut self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<()>;

    /// Takes every task a little further. Each round ends with one [`Output::Done`], unless it is cancelled.
    fn step(&mut self) -> Vec<Output>;

    /// Goes on with a task after its [`Round::First`], and tells whether it still can. Until this
    /// or [`cancel`](Self::cancel), the task keeps its place.
    fn draw_the_rest(&mut self, ticket: Ticket) -> bool;

    fn cancel(&mut self, ticket: Ticket);
}

pub trait EntailmentModel: Send {
    /// Gives one judgement for each pair, in order.
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>>;

    /// Judges a claim, and marks its words if a head has been trained for this model.
    fn examine(&mut self, exhibit: &Exhibit) -> Result<Examined> {
        let judged = self.judge(&[Pair::plain(&exhibit.passages, &exhibit.hypothesis())])?;
        Ok(Examined { judgement: judged[0], marks: None })
    }

    /// Refuses, without computing, a pair that is too long to be judged.
    fn check_length(&self, _pair: &Pair<'_>) -> Result<()> {
        Ok(())
    }

    fn is_multilingual(&self) -> bool {
        false
    }
}

pub trait EmbeddingModel: Send {
    /// Gives one meaning for each text, in order.
    fn embed(&mut self, texts: &[String]) -> Result<Vec<Meaning>>;
}

#[derive(Debug, Clone, Default)]
pub struct Meaning {
    /// Its length is 1.
    pub vector: Array1<f32>,
    /// These are from the head that tells what claims nothing.
    pub marks: Marks,
    /// This holds for a question or a short answer.
    pub intent: Intent,
    /// It tells of the world, and is no persona, instruction, plea or question.
    pub is_material: bool,
}

/// A claim beside the passages that must support it.
#[derive(Debug, Clone)]
pub struct Exhibit {
    pub passages: String,
    /// What the claim is read after, such as its heading. It is empty, or ends with a space.
    pub lead: String,
    pub claim: String,
}

impl Exhibit {
    pub fn hypothesis(&self) -> String {
        format!("{}{}", self.lead, self.claim)
    }
}

pub struct Examined {
    pub judgement: Judgement,
    /// Their spans count in the claim, without its lead.
    pub marks: Option<Marks>,
}

/// A small model that marks a question's answer in a passage, and has learnt that there may be none.
pub trait Reader: Send {
    /// Gives `None` if the question is too long for it. The passage may be of any length.
    fn find(&mut self, question: &str, passage: &str) -> Result<Option<Found>>;
}

/// What a [`Reader`] makes of a passage.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    /// Its log-odds that the passage answers at all.
    pub log_odds: f32,
    /// The likeliest answers, and the probability of each if there is one.
    pub spans: Vec<(String, f32)>,
}

/// Names one question while it is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(#[doc(hidden)] pub u64);

/// Whose prompt it is. Only one client's prompts share their cells, since the time saved would tell
/// one what another has sent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Client(pub [u8; 32]);

/// How a prompt is to be continued. A local model gives each answer its vector.
pub enum Task {
    /// Draws the greedy answer, and then `samples` more, each to its end and all in one round.
    Draw(Sampling),
    /// Draws the greedy answer, and as much of its samples as it takes to judge it.
    Answer {
        sampling: Sampling,
        /// With the question's text here, samples that stray from it and the answer are stopped.
        strays_from: Option<String>,
    },
    /// Measures these texts as if the model had written them.
    Replay(Vec<String>),
    /// Draws a chat's reply, with samples beside it for as long as they are of use.
    Reply {
        decoding: Decoding,
        /// Its limits of length hold for the reply too.
        sampling: Sampling,
    },
    /// Draws only samples, of a reply that an upstream has written.
    Again { relayed: Relayed, sampling: Sampling },
}

/// One token of a chat's reply.
#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    /// A token may be part of a character.
    pub bytes: Vec<u8>,
    /// The model's own log-probability, before temperature and penalties.
    pub logprob: f32,
    /// The likeliest tokens in its place, and their log-probabilities.
    pub alternatives: Vec<(Vec<u8>, f32)>,
}

pub enum Output {
    /// The next piece of the greedy answer, without thinking, stops or broken characters.
    Text(Ticket, String),
    /// The tokens of the text that follows, if a reply's decoding asks for them.
    Tokens(Ticket, Vec<Token>),
    Done(Ticket, Result<Continuations>),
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
    pub client: Client,
    pub pieces: Vec<Piece>,
    /// The same as a chat, for a writer that applies its own template. A prompt that is no chat has none.
    pub messages: Vec<Message>,
    pub stops: Stops,
    /// Texts whose first token is never drawn.
    pub banned: Vec<String>,
    /// Tells questions apart when samples are seeded, whatever the model and the template.
    pub key: [u8; 32],
    /// The field of the question that holds the most text, to be named if the prompt is too long.
    pub longest_field: &'static str,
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
    pub thinking: Thinking,
    /// A chat model ends its own turn, so one that writes on after a line end has more to say.
    pub is_chat: bool,
}

/// Whether the model's output begins as thinking even if no tag opens it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Thinking {
    #[default]
    OnlyIfTagged,
    /// The prompt itself ends with the opening tag.
    Opened,
    /// The model is one that thinks, so a lone closing tag may still come.
    Possible,
}

/// Which samples a task has drawn. There are two rounds only under [`Sampling::until_settled`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Round {
    #[default]
    Only,
    First,
    /// These are all the samples, with those of the first round.
    Second,
}

#[derive(Debug, Clone, Default)]
pub struct Continuations {
    pub round: Round,
    pub answers: Vec<Answer>,
    /// How many tokens were drawn for a chat's reply, thinking included.
    pub reply_tokens: usize,
    pub prompt_tokens: Vec<u32>,
    /// How many of those were not read, since their cells were there already.
    pub reused_tokens: usize,
    pub prefill: Duration,
    pub decode: Duration,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub logprobs: Vec<f32>,
    /// The last token's vectors, for layers 1, 2 and so on.
    pub vectors: Vec<Vec<f32>>,
}

/// Asks whether `{question} {premise}` entails `{question} {hypothesis}`.
#[derive(Debug, Clone, Copy)]
pub struct Pair<'a> {
    pub question: &'a str,
    pub premise: &'a str,
    pub hypothesis: &'a str,
}

impl<'a> Pair<'a> {
    pub fn plain(premise: &'a str, hypothesis: &'a str) -> Self {
        Self { question: "", premise, hypothesis }
    }

    pub fn key(&self) -> [u8; 32] {
        cleanse_base::digest::of_parts([self.question, self.premise, self.hypothesis])
    }
}

/// What its two probabilities leave is that of "neutral".
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Judgement {
    /// The probability of entailment.
    pub probability: f32,
    /// The probability of contradiction, which is 0 for a model that has no such label.
    pub contradiction: f32,
    /// Whether entailment has the largest logit.
    pub entails: bool,
}

impl Judgement {
    /// Those of entailment, held finite.
    pub fn log_odds(self) -> f64 {
        crate::stats::logistic::log_odds(f64::from(self.probability).clamp(1e-4, 1.0 - 1e-4))
    }

    pub fn certain(entails: bool) -> Self {
        Self { probability: entails.into(), contradiction: (!entails).into(), entails }
    }
}
