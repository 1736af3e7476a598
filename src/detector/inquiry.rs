//! One question on its way through the pipeline. Each stage waits for one task of the language model.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::request::{Request, Samples};
use super::{Detector, pipeline, self_check};
use crate::error::ErrorKind;
use crate::method::assessment::{Assessment, Devices, Timings, Warning, milliseconds};
use crate::method::calibration::Authorship;
use crate::method::evidence::{Answer, Evidence, Extras, Grounding};
use crate::method::passage::{self, Reading};
use crate::method::question::Question;
use crate::method::traits::{Continuations, Pair, Prompt, Task, Ticket};
use crate::method::{language, restating};
use crate::settings::{CalibrationChoice, Language, Sampling};

#[derive(Clone)]
pub struct Inquiry {
    request: Request,
    language: Language,
    prompt: Prompt,
    extras: Extras,
    /// Why the calibration does not hold for this question, if it does not.
    misfit: Option<String>,
    stage: Stage,
    prompt_tokens: Vec<u32>,
    /// It is that of the first task, since the later ones reuse the same prompt.
    reused_tokens: Option<usize>,
    prefill: Duration,
    decode: Duration,
    nli: Duration,
    warnings: Vec<Warning>,
}

#[derive(Clone)]
enum Stage {
    /// The model reads the supplied answer, and will then draw samples.
    ReadingAnswer(Sampling),
    /// The model writes or reads the samples. A supplied answer takes the greedy one's place.
    Sampling(Option<Answer>),
    SelfChecking(Box<Evidence>),
}

impl Inquiry {
    fn new(request: Request, language: Language, extras: Extras) -> Self {
        let (prompt, misfit, prompt_tokens, reused_tokens, warnings) = Default::default();
        let [prefill, decode, nli] = Default::default();
        Self {
            request,
            language,
            prompt,
            extras,
            misfit,
            stage: Stage::Sampling(None),
            prompt_tokens,
            reused_tokens,
            prefill,
            decode,
            nli,
            warnings,
        }
    }

    /// Whether the greedy text that is being drawn is the answer that will be judged.
    pub fn shows_text(&self) -> bool {
        self.request.authorship() == Authorship::Model
    }
}

impl Detector {
    /// Checks every limit, and gives the model its first task. Nothing is computed yet.
    pub(super) fn open(&mut self, ticket: Ticket, request: Request) -> Result<Inquiry> {
        request.check()?;
        let question = &request.question;
        let language = language::under(&self.settings, question);
        let prompt = Prompt { client: self.client, ..self.prompter(language)?.ask(question)? };
        self.check_supplied_lengths(&request, language)?;
        let sampling = match request.samples {
            Samples::Drawn(sampling) => sampling,
            Samples::Supplied(_) => self.settings.sampling,
        };
        let misfit = self.misfit(language, sampling)?;
        let extras = if request.all_scores { Extras::ALL } else { self.extras(misfit.as_deref()) };
        let (stage, task) = match (&request.samples, &question.answer) {
            (Samples::Drawn(_), None) => {
                // P(True) is a further task, which must wait for all the samples.
                let until_settled =
                    sampling.until_settled && self.may_settle() && !extras.self_check;
                let sampling = Sampling { until_settled, ..sampling };
                let strays_from =
                    self.settings.shortcuts().stops_strays.then(|| question.text.clone());
                (Stage::Sampling(None), Task::Answer { sampling, strays_from })
            }
            (Samples::Drawn(_), Some(answer)) => {
                (Stage::ReadingAnswer(sampling), Task::Replay(vec![answer.clone()]))
            }
            (Samples::Supplied(samples), answer) => {
                let texts = [&[answer.clone().unwrap_or_default()], &samples[..]].concat();
                (Stage::Sampling(None), Task::Replay(texts))
            }
        };
        self.llm.submit(ticket, &prompt, task)?;
        Ok(Inquiry { prompt, misfit, stage, ..Inquiry::new(request, language, extras) })
    }

