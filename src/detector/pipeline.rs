//! The method's steps after the language model has written. Every command goes through them, and
//! `recluster` enters here with the evidence of a log.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::entailers::Entailer;
use crate::method::assessment::{Assessment, Cluster, Warning};
use crate::method::cluster;
use crate::method::evidence::{Evidence, Measurements};
use crate::method::glance::GlanceFirst;
use crate::method::known_judgements::Remembering;
use crate::method::literal::WordsFirst;
use crate::method::question::Question;
use crate::settings::{Language, Shortcuts, VerdictRules};

/// Groups the answers by meaning, and gives the time that this took.
pub fn group(
    evidence: &mut Evidence,
    question: &Question,
    all_pairs: bool,
    shortcuts: Shortcuts,
    entailer: &mut Entailer,
) -> Result<Duration> {
    let started = Instant::now();
    let mut glancing = GlanceFirst(entailer.model.as_mut());
    let model = if shortcuts.glances { &mut glancing } else { &mut *glancing.0 };
    let mut nli = Remembering { known: &entailer.known, model };
    match shortcuts.compares_words {
        true => cluster::group(evidence, question.text(), all_pairs, &mut WordsFirst(&mut nli))?,
        false => cluster::group(evidence, question.text(), all_pairs, &mut nli)?,
    }
    Ok(started.elapsed())
}

/// Makes the first member of the first of the largest clusters the answer.
pub fn adopt_most_agreed(evidence: Evidence) -> Evidence {
    let Evidence { samples, measurements: Measurements { entailments, all_pairs, .. }, .. } =
        evidence;
    let largest =
        Cluster::all_in(&samples).iter().position_min_by_key(|c| std::cmp::Reverse(c.size()));
    let answer =
        samples.iter().find(|sample| sample.cluster == largest).cloned().unwrap_or_default();
    let mut evidence = Evidence::new(answer, samples);
    evidence.measurements = Measurements { entailments, all_pairs, ..evidence.measurements };
    evidence
}

/// Gives the scores, the verdict and the warnings, but no probability yet.
pub fn assess(
    evidence: &Evidence,
    question: &Question,
    language: Language,
    rules: &VerdictRules,
    entailer: &Entailer,
) -> Assessment {
    let mut assessment = Assessment::of(question, evidence, rules);
    if !entailer.model.is_multilingual() {
        assessment.warn_unless_english(language);
    }
    if let Some(reason) = &entailer.fallback {
        assessment.warn(Warning::new("nli_on_cpu", reason));
    }
    assessment
}
