//! Turns a recorded body into passes that each do one instruction for many trips at once.

use super::recording::{Action, Node};
use crate::worker::op::{Kind, Op};

/// One sweep over a block of trips. Each names the node whose column it fills or whose effect it has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pass {
    /// The node, as it was recorded.
    Plain(usize),
    /// State that no other instruction reads, and whose order does not matter or is the lanes' own.
    Reduce { carried: usize, op: Op, input: usize },
    /// State updated by one instruction, in trip order. Fills the columns of both nodes.
    Scan { carried: usize, update: usize },
    /// Accumulating `mask & one`: an exact count, if `one` is 1.
    Tally { mask: usize, one: usize },
    /// A load, an add and a store of one indexed element.
    Bump { store: usize, op: Op, amount: usize },
}

/// How the host runs a body.
#[derive(Debug, Default)]
pub(crate) struct Passes {
    /// `None` if the trips depend on each other too closely, and must run one at a time.
    pub(crate) order: Option<Vec<Pass>>,
    /// Spans of one field, one of them stored to. If they overlap, trips must run one at a time.
    pub(crate) hazards: Vec<(usize, usize)>,
    /// Invariants that some pass needs as a whole column.
    pub(crate) broadcast: Vec<usize>,
}

struct Planner<'a> {
    nodes: &'a [Node],
    uses: Vec<usize>,
    /// Nodes whose work a fused pass does.
    absorbed: Vec<bool>,
    fused: Vec<Option<Pass>>,
    visiting: Vec<bool>,
    done: Vec<bool>,
    order: Vec<Pass>,
}

impl Passes {
    pub(crate) fn of(nodes: &[Node]) -> Self {
        let mut uses = vec![0; nodes.len()];
        nodes.iter().flat_map(|node| node.operands).for_each(|operand| uses[usize::from(operand)] += 1);
        let unset = vec![false; nodes.len()];
        let mut planner = Planner {
            nodes,
            uses,
            absorbed: unset.clone(),
            fused: vec![None; nodes.len()],
            visiting: unset.clone(),
            done: unset,
            order: Vec::new(),
        };
        (0..nodes.len()).for_each(|index| planner.fuse(index));
        if (0..nodes.len()).try_for_each(|index| planner.visit(index)).is_none() {
            return Self { hazards: planner.hazards(), ..Self::default() };
        }
        let mut broadcast: Vec<usize> =
            planner.order.iter().flat_map(|pass| planner.columns_read(pass)).collect();
        broadcast.retain(|&index| is_fixed(&nodes[index]));
        broadcast.sort_unstable();
        broadcast.dedup();
        Self { hazards: planner.hazards(), broadcast, order: Some(planner.order) }
    }
}

pub(crate) fn is_fixed(node: &Node) -> bool {
    matches!(node.action, Action::Invariant | Action::Immediate)
}

