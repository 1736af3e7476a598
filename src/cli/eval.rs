//! `cleanse eval`

use std::path::PathBuf;

use anyhow::Result;

use super::Outcome;
use super::data::DataFlags;
use super::flags::{self, ModelFlags};
use super::grading::GradingFlags;
use super::run_progress::{self, RunProgress};
use crate::evaluation::dataset::plan::Shard;
use crate::evaluation::evaluate::{self, Evaluation};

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
        let (dataset, limit) = (self.data.read(&settings)?, self.data.limit());
        let Some(out) = self.out.filter(|_| !self.dry_run) else {
            self.data.print_questions(&dataset, self.shard)?;
            return Ok(Outcome::Done);
        };
        let claim = run_progress::claim(&out, self.data.path())?;
        evaluate::settle(&mut settings, &dataset, claim.earlier_header())?;
        let evaluation = Evaluation {
            dataset: &dataset,
            data_name: &self.data.name(),
            settings: &settings,
            files: &flags::fetch(&settings)?,
            order_seed: self.data.order_seed,
            limit,
            shard: self.shard,
            siblings: &[],
        };
        let grader = grader.under_prompt(&settings.prompt);
        let mut progress = RunProgress::new(grader, settings.template()?.first_reference_only);
        evaluation.run(claim, &mut progress)?;
        Ok(progress.conclude(&out))
    }
}
