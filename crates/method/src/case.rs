//! What is to be judged. Every command only builds a case.

use anyhow::Result;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::{MAX_SAMPLES, Sampling};
use itertools::Itertools;

use crate::calibration::Subject;
use crate::chat::{Chat, Embed, Given, MOST_SAMPLES, Origin};
use crate::grade::rouge;
use crate::long::claims::{self, Claims};
use crate::long::reply::Reply;
use crate::prompt::reasoning;
use crate::question::{Question, check_count, check_length};
use crate::traits::Client;

/// The entailment model's time grows with the square of a text's length.
const MOST_WORDS: usize = 1000;
/// Each sentence costs a call of that model for the sources, or one for each sample.
const MOST_CHARACTERS: usize = 20_000;
const MOST_SENTENCES: usize = 400;
/// A sentence that is judged whole has at most so many words, and so many with its question.
const WHOLE_SENTENCE: [usize; 2] = [40, 150];

#[derive(Clone)]
pub struct Case {
    /// Its passages are the sources.
    pub question: Question,
    /// With `None`, the writer draws any that are needed.
    pub samples: Option<Vec<String>>,
    pub form: Form,
    pub client: Client,
    /// What the question's meaning may change of a short answer.
    pub leeway: Leeway,
    /// The messages before a supplied reply, until its question and sources have been found in them.
    pub logged: Option<Box<Chat>>,
    /// Where those sources came from.
    pub origins: Option<Vec<Origin>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Leeway {
    /// The question is taken as a benchmark's.
    None,
    /// It may turn out to depend on today's date.
    Date,
    /// It may also get a full answer.
    Form,
}

#[derive(Clone)]
pub enum Form {
    /// A short phrase: the question's own answer if it has one, and else the writer's.
    Short(Sampling),
    /// The writer answers freely.
    Long,
    /// The writer explains, in no more sentences than it takes.
    Full,
    /// A supplied text of any length, as it was given.
    Reply(String),
    /// The writer goes on with these messages.
    Chat(Box<Chat>),
}

impl Case {
    fn new(question: Question, form: Form) -> Self {
        Self {
            question,
            samples: None,
            form,
            client: Client::default(),
            leeway: Leeway::None,
            logged: None,
            origins: None,
        }
    }

    pub fn short(question: Question, sampling: Sampling) -> Self {
        Self::new(question, Form::Short(sampling))
    }

    /// A user's question, which gets a phrase or a full answer, as far as the settings and `leeway` allow.
    pub fn any(question: Question, sampling: Sampling, leeway: Leeway) -> Self {
        Self { leeway, ..Self::short(question, sampling) }
    }

    pub fn with_samples(self, samples: &[impl AsRef<str>]) -> Self {
        let samples = samples.iter().map(|sample| sample.as_ref().trim().to_owned());
        Self { samples: Some(samples.collect()), ..self }
    }

    pub fn long(mut question: Question) -> Self {
        let form = question.answer.take().map_or(Form::Long, Form::Reply);
        Self::new(question, form)
    }

    pub fn reply(Reply { text, question, sources, samples }: Reply) -> Self {
        let has_samples = samples.iter().any(|sample| !sample.trim().is_empty());
        let case = Self::new(question.with_contexts(sources), Form::Reply(text));
        Self { samples: has_samples.then_some(samples), ..case }
    }

    /// Its question and sources are found once the embedder can read it.
    pub fn chat(chat: Chat) -> Self {
        Self::new(Question::default(), Form::Chat(Box::new(chat)))
    }

    /// Takes the question and the sources from the messages before its reply, if it has any.
    pub fn read_logged(&mut self, embed: Embed<'_>) -> Result<()> {
        let Some(chat) = self.logged.take() else { return Ok(()) };
        let Given { question, origins, .. } = chat.given(embed)?;
        (self.question, self.origins) =
            (Question { id: self.question.id.take(), ..question }, Some(origins));
        Ok(())
    }

    pub fn supplied_answer(&self) -> Option<&str> {
        match &self.form {
            Form::Reply(text) => Some(text),
            _ => self.question.answer.as_deref(),
        }
    }

    pub fn has_sources(&self) -> bool {
        !self.question.passages.is_empty()
    }

    /// Only a reply that came with its sources or samples does not.
    pub fn needs_writer(&self) -> bool {
        !matches!(self.form, Form::Reply(_)) || !self.has_sources() && self.samples.is_none()
    }

