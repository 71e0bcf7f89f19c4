//! The plan's decisions against PopLibs' own.

use sim::{Engine, Field, Tile, Workers};

use super::*;
use crate::mapping::linear_parts;
use crate::reference::{Row, table};

fn dtype(row: &Row) -> DType {
    match &*row["dtype"] {
        "half" => DType::F16,
        "float" => DType::F32,
        _ => DType::I32,
    }
}

fn number(row: &Row, column: &str) -> usize {
    row[column].parse().unwrap()
}

fn list(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}

fn in_float(dtype: DType, absolute: bool) -> Counting {
    Counting { dtype, absolute, uint: false, last_level_inclusive: false }
}

fn zeros(dtype: DType, len: usize) -> HostTensor {
    HostTensor::build(dtype, &[len], |_| {}).unwrap()
}

/// Takes its data as the regions vertex does, and a slot for each region.
#[derive(Hash)]
struct RegionCounter(HistogramRegions, DType);

impl Vertex for RegionCounter {
    fn name(&self) -> &'static str {
        "region_counter"
    }

    fn fields(&self) -> Vec<Field> {
        self.0.fields().into_iter().filter(|field| field.name() == "data").collect()
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let regions = sim::with_element!(self.1, T => tile.regions::<T>("data").count());
        tile.each_worker(|w| w.add_slots("regions", regions));
    }
}

/// The elements and the regions of each vertex on a tile that holds `regions` equal regions.
fn worker_split(dtype: DType, elements: usize, regions: usize) -> (String, String) {
    let (target, len) = (Target::mk2().with_tiles(1), elements / regions);
    let mut graph = Graph::new(&target).unwrap();
    let padded = graph.add_constant("data", zeros(dtype, regions * (len + 1))).unwrap();
    graph.set_tile_mapping(&padded, 0).unwrap();
    let data = padded.reshape(&[regions, len + 1]).unwrap().slice(1, 0..len).unwrap();
    let parts: Vec<_> = worker_parts(&target, dtype, elements).collect();
    let regions = parts.iter().map(|part| {
        let set = graph.add_compute_set("count");
        let counter = RegionCounter(HistogramRegions::new(in_float(dtype, false), &target), dtype);
        graph.add_vertex(set, 0, counter).connect("data", &data.range(part.clone()).unwrap());
        let execution = Engine::new(&graph, &Program::Execute(set)).unwrap().estimate().unwrap();
        execution.steps[0].vertices[0].mix.added as usize
    });
    (list(parts.iter().map(Range::len)), list(regions))
}

#[test]
fn workers_get_even_parts_in_regions_of_a_limited_length() {
    assert_eq!(worker_split(DType::F32, 15, 3), ("4 4 4 3".into(), "1 2 2 1".into()));
    assert_eq!(worker_split(DType::F16, 6 * 2048, 1), (list([2048; 6]), list([2; 6])));
}

#[test]
fn the_cheaper_vertex_is_chosen_while_one_repeat_can_take_the_data() {
    let choice = |target: &str, len, levels| {
        choose(&Target::named(target).unwrap(), in_float(DType::F32, false), len, &zeros(DType::F32, levels))
            .unwrap()
    };
    assert_eq!([choice("mk2", 32, 8), choice("mk2", 4096, 8)], [Choice::ByLimit, Choice::ByData]);
    assert_eq!([choice("mk2", 10_000, 12), choice("mk1", 10_000, 12)], [Choice::ByLimit, Choice::Regions]);
    assert_eq!([choice("mk1", 49_139, 1), choice("mk1", 49_140, 1)], [Choice::ByData, Choice::Regions]);
}

#[test]
#[ignore = "needs the reference data"]
fn the_worker_split_is_poplibs() {
    let rows = table("worker-split.csv");
    assert_eq!(rows.len(), 34);
    for row in rows {
        let found = worker_split(dtype(&row), number(&row, "elements"), number(&row, "regions"));
        assert_eq!(found, (row["elements_per_vertex"].clone(), row["regions_per_vertex"].clone()), "{row:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_linear_mapping_is_poplibs() {
    let rows = table("linear-mapping.csv");
    assert_eq!(rows.len(), 239);
    for row in rows {
        let target = Target::mk2().with_tiles(number(&row, "tiles"));
        let parts = linear_parts(&target, dtype(&row), number(&row, "elements"));
        let (lens, ends): (Vec<_>, Vec<_>) = parts.map(|part| (part.len(), part.end)).unzip();
        let most = *lens.iter().max().unwrap();
        for (column, found) in [
            ("tiles_used", lens.len()),
            ("first_tile_elements", lens[0]),
            ("last_tile_elements", lens[lens.len() - 1]),
            ("max_tile_elements", most),
            ("min_tile_elements", *lens.iter().min().unwrap()),
            ("tiles_at_max", lens.iter().filter(|&&len| len == most).count()),
            ("boundary_sum", ends.iter().sum()),
        ] {
            assert_eq!(found, number(&row, column), "{column} of {row:?}");
        }
        assert_eq!(list(ends.into_iter().take(8)), row["first_boundaries"]);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_choice_is_poplibs_wherever_the_vertices_differ_by_a_quarter() {
    let (rows, target) = (table("histogram-choice.csv"), Target::mk2());
    assert_eq!(rows.len(), 450);
    let mut gaps = Vec::new();
    for row in rows {
        let (how, len) = (in_float(dtype(&row), row["absolute"] == "true"), number(&row, "elements"));
        let levels = zeros(how.dtype, number(&row, "levels"));
        let theirs = match &*row["vertex"] {
            "histogram_by_limit" => Choice::ByLimit,
            "histogram_by_data" => Choice::ByData,
            _ => Choice::Regions,
        };
        if choose(&target, how, len, &levels).unwrap() != theirs {
            let (by_limit, by_data) = cycles_by_limit_and_by_data(&target, how, len, &levels).unwrap();
            let gap = by_limit.abs_diff(by_data) as f64 / by_limit.min(by_data) as f64;
            assert!(gap <= 0.25, "{by_limit} cycles against {by_data} for {row:?}");
            gaps.push(gap);
        }
    }
    println!("choices differ where the vertices are this far apart: {gaps:.3?}");
}
