//! What a recorded body costs on the chip: slots a trip, filling and draining, and registers.

use super::recording::{Action, Node};
use crate::InstructionMix;
use crate::worker::memory::WORD;
use crate::worker::op::{Kind, Op};

/// Trips simulated to find how fast the loop-carried chains let a loop go.
const CHAIN_TRIPS: u64 = 12;

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    /// The instructions of one trip, with each `watch` as a whole one.
    pub(crate) mix: InstructionMix,
    /// Slots for one trip on its own.
    pub(crate) trip_slots: u64,
    /// Slots for two trips, which share their `watch` instructions.
    pub(crate) pair_slots: u64,
    pub(crate) watches: u64,
    /// The longest loop-carried chain.
    pub(crate) chain: u64,
    /// The longest chain within a trip.
    pub(crate) depth: u64,
    /// What the first trip takes beyond a steady one; and for a search, loading its step, adding each
    /// lane's number at the end, and correcting for a head or a tail.
    pub(crate) fill_slots: u64,
    pub(crate) main_registers: usize,
    pub(crate) aux_registers: usize,
}

impl Schedule {
    pub(crate) fn of(nodes: &[Node]) -> Self {
        let last_use = last_uses(nodes);
        let mut mix = InstructionMix::default();
        let mut latency = Vec::with_capacity(nodes.len());
        for index in 0..nodes.len() {
            let own = instructions(nodes, index, &last_use);
            latency.push(
                main_slots(&own) + own.float + u64::from(nodes[index].combined && nodes[index].stores()),
            );
            mix += own;
        }
        let count =
            |wanted: &[Action]| nodes.iter().filter(|node| wanted.contains(&node.action)).count() as u64;
        let watches = count(&[Action::Watch]);
        let (depth, chain) = dependences(nodes, &latency);
        let main = main_slots(&mix) + if nodes[0].unbundled { mix.float } else { 0 };
        let trip_slots = main.max(mix.float).max(chain).max(1);
        let pair_slots = (2 * main.max(chain).max(1)).max(2 * mix.float - watches);
        let fill_slots = depth.saturating_sub(trip_slots) + 4 * count(&[Action::CountUp, Action::CountDown]);
        let (main_registers, aux_registers) = registers(nodes, &last_use);
        Self { mix, trip_slots, pair_slots, watches, chain, depth, fill_slots, main_registers, aux_registers }
    }

    /// Bundles in the body as it would be assembled.
    pub(crate) fn bundles(&self) -> u64 {
        if self.watches > 0 { self.pair_slots } else { self.trip_slots }
    }

    pub(crate) fn slots(&self, trips: u64) -> u64 {
        trips / 2 * self.pair_slots + trips % 2 * self.trip_slots
    }
}

pub(crate) fn main_slots(mix: &InstructionMix) -> u64 {
    mix.memory + mix.integer + mix.branch
}

/// The last node that reads each one. Past the end for a value that outlives the trip.
pub(crate) fn last_uses(nodes: &[Node]) -> Vec<usize> {
    let mut last: Vec<usize> = (0..nodes.len()).collect();
    for (index, node) in nodes.iter().enumerate() {
        node.inputs().for_each(|input| last[input] = index);
    }
    for (index, node) in nodes.iter().enumerate() {
        match node.action {
            Action::Invariant => last[index] = nodes.len(),
            Action::Carried => last[usize::from(node.operands[0])] = nodes.len(),
            _ => {}
        }
    }
    last
}

/// The instructions that one node stands for.
pub(crate) fn instructions(nodes: &[Node], index: usize, last_use: &[usize]) -> InstructionMix {
    let node = &nodes[index];
    let mut mix = InstructionMix::default();
    match node.action {
        Action::Nothing | Action::Invariant | Action::Immediate | Action::Carried | Action::LoadPaired => {}
        _ if node.combined => {}
        Action::Compute(op) if op.is_aux() => mix.float = 1,
        // A conditional move overwrites its last operand, so one that is still needed is copied first.
        Action::Compute(Op::Select) => {
            mix.integer = 1 + u64::from(last_use[usize::from(node.operands[2])] > index)
        }
        Action::Compute(_) => mix.integer = u64::from(!is_address_offset(nodes, index)),
        Action::Store | Action::StoreAt if usize::from(node.size) < WORD && nodes[0].kind == Kind::Word => {
            (mix.memory, mix.integer) = (2, 1);
        }
        Action::Load | Action::LoadAt | Action::Store | Action::StoreAt => mix.memory = 1,
        Action::Index => mix.integer = u64::from(!is_pointer(nodes, index)),
        Action::CountUp | Action::CountDown | Action::Accumulate | Action::Watch => mix.float = 1,
    }
    mix
}

