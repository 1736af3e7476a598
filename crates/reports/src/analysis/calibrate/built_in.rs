//! Fitting the built-in table again. Each row keeps its conditions and its scores, and takes new
//! weights from the feature tables that it names, which lie in `features/` beside it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use cleanse_base::text_file;
use cleanse_method::calibration::{Calibration, Formula, Joining, Subject, Table};
use cleanse_method::score::AllScores;
use itertools::Itertools;

const PREFACE: &str = "# The first row that holds, and has all its scores, gives the probability.
# `cleanse calibrate --refit` writes the numbers. docs/calibrating.md says where the data comes from.";
const MAX_FILE: ByteSize = ByteSize::mib(64);

/// One line of a feature table.
struct Example {
    /// The sentences of one reply share it.
    group: u64,
    has_passage: bool,
    is_right: bool,
    scores: AllScores,
}

/// Gives the table's text with its new numbers.
pub fn refit(path: &Path) -> Result<String> {
    let table = toml::from_str(&text_file::read(path, MAX_FILE)?);
    let mut table: Table =
        table.with_context(|| format!("{} is no table of formulas", path.display()))?;
    let folder = path.with_file_name("features");
    for row in &mut table.rows {
        let sets: Vec<_> = row
            .fitted_on
            .data
            .iter()
            .map(|name| examples(&folder.join(name), row))
            .try_collect()?;
        let pairs =
            sets.iter().flatten().map(|example| (&example.scores, example.is_right)).collect_vec();
        let scores = row.formula.scores().cloned().collect_vec();
        row.formula = Formula::fit_with(&scores, &pairs, !is_of(row, Subject::Grade));
        let with_passage = sets.iter().flatten().filter(|example| example.has_passage).count();
        (row.fitted_on.with_passage, row.fitted_on.without_passage) =
            (with_passage, pairs.len() - with_passage);
        if let Some(joining) = &mut row.joining {
            let replies = sets[0].chunk_by(|a, b| a.group == b.group).map(|reply| {
                let chances =
                    reply.iter().filter_map(|sentence| row.formula.probability(&sentence.scores));
                (chances.collect_vec(), reply.iter().all(|sentence| sentence.is_right))
            });
            joining.independence = likeliest_independence(&replies.collect_vec());
        }
    }
    as_toml(&table)
}

fn is_of(row: &Calibration, subject: Subject) -> bool {
    row.when.as_ref().is_some_and(|when| when.subject == subject)
}

/// The lines that have all the row's scores.
fn examples(path: &Path, row: &Calibration) -> Result<Vec<Example>> {
    let (label, text) = (
        if is_of(row, Subject::Answerable) { "answerable" } else { "right" },
        text_file::read(path, MAX_FILE)?,
    );
    let mut examples = Vec::new();
    for line in csv::Reader::from_reader(text.as_bytes()).deserialize() {
        let line: BTreeMap<String, Option<f64>> =
            line.with_context(|| format!("cannot read {}", path.display()))?;
        let values: BTreeMap<_, _> = line
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|x| x.is_finite())?)))
            .collect();
        let (scores, flag) =
            (AllScores::by_name(&values), |name| values.get(name).map(|&value| value > 0.0));
        if let Some(is_right) = flag(label)
            && row.formula.scores().all(|score| score.value(&scores).is_some())
        {
            let group = values.get("group").map_or(0, |&group| group as u64);
            examples.push(Example {
                group,
                has_passage: flag("passage") == Some(true),
                is_right,
                scores,
            });
        }
    }
    ensure!(
        !examples.is_empty(),
        "no line of {} has `{label}` and all of {}",
        path.display(),
        row.formula.scores().join(", ")
    );
    Ok(examples)
}

/// Each reply is its sentences' probabilities, and whether all of them are right.
fn likeliest_independence(replies: &[(Vec<f64>, bool)]) -> f64 {
    let likelihood = |power: f64| -> f64 {
        let of_reply = |(chances, is_right): &(Vec<f64>, bool)| {
            Joining { independence: power, ..Joining::default() }
                .joined(chances)
                .map(|chance| if *is_right { chance } else { 1.0 - chance }.ln())
        };
        replies.iter().filter_map(of_reply).sum()
    };
    (0..=20)
        .map(|step| f64::from(step) / 20.0)
        .max_by(|&a, &b| likelihood(a).total_cmp(&likelihood(b)))
        .unwrap_or(1.0)
}

/// Writes a line for each term, and six decimals, so that a change can be read in a diff.
fn as_toml(table: &Table) -> Result<String> {
    let decimals = regex::Regex::new(r"= (-?\d+\.\d{6})\d+")?;
    let term = regex::Regex::new(r#"\{ ([^{]*?), (score = "\w+")"#)?;
    let mut text = format!("{PREFACE}\n");
    for row in &table.rows {
        text.push_str("\n[[rows]]\n");
        for (key, value) in toml::Table::try_from(row)?
            .into_iter()
            .sorted_by_key(|(key, _)| (key != "when", key.starts_with("formula")))
        {
            let value = value.to_string();
            let value = if key == "formula" {
                term.replace_all(&decimals.replace_all(&value, "= $1"), "\n  { $2, $1")
                    .replace(" \n", "\n")
            } else {
                value
            };
            writeln!(text, "{key} = {value}")?;
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_weights_are_those_that_their_feature_tables_give() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../calibrations/built-in.toml");
        let (kept, fitted) = (std::fs::read_to_string(&path).unwrap(), refit(&path).unwrap());
        for (kept, fitted) in kept.split([' ', ',']).zip_eq(fitted.split([' ', ','])) {
            let gap = kept
                .parse::<f64>()
                .ok()
                .zip(fitted.parse::<f64>().ok())
                .map(|(a, b)| (a - b).abs());
            assert!(
                kept == fitted || gap.is_some_and(|gap| gap < 1e-4),
                "{kept} should be {fitted}: run scripts/formulas/fit"
            );
        }
    }

    #[test]
    fn sentences_that_go_wrong_together_are_told_from_those_that_do_so_apart() {
        // Two sentences of 0.5 each are both right in half of the replies, or in a quarter.
        let replies = |right| (0..8).map(|at| (vec![0.5, 0.5], at < right)).collect_vec();
        assert_eq!([4, 2].map(|right| likeliest_independence(&replies(right))), [0.0, 1.0]);
    }
}
