//! Recording a repeat body.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use crate::fault::{Fault, raise};
use crate::worker::op::{Kind, Op};
use crate::worker::register::{Float, Loadable, Private, Raw, Reg, Value};
use crate::worker::span::{RawSpan, Readable, Span, Write};
use crate::worker::{FloatOps, Issue, ScalarOps};

/// Far more than any target's repeat body holds.
const MAX_NODES: usize = 1 << 14;

/// What a recorded value or effect comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Node 0, which absent operands point at.
    Nothing,
    /// A register set before the loop.
    Invariant,
    Immediate,
    /// State from the previous trip. Its operand is the node that gives the next trip's.
    Carried,
    Compute(Op),
    Load,
    /// The second half of a combined load.
    LoadPaired,
    LoadAt,
    Store,
    StoreAt,
    Index,
    CountUp,
    CountDown,
    Accumulate,
    Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub(crate) action: Action,
    pub(crate) kind: Kind,
    /// For a memory access: the field, the bytes in an element, and the span's place in the recording.
    pub(crate) field: u8,
    pub(crate) size: u8,
    pub(crate) span: u16,
    pub(crate) operands: [u16; 3],
    /// For a store: whether it is part of a load's instruction.
    pub(crate) combined: bool,
    /// For node 0: whether the body's instructions each take a slot of their own.
    pub(crate) unbundled: bool,
}

/// Bodies are looked up on every entry to a loop, so a node hashes as one word.
impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c] = self.operands.map(u64::from);
        let op = if let Action::Compute(op) = self.action { op as u64 + 1 } else { 0 };
        state.write_u64(a | b << 16 | c << 32 | op << 48 | (self.kind as u64) << 56);
    }
}

impl Node {
    /// The nodes that it reads within one trip.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = usize> + use<> {
        let operands = if self.action == Action::Carried { [0; 3] } else { self.operands };
        operands.into_iter().filter(|&node| node != 0).map(usize::from)
    }

    pub(crate) fn loads(&self) -> bool {
        matches!(self.action, Action::Load | Action::LoadPaired | Action::LoadAt)
    }

    pub(crate) fn stores(&self) -> bool {
        matches!(self.action, Action::Store | Action::StoreAt)
    }

    /// Whether it steps through a span, an element a trip.
    pub(crate) fn streams(&self) -> bool {
        matches!(self.action, Action::Load | Action::LoadPaired | Action::Store)
    }
}

/// One entry to a loop. `nodes` is its shape, and the rest changes from entry to entry.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) nodes: Vec<Node>,
    /// The bits of each node that is known before the loop, and of each carried one after it.
    pub(crate) values: Vec<u32>,
    pub(crate) spans: Vec<RawSpan>,
    /// The register behind each invariant node.
    invariants: Vec<(u32, u16)>,
}

impl Recording {
    /// Node 0 takes the kind of the loop's vectors, or `Word` for a scalar loop.
    #[inline]
    pub(crate) fn restart(&mut self, vectors: Kind) {
        self.nodes.clear();
        self.values.clear();
        self.spans.clear();
        self.invariants.clear();
        self.push(Action::Nothing, vectors, [0; 3], 0);
    }

    #[inline]
    pub(crate) fn push(&mut self, action: Action, kind: Kind, operands: [u16; 3], bits: u32) -> Raw {
        let index = self.nodes.len();
        if index == MAX_NODES {
            raise(None, Fault::Unsupported("a repeat body has too many instructions to record"));
        }
        self.nodes.push(Node {
            action,
            kind,
            field: 0,
            size: 0,
            span: 0,
            operands,
            combined: false,
            unbundled: false,
        });
        self.values.push(bits);
        Raw { bits: 0, id: Raw::RECORDED + index as u32, kind }
    }

    #[inline]
    pub(crate) fn node_of(&mut self, register: Raw) -> u16 {
        if register.id >= Raw::RECORDED {
            return (register.id - Raw::RECORDED) as u16;
        }
        if let Some(&(_, node)) = self.invariants.iter().find(|(id, _)| *id == register.id) {
            return node;
        }
        let node = self.nodes.len() as u16;
        if register.id == Raw::IMMEDIATE {
            self.push(Action::Immediate, register.kind, [0; 3], register.bits);
        } else {
            self.invariants.push((register.id, node));
            self.push(Action::Invariant, register.kind, [0; 3], register.bits);
        }
        node
    }

    #[inline]
    fn record<T: Value>(&mut self, action: Action, operand: Raw) -> Reg<T> {
        let operands = [self.node_of(operand), 0, 0];
        Reg::new(self.push(action, T::KIND, operands, 0))
    }

    /// Operands are the index, then the value stored.
    #[inline]
    pub(crate) fn access<T: Value>(
        &mut self,
        action: Action,
        span: RawSpan,
        index: Raw,
        value: Raw,
    ) -> Reg<T> {
        let operands = [self.node_of(index), self.node_of(value), 0];
        let place = self.spans.iter().position(|known| *known == span).unwrap_or_else(|| {
            self.spans.push(span);
            self.spans.len() - 1
        });
        let result = self.push(action, T::KIND, operands, 0);
        let node = self.nodes.last_mut().expect("just pushed");
        (node.field, node.size, node.span) = (span.field as u8, span.size as u8, place as u16);
        Reg::new(result)
    }

    #[inline]
    fn compute(&mut self, op: Op, kind: Kind, [a, b, c]: [Raw; 3]) -> Raw {
        let operands = [self.node_of(a), self.node_of(b), self.node_of(c)];
        self.push(Action::Compute(op), kind, operands, 0)
    }
}

/// The body of a hardware repeat that takes one element a trip. It has no branches.
pub struct Body<'r>(pub(crate) &'r mut Recording);

