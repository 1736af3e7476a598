//! `cleanse eval`

use std::path::PathBuf;

use anyhow::Result;
use cleanse_datasets::plan::Shard;

use super::data::{DataFlags, print_questions};
use super::flags::{self, ModelFlags};
use super::grading::GradingFlags;
use super::{Outcome, run_log};
use crate::evaluation::evaluate::Evaluation;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse eval dev-v2.0.json --limit 500 --out squad.jsonl
  cleanse eval quiz.csv --answer-column Gold --answer-separator ';' --dry-run

The same command resumes a run, and a larger --limit extends it.")]
pub struct Args {
    /// The run log to write or resume
    #[arg(short, long, value_name = "RUN.jsonl", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Ask only part I of N; `report` joins the parts
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Work on N questions together, which is faster, and now and then changes a sample
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    parallel: u8,
    /// Print the questions as JSON lines, as they were read, and load no model
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let (mut settings, grader) = (self.model.settings()?, self.grading.grader()?);
        let questions = &self.data.read(&settings)?;
        let Some(out) = self.out.filter(|_| !self.dry_run) else {
            return print_questions(questions, self.shard).map(|()| Outcome::Done);
        };
        let claim = run_log::claim(&out, self.data.path())?;
        questions.settle(&mut settings, claim.earlier_header())?;
        let files = flags::fetch(&settings)?;
        let evaluation = Evaluation {
            questions,
            settings: &settings,
            files: files.as_ref(),
            shard: self.shard,
            parallel: self.parallel.into(),
        };
        Ok(run_log::conclude(evaluation.run(claim, &[], grader)?, &out))
    }
}
