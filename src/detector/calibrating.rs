//! Choosing a calibration, and checking it against the models that are loaded.

use anyhow::Result;

use super::loading::Files;
use crate::engine::llama::ggml;
use crate::method::assessment::Assessment;
use crate::method::calibration::{Calibration, Scope};
use crate::method::conditions::{Conditions, Names};
use crate::method::evidence::Extras;
use crate::method::question::Question;
use crate::models;
use crate::settings::{CalibrationChoice, Settings};

pub struct Calibrator {
    /// Both are the same, unless they are the built-in ones. They share their conditions.
    with_passage: Calibration,
    without_passage: Calibration,
    is_built_in: bool,
    /// Why they do not hold for these models and settings, if they do not.
    misfit: Option<String>,
}

impl Calibrator {
    pub fn read(choice: CalibrationChoice<'_>) -> Result<Option<Self>> {
        let [with_passage, without_passage] = match choice {
            CalibrationChoice::None => return Ok(None),
            CalibrationChoice::BuiltIn => Calibration::built_in()?,
            CalibrationChoice::File(path) => {
                let calibration = Calibration::read(path)?;
                [calibration.clone(), calibration]
            }
        };
        let is_built_in = choice == CalibrationChoice::BuiltIn;
        Ok(Some(Self { with_passage, without_passage, is_built_in, misfit: None }))
    }

    pub fn checked(self, files: &Files, settings: &Settings, layer: u32) -> Result<Self> {
        let fitted_for = &self.with_passage.fitted_for;
        // A registry name stands for its weights, though two CPUs may round them differently.
        let model_sha256 = match is_that_entry(fitted_for, files)? {
            true => fitted_for.conditions.model_sha256.clone(),
            // Users of other models would wait for the hash at every start, for nothing.
            false if self.is_built_in => String::new(),
            false => {
                ggml::sha256_as_recorded(&files.model, Some(&fitted_for.conditions.model_sha256))?
            }
        };
        let is_moot = self.is_built_in && files.nli.name != fitted_for.names.nli;
        let conditions = Scope {
            names: Names {
                model: files.model_name.clone(),
                nli: files.nli.name.clone(),
                prompt: settings.prompt.clone(),
            },
            norms_hash: None,
            conditions: Conditions {
                model_sha256,
                nli_sha256: if is_moot {
                    String::new()
                } else {
                    models::nli_sha256(&files.nli.folder)?
                },
                layer,
                sampling: settings.sampling,
                self_check: Some(settings.self_check.clone()),
                prompt: settings.template()?.clone(),
                language_instruction: None,
            },
        };
        let misfit = match self.is_built_in {
            true => fitted_for.differences(&conditions).first().map(|difference| {
                format!(
                    "the built-in calibration was fitted for {difference}; \
                     fit your own with `cleanse calibrate`, or set --calibration none"
                )
            }),
            false => self.with_passage.misfit(&conditions),
        };
        Ok(Self { misfit, ..self })
    }

    /// The file that the user chose, or why it does not hold here.
    pub fn chosen(&self) -> Option<Result<&Calibration, &str>> {
        (!self.is_built_in).then(|| self.misfit.as_deref().map_or(Ok(&self.with_passage), Err))
    }

    pub fn needs(&self) -> Extras {
        let both = [&self.with_passage, &self.without_passage];
        Extras::for_all(both.iter().filter(|_| self.misfit.is_none()).map(|one| one.needs()))
    }

    /// `supplied` names what the user gave in place of the model's own output.
    pub fn apply(&self, assessment: &mut Assessment, question: &Question, supplied: Option<&str>) {
        let calibration = match question.context {
            Some(_) => &self.with_passage,
            None => &self.without_passage,
        };
        let foreign = supplied.map(|what| {
            format!("the calibration was fitted on the model's own output, not on {what}")
        });
        assessment.calibrate(calibration, self.misfit.as_deref().or(foreign.as_deref()), question);
    }
}

fn is_that_entry(fitted_for: &Scope, files: &Files) -> Result<bool> {
    Ok(files.is_registered
        && fitted_for.names.model == files.model_name
        && fitted_for.norms_hash == Some(files.facts()?.norms_hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_calibrations_hold_for_the_default_settings() {
        let settings = Settings::built_in();
        let quant = settings.models[&settings.model].quant.as_ref().unwrap();
        let [with_passage, without_passage] = Calibration::built_in().unwrap();
        let mut defaults = with_passage.fitted_for.clone();
        defaults.conditions = Conditions {
            // The middle of SmolLM2-1.7B's 24 blocks.
            layer: 12,
            prompt: settings.template().unwrap().clone(),
            sampling: settings.sampling,
            ..defaults.conditions
        };
        for calibration in [&with_passage, &without_passage] {
            assert_eq!(calibration.misfit(&defaults), None);
            assert_eq!(calibration.fitted_for.names.model, format!("{}:{quant}", settings.model));
            assert_eq!(calibration.fitted_for.names.nli, settings.nli);
            assert_eq!(calibration.needs(), Extras::default(), "a question must cost no more");
        }
        assert_eq!(with_passage.fitted_on.without_passage, 0);
        assert_eq!(without_passage.fitted_on.with_passage, 0);
    }

    #[test]
    fn the_built_in_calibration_goes_by_whether_there_is_a_passage() {
        use crate::method::evidence::{Answer, Evidence, Grounding};

        let calibrator = Calibrator::read(CalibrationChoice::BuiltIn).unwrap().unwrap();
        let probability = |question: Question| {
            let oslo = Answer::made_up("Oslo", Some(0), &[1.0]);
            let mut evidence = Evidence::new(oslo.clone(), vec![oslo; 10]);
            evidence.measurements.grounding = Grounding::of(&question, "Oslo");
            let mut found = Assessment::of(&question, &evidence, &Settings::built_in().verdict);
            calibrator.apply(&mut found, &question, None);
            assert_eq!(found.warnings(), []);
            found.probability().unwrap()
        };
        let [quoted, invented] = ["We met in Oslo.", "We met in Bergen."]
            .map(|passage| probability(Question::new("Where?").with_context(passage)));
        assert!(quoted > invented + 0.3, "{quoted} and {invented}");
        assert!((0.0..1.0).contains(&probability(Question::new("Where?"))));
    }
}
