//! A comparison's plots. A model has one colour in all of them.

use anyhow::Result;
use cleanse_base::safe_text::harmless;
use itertools::Itertools;
use plotters::prelude::*;

use super::{Area, INK, RIGHT, SIZE, WRONG, chart, legend, panels, svg};
use crate::analysis::study::{Comparison, Metric, Study};

const MODELS: [RGBColor; 6] = [
    RIGHT,
    RGBColor(0, 158, 115),
    RGBColor(230, 159, 0),
    WRONG,
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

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
        let mut chart = chart(area, (&x, -0.02..1.02), (&y, -0.02..1.02))?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (1.0, 1.0)], BLACK.mix(0.3)))?;
        let grades =
            [("wrong", Some(false), WRONG), ("right", Some(true), RIGHT), ("ungraded", None, INK)];
        for (label, grade, colour) in grades {
            let pairs = study.pairs(comparison).filter(|(_, after)| after.correct == grade);
            let points = pairs
                .filter_map(|(a, b)| a.scores.built_in.cleanse().zip(b.scores.built_in.cleanse()));
            // Points that fall together are drawn once, which bounds the page's size.
            let points = points.unique_by(|(x, y)| [x, y].map(|v| (v * 70.0) as u8)).collect_vec();
            if !points.is_empty() {
                let dots =
                    points.into_iter().map(|at| Circle::new(at, 3, colour.mix(0.5).filled()));
                let key = move |(x, y)| Circle::new((x + 8, y), 4, colour.filled());
                chart.draw_series(dots)?.label(label).legend(key);
            }
        }
        legend(&mut chart, SeriesLabelPosition::UpperLeft)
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
    let mut chart = chart(area, ("File size (GB)", x.clone()), ("Percent", y))?;
    let floor = study.noise_floor.as_ref().map(|floor| floor.run);
    if let Some(at) = marks.iter().position(|mark| Some(mark.comparison.run) == floor) {
        let ([low, high], grey) = (marks.remove(at).bar, BLACK.mix(0.1).filled());
        let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 16, y + 5)], grey);
        let band = Rectangle::new([(x.start, low), (x.end, high)], grey);
        chart.draw_series([band])?.label("noise floor").legend(key);
    }
    for Mark { comparison, x: at, y, bar } in marks {
        let colour = colour(comparison);
        let line = match comparison.run {
            0 => LineSeries::new([(x.start, y), (x.end, y)], colour.mix(0.5)),
            _ => LineSeries::new([(at, bar[0]), (at, bar[1])], colour.stroke_width(2)),
        };
        chart.draw_series(line)?;
        let key = move |(x, y)| Circle::new((x + 8, y), 4, colour.filled());
        let dot = Circle::new((at, y), 5, colour.filled());
        chart.draw_series([dot])?.label(harmless(&comparison.label)).legend(key);
    }
    // One legend serves the panels. Large files are seldom the inaccurate ones.
    if metric == Metric::Accuracy {
        legend(&mut chart, SeriesLabelPosition::LowerRight)?;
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
    let heights = lowest - 0.5 * room..1.0 + 0.04 * room;
    let mut chart = chart(area, ("Layer", 0.0..layers as f64), (&name, heights))?;
    for (comparison, cosines) in drifts(study) {
        let stroke = colour(comparison).stroke_width(2);
        let line = LineSeries::new((1..).map(f64::from).zip(cosines.iter().copied()), stroke);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke);
        chart.draw_series(line)?.label(harmless(&comparison.label)).legend(key);
    }
    legend(&mut chart, SeriesLabelPosition::LowerLeft)
}

fn colour(comparison: &Comparison) -> RGBColor {
    comparison.run.checked_sub(1).map_or(INK, |index| MODELS[index % MODELS.len()])
}
