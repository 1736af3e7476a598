//! Numbers and names that a sentence has changed: each stands where the source has another.

use itertools::Itertools;

use crate::sources::{self, Sources};
use crate::terms::{Term, is_number};

#[derive(Debug, PartialEq)]
pub struct Change {
    pub said: String,
    pub stated: String,
    pub piece: usize,
    pub is_number: bool,
}

/// A text's stems, and for each number and name among them how it is written.
struct Particulars(Vec<(Term, Option<String>)>);

/// `window` has the closest piece first. Only there does a particular count as changed though the
/// window has it elsewhere, as one plan's price has when it is given for another.
pub fn find(statement: &str, window: &[usize], sources: &Sources) -> Option<Change> {
    let said = Particulars::of(statement);
    let in_piece = |(rank, &piece): (usize, &usize)| {
        let stated = Particulars::of(&sources.pieces[piece].text);
        let among = if rank == 0 { &window[..1] } else { window };
        let unsourced = said.positions().filter(|&at| !sources.holds_in(&said.0[at].0, among));
        let rivals = stated.positions().filter(|&at| !said.holds(&stated.0[at].0)).collect_vec();
        let (at, other) = unsourced
            .cartesian_product(rivals)
            .find(|&(at, other)| said.is_in_place_of(at, &stated, other))?;
        let ((stem, said), (_, stated)) = (said.0[at].clone(), stated.0[other].clone());
        Some(Change { said: said?, stated: stated?, piece, is_number: is_number(&stem) })
    };
    window.iter().enumerate().find_map(in_piece)
}

/// The numbers and then the names of a statement, as stems and as they are written.
pub fn particulars(statement: &str) -> impl Iterator<Item = (Term, String)> {
    let all = Particulars::of(statement).0.into_iter().enumerate();
    // A sentence's first word is capitalised whatever it is.
    let known = all.filter(|(at, (stem, _))| *at > 0 || is_number(stem));
    known.filter_map(|(_, (stem, written))| Some((stem, written?))).unique()
}

impl Particulars {
    fn of(text: &str) -> Self {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
        let names = words.filter(|word| word.starts_with(char::is_uppercase) && *word != "Yes");
        let names =
            names.flat_map(|word| sources::stems(word).into_iter().map(move |stem| (stem, word)));
        let names = names.collect_vec();
        let as_name = |stem: &Term| names.iter().find(|(known, _)| known == stem);
        let written = |stem: &Term| match is_number(stem) {
            // "One" is more often a pronoun, and 0 is the minutes of a full hour.
            true => (stem != "0" && (stem != "1" || text.contains('1'))).then(|| stem.clone()),
            false => as_name(stem).map(|&(_, word)| word.to_owned()),
        };
        Self(sources::stems(text).into_iter().map(|stem| (stem.clone(), written(&stem))).collect())
    }

    fn positions(&self) -> impl Iterator<Item = usize> + Clone {
        self.0.iter().positions(|(_, written)| written.is_some())
    }

    fn holds(&self, stem: &str) -> bool {
        self.0.iter().any(|(known, _)| known == stem)
    }

    /// Both are of one kind, and their neighbours are the same. A number needs one such neighbour.
    fn is_in_place_of(&self, at: usize, other: &Self, other_at: usize) -> bool {
        let (word, rival) = (&self.0[at].0, &other.0[other_at].0);
        let is_shared = |step: &isize| {
            let near =
                |all: &Self, at: usize| Some(all.0.get(at.checked_add_signed(*step)?)?.0.clone());
            near(self, at).is_some_and(|stem| Some(stem) == near(other, other_at))
        };
        let (next, wider) =
            ([-1, 1].iter().any(is_shared), [-2, -1, 1, 2].into_iter().filter(is_shared));
        let is_shortened = word.starts_with(rival) || rival.starts_with(word);
        match (is_number(word), is_number(rival)) {
            (true, true) => next,
            (false, false) => next && wider.count() >= 2 && !is_shortened,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_or_a_name_in_anothers_place_is_a_change_and_another_spelling_is_not() {
        let sources = crate::sources::indexed(&["Karin Holm founded the mill on 3 March 1850. \
             The small room costs $40 a night. The garden suite costs $95 a night."]);
        for (statement, expected) in [
            ("The mill was founded on 3 March 1851.", Some(["1851", "1850"])),
            ("Karin Holm founded the mill on 3 April 1850.", Some(["April", "March"])),
            ("Greta Holm founded the mill.", Some(["Greta", "Karin"])),
            ("The small room costs $95 a night.", Some(["95", "40"])),
            ("The small room costs forty dollars.", None),
            ("The small room costs $40 and the garden suite costs $95.", None),
        ] {
            let found = find(statement, &sources.window(statement, 100), &sources);
            let found = found.map(|change| [change.said, change.stated]);
            assert_eq!(found, expected.map(|both| both.map(String::from)), "{statement}");
        }
    }
}
