//! Statistics on plain numbers. Pure functions; an undefined value is `None`.

pub mod bootstrap;
pub mod budget;
pub mod logistic;
pub mod paired;
pub mod ranking;
pub mod reliability;

use itertools::Itertools;

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// 0 if there are no items.
pub fn share<T>(items: &[T], counts: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| counts(item)).count() as f64 / items.len().max(1) as f64
}

/// Takes `(value, weight)` pairs.
pub fn weighted_mean(values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let add = |(sum, total), (value, weight): (f64, f64)| (sum + value * weight, total + weight);
    let (sum, total) = values.into_iter().fold((0.0, 0.0), add);
    (total > 0.0).then(|| sum / total)
}

/// Takes `(x, y, weight)` triples.
pub fn pearson(points: impl Iterator<Item = (f64, f64, f64)>) -> Option<f64> {
    let mut points = points.filter(|&(_, _, weight)| weight > 0.0).peekable();
    // Values are measured from the first point, so that a constant has a variance of exactly zero.
    let &(x0, y0, _) = points.peek()?;
    let [mut n, mut sx, mut sy, mut sxx, mut syy, mut sxy] = [0.0; 6];
    for (x, y, weight) in points.map(|(x, y, weight)| (x - x0, y - y0, weight)) {
        n += weight;
        sx += weight * x;
        sy += weight * y;
        sxx += weight * x * x;
        syy += weight * y * y;
        sxy += weight * x * y;
    }
    let spread = ((sxx - sx * sx / n) * (syy - sy * sy / n)).sqrt();
    (spread > 0.0).then(|| ((sxy - sx * sy / n) / spread).clamp(-1.0, 1.0))
}

/// Gives zero if either vector is all zeros.
pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| -> f64 {
        a.iter().zip(b).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum()
    };
    let norms = (dot(a, a) * dot(b, b)).sqrt();
    if norms > 0.0 { (dot(a, b) / norms).clamp(-1.0, 1.0) } else { 0.0 }
}

pub fn spearman(xs: &[f64], ys: &[f64]) -> Option<f64> {
    pearson(ranks(xs).into_iter().zip(ranks(ys)).map(|(x, y)| (x, y, 1.0)))
}

/// Ties share the mean of their ranks.
fn ranks(values: &[f64]) -> Vec<f64> {
    let sorted = values.iter().copied().sorted_by(f64::total_cmp).collect_vec();
    let rank = |x: &f64| {
        sorted.partition_point(|other| other < x) + sorted.partition_point(|other| other <= x)
    };
    values.iter().map(|x| rank(x) as f64 / 2.0).collect()
}

#[cfg(test)]
mod tests;