    /// A user's calibration, and its error budget, hold only for all the samples.
    pub(super) fn may_settle(&self) -> bool {
        !self.settings.all_scores
            && !matches!(self.settings.calibration(), CalibrationChoice::File(_))
    }

    /// Judges a chat's reply of one sentence, which the model has drawn with its samples.
    pub(super) fn judge_drawn_sentence(
        &mut self,
        ticket: Ticket,
        question: &Question,
        done: Continuations,
    ) -> Result<Assessment> {
        let sentence = done.answers.first().map(|reply| reply.text.clone());
        let request = Request { sentence, ..Request::drawing(question.clone(), self.sampling()) };
        let extras = Extras { reading: true, ..Extras::default() };
        let mut inquiry = Inquiry::new(request, language::under(&self.settings, question), extras);
        Ok(self.resume(ticket, &mut inquiry, done)?.context("the reply was not judged")?.0)
    }

    /// Takes a finished task, and either gives the model the next or concludes.
    pub(super) fn resume(
        &mut self,
        ticket: Ticket,
        inquiry: &mut Inquiry,
        done: Continuations,
    ) -> Result<Option<(Assessment, Evidence)>> {
        let Continuations { mut answers, prompt_tokens, reused_tokens, prefill, decode, .. } = done;
        inquiry.reused_tokens.get_or_insert(reused_tokens);
        inquiry.prefill += prefill;
        inquiry.decode += decode;
        let evidence = match std::mem::replace(&mut inquiry.stage, Stage::Sampling(None)) {
            Stage::ReadingAnswer(sampling) => {
                inquiry.stage = Stage::Sampling(answers.pop());
                return self
                    .llm
                    .submit(ticket, &inquiry.prompt, Task::Draw(sampling))
                    .map(|()| None);
            }
            Stage::Sampling(supplied) => {
                inquiry.prompt_tokens = prompt_tokens;
                let own = answers.remove(0);
                let mut evidence =
                    self.group(inquiry, Evidence::new(supplied.unwrap_or(own), answers))?;
                if inquiry.extras.reading {
                    evidence.measurements.reading = self.read(inquiry, &evidence.answer.text)?;
                }
                if inquiry.extras.self_check && !evidence.answer.text.is_empty() {
                    let (question, check) = (&inquiry.request.question, &self.settings.self_check);
                    let prompter = self.prompter(inquiry.language)?;
                    let prompt =
                        prompter.follow_up(question, &evidence.answer.text, &check.question)?;
                    let prompt = Prompt { client: inquiry.prompt.client, ..prompt };
                    inquiry.stage = Stage::SelfChecking(Box::new(evidence));
                    return self
                        .llm
                        .submit(ticket, &prompt, self_check::task(check))
                        .map(|()| None);
                }
                evidence
            }
            Stage::SelfChecking(mut evidence) => {
                evidence.measurements.p_true =
                    Some(self_check::p_true(&self.settings.self_check, &answers));
                *evidence
            }
        };
        self.conclude(inquiry, evidence).map(Some)
    }

    /// The two longest texts make the longest pair that clustering could ask for.
    fn check_supplied_lengths(&mut self, request: &Request, language: Language) -> Result<()> {
        let entailer = self.checker.entailers.for_language(language, &self.settings)?;
        let mut longest = request.supplied().k_largest_by_key(2, |(_, text)| text.len());
        let Some((field, premise)) = longest.next() else { return Ok(()) };
        let pair = Pair::plain(premise, longest.next().unwrap_or_default().1);
        let checked = entailer.model.check_length(&pair);
        checked.map_err(|error| ErrorKind::TooLong.error(format!("{field} is too long: {error:#}")))
    }

