//! `cleanse compare`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cleanse_base::error::ensure_or;
use cleanse_base::settings::CacheType;
use cleanse_method::calibration::Calibration;
use cleanse_method::text::plain::PlainText;
use cleanse_reports::analysis::study::{Comparison, Shortlist, Study};
use cleanse_reports::analysis::{self, Run};
use cleanse_reports::log::Claim;
use cleanse_reports::render::Document;
use cleanse_store::machine::size;
use cleanse_store::{ImportanceSource, Store};
use indicatif::HumanDuration;

use super::data::DataFlags;
use super::flags::{MethodFlags, cache_type};
use super::grading::{CriteriaFlags, GradingFlags};
use super::output::{self, Format};
use super::{Outcome, messages, out_file, print, run_log};
use crate::evaluation::compare::ComparisonJob;
use crate::evaluation::contenders::{Contenders, Wishes};
use crate::evaluation::forecast::{CHANGING, CostForecast};
use crate::evaluation::progress;

#[derive(clap::Args)]
#[command(mut_arg("data", |data| data.required(false)))]
#[command(after_help = "Examples:
  cleanse compare -m smollm2-360m
  cleanse compare --text notes.txt --quants F16,Q8_0,Q4_K_M --out study
  cleanse compare quiz.csv --text notes.txt --quants F16,IQ4_XS,IQ3_M --imatrix other.txt --out study
  cleanse compare --text notes.txt -m hf.co/OWNER/REPO --quants Q8_0,Q5_K_M,Q4_K_M --max-size 5GB --out study
  cleanse compare quiz.csv -m mine-q8_0.gguf -m mine-q4_0.gguf --out study

With neither DATA nor --text, built-in questions and a built-in text are used.
The first model is the reference. The same command resumes, and a larger --limit extends.")]
pub struct Args {
    /// Measure divergence on this text; 5,000 words are plenty, and DATA may then be left out
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// The quantizations of one model to fetch or make [default: F16,Q8_0,Q4_K_M,Q3_K_M]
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
    #[arg(short, long, value_name = "DIR", default_value = "cleanse-comparison")]
    out: PathBuf,
    /// Replace the report and the calibrations even if they are not as cleanse wrote them
    #[arg(long)]
    force: bool,
    /// Print the figures in this format
    #[arg(short, long, default_value = "table")]
    format: Format,
    /// Stop after the estimate of time, memory, disk and precision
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
        let mut settings = self.method.layers(&self.models.first().cloned()).load()?;
        // The chosen file will run in llama.cpp or Ollama, whose rounding is part of what it loses.
        settings.engine.leave_writing_to_llama_cpp();
        let is_built_in = self.data.data.is_none() && self.text.is_none();
        let mut grader = self.grading.grader()?;
        ensure_or!(
            Usage,
            self.data.data.is_some() || is_built_in || !matches!(self.format, Format::Svg),
            "the plots are of questions\n  give DATA, or choose another --format"
        );
        let store = Store::new(None, &settings)?;
        let text = self
            .text
            .as_deref()
            .map(PlainText::read)
            .transpose()?
            .or_else(|| is_built_in.then(PlainText::built_in));
        let wishes = Wishes {
            models: &self.models,
            quants: &self.quants,
            cache_types: &self.cache_types,
            importance: self.imatrix.as_deref().map(ImportanceSource::read).transpose()?,
        };
        let contenders = Contenders::of(&store, &settings, wishes, text.as_ref())?;
        let mut job = ComparisonJob::new(&store, &settings, contenders, &self.out)?;
        let questions = self.data.data.as_ref().map(|_| self.data.read(&settings)).transpose()?;
        let questions = questions.or_else(|| is_built_in.then(|| self.data.built_in()));
        let forecast = CostForecast::of(&job, questions.as_ref(), text.as_ref())?;
        messages::note(&in_words(&forecast, &job.contenders.names(), questions.is_some()));
        if self.dry_run {
            return Ok(Outcome::Done);
        }

        let page = self.out.join("report.html");
        let claims = self.claim(if questions.is_some() { &job.logs } else { &[] }, &page)?;
        job.fetch(&forecast)?;
        let text_log = text.map(|text| job.read(&text)).transpose()?;
        let criteria = self.criteria.criteria();
        if let Some(questions) = questions {
            job.ask(&questions, claims, || self.grading.grader())?;
            let runs = analysis::load(&job.logs, &mut grader, questions.limit)?;
            let mut study = Study::of(runs, &grader, criteria)?;
            study.calibrate_each(&grader, |run, fit| keep_calibration(run, fit, self.force))?;
            output::warn_of(study.report.runs.iter().map(|(run, _)| run));
            self.show(&Document::Comparison(&study), &study.shortlist, &page)?;
            let of_probe =
                |run: &Comparison| Some(format!("{}, {}", run.label, run.probe.of_a_probe()?));
            let findings = study.comparisons.iter().filter_map(of_probe).collect::<Vec<_>>();
            if !findings.is_empty() {
                messages::note(&format!("The probe: {}.", findings.join("; ")));
            }
            if let Some(fitted) = study.all().find_map(|run| run.calibration.as_ref()) {
                let file = &fitted.file;
                messages::note(&format!("Fitted calibrations are beside the logs, such as {file}"));
            }
        } else if let Some(log) = text_log {
            let shortlist = Shortlist::of_text(&log, criteria);
            self.show(&Document::Shortlist(&shortlist), &shortlist, &page)?;
        }
        Ok(Outcome::Done)
    }

    fn show(&self, whole: &Document<'_>, shortlist: &Shortlist, page: &Path) -> Result<()> {
        out_file::write(page, &(Format::Html.render(whole)? + "\n"), self.force)?;
        let is_brief = matches!(self.format, Format::Table) && !self.criteria.details;
        let brief = Document::Brief(shortlist);
        print(self.format.render(if is_brief { &brief } else { whole })?)?;
        // A model of the user's own goes by its file's name alone.
        let is_named = self.models.iter().all(|model| !Path::new(model).exists());
        if let Some(at) = shortlist.recommendation.index.filter(|_| is_named) {
            let model = &shortlist.files[at].model;
            messages::note(&format!("`cleanse models path {model}` prints where that file is."));
        }
        let details = if is_brief { ", and under --details" } else { "" };
        messages::note(&format!("The rest is in {}{details}", page.display()));
        Ok(())
    }

    /// This comes before any work, so that a file in the way or a second process shows at once.
    fn claim(&self, logs: &[PathBuf], page: &Path) -> Result<Vec<Claim>> {
        let folder = self.out.display();
        ensure!(
            self.out.is_dir() || !self.out.exists(),
            "{folder} is a file, so it is left alone\n  give --out a folder's name"
        );
        let inputs = [&self.text, &self.imatrix, &self.data.data].into_iter().flatten();
        out_file::refuse_overwriting(page, inputs)?;
        out_file::check(page, self.force)?;
        std::fs::create_dir_all(&self.out).with_context(|| format!("cannot make {folder}"))?;
        logs.iter().map(|log| run_log::claim(log, self.data.path())).collect()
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
            progress::questions(forecast.graded),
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
         time: roughly {} of computing on this machine\n  \
         memory: about {}\n  \
         disk: about {} more{}{precision}",
        models[1..].join(", "),
        models[0],
        HumanDuration(forecast.time),
        size(forecast.memory_bytes),
        size(forecast.model_bytes + forecast.log_bytes),
        passing.unwrap_or_default()
    )
}
