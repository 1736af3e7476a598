//! What each sentence of a reply claims, in words that stand alone.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::method::grade::rouge;
use crate::method::refusal;
use crate::method::sources::Sources;
use crate::method::terms;
use crate::method::text::referents::Referents;
use crate::method::text::{self, Form, Segment};

/// A sentence with no more words than this may be a fragment, which needs what came before it.
const FRAGMENT: usize = 5;
/// A question of more bytes is not put before a fragment.
const MOST_IN_QUESTION: usize = 400;

/// A clause that opens so is a courtesy, or says only what is to come.
static COURTESY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:and|so|just|please|but) )*(?:(?:hi|hello|hey|dear|good \w+)(?: \w+){0,2}$
        |(?:sure|sure thing|certainly|of course|absolutely|ok|okay|alright|great|regards|best regards
            |kind regards|cheers|sincerely|no problem|enjoy|sorry|however|in summary|in conclusion|i see)$
        |thanks|thank you|many thanks|(?:that s |what )?(?:a )?(?:great|good|excellent) question
        |(?:i |we )?hope |let (?:me|us) (?:know|explain|help)|feel free|(?:do not|don t) hesitate
        |if you (?:have|need) (?:any|more|further|other|anything)|is there anything|good luck
        |have a (?:nice|good|great|wonderful)|you re welcome|i (?:understand|apologi[sz]e for)
        |(?:i m |i am |we re |we are )?(?:so |very )?sorry (?:for|about|to hear)
        |(?:i m |i am |i d be |i would be |we re |we are )?(?:happy|glad) to (?:help|assist|answer)
        |i can help|(?:here|below) (?:is|are|s) (?:a|an|the|some|how|what|my)\b
        |(?:你好|您好|谢谢|感谢|希望))",
    )
});

/// These point at the sources, and are no part of what the sources must support.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:based (?:solely )?on|according to|as (?:\w+ ){1,2}in|from) (?:the )?
            (?:provided |given |above )?(?:(?:information|data) (?:provided |given )?(?:in )?(?:the )?)?
            (?:provided |given |structured )?
            (?:passages?|documents?|articles?|texts?|context|sources|information|data)\b
            (?: provided| given)?(?: \d\b(?:(?:,| and|, and) (?:passage )?\d\b)*)?,?
        |\s*\((?:see |from |source: )?(?:passages?|documents?|sources?) \d[^)]{0,30}\)
        |\s*\[\d{1,2}\]
        |^(?:step|passage|document) \d{1,2}(?::|\.| (?:also )?(?:states|mentions|says|suggests|explains|notes) that)
        ",
    )
});
static NUMBERED_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(passage|document)s? \d\b(?:(?:,| and|, and) \d\b)*"));

/// A line end in the pattern, with the spaces after it, only lays it out.
fn pattern(lines: &str) -> Regex {
    Regex::new(&lines.lines().map(str::trim_start).collect::<String>()).expect("it is valid")
}

pub struct Claim {
    /// It counts bytes of the reply.
    pub span: Range<usize>,
    pub kind: Kind,
    /// The sentence without marks and citations, and with what its pronoun or its fragment refers to.
    pub statement: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Statement,
    /// It says that the speaker or the sources do not tell.
    Refusal,
    /// A greeting, a lead-in, a heading or a question.
    Nothing,
    Code,
}

/// `refusals` are the phrases of the settings.
pub fn of(reply: &str, question: &str, refusals: &[String]) -> Vec<Claim> {
    let mut referents = Referents::after_question(question);
    let (mut lead, mut is_first) = (None::<String>, true);
    let claim = |segment: Segment| {
        let bare = CITATION.replace_all(&segment.plain, "");
        let bare = NUMBERED_SOURCE.replace_all(&bare, "the $1").trim().to_owned();
        let kind = kind(&bare, segment.form, question, refusals);
        let mut statement = referents.resolve(&bare);
        let is_fragment = rouge::split(&bare).len() <= FRAGMENT;
        let is_first_claim = kind == Kind::Statement && std::mem::take(&mut is_first);
        match (segment.form, &lead) {
            (Form::Item, Some(lead)) if is_fragment => statement = format!("{lead} {statement}"),
            (Form::Prose, _) if is_fragment && is_first_claim && is_brief(question) => {
                statement = format!("{question} {statement}");
            }
            _ => {}
        }
        if segment.form != Form::Item {
            lead = Some(statement.clone()).filter(|own| own.ends_with(':') && !is_courtesy(own));
        }
        Claim { span: segment.span, kind, statement }
    };
    text::segments(reply).into_iter().map(claim).collect()
}

