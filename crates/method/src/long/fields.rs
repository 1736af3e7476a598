//! Whether a sentence goes against a record's field that is true, false or null.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::grade::rouge;
use crate::sources::{self, Field, Sources};
use crate::terms::{self, Term, is_among};
use crate::text::pattern;

const NEGATIONS: &str = "not no never without lacks lack nor neither cannot unavailable";
const UNTOLD: &str = "information specified specify mentioned mention unknown unclear listed known";

/// A negation holds up to one of these.
static JOINTS: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "has|offers|provides|accepts|is|does|features";
    pattern(&format!(
        r";|\b(?:but|while|although|though)\b|(?:,| and) (?:it|they|there|the|{verbs})\b"
    ))
});

/// The pieces of the first field that the sentence reverses, and of the first null that it fills in.
#[derive(Default)]
pub struct Opposed {
    pub reversed: Option<usize>,
    pub filled_in: Option<usize>,
}

struct Clause {
    stems: Vec<Term>,
    is_denied: bool,
}

pub fn opposed(statement: &str, sources: &Sources) -> Opposed {
    let fields = sources.pieces.iter().enumerate();
    let fields = fields
        .filter_map(|(at, piece)| Some((&piece.field.as_ref()?.key, (at, piece.field.as_ref()?))));
    let by_key = fields.into_group_map();
    let uses = by_key.keys().copied().flatten().counts();
    let clauses = JOINTS.split(statement).filter_map(Clause::of).collect_vec();
    let mut found = Opposed::default();
    for (key, fields) in by_key.iter().sorted_by_key(|(_, fields)| fields[0].0) {
        // A word that several keys have, such as "business", tells none of them apart.
        let distinctive = key.iter().filter(|stem| uses[stem] == 1).collect_vec();
        let Some(clause) = clauses.iter().find(|clause| clause.names(&distinctive)) else {
            continue;
        };
        // Where several records have the key, one that agrees is enough.
        let all = |value| fields.iter().all(|(_, Field { value: given, .. })| *given == value);
        found.reversed = found.reversed.or(all(Some(clause.is_denied)).then_some(fields[0].0));
        found.filled_in = found.filled_in.or(all(None).then_some(fields[0].0));
    }
    found
}

impl Clause {
    /// Gives `None` for one that says that something is not known.
    fn of(text: &str) -> Option<Self> {
        let is_denied = terms::of(text).iter().any(|term| is_among(NEGATIONS, term));
        // The "Street" of an address is no field's name.
        let is_name = |word: &str| {
            word.starts_with(char::is_uppercase) && word.matches(char::is_uppercase).count() == 1
        };
        let common = text.split(' ').enumerate().filter(|&(at, word)| at == 0 || !is_name(word));
        let common = common.map(|(_, word)| word).join(" ");
        let words = rouge::split(&common);
        let is_untold = is_denied && words.iter().any(|word| is_among(UNTOLD, word));
        let stems = words.into_iter().map(rouge::stem).chain(sources::compounds(&common));
        (!is_untold).then(|| Self { stems: stems.collect(), is_denied })
    }

    fn names(&self, key: &[&Term]) -> bool {
        !key.is_empty()
            && (key.iter().all(|stem| self.stems.contains(stem))
                || self.stems.contains(&rouge::stem(key.iter().join(""))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_may_not_reverse_a_field_nor_fill_in_a_null() {
        let sources =
            crate::sources::indexed(&[r#"{"TakeOut": true, "RoofTerrace": false, "WiFi": null}"#]);
        for (statement, expected) in [
            ("It offers takeout, but has no roof terrace.", [None, None]),
            ("It has a roof terrace.", [Some(1), None]),
            ("There is no take-out.", [Some(0), None]),
            ("Guests get free Wi-Fi.", [None, Some(2)]),
            ("WiFi is not mentioned.", [None, None]),
        ] {
            let found = opposed(statement, &sources);
            assert_eq!([found.reversed, found.filled_in], expected, "{statement}");
        }
    }
}
