//! Scoring a log again under another entailment model, with no generation.

use std::path::Path;

use anyhow::Result;

use super::{Watcher, rewrite};
use crate::detector::entailers::Entailer;
use crate::detector::files::NliFiles;
use crate::detector::pipeline;
use crate::evaluation::log::{Claim, RunHeader, RunRow};
use crate::method::assessment::{Assessment, Devices, NO_PROBABILITY, Timings, milliseconds};
use crate::settings::{Language, Settings};

pub fn run(
    source: &Path,
    mut header: RunHeader,
    files: &NliFiles,
    settings: &Settings,
    claim: Claim,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    let mut nli = Entailer::load(files, &settings.engine)?;
    header.arithmetic.iter_mut().for_each(|used| used.nli_int8 = settings.engine.nli_int8);
    header.names.nli.clone_from(&files.name);
    header.identity.conditions.nli_sha256 = nli.sha256()?;
    // No calibration holds for other clusters.
    header.identity.calibration_hash = None;

    nli.fallback.iter().for_each(|reason| watcher.warn(reason));
    let (was, language) = (header.clone(), settings.languages.questions);
    rewrite(source, header, claim, watcher, |row, _| regroup(row, &mut nli, &was, language))
}

fn regroup(row: RunRow, nli: &mut Entailer, header: &RunHeader, language: Language) -> RunRow {
    let Some(mut evidence) = row.whole_evidence() else {
        return row;
    };
    let (question, identity) = (row.question(), &header.identity);
    let shortcuts = identity.method.shortcuts(&header.names.prompt);
    let grouped = pipeline::group(&mut evidence, &question, identity.all_pairs, shortcuts, nli);
    let spent = match grouped {
        Ok(spent) => spent,
        Err(error) => {
            let assessment = Assessment::failed(&question, &error);
            return RunRow {
                assessment,
                rouge_l: None,
                correct: None,
                correct_meaning: None,
                evidence: None,
                ..row
            };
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
