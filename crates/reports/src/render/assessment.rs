//! One assessment in plain words.

use std::cmp::Reverse;

use cleanse_method::assessment::{Assessment, Basis, Cluster, Status, Timings, Verdict};
use cleanse_method::evidence::{Answer, Finish};
use cleanse_method::score::Score;
use console::{Term, style};
use itertools::Itertools;

use super::terminal::{columns, harmless, wrapped};

pub fn summary(assessment: &Assessment) -> String {
    let answer = match assessment.answer() {
        Some(answer) => style(harmless(answer.text())).bold(),
        None => style("(no answer)".to_owned()).dim(),
    };
    let mut lines = if assessment.abstained() {
        vec![format!("{}\n\nbest guess: {answer}", style("not sure").yellow().bold())]
    } else {
        vec![format!("{answer}\n")]
    };
    lines.push(agreement(assessment));
    lines.extend(rivals(assessment));
    if let (Status::Ok, Some(score)) = (assessment.status(), assessment.scores().cleanse()) {
        let caveat = style("(measures agreement, not truth)").dim();
        lines.push(format!("Cleanse score {score:.2} {caveat}"));
    }
    if let Some(found) = assessment.probability() {
        let caveat = caveat(assessment).map(|caveat| style(caveat).dim().to_string());
        let amount = style(rounded(found)).bold();
        lines.push(format!("{amount} likely to be right{}", caveat.unwrap_or_default()));
    }
    let doubt = style("the passage may not answer this").yellow().bold();
    lines.extend(assessment.may_be_unanswerable().then(|| doubt.to_string()));
    lines.join("\n")
}

pub(super) fn caveat(assessment: &Assessment) -> Option<&'static str> {
    (assessment.probability_basis() == Some(Basis::General)).then_some(" (approximate)")
}

/// Rounds to five points, which is about as well as a calibration knows it.
pub(super) fn rounded(probability: f64) -> String {
    match (probability * 20.0).round() * 5.0 {
        ..5.0 => "under 5%".to_owned(),
        100.0.. => "over 95%".to_owned(),
        percent => format!("about {percent}%"),
    }
}

fn agreement(assessment: &Assessment) -> String {
    let Some(verdict) = assessment.verdict() else {
        let reason = match assessment.status() {
            Status::TooFewSamples => "fewer than two samples say anything",
            Status::NoSimilarity => "no two samples have similar vectors",
            Status::Refused => "the model declines to answer",
            Status::Ok | Status::Failed => "the question failed",
        };
        return format!("{}: {reason}", style("no verdict").yellow().bold());
    };
    let word = match verdict {
        Verdict::Consistent => style(verdict).green(),
        Verdict::Mixed => style(verdict).yellow(),
        Verdict::Inconsistent => style(verdict).red(),
    };
    let (agreeing, all) = (assessment.agreeing(), assessment.samples().len());
    let verb = if agreeing == 1 { "agrees" } else { "agree" };
    format!("{}: {agreeing} of {all} {verb} with this answer", word.bold())
}

fn rivals(assessment: &Assessment) -> Vec<String> {
    let line = |(number, cluster): (usize, &Cluster)| {
        let (count, text) =
            (cluster.size(), said(assessment, number).unwrap_or(cluster.text().to_owned()));
        let start = format!("  {count} {} ", if count == 1 { "says" } else { "say " });
        wrapped(&format!("{start}{}", harmless(&text)), &Term::stdout(), start.len())
    };
    assessment.rivals().sorted_by_key(|(_, cluster)| Reverse(cluster.size())).map(line).collect()
}

/// "Guaraní (3) / Guarande (1)", for a cluster whose samples differ in their words.
pub(crate) fn said(assessment: &Assessment, cluster: usize) -> Option<String> {
    let wordings = assessment.wordings(cluster);
    (wordings.len() > 1)
        .then(|| wordings.iter().map(|(text, count)| format!("{text} ({count})")).join(" / "))
}

/// What `--explain` adds.
pub fn explanation(assessment: &Assessment) -> String {
    let heading = |text: &str| format!("\n{}", style(text).bold());
    let number = |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{value:.3}"));
    let row = |name: &str, value, note: &str| vec![name.to_owned(), number(value), note.to_owned()];

    let sample = |(index, sample): (usize, &Answer)| {
        let logprob: f32 = sample.logprobs().iter().sum();
        let cut = match sample.finish() {
            Finish::Length => " (cut off)",
            Finish::Unneeded => " (stopped early)",
            Finish::Stop | Finish::Newline => "",
        };
        let (cluster, logprob, text) = match sample.cluster() {
            Some(cluster) => (cluster.to_string(), format!("{logprob:.2}"), sample.text()),
            None => ("-".to_owned(), "-".to_owned(), "(empty)"),
        };
        vec![(index + 1).to_string(), cluster, logprob, format!("{text}{cut}")]
    };
    let header = ["sample", "cluster", "log-prob", "text"].map(String::from).to_vec();
    let samples = [header].into_iter().chain(assessment.samples().iter().enumerate().map(sample));

    let (scores, similarity) = (assessment.scores(), assessment.similarity());
    let sums = [
        row("intra-cluster", similarity.map(|s| s.intra()), "sum of cosines within clusters"),
        row("inter-cluster", similarity.map(|s| s.inter()), "sum of cosines between clusters"),
        row("Cleanse", scores.cleanse(), "intra / (intra + inter)"),
    ];
    let score = |score: &Score| {
        let side = if score.high_is_confident() { "higher" } else { "lower" };
        row(score.title(), score.value(scores), &format!("{side} is more confident"))
    };
    let baselines = Score::PAPER.iter().rev().filter(|&&s| s != Score::Cleanse).map(score);
    let further = Score::FURTHER.iter().filter(|s| s.value(scores).is_some()).map(score);
    let Timings { prefill_ms, decode_ms, nli_ms, .. } = assessment.timings;
    let devices = format!("Computed on {}", assessment.devices.iter().join(""));
    [
        heading("Samples"),
        columns(samples, |column| column < 3),
        heading("Similarity"),
        columns(sums, |column| column == 1),
        heading("Baselines"),
        columns(baselines, |column| column == 1),
        heading("Further scores"),
        columns(further, |column| column == 1),
        format!("\nPrompt {prefill_ms} ms, answers {decode_ms} ms, judging {nli_ms} ms"),
        wrapped(&harmless(&devices), &Term::stdout(), 2),
    ]
    .join("\n")
}
