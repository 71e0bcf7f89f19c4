//! A line for each series, against an axis of numbers.

use super::dimension::{Dimension, number};
use super::picture::{COLOURS, GRID, Picture, WIDTH, text_width};
use super::scale::Scale;
use super::{Metric, Panel};

const HEIGHT: f64 = 250.0;
/// Lines that are nearer than this at both ends of a stretch hide each other.
const NEAR: f64 = 2.0;
/// How much wider a line is drawn for each that lies on it.
const WIDER: f64 = 3.5;

pub fn draw(metric: Metric, along: &Dimension, sizes: &[f64], panel: &Panel) -> Picture {
    let mut order = Vec::from_iter(0..panel.series[0].rows.len());
    order.sort_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
    let across = Scale::through(sizes[order[0]], sizes[order[order.len() - 1]]);
    let (up, ticks) = Scale::round(panel.rows().filter_map(|row| metric.of(row)).map(|value| value as f64));
    let note = |scale: &Scale| if scale.is_log { " (log scale)" } else { "" };
    let mut picture =
        Picture::new(format!("{}{} by {}", metric.title(), note(&up), along.name()), panel, WIDTH);
    picture.key(panel);

    let left = 20.0 + text_width(&metric.show(ticks[ticks.len() - 1] as u64)).max(24.0);
    let (right, top, bottom) = (picture.width - 36.0, picture.height + 6.0, picture.height + HEIGHT);
    let (x, y) = (|size| across.place(size, left, right), |value| up.place(value, bottom, top));
    let mut grid = String::new();
    for tick in ticks {
        grid += &format!("M{left:.1} {:.1}H{right}", y(tick));
        picture.label(left - 10.0, y(tick) + 4.0, "end", &metric.show(tick as u64));
    }
    let mut taken = 0.0;
    for size in order.iter().map(|&at| sizes[at]) {
        let half = text_width(&number(size)) / 2.0 + 3.0;
        if x(size) - half >= taken {
            taken = x(size) + half;
            grid += &format!("M{:.1} {top}V{bottom}", x(size));
            picture.label(x(size), bottom + 19.0, "middle", &number(size));
        }
    }
    picture.stroke(grid, GRID, 1.0, Vec::new());
    picture.label(
        (left + right) / 2.0,
        bottom + 36.0,
        "middle",
        &format!("{}{}", along.unit(), note(&across)),
    );
    picture.height = bottom + 44.0;

    let heights = Vec::from_iter(panel.series.iter().map(|series| {
        Vec::from_iter(order.iter().map(|&at| metric.of(series.rows[at]).map(|value| y(value as f64))))
    }));
    let mut markers = Vec::new();
    for (index, (series, colour)) in panel.series.iter().zip(COLOURS).enumerate() {
        let (own, later) = (&heights[index], &heights[index + 1..]);
        let is_near = |other: &[Option<f64>], at: usize| {
            (own[at].unwrap_or(bottom) - other[at].unwrap_or(bottom)).abs() < NEAR
        };
        let covers = |other: &&Vec<_>| (1..own.len()).any(|at| is_near(other, at - 1) && is_near(other, at));
        let mut path = String::new();
        for (place, &at) in order.iter().enumerate() {
            if let Some(height) = own[place] {
                let follows_a_point = place > 0 && own[place - 1].is_some();
                path +=
                    &format!("{}{:.1} {height:.1}", if follows_a_point { 'L' } else { 'M' }, x(sizes[at]));
            }
            let radius =
                3.5 + WIDER / 2.0 * later.iter().filter(|other| is_near(other, place)).count() as f64;
            // A point with no figure is marked on the axis.
            markers.push((
                x(sizes[at]),
                own[place].unwrap_or(bottom),
                radius,
                colour,
                series,
                series.rows[at],
            ));
        }
        picture.stroke(path, colour, 2.0 + WIDER * later.iter().filter(covers).count() as f64, Vec::new());
    }
    for (x, y, radius, colour, series, row) in markers {
        picture.marker(
            x,
            y,
            radius,
            colour,
            row.measurement.standing(),
            panel.tip(metric, along, series, row),
        );
    }
    picture
}
