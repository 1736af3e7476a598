//! Assessing the questions of a data set.

use std::path::PathBuf;

use anyhow::Result;

use super::memory::PeakMemory;
use super::{Watcher, grading, resume};
use crate::detector::Detector;
use crate::detector::files::Files;
use crate::detector::loading::settle_language;
use crate::detector::request::Request;
use crate::digest;
use crate::evaluation::dataset::Dataset;
use crate::evaluation::dataset::plan::{Planned, Shard, plan};
use crate::evaluation::log::{Claim, Identity, Reader, RunHeader, RunNames, RunRow};
use crate::method::assessment::Assessment;
use crate::method::calibration::Calibration;
use crate::method::conditions::Conditions;
use crate::method::grade::{Match, PAPER_THRESHOLD, Rule};
use crate::method::known_judgements::KnownJudgements;
use crate::settings::Settings;

pub struct Evaluation<'a> {
    pub dataset: &'a Dataset,
    pub data_name: &'a str,
    pub settings: &'a Settings,
    pub files: &'a Files,
    pub order_seed: u32,
    pub limit: Option<usize>,
    pub shard: Shard,
    /// Finished logs under the same entailment model, whose judgements are not asked for again.
    pub siblings: &'a [PathBuf],
}

/// Fixes what holds for a whole run. A log that is resumed keeps what it was begun with, where a
/// default has changed since.
pub fn settle(
    settings: &mut Settings,
    dataset: &Dataset,
    resumed: Option<&RunHeader>,
) -> Result<()> {
    settings.method = resumed.map_or(settings.method, |header| header.identity.method);
    let budget = &mut settings.sampling.max_thinking_tokens;
    if let Some(header) = resumed
        && *budget == Settings::built_in().sampling.max_thinking_tokens
        && header.identity.conditions.sampling.max_thinking_tokens == 0
    {
        *budget = 0;
    }
    let questions: Vec<_> = dataset.items.iter().map(|item| &item.question).collect();
    settle_language(settings, resumed.map(RunHeader::scope), &questions)
}

impl Evaluation<'_> {
    /// A question that fails is recorded as such, and the run goes on.
    pub fn run(&self, claim: Claim, watcher: &mut dyn Watcher) -> Result<()> {
        let mut planned = plan(&self.dataset.items, self.order_seed, self.limit, self.shard);
        let memory = PeakMemory::watch();
        let mut detector = Detector::load(self.files, self.settings, false)?;
        detector.entailer()?.known = self.known_judgements()?;
        let misfit = detector.misfit(self.settings.languages.questions, self.settings.sampling)?;
        let header =
            self.header(&mut detector, claim.earlier_header(), misfit.as_deref(), planned.len())?;
        let ids = planned.iter().map(|next| &next.item.id);
        let (mut writer, done) = resume(claim, &header, ids, watcher)?;
        detector.entailer()?.fallback.iter().for_each(|reason| watcher.warn(reason));
        detector.model.warnings.iter().for_each(|warning| watcher.warn(warning.message()));
        if let Some(misfit) = misfit.filter(|_| detector.calibration().is_some()) {
            watcher.warn(&format!("no probability: {misfit}"));
        }
        planned.retain(|next| !done.contains(&next.item.id));
        watcher.starting(planned.len());
        let first_reference_only = header.identity.conditions.prompt.first_reference_only;
        for next in &planned {
            let mut row = assess(&mut detector, next, first_reference_only);
            grading::add_verdict(&mut row, first_reference_only, detector.entailer()?, watcher);
            row.assessment.timings.peak_memory_mb = memory.bytes().map(|bytes| bytes / 1_000_000);
            writer.append(&row)?;
            watcher.finished(&row);
        }
        Ok(())
    }

    fn known_judgements(&self) -> Result<KnownJudgements> {
        let mut judged = KnownJudgements::default();
        for sibling in self.siblings {
            let mut reader = Reader::open(sibling)?;
            while let Some(row) = reader.next_row()? {
                row.whole_evidence()
                    .inspect(|found| judged.learn(row.assessment.question(), found));
            }
        }
        Ok(judged)
    }

    fn header(
        &self,
        detector: &mut Detector,
        earlier: Option<&RunHeader>,
        misfit: Option<&str>,
        planned: usize,
    ) -> Result<RunHeader> {
        let (settings, files, extras) = (self.settings, self.files, detector.extras(misfit));
        let conditions = Conditions {
            model_sha256: files.model_sha256(earlier.map(|header| &header.identity.conditions))?,
            nli_sha256: detector.entailer()?.sha256()?,
            self_check: extras.self_check.then(|| settings.self_check.clone()),
            ..detector.conditions(settings.languages.questions, settings.sampling)?
        };
        let calibration = detector.calibration().filter(|_| misfit.is_none());
        let names = RunNames {
            model: files.model_name.clone(),
            nli: files.nli.name.clone(),
            data: self.data_name.to_owned(),
            prompt: settings.prompt.clone(),
        };
        let identity = Identity {
            conditions,
            data_sha256: self.dataset.sha256(),
            order_seed: self.order_seed,
            ctx_size: settings.engine.ctx_size,
            verdict: settings.verdict.clone(),
            all_pairs: extras.all_pairs,
            method: settings.method,
            reading: extras.reading,
            checks: false,
            calibration_hash: calibration.map(Calibration::hash),
        };
        Ok(RunHeader {
            model_facts: Some(files.facts()?),
            shard: self.shard,
            planned,
            unanswerable: self.dataset.unanswerable,
            ..RunHeader::new(names, identity, &detector.model.device, settings)
        })
    }
}

fn assess(
    detector: &mut Detector,
    &Planned { position, item }: &Planned<'_>,
    first_only: bool,
) -> RunRow {
    let (assessment, evidence) =
        match detector.assess(Request::drawing(item.question.clone(), detector.sampling())) {
            Ok((assessment, evidence)) => (assessment, Some(evidence)),
            Err(error) => (Assessment::failed(&item.question, &error), None),
        };
    let found =
        evidence.as_ref().and_then(|e| Match::of(e.answer.text(), &item.references, first_only));
    RunRow {
        assessment,
        position,
        passage: item.question.context.as_ref().map(|passage| digest::short([passage])),
        references: item.references.clone(),
        rouge_l: found.map(|found| found.rouge_l),
        correct: found.map(|found| Rule::Rouge(PAPER_THRESHOLD).accepts(found)),
        correct_meaning: None,
        wrong: None,
        evidence: evidence.map(|evidence| evidence.measurements),
    }
}
