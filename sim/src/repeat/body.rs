//! What vertex code can do inside a repeat. Each method records a node.

use std::marker::PhantomData;

use super::recording::{Action, Packed, Recording};
use crate::fault::{Fault, raise};
use crate::worker::op::{Kind, Op};
use crate::worker::register::{Float, Loadable, Private, Raw, Reg};
use crate::worker::span::{Readable, Span, Write};
use crate::worker::{FloatOps, Issue, ScalarOps};

/// The body of a hardware repeat that takes one element a trip. It has no branches.
pub struct Body<'r>(pub(crate) &'r mut Recording);

impl Issue for Body<'_> {
    #[inline(always)]
    fn issue(&mut self, op: Op, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        self.0.compute(op, result, operands)
    }
}

impl FloatOps for Body<'_> {}
impl ScalarOps for Body<'_> {}

impl Body<'_> {
    /// Loads this trip's element of `span`.
    #[inline(always)]
    pub fn load<T: Loadable>(&mut self, span: Span<T, impl Readable>) -> Reg<T::Value> {
        self.0.access(Action::Load, span.raw, Raw::NONE, Raw::NONE)
    }

    /// Stores this trip's element of `span`. A half takes a load, a merge and a store.
    #[inline(always)]
    pub fn store<T: Loadable>(&mut self, span: Span<T, Write>, value: Reg<T::Value>) {
        self.0.access::<T::Value>(Action::Store, span.raw, Raw::NONE, value.raw);
    }

    /// Loads this trip's two elements of `span` in one instruction. Its field should be aligned.
    #[inline(always)]
    pub fn load_pair<T: Float>(&mut self, span: Span<T, impl Readable>) -> [Reg<T>; 2] {
        let [even, odd] = span.pairs();
        [self.load(even), self.0.access(Action::LoadPaired, odd.raw, Raw::NONE, Raw::NONE)]
    }

    /// Stores this trip's two elements of `span` in one instruction. Its field should be aligned.
    #[inline(always)]
    pub fn store_pair(&mut self, span: Span<f32, Write>, values: [Reg<f32>; 2]) {
        span.pairs().into_iter().zip(values).for_each(|(span, value)| self.store(span, value));
        self.0.flag_last();
    }

    /// Loads the element of `span` that `index` picks.
    #[inline(always)]
    pub fn load_at<T: Loadable>(&mut self, span: Span<T, impl Readable>, index: Reg<u32>) -> Reg<T::Value> {
        self.0.access(Action::LoadAt, span.raw, index.raw, Raw::NONE)
    }

    /// Stores the element of `span` that `index` picks. The next trip's loads from it wait for this.
    #[inline(always)]
    pub fn store_at<T: Loadable>(&mut self, span: Span<T, Write>, index: Reg<u32>, value: Reg<T::Value>) {
        self.0.access::<T::Value>(Action::StoreAt, span.raw, index.raw, value.raw);
    }

    /// The trip's number, from 0. It is free in a body that steps through a span, whose pointer
    /// stands for it, as long as it is only selected or stored.
    #[inline(always)]
    pub fn index(&mut self) -> Reg<u32> {
        self.0.record(Action::Index, Raw::NONE)
    }

    /// Adds to the worker's `f32` accumulators.
    #[inline(always)]
    pub fn accumulate<T: Float>(&mut self, value: Reg<T>) {
        self.0.record::<T>(Action::Accumulate, value.raw);
    }
}

/// The body of a hardware repeat that takes one vector of `T` a trip, however wide the target makes it.
/// A register from outside the loop is broadcast to every lane.
pub struct VectorBody<'r, T>(pub(crate) &'r mut Recording, pub(crate) PhantomData<T>);

impl<T: Float> Issue for VectorBody<'_, T> {
    #[inline(always)]
    fn issue(&mut self, op: Op, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        if result != T::KIND {
            raise(None, Fault::Unsupported("a vector loop works on one float type"));
        }
        self.0.compute(op, result, operands)
    }
}

