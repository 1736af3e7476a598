//! Scores from a matrix over the samples: of their vectors, or of who entails whom.

use std::collections::HashMap;

use itertools::Itertools;
use nalgebra::{DMatrix, Dyn, SymmetricEigen};

use crate::evidence::Evidence;
use crate::stats::mean;

/// Lin et al. embed the samples by the Laplacian's eigenvectors below this eigenvalue.
const INFORMATIVE_BELOW: f64 = 0.9;
/// Keeps the logarithm finite where samples repeat.
const RIDGE: f64 = 0.001;

/// The mean log10 eigenvalue of the vectors' covariance (Chen et al., 2024).
pub fn eigenscore(evidence: &Evidence) -> Option<f64> {
    let (samples, found) = (evidence.spoken_samples(), &evidence.measurements);
    let sums = samples.iter().map(|&(i, _)| found.sums.get(i).copied().map(f64::from));
    let (sums, width) = (sums.collect::<Option<Vec<_>>>()?, found.width as f64);
    let covariance = DMatrix::from_fn(samples.len(), samples.len(), |i, j| {
        let product = f64::from(found.gram[[samples[i].0, samples[j].0]]);
        (product - sums[i] * sums[j] / width) / (width - 1.0)
    });
    let values = eigen(covariance).filter(|_| evidence.has_vectors())?.eigenvalues;
    mean(values.iter().map(|value| (value.max(0.0) + RIDGE).log10()))
}

/// One less the mean entailment between samples (Lin et al., 2023, as are the next two).
pub fn degree(evidence: &Evidence) -> Option<f64> {
    Some(1.0 - affinities(evidence)?.mean())
}

/// A continuous count of the meanings.
pub fn eigenvalue_sum(evidence: &Evidence) -> Option<f64> {
    Some(laplacian(evidence)?.eigenvalues.iter().map(|value| (1.0 - value).max(0.0)).sum())
}

/// How far the samples lie from their centre in the graph's embedding.
pub fn eccentricity(evidence: &Evidence) -> Option<f64> {
    let SymmetricEigen { eigenvalues, eigenvectors } = laplacian(evidence)?;
    let axes = eigenvalues.iter().positions(|&value| value < INFORMATIVE_BELOW);
    let axes = axes.map(|index| eigenvectors.column(index));
    let spread = axes.map(|axis| axis.add_scalar(-axis.mean()).norm_squared()).sum::<f64>();
    // Rounding noise would rank questions whose samples all agree.
    Some(if spread < 1e-18 { 0.0 } else { spread.sqrt() })
}

/// The symmetrised entailment probabilities; `None` unless every pair was judged.
fn affinities(evidence: &Evidence) -> Option<DMatrix<f64>> {
    if !evidence.measurements.all_pairs {
        return None;
    }
    let texts = evidence.answers().map(|answer| answer.text()).collect_vec();
    let judged = evidence.measurements.entailments.iter().filter_map(|pair| {
        let texts = (*texts.get(pair.premise)?, *texts.get(pair.hypothesis)?);
        Some((texts, f64::from(pair.probability)))
    });
    let judged: HashMap<_, _> = judged.collect();
    let affinity = |(a, b): (&str, &str)| match a == b {
        true => Some(1.0),
        false => Some((judged.get(&(a, b))? + judged.get(&(b, a))?) / 2.0),
    };
    let samples = evidence.spoken_samples().into_iter().map(|(i, _)| texts[i]);
    let cells = samples.clone().cartesian_product(samples.clone()).map(affinity);
    let (cells, count) = (cells.collect::<Option<_>>()?, samples.count());
    (count >= 2).then(|| DMatrix::from_vec(count, count, cells))
}

fn laplacian(evidence: &Evidence) -> Option<SymmetricEigen<f64, Dyn>> {
    let affinities = affinities(evidence)?;
    let (degrees, count) = (affinities.column_sum(), affinities.nrows());
    eigen(DMatrix::from_fn(count, count, |i, j| {
        f64::from(i == j) - affinities[(i, j)] / (degrees[i] * degrees[j]).sqrt()
    }))
}

/// The iterations are limited, since a log can hold any numbers.
fn eigen(matrix: DMatrix<f64>) -> Option<SymmetricEigen<f64, Dyn>> {
    let is_usable = matrix.nrows() >= 2 && matrix.iter().all(|x| x.is_finite());
    is_usable.then(|| matrix.try_symmetric_eigen(f64::EPSILON, 10_000)).flatten()
}
