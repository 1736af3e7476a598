//! What `eval`, `recluster` and `compare` share: the claim on `--out`, and the progress bar.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{HumanDuration, ProgressBar};
use itertools::Itertools;

use super::{Outcome, messages};
use crate::error::require;
use crate::evaluation::Watcher;
use crate::evaluation::log::{Claim, RunRow};
use crate::method::grade::{Grader, Remark, Rule};
use crate::render::tables::percent;

/// How often a job whose stderr is a file, as under a scheduler, writes a line.
const LINE_EVERY: Duration = Duration::from_secs(60);

pub fn refuse_overwriting(out: &Path, input: &Path) -> Result<()> {
    let is_input =
        out.canonicalize().is_ok_and(|out| input.canonicalize().is_ok_and(|input| input == out));
    require!(!is_input, "--out names the input, {}\n  give it another name", input.display());
    Ok(())
}

pub fn claim(out: &Path, input: &Path) -> Result<Claim> {
    refuse_overwriting(out, input)?;
    Claim::on(out)
}

/// Shows rate, time left and running accuracy.
pub struct RunProgress {
    rule: Rule,
    /// Only labels that name their answer count here, since any other may be about another run's.
    labels: HashMap<String, Vec<Remark<bool>>>,
    first_reference_only: bool,
    bar: ProgressBar,
    last_line: Instant,
    rows: u64,
    recalled_rows: u64,
    failed: u64,
    graded: u32,
    right: u32,
}

impl RunProgress {
    pub fn new(grader: Grader, first_reference_only: bool) -> Self {
        let (bar, last_line) = (ProgressBar::hidden(), Instant::now());
        let labels = grader.labels.into_iter().filter(|label| label.answer.is_some());
        Self {
            rule: grader.rule,
            labels: labels.into_group_map_by(|label| label.id.clone()),
            first_reference_only,
            bar,
            last_line,
            rows: 0,
            recalled_rows: 0,
            failed: 0,
            graded: 0,
            right: 0,
        }
    }

    /// Sums the run up, and names the next step.
    pub fn conclude(self, out: &Path) -> Outcome {
        let outcome = self.sum_up(out);
        if outcome == Outcome::Done {
            messages::note(&format!("Next: cleanse report {}", out.display()));
        }
        outcome
    }

    /// A run fails only if every question does.
    pub fn sum_up(self, out: &Path) -> Outcome {
        self.bar.finish_and_clear();
        let out = out.display();
        messages::note(&format!(
            "{} in {out}{}",
            messages::questions(self.rows as usize),
            self.state()
        ));
        if self.rows > 0 && self.failed == self.rows { Outcome::Failed } else { Outcome::Done }
    }

    fn state(&self) -> String {
        let share = percent(Some(f64::from(self.right) / f64::from(self.graded)));
        let right = (self.graded > 0).then(|| format!(", {share}% right"));
        let failed = (self.failed > 0).then(|| format!(", {} failed", self.failed));
        right.into_iter().chain(failed).collect()
    }
}

impl Watcher for RunProgress {
    fn recalled(&mut self, row: &RunRow) {
        self.rows += 1;
        let Some(answer) = row.answer_text() else {
            self.failed += 1;
            return;
        };
        let found =
            row.matched(self.first_reference_only).filter(|&found| self.rule.can_grade(found));
        let mut labels = self.labels.get(&row.id()).into_iter().flatten();
        let label = labels.find(|label| label.fits(row.assessment.question(), answer));
        let marked = row.correct.filter(|_| row.assessment.is_long());
        let by_rule = found.map(|found| self.rule.accepts(found)).or(marked);
        if let Some(is_right) = label.map(|label| label.value).or(by_rule) {
            self.graded += 1;
            self.right += u32::from(is_right);
        }
    }

    fn starting(&mut self, left: usize) {
        if self.rows > 0 {
            messages::note(&format!("Resuming: {} done, {left} to go", self.rows));
        }
        let layout = "{wide_bar} {pos}/{len}{msg}";
        self.bar = messages::bar(self.rows + left as u64, self.rows, layout);
        self.recalled_rows = self.rows;
        self.bar.set_message(self.state());
    }

    fn finished(&mut self, row: &RunRow) {
        if let Some(devices) =
            row.assessment.devices.as_ref().filter(|_| self.rows == self.recalled_rows)
        {
            self.bar.suspend(|| messages::note(&format!("Computing on {devices}")));
        }
        self.recalled(row);
        if let Some(error) = &row.assessment.error {
            self.warn(&format!("question {} failed: {error}", row.id()));
        }
        // The pace is the mean of the whole run, since a question that opens a passage takes many times the others.
        let all = self.bar.length().unwrap_or(self.rows);
        let each = self.bar.elapsed().div_f64((self.rows - self.recalled_rows) as f64);
        let left = HumanDuration(each.mul_f64(all.saturating_sub(self.rows) as f64));
        let message = format!(", {:.1} s each, {left} left{}", each.as_secs_f64(), self.state());
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_EVERY {
            self.last_line = Instant::now();
            messages::note(&format!("{}/{all}{message}", self.rows));
        }
        self.bar.set_message(message);
        self.bar.inc(1);
    }

    fn warn(&mut self, message: &str) {
        self.bar.suspend(|| messages::warning(message));
    }
}

impl Drop for RunProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