impl<T: Float> FloatOps for VectorBody<'_, T> {}

impl<T: Float> VectorBody<'_, T> {
    /// Loads this trip's vector of another span, which must be aligned as the loop's own is.
    #[inline(always)]
    pub fn load(&mut self, span: Span<T, impl Readable>) -> Reg<T> {
        self.0.access(Action::Load, span.raw, Raw::NONE, Raw::NONE)
    }

    /// Loads a vector in the same instruction as the load before (`ld2x64pace`, `ld128`). On the chip
    /// the two must lie in different memory banks, which is not checked.
    #[inline(always)]
    pub fn load_paired(&mut self, span: Span<T, impl Readable>) -> Reg<T> {
        if self.0.nodes().last().is_none_or(|node| node.unpack().action != Action::Load) {
            raise(None, Fault::Unsupported("a paired load must come straight after a plain one"));
        }
        self.0.access(Action::LoadPaired, span.raw, Raw::NONE, Raw::NONE)
    }

    /// Stores this trip's vector of `span`, which must be aligned as the loop's own is.
    #[inline(always)]
    pub fn store(&mut self, span: Span<T, Write>, value: Reg<T>) {
        self.0.access::<T>(Action::Store, span.raw, Raw::NONE, value.raw);
    }

    /// Stores a vector in the same instruction as the next trip's first load (`ldst64pace`), once in a
    /// body. On the chip the two must lie in different memory banks, which is not checked.
    #[inline(always)]
    pub fn store_paired(&mut self, span: Span<T, Write>, value: Reg<T>) {
        if self.0.nodes().iter().map(|node| node.unpack()).any(|node| node.combined && node.stores()) {
            raise(None, Fault::Unsupported("a body can pair only one store with its load"));
        }
        self.store(span, value);
        self.0.flag_last();
    }

    /// Gives each instruction a slot of its own, as in a loop that nobody has scheduled.
    #[inline(always)]
    pub fn unbundled(&mut self) {
        self.0.nodes()[0].0 |= Packed::FLAG;
    }

    /// Adds each lane to one of the worker's `f32` accumulators.
    #[inline(always)]
    pub fn accumulate(&mut self, value: Reg<T>) {
        self.0.record::<T>(Action::Accumulate, value.raw);
    }

    /// Sums `value` only to learn from [`Worker::saw_non_finite`](crate::Worker::saw_non_finite) whether
    /// it held a NaN or an infinity. The wide accumulate takes two vectors, so the body is unrolled
    /// and this costs half a slot a trip.
    #[inline(always)]
    pub fn watch(&mut self, value: Reg<T>) {
        self.0.record::<T>(Action::Watch, value.raw);
    }

    /// Carries in `found`, which starts as 0, how many elements there are from the first one that equals
    /// `wanted` to the end of the loop. Halves count to 2048.
    ///
    /// It is three instructions. Each lane starts at minus infinity and has the vector's width added on
    /// every trip; its maximum is then taken with a not-equal mask, which is 0 at a match and else a NaN.
    #[inline(always)]
    pub fn first_equal(&mut self, found: Reg<T>, x: Reg<T>, wanted: Reg<T>) -> Reg<T> {
        self.count_from_match(Action::CountDown, found, x, wanted)
    }

    /// [`first_equal`](Self::first_equal), but from the start of the loop to the last such element.
    #[inline(always)]
    pub fn last_equal(&mut self, found: Reg<T>, x: Reg<T>, wanted: Reg<T>) -> Reg<T> {
        self.count_from_match(Action::CountUp, found, x, wanted)
    }

    /// The host masks a count instead, which gives the same and does not depend on the order of trips.
    #[inline(always)]
    fn count_from_match(&mut self, counting: Action, found: Reg<T>, x: Reg<T>, wanted: Reg<T>) -> Reg<T> {
        let (differs, count) = (self.not_equal(x, wanted), self.0.record(counting, Raw::NONE));
        let marked = self.and_not(count, differs);
        self.0.flag_last();
        self.max(found, marked)
    }
}
