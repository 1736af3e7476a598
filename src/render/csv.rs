//! Figures and questions as CSV, with fractions at full precision and an empty cell for null.

use anyhow::Result;
use itertools::Itertools;

use super::{Document, Format};
use crate::analysis::checks::CheckReport;
use crate::analysis::study::{Change, Comparison, Divergence, File, Shortlist, Study};
use crate::analysis::{Metrics, Report, Run};
use crate::method::score::Score;
use crate::method::stats::bootstrap::Estimate;
use crate::safe_text::in_cell as text;

type NamedCells = Vec<(String, String)>;

pub struct Csv;

impl Format for Csv {
    fn render(&self, document: &Document<'_>) -> Result<String> {
        match document {
            Document::Figures(figures) => report(figures),
            Document::Checks(report) => checks(report),
            Document::Comparison(comparison) => study(comparison),
            Document::Shortlist(list) | Document::Brief(list) => shortlist(list),
            Document::Questions { runs, .. } => questions(runs),
            Document::Fitting(_) | Document::Picked(_) => Err(document.has_no_form("csv")),
        }
    }
}

/// Each run and score has a row.
fn report(report: &Report) -> Result<String> {
    let mut rows = Vec::new();
    for (run, summary) in &report.runs {
        let names = &run.header.names;
        let scores = summary.scores.iter().map(|(score, found)| (score.to_string(), found));
        let probability = summary.probability.iter().map(|p| ("probability".into(), &p.detection));
        for (score, found) in scores.chain(probability) {
            let mut row = named([
                ("run", text(&run.label)),
                ("model", text(&names.model)),
                ("nli", text(&names.nli)),
                ("data", text(&names.data)),
                ("prompt", text(&names.prompt)),
                ("seed", run.header.identity.conditions.sampling.seed.to_string()),
                ("grader", text(&report.grader)),
                ("questions", summary.questions.to_string()),
                ("graded", summary.graded.to_string()),
                ("accuracy", cell(summary.accuracy)),
                ("rouge_l", cell(summary.rouge_l)),
                ("exact_match", cell(summary.exact_match)),
                ("token_f1", cell(summary.token_f1)),
                ("cluster_gap", cell(summary.cluster_gap)),
                ("score", text(&score)),
                ("left_out", found.left_out.to_string()),
            ]);
            row.extend(estimates("", found.metrics.all()));
            row.extend(estimates(
                "_minus_cleanse",
                found.minus_cleanse.as_ref().map_or([None; 3], Metrics::all),
            ));
            rows.push(row);
        }
    }
    write(rows.into_iter())
}

/// Each run has a row for its sentences, and one for its replies.
fn checks(report: &CheckReport) -> Result<String> {
    write(report.runs.iter().flat_map(|(run, summary)| {
        [("sentences", &summary.sentences), ("replies", &summary.replies)].map(|(unit, found)| {
            let counts = named([
                ("run", text(&run.label)),
                ("unit", unit.to_owned()),
                ("count", found.count.to_string()),
                ("wrong", found.wrong.to_string()),
                ("without_probability", found.without_probability.to_string()),
                (
                    "calibration_error",
                    cell(found.reliability.as_ref().map(|own| own.calibration_error)),
                ),
            ]);
            let figures = [
                estimate("auroc", found.auroc),
                estimate("average_precision", found.average_precision),
                estimate("balanced_accuracy", found.balanced_accuracy),
                estimate("f1", found.f1),
            ];
            [counts, figures.concat()].concat()
        })
    }))
}

/// Each run has a row, the reference first.
fn study(study: &Study) -> Result<String> {
    let layers = |c: &Comparison| c.drift.as_ref()?.cosine_by_layer.clone();
    let depth = study.others().filter_map(layers).map(|cosines| cosines.len()).max();
    let row = |c: &Comparison| {
        let drift = c.drift.as_ref();
        let mut row = named([
            ("run", text(&c.label)),
            ("model", text(&c.model)),
            ("conclusion", if c.run == 0 { text(&study.conclusion.text) } else { String::new() }),
            ("grader", text(&study.report.grader)),
            ("paired", c.paired.to_string()),
            ("bits_per_weight", cell(c.cost.bits_per_weight)),
            ("file_bytes", cell(c.cost.file_bytes)),
            ("peak_memory_bytes", cell(c.cost.peak_memory_bytes)),
            ("seconds_per_question", cell(c.cost.seconds_per_question)),
            ("turned_wrong", c.turned_wrong.to_string()),
            ("turned_right", c.turned_right.to_string()),
            ("mcnemar_p", c.mcnemar_p.to_string()),
            ("min_score", study.criteria.min_score.to_string()),
            ("threshold", cell(study.threshold)),
        ]);
        row.extend(changed("accuracy", c.accuracy));
        row.extend(changed("undetected_errors", c.undetected_errors));
        row.extend(changed("mean_clusters", c.mean_clusters));
        row.extend(changed("coverage_at_threshold", c.coverage_at_threshold));
        row.extend(changed("error_at_threshold", c.error_at_threshold));
        for (score, found) in &c.scores {
            row.extend(changed(&format!("{score}_auroc"), found.auroc));
            row.extend(changed(&format!("{score}_prr"), found.prr));
            row.push((format!("{score}_spearman"), cell(found.spearman)));
        }
        row.extend(named([
            ("drift_reason", text(c.drift_reason.unwrap_or_default())),
            ("logprob_change", cell(drift.and_then(|drift| drift.logprob_change))),
            (
                "absolute_logprob_change",
                cell(drift.and_then(|drift| drift.absolute_logprob_change)),
            ),
        ]));
        let cosines = layers(c).unwrap_or_default();
        row.extend(
            (0..depth.unwrap_or(0))
                .map(|i| (format!("cosine_layer_{}", i + 1), cell(cosines.get(i)))),
        );
        let trust = c.probability.as_ref();
        row.extend(named([
            ("calibration_error", cell(trust.map(|own| own.calibration_error))),
            ("accepted", cell(trust.map(|own| own.accepted))),
            ("error_among_accepted", cell(trust.and_then(|own| own.error_among_accepted))),
        ]));
        let is_taken = study.shortlist.recommendation.index == Some(c.run);
        [row, for_choosing(&study.shortlist, is_taken, c.tokens_per_second, c.divergence)].concat()
    };
    write(study.all().map(row))
}

