//! Scoring a log again under another entailment model, with no generation.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::{Watcher, resume};
use crate::detector::loading::NliFiles;
use crate::engine::onnx::Classifier;
use crate::evaluation::log::{Claim, Identity, Reader, RunRow};
use crate::method::assessment::{Assessment, Devices, NO_PROBABILITY, Timings, milliseconds};
use crate::method::cluster;
use crate::models;
use crate::settings::Engine;

pub fn run(
    source: &Path,
    files: &NliFiles,
    engine: &Engine,
    claim: Claim,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    let mut reader = Reader::open(source)?;
    let mut ids = Vec::new();
    while let Some(row) = reader.next_row()? {
        ids.push(row.id());
    }
    let mut header = reader.header;
    header.names.nli.clone_from(&files.name);
    header.identity.conditions.nli_sha256 = models::nli_sha256(&files.folder)?;
    // No calibration holds for other clusters.
    header.identity.calibration_hash = None;
    header.planned = header.planned.max(ids.len());

    let mut nli = files.load(engine)?;
    nli.fallback.iter().for_each(|reason| watcher.warn(reason));
    let (mut writer, mut done) = resume(claim, &header, &ids, watcher)?;
    watcher.starting(ids.iter().filter(|id| !done.contains(*id)).count());
    let mut reader = Reader::open(source)?;
    while let Some(row) = reader.next_row()? {
        if done.insert(row.id()) {
            let row = regroup(row, &mut nli, &header.identity);
            writer.append(&row)?;
            watcher.finished(&row);
        }
    }
    Ok(())
}

fn regroup(row: RunRow, nli: &mut Classifier, identity: &Identity) -> RunRow {
    let Some(mut evidence) = row.whole_evidence() else {
        return row;
    };
    let (question, started) = (row.question(), Instant::now());
    if let Err(error) = cluster::group(&mut evidence, question.text(), identity.all_pairs, nli) {
        let assessment = Assessment::failed(&question, &error);
        return RunRow { assessment, rouge_l: None, correct: None, evidence: None, ..row };
    }
    let mut assessment = Assessment::of(&question, &evidence, &identity.verdict);
    assessment.timings =
        Timings { nli_ms: milliseconds(started.elapsed()), ..row.assessment.timings };
    assessment.devices =
        row.assessment.devices.clone().map(|was| Devices { nli: nli.place(), ..was });
    let was = &row.assessment;
    if was.probability().is_some() || was.warnings().iter().any(|w| w.code() == NO_PROBABILITY) {
        assessment.explain_null_probability(
            "the samples were clustered again; apply a calibration with `cleanse report`",
        );
    }
    RunRow { assessment, evidence: Some(evidence.measurements), ..row }
}
