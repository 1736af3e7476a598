//! `cleanse report`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use itertools::Itertools;

use super::grading::{CriteriaFlags, GradingFlags};
use super::output::{self, Format};
use super::run_progress::refuse_overwriting;
use super::{Outcome, print};
use crate::analysis::study::Study;
use crate::analysis::{self, Report, Run};
use crate::error::require;
use crate::evaluation::log::{Reader, drift};
use crate::method::calibration::Calibration;
use crate::method::grade::Grader;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse report run.jsonl
  cleanse report squad.jsonl coqa.jsonl --format latex
  cleanse report shard-*.jsonl --correct contains --out report.html
  cleanse report q8.jsonl q4.jsonl --against f16.jsonl --metric auroc")]
pub struct Args {
    /// Shards of one run are joined; other runs stand side by side
    #[arg(value_name = "RUN.jsonl", required = true)]
    logs: Vec<PathBuf>,
    /// Compare the runs with this one, question by question; repeat it for shards
    #[arg(long, value_name = "REFERENCE.jsonl", conflicts_with = "questions")]
    against: Vec<PathBuf>,
    /// Read only the first N questions of each run
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Take the probabilities from this calibration, not from the logs
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// svg is the main plot alone [default: by --out's ending, or table]
    #[arg(short, long)]
    format: Option<Format>,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// List every question, least certain first, in place of the figures
    #[arg(long)]
    questions: bool,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    criteria: CriteriaFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let by_ending = || Format::from_str(self.out.as_ref()?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_ending).unwrap_or(Format::Table);
        if let Some(out) = &self.out {
            self.protect_inputs(out)?;
            console::set_colors_enabled(false);
        }
        let grader = self.grading.grader()?;
        let text = if self.against.is_empty() {
            let runs = self.load(&self.logs, &grader)?;
            output::warn_of(runs.iter());
            match self.questions {
                true => output::questions(&runs, &grader.to_string(), format)?,
                false => output::figures(&Report::of(runs, &grader), format)?,
            }
        } else {
            let study = self.study(&grader)?;
            output::warn_of(study.report.runs.iter().map(|(run, _)| run));
            output::comparison(&study, format)?
        };
        match &self.out {
            Some(out) => std::fs::write(out, text + "\n")
                .with_context(|| format!("cannot write {}", out.display()))?,
            None => print(text)?,
        }
        Ok(Outcome::Done)
    }

    /// A pattern such as `DIR/*.jsonl` also names the drift log, which is no run.
    fn load(&self, paths: &[PathBuf], grader: &Grader) -> Result<Vec<Run>> {
        let mut logs = paths.iter().filter(|path| !drift::is_named_as_one(path)).peekable();
        let logs = if logs.peek().is_some() { logs.cloned().collect() } else { paths.to_vec() };
        let calibration = self.calibration.as_deref().map(Calibration::read).transpose()?;
        let mut runs = analysis::load(&logs, grader, self.limit.map(usize::from))?;
        if let Some(calibration) = &calibration {
            runs.iter_mut().for_each(|run| analysis::calibrate::apply(calibration, run));
        }
        Ok(runs)
    }

    fn study(&self, grader: &Grader) -> Result<Study> {
        let mut runs = self.load(&self.against, grader)?;
        require!(
            runs.len() == 1,
            "--against names {} runs\n  give one log, or the shards of one",
            runs.len()
        );
        // Such a pattern names the reference too. Alone, it is compared with itself.
        let references =
            self.against.iter().filter_map(|path| path.canonicalize().ok()).collect_vec();
        let is_other =
            |path: &&PathBuf| !path.canonicalize().is_ok_and(|path| references.contains(&path));
        let others = self.logs.iter().filter(is_other).cloned().collect_vec();
        runs.extend(self.load(if others.is_empty() { &self.logs } else { &others }, grader)?);
        analysis::name(&mut runs);
        Study::of(runs, grader, self.criteria.criteria())
    }

    fn protect_inputs(&self, out: &Path) -> Result<()> {
        let logs = self.logs.iter().chain(&self.against);
        for input in logs.chain(&self.grading.labels).chain(&self.calibration) {
            refuse_overwriting(out, input)?;
        }
        ensure!(
            !(out.is_file() && (Reader::open(out).is_ok() || drift::is_named_as_one(out))),
            "{} is a run log, so it is left alone\n  give --out another name",
            out.display()
        );
        Ok(())
    }
}
