//! Copying a log with its answers graded by meaning, or its samples grouped again. Nothing is generated.

use std::path::Path;

use anyhow::Result;
use cleanse_base::settings::PAPER_PROMPT;
use cleanse_method::assessment::{Assessment, Code, Devices, Status, Timings, assess};
use cleanse_method::calibration::Situation;
use cleanse_method::evidence::Evidence;
use cleanse_method::grade::{self, Grader, Rule};
use cleanse_reports::log::{Claim, RunHeader, RunRow, vectors};
use itertools::Itertools;

use super::progress::Progress;
use super::rows;
use crate::detector::Detector;

pub struct Rewriting<'a> {
    pub source: &'a Path,
    pub header: RunHeader,
    pub claim: Claim,
    pub detector: Detector,
}

impl Rewriting<'_> {
    /// Grades each answer that has references.
    pub fn grade(mut self) -> Result<Progress> {
        self.detector.entailer()?;
        self.write(Grader::by(Rule::Meaning), add_verdict)
    }

    /// Scores each row again under the detector's entailment model.
    pub fn recluster(mut self) -> Result<Progress> {
        let (nli, header) = (self.detector.entailer()?, &mut self.header);
        if let Some(used) = &mut header.arithmetic {
            used.nli_int8 = self.detector.setup.settings.engine.nli_int8;
        }
        header.names.nli.clone_from(&nli.name);
        header.identity.conditions.nli_sha256 = nli.sha256()?;
        // No calibration holds for other clusters.
        header.identity.calibration_hash = None;
        nli.fallback.iter().for_each(|reason| tracing::warn!("{reason}"));
        let grader = Grader { is_default: true, ..Grader::by(Rule::Meaning) };
        self.write(grader, |row, detector, header, _| {
            let Some(mut evidence) = row.whole_evidence() else { return row };
            match regroup(&row, &mut evidence, detector, header) {
                Ok(assessment) => {
                    RunRow { assessment, evidence: Some(evidence.measurements), ..row }
                }
                Err(error) => {
                    let failed = RunRow::of(row.position, &row.question(), Err(error));
                    RunRow {
                        passage: row.passage,
                        references: row.references,
                        added: row.added,
                        ..failed
                    }
                }
            }
        })
    }

    /// Writes each row of the source, as `change` makes it, to a log that resumes.
    fn write(
        mut self,
        grader: Grader,
        change: fn(RunRow, &mut Detector, &RunHeader, &Progress) -> RunRow,
    ) -> Result<Progress> {
        let ids: Vec<_> = rows(self.source)?.map_ok(|row| row.id()).try_collect()?;
        self.header.planned = self.header.planned.max(ids.len());
        let mut progress = Progress::resume(self.claim, &self.header, &ids, grader)?;
        progress.show();
        let mut readouts = vectors::read(self.source)?;
        for row in rows(self.source)? {
            let mut row = row?;
            let readout = readouts.remove(&vectors::key(&self.header, &row));
            if let Some(evidence) = &mut row.evidence {
                evidence.readout = readout;
            }
            if progress.done.insert(row.id()) {
                progress.append(&change(row, &mut self.detector, &self.header, &progress))?;
            }
        }
        Ok(progress)
    }
}

/// A failure of the grader costs only this verdict.
pub(super) fn add_verdict(
    row: RunRow,
    detector: &mut Detector,
    header: &RunHeader,
    progress: &Progress,
) -> RunRow {
    let Some(answer) = row.answer_text().filter(|_| !row.references.is_empty()) else { return row };
    let first_only = header.identity.conditions.prompt.first_reference_only;
    match detector.grade(&row.question(), grade::counted(&row.references, first_only), answer) {
        Ok(grade) => RunRow { correct_meaning: Some(grade.correct), ..row },
        Err(error) => {
            progress.warn(&format!("question {} cannot be graded by meaning: {error:#}", row.id()));
            row
        }
    }
}

fn regroup(
    row: &RunRow,
    evidence: &mut Evidence,
    detector: &mut Detector,
    header: &RunHeader,
) -> Result<Assessment> {
    let (question, was, nli) = (row.question(), &row.assessment, detector.entailer()?);
    evidence.measurements.all_pairs = header.identity.all_pairs;
    evidence.measurements.declines |= was.status() == Status::Refused;
    let nli_ms =
        detector.regroup(question.text(), evidence, header.names.prompt != PAPER_PROMPT)?;
    let mut assessment = assess(
        &question,
        evidence,
        &header.identity.verdict,
        None,
        &Situation { has_passage: row.passage.is_some(), ..Situation::default() },
    );
    nli.warn(&mut assessment, detector.setup.settings.languages.questions);
    assessment.timings = Timings { nli_ms, ..was.timings };
    assessment.devices =
        was.devices.clone().map(|was| Devices { nli: nli.device.name.clone(), ..was });
    if was.probability().is_some() || was.warning(Code::NoProbability).is_some() {
        assessment.explain_null_probability(
            "the samples were clustered again; apply a calibration with `cleanse report`",
        );
    }
    Ok(assessment)
}
