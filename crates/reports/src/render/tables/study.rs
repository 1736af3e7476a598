//! The tables of a comparison. Each has a row for the reference, each model and the noise floor.

use cleanse_method::score::{AnyScore, Score};
use cleanse_method::stats::bootstrap::RESAMPLES;
use itertools::Itertools;

use super::{
    Best, MISSING, Section, decimals, labelled, percent, provenance, shortlist, signed, size,
    with_interval, with_provenance,
};
use crate::analysis::study::{Change, Comparison, Finding, Material, Metric, Study};

pub fn study(study: &Study) -> Vec<Section> {
    let list = &study.shortlist;
    let mut sections = vec![shortlist::files(list), undetected(study), accuracy(study)];
    for material in [Material::Text, Material::Answers] {
        let rows = study.comparisons.iter().filter_map(|c| {
            let mut measured = [c.divergence, c.answer_divergence].into_iter().flatten();
            Some((&c.label, measured.find(|found| found.on == material)?))
        });
        sections.extend(shortlist::divergence(list, rows.collect()));
    }
    sections.extend(probability(study).into_iter().chain(probe(study)).chain([cost(study)]));
    let paper = Score::PAPER.into_iter().rev();
    sections.extend(paper.map(|score| detection(study, &score.into(), &score.to_string())));
    // A table's name becomes a LaTeX label, which cannot hold every name that a user gives.
    let added = study.report.runs[0].0.added.iter().zip(1..);
    sections.extend(added.map(|(score, n)| detection(study, score, &format!("added-{n}"))));
    sections.extend(study.threshold.map(|threshold| transfer(study, threshold)));
    sections.extend([clusters(study), ranks(study), drift(study)]);
    let runs = study.report.runs.iter().map(|(run, _)| run);
    with_provenance(sections, &provenance(runs, &study.report.grader))
}

fn undetected(study: &Study) -> Section {
    let criteria = study.criteria;
    let finding = |comparison: &Comparison| match comparison.finding {
        _ if comparison.run == 0 => "reference",
        Finding::NoWorse => "no worse",
        Finding::Worse => "worse",
        Finding::CannotTell { .. } => "cannot tell",
        Finding::Undefined => MISSING,
    };
    let judged = match criteria.metric {
        Metric::Undetected => "Finding".to_owned(),
        other => format!("In {}", other.title()),
    };
    let cells = |c: &Comparison| {
        let [value, change] = shares(c, c.undetected_errors);
        vec![value, change, finding(c).to_owned()]
    };
    let title =
        format!("Undetected errors (%): wrong, yet passing --min-score {}", criteria.min_score);
    let columns = ["Undetected", "Change", &judged];
    let mut section = table("undetected", &title, columns, study.all(), cells);
    section.numeric.end -= 1;
    let Comparison { label, passages, paired, .. } = &study.reference;
    section.notes.push(study.conclusion.text.clone());
    section.notes.push(format!(
        "Changes are from {label}, on {paired} graded questions. In brackets, paired 95% intervals \
         from {RESAMPLES} resamples of the {passages} passages."
    ));
    section.notes.push(match study.noise_floor {
        Some(_) => format!("The noise floor is {label} again with another seed."),
        None => format!("There is no noise floor; a log of {label} with another --seed gives one."),
    });
    section.marking_among(models(study), Best::Lowest, [1])
}

fn accuracy(study: &Study) -> Section {
    let cells = |c: &Comparison| {
        let p =
            if c.mcnemar_p < 0.001 { "<0.001".to_owned() } else { format!("{:.3}", c.mcnemar_p) };
        let turns = [c.turned_wrong.to_string(), c.turned_right.to_string(), p];
        [shares(c, c.accuracy).to_vec(), turns.map(|cell| unless_reference(c, cell)).to_vec()]
            .concat()
    };
    let title = format!("Accuracy (%), graded by {}", study.report.grader);
    let columns = ["Right", "Change", "To wrong", "To right", "McNemar p"];
    let runs = &study.report.runs;
    let mut section = table("accuracy", &title, columns, study.all(), cells);
    for (index, (run, summary)) in runs.iter().enumerate() {
        for note in &summary.notes {
            // What holds for every run is said once.
            if !runs.iter().all(|(_, other)| other.notes.contains(note)) {
                section.notes.push(format!("{}: {note}", run.label));
            } else if index == 0 {
                section.notes.push(note.clone());
            }
        }
    }
    section.marking_among(models(study), Best::Highest, [1])
}

fn probability(study: &Study) -> Option<Section> {
    let cells = |c: &Comparison| {
        let shares = c.probability.as_ref().map_or([None; 3], |trust| {
            [Some(trust.calibration_error), Some(trust.accepted), trust.error_among_accepted]
        });
        let refitted = c.calibration.as_ref().and_then(|refit| refit.calibration_error);
        shares.into_iter().chain([refitted]).map(percent).collect()
    };
    let columns = ["Off by", "Accepted", "Of them wrong", "Refitted, off by"];
    let note = format!(
        "Off by is the calibration error of the probability that `ask` gives with this file, and an \
         answer is accepted at --min-probability {}. The last column is cross-validated, for the \
         calibration that `compare` fits to a file with 50 graded answers. On a few hundred \
         questions, chance alone makes an error of about 5 points.",
        study.criteria.min_probability
    );
    let is_known = study.all().any(|c| c.probability.is_some() || c.calibration.is_some());
    let section = table("probability", "The probability (%)", columns, study.all(), cells);
    is_known.then(|| section.noting([note]))
}

