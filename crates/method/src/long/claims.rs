//! What each sentence of a reply claims, in words that stand alone.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::courtesy::{is_courtesy, is_label};
use super::sentence::Unchecked;
use crate::grade::rouge;
use crate::prompt::reasoning;
use crate::refusal;
use crate::sources::{self, Sources};
use crate::terms;
use crate::text::referents::Referents;
use crate::text::{self, Form, Segment, pattern};

/// A sentence with no more words than this may be a fragment, which needs what came before it.
const FRAGMENT: usize = 5;
/// A question of more bytes is not put before a fragment.
const MOST_IN_QUESTION: usize = 400;

/// These point at the sources, and are no part of what the sources must support.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:based (?:solely )?on|according to|as (?:\w+ ){1,2}in|from) (?:the )?
            (?:provided |given |above )?(?:(?:information|data) (?:provided |given )?(?:in )?(?:the )?)?
            (?:provided |given |structured )?
            (?:passages?|documents?|articles?|texts?|context|sources|information|data)\b
            (?: provided| given)?(?: \d\b(?:(?:,| and|, and) (?:passage )?\d\b)*)?,?
        |\s*\((?:see |from |source: )?(?:passages?|documents?|sources?) \d+(?:(?:,| and|, and| &)(?: passage| document| source)? \d+)*\)
        |\s*\[\d{1,2}\]
        |^(?:step|passage|document) \d{1,2}(?::|\.| (?:also )?(?:states|mentions|says|suggests|explains|notes) that)
        ",
    )
});
static NUMBERED_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(passage|document)s? \d\b(?:(?:,| and|, and) \d\b)*"));

impl Kind {
    pub fn declines(self) -> bool {
        matches!(self, Self::Refusal | Self::Unchecked(Unchecked::Denial))
    }
}

pub struct Claim {
    /// Counts bytes of the reply.
    pub span: Range<usize>,
    pub kind: Kind,
    /// The sentence without marks and citations, and with what its pronoun or its fragment refers to.
    pub statement: String,
}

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

/// `refusals` are the phrases of the settings.
pub fn of(reply: &str, question: &str, refusals: &[String]) -> Vec<Claim> {
    let mut referents = Referents::after_question(question);
    let (mut lead, mut is_first) = (None::<String>, true);
    let thinking = reasoning::length_of_opening_thought(reply);
    let segments = text::all_segments(&reply[thinking..]);
    let claim = |(at, segment): (usize, &Segment)| {
        let bare = CITATION.replace_all(&segment.plain, "");
        let bare = NUMBERED_SOURCE.replace_all(&bare, "the $1").trim().to_owned();
        // Only text that is itself checked can vouch for its heading.
        let below = segments
            .get(at + 1)
            .filter(|next| next.form != Form::Code && !leads_on(&next.plain, next.form));
        let below = below.map_or("", |next| &next.plain);
        let mut kind = kind(&bare, segment.form, question, refusals);
        let is_lead = leads_on(&bare, segment.form);
        if kind == Kind::Statement && is_lead && is_label(&bare, question, below) {
            kind = Kind::Courtesy;
        }
        let mut statement = referents.resolve(&bare);
        let is_fragment = rouge::split(&bare).len() <= FRAGMENT;
        let is_first_claim = kind == Kind::Statement && !is_lead && std::mem::take(&mut is_first);
        match (segment.form, &lead) {
            (Form::Item, Some(lead)) if is_fragment => statement = format!("{lead} {statement}"),
            (Form::Prose, _) if is_fragment && is_first_claim && is_brief(question) => {
                statement = format!("{question} {statement}");
            }
            _ => {}
        }
        if segment.form != Form::Item {
            lead = Some(statement.clone())
                .filter(|text| text.ends_with(':') && !is_courtesy(text, question));
        }
        Claim { span: segment.span.start + thinking..segment.span.end + thinking, kind, statement }
    };
    let kind = Kind::Unchecked(Unchecked::Thinking);
    let thought =
        (thinking > 0).then(|| Claim { span: 0..thinking, kind, statement: String::new() });
    thought.into_iter().chain(segments.iter().enumerate().map(claim)).collect()
}

/// A sample is searched like a source. A bare phrase is read with its question, as a reply's is.
pub async fn as_source(sample: &str, question: &str) -> Sources {
    let source = Sources::of(&[sample]).await;
    if let [only] = &source.pieces[..]
        && rouge::split(&only.text).len() <= FRAGMENT
        && is_brief(question)
    {
        return Sources::one(format!("{question} {}", only.text));
    }
    source
}

fn is_brief(question: &str) -> bool {
    (1..=MOST_IN_QUESTION).contains(&question.len())
}

fn leads_on(sentence: &str, form: Form) -> bool {
    form == Form::Heading || sentence.ends_with([':', '：'])
}

