//! Figures and questions as CSV, with fractions at full precision and an empty cell for null.

use anyhow::Result;
use cleanse_base::safe_text::in_cell;
use cleanse_method::score::Score;
use cleanse_method::stats::bootstrap::Estimate;
use itertools::Itertools;

use super::Document;
use crate::analysis::checks::CheckReport;
use crate::analysis::study::{Change, Divergence, Shortlist, Study};
use crate::analysis::{Metrics, Report, Run};

pub fn render(document: &Document<'_>) -> Result<String> {
    match document {
        Document::Figures(figures) => report(figures),
        Document::Checks(report) => checks(report),
        Document::Comparison(comparison) => study(comparison),
        Document::Shortlist(list) | Document::Brief(list) => shortlist(list),
        Document::Questions { runs, .. } => questions(runs),
        Document::Fitting(_) | Document::Picked(_) => Err(document.has_no_form("csv")),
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
            let mut row = Row::of(&run.label);
            row.text("model", &names.model);
            row.text("nli", &names.nli);
            row.text("data", &names.data);
            row.text("prompt", &names.prompt);
            row.value("seed", Some(run.header.identity.conditions.sampling.seed));
            row.text("grader", &report.grader);
            row.value("questions", Some(summary.questions));
            row.value("graded", Some(summary.graded));
            row.value("accuracy", summary.accuracy);
            row.value("rouge_l", summary.rouge_l);
            row.value("exact_match", summary.exact_match);
            row.value("token_f1", summary.token_f1);
            row.value("cluster_gap", summary.cluster_gap);
            row.text("score", &score);
            row.value("left_out", Some(found.left_out));
            row.metrics("", Some(&found.metrics));
            row.metrics("_minus_cleanse", found.minus_cleanse.as_ref());
            rows.push(row);
        }
    }
    write(rows)
}

/// Each run has a row for its sentences, and one for its replies.
fn checks(report: &CheckReport) -> Result<String> {
    write(report.runs.iter().flat_map(|(run, summary)| {
        [("sentences", &summary.sentences), ("replies", &summary.replies)].map(|(unit, found)| {
            let mut row = Row::of(&run.label);
            row.value("unit", Some(unit));
            row.value("count", Some(found.count));
            row.value("wrong", Some(found.wrong));
            row.value("without_probability", Some(found.without_probability));
            row.value("calibration_error", found.reliability.as_ref().map(|r| r.calibration_error));
            row.estimate("auroc", found.auroc);
            row.estimate("average_precision", found.average_precision);
            row.estimate("balanced_accuracy", found.balanced_accuracy);
            row.estimate("f1", found.f1);
            row
        })
    }))
}

/// Each run has a row, the reference first.
fn study(study: &Study) -> Result<String> {
    let depth = study.others().map(|c| c.cosines().len()).max().unwrap_or(0);
    write(study.all().map(|c| {
        let (drift, trust) = (c.drift.as_ref(), c.probability.as_ref());
        let mut row = Row::of(&c.label);
        row.text("model", &c.model);
        row.text("conclusion", if c.run == 0 { &study.conclusion.text } else { "" });
        row.text("grader", &study.report.grader);
        row.value("paired", Some(c.paired));
        row.value("bits_per_weight", c.cost.bits_per_weight);
        row.value("file_bytes", c.cost.file_bytes);
        row.value("peak_memory_bytes", c.cost.peak_memory_bytes);
        row.value("seconds_per_question", c.cost.seconds_per_question);
        row.value("turned_wrong", Some(c.turned_wrong));
        row.value("turned_right", Some(c.turned_right));
        row.value("mcnemar_p", Some(c.mcnemar_p));
        row.value("min_score", Some(study.criteria.min_score));
        row.value("threshold", study.threshold);
        row.change("accuracy", c.accuracy);
        row.change("undetected_errors", c.undetected_errors);
        row.change("mean_clusters", c.mean_clusters);
        row.change("coverage_at_threshold", c.coverage_at_threshold);
        row.change("error_at_threshold", c.error_at_threshold);
        for (score, found) in &c.scores {
            row.change(&format!("{score}_auroc"), found.auroc);
            row.change(&format!("{score}_prr"), found.prr);
            row.value(&format!("{score}_spearman"), found.spearman);
        }
        row.text("drift_reason", c.drift_reason.unwrap_or_default());
        row.value("logprob_change", drift.and_then(|drift| drift.logprob_change));
        row.value("absolute_logprob_change", drift.and_then(|drift| drift.absolute_logprob_change));
        for layer in 1..=depth {
            row.value(&format!("cosine_layer_{layer}"), c.cosines().get(layer - 1));
        }
        row.value("calibration_error", trust.map(|trust| trust.calibration_error));
        row.value("accepted", trust.map(|trust| trust.accepted));
        row.value("error_among_accepted", trust.and_then(|trust| trust.error_among_accepted));
        row.recommendation(&study.shortlist, c.run);
        row.value("tokens_per_second", c.tokens_per_second);
        row.divergence(c.divergence);
        row
    }))
}

