//! Generated vertices that branch, loop and move spans by their data must give the same in a batch as singly.

use proptest::prelude::*;
use sim::prelude::*;
use sim::{HostTensor, Program, RunOptions};

use crate::loops::values;
use crate::rig::Rig;
use crate::support::seeded;

const TILES: usize = 48;
const LEN: usize = 40;

/// What to do, which registers to do it to, a small number, and any code inside.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Step(usize, [usize; 3], usize, Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Generated(Vec<Step>);

type State = ([Reg<u32>; 3], [Reg<f32>; 3]);

#[derive(Clone, Copy)]
struct Code {
    x: Span<f32>,
    words: Span<u32>,
    y: Span<f32, Write>,
    is_in_arm: bool,
}

impl Code {
    fn all(self, w: &mut Worker, steps: &[Step], state: State) -> State {
        steps.iter().fold(state, |state, step| self.one(w, step, state))
    }

    fn one(self, w: &mut Worker, &Step(what, [a, b, c], k, ref inside): &Step, mut state: State) -> State {
        let (Self { x, words, y, .. }, arm, (ints, floats)) = (self, Self { is_in_arm: true, ..self }, state);
        let (bit, start, count) = (w.iand(ints[b], 1 << (k % 3)), w.iand(ints[b], 14), w.iand(ints[c], 15));
        match what {
            0 => (state.0[a], state.1[a]) = (w.load(words, k), w.load(x, k)),
            1 => (state.0[a], state.1[a]) = (w.select(bit, ints[a], ints[c]), w.add(floats[b], floats[c])),
            2 => w.store(y, count, floats[c]),
            3 => state.1[a] = w.load(y, count),
            4 | 5 => state = w.when(bit, state, |w, state| arm.all(w, inside, state)),
            6 => {
                let (first, second) = inside.split_at(inside.len() / 2);
                state = w.either(
                    bit,
                    state,
                    |w, state| arm.all(w, first, state),
                    |w, state| arm.all(w, second, state),
                );
            }
            7 => w.each(0..k % 4, |w, _| state = self.all(w, inside, state)),
            8 if !self.is_in_arm && w.branch(bit) => state = self.all(w, inside, state),
            9 => {
                let part = w.slice_at(x, count, start);
                state.1[a] =
                    w.fold_over(
                        part,
                        floats[a],
                        |op, all, x| if k % 2 == 0 { op.max(all, x) } else { op.add(all, x) },
                    );
            }
            10 => {
                state.0[a] = w.fold(count, ints[a], |op, sum| {
                    let (word, trip) = (op.load(words), op.index());
                    let term = op.ixor(word, trip);
                    op.iadd(sum, term)
                })
            }
            11 => {
                let part = w.slice_at(x, count, k % 16);
                w.repeat_over(
                    part,
                    |op, x| if k % 2 == 0 { op.accumulate(x) } else { op.accumulate_wide(x) },
                );
            }
            12 => w.repeat_over(x.slice(..k / 2 * 2).wide(), |op, x| op.accumulate_squares(x)),
            13 => state.1[a] = w.take_sum(),
            14 => {
                w.less_than(floats[b], floats[c]);
                state.0[a] = w.invalid_flag();
                w.clear_flags();
            }
            15 => {
                let part = w.slice_at(y, start, k % 16);
                w.repeat_into(part, |op| {
                    let old = op.load(y.slice(2 * a..));
                    op.add(old, floats[c])
                });
            }
            16 => w.repeat(k / 2, |op| {
                let [even, odd] = op.load_pair(x);
                op.store_pair(y, [odd, even]);
            }),
            17 => w.sum_rows(x, 1 + k % 12, 3, y.slice(a..a + 1 + b)),
            _ => {
                state.1[a] = w.fold_over(x.slice(a..a + k), floats[b], |op, least, x| {
                    op.flag_nan(x);
                    op.min(least, x)
                })
            }
        }
        state
    }
}

impl Vertex for Generated {
    fn name(&self) -> &'static str {
        "generated"
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("x", DType::F32).interleaved(),
            Field::input("words", DType::U32),
            Field::in_out("y", DType::F32),
        ]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (x, words, y) = (tile.input("x"), tile.input("words"), tile.output::<f32>("y"));
        tile.each_worker(|w| {
            let code = Code { x, words, y: w.claim(y), is_in_arm: false };
            let start = ([0, 1, 2].map(|at| w.load(words, at)), [0, 1, 2].map(|at| w.load(x, at)));
            let ((ints, floats), invalid, sum) =
                (code.all(w, &self.0, start), w.invalid_flag(), w.take_sum());
            ints.into_iter()
                .chain([invalid])
                .zip(32..)
                .for_each(|(word, at): (_, usize)| w.store(code.y.cast::<u32>(), at, word));
            floats
                .into_iter()
                .chain([sum])
                .zip(36..)
                .for_each(|(float, at): (_, usize)| w.store(code.y, at, float));
        });
    }
}

fn steps(depth: usize) -> BoxedStrategy<Vec<Step>> {
    let inside = if depth == 0 { Just(Vec::new()).boxed() } else { steps(depth - 1) };
    let step = (0..19usize, prop::array::uniform3(0..3usize), 0..32usize, inside);
    prop::collection::vec(
        step.prop_map(|(what, registers, k, inside)| Step(what, registers, k, inside)),
        1..4 + 4 * depth,
    )
    .boxed()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_batch_gives_what_its_members_do_singly(
        steps in steps(2),
        x in values(TILES * LEN),
        words in prop::collection::vec(0..1u32 << 20, TILES * LEN),
    ) {
        let (mut rig, tiles) = (Rig::mk2(), Vec::from_iter(0..TILES));
        let inputs = [("x", HostTensor::vector(&x)), ("words", HostTensor::vector(&words)), ("y", HostTensor::vector(&x))];
        let fields = inputs.map(|(name, values)| (name, rig.input(name, values, &tiles)));
        let set = rig.graph.add_compute_set("work");
        for tile in tiles {
            let vertex = rig.graph.add_alike(set, tile, Generated(steps.clone()));
            fields.iter().fold(vertex, |vertex, (name, all)| vertex.connect(name, &all.range(tile * LEN..(tile + 1) * LEN).unwrap()));
        }
        rig.program.push(Program::Execute(set));
        rig.output("y", &fields[2].1);
        let [together, singly] = [true, false].map(|replay| rig.run_with(RunOptions { replay, ..RunOptions::default() }).unwrap());
        prop_assert_eq!(together, singly);
    }
}
