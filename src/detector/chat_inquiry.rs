//! A chat on its way through the pipeline. The model writes the reply and its samples together. One
//! sentence is then judged whole, as a short answer is, and several are judged one by one.

use anyhow::Result;

use super::Detector;
use super::long_inquiry::LongInquiry;
use super::steps::Work;
use crate::engine::prompt::Prompter;
use crate::error::Error;
use crate::method::assessment::Assessment;
use crate::method::chat::{Chat, Origin};
use crate::method::evidence::Finish;
use crate::method::grade::rouge;
use crate::method::long::claims::{self, Kind};
use crate::method::long::reply::Reply;
use crate::method::question::Question;
use crate::method::traits::{Continuations, Prompt, Task, Ticket};
use crate::settings::Sampling;

/// The entailment model reads the question before every answer that it judges whole, so the two
/// together may have this many words.
const MOST_WORDS: usize = 150;

/// A chat's reply, once the model has written all of it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Written {
    /// It is without thinking, and without the white space around it.
    pub text: String,
    /// Whether it reached the token limit.
    pub is_cut_off: bool,
    /// How many tokens the messages have in the model's template.
    pub prompt_tokens: usize,
    /// How many of those were not read, since another prompt had started alike.
    pub reused_tokens: usize,
    /// How many tokens were drawn for it, thinking included and samples not.
    pub reply_tokens: usize,
}

#[derive(Clone)]
pub struct ChatInquiry {
    question: Question,
    origins: Vec<Origin>,
}

impl Written {
    pub(super) fn of(done: &Continuations) -> Self {
        Self {
            text: done.answers[0].text.clone(),
            is_cut_off: done.answers[0].finish == Finish::Length,
            prompt_tokens: done.prompt_tokens.len(),
            reused_tokens: done.reused_tokens,
            reply_tokens: done.reply_tokens,
        }
    }
}

impl Detector {
    /// Adds a chat to the questions under way, as [`submit`](Self::submit) does. Its reply comes as
    /// [`Text`](crate::Event::Text), then whole as [`Written`](crate::Event::Written), and its
    /// assessment after that.
    ///
    /// # Errors
    ///
    /// If the chat is empty or too long, or a setting of it is out of range.
    pub fn submit_chat(&mut self, chat: &Chat) -> Result<Ticket, Error> {
        self.open_chat(chat).map_err(Error::new)
    }

    fn open_chat(&mut self, chat: &Chat) -> Result<Ticket> {
        chat.check()?;
        let (ticket, limits) = (self.new_ticket(), &self.settings.chat);
        let (asked, most) = (chat.decoding.max_tokens, limits.max_tokens);
        let samples = chat.samples.unwrap_or(limits.samples);
        let max_tokens = asked.unwrap_or(most).min(most);
        let mut sampling = Sampling { samples, max_tokens, ..self.sampling() };
        sampling.until_settled &= chat.samples.is_none() && self.may_settle();
        if asked.is_some_and(|asked| asked <= most) {
            sampling.max_thinking_tokens = 0;
        }
        let decoding = chat.decoding.clone();
        let prompter = Prompter::long(&self.settings, self.llm.chat_format())?;
        let prompt = prompter.chat(chat.messages(), &decoding.stop)?;
        let prompt = Prompt { client: self.client, ..prompt };
        let (question, origins) = chat.question();
        let has_sources = !origins.is_empty();
        self.llm.submit(ticket, &prompt, Task::Reply { decoding, sampling, has_sources })?;
        self.inquiries.insert(ticket, Work::Chat(Box::new(ChatInquiry { question, origins })));
        Ok(ticket)
    }

    pub(super) fn conclude_chat(
        &mut self,
        ticket: Ticket,
        ChatInquiry { question, origins }: &ChatInquiry,
        mut done: Continuations,
    ) -> Result<Assessment> {
        // The client's own stop ended it, so nothing is missing.
        let lines = done.answers.iter_mut().filter(|answer| answer.finish == Finish::Newline);
        lines.for_each(|answer| answer.finish = Finish::Stop);
        let reply = Reply::new(&done.answers[0].text).with_question(question);
        let spoken = done.answers[1..].iter().filter(|sample| !sample.text.is_empty()).count();
        let mut assessment = if spoken == 0 && !reply.has_sources() {
            let reason = "there are neither samples nor sources";
            let mut assessment = Assessment::unjudged(question, done.answers.remove(0), reason);
            assessment.answer.iter_mut().for_each(|answer| answer.vector = None);
            assessment
        } else if spoken >= 2 && self.is_one_statement(&reply) {
            let mut whole = self.judge_drawn_sentence(ticket, question, done)?;
            if reply.has_sources() {
                whole.with_support_from(&self.checker.judge(&reply, Default::default())?);
            }
            whole
        } else {
            self.conclude_long(&LongInquiry::written_for(question), done)?
        };
        assessment.as_of_a_chat(origins.clone());
        Ok(assessment)
    }

    fn is_one_statement(&self, reply: &Reply) -> bool {
        let (question, text) = (reply.question.text(), &reply.text);
        let is_statement = || {
            let claims = claims::of(text, question, &self.settings.verdict.refusals);
            matches!(&claims[..], [only] if only.kind == Kind::Statement)
        };
        !question.is_empty()
            && rouge::split(question).len() + rouge::split(text).len() <= MOST_WORDS
            && is_statement()
    }
}
