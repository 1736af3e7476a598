//! Bringing a user's own scores into runs, from files and from the logs' rows.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use cleanse_base::error::{ensure_or, unknown_name};
use cleanse_datasets::scores::ScoresFile;
use cleanse_method::score::{AnyScore, Direction, MOST_ADDED, Score};
use itertools::Itertools;

use super::Run;
use super::placement::place;

/// Tables and listings have rows and columns of these names beside the scores.
const TAKEN: [&str; 11] = [
    "probability",
    "run",
    "id",
    "question",
    "answer",
    "references",
    "correct",
    "rouge_l",
    "verdict",
    "clusters",
    "error",
];

#[derive(Default)]
pub struct AddedScores {
    pub files: Vec<ScoresFile>,
    /// In all other added scores, high is confident.
    pub low_is_confident: Vec<String>,
}

/// A score keeps the user's name for it, unless that is taken.
pub fn name_for(given: &str) -> String {
    let lower = given.to_lowercase();
    let is_taken = Score::named(&lower).is_some() || TAKEN.contains(&lower.as_str());
    if is_taken { format!("added_{given}") } else { given.to_owned() }
}

impl AddedScores {
    /// A file's value replaces that of the log, and that of an earlier file.
    pub(super) fn apply(&self, runs: &mut [Run]) -> Result<()> {
        self.files.iter().try_for_each(|file| add_file(file, runs))?;
        let low = self.low_is_confident.iter().map(|name| name_for(name)).collect_vec();
        runs.iter_mut().try_for_each(|run| list_added(run, &low))?;
        let known =
            runs.iter().flat_map(|run| &run.added).map(AnyScore::title).unique().collect_vec();
        let Some(name) = low.iter().find(|name| !known.contains(&name.as_str())) else {
            return Ok(());
        };
        ensure_or!(
            Usage,
            !known.is_empty(),
            "--low-is-confident is for added scores, and there are none\n  give them with --scores-file"
        );
        Err(unknown_name("added score", name, known))
    }
}

fn add_file(file: &ScoresFile, runs: &mut [Run]) -> Result<()> {
    let what = format!("scores of {}", file.name);
    let placements = place(&file.rows, runs, &what)?;
    for (run, placement) in runs.iter_mut().zip(placements) {
        for (case, rows) in run.cases.iter_mut().zip(&placement.by_case) {
            let mut given = BTreeSet::new();
            for row in rows {
                for (name, &value) in &row.value {
                    let earlier = case.scores.added.insert(name_for(name), Some(value));
                    ensure!(
                        given.insert(name) || earlier == Some(Some(value)),
                        "{}: {:?} has a second value of {name}\n  keep one row for each answer",
                        row.place,
                        case.id
                    );
                }
            }
        }
        run.warnings.extend(placement.warnings(&what));
    }
    if let (Some(run), false) = (runs.first_mut(), file.text_columns.is_empty()) {
        let columns = file.text_columns.iter().take(10).join(", ");
        run.warnings.push(format!("columns of {} with no numbers, left out: {columns}", file.name));
    }
    Ok(())
}

fn list_added(run: &mut Run, low_is_confident: &[String]) -> Result<()> {
    let names: BTreeSet<_> = run.cases.iter().flat_map(|case| case.scores.added.keys()).collect();
    ensure!(
        names.len() <= MOST_ADDED,
        "{} has {} added scores, and the limit is {MOST_ADDED}\n  remove some",
        run.files[0],
        names.len()
    );
    let score = |name: &String| {
        let is_low = low_is_confident.contains(name);
        AnyScore::Added(name.clone(), if is_low { Direction::Low } else { Direction::High })
    };
    run.added = names.into_iter().map(score).collect();
    for (case, score) in (0..run.cases.len()).cartesian_product(&run.added) {
        run.cases[case].scores.added.entry(score.to_string()).or_default();
    }
    Ok(())
}