    fn group(&mut self, inquiry: &mut Inquiry, mut evidence: Evidence) -> Result<Evidence> {
        let (question, all_pairs) = (&inquiry.request.question, inquiry.extras.all_pairs);
        let shortcuts = self.settings.shortcuts();
        let entailer = self.checker.entailers.for_language(inquiry.language, &self.settings)?;
        let started = Instant::now();
        pipeline::group(&mut evidence, question, all_pairs, shortcuts, entailer)?;
        match (inquiry.request.authorship(), &question.answer) {
            (Authorship::SuppliedSamples, None) => evidence = pipeline::adopt_most_agreed(evidence),
            (Authorship::Chat, _) | (_, Some(_)) if shortcuts.compares_words => {
                restating::place_answer(&mut evidence, question.text(), entailer.model.as_mut())?;
            }
            _ => {}
        }
        inquiry.nli += started.elapsed();
        evidence.measurements.grounding = Grounding::of(question, &evidence.answer.text);
        evidence.measurements.echo = passage::echo(question.text(), &evidence.answer.text);
        Ok(evidence)
    }

    /// A reader that cannot be had costs only its scores, so that offline use goes on working.
    fn read(&mut self, inquiry: &mut Inquiry, answer: &str) -> Result<Option<Reading>> {
        let question = &inquiry.request.question;
        let entailer = self.checker.entailers.for_language(inquiry.language, &self.settings)?;
        let started = Instant::now();
        let mut reading = Reading::of(question, answer, entailer.model.as_mut())?;
        inquiry.nli += started.elapsed();
        if let Some((reading, context)) = reading.as_mut().zip(question.context.as_deref())
            && inquiry.language != Language::Other
            && passage::asks_for_a_span(question.text())
        {
            match self.checker.entailers.reader(&self.settings) {
                Ok(Some(reader)) => {
                    let started = Instant::now();
                    reading.found =
                        reader.find(&passage::as_addressed(question.text(), context), context)?;
                    inquiry.nli += started.elapsed();
                }
                Ok(None) => {}
                Err(reason) => inquiry.warnings.push(Warning::new("no_reader", reason)),
            }
        }
        Ok(reading)
    }

    fn conclude(
        &mut self,
        inquiry: &Inquiry,
        mut evidence: Evidence,
    ) -> Result<(Assessment, Evidence)> {
        if !self.keeps_vectors {
            evidence.answers_mut().for_each(|answer| answer.vector = None);
        }
        let (request, language) = (&inquiry.request, inquiry.language);
        let entailer = self.checker.entailers.for_language(language, &self.settings)?;
        let mut assessment = pipeline::assess(
            &evidence,
            &request.question,
            language,
            &self.settings.verdict,
            entailer,
        );
        let warnings = self.model.warnings.iter().chain(&inquiry.warnings);
        warnings.for_each(|warning| assessment.warn(warning.clone()));
        if let Some(calibrator) = &self.calibrator
            && (calibrator.is_built_in || request.sentence.is_none())
        {
            calibrator.apply(
                &mut assessment,
                &request.question,
                request.authorship(),
                inquiry.misfit.as_deref(),
            );
        }
        if request.question.has_only_blank_passages() {
            assessment.find_unsupported();
        }
        assessment.devices =
            Some(Devices { llm: self.model.device.clone(), nli: entailer.device.clone() });
        assessment.prompt_tokens = self.keeps_vectors.then(|| inquiry.prompt_tokens.clone());
        assessment.timings = Timings {
            prefill_ms: milliseconds(inquiry.prefill),
            decode_ms: milliseconds(inquiry.decode),
            nli_ms: milliseconds(inquiry.nli),
            reused_tokens: inquiry.reused_tokens,
            peak_memory_mb: None,
        };
        if let Some(reply) = &request.sentence {
            assessment.as_one_sentence(reply);
            if self.settings.calibration() != CalibrationChoice::BuiltIn {
                let language = language::of_reply(&self.settings, reply);
                self.checker.rate_as_chosen(&mut assessment, language)?;
            }
        }
        Ok((assessment, evidence))
    }
}
