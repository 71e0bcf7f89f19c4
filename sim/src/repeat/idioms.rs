//! Recognises the commonest loops, which run in a sweep or two rather than pass by pass.

use fearless_simd::{Level, dispatch};

use super::passes::{Pass, is_fixed};
use super::recording::{Action, Node};
use super::reduction::Reduction;
use super::{Accumulators, kernels};
use crate::worker::memory::{FieldMemory, WORD};
use crate::worker::op::{Kind, Op};
use crate::worker::span::RawSpan;

/// A whole loop. Its numbers are nodes.
#[derive(Clone, Debug)]
pub(crate) enum Idiom {
    Reduction(Reduction),
    /// Storing a register that the loop does not change.
    Fill {
        value: usize,
    },
    /// Storing to the last span the sum of all the others, which are singles of one field, added in order.
    Sum,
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

    /// Returns whether it ran the loop. If not, it changed nothing that the loop reads.
    #[inline]
    pub(super) fn run(
        &self,
        level: Level,
        fields: &mut [FieldMemory],
        (spans, elements): (&[RawSpan], usize),
        values: &mut [u32],
        accumulators: &mut Accumulators,
    ) -> bool {
        let (span, field) = (&spans[0], &mut fields[spans[0].field]);
        match self {
            Self::Fill { value } => {
                let words: &mut [u32] = bytemuck::cast_slice_mut(&mut field.bytes_mut()[span.extent()]);
                dispatch!(level, _simd => words.fill(values[*value]));
                field.mark_written(span);
                true
            }
            Self::Sum => sum(level, fields, spans),
            Self::Reduction(reduction) => {
                let is_met = reduction.requires.is_none_or(|(node, bits)| values[node] == bits);
                is_met
                    && reduction.suits(span, elements)
                    && reduction.run(level, field, span, values, accumulators)
            }
        }
    }
}

/// If it meets a NaN, it leaves the sums for the passes to write again.
#[inline(never)]
fn sum(level: Level, fields: &mut [FieldMemory], spans: &[RawSpan]) -> bool {
    let [terms @ .., out] = spans else { return false };
    let Ok([from, to]) = fields.get_disjoint_mut([terms[0].field, out.field]) else { return false };
    if terms.iter().any(|term| (term.field, term.len) != (terms[0].field, out.len)) {
        return false;
    }
    terms.iter().for_each(|term| from.check_written(term));
    let all = from.bytes();
    let words: &[f32] = bytemuck::cast_slice(&all[..all.len() / WORD * WORD]);
    let rows = terms.iter().map(|term| &words[term.start..]);
    let has_nan =
        kernels::add_rows(level, -0.0, rows, bytemuck::cast_slice_mut(&mut to.bytes_mut()[out.extent()]));
    to.mark_written(out);
    !has_nan
}
