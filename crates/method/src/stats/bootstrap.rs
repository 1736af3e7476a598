//! 95% percentile intervals from resampling whole passages, since questions about one passage
//! are not independent.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

pub const RESAMPLES: usize = 1000;

/// How often each passage was drawn.
pub struct Weights(Box<[u32]>);

impl Weights {
    pub fn once_each(passages: usize) -> Self {
        Self(vec![1; passages].into())
    }

    // Every resample's inner loop calls this, and the crate is only lightly optimised.
    #[inline(always)]
    pub fn of(&self, passage: u32) -> f64 {
        f64::from(self.0[passage as usize])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// Both ends are `None` where resampling tells nothing, as with a single passage.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Estimate {
    pub fn widened(self, factor: f64) -> Self {
        let [low, high] =
            [self.low, self.high].map(|end| Some(self.value + factor * (end? - self.value)));
        Self { low, high, ..self }
    }
}

/// Several statistics, on the data and on each resample. Every instance sees the same resamples,
/// so the same data always give the same intervals, and two instances are paired.
pub struct Draws<const N: usize> {
    values: [Option<f64>; N],
    resampled: Vec<[Option<f64>; N]>,
}

pub fn estimate<const N: usize>(
    passages: usize,
    statistics: impl Fn(&Weights) -> [Option<f64>; N],
) -> [Option<Estimate>; N] {
    Draws::of(passages, statistics).estimates()
}

impl<const N: usize> Draws<N> {
    pub fn of(passages: usize, statistics: impl Fn(&Weights) -> [Option<f64>; N]) -> Self {
        let mut weights = Weights::once_each(passages);
        let values = statistics(&weights);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let resample = |_| {
            weights.0.fill(0);
            for _ in 0..passages {
                weights.0[random.random_range(0..passages as u32) as usize] += 1;
            }
            statistics(&weights)
        };
        let is_worthwhile = passages > 1 && values.iter().any(Option::is_some);
        Self { values, resampled: (0..RESAMPLES).filter(|_| is_worthwhile).map(resample).collect() }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let less = |(a, b): (&[Option<f64>; N], &[Option<f64>; N])| {
            std::array::from_fn(|index| Some(a[index]? - b[index]?))
        };
        let resampled = self.resampled.iter().zip(&other.resampled).map(less).collect();
        Self { values: less((&self.values, &other.values)), resampled }
    }

    pub fn estimates(&self) -> [Option<Estimate>; N] {
        std::array::from_fn(|index| {
            // A resample in which a statistic is undefined is left out for that statistic.
            let mut all: Vec<f64> = self.resampled.iter().filter_map(|draw| draw[index]).collect();
            all.sort_by(f64::total_cmp);
            let [low, high] = [0.025, 0.975].map(|share| quantile(&all, share));
            Some(Estimate { value: self.values[index]?, low, high })
        })
    }
}

/// Interpolates between neighbours, as NumPy does.
fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let place = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}
