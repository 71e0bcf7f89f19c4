//! Loops that reduce one span, as a few sweeps and then a few instructions.

use fearless_simd::Level;

use super::Accumulators;
use super::passes::{Pass, is_fixed};
use super::recording::{Action, Node};
use super::sweeps::{Sweep, Visit};
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, Kind, Op};
use crate::worker::span::RawSpan;

/// A loop that only loads one span, of elements of `kind`. Its numbers are nodes.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    pub(crate) kind: Kind,
    /// Each with its operands, and the node that is to hold its result.
    pub(crate) sweeps: Vec<(Sweep, [usize; 2], usize)>,
    /// What then brings the carried nodes up to date. Any comparison comes first.
    pub(crate) updates: Vec<Update>,
    /// The node that holds a count of ones for the accumulators.
    pub(crate) tally: Option<usize>,
    /// A fixed node, and the bits that it must have.
    pub(crate) requires: Option<(usize, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Update {
    pub(crate) node: usize,
    pub(crate) op: Op,
    pub(crate) kind: Kind,
    pub(crate) operands: [usize; 3],
}

/// A body that is being matched, and its load.
#[derive(Clone, Copy)]
struct Matcher<'n> {
    nodes: &'n [Node],
    x: usize,
    kind: Kind,
}

/// A match, and how many passes it accounts for. If that is all of them, the body does nothing else.
type Match = Option<(Reduction, usize)>;

impl Reduction {
    pub(super) fn of(nodes: &[Node], order: &[Pass]) -> Option<Self> {
        let x = nodes.iter().position(|node| node.action == Action::Load)?;
        let kind = Some(nodes[x].kind).filter(|&kind| kind == Kind::Half || nodes[x].size == 4)?;
        let matcher = Matcher { nodes, x, kind };
        let matches = |&pass: &Pass| match pass {
            Pass::Plain(node) => matcher.nan_check(node),
            Pass::Tally { mask, one } => matcher.tally(mask, one),
            Pass::Reduce { carried, op, input } if input == x => matcher.extreme(carried, op),
            Pass::Reduce { carried, op: Op::Max, input } => matcher.find(carried, input),
            Pass::Reduce { carried, op: Op::IAdd, input } => {
                matcher.count(carried, input).or(matcher.count_down(carried, input))
            }
            Pass::Scan { carried, update } => matcher.arg_extreme(carried, update),
            _ => None,
        };
        order
            .iter()
            .filter_map(matches)
            .find(|&(_, passes)| passes == order.len())
            .map(|(reduction, _)| reduction)
    }

    #[inline]
    pub(crate) fn suits(&self, span: &RawSpan, elements: usize) -> bool {
        (span.stride, span.len) == (1, elements)
            && self.sweeps.iter().all(|(sweep, ..)| sweep.suits(self.kind, elements))
    }

    /// Returns false, with the given nodes as they were, if it meets a NaN.
    #[inline]
    pub(super) fn run(
        &self,
        level: Level,
        field: &FieldMemory,
        span: &RawSpan,
        values: &mut [u32],
        accumulators: &mut Accumulators,
    ) -> bool {
        field.check_written(span);
        let data = [&field.bytes()[span.extent()]];
        for &(sweep, [a, b], node) in &self.sweeps {
            let operands = [&[values[a]][..], &[values[b]]];
            let mut is_done = |sweep: Sweep| {
                sweep.run(level, self.kind, (&data, Visit::First), operands, &mut values[node..]) == 0
            };
            match sweep {
                _ if is_done(sweep) => {}
                // Masked logits have infinities in every block.
                Sweep::Extreme { op, watches: true } if is_done(Sweep::Extreme { op, watches: false }) => {
                    accumulators.non_finite = true
                }
                _ => return false,
            }
        }
        for &Update { node, op, kind, operands: [a, b, c] } in &self.updates {
            let (bits, false) = op::evaluate(op, kind, [values[a], values[b], values[c]]) else {
                return false;
            };
            values[node] = bits;
        }
        accumulators.tally += self.tally.map_or(0, |node| u64::from(values[node]));
        true
    }
}

