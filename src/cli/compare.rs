//! `cleanse compare`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::HumanDuration;
use itertools::Itertools;

use super::data::DataFlags;
use super::flags::MethodFlags;
use super::grading::{CriteriaFlags, GradingFlags};
use super::messages::{self, Downloads};
use super::output::{self, Format};
use super::run_progress::{self, RunProgress};
use super::{Outcome, print};
use crate::analysis::{self, study::Study};
use crate::error::require;
use crate::evaluation::compare::{self, ModelRun};
use crate::evaluation::dataset::Dataset;
use crate::evaluation::dataset::plan::{Shard, plan};
use crate::evaluation::drift;
use crate::evaluation::evaluate::Evaluation;
use crate::evaluation::forecast::CostForecast;
use crate::evaluation::log::Claim;
use crate::method::stats::paired::detectable_difference;
use crate::models::machine::{check_disk, size};
use crate::models::{ModelReference, Store, WantedLlm};
use crate::settings::Settings;

/// The share of questions whose outcome is expected to change, for the forecast.
const CHANGING: f64 = 0.1;
const WHOLE: Shard = Shard { index: 1, count: 1 };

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
    /// Of what is printed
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
        // It holds for one of the models at most.
        let settings = settings.without_built_in_calibration();
        let (grader, downloads) = (self.grading.grader()?, Downloads::default());
        let store = Store::new(None, &settings, &downloads)?;
        let names = self.names(&settings)?;
        let models: Vec<_> = names.iter().map(|name| store.language_model(name)).try_collect()?;
        store.entailment_model(&settings.nli)?;
        let dataset = self.data.read(&settings)?;
        let logs = compare::logs(&models, &settings, &self.out);
        let forecast = self.forecast(&models, &logs, &dataset, &settings)?;
        if self.dry_run {
            return Ok(Outcome::Done);
        }

        let page = self.out.join("report.html");
        let claims = self.claim(&logs, &page)?;
        if forecast.model_bytes > 0 {
            std::fs::create_dir_all(store.home())?;
            check_disk(
                "the models",
                store.home(),
                forecast.model_bytes.max(forecast.passing_bytes),
            )?;
        }
        let runs = compare::prepare(&store, &models, &settings, &logs)?;
        let (reference, others) = (&runs[0], &runs[1..models.len()]);
        others.iter().for_each(|other| warn_if_unlike(reference, other));
        // Kept to the end, so that no second comparison starts on a finished run's log.
        let _locks: Vec<_> = claims.iter().map(Claim::keep_locked).try_collect()?;
        for (index, (run, claim)) in runs.iter().zip(claims).enumerate() {
            let (name, seed) = (&run.files.model_name, run.settings.sampling.seed);
            messages::note(&format!("Run {} of {}: {name}, seed {seed}", index + 1, logs.len()));
            self.evaluate(run, claim, &dataset, &logs[..index])?;
        }
        drift::measure(reference, others, &dataset, &downloads)?;

        let runs = analysis::load(&logs, &grader, self.data.limit())?;
        let study = Study::of(runs, &grader, self.criteria.criteria())?;
        output::warn_of(study.report.runs.iter().map(|(run, _)| run));
        std::fs::write(&page, output::comparison(&study, Format::Html)? + "\n")
            .with_context(|| format!("cannot write {}", page.display()))?;
        print(output::comparison(&study, self.format)?)?;
        messages::note(&format!("The plots and the changed questions are in {}", page.display()));
        Ok(Outcome::Done)
    }

    fn names(&self, settings: &Settings) -> Result<Vec<String>> {
        require!(
            self.quants.is_empty() || self.models.len() <= 1,
            "--quants quantizes one model, and -m names {}\n  give one -m, or leave --quants out",
            self.models.len()
        );
        let base = ModelReference::parse(&settings.model, &settings.models).base;
        let quants = self.quants.iter().map(|quant| quant.trim()).filter(|quant| !quant.is_empty());
        let quantized = quants.map(|quant| format!("{base}:{quant}")).collect_vec();
        let names = if quantized.is_empty() { self.models.clone() } else { quantized };
        require!(
            names.len() >= 2,
            "a comparison needs two models or more\n  give --quants F16,Q4_K_M, or -m for each"
        );
        Ok(names)
    }

    fn forecast(
        &self,
        models: &[WantedLlm<'_>],
        logs: &[PathBuf],
        dataset: &Dataset,
        settings: &Settings,
    ) -> Result<CostForecast> {
        let planned = plan(&dataset.items, self.data.order_seed, self.data.limit(), WHOLE);
        let forecast = CostForecast::of(models, logs, &planned, settings)?;
        let names = models.iter().map(WantedLlm::name).collect_vec();
        let passing = (forecast.passing_bytes > 0)
            .then(|| format!(", and {} while converting", size(forecast.passing_bytes)));
        let graded = planned.iter().filter(|next| !next.item.references.is_empty()).count();
        let precision = match graded {
            0 => "no question has a reference, so only scores and drift are compared".to_owned(),
            _ => format!(
                "{} can show a difference of about {:.1} points, if one outcome in {} changes",
                messages::questions(graded),
                100.0 * detectable_difference(graded, CHANGING).min(1.0),
                CHANGING.recip()
            ),
        };
        messages::note(&format!(
            "Comparing {} with {}, beside a noise floor\n  \
             time: roughly {} of computing on this CPU\n  \
             disk: about {} more{}\n  \
             precision: {precision}",
            names[1..].join(", "),
            names[0],
            HumanDuration(forecast.time),
            size(forecast.model_bytes + forecast.log_bytes),
            passing.unwrap_or_default()
        ));
        Ok(forecast)
    }

    /// Before any work, so that a file in the way or a second process shows at once.
    fn claim(&self, logs: &[PathBuf], page: &Path) -> Result<Vec<Claim>> {
        ensure!(
            self.out.is_dir() || !self.out.exists(),
            "{} is a file, so it is left alone\n  give --out a folder's name",
            self.out.display()
        );
        run_progress::refuse_overwriting(page, &self.data.path)?;
        logs.iter().map(|log| run_progress::claim(log, &self.data.path)).collect()
    }

    fn evaluate(
        &self,
        run: &ModelRun,
        claim: Claim,
        dataset: &Dataset,
        siblings: &[PathBuf],
    ) -> Result<()> {
        let evaluation = Evaluation {
            dataset,
            data_name: &self.data.name(),
            settings: &run.settings,
            files: &run.files,
            order_seed: self.data.order_seed,
            limit: self.data.limit(),
            shard: WHOLE,
            siblings,
        };
        let first_reference_only = run.settings.template()?.first_reference_only;
        let mut progress = RunProgress::new(self.grading.grader()?, first_reference_only);
        evaluation.run(claim, &mut progress)?;
        progress.sum_up(&run.log);
        Ok(())
    }
}

/// Said now, and not only after hours of computing.
fn warn_if_unlike(reference: &ModelRun, other: &ModelRun) {
    let unlike = reference.facts.differences(&other.facts).join(", ");
    if !unlike.is_empty() {
        let [first, second] = [reference, other].map(|run| &run.files.model_name);
        messages::warning(&format!(
            "{second} differs from {first} in more than quantization: {unlike}"
        ));
    }
}
