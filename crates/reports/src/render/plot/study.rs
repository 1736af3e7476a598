//! A comparison's plots. A model has one colour in all of them.

use anyhow::Result;
use cleanse_base::safe_text::harmless;
use itertools::Itertools;
use plotters::prelude::*;

use super::{Area, INK, RIGHT, SIZE, WRONG, above_legend, chart, panels, svg};
use crate::analysis::study::{Comparison, Metric, Study};

const MODELS: [RGBColor; 6] = [
    RIGHT,
    RGBColor(0, 158, 115),
    RGBColor(230, 159, 0),
    WRONG,
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

/// Scores that fall in one of so many steps share a dot, which also bounds the page's size.
const CELLS: f64 = 70.0;
const LARGEST_DOT: f64 = 24.0;

#[derive(Clone, Copy)]
pub enum Panel {
    AgainstSize(Metric),
    Drift,
}

impl Panel {
    /// Lists the panels that have something to show.
    pub fn all_in(study: &Study) -> Vec<Self> {
        let metrics = [Metric::Accuracy, Metric::Undetected, Metric::Auroc].into_iter();
        let metrics = metrics.filter(|&metric| !marks(study, metric).is_empty());
        metrics.map(Self::AgainstSize).chain(drifts(study).next().map(|_| Self::Drift)).collect()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::AgainstSize(Metric::Accuracy) => "Accuracy",
            Self::AgainstSize(Metric::Undetected) => "Undetected errors",
            Self::AgainstSize(metric) => metric.title(),
            Self::Drift => "Drift by layer",
        }
    }

    pub fn alone(self, study: &Study) -> Result<String> {
        svg(SIZE, |area| self.draw(area, study))
    }

    fn draw(self, area: &Area<'_>, study: &Study) -> Result<()> {
        match self {
            Self::AgainstSize(metric) => draw_against_size(area, study, metric),
            Self::Drift => draw_drift(area, study),
        }
    }
}

pub fn figure(study: &Study) -> Result<String> {
    let all = Panel::all_in(study);
    anyhow::ensure!(
        !all.is_empty(),
        "there is nothing to plot: that needs graded questions, and logs that give their models' sizes"
    );
    let titles = all.iter().map(|panel| panel.title()).collect_vec();
    panels(&titles, |index, area| all[index].draw(area, study))
}

/// Each question's Cleanse score in both runs, coloured by the second's grade.
pub fn paired_scores(study: &Study, comparison: &Comparison) -> Result<String> {
    let [x, y] =
        [&study.reference, comparison].map(|c| format!("Cleanse at {}", harmless(&c.label)));
    svg(SIZE, |area| {
        let grades =
            [("wrong", Some(false), WRONG), ("right", Some(true), RIGHT), ("ungraded", None, INK)];
        let grades = grades.iter().filter(|(_, grade, _)| {
            study.pairs(comparison).any(|(_, after)| after.correct == *grade)
        });
        let area = above_legend(
            area,
            &grades
                .clone()
                .map(|&(label, _, colour)| (label.to_owned(), colour.into()))
                .collect_vec(),
        )?;
        let mut chart = chart(&area, (&x, -0.05..1.05), (&y, -0.05..1.05))?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (1.0, 1.0)], BLACK.mix(0.3)))?;
        let mut dots = Vec::new();
        for &(_, grade, colour) in grades {
            let pairs = study.pairs(comparison).filter(|(_, after)| after.correct == grade);
            let points = pairs
                .filter_map(|(a, b)| a.scores.built_in.cleanse().zip(b.scores.built_in.cleanse()));
            let cells = points
                .map(|(x, y)| [x, y].map(|score| (score * CELLS).round() as i16))
                .sorted()
                .dedup_with_count();
            dots.extend(cells.map(|(count, cell)| {
                ((count as f64).sqrt(), cell.map(|at| f64::from(at) / CELLS), colour)
            }));
        }
        dots.sort_by(|a, b| b.0.total_cmp(&a.0));
        let scale = (LARGEST_DOT / dots.first().map_or(1.0, |largest| largest.0)).min(3.0);
        chart.draw_series(dots.iter().map(|&(size, [x, y], colour)| {
            Circle::new((x, y), (size * scale).max(1.0), colour.mix(0.55).filled())
        }))?;
        Ok(())
    })
}

