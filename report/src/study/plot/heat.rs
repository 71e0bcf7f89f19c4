//! A heat map over two axes of numbers.

use popops::study::Standing;

use super::dimension::{Dimension, number};
use super::picture::{GRID, MUTED, Picture, WIDTH, rectangle, text_width};
use super::scale::Scale;
use super::{Metric, Panel};

const CELL_HEIGHT: f64 = 24.0;
/// Past this, cells lose their figures, and only the scale and hovering give them.
const WIDEST: f64 = 960.0;
const SCALE_STEPS: u32 = 20;
const LEAST: [f64; 3] = [232.0, 240.0, 252.0];
const MOST: [f64; 3] = [16.0, 58.0, 138.0];

/// For a `part` from 0 to 1.
fn shade(part: f64) -> String {
    let [red, green, blue] = [0, 1, 2].map(|at| (LEAST[at] + part * (MOST[at] - LEAST[at])) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// The first `count` of a dimension's values in ascending order, each with its label.
fn ascending(dimension: &Dimension, count: usize) -> Vec<(usize, String)> {
    let sizes = dimension.sizes().expect("a map's axes are of numbers");
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
    order.into_iter().map(|at| (at, number(sizes[at]))).collect()
}

pub fn draw(metric: Metric, along: &Dimension, down: &Dimension, panel: &Panel) -> Picture {
    let (columns, rows) = (ascending(along, panel.series[0].rows.len()), ascending(down, panel.series.len()));
    let widest =
        |labels: &[(usize, String)]| labels.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max);
    let values = panel.rows().filter_map(|row| metric.of(row));
    let (least, most) = (values.clone().min().unwrap_or(0), values.clone().max().unwrap_or(0));
    let scale = Scale::through(least as f64, most.max(least + 1) as f64);
    let needed = values.map(|value| text_width(&metric.show(value))).fold(0.0, f64::max) + 20.0;
    let left = widest(&rows).max(text_width(down.unit())) + 16.0;
    let width = (left + needed * columns.len() as f64 + 9.0).clamp(WIDTH, WIDEST);
    let mut picture =
        Picture::new(format!("{} by {} and {}", metric.title(), along.name(), down.name()), panel, width);
    picture.key_of_marks(panel);

    let (top, cell) = (picture.height + 8.0, (picture.width - left - 8.0) / columns.len() as f64);
    picture.label(left - 8.0, top - 4.0, "end", down.unit());
    for (place, (series, label)) in rows.iter().rev().enumerate() {
        let (y, series) = (top + CELL_HEIGHT * place as f64, &panel.series[*series]);
        picture.label(left - 8.0, y + 15.0, "end", label);
        for (place, &(at, _)) in columns.iter().enumerate() {
            let (x, row) = (left + cell * place as f64, series.rows[at]);
            let (path, tip) =
                (rectangle(x, y, cell - 1.0, CELL_HEIGHT - 1.0), panel.tip(metric, along, series, row));
            let part = metric.of(row).map(|value| scale.place(value as f64, 0.0, 1.0));
            // Unlike the page's own ink, these do not change with its theme.
            let ink = part.map_or(MUTED, |part| if part > 0.5 { "white" } else { "black" });
            match part {
                Some(part) => picture.fill(path, &shade(part), tip),
                None => picture.stroke(path, GRID, 1.0, tip),
            }
            if let Some(value) = metric.of(row).filter(|_| cell >= needed) {
                picture.label(x + cell - 5.0, y + 15.0, "end", &metric.show(value)).colour = ink;
            }
            if row.measurement.standing() != Standing::Sound {
                picture.marker(x + 7.0, y + 11.5, 2.5, ink, row.measurement.standing(), Vec::new());
            }
        }
    }

    let bottom = top + CELL_HEIGHT * rows.len() as f64;
    let every = ((widest(&columns) + 4.0) / cell).ceil() as usize;
    for (place, (_, label)) in columns.iter().enumerate().step_by(every) {
        picture.label(left + cell * (place as f64 + 0.5), bottom + 14.0, "middle", label);
    }
    let middle = (left + picture.width) / 2.0;
    picture.label(middle, bottom + 31.0, "middle", along.unit());
    for step in 0..SCALE_STEPS {
        let swatch =
            rectangle(middle + 8.0 * (f64::from(step) - f64::from(SCALE_STEPS / 2)), bottom + 42.0, 8.3, 9.0);
        picture.fill(swatch, &shade(f64::from(step) / f64::from(SCALE_STEPS - 1)), Vec::new());
    }
    let (reach, note) = (4.0 * f64::from(SCALE_STEPS) + 6.0, if scale.is_log { " (log scale)" } else { "" });
    picture.label(middle - reach, bottom + 50.0, "end", &metric.show(least));
    picture.label(middle + reach, bottom + 50.0, "start", &format!("{}{note}", metric.show(most)));
    picture.height = bottom + 60.0;
    picture
}
