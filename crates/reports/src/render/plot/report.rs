//! A report's plots.

use std::ops::Range;

use anyhow::Result;
use cleanse_method::score::{Direction, Score};
use cleanse_method::stats::reliability::Reliability;
use itertools::Itertools;
use plotters::prelude::*;

use super::{Area, Axis, INK, RIGHT, SIZE, WRONG, above_legend, chart, panels, svg};
use crate::analysis::{Curves, Histogram, Report, Summary};

/// The paper's baselines have these colours, in the order of its table.
const BASELINES: [RGBColor; 4] =
    [RGBColor(86, 180, 233), RGBColor(0, 158, 115), RGBColor(230, 159, 0), RGBColor(204, 121, 167)];

/// What one line or one histogram shows.
#[derive(Clone, Copy)]
pub enum Series {
    Score(Score),
    Probability,
}

type Lines = Vec<(Series, Vec<[f64; 2]>)>;

impl Series {
    pub fn title(self) -> &'static str {
        match self {
            Self::Score(score) => score.title(),
            Self::Probability => "Probability",
        }
    }

    /// Names the value as it is plotted, turned so that higher is more confident.
    fn axis(self) -> String {
        let Self::Score(score) = self else { return self.title().to_owned() };
        match score.direction() {
            Direction::High => score.title().to_owned(),
            Direction::Low => format!("−{}", score.title()),
            Direction::LowLogarithm => format!("−ln {score}"),
        }
    }

    fn stroke(self) -> ShapeStyle {
        let Self::Score(score) = self else { return RIGHT.stroke_width(3) };
        let baseline = BASELINES.get(score as usize).map(|colour| colour.stroke_width(2));
        baseline.unwrap_or(INK.stroke_width(3))
    }
}

pub fn roc(curves: &[(Series, Curves)]) -> Result<String> {
    let lines = curves.iter().map(|(series, curves)| (*series, curves.roc.clone())).collect();
    let x = ("Share of wrong answers accepted", 0.0..1.0);
    let y = ("Share of right answers accepted", 0.0..1.0);
    svg(SIZE, |area| draw_lines(area, [x, y], &lines))
}

pub fn coverage(curves: &[(Series, Curves)]) -> Result<String> {
    let lines = curves.iter().map(|(series, curves)| (*series, curves.coverage.clone())).collect();
    let axes = [("Share answered, most confident first", 0.0..1.0), ("Accuracy", span(&lines))];
    svg(SIZE, |area| draw_lines(area, axes, &lines))
}

pub fn sweep(summary: &Summary) -> Result<String> {
    svg(SIZE, |area| draw_sweep(area, summary))
}

/// The paper's figure: the sweep of each run, two to a row.
pub fn sweeps(report: &Report) -> Result<String> {
    let titles = report.runs.iter().map(|(run, _)| run.label.as_str()).collect_vec();
    panels(&titles, |index, panel| draw_sweep(panel, &report.runs[index].1))
}

pub fn histogram(series: Series, histogram: &Histogram) -> Result<String> {
    let Histogram { range, right, wrong } = histogram;
    let tallest = right.iter().chain(wrong).copied().fold(0.0, f64::max);
    let y = ("Share of those answers", 0.0..tallest * 1.05);
    let width = (range.end - range.start) / right.len() as f64;
    svg((SIZE.0, 260), |area| {
        let area = above_legend(
            area,
            &[("wrong".to_owned(), WRONG.into()), ("right".to_owned(), RIGHT.into())],
        )?;
        let mut chart = chart(&area, (&series.axis(), range.clone()), y)?;
        for (shares, colour, offset) in [(wrong, WRONG, 0.06), (right, RIGHT, 0.5)] {
            let filled = shares.iter().enumerate().filter(|(_, share)| **share > 0.0);
            chart.draw_series(filled.map(|(bin, &share)| {
                let left = range.start + (bin as f64 + offset) * width;
                Rectangle::new([(left, 0.0), (left + 0.44 * width, share)], colour.filled())
            }))?;
        }
        Ok(())
    })
}

/// On the diagonal, an answer that is called 80% likely is right 80% of the time.
pub fn reliability(found: &Reliability) -> Result<String> {
    let points = found.bins.iter().map(|bin| (bin.probability, bin.accuracy));
    svg(SIZE, |area| {
        let mut chart = chart(area, ("Probability", 0.0..1.0), ("Share that is right", 0.0..1.0))?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (1.0, 1.0)], BLACK.mix(0.4)))?;
        chart.draw_series(LineSeries::new(points, RIGHT.filled().stroke_width(2)).point_size(4))?;
        Ok(())
    })
}

fn draw_sweep(area: &Area<'_>, summary: &Summary) -> Result<()> {
    let line = |score: Score| {
        let points =
            summary.sweep.iter().filter_map(|point| Some([point.threshold, point.auroc[&score]?]));
        (Series::Score(score), points.collect())
    };
    let lines = Score::PAPER.map(line).into();
    let axes = [("ROUGE-L above which an answer is right", 0.1..0.9), ("AUROC", span(&lines))];
    draw_lines(area, axes, &lines)
}

fn span(lines: &Lines) -> Range<f64> {
    let heights = lines.iter().flat_map(|(_, points)| points).map(|&[_, y]| y);
    let (low, high) = heights.minmax().into_option().unwrap_or((0.0, 1.0));
    (low - 0.02).max(0.0)..(high + 0.02).min(1.0)
}

fn draw_lines(area: &Area<'_>, [x, y]: [Axis<'_>; 2], lines: &Lines) -> Result<()> {
    let area = above_legend(
        area,
        &lines
            .iter()
            .map(|(series, _)| (series.title().to_owned(), series.stroke().color))
            .collect_vec(),
    )?;
    let mut chart = chart(&area, x, y)?;
    for (series, points) in lines {
        chart.draw_series(LineSeries::new(points.iter().map(|&[x, y]| (x, y)), series.stroke()))?;
    }
    Ok(())
}
