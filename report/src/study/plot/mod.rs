//! Chooses a study's plots. The first axis that varies runs along each, and the others make the series.

mod bars;
mod dimension;
mod heat;
mod lines;
mod metric;
mod picture;
mod scale;

use popops::study::{Results, Row};

use crate::steps::group_by;
use dimension::Dimension;
use metric::Metric;
pub use picture::{GRID, INK, MUTED, Picture};

const MOST_SERIES: usize = picture::COLOURS.len();
const MOST_PANELS: usize = 12;
const MOST_VALUES: usize = 500;
/// Along each side of a heat map.
const MOST_CELLS: usize = 64;

/// The points along a plot that share their other values.
struct Series<'r> {
    name: String,
    rows: Vec<&'r Row>,
}

/// What one picture shows, for any metric.
struct Panel<'r> {
    /// The values that all its points share, and that other panels' do not.
    fixed: String,
    series: Vec<Series<'r>>,
}

fn file_name(metric: Metric, is_map: bool, panel: usize) -> String {
    let number = if panel == 0 { String::new() } else { format!("-{}", panel + 1) };
    format!("results-{}{}{number}.svg", metric.word(), if is_map { "-map" } else { "" })
}

/// Every name that a plot's file can have.
pub fn file_names() -> impl Iterator<Item = String> {
    let of_panel =
        |panel| Metric::ALL.map(|metric| [false, true].map(|is_map| file_name(metric, is_map, panel)));
    (0..MOST_PANELS).flat_map(of_panel).flatten()
}

/// Each plot with the name of its file, and how many points they have no room for.
pub fn plots(results: &Results) -> (Vec<(String, Picture)>, usize) {
    let dimensions = Dimension::all_of(results);
    let Some((along, others)) = dimensions.split_first() else { return (Vec::new(), results.rows.len()) };
    let down = others.first().filter(|down| along.sizes().is_some() && down.sizes().is_some());
    let maps = down.map_or(Vec::new(), |_| map_panels(results, along, others));
    let too_many = down.is_some_and(|down| down.len() > MOST_SERIES);
    let panels = if too_many { Vec::new() } else { series_panels(results, along, others) };

    let metrics = &Metric::ALL[usize::from(!results.clocks_differ())..];
    let mut plots = Vec::new();
    for (panels, down) in [(&panels, None), (&maps, down)] {
        for (number, panel) in panels.iter().enumerate() {
            plots.extend(metrics.iter().map(|&metric| {
                let picture = match (down, along.sizes()) {
                    (Some(down), _) => heat::draw(metric, along, down, panel),
                    (None, Some(sizes)) => lines::draw(metric, along, sizes, panel),
                    (None, None) => bars::draw(metric, along, panel),
                };
                (file_name(metric, down.is_some(), number), picture)
            }));
        }
    }
    let count = |panels: &[Panel]| {
        panels.iter().flat_map(|panel| &panel.series).map(|series| series.rows.len()).sum::<usize>()
    };
    (plots, results.rows.len() - count(&panels).max(count(&maps)))
}

fn series_panels<'r>(results: &'r Results, along: &Dimension, others: &[Dimension]) -> Vec<Panel<'r>> {
    // A panel takes whole axes from the end, so that a colour means the same in every panel.
    let combinations = others.iter().rev().scan(1, |product, dimension| {
        *product *= dimension.len();
        Some(*product)
    });
    let per_panel = combinations.take_while(|&count| count <= MOST_SERIES).last().unwrap_or(MOST_SERIES);
    let lines = Vec::from_iter(results.lines(along.first).take(per_panel * MOST_PANELS));
    lines.chunks(per_panel).map(|lines| Panel::new(lines, others, MOST_VALUES)).collect()
}

fn map_panels<'r>(results: &'r Results, along: &Dimension, others: &[Dimension]) -> Vec<Panel<'r>> {
    let maps = group_by(results.lines(along.first), |line| Dimension::describe_all(&others[1..], line[0]));
    let panel =
        |(_, lines): &(_, Vec<_>)| Panel::new(&lines[..lines.len().min(MOST_CELLS)], others, MOST_CELLS);
    maps.iter().take(MOST_PANELS).map(panel).collect()
}

impl<'r> Panel<'r> {
    fn new(lines: &[Vec<&'r Row>], others: &[Dimension], most_values: usize) -> Self {
        let is_fixed =
            |other: &&Dimension| lines.iter().all(|line| other.value(line[0]) == other.value(lines[0][0]));
        let (fixed, varied): (Vec<_>, Vec<_>) = others.iter().partition(is_fixed);
        let series = lines.iter().map(|line| Series {
            name: Dimension::describe_all(varied.iter().copied(), line[0]),
            rows: line[..line.len().min(most_values)].to_vec(),
        });
        Self { fixed: Dimension::describe_all(fixed, lines[0][0]), series: series.collect() }
    }

    /// What hovering over a point shows.
    fn tip(&self, metric: Metric, along: &Dimension, series: &Series, row: &Row) -> Vec<String> {
        let place = [along.describe(row), series.name.clone(), self.fixed.clone()];
        metric.tip(row).into_iter().chain(place).filter(|line| !line.is_empty()).collect()
    }

    fn rows(&self) -> impl Iterator<Item = &'r Row> + Clone {
        self.series.iter().flat_map(|series| series.rows.iter().copied())
    }
}
