//! The tables of a comparison. Each has a row for the reference, each model and the noise floor.

use bytesize::ByteSize;
use itertools::Itertools;

use super::shortlist;
use super::{
    Best, MISSING, Section, hundredths, percent, provenance, signed, texts, with_interval,
};
use crate::analysis::study::{Change, Comparison, Finding, Material, Metric, Study};
use crate::method::score::{AnyScore, Score};
use crate::method::stats::bootstrap::RESAMPLES;

pub fn study(study: &Study) -> Vec<Section> {
    let list = &study.shortlist;
    let mut sections = vec![shortlist::files(list), undetected(study), accuracy(study)];
    for material in [Material::Text, Material::Answers] {
        let rows = study.comparisons.iter().filter_map(|c| {
            let found = [c.divergence, c.answer_divergence]
                .into_iter()
                .flatten()
                .find(|own| own.on == material);
            Some((&c.label, found?))
        });
        sections.extend(shortlist::divergence(list, rows.collect()));
    }
    sections.extend(probability(study).into_iter().chain([cost(study)]));
    let paper = Score::PAPER.into_iter().rev();
    sections.extend(paper.map(|score| detection(study, &score.into(), &score.to_string())));
    // A table's name becomes a LaTeX label, which cannot hold every name that a user gives.
    let added = study.report.runs[0].0.added.iter().zip(1..);
    sections.extend(added.map(|(score, n)| detection(study, score, &format!("added-{n}"))));
    sections.extend(study.threshold.map(|threshold| transfer(study, threshold)));
    sections.extend([clusters(study), ranks(study), drift(study)]);
    let runs = study.report.runs.iter().map(|(run, _)| run);
    let provenance = provenance(runs, &study.report.grader);
    sections.iter_mut().for_each(|section| section.provenance.clone_from(&provenance));
    sections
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
    let mut section =
        table("undetected", title, ["Undetected", "Change", &judged], study.all(), cells)
            .marking_among(models(study), Best::Lowest, [1]);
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
    section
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
    // What holds for every run is said once.
    let notes = runs.iter().enumerate().flat_map(|(index, (run, summary))| {
        summary.notes.iter().filter_map(move |note| {
            match runs.iter().all(|(_, other)| other.notes.contains(note)) {
                true => (index == 0).then(|| note.clone()),
                false => Some(format!("{}: {note}", run.label)),
            }
        })
    });
    Section { notes: notes.collect(), ..table("accuracy", title, columns, study.all(), cells) }
        .marking_among(models(study), Best::Highest, [1])
}

fn probability(study: &Study) -> Option<Section> {
    let cells = |Comparison { probability: own, calibration, .. }: &Comparison| {
        let own = own.as_ref().map_or([None; 3], |own| {
            [Some(own.calibration_error), Some(own.accepted), own.error_among_accepted]
        });
        let refitted = calibration.as_ref().and_then(|own| own.calibration_error);
        own.into_iter().chain([refitted]).map(percent).collect()
    };
    let columns = ["Off by", "Accepted", "Of them wrong", "Refitted, off by"];
    let note = format!(
        "Off by is the calibration error of the probability that `ask` gives with this file, and an \
         answer is accepted at --min-probability {}. The last column is cross-validated, for the \
         calibration that `compare` fits to a file with 50 graded answers. On a few hundred \
         questions, chance alone makes an error of about 5 points.",
        study.criteria.min_probability
    );
    study.all().any(|own| own.probability.is_some() || own.calibration.is_some()).then(|| Section {
        notes: vec![note],
        ..table("probability", "The probability (%)".to_owned(), columns, study.all(), cells)
    })
}

fn cost(study: &Study) -> Section {
    let bytes = |bytes: Option<u64>| {
        bytes.map_or(MISSING.to_owned(), |bytes| format!("{:.2}", ByteSize(bytes).display().si()))
    };
    let cells = |Comparison { cost, .. }: &Comparison| {
        let (file, memory) = (bytes(cost.file_bytes), bytes(cost.peak_memory_bytes));
        vec![hundredths(cost.bits_per_weight), file, memory, hundredths(cost.seconds_per_question)]
    };
    let columns = ["Bits a weight", "File", "Peak memory", "Seconds a question"];
    Section {
        notes: texts(["The memory includes the entailment model, and the seconds do not."]),
        ..table("cost", "Cost".to_owned(), columns, study.all(), cells)
    }
}

