//! From settings and files to a detector with its models loaded.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use cleanse_base::digest;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::{CalibrationChoice, Language, NliDevice, Settings};
use cleanse_base::threads::side_by_side;
use cleanse_llama::{self as llama, Llama, ggml};
use cleanse_method::calibration::{Calibration, Scope};
use cleanse_method::language;
use cleanse_method::question::Question;
use cleanse_method::traits::LanguageModel;
use cleanse_store::{Store, machine};
use cleanse_upstream::Upstream;

use super::Detector;
use super::files::Files;
use super::judges::{Device, Entailer, Judges};
use super::scheduler::{Models, Scheduler};
use super::setup::{Setup, WriterFacts};

/// Decides the questions' language before any model is fetched, unless the settings name it. The
/// log that is resumed comes first, and then the user's calibration, so that both still hold. With
/// neither, and no `questions`, each question is left to be detected as it comes.
pub fn settle_language(
    settings: &mut Settings,
    resumed: Option<Scope>,
    questions: &[&Question],
) -> Result<()> {
    let earlier = match (resumed, settings.calibration()) {
        (None, CalibrationChoice::File(path)) => Calibration::read(path)?.fitted_for,
        (resumed, _) => resumed,
    };
    let was_other = |scope: &Scope| {
        let nli = settings.nli_for(Language::Other);
        scope.conditions.language_instruction.is_some()
            || scope.names.nli == nli && nli != settings.nli_for(Language::English)
    };
    settings.languages.questions = match (settings.languages.questions, earlier) {
        (Language::Auto, Some(scope)) if was_other(&scope) => Language::Other,
        (Language::Auto, Some(_)) => Language::English,
        (Language::Auto, None) if !questions.is_empty() => {
            language::of_questions(questions.iter().copied())
        }
        (chosen, _) => chosen,
    };
    Ok(())
}

impl Detector {
    pub(super) fn new(
        setup: Setup,
        writer: Option<Box<dyn LanguageModel>>,
        judges: Judges,
    ) -> Self {
        Self { scheduler: Scheduler::new(Models { writer, judges }), setup: Arc::new(setup) }
    }

    /// Loads nothing yet, and takes only cases that need no language model.
    pub(crate) fn without_writer(home: Option<PathBuf>, settings: &Settings) -> Result<Self> {
        Ok(Self::new(Setup::new(settings)?, None, Judges::new(home, settings)))
    }

    /// Fetches and loads the settings' writer, which is an upstream if they name one.
    pub(crate) fn open(
        home: Option<PathBuf>,
        settings: &Settings,
        keeps_vectors: bool,
    ) -> Result<Self> {
        match Files::fetch_unless_upstream(&Store::new(home.clone(), settings)?, settings)? {
            Some(files) => Self::load(&files, settings, keeps_vectors),
            None => Self::without_writer(home, settings)?.with_upstream(true),
        }
    }

    /// Without files, the writer is the settings' upstream.
    pub(crate) fn with_writer(files: Option<&Files>, settings: &Settings) -> Result<Self> {
        files.map_or_else(
            || Self::open(None, settings, false),
            |files| Self::load(files, settings, false),
        )
    }

    pub(crate) fn has_writer(&mut self) -> bool {
        self.scheduler.link().models().writer.is_some()
    }

    pub(crate) fn load(files: &Files, settings: &Settings, keeps_vectors: bool) -> Result<Self> {
        let mut detector = Self::without_writer(Some(files.home.clone()), settings)?;
        detector.load_writer(files, keeps_vectors).map(|()| detector)
    }

