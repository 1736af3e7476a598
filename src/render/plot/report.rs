//! A report's plots.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;

use super::{Area, Axes, RIGHT, SIZE, WRONG, chart, legend, panels, svg};
use crate::analysis::{Curves, Histogram, Report, Summary};
use crate::method::score::{Direction, Score};
use crate::method::stats::reliability::Reliability;

type Lines = Vec<(Score, Vec<[f64; 2]>)>;

pub fn roc(curves: &[Curves]) -> Result<String> {
    let axes = Axes {
        x: ("Share of wrong answers accepted", 0.0..1.0),
        y: ("Share of right answers accepted", 0.0..1.0),
    };
    let lines = curves.iter().map(|curves| (curves.score, curves.roc.clone())).collect();
    svg(SIZE, |area| draw_lines(area, axes, &lines, SeriesLabelPosition::LowerRight))
}

pub fn coverage(curves: &[Curves]) -> Result<String> {
    let lines = curves.iter().map(|curves| (curves.score, curves.coverage.clone())).collect();
    let axes = Axes {
        x: ("Share answered, most confident first", 0.0..1.0),
        y: ("Accuracy", span(&lines)),
    };
    svg(SIZE, |area| draw_lines(area, axes, &lines, SeriesLabelPosition::LowerLeft))
}

pub fn sweep(summary: &Summary) -> Result<String> {
    svg(SIZE, |area| draw_sweep(area, summary))
}

/// The paper's figure: the sweep of each run, two to a row.
pub fn sweeps(report: &Report) -> Result<String> {
    let titles = report.runs.iter().map(|(run, _)| run.label.as_str()).collect_vec();
    panels(&titles, |index, panel| draw_sweep(panel, &report.runs[index].1))
}

pub fn histogram(score: Score, histogram: &Histogram) -> Result<String> {
    let Histogram { range, right, wrong } = histogram;
    let name = match score.direction() {
        Direction::High => score.title().to_owned(),
        Direction::Low => format!("−{}", score.title()),
        Direction::LowLogarithm => format!("−ln {score}"),
    };
    let tallest = right.iter().chain(wrong).copied().fold(0.0, f64::max);
    let axes =
        Axes { x: (&name, range.clone()), y: ("Share of those answers", 0.0..tallest * 1.05) };
    let width = (range.end - range.start) / right.len() as f64;
    svg((SIZE.0, 260), |area| {
        let mut chart = chart(area, axes)?;
        for (label, shares, colour, offset) in
            [("wrong", wrong, WRONG, 0.06), ("right", right, RIGHT, 0.5)]
        {
            let bars = shares.iter().enumerate().filter(|(_, share)| **share > 0.0).map(
                |(bin, &share)| {
                    let left = range.start + (bin as f64 + offset) * width;
                    Rectangle::new([(left, 0.0), (left + 0.44 * width, share)], colour.filled())
                },
            );
            let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 14, y + 5)], colour.filled());
            chart.draw_series(bars)?.label(label).legend(key);
        }
        legend(&mut chart, SeriesLabelPosition::UpperLeft)
    })
}

/// On the diagonal, an answer that is called 80% likely is right 80% of the time.
pub fn reliability(found: &Reliability) -> Result<String> {
    let axes = Axes { x: ("Probability", 0.0..1.0), y: ("Share that is right", 0.0..1.0) };
    let points = found.bins.iter().map(|bin| (bin.probability, bin.accuracy));
    svg(SIZE, |area| {
        let mut chart = chart(area, axes)?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (1.0, 1.0)], BLACK.mix(0.4)))?;
        chart.draw_series(LineSeries::new(points, RIGHT.filled().stroke_width(2)).point_size(4))?;
        Ok(())
    })
}

fn draw_sweep(area: &Area<'_>, summary: &Summary) -> Result<()> {
    let line = |score: Score| {
        let points =
            summary.sweep.iter().filter_map(|point| Some([point.threshold, point.auroc[&score]?]));
        (score, points.collect())
    };
    let lines = Score::PAPER.map(line).into();
    let axes = Axes {
        x: ("ROUGE-L above which an answer is right", 0.1..0.9),
        y: ("AUROC", span(&lines)),
    };
    draw_lines(area, axes, &lines, SeriesLabelPosition::LowerLeft)
}

/// The heights of the lines, with room under them for the legend.
fn span(lines: &Lines) -> Range<f64> {
    let heights = lines.iter().flat_map(|(_, points)| points).map(|&[_, y]| y);
    let (low, high) = heights.minmax().into_option().unwrap_or((0.0, 1.0));
    (low - 0.7 * (high - low).max(0.05)).max(0.0)..(high + 0.02).min(1.0)
}

fn draw_lines(
    area: &Area<'_>,
    axes: Axes<'_>,
    lines: &Lines,
    corner: SeriesLabelPosition,
) -> Result<()> {
    let mut chart = chart(area, axes)?;
    for (score, points) in lines {
        let stroke = match score {
            Score::Perplexity => RGBColor(86, 180, 233).stroke_width(2),
            Score::LnEntropy => RGBColor(0, 158, 115).stroke_width(2),
            Score::Lexical => RGBColor(230, 159, 0).stroke_width(2),
            Score::Cosine => RGBColor(204, 121, 167).stroke_width(2),
            _ => RGBColor(33, 37, 41).stroke_width(3),
        };
        let line = LineSeries::new(points.iter().map(|&[x, y]| (x, y)), stroke);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke);
        chart.draw_series(line)?.label(score.title()).legend(key);
    }
    legend(&mut chart, corner)
}
