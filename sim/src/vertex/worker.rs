//! The counted worker. Each method is an instruction of the chip: it does the work and pays for it.

use std::cell::Cell;
use std::ops::Range;

use super::instructions::{AND, FloatOps, Issue, ScalarOps};
use super::lister::Part;
use super::machine::Machine;
use super::register::{Float, Index, Loadable, Parameter, Private, Raw, Reg, Value};
use super::selection::{access_row, pipe_of};
use super::span::{Moved, RawSpan, Readable, Span, Unclaimed, Write};
use crate::dtype::WORD;
use crate::fault::{Fault, raise};
use crate::host::Held;
use crate::host::body::Kind;
use crate::host::kernel::Kernel;
use crate::host::place::Place;
use crate::isa::{Pipe, float, integer};
use crate::timing::{Charge, constant_slots};
use crate::{InstructionMix, Target};

/// One of a tile's worker threads. Outside a repeat, most instructions take one slot.
///
/// Arithmetic comes from [`FloatOps`] and [`ScalarOps`]. A Rust loop round instructions stands for
/// unrolled code; [`each`](Self::each) is a loop that pays for its branch.
pub struct Worker<'t, 'a> {
    pub(super) machine: &'t mut Machine<'a>,
    pub(super) has_asked_id: Cell<bool>,
}

impl Issue for Worker<'_, '_> {
    #[track_caller]
    fn issue(&mut self, kernel: &'static Kernel, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        let (machine, row) = (&mut *self.machine, &kernel.rows[0]);
        machine.begin();
        let values = [machine.read(operands[0]), machine.read(operands[1]), machine.read(operands[2])];
        let mut charge = Charge::one(row, pipe_of(row, result));
        kernel.lead_up.iter().for_each(|row| charge.add(Charge::one(row, Pipe::Aux), 1));
        if let Some(number) =
            operands[1].as_number().filter(|&number| number != 0 && !row.takes_immediate(number))
        {
            charge.add(Charge::plain([0, constant_slots(number, false).into(), 0, 0]), 1);
        } else if operands[2].is_absent() {
        } else if kernel.is::<integer::Movz>() && operands[2].name() != 0 {
            machine.allocator.overwrite(operands[2].name());
        } else if kernel.is::<float::Clamp<u16>>() {
            // The bounds are packed into one register.
            charge.add(Charge::plain([0, 0, 0, 1]), 1);
        }
        machine.issue(charge);
        let held = machine.batch.compute(kernel, values);
        machine.result(result, held)
    }
}

impl FloatOps for Worker<'_, '_> {}
impl ScalarOps for Worker<'_, '_> {}

impl Machine<'_> {
    /// Starts an instruction, or a short run of them: so many loads and stores, integer instructions, branches and
    /// float instructions.
    #[track_caller]
    pub(super) fn begin_plain(&mut self, [memory, integer, branch, float]: [u16; 4]) {
        self.begin();
        self.issue(Charge::plain([memory.into(), integer.into(), branch.into(), float.into()]));
    }

    #[inline]
    pub(super) fn index(&mut self, index: Result<usize, Raw>) -> Result<usize, Held> {
        index.map_err(|register| self.read(register))
    }

    #[track_caller]
    fn load(&mut self, span: &RawSpan, index: Result<usize, Raw>, kind: Kind) -> Raw {
        self.begin();
        self.issue(Charge::one(access_row(span.place.size, kind, false, false), Pipe::Main));
        self.check_span(span);
        let index = self.index(index);
        let held = self.batch.load(&span.place, index);
        self.result(kind, held)
    }

    #[track_caller]
    fn store(&mut self, span: &RawSpan, index: Result<usize, Raw>, value: Raw) {
        self.begin_plain(if span.place.size < WORD { [2, 1, 0, 0] } else { [1, 0, 0, 0] });
        if span.place.size == 1 {
            raise(Some(span.place.field), Fault::Unsupported("the chip cannot store single bytes"));
        }
        self.check_span(span);
        let (index, value) = (self.index(index), self.read(value));
        self.batch.store(&span.place, index, value);
    }

    #[track_caller]
    fn claim(&mut self, span: RawSpan, writes: bool) -> RawSpan {
        self.begin();
        self.check_span(&span);
        self.batch.claim(&span.place, writes);
        RawSpan { scope: self.scope(), ..span }
    }

    #[track_caller]
    fn slice_at(&mut self, span: RawSpan, start: Raw, len: Result<usize, Raw>) -> RawSpan {
        self.begin_plain([0, 1, 0, 0]);
        self.check_span(&span);
        let (start, count, place, mut shift_bits) = (self.read(start), self.index(len), span.place, 0);
        let shift = self.batch.make(|registers, member| {
            let (whole, start) =
                (place.strips(registers).of(member), registers.get(start).of(member) as usize);
            let part =
                whole.part(start, count.unwrap_or_else(|count| registers.get(count).of(member) as usize));
            // An empty span must still point inside its field.
            let shift = if part.len == 0 { 0 } else { (part.at - place.start * place.size) as u32 };
            shift_bits |= shift;
            shift
        });
        self.depends_on_data = true;
        let place = Place { shift, len: count.unwrap_or(place.len), count: count.err(), ..place };
        let moved = Some(Moved { name: self.now, bounds: span.bounds(), shift_bits });
        RawSpan { place, promise: 0, scope: self.scope(), moved, ..span }
    }
}

