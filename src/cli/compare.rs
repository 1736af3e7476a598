//! `cleanse compare`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::HumanDuration;

use super::data::DataFlags;
use super::flags::MethodFlags;
use super::grading::{CriteriaFlags, GradingFlags};
use super::messages::{self, Downloads};
use super::output::{self, Format};
use super::run_progress::{self, RunProgress};
use super::{Outcome, print};
use crate::analysis::{self, study::Study};
use crate::evaluation::compare::{ComparisonJob, ComparisonWatcher, Questions};
use crate::evaluation::evaluate::Evaluation;
use crate::evaluation::forecast::{CHANGING, CostForecast};
use crate::evaluation::log::Claim;
use crate::models::Store;
use crate::models::machine::size;
use crate::progress::Progress;
use crate::render::{Document, report_file};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse compare quiz.csv --quants F16,Q8_0,Q4_K_M --out study
  cleanse compare quiz.csv -m mine-f16.gguf --quants F16,Q4_K_M --out study
  cleanse compare quiz.csv -m mine-q8_0.gguf -m mine-q4_0.gguf --out study

The first model is the reference. The same command resumes, and a larger --limit extends.")]
pub struct Args {
    /// The quantizations of one model to fetch or make
    #[arg(long, value_name = "F16,Q4_K_M", value_delimiter = ',')]
    quants: Vec<String>,
    /// The model to quantize; or repeat it, to compare models that you have
    #[arg(short, long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// The folder for the logs and report.html
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Replace DIR/report.html even if it is no report
    #[arg(long)]
    force: bool,
    /// Print the figures in this format
    #[arg(short, long, default_value = "table")]
    format: Format,
    /// Stop after the estimate of time, disk and precision
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    criteria: CriteriaFlags,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    method: MethodFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.method.settings(&self.models.first().cloned())?;
        let (mut grader, downloads) = (self.grading.grader()?, Downloads::default());
        let store = Store::new(None, &settings, &downloads)?;
        let mut job = ComparisonJob::new(&store, &settings, &self.models, &self.quants, &self.out)?;
        let (dataset, name) = (&self.data.read(&settings)?, &self.data.name());
        let (order_seed, limit) = (self.data.order_seed, self.data.limit());
        let questions = Questions { dataset, name, order_seed, limit };
        let forecast = job.forecast(questions)?;
        messages::note(&in_words(&forecast, &job.model_names()));
        if self.dry_run {
            return Ok(Outcome::Done);
        }

        let page = self.out.join("report.html");
        job.run(questions, &forecast, self.claim(&job.logs, &page)?, &Bars(&self.grading))?;

        let runs = analysis::load(&job.logs, &mut grader, self.data.limit())?;
        let study = Study::of(runs, &grader, self.criteria.criteria())?;
        output::warn_of(study.report.runs.iter().map(|(run, _)| run));
        let document = Document::Comparison(&study);
        report_file::write(&page, &Format::Html.render(&document)?, self.force)?;
        print(self.format.render(&document)?)?;
        messages::note(&format!("The plots and the changed questions are in {}", page.display()));
        Ok(Outcome::Done)
    }

    /// This comes before any work, so that a file in the way or a second process shows at once.
    fn claim(&self, logs: &[PathBuf], page: &Path) -> Result<Vec<Claim>> {
        ensure!(
            self.out.is_dir() || !self.out.exists(),
            "{} is a file, so it is left alone\n  give --out a folder's name",
            self.out.display()
        );
        run_progress::refuse_overwriting(page, &self.data.path)?;
        report_file::check(page, self.force)?;
        logs.iter().map(|log| run_progress::claim(log, &self.data.path)).collect()
    }
}

fn in_words(forecast: &CostForecast, models: &[String]) -> String {
    let passing = (forecast.passing_bytes > 0)
        .then(|| format!(", and {} while converting", size(forecast.passing_bytes)));
    let precision = match forecast.detectable_difference() {
        None => "no question has a reference, so only scores and drift are compared".to_owned(),
        Some(difference) => format!(
            "{} can show a difference of about {:.1} points, if one outcome in {} changes",
            messages::questions(forecast.graded),
            100.0 * difference,
            CHANGING.recip()
        ),
    };
    format!(
        "Comparing {} with {}, beside a noise floor\n  \
         time: roughly {} of computing on this CPU\n  \
         disk: about {} more{}\n  \
         precision: {precision}",
        models[1..].join(", "),
        models[0],
        HumanDuration(forecast.time),
        size(forecast.model_bytes + forecast.log_bytes),
        passing.unwrap_or_default()
    )
}

/// Shows a progress bar for each run.
struct Bars<'a>(&'a GradingFlags);

impl Progress for Bars<'_> {
    fn say(&self, message: &str) {
        messages::note(message);
    }
}

impl ComparisonWatcher for Bars<'_> {
    fn warn(&self, message: &str) {
        messages::warning(message);
    }

    fn watch(&self, evaluation: &Evaluation<'_>, claim: Claim, log: &Path) -> Result<()> {
        let first_reference_only = evaluation.settings.template()?.first_reference_only;
        let grader = self.0.grader()?.under_prompt(&evaluation.settings.prompt);
        let mut progress = RunProgress::new(grader, first_reference_only);
        evaluation.run(claim, &mut progress)?;
        progress.sum_up(log);
        Ok(())
    }
}