impl Matcher<'_> {
    fn operands(self, node: usize, action: Action) -> Option<[usize; 3]> {
        (self.nodes[node].action == action).then(|| self.nodes[node].operands.map(usize::from))
    }

    fn computes(self, node: usize, op: Op) -> Option<[usize; 3]> {
        self.operands(node, Action::Compute(op))
    }

    /// The fixed node that `node` compares `compared` with.
    fn compares(self, node: usize, op: Op, compared: usize) -> Option<usize> {
        self.computes(node, op)
            .filter(|&[a, b, _]| a == compared && is_fixed(&self.nodes[b]))
            .map(|[_, b, _]| b)
    }

    /// The one of a float and an integer instruction that suits the elements.
    fn pick(self, float: Op, integer: Op) -> Op {
        if self.kind == Kind::Word { integer } else { float }
    }

    /// The comparison behind a mask in the main file, and the passes between them.
    fn comparison(self, mask: usize) -> Option<(usize, usize)> {
        Some(if self.kind == Kind::Half { (self.computes(mask, Op::HalfToMain)?[0], 1) } else { (mask, 0) })
    }

    /// One sweep, into the load's node.
    fn sweep(self, sweep: Sweep, operand: usize) -> Reduction {
        let sweeps = vec![(sweep, [operand, 0], self.x)];
        Reduction { kind: self.kind, sweeps, updates: Vec::new(), tally: None, requires: None }
    }

    /// `carried = op(carried, result)`.
    fn update(self, carried: usize, op: Op, result: usize) -> Update {
        Update { node: carried, op, kind: self.nodes[carried].kind, operands: [carried, result, 0] }
    }

    fn folded(self, reduction: Reduction, carried: usize, op: Op) -> Reduction {
        Reduction { updates: vec![self.update(carried, op, self.x)], ..reduction }
    }

    /// `equal(x, x)`, for its flag.
    fn nan_check(self, node: usize) -> Match {
        (self.computes(node, Op::Equal)? == [self.x, self.x, 0])
            .then(|| (self.sweep(Sweep::Extreme { op: Op::AbsMax, watches: false }, 0), 2))
    }

    /// Counting the elements for which `mask` is set.
    fn counting(self, mask: usize) -> Match {
        let compared = usize::from(self.nodes[mask].operands[0]);
        let absolute = self.computes(compared, Op::Abs) == Some([self.x, 0, 0]);
        match self.compares(mask, self.pick(Op::Less, Op::ILess), if absolute { compared } else { self.x }) {
            Some(level) => {
                Some((self.sweep(Sweep::CountBelow { absolute }, level), 3 + usize::from(absolute)))
            }
            None => Some((
                self.sweep(Sweep::CountEqual, self.compares(mask, self.pick(Op::Equal, Op::IEqual), self.x)?),
                3,
            )),
        }
    }

    /// `accumulate(and(mask, one))`.
    fn tally(self, mask: usize, one: usize) -> Match {
        let (counting, passes) = self.counting(mask)?;
        Some((
            Reduction { tally: Some(self.x), requires: Some((one, op::whole(self.kind, 1))), ..counting },
            passes,
        ))
    }

    /// Adding up integer comparisons.
    fn count(self, carried: usize, comparison: usize) -> Match {
        let (counting, passes) = self.counting(comparison).filter(|_| self.kind == Kind::Word)?;
        Some((self.folded(counting, carried, Op::IAdd), passes))
    }

    /// `carried = op(carried, x)`, perhaps with `watch(x)`.
    fn extreme(self, carried: usize, op: Op) -> Match {
        let watches =
            (0..self.nodes.len()).any(|node| self.operands(node, Action::Watch) == Some([self.x, 0, 0]));
        [self.pick(Op::Min, Op::IMin), self.pick(Op::Max, Op::IMax), self.pick(Op::AbsMax, Op::IMax)]
            .contains(&op)
            .then(|| {
                (
                    self.folded(self.sweep(Sweep::Extreme { op, watches }, 0), carried, op),
                    2 + usize::from(watches),
                )
            })
    }

    /// `first_equal` or `last_equal`.
    fn find(self, carried: usize, marked: usize) -> Match {
        let [counter, mask, _] = self.computes(marked, Op::AndNot)?;
        let counts_up = self.nodes[counter].action == Action::CountUp;
        let find = self.sweep(Sweep::Find { counts_up }, self.compares(mask, Op::NotEqual, self.x)?);
        (counts_up || self.nodes[counter].action == Action::CountDown)
            .then(|| (self.folded(find, carried, Op::Max), 5))
    }

    /// `left` goes down at each match, and `carried` at each element while `left` is negative.
    fn count_down(self, carried: usize, is_past: usize) -> Match {
        let [next, shift, _] = self.computes(is_past, Op::Sar)?;
        let [left, mask, _] = self.computes(next, self.pick(Op::IAdd, Op::ISub))?;
        let (comparison, moves) = self.comparison(mask)?;
        let wanted = self.compares(comparison, self.pick(Op::Equal, Op::IEqual), self.x)?;
        let mut reduction = self.sweep(Sweep::CountEqual, wanted);
        reduction.sweeps.push((Sweep::CountRest, [wanted, left], is_past));
        reduction.updates =
            vec![self.update(left, Op::ISub, self.x), self.update(carried, Op::ISub, is_past)];
        reduction.requires = Some((shift, 31));
        (self.operands(left, Action::Carried)?[0] == next && is_fixed(&self.nodes[shift]))
            .then_some((reduction, 5 + moves))
    }

    /// A running extreme, and in `at` the trip on which it was met. Only that trip matters, so it alone runs.
    fn arg_extreme(self, at: usize, select: usize) -> Match {
        let [wins, here, _] = self.computes(select, Op::Select).filter(|operands| operands[2] == at)?;
        self.operands(here, Action::Index)?;
        let (comparison, moves) = self.comparison(wins)?;
        let Node { action: Action::Compute(test), operands: [low, high, _], .. } = self.nodes[comparison]
        else {
            return None;
        };
        let (best, op) = match [low, high].map(usize::from) {
            [best, x] if x == self.x => (best, self.pick(Op::Max, Op::IMax)),
            [x, best] if x == self.x => (best, self.pick(Op::Min, Op::IMin)),
            _ => return None,
        };
        let next = self.operands(best, Action::Carried)?[0];
        let last = test == Op::LessEqual;
        ((last || test == self.pick(Op::Less, Op::ILess)) && self.computes(next, op)? == [best, self.x, 0])
            .then_some(())?;
        let mut reduction = self.sweep(Sweep::Extreme { op, watches: false }, 0);
        reduction.sweeps.push((Sweep::Index { last }, [self.x, 0], here));
        reduction.updates = vec![
            Update { node: wins, op: test, kind: self.kind, operands: [low.into(), high.into(), 0] },
            Update { node: at, op: Op::Select, kind: Kind::Word, operands: [wins, here, at] },
            self.update(best, op, self.x),
        ];
        Some((reduction, 5 + moves))
    }
}
