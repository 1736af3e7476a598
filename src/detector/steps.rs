//! Several questions at once, a step at a time.

use anyhow::{Context, Result};

use super::Detector;
use super::inquiry::Inquiry;
use super::long_inquiry::LongInquiry;
use super::request::Request;
use crate::error::Error;
use crate::method::assessment::Assessment;
use crate::method::evidence::Evidence;
use crate::method::question::Question;
use crate::method::traits::{Continuations, Output, Ticket};
use crate::settings::Sampling;

/// What a [`step`](Detector::step) brings for one question.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The next piece of the model's answer, as soon as it is drawn. Thinking is left out. The
    /// assessment has the final text, which differs only if the model takes back what it wrote.
    Text(Ticket, String),
    /// The question is finished, and this is its last event.
    Done(Ticket, Result<Box<Assessment>, Error>),
}

/// A question that is under way.
pub(super) enum Work {
    Short(Box<Inquiry>),
    Long(Box<LongInquiry>),
}

/// Only a short answer has evidence beside its assessment.
type Concluded = (Assessment, Option<Evidence>);

impl Work {
    fn shows_text(&self) -> bool {
        match self {
            Self::Short(inquiry) => inquiry.shows_text(),
            Self::Long(inquiry) => inquiry.shows_text(),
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
        let (ticket, request) = (self.new_ticket(), Request::drawing(question.into(), sampling));
        let inquiry = self.open(ticket, request).map_err(Error::new)?;
        self.inquiries.insert(ticket, Work::Short(Box::new(inquiry)));
        Ok(ticket)
    }

    /// Reads one batch of a new question's prompt, and draws one more token for every answer of
    /// every question under way. Questions that share a step are rounded a little otherwise than
    /// alone, which now and then changes a sample.
    pub fn step(&mut self) -> Vec<Event> {
        self.advance(None);
        std::mem::take(&mut self.events)
    }

    /// Drops a question, which then has no further event. A finished ticket is ignored.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.llm.cancel(ticket);
        self.inquiries.remove(&ticket);
        self.events.retain(|(Event::Text(own, _) | Event::Done(own, _))| *own != ticket);
    }

    /// Whether no question is under way, and no event is waiting.
    pub fn is_idle(&self) -> bool {
        self.inquiries.is_empty() && self.events.is_empty()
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
        std::iter::repeat_with(|| self.advance(Some(ticket)))
            .flatten()
            .next()
            .context("the question never ended")?
    }

    pub(super) fn new_ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    /// Gives `None` if the question has gone on to another task.
    fn take_on(
        &mut self,
        ticket: Ticket,
        work: &mut Work,
        done: Continuations,
    ) -> Result<Option<Concluded>> {
        Ok(match work {
            Work::Short(inquiry) => {
                self.resume(ticket, inquiry, done)?.map(|(found, evidence)| (found, Some(evidence)))
            }
            Work::Long(inquiry) => Some((self.conclude_long(inquiry, done)?, None)),
        })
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
                Output::Done(ticket, done) => {
                    let Some(mut inquiry) = self.inquiries.remove(&ticket) else { continue };
                    match done.and_then(|done| self.take_on(ticket, &mut inquiry, done)).transpose()
                    {
                        None => drop(self.inquiries.insert(ticket, inquiry)),
                        Some(assessed) if Some(ticket) == awaited => result = Some(assessed),
                        Some(assessed) => {
                            let assessment = assessed.map(|(assessment, _)| Box::new(assessment));
                            self.events.push(Event::Done(ticket, assessment.map_err(Error::new)));
                        }
                    }
                }
            }
        }
        result
    }
}
