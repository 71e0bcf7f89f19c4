//! The counted worker. Each method is an instruction of the chip: it does the work and pays for it.

mod instructions;
pub(crate) mod memory;
pub(crate) mod op;
pub(crate) mod register;
pub(crate) mod span;

use std::ops::Range;

pub(crate) use instructions::Issue;
pub use instructions::{FloatOps, ScalarOps};
use memory::FieldMemory;
use op::{Kind, Op};
use register::{Float, Loadable, Private, Raw, Reg, Value};
use span::{RawSpan, Readable, Span, Unclaimed, Write};

use crate::fault::{Fault, raise};
use crate::listing::Listing;
use crate::repeat::{Accumulators, LoopRunner};
use crate::replay::{self, Tracer};
use crate::{InstructionMix, Target};

/// Reading the worker's number, then a multiply, a shift and a clamp for each end of its part.
const SPLIT_SLOTS: u64 = 7;

/// What all workers of a running vertex share.
pub(crate) struct Shared<'a> {
    pub(crate) target: &'a Target,
    pub(crate) fields: &'a mut [FieldMemory<'a>],
    pub(crate) loops: &'a mut LoopRunner,
    pub(crate) listing: Option<&'a mut Listing>,
    pub(crate) tracer: Option<&'a mut Tracer>,
    pub(crate) mix: InstructionMix,
    /// Slots saved by issuing two instructions together, less those lost to waiting for a result.
    pub(crate) overlapped: i64,
    /// Whether any worker has branched on data.
    pub(crate) branched: bool,
    pub(crate) next_register: u32,
}

impl Shared<'_> {
    /// The slots of all workers so far, not counting waits.
    #[inline(always)]
    pub(crate) fn slots(&self) -> u64 {
        let InstructionMix { memory, integer, branch, float, added } = self.mix;
        (memory + integer + branch + float + added).wrapping_sub(self.overlapped as u64)
    }

    /// Records that the instructions counted so far take `slots` in all.
    pub(crate) fn settle(&mut self, slots: u64) {
        self.overlapped += self.slots().wrapping_sub(slots) as i64;
    }
}

/// One of a tile's worker threads. Outside a repeat, each instruction takes one slot.
///
/// Arithmetic comes from [`FloatOps`] and [`ScalarOps`]. A Rust loop round instructions stands for
/// unrolled code; [`each`](Self::each) is a loop that pays for its branch.
pub struct Worker<'t, 'a> {
    pub(crate) shared: &'t mut Shared<'a>,
    pub(crate) id: usize,
    pub(crate) count: usize,
    pub(crate) invalid: bool,
    pub(crate) accumulators: Accumulators,
}

/// An index into a span: a `usize` that the code steps through, or a register computed from data.
pub trait Index: Copy {
    #[doc(hidden)]
    fn position(self, _: Private) -> Position;
}

/// An index, and the register that it is in, if any.
#[derive(Clone, Copy)]
pub struct Position(pub(crate) usize, pub(crate) Raw);

impl Index for usize {
    #[inline(always)]
    fn position(self, _: Private) -> Position {
        Position(self, Raw::NONE)
    }
}

impl Index for Reg<u32> {
    #[inline(always)]
    fn position(self, _: Private) -> Position {
        Position(self.raw.bits as usize, self.raw)
    }
}

/// Few runs are traced, so that code is kept out of the vertices' own.
#[cold]
#[inline(never)]
fn apart(work: impl FnOnce()) {
    work();
}

impl Issue for Worker<'_, '_> {
    #[inline(always)]
    fn issue(&mut self, op: Op, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        let mix = &mut self.shared.mix;
        *(if op.is_aux() { &mut mix.float } else { &mut mix.integer }) += 1;
        let (bits, invalid) =
            op::evaluate(op, result, [operands[0].bits, operands[1].bits, operands[2].bits]);
        self.invalid |= invalid;
        let out = self.register(result, bits);
        self.trace(move |tracer| tracer.issue(op, out, operands));
        out
    }
}

impl FloatOps for Worker<'_, '_> {}
impl ScalarOps for Worker<'_, '_> {}

