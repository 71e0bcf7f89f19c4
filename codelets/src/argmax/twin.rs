//! Holds `argmax_rows` to the same kernel in assembly, in `examples/argmax_rows`.

use sim::asm::Assembly;
use sim::prelude::*;
use sim::random::{self, Distribution};
use sim::{HostTensor, Target};

use super::layout::Extents;
use super::{ArgmaxRows, Goal, Rows, Scan, Sharing, Task, best_block};
use crate::model;

const DESCRIPTION: &str = include_str!("../../../examples/argmax_rows/argmax_rows.ron");
const SOURCE: &str = include_str!("../../../examples/argmax_rows/argmax_rows.s");
const WORKERS: usize = 6;
const LANES: usize = 4;
const ROW_LEN: usize = 30_522;
const ENTRY_BYTES: usize = 32;

/// A tile with `elements` of long rows, of which `first` are in the first.
#[derive(Clone, Copy, Debug)]
struct Share {
    first: usize,
    elements: usize,
}

impl Share {
    fn extents(self) -> Extents {
        Extents { first: self.first, len: ROW_LEN, elements: self.elements }
    }

    fn block(self) -> usize {
        best_block(self.elements.div_ceil(WORKERS), LANES)
    }

    fn vertex(self) -> ArgmaxRows {
        let goal = Goal { dtype: DType::F16, smallest: false, last: false };
        ArgmaxRows {
            task: Task::new(goal, Scan::Vectors(self.block()), false, ROW_LEN),
            rows: Rows::Consecutive { first: self.first, len: ROW_LEN },
            elements: self.elements,
            finished: 0..0,
            sharing: Sharing::ByElement,
            workers: WORKERS,
            combines: false,
        }
    }

    /// The twin's `pieces` and `places`, for the cuts that the Rust vertex makes.
    fn work_list(self) -> [Vec<usize>; 2] {
        let extents = self.extents();
        let cuts = self.vertex().task.cuts(&Target::mk2(), extents, WORKERS);
        let (mut firsts, mut further, mut places) =
            (Vec::new(), Vec::new(), vec![Vec::new(); extents.count()]);
        for worker in 0..WORKERS {
            let rows = extents.row_of(cuts[worker])..=extents.row_of(cuts[worker + 1] - 1);
            for row in rows.clone() {
                let (start, end) =
                    (extents.start(row).max(cuts[worker]), extents.of(row).end.min(cuts[worker + 1]));
                let head = (start.next_multiple_of(LANES) - start).min(end - start);
                let vectors = Some((end - start - head) / LANES).filter(|&vectors| vectors > 1).unwrap_or(0);
                let (pairs, tail) = (vectors.div_ceil(2), end - start - head - LANES * vectors);
                let blocks = vectors.div_ceil(self.block() / LANES).max(1);
                let each = pairs.div_ceil(blocks).min(vectors / 2);
                let origin = start - extents.start(row) + if row == 0 { ROW_LEN - self.first } else { 0 };
                let index = (origin as u32).wrapping_sub(start as u32 + 1) as u16 as usize;
                let last = end - tail - 2 * LANES * (pairs - (pairs.max(1) - 1) / each.max(1) * each);
                let next = if row < *rows.end() { (WORKERS - worker) * ENTRY_BYTES } else { 0 };
                let place = next << 16 | (row + worker);
                let entry = [2 * start, index, head, pairs, each, 2 * last, tail, place];
                if row == *rows.start() { &mut firsts } else { &mut further }.extend(entry);
                places[row].push(row + worker);
            }
        }
        [[firsts, further].concat(), places.iter().map(|row| (4 * row[0]) << 16 | (row.len() - 1)).collect()]
    }

    fn twin(self) -> Assembly {
        let ([pieces, places], rows) = (self.work_list(), self.extents().count());
        let description = format!(
            r#"(entry: "argmax_rows", workers: all, state: [Input(name: "data", dtype: f16, align: 8),
            Input(name: "pieces", dtype: u32, values: {pieces:?}), Input(name: "places", dtype: u32, values: {places:?}),
            Length(of: "partials", dtype: u32, plus: -1), Scratch(name: "winners", dtype: u32, len: 7),
            Output(name: "partials", dtype: u32, len: {rows})])"#
        );
        Assembly::from_text(&description, SOURCE).unwrap()
    }

    /// The cycles of the Rust vertex and of `twin`, which must give the same answers.
    fn cycles(self, twin: Assembly, data: HostTensor) -> [u64; 2] {
        let first_index = (ROW_LEN - self.first) as u32;
        let ours =
            Bench::new(self.vertex()).tensor("data", data.clone()).parameter("first_index", first_index);
        let (ours, theirs) = (ours.run().unwrap(), Bench::new(twin).tensor("data", data).run().unwrap());
        assert_eq!(ours.outputs["partials"], theirs.outputs["partials"], "{self:?}");
        [ours.cycles, theirs.cycles]
    }

    fn normal(self) -> HostTensor {
        random::tensor(DType::F16, &[self.elements], Distribution::Normal, self.first as u64).unwrap()
    }
}

const EXAMPLE: Share = Share { first: 4002, elements: 13_272 };

fn shares() -> impl Iterator<Item = Share> {
    let of_size =
        |elements| [1, 2, elements / 3 + 1, elements - 3, elements].map(|first| Share { first, elements });
    // A shorter share has only two blocks for each worker, and the Rust vertex has another loop for those.
    [13_272, 2848, 1600].into_iter().flat_map(of_size)
}

#[test]
fn the_rust_vertex_is_charged_at_least_what_its_twin_takes() {
    let example = Assembly::from_text(DESCRIPTION, SOURCE).unwrap();
    for (share, twin) in shares().map(|share| (share, share.twin())).chain([(EXAMPLE, example)]) {
        let [ours, theirs] = share.cycles(twin, share.normal());
        println!("{share:?}: {ours} cycles, and {theirs} in assembly");
        assert!(100 * ours >= 97 * theirs, "{share:?}: {ours} cycles, but {theirs} in assembly");
    }
}

#[test]
fn they_agree_on_ties_zeros_infinities_and_nans() {
    for share in shares() {
        let normal = model::map(&share.normal(), |x: f16| x);
        let negative = Vec::from_iter(normal.iter().map(|x| f16::from_f32(-1.0 - x.to_f32().abs())));
        let zeros = Vec::from_iter(normal.iter().map(|x| f16::ZERO.copysign(*x)));
        let awkward = [false, true].map(|with_nan| model::awkward(DType::F16, share.elements, with_nan));
        for data in awkward.into_iter().chain([negative, zeros].map(|data| HostTensor::vector(&data))) {
            share.cycles(share.twin(), data);
        }
    }
}
