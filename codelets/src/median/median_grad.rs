//! Zeroes part of a median's gradient, and writes the upstream values that fall in it.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "median_grad",
    summary: "Zeros, with each row's upstream gradient at its saved index",
    dtypes: &DType::ALL,
    has_uint_form: false,
    check,
};

/// Loading three pointers, finding the worker's list of patches, and the exit.
const SETUP_SLOTS: usize = 12;
/// Loading where a patch's rows start, and moving two pointers there.
const PATCH_SLOTS: usize = 3;
/// Loading an axis's length and strides.
const AXIS_SLOTS: usize = 2;

/// An axis of a [`Patch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// Its length in the patch.
    pub len: usize,
    /// Whether the median reduced it.
    pub reduced: bool,
}

/// A box of consecutive elements of the gradient. Its kept axes count rows, and its reduced axes columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Patch {
    /// Where its first row is in the vertex's `indices` and `upstream`.
    pub first_row: usize,
    /// The saved index that names the patch's first column.
    pub first_column: usize,
    /// Outermost first. At least one is reduced.
    pub axes: Vec<Axis>,
}

impl Patch {
    /// The elements in it.
    pub fn elements(&self) -> usize {
        extent(&self.axes, false) * extent(&self.axes, true)
    }

    /// The rows that cross it.
    pub fn rows(&self) -> usize {
        extent(&self.axes, false)
    }
}

fn extent(axes: &[Axis], reduced: bool) -> usize {
    axes.iter().filter(|axis| axis.reduced == reduced).map(|axis| axis.len).product()
}

/// Fills `grad`, which is its patches end to end, from the `indices` and `upstream` of their rows. An index
/// that falls outside a patch writes nothing there.
#[derive(Clone, Debug, Hash)]
pub struct MedianGrad {
    /// The type of the gradient.
    pub dtype: DType,
    /// The patches of each worker that has any. No two workers may share a word.
    pub shares: Vec<Vec<Patch>>,
}

fn elements(shares: &[Vec<Patch>]) -> usize {
    shares.iter().flatten().map(Patch::elements).sum()
}

impl Vertex for MedianGrad {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("indices", DType::I32),
            Field::input("upstream", self.dtype).len_of("indices", 0),
            Field::output("grad", self.dtype).len(elements(&self.shares)).aligned(),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        match self.dtype {
            DType::F16 => self.run_as::<f16, f16>(tile),
            DType::F32 => self.run_as::<f32, f32>(tile),
            DType::I32 => self.run_as::<i32, f32>(tile),
            DType::U32 => self.run_as::<u32, f32>(tile),
            DType::F64 => self.run_as::<f64, f32>(tile),
            DType::I64 => self.run_as::<i64, f32>(tile),
            DType::U64 => self.run_as::<u64, f32>(tile),
        }
    }
}

impl MedianGrad {
    /// Elements of `T` are only moved, so they pass through the aux file as one or two `U`.
    fn run_as<T: sim::Element, U: Float>(&self, tile: &mut Tile) {
        let (indices, upstream) = (tile.input::<i32>("indices"), tile.input::<T>("upstream").cast::<U>());
        let (grad, width) = (tile.output::<T>("grad").cast::<U>(), size_of::<T>() / size_of::<U>());
        tile.each_worker(|w| {
            w.add_slots("set-up", SETUP_SLOTS);
            let Some(patches) = self.shares.get(w.id()) else { return };
            let [start, end] = [w.id(), w.id() + 1].map(|worker| width * elements(&self.shares[..worker]));
            let (grad, zero) = (w.claim(grad.slice(start..end)), w.constant(U::from_f32(0.0)));
            let longest = w.target().max_repeat_count * w.target().lanes(U::DTYPE);
            w.each(grad.chunks(longest), |w, chunk| w.fill(chunk, zero));
            let (scatter, mut element) = (Scatter { indices, upstream, grad, width }, 0);
            w.each(patches, |w, patch| {
                w.add_slots("next patch", PATCH_SLOTS);
                scatter.visit(w, &patch.axes, element, patch.first_row, patch.first_column);
                element += patch.elements();
            });
        });
    }
}

