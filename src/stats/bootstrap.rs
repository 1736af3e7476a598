//! 95% percentile intervals from resampling whole passages, since questions about one passage
//! are not independent.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

pub const RESAMPLES: usize = 1000;

/// How often each passage was drawn.
pub struct Weights(Vec<u32>);

impl Weights {
    pub fn once_each(passages: usize) -> Self {
        Self(vec![1; passages])
    }

    pub fn of(&self, passage: u32) -> f64 {
        f64::from(self.0[passage as usize])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// Both `None` where resampling tells nothing, as with a single passage.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// Estimates several statistics at once. Every call sees the same resamples, so the same data
/// always give the same intervals.
pub fn estimate<const N: usize>(
    passages: usize,
    statistics: impl Fn(&Weights) -> [Option<f64>; N],
) -> [Option<Estimate>; N] {
    let mut weights = Weights::once_each(passages);
    let values = statistics(&weights);
    let mut resampled = [const { Vec::new() }; N];
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let is_worthwhile = passages > 1 && values.iter().any(Option::is_some);
    for _ in (0..RESAMPLES).filter(|_| is_worthwhile) {
        weights.0.fill(0);
        for _ in 0..passages {
            weights.0[random.random_range(0..passages as u32) as usize] += 1;
        }
        // A resample in which a statistic is undefined is left out for that statistic.
        resampled.iter_mut().zip(statistics(&weights)).for_each(|(all, value)| all.extend(value));
    }
    std::array::from_fn(|index| {
        let all = &mut resampled[index];
        all.sort_by(f64::total_cmp);
        Some(Estimate {
            value: values[index]?,
            low: quantile(all, 0.025),
            high: quantile(all, 0.975),
        })
    })
}

/// Interpolates between neighbours, as NumPy does.
fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let place = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}
