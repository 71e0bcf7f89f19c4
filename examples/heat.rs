//! The second example of `docs/vertices.md`: heat spreads along a rod, which is a stencil in a device loop.

use sim::prelude::*;
use sim::{ComputeSet, Engine, Graph, HostTensor, Program, Target, Tensor, TileMapping};

const TILES: usize = 64;
const CELLS_A_TILE: usize = 240;
const STEPS: u64 = 100;
const RATE: f32 = 0.25;

/// Moves each cell towards its neighbours. `before` has a cell more than `after` at each end.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Diffuse;

impl Vertex for Diffuse {
    fn name(&self) -> &'static str {
        "diffuse"
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("before", DType::F32).len_of("after", 2).aligned(),
            Field::output("after", DType::F32).aligned(),
            Field::float_parameter("rate", DType::F32),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (before, after) = (tile.input::<f32>("before"), tile.output::<f32>("after"));
        let (rate, lanes) = (tile.float_parameter::<f32>("rate"), tile.target().lanes(DType::F32));
        tile.each_worker(|w| {
            let (mine, rate) = (w.my_part(after.len(), lanes), w.parameter(rate));
            let (before, after) = (before.slice(mine.start..), w.claim(after.slice(mine)));
            w.repeat_into(after, |op| {
                let [left, here, right] = op.window(before);
                let (neighbours, twice) = (op.add(left, right), op.add(here, here));
                let excess = op.sub(neighbours, twice);
                op.axpy(rate, excess, here)
            });
        });
    }
}

/// One step from `from` to `to`. The cells beyond a tile's own lie on its neighbours, so the compiler exchanges them.
fn step(graph: &mut Graph, cold_end: &Tensor, from: &Tensor, to: &Tensor) -> sim::Result<ComputeSet> {
    let padded = Tensor::concat(&[cold_end.clone(), from.clone(), cold_end.clone()], 0)?;
    let set = graph.add_compute_set("diffuse");
    for tile in 0..TILES {
        let (start, end) = (tile * CELLS_A_TILE, (tile + 1) * CELLS_A_TILE);
        graph
            .add_alike(set, tile, Diffuse)
            .connect("before", &padded.range(start..end + 2)?)
            .connect("after", &to.range(start..end)?)
            .float_parameter("rate", RATE);
    }
    Ok(set)
}

fn main() -> sim::Result<()> {
    let mut graph = Graph::new(&Target::mk2())?;
    let shares = (0..TILES).map(|tile| (tile * CELLS_A_TILE..(tile + 1) * CELLS_A_TILE, tile));
    let rod = graph.add_mapped("rod", DType::F32, &[TILES * CELLS_A_TILE], TileMapping::ranges(shares))?;
    let spare = graph.add_like("spare", DType::F32, &rod)?;
    let cold_end = graph.add_constant("cold end", HostTensor::vector(&[0f32]))?;
    graph.set_tile_mapping(&cold_end, 0)?;

    let there = step(&mut graph, &cold_end, &rod, &spare)?;
    let back = step(&mut graph, &cold_end, &spare, &rod)?;
    let program = Program::from(vec![
        Program::from_host("rod", &rod),
        Program::from(vec![Program::Execute(there), Program::Execute(back)]).repeated(STEPS / 2),
        Program::to_host("rod", &rod),
    ]);

    let start = Vec::from_iter((0..rod.len()).map(|cell| (cell % 500) as f32));
    let run = Engine::new(&graph, &program)?.run(&[("rod", HostTensor::vector(&start))])?;
    assert_eq!(run.outputs["rod"], HostTensor::vector(&on_the_host(start)));
    let sim::Cycles { total, compute, exchange, sync, .. } = run.execution.cycles;
    println!(
        "{STEPS} steps take {total} cycles: {compute} of compute, {exchange} of exchange and {sync} of sync"
    );
    Ok(())
}

fn on_the_host(rod: Vec<f32>) -> Vec<f32> {
    (0..STEPS).fold(rod, |rod, _| {
        let padded = [&[0.0], &rod[..], &[0.0]].concat();
        padded.windows(3).map(|cells| RATE * (cells[0] + cells[2] - 2.0 * cells[1]) + cells[1]).collect()
    })
}
