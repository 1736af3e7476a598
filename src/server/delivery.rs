//! A reply on its way to the client, whoever writes it. Its frames pass as they come, but for the
//! last, which waits for the assessment. Under a gate, all of them wait.

use std::convert::Infallible;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{AppendHeaders, IntoResponse, Response};
use cleanse_method::assessment::{Assessment, Code, Warning};
use cleanse_method::chat::Route;
use cleanse_method::gates::Gates;
use cleanse_method::question::Question;
use cleanse_reports::render::annotation;
use cleanse_upstream::{Frame, Said};
use futures_util::{StreamExt, stream};

use super::State;
use super::failure::Failure;
use super::order::Terms;
use super::voice::{self, Voice, WITHHELD};

/// The local model, or an upstream.
pub trait Author: Send + 'static {
    /// Gives `None` after the last.
    fn next(&mut self) -> impl Future<Output = Result<Option<Frame>, Failure>> + Send;

    fn judge(&mut self, said: &Said) -> impl Future<Output = Result<Assessment, Failure>> + Send;

    /// Says that the frames hold no finished reply, for this reason.
    fn broke_off(&self, cause: &str) -> Failure;
}

pub struct Delivery<A> {
    author: A,
    state: Arc<State>,
    terms: Terms,
    is_streamed: bool,
    warnings: Vec<Warning>,
    said: Said,
    held: Vec<Frame>,
    /// Which of those ends the reply.
    last: Option<usize>,
    probability: Option<f64>,
    /// The number of the next event of `/v1/responses`.
    sequence: u64,
}

impl<A: Author> Delivery<A> {
    pub async fn respond(
        author: A,
        state: Arc<State>,
        terms: Terms,
        is_streamed: bool,
        warnings: Vec<Warning>,
    ) -> Result<Response, Failure> {
        let (said, held, last, probability, sequence) = Default::default();
        let mut delivery = Self {
            author,
            state,
            terms,
            is_streamed,
            warnings,
            said,
            held,
            last,
            probability,
            sequence,
        };
        if is_streamed {
            return Ok(delivery.streamed());
        }
        let body = delivery.next().await?.0.pop().map(|whole| whole.data).unwrap_or_default();
        Ok(with_probability(delivery.probability, ([(CONTENT_TYPE, "application/json")], body)))
    }

    fn streamed(self) -> Response {
        let batches = stream::unfold(Some(self), async |open: Option<Self>| {
            let mut delivery = open?;
            let (frames, has_ended) = delivery.next().await.unwrap_or_else(|failure| {
                (vec![voice::failed(delivery.terms.route, &failure)], true)
            });
            let events: Vec<_> = frames
                .into_iter()
                .map(|frame| Ok::<_, Infallible>(delivery.event(frame)))
                .collect();
            Some((stream::iter(events), (!has_ended).then_some(delivery)))
        });
        // Without the header, nginx would gather the chunks.
        let unbuffered = [("x-accel-buffering", "no")];
        (unbuffered, Sse::new(batches.flatten()).keep_alive(KeepAlive::default())).into_response()
    }

    fn event(&mut self, mut frame: Frame) -> sse::Event {
        if let Some(number) = frame.json.get("sequence_number") {
            let number = number.as_u64().unwrap_or_default().max(self.sequence);
            frame.edit(|json| json["sequence_number"] = number.into());
            self.sequence = number.saturating_add(1);
        }
        frame.event.into_iter().fold(sse::Event::default(), sse::Event::event).data(frame.data)
    }

