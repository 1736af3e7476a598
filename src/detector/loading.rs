//! From settings and files to a detector with its models loaded.

use anyhow::Result;

use super::Detector;
use super::calibrating::Calibrator;
use super::entailers::{Entailer, Entailers};
use super::files::Files;
use crate::engine::llama::{self, Llama, ggml};
use crate::method::calibration::{Calibration, Scope};
use crate::method::language;
use crate::method::question::Question;
use crate::models::machine;
use crate::progress::Silent;
use crate::settings::{CalibrationChoice, Language, NliDevice, Settings};
use crate::threads::side_by_side;

/// Decides the questions' language before any model is fetched, unless the settings name it. The
/// log that is resumed comes first, and then the user's calibration, so that both still hold. With
/// neither, and no `questions`, each question is left to be detected as it comes.
pub fn settle_language(
    settings: &mut Settings,
    resumed: Option<Scope>,
    questions: &[&Question],
) -> Result<()> {
    let earlier = match (resumed, settings.calibration()) {
        (None, CalibrationChoice::File(path)) => Some(Calibration::read(path)?.fitted_for),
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
    /// Fetches all that a later question could need, so that none starts a download, and has
    /// questions judged in turns. Gives a sentence for each model that it will do without.
    pub(crate) fn prepare_to_serve(&mut self) -> Result<Vec<String>> {
        let lacks = self.checker.entailers.prepare(&self.settings)?;
        self.settings.engine.offline = true;
        self.checker.settings.engine.offline = true;
        self.takes_turns = true;
        Ok(lacks)
    }

    /// Loads the two models side by side.
    pub(crate) fn load(files: &Files, settings: &Settings, keeps_vectors: bool) -> Result<Self> {
        let calibrator = Calibrator::read(settings)?;
        let has_gpu = llama::has_gpu()? && settings.engine.gpu_layers != Some(0);
        if !has_gpu {
            machine::check_memory(&files.model_name, ggml::file_bytes(&files.model))?;
        }
        let load_llm = || Llama::load(&files.model_name, &files.model, &settings.engine);
        let load_nli = || Entailer::load(&files.nli, &settings.engine);
        let (llm, nli) = match has_gpu && settings.engine.wanted_nli_device() == NliDevice::Cuda {
            // The language model's layers are fitted to the memory that the other leaves.
            true => {
                let nli = load_nli();
                (load_llm(), nli)
            }
            false => side_by_side(load_llm, load_nli),
        };
        let llm = match &files.cell_folder {
            Some(folder) => llm?.keeping_instructions(folder, &files.model),
            None => llm?,
        };
        let mut entailers = Entailers::new(Some(files.home.clone()), Silent);
        entailers.loaded.insert(settings.first_nli().to_owned(), nli?.at(&entailers.pace));
        Ok(Self {
            calibrator: calibrator.map(|calibrator| calibrator.for_model(files)).transpose()?,
            keeps_vectors,
            model: super::LoadedModel {
                name: files.model_name.clone(),
                device: llm.placement().to_string(),
                is_on_cpu: !llm.placement().uses_gpu(),
                uses_own_kernel: llm.placement().uses_own_kernel,
                warnings: files.warnings.clone(),
            },
            ..Self::new(Box::new(llm), entailers, settings.clone())?
        })
    }
}
