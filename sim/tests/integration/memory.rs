//! Tile memory: what is live, what shares space, and what does not fit.

use sim::MemoryCategory::{self, Code, ExchangeBuffers, Gaps, Scratch, Stacks, Variables, VertexState};
use sim::{DType, Field, Memory, Program, RunOptions, Target};

use crate::rig::{Rig, decrement};
use crate::support::Kernel;

const WORDS: usize = 10_000;
const BYTES: u64 = 4 * WORDS as u64;

fn on_tile_0(memory: &Memory, category: MemoryCategory) -> u64 {
    memory.categories.iter().find(|known| known.0 == category).unwrap().1.iter().next().unwrap()
}

#[test]
fn temporaries_share_space_while_what_is_needed_later_stays() {
    let peak = |keep_first| {
        let mut rig = Rig::mk2();
        let first = rig.words("first", &[0], WORDS);
        let last = (0..6).fold(first.clone(), |from, _| rig.send(&from, &[0]));
        rig.output("last", &last);
        if keep_first {
            rig.output("first", &first);
        }
        on_tile_0(&rig.run().execution.memory, Variables)
    };
    assert_eq!((peak(false), peak(true)), (2 * BYTES, 3 * BYTES));
}

#[test]
fn what_a_loop_reads_lives_through_all_of_it() {
    let peak = |trips: Option<u64>| {
        let mut rig = Rig::mk2();
        let first = rig.words("first", &[0], WORDS);
        (0..2).fold(first, |from, _| rig.send(&from, &[0]));
        let body = Program::from(rig.program.split_off(1));
        rig.program.push(trips.map_or(body.clone(), |trips| body.repeated(trips)));
        on_tile_0(&rig.run().execution.memory, Variables)
    };
    assert_eq!((peak(None), peak(Some(2))), (2 * BYTES, 3 * BYTES));
}

#[test]
fn each_step_has_its_live_bytes() {
    let mut rig = Rig::mk2();
    let x = rig.words("x", &[0], WORDS);
    let y = rig.send(&x, &[0]);
    rig.output("y", &y);
    let live: Vec<u64> =
        rig.run().execution.steps.iter().map(|step| step.live_bytes - step.gap_bytes).collect();
    assert_eq!([live[1] - live[0], live[1] - live[2]], [BYTES, BYTES]);
}

#[test]
fn the_fullest_step_is_the_peak_even_with_gaps() {
    let mut rig = Rig::mk2();
    let small = rig.words("small", &[0], 101);
    let copy = rig.send(&small, &[0]);
    // It is too large for the hole that `small` leaves under the copy.
    let large = rig.words("large", &[0], WORDS);
    rig.output("copy", &copy);
    rig.output("large", &large);
    let sim::Execution { memory, steps, .. } = rig.run().execution;
    assert!(on_tile_0(&memory, Gaps) >= 404);
    assert_eq!(steps.iter().map(|step| step.live_bytes).max(), Some(memory.peak_tile_bytes));
    assert_eq!(memory.peak_step, "large from host");
}

#[test]
fn the_categories_add_up_to_the_peak() {
    let (mut rig, mk2) = (Rig::mk2(), Target::mk2());
    let (odd, remote) = (rig.words("odd", &[0], 3), rig.words("remote", &[1], 100));
    let set = rig.execute(0, decrement(), &[("x", &remote)]);
    rig.add(set, 0, Kernel::on_one(&[Field::scratch("room", DType::U32, WORDS)], |_| {}), &[]);
    rig.output("odd", &odd);
    let memory = rig.run().execution.memory;
    // Two exchanges of one message each, and the compute set between them.
    let code = mk2.vertex_code_bytes + 3 * mk2.step_code_bytes + 2 * mk2.message_code_bytes;
    let expected = [
        (Variables, 12),
        (Gaps, 4),
        (ExchangeBuffers, 400),
        (Scratch, BYTES),
        (VertexState, 24),
        (Code, code),
        (Stacks, mk2.stack_bytes),
    ];
    assert_eq!(expected.map(|(category, _)| (category, on_tile_0(&memory, category))), expected);
    assert_eq!((memory.peak_tile, memory.peak_tile_bytes), (0, expected.iter().map(|part| part.1).sum()));
}

#[test]
fn a_program_that_does_not_fit_is_refused_unless_allowed() {
    let build = |tile_bytes| {
        let mut rig = Rig::new(&Target { tile_bytes, ..Target::mk2() });
        let big = rig.words("big", &[9], WORDS);
        let half = rig.variable("half", DType::U32, &[9], WORDS / 2);
        rig.program.push(Program::copy(&big.range(0..WORDS / 2).unwrap(), &half).named("halve"));
        rig
    };
    let needed = build(1 << 20).run().execution.memory.peak_tile_bytes;
    assert_eq!(build(needed).run().execution.memory.excess_bytes, 0);

    let (rig, have) = (build(needed - 10), needed - 10);
    assert_eq!(
        rig.engine(RunOptions::default()).err().unwrap().to_string(),
        format!(
            "the program does not fit: tile 9 needs {needed} bytes at step `halve/copy`, 10 more than its \
             {have}; the largest there are `big` (40000 bytes), `half` (20000 bytes)"
        )
    );
    let allowed = rig.run_with(RunOptions { allow_oversize: true, ..RunOptions::default() }).unwrap();
    assert_eq!(allowed.execution.memory.excess_bytes, 10);
}
