//! From run logs to figures, with no model loaded. Never imports `run/`, `llm/` or `nli/`.

pub mod calibrate;
mod cost;
mod curves;
mod detection;
mod metrics;
mod runs;
pub mod study;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::method::grade::Grader;
pub use cost::Cost;
pub use curves::{Curves, Histogram};
pub use detection::{Metrics, ProbabilitySummary, ScoreSummary};
pub use metrics::Summary;
pub use runs::{Case, Run};

/// Runs side by side, graded alike.
pub struct Report {
    /// What counts as right, in words.
    pub grader: String,
    pub runs: Vec<(Run, Summary)>,
}

impl Report {
    pub fn of(runs: Vec<Run>, grader: &Grader) -> Self {
        let summarized = |run: Run| {
            let summary = Summary::of(&run);
            (run, summary)
        };
        Self { grader: grader.to_string(), runs: runs.into_iter().map(summarized).collect() }
    }
}

/// Reads the logs, joins shards, and grades every answer. No statistic is computed yet. With a
/// `limit`, only the questions that `eval` asks under that limit are read.
pub fn load(paths: &[PathBuf], grader: &Grader, limit: Option<usize>) -> Result<Vec<Run>> {
    let mut runs = runs::join(paths, grader, limit)?;
    for run in &mut runs {
        let labelled = run.cases.iter().filter(|case| grader.labels.contains_key(&case.id)).count();
        ensure!(
            labelled > 0 || grader.labels.is_empty(),
            "no id in the labels is in {}\n  `cleanse report --questions --format csv` lists its ids",
            run.files.join(", ")
        );
        if !grader.labels.is_empty() {
            let (unused, all) = (grader.labels.len() - labelled, run.cases.len());
            run.notes.push(format!("Labels grade {labelled} of {all} questions."));
            run.warnings.extend(
                (unused > 0).then(|| format!("labels whose id is not in the run: {unused}")),
            );
        }
    }
    name(&mut runs);
    Ok(runs)
}

/// Labels each run with what sets it apart from the others.
pub fn name(runs: &mut [Run]) {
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