struct Scatter<U> {
    indices: Span<i32>,
    upstream: Span<U>,
    grad: Span<U, Write>,
    /// How many `U` make an element.
    width: usize,
}

impl<U: Float> Scatter<U> {
    /// The chip cannot divide an index into coordinates, so this loops over every axis above the last
    /// reduced one, and tests each row's index against the columns there.
    fn visit(&self, w: &mut Worker, axes: &[Axis], element: usize, row: usize, column: usize) {
        let Some((axis, inner)) = axes.split_first() else { return };
        let (rows, columns) = (extent(inner, false), extent(inner, true));
        if inner.iter().any(|axis| axis.reduced) {
            if axis.len == 1 {
                return self.visit(w, inner, element, row, column);
            }
            w.add_slots("next axis", AXIS_SLOTS);
            let (row_step, column_step) = if axis.reduced { (0, columns) } else { (rows, 0) };
            return w.each(0..axis.len, |w, i| {
                self.visit(
                    w,
                    inner,
                    element + i * rows * columns,
                    row + i * row_step,
                    column + i * column_step,
                );
            });
        }
        let [column, len, pitch] =
            [column, axis.len, rows * self.width].map(|value| w.constant(value as u32));
        let mut base = w.constant((element * self.width) as u32);
        w.each(row..row + rows, |w, row| {
            let index = w.load(self.indices, row);
            let offset = w.isub(index, column);
            let is_inside = w.ult(offset, len);
            if w.branch(is_inside) {
                let mut at = w.imul(offset, pitch);
                for part in 0..self.width {
                    at = if part == 0 { w.iadd(at, base) } else { w.iadd(at, 1) };
                    let value = w.load(self.upstream, row * self.width + part);
                    w.store(self.grad, at, value);
                }
            }
            base = w.iadd(base, self.width as u16);
        });
    }
}

/// `regions` rows, dealt to the workers in pairs. Every fourth one has an index past its end.
fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (dtype, rows) = (request.dtype, request.regions);
    let (columns, size) = (request.row_len()?, dtype.bytes());
    let upstream = Request { elements: rows, ..request.clone() }.data()?;
    let saved = |row: usize| if row % 4 == 3 { columns } else { (row + 1) * 7919 % columns };
    let expected = HostTensor::build(dtype, &[request.elements], |bytes| {
        bytes.fill(0);
        for (row, value) in upstream.bytes().chunks(size).enumerate().filter(|&(row, _)| saved(row) < columns)
        {
            bytes[(row * columns + saved(row)) * size..][..size].copy_from_slice(value);
        }
    })?;
    let share = rows.div_ceil(request.target.workers).next_multiple_of(2);
    let patch = |first_row: usize| {
        let kept = Axis { len: share.min(rows - first_row), reduced: false };
        vec![Patch { first_row, first_column: 0, axes: vec![kept, Axis { len: columns, reduced: true }] }]
    };
    let bench = Bench::new(MedianGrad { dtype, shares: (0..rows).step_by(share).map(patch).collect() })
        .target(&request.target)
        .input("indices", &(0..rows).map(|row| saved(row) as i32).collect::<Vec<_>>())
        .tensor("upstream", upstream)
        .offset("grad", request.offset);
    expect(bench.run()?, "grad", expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_shape_and_misalignment_is_right() {
        for dtype in DType::ALL {
            for (regions, columns) in [(1, 1), (1, 7), (5, 1), (4, 9), (9, 64)] {
                for offset in 0..4 {
                    ENTRY
                        .run(&Request { regions, offset, ..Request::new(dtype, regions * columns) })
                        .unwrap();
                }
            }
        }
    }

    #[test]
    fn zeroing_takes_a_slot_a_vector() {
        let cycles = |len| ENTRY.run(&Request::new(DType::F16, len)).unwrap().cycles;
        assert_eq!(cycles(8000) - cycles(4000), 1000 * 6);
    }
}
