//! An estimate times every distinct vertex, unless they may be sampled.

use sim::prelude::*;
use sim::{Engine, Graph, Program, Target};

/// Takes so many slots, on some scratch of its own length.
#[derive(Hash, PartialEq, Eq)]
struct Wait {
    slots: usize,
    scratch: usize,
    may_be_sampled: bool,
}

impl Vertex for Wait {
    fn name(&self) -> &'static str {
        "wait"
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::scratch("own", DType::U32, self.scratch)]
    }

    fn may_be_sampled(&self) -> bool {
        self.may_be_sampled
    }

    fn run(&self, tile: &mut Tile) {
        tile.each_worker(|w| w.add_slots("wait", self.slots));
    }
}

/// The cycles of each of 100 tiles, as estimated and as run. Each waits a slot longer, and the last has more scratch.
fn cycles(may_be_sampled: bool) -> [Vec<u64>; 2] {
    let mut graph = Graph::new(&Target::mk2().with_tiles(100)).unwrap();
    let set = graph.add_compute_set("wait");
    let wait = |tile: usize| (tile, Wait { slots: 1000 + tile, scratch: 1 + tile / 99, may_be_sampled });
    graph.add_each(set, (0..100).map(wait));
    let engine = Engine::new(&graph, &Program::Execute(set)).unwrap();
    [engine.estimate().unwrap(), engine.run(&[]).unwrap().execution]
        .map(|execution| execution.steps[0].tile_cycles.iter().collect())
}

#[test]
fn only_an_estimate_samples_and_only_among_vertices_that_allow_it_and_have_like_fields() {
    let ([exact, run], [mut sampled, sampled_run]) = (cycles(false), cycles(true));
    assert_eq!((&exact, &sampled_run), (&run, &run));
    sampled.dedup();
    assert_eq!(sampled, [0, 25, 50, 75, 99].map(|tile| run[tile]));
}
