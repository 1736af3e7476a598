//! The one way from scores to a probability: the first row of a table whose conditions hold.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use cleanse_base::settings::{CalibrationChoice, Language};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Budget, Calibration, Joining, Scope};
use crate::evidence::Extras;
use crate::grade::MARKED_SPANS;
use crate::probe::Probe;
use crate::score::{AnyScore, Score, ScoreValues};

static BUILT_IN: LazyLock<Arc<Table>> = LazyLock::new(|| {
    let text = include_str!("../../../../calibrations/built-in.toml");
    let mut table: Table = toml::from_str(text).expect("the built-in table is valid");
    let probes = include_str!("../../../../calibrations/probes.toml");
    let mut probes: HashMap<Subject, Probe> = toml::from_str(probes).expect("the probes are valid");
    let probe = AnyScore::from(Score::Probe);
    for row in table.rows.iter_mut().filter(|row| row.formula.scores().any(|score| *score == probe))
    {
        row.probe = row.when.as_ref().and_then(|when| probes.remove(&when.subject));
    }
    Arc::new(table)
});

/// The built-in formulas, or a user's calibration as its one row.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub rows: Vec<Calibration>,
}

/// What a formula rates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The model's short answer.
    #[default]
    OwnAnswer,
    /// A chat's reply of one sentence.
    ChatSentence,
    SuppliedAnswer,
    SuppliedSamples,
    /// Whether a passage answers its question at all.
    Answerable,
    /// Whether an answer means what a reference does.
    Grade,
    /// These four are of one sentence, by what it was set against.
    AgainstSources,
    AgainstNothing,
    AgainstSamples,
    AgainstOwnSamples,
}

/// The conditions of a built-in row.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct When {
    pub subject: Subject,
    pub passage: Option<bool>,
    /// A row for sentences is exact only for English ones under this entailment model.
    pub nli: Option<String>,
}

/// All that a row is chosen by, beside the scores.
#[derive(Debug, Clone, Default)]
pub struct Situation {
    pub subject: Subject,
    /// The answer is a sentence of a reply, even if it was judged whole.
    pub is_sentence: bool,
    pub has_passage: bool,
    pub has_history: bool,
    pub language: Language,
    pub scope: Scope,
}

#[derive(Clone, Default)]
pub struct Rating {
    pub probability: f64,
    pub grader: String,
    /// Why the probability is only approximate, if it is.
    pub caveat: Option<String>,
    pub joining: Joining,
}

impl Situation {
    pub fn of(subject: Subject) -> Self {
        Self { subject, ..Self::default() }
    }
}

impl Table {
    pub fn built_in() -> Arc<Self> {
        Arc::clone(&BUILT_IN)
    }

    pub fn chosen(choice: CalibrationChoice<'_>) -> Result<Option<Arc<Self>>> {
        Ok(match choice {
            CalibrationChoice::None => None,
            CalibrationChoice::BuiltIn => Some(Self::built_in()),
            CalibrationChoice::File(path) => Some(Arc::new(Self::of_user(path)?)),
        })
    }

    fn of_user(path: &Path) -> Result<Self> {
        Ok(Self { rows: vec![Calibration::read(path)?] })
    }

    /// The user's calibration, if this is one.
    pub fn users(&self) -> Option<&Calibration> {
        self.rows.first().filter(|row| row.when.is_none())
    }

    pub fn budget(&self) -> Option<Budget> {
        self.users()?.budget
    }

    /// The models and settings of its rows that hold only for some.
    pub fn scope(&self) -> Option<&Scope> {
        self.rows.iter().find_map(|row| row.fitted_for.as_ref())
    }

    /// A short answer's probe also reads its model at other quantizations, so that `compare` can
    /// tell whether it holds there. No formula takes that score.
    pub fn probe(&self, situation: &Situation) -> Option<&Probe> {
        let (fitted, scope) = (self.scope()?, &situation.scope);
        let (theirs, ours) = (&fitted.conditions, &scope.conditions);
        let is_its_file = theirs.model_sha256 == ours.model_sha256;
        let holds = if situation.subject == Subject::OwnAnswer {
            (is_its_file || fitted.norms_hash.is_some() && fitted.norms_hash == scope.norms_hash)
                && (&theirs.prompt, &theirs.language_instruction)
                    == (&ours.prompt, &ours.language_instruction)
        } else {
            is_its_file && self.users().is_none() && situation.language != Language::Other
        };
        let rows =
            self.rows_for(situation.subject).filter(|row| holds && row.suits_passage(situation));
        rows.filter_map(|row| row.probe.as_ref()).next()
    }

    /// What must be measured for any row that may apply.
    pub fn needs(&self, situation: &Situation) -> Extras {
        let rows = self.rows_for(situation.subject).chain(self.rows_for(Subject::Answerable));
        Extras::for_all(rows.filter(|row| row.misfit(situation).is_none()).map(Calibration::needs))
    }

