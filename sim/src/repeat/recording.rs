//! A repeat body as a list of nodes.

use crate::fault::{Fault, raise};
use crate::worker::op::{Kind, Op};
use crate::worker::register::{Raw, Reg, Value};
use crate::worker::span::{RawSpan, SHIFT_MATTERED};

/// Far more than any target's repeat body holds.
const MAX_NODES: usize = 1 << OPERAND_BITS;
const OPERAND_BITS: u32 = 13;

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
    /// Whether the chip does this as part of another instruction.
    pub(crate) combined: bool,
    /// For node 0: whether the body's instructions each take a slot of their own.
    pub(crate) unbundled: bool,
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

impl Action {
    #[rustfmt::skip]
    const PLAIN: [Self; 14] = [
        Self::Nothing, Self::Invariant, Self::Immediate, Self::Carried, Self::Load, Self::LoadPaired, Self::LoadAt,
        Self::Store, Self::StoreAt, Self::Index, Self::CountUp, Self::CountDown, Self::Accumulate, Self::Watch,
    ];

    /// Folds to a constant wherever the action is one.
    #[inline(always)]
    fn code(self) -> u64 {
        let mut code = 0;
        while code < Self::PLAIN.len()
            && std::mem::discriminant(&Self::PLAIN[code]) != std::mem::discriminant(&self)
        {
            code += 1;
        }
        code as u64 + if let Self::Compute(op) = self { op as u64 } else { 0 }
    }
}

/// A node as one word, since a body is recorded and looked up on every entry to its loop. From the
/// low bits up: three operands, the field, the action, the kind and two flags. A memory access keeps its
/// span in place of the third operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Packed(pub(crate) u64);

impl Packed {
    const FIELD: u32 = 3 * OPERAND_BITS;
    const ACTION: u32 = Self::FIELD + 8;
    const KIND: u32 = Self::ACTION + 8;
    const HALF_SIZED: u64 = 1 << (Self::KIND + 2);
    /// `unbundled` for node 0, and `combined` for any other.
    pub(crate) const FLAG: u64 = 1 << (Self::KIND + 3);

    pub(crate) fn unpack(self) -> Node {
        let bits = |shift: u32, count: u32| (self.0 >> shift & ((1 << count) - 1)) as usize;
        let code = bits(Self::ACTION, 8);
        let action = Action::PLAIN
            .get(code)
            .copied()
            .unwrap_or_else(|| Action::Compute(Op::ALL[code - Action::PLAIN.len()]));
        let [a, b, c] = [0, 1, 2].map(|operand| bits(operand * OPERAND_BITS, OPERAND_BITS) as u16);
        let (computes, flag) = (matches!(action, Action::Compute(_)), self.0 & Self::FLAG != 0);
        Node {
            action,
            kind: [Kind::Half, Kind::Single, Kind::Word][bits(Self::KIND, 2)],
            field: bits(Self::FIELD, 8) as u8,
            size: if self.0 & Self::HALF_SIZED != 0 { 2 } else { 4 },
            span: if computes { 0 } else { c },
            operands: [a, b, if computes { c } else { 0 }],
            combined: flag && action != Action::Nothing,
            unbundled: flag && action == Action::Nothing,
        }
    }
}

/// One entry to a loop. Its nodes are its shape, and the rest changes from entry to entry.
///
/// Everything here is inlined into the vertex, where nearly all of it folds to a few stores.
pub(crate) struct Recording {
    len: usize,
    nodes: Box<[Packed; MAX_NODES]>,
    /// The bits of each node that is known before the loop, and of each carried one after it.
    pub(crate) values: Box<[u32; MAX_NODES]>,
    pub(crate) spans: Vec<RawSpan>,
    invariants: Box<[(u32, u16); MAX_INVARIANTS]>,
    invariant_count: usize,
}

/// Twice the registers that any target can have.
const MAX_INVARIANTS: usize = 1024;

