//! Whether an answer is right. Pure functions.

pub mod meaning;
mod porter;
mod remark;
pub mod rouge;
mod wording;

use std::fmt;

use cleanse_base::settings::PAPER_PROMPT;
use itertools::Itertools;

pub use remark::Remark;

pub const PAPER_THRESHOLD: f64 = 0.7;
/// What "right" means for a checked reply.
pub const MARKED_SPANS: &str = "marked spans";

/// How an answer matches its references. Each figure is that of the reference best for it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Match {
    pub rouge_l: f64,
    pub token_f1: f64,
    pub is_exact: bool,
    /// The answer holds a whole reference.
    pub contains: bool,
    /// The verdict by meaning needs a model, so it is known only where a log has it.
    pub by_meaning: Option<bool>,
}

#[derive(Debug, Clone, Copy)]
pub enum Rule {
    /// The ROUGE-L F1 must exceed this.
    Rouge(f64),
    Exact,
    Contains,
    Meaning,
}

/// A rule, and the user's own verdicts, which win over it.
pub struct Grader {
    pub rule: Rule,
    pub labels: Vec<Remark<bool>>,
    /// The user chose no rule, so it is meaning wherever that can and should serve.
    pub is_default: bool,
    /// The logs are of replies that people marked, so no rule is needed.
    pub are_marked: bool,
}

impl Grader {
    pub fn by(rule: Rule) -> Self {
        Self { rule, labels: Vec::new(), is_default: false, are_marked: false }
    }

    /// The paper grades by ROUGE-L, and so does its prompt unless the user chooses otherwise.
    pub fn under_prompt(mut self, prompt: &str) -> Self {
        if prompt == PAPER_PROMPT {
            self.fall_back();
        }
        self
    }

    /// Takes the paper's rule, unless the user chose one.
    pub fn fall_back(&mut self) {
        if self.is_default {
            self.rule = Rule::Rouge(PAPER_THRESHOLD);
        }
    }
}

impl Match {
    /// Gives `None` without references.
    pub fn of(answer: &str, references: &[String], first_only: bool) -> Option<Self> {
        let (stems, words) = (rouge::words(answer), squad_words(answer));
        let with = |reference: &String| {
            let theirs = squad_words(reference);
            // A reference such as "A" or "?" has no words left, and would match any such answer.
            let is_exact = if theirs.is_empty() {
                answer.eq_ignore_ascii_case(reference)
            } else {
                words == theirs
            };
            Self {
                rouge_l: rouge::f1(&stems, &rouge::words(reference)),
                token_f1: if is_exact { 1.0 } else { token_f1(&words, &theirs) },
                contains: is_exact
                    || !theirs.is_empty() && words.windows(theirs.len()).contains(&&theirs[..]),
                is_exact,
                by_meaning: None,
            }
        };
        counted(references, first_only).iter().map(with).reduce(|a, b| Self {
            rouge_l: a.rouge_l.max(b.rouge_l),
            token_f1: a.token_f1.max(b.token_f1),
            is_exact: a.is_exact || b.is_exact,
            contains: a.contains || b.contains,
            by_meaning: None,
        })
    }
}

/// The paper's prompt grades against the first reference only.
pub fn counted(references: &[String], first_only: bool) -> &[String] {
    if first_only { references.get(..1).unwrap_or_default() } else { references }
}

impl Rule {
    pub fn accepts(self, found: Match) -> bool {
        match self {
            Self::Rouge(threshold) => found.rouge_l > threshold,
            Self::Exact => found.is_exact,
            Self::Contains => found.contains,
            Self::Meaning => found.by_meaning == Some(true),
        }
    }

    pub fn can_grade(self, found: Match) -> bool {
        !matches!(self, Self::Meaning) || found.by_meaning.is_some()
    }
}

impl fmt::Display for Grader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.labels.is_empty() {
            f.write_str("supplied labels, or else ")?;
        }
        match self.rule {
            _ if self.are_marked => f.write_str(MARKED_SPANS),
            Rule::Rouge(threshold) => write!(f, "ROUGE-L > {threshold}"),
            Rule::Exact => f.write_str("exact match"),
            Rule::Meaning => f.write_str("meaning"),
            Rule::Contains => f.write_str("containing a reference"),
        }
    }
}

/// SQuAD's normalisation gives lower case, with no ASCII punctuation and no articles. Unlike it,
/// this keeps a number's sign, point and fraction bar, and the signs of "C++" and "C#".
fn squad_words(text: &str) -> Vec<String> {
    let padded = [' '].into_iter().chain(text.chars()).chain([' ']);
    let kept = |(before, letter, after): (char, char, char)| match letter {
        '.' if before.is_ascii_digit() && after.is_ascii_digit() => "point".to_owned(),
        '/' if before.is_ascii_digit() && after.is_ascii_digit() => "over".to_owned(),
        '-' | '−' if " ($".contains(before) && after.is_ascii_digit() => "minus".to_owned(),
        '#' if before.is_alphabetic() => "sharp".to_owned(),
        '+' if after == '+' => "plus".to_owned(),
        _ if letter.is_ascii_punctuation() => String::new(),
        _ => letter.to_string(),
    };
    let mut words = rouge::split(&padded.tuple_windows().map(kept).join(""));
    words.retain(|word| !["a", "an", "the"].contains(&word.as_str()));
    words
}

fn token_f1(ours: &[String], theirs: &[String]) -> f64 {
    let counts = theirs.iter().counts();
    let shared =
        |(word, count): (&String, usize)| counts.get(word).map_or(0, |&other| count.min(other));
    let shared: usize = ours.iter().counts().into_iter().map(shared).sum();
    2.0 * shared as f64 / (ours.len() + theirs.len()).max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(answer: &str, references: &[&str], first_only: bool) -> Match {
        let references = references.iter().map(|&text| text.to_owned()).collect_vec();
        Match::of(answer, &references, first_only).unwrap()
    }

    #[test]
    fn a_wordy_right_answer_fails_rouge_and_passes_contains() {
        // ROUGE-L: 2 of 5 and 2 of 2 words. Token F1 drops "the": 2 of 4 and 2 of 2.
        let found = matched("It is the Eiffel Tower.", &["Eiffel Tower"], false);
        assert_eq!((found.rouge_l, found.token_f1), (4.0 / 7.0, 2.0 / 3.0));
        assert_eq!((found.is_exact, found.contains, found.by_meaning), (false, true, None));
        assert!(!Rule::Rouge(0.7).accepts(found) && Rule::Contains.accepts(found));
        assert!(!matched("Parisian", &["Paris"], false).contains);
    }

    #[test]
    fn exact_and_contains_tell_numbers_apart() {
        for (answer, reference) in
            [("175", "1.75"), ("12", "-12"), ("5/8", "5.8"), ("about 0.5 m", "5"), ("F", "F#")]
        {
            let found = matched(answer, &[reference], false);
            assert!(!found.is_exact && !found.contains, "{answer}");
        }
        for (answer, reference) in [("1,250.", "1250"), ("B-52", "B52"), ("$5.5", "5.5")] {
            assert!(matched(answer, &[reference], false).is_exact, "{answer}");
        }
    }

    #[test]
    fn the_best_reference_counts_unless_only_the_first_does() {
        assert!(matched("the U.S.", &["America", "US"], false).is_exact);
        assert_eq!(matched("US", &["America", "US"], true).rouge_l, 0.0);
    }

    #[test]
    fn a_reference_that_is_only_an_article_matches_only_itself() {
        assert!(matched("a", &["A"], false).is_exact);
        assert!(!matched("", &["A"], false).contains && !matched("The", &["A"], false).is_exact);
    }
}
