//! The one pipeline: a case goes to the writer, then to judging, and becomes evidence and then an
//! assessment.

mod chatting;
mod judging;
mod writing;

use std::sync::Arc;

use anyhow::Result;
use cleanse_base::settings::{Language, Sampling};
use cleanse_method::assessment::{
    Assessment, Code, Devices, Timings, Warning, assess, milliseconds,
};
use cleanse_method::calibration::Situation;
use cleanse_method::case::{Case, Form};
use cleanse_method::evidence::{BlindSpot, Evidence};
use cleanse_method::intent::Intent;
use cleanse_method::language;
use cleanse_method::long::claims::Claims;
use cleanse_method::traits::{Continuations, Round};

use super::judges::Entailer;
use super::link::Link;
use super::setup::{NO_MODEL, Setup};

/// One case on its way.
struct Run<'a> {
    case: Case,
    setup: &'a Setup,
    link: &'a Link,
    /// Each task that the writer has done for it, without the answers.
    tasks: Vec<Continuations>,
    warnings: Vec<Warning>,
    /// That of a question which may get a short answer.
    intent: Intent,
    /// An upstream's reply has been found to need no samples.
    claims_nothing: bool,
}

/// How an answer is to be judged.
struct Plan {
    is_whole: bool,
    /// A chat that has neither samples nor sources.
    is_unjudged: bool,
    /// A short answer has none.
    claims: Claims,
    entailer: Arc<Entailer>,
    situation: Situation,
}

pub async fn run(case: Case, setup: &Setup, link: &Link) -> Result<Assessment> {
    case.check()?;
    let mut run = Run {
        case,
        setup,
        link,
        tasks: Vec::new(),
        warnings: Vec::new(),
        intent: Intent::default(),
        claims_nothing: false,
    };
    let mut answers = run.write().await?;
    loop {
        // A chat may ask for no samples, and its reply then has nothing to be judged by.
        let is_unjudged = matches!(run.case.form, Form::Chat(..))
            && !run.case.has_sources()
            && !run.claims_nothing
            && answers[1..].iter().all(|sample| sample.text.is_empty());
        if is_unjudged && setup.writer.is_upstream {
            return Ok(run.unjudged(&answers));
        }
        let plan = run.plan(&answers[0].text, is_unjudged).await?;
        let mut evidence = run.judge(answers, &plan).await?;
        for answer in evidence.answers_mut() {
            (answer.states, answer.after_prompt) = Default::default();
            answer.vector.take_if(|_| !setup.keeps_vectors);
        }
        let found = &mut evidence.measurements;
        found.blind_spot = run.blind_spot(&plan);
        for sentence in found.by_sentence.iter_mut().flat_map(|found| &mut found.sentences) {
            sentence.vectors.take_if(|_| !setup.keeps_vectors);
        }
        let mut assessment = run.assess(&evidence, &plan);
        let has_more = run.tasks.last().is_some_and(|task| task.round == Round::First);
        if !has_more
            || assessment.is_settled()
            || !link.models().writer()?.draw_the_rest(link.ticket)
        {
            assessment.measurements = Some(evidence.measurements);
            return Ok(assessment);
        }
        answers = run.written(false).await?;
    }
}

