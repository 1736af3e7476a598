//! Fitting a probe to the examples' vectors, and telling whether it is worth keeping.

use anyhow::{Result, ensure};
use cleanse_method::probe::Probe;
use cleanse_method::score::{AnyScore, Score};
use cleanse_method::stats::mean;
use cleanse_method::stats::reliability::Prediction;
use itertools::Itertools;

use super::cross_validated;
use super::examples::{Example, Examples, FOLDS};

/// Gives the probe if it `is_wanted` or adds to the `others`, and notes what became of it.
pub fn try_on(
    examples: &mut Examples<'_>,
    fitted: impl Fn(usize) -> bool,
    others: &[AnyScore],
    is_wanted: bool,
) -> Result<Option<Probe>> {
    let Some(probe) = fit(&mut examples.all, fitted) else {
        let lack = "not every answer has its vectors, in a file beside its log";
        ensure!(!is_wanted, "no probe can be fitted: {lack}\n  make a new log with `cleanse eval`");
        examples.notes.push(format!("No probe was fitted: {lack}."));
        return Ok(None);
    };
    let predicted = |scores| {
        cross_validated(scores, examples).into_iter().map(|(_, found)| found).collect_vec()
    };
    let with_probe = [others, &[Score::Probe.into()]].concat();
    let is_kept = is_wanted || helps(&predicted(others), &predicted(&with_probe));
    let note = if is_kept {
        "A probe on the model's hidden states was fitted too, and is in the file."
    } else {
        "A probe was fitted and left out, since it does not clearly help on held-out questions."
    };
    examples.notes.push(note.to_owned());
    Ok(is_kept.then_some(probe))
}

/// Gives the probe of the folds that are `fitted`, and each example the score of a probe that has
/// not seen it. Gives `None` unless all have vectors of one width.
fn fit(examples: &mut [Example<'_>], fitted: impl Fn(usize) -> bool) -> Option<Probe> {
    let rows = examples.iter().map(|example| Some((example.readout.as_ref()?, example.is_right)));
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    rows.iter().map(|(readout, _)| readout.0.len()).all_equal_value().ok()?;
    let sees = |row: usize, left_out| fitted(examples[row].fold) && examples[row].fold != left_out;
    let mut probes = Probe::fit_each(&rows, FOLDS + 1, sees);
    for example in examples {
        let score = probes[example.fold].score(example.readout.as_ref()?)?;
        example.scores.built_in.set_probe(Some(score));
    }
    probes.pop()
}

/// Whether the squared errors of the same answers fall by more than a standard error.
fn helps(without: &[Prediction], with: &[Prediction]) -> bool {
    let error = |one: &Prediction| (one.probability - f64::from(one.is_right)).powi(2);
    let gains = without.iter().zip(with).map(|(before, after)| error(before) - error(after));
    let gain = mean(gains.clone()).unwrap_or_default();
    let variance = mean(gains.map(|one| (one - gain).powi(2))).unwrap_or_default();
    gain > (variance / with.len() as f64).sqrt()
}
