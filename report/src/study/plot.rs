//! Lays out a study's plots. The first axis runs along each, and the other axes make the series.

use popops::study::{Axis, Figures, Results, Row};

use super::scale::Scale;
use crate::table::grouped;

/// The page has this many colours.
const MOST_SERIES: usize = 7;
const MOST_PANELS: usize = 12;
const MOST_VALUES: usize = 500;

const WIDTH: f64 = 540.0;
const LINE_HEIGHT: f64 = 320.0;
const BAR_HEIGHT: f64 = 14.0;
const DOT: f64 = 7.0;
/// Roughly, in the plots' font.
const CHARACTER_WIDTH: f64 = 6.2;
const LONGEST_LABEL: usize = 32;

type Metric = (&'static str, fn(&Figures) -> u64);
const METRICS: [Metric; 2] = [
    ("Cycles", |figures| figures.cycles.total),
    ("Bytes on the fullest tile", |figures| figures.peak_tile_bytes),
];

/// Shapes in SVG's coordinates.
#[derive(Default)]
pub struct Plot {
    pub title: String,
    pub width: f64,
    pub height: f64,
    /// An SVG path.
    pub grid: String,
    pub labels: Vec<Label>,
    pub series: Vec<Series>,
}

pub struct Label {
    pub x: f64,
    pub y: f64,
    pub anchor: &'static str,
    pub text: String,
}

#[derive(Default)]
pub struct Series {
    pub name: String,
    /// An SVG path.
    pub line: String,
    pub marks: Vec<Mark>,
}

/// A bar or a dot, with the text that hovering shows.
pub struct Mark {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub radius: f64,
    pub tip: String,
}

/// The plots, and how many points they have no room for.
pub fn plots(results: &Results) -> (Vec<Plot>, usize) {
    // A panel takes whole axes from the end, so that a colour means the same in every panel.
    let combinations = results.axes[1..].iter().rev().scan(1, |product, axis| {
        *product *= axis.values.len();
        Some(*product)
    });
    let per_panel =
        combinations.filter(|count| (2..=MOST_SERIES).contains(count)).last().unwrap_or(MOST_SERIES);
    let mut lines = Vec::from_iter(results.lines(0).take(per_panel * MOST_PANELS));
    lines.iter_mut().for_each(|line| line.truncate(MOST_VALUES));
    let panels =
        lines.chunks(per_panel).flat_map(|lines| METRICS.map(|metric| plot(&results.axes, lines, metric)));
    (panels.collect(), results.rows.len() - lines.iter().map(Vec::len).sum::<usize>())
}

fn plot(axes: &[Axis], lines: &[Vec<&Row>], (metric, figure): Metric) -> Plot {
    let name = |line: &[&Row]| {
        let varied = axes.iter().zip(&line[0].values).skip(1).filter(|(axis, _)| axis.values.len() > 1);
        Vec::from_iter(varied.map(|(axis, value)| format!("{} {value}", axis.name))).join(", ")
    };
    let mut plot = Plot { title: format!("{metric} by {}", axes[0].name), width: WIDTH, ..Plot::default() };
    plot.series = lines.iter().map(|line| Series { name: name(line), ..Series::default() }).collect();
    let heights = |line: &Vec<&Row>| line.iter().map(|row| row.measurement.figures().map(figure)).collect();
    let heights: Vec<Vec<Option<u64>>> = lines.iter().map(heights).collect();
    let values = &axes[0].values[..lines[0].len()];
    match axes[0].sizes.as_ref().map(|sizes| &sizes[..values.len()]) {
        Some(sizes)
            if sizes.len() > 1 && sizes.is_sorted_by(|a, b| a < b) && sizes.iter().all(|x| x.is_finite()) =>
        {
            plot.draw_lines(&axes[0].name, values, sizes, &heights);
        }
        _ => plot.draw_bars(values, &heights),
    }
    plot
}

impl Plot {
    fn label(&mut self, x: f64, y: f64, anchor: &'static str, text: String) {
        self.labels.push(Label { x, y, anchor, text });
    }

    fn draw_lines(&mut self, axis: &str, values: &[String], sizes: &[f64], heights: &[Vec<Option<u64>>]) {
        let (left, right, top, bottom) = (76.0, WIDTH - 28.0, 10.0, LINE_HEIGHT - 42.0);
        self.height = LINE_HEIGHT;
        let across = Scale::through(sizes[0], sizes[sizes.len() - 1]);
        let (up, ticks) = Scale::round(heights.iter().flatten().flatten().map(|&height| height as f64));
        let (x, y) = (|size| across.place(size, left, right), |height| up.place(height, bottom, top));
        for tick in ticks {
            self.grid += &format!("M{left} {:.1}H{right}", y(tick));
            self.label(left - 8.0, y(tick) + 4.0, "end", grouped(tick as u64));
        }
        let mut taken = 0.0;
        for &size in sizes {
            let text =
                if size.fract() == 0.0 && size >= 0.0 { grouped(size as u64) } else { size.to_string() };
            let half = CHARACTER_WIDTH * (text.len() + 1) as f64 / 2.0;
            if x(size) - half >= taken {
                taken = x(size) + half;
                self.grid += &format!("M{:.1} {top}V{bottom}", x(size));
                self.label(x(size), bottom + 17.0, "middle", text);
            }
        }
        let axis = if axis == "shape" { "elements" } else { axis };
        let note = |scale: &Scale| if scale.is_log { " (log scale)" } else { "" };
        self.label((left + right) / 2.0, LINE_HEIGHT - 5.0, "middle", format!("{axis}{}", note(&across)));
        self.title += note(&up);
        for (series, heights) in self.series.iter_mut().zip(heights) {
            for (at, height) in heights.iter().enumerate().filter_map(|(at, height)| Some((at, (*height)?))) {
                let (x, y) = (x(sizes[at]), y(height as f64));
                let follows_a_point = at > 0 && heights[at - 1].is_some();
                series.line += &format!("{}{x:.1} {y:.1}", if follows_a_point { 'L' } else { 'M' });
                let (radius, tip) = (DOT / 2.0, series.tip(&values[at], height));
                series.marks.push(Mark {
                    x: x - radius,
                    y: y - radius,
                    width: DOT,
                    height: DOT,
                    radius,
                    tip,
                });
            }
        }
    }

    fn draw_bars(&mut self, values: &[String], heights: &[Vec<Option<u64>>]) {
        let longest = values.iter().map(|value| value.chars().count()).max().unwrap_or(0).min(LONGEST_LABEL);
        let (left, right) = (CHARACTER_WIDTH * longest as f64 + 16.0, WIDTH - 80.0);
        let largest = heights.iter().flatten().flatten().max().map_or(1, |&largest| largest.max(1));
        let group = BAR_HEIGHT * (heights.len() + 1) as f64;
        self.height = group * values.len() as f64;
        self.grid = format!("M{left} 0V{}", self.height);
        for (at, value) in values.iter().enumerate() {
            let top = group * at as f64 + BAR_HEIGHT / 2.0;
            // The end of a tensor's name says more than its start.
            let tail = value.chars().skip(value.chars().count().saturating_sub(LONGEST_LABEL)).collect();
            self.label(left - 8.0, top + (group - BAR_HEIGHT) / 2.0 + 4.0, "end", tail);
            for (index, heights) in heights.iter().enumerate() {
                let y = top + BAR_HEIGHT * index as f64;
                let width = (right - left) * heights[at].unwrap_or(0) as f64 / largest as f64;
                self.label(
                    left + width + 5.0,
                    y + BAR_HEIGHT - 4.0,
                    "start",
                    heights[at].map_or("failed".into(), grouped),
                );
                if let Some(height) = heights[at] {
                    let tip = self.series[index].tip(value, height);
                    self.series[index].marks.push(Mark {
                        x: left,
                        y,
                        width,
                        height: BAR_HEIGHT - 2.0,
                        radius: 2.0,
                        tip,
                    });
                }
            }
        }
    }
}

impl Series {
    fn tip(&self, value: &str, height: u64) -> String {
        format!("{value}: {}\n{}", grouped(height), self.name)
    }
}