impl Recording {
    pub(crate) fn new() -> Self {
        // `Box::new` would build each on the stack first.
        fn boxed<T: Clone + Default, const N: usize>() -> Box<[T; N]> {
            vec![T::default(); N].try_into().ok().expect("it has that length")
        }
        Self {
            len: 0,
            nodes: boxed(),
            values: boxed(),
            spans: Vec::new(),
            invariants: boxed(),
            invariant_count: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn nodes(&mut self) -> &mut [Packed] {
        &mut self.nodes[..self.len]
    }

    /// The id of the register behind each invariant node, and the node.
    pub(crate) fn invariants(&self) -> &[(u32, u16)] {
        &self.invariants[..self.invariant_count]
    }

    /// Node 0 takes the kind of the loop's vectors, or `Word` for a scalar loop.
    #[inline(always)]
    pub(crate) fn restart(&mut self, vectors: Kind) {
        self.spans.clear();
        (self.len, self.invariant_count) = (0, 0);
        self.push(Action::Nothing, vectors, [0; 3], 0);
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, action: Action, kind: Kind, operands: [u16; 3], bits: u32) -> Raw {
        let (index, [a, b, c]) = (self.len, [operands[0], operands[1], operands[2]].map(u64::from));
        if index >= MAX_NODES {
            too_long();
        }
        let what = action.code() << Packed::ACTION | (kind as u64) << Packed::KIND;
        self.nodes[index] = Packed(a | b << OPERAND_BITS | c << (2 * OPERAND_BITS) | what);
        if matches!(action, Action::Invariant | Action::Immediate | Action::Carried) {
            self.values[index] = bits;
        }
        self.len = index + 1;
        Raw { bits: 0, id: Raw::RECORDED + index as u32, kind }
    }

    /// Sets the flag of the newest node.
    #[inline(always)]
    pub(crate) fn flag_last(&mut self) {
        self.nodes[self.len - 1].0 |= Packed::FLAG;
    }

    #[inline(always)]
    pub(crate) fn node_of(&mut self, register: Raw) -> u16 {
        if register.id >= Raw::RECORDED {
            return (register.id - Raw::RECORDED) as u16 % MAX_NODES as u16;
        }
        let (node, count) = (self.len as u16, self.invariant_count);
        if register.id == Raw::IMMEDIATE {
            self.push(Action::Immediate, register.kind, [0; 3], register.bits);
            return node;
        } else if count >= MAX_INVARIANTS {
            too_long();
        }
        if let Some(&(_, known)) = self.invariants[..count].iter().find(|(id, _)| *id == register.id) {
            return known;
        }
        (self.invariants[count], self.invariant_count) = ((register.id, node), count + 1);
        self.push(Action::Invariant, register.kind, [0; 3], register.bits);
        node
    }

    #[inline(always)]
    pub(crate) fn record<T: Value>(&mut self, action: Action, operand: Raw) -> Reg<T> {
        let operands = [self.node_of(operand), 0, 0];
        Reg::new(self.push(action, T::KIND, operands, 0))
    }

    /// Operands are the index, then the value stored.
    #[inline(always)]
    pub(crate) fn access<T: Value>(
        &mut self,
        action: Action,
        span: RawSpan,
        index: Raw,
        value: Raw,
    ) -> Reg<T> {
        let (index, value) = (self.node_of(index), self.node_of(value));
        let place = self.spans.iter().position(|known| *known == span).unwrap_or(self.spans.len());
        if place == self.spans.len() {
            self.spans.push(span);
        } else if self.spans[place].shift != span.shift {
            SHIFT_MATTERED.set(true);
        }
        let (at, result) = (self.len, self.push(action, T::KIND, [index, value, place as u16], 0));
        self.nodes[at].0 |=
            (span.field as u64) << Packed::FIELD | if span.size == 2 { Packed::HALF_SIZED } else { 0 };
        Reg::new(result)
    }

    #[inline(always)]
    pub(crate) fn compute(&mut self, op: Op, kind: Kind, [a, b, c]: [Raw; 3]) -> Raw {
        let operands = [self.node_of(a), self.node_of(b), self.node_of(c)];
        self.push(Action::Compute(op), kind, operands, 0)
    }
}

#[cold]
fn too_long() -> ! {
    raise(None, Fault::Unsupported("a repeat body has too many instructions to record"))
}
