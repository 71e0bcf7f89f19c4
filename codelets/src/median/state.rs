//! What the rounds of a long row hand on to each other about one rank.

use sim::prelude::*;

use super::counting::Order;
use super::radix::Digit;

impl Order {
    /// Words in a rank's *state*: each key, with the bits that are not settled as in the lowest key, and then the
    /// rank among the elements that match what is settled.
    pub fn state_words(self) -> usize {
        self.key_words() + 1
    }
}

/// The input field `state`.
#[derive(Clone, Copy)]
pub(crate) struct State(Span<u32>);

impl State {
    pub(crate) fn field(order: Order) -> Field {
        Field::input("state", DType::U32).len(order.state_words())
    }

    pub(crate) fn new(tile: &Tile) -> Self {
        Self(tile.input("state"))
    }

    /// The field, unless nothing is settled before `digit`.
    pub(super) fn field_before(order: Order, digit: Digit) -> Option<Field> {
        (digit.settled(order) > 0).then(|| Self::field(order))
    }

    pub(super) fn before(tile: &Tile, order: Order, digit: Digit) -> Option<Self> {
        Self::field_before(order, digit).map(|_| Self::new(tile))
    }

    pub(crate) fn keys(self, w: &mut Worker) -> Vec<Reg<u32>> {
        (0..self.0.len() - 1).map(|word| w.load(self.0, word)).collect()
    }

    pub(super) fn rank(self, w: &mut Worker) -> Reg<u32> {
        w.load(self.0, self.0.len() - 1)
    }
}

/// The keys of `state`, or none.
pub(super) fn settled_keys(w: &mut Worker, state: Option<State>) -> Vec<Reg<u32>> {
    state.map_or(Vec::new(), |state| state.keys(w))
}
