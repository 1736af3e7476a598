//! From the paths of logs to graded and named runs. No statistic is computed yet.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::{AddedScores, Run, calibrate, labels, runs};
use crate::error::require;
use crate::evaluation::log::drift;
use crate::method::calibration::Calibration;
use crate::method::grade::Grader;

pub struct Loader<'a> {
    pub grader: &'a Grader,
    /// Only the questions that `eval` asks under this limit are read.
    pub limit: Option<usize>,
    pub added: AddedScores,
    /// Its probabilities replace those in the logs.
    pub calibration: Option<Calibration>,
}

/// Reads the logs with no scores files and no calibration.
pub fn load(paths: &[PathBuf], grader: &Grader, limit: Option<usize>) -> Result<Vec<Run>> {
    Loader { grader, limit, added: AddedScores::default(), calibration: None }.runs(paths)
}

impl Loader<'_> {
    pub fn runs(&self, paths: &[PathBuf]) -> Result<Vec<Run>> {
        self.completed(self.joined(paths)?)
    }

    /// The reference, which may be in shards, becomes the first run.
    pub fn runs_against(&self, reference: &[PathBuf], paths: &[PathBuf]) -> Result<Vec<Run>> {
        let mut runs = self.joined(reference)?;
        require!(
            runs.len() == 1,
            "--against names {} runs\n  give one log, or the shards of one",
            runs.len()
        );
        // A pattern such as `DIR/*.jsonl` names the reference too. Alone, it is compared with itself.
        let reference = reference.iter().filter_map(|path| path.canonicalize().ok()).collect_vec();
        let is_other =
            |path: &&PathBuf| !path.canonicalize().is_ok_and(|path| reference.contains(&path));
        let others = paths.iter().filter(is_other).cloned().collect_vec();
        runs.extend(self.joined(if others.is_empty() { paths } else { &others })?);
        self.completed(runs)
    }

    /// A pattern such as `DIR/*.jsonl` also names the drift log, which is no run.
    fn joined(&self, paths: &[PathBuf]) -> Result<Vec<Run>> {
        let logs = paths.iter().filter(|path| !drift::is_named_as_one(path)).cloned().collect_vec();
        runs::join(if logs.is_empty() { paths } else { &logs }, self.grader.rule, self.limit)
    }

    /// One run never mixes two graders' verdicts.
    fn check_gradable(&self, run: &Run) -> Result<()> {
        let matches = run.cases.iter().filter_map(|case| case.found);
        let lacking = matches.filter(|&found| !self.grader.rule.can_grade(found)).count();
        let file = &run.files[0];
        anyhow::ensure!(
            lacking == 0,
            "{file} has no verdict by meaning for {lacking} of its answers\n  \
             add them with `cleanse grade {file} --out GRADED.jsonl`, or choose another --correct rule"
        );
        Ok(())
    }

    fn completed(&self, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        runs.iter().try_for_each(|run| self.check_gradable(run))?;
        name(&mut runs);
        labels::apply(&self.grader.labels, &mut runs)?;
        self.added.apply(&mut runs)?;
        if let Some(calibration) = &self.calibration {
            runs.iter_mut().for_each(|run| calibrate::apply(calibration, run));
        }
        Ok(runs)
    }
}

/// Labels each run with what sets it apart from the others.
fn name(runs: &mut [Run]) {
    let traits: [fn(&Run) -> String; 5] = [
        |run| run.header.names.model.clone(),
        |run| run.header.names.data.clone(),
        |run| run.header.names.nli.clone(),
        |run| run.header.names.prompt.clone(),
        |run| format!("seed {}", run.header.identity.conditions.sampling.seed),
    ];
    let telling = traits.iter().filter(|of| !runs.iter().map(of).all_equal()).collect_vec();
    let label = |run: &Run| telling.iter().map(|of| of(run)).join(", ");
    let labels = runs.iter().map(label).collect_vec();
    let are_distinct = labels.iter().all_unique();
    for (run, label) in runs.iter_mut().zip(labels) {
        run.label = match (are_distinct, label.is_empty()) {
            (true, true) => run.header.names.model.clone(),
            (true, false) => label,
            (false, _) => run.files[0].clone(),
        };
    }
}
