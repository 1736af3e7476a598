//! What holds for every case of one detector.

use std::sync::Arc;

use anyhow::Result;
use cleanse_base::settings::{Language, Sampling, Settings};
use cleanse_method::assessment::Warning;
use cleanse_method::calibration::{Calibration, Scope, Situation, Table};
use cleanse_method::case::{Case, Leeway};
use cleanse_method::cluster::KnownJudgements;
use cleanse_method::conditions::{Conditions, Names};
use cleanse_method::evidence::Extras;
use cleanse_method::probe::Probe;
use cleanse_method::prompt::Prompter;
use cleanse_method::traits::ChatFormat;

use super::judges::{Device, Entailer};

/// What results call the language model where none was used.
pub const NO_MODEL: &str = "none";

#[derive(Clone)]
pub struct Setup {
    pub settings: Settings,
    pub table: Option<Arc<Table>>,
    pub writer: WriterFacts,
    pub keeps_vectors: bool,
    pub known: KnownJudgements,
}

/// What prompts and results need to know of the language model.
#[derive(Clone, Default)]
pub struct WriterFacts {
    pub name: String,
    /// The hash is left empty where no formula depends on it.
    pub sha256: String,
    /// It is the same at every quantization, and is left out where no probe depends on it.
    pub norms_hash: Option<String>,
    pub device: Device,
    pub layer: u32,
    pub chat_format: Option<ChatFormat>,
    /// These go with everything that it writes.
    pub warnings: Vec<Warning>,
    pub is_upstream: bool,
}

impl Setup {
    /// Reads the calibration.
    pub fn new(settings: &Settings) -> Result<Self> {
        let (table, (writer, keeps_vectors, known)) =
            (Table::chosen(settings.calibration())?, Default::default());
        Ok(Self { settings: settings.clone(), table, writer, keeps_vectors, known })
    }

    pub fn users_calibration(&self) -> Option<&Calibration> {
        self.table.as_ref()?.users()
    }

    pub fn has_budget(&self) -> bool {
        self.users_calibration().is_some_and(|calibration| calibration.budget.is_some())
    }

    /// A user's calibration, and its error budget, hold only for all the samples.
    pub fn may_settle(&self) -> bool {
        !self.settings.all_scores && self.users_calibration().is_none()
    }

    /// A user's calibration holds for one form of answer only, and a supplied answer has its form.
    pub fn leeway(&self, case: &Case) -> Leeway {
        let is_fixed = self.users_calibration().is_some() || case.supplied_answer().is_some();
        match case.leeway {
            _ if !self.settings.reads_questions() => Leeway::None,
            Leeway::Form if is_fixed => Leeway::Date,
            wanted => wanted,
        }
    }

    pub fn prompter(&self, language: Language) -> Result<Prompter<'_>> {
        Prompter::new(&self.settings, self.writer.chat_format.as_ref(), language)
    }

    /// The models and settings under which a question in this language is answered.
    pub fn scope(
        &self,
        entailer: &Entailer,
        language: Language,
        sampling: Sampling,
    ) -> Result<Scope> {
        let Self { settings, writer, table, .. } = self;
        // The built-in table knows its entailment model by name, so no other needs hashing.
        let is_fitted = table
            .as_ref()
            .and_then(|table| table.scope())
            .is_some_and(|scope| scope.names.nli == entailer.name);
        let needs_hash = is_fitted || self.users_calibration().is_some();
        let conditions = Conditions {
            model_sha256: writer.sha256.clone(),
            nli_sha256: if needs_hash { entailer.sha256()? } else { String::new() },
            layer: writer.layer,
            cache: settings.engine.cache_types(),
            sampling,
            prompt: settings.template()?.clone(),
            self_check: Some(settings.self_check.clone()),
            language_instruction: settings.instruction_for(language).map(str::to_owned),
        };
        let names = Names {
            model: writer.name.clone(),
            nli: entailer.name.clone(),
            prompt: settings.prompt.clone(),
        };
        Ok(Scope { names, norms_hash: writer.norms_hash.clone(), conditions })
    }

    pub fn probe(&self, situation: &Situation) -> Option<&Probe> {
        self.table.as_ref()?.probe(situation)
    }

    /// What must be measured beyond the samples and their clusters.
    pub fn extras(&self, situation: &Situation) -> Extras {
        let needed = self.table.as_ref().map(|table| table.needs(situation));
        let extras =
            if self.settings.all_scores { Extras::ALL } else { needed.unwrap_or_default() };
        Extras { self_check: extras.self_check && !self.writer.is_upstream, ..extras }
    }
}
