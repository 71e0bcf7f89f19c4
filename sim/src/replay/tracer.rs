//! Writes a tape while a vertex runs.

use rustc_hash::FxHashMap;

use super::tape::{Action, Entry, PackedSpan, Slot, Tape, ZERO};
use crate::field::{Field, Role};
use crate::repeat::sum_rows::RowSum;
use crate::repeat::sweeps::Visit;
use crate::vertex::Timing;
use crate::worker::Position;
use crate::worker::memory::{FieldMemory, WORD};
use crate::worker::op::{self, Kind, Op};
use crate::worker::register::Raw;
use crate::worker::span::{RawSpan, SHIFT_MATTERED};

/// A vertex that issues more than this is not replayed, which bounds the memory that a tape takes.
const MOST_ENTRIES: usize = 1 << 17;
/// Enough for each worker of a real chip to have one.
const RECENT_SWEEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Value {
    /// The same for every vertex that follows the tape.
    Known(u32),
    Traced(Slot),
}

impl Default for Value {
    fn default() -> Self {
        NOTHING
    }
}

pub(super) const NOTHING: Value = Value::Known(0);

/// How many elements data moves a span by, and how many it did in the traced run.
#[derive(Clone, Copy)]
struct Shift {
    elements: Value,
    traced: usize,
}

#[derive(Default)]
pub(crate) struct Tracer {
    pub(super) tape: Tape,
    /// The entry that gives each register, by its id; `ZERO` if its value is known.
    registers: Vec<Slot>,
    shifts: Vec<Shift>,
    roles: Vec<Role>,
    /// The latest places in inputs that have been swept, as a ring, and how many there have been.
    swept: [PackedSpan; RECENT_SWEEPS],
    sweeps: usize,
    /// What is in each word of scratch that was last stored to at a known place, by field and word.
    words: FxHashMap<(usize, usize), Value>,
    /// The first values of the registers that the next loop carries.
    pub(super) carried: Vec<Value>,
    /// Room for a loop's values.
    pub(super) nodes: Vec<Value>,
    /// The most that any count of ones could have reached.
    pub(super) counted: u64,
    is_spoilt: bool,
}

impl Tracer {
    /// Starts on a vertex with these fields.
    pub(crate) fn start(&mut self, declared: &[Field], fields: &[FieldMemory]) {
        SHIFT_MATTERED.set(false);
        self.tape.clear();
        self.registers.clear();
        self.shifts.clear();
        self.words.clear();
        self.carried.clear();
        self.roles.clear();
        self.roles.extend(declared.iter().map(|field| field.role));
        self.swept = Default::default();
        // Places on a tape have 32 bits.
        (self.counted, self.is_spoilt) =
            (0, fields.iter().any(|field| i32::try_from(field.bytes().len()).is_err()));
    }

    /// Returns whether the [tape](Self::tape) can be played.
    pub(crate) fn finish(&mut self, timing: Timing) -> bool {
        self.require(!SHIFT_MATTERED.get());
        if !self.is_spoilt {
            self.tape.timing = timing;
            self.tape.assign_slots();
        }
        !self.is_spoilt
    }

    pub(crate) fn tape(&self) -> &Tape {
        &self.tape
    }

    /// The vertex has done something that a tape cannot stand for.
    pub(crate) fn spoil(&mut self) {
        self.is_spoilt = true;
    }

    pub(super) fn is_spoilt(&self) -> bool {
        self.is_spoilt
    }

    pub(super) fn require(&mut self, holds: bool) {
        self.is_spoilt |= !holds;
    }

    #[inline(always)]
    pub(super) fn push(&mut self, action: Action, [a, b, c]: [Value; 3]) -> Value {
        self.require(self.tape.entries.len() < MOST_ENTRIES);
        if self.is_spoilt {
            return NOTHING;
        }
        let entries = &mut self.tape.entries;
        let mut slot = |value| match value {
            Value::Traced(slot) => slot,
            NOTHING => ZERO,
            Value::Known(bits) => {
                entries.push(Entry { action: Action::Constant(bits), inputs: [ZERO; 3], output: ZERO });
                entries.len() as Slot - 1
            }
        };
        let inputs = [slot(a), slot(b), slot(c)];
        entries.push(Entry { action, inputs, output: ZERO });
        Value::Traced(entries.len() as Slot - 1)
    }

