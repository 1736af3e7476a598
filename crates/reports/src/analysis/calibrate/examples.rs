//! The questions that a calibration can learn from, dealt into folds.

use anyhow::{Result, ensure};
use cleanse_method::probe::Readout;
use cleanse_method::score::{AllScores, AnyScore};
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::analysis::{Case, Run};

pub const FOLDS: usize = 10;
/// A fit needs this many, and a budget needs as many again.
const FEWEST_QUESTIONS: usize = 50;
const FEWEST_OF_EACH_GRADE: usize = 10;
/// With fewer questions, chance alone moves a bin's accuracy by about 5 points.
const AMPLE_QUESTIONS: usize = 400;

pub struct Example<'a> {
    pub case: &'a Case,
    /// Those of the case, but with the score of the probe that is being fitted.
    pub scores: AllScores,
    pub readout: Option<Readout>,
    pub is_right: bool,
    /// Questions that share a passage share a group, and so a fold.
    pub group: u32,
    pub fold: usize,
}

pub struct Examples<'a> {
    pub all: Vec<Example<'a>>,
    pub groups: usize,
    pub notes: Vec<String>,
}

impl<'a> Examples<'a> {
    pub fn of(
        runs: &'a [Run],
        scores: &[AnyScore],
        for_budget: bool,
        for_probe: bool,
    ) -> Result<Self> {
        check_runs(runs, scores)?;
        let usable = |(index, (run, readouts)): (usize, (&'a Run, Vec<Option<Readout>>))| {
            run.cases.iter().zip(readouts).filter_map(move |(case, readout)| {
                let is_whole = scores.iter().all(|score| score.value(&case.scores).is_some());
                let is_right = case.correct.filter(|_| is_whole && case.is_ratable)?;
                let mut scores = case.scores.clone();
                scores.built_in.set_probe(None);
                Some((
                    (index, case.passage),
                    Example { case, scores, readout, is_right, group: 0, fold: 0 },
                ))
            })
        };
        let readouts =
            |run: &Run| if for_probe { run.readouts() } else { Ok(vec![None; run.cases.len()]) };
        let readouts: Vec<_> = runs.iter().map(readouts).try_collect()?;
        let by_passage =
            runs.iter().zip(readouts).enumerate().flat_map(usable).into_group_map().into_iter();
        let in_order = by_passage.sorted_by_key(|(passage, _)| *passage);
        let mut groups = in_order.map(|(_, members)| members).collect_vec();
        let count = groups.iter().map(Vec::len).sum();
        check_counts(count, groups.iter().flatten().filter(|e| e.is_right).count(), for_budget)?;

        let (passages, mut notes) = (groups.len(), Vec::new());
        let left_out = runs.iter().map(|run| run.cases.len()).sum::<usize>() - count;
        notes.extend((left_out > 0).then(|| {
            format!("Questions with no grade, no verdict or a null score, left out: {left_out}.")
        }));
        notes.extend((count < AMPLE_QUESTIONS).then(|| {
            format!(
                "With under {AMPLE_QUESTIONS} questions, much of a calibration error is chance."
            )
        }));
        if passages < FOLDS {
            notes.push(format!(
                "With under {FOLDS} passages, the folds share them, so the figures hold only for these."
            ));
            groups = groups.into_iter().flatten().map(|example| vec![example]).collect();
        } else if for_budget && passages < count {
            notes.push(
                "The bound takes questions as independent, so it is somewhat low where errors \
                 gather in a few passages."
                    .to_owned(),
            );
        }
        Ok(Self { groups: groups.len(), all: dealt(groups), notes })
    }

    /// Gives the examples whose fold is wanted, and the others.
    pub fn split(&self, wanted: impl Fn(usize) -> bool) -> (Vec<&Example<'a>>, Vec<&Example<'a>>) {
        self.all.iter().partition(|example| wanted(example.fold))
    }
}

/// In a seeded random order, each group goes to the smallest fold.
fn dealt(mut groups: Vec<Vec<Example<'_>>>) -> Vec<Example<'_>> {
    groups.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    let (mut sizes, mut all) = ([0; FOLDS], Vec::new());
    for (group, members) in (0..).zip(groups) {
        let fold = sizes.iter().position_min().unwrap_or(0);
        sizes[fold] += members.len();
        all.extend(members.into_iter().map(|example| Example { group, fold, ..example }));
    }
    all
}

fn check_runs(runs: &[Run], scores: &[AnyScore]) -> Result<()> {
    for [a, b] in runs.iter().array_combinations() {
        ensure!(
            a.header.identity.data_sha256 != b.header.identity.data_sha256,
            "{} and {} come from the same data, so a question could be judged by its own fit\n  \
             give one of them",
            a.files[0],
            b.files[0]
        );
    }
    for run in runs {
        let file = &run.files[0];
        ensure!(
            !run.header.identity.conditions.sampling.until_settled,
            "{file} was sampled until settled, and a calibration is used with all the samples\n  \
             make a log without --until-settled"
        );
    }
    for (run, score) in runs.iter().cartesian_product(scores) {
        let lack = format!("{} has no {score}", run.files[0]);
        let is_measured = run.header.identity.extras().cover(score.needs());
        ensure!(is_measured, "{lack}\n  make a log with `cleanse eval --all-scores`");
        let is_added = run.scores().contains(score);
        ensure!(is_added, "{lack}\n  add it to every log, or calibrate each on its own");
    }
    Ok(())
}

fn check_counts(count: usize, right: usize, for_budget: bool) -> Result<()> {
    let (fewest, purpose) = match for_budget {
        true => (2 * FEWEST_QUESTIONS, "a calibration with --max-error"),
        false => (FEWEST_QUESTIONS, "a calibration"),
    };
    let grades = match count - right {
        0 if count > 0 => "every answer is right".to_owned(),
        wrong if wrong == count && count > 0 => "every answer is wrong".to_owned(),
        wrong => format!("{right} are right and {wrong} wrong"),
    };
    ensure!(
        count >= fewest && right.min(count - right) >= FEWEST_OF_EACH_GRADE,
        "{purpose} needs {fewest} graded answers, with {FEWEST_OF_EACH_GRADE} right and \
         {FEWEST_OF_EACH_GRADE} wrong among them; there are {count}, and {grades}\n  \
         evaluate more questions that have references, or grade by another --correct rule"
    );
    Ok(())
}
