//! Puts a name in the place of "it" and "he", so that a sentence can be judged alone. It knows
//! English, and takes a pronoun for the subject of the latest sentence that had one.

use itertools::Itertools;

use crate::terms::is_among;

const MOST_WORDS: usize = 6;
const PRONOUNS: &str = "it its he his she her they their";
/// These open a sentence that leans on another too, though no name is put in their place.
const POINTERS: &str = "this that these those it's they're he's she's that's both such \
    er sie es dies diese il elle ils elles cela él ella ellos esto он она они это";
const NO_SUBJECTS: &str = "i you we there this that these those if when while although after \
    before in on at for to by with as from here please however also yes no but and so then what \
    how why who which do does did is are can thanks thank overall additionally";
const VERBS: &str = "is are was were has have had can cannot could will would may might must \
    should does do did also only never always now then who which that cost take include offer \
    come run reach need go went made took became wrote won began built grew came gave got left \
    said told sold met led held lost";
const DETERMINERS: &str = "the a an our your each every all";
/// In "It is raining" and "It takes an hour to…", the pronoun stands for nothing.
const IMPERSONAL: &str = "important possible best necessary recommended essential worth likely \
    unclear advisable easy seems appears depends";

/// The latest thing, and the latest name, that a sentence was about.
#[derive(Default)]
pub struct Referents {
    subject: Option<String>,
    name: Option<String>,
}

impl Referents {
    /// A question's last name may be what the reply's first sentence refers to.
    pub fn after_question(question: &str) -> Self {
        let words = question.split_whitespace().skip(1).map(bare).collect_vec();
        let mut runs = words.split(|word| !is_capitalised(word) || *word == "I");
        let name = runs.rfind(|run| !run.is_empty()).map(|run| run.join(" "));
        Self { subject: name.clone(), name }
    }

    /// Gives the sentence with its opening pronoun replaced, and notes its subject for the next.
    pub fn resolve(&mut self, sentence: &str) -> String {
        let mut words = sentence.split(' ').collect_vec();
        let Some(at) = opening_pronoun(&words) else {
            self.note(&words);
            return sentence.to_owned();
        };
        let is_person = is_in("he his she her", words[at]);
        let is_impersonal = words[at..].iter().take(3).any(|word| is_in(IMPERSONAL, word));
        let known = if is_person { &self.name } else { &self.subject };
        let Some(known) = known.as_ref().filter(|_| is_person || !is_impersonal) else {
            return sentence.to_owned();
        };
        let ending = if is_in("its his her their", words[at]) { "'s" } else { "" };
        let named = format!("{known}{ending}");
        words[at] = &named;
        words.join(" ")
    }

    fn note(&mut self, words: &[&str]) {
        let Some(subject) = subject(words) else { return };
        let is_name = !is_in(DETERMINERS, subject[0])
            && subject.iter().filter(|word| is_capitalised(word)).count() * 2 > subject.len();
        let subject = subject.iter().map(|word| word.trim_end_matches(',')).join(" ");
        if is_name {
            self.name = Some(subject.clone());
        }
        self.subject = Some(subject);
    }
}

/// Whether a sentence opens with a pronoun, and so needs the one before it.
pub fn leans_back(sentence: &str) -> bool {
    let words = sentence.split(' ').collect_vec();
    opening_pronoun(&words).is_some()
        || is_in(POINTERS, words[0])
        || sentence.starts_with(['他', '她', '它', '这', '那', '其'])
}

/// An opening such as "In 1990," or "Born on May 3, 1990," may stand before the subject.
fn opening_pronoun(words: &[&str]) -> Option<usize> {
    let reach = if opens_with_participle(words) { 14 } else { 4 };
    let commas = words.iter().take(reach).positions(|word| word.ends_with(','));
    let is_pronoun = |at: &usize| words.get(*at).is_some_and(|word| is_in(PRONOUNS, word));
    [0].into_iter().chain(commas.map(|at| at + 1)).find(is_pronoun)
}

/// The words before the first that looks like a verb, a bracket or a comma.
fn subject<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let ends_it = |(before, word): (&&str, &&str)| {
        let is_inflected = word.starts_with(char::is_lowercase)
            && (word.ends_with("ed") || word.ends_with('s') && !word.ends_with("ss"))
            && !is_in(DETERMINERS, before);
        before.ends_with(',') || word.starts_with('(') || is_among(VERBS, word) || is_inflected
    };
    let length = 1 + words.iter().tuple_windows().take(MOST_WORDS).position(ends_it)?;
    let is_bare_determiner = length == 1 && is_in(DETERMINERS, words[0]);
    let is_opening = is_in(NO_SUBJECTS, words[0]) || opens_with_participle(words);
    (!is_opening && !is_bare_determiner).then(|| &words[..length])
}

fn opens_with_participle(words: &[&str]) -> bool {
    matches!(words, [first, second, ..]
        if (first.ends_with("ed") || is_in("born built known made", first))
            && is_among("in on at by as for to from near with", second))
}

fn bare(word: &str) -> &str {
    word.trim_matches(|letter: char| !letter.is_alphanumeric())
}

fn is_in(list: &str, word: &str) -> bool {
    is_among(list, &word.trim_end_matches(',').to_lowercase())
}

fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}
