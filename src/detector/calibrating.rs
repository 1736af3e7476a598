//! Choosing a calibration, and checking it against the models that are loaded.

use anyhow::Result;

use super::files::Files;
use crate::method::assessment::Assessment;
use crate::method::calibration::{Authorship, Calibration, General, Scope};
use crate::method::evidence::Extras;
use crate::method::question::Question;
use crate::settings::{CalibrationChoice, Method, Settings};

pub struct Calibrator {
    /// Both are the same, unless they are the built-in ones. They share their scope.
    with_passage: Calibration,
    without_passage: Calibration,
    pub is_built_in: bool,
    /// It stands in where the built-in ones do not hold, and never for the user's own.
    general: Option<General>,
    /// The loaded model's hash, or an empty text where that is known not to matter.
    pub model_sha256: String,
}

impl Calibrator {
    pub fn read(settings: &Settings) -> Result<Option<Self>> {
        let (choice, is_first) = (settings.calibration(), settings.method == Method::First);
        let [with_passage, without_passage] = match choice {
            CalibrationChoice::None => return Ok(None),
            CalibrationChoice::BuiltIn if is_first => Calibration::first_built_in()?,
            CalibrationChoice::BuiltIn => Calibration::built_in()?,
            CalibrationChoice::File(path) => {
                let calibration = Calibration::read(path)?;
                [calibration.clone(), calibration]
            }
        };
        let is_built_in = choice == CalibrationChoice::BuiltIn;
        let general = (is_built_in && !is_first).then(General::built_in).transpose()?;
        let model_sha256 = String::new();
        Ok(Some(Self { with_passage, without_passage, is_built_in, general, model_sha256 }))
    }

    pub fn for_model(self, files: &Files) -> Result<Self> {
        let fitted_for = &self.with_passage.fitted_for;
        // A registry name stands for its weights, though two CPUs may round them differently.
        let is_that_entry = files.is_registered
            && fitted_for.names.model == files.model_name
            && fitted_for.norms_hash == Some(files.facts()?.norms_hash);
        let model_sha256 = match is_that_entry {
            true => fitted_for.conditions.model_sha256.clone(),
            // Users of other models would wait for the hash at every start, for nothing.
            false if self.is_built_in => String::new(),
            false => files.model_sha256(Some(&fitted_for.conditions))?,
        };
        Ok(Self { model_sha256, ..self })
    }

    /// The built-in calibration knows its entailment model by name, so no other needs hashing.
    pub fn needs_hash_of(&self, nli: &str) -> bool {
        !self.is_built_in || self.with_passage.fitted_for.names.nli == nli
    }

    /// Why it does not hold under these conditions, if it does not.
    pub fn misfit(&self, scope: &Scope) -> Option<String> {
        if !self.is_built_in {
            return self.with_passage.misfit(scope);
        }
        let differences = self.with_passage.fitted_for.differences(scope);
        differences.first().map(|first| format!("the built-in calibration was fitted for {first}"))
    }

    /// The file that the user chose, if they chose one.
    pub fn chosen(&self) -> Option<&Calibration> {
        (!self.is_built_in).then_some(&self.with_passage)
    }

    /// A calibration that does not fit asks for nothing.
    pub fn needs(&self, misfit: Option<&str>) -> Extras {
        let fitted = [&self.with_passage, &self.without_passage].map(Calibration::needs);
        let general = Extras { reading: self.general.is_some(), ..Extras::default() };
        Extras::for_all(fitted.into_iter().filter(|_| misfit.is_none()).chain([general]))
    }

    pub fn apply(
        &self,
        assessment: &mut Assessment,
        question: &Question,
        by: Authorship,
        misfit: Option<&str>,
    ) {
        let calibration = match question.context {
            Some(_) => &self.with_passage,
            None => &self.without_passage,
        };
        let supplied = match by {
            Authorship::Model => None,
            Authorship::Chat => Some("short answers, not on a chat's replies"),
            Authorship::SuppliedAnswer => Some("the model's own output, not on a supplied answer"),
            Authorship::SuppliedSamples => Some("the model's own output, not on supplied samples"),
        };
        let foreign = supplied.map(|what| format!("the calibration was fitted on {what}"));
        let misfit = misfit.or(foreign.as_deref());
        let Some(general) = &self.general else {
            return assessment.calibrate(calibration, misfit, question);
        };
        assessment.estimate_answerable(general);
        let is_covered = question.history.is_empty()
            && calibration.formula.probability(assessment.scores()).is_some();
        let unlike = "the built-in calibration was fitted on other kinds of question";
        match misfit.or((!is_covered).then_some(unlike)) {
            Some(reason) => assessment.approximate(general, by, reason),
            None => assessment.calibrate(calibration, None, question),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::method::conditions::Conditions;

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
            assert_eq!(calibration.fitted_for.names.nli, settings.first_nli());
        }
        assert_eq!(with_passage.needs(), Extras { reading: true, ..Extras::default() });
        assert_eq!(without_passage.needs(), Extras::default(), "a question must cost no more");
        assert_eq!(with_passage.fitted_on.without_passage, 0);
        assert_eq!(without_passage.fitted_on.with_passage, 0);
    }

    #[test]
    fn the_general_formula_stands_in_where_the_fitted_ones_do_not_hold_but_not_in_an_old_log() {
        use crate::method::assessment::Basis;
        use crate::method::evidence::{Answer, Evidence, Grounding};

        let rated = |method, question: Question, misfit| {
            let mut settings = Settings::built_in();
            settings.method = method;
            let oslo = Answer::made_up("Oslo", Some(0), &[1.0]);
            let mut evidence = Evidence::new(oslo.clone(), vec![oslo; 10]);
            evidence.measurements.grounding = Grounding::of(&question, "Oslo");
            evidence.measurements.echo = Some(0.0);
            let mut found = Assessment::of(&question, &evidence, &settings.verdict);
            let calibrator = Calibrator::read(&settings).unwrap().unwrap();
            calibrator.apply(&mut found, &question, Authorship::Model, misfit);
            found.probability_basis().zip(found.probability_grader().map(str::to_owned))
        };
        let (bare, unread) =
            (|| Question::new("Where?"), Question::new("Where?").with_context("Oslo."));
        let by = |basis, grader: &str| Some((basis, grader.to_owned()));
        assert_eq!(rated(Method::Second, bare(), None), by(Basis::Fitted, "meaning"));
        assert_eq!(rated(Method::Second, bare(), Some("other")), by(Basis::General, "meaning"));
        assert_eq!(rated(Method::Second, unread.clone(), None), by(Basis::General, "meaning"));
        assert_eq!(rated(Method::First, unread, None), by(Basis::Fitted, "ROUGE-L > 0.7"));
        assert_eq!(rated(Method::First, bare(), Some("other")), None);
    }
}
