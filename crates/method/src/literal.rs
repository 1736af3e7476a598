//! Pairs of answers that their numbers and names decide. The entailment model splits "1,250" from
//! "1250", and joins "Anna Verlin" with "Anna Verlan".

use itertools::Itertools;

use crate::terms::{self, Term, is_number, only_in};
use crate::traits::Pair;

/// Gives `None` where the words do not tell.
pub fn are_same(&Pair { question, premise, hypothesis }: &Pair<'_>) -> Option<bool> {
    let texts = [premise, hypothesis];
    let [a, b] = texts.map(terms::of);
    if a == b {
        return (!a.is_empty() && symbols(premise) == symbols(hypothesis)).then_some(true);
    }
    let (only_a, only_b) = (only_in(&a, &b), only_in(&b, &a));
    if only_a.is_empty() || only_b.is_empty() {
        return None;
    }
    // A fraction may equal a decimal.
    let is_plain_number = |term: &Term| is_number(term) && !term.contains('/');
    let differ_in_numbers = only_a.iter().chain(&only_b).all(is_plain_number);
    let is_shortened =
        |(x, y): (&Term, &Term)| x.starts_with(y.as_str()) || y.starts_with(x.as_str());
    let swap_part_of_a_name = texts.into_iter().all(is_name)
        && a.len() == b.len()
        && only_a.len() < a.len()
        && !only_a.iter().zip(&only_b).all(is_shortened);
    let asked = terms::of(question);
    let pick_other_options = asked.iter().any(|term| term == "or")
        && [only_a, only_b].iter().map(|only| terms::content(only)).all(|only| !only.is_empty())
        && terms::content(&[a, b].concat()).iter().all(|term| asked.contains(term));
    (differ_in_numbers || swap_part_of_a_name || pick_other_options).then_some(false)
}

pub fn is_name(text: &str) -> bool {
    text.split_whitespace().all(|word| word.starts_with(char::is_uppercase))
}

/// Terms leave these out, though "$5" is not "€5", and "A-" is not "A".
fn symbols(text: &str) -> Vec<char> {
    let is_silent = |letter: char| ".,:;!?'\"‘’“”()*%&-–".contains(letter);
    let is_symbol = |&(letter, next): &(char, char)| match letter {
        '-' => next.is_whitespace(),
        _ => !(letter.is_alphanumeric() || letter.is_whitespace() || is_silent(letter)),
    };
    text.chars().chain([' ']).tuple_windows().filter(is_symbol).map(|(letter, _)| letter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_names_and_options_decide_only_the_clear_pairs() {
        let question = "Which is taller, the tower or the mast?";
        for (premise, hypothesis, expected) in [
            ("4,800", "4800.", Some(true)),
            ("Twelve", "12", Some(true)),
            ("the Nile", "Nile", Some(true)),
            ("4,800 m", "48.00 m", Some(false)),
            ("-3", "3", Some(false)),
            ("Karin Holm", "Karin Holt", Some(false)),
            ("The mast is taller", "the tower", Some(false)),
            ("The mast is taller", "the mast", None),
            ("K. Holm", "Karin Holm", None),
            ("Mark Twain", "Samuel Clemens", None),
            ("100 km", "62 miles", None),
            ("1/2", "0.5", None),
            ("$5", "€5", None),
            ("B-", "B", None),
            ("May 1950", "1950", None),
        ] {
            let found = are_same(&Pair { question, premise, hypothesis });
            assert_eq!(found, expected, "{premise} and {hypothesis}");
        }
    }
}
