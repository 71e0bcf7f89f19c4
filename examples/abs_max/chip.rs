use std::error::Error;

use popops::levels::Levels;
use popops::{Builder, HistogramOptions, Mapping, Outcome};
use sim::random::{self, Distribution};
use sim::{DType, Program, Target, Tensor, Vertex};

/// Runs `vertex` on each tile's share of `input`, and once more on tile 0 to combine the results.
fn abs_max(b: &mut Builder, vertex: impl Vertex + Clone + 'static, input: &Tensor) -> sim::Result<Tensor> {
    let graph = b.graph();
    let shares = graph.shares(input)?;
    let peaks = graph.add_variable("peaks", DType::F32, &[shares.len()])?;
    let peak = graph.add_variable("peak", DType::F32, &[1])?;
    let (scan, combine) = (graph.add_compute_set("scan"), graph.add_compute_set("combine"));
    for (i, (tile, share)) in shares.iter().enumerate() {
        let result = peaks.range(i..i + 1)?;
        graph.set_tile_mapping(&result, *tile)?;
        graph.add_vertex(scan, *tile, vertex.clone()).connect("data", share).connect("peak", &result);
    }
    graph.set_tile_mapping(&peak, 0)?;
    graph.add_vertex(combine, 0, vertex).connect("data", &peaks).connect("peak", &peak);
    b.push(Program::from(vec![Program::Execute(scan), Program::Execute(combine)]).named("abs max"));
    Ok(peak)
}

/// Finds the largest magnitude in a million random floats, beside their histogram.
pub fn run(target: &Target, vertex: impl Vertex + Clone + 'static) -> Result<Outcome, Box<dyn Error>> {
    let weights = random::tensor(DType::F32, &[1024, 1024], Distribution::Normal, 0)?;
    let mut b = Builder::new(target)?;
    let input = b.input("weights", DType::F32, weights.shape(), &Mapping::Linear)?;
    let peak = abs_max(&mut b, vertex, &input)?;
    let counts = b.histogram("signs", &input, &Levels::new([0.0])?, &HistogramOptions::default())?;
    b.output("peak", &peak);
    b.output("counts", &counts);
    Ok(b.run(&[("weights", weights)])?)
}
