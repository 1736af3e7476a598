//! Checking a calibration against the models that are loaded.

use anyhow::Result;

use super::loading::Files;
use crate::calibration::{Calibration, Conditions};
use crate::settings::Settings;
use crate::{digest, models};

pub struct Calibrator {
    pub calibration: Calibration,
    /// Why it does not hold for these models and settings, if it does not.
    pub misfit: Option<String>,
}

impl Calibrator {
    pub fn new(
        calibration: Calibration,
        files: &Files,
        settings: &Settings,
        layer: u32,
    ) -> Result<Self> {
        let conditions = Conditions {
            model: files.model_name.clone(),
            model_sha256: model_sha256(&calibration.fitted_for, files, settings)?,
            nli: files.nli.name.clone(),
            nli_sha256: models::nli_sha256(&files.nli.folder)?,
            layer,
            prompt: settings.prompt.clone(),
            self_check: Some(settings.self_check.clone()),
            template: settings.template()?.clone(),
            ..Conditions::sampled_by(&settings.sampling)
        };
        Ok(Self { misfit: calibration.misfit(&conditions), calibration })
    }
}

/// A registry name stands for its weights and quantization, though two CPUs may round them
/// differently. Any other file is hashed.
fn model_sha256(fitted_for: &Conditions, files: &Files, settings: &Settings) -> Result<String> {
    let base = settings.model.rsplit_once(':').map_or(settings.model.as_str(), |(base, _)| base);
    let is_that_entry = settings.models.contains_key(base)
        && fitted_for.model == files.model_name
        && fitted_for.norms_hash == Some(files.facts()?.norms_hash);
    Ok(if is_that_entry { fitted_for.model_sha256.clone() } else { digest::of_file(&files.model)? })
}