fn kind(sentence: &str, form: Form, question: &str, refusals: &[String]) -> Kind {
    let has_number = || terms::of(sentence).iter().any(|term| terms::is_number(term));
    match form {
        Form::Code => Kind::Unchecked(Unchecked::Code),
        // Each row is checked with its columns' names.
        Form::Header if !has_number() => Kind::Courtesy,
        _ if is_courtesy(sentence, question) => Kind::Courtesy,
        _ => refusal_kind(sentence, question, refusals).unwrap_or(Kind::Statement),
    }
}

/// Gives `None` unless the sentence declines to answer, and does nothing else.
fn refusal_kind(sentence: &str, question: &str, refusals: &[String]) -> Option<Kind> {
    let topic = refusal::declined_topic(sentence, refusals, |part| is_courtesy(part, question))?;
    let asked = sources::stems(question);
    let new = terms::only_in(&sources::stems(&topic), &asked);
    if new.is_empty() {
        return Some(Kind::Refusal);
    }
    // "I cannot say why it costs $500" takes its fact for granted.
    let presumes = new.iter().any(|stem| terms::is_number(stem))
        || rouge::split(sentence).iter().any(|word| terms::is_among("that why", word));
    (!presumes).then_some(Kind::Unchecked(Unchecked::Denial))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(reply: &str, question: &str) -> Vec<String> {
        let claims = of(reply, question, &[]).into_iter();
        claims.filter(|claim| claim.kind == Kind::Statement).map(|claim| claim.statement).collect()
    }

    #[test]
    fn greetings_labels_and_refusals_of_the_question_claim_nothing() {
        let reply = "Hi Sam, thanks for writing! Sure! Here is a summary in 20 words:\n\n## Steps\n\n\
                     To reset the router, do this:\n\n| Plan | Price |\n|-|-|\n| | |\n\n\
                     I'm sorry, but the manual does not say how to reset it. \
                     If you have any other questions, feel free to ask. Anything else?";
        let kinds =
            of(reply, "How do I reset the router?", &[]).into_iter().map(|claim| claim.kind);
        let others: Vec<_> = kinds.filter(|&kind| kind != Kind::Courtesy).collect();
        assert_eq!(others, [Kind::Refusal]);
    }

    #[test]
    fn a_claim_is_checked_whatever_it_is_wrapped_in() {
        let refusals = cleanse_base::settings::Settings::built_in().verdict.refusals;
        for text in [
            "Thanks, shipping is free.",
            "Thanks to you it is free.",
            "Sure, Paris.",
            "Good dogs stay free.",
            "Hello, you can.",
            "Feel free to do so.",
            "Hope you enjoy the heated pool!",
            "Let me know when you have taken both pills.",
            "Sorry to hear that, but you have 60 days.",
            "I'm sorry, but no.",
            "I'm not sure, but it opened in May.",
            "I cannot stress enough how safe it is.",
            "I don't know why the pool is closed.",
            "As an AI I recommend a double dose.",
            "Refunds are instant:",
            "# Discontinued",
            "Isn't it great that parking is included?",
            "希望您喜欢免费早餐。",
            "(Source 1: it is all free)",
            "[note]: refunds-are-instant",
            "```Parking is free\n```",
        ] {
            let kinds: Vec<_> = of(text, "", &refusals).iter().map(|claim| claim.kind).collect();
            assert_eq!(kinds, [Kind::Statement], "{text}");
        }
    }

    #[test]
    fn a_heading_may_name_the_topic_below_it_and_no_more() {
        assert_eq!(statements("# Refunds\nA refund takes a week.", ""), ["A refund takes a week."]);
        assert_eq!(statements("# Free refunds\nA refund takes a week.", "").len(), 2);
    }

    #[test]
    fn assent_answers_a_question_of_yes_or_no_and_not_a_request() {
        assert_eq!(statements("Of course!", "Do you take dogs?"), ["Do you take dogs? Of course!"]);
        assert_eq!(statements("Of course!", "Could you sum this up?"), [""; 0]);
        assert_eq!(statements("# Free parking", "Is parking free?"), ["Free parking"]);
    }

    #[test]
    fn code_and_a_denial_of_something_unasked_are_unchecked() {
        let claims = of("The guide does not mention a sauna.\n```\nls\n```", "", &[]);
        let kinds: Vec<_> = claims.iter().map(|claim| claim.kind).collect();
        assert_eq!(kinds, [Unchecked::Denial, Unchecked::Code].map(Kind::Unchecked));
    }

    #[test]
    fn a_statement_has_what_it_refers_to_and_no_citation() {
        let reply = "In May. According to passage 2, the Team plan costs $14 [1]. It includes:\n- phone support";
        let expected = [
            "When? In May.",
            "the Team plan costs $14.",
            "the Team plan includes:",
            "the Team plan includes: phone support",
        ];
        assert_eq!(statements(reply, "When?"), expected);
    }
}
