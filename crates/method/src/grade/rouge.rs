//! ROUGE-L F1 (Lin, 2004) with the stemming of the `rouge-score` package.

use unicode_normalization::UnicodeNormalization;

use super::porter;

/// A text as ROUGE compares it.
pub fn words(text: &str) -> Vec<String> {
    split(text).into_iter().map(stem).collect()
}

/// Takes the [`words`] of two texts.
pub fn f1(ours: &[String], theirs: &[String]) -> f64 {
    // Row by row, the longest common subsequence with each prefix of `theirs`.
    let mut longest = vec![0_u32; theirs.len() + 1];
    for word in ours {
        let mut diagonal = 0;
        for (j, other) in theirs.iter().enumerate() {
            let above = longest[j + 1];
            longest[j + 1] = if word == other { diagonal + 1 } else { above.max(longest[j]) };
            diagonal = above;
        }
    }
    2.0 * f64::from(longest[theirs.len()]) / (ours.len() + theirs.len()).max(1) as f64
}

pub fn stem(word: String) -> String {
    if word.len() > 3 && word.is_ascii() { porter::stem(word) } else { word }
}

/// Lower-case runs of letters and digits. `rouge-score` keeps only ASCII ones, so that two equal
/// Russian or Chinese answers would score 0; here every script counts, and in those written
/// without spaces each character is a word.
pub fn split(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    for letter in text.to_lowercase().nfc() {
        match letter {
            _ if !letter.is_alphanumeric() => spaced.push(' '),
            _ if is_unspaced(letter) => spaced.extend([' ', letter, ' ']),
            _ => spaced.push(letter),
        }
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Thai and Lao, kana, and Han.
pub fn is_unspaced(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0x0E00..=0x0EFF | 0x3040..=0x30FF | 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x2_0000..=0x3_FFFF
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use cleanse_base::reference_files;

    fn rouge_l(a: &str, b: &str) -> f64 {
        f1(&words(a), &words(b))
    }

    #[test]
    fn matches_the_rouge_score_package() {
        for case in reference_files::golden("rouge-l.jsonl") {
            let text = |key: &str| case[key].as_str().unwrap();
            let found = rouge_l(text("reference"), text("answer"));
            assert!((found - case["f1"].as_f64().unwrap()).abs() < 1e-6, "{case}: {found}");
        }
    }

    #[test]
    fn equal_texts_score_one_in_any_script() {
        assert_eq!(rouge_l("Москва", "москва"), 1.0);
        assert_eq!(rouge_l("東京", "東京"), 1.0);
        assert_eq!(rouge_l("Zu\u{308}rich", "Zürich"), 1.0);
        assert_eq!(rouge_l("東京", "北京"), 0.5);
    }
}
