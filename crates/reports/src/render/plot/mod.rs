//! Plots as SVG, and the look that they share.

mod report;
pub mod study;

use std::ops::Range;

use anyhow::Result;
use cleanse_base::safe_text::harmless;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

pub use report::{Series, coverage, histogram, reliability, roc, sweep, sweeps};

const SIZE: (u32, u32) = (420, 380);
const FONT: (&str, u32) = ("sans-serif", 15);
// These are from Okabe and Ito's palette, which colour-blind readers can tell apart.
const RIGHT: RGBColor = RGBColor(0, 114, 178);
const WRONG: RGBColor = RGBColor(213, 94, 0);
const INK: RGBColor = RGBColor(33, 37, 41);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// An axis has a title and a range.
type Axis<'a> = (&'a str, Range<f64>);

fn chart<'a, 'b>(area: &'a Area<'b>, x: Axis<'_>, y: Axis<'_>) -> Result<Chart<'a, 'b>> {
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

/// Draws the legend at the foot, where it covers nothing, and gives the room above it.
fn above_legend<'a>(area: &Area<'a>, entries: &[(String, RGBAColor)]) -> Result<Area<'a>> {
    const ROW: usize = 20;
    let (width, height) = area.dim_in_pixel();
    let column = 36 + 8 * entries.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    let across = ((width as usize - ROW) / column).max(1);
    let (above, foot) = area.split_vertically(
        (height as usize)
            .saturating_sub(ROW * entries.len().div_ceil(across))
            .max(height as usize / 2) as u32,
    );
    for (at, (label, colour)) in entries.iter().enumerate() {
        let (x, y) = ((ROW + at % across * column) as i32, (at / across * ROW) as i32);
        foot.draw(&Rectangle::new([(x, y + 3), (x + 16, y + 11)], colour.filled()))?;
        foot.draw(&Text::new(harmless(label), (x + 22, y + 1), FONT))?;
    }
    Ok(above)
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

/// One figure with a panel for each title, two to a row.
fn panels(titles: &[&str], draw: impl Fn(usize, &Area<'_>) -> Result<()>) -> Result<String> {
    let (across, down) = (titles.len().min(2), titles.len().div_ceil(2));
    svg((SIZE.0 * across as u32, (SIZE.1 + 24) * down as u32), |area| {
        for (index, (title, panel)) in
            titles.iter().zip(area.split_evenly((down, across))).enumerate()
        {
            draw(index, &panel.titled(&harmless(title), ("sans-serif", 17))?)?;
        }
        Ok(())
    })
}