    /// A server that only relays does without a model's name.
    pub(crate) fn with_upstream(mut self, needs_model: bool) -> Result<Self> {
        let setup = Arc::make_mut(&mut self.setup);
        let Settings { upstream: chosen, all_scores, .. } = &setup.settings;
        let upstream = Upstream::of(chosen)?.context("no upstream is named")?;
        ensure_or!(
            Usage,
            !all_scores,
            "--all-scores needs log-probabilities, and an upstream gives none\n  leave it out"
        );
        let device =
            Device { name: format!("the upstream {}", upstream.name()), ..Device::default() };
        let mut writer = cleanse_upstream::Writer::new(upstream, chosen)?;
        let name = if needs_model {
            writer.settle_model()?
        } else {
            chosen.model.clone().unwrap_or_default()
        };
        // Its name is all that can be known of the model.
        let sha256 = hex::encode(digest::of_parts(["upstream", &name]));
        setup.writer =
            WriterFacts { name, sha256, device, is_upstream: true, ..WriterFacts::default() };
        self.scheduler.link().models().writer = Some(Box::new(writer));
        Ok(self)
    }

    /// Loads the language model side by side with the judges that its first answer needs.
    pub(crate) fn load_writer(&mut self, files: &Files, keeps_vectors: bool) -> Result<()> {
        let (link, setup) = (self.scheduler.link(), Arc::make_mut(&mut self.setup));
        let (settings, mut models) = (&setup.settings, link.models());
        let has_gpu = llama::has_gpu()? && settings.engine.gpu_layers != Some(0);
        if !has_gpu {
            machine::check_memory(&files.model_name, ggml::file_bytes(&files.model))?;
        }
        let load_llm = || Llama::load(&files.model_name, &files.model, &settings.engine);
        let judges = &mut models.judges;
        let known = judges.entailers.get(settings.first_nli()).cloned();
        let load_nli = || {
            let embedder = || settings.reads_questions() && judges.embedders_lack().is_none();
            side_by_side(
                || known.map_or_else(|| Entailer::load(&files.nli, &settings.engine), Ok),
                embedder,
            )
            .0
        };
        let (llm, nli) = if has_gpu && settings.engine.wanted_nli_device() == NliDevice::Cuda {
            // The language model's layers are fitted to the memory that the other leaves.
            let nli = load_nli();
            (load_llm(), nli)
        } else {
            side_by_side(load_llm, load_nli)
        };
        let llm = match &files.cell_folder {
            Some(folder) => llm?.keeping_instructions(folder, &files.model),
            None => llm?,
        };
        models.judges.entailers.insert(settings.first_nli().to_owned(), nli?);
        let placement = llm.placement();
        let may_be_fitted = files.is_registered || setup.users_calibration().is_some();
        let norms_hash =
            may_be_fitted.then(|| files.facts()).transpose()?.map(|facts| facts.norms_hash);
        setup.writer = WriterFacts {
            name: files.model_name.clone(),
            sha256: hash_for_formulas(files, norms_hash.as_deref(), setup)?,
            norms_hash,
            device: Device {
                name: placement.to_string(),
                is_gpu: placement.uses_gpu(),
                uses_own_kernel: placement.uses_own_kernel,
            },
            layer: llm.layer(),
            chat_format: llm.chat_format().cloned(),
            warnings: files.warnings.clone(),
            is_upstream: false,
        };
        setup.keeps_vectors = keeps_vectors;
        models.writer = Some(Box::new(llm));
        Ok(())
    }

    pub(crate) fn prepare_to_serve(&mut self) -> Result<()> {
        self.scheduler.link().models().judges.prepare_to_serve()
    }
}

fn hash_for_formulas(files: &Files, norms_hash: Option<&str>, setup: &Setup) -> Result<String> {
    let Some(scope) = setup.table.as_ref().and_then(|table| table.scope()) else {
        return Ok(String::new());
    };
    if files.is_registered && scope.is_of_entry(&files.model_name, norms_hash) {
        return Ok(scope.conditions.model_sha256.clone());
    }
    // Without a calibration of their own, users of other models would wait at every start for nothing.
    setup
        .users_calibration()
        .map_or(Ok(String::new()), |_| files.model_sha256(Some(&scope.conditions)))
}
