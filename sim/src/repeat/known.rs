//! The bodies that a host thread has seen. A vertex enters the same few again and again.

use rustc_hash::FxHashMap;

use super::idioms::Idiom;
use super::passes::{Pass, Passes, is_fixed};
use super::recording::{Action, Node, Packed};
use super::schedule::Schedule;
use crate::fault::{Fault, raise};
use crate::worker::op::{Kind, Op};

/// Everything that follows from a body's shape.
pub(crate) struct Analysis {
    packed: Box<[Packed]>,
    pub(crate) nodes: Box<[Node]>,
    /// The nodes without moves between the register files, which are nothing to the host.
    pub(crate) host_nodes: Box<[Node]>,
    pub(crate) schedule: Schedule,
    pub(crate) passes: Passes,
    pub(crate) idiom: Option<Idiom>,
    /// The nodes whose values are set before the loop. The first `carried` of them change in it.
    pub(crate) given: Box<[usize]>,
    pub(crate) carried: u64,
    pub(crate) stores: bool,
    pub(crate) accumulates: bool,
    pub(crate) counts_halves: bool,
}

pub(crate) struct Known {
    /// Where the last body with each short hash was found, which nearly always saves the map.
    hints: [u32; 256],
    places: FxHashMap<Box<[Packed]>, usize>,
    pub(crate) analyses: Vec<Analysis>,
}

impl Default for Known {
    fn default() -> Self {
        Self { hints: [0; 256], places: FxHashMap::default(), analyses: Vec::new() }
    }
}

impl Known {
    #[inline(always)]
    pub(crate) fn number(&mut self, body: &[Packed]) -> usize {
        // Word by word: the words have only just been stored, and a wider load would wait for them.
        let hash = body.iter().fold(0u64, |hash, node| hash.rotate_left(7) ^ node.0);
        let hint = (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        let is_it = |known: &Analysis| {
            known.packed.len() == body.len() && known.packed.iter().zip(body).all(|(a, b)| a == b)
        };
        if !self.analyses.get(self.hints[hint] as usize).is_some_and(is_it) {
            self.hints[hint] = self.place(body) as u32;
        }
        self.hints[hint] as usize
    }

    #[inline(always)]
    pub(crate) fn analysis(&mut self, body: &[Packed]) -> &Analysis {
        let number = self.number(body);
        &self.analyses[number]
    }

    #[cold]
    fn place(&mut self, body: &[Packed]) -> usize {
        self.places.get(body).copied().unwrap_or_else(|| {
            self.analyses.push(Analysis::of(body));
            self.places.insert(body.into(), self.analyses.len() - 1);
            self.analyses.len() - 1
        })
    }
}

impl Analysis {
    fn of(body: &[Packed]) -> Self {
        let nodes: Box<[Node]> = body.iter().map(|node| node.unpack()).collect();
        let mut host_nodes = nodes.clone();
        for node in &mut host_nodes {
            let is_move = |node: &Node| node.action == Action::Compute(Op::ToMain);
            node.operands = node.operands.map(|operand| {
                Some(nodes[usize::from(operand)]).filter(is_move).map_or(operand, |moved| moved.operands[0])
            });
            if is_move(node) {
                (node.action, node.operands) = (Action::Nothing, [0; 3]);
            }
        }
        let (passes, has) =
            (Passes::of(&host_nodes), |action| nodes.iter().any(|node| node.action == action));
        let folds = |pass: &&Pass| matches!(pass, Pass::Reduce { op, .. } if Op::is_lanewise(*op));
        let carried = nodes.iter().filter(|node| node.action == Action::Carried).count();
        if nodes[0].kind != Kind::Word && passes.order.iter().flatten().filter(folds).count() != carried {
            let rule = "a vector loop can only carry a register that one min, max, abs_max, add, and or or updates \
                        and nothing else reads; use a scalar loop";
            raise(None, Fault::Unsupported(rule));
        }
        Self {
            packed: body.into(),
            schedule: Schedule::of(&nodes),
            idiom: passes.order.as_ref().and_then(|order| Idiom::of(&host_nodes, order)),
            given: (0..nodes.len())
                .filter(|&at| nodes[at].action == Action::Carried || is_fixed(&nodes[at]))
                .collect(),
            carried: carried as u64,
            stores: nodes.iter().any(Node::stores),
            accumulates: has(Action::Accumulate),
            counts_halves: nodes[0].kind == Kind::Half && (has(Action::CountUp) || has(Action::CountDown)),
            passes,
            host_nodes,
            nodes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prelude::*;
    use crate::repeat::recording::Recording;
    use crate::worker::register::Raw;
    use crate::worker::span::RawSpan;

    /// Whether a scalar loop that carries a `First` and a word, and loads a `T`, is an idiom.
    fn is_idiom<First: crate::Value, T: Float>(
        body: impl Fn(&mut Body, (Reg<First>, Reg<u32>), Reg<T>) -> [Raw; 2],
    ) -> bool {
        let mut recording = Recording::new();
        recording.restart(Kind::Word);
        let [first, second] =
            [First::KIND, Kind::Word].map(|kind| recording.push(Action::Carried, kind, [0; 3], 0));
        let span = RawSpan {
            field: 0,
            size: size_of::<T>(),
            start: 0,
            len: 64,
            stride: 1,
            misalignment: 0,
            shift: 0,
        };
        let op = &mut Body(&mut recording);
        let x = op.load(Span::<T>::new(span));
        for (carried, next) in (1..).zip(body(op, (Reg::new(first), Reg::new(second)), x)) {
            let update = recording.node_of(next);
            recording.nodes()[carried].0 |= u64::from(update);
        }
        Analysis::of(recording.nodes()).idiom.is_some()
    }

    fn scalar_searches<T: Float>() {
        assert!(is_idiom::<T, T>(|op, (best, at), x| {
            let (here, wins) = (op.index(), op.less_than(best, x));
            let wins = op.to_main(wins);
            [op.max(best, x).raw, op.select(wins, here, at).raw]
        }));
        let count_down = |shifts: usize| {
            is_idiom::<u32, T>(move |op, (left, position), x| {
                let mask = op.equal(x, Reg::new(Raw { bits: 0, id: 1, kind: T::KIND }));
                let minus_one = op.to_main(mask);
                let left = op.iadd(left, minus_one);
                let is_past = (0..shifts).fold(left, |bits, _| op.sar(bits, 31));
                [left.raw, op.iadd(position, is_past).raw]
            })
        };
        assert!(count_down(1) && !count_down(2));
    }

    #[test]
    fn scalar_searches_are_recognised() {
        scalar_searches::<f16>();
        scalar_searches::<f32>();
    }
}
