//! What vertex code can do inside a repeat. Each method records a node.

use std::marker::PhantomData;

use half::f16;

use super::instructions::{self, FloatOps, Issue, ScalarOps};
use super::recording::Recording;
use super::register::{Float, Loadable, Private, Raw, Reg, Value};
use super::span::{RawSpan, Readable, Span, Write};
use crate::fault::{Fault, raise_here};
use crate::host::body::{Action, Form, Kind, Node};
use crate::host::kernel::Kernel;
use crate::isa::sums::Terms;

/// The body of a hardware repeat that takes one element a trip. It has no branches.
pub struct Body<'r>(pub(super) &'r mut Recording);

impl Issue for Body<'_> {
    #[track_caller]
    fn issue(&mut self, kernel: &'static Kernel, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        self.0.record(Action::Compute(kernel), result, operands)
    }
}

impl FloatOps for Body<'_> {}
impl ScalarOps for Body<'_> {}

impl Recording {
    #[track_caller]
    pub(super) fn load<T: Value>(&mut self, span: RawSpan) -> Reg<T> {
        Reg::new(self.access(Action::Load, T::KIND, span, [Raw::NONE; 2]))
    }

    #[track_caller]
    fn store(&mut self, span: RawSpan, value: Raw) {
        self.access(Action::Store, value.kind(), span, [value, Raw::NONE]);
    }

    #[track_caller]
    fn consume(&mut self, action: Action, value: Raw) {
        self.record(action, value.kind(), [value, Raw::NONE, Raw::NONE]);
    }

    fn newest(&self) -> u16 {
        self.body.nodes.len() as u16 - 1
    }
}

impl Body<'_> {
    /// Loads this trip's element of `span`.
    #[track_caller]
    pub fn load<T: Loadable>(&mut self, span: Span<T, impl Readable>) -> Reg<T::Value> {
        self.0.load(span.raw)
    }

    /// Stores this trip's element of `span`. A half takes a load, a merge and a store.
    #[track_caller]
    pub fn store<T: Loadable>(&mut self, span: Span<T, Write>, value: Reg<T::Value>) {
        self.0.store(span.raw, value.raw);
    }

    /// Loads this trip's two elements of `span` in one instruction. Its field should be aligned.
    #[track_caller]
    pub fn load_pair<T: Float>(&mut self, span: Span<T, impl Readable>) -> [Reg<T>; 2] {
        let [even, odd] = span.raw.pairs();
        let both = [self.0.load(even), self.0.load(odd)];
        self.0.reform(Form::Joins(self.0.newest() - 1));
        both
    }

    /// Stores this trip's two elements of `span` in one instruction. Its field should be aligned.
    #[track_caller]
    pub fn store_pair(&mut self, span: Span<f32, Write>, values: [Reg<f32>; 2]) {
        let [even, odd] = span.raw.pairs();
        self.0.store(even, values[0].raw);
        let first = self.0.newest();
        self.0.store(odd, values[1].raw);
        self.0.reform(Form::Joins(first));
    }

    /// Loads the element of `span` that `index` picks.
    #[track_caller]
    pub fn load_at<T: Loadable>(&mut self, span: Span<T, impl Readable>, index: Reg<u32>) -> Reg<T::Value> {
        Reg::new(self.0.access(Action::LoadAt, T::Value::KIND, span.raw, [index.raw, Raw::NONE]))
    }

    /// Stores the element of `span` that `index` picks. The next trip's loads from it wait for this.
    #[track_caller]
    pub fn store_at<T: Loadable>(&mut self, span: Span<T, Write>, index: Reg<u32>, value: Reg<T::Value>) {
        self.0.access(Action::StoreAt, T::Value::KIND, span.raw, [value.raw, index.raw]);
    }

    /// The trip's number, from 0. If it is only [selected](ScalarOps::select), the pointer of a load stands for it,
    /// and it takes two slots after the loop in place of one a trip.
    #[track_caller]
    pub fn index(&mut self) -> Reg<u32> {
        Reg::new(self.0.record(Action::Index, Kind::Word, [Raw::NONE; 3]))
    }

    /// Adds to the worker's first `f32` accumulator.
    #[track_caller]
    pub fn accumulate<T: Float>(&mut self, value: Reg<T>) {
        self.0.consume(Action::Accumulate(Terms::Values, 1), value.raw);
    }

    /// Ends each trip with a branch in place of using the repeat hardware. That takes a slot, but the loop may then
    /// have any number of trips and bundles, and keeps on the stack those of a trip's values that the registers
    /// cannot hold.
    pub fn long(&mut self) {
        self.0.body.is_long = true;
    }
}