fn shortlist(list: &Shortlist) -> Result<String> {
    write(list.files.iter().enumerate().map(|(at, own): (usize, &File)| {
        let names = [
            ("run", text(&own.label)),
            ("model", text(&own.model)),
            ("file_bytes", cell(own.file_bytes)),
        ];
        let is_taken = list.recommendation.index == Some(at);
        [named(names), for_choosing(list, is_taken, own.tokens_per_second, own.divergence)].concat()
    }))
}

fn for_choosing(
    list: &Shortlist,
    is_taken: bool,
    speed: Option<f64>,
    found: Option<Divergence>,
) -> NamedCells {
    let figure = |name, of: fn(Divergence) -> (f64, Option<[f64; 2]>)| {
        let ends = |(value, interval): (f64, Option<[f64; 2]>)| Estimate {
            value,
            low: interval.map(|own| own[0]),
            high: interval.map(|own| own[1]),
        };
        estimate(name, found.map(of).map(ends))
    };
    let reason = if is_taken { text(&list.recommendation.reason) } else { String::new() };
    [
        named([("recommendation", reason), ("tokens_per_second", cell(speed))]),
        figure("kl_mean", |own| (own.kl_mean, own.kl_mean_interval)),
        figure("kl_p99", |own| (own.kl_p99, own.kl_p99_interval)),
        figure("same_top", |own| (own.same_top, own.same_top_interval)),
        figure("perplexity_ratio", |own| (own.perplexity_ratio, own.perplexity_ratio_interval)),
    ]
    .concat()
}

/// With its `correct` column edited, this is a file for `--labels`.
fn questions(runs: &[Run]) -> Result<String> {
    let added = runs.iter().flat_map(|run| &run.added).unique().collect_vec();
    write(runs.iter().flat_map(|run| {
        run.least_certain_first().into_iter().map(|case| {
            let mut row = named([
                ("run", text(&run.label)),
                ("id", text(&case.id)),
                ("question", text(&case.question)),
                ("answer", text(case.answer.as_deref().unwrap_or_default())),
                ("references", text(&case.references.join(" | "))),
                ("correct", cell(case.correct)),
                ("rouge_l", cell(case.rouge_l)),
                ("verdict", cell(case.verdict)),
                ("clusters", case.clusters.len().to_string()),
                ("error", text(case.error.as_deref().unwrap_or_default())),
            ]);
            row.extend(
                Score::ALL.map(|score| (score.to_string(), cell(score.value(&case.scores)))),
            );
            row.extend(named([("probability", cell(case.probability))]));
            row.extend(
                added.iter().map(|score| (score.to_string(), cell(score.value(&case.scores)))),
            );
            row
        })
    }))
}

fn estimates(suffix: &str, estimates: [Option<Estimate>; 3]) -> NamedCells {
    let each = ["auroc", "pcc", "prr"].into_iter().zip(estimates);
    each.flat_map(|(metric, found)| estimate(&format!("{metric}{suffix}"), found)).collect()
}

fn changed(name: &str, change: Change) -> NamedCells {
    let difference = estimate(&format!("{name}_difference"), change.difference);
    [named([(name, cell(change.value))]), difference].concat()
}

fn estimate(name: &str, estimate: Option<Estimate>) -> NamedCells {
    let parts = estimate.map_or([None; 3], |e| [Some(e.value), e.low, e.high]);
    let each = ["", "_low", "_high"].iter().zip(parts);
    each.map(|(end, x)| (format!("{name}{end}"), cell(x))).collect()
}

fn named<const N: usize>(cells: [(&str, String); N]) -> NamedCells {
    cells.map(|(name, cell)| (name.to_owned(), cell)).into()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn write(rows: impl Iterator<Item = NamedCells>) -> Result<String> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for (index, row) in rows.enumerate() {
        if index == 0 {
            writer.write_record(row.iter().map(|(name, _)| text(name)))?;
        }
        writer.write_record(row.iter().map(|(_, cell)| cell))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().to_owned())
}
