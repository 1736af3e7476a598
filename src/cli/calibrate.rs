//! `cleanse calibrate`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::flags::fraction;
use super::grading::GradingFlags;
use super::output::{self, Format};
use super::{Outcome, messages, print};
use crate::analysis::{self, calibrate::Fitting};
use crate::method::calibration::Calibration;
use crate::method::score::{AnyScore, Score};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse calibrate run.jsonl --out calibration.toml --max-error 0.1
  cleanse ask \"Who wrote Hamlet?\" --calibration calibration.toml")]
pub struct Args {
    /// Logs of one model and its settings, on one data set or several
    #[arg(value_name = "RUN.jsonl", required = true)]
    logs: Vec<PathBuf>,
    /// The calibration to write
    #[arg(short, long, value_name = "CALIBRATION.toml")]
    out: PathBuf,
    /// Say "not sure" as often as it takes to keep the other answers' error under this share
    #[arg(long, value_name = "SHARE", value_parser = budget)]
    max_error: Option<f64>,
    /// Combine these scores in place of the usual ones
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = score_names())]
    scores: Vec<AnyScore>,
    /// Read only the first N questions of each run
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Of the figures on stdout; svg is the reliability plot
    #[arg(short, long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    grading: GradingFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let name = self.out.display();
        ensure!(
            !self.out.exists() || self.out.is_file() && Calibration::may_replace(&self.out),
            "{name} is no calibration, so it is left alone\n  give --out another name"
        );
        let grader = self.grading.grader()?;
        let runs = analysis::load(&self.logs, &grader, self.limit.map(usize::from))?;
        output::warn_of(runs.iter());
        let fitting = Fitting::of(&runs, &self.scores, self.max_error, &grader)?;
        let figures = output::fitting(&fitting, self.format)?;
        crate::atomic_file::write(&self.out, &fitting.calibration.to_toml()?)?;
        print(figures)?;
        messages::note(&format!("Next: cleanse ask --calibration {name}, with the run's settings"));
        Ok(Outcome::Done)
    }
}

fn budget(text: &str) -> Result<f64, &'static str> {
    let share = fraction(text).ok().filter(|&share| 0.0 < share && share < 1.0);
    share.ok_or("give a share above 0 and below 1, such as 0.1 for 10%")
}

fn score_names() -> impl TypedValueParser<Value = AnyScore> {
    let names = PossibleValuesParser::new(Score::ALL.map(|score| score.to_string()));
    names.map(AnyScore::from)
}
