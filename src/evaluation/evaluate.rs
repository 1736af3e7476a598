//! Assessing the questions of a data set.

use std::path::PathBuf;

use anyhow::Result;

use super::memory::PeakMemory;
use super::{Watcher, resume};
use crate::detector::Detector;
use crate::detector::loading::Files;
use crate::digest;
use crate::engine::llama::ggml;
use crate::evaluation::dataset::Dataset;
use crate::evaluation::dataset::plan::{Planned, Shard, plan};
use crate::evaluation::log::{
    self, Arithmetic, Claim, Identity, Reader, RunHeader, RunNames, RunRow,
};
use crate::method::assessment::Assessment;
use crate::method::calibration::Calibration;
use crate::method::conditions::Conditions;
use crate::method::grade::{Match, PAPER_THRESHOLD, Rule};
use crate::method::known_judgements::KnownJudgements;
use crate::models;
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

impl Evaluation<'_> {
    /// A question that fails is recorded as such, and the run goes on.
    pub fn run(&self, claim: Claim, watcher: &mut dyn Watcher) -> Result<()> {
        let mut planned = plan(&self.dataset.items, self.order_seed, self.limit, self.shard);
        let memory = PeakMemory::watch();
        let mut detector =
            self.files.load(self.settings, false)?.with_known_judgements(self.judged()?);
        let header = self.header(&detector, planned.len())?;
        let ids = planned.iter().map(|next| &next.item.id);
        let (mut writer, done) = resume(claim, &header, ids, watcher)?;
        detector.fallback.iter().for_each(|reason| watcher.warn(reason));
        if let Some(Err(misfit)) = detector.calibration() {
            watcher.warn(&format!("no probability: {misfit}"));
        }
        planned.retain(|next| !done.contains(&next.item.id));
        watcher.starting(planned.len());
        for next in &planned {
            let mut row =
                assess(&mut detector, next, header.identity.conditions.prompt.first_reference_only);
            row.assessment.timings.peak_memory_mb = memory.bytes().map(|bytes| bytes / 1_000_000);
            writer.append(&row)?;
            watcher.finished(&row);
        }
        Ok(())
    }

    fn judged(&self) -> Result<KnownJudgements> {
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

    fn header(&self, detector: &Detector, planned: usize) -> Result<RunHeader> {
        let (settings, files) = (self.settings, self.files);
        let calibration = detector.calibration().and_then(Result::ok);
        Ok(RunHeader {
            kind: log::KIND.to_owned(),
            format: log::FORMAT,
            build: concat!("cleanse ", env!("CARGO_PKG_VERSION")).to_owned(),
            hardware: format!("{} with {}", detector.devices().llm, ggml::cpu_features().join(" ")),
            arithmetic: Some(Arithmetic {
                own_kernel: settings.engine.own_kernel,
                nli_int8: settings.engine.nli_int8,
            }),
            names: RunNames {
                model: files.model_name.clone(),
                nli: files.nli.name.clone(),
                data: self.data_name.to_owned(),
                prompt: settings.prompt.clone(),
            },
            identity: Identity {
                conditions: Conditions {
                    model_sha256: ggml::sha256(&files.model)?,
                    nli_sha256: models::nli_sha256(&files.nli.folder)?,
                    layer: detector.layer(),
                    sampling: settings.sampling,
                    prompt: settings.template()?.clone(),
                    self_check: detector.extras().self_check.then(|| settings.self_check.clone()),
                    language_instruction: None,
                },
                data_sha256: self.dataset.sha256(),
                order_seed: self.order_seed,
                ctx_size: settings.engine.ctx_size,
                verdict: settings.verdict.clone(),
                all_pairs: detector.extras().all_pairs,
                calibration_hash: calibration.map(Calibration::hash),
            },
            model_facts: Some(files.facts()?),
            shard: self.shard,
            planned,
            unanswerable: self.dataset.unanswerable,
        })
    }
}

fn assess(
    detector: &mut Detector,
    &Planned { position, item }: &Planned<'_>,
    first_only: bool,
) -> RunRow {
    let (assessment, evidence) = match detector.assess(&item.question) {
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
        evidence: evidence.map(|evidence| evidence.measurements),
    }
}
