//! A group of bars for each value of an axis that is not of numbers.

use popops::study::Standing;

use super::dimension::Dimension;
use super::picture::{COLOURS, GRID, Picture, WIDTH, rectangle, text_width};
use super::{Metric, Panel};

const BAR: f64 = 14.0;
const LEAST_ROOM: f64 = 340.0;

pub fn draw(metric: Metric, along: &Dimension, panel: &Panel) -> Picture {
    let labels = &along.labels()[..panel.series[0].rows.len()];
    let left = labels.iter().map(|label| text_width(label)).fold(0.0, f64::max) + 16.0;
    let mut picture =
        Picture::new(format!("{} by {}", metric.title(), along.name()), panel, WIDTH.max(left + LEAST_ROOM));
    picture.key(panel);

    let largest = panel.rows().filter_map(|row| metric.of(row)).fold(1, u64::max);
    let room = picture.width - left - text_width(&metric.show(largest)) - 28.0;
    let (top, group) = (picture.height, BAR * (panel.series.len() + 1) as f64);
    picture.height += group * labels.len() as f64;
    picture.stroke(format!("M{left:.1} {top}V{}", picture.height), GRID, 1.0, Vec::new());
    for (at, label) in labels.iter().enumerate() {
        let top = top + group * at as f64 + BAR / 2.0;
        picture.label(left - 8.0, top + (group - BAR) / 2.0 + 3.0, "end", label);
        for (index, (series, colour)) in panel.series.iter().zip(COLOURS).enumerate() {
            let (y, row) = (top + BAR * index as f64, series.rows[at]);
            let (standing, tip) = (row.measurement.standing(), panel.tip(metric, along, series, row));
            let mut end = left + room * metric.of(row).unwrap_or(0) as f64 / largest as f64;
            picture.fill(rectangle(left, y, end - left, BAR - 2.0), colour, tip.clone());
            if standing != Standing::Sound {
                picture.marker(end + 9.0, y + BAR / 2.0 - 1.0, 3.5, colour, standing, tip);
                end += 14.0;
            }
            let text = metric.of(row).map_or(standing.word().into(), |value| metric.show(value));
            picture.label(end + 5.0, y + BAR - 4.0, "start", &text);
        }
    }
    picture
}
