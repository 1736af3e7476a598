//! `cleanse report`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use cleanse_base::settings::CalibrationChoice;
use cleanse_method::calibration::Table;
use cleanse_reports::analysis::checks::CheckReport;
use cleanse_reports::analysis::study::Study;
use cleanse_reports::analysis::{Loader, Report};
use cleanse_reports::render::Document;

use super::grading::{AddedScoreFlags, CriteriaFlags, GradingFlags};
use super::output::{self, Format};
use super::{Outcome, out_file, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse report run.jsonl
  cleanse report squad.jsonl coqa.jsonl --table paper --format latex
  cleanse report run.jsonl --scores-file mine.csv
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
    /// Take the probabilities from this calibration, or from built-in, not from the logs
    #[arg(long, value_name = "FILE")]
    calibration: Option<String>,
    /// Choose the format; svg is the main plot alone [default: by --out's ending, or table]
    #[arg(short, long)]
    format: Option<Format>,
    /// Show only this table, such as detection or paper; a wrong name lists them all
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file even if it is not as cleanse wrote it
    #[arg(long, requires = "out")]
    force: bool,
    /// List every question, least certain first, in place of the figures
    #[arg(long)]
    questions: bool,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    added: AddedScoreFlags,
    #[command(flatten)]
    criteria: CriteriaFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        if let Some(out) = &self.out {
            let logs = self.logs.iter().chain(&self.against);
            let calibration = self.calibration.as_ref().map(PathBuf::from);
            let others = self.grading.labels.iter().chain(&self.added.files).chain(&calibration);
            out_file::refuse_overwriting(out, logs.chain(others))?;
            console::set_colors_enabled(false);
        }
        let mut grader = self.grading.grader()?;
        let (limit, added) = (self.limit.map(usize::from), self.added.read()?);
        let choice = self.calibration.as_deref().map(CalibrationChoice::named);
        let table = Table::chosen(choice.unwrap_or(CalibrationChoice::None))?;
        let loader = Loader { grader: &mut grader, limit, added, table };
        if self.against.is_empty() {
            let runs = loader.runs(&self.logs)?;
            output::warn_of(runs.iter());
            match self.questions {
                true => self.show(Document::Questions { runs: &runs, grader: grader.to_string() }),
                false if grader.are_marked => self.show(Document::Checks(&CheckReport::of(runs))),
                false => self.show(Document::Figures(&Report::of(runs, &grader))),
            }
        } else {
            let runs = loader.runs_against(&self.against, &self.logs)?;
            let study = Study::of(runs, &grader, self.criteria.criteria())?;
            output::warn_of(study.report.runs.iter().map(|(run, _)| run));
            let wants_more = self.criteria.details || self.table.is_some();
            self.show(match self.format() {
                Format::Table if !wants_more => Document::Brief(&study.shortlist),
                _ => Document::Comparison(&study),
            })
        }
    }

    fn format(&self) -> Format {
        let by_ending = || Format::from_str(self.out.as_ref()?.extension()?.to_str()?, true).ok();
        self.format.or_else(by_ending).unwrap_or(Format::Table)
    }

    fn show(&self, document: Document<'_>) -> Result<Outcome> {
        let text = self.format().render(&document.only(self.table.as_deref())?)?;
        match &self.out {
            Some(out) => out_file::write(out, &(text + "\n"), self.force)?,
            None => print(text)?,
        }
        Ok(Outcome::Done)
    }
}
