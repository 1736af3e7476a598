//! Whether a sentence claims anything, as a head on the embedder has learnt to tell in any language.
//! Where it is in doubt, the sentence is checked.

use cleanse_base::settings::Language;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sentence::Unchecked;
use super::words;
use crate::grade::rouge;
use crate::passage::asks_for_yes_or_no;
use crate::question::Question;
use crate::sources::stems;
use crate::terms::{self, Term};
use crate::text::size;
use crate::traits::Meaning;
use crate::{language, values};

/// These are the head's outputs.
const CLAIMS: usize = 0;
const DECLINES: usize = 1;
const ASSENTS: usize = 2;
const TOPIC: usize = 3;

/// A text claims nothing only if the logit of every token is under this.
const SURELY_NOT: f64 = -3.5;
/// Small talk that the head does not know stays under this.
const SURELY: f64 = 3.5;
/// No courtesy is longer than this, in characters.
const LONGEST: usize = 250;
/// "Step 2 of 5" has so many words.
const LONGEST_LABEL: usize = 4;
/// A refusal of what was asked has at least this cosine with the question.
const ASKED: f32 = 0.3;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Statement,
    /// The speaker or the sources do not tell what was asked.
    Refusal,
    /// A greeting, or a heading that only names the topic.
    Courtesy,
    Unchecked(Unchecked),
}

impl Kind {
    pub fn declines(self) -> bool {
        matches!(self, Self::Refusal | Self::Unchecked(Unchecked::Denial))
    }

    /// `asked` is the question's meaning, if there is a question.
    pub fn of(text: &str, meaning: &Meaning, question: &Question, asked: Option<&Meaning>) -> Self {
        let logit = |output| meaning.marks.highest(output);
        let declines = logit(DECLINES) > 0.0;
        // Labels, lead-ins and refusals count steps, words and passages. Courtesy counts nothing.
        let counts = !declines
            && !text.ends_with(':')
            && size(text) > LONGEST_LABEL
            && text.contains(char::is_numeric);
        let has_new_figure = (counts || values::has_figure(text))
            && !values::compare(text, question.text(), "").new.is_empty();
        let may_claim = if declines {
            logit(CLAIMS) >= logit(DECLINES).min(1.0)
        } else {
            logit(CLAIMS) >= SURELY_NOT || logit(DECLINES) >= SURELY_NOT / 2.0
        };
        if may_claim
            || text.chars().count() > LONGEST
            || has_new_figure
            || logit(ASSENTS) > 0.0 && wants_yes_or_no(question)
        {
            return Self::Statement;
        }
        let is_asked = || {
            terms::only_in(&topic(text, meaning), &stems(question.text())).is_empty()
                || asked.is_some_and(|asked| asked.vector.dot(&meaning.vector) >= ASKED)
        };
        match declines {
            false => Self::Courtesy,
            true if is_asked() => Self::Refusal,
            true => Self::Unchecked(Unchecked::Denial),
        }
    }
}

/// Talk has small words such as "you" and "it", and a bare name or a string of signs has none.
pub fn may_be_small_talk(text: &str, meaning: &Meaning) -> bool {
    meaning.marks.highest(CLAIMS) <= SURELY
        && terms::of(text).iter().any(|word| terms::is_function_word(word))
}

/// What a refusal declines to speak of.
pub fn topic(text: &str, meaning: &Meaning) -> Vec<Term> {
    let marked = words::of(text).filter(|word| meaning.marks.reach(TOPIC, 0.0, word));
    stems(&marked.map(|word| &text[word]).join(" "))
}

/// "Could you sum this up?" wants none. Any question in another language may.
fn wants_yes_or_no(question: &Question) -> bool {
    let is_request = matches!(&rouge::split(question.text())[..], [verb, who, ..]
        if terms::is_among("can could would will", verb) && who == "you");
    asks_for_yes_or_no(question.text()) && !is_request
        || question.text().ends_with(['?', '？'])
            && language::of_question(question) == Language::Other
}
