//! A report's plots as SVG.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::terminal::harmless;
use crate::analysis::{Curves, Histogram, Report, Summary};
use crate::score::Score;

const SIZE: (u32, u32) = (420, 340);
const FONT: (&str, u32) = ("sans-serif", 15);
// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const RIGHT: RGBColor = RGBColor(0, 114, 178);
const WRONG: RGBColor = RGBColor(213, 94, 0);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Lines = Vec<(Score, Vec<[f64; 2]>)>;

struct Axes<'a> {
    x: (&'a str, Range<f64>),
    y: (&'a str, Range<f64>),
}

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
    let (across, down) = (report.runs.len().min(2), report.runs.len().div_ceil(2));
    svg((SIZE.0 * across as u32, (SIZE.1 + 24) * down as u32), |area| {
        for ((run, summary), panel) in report.runs.iter().zip(area.split_evenly((down, across))) {
            draw_sweep(&panel.titled(&harmless(&run.label), ("sans-serif", 17))?, summary)?;
        }
        Ok(())
    })
}

pub fn histogram(score: Score, histogram: &Histogram) -> Result<String> {
    let Histogram { range, right, wrong } = histogram;
    let name = match score {
        Score::Perplexity => "−ln perplexity",
        Score::LnEntropy => "−LN-entropy",
        other => other.title(),
    };
    let tallest = right.iter().chain(wrong).copied().fold(0.0, f64::max);
    let axes =
        Axes { x: (name, range.clone()), y: ("Share of those answers", 0.0..tallest * 1.05) };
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

fn draw_sweep(area: &Area<'_>, summary: &Summary) -> Result<()> {
    let line = |score: Score| {
        let points =
            summary.sweep.iter().filter_map(|point| Some([point.threshold, point.auroc[&score]?]));
        (score, points.collect())
    };
    let lines = Score::ALL.map(line).into();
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
            Score::Cleanse => RGBColor(33, 37, 41).stroke_width(3),
        };
        let line = LineSeries::new(points.iter().map(|&[x, y]| (x, y)), stroke);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke);
        chart.draw_series(line)?.label(score.title()).legend(key);
    }
    legend(&mut chart, corner)
}

fn chart<'a, 'b>(area: &'a Area<'b>, Axes { x, y }: Axes<'_>) -> Result<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(area)
        .margin(10)
        .margin_right(16)
        .x_label_area_size(42)
        .y_label_area_size(54)
        .build_cartesian_2d(x.1, y.1)?;
    (chart.configure_mesh())
        .x_desc(x.0)
        .y_desc(y.0)
        .x_labels(6)
        .y_labels(6)
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .axis_style(BLACK.mix(0.5))
        .label_style(FONT)
        .draw()?;
    Ok(chart)
}

fn legend<'a, 'b: 'a>(chart: &mut Chart<'a, 'b>, corner: SeriesLabelPosition) -> Result<()> {
    Ok(chart
        .configure_series_labels()
        .position(corner)
        .background_style(WHITE.mix(0.8))
        .label_font(FONT)
        .draw()?)
}

fn svg(size: (u32, u32), draw: impl FnOnce(&Area<'_>) -> Result<()>) -> Result<String> {
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        area.fill(&WHITE)?;
        draw(&area)?;
        area.present()?;
    }
    Ok(text)
}
