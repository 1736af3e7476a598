//! `cleanse compare`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::HumanDuration;

use super::data::DataFlags;
use super::flags::{MethodFlags, cache_type};
use super::grading::{CriteriaFlags, GradingFlags};
use super::messages::{self, Downloads};
use super::output::{self, Format};
use super::run_progress::{self, RunProgress};
use super::{Outcome, out_file, print};
use crate::analysis::study::{Shortlist, Study};
use crate::analysis::{self, Run};

use crate::error::require;
use crate::evaluation::compare::{ComparisonJob, ComparisonWatcher, Questions};
use crate::evaluation::contenders::{Contenders, Wishes};
use crate::evaluation::evaluate::Evaluation;
use crate::evaluation::forecast::{CHANGING, CostForecast};
use crate::evaluation::log::Claim;
use crate::method::calibration::Calibration;
use crate::method::text::plain::PlainText;
use crate::models::machine::size;
use crate::models::{ImportanceSource, Store};
use crate::progress::Progress;
use crate::render::Document;
use crate::settings::CacheType;

#[derive(clap::Args)]
#[command(mut_arg("data", |data| data.required(false).required_unless_present("text")))]
#[command(after_help = "Examples:
  cleanse compare --text notes.txt --quants F16,Q8_0,Q4_K_M --out study
  cleanse compare quiz.csv --text notes.txt --quants F16,IQ4_XS,IQ3_M --imatrix other.txt --out study
  cleanse compare --text notes.txt -m hf.co/OWNER/REPO --quants Q8_0,Q5_K_M,Q4_K_M --max-size 5GB --out study
  cleanse compare quiz.csv -m mine-q8_0.gguf -m mine-q4_0.gguf --out study

The first model is the reference. The same command resumes, and a larger --limit extends.")]
pub struct Args {
    /// Measure divergence on this text; 5,000 words are plenty, and DATA may then be left out
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// The quantizations of one model to fetch or make
    #[arg(long, value_name = "F16,Q4_K_M", value_delimiter = ',')]
    quants: Vec<String>,
    /// The model to quantize; or repeat it, to compare models that you have
    #[arg(short, long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Quantize with this importance matrix, or with one computed from this text
    #[arg(long, value_name = "FILE")]
    imatrix: Option<PathBuf>,
    /// Run each model with each of these types of KV cache; --quants Q8_0/q4_0 sets one model's
    #[arg(long, value_name = "f16,q8_0", value_delimiter = ',', value_parser = cache_type(), ignore_case = true)]
    #[arg(conflicts_with_all = ["cache_type_k", "cache_type_v"])]
    cache_types: Vec<CacheType>,
    /// The folder for the logs, the calibrations and report.html
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Replace the report and the calibrations even if they are not as cleanse wrote them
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
        require!(
            self.data.is_given() || !matches!(self.format, Format::Svg),
            "the plots are of questions\n  give DATA, or choose another --format"
        );
        let store = Store::new(None, &settings, &downloads)?;
        let text = self.text.as_deref().map(PlainText::read).transpose()?;
        let wishes = Wishes {
            models: &self.models,
            quants: &self.quants,
            cache_types: &self.cache_types,
            importance: self.imatrix.as_deref().map(ImportanceSource::read).transpose()?,
        };
        let contenders = Contenders::of(&store, &settings, wishes, text.as_ref())?;
        let mut job = ComparisonJob::new(&store, &settings, contenders, &self.out)?;
        let dataset = self.data.is_given().then(|| self.data.read(&settings)).transpose()?;
        let (name, order_seed, limit) =
            (&self.data.name(), self.data.order_seed, self.data.limit());
        let questions =
            dataset.as_ref().map(|dataset| Questions { dataset, name, order_seed, limit });
        let forecast = job.forecast(questions, text.as_ref())?;
        messages::note(&in_words(&forecast, &job.contenders.names(), questions.is_some()));
        if self.dry_run {
            return Ok(Outcome::Done);
        }

