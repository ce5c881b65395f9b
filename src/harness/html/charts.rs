//! The report's pictures, as inline SVG. They take their colour from the element around them.

use super::text;
use crate::harness::{Cost, units};
use crate::sql::error::excerpt;

const WIDTH: f64 = 280.0;
const HEIGHT: f64 = 150.0;
/// The room for a line of text above the plot, and another below.
const MARGIN: f64 = 18.0;
/// So that a partition of one value can be seen.
const LEAST_LENGTH: f64 = 1.5;
const BAR_WIDTH: f64 = 170.0;
const MAX_LABEL_CHARS: usize = 18;

/// One column of one layout.
pub(super) struct Series {
    pub name: String,
    pub labels: [String; 2],
    /// For each partition, as shares of the axis.
    pub ranges: Vec<Option<(f64, f64)>>,
}

/// A bar for each partition, from the top down.
pub(super) fn ranges(series: &Series) -> String {
    let pitch = HEIGHT / series.ranges.len().max(1) as f64;
    let bar = |(index, range): (usize, &Option<(f64, f64)>)| {
        Some(rectangle("range", stretch((*range)?, WIDTH), (index as f64 * pitch, pitch * 0.75)))
    };
    panel(&label(&series.name), series, &series.ranges.iter().enumerate().filter_map(bar).collect::<String>())
}

/// A box for each partition, in the plane of two columns.
pub(super) fn boxes(across: &Series, up: &Series) -> String {
    let both = across.ranges.iter().zip(&up.ranges).filter_map(|(across, up)| across.zip(*up));
    let shape = |(across, (low, high)): (_, (f64, f64))| {
        rectangle("box", stretch(across, WIDTH), stretch((1.0 - high, 1.0 - low), HEIGHT))
    };
    let title = format!("{} → and {} ↑", label(&across.name), label(&up.name));
    panel(&title, across, &both.map(shape).collect::<String>())
}

/// What one query scans of a layout's partitions, against what it must.
pub(super) fn share(cost: &Cost, partitions: u64) -> String {
    let length = |count: u64| count as f64 / partitions.max(1) as f64 * BAR_WIDTH;
    let Cost { partitions_scanned: scanned, partitions_matching: matching, partitions_fewest: fewest, .. } = *cost;
    format!(
        "<svg width=\"{}\" height=\"16\" role=\"img\"><title>{scanned} of {partitions} partitions and {} scanned; \
         {matching} hold matching rows, which could fill {fewest}</title>{}{}{}{}\
         <text x=\"{}\" y=\"12\" text-anchor=\"end\">{}</text></svg>",
        BAR_WIDTH + 50.0,
        units::bytes(cost.bytes_scanned),
        rectangle("plot", (0.0, BAR_WIDTH), (2.0, 12.0)),
        rectangle("scanned", (0.0, length(scanned)), (2.0, 12.0)),
        rectangle("range", (0.0, length(matching)), (5.0, 6.0)),
        rectangle("fewest", (length(fewest), LEAST_LENGTH), (0.0, 16.0)),
        BAR_WIDTH + 50.0,
        units::percent(length(scanned) / BAR_WIDTH),
    )
}

fn label(raw: &str) -> String {
    text(&excerpt(raw, MAX_LABEL_CHARS))
}

fn panel(title: &str, across: &Series, shapes: &str) -> String {
    let ([least, greatest], height) = (across.labels.each_ref().map(|end| label(end)), HEIGHT + 2.0 * MARGIN);
    let (plot, baseline) = (rectangle("plot", (0.0, WIDTH), (0.0, HEIGHT)), height - 4.0);
    format!(
        "<svg class=\"panel\" viewBox=\"0 0 {WIDTH} {height}\" role=\"img\"><text class=\"title\" y=\"12\">{title}</text>\
         <g transform=\"translate(0 {MARGIN})\">{plot}{shapes}</g><text y=\"{baseline}\">{least}</text>\
         <text x=\"{WIDTH}\" y=\"{baseline}\" text-anchor=\"end\">{greatest}</text></svg>"
    )
}

/// The start and length of a range on an axis this long.
fn stretch((low, high): (f64, f64), axis: f64) -> (f64, f64) {
    let length = ((high - low) * axis).max(LEAST_LENGTH);
    ((low * axis).min(axis - length), length)
}

fn rectangle(class: &str, (x, width): (f64, f64), (y, height): (f64, f64)) -> String {
    format!("<rect class=\"{class}\" x=\"{x:.1}\" y=\"{y:.2}\" width=\"{width:.1}\" height=\"{height:.2}\"/>")
}
