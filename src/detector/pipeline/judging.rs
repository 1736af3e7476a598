//! From an answer and its samples to evidence.

use std::time::Instant;

use anyhow::Result;
use cleanse_base::settings::Language;
use cleanse_method::assessment::Code;
use cleanse_method::calibration::{Situation, Subject};
use cleanse_method::cluster::Clustering;
use cleanse_method::evidence::{Answer, Evidence, Extras, Grounding, Measurements};
use cleanse_method::long::evidence::BySentence;
use cleanse_method::long::judging::{against_samples, against_sources};
use cleanse_method::passage::{self, Reading};
use cleanse_method::probe::Readout;
use cleanse_method::traits::{Found, Task};
use cleanse_method::{refusal, restating};

use super::{Plan, Run};
use crate::detector::link::LinkedJudge;

impl Run<'_> {
    pub(super) async fn judge(
        &mut self,
        mut answers: Vec<Answer>,
        plan: &Plan,
    ) -> Result<Evidence> {
        let (judge, settings) =
            (&LinkedJudge(self.link, plan.entailer.clone()), &self.setup.settings);
        let (question, answer) = (&self.case.question, answers.remove(0));
        let is_supplied = self.case.supplied_answer().is_some();
        if !plan.is_whole {
            let mut evidence =
                Evidence { answer, samples: answers, measurements: Measurements::default() };
            let found = if self.case.has_sources() {
                against_sources(question, &evidence.answer.text, &plan.claims, judge, self.link)
                    .await?
            } else {
                let probe = self.setup.probe(&Situation {
                    subject: Subject::AgainstOwnSamples,
                    ..plan.situation.clone()
                });
                against_samples(question.text(), &evidence, &plan.claims, is_supplied, probe, judge)
                    .await?
            };
            evidence.measurements.by_sentence =
                Some(BySentence { nli: Some(plan.entailer.name.clone()), ..found });
            return Ok(evidence);
        }
        let is_chat = plan.situation.subject == Subject::ChatSentence;
        let extras = if is_chat { Extras::default() } else { self.setup.extras(&plan.situation) };
        let (mut evidence, takes_shortcuts) =
            (Evidence::new(answer, answers), settings.takes_shortcuts());
        let (known, all_pairs) = (&self.setup.known, extras.all_pairs);
        Clustering { question: question.text(), judge, known, takes_shortcuts, all_pairs }
            .group(&mut evidence)
            .await?;
        // After earlier turns a model often answers in a sentence, where its samples are phrases.
        let is_follow_up = plan.situation.has_history && !plan.situation.has_passage;
        if self.case.samples.is_some() && !is_supplied {
            evidence = evidence.adopt_most_agreed();
        } else if (is_supplied || is_chat || is_follow_up) && takes_shortcuts {
            restating::place_answer(&mut evidence, question.text(), judge).await?;
        }
        let (answer, found) = (&evidence.answer.text, &mut evidence.measurements);
        (found.grounding, found.echo) =
            (Grounding::of(question, answer), passage::echo(question.text(), answer));
        found.readout = Readout::of(&evidence.answer, &(0..answer.len()));
        found.probe = self
            .setup
            .probe(&plan.situation)
            .and_then(|probe| probe.score(found.readout.as_ref()?));
        if extras.reading
            && let Some(reading) = Reading::of(question, answer, judge).await?
        {
            found.reading = Some(Reading { found: self.read(plan.situation.language)?, ..reading });
        }
        if extras.self_check && !answer.is_empty() {
            found.p_true = Some(self.p_true(answer, plan.situation.language).await?);
        }
        // A reply comes here only if it has been found to be a statement.
        if plan.situation.is_sentence {
            return Ok(evidence);
        }
        evidence.measurements.declines = refusal::may_be_meant(&evidence)
            && self.has_embedder()
            && refusal::is_meant(&evidence, self.link).await?;
        Ok(evidence)
    }

    /// A reader that cannot be had costs only its scores, so that offline use goes on working.
    fn read(&mut self, language: Language) -> Result<Option<Found>> {
        let (question, passage) =
            (self.case.question.text(), self.case.question.context.as_deref().unwrap_or_default());
        if language == Language::Other || !passage::asks_for_a_span(question) {
            return Ok(None);
        }
        let link = self.link;
        let mut models = link.models();
        let reader = match models.judges.reader() {
            Ok(reader) => reader,
            Err(reason) => {
                self.warn(Code::NoReader, reason);
                return Ok(None);
            }
        };
        let started = Instant::now();
        let found = reader.map_or(Ok(None), |reader| {
            reader.find(&passage::as_addressed(question, passage), passage)
        });
        self.link.wants().judging_time += started.elapsed();
        found
    }

    /// P(True) (Kadavath et al., 2022): how readily the model calls its own answer correct.
    async fn p_true(&mut self, answer: &str, language: Language) -> Result<f64> {
        let check = &self.setup.settings.self_check;
        let prompt = self.setup.prompter(language)?.follow_up(
            &self.case.question,
            answer,
            &check.question,
        )?;
        self.order(prompt, Task::Replay([&check.yes[..], &check.no].concat()))?;
        let replies = self.written(false).await?;
        let chance = |reply: &Answer| f64::from(reply.logprobs.iter().sum::<f32>()).exp();
        let total = |replies: &[Answer]| replies.iter().map(chance).sum::<f64>();
        Ok(total(&replies[..check.yes.len()]) / total(&replies))
    }
}