/// The body of a hardware repeat that takes one vector of `T` a trip, however wide the target makes it.
/// A register from outside the loop is broadcast to every lane.
pub struct VectorBody<'r, T>(pub(super) &'r mut Recording, pub(super) PhantomData<T>);

impl<T: Float> Issue for VectorBody<'_, T> {
    #[track_caller]
    fn issue(&mut self, kernel: &'static Kernel, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        if result != T::KIND {
            raise_here(None, Fault::Unsupported("a vector loop works on one float type"));
        }
        self.0.record(Action::Compute(kernel), result, operands)
    }
}

impl<T: Float> FloatOps for VectorBody<'_, T> {}

impl<T: Float> VectorBody<'_, T> {
    /// Loads this trip's vector of another span, which must be aligned as the loop's own is.
    #[track_caller]
    pub fn load(&mut self, span: Span<T, impl Readable>) -> Reg<T> {
        self.0.load(span.raw)
    }

    /// Loads a vector in the same instruction as the load before (`ld2x64pace`). On the chip the two must lie in
    /// different memory banks, which is not checked.
    #[track_caller]
    pub fn load_paired(&mut self, span: Span<T, impl Readable>) -> Reg<T> {
        if !self.0.body.nodes.last().is_some_and(Self::is_plain_load) {
            raise_here(None, Fault::Unsupported("a paired load must come straight after a plain one"));
        }
        let loaded = self.load(span);
        self.0.reform(Form::Joins(self.0.newest() - 1));
        loaded
    }

    fn is_plain_load(node: &Node) -> bool {
        (node.action, node.form, node.kind) == (Action::Load, Form::Plain, T::KIND)
    }

    /// This trip's vector of `span`, and those that start 1 to `N - 1` elements later. So `span` needs `N - 1` more
    /// elements than the loop has. It is one load, and a shuffle of lanes (`roll32`, or two `roll16`) for each vector
    /// that is not aligned.
    #[track_caller]
    pub fn window<const N: usize>(&mut self, span: Span<T, impl Readable>) -> [Reg<T>; N] {
        const { assert!(N >= 1 && N <= 32, "a window has 1 to 32 vectors") };
        let mut all = [Reg::new(Raw::NONE); N];
        for (shift, vector) in all.iter_mut().enumerate() {
            let streams = self.0.spans.len();
            *vector = self.load(span.slice(shift.min(span.len())..));
            self.0.reform(Form::Window(shift as u8, N as u8));
            self.0.body.streams[streams..]
                .iter_mut()
                .filter(|_| shift > 0)
                .for_each(|stream| stream.registers = 0);
        }
        all
    }

    /// Stores this trip's vector of `span`, which must be aligned as the loop's own is.
    #[track_caller]
    pub fn store(&mut self, span: Span<T, Write>, value: Reg<T>) {
        self.0.store(span.raw, value.raw);
    }

    /// Stores a vector in the same instruction as a later trip's first load (`ldst64pace`), once in a
    /// body. On the chip the two must lie in different memory banks, which is not checked.
    #[track_caller]
    pub fn store_paired(&mut self, span: Span<T, Write>, value: Reg<T>) {
        let nodes = &self.0.body.nodes;
        let is_taken = nodes.iter().any(|node| node.stores() && node.form != Form::Plain);
        let Some(load) = nodes.iter().position(Self::is_plain_load).filter(|_| !is_taken) else {
            raise_here(None, Fault::Unsupported("a body can pair only one store with its load"));
        };
        self.store(span, value);
        self.0.reform(Form::Joins(load as u16));
    }

    /// Gives each instruction a slot of its own, as in a loop that nobody has scheduled.
    pub fn unbundled(&mut self) {
        self.0.body.is_unbundled = true;
    }

    /// As [`Body::long`].
    pub fn long(&mut self) {
        self.0.body.is_long = true;
    }

    /// `scale * x + y` in one instruction (`f32v2axpy`, `f16v4mix`), which gives its result a trip later. `scale` must
    /// come from outside the loop. It uses the accumulators, so they must hold no sum.
    #[track_caller]
    pub fn axpy(&mut self, scale: Reg<T>, x: Reg<T>, y: Reg<T>) -> Reg<T> {
        let sum =
            self.0.record(Action::Compute(instructions::axpy::<T>()), T::KIND, [scale.raw, x.raw, y.raw]);
        self.0.reform(Form::Scaled);
        Reg::new(sum)
    }

    /// Adds each lane to one of the worker's `f32` accumulators.
    #[track_caller]
    pub fn accumulate(&mut self, value: Reg<T>) {
        self.0.consume(Action::Accumulate(Terms::Values, 1), value.raw);
    }

    /// [`accumulate`](Self::accumulate) with twice the accumulators (`f16v8acc`, `f32v4acc`). The instruction takes
    /// two vectors, so the body is unrolled and this costs half a slot a trip.
    #[track_caller]
    pub fn accumulate_wide(&mut self, value: Reg<T>) {
        self.0.consume(Action::Accumulate(Terms::Values, 2), value.raw);
    }

    /// [`accumulate_wide`](Self::accumulate_wide) of the magnitudes.
    #[track_caller]
    pub fn accumulate_magnitudes(&mut self, value: Reg<T>) {
        self.0.consume(Action::Accumulate(Terms::Magnitudes, 2), value.raw);
    }

    /// [`accumulate_wide`](Self::accumulate_wide) of the squares.
    #[track_caller]
    pub fn accumulate_squares(&mut self, value: Reg<T>) {
        self.0.consume(Action::Accumulate(Terms::Squares, 2), value.raw);
    }

    /// [`accumulate_wide`](Self::accumulate_wide), only to learn from
    /// [`Worker::saw_non_finite`](crate::Worker::saw_non_finite) whether `value` held a NaN or an infinity. An
    /// infinity may set the invalid flag.
    #[track_caller]
    pub fn watch(&mut self, value: Reg<T>) {
        self.accumulate_wide(value);
        self.0.reform(Form::Watch);
    }

    /// Sets the invalid flag if `value` holds a NaN, and never for an infinity. It compares the vectors of two trips
    /// with each other, so it costs half a slot a trip.
    #[track_caller]
    pub fn flag_nan(&mut self, value: Reg<T>) {
        self.0.consume(Action::FlagNan, value.raw);
    }

    /// Carries in `found`, which starts as 0, how many elements there are from the first one that equals
    /// `wanted` to the end of the loop. Halves count to 2048.
    ///
    /// It is three instructions. Each lane starts as a quiet NaN and has the vector's width added on
    /// every trip; its maximum is then taken with a not-equal mask, which is 0 at a match and else a NaN.
    #[track_caller]
    pub fn first_equal(&mut self, found: Reg<T>, x: Reg<T>, wanted: Reg<T>) -> Reg<T> {
        Reg::new(self.0.record(Action::Find { last: false }, T::KIND, [found.raw, x.raw, wanted.raw]))
    }

    /// [`first_equal`](Self::first_equal), but from the start of the loop to the last such element.
    #[track_caller]
    pub fn last_equal(&mut self, found: Reg<T>, x: Reg<T>, wanted: Reg<T>) -> Reg<T> {
        Reg::new(self.0.record(Action::Find { last: true }, T::KIND, [found.raw, x.raw, wanted.raw]))
    }
}

impl VectorBody<'_, f32> {
    /// Loads as many halves as a vector has lanes, and widens them (`f16v2tof32`).
    #[track_caller]
    pub fn load_widened(&mut self, span: Span<f16, impl Readable>) -> Reg<f32> {
        let halves: Reg<f16> = self.0.load(span.raw);
        Reg::new(self.0.record(
            Action::Compute(&instructions::WIDEN),
            Kind::Single,
            [halves.raw, Raw::NONE, Raw::NONE],
        ))
    }

    /// Rounds a vector to halves (`f32v2tof16`), and stores them.
    #[track_caller]
    pub fn store_narrowed(&mut self, span: Span<f16, Write>, value: Reg<f32>) {
        let halves = self.0.record(
            Action::Compute(&instructions::NARROW),
            Kind::Half,
            [value.raw, Raw::NONE, Raw::NONE],
        );
        self.0.store(span.raw, halves);
    }
}
