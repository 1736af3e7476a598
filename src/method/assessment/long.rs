//! The assessment of a long answer: its sentences, and the probability that none is wrong.

use itertools::Itertools;

use super::{Assessment, Basis, Status, Warning, warnings};
use crate::method::calibration::Calibration;
use crate::method::evidence::Answer;
use crate::method::long::formulas::Formulas;
use crate::method::long::judging::Judged;
use crate::method::long::sentence::{self, DOUBTFUL, Sentence, Unchecked};
use crate::method::question::Question;
use crate::method::score::Score;

impl Assessment {
    /// The whole has no probability yet.
    pub(crate) fn of_reply(
        question: &Question,
        answer: Answer,
        samples: Vec<Answer>,
        judged: Judged,
    ) -> Self {
        let mut assessment = Self {
            status: if judged.refuses { Status::Refused } else { Status::Ok },
            answer: Some(answer),
            samples,
            sentences: Some(judged.sentences),
            ..Self::blank(question)
        };
        assessment.warnings = warnings::about(&assessment);
        for why in assessment.unchecked().unique().collect_vec() {
            let code = if why == Unchecked::Code { "code_not_checked" } else { "not_checked" };
            assessment
                .warn(Warning::new(code, format!("{}, so the reply passes no gate", why.reason())));
        }
        assessment
    }

    pub(crate) fn unchecked(&self) -> impl Iterator<Item = Unchecked> {
        self.sentences().iter().filter_map(Sentence::unchecked)
    }

    /// A short answer that was judged whole is its own one sentence.
    pub(crate) fn as_one_sentence(&mut self, reply: &str) {
        let start = reply.chars().take_while(|letter| letter.is_whitespace()).count();
        let doubtful = self.probability.is_some_and(|found| found < DOUBTFUL);
        let scores =
            Score::ALL.iter().filter_map(|own| Some((own.to_string(), own.value(&self.scores)?)));
        let (agreeing, samples) = (self.agreeing(), self.samples.len());
        self.sentences = Some(vec![Sentence {
            text: reply.trim().to_owned(),
            start,
            end: start + reply.trim().chars().count(),
            probability: self.probability,
            doubtful,
            reason: doubtful.then(|| format!("{agreeing} of {samples} samples agree with this")),
            dissent: self.rivals().map(|cluster| cluster.text.clone()).collect(),
            scores: scores.filter(|_| self.is_ratable()).collect(),
            ..Sentence::default()
        }]);
    }

    /// Gives the whole the probability that follows from its sentences'.
    pub(crate) fn rate_whole(&mut self, formulas: &Formulas, basis: Basis, grader: &str) {
        let lack = match self.sentences().iter().any(Sentence::is_claim) {
            false if self.status == Status::Refused => "the reply declines to answer",
            _ if self.unchecked().next().is_some() => "a part of the reply was not checked",
            true => "the calibration needs scores that these sentences lack",
            false => "the reply claims nothing",
        };
        self.rate(formulas.of_whole(self.sentences()), basis, grader);
        self.explain_null_probability(lack);
    }

    /// Replaces the built-in probabilities with those of the user's calibration, or with none.
    pub(crate) fn rate_sentences(&mut self, by: Option<&Calibration>) {
        let sentences = self.sentences.as_deref_mut().unwrap_or_default();
        sentence::rate_all(sentences, by.map(|calibration| &calibration.formula));
        self.rate(None, Basis::Fitted, "");
    }

    /// A reply meets an error budget if each of its sentences does.
    pub(crate) fn hold_to_budget(&mut self, of: &Calibration) {
        let claims = self.sentences().iter().filter(|own| own.is_claim()).collect_vec();
        self.passed = of.budget.map(|budget| {
            !claims.is_empty()
                && self.unchecked().next().is_none()
                && claims.iter().all(|own| budget.accepts(own.probability))
        });
        self.abstained = self.passed.map(|passed| !passed);
    }

    /// The sentences of a long answer, in order. A short answer has none.
    pub fn sentences(&self) -> &[Sentence] {
        self.sentences.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_long(&self) -> bool {
        self.sentences.is_some()
    }
}
