//! Recognises the commonest loops, which run in a sweep or two rather than pass by pass.

use fearless_simd::{Level, dispatch};

use super::kernels;
use super::passes::{Pass, is_fixed};
use super::recording::{Action, Node};
use super::sweeps::Sweep;
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, FloatBits, Kind, Op};
use crate::worker::span::RawSpan;

/// A whole loop. Its numbers are nodes.
#[derive(Clone, Debug)]
pub(crate) enum Idiom {
    Reduction(Reduction),
    /// Storing a register that the loop does not change.
    Fill {
        value: usize,
    },
    /// Storing to the last span the sum of all the others, which are singles, added in order.
    Sum,
}

/// A loop that only loads one span, of elements of `kind`.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    pub(crate) kind: Kind,
    pub(crate) parts: Vec<Part>,
    /// A fixed node, and the bits that it must have.
    pub(crate) requires: Option<(usize, u32)>,
}

/// A sweep, and what is done with its result. No part reads what an earlier one changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub(crate) sweep: Sweep,
    pub(crate) operands: [usize; 2],
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Outcome {
    /// `carried = op(carried, result)`.
    Carried(usize, Op),
    Tally,
    /// The loop only looks for a NaN.
    Unused,
}

impl Idiom {
    pub(super) fn of(nodes: &[Node], order: &[Pass]) -> Option<Self> {
        Self::of_store(nodes).or_else(|| Reduction::of(nodes, order).map(Self::Reduction))
    }

    fn of_store(nodes: &[Node]) -> Option<Self> {
        let [Node { kind: Kind::Single, .. }, first, terms @ .., store] = nodes else { return None };
        let adds = |(term, pair): (usize, &[Node])| {
            let (span, sum) = (term as u16 + 1, 2 * term as u16 + 1);
            matches!(pair, [load, add] if (load.action, load.span) == (Action::Load, span)
                && (add.action, add.operands) == (Action::Compute(Op::Add), [sum, sum + 1, 0]))
        };
        if store.action != Action::Store || usize::from(store.operands[1]) != nodes.len() - 2 {
            return None;
        } else if terms.is_empty() {
            return is_fixed(first).then_some(Self::Fill { value: 1 });
        }
        let is_apart = usize::from(store.span) == terms.len() / 2 + 1;
        (first.action == Action::Load && is_apart && terms.chunks(2).enumerate().all(adds))
            .then_some(Self::Sum)
    }

    /// Returns whether it ran the loop. If not, it changed nothing.
    #[inline]
    pub(super) fn run(
        &self,
        level: Level,
        fields: &mut [FieldMemory],
        (spans, elements): (&[RawSpan], usize),
        values: &mut [u32],
        tally: &mut u64,
        scratch: &mut Vec<u64>,
    ) -> bool {
        let (span, field) = (&spans[0], &mut fields[spans[0].field]);
        match self {
            Self::Fill { value } => {
                let words: &mut [u32] = bytemuck::cast_slice_mut(&mut field.bytes_mut()[span.extent()]);
                dispatch!(level, _simd => words.fill(values[*value]));
                field.mark_written(span);
                true
            }
            Self::Sum => sum(level, fields, spans, scratch),
            Self::Reduction(reduction) => {
                let is_met = reduction.requires.is_none_or(|(node, bits)| values[node] == bits);
                is_met && reduction.suits(span, elements) && reduction.run(level, field, span, values, tally)
            }
        }
    }
}

