//! How well a confidence separates right answers from wrong ones.

use itertools::{Itertools, repeat_n};

use super::bootstrap::Weights;
use super::pearson;

#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub confidence: f64,
    pub is_right: bool,
    /// What the confidence is correlated with, if it is known.
    pub quality: Option<f64>,
    pub passage: u32,
}

/// Observations sorted once, most confident first, so that each resample takes one pass.
pub struct Ranking(Vec<Observation>);

/// The right and wrong answers at each distinct confidence, most confident first.
pub struct Levels(Vec<Level>);

#[derive(Clone, Copy, Default)]
struct Level {
    right: f64,
    wrong: f64,
}

impl Ranking {
    pub fn new(observations: impl Iterator<Item = Observation>) -> Self {
        Self(observations.sorted_by(|a, b| b.confidence.total_cmp(&a.confidence)).collect())
    }

    pub fn observations(&self) -> &[Observation] {
        &self.0
    }

    pub fn levels(&self, weights: &Weights) -> Levels {
        let level = |tied: &[Observation]| {
            tied.iter().fold(Level::default(), |sum, observation| {
                let weight = weights.of(observation.passage);
                let right = weight * f64::from(observation.is_right);
                sum.plus(Level { right, wrong: weight - right })
            })
        };
        Levels(self.0.chunk_by(|a, b| a.confidence == b.confidence).map(level).collect())
    }

    pub fn pearson(&self, weights: &Weights) -> Option<f64> {
        let point =
            |one: &Observation| Some((one.confidence, one.quality?, weights.of(one.passage)));
        pearson(self.0.iter().filter_map(point))
    }
}

impl Level {
    fn plus(self, other: Self) -> Self {
        Self { right: self.right + other.right, wrong: self.wrong + other.wrong }
    }

    fn all(self) -> f64 {
        self.right + self.wrong
    }
}

impl Levels {
    /// The chance that a right answer outranks a wrong one; ties count half.
    pub fn auroc(&self) -> Option<f64> {
        let total = self.mixed_total()?;
        let pairs =
            self.running().map(|(level, so_far)| level.wrong * (so_far.right - level.right / 2.0));
        Some(pairs.sum::<f64>() / (total.right * total.wrong))
    }

    /// This is scikit-learn's definition, with the right answers as the positive class.
    pub fn average_precision(&self) -> Option<f64> {
        let total = self.mixed_total()?;
        let found = self.running().filter(|(level, _)| level.right > 0.0);
        let precisions = found.map(|(level, so_far)| level.right * so_far.right / so_far.all());
        Some(precisions.sum::<f64>() / total.right)
    }

    /// Prediction-rejection ratio: what rejecting up to half of the answers, least confident
    /// first, gains in accuracy, as a share of what an oracle gains.
    pub fn prr(&self) -> Option<f64> {
        let total = self.mixed_total()?;
        let oracle = Self(vec![Level { wrong: 0.0, ..total }, Level { right: 0.0, ..total }]);
        let possible = oracle.rejection_gain(total);
        (possible > 0.0).then(|| self.rejection_gain(total) / possible)
    }

    /// The accuracy gained, summed over rejecting 0, 1, … answers, short of half. Within a tie,
    /// each answer rejected is right by the tie's share.
    fn rejection_gain(&self, total: Level) -> f64 {
        let (mut right, mut kept, mut gain) = (total.right, total.all(), 0.0);
        let shares = |level: &Level| repeat_n(level.right / level.all(), level.all() as usize);
        for share in self.0.iter().rev().flat_map(shares).take(total.all() as usize / 2) {
            gain += right / kept - total.right / total.all();
            right -= share;
            kept -= 1.0;
        }
        gain
    }

    /// False and true positive rates, as the threshold falls.
    pub fn roc_curve(&self) -> Vec<[f64; 2]> {
        let Some(total) = self.mixed_total() else { return Vec::new() };
        let point = |(_, sum): (_, Level)| [sum.wrong / total.wrong, sum.right / total.right];
        [[0.0, 0.0]].into_iter().chain(self.running().map(point)).collect()
    }

    /// The accuracy of the most confident answers, at each whole percent of coverage.
    pub fn coverage_curve(&self) -> Vec<[f64; 2]> {
        let running = self.running().collect_vec();
        let point = |percent: u8| {
            let coverage = f64::from(percent) / 100.0;
            let kept = coverage * running.last()?.1.all();
            let (level, so_far) =
                running.get(running.partition_point(|(_, so_far)| so_far.all() < kept))?;
            let right = so_far.right - (so_far.all() - kept) * level.right / level.all();
            Some([coverage, right / kept])
        };
        (1..=100).filter_map(point).collect()
    }

    /// Each level, with the sum of it and those above it.
    fn running(&self) -> impl Iterator<Item = (Level, Level)> {
        self.0.iter().scan(Level::default(), |so_far, &level| {
            *so_far = so_far.plus(level);
            Some((level, *so_far))
        })
    }

    /// Gives `None` unless there are both right and wrong answers.
    fn mixed_total(&self) -> Option<Level> {
        let total = self.0.iter().copied().fold(Level::default(), Level::plus);
        (total.right > 0.0 && total.wrong > 0.0).then_some(total)
    }
}