fn probe(study: &Study) -> Option<Section> {
    let cells = |c: &Comparison| {
        let finding =
            if c.run == 0 { "reference" } else { c.probe.of_a_probe().unwrap_or(MISSING) };
        let [value, change] = shares(c, c.scores[&Score::Probe.into()].auroc);
        vec![value, change, finding.to_owned()]
    };
    let note = format!(
        "The calibration's probe reads each file's vectors unchanged. It holds if its AUROC surely \
         falls by no more than {} points.",
        percent(Some(study.criteria.margin))
    );
    let mut section =
        table("probe", "The probe (%)", ["AUROC", "Change", "Finding"], study.all(), cells);
    section.numeric.end -= 1;
    study.reference.scores[&Score::Probe.into()].auroc.value.map(|_| section.noting([note]))
}

fn cost(study: &Study) -> Section {
    let cells = |Comparison { cost, .. }: &Comparison| {
        let [bits, seconds] = [cost.bits_per_weight, cost.seconds_per_question].map(decimals::<2>);
        vec![bits, size(cost.file_bytes), size(cost.peak_memory_bytes), seconds]
    };
    let columns = ["Bits a weight", "File", "Peak memory", "Seconds a question"];
    let note = "The memory includes the entailment model, and the seconds do not.";
    table("cost", "Cost", columns, study.all(), cells).noting([note])
}

fn detection(study: &Study, score: &AnyScore, suffix: &str) -> Section {
    let cells = |c: &Comparison| {
        [c.scores[score].auroc, c.scores[score].prr].map(|x| shares(c, x)).concat()
    };
    let title = format!("Finding wrong answers (%): {}", score.title());
    let columns = ["AUROC", "Change", "PRR", "Change"];
    let mut section = table("detection", &title, columns, study.all(), cells);
    section.name += &format!("-{suffix}");
    section.marking_among(models(study), Best::Highest, [1, 3])
}

fn transfer(study: &Study, threshold: f64) -> Section {
    let cells = |c: &Comparison| {
        [c.coverage_at_threshold, c.error_at_threshold].map(|x| shares(c, x)).concat()
    };
    let title =
        format!("{}'s threshold of {threshold:.3}, used unchanged (%)", study.reference.label);
    let columns = ["Coverage", "Change", "Error", "Change"];
    let note = "Coverage is the share of answers that pass, and error the share of those that is \
                wrong. The threshold best parts the reference's right and wrong answers, which \
                flatters the reference a little.";
    table("threshold", &title, columns, study.all(), cells).noting([note])
}

fn clusters(study: &Study) -> Section {
    let change = |x: Option<f64>| {
        x.map_or(MISSING.to_owned(), |x| format!("{:+.2}", (100.0 * x).round() / 100.0 + 0.0))
    };
    let cells = |c: &Comparison| {
        let Change { value, difference, .. } = c.mean_clusters;
        vec![decimals::<2>(value), unless_reference(c, with_interval(difference, change))]
    };
    table("clusters", "Clusters a question", ["Mean", "Change"], study.all(), cells)
}

fn ranks(study: &Study) -> Section {
    let cells = |c: &Comparison| {
        Score::PAPER.map(|score| decimals::<2>(c.scores[&score.into()].spearman)).into()
    };
    let title = format!("Rank correlation with {}'s scores", study.reference.label);
    table("ranks", &title, Score::PAPER.map(Score::title), study.others(), cells)
}

fn drift(study: &Study) -> Section {
    let scored = study.report.runs[0].0.header.identity.conditions.layer as usize;
    let cells = |c: &Comparison| {
        let (drift, cosines) = (c.drift.as_ref(), c.cosines());
        let cosines = [cosines.first(), cosines.get(scored.wrapping_sub(1)), cosines.last()];
        let changes = drift.map_or([None; 2], |d| [d.logprob_change, d.absolute_logprob_change]);
        let cosines = cosines.map(|cosine| decimals::<4>(cosine.copied()));
        cosines.into_iter().chain(changes.map(decimals::<3>)).collect()
    };
    let replayed = study.comparisons.iter().filter_map(|c| Some(c.drift.as_ref()?.questions)).max();
    let method = replayed.map(|count| {
        format!(
            "On {count} of {}'s answers, replayed: the mean cosine to its vector at three layers, \
             and the mean change in a token's log-probability. Nothing is sampled, so the noise \
             floor is no drift at all.",
            study.reference.label
        )
    });
    let reasons = study.comparisons.iter().filter_map(|c| Some((c.drift_reason?, &c.label)));
    let reasons = reasons.into_group_map().into_iter().sorted();
    let reasons =
        reasons.map(|(reason, labels)| format!("{}: {reason}.", labels.iter().join(", ")));
    let columns = ["Layer 1", &format!("Layer {scored}"), "Last layer", "Log-prob.", "Absolute"];
    table("drift", "Drift", columns, study.comparisons.iter(), cells).noting(method).noting(reasons)
}

/// Counts the rows that compete for the best value. The noise floor, which is last, does not.
fn models(study: &Study) -> usize {
    1 + study.comparisons.len()
}

fn table<'a, const N: usize>(
    kind: &'static str,
    title: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = &'a Comparison>,
    cells: impl Fn(&Comparison) -> Vec<String>,
) -> Section {
    let rows = rows.map(|row| labelled(&row.label, cells(row)));
    Section::new(kind, title, ["Model"].into_iter().chain(columns), rows)
}

/// A share and its change, in percent.
fn shares(comparison: &Comparison, change: Change) -> [String; 2] {
    [percent(change.value), unless_reference(comparison, with_interval(change.difference, signed))]
}

fn unless_reference(comparison: &Comparison, cell: String) -> String {
    if comparison.run == 0 { String::new() } else { cell }
}
