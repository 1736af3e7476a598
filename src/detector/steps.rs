//! Several questions at once, a step at a time.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Detector;
use super::chat_inquiry::{ChatInquiry, Written};
use super::inquiry::Inquiry;
use super::judging::{Backlog, Concluded};
use super::long_inquiry::LongInquiry;
use super::pacing::Memory;
use super::request::Request;
use crate::error::Error;
use crate::method::assessment::Assessment;
use crate::method::evidence::Evidence;
use crate::method::long::reply::Reply;
use crate::method::question::Question;
use crate::method::traits::{Continuations, Output, Round, Ticket, Token};
use crate::settings::Sampling;

/// A step judges for about this long, and leaves the rest to later ones.
const SLICE: Duration = Duration::from_millis(250);

/// What a [`step`](Detector::step) brings for one question.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The next piece of the model's answer, as soon as it is drawn. Thinking is left out. The
    /// assessment has the final text, which differs only if the model takes back what it wrote.
    Text(Ticket, String),
    /// The tokens of the text that follows, if a chat's [`Decoding`](crate::Decoding) asks for them.
    Tokens(Ticket, Vec<Token>),
    /// A chat's reply is complete, and is now being judged.
    Written(Ticket, Written),
    /// The question is finished, and this is its last event.
    Done(Ticket, Result<Box<Assessment>, Error>),
}

/// A question that is under way.
#[derive(Clone)]
pub(super) enum Work {
    Short(Box<Inquiry>),
    Long(Box<LongInquiry>),
    Chat(Box<ChatInquiry>),
    /// It came with its sources or samples, and needs no language model.
    Supplied(Box<Reply>),
}

impl Event {
    /// The question that it is about.
    pub fn ticket(&self) -> Ticket {
        let (Self::Text(ticket, _)
        | Self::Tokens(ticket, _)
        | Self::Written(ticket, _)
        | Self::Done(ticket, _)) = self;
        *ticket
    }

    fn of_result(ticket: Ticket, result: Result<Concluded>) -> Self {
        Self::Done(ticket, result.map(|(assessment, _)| Box::new(assessment)).map_err(Error::new))
    }
}

impl Work {
    fn shows_text(&self) -> bool {
        match self {
            Self::Short(inquiry) => inquiry.shows_text(),
            Self::Long(inquiry) => inquiry.shows_text(),
            Self::Chat(_) => true,
            Self::Supplied(_) => false,
        }
    }
}

impl Detector {
    /// The sampling of the settings, to pass to [`submit`](Self::submit) as it is or changed.
    pub fn sampling(&self) -> Sampling {
        self.settings.sampling
    }

    /// Adds a question to those under way. Nothing is computed until [`step`](Self::step).
    ///
    /// ```no_run
    /// use cleanse::{Detector, Event};
    ///
    /// let mut detector = Detector::builder().build()?;
    /// for question in ["Who wrote Hamlet?", "Where is Tartu?"] {
    ///     detector.submit(question, detector.sampling())?;
    /// }
    /// while !detector.is_idle() {
    ///     for event in detector.step() {
    ///         if let Event::Done(ticket, result) = event {
    ///             println!("{ticket:?}: {:?}", result?.verdict());
    ///         }
    ///     }
    /// }
    /// # Ok::<(), cleanse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the question is empty or too long, or the sampling is out of range.
    pub fn submit(
        &mut self,
        question: impl Into<Question>,
        sampling: Sampling,
    ) -> Result<Ticket, Error> {
        self.submit_request(Request::drawing(question.into(), sampling))
    }

    /// Does the same for a reply that [`check`](Self::check) would take.
    ///
    /// # Errors
    ///
    /// If the reply is empty or past a limit, or has nothing to be checked against.
    pub fn submit_reply(&mut self, reply: &Reply) -> Result<Ticket, Error> {
        let ticket = self.new_ticket();
        if reply.needs_samples() {
            let work = self.open_reply(ticket, reply).map_err(Error::new)?;
            self.inquiries.insert(ticket, work);
        } else {
            reply.check().map_err(Error::new)?;
            let work = Work::Supplied(Box::new(reply.clone()));
            self.backlog.push_back(Backlog::new(
                ticket,
                work,
                Continuations::default(),
                Memory::default(),
            ));
        }
        Ok(ticket)
    }