fn detection(study: &Study, score: &AnyScore, suffix: &str) -> Section {
    let cells = |c: &Comparison| {
        [c.scores[score].auroc, c.scores[score].prr].map(|x| shares(c, x)).concat()
    };
    let title = format!("Finding wrong answers (%): {}", score.title());
    let section =
        table("detection", title, ["AUROC", "Change", "PRR", "Change"], study.all(), cells);
    Section { name: format!("{}-{suffix}", section.name), ..section }.marking_among(
        models(study),
        Best::Highest,
        [1, 3],
    )
}

fn transfer(study: &Study, threshold: f64) -> Section {
    let cells = |c: &Comparison| {
        [c.coverage_at_threshold, c.error_at_threshold].map(|x| shares(c, x)).concat()
    };
    let title =
        format!("{}'s threshold of {threshold:.3}, used unchanged (%)", study.reference.label);
    Section {
        notes: texts([
            "Coverage is the share of answers that pass, and error the share of those that is \
             wrong. The threshold best parts the reference's right and wrong answers, which \
             flatters the reference a little.",
        ]),
        ..table("threshold", title, ["Coverage", "Change", "Error", "Change"], study.all(), cells)
    }
}

fn clusters(study: &Study) -> Section {
    let change = |x: Option<f64>| {
        x.map_or(MISSING.to_owned(), |x| format!("{:+.2}", (100.0 * x).round() / 100.0 + 0.0))
    };
    let cells = |c: &Comparison| {
        let Change { value, difference, .. } = c.mean_clusters;
        vec![hundredths(value), unless_reference(c, with_interval(difference, change))]
    };
    table("clusters", "Clusters a question".to_owned(), ["Mean", "Change"], study.all(), cells)
}

fn ranks(study: &Study) -> Section {
    let cells = |c: &Comparison| {
        Score::PAPER.map(|score| hundredths(c.scores[&score.into()].spearman)).into()
    };
    let title = format!("Rank correlation with {}'s scores", study.reference.label);
    table("ranks", title, Score::PAPER.map(Score::title), study.others(), cells)
}

fn drift(study: &Study) -> Section {
    let scored = study.report.runs[0].0.header.identity.conditions.layer as usize;
    let cells = |c: &Comparison| {
        let drift = c.drift.as_ref();
        let cosines = drift.and_then(|drift| drift.cosine_by_layer.as_deref()).unwrap_or_default();
        let cosines = [cosines.first(), cosines.get(scored.wrapping_sub(1)), cosines.last()];
        let changes = drift.map_or([None; 2], |d| [d.logprob_change, d.absolute_logprob_change]);
        let numbers = cosines.map(|x| x.map(|x| format!("{x:.4}"))).into_iter();
        let numbers = numbers.chain(changes.map(|x| x.map(|x| format!("{x:.3}"))));
        numbers.map(|cell| cell.unwrap_or(MISSING.to_owned())).collect()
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
    Section {
        notes: method.into_iter().chain(reasons).collect(),
        ..table("drift", "Drift".to_owned(), columns, study.comparisons.iter(), cells)
    }
}

/// Counts the rows that compete for the best value. The noise floor, which is last, does not.
fn models(study: &Study) -> usize {
    1 + study.comparisons.len()
}

fn table<'a, const N: usize>(
    kind: &'static str,
    title: String,
    columns: [&str; N],
    rows: impl Iterator<Item = &'a Comparison>,
    cells: impl Fn(&Comparison) -> Vec<String>,
) -> Section {
    Section {
        title,
        header: texts(["Model"].into_iter().chain(columns)),
        rows: rows.map(|row| [vec![row.label.clone()], cells(row)].concat()).collect(),
        numeric: 1..1 + N,
        ..Section::of(kind)
    }
}

/// A share and its change, in percent.
fn shares(comparison: &Comparison, change: Change) -> [String; 2] {
    [percent(change.value), unless_reference(comparison, with_interval(change.difference, signed))]
}

fn unless_reference(comparison: &Comparison, cell: String) -> String {
    if comparison.run == 0 { String::new() } else { cell }
}
