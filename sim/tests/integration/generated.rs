//! Generated loop bodies, run in every way that the host has. All must agree in results, flags and cycles.
//!
//! `PROPTEST_CASES` makes the run longer.

use proptest::prelude::*;
use sim::prelude::*;
use sim::{HostTensor, Program, Run, RunOptions};

use crate::rig::Rig;
use crate::support::seeded;

const TILES: usize = 12;
/// Elements that a tile has besides those that its loop runs over.
const SPARE: usize = 8;
const TABLE: usize = 8;
const RESULTS: usize = 12;
const FLOAT_OPS: usize = 23;
const SINGLE_OPS: usize = 11;
const INTEGER_OPS: usize = 19;
const OTHER_OPS: usize = 16;

/// What to do, and which earlier values to do it to.
type Step = (usize, [usize; 3]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Lanes {
    One,
    Halves,
    Singles,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Generated {
    lanes: Lanes,
    steps: Vec<Step>,
    /// Picks what is carried, and how.
    choices: [usize; 4],
    trips: usize,
    /// Whether its sums depend on their order, and so have no straight-line twin.
    sums: bool,
    is_long: bool,
    is_straight: bool,
}

/// Counts back from the newest, so that chains form.
fn pick<T>(all: &[Reg<T>], which: usize) -> Reg<T> {
    all[all.len() - 1 - which % all.len()]
}

fn float_op<T: Float>(
    op: &mut impl FloatOps,
    which: usize,
    [a, b, c]: [Reg<T>; 3],
    bounds: [Reg<T>; 2],
) -> Reg<T> {
    match which % FLOAT_OPS {
        0 => op.add(a, b),
        1 => op.sub(a, b),
        2 => op.mul(a, b),
        3 => op.min(a, b),
        4 => op.max(a, b),
        5 => op.abs_max(a, b),
        6 => op.abs_add(a, b),
        7 => op.clamp(a, bounds[0], bounds[1]),
        8 => op.less_than(a, b),
        9 => op.less_equal(a, b),
        10 => op.equal(a, b),
        11 => op.not_equal(a, b),
        12 => op.exp(a),
        13 => op.exp2(a),
        14 => op.ln(a),
        15 => op.log2(a),
        16 => op.tanh(a),
        17 => op.sigmoid(a),
        18 => op.and(a, b),
        19 => op.and_not(a, b),
        20 => op.or(a, b),
        21 => op.abs(a),
        _ => op.mul_add(a, b, c),
    }
}

fn single_op(op: &mut impl FloatOps, which: usize, [a, b, _]: [Reg<f32>; 3]) -> Reg<f32> {
    match which % SINGLE_OPS {
        0 => op.div(a, b),
        1 => op.reciprocal(a),
        2 => op.sqrt(a),
        3 => op.reciprocal_sqrt(a),
        4 => op.round_to_uint(a),
        5 => op.round_to_int(a),
        6 => op.uint_to_float(a),
        7 => op.int_to_float(a),
        8 => op.truncate(a),
        9 => op.float_to_uint(a),
        _ => op.float_to_int(a),
    }
}

fn integer_op(op: &mut impl ScalarOps, which: usize, a: Reg<u32>, b: impl sim::Operand) -> Reg<u32> {
    match which % INTEGER_OPS {
        0 => op.iadd(a, b),
        1 => op.isub(a, b),
        2 => op.imul(a, b),
        3 => op.shl(a, b),
        4 => op.shr(a, b),
        5 => op.sar(a, b),
        6 => op.iand(a, b),
        7 => op.iand_not(a, b),
        8 => op.ior(a, b),
        9 => op.ixor(a, b),
        10 => op.ieq(a, b),
        11 => op.ine(a, b),
        12 => op.ilt(a, b),
        13 => op.ult(a, b),
        14 => op.imin(a, b),
        15 => op.imax(a, b),
        16 => op.pack_halves(a, b),
        17 => op.pack_high_halves(a, b),
        _ => op.roll_halves(a, b),
    }
}

/// A trip of a loop, or the same instructions in a straight line.
trait Trip {
    type Ops: ScalarOps;
    fn ops(&mut self) -> &mut Self::Ops;
    fn next<T: sim::Loadable>(&mut self, span: Span<T, impl sim::Readable>) -> Reg<T::Value>;
    fn put<T: sim::Loadable>(&mut self, span: Span<T, Write>, value: Reg<T::Value>);
    fn look_up(&mut self, table: Span<u32, Write>, index: Reg<u32>) -> Reg<u32>;
    fn enter(&mut self, table: Span<u32, Write>, index: Reg<u32>, value: Reg<u32>);
    fn number(&mut self) -> Reg<u32>;
}

impl<'r> Trip for Body<'r> {
    type Ops = Self;
    fn ops(&mut self) -> &mut Self {
        self
    }
    fn next<T: sim::Loadable>(&mut self, span: Span<T, impl sim::Readable>) -> Reg<T::Value> {
        self.load(span)
    }
    fn put<T: sim::Loadable>(&mut self, span: Span<T, Write>, value: Reg<T::Value>) {
        self.store(span, value);
    }
    fn look_up(&mut self, table: Span<u32, Write>, index: Reg<u32>) -> Reg<u32> {
        self.load_at(table, index)
    }
    fn enter(&mut self, table: Span<u32, Write>, index: Reg<u32>, value: Reg<u32>) {
        self.store_at(table, index, value);
    }
    fn number(&mut self) -> Reg<u32> {
        self.index()
    }
}

impl<'t, 'a> Trip for (&mut Worker<'t, 'a>, usize) {
    type Ops = Worker<'t, 'a>;
    fn ops(&mut self) -> &mut Self::Ops {
        self.0
    }
    fn next<T: sim::Loadable>(&mut self, span: Span<T, impl sim::Readable>) -> Reg<T::Value> {
        self.0.load(span, self.1)
    }
    fn put<T: sim::Loadable>(&mut self, span: Span<T, Write>, value: Reg<T::Value>) {
        self.0.store(span, self.1, value);
    }
    fn look_up(&mut self, table: Span<u32, Write>, index: Reg<u32>) -> Reg<u32> {
        self.0.load(table, index)
    }
    fn enter(&mut self, table: Span<u32, Write>, index: Reg<u32>, value: Reg<u32>) {
        self.0.store(table, index, value);
    }
    fn number(&mut self) -> Reg<u32> {
        self.0.constant(self.1 as u32)
    }
}

#[derive(Clone, Copy)]
struct Spans {
    halves: Span<f16>,
    singles: Span<f32>,
    out: Span<u32, Write>,
    table: Span<u32, Write>,
}

type State = (Reg<f16>, Reg<f32>, [Reg<u32>; 2]);

impl Generated {
    fn scalar_trip(&self, trip: &mut impl Trip, spans: Spans, outer: State, state: State) -> State {
        let (mut halves, mut singles) = (
            vec![outer.0, state.0, trip.next(spans.halves)],
            vec![outer.1, state.1, trip.next(spans.singles)],
        );
        let mut words = vec![outer.2[0], state.2[0], state.2[1], trip.next(spans.singles.cast::<u32>())];
        for &(which, picks) in &self.steps {
            let (h, s, [a, b, c]) = (
                picks.map(|at| pick(&halves, at)),
                picks.map(|at| pick(&singles, at)),
                picks.map(|at| pick(&words, at)),
            );
            let (op, kind, which) = (trip.ops(), which % 7, which / 7);
            match (kind, which % OTHER_OPS) {
                (0, _) => halves.push(float_op(op, which, h, [h[1], h[2]])),
                (1, _) => singles.push(float_op(op, which, s, [s[1], s[2]])),
                (2, _) => singles.push(single_op(op, which, s)),
                (3, _) => words.push(integer_op(op, which, a, b)),
                (4, _) => {
                    words.push(integer_op(op, which, a, [0, 3, -3, 5000, -40_000, 1 << 30][picks[1] % 6]))
                }
                (_, 0) => words.push(op.pop_count(a)),
                (_, 1) => words.push(op.leading_zeros(a)),
                (_, 2) => words.push(op.select(a, b, c)),
                (_, 3) => halves.push(op.narrow(s[0])),
                (_, 4) => singles.push(op.narrow_pair(s[0], s[1])),
                (_, 5) => singles.push(op.widen(h[0])),
                (_, 6) => words.extend([op.to_main(h[0]), op.to_main(s[0])]),
                (_, 7) => words.extend([op.classify(h[0]), op.classify(s[0])]),
                (_, 8) => words.push(trip.number()),
                (_, 9) => words
                    .extend([trip.next(spans.halves.cast::<u8>()), trip.next(spans.halves.cast::<u16>())]),
                // What a later or an earlier trip stores.
                (_, 10) => words.push(trip.next(spans.out.slice(picks[0] % 4..))),
                (_, 11) => trip.put(spans.out.slice(picks[0] % 4..).cast::<f16>(), h[1]),
                (_, other) => {
                    let index = op.iand(a, TABLE as u16 - 1);
                    let old = trip.look_up(spans.table, index);
                    let new = integer_op(trip.ops(), if other == 12 { picks[2] } else { 0 }, old, b);
                    if other != 13 {
                        trip.enter(spans.table, index, new);
                    }
                    words.extend((other < 15).then_some(new));
                }
            }
        }
        trip.put(spans.out.slice(2..), pick(&words, 0));
        // A carried value is any value, or the newest one folded in.
        let ([for_half, for_single, first, second], op) = (self.choices, trip.ops());
        let (half, single, word) = (pick(&halves, 0), pick(&singles, 0), pick(&words, 0));
        (
            if for_half % 4 == 0 {
                pick(&halves, for_half / 4)
            } else {
                Self::fold(op, for_half / 4, state.0, half)
            },
            if for_single % 4 == 0 {
                pick(&singles, for_single / 4)
            } else {
                Self::fold(op, for_single / 4, state.1, single)
            },
            [
                integer_op(op, first, state.2[0], word),
                if second % 2 == 0 { pick(&words, second / 2) } else { op.iadd(word, state.2[1]) },
            ],
        )
    }

    /// The last kind of fold rounds.
    fn fold<T: Float>(op: &mut impl FloatOps, which: usize, state: Reg<T>, x: Reg<T>) -> Reg<T> {
        float_op(op, [3, 4, 5, 18, 20, 0][which % 6], [state, x, x], [x; 2])
    }

    fn scalars(&self, w: &mut Worker, spans: Spans) -> Vec<Reg<u32>> {
        let words = spans.singles.cast::<u32>();
        let [outer, start] = [0, 1].map(|at| {
            (w.load(spans.halves, at), w.load(spans.singles, at), [w.load(words, at + 2), w.constant(0)])
        });
        let last = match self.is_straight {
            true => (0..self.trips)
                .fold(start, |state, at| self.scalar_trip(&mut (&mut *w, at), spans, outer, state)),
            false => w.fold(self.trips, start, |op, state| {
                if self.is_long {
                    op.long();
                }
                self.scalar_trip(op, spans, outer, state)
            }),
        };
        vec![w.to_main(last.0), w.to_main(last.1), last.2[0], last.2[1]]
    }

    /// What a vector loop does to each lane, and folds into `state`.
    fn lane<T: Float, O: FloatOps>(
        &self,
        op: &mut O,
        mut all: Vec<Reg<T>>,
        state: [Reg<T>; 2],
        of_type: fn(&mut O, usize, [Reg<T>; 3]) -> Reg<T>,
    ) -> (Reg<T>, [Reg<T>; 2]) {
        for &(which, picks) in &self.steps {
            let operands = picks.map(|at| pick(&all, at));
            all.push(if which % 4 == 0 {
                of_type(op, which / 4, operands)
            } else {
                float_op(op, which / 4, operands, [all[0], all[1]])
            });
        }
        let kinds = if self.sums { 6 } else { 5 };
        (
            pick(&all, 0),
            [0, 1].map(|at| {
                Self::fold(op, self.choices[at] % kinds, state[at], pick(&all, self.choices[at] / 6 % 3))
            }),
        )
    }

    fn vectors<T: Vectored>(&self, w: &mut Worker, spans: Spans, data: Span<T>) -> Vec<Reg<u32>> {
        let (skipped, [low, high, first, second]) =
            (self.choices[2] % 4, [0, 1, 2, 3].map(|at| w.load(data, at)));
        let (data, out, zero) =
            (data.slice(skipped..), spans.out.cast::<T>().slice(skipped..), w.constant(T::from_f32(0.0)));
        let mut last = ([first, second], zero);
        if self.is_straight {
            for at in 0..self.trips {
                let window = [2, 1, 0].map(|shift| w.load(data, at + shift));
                let (value, state) =
                    self.lane(w, [low, high].into_iter().chain(window).collect(), last.0, T::op);
                w.store(out, at, value);
                let (count, is_match) = (
                    if self.choices[3].is_multiple_of(2) { self.trips - at } else { at + 1 },
                    w.equal(value, low),
                );
                let count = w.constant(T::from_f32(count as f32));
                let marked = w.and(count, is_match);
                last = (state, w.max(last.1, marked));
                w.equal(window[1], window[1]);
            }
        } else {
            last = w.fold_over(data.slice(..self.trips), last, |op, (state, found), x| {
                let [_, next, after] = op.window(data);
                let (value, state) = self.lane(op, vec![low, high, after, next, x], state, T::op);
                op.store(out, value);
                op.flag_nan(next);
                op.long();
                (
                    state,
                    if self.choices[3].is_multiple_of(2) {
                        op.first_equal(found, value, low)
                    } else {
                        op.last_equal(found, value, low)
                    },
                )
            });
        }
        let mut results = Vec::from_iter([last.0[0], last.0[1], last.1].map(|value| w.to_main(value)));
        // Watching takes the accumulators, so a worker does that or makes sums.
        if self.sums && self.choices[1].is_multiple_of(5) {
            w.repeat_over(data.slice(..self.trips), |op, x| op.watch(x));
            results.push(w.saw_non_finite());
            w.fill(out.slice(..self.trips / 2), high);
        } else if self.sums {
            let (data, out) = (data.slice(..self.trips), out.slice(..self.trips));
            w.repeat_over(out, |op, x| match self.choices[3] / 2 % 4 {
                0 => op.accumulate(x),
                1 => op.accumulate_wide(x),
                2 => op.accumulate_magnitudes(x),
                _ => op.accumulate_squares(x),
            });
            // Loops that only count or only find extremes have ways of their own.
            let (term, [_, _, form, test]) =
                (if self.is_long { w.constant(T::from_f32(1.0)) } else { high }, self.choices);
            let counted = |op: &mut VectorBody<T>, x| {
                let x = if test / 8 % 2 == 0 { x } else { op.abs(x) };
                let mask = float_op(
                    op,
                    8 + test / 16 % 4,
                    if test / 64 % 2 == 0 { [x, low, x] } else { [low, x, x] },
                    [x; 2],
                );
                op.and(mask, term)
            };
            let fractions = w.take_sum();
            w.repeat_over(data, |op, x| {
                let term = counted(op, x);
                if form / 4 % 2 == 0 { op.accumulate(term) } else { op.accumulate_wide(term) }
            });
            let count = w.fold_over(data, if form / 8 % 2 == 0 { zero } else { first }, |op, count, x| {
                let term = counted(op, x);
                op.add(term, count)
            });
            let ends = w.fold_over(data, [first, second], |op, ends, x| {
                [0, 1].map(|at| Self::fold(op, (form / 16 + at) % 3, ends[at], x))
            });
            results.extend([count, ends[0], ends[1]].map(|value| w.to_main(value)));
            results.push(w.to_main(fractions));
            w.repeat(self.trips, |op| {
                let x = op.load(data);
                op.accumulate(x);
            });
            let sum = w.take_sum();
            results.push(w.to_main(sum));
            // Clamping to a float and the next one out from zero counts too.
            let bits = w.to_main(low);
            let bits = w.iadd(bits, 1);
            let next = w.to_aux(bits);
            let (least, most) = (w.min(low, next), w.max(low, next));
            w.repeat_over(data, |op, x| {
                let x = if test / 8 % 2 == 0 { x } else { op.abs(x) };
                let clamped = op.clamp(x, least, most);
                op.accumulate_wide(clamped)
            });
            w.repeat_over(data, |op, x| match form / 64 % 3 {
                0 => op.accumulate_magnitudes(x),
                1 => op.accumulate_squares(x),
                _ => op.flag_nan(x),
            });
            let sum = w.take_sum();
            results.push(w.to_main(sum));
            results.push(w.fold(self.trips, bits, |op, state| {
                let word = op.load(spans.singles.cast::<u32>());
                integer_op(op, form, state, word)
            }));
            w.repeat_over(data, |op, x| {
                let y = op.load_paired(out);
                let sum = op.axpy(high, x, y);
                op.store_paired(out, sum);
            });
            w.repeat_over(spans.singles.slice(..TABLE), |op, x| {
                let y = op.load_widened(spans.halves);
                let sum = op.add(x, y);
                op.store_narrowed(spans.table.cast(), sum);
            });
        }
        results
    }
}

/// A float, with the instructions that only it has.
trait Vectored: Float {
    fn op<O: FloatOps>(op: &mut O, which: usize, operands: [Reg<Self>; 3]) -> Reg<Self>;
}

impl Vectored for f16 {
    fn op<O: FloatOps>(op: &mut O, _: usize, [a, b, _]: [Reg<Self>; 3]) -> Reg<Self> {
        op.max(a, b)
    }
}

impl Vectored for f32 {
    fn op<O: FloatOps>(op: &mut O, which: usize, operands: [Reg<Self>; 3]) -> Reg<Self> {
        single_op(op, which, operands)
    }
}

impl Vertex for Generated {
    fn name(&self) -> &'static str {
        "generated"
    }

    fn fields(&self) -> Vec<Field> {
        let inputs = [Field::input("halves", DType::F16), Field::input("singles", DType::F32)];
        let outputs = ["out", "table", "results"].map(|name| Field::in_out(name, DType::U32));
        inputs.into_iter().chain(outputs).map(Field::aligned).collect()
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (halves, singles) = (tile.input::<f16>("halves"), tile.input::<f32>("singles"));
        let [out, table, results] = ["out", "table", "results"].map(|name| tile.output::<u32>(name));
        tile.each_worker(|w| {
            let (spans, results) =
                (Spans { halves, singles, out: w.claim(out), table: w.claim(table) }, w.claim(results));
            let mut found = match self.lanes {
                Lanes::One => self.scalars(w, spans),
                Lanes::Halves => self.vectors(w, spans, halves),
                Lanes::Singles => self.vectors(w, spans, singles),
            };
            found.push(w.invalid_flag());
            found.into_iter().enumerate().for_each(|(at, result)| w.store(results, at, result));
        });
    }
}

/// Small numbers with ties, and so many in 64 that are special or are any bits at all.
fn data(seed: u64, oddness: u64, len: usize) -> (Vec<f16>, Vec<f32>) {
    const SPECIAL: [f32; 10] = [
        f32::NAN,
        -f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        -0.0,
        6e-8,
        1e-40,
        65504.0,
        3e38,
        -2147483904.0,
    ];
    let draw = |at: usize| {
        let mixed = (seed ^ at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 16;
        let single = if bits % 64 < oddness {
            SPECIAL[(bits >> 8) as usize % SPECIAL.len()]
        } else {
            (bits >> 8) as i8 as f32 / 16.0
        };
        match bits >> 6 & 3 {
            0 if bits % 64 < oddness => (
                f16::from_bits((bits >> 8) as u16 | 0x7000),
                f32::from_bits((bits >> 16) as u32 | 0x7e00_0000),
            ),
            _ => (f16::from_f32(single), single),
        }
    };
    ((0..len).map(|at| draw(at).0).collect(), (len..2 * len).map(|at| draw(at).1).collect())
}

fn run(vertex: &Generated, (seed, oddness): (u64, u64), options: RunOptions) -> Result<Run, String> {
    let roomy = sim::Target { tiles: TILES, main_registers: 16, aux_registers: 20, ..sim::Target::mk2() };
    let (mut rig, tiles, each) =
        (Rig::new(&roomy), Vec::from_iter(0..TILES), (vertex.trips + SPARE).next_multiple_of(4));
    let (halves, singles) = data(seed, oddness, TILES * each);
    let words = |each: usize| HostTensor::vector(&Vec::from_iter(0..(TILES * each) as u32));
    let values = [
        HostTensor::vector(&halves),
        HostTensor::vector(&singles),
        words(each),
        words(TABLE),
        words(RESULTS),
    ];
    let fields = Vec::from_iter(
        vertex
            .fields()
            .iter()
            .zip(values)
            .map(|(field, values)| (field.name(), rig.input(field.name(), values, &tiles))),
    );
    let set = rig.graph.add_compute_set("work");
    for tile in tiles {
        let share =
            |all: &sim::Tensor| all.range(tile * all.len() / TILES..(tile + 1) * all.len() / TILES).unwrap();
        fields.iter().fold(rig.graph.add_alike(set, tile, vertex.clone()), |vertex, (name, all)| {
            vertex.connect(name, &share(all))
        });
    }
    rig.program.push(Program::Execute(set));
    fields[2..].iter().for_each(|(name, tensor)| rig.output(name, tensor));
    rig.run_with(options).map_err(|error| error.to_string())
}

fn generated() -> impl Strategy<Value = Generated> {
    let lanes = prop::sample::select(&[Lanes::One, Lanes::One, Lanes::Halves, Lanes::Singles]);
    let step = (0..1usize << 20, prop::array::uniform3(prop_oneof![0..2usize, 0..64usize]));
    let trips = prop_oneof![6 => 0..20usize, 3 => 0..200usize, 1 => 0..1100usize];
    (lanes, prop::collection::vec(step, 0..7), prop::array::uniform4(0..1024usize), trips, any::<[bool; 2]>())
        .prop_map(|(lanes, steps, choices, trips, [sums, is_long])| Generated {
            lanes,
            steps,
            choices,
            trips,
            sums,
            is_long,
            is_straight: false,
        })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_executor_agrees(vertex in generated(), seed in any::<u64>(), oddness in prop::sample::select(&[0, 1, 8, 40])) {
        let with = |vertex: &Generated, replay, simd| run(vertex, (seed, oddness), RunOptions { replay, simd, threads: 1, ..RunOptions::default() });
        let plain = with(&vertex, false, false);
        for (replay, simd) in [(false, true), (true, false), (true, true)] {
            prop_assert_eq!(&with(&vertex, replay, simd), &plain, "replay {}, SIMD {}", replay, simd);
        }
        match plain {
            Err(fault) => {
                prop_assert!(fault.contains("registers, and the target has"), "{fault}");
                return Err(TestCaseError::reject("the chip has too few registers"));
            }
            Ok(_) if vertex.sums && vertex.lanes != Lanes::One => {}
            Ok(in_loops) => {
                let straight = Generated { is_straight: true, ..vertex };
                let (alone, together) = (with(&straight, false, false).unwrap(), with(&straight, true, true).unwrap());
                prop_assert_eq!(&alone.outputs, &in_loops.outputs);
                prop_assert_eq!(alone, together);
            }
        }
    }
}
