//! Medians of tiny rows, a whole row in each trip of one repeat.

use sim::prelude::*;

use super::comparators::Network;
use super::counting::Column;
use super::rows::first_nan;
use crate::keys::{Bits, Keys};

/// An element is loaded three times, and then has two comparisons and what counts them. Making its key doubles that.
const SLOTS_EACH: usize = 9;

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

/// Writes the element that `network` selects in each row, and its index. There is a row for each index.
pub(crate) fn medians(
    w: &mut Worker,
    rows: Column,
    network: &Network,
    values: Span<u32, Write>,
    indices: Span<u32, Write>,
) {
    let (dtype, len, most) = (rows.order.dtype, rows.data.len() / indices.len(), w.target().max_repeat_count);
    w.each((0..indices.len()).step_by(most), |w, first| {
        let end = indices.len().min(first + most);
        let (rows, values, indices) =
            (rows.slice(first * len..end * len), values.slice(first..end), indices.slice(first..end));
        match (rows.order.on_floats, dtype) {
            (true, DType::F16) => find_indices(w, Floats::<f16>(Default::default()), rows, network, indices),
            (true, _) => find_indices(w, Floats::<f32>(Default::default()), rows, network, indices),
            (false, _) => {
                let keys = Keys::new(w, dtype);
                find_indices(w, keys, rows, network, indices);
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
    Column { order, data, .. }: Column,
    network: &Network,
    indices: Span<u32, Write>,
) {
    let (len, rank) = (data.len() / indices.len(), network.rank);
    let wanted = w.constant(rank as u32);
    let (registers, most_bundles) = (w.target().aux_registers, w.target().max_repeat_body);
    let spills = Network::spills(len, rank, registers);
    w.repeat(indices.len(), |op| {
        if spills
            || network.instructions() + (SLOTS_EACH << u8::from(order.stores_keys())) * len > most_bundles
        {
            op.long();
        }
        let load = |op: &mut Body, column: usize| compared.load(op, data.column(column, len));
        let median = network.apply(op, load, [|op, a, b| C::min(op, a, b), |op, a, b| C::max(op, a, b)]);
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
