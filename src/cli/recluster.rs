//! `cleanse recluster`

use std::path::PathBuf;

use anyhow::Result;

use super::Outcome;
use super::flags::SettingsFlags;
use super::messages::Downloads;
use super::run_progress::{self, RunProgress};
use crate::detector::files::NliFiles;
use crate::detector::loading::settle_language;
use crate::evaluation::log::Reader;
use crate::evaluation::recluster;
use crate::method::grade::{Grader, Rule};
use crate::models::Store;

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
        let mut settings = self.settings.for_entailment(Some(&self.nli), self.threads)?;
        let header = Reader::open(&self.log)?.header;
        header.ensure_is_of_eval()?;
        settle_language(&mut settings, Some(header.scope()), &[])?;
        let first_reference_only = header.identity.conditions.prompt.first_reference_only;
        let claim = run_progress::claim(&self.out, &self.log)?;
        let files = NliFiles::fetch(
            &Store::new(None, &settings, &Downloads::default())?,
            settings.first_nli(),
        )?;
        let grader = Grader { is_default: true, ..Grader::by(Rule::Meaning) }
            .under_prompt(&header.names.prompt);
        let mut progress = RunProgress::new(grader, first_reference_only);
        recluster::run(&self.log, header, &files, &settings, claim, &mut progress)?;
        Ok(progress.conclude(&self.out))
    }
}