    /// Whether this answer to it is judged whole, and not by sentence. Sources always judge free
    /// text by sentence. Without them, one short statement is set against samples as a phrase is.
    pub fn is_judged_whole(&self, answer: &str, claims: &Claims) -> bool {
        let (question, words) = (self.question.text(), rouge::split(answer).len());
        match self.form {
            Form::Short(_) => true,
            Form::Long | Form::Full => false,
            // Explanations that say the same are seldom so alike that one entails the other.
            Form::Chat(..) if claims.intent().wants_full_answer => false,
            Form::Reply(_) | Form::Chat(..) => {
                !self.has_sources()
                    && self.samples.is_none()
                    && !question.is_empty()
                    && words <= WHOLE_SENTENCE[0]
                    && words + rouge::split(question).len() <= WHOLE_SENTENCE[1]
                    && reasoning::answer_in(answer) == answer.trim()
                    && claims.is_one_statement()
            }
        }
    }

    /// What its answer is to a formula, if it is judged whole.
    pub fn subject(&self) -> Subject {
        match (&self.form, &self.samples, self.supplied_answer()) {
            (Form::Chat(..), ..) => Subject::ChatSentence,
            (_, Some(_), _) => Subject::SuppliedSamples,
            (_, None, Some(_)) => Subject::SuppliedAnswer,
            (_, None, None) => Subject::OwnAnswer,
        }
    }

    /// Each supplied text without its thinking, and the field that it came in.
    pub fn supplied(&self) -> Vec<(&'static str, &str)> {
        let answer = self.supplied_answer().map(|text| ("`answer`", text));
        let samples = self.samples.iter().flatten().map(|text| ("one of `samples`", text.as_str()));
        let all = answer.into_iter().chain(samples);
        all.map(|(field, text)| (field, reasoning::answer_in(text)))
            .unique_by(|&(_, text)| text)
            .collect()
    }

    /// Checks all the limits that need no model.
    pub fn check(&self) -> Result<()> {
        if let Some(chat) = &self.logged {
            return chat.check();
        }
        match &self.form {
            Form::Long | Form::Full => self.question.check(),
            Form::Chat(chat) => chat.check(),
            Form::Reply(text) => self.check_reply(text),
            Form::Short(sampling) => {
                self.question.check()?;
                sampling.check()?;
                self.check_sample_count(MAX_SAMPLES)?;
                check_length("samples", self.samples.iter().flatten())?;
                self.supplied().into_iter().try_for_each(|(field, text)| check_words(field, text))
            }
        }
    }

    pub fn check_sample_count(&self, most: usize) -> Result<()> {
        let count = self.samples.as_ref().map_or(0, Vec::len);
        check_count("there are", count, "samples", most, "leave some out")
    }

    /// Refuses a reply that is too long to be judged by sentence.
    pub fn check_size(reply: &str) -> Result<()> {
        let within = |count, unit, most| {
            check_count("the reply has", count, unit, most, "check it in parts")
        };
        within(reply.chars().count(), "characters", MOST_CHARACTERS)?;
        within(claims::segments(reply).len(), "sentences", MOST_SENTENCES)
    }

    fn check_reply(&self, reply: &str) -> Result<()> {
        ensure_or!(BadInput, !reply.trim().is_empty(), "the reply to check is empty");
        ensure_or!(
            BadInput,
            !(self.needs_writer() && self.question.text.is_empty()),
            "there is nothing to check the reply against\n  \
             give its sources, or samples, or the question so that a model can draw samples"
        );
        Self::check_size(reply)?;
        for length in self.samples.iter().flatten().map(|sample| sample.chars().count()) {
            check_count(
                "one of `samples` has",
                length,
                "characters",
                MOST_CHARACTERS,
                "check it in parts",
            )?;
        }
        self.check_sample_count(MOST_SAMPLES)?;
        check_length("question", [&self.question.text])?;
        check_length("context", &self.question.passages)?;

        if self.needs_writer() { self.question.check() } else { Ok(()) }
    }
}

pub fn check_words(field: &str, text: &str) -> Result<()> {
    let advice = "shorten it: the method is for short answers";
    check_count(&format!("{field} has"), rouge::split(text).len(), "words", MOST_WORDS, advice)
}