impl<'a> Worker<'_, 'a> {
    /// This worker's number, from 0. The first use in a vertex of several workers takes 4 slots, to read it and make
    /// an offset of it.
    #[inline]
    pub fn id(&self) -> usize {
        self.has_asked_id.set(true);
        self.machine.batch.worker
    }

    /// How many workers run this vertex.
    #[inline]
    pub fn count(&self) -> usize {
        self.machine.prepared.len()
    }

    /// The machine.
    #[inline]
    pub fn target(&self) -> &'a Target {
        self.machine.launch.target
    }

    /// Charges `slots` for set-up that is not worth spelling out. Listings show it apart, by name.
    #[track_caller]
    pub fn add_slots(&mut self, name: &'static str, slots: usize) {
        self.machine.begin();
        if slots > u32::MAX as usize {
            raise(None, Fault::Unsupported("`add_slots` takes fewer than 2^32 slots"));
        }
        self.machine.charge(
            Part::Added(name),
            Charge::of(InstructionMix { added: slots as u64, ..InstructionMix::default() }),
        );
    }

    /// This worker's part of `0..len`, cut at multiples of `grain`. It takes 5 slots to find and clamp the two ends,
    /// besides those of [`id`](Self::id).
    #[track_caller]
    pub fn my_part(&mut self, len: usize, grain: usize) -> Range<usize> {
        self.machine.begin_plain([0, 5, 0, 0]);
        if grain == 0 {
            raise(None, Fault::Unsupported("`my_part` needs a grain of at least 1"));
        }
        let (id, each) = (self.id(), len.div_ceil(grain).div_ceil(self.count()) * grain);
        len.min(id * each)..len.min((id + 1) * each)
    }

    /// Takes `span` for this worker to write. Until the next join, no other may touch its words.
    #[track_caller]
    pub fn claim<T>(&mut self, span: Span<T, Unclaimed>) -> Span<T, Write> {
        Span::new(self.machine.claim(span.raw, true))
    }

    /// Takes part of a writable field to read. Until the next join, no worker may write it.
    #[track_caller]
    pub fn share<T>(&mut self, span: Span<T, Unclaimed>) -> Span<T> {
        Span::new(self.machine.claim(span.raw, false))
    }

    /// Puts a constant in a register. It takes one slot if its bits are all in the low 20 or in the top 12, and else
    /// two. A half other than 0 takes two.
    #[track_caller]
    pub fn constant<T: Value>(&mut self, value: T) -> Reg<T> {
        let bits = value.register_bits();
        let slots = constant_slots(bits, T::KIND == Kind::Half).into();
        self.machine.begin_plain(if T::KIND == Kind::Word { [0, slots, 0, 0] } else { [0, 0, 0, slots] });
        let name = if bits == 0 { 0 } else { self.machine.now };
        Reg::new(Raw::new(Held::same(bits), T::KIND, self.machine.scope(), name))
    }

    /// Loads one of the vertex's [parameters](crate::Field::parameter).
    #[track_caller]
    pub fn parameter<T: Value>(&mut self, parameter: Parameter<T>) -> Reg<T> {
        let machine = &mut *self.machine;
        machine.begin_plain([1, 0, 0, 0]);
        let (all, width) = (machine.parameters, machine.launch.declared.len());
        let held = machine.batch.make(|_, member| match all[member * width + parameter.field] {
            single if T::KIND == Kind::Half => half::f16::from_f32(f32::from_bits(single)).register_bits(),
            word => word,
        });
        Reg::new(machine.result(T::KIND, held))
    }

    /// Loads one element. A byte or a half that is an integer is extended with zeros.
    #[track_caller]
    pub fn load<T: Loadable>(&mut self, span: Span<T, impl Readable>, index: impl Index) -> Reg<T::Value> {
        Reg::new(self.machine.load(&span.raw, index.position(Private(())), T::Value::KIND))
    }

    /// Stores one element. The chip stores whole words, so a half takes a load, a merge and a store.
    #[track_caller]
    pub fn store<T: Loadable>(&mut self, span: Span<T, Write>, index: impl Index, value: Reg<T::Value>) {
        self.machine.store(&span.raw, index.position(Private(())), value.raw);
    }

    /// The `len` elements from `start` on. Takes one slot, to add to the pointer. If `len` is a register too, the
    /// result can be looped over and indexed, but not cut again.
    #[track_caller]
    pub fn slice_at<T, A>(&mut self, span: Span<T, A>, start: Reg<u32>, len: impl Index) -> Span<T, A> {
        Span::new(self.machine.slice_at(span.raw, start.raw, len.position(Private(()))))
    }

    /// Moves bits to the aux file. No instruction does that, so it takes a store and a load.
    #[track_caller]
    pub fn to_aux<T: Float>(&mut self, bits: Reg<u32>) -> Reg<T> {
        let machine = &mut *self.machine;
        machine.begin_plain([2, 0, 0, 0]);
        let (bits, mask) = (machine.read(bits.raw), Held::same(u32::MAX >> (32 - 8 * size_of::<T>())));
        let held = machine.batch.compute(&AND, [bits, mask, Held::same(0)]);
        Reg::new(machine.result(T::KIND, held))
    }

    /// Issues one main and one aux instruction in one slot. Neither can use the other's result. If a method stands
    /// for several instructions, the others take slots of their own.
    #[track_caller]
    pub fn bundle<M, A>(
        &mut self,
        main: impl FnOnce(&mut Self) -> M + Send,
        aux: impl FnOnce(&mut Self) -> A + Send,
    ) -> (M, A) {
        let before = self.machine.issued;
        let from_main = main(self);
        let between = self.machine.issued;
        self.machine.is_bundling = true;
        let from_aux = aux(self);
        let only_on = |pipe: usize, before: [u64; 2], after: [u64; 2]| {
            after[pipe] > before[pipe] && after[1 - pipe] == before[1 - pipe]
        };
        if !only_on(0, before, between) || !only_on(1, between, self.machine.issued) {
            self.machine.begin();
            raise(None, Fault::Unsupported("a bundle holds one main instruction and one aux instruction"));
        }
        (from_main, from_aux)
    }

    /// Not zero if an instruction has been invalid, as a comparison with a NaN is, since the launch or the last
    /// clearing. Takes 3 slots: reading the status register, moving it across and masking it. The first use takes one
    /// more, for having made such instructions harmless.
    #[track_caller]
    pub fn invalid_flag(&mut self) -> Reg<u32> {
        let machine = &mut *self.machine;
        machine.begin_plain([0, 2, 0, 1]);
        machine.prepare(|done| &mut done.has_benign_flags, Charge::plain([0, 0, 0, 1]));
        let held = machine.batch.invalid_flag();
        Reg::new(machine.result(Kind::Word, held))
    }

    /// Clears the invalid flag, with a `setzi` and a `uput`.
    #[track_caller]
    pub fn clear_flags(&mut self) {
        self.machine.begin_plain([0, 0, 0, 2]);
        self.machine.batch.clear_flags();
    }

    /// Reads, adds up and clears the accumulators, at one slot for each that is in use.
    #[track_caller]
    pub fn take_sum(&mut self) -> Reg<f32> {
        let machine = &mut *self.machine;
        let used = std::mem::take(&mut machine.prepared().sums).max(1);
        machine.prepared().purposes = [false; 2];
        machine.begin_plain([0, 0, 0, used as u16]);
        let sum = machine.batch.take_sum(used);
        Reg::new(machine.result(Kind::Single, sum))
    }

    /// Not zero if a loop has [watched](crate::VectorBody::watch) a NaN or an infinity since the last call, or if the
    /// sum of what it watched has overflowed. It takes the sum, and tests its exponent.
    #[track_caller]
    pub fn saw_non_finite(&mut self) -> Reg<u32> {
        let sum = self.take_sum();
        let bits = self.to_main(sum);
        let unsigned = self.shl(bits, 1);
        let exponent = self.shr(unsigned, 24);
        self.ieq(exponent, 0xff)
    }
}
