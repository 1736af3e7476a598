//! Text of which nothing is left once its courtesy is taken away. All other text is checked, so a
//! wording that is missing here costs a false alarm, and never lets a claim through.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::grade::rouge;
use crate::passage::asks_for_yes_or_no;
use crate::terms::is_among;
use crate::text::pattern;

/// Each clause of a courtesy has one of these.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:hi|hello|hey|dear|good (?:morning|afternoon|evening|day|luck)|ok|okay|alright|great
        |(?:best|kind) regards|regards|cheers|sincerely|enjoy|sorry|please|however|i see)(?: there)?$
        |\b(?:thanks|thank you|(?:great|good|excellent) question|hope|let (?:me|us) (?:know|explain|help)
        |(?:feel free|(?:do not|don t) hesitate) to (?:ask|reach|contact|let|get|write|reply)
        |if you (?:have|need|d like|would like)|if (?:there is |there s )?anything|anything else
        |have a (?:nice|good|great|wonderful)|you re welcome|i understand|apologi[sz]e for
        |sorry (?:for|about|to hear)|(?:happy|glad) to (?:help|assist|answer)|(?:i can|can i|may i) (?:help|assist)
        |would you like|do you have any|does (?:that|this) (?:help|answer|make sense)
        |(?:here|below) (?:is|are|s)|in (?:summary|conclusion)|\d+ words|do this)\b
        |^(?:你 好|您 好|谢 谢|感 谢)(?: 你| 您)?$",
    )
});
/// After a question that asks for yes or no, these are the answer.
static ASSENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:sure|sure thing|certainly|of course|absolutely|no problem)$"));
/// A name may follow these.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^((?i:hi|hello|hey|dear|good (?:morning|afternoon|evening))|(?i:thanks|thank you),),?
        (?: (?:Mr|Ms|Mrs|Dr)\.?)? \p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)?([,.!]|$)",
    )
});
/// Words that can speak only of the conversation itself.
const TALK: &str = "i m d we re you your me us my our it this that these those s a an the and or \
    so to of for in on with about if is are am be was would will ll have there what how any some \
    other more further else anything very much many just please again today day weekend also \
    question questions concerns ask asking asked help helps helpful assist assistance know \
    information details need like reach reaching out get getting touch contact contacting writing \
    message patience understanding unclear clear clarification clarifies answer answers \
    confusion inconvenience trouble frustration";
/// Words that name the parts of a reply.
const OUTLINE: &str = "summary summarized overview introduction conclusion background step steps \
    instructions note notes tips example examples option options list key main points brief \
    concise short following follow follows as below above within under article text passage \
    passages document documents news based given provided structured data objective additional way ways method methods less";
/// A label with one of these before its end says something of its topic.
const LINKING_VERBS: &str = "is are was were has have had can cannot will must does do did";

/// Whether a sentence only greets, thanks, offers help or says what is to come.
pub fn is_courtesy(sentence: &str, question: &str) -> bool {
    let assents = !asks_for_yes_or_no(question) || is_request(question);
    let unnamed = ADDRESS.replace(sentence, "$1$2");
    let is_polite = |clause: &String| {
        assents && ASSENT.is_match(clause)
            || FORMULA.is_match(clause) && rest(clause).iter().all(|word| is_talk(word))
    };
    clauses(&unnamed).all(|clause| is_polite(&clause))
}

/// Whether a heading or a lead-in only names a part of the reply, or the topic of the question or
/// of the text `below` it.
pub fn is_label(text: &str, question: &str, below: &str) -> bool {
    let asked = if asks_for_yes_or_no(question) { "" } else { question };
    let topic = rouge::words(&format!("{asked} {below}"));
    let is_known = |word: &String| is_talk(word) || topic.contains(&rouge::stem(word.clone()));
    let names_a_topic = |clause: &str| {
        let mut words = rest(clause);
        while words.pop_if(|last| is_among("as follows", last)).is_some() {}
        let asserts = words.iter().rev().skip(1).any(|word| is_among(LINKING_VERBS, word));
        !asserts && words.iter().all(is_known)
    };
    clauses(text).all(|clause| is_courtesy(&clause, question) || names_a_topic(&clause))
}

/// "Could you sum this up?" wants no yes.
fn is_request(question: &str) -> bool {
    matches!(&rouge::split(question)[..], [verb, who, ..]
        if is_among("can could would will", verb) && who == "you")
}

fn is_talk(word: &str) -> bool {
    is_among(TALK, word) || is_among(OUTLINE, word)
}

/// Each is in lower case, with one space between its words.
fn clauses(sentence: &str) -> impl Iterator<Item = String> {
    let parts = sentence.split([',', '!', ';', ':', '—', '，']).flat_map(|part| part.split(" - "));
    parts.map(|part| rouge::split(part).join(" ")).filter(|clause| !clause.is_empty())
}

fn rest(clause: &str) -> Vec<String> {
    FORMULA.replace_all(clause, " ").split_whitespace().map_into().collect()
}
