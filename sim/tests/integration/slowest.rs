//! The listings of a step's slowest tile.

use sim::prelude::*;
use sim::{HostTensor, Program, RunOptions, SlowestTile, Step};

use crate::rig::{Rig, SPIN_SLOTS, spin};
use crate::support::Kernel;

fn listed(rig: &Rig) -> (Step, SlowestTile) {
    let steps = rig.run_with(RunOptions { listings: true, ..RunOptions::default() }).unwrap().execution.steps;
    assert!(rig.run().execution.steps.iter().all(|step| step.slowest.is_none()));
    steps.into_iter().find_map(|step| step.slowest.clone().map(|slowest| (step, slowest))).unwrap()
}

/// Takes 1 from `x`, and is slow if that leaves 0.
fn count_down() -> Kernel {
    Kernel::on_one(&[Field::in_out("x", DType::U32)], |tile| {
        let x = tile.output::<u32>("x");
        tile.each_worker(|w| {
            let x = w.claim(x);
            let old = w.load(x, 0);
            let new = w.isub(old, 1);
            w.store(x, 0, new);
            if !w.branch(new) {
                w.add_slots("at zero", 500);
            }
        });
    })
}

#[test]
fn a_vertex_is_listed_on_the_values_of_its_slowest_run() {
    let mut rig = Rig::mk2();
    let x = rig.input("x", HostTensor::vector(&[9u32, 3]), &[0, 5]);
    let set = rig.set(0, count_down(), &[("x", &x.slice(0, 0..1).unwrap())]);
    rig.add(set, 5, count_down(), &[("x", &x.slice(0, 1..2).unwrap())]);
    rig.program.push(Program::Execute(set).repeated(5));
    let (step, slowest) = listed(&rig);
    assert_eq!((step.runs, slowest.tile), (5, 5));
    let added = &slowest.vertices[0].listing.added;
    assert!(added.iter().any(|(name, slots)| name == "at zero" && slots.critical == 500), "{added:?}");
}

#[test]
fn only_what_the_last_worker_waited_for_is_listed() {
    let mut rig = Rig::mk2();
    let set = rig.execute(0, spin(Workers::All), &[]);
    (0..13).for_each(|_| rig.add(set, 0, spin(Workers::One), &[]));
    let (step, slowest) = listed(&rig);
    let parts = slowest.vertices.iter().map(|vertex| (vertex.count, vertex.listing.worker_slots.len()));
    assert_eq!(Vec::from_iter(parts), [(3, 1), (1, 6)]);
    assert_eq!(slowest.launch_cycles + 4 * 6 * SPIN_SLOTS, step.cycles);
}

#[test]
fn vertices_past_the_eighth_kind_are_only_counted() {
    let mut rig = Rig::mk2();
    let set = rig.execute(0, spin(Workers::All), &[]);
    for len in 1..=10 {
        rig.add(
            set,
            0,
            Kernel { fields: vec![Field::scratch("room", DType::U32, len)], ..spin(Workers::All) },
            &[],
        );
    }
    let (_, slowest) = listed(&rig);
    assert_eq!((slowest.vertices.len(), slowest.unlisted_cycles), (8, 3 * 6 * SPIN_SLOTS));
}