        let (page, bars) = (self.out.join("report.html"), Bars(&self.grading));
        let claims = self.claim(if questions.is_some() { &job.logs } else { &[] }, &page)?;
        job.fetch(&forecast, &bars)?;
        let text_log = text.map(|text| job.read(&text, &bars)).transpose()?;
        let criteria = self.criteria.criteria();
        if let Some(questions) = questions {
            job.ask(questions, claims, &bars)?;
            let mut study =
                Study::of(analysis::load(&job.logs, &mut grader, limit)?, &grader, criteria)?;
            study.calibrate_each(&grader, |run, fit| keep_calibration(run, fit, self.force))?;
            output::warn_of(study.report.runs.iter().map(|(run, _)| run));
            self.show(&Document::Comparison(&study), &study.shortlist, &page)?;
            let fitted = study.all().find_map(|own| own.calibration.as_ref());
            fitted.inspect(|own| {
                messages::note(&format!(
                    "Fitted calibrations are beside the logs, such as {}",
                    own.file
                ))
            });
        } else if let Some(log) = text_log {
            let shortlist = Shortlist::of_text(&log, criteria);
            self.show(&Document::Shortlist(&shortlist), &shortlist, &page)?;
        }
        Ok(Outcome::Done)
    }

    fn show(&self, whole: &Document<'_>, shortlist: &Shortlist, page: &Path) -> Result<()> {
        out_file::write(page, &(Format::Html.render(whole)? + "\n"), self.force)?;
        let is_brief = matches!(self.format, Format::Table) && !self.criteria.details;
        print(if is_brief {
            self.format.render(&Document::Brief(shortlist))
        } else {
            self.format.render(whole)
        }?)?;
        if let Some(at) = shortlist.recommendation.index {
            let model = &shortlist.files[at].model;
            // A model of the user's own goes by its file's name alone.
            let is_named = self.models.iter().all(|own| !Path::new(own).exists());
            is_named.then(|| {
                messages::note(&format!("`cleanse models path {model}` prints where that file is."))
            });
        }
        messages::note(&format!(
            "The rest is in {}{}",
            page.display(),
            if is_brief { ", and under --details" } else { "" }
        ));
        Ok(())
    }

    /// This comes before any work, so that a file in the way or a second process shows at once.
    fn claim(&self, logs: &[PathBuf], page: &Path) -> Result<Vec<Claim>> {
        ensure!(
            self.out.is_dir() || !self.out.exists(),
            "{} is a file, so it is left alone\n  give --out a folder's name",
            self.out.display()
        );
        let inputs = self.text.iter().chain(&self.imatrix).map(PathBuf::as_path);
        inputs
            .chain([self.data.path()])
            .try_for_each(|input| run_progress::refuse_overwriting(page, input))?;
        out_file::check(page, self.force)?;
        std::fs::create_dir_all(&self.out)
            .with_context(|| format!("cannot make {}", self.out.display()))?;
        logs.iter().map(|log| run_progress::claim(log, self.data.path())).collect()
    }
}

/// A file of that name that the user has changed is left alone.
fn keep_calibration(run: &Run, calibration: &Calibration, force: bool) -> Result<Option<String>> {
    let path = Path::new(&run.files[0]).with_extension("calibration.toml");
    if let Err(error) = out_file::write(&path, &calibration.to_toml()?, force) {
        messages::warning(&format!("{error:#}"));
        return Ok(None);
    }
    Ok(Some(path.display().to_string()))
}

fn in_words(forecast: &CostForecast, models: &[String], has_questions: bool) -> String {
    let passing = (forecast.passing_bytes > 0)
        .then(|| format!(", and {} while converting", size(forecast.passing_bytes)));
    let precision = match forecast.detectable_difference() {
        None => {
            "no question has a reference, so only scores and divergence are compared".to_owned()
        }
        Some(difference) => format!(
            "{} can show a difference of about {:.1} points, if one outcome in {} changes",
            messages::questions(forecast.graded),
            100.0 * difference,
            CHANGING.recip()
        ),
    };
    let (floor, precision) = match has_questions {
        true => (", beside a noise floor", format!("\n  precision: {precision}")),
        false => ("", String::new()),
    };
    format!(
        "Comparing {} with {}{floor}\n  \
         time: roughly {} of computing on this CPU\n  \
         disk: about {} more{}{precision}",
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