/// The units are gigabytes and percent. The bar is the interval of the change, set on the
/// reference's value.
struct Mark<'a> {
    comparison: &'a Comparison,
    x: f64,
    y: f64,
    bar: [f64; 2],
}

fn marks(study: &Study, metric: Metric) -> Vec<Mark<'_>> {
    let mark = |comparison| {
        let change = metric.change(comparison);
        let (reference, difference) = change.reference.zip(change.difference)?;
        let ends = [difference.low, difference.high].map(|end| end.unwrap_or(difference.value));
        Some(Mark {
            comparison,
            x: comparison.cost.file_bytes? as f64 / 1e9,
            y: 100.0 * change.value?,
            bar: ends.map(|end| 100.0 * (reference + end)),
        })
    };
    study.all().filter_map(mark).collect()
}

fn draw_against_size(area: &Area<'_>, study: &Study, metric: Metric) -> Result<()> {
    let mut marks = marks(study, metric);
    let x = 0.0..1.1 * marks.iter().map(|mark| mark.x).fold(1e-6, f64::max);
    let heights = marks.iter().flat_map(|mark| [mark.y, mark.bar[0], mark.bar[1]]);
    let (low, high) = heights.minmax().into_option().unwrap_or((0.0, 100.0));
    let room = 0.1 * (high - low).max(10.0);
    let y = low - room..high + room;
    let floor = study.noise_floor.as_ref().map(|floor| floor.run);
    let (floor, grey) = (
        marks
            .iter()
            .position(|mark| Some(mark.comparison.run) == floor)
            .map(|at| marks.remove(at).bar),
        BLACK.mix(0.1),
    );
    let entries = marks
        .iter()
        .map(|mark| entry(mark.comparison))
        .chain(floor.map(|_| ("noise floor".to_owned(), grey)));
    let area = above_legend(area, &entries.collect_vec())?;
    let mut chart = chart(&area, ("File size (GB)", x.clone()), ("Percent", y))?;
    chart.draw_series(
        floor.map(|[low, high]| Rectangle::new([(x.start, low), (x.end, high)], grey.filled())),
    )?;
    for Mark { comparison, x: at, y, bar } in marks {
        let colour = colour(comparison);
        let line = match comparison.run {
            0 => LineSeries::new([(x.start, y), (x.end, y)], colour.mix(0.5)),
            _ => LineSeries::new([(at, bar[0]), (at, bar[1])], colour.stroke_width(2)),
        };
        chart.draw_series(line)?;
        chart.draw_series([Circle::new((at, y), 5, colour.filled())])?;
    }
    Ok(())
}

fn drifts(study: &Study) -> impl Iterator<Item = (&Comparison, &Vec<f64>)> {
    study.comparisons.iter().filter_map(|c| Some((c, c.drift.as_ref()?.cosine_by_layer.as_ref()?)))
}

fn draw_drift(area: &Area<'_>, study: &Study) -> Result<()> {
    let layers = drifts(study).map(|(_, cosines)| cosines.len()).fold(2, usize::max);
    let lowest = drifts(study).flat_map(|(_, cosines)| cosines).copied().fold(0.999, f64::min);
    let name = format!("Cosine to {}", harmless(&study.reference.label));
    let room = 1.0 - lowest;
    let heights = lowest - 0.04 * room..1.0 + 0.04 * room;
    let area =
        above_legend(area, &drifts(study).map(|(comparison, _)| entry(comparison)).collect_vec())?;
    let mut chart = chart(&area, ("Layer", 0.0..layers as f64), (&name, heights))?;
    for (comparison, cosines) in drifts(study) {
        chart.draw_series(LineSeries::new(
            (1..).map(f64::from).zip(cosines.iter().copied()),
            colour(comparison).stroke_width(2),
        ))?;
    }
    Ok(())
}

fn entry(comparison: &Comparison) -> (String, RGBAColor) {
    (comparison.label.clone(), colour(comparison).into())
}

fn colour(comparison: &Comparison) -> RGBColor {
    comparison.run.checked_sub(1).map_or(INK, |index| MODELS[index % MODELS.len()])
}