impl Run<'_> {
    /// A short answer does without an embedder that cannot be had, so that offline use goes on working.
    fn has_embedder(&mut self) -> bool {
        let lack = self.link.models().judges.embedders_lack().map(str::to_owned);
        if let Some(cause) = &lack {
            let loss = "refusals and questions are not read by their meaning without the embedder";
            self.warn(Code::NoEmbedder, format!("{loss}: {cause}"));
        }
        lack.is_none()
    }

    /// A second round repeats no warning.
    fn warn(&mut self, code: Code, message: impl Into<String>) {
        let warning = Warning::new(code, message);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn blind_spot(&self, plan: &Plan) -> Option<BlindSpot> {
        let (case, intents) = (&self.case, [self.intent, plan.claims.intent()]);
        // A chat's own messages may tell what is meant.
        let is_alone = case.question.history.is_empty() && !matches!(case.form, Form::Chat(..));
        if case.has_sources() || case.samples.is_some() {
            None
        } else if intents.iter().any(|intent| intent.is_dated) {
            Some(BlindSpot::Date)
        } else {
            (is_alone && intents.iter().any(|intent| intent.leans_back))
                .then_some(BlindSpot::EarlierTurn)
        }
    }

    fn sampling(&self) -> Sampling {
        if let Form::Short(sampling) = self.case.form {
            sampling
        } else {
            self.setup.settings.sampling
        }
    }

    async fn plan(&self, answer: &str, is_unjudged: bool) -> Result<Plan> {
        let (Self { case, setup, .. }, settings) = (self, &self.setup.settings);
        let is_sentence = !matches!(case.form, Form::Short(_));
        let claims = if is_sentence && !is_unjudged {
            Claims::of(answer, &case.question, self.link).await?
        } else {
            Claims::default()
        };
        let is_whole = is_unjudged || case.is_judged_whole(answer, &claims);
        let language: Language = if is_whole {
            language::under(settings, &case.question)
        } else {
            language::of_check(settings, answer, &case.question.passages)
        };
        let for_sentences = settings.nli_for_sentences(language, case.has_sources());
        let load = |name| self.link.models().judges.entailer(name);
        let entailer = load(if is_whole { settings.nli_for(language) } else { for_sentences })?;
        // A user's calibration for sentences names the model that judges most of them.
        let is_of_sentences = is_sentence && setup.users_calibration().is_some();
        let named = if is_of_sentences { load(for_sentences)? } else { Arc::clone(&entailer) };
        let situation = Situation {
            subject: case.subject(),
            is_sentence,
            has_passage: case.question.context.is_some(),
            has_history: !case.question.history.is_empty(),
            language,
            scope: setup.scope(&named, language, self.sampling())?,
        };
        Ok(Plan { is_whole, is_unjudged, claims, entailer, situation })
    }

    fn assess(&self, evidence: &Evidence, plan: &Plan) -> Assessment {
        let (Self { case, tasks, .. }, Setup { settings, table, writer, .. }) = (self, self.setup);
        let mut assessment =
            assess(&case.question, evidence, &settings.verdict, table.as_deref(), &plan.situation);
        if plan.is_whole && plan.situation.is_sentence && !plan.is_unjudged {
            assessment.as_one_sentence(case.supplied_answer().unwrap_or(&evidence.answer.text));
        }
        if matches!(case.form, Form::Chat(_)) {
            assessment.as_of_a_chat();
        }
        assessment.sources_used.clone_from(&case.origins);
        if !plan.is_unjudged {
            plan.entailer.warn(&mut assessment, plan.situation.language);
        }
        let first = tasks.first();
        assessment
            .warnings
            .extend(first.iter().flat_map(|_| &writer.warnings).chain(&self.warnings).cloned());
        let has_written = first.is_some() || matches!(case.form, Form::Chat(..));
        let llm = if has_written { &writer.device.name } else { NO_MODEL }.to_owned();
        assessment.devices = Some(Devices { llm, nli: plan.entailer.device.name.clone() });
        assessment.readout =
            evidence.measurements.readout.clone().filter(|_| self.setup.keeps_vectors);
        assessment.prompt_tokens =
            first.filter(|_| self.setup.keeps_vectors).map(|task| task.prompt_tokens.clone());
        // A second round's times include those of the first.
        let is_outdated = |task: &&Continuations| task.round == Round::First && tasks.len() > 1;
        let counted = tasks.iter().filter(|task| !is_outdated(task));
        assessment.timings = Timings {
            prefill_ms: milliseconds(counted.clone().map(|task| task.prefill).sum()),
            decode_ms: milliseconds(counted.map(|task| task.decode).sum()),
            nli_ms: milliseconds(self.link.wants().judging_time),
            reused_tokens: first.map(|task| task.reused_tokens),
            peak_memory_mb: None,
        };
        assessment
    }
}
