//! Porter's stemmer (1980) with NLTK's extensions, which is what `rouge-score` uses. The stemmers
//! in other crates are the original or Snowball English, and both differ from it.

/// Stems a lower-case ASCII word.
pub fn stem(mut word: String) -> String {
    if let Some(stem) = irregular(&word) {
        return stem.to_owned();
    }
    drop_plural(&mut word);
    drop_participle(&mut word);
    replace(&mut word, &[("y", "i")], |stem| stem.len() > 1 && ends_in_consonant(stem));
    shorten_double_suffix(&mut word);
    replace(&mut word, DERIVATIONS, |stem| measure(stem) > 0);
    drop_last_suffix(&mut word);
    replace(&mut word, &[("e", "")], |stem| match measure(stem) {
        1 => !ends_in_short_syllable(stem),
        other => other > 1,
    });
    if word.ends_with("ll") && measure(&word) > 1 {
        word.pop();
    }
    word
}

type Rules = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const DOUBLE_SUFFIXES: Rules = &[
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"),
    ("bli", "ble"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"),
    ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"),
    ("ousness", "ous"), ("aliti", "al"), ("iviti", "ive"), ("biliti", "ble"), ("fulli", "ful"),
];

#[rustfmt::skip]
const DERIVATIONS: Rules = &[
    ("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"),
    ("ful", ""), ("ness", ""),
];

#[rustfmt::skip]
const LAST_SUFFIXES: Rules = &[
    ("al", ""), ("ance", ""), ("ence", ""), ("er", ""), ("ic", ""), ("able", ""), ("ible", ""),
    ("ant", ""), ("ement", ""), ("ment", ""), ("ent", ""), ("ou", ""), ("ism", ""), ("ate", ""),
    ("iti", ""), ("ous", ""), ("ive", ""), ("ize", ""),
];

fn irregular(word: &str) -> Option<&str> {
    Some(match word {
        "skies" => "sky",
        "dying" => "die",
        "lying" => "lie",
        "tying" => "tie",
        "innings" | "outings" | "cannings" => &word[..word.len() - 1],
        "sky" | "news" | "howe" | "inning" | "outing" | "canning" => word,
        "proceed" | "exceed" | "succeed" => word,
        _ => return None,
    })
}

fn drop_plural(word: &mut String) {
    let rules: Rules = match word.len() {
        4 if word.ends_with("ies") => &[("s", "")],
        _ => &[("sses", "ss"), ("ies", "i"), ("ss", "ss"), ("s", "")],
    };
    replace(word, rules, |_| true);
}

fn drop_participle(word: &mut String) {
    if word.ends_with("ied") {
        let rules: Rules = if word.len() == 4 { &[("d", "")] } else { &[("ed", "")] };
        replace(word, rules, |_| true);
    } else if word.ends_with("eed") {
        replace(word, &[("eed", "ee")], |stem| measure(stem) > 0);
    } else if replace(word, &[("ed", ""), ("ing", "")], |stem| consonants(stem).contains(&false)) {
        let doubled = matches!(word.as_bytes(), [.., a, b] if a == b) && ends_in_consonant(word);
        if doubled {
            if !word.ends_with(['l', 's', 'z']) {
                word.pop();
            }
        } else if ["at", "bl", "iz"].iter().any(|end| word.ends_with(end))
            || measure(word) == 1 && ends_in_short_syllable(word)
        {
            word.push('e');
        }
    }
}

fn shorten_double_suffix(word: &mut String) {
    replace(word, &[("alli", "al")], |stem| measure(stem) > 0);
    if word.ends_with("logi") {
        replace(word, &[("ogi", "og")], |stem| measure(stem) > 0);
    } else {
        replace(word, DOUBLE_SUFFIXES, |stem| measure(stem) > 0);
    }
}

fn drop_last_suffix(word: &mut String) {
    let is_ion = word.ends_with("sion") || word.ends_with("tion");
    replace(word, if is_ion { &[("ion", "")] } else { LAST_SUFFIXES }, |stem| measure(stem) > 1);
}

/// Applies the first rule whose suffix matches, if the stem before it is `allowed`.
fn replace(word: &mut String, rules: Rules, allowed: impl Fn(&str) -> bool) -> bool {
    let matched = rules.iter().find_map(|(old, new)| Some((word.strip_suffix(old)?, new)));
    let Some((stem, new)) = matched.filter(|(stem, _)| allowed(stem)) else {
        return false;
    };
    *word = format!("{stem}{new}");
    true
}

/// Whether each letter is a consonant. After a consonant, `y` is a vowel.
fn consonants(word: &str) -> Vec<bool> {
    let mut previous = false;
    let next = |letter: u8| {
        previous = if letter == b'y' { !previous } else { !b"aeiou".contains(&letter) };
        previous
    };
    word.bytes().map(next).collect()
}

/// Porter's m: how often a consonant follows a vowel.
fn measure(word: &str) -> usize {
    consonants(word).windows(2).filter(|pair| pair == &[false, true]).count()
}

fn ends_in_consonant(word: &str) -> bool {
    consonants(word).last() == Some(&true)
}

fn ends_in_short_syllable(word: &str) -> bool {
    match consonants(word)[..] {
        [false, true] => true,
        [.., true, false, true] => !word.ends_with(['w', 'x', 'y']),
        _ => false,
    }
}