    /// Applies the first row that holds and has all its scores. The error says why none does.
    pub fn rate(&self, situation: &Situation, scores: &impl ScoreValues) -> Result<Rating, String> {
        if situation.subject == Subject::AgainstNothing {
            return Ok(Rating { grader: MARKED_SPANS.to_owned(), ..Rating::default() });
        }
        let mut passed_over = None;
        for row in self.rows_for(situation.subject) {
            if !row.suits_passage(situation) {
                continue;
            }
            if let Some(nli) = row.when.as_ref().and_then(|when| when.nli.as_ref())
                && situation.subject == Subject::AgainstSources
                && *nli != situation.scope.names.nli
            {
                passed_over = Some("it was fitted for other entailment models".to_owned());
                continue;
            }
            let lack = || {
                if row.when.is_some() && row.probe.is_some() && Score::Probe.value(scores).is_none()
                {
                    return "the built-in probes read only the default model's vectors, in English"
                        .to_owned();
                }
                let nulls =
                    row.formula.scores().filter(|score| score.value(scores).is_none()).join(", ");
                format!("the calibration needs {nulls}, which this answer lacks")
            };
            match (row.misfit(situation), row.formula.probability(scores)) {
                (None, Some(probability)) => {
                    let caveat = row.caveat(situation, passed_over);
                    let (joining, grader) =
                        (row.joining.unwrap_or_default(), row.fitted_on.grader.clone());
                    return Ok(Rating {
                        probability: joining.tempered(probability),
                        grader,
                        caveat,
                        joining,
                    });
                }
                (misfit, _) => passed_over = passed_over.or(misfit).or_else(|| Some(lack())),
            }
        }
        Err(passed_over.unwrap_or_else(|| "no formula is for such an answer".to_owned()))
    }

    /// An upstream's own answers are only text, as supplied samples are.
    fn rows_for(&self, subject: Subject) -> impl Iterator<Item = &Calibration> {
        let suits = move |when: &When| {
            when.subject == subject
                || (when.subject, subject) == (Subject::SuppliedSamples, Subject::OwnAnswer)
        };
        self.rows.iter().filter(move |row| row.when.as_ref().is_none_or(suits))
    }
}

impl Calibration {
    fn suits_passage(&self, situation: &Situation) -> bool {
        self.when
            .as_ref()
            .and_then(|when| when.passage)
            .is_none_or(|wanted| wanted == situation.has_passage)
    }

    /// Why it does not hold in this situation, if it does not.
    pub fn misfit(&self, situation: &Situation) -> Option<String> {
        let (fitted_for, scope) = (self.fitted_for.as_ref()?, &situation.scope);
        let differences = fitted_for.differences(scope);
        let how = match (self.fitted_on.sentences, situation.is_sentence) {
            (true, false) => "on sentences, for `check` and `ask --long`".to_owned(),
            (false, true) => "on short answers, not on sentences".to_owned(),
            // Of the conditions, only the entailment model bears on the scores of every sentence.
            (true, true) if fitted_for.conditions.nli_sha256 == scope.conditions.nli_sha256 => {
                return None;
            }
            (true, true) => {
                format!("for the NLI model {}, not {}", fitted_for.names.nli, scope.names.nli)
            }
            _ if self.when.is_some() => {
                let history = (situation.has_history && situation.has_passage)
                    .then(|| "on other kinds of question".to_owned());
                let how = differences.first().map(|first| format!("for {first}")).or(history)?;
                return Some(format!("the built-in calibration was fitted {how}"));
            }
            _ if !differences.is_empty() => format!("for {}", differences.join("; ")),
            _ => return situation.subject.unlike_own_answer(),
        };
        Some(format!("the calibration was fitted {how}"))
    }

    /// `passed_over` says why the rows before this one did not hold.
    fn caveat(&self, situation: &Situation, passed_over: Option<String>) -> Option<String> {
        if self.when.is_some() && self.fitted_for.is_some() && situation.has_history {
            return Some("it was fitted on questions with no earlier turns".to_owned());
        }
        match self.when.as_ref().filter(|_| self.fitted_for.is_none())?.nli.as_ref() {
            None if situation.subject == Subject::ChatSentence => passed_over,
            None => situation.subject.unlike_own_answer().or(passed_over),
            Some(_) if situation.language == Language::Other => {
                Some("it was fitted on English replies".to_owned())
            }
            Some(nli) if *nli != situation.scope.names.nli => {
                Some(format!("it was fitted for the NLI model {nli}"))
            }
            Some(_) => passed_over.filter(|_| situation.subject == Subject::AgainstOwnSamples),
        }
    }
}

impl Subject {
    fn unlike_own_answer(self) -> Option<String> {
        let what = match self {
            Self::ChatSentence => "short answers, not on a chat's replies",
            Self::SuppliedAnswer => "the model's own output, not on a supplied answer",
            Self::SuppliedSamples => "the model's own output, not on supplied samples",
            _ => return None,
        };
        Some(format!("the calibration was fitted on {what}"))
    }
}
