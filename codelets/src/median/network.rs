//! Medians of tiny rows, a whole row in each trip of one repeat.

use sim::prelude::*;

use super::counting::Column;
use super::rows::first_nan;
use crate::keys::{Bits, Keys};

/// What a network compares: floats in the aux file, or keys in the main one.
trait Compared: Copy + Sync {
    type Value: Copy;

    fn load(self, op: &mut Body, column: Bits) -> Self::Value;
    fn min(op: &mut Body, a: Self::Value, b: Self::Value) -> Self::Value;
    fn max(op: &mut Body, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `count`, less one if `a` is below `b` or, with `equal`, if they are equal.
    fn discount(op: &mut Body, count: Reg<u32>, a: Self::Value, b: Self::Value, equal: bool) -> Reg<u32>;
}

#[derive(Clone, Copy)]
struct Floats<T>(std::marker::PhantomData<T>);

impl<T: Float> Compared for Floats<T> {
    type Value = Reg<T>;

    fn load(self, op: &mut Body, column: Bits) -> Reg<T> {
        op.load(column.floats::<T>())
    }

    fn min(op: &mut Body, a: Reg<T>, b: Reg<T>) -> Reg<T> {
        op.min(a, b)
    }

    fn max(op: &mut Body, a: Reg<T>, b: Reg<T>) -> Reg<T> {
        op.max(a, b)
    }

    fn discount(op: &mut Body, count: Reg<u32>, a: Reg<T>, b: Reg<T>, equal: bool) -> Reg<u32> {
        let mask = if equal { op.equal(a, b) } else { op.less_than(a, b) };
        let minus_one = op.to_main(mask);
        op.iadd(count, minus_one)
    }
}

impl Compared for Keys {
    type Value = Reg<u32>;

    fn load(self, op: &mut Body, column: Bits) -> Reg<u32> {
        let bits = column.load(op);
        self.of(op, bits)
    }

    fn min(op: &mut Body, a: Reg<u32>, b: Reg<u32>) -> Reg<u32> {
        op.imin(a, b)
    }

    fn max(op: &mut Body, a: Reg<u32>, b: Reg<u32>) -> Reg<u32> {
        op.imax(a, b)
    }

    fn discount(op: &mut Body, count: Reg<u32>, a: Reg<u32>, b: Reg<u32>, equal: bool) -> Reg<u32> {
        let holds = if equal { op.ieq(a, b) } else { op.ilt(a, b) };
        op.isub(count, holds)
    }
}

/// Writes the element of `rank` in each row, and its index. There is a row for each index.
pub(crate) fn medians(
    w: &mut Worker,
    rows: Column,
    rank: usize,
    values: Span<u32, Write>,
    indices: Span<u32, Write>,
) {
    let (dtype, len, most) = (rows.order.dtype, rows.data.len() / indices.len(), w.target().max_repeat_count);
    w.each((0..indices.len()).step_by(most), |w, first| {
        let end = indices.len().min(first + most);
        let (rows, values, indices) =
            (rows.slice(first * len..end * len), values.slice(first..end), indices.slice(first..end));
        match (rows.order.on_floats, dtype) {
            (true, DType::F16) => {
                find_indices(w, Floats::<f16>(Default::default()), rows.data, rank, indices)
            }
            (true, _) => find_indices(w, Floats::<f32>(Default::default()), rows.data, rank, indices),
            (false, _) => {
                let keys = Keys::new(w, dtype);
                find_indices(w, keys, rows.data, rank, indices);
            }
        }
        if dtype.is_float() {
            // Every float has been compared, so the flag knows.
            let has_nan = if rows.order.on_floats { w.invalid_flag() } else { rows.has_nan(w) };
            if w.branch(has_nan) {
                w.each(0..indices.len(), |w, row| {
                    if let Some(index) = first_nan(w, rows.slice(row * len..(row + 1) * len)) {
                        w.store(indices, row, index);
                    }
                });
            }
        }
        rows.data.copy_from_rows(w, indices, values);
    });
}

fn find_indices<C: Compared>(
    w: &mut Worker,
    compared: C,
    data: Bits,
    rank: usize,
    indices: Span<u32, Write>,
) {
    let len = data.len() / indices.len();
    let wanted = w.constant(rank as u32);
    let spills =
        rank.min(len - 1 - rank) + 2 + usize::from(len.is_multiple_of(2)) >= w.target().aux_registers;
    w.repeat(indices.len(), |op| {
        if spills {
            op.long();
        }
        let load = |op: &mut Body, column: usize| compared.load(op, data.column(column, len));
        let median = select::<C>(op, rank, len - 1 - rank, load);
        let mut left = (0..len).fold(wanted, |left, column| {
            let x = load(op, column);
            C::discount(op, left, x, median, false)
        });
        // `left` equal elements come before the median. The last element needs no test.
        let mut index = op.iadd(wanted, (len - 1 - rank) as u16);
        for column in 0..len - 1 {
            let x = load(op, column);
            left = C::discount(op, left, x, median, true);
            let is_past = op.sar(left, 31);
            index = op.iadd(index, is_past);
        }
        op.store(indices, index);
    });
}

/// The element that has `below` before it in sorted order and `above` after it.
///
/// Of any `above + 2` elements, the least has too many above it to be that one, and of any `below + 2` the greatest
/// has too many below. So only a window is kept in registers, and those go to make room for the next.
fn select<C: Compared>(
    op: &mut Body,
    mut below: usize,
    mut above: usize,
    load: impl Fn(&mut Body, usize) -> C::Value,
) -> C::Value {
    let (len, mut window, mut next) = (below + above + 1, Vec::new(), 0);
    loop {
        // Near the middle, a pass drops one element at each end.
        let is_lopsided = below > above || above > below + 1;
        while next < len && window.len() < if is_lopsided { below.min(above) } else { above } + 2 {
            window.push(load(op, next));
            next += 1;
        }
        if is_lopsided {
            let (mut worst, last) = (window.pop().expect("there are two"), window.len() - 1);
            let [keep, drop] = if below > above { [C::max, C::min] } else { [C::min, C::max] };
            for (at, kept) in window.iter_mut().enumerate() {
                let other = std::mem::replace(kept, keep(op, *kept, worst));
                if at < last {
                    worst = drop(op, other, worst);
                }
            }
            *if below > above { &mut below } else { &mut above } -= 1;
            continue;
        }
        if above == 0 {
            return window[0];
        }
        // After ordering pairs, the least is among the firsts and the greatest among the seconds.
        let size = window.len();
        let order = |op: &mut Body, window: &mut [C::Value], low: usize, high: usize, keep: [bool; 2]| {
            let (a, b) = (window[low], window[high]);
            if keep[0] {
                window[low] = C::min(op, a, b);
            }
            if keep[1] {
                window[high] = C::max(op, a, b);
            }
        };
        (0..size / 2).for_each(|low| order(op, &mut window, low, size - 1 - low, [true, true]));
        let (lows, highs) = (1..if below > 0 { size.div_ceil(2) } else { 0 }, size / 2..size - 1);
        lows.clone().for_each(|other| order(op, &mut window, 0, other, [other + 1 < lows.end, true]));
        highs
            .clone()
            .for_each(|other| order(op, &mut window, other, size - 1, [true, other + 1 < highs.end]));
        window.pop();
        above -= 1;
        if below > 0 {
            window.remove(0);
            below -= 1;
        }
    }
}
