//! A long answer on its way through the pipeline: the model writes it or its samples, and the
//! checker then judges its sentences.

use anyhow::Result;

use super::Detector;
use super::checker::Drawn;
use super::request::Request;
use super::steps::Work;
use crate::engine::prompt::{Prompter, reasoning};
use crate::error::{Error, ErrorKind};
use crate::method::assessment::{Assessment, Warning, milliseconds};
use crate::method::grade::rouge;
use crate::method::long::reply::Reply;
use crate::method::question::Question;
use crate::method::sources::Sources;
use crate::method::text;
use crate::method::traits::{Continuations, Prompt, Task, Ticket};
use crate::settings::Sampling;

/// A supplied sentence of no more words is a short answer.
const SHORT_ANSWER: usize = 25;
/// Sources that do not fit the model are excerpted, with these many pieces around each close one.
const REACHES: [usize; 3] = [6, 2, 0];

#[derive(Clone)]
pub struct LongInquiry {
    /// Its text is empty if the model is to write it.
    reply: Reply,
    is_excerpted: bool,
}

impl LongInquiry {
    pub fn written_for(question: &Question) -> Self {
        Self { reply: Reply::default().with_question(question), is_excerpted: false }
    }

    pub fn shows_text(&self) -> bool {
        self.reply.text.is_empty()
    }
}

impl Detector {
    /// Lets the model answer freely, and judges each of its [`sentences`](Assessment::sentences):
    /// against the question's passages if it has any, and else against further samples.
    ///
    /// # Errors
    ///
    /// As for [`ask`](Self::ask).
    pub fn ask_long(&mut self, question: impl Into<Question>) -> Result<Assessment, Error> {
        self.assess_long(question.into()).map_err(Error::new)
    }

    /// Does what [`Checker::check`](crate::Checker::check) does. For a reply with neither sources
    /// nor samples, the model draws samples from its question.
    ///
    /// # Errors
    ///
    /// If the reply is empty or past a limit, or has nothing to be checked against, or a model fails.
    pub fn check(&mut self, reply: &Reply) -> Result<Assessment, Error> {
        self.assess_reply(reply).map_err(Error::new)
    }

    pub(crate) fn assess_long(&mut self, question: Question) -> Result<Assessment> {
        question.check()?;
        match &question.answer {
            Some(answer) => self.assess_reply(&Reply::new(answer).with_question(&question)),
            None => self.write(Reply::default().with_question(question)),
        }
    }

    pub(crate) fn assess_reply(&mut self, reply: &Reply) -> Result<Assessment> {
        if !reply.needs_samples() {
            return self.checker.assess(reply);
        }
        let ticket = self.new_ticket();
        let work = self.open_reply(ticket, reply)?;
        Ok(self.finish(ticket, work)?.0)
    }

    /// Has the model draw the samples that a supplied reply lacks.
    pub(super) fn open_reply(&mut self, ticket: Ticket, reply: &Reply) -> Result<Work> {
        reply.check()?;
        reply.question.check()?;
        let has_tags = reasoning::answer_in(&reply.text) != reply.text.trim();
        if has_tags
            || text::all_segments(&reply.text).len() > 1
            || rouge::split(&reply.text).len() > SHORT_ANSWER
        {
            let inquiry = self.open_long(ticket, reply.clone(), self.settings.long_sampling())?;
            return Ok(Work::Long(Box::new(inquiry)));
        }
        let question = reply.question.clone().with_answer(&reply.text);
        let sentence = Some(reply.text.clone());
        let request = Request { sentence, ..Request::drawing(question, self.sampling()) };
        Ok(Work::Short(Box::new(self.open(ticket, request)?)))
    }

    fn write(&mut self, reply: Reply) -> Result<Assessment> {
        let ticket = self.new_ticket();
        let inquiry = self.open_long(ticket, reply, self.settings.long_sampling())?;
        Ok(self.finish(ticket, Work::Long(Box::new(inquiry)))?.0)
    }

    /// Sources decide where there are any, so no samples are drawn then.
    fn open_long(
        &mut self,
        ticket: Ticket,
        reply: Reply,
        mut sampling: Sampling,
    ) -> Result<LongInquiry> {
        if reply.has_sources() {
            sampling.samples = 0;
        }
        let mut submit = |passages: &[String]| {
            let question = reply.question.clone().with_contexts(passages);
            let prompt = Prompter::long(&self.settings, self.llm.chat_format())?.ask(&question)?;
            self.llm.submit(ticket, &Prompt { client: self.client, ..prompt }, Task::Draw(sampling))
        };
        let mut submitted = submit(&reply.sources);
        let (mut sources, mut is_excerpted) = (None, false);
        for reach in REACHES {
            if reply.has_sources()
                && submitted.as_ref().is_err_and(|e| ErrorKind::of(e) == ErrorKind::TooLong)
            {
                let sources = sources.get_or_insert_with(|| Sources::of(&reply.sources));
                (submitted, is_excerpted) =
                    (submit(&[sources.excerpt(reply.question.text(), reach)]), true);
            }
        }
        submitted.map(|()| LongInquiry { reply, is_excerpted })
    }

    pub(super) fn conclude_long(
        &mut self,
        inquiry: &LongInquiry,
        done: Continuations,
    ) -> Result<Assessment> {
        let mut samples = done.answers;
        if !self.keeps_vectors {
            samples.iter_mut().for_each(|answer| answer.vector = None);
        }
        // Beside a supplied reply, the model's own answer is one more sample.
        let answer = inquiry.shows_text().then(|| samples.remove(0));
        let text = answer.as_ref().map_or(&inquiry.reply.text, |own| &own.text).clone();
        let mut assessment = self
            .checker
            .judge(&Reply { text, ..inquiry.reply.clone() }, Drawn { answer, samples })?;
        self.model.warnings.iter().for_each(|warning| assessment.warn(warning.clone()));
        if inquiry.is_excerpted {
            let message = "the sources do not fit the model, so it read only the parts closest to \
                           the question; its sentences were checked against all of them";
            assessment.warn(Warning::new("sources_excerpted", message));
        }
        assessment
            .devices
            .iter_mut()
            .for_each(|devices| devices.llm.clone_from(&self.model.device));
        let timings = &mut assessment.timings;
        (timings.prefill_ms, timings.decode_ms) =
            (milliseconds(done.prefill), milliseconds(done.decode));
        timings.reused_tokens = Some(done.reused_tokens);
        Ok(assessment)
    }
}
