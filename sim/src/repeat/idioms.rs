//! The commonest vector loops, each run in one sweep over the data where it lies.
//!
//! They only handle numbers. On meeting a NaN one gives up, having changed nothing, and the loop runs
//! pass by pass, so what NaN does is still written in one place.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i16x8, i16x32, i32x4, i32x16};

use super::passes::{Pass, is_fixed};
use super::recording::{Action, Node};
use super::{Accumulators, kernels};
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, FloatBits, Kind, Op};
use crate::worker::span::RawSpan;

/// A whole loop. Its numbers are nodes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Idiom {
    /// `carried = op(carried, x)`, perhaps with `watch(x)`.
    Extreme { carried: usize, op: Op, watches: bool },
    /// `accumulate(and(less_than(x, level), one))`, perhaps on `abs(x)`.
    CountBelow { level: usize, one: usize, absolute: bool },
    /// `first_equal` or `last_equal`.
    Find { carried: usize, wanted: usize, counts_up: bool },
    /// Storing a register that the loop does not change.
    Fill { value: usize },
    /// Storing to the last span the sum of all the others, which are singles, added in order.
    Sum,
}

impl Idiom {
    pub(super) fn of(nodes: &[Node], order: &[Pass]) -> Option<Self> {
        Self::of_store(nodes).or_else(|| Self::of_reduction(nodes, order))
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

    fn of_reduction(nodes: &[Node], order: &[Pass]) -> Option<Self> {
        let x = nodes
            .iter()
            .position(|node| node.action == Action::Load)
            .filter(|_| nodes[0].kind != Kind::Word)?;
        let operands = |node: usize, action| {
            (nodes[node].action == action).then(|| nodes[node].operands.map(usize::from))
        };
        let computes = |node, op| operands(node, Action::Compute(op));
        // Counting the passes shows that the body does nothing else.
        match *order.iter().find(|pass| !matches!(pass, Pass::Plain(_)))? {
            Pass::Reduce { carried, op: op @ (Op::Min | Op::Max | Op::AbsMax), input } if input == x => {
                let watches = (0..nodes.len()).any(|node| operands(node, Action::Watch) == Some([x, 0, 0]));
                (order.len() == 2 + usize::from(watches)).then_some(Self::Extreme { carried, op, watches })
            }
            Pass::Reduce { carried, op: Op::Max, input } => {
                let [count, mask, _] = computes(input, Op::AndNot)?;
                let ([compared, wanted, _], counts_up) =
                    (computes(mask, Op::NotEqual)?, nodes[count].action == Action::CountUp);
                let fits = compared == x
                    && is_fixed(&nodes[wanted])
                    && (counts_up || nodes[count].action == Action::CountDown);
                (fits && order.len() == 5).then_some(Self::Find { carried, wanted, counts_up })
            }
            Pass::Tally { mask, one } => {
                let [compared, level, _] = computes(mask, Op::Less)?;
                let absolute = computes(compared, Op::Abs) == Some([x, 0, 0]);
                let fits = (absolute || compared == x)
                    && is_fixed(&nodes[level])
                    && order.len() == 3 + usize::from(absolute);
                fits.then_some(Self::CountBelow { level, one, absolute })
            }
            _ => None,
        }
    }

    /// Returns whether it ran the loop.
    #[inline]
    pub(super) fn run(
        self,
        level: Level,
        fields: &mut [FieldMemory],
        spans: &[RawSpan],
        values: &mut [u32],
        sums: &mut Accumulators,
        scratch: &mut Vec<u64>,
    ) -> bool {
        let (span, field) = (&spans[0], &mut fields[spans[0].field]);
        match self {
            Self::Fill { value } => {
                let words: &mut [u32] = bytemuck::cast_slice_mut(&mut field.bytes_mut()[span.extent()]);
                dispatch!(level, _simd => words.fill(values[value]));
                field.mark_written(span);
                return true;
            }
            Self::Sum => return sum(level, fields, spans, scratch),
            _ => {}
        }
        field.check_written(span);
        let bytes = &field.bytes()[span.extent()];
        match (span.size, bytes.len()) {
            (_, ..16) => false,
            (2, ..64) => {
                dispatch!(level, simd => self.on_halves::<_, i16x8<_>>(simd, bytemuck::cast_slice(bytes), values, sums))
            }
            (2, _) => {
                dispatch!(level, simd => self.on_halves::<_, i16x32<_>>(simd, bytemuck::cast_slice(bytes), values, sums))
            }
            (_, ..64) => {
                dispatch!(level, simd => self.on_singles::<_, i32x4<_>>(simd, bytemuck::cast_slice(bytes), values, sums))
            }
            _ => {
                dispatch!(level, simd => self.on_singles::<_, i32x16<_>>(simd, bytemuck::cast_slice(bytes), values, sums))
            }
        }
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

/// Floats are handled as signed integers of their size, which every instruction set can compare.
macro_rules! sweeps {
    ($name:ident, $int:ty, $bits:ty, $kind:expr, $infinity:expr) => {
        impl Idiom {
            /// `data` is at least a vector long. The last vector overlaps the one before it.
            #[inline(always)]
            fn $name<S: Simd, V: SimdInt<S, Element = $int>>(
                self,
                simd: S,
                data: &[$int],
                values: &mut [u32],
                sums: &mut Accumulators,
            ) -> bool {
                const MAGNITUDE: $int = <$int>::MAX;
                let (splat, last) = (|value: $int| V::splat(simd, value), data.len() - V::LEN);
                let (body, tail) = (
                    data[..(data.len() - 1) / V::LEN * V::LEN].chunks_exact(V::LEN),
                    V::from_slice(simd, &data[last..]),
                );
                let lanes = V::from_fn(simd, |lane| lane as $int);
                match self {
                    Self::Extreme { carried, op, watches } => {
                        // Keys are turned so that NaNs of both signs, and infinities if watched, come out on top.
                        let largest: $int = $infinity - <$int>::from(watches);
                        let (kept, flipped) = (
                            if op == Op::AbsMax { MAGNITUDE } else { -1 },
                            if op == Op::Min { <$int>::MIN } else { 0 },
                        );
                        let (turn, kept_bits, flipped_bits) =
                            (splat(MAGNITUDE - largest), splat(kept), splat(flipped));
                        let key = |x: V| {
                            let x = (x & kept_bits) ^ flipped_bits;
                            (x ^ ((x >> (<$int>::BITS - 1)) & splat(MAGNITUDE))) - turn
                        };
                        let mut most = key(tail);
                        for chunk in body {
                            most = most.max(key(V::from_slice(simd, chunk)));
                        }
                        let most = most.reduce_max();
                        if most > largest - (MAGNITUDE - largest) {
                            return false;
                        }
                        let extreme =
                            <$bits>::from_total_key(most + (MAGNITUDE - largest)) ^ flipped as $bits;
                        values[carried] =
                            op::lanewise(op, <$bits>::truncate(values[carried]), extreme, 0).0.extend();
                    }
                    Self::CountBelow { level, one, absolute } => {
                        let level = values[level] as $int;
                        let fits_a_lane = data.len() <= MAGNITUDE as usize;
                        if (level as $bits).is_nan()
                            || <$bits>::truncate(values[one]).to_f32() != 1.0
                            || !fits_a_lane
                        {
                            return false;
                        }
                        // Below a positive level, signed order will do. Below any other, negatives are turned round.
                        let (flipped, limit) = if level > 0 {
                            (0, level)
                        } else {
                            (MAGNITUDE, (level | <$int>::MIN) ^ MAGNITUDE)
                        };
                        let (kept, flipped, limit) =
                            (splat(if absolute { MAGNITUDE } else { -1 }), splat(flipped), splat(limit));
                        let is_below = |x: V| ((x & kept) ^ flipped).simd_lt(limit);
                        let is_new = lanes.simd_ge(splat((body.len() * V::LEN - last) as $int));
                        let (mut count, mut largest) =
                            ((is_below(tail) & is_new).select(splat(1), splat(0)), tail & splat(MAGNITUDE));
                        for chunk in body {
                            let x = V::from_slice(simd, chunk);
                            (count, largest) = (
                                is_below(x).select(count + splat(1), count),
                                largest.max(x & splat(MAGNITUDE)),
                            );
                        }
                        if largest.simd_gt(splat($infinity)).any_true() {
                            return false;
                        }
                        sums.tally += count.reduce_sum() as u64;
                    }
                    Self::Find { carried, wanted, counts_up } => {
                        let wanted = values[wanted] as $int;
                        if (wanted as $bits).is_nan() || data.len() > 1 << 14 {
                            return false;
                        }
                        let kept = if wanted & MAGNITUDE == 0 { MAGNITUDE } else { -1 };
                        let (wanted, kept, direction) =
                            (splat(wanted & kept), splat(kept), if counts_up { 1 } else { -1 });
                        let mut counts =
                            lanes * splat(direction) + splat(if counts_up { 1 } else { data.len() as $int });
                        let marked = |x: V, counts: V| (x & kept).simd_eq(wanted).select(counts, splat(0));
                        let (mut most, mut largest) =
                            (marked(tail, counts + splat(direction * last as $int)), tail & splat(MAGNITUDE));
                        for chunk in body {
                            let x = V::from_slice(simd, chunk);
                            (most, largest) =
                                (most.max(marked(x, counts)), largest.max(x & splat(MAGNITUDE)));
                            counts += splat(direction * V::LEN as $int);
                        }
                        if largest.simd_gt(splat($infinity)).any_true() {
                            return false;
                        }
                        values[carried] = op::evaluate(
                            Op::Max,
                            $kind,
                            [values[carried], op::whole($kind, most.reduce_max() as u32), 0],
                        )
                        .0;
                    }
                    Self::Fill { .. } | Self::Sum => return false,
                }
                true
            }
        }
    };
}
sweeps!(on_halves, i16, u16, Kind::Half, 0x7c00);
sweeps!(on_singles, i32, u32, Kind::Single, 0x7f80_0000);
