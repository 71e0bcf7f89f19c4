//! A loop's body as vertex code wrote it. Its cost and its results both come from this, so they cannot disagree.

use std::hash::{Hash, Hasher};

use super::kernel::{Folding, Kernel};
use crate::isa::sums::Terms;

/// What a register holds, and so which file it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Half,
    Single,
    Word,
}

/// Where a value or an effect comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    /// Node 0, which absent operands point at.
    Nothing,
    /// State from the trip before. Its operand is the node that gives the next trip's. These follow node 0.
    Carried,
    /// A value that is fixed before the loop.
    Outer,
    Compute(&'static Kernel),
    /// This trip's element of a span.
    Load,
    /// The element that the operand picks.
    LoadAt,
    /// The operands are the value, and then any index.
    Store,
    StoreAt,
    /// The trip's number.
    Index,
    /// Adds its operand to the accumulators, as many lanes at once as this many vectors have.
    Accumulate(Terms, u8),
    /// Sets the invalid flag if its operand is a NaN.
    FlagNan,
    /// The next value of a carried count of elements: up to the last, or on from the first, where the second
    /// operand equals the third.
    Find {
        last: bool,
    },
}

/// How the chip does an action. It changes no result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    /// An outer value that is part of its instruction.
    Immediate,
    /// An outer value that is put in a register for this loop, in so many slots.
    Constant(u8),
    /// Part of the instruction of another node.
    Joins(u16),
    /// A load of two vectors, on every other trip.
    Wide,
    /// Which of some vectors it is that each start an element after the last, and how many those are.
    Window(u8, u8),
    /// A sum that is only looked at for being finite.
    Watch,
    /// A product and sum that `axpy` or `mix` does.
    Scaled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Node {
    pub(crate) action: Action,
    pub(crate) kind: Kind,
    pub(crate) form: Form,
    pub(crate) operands: [u16; 3],
    /// The span that it reaches, or the outer value that it is or starts as.
    pub(crate) source: u16,
}

/// Every entry to a loop hashes its nodes, so this takes only what mostly tells them apart.
impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let kernel =
            if let Action::Compute(kernel) = self.action { std::ptr::from_ref(kernel).addr() } else { 0 };
        let [a, b, _] = self.operands.map(usize::from);
        state.write_usize(kernel ^ a << 8 ^ b << 16 ^ usize::from(self.source) << 24 ^ self.kind as usize);
    }
}

impl Node {
    /// The nodes that it reads within one trip.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = usize> + use<> {
        let operands = if self.action == Action::Carried { [0; 3] } else { self.operands };
        operands.into_iter().filter(|&node| node != 0).map(usize::from)
    }

    pub(crate) fn stores(&self) -> bool {
        matches!(self.action, Action::Store | Action::StoreAt)
    }

    pub(crate) fn is_indexed(&self) -> bool {
        matches!(self.action, Action::LoadAt | Action::StoreAt)
    }

    /// The span that it loads from or stores to.
    pub(crate) fn span(&self) -> Option<usize> {
        (self.stores() || matches!(self.action, Action::Load | Action::LoadAt)).then_some(self.source.into())
    }
}

/// What a loop's cost and plan can depend on in a span.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stream {
    pub(crate) field: u8,
    pub(crate) size: u8,
    pub(crate) is_contiguous: bool,
    /// The pointers and strides that it needs besides those of the spans before it.
    pub(crate) registers: u8,
}

/// Two spans that may share elements, the first of which is stored to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Overlap {
    pub(crate) spans: [u16; 2],
    /// How many trips after the first the second reaches an element, at the least. `None` if it never does.
    pub(crate) lag: Option<u8>,
}

/// All of a loop that is the same from entry to entry.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Body {
    pub(crate) nodes: Vec<Node>,
    pub(crate) streams: Vec<Stream>,
    pub(crate) overlaps: Vec<Overlap>,
    /// The type of its vectors. `None` if a trip takes one element.
    pub(crate) vectors: Option<Kind>,
    pub(crate) is_unbundled: bool,
    pub(crate) is_long: bool,
}

impl Body {
    /// The span that a load or a store reaches.
    pub(crate) fn stream(&self, node: &Node) -> Stream {
        self.streams[usize::from(node.source)]
    }

    /// The nodes that carry state, each with that which gives its next value.
    pub(crate) fn carried(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let nodes = self.nodes.iter().enumerate().skip(1);
        nodes
            .take_while(|(_, node)| node.action == Action::Carried)
            .map(|(at, node)| (at, node.operands[0].into()))
    }

    /// How many times each node is read, by other nodes or by the next trip.
    pub(crate) fn reads(&self) -> Vec<usize> {
        let mut reads = vec![0; self.nodes.len()];
        self.nodes.iter().flat_map(|node| node.operands).for_each(|node| reads[usize::from(node)] += 1);
        reads
    }

    /// If a carried node is only folded with one value a trip: the instruction that does it, and that value.
    pub(crate) fn fold_of(
        &self,
        (carried, next): (usize, usize),
        reads: &[usize],
    ) -> Option<(&'static Kernel, usize)> {
        let Node { action: Action::Compute(kernel), operands: [a, b, _], .. } = self.nodes[next] else {
            return None;
        };
        let is_fold = kernel.folding != Folding::Never && reads[carried] == 1 && reads[next] == 1;
        let input = [[a, b], [b, a]].into_iter().find(|pair| usize::from(pair[0]) == carried)?[1];
        is_fold.then_some((kernel, input.into()))
    }
}
