//! Scoring a log again under another entailment model, with no generation.

use std::path::Path;

use anyhow::Result;

use super::{Watcher, resume};
use crate::detector::entailers::Entailer;
use crate::detector::files::NliFiles;
use crate::detector::pipeline;
use crate::evaluation::log::{Claim, Identity, Reader, RunRow};
use crate::method::assessment::{Assessment, Devices, NO_PROBABILITY, Timings, milliseconds};
use crate::settings::{Language, Settings};

pub fn run(
    source: &Path,
    files: &NliFiles,
    settings: &Settings,
    claim: Claim,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    let mut reader = Reader::open(source)?;
    let mut ids = Vec::new();
    while let Some(row) = reader.next_row()? {
        ids.push(row.id());
    }
    let (mut header, mut nli) = (reader.header, Entailer::load(files, &settings.engine)?);
    header.arithmetic.iter_mut().for_each(|used| used.nli_int8 = settings.engine.nli_int8);
    header.names.nli.clone_from(&files.name);
    header.identity.conditions.nli_sha256 = nli.sha256()?;
    // No calibration holds for other clusters.
    header.identity.calibration_hash = None;
    header.planned = header.planned.max(ids.len());

    nli.fallback.iter().for_each(|reason| watcher.warn(reason));
    let (mut writer, mut done) = resume(claim, &header, &ids, watcher)?;
    watcher.starting(ids.iter().filter(|id| !done.contains(*id)).count());
    let mut reader = Reader::open(source)?;
    while let Some(row) = reader.next_row()? {
        if done.insert(row.id()) {
            let row = regroup(row, &mut nli, &header.identity, settings.languages.questions);
            writer.append(&row)?;
            watcher.finished(&row);
        }
    }
    Ok(())
}

fn regroup(row: RunRow, nli: &mut Entailer, identity: &Identity, language: Language) -> RunRow {
    let Some(mut evidence) = row.whole_evidence() else {
        return row;
    };
    let question = row.question();
    let spent = match pipeline::group(&mut evidence, &question, identity.all_pairs, nli) {
        Ok(spent) => spent,
        Err(error) => {
            let assessment = Assessment::failed(&question, &error);
            return RunRow { assessment, rouge_l: None, correct: None, evidence: None, ..row };
        }
    };
    let mut assessment = pipeline::assess(&evidence, &question, language, &identity.verdict, nli);
    assessment.timings = Timings { nli_ms: milliseconds(spent), ..row.assessment.timings };
    assessment.devices =
        row.assessment.devices.clone().map(|was| Devices { nli: nli.device.clone(), ..was });
    let was = &row.assessment;
    if was.probability().is_some() || was.warnings().iter().any(|w| w.code() == NO_PROBABILITY) {
        assessment.explain_null_probability(
            "the samples were clustered again; apply a calibration with `cleanse report`",
        );
    }
    RunRow { assessment, evidence: Some(evidence.measurements), ..row }
}