impl<'a> Worker<'_, 'a> {
    #[inline(always)]
    pub(crate) fn register(&mut self, kind: Kind, bits: u32) -> Raw {
        self.shared.next_register = self.shared.next_register.wrapping_add(1);
        Raw { bits, id: self.shared.next_register % (Raw::RECORDED / 2), kind }
    }

    #[inline(always)]
    pub(crate) fn trace(&mut self, note: impl FnOnce(&mut Tracer)) {
        if let Some(tracer) = &mut self.shared.tracer {
            apart(|| note(tracer));
        }
    }

    /// Traces an access whose place may depend on data. The checks will not be made again, so they must hold
    /// for every element that it could reach.
    #[inline(always)]
    fn trace_access(
        &mut self,
        span: &RawSpan,
        index: Position,
        note: impl FnOnce(&mut Tracer, RawSpan, replay::Value),
    ) {
        if let Some(tracer) = &mut self.shared.tracer {
            let (field, span) = (&self.shared.fields[span.field], *span);
            apart(move || {
                let (span, index) = tracer.element(field, &span, index);
                note(tracer, span, index);
            });
        }
    }

    /// This worker's number, from 0.
    #[inline]
    pub fn id(&self) -> usize {
        self.id
    }

    /// How many workers run this vertex.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The machine.
    #[inline]
    pub fn target(&self) -> &'a Target {
        self.shared.target
    }

    /// Charges `slots` for set-up that is not worth spelling out. Listings show it apart, by name.
    #[inline]
    pub fn add_slots(&mut self, name: &'static str, slots: usize) {
        self.shared.mix.added += slots as u64;
        if let Some(listing) = &mut self.shared.listing {
            listing.add_slots(name, slots as u64);
        }
    }

    /// This worker's part of `0..len`, cut at multiples of `grain`. Takes 7 slots.
    #[inline]
    pub fn my_part(&mut self, len: usize, grain: usize) -> Range<usize> {
        self.shared.mix.integer += SPLIT_SLOTS;
        let each = len.div_ceil(grain).div_ceil(self.count) * grain;
        len.min(self.id * each)..len.min((self.id + 1) * each)
    }

    /// Takes `span` for this worker to write. Until the next join, no other may touch its words.
    #[inline]
    pub fn claim<T>(&mut self, span: Span<T, Unclaimed>) -> Span<T, Write> {
        self.shared.fields[span.raw.field].claim(&span.raw, self.id, true);
        Span::new(span.raw)
    }

    /// Takes part of a writable field to read. Until the next join, no worker may write it.
    #[inline]
    pub fn share<T>(&mut self, span: Span<T, Unclaimed>) -> Span<T> {
        self.shared.fields[span.raw.field].claim(&span.raw, self.id, false);
        Span::new(span.raw)
    }

    /// Puts a constant, or a length or offset from the vertex's state, in a register.
    #[inline(always)]
    pub fn constant<T: Value>(&mut self, value: T) -> Reg<T> {
        let mix = &mut self.shared.mix;
        *(if T::KIND == Kind::Word { &mut mix.integer } else { &mut mix.float }) += 1;
        Reg::new(self.register(T::KIND, value.register_bits()))
    }

    /// Loads one of the vertex's [parameters](crate::Field::parameter).
    pub fn parameter(&mut self, parameter: Parameter) -> Reg<u32> {
        self.shared.mix.memory += 1;
        let out = self.register(Kind::Word, parameter.value);
        self.trace(move |tracer| tracer.parameter(out, parameter.field));
        Reg::new(out)
    }

    /// Loads one element.
    #[inline(always)]
    pub fn load<T: Loadable>(&mut self, span: Span<T, impl Readable>, index: impl Index) -> Reg<T::Value> {
        self.shared.mix.memory += 1;
        let (raw, index) = (RawSpan { size: size_of::<T>(), ..span.raw }, index.position(Private(())));
        let bits = self.shared.fields[raw.field].load(&raw, index.0);
        let out = self.register(T::Value::KIND, bits);
        self.trace_access(&raw, index, move |tracer, span, index| tracer.load_into(out, span, index));
        Reg::new(out)
    }

    /// Stores one element. The chip stores whole words, so a half takes a load, a merge and a store.
    #[inline(always)]
    pub fn store<T: Loadable>(&mut self, span: Span<T, Write>, index: impl Index, value: Reg<T::Value>) {
        self.shared.mix.memory += 1;
        if size_of::<T>() < memory::WORD {
            self.shared.mix.memory += 1;
            self.shared.mix.integer += 1;
        }
        let (raw, index) = (RawSpan { size: size_of::<T>(), ..span.raw }, index.position(Private(())));
        self.trace_access(&raw, index, move |tracer, span, index| {
            tracer.store(span, index, tracer.value(value.raw))
        });
        self.shared.fields[raw.field].store(&raw, index.0, value.raw.bits);
    }

    /// The `len` elements from `start` on, which must be a multiple of the vector width into `span`
    /// for the cycles not to depend on it. Takes one slot, to add to the pointer.
    pub fn slice_at<T, A>(&mut self, span: Span<T, A>, start: Reg<u32>, len: usize) -> Span<T, A> {
        self.shared.mix.integer += 1;
        let mut part = span.slice(start.raw.bits as usize..start.raw.bits as usize + len);
        if let Some(tracer) = &mut self.shared.tracer {
            part.raw.shift = tracer.shift(&self.shared.fields[span.raw.field], &span.raw, start.raw, len);
        }
        part
    }

    /// Moves bits to the aux file. No instruction does that, so it takes a store and a load.
    pub fn to_aux<T: Float>(&mut self, bits: Reg<u32>) -> Reg<T> {
        self.shared.mix.memory += 2;
        let mask = u32::MAX >> (32 - 8 * size_of::<T>());
        let out = self.register(T::KIND, bits.raw.bits & mask);
        self.trace(move |tracer| {
            tracer.issue(Op::IAnd, out, [bits.raw, Raw { bits: mask, ..Raw::NONE }, Raw::NONE])
        });
        Reg::new(out)
    }

    /// Branches on whether `condition` is not zero. This is the only way to learn anything from data.
    ///
    /// A repeat body cannot branch:
    /// ```compile_fail,E0599
    /// use sim::prelude::*;
    /// fn cheat(w: &mut Worker, data: Span<u32>) {
    ///     w.repeat(4, |op| { let x = op.load(data); if op.branch(x) {} });
    /// }
    /// ```
    /// ```compile_fail
    /// use sim::prelude::*;
    /// fn cheat(w: &mut Worker, data: Span<u32>) {
    ///     w.repeat(4, |op| { let x = op.load(data); if w.branch(x) {} });
    /// }
    /// ```
    #[inline(always)]
    pub fn branch(&mut self, condition: Reg<u32>) -> bool {
        self.shared.mix.branch += 1;
        self.shared.branched = true;
        self.trace(move |tracer| tracer.branch(condition.raw));
        condition.raw.bits != 0
    }

    /// Branches to a `trap` if `condition` is not zero, which ends the run with `reason` as its error.
    pub fn trap_if(&mut self, condition: Reg<u32>, reason: &'static str) {
        self.shared.mix.branch += 1;
        self.trace(move |tracer| tracer.branch(condition.raw));
        if condition.raw.bits != 0 {
            raise(None, Fault::Trapped(reason));
        }
    }

    /// A branch that does not depend on data, such as the one that closes a counted loop.
    #[inline(always)]
    pub fn jump(&mut self) {
        self.shared.mix.branch += 1;
    }

    /// A loop that may branch inside, and pays one slot a trip for going round.
    #[inline(always)]
    pub fn each<I>(&mut self, items: impl IntoIterator<Item = I>, mut body: impl FnMut(&mut Self, I)) {
        for item in items {
            body(self, item);
            self.jump();
        }
    }

    /// Issues one main and one aux instruction in one slot. Neither can use the other's result.
    #[inline(always)]
    pub fn bundle<M, A>(
        &mut self,
        main: impl FnOnce(&mut Self) -> M + Send,
        aux: impl FnOnce(&mut Self) -> A + Send,
    ) -> (M, A) {
        let counts = |w: &Self| {
            let InstructionMix { memory, integer, branch, float, added } = w.shared.mix;
            (memory + integer + branch, float, added, w.shared.overlapped)
        };
        let (mains, floats, added, overlapped) = counts(self);
        let from_main = main(self);
        let between = counts(self);
        let from_aux = aux(self);
        if between != (mains + 1, floats, added, overlapped)
            || counts(self) != (mains + 1, floats + 1, added, overlapped)
        {
            raise(None, Fault::Unsupported("a bundle holds one main instruction and one aux instruction"));
        }
        self.shared.overlapped += 1;
        (from_main, from_aux)
    }

    /// Not zero if a comparison has met a NaN since the launch or the last clearing. Takes 3 slots:
    /// reading the status register, moving it across and masking it.
    #[inline]
    pub fn invalid_flag(&mut self) -> Reg<u32> {
        self.shared.mix.float += 1;
        self.shared.mix.integer += 2;
        if self.invalid {
            self.trace(Tracer::spoil);
        }
        Reg::new(self.register(Kind::Word, self.invalid.into()))
    }

    /// Clears the invalid flag.
    pub fn clear_flags(&mut self) {
        self.shared.mix.float += 1;
        self.invalid = false;
    }
}

/// A word in a vertex's state, which [`Worker::parameter`] loads.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub(crate) field: usize,
    pub(crate) value: u32,
}