fn shortlist(list: &Shortlist) -> Result<String> {
    write(list.files.iter().enumerate().map(|(at, file)| {
        let mut row = Row::of(&file.label);
        row.text("model", &file.model);
        row.value("file_bytes", file.file_bytes);
        row.recommendation(list, at);
        row.value("tokens_per_second", file.tokens_per_second);
        row.divergence(file.divergence);
        row
    }))
}

/// With its `correct` column edited, this is a file for `--labels`.
fn questions(runs: &[Run]) -> Result<String> {
    let added = runs.iter().flat_map(|run| &run.added).unique().collect_vec();
    write(runs.iter().flat_map(|run| {
        run.least_certain_first().into_iter().map(|case| {
            let mut row = Row::of(&run.label);
            row.text("id", &case.id);
            row.text("question", &case.question);
            row.text("answer", case.answer.as_deref().unwrap_or_default());
            row.text("references", &case.references.join(" | "));
            row.value("correct", case.correct);
            row.value("rouge_l", case.rouge_l);
            row.value("verdict", case.verdict);
            row.value("clusters", Some(case.clusters.len()));
            row.text("error", case.error.as_deref().unwrap_or_default());
            for score in Score::ALL {
                row.value(&score.to_string(), score.value(&case.scores));
            }
            row.value("probability", case.probability);
            for score in &added {
                row.value(&score.to_string(), score.value(&case.scores));
            }
            row
        })
    }))
}

/// Cells, each with its column's name.
struct Row(Vec<(String, String)>);

impl Row {
    fn of(run: &str) -> Self {
        Self(vec![("run".to_owned(), in_cell(run))])
    }

    fn value(&mut self, name: &str, value: Option<impl ToString>) {
        self.0.push((name.to_owned(), value.map(|value| value.to_string()).unwrap_or_default()));
    }

    fn text(&mut self, name: &str, text: &str) {
        self.value(name, Some(in_cell(text)));
    }

    fn estimate(&mut self, name: &str, estimate: Option<Estimate>) {
        self.value(name, estimate.map(|estimate| estimate.value));
        self.value(&format!("{name}_low"), estimate.and_then(|estimate| estimate.low));
        self.value(&format!("{name}_high"), estimate.and_then(|estimate| estimate.high));
    }

    fn metrics(&mut self, suffix: &str, metrics: Option<&Metrics>) {
        for (at, name) in ["auroc", "pcc", "prr"].iter().enumerate() {
            self.estimate(&format!("{name}{suffix}"), metrics.and_then(|found| found.all()[at]));
        }
    }

    fn change(&mut self, name: &str, change: Change) {
        self.value(name, change.value);
        self.estimate(&format!("{name}_difference"), change.difference);
    }

    fn recommendation(&mut self, list: &Shortlist, file: usize) {
        let is_taken = list.recommendation.index == Some(file);
        self.text("recommendation", if is_taken { &list.recommendation.reason } else { "" });
    }

    fn divergence(&mut self, divergence: Option<Divergence>) {
        for (at, name) in ["kl_mean", "kl_p99", "same_top", "perplexity_ratio"].iter().enumerate() {
            self.estimate(name, divergence.map(|found| found.estimates()[at]));
        }
    }
}

fn write(rows: impl IntoIterator<Item = Row>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, Row(cells)) in rows.into_iter().enumerate() {
        if index == 0 {
            writer.write_record(cells.iter().map(|(name, _)| in_cell(name)))?;
        }
        writer.write_record(cells.iter().map(|(_, cell)| cell))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().to_owned())
}
