//! A run log that is being written, and the bar that shows rate, time left and running accuracy.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use cleanse_method::grade::{Grader, Remark, Rule};
use cleanse_reports::log::{Claim, RunHeader, RunRow, Writer};
use cleanse_reports::render::tables::percent;
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget as DrawTarget, ProgressStyle};
use itertools::Itertools;
use tracing::{Level, enabled, info, warn};

use crate::detector::setup::WriterFacts;

/// How often a job whose stderr is a file, as under a scheduler, writes a line.
const LINE_EVERY: Duration = Duration::from_secs(60);

pub struct Progress {
    writer: Writer,
    /// The ids of the rows that an earlier run finished.
    pub(super) done: HashSet<String>,
    left: u64,
    /// The rows that this run has written.
    written: u64,
    tally: Tally,
    bar: ProgressBar,
    last_line: Instant,
}

struct Tally {
    rule: Rule,
    /// Only labels that name their answer count here, since any other may be about another run's.
    labels: HashMap<String, Vec<Remark<bool>>>,
    first_reference_only: bool,
    rows: u64,
    failed: u64,
    graded: u32,
    right: u32,
}

impl Progress {
    /// Begins or resumes the log of the `wanted` ids.
    pub(super) fn resume<'a>(
        claim: Claim,
        header: &RunHeader,
        wanted: impl IntoIterator<Item = &'a String>,
        grader: Grader,
    ) -> Result<Self> {
        let other_arithmetic = claim.earlier_header().and_then(|was| was.other_arithmetic(header));
        let (mut done, mut tally) = (HashSet::new(), Tally::new(grader, header));
        let writer = claim.start(header, |row| {
            done.insert(row.id());
            tally.count(row);
        })?;
        let left = wanted.into_iter().filter(|id| !done.contains(*id)).count() as u64;
        other_arithmetic.filter(|_| left > 0).inspect(|message| warn!("{message}"));
        let (bar, last_line) = (ProgressBar::hidden(), Instant::now());
        Ok(Self { writer, done, left, written: 0, tally, bar, last_line })
    }

    /// Requests to an upstream may cost money.
    pub(super) fn announce(&self, writer: &WriterFacts, requests: usize) {
        if writer.is_upstream && requests > 0 {
            info!(
                "Sending up to {requests} requests to {} at {}.",
                writer.name, writer.device.name
            );
        }
    }

    pub(super) fn show(&mut self) {
        let (rows, left) = (self.tally.rows, self.left);
        if rows > 0 {
            info!("Resuming: {rows} done, {left} to go");
        }
        self.bar = bar(rows + left, rows, "{wide_bar} {pos}/{len}{msg}");
        self.bar.set_message(self.tally.state());
    }

    pub(super) fn append(&mut self, row: &RunRow) -> Result<()> {
        self.writer.append(row)?;
        if let Some(devices) = row.assessment.devices.as_ref().filter(|_| self.written == 0) {
            self.bar.suspend(|| info!("Computing on {devices}"));
        }
        self.written += 1;
        self.tally.count(row);
        if let Some(error) = &row.assessment.error {
            self.warn(&format!("question {} failed: {error}", row.id()));
        }
        // The pace is the mean of the whole run, since a question that opens a passage takes many times the others.
        let (rows, state) = (self.tally.rows, self.tally.state());
        let each = self.bar.elapsed().div_f64(self.written as f64);
        let left = HumanDuration(each.mul_f64(self.left.saturating_sub(self.written) as f64));
        let message = format!(", {:.1} s each, {left} left{state}", each.as_secs_f64());
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_EVERY {
            self.last_line = Instant::now();
            info!("{rows}/{}{message}", self.bar.length().unwrap_or(rows));
        }
        self.bar.set_message(message);
        self.bar.inc(1);
        Ok(())
    }

    pub(super) fn warn(&self, message: &str) {
        self.bar.suspend(|| warn!("{message}"));
    }

    pub fn sum_up(&self, out: &Path) {
        self.bar.finish_and_clear();
        info!("{} in {}{}", questions(self.tally.rows as usize), out.display(), self.tally.state());
    }

    /// A run fails only if every question does.
    pub fn has_failed(&self) -> bool {
        self.tally.rows > 0 && self.tally.failed == self.tally.rows
    }
}

impl Tally {
    fn new(grader: Grader, header: &RunHeader) -> Self {
        let Grader { rule, labels, .. } = grader.under_prompt(&header.names.prompt);
        let labels = labels.into_iter().filter(|label| label.answer.is_some());
        let labels = labels.into_group_map_by(|label| label.id.clone());
        let first_reference_only = header.identity.conditions.prompt.first_reference_only;
        Self { rule, labels, first_reference_only, rows: 0, failed: 0, graded: 0, right: 0 }
    }

    fn count(&mut self, row: &RunRow) {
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

    fn state(&self) -> String {
        let share = percent(Some(f64::from(self.right) / f64::from(self.graded)));
        let right = (self.graded > 0).then(|| format!(", {share}% right"));
        let failed = (self.failed > 0).then(|| format!(", {} failed", self.failed));
        right.into_iter().chain(failed).collect()
    }
}

/// Bars and hints are shown only where notes are.
pub fn is_quiet() -> bool {
    !enabled!(Level::INFO)
}

/// A bar that starts at `done`, without counting that head start towards its rate.
pub fn bar(total: u64, done: u64, layout: &str) -> ProgressBar {
    let look = ProgressStyle::with_template(layout).unwrap_or(ProgressStyle::default_bar());
    let target = if is_quiet() { DrawTarget::hidden() } else { DrawTarget::stderr() };
    let bar =
        ProgressBar::with_draw_target(Some(total), target).with_style(look).with_position(done);
    bar.reset_eta();
    bar
}

pub fn questions(count: usize) -> String {
    format!("{count} question{}", if count == 1 { "" } else { "s" })
}
