//! From the paths of logs to graded and named runs. No statistic is computed yet.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::PAPER_PROMPT;
use cleanse_method::assessment::Basis;
use cleanse_method::calibration::Table;
use cleanse_method::grade::Grader;
use itertools::Itertools;

use super::{AddedScores, Run, calibrate, labels, runs};
use crate::log::{drift, vectors};

pub struct Loader<'a> {
    /// Where the user chose no rule, the logs decide it.
    pub grader: &'a mut Grader,
    /// Only the questions that `eval` asks under this limit are read.
    pub limit: Option<usize>,
    pub added: AddedScores,
    /// Its probabilities replace those in the logs.
    pub table: Option<Arc<Table>>,
}

/// Reads the logs with no scores files and no calibration.
pub fn load(paths: &[PathBuf], grader: &mut Grader, limit: Option<usize>) -> Result<Vec<Run>> {
    Loader { grader, limit, added: AddedScores::default(), table: None }.runs(paths)
}

impl Loader<'_> {
    pub fn runs(self, paths: &[PathBuf]) -> Result<Vec<Run>> {
        let runs = self.joined(paths)?;
        self.completed(runs)
    }

    /// The reference, which may be in shards, becomes the first run.
    pub fn runs_against(self, reference: &[PathBuf], paths: &[PathBuf]) -> Result<Vec<Run>> {
        let mut runs = self.joined(reference)?;
        runs.iter().try_for_each(|run| run.header.ensure_is_of_eval())?;
        let (count, advice) = (runs.len(), "give one log, or the shards of one");
        ensure_or!(Usage, count == 1, "--against names {count} runs\n  {advice}");
        // A pattern such as `DIR/*.jsonl` names the reference too. Alone, it is compared with itself.
        let reference = reference.iter().filter_map(|path| path.canonicalize().ok()).collect_vec();
        let is_other =
            |path: &&PathBuf| !path.canonicalize().is_ok_and(|path| reference.contains(&path));
        let others = paths.iter().filter(is_other).cloned().collect_vec();
        runs.extend(self.joined(if others.is_empty() { paths } else { &others })?);
        self.completed(runs)
    }

    /// A pattern such as `DIR/*` also names the drift log and the vectors, which are no runs.
    fn joined(&self, paths: &[PathBuf]) -> Result<Vec<Run>> {
        let is_vectors = |path: &PathBuf| paths.iter().any(|log| vectors::beside(log) == *path);
        let logs = paths
            .iter()
            .filter(|path| !drift::is_named_as_one(path) && !is_vectors(path))
            .cloned()
            .collect_vec();
        runs::join(if logs.is_empty() { paths } else { &logs }, self.limit)
    }

    /// One run never mixes two graders' verdicts. Checked replies have no references, and pass.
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

    fn completed(self, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        let needs_rouge = |run: &Run| {
            run.header.names.prompt == PAPER_PROMPT || self.check_gradable(run).is_err()
        };
        if runs.iter().any(needs_rouge) {
            self.grader.fall_back();
        }
        runs.iter().try_for_each(|run| self.check_gradable(run))?;
        ensure_or!(
            Usage,
            runs.iter().map(Run::checks).all_equal(),
            "some of these logs are from `eval` and some from `check`\n  give one kind at a time"
        );
        self.grader.are_marked = runs.iter().any(Run::checks);
        for case in runs.iter_mut().filter(|run| !run.checks()).flat_map(|run| &mut run.cases) {
            case.correct = case.found.map(|found| self.grader.rule.accepts(found));
        }
        name(&mut runs);
        labels::apply(&self.grader.labels, &mut runs)?;
        self.added.apply(&mut runs)?;
        if let Some(table) = &self.table {
            runs.iter_mut().try_for_each(|run| calibrate::apply(table, run))?;
        }
        runs.iter_mut().for_each(|run| explain_probabilities(run, self.grader));
        Ok(runs)
    }
}

fn explain_probabilities(run: &mut Run, grader: &Grader) {
    let (graded_by, cases) = (grader.to_string(), &run.cases);
    let fitted_to = cases.iter().filter_map(|case| case.probability_grader.as_ref());
    let other = fitted_to.filter(|&fitted| *fitted != graded_by).unique().join(" and ");
    run.notes.extend((!other.is_empty() && !run.checks()).then(|| {
        format!("The probabilities were fitted to {other}, and the answers are graded otherwise.")
    }));
    let general =
        cases.iter().filter(|case| case.probability_basis == Some(Basis::General)).count();
    run.notes.extend((general > 0).then(|| {
        format!(
            "Approximate probabilities, from a formula that was not fitted for this run: {general}."
        )
    }));
}

/// Labels each run with what sets it apart from the others.
fn name(runs: &mut [Run]) {
    let traits: [fn(&Run) -> String; 5] = [
        |run| run.header.identity.conditions.cache.after(&run.header.names.model),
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
            (true, true) if run.checks() => run.header.names.data.clone(),
            (true, true) => run.header.names.model.clone(),
            (true, false) => label,
            (false, _) => run.files[0].clone(),
        };
    }
}