impl Issue for Body<'_> {
    #[inline]
    fn issue(&mut self, op: Op, result: Kind, operands: [Raw; 3], _: Private) -> Raw {
        self.0.compute(op, result, operands)
    }
}

impl FloatOps for Body<'_> {}
impl ScalarOps for Body<'_> {}

impl Body<'_> {
    /// Loads this trip's element of `span`.
    pub fn load<T: Loadable>(&mut self, span: Span<T, impl Readable>) -> Reg<T::Value> {
        self.0.access(Action::Load, span.raw, Raw::NONE, Raw::NONE)
    }

    /// Stores this trip's element of `span`. A half takes a load, a merge and a store.
    pub fn store<T: Loadable>(&mut self, span: Span<T, Write>, value: Reg<T::Value>) {
        self.0.access::<T::Value>(Action::Store, span.raw, Raw::NONE, value.raw);
    }

    /// Loads this trip's two elements of `span` in one instruction. Its field should be aligned.
    pub fn load_pair<T: Float>(&mut self, span: Span<T, impl Readable>) -> [Reg<T>; 2] {
        let [even, odd] = span.pairs();
        [self.load(even), self.0.access(Action::LoadPaired, odd.raw, Raw::NONE, Raw::NONE)]
    }

    /// Stores this trip's two elements of `span` in one instruction. Its field should be aligned.
    pub fn store_pair(&mut self, span: Span<f32, Write>, values: [Reg<f32>; 2]) {
        span.pairs().into_iter().zip(values).for_each(|(span, value)| self.store(span, value));
        self.0.nodes.last_mut().expect("just stored").combined = true;
    }

    /// Loads the element of `span` that `index` picks.
    pub fn load_at<T: Loadable>(&mut self, span: Span<T, impl Readable>, index: Reg<u32>) -> Reg<T::Value> {
        self.0.access(Action::LoadAt, span.raw, index.raw, Raw::NONE)
    }

    /// Stores the element of `span` that `index` picks. The next trip's loads from it wait for this.
    pub fn store_at<T: Loadable>(&mut self, span: Span<T, Write>, index: Reg<u32>, value: Reg<T::Value>) {
        self.0.access::<T::Value>(Action::StoreAt, span.raw, index.raw, value.raw);
    }

    /// The trip's number, from 0. It is free in a body that steps through a span, whose pointer
    /// stands for it, as long as it is only selected or stored.
    pub fn index(&mut self) -> Reg<u32> {
        self.0.record(Action::Index, Raw::NONE)
    }

    /// Adds to the worker's `f32` accumulators.
    pub fn accumulate<T: Float>(&mut self, value: Reg<T>) {
        self.0.record::<T>(Action::Accumulate, value.raw);
    }
}

/// The body of a hardware repeat that takes one vector of `T` a trip, however wide the target makes it.
/// A register from outside the loop is broadcast to every lane.
pub struct VectorBody<'r, T>(pub(crate) &'r mut Recording, pub(crate) PhantomData<T>);

impl<T: Float> Issue for VectorBody<'_, T> {
    #[inline]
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
    pub fn load(&mut self, span: Span<T, impl Readable>) -> Reg<T> {
        self.0.access(Action::Load, span.raw, Raw::NONE, Raw::NONE)
    }

    /// Loads a vector in the same instruction as the load before (`ld2x64pace`, `ld128`). On the chip
    /// the two must lie in different memory banks, which is not checked.
    pub fn load_paired(&mut self, span: Span<T, impl Readable>) -> Reg<T> {
        if self.0.nodes.last().is_none_or(|node| node.action != Action::Load) {
            raise(None, Fault::Unsupported("a paired load must come straight after a plain one"));
        }
        self.0.access(Action::LoadPaired, span.raw, Raw::NONE, Raw::NONE)
    }

    /// Stores this trip's vector of `span`, which must be aligned as the loop's own is.
    pub fn store(&mut self, span: Span<T, Write>, value: Reg<T>) {
        self.0.access::<T>(Action::Store, span.raw, Raw::NONE, value.raw);
    }

    /// Stores a vector in the same instruction as the next trip's first load (`ldst64pace`), once in a
    /// body. On the chip the two must lie in different memory banks, which is not checked.
    pub fn store_paired(&mut self, span: Span<T, Write>, value: Reg<T>) {
        if self.0.nodes.iter().any(|node| node.combined) {
            raise(None, Fault::Unsupported("a body can pair only one store with its load"));
        }
        self.store(span, value);
        self.0.nodes.last_mut().expect("just stored").combined = true;
    }

    /// Gives each instruction a slot of its own, as in a loop that nobody has scheduled.
    pub fn unbundled(&mut self) {
        self.0.nodes[0].unbundled = true;
    }

    /// Adds each lane to one of the worker's `f32` accumulators.
    pub fn accumulate(&mut self, value: Reg<T>) {
        self.0.record::<T>(Action::Accumulate, value.raw);
    }

    /// Sums `value` only to learn from [`Worker::saw_non_finite`](crate::Worker::saw_non_finite) whether
    /// it held a NaN or an infinity. The wide accumulate takes two vectors, so the body is unrolled
    /// and this costs half a slot a trip.
    pub fn watch(&mut self, value: Reg<T>) {
        self.0.record::<T>(Action::Watch, value.raw);
    }

    /// 1 for the loop's first element, 2 for the next, and so on. Halves count to 2048.
    pub fn count_up(&mut self) -> Reg<T> {
        self.0.record(Action::CountUp, Raw::NONE)
    }

    /// 1 for the loop's last element, 2 for the one before, and so on. Halves count to 2048.
    pub fn count_down(&mut self) -> Reg<T> {
        self.0.record(Action::CountDown, Raw::NONE)
    }
}
