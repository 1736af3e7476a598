//! `cleanse calibrate`

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{NonEmptyStringValueParser, PossibleValue, TypedValueParser};
use clap::{Arg, Command};
use cleanse_base::atomic_file::Target;
use cleanse_method::score::Score;
use cleanse_reports::analysis::Loader;
use cleanse_reports::analysis::calibrate::{Fitting, built_in};
use cleanse_reports::render::Document;

use super::flags::fraction;
use super::grading::{AddedScoreFlags, GradingFlags};
use super::output::{self, Format};
use super::{Outcome, messages, out_file, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse calibrate run.jsonl --out calibration.toml --max-error 0.1
  cleanse ask \"Who wrote Hamlet?\" --calibration calibration.toml")]
pub struct Args {
    /// The logs must share one model and its settings, on one data set or several
    #[arg(value_name = "RUN.jsonl", required_unless_present = "refit")]
    logs: Vec<PathBuf>,
    /// Fit the built-in table of a checkout again, from the feature tables beside it
    #[arg(long, value_name = "TABLE.toml", conflicts_with_all = ["logs", "max_error", "scores", "limit"])]
    refit: Option<PathBuf>,
    /// Write the calibration to this file
    #[arg(short, long, value_name = "CALIBRATION.toml")]
    out: PathBuf,
    /// Replace the file even if it is not as cleanse wrote it
    #[arg(long)]
    force: bool,
    /// Say "not sure" as often as it takes to keep the other answers' error under this share
    #[arg(long, value_name = "SHARE", value_parser = budget)]
    max_error: Option<f64>,
    /// Combine these scores in place of the usual ones; your own may be among them
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = ScoreNames)]
    scores: Vec<String>,
    /// Read only the first N questions of each run
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print the figures in this format; svg is the reliability plot
    #[arg(short, long, default_value = "table")]
    format: Format,
    /// Print only this table: fit, reliability or budget
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    added: AddedScoreFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        if let Some(table) = &self.refit {
            out_file::write(&self.out, &built_in::refit(table)?, self.force)?;
            return Ok(Outcome::Done);
        }
        let target = Target::of(&self.out)?;
        let inputs = self.logs.iter().chain(&self.grading.labels).chain(&self.added.files);
        out_file::refuse_overwriting(&self.out, inputs)?;
        let mut grader = self.grading.grader()?;
        let (limit, added) = (self.limit.map(usize::from), self.added.read()?);
        let runs = Loader { grader: &mut grader, limit, added, table: None }.runs(&self.logs)?;
        output::warn_of(runs.iter());
        let fitting = Fitting::of(&runs, &self.scores, self.max_error, &grader)?;
        let figures =
            self.format.render(&Document::Fitting(&fitting).only(self.table.as_deref())?)?;
        out_file::write(&self.out, &fitting.calibration.to_toml()?, self.force)?;
        if target == Target::Stdout {
            // The figures would make the calibration unreadable.
            return Ok(Outcome::Done);
        }
        print(figures)?;
        let name = self.out.display();
        messages::note(&match fitting.combined.iter().find(|score| score.built_in().is_none()) {
            _ if grader.are_marked => format!("Next: cleanse check --calibration {name}"),
            Some(added) => format!(
                "Next: cleanse report --calibration {name}, on a log that has {added}; ask cannot compute it"
            ),
            None => format!("Next: cleanse ask --calibration {name}, with the run's settings"),
        });
        Ok(Outcome::Done)
    }
}

fn budget(text: &str) -> Result<f64, &'static str> {
    let share = fraction(text).ok().filter(|&share| 0.0 < share && share < 1.0);
    share.ok_or("give a share above 0 and below 1, such as 0.1 for 10%")
}

/// Offers the built-in names to help and completions, and takes any, since a log may add others.
#[derive(Clone)]
struct ScoreNames;

impl TypedValueParser for ScoreNames {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        name: &OsStr,
    ) -> Result<String, clap::Error> {
        NonEmptyStringValueParser::new().parse_ref(command, flag, name)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Score::ALL.into_iter().map(|score| PossibleValue::new(score.to_string()))))
    }
}