    #[inline]
    pub(crate) fn value(&self, register: Raw) -> Value {
        match self.registers.get(register.id as usize) {
            None | Some(&ZERO) => Value::Known(register.bits),
            Some(&slot) => Value::Traced(slot),
        }
    }

    /// Says what the newest register holds.
    #[inline]
    pub(super) fn define(&mut self, id: u32, value: Value) {
        if let Value::Traced(slot) = value {
            self.require((self.registers.len()..8 * MOST_ENTRIES).contains(&(id as usize)));
            if !self.is_spoilt {
                while self.registers.len() < id as usize {
                    self.registers.push(ZERO);
                }
                self.registers.push(slot);
            }
        }
    }

    #[inline(always)]
    pub(super) fn compute(&mut self, op: Op, kind: Kind, operands: [Value; 3]) -> Value {
        match (op, operands) {
            (Op::ToMain, [same, ..]) | (Op::IAdd, [same, NOTHING, _] | [NOTHING, same, _]) => same,
            (_, [Value::Known(a), Value::Known(b), Value::Known(c)]) => {
                let (bits, invalid) = op::evaluate(op, kind, [a, b, c]);
                self.require(!invalid);
                Value::Known(bits)
            }
            _ => self.push(Action::Compute(op, kind), operands),
        }
    }

    #[inline(never)]
    pub(crate) fn issue(&mut self, op: Op, out: Raw, [a, b, c]: [Raw; 3]) {
        let value = self.compute(op, out.kind, [self.value(a), self.value(b), self.value(c)]);
        self.define(out.id, value);
    }

    pub(crate) fn parameter(&mut self, out: Raw, field: usize) {
        let value = self.push(Action::Parameter { field }, [NOTHING; 3]);
        self.define(out.id, value);
    }

    pub(crate) fn branch(&mut self, condition: Raw) {
        self.expect(self.value(condition), condition.bits == 0);
    }

    fn expect(&mut self, value: Value, zero: bool) {
        if let Value::Traced(_) = value {
            self.push(Action::Expect { zero }, [value, NOTHING, NOTHING]);
        }
    }

    /// The shift of the `len` elements of `span` from `start` on.
    pub(crate) fn shift(&mut self, field: &FieldMemory, span: &RawSpan, start: Raw, len: usize) -> u32 {
        let (first, before) = (self.value(start), self.shift_of(span));
        if first == Value::Known(start.bits) {
            return span.shift;
        }
        // No check may depend on where the part is.
        self.require(field.written.is_empty() && field.owners.is_empty() && len > 0);
        let is_outside =
            self.compute(Op::ULess, Kind::Word, [Value::Known((span.len - len) as u32), first, NOTHING]);
        self.expect(is_outside, true);
        let moved = match span.stride {
            1 => first,
            stride => self.compute(Op::IMul, Kind::Word, [first, Value::Known(stride as u32), NOTHING]),
        };
        let elements = self.compute(Op::IAdd, Kind::Word, [before.elements, moved, NOTHING]);
        self.shifts.push(Shift { elements, traced: before.traced + start.bits as usize * span.stride });
        self.shifts.len() as u32
    }

    #[inline(always)]
    fn shift_of(&self, span: &RawSpan) -> Shift {
        span.shift
            .checked_sub(1)
            .map_or(Shift { elements: NOTHING, traced: 0 }, |number| self.shifts[number as usize])
    }

    /// Where `span` would be had data not moved it, and how far data does.
    #[inline(always)]
    pub(super) fn unshifted(&self, span: &RawSpan) -> (PackedSpan, Value) {
        let shift = self.shift_of(span);
        let (start, len, stride) =
            (span.start.wrapping_sub(shift.traced) as u32, span.len as u32, span.stride as u32);
        (PackedSpan { field: span.field as u8, size: span.size as u8, start, len, stride }, shift.elements)
    }

