//! Assessing the questions of a data set.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use cleanse_base::settings::{METHOD, Settings};
use cleanse_datasets::Dataset;
use cleanse_datasets::plan::{Planned, Shard, plan};
use cleanse_method::assessment::Assessment;
use cleanse_method::calibration::{Calibration, Situation};
use cleanse_method::case::Case;
use cleanse_method::cluster::{KnownJudgements, judgements_in};
use cleanse_method::conditions::Conditions;
use cleanse_method::grade::{Grader, PAPER_THRESHOLD, Rule};
use cleanse_reports::log::{Claim, Identity, RunHeader, RunNames, RunRow};

use super::memory::PeakMemory;
use super::progress::Progress;
use super::rewriting::add_verdict;
use super::{hardware, model_sha256, rows, unless_upstream_failed};
use crate::detector::Detector;
use crate::detector::files::Files;
use crate::detector::loading::settle_language;

/// A data set, and which of its questions are asked.
pub struct Questions {
    pub dataset: Dataset,
    pub name: String,
    pub order_seed: u32,
    pub limit: Option<usize>,
}

impl Questions {
    pub fn plan(&self, shard: Shard) -> Vec<Planned<'_>> {
        plan(&self.dataset.items, self.order_seed, self.limit, shard)
    }

    /// Fixes the language of a whole run.
    pub fn settle(&self, settings: &mut Settings, resumed: Option<&RunHeader>) -> Result<()> {
        let questions: Vec<_> = self.dataset.items.iter().map(|item| &item.question).collect();
        settle_language(settings, resumed.map(RunHeader::scope), &questions)
    }
}

pub struct Evaluation<'a> {
    pub questions: &'a Questions,
    pub settings: &'a Settings,
    /// Without them, the settings' upstream writes.
    pub files: Option<&'a Files>,
    pub shard: Shard,
    /// So many questions are under way at once.
    pub parallel: usize,
}

impl Evaluation<'_> {
    /// A question that fails is recorded as such, and the run goes on. `siblings` are finished logs
    /// under the same entailment model, whose judgements are not asked for again.
    pub fn run(&self, claim: Claim, siblings: &[PathBuf], grader: Grader) -> Result<Progress> {
        let Self { questions, settings, files, shard, parallel } = *self;
        let mut planned = questions.plan(shard);
        let memory = PeakMemory::watch();
        let mut detector = Detector::with_writer(files, settings)?;
        Arc::make_mut(&mut detector.setup).known = known_judgements(siblings)?;
        let (entailer, setup) = (detector.entailer()?, Arc::clone(&detector.setup));
        let scope = setup.scope(&entailer, settings.languages.questions, settings.sampling)?;
        let situation = Situation { scope, ..Situation::default() };
        let earlier = claim.earlier_header();
        let header = self.header(&mut detector, earlier, &situation, planned.len())?;
        let ids = planned.iter().map(|next| &next.item.id);
        let mut progress = Progress::resume(claim, &header, ids, grader)?;
        entailer.fallback.iter().for_each(|reason| progress.warn(reason));
        setup.writer.warnings.iter().for_each(|warning| progress.warn(warning.message()));
        let misfit = setup.users_calibration().and_then(|chosen| chosen.misfit(&situation));
        misfit.inspect(|misfit| progress.warn(&format!("no probability: {misfit}")));
        planned.retain(|next| !progress.done.contains(&next.item.id));
        progress.announce(&setup.writer, planned.len() * (1 + settings.sampling.samples));
        progress.show();
        let mut begun = VecDeque::new();
        for (done, next) in planned.iter().enumerate() {
            for later in planned.iter().skip(done).take(parallel).skip(begun.len()) {
                let case = Case::short(later.item.question.clone(), detector.sampling());
                begun.push_back(detector.submit_case(case));
            }
            let ticket = begun.pop_front().expect("it has just been begun");
            let outcome = unless_upstream_failed(detector.wait_for(ticket, |_| {}), &setup.writer)?;
            let row = graded_by_rouge(next, outcome, &header);
            let mut row = add_verdict(row, &mut detector, &header, &progress);
            row.assessment.timings.peak_memory_mb = memory.bytes().map(|bytes| bytes / 1_000_000);
            progress.append(&row)?;
        }
        Ok(progress)
    }

    fn header(
        &self,
        detector: &mut Detector,
        earlier: Option<&RunHeader>,
        situation: &Situation,
        planned: usize,
    ) -> Result<RunHeader> {
        let Self { questions, settings, files, shard, .. } = *self;
        let extras = detector.setup.extras(situation);
        let conditions = Conditions {
            model_sha256: model_sha256(files, &detector.setup.writer, earlier)?,
            nli_sha256: detector.entailer()?.sha256()?,
            self_check: extras.self_check.then(|| settings.self_check.clone()),
            ..situation.scope.conditions.clone()
        };
        let setup = Arc::clone(&detector.setup);
        let calibration =
            setup.users_calibration().filter(|chosen| chosen.misfit(situation).is_none());

        let names = RunNames {
            model: setup.writer.name.clone(),
            nli: detector.entailer()?.name.clone(),
            data: questions.name.clone(),
            prompt: settings.prompt.clone(),
        };
        let identity = Identity {
            conditions,
            data_sha256: questions.dataset.sha256(),
            order_seed: questions.order_seed,
            ctx_size: settings.engine.ctx_size,
            verdict: settings.verdict.clone(),
            all_pairs: extras.all_pairs,
            method: METHOD.to_owned(),
            reading: extras.reading,
            checks: false,
            calibration_hash: calibration.map(Calibration::hash),
        };
        Ok(RunHeader {
            model_facts: files.map(Files::facts).transpose()?,
            shard,
            planned,
            unanswerable: questions.dataset.unanswerable,
            ..RunHeader::new(
                names,
                identity,
                hardware(&detector.setup.writer.device.name),
                settings,
            )
        })
    }
}

fn known_judgements(logs: &[PathBuf]) -> Result<KnownJudgements> {
    let mut judged = KnownJudgements::default();
    for log in logs {
        for row in rows(log)? {
            let row = row?;
            if let Some(evidence) = row.whole_evidence() {
                judged.extend(judgements_in(row.assessment.question(), &evidence));
            }
        }
    }
    Ok(judged)
}

fn graded_by_rouge(
    &Planned { position, item }: &Planned<'_>,
    outcome: Result<Assessment>,
    header: &RunHeader,
) -> RunRow {
    let mut row = RunRow::of(position, &item.question, outcome);
    row.references = item.references.clone();
    let found = row.matched(header.identity.conditions.prompt.first_reference_only);
    let correct = found.map(|found| Rule::Rouge(PAPER_THRESHOLD).accepts(found));
    RunRow { rouge_l: found.map(|found| found.rouge_l), correct, ..row }
}