/// Whether a node only adds a fixed amount to an index. A load or store adds a base, a register and
/// an offset, so that takes no instruction.
fn is_address_offset(nodes: &[Node], index: usize) -> bool {
    let node = &nodes[index];
    let indexes = |user: &Node| {
        matches!(user.action, Action::LoadAt | Action::StoreAt) && usize::from(user.operands[1]) != index
    };
    let mut users = nodes.iter().filter(|user| user.operands.contains(&(index as u16)));
    matches!(node.action, Action::Compute(Op::IAdd | Op::ISub))
        && super::passes::is_fixed(&nodes[usize::from(node.operands[1])])
        && users.next().is_some_and(indexes)
        && users.all(indexes)
}

/// Whether a stepping pointer can stand for this trip counter.
fn is_pointer(nodes: &[Node], index: usize) -> bool {
    let only_kept =
        |user: &Node| matches!(user.action, Action::Compute(Op::Select) | Action::Store | Action::StoreAt);
    nodes.iter().any(Node::streams)
        && nodes.iter().filter(|user| user.inputs().any(|input| input == index)).all(only_kept)
}

/// The longest chain within a trip, and the slots a trip that chains between trips force.
fn dependences(nodes: &[Node], latency: &[u64]) -> (u64, u64) {
    let mut ready = vec![0; nodes.len()];
    // When each field's last scattered store is done: any later load from it might be of the same word.
    let mut stored = [0; 1 << u8::BITS];
    let mut finishes = Vec::new();
    for _ in 0..2 * CHAIN_TRIPS {
        let previous = ready.clone();
        for (index, node) in nodes.iter().enumerate() {
            let mut start = node.inputs().map(|input| ready[input]).max().unwrap_or(0);
            match node.action {
                Action::Carried => start = previous[usize::from(node.operands[0])],
                Action::LoadPaired => start = ready[index - 1],
                _ if node.loads() => start = start.max(stored[usize::from(node.field)]),
                _ => {}
            }
            ready[index] = start + latency[index];
            if node.action == Action::StoreAt {
                stored[usize::from(node.field)] = ready[index];
            }
        }
        finishes.push(ready.iter().copied().max().unwrap_or(0));
    }
    let settled = finishes[finishes.len() - 1] - finishes[CHAIN_TRIPS as usize - 1];
    (finishes[0], settled.div_ceil(CHAIN_TRIPS))
}

/// The most main and aux registers that are live at once, in the order that the body was written.
fn registers(nodes: &[Node], last_use: &[usize]) -> (usize, usize) {
    let vector = if nodes[0].kind == Kind::Word { 1 } else { 2 };
    let mut pointers: Vec<(u8, u16)> = Vec::new();
    let mut live = vec![(0, 0); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if node.loads() || node.stores() {
            // Streams in one field step together, so they are one pointer and fixed offsets.
            pointers.push((node.field, if node.streams() { u16::MAX } else { node.span }));
        }
        let is_bitwise = |user: &Node| {
            matches!(user.action, Action::Compute(Op::And | Op::AndNot | Op::Or) | Action::Store)
        };
        let users = || nodes.iter().filter(move |user| user.inputs().any(|input| input == index));
        let (width, lifetime) = match node.action {
            Action::Nothing | Action::Immediate | Action::Store | Action::StoreAt | Action::Accumulate => {
                continue;
            }
            Action::Index if is_pointer(nodes, index) => continue,
            // Float instructions can broadcast a scalar; bitwise ones and stores cannot.
            Action::Invariant => (if users().any(is_bitwise) { vector } else { 1 }, 0..nodes.len()),
            Action::Index => (1, 0..nodes.len()),
            // A search's step; and the earlier of the two vectors that are summed together.
            Action::CountUp | Action::CountDown => (1, 0..nodes.len()),
            Action::Watch => (vector, 0..nodes.len()),
            Action::Carried => (vector, 0..last_use[index].max(1)),
            _ => (vector, index..last_use[index].max(index + 1)),
        };
        for (main, aux) in &mut live[lifetime] {
            *(if node.kind == Kind::Word { main } else { aux }) += width;
        }
    }
    pointers.sort_unstable();
    pointers.dedup();
    let (main, aux) =
        live.iter().fold((0, 0), |most: (usize, usize), now| (most.0.max(now.0), most.1.max(now.1)));
    (main + pointers.len(), aux)
}