    pub(crate) fn submit_request(&mut self, request: Request) -> Result<Ticket, Error> {
        let ticket = self.new_ticket();
        let inquiry = self.open(ticket, request).map_err(Error::new)?;
        self.inquiries.insert(ticket, Work::Short(Box::new(inquiry)));
        Ok(ticket)
    }

    /// Reads one batch of a new question's prompt, and draws one more token for every answer of
    /// every question under way. Questions that share a step are rounded a little otherwise than
    /// alone, which now and then changes a sample. While chats or supplied replies wait to be
    /// judged, every second step does a part of that instead.
    pub fn step(&mut self) -> Vec<Event> {
        self.has_just_judged = !self.has_just_judged && !self.backlog.is_empty();
        if self.has_just_judged {
            let judged = self.judge_for(SLICE);
            self.events.extend(judged.map(|(ticket, result)| Event::of_result(ticket, result)));
        } else {
            self.advance(None);
        }
        std::mem::take(&mut self.events)
    }

    /// Drops a question, which then has no further event. A finished ticket is ignored.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.llm.cancel(ticket);
        self.inquiries.remove(&ticket);
        self.first_rounds.remove(&ticket);
        self.backlog.retain(|own| own.ticket != ticket);
        self.events.retain(|event| event.ticket() != ticket);
    }

    /// Whether no question is under way, and no event is waiting.
    pub fn is_idle(&self) -> bool {
        self.inquiries.is_empty() && self.backlog.is_empty() && self.events.is_empty()
    }

    pub(crate) fn assess(&mut self, request: Request) -> Result<(Assessment, Evidence)> {
        let ticket = self.new_ticket();
        let inquiry = self.open(ticket, request)?;
        let (assessment, evidence) = self.finish(ticket, Work::Short(Box::new(inquiry)))?;
        Ok((assessment, evidence.context("a short answer has no evidence")?))
    }

    /// Runs one question to its end. Other questions' events wait for the next `step`.
    pub(super) fn finish(&mut self, ticket: Ticket, work: Work) -> Result<Concluded> {
        self.inquiries.insert(ticket, work);
        loop {
            // A question between its rounds keeps its cells, for which this one may be waiting.
            if !self.backlog.iter().any(Backlog::is_in_rounds) {
                let Some(result) = self.advance(Some(ticket)) else { continue };
                return result;
            }
            match self.judge_for(SLICE) {
                Some((own, result)) if own == ticket => return result,
                other => {
                    self.events.extend(other.map(|(own, result)| Event::of_result(own, result)))
                }
            }
        }
    }

    pub(super) fn new_ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    /// Gives the result of the `awaited` question if it has ended, and makes events of all else.
    fn advance(&mut self, awaited: Option<Ticket>) -> Option<Result<Concluded>> {
        let mut result = None;
        for output in self.llm.step() {
            match output {
                Output::Text(ticket, text) => {
                    let is_shown = self.inquiries.get(&ticket).is_some_and(|own| own.shows_text());
                    self.events.extend(
                        (is_shown && Some(ticket) != awaited).then_some(Event::Text(ticket, text)),
                    );
                }
                Output::Tokens(ticket, tokens) => self.events.push(Event::Tokens(ticket, tokens)),
                Output::Done(ticket, done) => {
                    let Some(work) = self.inquiries.remove(&ticket) else { continue };
                    let is_chat = matches!(work, Work::Chat(_));
                    let takes_turns = is_chat || self.takes_turns && Some(ticket) != awaited;
                    let memory = self.first_rounds.remove(&ticket).unwrap_or_default();
                    match done {
                        Ok(done) if takes_turns || done.round != Round::Only => {
                            let is_written = is_chat && done.round != Round::Second;
                            let written = is_written.then(|| Written::of(&done));
                            self.events.extend(written.map(|own| Event::Written(ticket, own)));
                            self.backlog.push_back(Backlog::new(ticket, work, done, memory));
                        }
                        done => {
                            match done.and_then(|done| self.take_on(ticket, work, done)).transpose()
                            {
                                Some(ended) if Some(ticket) == awaited => result = Some(ended),
                                ended => self
                                    .events
                                    .extend(ended.map(|own| Event::of_result(ticket, own))),
                            }
                        }
                    }
                }
            }
        }
        result
    }
}