/// A sample is searched like a source. A bare phrase is read with its question, as a reply's is.
pub fn as_source(sample: &str, question: &str) -> Sources {
    let source = Sources::of(&[sample]);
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

fn kind(sentence: &str, form: Form, question: &str, refusals: &[String]) -> Kind {
    let (said, asked) = (terms::of(sentence), terms::of(question));
    let is_new = |term: &String| !asked.contains(term);
    let has_number = said.iter().any(|term| terms::is_number(term) && is_new(term));
    let is_label = (form == Form::Heading || sentence.ends_with([':', '：']))
        && !has_number
        && (said.len() <= FRAGMENT
            || form == Form::Heading && !sentence.contains(" is ")
            || form != Form::Heading && !terms::names(sentence).iter().any(is_new));
    let announces = sentence.ends_with(':') && is_courtesy(sentence);
    let is_small_talk = !has_number && (is_courtesy(sentence) || sentence.ends_with(['?', '？']));
    match form {
        Form::Code => Kind::Code,
        _ if said.is_empty() || is_label || announces || is_small_talk => Kind::Nothing,
        _ if refusal::is_refusal(sentence, refusals) && !has_second_clause(sentence) => {
            Kind::Refusal
        }
        _ => Kind::Statement,
    }
}

/// "I am not sure, but it opened in 1850" claims something after all.
fn has_second_clause(sentence: &str) -> bool {
    let mut parts = sentence.split(" but ").skip(1);
    parts.any(|part| !refusal::is_refusal(part, &[]))
}

/// Every clause must be one, so that "Thanks, shipping is free" is still checked.
fn is_courtesy(sentence: &str) -> bool {
    let clauses = sentence.split([',', '!', ';', '—', '，']).flat_map(|part| part.split(" - "));
    let words = |clause: &str| {
        let spaced = clause.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), " ");
        spaced.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let mut clauses = clauses.map(words).filter(|clause| !clause.is_empty()).peekable();
    let is_name = |clause: &str| !clause.contains(' ') && clause.is_ascii();
    clauses.next().is_some_and(|first| COURTESY.is_match(&first))
        && clauses.all(|clause| COURTESY.is_match(&clause) || is_name(&clause))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(reply: &str, question: &str) -> Vec<String> {
        let claims = of(reply, question, &[]).into_iter();
        claims.filter(|claim| claim.kind == Kind::Statement).map(|claim| claim.statement).collect()
    }

    #[test]
    fn greetings_lead_ins_headings_and_code_claim_nothing() {
        let reply = "Hi Sam, thanks for writing! Sure! Here is a summary in 20 words:\n\n## Steps\n\n\
                     To reset it, do this:\n\n```\nreset\n```\nThe manual does not say. \
                     If you have any other questions, feel free to ask. Anything else?";
        assert_eq!(statements(reply, ""), [""; 0]);
    }

    #[test]
    fn a_claim_is_checked_even_behind_a_courtesy_or_in_a_heading() {
        for sentence in [
            "Thanks, shipping is free.",
            "Sorry to hear that, but you have 60 days.",
            "I'm not sure, but it opened in May.",
            "Refunds take 9 days if:",
        ] {
            assert_eq!(statements(sentence, ""), [sentence]);
        }
        assert_eq!(statements("# Now 20% off", ""), ["Now 20% off"]);
    }

    #[test]
    fn a_statement_has_what_it_refers_to_and_no_citation() {
        let reply = "In May. According to passage 2, the Team plan costs $14 [1]. It includes:\n- phone support";
        assert_eq!(
            statements(reply, "When?"),
            ["When? In May.", "the Team plan costs $14.", "the Team plan includes: phone support"]
        );
    }
}
