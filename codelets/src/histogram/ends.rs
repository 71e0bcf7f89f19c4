//! What Graphcore's assembly spends on each pass over some data, beyond what the worker charges for the vector loop.
//!
//! The assembly takes the elements before the first whole vector, and those after the last, one or two at a time, where
//! the worker masks a vector. The differences were counted by running PopLibs at 7eac0f2 on the assembly core.

use sim::prelude::*;

use super::Counting;
use crate::keys::Bits;

/// Slots by the number of elements in the head, and then in the tail.
pub(super) struct EndSlots {
    /// For plain values, and for magnitudes.
    halves: [[[u8; 4]; 4]; 2],
    singles: [[[u8; 2]; 2]; 2],
}

/// The vertices that deal out levels and regions share their code for halves.
const HALVES: [[[u8; 4]; 4]; 2] = [
    [[3, 1, 1, 4], [3, 1, 1, 4], [3, 1, 1, 4], [8, 6, 6, 9]],
    [[3, 1, 1, 5], [3, 1, 1, 5], [3, 1, 1, 5], [9, 7, 7, 11]],
];

pub(super) const BY_LIMIT: EndSlots =
    EndSlots { halves: HALVES, singles: [[[2, 0], [2, 0]], [[2, 1], [1, 0]]] };

pub(super) const REGIONS: EndSlots =
    EndSlots { halves: HALVES, singles: [[[2, 0], [2, 0]], [[1, 0], [1, 0]]] };

/// For worker 0, which is the slowest.
pub(super) const BY_DATA: EndSlots = EndSlots {
    halves: [
        [[0, 9, 9, 11], [0, 9, 9, 11], [0, 9, 9, 11], [5, 14, 14, 16]],
        [[1, 10, 10, 13], [1, 10, 10, 13], [1, 10, 10, 13], [7, 16, 16, 19]],
    ],
    singles: [[[1, 4], [0, 3]], [[0, 4], [0, 4]]],
};

impl EndSlots {
    /// For `len` elements, of which `head` come before a vector boundary. The assembly knows only 8-byte vectors, so
    /// it is their ends that count.
    pub(super) fn of(&self, how: Counting, len: usize, head: usize) -> usize {
        let (form, tail) = (usize::from(how.absolute), len.saturating_sub(head));
        match how.dtype {
            _ if how.uint => 0,
            DType::F16 => self.halves[form][head % 4][tail % 4].into(),
            _ => self.singles[form][head % 2][tail % 2].into(),
        }
    }
}

/// How many elements of `data` come before a boundary of vectors of `lanes`. Integer keys are not taken in vectors.
pub(super) fn head(how: Counting, data: Bits, lanes: usize) -> usize {
    match how.dtype {
        _ if how.uint => 0,
        DType::F16 => data.floats::<f16>().head(lanes),
        _ => data.floats::<f32>().head(lanes),
    }
}