impl Planner<'_> {
    /// The operands of a two-operand instruction either way round, if only `users` nodes read it.
    fn sole(&self, index: u16, users: usize) -> Option<(Op, [(usize, usize); 2])> {
        let Node { action: Action::Compute(op), operands: [a, b, 0], .. } = self.nodes[usize::from(index)]
        else {
            return None;
        };
        let (a, b) = (usize::from(a), usize::from(b));
        (self.uses[usize::from(index)] == users).then_some((op, [(a, b), (b, a)]))
    }

    fn fuse(&mut self, index: usize) {
        let (nodes, node) = (self.nodes, self.nodes[index]);
        let inner = node.operands[usize::from(node.action == Action::StoreAt)];
        let Some((op, ways)) = self.sole(inner, 1) else { return };
        for (a, b) in ways {
            let pass = match (node.action, op) {
                (Action::Accumulate, Op::And)
                    if matches!(nodes[a].action, Action::Compute(op) if op.is_comparison())
                        && is_fixed(&nodes[b]) =>
                {
                    Pass::Tally { mask: a, one: b }
                }
                (Action::StoreAt, Op::Add | Op::IAdd)
                    if nodes[a].action == Action::LoadAt
                        && (nodes[a].span, nodes[a].operands[0], node.size)
                            == (node.span, node.operands[0], 4)
                        && self.uses[a] == 1
                        && is_fixed(&nodes[b]) =>
                {
                    self.absorbed[a] = true;
                    Pass::Bump { store: index, op, amount: b }
                }
                (
                    Action::Carried,
                    Op::Min
                    | Op::Max
                    | Op::AbsMax
                    | Op::And
                    | Op::Or
                    | Op::Add
                    | Op::IAdd
                    | Op::IMin
                    | Op::IMax,
                ) if a == index
                    && self.uses[index] == 1
                    && (op != Op::Add || nodes[0].kind != Kind::Word) =>
                {
                    Pass::Reduce { carried: index, op, input: b }
                }
                _ => continue,
            };
            self.absorbed[usize::from(inner)] = true;
            self.fused[index] = Some(pass);
            return;
        }
    }

    /// The nodes whose columns a pass reads. An instruction takes a fixed second operand as it is.
    fn columns_read(&self, pass: &Pass) -> Vec<usize> {
        match *pass {
            Pass::Plain(index) => {
                let Node { action, operands: [a, b, c], .. } = self.nodes[index];
                let direct = matches!(action, Action::Compute(_)) && is_fixed(&self.nodes[usize::from(b)]);
                [a, if direct { 0 } else { b }, c]
                    .into_iter()
                    .filter(|&node| node != 0)
                    .map(usize::from)
                    .collect()
            }
            Pass::Reduce { input, .. } => vec![input],
            Pass::Scan { carried, update } => {
                self.nodes[update].inputs().filter(|&input| input != carried).collect()
            }
            Pass::Tally { mask, .. } => vec![mask],
            Pass::Bump { store, .. } => vec![self.nodes[store].operands[0].into()],
        }
    }

    /// Orders a node's pass after those it reads. Fails on a cycle that no scan covers.
    fn visit(&mut self, index: usize) -> Option<()> {
        let node = self.nodes[index];
        if self.done[index] || self.absorbed[index] || is_fixed(&node) || node.action == Action::Nothing {
            return Some(());
        }
        if std::mem::replace(&mut self.visiting[index], true) {
            return None;
        }
        let pass = match self.fused[index] {
            Some(pass) => pass,
            None if node.action == Action::Carried => {
                let update = usize::from(node.operands[0]);
                let is_step = matches!(self.nodes[update].action, Action::Compute(_));
                if !is_step
                    || self.done[update]
                    || self.nodes[update].inputs().filter(|&input| input == index).count() != 1
                {
                    return None;
                }
                Pass::Scan { carried: index, update }
            }
            None => Pass::Plain(index),
        };
        self.columns_read(&pass).into_iter().try_for_each(|input| self.visit(input))?;
        // Visiting its operands may have run the scan that covers this node.
        if !self.done[index] {
            if let Pass::Scan { update, .. } = pass {
                self.done[update] = true;
            }
            self.done[index] = true;
            self.order.push(pass);
        }
        Some(())
    }

    fn hazards(&self) -> Vec<(usize, usize)> {
        let accesses = || {
            let all = self.nodes.iter().enumerate();
            all.filter(|&(index, node)| (node.loads() || node.stores()) && !self.absorbed[index])
        };
        let mut pairs = Vec::new();
        for (at, store) in accesses().filter(|(_, node)| node.stores()) {
            for (other_at, other) in
                accesses().filter(|&(other_at, node)| other_at != at && node.field == store.field)
            {
                let updates_in_place =
                    other.span == store.span && other.streams() && store.streams() && other_at < at;
                if !updates_in_place {
                    pairs.push((store.span.into(), other.span.into()));
                }
            }
        }
        pairs
    }
}
