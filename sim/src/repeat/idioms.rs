//! Recognises the commonest loops, which run in a sweep or two rather than pass by pass.

use fearless_simd::{Level, dispatch};

use smallvec::SmallVec;

use super::kernels;
use super::passes::{Pass, is_fixed};
use super::recording::{Action, Node};
use super::reduction::Reduction;
use crate::worker::memory::FieldMemory;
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
    /// Storing to the last span the sum of all the others, which are singles, added in order.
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

#[inline(never)]
fn sum(level: Level, fields: &mut [FieldMemory], spans: &[RawSpan], scratch: &mut Vec<u64>) -> bool {
    let ([terms @ .., out], len) = (spans, spans[0].len) else { return false };
    if terms.iter().any(|term| term.field == out.field) || spans.iter().any(|span| span.len != len) {
        return false;
    }
    scratch.resize(scratch.len().max(len.div_ceil(2)), 0);
    let totals: &mut [f32] = &mut bytemuck::cast_slice_mut(scratch)[..len];
    let row = |span: &RawSpan| {
        fields[span.field].check_written(span);
        bytemuck::cast_slice(&fields[span.field].bytes()[span.extent()])
    };
    if kernels::add_rows(
        level,
        -0.0,
        terms.iter().map(row).collect::<SmallVec<[&[f32]; 8]>>().iter().copied(),
        totals,
    ) {
        return false;
    }
    fields[out.field].bytes_mut()[out.extent()].copy_from_slice(bytemuck::cast_slice(totals));
    fields[out.field].mark_written(out);
    true
}
