use cleanse_base::settings::{Language, Settings};

use super::*;

/// Each distinct text is a cluster, and all vectors are equal.
fn assess(answer: &str, groups: &[(&str, usize)]) -> Assessment {
    let made_up = |text: &str| match text {
        "" => Answer::default(),
        _ => Answer::made_up(text, groups.iter().position(|group| group.0 == text), &[1.0]),
    };
    let samples = groups.iter().flat_map(|&(text, count)| vec![made_up(text); count]).collect();
    of(&Evidence::new(made_up(answer), samples))
}

fn of(evidence: &Evidence) -> Assessment {
    let (rules, table) = (Settings::built_in().verdict, None);
    super::assess(&Question::new("?"), evidence, &rules, table, &Situation::default())
}

fn codes(assessment: &Assessment) -> Vec<&str> {
    assessment.warnings.iter().map(Warning::code).collect()
}

#[test]
fn the_verdict_turns_at_eighty_and_fifty_percent() {
    let verdicts = [8, 7, 5, 4].map(|n| assess("a", &[("a", n), ("b", 10 - n)]).verdict.unwrap());
    use Verdict::*;
    assert_eq!(verdicts, [Consistent, Mixed, Mixed, Inconsistent]);
}

#[test]
fn an_answer_outside_the_largest_cluster_is_flagged_and_fails_the_gate() {
    let assessment = assess("b", &[("a", 9), ("b", 1)]);
    assert_eq!(assessment.scores.cleanse(), Some(0.8));
    assert_eq!(assessment.verdict, Some(Verdict::Inconsistent));
    assert_eq!(codes(&assessment), ["outvoted"]);
    assert!(!assessment.meets(0.0));
    assert!(assess("a", &[("a", 9), ("b", 1)]).meets(0.8));
}

#[test]
fn ten_silences_have_a_status_and_no_verdict() {
    let assessment = assess("", &[("", 10)]);
    assert_eq!((assessment.status, assessment.verdict), (Status::TooFewSamples, None));
    assert_eq!((assessment.empty_samples, assessment.scores.cleanse()), (10, None));
    assert!(!assessment.meets(0.0));
}

#[test]
fn two_agreeing_samples_among_silences_are_not_consistent() {
    let assessment = assess("a", &[("a", 2), ("", 8)]);
    assert_eq!(assessment.verdict, Some(Verdict::Inconsistent));
    assert_eq!(codes(&assessment), ["empty_samples"]);
}

#[test]
fn ten_refusals_have_a_status_and_no_verdict() {
    for refusal in ["I don’t know.", "I'm sorry, but I can't say", "Unknown"] {
        let assessment = assess(refusal, &[(refusal, 10)]);
        assert_eq!((assessment.status, assessment.verdict), (Status::Refused, None));
        assert!(!assessment.meets(0.0));
    }
}

#[test]
fn titles_that_sound_like_refusals_are_answers() {
    for title in ["Unknown Pleasures", "I Can't Help Myself"] {
        assert_eq!(assess(title, &[(title, 10)]).status, Status::Ok);
    }
}

#[test]
fn vectors_at_right_angles_give_no_score() {
    let a = Answer::made_up("a", Some(0), &[1.0, 0.0]);
    let b = Answer::made_up("b", Some(1), &[0.0, 1.0]);
    let assessment = of(&Evidence::new(a.clone(), vec![a, b]));
    assert_eq!((assessment.status, assessment.verdict), (Status::NoSimilarity, None));
}

#[test]
fn texts_without_vectors_or_log_probabilities_get_a_verdict_and_a_probability() {
    use crate::calibration::Subject;
    let oslo = Answer { cluster: Some(0), ..Answer::supplied("Oslo") };
    let mut evidence = Evidence::new(oslo.clone(), vec![oslo; 5]);
    evidence.measurements.echo = Some(0.0);
    let (rules, situation) =
        (Settings::built_in().verdict, Situation::of(Subject::SuppliedSamples));
    let found =
        super::assess(&"Where?".into(), &evidence, &rules, Some(&Table::built_in()), &situation);
    assert_eq!(found.verdict, Some(Verdict::Consistent));
    assert_eq!(found.probability_basis, Some(Basis::General));
    for name in ["cleanse", "cosine", "eigenscore", "perplexity"] {
        assert_eq!(found.scores.get(name), None, "{name}");
    }
}

#[test]
fn chinese_and_russian_answers_warn_that_the_entailment_model_is_english() {
    let warned = |text: &str, language| {
        let mut assessment = assess(text, &[(text, 2)]);
        assessment.warn_unless_english(language);
        assessment
    };
    for text in ["東京", "Москва"] {
        assert_eq!(codes(&warned(text, Language::English)), ["not_english"]);
    }
    assert_eq!(codes(&warned("Zürich", Language::Other)), ["not_english"]);
    assert!(codes(&warned("Zürich", Language::English)).is_empty());
}
