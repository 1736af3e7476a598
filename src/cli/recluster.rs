//! `cleanse recluster`

use std::path::PathBuf;

use anyhow::Result;

use super::flags::SettingsFlags;
use super::{Outcome, run_log};

#[derive(clap::Args)]
#[command(after_help = "Example:
  cleanse recluster run.jsonl --nli nli-deberta-v3-small --out small.jsonl
  cleanse report run.jsonl small.jsonl")]
pub struct Args {
    /// A log from `cleanse eval`
    #[arg(value_name = "RUN.jsonl")]
    log: PathBuf,
    /// A name from `cleanse models list`, hf.co/OWNER/REPO or a folder
    #[arg(long, value_name = "NAME")]
    nli: String,
    /// The run log to write or resume
    #[arg(short, long, value_name = "RUN2.jsonl")]
    out: PathBuf,
    /// How many CPU threads to use
    #[arg(short, long, value_name = "N")]
    threads: Option<u16>,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.settings.for_entailment(Some(self.nli), self.threads)?;
        let progress = run_log::rewriting(&self.log, &self.out, settings)?.recluster()?;
        Ok(run_log::conclude(progress, &self.out))
    }
}
