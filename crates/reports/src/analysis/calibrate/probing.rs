//! Fitting a probe to the examples' vectors, and telling whether it is worth keeping.

use cleanse_method::probe::Probe;
use cleanse_method::stats::mean;
use cleanse_method::stats::reliability::Prediction;
use itertools::Itertools;

use super::examples::{Example, FOLDS};

/// Gives the probe of the folds that are `fitted`, and each example the score of a probe that has
/// not seen it. Gives `None` unless all have vectors of one width.
pub fn fit(examples: &mut [Example<'_>], fitted: impl Fn(usize) -> bool) -> Option<Probe> {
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
pub fn helps(without: &[Prediction], with: &[Prediction]) -> bool {
    let error = |one: &Prediction| (one.probability - f64::from(one.is_right)).powi(2);
    let gains = without.iter().zip(with).map(|(before, after)| error(before) - error(after));
    let gain = mean(gains.clone()).unwrap_or_default();
    let variance = mean(gains.map(|one| (one - gain).powi(2))).unwrap_or_default();
    gain > (variance / with.len() as f64).sqrt()
}
