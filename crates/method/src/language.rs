//! Whether a question is in English.

use cleanse_base::settings::{Language, Settings};
use itertools::Itertools;
use whatlang::Lang;

use crate::grade::rouge;
use crate::question::{Question, Turn};
use crate::terms::is_among;

/// Nearly every English question has one of these, and other languages have none of them.
const ENGLISH_WORDS: &str = "what who whom whose which where when why how did does";
/// A data set is judged by this many of its questions, evenly spread.
const EXAMINED: usize = 400;

/// Detects the language, unless the settings name it.
pub fn under(settings: &Settings, question: &Question) -> Language {
    match settings.languages.questions {
        Language::Auto => of_question(question),
        chosen => chosen,
    }
}

/// A reply is told by its opening. One English word in it proves little.
pub fn of_reply(settings: &Settings, reply: &str) -> Language {
    let opening: String = reply.chars().take(1000).collect();
    let words = rouge::split(&opening).len();
    match settings.languages.questions {
        Language::Auto if is_mostly_non_latin(&opening) => Language::Other,
        Language::Auto if words >= 4 && both_detectors_agree(&opening, words) => Language::Other,
        Language::Auto => Language::English,
        chosen => chosen,
    }
}

/// English sentences need the multilingual model too if most of their sources are not English.
pub fn of_check(settings: &Settings, reply: &str, sources: &[String]) -> Language {
    let is_other = |text: &str| of_reply(settings, text) == Language::Other;
    let examined = sources.iter().step_by(sources.len().div_ceil(16).max(1));
    let lead: f64 =
        examined.map(|text| text.len() as f64 * if is_other(text) { 1.0 } else { -1.0 }).sum();
    if lead > 0.0 { Language::Other } else { of_reply(settings, reply) }
}

/// A follow-up such as "Warum?" is too short to tell, so the user's earlier turns count too.
pub fn of_question(question: &Question) -> Language {
    let earlier = question.history.iter().filter(|turn| matches!(turn, Turn::User(_)));
    let text = earlier.map(Turn::text).chain([question.text()]).join(" ");
    if is_foreign(&text) { Language::Other } else { Language::English }
}

/// One entailment model serves a whole run. The multilingual one knows English too, so it is
/// taken once a fifth of the questions need it.
pub fn of_questions<'a>(questions: impl ExactSizeIterator<Item = &'a Question>) -> Language {
    let stride = questions.len().div_ceil(EXAMINED).max(1);
    let languages = questions.step_by(stride).map(of_question).collect_vec();
    let others = languages.iter().filter(|&&language| language == Language::Other).count();
    if 5 * others > languages.len() { Language::Other } else { Language::English }
}

fn is_foreign(text: &str) -> bool {
    let words = rouge::split(text);
    let has_english_word = words.iter().any(|word| is_among(ENGLISH_WORDS, word));
    is_mostly_non_latin(text)
        || !has_english_word
            && (non_latin_letters(text) >= 2 || both_detectors_agree(text, words.len()))
}

/// On a few words, each detector alone takes some English for another language, and a mistake
/// would cost a download and the probability.
fn both_detectors_agree(text: &str, words: usize) -> bool {
    let Some(best) = whatlang::detect_lang(text).filter(|&best| best != Lang::Eng) else {
        return false;
    };
    let against_english = whatlang::Detector::with_allowlist(vec![best, Lang::Eng]).detect(text);
    let is_clear = words >= 5 || against_english.is_some_and(|found| found.confidence() >= 0.6);
    is_clear && whichlang::detect_language(text) != whichlang::Lang::Eng
}

/// A lone symbol such as π is not yet another language.
pub fn is_mostly_non_latin(text: &str) -> bool {
    let foreign = non_latin_letters(text);
    foreign >= 2 && 2 * foreign >= text.chars().filter(|letter| letter.is_alphabetic()).count()
}

fn non_latin_letters(text: &str) -> usize {
    let is_latin = |letter: &char| matches!(letter, 'A'..='\u{2FF}' | '\u{1E00}'..='\u{1EFF}');
    text.chars().filter(|letter| letter.is_alphabetic() && !is_latin(letter)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_questions_are_told_apart_and_foreign_names_leave_english_as_it_is() {
        let english = [
            "Who wrote La Bohème?",
            "What does 東京 mean?",
            "Define entropy",
            "Largest planet?",
            "Name the value of π",
            "2+2?",
        ];
        let others = [
            "¿Cuál es la capital de Perú?",
            "Wer schrieb Faust?",
            "Qui a peint la Joconde ?",
            "Кто основал The Who в Лондоне?",
            "Leonardo da Vinci 是谁？",
        ];
        for (texts, expected) in [(&english[..], Language::English), (&others, Language::Other)] {
            for &text in texts {
                assert_eq!(of_question(&text.into()), expected, "{text}");
            }
        }
        let earlier = [Turn::User("Wer schrieb Faust?".into()), Turn::Assistant("Goethe".into())];
        assert_eq!(of_question(&Question::new("Wann?").with_history(earlier)), Language::Other);
    }

    #[test]
    fn one_foreign_question_in_ten_leaves_a_data_set_english_and_three_do_not() {
        let languages = [1, 3].map(|count| {
            let text = |index| if index < count { "Кто это?" } else { "Who is it?" };
            of_questions((0..10).map(text).map(Question::new).collect_vec().iter())
        });
        assert_eq!(languages, [Language::English, Language::Other]);
    }
}
