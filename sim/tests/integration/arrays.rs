//! Arrays of vertices, duplicates of them, and long concatenations.

use std::hash::{Hash, Hasher};

use sim::prelude::*;
use sim::{HostTensor, Part, Program, Quote, RunOptions, Scope, Series, Tensor};

use crate::rig::{Rig, decrement, tiles, words_of};

/// Writes its float, which it leaves out of `Eq`.
struct Fill(f32);

impl PartialEq for Fill {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Fill {}

impl Hash for Fill {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Vertex for Fill {
    fn name(&self) -> &'static str {
        "fill"
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::output("x", DType::F32).len(1)]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let x = tile.output::<f32>("x");
        tile.each_worker(|w| {
            let (x, value) = (w.claim(x), w.constant(self.0));
            w.store(x, 0, value);
        });
    }
}

/// Takes 1 from `parts` of `x`, each on its tile.
fn decrement_each(graph: &mut sim::Graph, x: &Tensor, tiles: Series, parts: Series<Part>) -> Program {
    let set = graph.add_compute_set("work");
    graph.add_array(set, tiles, decrement()).connect_each("x", x, parts);
    Program::Execute(set)
}

#[test]
fn vertices_that_only_claim_to_be_equal_are_caught() {
    let unlike = [[1.1, 2.2, 3.3, 4.4], [1.1, 2.2, 2.2, 1.1], [1.1, 1.1, 1.1, 2.2]];
    for (values, is_caught) in unlike.map(|values| (values, true)).into_iter().chain([([1.1; 4], false)]) {
        let mut rig = Rig::mk2();
        let x = rig.variable("x", DType::F32, &tiles(0..4), 1);
        // A set that is in order must not vouch for the next.
        for values in [[1.1; 4], values] {
            let set = rig.graph.add_compute_set("fill");
            for (tile, value) in values.into_iter().enumerate() {
                rig.graph.add_alike(set, tile, Fill(value)).connect("x", &x.range(tile..tile + 1).unwrap());
            }
            rig.program.push(Program::Execute(set));
        }
        let error = rig.run_with(RunOptions::default()).err().map(|error| error.to_string());
        assert_eq!(error.is_some_and(|error| error.contains("`Eq` and `Hash`")), is_caught);
    }
}

#[test]
fn every_member_of_a_long_array_runs_once() {
    let (mut rig, each) = (Rig::mk2(), 12_000);
    let x = rig.input("x", HostTensor::vector(&Vec::from_iter(1..=4 * each as u32)), &tiles(0..4));
    let members = (0..4 * each).map(|member| member / each).collect();
    rig.program.push(decrement_each(&mut rig.graph, &x, members, Series::rows(4 * each, 1)));
    rig.output("x", &x);
    assert!(words_of(&rig.run(), "x").iter().copied().eq(0..4 * each as u32));
}

#[test]
fn a_wrong_series_is_refused() {
    for (parts, message) in [
        (Series::rows(39, 1), "has 40 members, and it is given a series of 39"),
        (Series::rows(40, 3), "outside the tensor"),
        (Series::strided(0..1, 40, usize::MAX), "outside the tensor"),
        (Series::strided(Part::strided(0..2, 2, 1), 40, 0), "overlaps itself"),
        (Series::strided(0..2, 40, 1), "writes the 32-bit word that holds element"),
        (Series::strided(0..1, 40, 0), "writes the 32-bit word that holds element 0"),
    ] {
        let mut rig = Rig::mk2();
        let x = rig.words("x", &[0], 100);
        rig.program.push(decrement_each(&mut rig.graph, &x, Series::strided(0usize, 40, 0), parts));
        assert!(rig.error().contains(message), "{}", rig.error());
    }
}

#[test]
fn a_duplicate_works_on_tensors_of_its_own() {
    let mut rig = Rig::mk2();
    let [x, y] = ["x", "y"].map(|name| rig.input(name, HostTensor::vector(&[5u32, 6]), &[0, 1]));
    let elsewhere = rig.variable("z", DType::U32, &[1, 2], 1);
    let (fragment, program) =
        rig.graph.record(|graph| decrement_each(graph, &x, (0..2usize).collect(), Series::rows(2, 1)));
    assert!(rig.graph.duplicate(&fragment, &[(&x, &elsewhere)]).is_none());
    assert!(rig.graph.duplicate(&fragment, &[(&x, &y.range(0..1).unwrap())]).is_none());
    let again = rig.graph.duplicate(&fragment, &[(&x, &y)]).unwrap().program(&program);
    rig.program.extend([program, again.clone(), again]);
    rig.output("x", &x);
    rig.output("y", &y);
    let run = rig.run();
    assert_eq!([words_of(&run, "x"), words_of(&run, "y")], [[4, 5], [3, 4]]);
}

#[test]
fn a_probe_misses_what_tiles_cost_each_other() {
    let mut rig = Rig::mk2();
    let x = rig.words("x", &[0], 6400);
    rig.program.push(decrement_each(&mut rig.graph, &x, (1..65usize).collect(), Series::rows(64, 100)));
    let [probe, whole] = [Scope::Probe, Scope::Whole].map(|scope| {
        let quote = Quote::new(&rig.graph, &rig.program.clone().into(), scope).unwrap();
        assert_eq!(quote.scope(), scope);
        quote.cycles(false).unwrap().0
    });
    assert!(2 * probe < whole && whole == rig.cycles().total, "{probe} and {whole}");
}

#[test]
fn a_long_chain_of_concatenations_keeps_its_order() {
    let mut rig = Rig::mk2();
    let x = rig.words("x", &[0], 6).reshape(&[2, 3]).unwrap();
    let [first, middle, last] = [0, 1, 2].map(|column| x.slice(1, column..column + 1).unwrap());
    let links = 50_000;
    let chain =
        (0..links).fold(middle, |chain, _| Tensor::concat(&[first.clone(), chain, last.clone()], 1).unwrap());
    rig.output("both", &Tensor::concat(&[chain.clone(), chain], 0).unwrap());
    let row = |start: u32| [vec![start; links], vec![start + 1], vec![start + 2; links]].concat();
    assert!(words_of(&rig.run(), "both") == [row(0), row(3), row(0), row(3)].concat());
}
