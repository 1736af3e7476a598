//! Whether a text declines to answer. It does if it opens by denying that the speaker or the
//! sources know, say or can help. The entailment models were no good at telling this.

use itertools::Itertools;

use crate::grade::rouge;
use crate::terms::is_among;

/// Only these may stand before the denial, so that "He did not know" stays an answer.
const OPENERS: &str = "i we m am re are is s it that this there the these those your they \
    do does did can could will would have has ve had must was were but and so however based on \
    according to in from as an ai language model assistant sorry afraid unfortunately sadly \
    apologize apologise apologies my regret really honestly just simply currently also very \
    information data answer question request details provided given available above";
const SOURCES: &str = "passage passages text texts document documents documentation context \
    source sources article excerpt story manual guide page policy notes record records";
const DENIALS: &str = "not no never unable impossible hard difficult beyond outside lack lacks \
    insufficient";
/// These may stand between the denial and what it denies.
const LINKS: &str = "able to be been really quite exactly entirely explicitly clearly directly \
    currently actually possible any enough sufficient the my of that such specific relevant \
    further have has got something anything i can way appear seem contain include hold offer \
    possess give in a position";
const KNOWING: &str = "know known knowing knowledge say tell answer answered answerable help \
    assist mention mentions mentioned specify specified state stated provide provided \
    determine determined information info data details idea clue sure certain clear aware \
    familiar recall remember find heard access comment confirm verify address discuss indicate";
/// "The date is not given" has any subject.
const UNTOLD: &str = "mentioned specified stated provided given known determined";
/// These deny and name the knowledge in one word.
const DOUBTS: &str = "unknown unclear unsure uncertain unanswerable unspecified undetermined \
    decline refuse";
/// What is denied ends the clause, or goes on with one of these. "I cannot tell a lie" does not.
const SEQUELS: &str = "about in on of with from for by at to you that this it the what who when \
    where which why how whether if any anything such is was here there regarding available \
    provided given based without information enough specific details those these exactly as but";
const NEGATED_VERBS: &str = "cannot don doesn isn couldn didn t";

/// `phrases` are those of the settings. A title such as "I Cannot Tell a Lie" is an answer.
pub fn is_refusal(text: &str, phrases: &[String]) -> bool {
    let listed = rouge::split(text);
    let is_listed = phrases.iter().any(|phrase| match phrase.ends_with('*') {
        true => listed.starts_with(&rouge::split(phrase)) && !is_title(text),
        false => listed == rouge::split(phrase),
    });
    is_listed || denies_knowing(text) && !is_title(text)
}

fn is_of_refusals(word: &str) -> bool {
    let lists = [OPENERS, SOURCES, DENIALS, LINKS, KNOWING, DOUBTS, SEQUELS, NEGATED_VERBS];
    lists.iter().any(|list| is_among(list, &word.to_lowercase()))
}

fn denies_knowing(text: &str) -> bool {
    let plain = text.to_lowercase().replace('’', "'").replace("won't", "will not");
    let plain = plain.replace("can't", "can not").replace("cannot", "can not");
    let words = rouge::split(&plain.replace("n't", " not").replace([',', '.', ';'], " but "));
    let words = words.iter().map(String::as_str).collect_vec();
    let Some(at) = words.iter().position(|word| is_among(DENIALS, word) || is_among(DOUBTS, word))
    else {
        return false;
    };
    let (before, after) = (&words[..at], &words[at + 1..]);
    let speaks_of_itself = before.iter().all(|word| is_opener(word));
    let names_a_source = before.iter().any(|word| is_among(SOURCES, word));
    let ends = |rest: &[&str]| rest.first().is_none_or(|word| is_among(SEQUELS, word));
    if is_among(DOUBTS, words[at]) {
        return speaks_of_itself && ends(after) && before != ["the"];
    }
    let Some(denied) = after.iter().position(|word| !is_among(LINKS, word)) else { return false };
    let (denied, rest) = (after[denied], &after[denied + 1..]);
    let is_passive = matches!(before, [.., "is" | "are" | "be" | "can"]) && before.len() <= 8;
    let is_untold = is_among(UNTOLD, denied)
        && (speaks_of_itself || is_passive)
        && rest.iter().all(|word| is_opener(word) || *word == "here");
    let is_about_others = before.contains(&"they");
    is_untold
        || speaks_of_itself
            && !is_about_others
            && is_among(KNOWING, denied)
            && (ends(rest) || names_a_source || is_among("mention specify", denied))
}

fn is_opener(word: &str) -> bool {
    is_among(OPENERS, word) || is_among(SOURCES, word)
}

/// Every longer word is capitalised, and one of them has no place in a refusal.
fn is_title(text: &str) -> bool {
    let words = text.split(|letter: char| !letter.is_alphabetic()).filter(|word| word.len() > 2);
    let is_small = |word: &str| is_among("the and for", word);
    text.contains(char::is_lowercase)
        && words.clone().all(|word| word.starts_with(char::is_uppercase) || is_small(word))
        && words.skip(1).any(|word| !is_of_refusals(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use cleanse_base::settings::Settings;

    fn refuses(text: &str) -> bool {
        is_refusal(text, &Settings::built_in().verdict.refusals)
    }

    #[test]
    fn refusals_are_known_in_wordings_that_no_list_holds() {
        let refusals = "That isn't something I can answer.|The text doesn’t mention it.|\
            No information is available.|It is impossible to tell from the passage.|\
            Unfortunately, I don't have that data.|This cannot be determined.|\
            Not enough information.|I couldn't find that in the documents.|It's unclear.|\
            I'm not familiar with that bridge.|I have never heard of it.|The date is not given.|\
            I'm not aware of any such bridge.|I must decline to answer.|No clue|Hard to say.|\
            That is beyond my knowledge.|Insufficient information|I can't recall.|\
            I won't answer that.|Cannot be answered from the context|Not Mentioned In The Text|\
            I DON'T KNOW THAT|The documents do not mention a warranty.|There's no way to know.";
        let missed = refusals.split('|').filter(|text| !refuses(text)).collect_vec();
        assert_eq!(missed, [""; 0]);
    }

    #[test]
    fn titles_and_denials_of_other_things_are_answers() {
        let answers = "I Cannot Sleep Tonight|I Don't Know How to Love Him|No|No, it does not.|\
            It never opened.|Not until 1932|He did not know the way home|The Unknown Soldier|\
            Opened boxes cannot be returned.|none|No Country for Old Men|It cannot fly|\
            They could not find the ship|I think 1932, but I'm not sure.|no refunds|\
            because the cause was unknown|insufficient funding|a lack of information|\
            hard rock|Refunds are not given for sale items|It does not help digestion|the unknown";
        let refused = answers.split('|').filter(|text| refuses(text)).collect_vec();
        assert_eq!(refused, [""; 0]);
    }
}