    /// Notes a sweep.
    pub(super) fn visit(&mut self, place: PackedSpan, shift: Value) -> Visit {
        if shift == NOTHING && matches!(self.roles[usize::from(place.field)], Role::Input | Role::Regions) {
            if self.swept.contains(&place) {
                return Visit::Again;
            }
            (self.swept[self.sweeps % RECENT_SWEEPS], self.sweeps) = (place, self.sweeps + 1);
        }
        Visit::First
    }

    /// The span and the index for an access to one element.
    #[inline(always)]
    pub(crate) fn element(
        &mut self,
        field: &FieldMemory,
        span: &RawSpan,
        Position(at, register): Position,
    ) -> (RawSpan, Value) {
        match self.value(register) {
            Value::Known(_) => (span.element(at), NOTHING),
            index => {
                self.require(field.first_unwritten(span.extent()).is_none());
                (*span, index)
            }
        }
    }

    /// The key in `words` of a whole word of scratch at a known place.
    #[inline(always)]
    fn word(&self, span: &RawSpan, index: Value) -> Option<(usize, usize)> {
        let is_plain = (span.size, span.shift, index) == (WORD, 0, NOTHING) && span.len > 0;
        (is_plain && self.roles[span.field] == Role::Scratch).then_some((span.field, span.start))
    }

    #[inline(always)]
    pub(super) fn load(&mut self, span: RawSpan, index: Value) -> Value {
        if let Some(&stored) = self.word(&span, index).and_then(|word| self.words.get(&word)) {
            return stored;
        }
        let (span, shift) = self.unshifted(&span);
        self.push(Action::Load(span), [shift, index, NOTHING])
    }

    #[inline]
    pub(crate) fn load_into(&mut self, out: Raw, span: RawSpan, index: Value) {
        let value = self.load(span, index);
        self.define(out.id, value);
    }

    #[inline]
    pub(crate) fn store(&mut self, span: RawSpan, index: Value, value: Value) {
        match self.word(&span, index) {
            Some(word) if !self.is_spoilt => _ = self.words.insert(word, value),
            _ if self.roles[span.field] == Role::Scratch => self.forget_words(),
            _ => {}
        }
        let (span, shift) = self.unshifted(&span);
        self.push(Action::Store(span), [shift, index, value]);
    }

    /// Memory is about to be written in a way that `words` does not follow.
    pub(super) fn forget_words(&mut self) {
        if !self.words.is_empty() {
            self.words = FxHashMap::default();
        }
    }

    /// Notes the next register that a loop is to carry.
    pub(crate) fn carry(&mut self, first: Raw) -> Raw {
        self.carried.push(self.value(first));
        first
    }

    /// `tally` is `None` if the accumulators hold more than a count.
    pub(crate) fn take_sum(&mut self, out: Raw, tally: Option<Value>) {
        self.require(tally.is_some() && u32::try_from(self.counted).is_ok());
        let sum = self.compute(Op::UintToFloat, Kind::Single, [tally.unwrap_or_default(), NOTHING, NOTHING]);
        self.define(out.id, sum);
    }

    pub(crate) fn sum_rows(&mut self, sum: RowSum) {
        self.require(sum.matrix.shift == 0 && sum.sums.shift == 0);
        self.forget_words();
        self.push(Action::SumRows { number: self.tape.row_sums.len() }, [NOTHING; 3]);
        self.tape.row_sums.extend((!self.is_spoilt).then_some(sum));
    }

    /// The workers wait for the slowest, or the vertex ends.
    pub(crate) fn meet(&mut self, clocks: &[u64]) {
        if !self.tape.corrections.is_empty() && !self.is_spoilt {
            let start = self.tape.clocks.len();
            self.tape.clocks.extend(clocks);
            self.push(Action::Meet { clocks: start..start + clocks.len() }, [NOTHING; 3]);
        }
    }
}
