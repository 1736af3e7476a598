//! What is particular to the assessment of a chat's reply.

use super::{Assessment, Status, Warning};
use crate::method::chat::Origin;
use crate::method::evidence::{Answer, Finish};
use crate::method::long::sentence::{Sentence, Support};
use crate::method::question::Question;

impl Assessment {
    /// That of a reply with nothing to be checked against.
    pub(crate) fn unjudged(question: &Question, answer: Answer, reason: &str) -> Self {
        let mut assessment =
            Self { status: Status::TooFewSamples, answer: Some(answer), ..Self::blank(question) };
        assessment.explain_null_probability(reason);
        assessment
    }

    /// Gives a sentence that was judged whole what its sources say of it. However well the samples
    /// agree, one that they do not support is no likelier than they make it.
    pub(crate) fn with_support_from(&mut self, checked: &Self) {
        let (Some([own]), [found]) = (self.sentences.as_deref_mut(), checked.sentences()) else {
            return;
        };
        (own.support, own.source, own.sources) =
            (found.support, found.source, found.sources.clone());
        own.scores.extend(found.scores.clone());
        if found.support.is_some_and(|support| support != Support::Supported) {
            self.probability = self.probability.zip(found.probability).map(|(a, b)| a.min(b));
            let (probability, reason) = (self.probability, found.reason.clone());
            *own = Sentence { probability, doubtful: true, reason, ..own.clone() };
        } else if own.doubtful {
            own.reason =
                Some("the sources say this, but it may not answer the question".to_owned());
        }
    }

    /// Samples are cut on purpose, so only the reply's own end is worth a warning.
    pub(crate) fn as_of_a_chat(&mut self, sources: Vec<Origin>) {
        self.warnings.retain(|warning| warning.code() != "cut_off");
        if self.answer.as_ref().is_some_and(|answer| answer.finish == Finish::Length) {
            let message = "the reply was cut off at the token limit; raise `max_tokens`";
            self.warn(Warning::new("cut_off", message));
        }
        self.sources_used = Some(sources);
    }

    /// Where each source of a chat's reply came from, in the order of [`Place::index`](crate::Place::index).
    pub fn sources_used(&self) -> &[Origin] {
        self.sources_used.as_deref().unwrap_or_default()
    }

    /// Removes all that the model wrote, for a reply that its reader must not see.
    pub fn withhold(&mut self) {
        (self.answer, self.samples, self.clusters) = Default::default();
        self.sentences.iter_mut().for_each(Vec::clear);
    }
}
