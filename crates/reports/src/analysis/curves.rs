//! The points of one score's plots.

use cleanse_method::stats::bootstrap::Weights;
use cleanse_method::stats::ranking::Observation;
use itertools::Itertools;

use super::detection::ranking;
use super::{Case, Run};

const BINS: usize = 20;
/// More points than this would not show, and would swell the page.
const MOST_POINTS: usize = 400;

pub struct Curves {
    pub roc: Vec<[f64; 2]>,
    pub coverage: Vec<[f64; 2]>,
    pub histogram: Option<Histogram>,
}

/// The share of the right answers, and of the wrong ones, in equal bins of confidence.
pub struct Histogram {
    pub range: std::ops::Range<f64>,
    pub right: [f64; BINS],
    pub wrong: [f64; BINS],
}

impl Curves {
    pub fn of(run: &Run, confidence: impl Fn(&Case) -> Option<f64>) -> Self {
        let ranking = ranking(run, confidence, |case| case.correct);
        let levels = ranking.levels(&Weights::once_each(run.passages));
        Self {
            roc: thinned(&levels.roc_curve()),
            coverage: levels.coverage_curve(),
            histogram: Histogram::of(ranking.observations()),
        }
    }
}

/// Keeps both ends of every long segment, so that the corners of ties stay where they are.
fn thinned(points: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let stretch = |[x, y]: &[f64; 2]| ((x + y) * MOST_POINTS as f64 / 4.0) as usize;
    let ends = points
        .chunk_by(|a, b| stretch(a) == stretch(b))
        .flat_map(|run| [run[0], run[run.len() - 1]]);
    ends.dedup().collect()
}

impl Histogram {
    fn of(most_confident_first: &[Observation]) -> Option<Self> {
        let high = most_confident_first.first()?.confidence;
        let low = most_confident_first.last()?.confidence.min(high - 0.1);
        let shares = |is_right: bool| {
            let kept = most_confident_first.iter().filter(|o| o.is_right == is_right).collect_vec();
            let mut shares = [0.0; BINS];
            for observation in &kept {
                let bin = (observation.confidence - low) / (high - low) * BINS as f64;
                shares[(bin as usize).min(BINS - 1)] += 1.0 / kept.len() as f64;
            }
            shares
        };
        Some(Self { range: low..high, right: shares(true), wrong: shares(false) })
    }
}