impl Reduction {
    fn of(nodes: &[Node], order: &[Pass]) -> Option<Self> {
        let x = nodes.iter().position(|node| node.action == Action::Load)?;
        let kind = Some(nodes[x].kind).filter(|&kind| kind == Kind::Half || nodes[x].size == 4)?;
        let operands = |node: usize, action| {
            (nodes[node].action == action).then(|| nodes[node].operands.map(usize::from))
        };
        let computes = |node, op| operands(node, Action::Compute(op));
        // The fixed node that `node` compares `compared` with.
        let compares = |node, op, compared| {
            computes(node, op).filter(|&[a, b, _]| a == compared && is_fixed(&nodes[b])).map(|[_, b, _]| b)
        };
        let part = |sweep, operand, outcome| Part { sweep, operands: [operand, 0], outcome };
        let count = |mask, [less, equal]: [Op; 2], outcome| {
            let below = compares(mask, less, x)
                .map(|level| part(Sweep::CountBelow { absolute: false }, level, outcome));
            below.or(compares(mask, equal, x).map(|wanted| part(Sweep::CountEqual, wanted, outcome)))
        };
        // Each arm says how many passes it accounts for, which shows that the body does nothing else.
        let (passes, parts, requires) = match *order.last()? {
            Pass::Plain(last) if computes(last, Op::Equal) == Some([x, x, 0]) => {
                (2, vec![part(Sweep::Extreme { op: Op::AbsMax, watches: false }, 0, Outcome::Unused)], None)
            }
            Pass::Tally { mask, one } => {
                let compared = usize::from(nodes[mask].operands[0]);
                let one =
                    Some((one, if kind == Kind::Half { u16::from_f32(1.0).into() } else { 1f32.to_bits() }));
                match computes(compared, Op::Abs) == Some([x, 0, 0]) {
                    true => {
                        let level = compares(mask, Op::Less, compared)?;
                        (4, vec![part(Sweep::CountBelow { absolute: true }, level, Outcome::Tally)], one)
                    }
                    false => (3, vec![count(mask, [Op::Less, Op::Equal], Outcome::Tally)?], one),
                }
            }
            _ => match *order.iter().rfind(|pass| !matches!(pass, Pass::Plain(_)))? {
                Pass::Reduce {
                    carried,
                    op: op @ (Op::Min | Op::Max | Op::AbsMax | Op::IMin | Op::IMax),
                    input,
                } if input == x => {
                    let watches =
                        (0..nodes.len()).any(|node| operands(node, Action::Watch) == Some([x, 0, 0]));
                    (op.is_lanewise() == (kind != Kind::Word)).then_some(())?;
                    let extreme = part(Sweep::Extreme { op, watches }, 0, Outcome::Carried(carried, op));
                    (2 + usize::from(watches), vec![extreme], None)
                }
                Pass::Reduce { carried, op: Op::Max, input } => {
                    let [counter, mask, _] = computes(input, Op::AndNot)?;
                    let counts_up = nodes[counter].action == Action::CountUp;
                    (counts_up || nodes[counter].action == Action::CountDown).then_some(())?;
                    let wanted = compares(mask, Op::NotEqual, x)?;
                    (
                        5,
                        vec![part(Sweep::Find { counts_up }, wanted, Outcome::Carried(carried, Op::Max))],
                        None,
                    )
                }
                Pass::Reduce { carried, op: Op::IAdd, input } => match computes(input, Op::Sar) {
                    None if kind == Kind::Word => (
                        3,
                        vec![count(input, [Op::ILess, Op::IEqual], Outcome::Carried(carried, Op::IAdd))?],
                        None,
                    ),
                    None => return None,
                    // `left` goes down at each match, and `carried` at each element while `left` is negative.
                    Some([update, shift, _]) => {
                        let (step, equal) =
                            if kind == Kind::Word { (Op::ISub, Op::IEqual) } else { (Op::IAdd, Op::Equal) };
                        let [left, mask, _] = computes(update, step)?;
                        let mask = if kind == Kind::Half { computes(mask, Op::HalfToMain)?[0] } else { mask };
                        let wanted = compares(mask, equal, x)?;
                        (operands(left, Action::Carried)?[0] == update && is_fixed(&nodes[shift]))
                            .then_some(())?;
                        let outcome = Outcome::Carried(carried, Op::ISub);
                        let rest = Part { sweep: Sweep::CountRest, operands: [wanted, left], outcome };
                        let matches = part(Sweep::CountEqual, wanted, Outcome::Carried(left, Op::ISub));
                        (5 + usize::from(kind == Kind::Half), vec![rest, matches], Some((shift, 31)))
                    }
                },
                _ => return None,
            },
        };
        (order.len() == passes).then_some(Self { kind, parts, requires })
    }

    #[inline]
    pub(crate) fn suits(&self, span: &RawSpan, elements: usize) -> bool {
        (span.stride, span.len) == (1, elements) && self.parts[0].sweep.suits(self.kind, elements)
    }

    #[inline]
    fn run(
        &self,
        level: Level,
        field: &FieldMemory,
        span: &RawSpan,
        values: &mut [u32],
        tally: &mut u64,
    ) -> bool {
        field.check_written(span);
        let (data, mut results) = ([&field.bytes()[span.extent()]], [[0]; 2]);
        for (part, result) in self.parts.iter().zip(&mut results) {
            let operands = [&values[part.operands[0]..], &values[part.operands[1]..]];
            if part.sweep.run(level, self.kind, &data, operands, result) != 0 {
                return false;
            }
        }
        for (part, [result]) in self.parts.iter().zip(results) {
            match part.outcome {
                Outcome::Carried(node, op) => {
                    values[node] = op::evaluate(op, self.kind, [values[node], result, 0]).0
                }
                Outcome::Tally => *tally += u64::from(result),
                Outcome::Unused => {}
            }
        }
        true
    }
}

#[inline(never)]
fn sum(level: Level, fields: &mut [FieldMemory], spans: &[RawSpan], scratch: &mut Vec<u64>) -> bool {
    let ([first, terms @ .., out], len) = (spans, spans[0].len) else { return false };
    let is_apart = |term: &RawSpan| term.field != out.field;
    if !is_apart(first) || !terms.iter().all(is_apart) || spans.iter().any(|span| span.len != len) {
        return false;
    }
    scratch.resize(scratch.len().max(len.div_ceil(2)), 0);
    let totals: &mut [f32] = &mut bytemuck::cast_slice_mut(scratch)[..len];
    let row = |span: &RawSpan| {
        fields[span.field].check_written(span);
        bytemuck::cast_slice(&fields[span.field].bytes()[span.extent()])
    };
    totals.copy_from_slice(row(first));
    if kernels::add_rows(level, totals, terms.iter().map(row)) {
        return false;
    }
    fields[out.field].bytes_mut()[out.extent()].copy_from_slice(bytemuck::cast_slice(totals));
    fields[out.field].mark_written(out);
    true
}
