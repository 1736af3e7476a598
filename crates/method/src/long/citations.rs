//! Marks and phrases that point at a source. They are no part of what it must support.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

const SOURCE: &str = "(?:passage|document|doc|source)s?";

/// "[2]", "[Source 1, 3]", "(passage 2)" and the like.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let numbers = format!(r"[0-9]{{1,2}}(?:(?:[,;]| and|, and| &) ?(?:{SOURCE} ?)?[0-9]{{1,2}})*");
    pattern(&format!(
        r"(?i)(?<phrase>(?:(?:according to|based on|as (?:\w+ ){{1,2}}in|^in|from) )?(?:the )?\b{SOURCE} \[?{numbers}\b\]?
        (?::| (?:also )?(?:states?|mentions?|says?|suggests?|explains?|notes?) that|,)?)
        |\s*[\[【]\^?(?:{SOURCE} ?)?{numbers}[\]】]
        |\s*\((?:see |from |source: )?{SOURCE} {numbers}\)",
    ))
});
/// These name the sources as a whole.
static ALL_SOURCES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:based (?:solely )?on|according to|as (?:\w+ ){1,2}in) (?:the )?
        (?:provided |given |above )?(?:(?:information|data) (?:provided |given )?(?:in )?(?:the )?)?
        (?:provided |given |structured )?
        (?:passages?|documents?|articles?|texts?|context|sources|information|data)\b
        (?: provided| given)?(?:,|(\.$))
        |^step [0-9]{1,2}: ",
    )
});

/// Gives the sentence without them, and the numbers of the sources that it cites.
pub fn split(sentence: &str) -> (String, Vec<usize>) {
    let mut cited = Vec::new();
    let bare = MARK.replace_all(sentence, |found: &regex::Captures<'_>| {
        let phrase = found.name("phrase").map_or("", |phrase| phrase.as_str());
        // "A source 10 km away" cites nothing.
        if phrase.starts_with(['s', 'd']) && !phrase.contains('[') {
            return phrase.to_owned();
        }
        let numbers = found[0].split(|letter: char| !letter.is_ascii_digit());
        cited.extend(numbers.filter_map(|number| number.parse::<usize>().ok()));
        // In "Passage 2 describes the mill", the sentence needs a subject.
        let is_subject = phrase.to_lowercase().starts_with(['p', 'd', 's', 't'])
            && !phrase.ends_with([':', ',', 't']);
        if is_subject { "the text" } else { "" }.to_owned()
    });
    (ALL_SOURCES.replace_all(&bare, "$1").trim().to_owned(), cited)
}

#[cfg(test)]
mod tests {
    #[test]
    fn citations_are_taken_out_and_their_numbers_kept() {
        for (sentence, bare, cited) in [
            ("According to document [2], it opened.", "it opened.", &[2][..]),
            ("It opened [1][3] in May [Source 4, 5].", "It opened in May.", &[1, 3, 4, 5]),
            ("Passage 3 states that it opened (passage 1).", "it opened.", &[3, 1]),
            ("It has a source 10 km away.", "It has a source 10 km away.", &[]),
            ("Source 2 describes a mill.", "the text describes a mill.", &[2]),
            ("Based on the given passages, it opened [1850].", "it opened [1850].", &[]),
        ] {
            assert_eq!(super::split(sentence), (bare.to_owned(), cited.to_vec()));
        }
    }
}