    /// Gives the frames that may go out now, and whether they are the last.
    async fn next(&mut self) -> Result<(Vec<Frame>, bool), Failure> {
        let is_gated = self.terms.min_probability.is_some();
        loop {
            let frame = match self.author.next().await {
                Ok(Some(frame)) => frame,
                Err(failure) if self.last.is_none() => return Err(failure),
                _ => return Ok((self.conclude().await?, true)),
            };
            self.said.hear(&frame);
            if let Some(message) = &self.said.error {
                // Such a frame may hold a part of the reply.
                return if is_gated {
                    Err(self.author.broke_off(message))
                } else {
                    Ok((vec![frame], true))
                };
            }
            let is_whole = !self.is_streamed && frame.json["choices"][0].is_object();
            if self.last.is_none()
                && frame.is_done()
                && self.terms.route != Route::Responses
                && (self.said.calls_tool || !self.said.text.is_empty())
            {
                // Some servers never give a `finish_reason`.
                self.last = Some(self.held.len());
                self.held.extend(self.voice().closing("", "stop", None, None).into_iter().take(1));
            } else if self.said.has_ended || is_whole {
                self.last.get_or_insert(self.held.len());
            } else if self.is_streamed && !is_gated && !frame.is_done() {
                return Ok((vec![frame], false));
            }
            self.held.push(frame);
        }
    }

    /// A reply that was written but could not be judged is delivered, with no probability.
    async fn conclude(&mut self) -> Result<Vec<Frame>, Failure> {
        let mut last = self
            .last
            .ok_or_else(|| self.author.broke_off("its response held no finished reply"))?;
        let judged = self.author.judge(&self.said).await;
        let mut assessment = judged.unwrap_or_else(|failure| {
            Assessment::failed(&Question::default(), &anyhow::anyhow!(failure.message))
        });
        assessment.warnings.append(&mut self.warnings);
        let (mut frames, is_withheld) =
            (std::mem::take(&mut self.held), self.gate(&mut assessment));
        let Said { text, calls_tool, has_more_choices, usage, .. } = &self.said;
        if is_withheld {
            assessment.withhold();
            self.state.metrics.withheld.inc();
            if *calls_tool && !has_more_choices {
                frames.iter_mut().for_each(voice::silence);
            } else {
                // Any field of an upstream's may repeat the text, so none is kept.
                let voice = self.voice();
                frames =
                    [voice.opening(), voice.closing("", WITHHELD, usage.clone(), None)].concat();
                let mut heard = Said::default();
                last = frames
                    .iter()
                    .position(|frame| {
                        heard.hear(frame);
                        heard.has_ended
                    })
                    .unwrap_or_default();
            }
        }
        // A line beside a call would be taken for the model's answer.
        let line = (self.terms.is_annotated && !calls_tool).then(|| {
            annotation::after(if is_withheld { "" } else { text }, &assessment, is_withheld)
        });
        let before = voice::amend(&mut frames[last], &assessment, line.as_deref());
        frames.splice(last..last, before);
        self.probability = assessment.probability();
        Ok(frames)
    }

    /// Tells whether the reply's text is withheld.
    fn gate(&self, assessment: &mut Assessment) -> bool {
        let Said { text, calls_tool, has_more_choices, .. } = &self.said;
        let min_probability = self.terms.min_probability;
        let mut passes = Gates { min_probability, ..Gates::default() }.apply(assessment).is_empty();
        if *calls_tool {
            assessment
                .warn(Code::ToolCallNotJudged, "the reply calls a tool, and a call is not judged");
            passes |= text.trim().is_empty() || assessment.claims_nothing();
        }
        if *has_more_choices {
            assessment.warn(
                Code::NotChecked,
                "only the first choice was judged, so the reply passes no gate",
            );
            passes = false;
        }
        assessment.passed = assessment.passed.and(Some(passes));
        min_probability.is_some() && !passes
    }

    fn voice(&self) -> Voice {
        let mut voice = Voice::new(
            self.terms.route,
            self.is_streamed,
            self.said.model.clone().unwrap_or_default(),
        );
        voice.streams_usage = self.is_streamed && self.said.usage.is_some();
        voice.id = self.said.id.clone().unwrap_or(voice.id);
        voice
    }
}

pub fn with_probability(probability: Option<f64>, body: impl IntoResponse) -> Response {
    let header = probability.map(|found| ("x-cleanse-probability", found.to_string()));
    (AppendHeaders(header), body).into_response()
}
