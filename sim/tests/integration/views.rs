//! Views, mappings and copies against plain lists of indices.

use proptest::prelude::*;
use sim::{DType, Engine, Graph, HostTensor, Program, Target, Tensor, TileMapping};

use crate::support::seeded;

const TILES: usize = 7;

/// The elements of `values`, of `shape`, whose coordinates `keep` accepts, sorted by `axes`.
fn pick(values: &[u32], shape: &[usize], axes: &[usize], keep: impl Fn(&[usize]) -> bool) -> Vec<u32> {
    let coordinates = |flat: usize| {
        (0..shape.len())
            .map(|axis| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis])
            .collect::<Vec<_>>()
    };
    let mut kept: Vec<usize> = (0..values.len()).filter(|&flat| keep(&coordinates(flat))).collect();
    kept.sort_by_cached_key(|&flat| axes.iter().map(|&axis| coordinates(flat)[axis]).collect::<Vec<_>>());
    kept.into_iter().map(|flat| values[flat]).collect()
}

fn shuffled_axes(rank: usize, seed: usize) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..rank).collect();
    axes.sort_by_key(|axis| (axis + 1) * (seed + 1) % 11);
    axes
}

/// One view operation, chosen by three numbers, on both the tensor and its list of values.
fn apply((view, values): (Tensor, Vec<u32>), (what, a, b): (usize, usize, usize)) -> (Tensor, Vec<u32>) {
    let shape = view.shape().to_vec();
    let (axis, all): (usize, Vec<usize>) = (a % shape.len(), (0..shape.len()).collect());
    match what {
        0 => {
            let axes = shuffled_axes(shape.len(), a);
            (view.transpose(&axes).unwrap(), pick(&values, &shape, &axes, |_| true))
        }
        1 => {
            let start = b % shape[axis] / 2;
            let range = start..shape[axis] - a % (shape[axis] - start) / 2;
            (
                view.slice(axis, range.clone()).unwrap(),
                pick(&values, &shape, &all, |at| range.contains(&at[axis])),
            )
        }
        2 => {
            let divisor =
                |of: usize, seed: usize| (1..=seed % 12 + 1).rev().find(|&d| of.is_multiple_of(d)).unwrap();
            let first = divisor(view.len(), a);
            let second = divisor(view.len() / first, b);
            (view.reshape(&[first, second, view.len() / first / second]).unwrap(), values)
        }
        3 => (view.broadcast(2).unwrap(), values.repeat(2)),
        _ => {
            let row: usize = shape[axis..].iter().product();
            (
                Tensor::concat(&[view.clone(), view], axis).unwrap(),
                values.chunks(row).flat_map(|row| row.repeat(2)).collect(),
            )
        }
    }
}

/// A mapping, and the tile of each element under it.
fn mapping(shape: &[usize], seed: usize) -> (TileMapping, Vec<usize>) {
    let len: usize = shape.iter().product();
    if seed.is_multiple_of(3) {
        let grain = seed % 5 + 1;
        return (
            TileMapping::cyclic(len, grain, TILES).unwrap(),
            (0..len).map(|element| element / grain % TILES).collect(),
        );
    }
    let (axes, each) = (shuffled_axes(shape.len(), seed), len.div_ceil(TILES));
    let mut tiles = vec![0; len];
    for (position, element) in
        pick(&(0..len as u32).collect::<Vec<_>>(), shape, &axes, |_| true).into_iter().enumerate()
    {
        tiles[element as usize] = position / each;
    }
    (TileMapping::permuted(shape, &axes, (1..=TILES).map(|tile| len.min(tile * each))).unwrap(), tiles)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_view_holds_the_right_elements_on_the_right_tiles(
        shape in prop::collection::vec(1usize..7, 1..5),
        steps in prop::collection::vec((0usize..5, 0usize..100, 0usize..100), 0..5),
        seeds in (0usize..100, 0usize..100),
    ) {
        let mut graph = Graph::new(&Target::mk2().with_tiles(TILES)).unwrap();
        let (layout, tiles) = mapping(&shape, seeds.0);
        let source = graph.add_mapped("source", DType::U32, &shape, layout).unwrap();
        let all: Vec<u32> = (0..source.len() as u32).collect();
        let (view, values) = steps.into_iter().fold((source.clone(), all.clone()), apply);

        let axes = shuffled_axes(view.shape().len(), seeds.1);
        let moved: Vec<usize> = axes.iter().map(|&axis| view.shape()[axis]).collect();
        let back: Vec<usize> = (0..axes.len()).map(|axis| axes.iter().position(|&at| at == axis).unwrap()).collect();
        let copy = graph.add_mapped("copy", DType::U32, &moved, mapping(&moved, seeds.1).0).unwrap().transpose(&back).unwrap();
        let shares = graph.shares(&view).unwrap();
        let mut program = vec![Program::from_host("source", &source), Program::copy(&view, &copy), Program::to_host("copy", &copy)];
        program.extend(shares.iter().map(|(tile, share)| Program::to_host(tile.to_string(), share)));
        let run = Engine::new(&graph, &program.into()).unwrap().run(&[("source", HostTensor::vector(&all))]).unwrap();

        prop_assert_eq!(run.outputs["copy"].values::<u32>().unwrap(), &values);
        for tile in 0..TILES {
            let mut held = run.outputs.get(&tile.to_string()).map_or(Vec::new(), |share| share.values::<u32>().unwrap().to_vec());
            let mut expected: Vec<u32> = values.iter().copied().filter(|&element| tiles[element as usize] == tile).collect();
            held.sort_unstable();
            expected.sort_unstable();
            prop_assert_eq!(held, expected);
        }
    }
}

#[test]
fn a_tensor_like_a_view_has_its_tiles() {
    let mut graph = Graph::new(&Target::mk2().with_tiles(TILES)).unwrap();
    let mapping = TileMapping::cyclic(60, 4, TILES).unwrap();
    let whole = graph.add_mapped("whole", DType::F16, &[6, 10], mapping).unwrap();
    let part = whole.slice(1, 2..9).unwrap();
    for view in [whole.transpose(&[1, 0]).unwrap(), part.broadcast(2).unwrap(), part, whole] {
        let like = graph.add_like("like", DType::I64, &view).unwrap();
        let tiles = |tensor| (0..view.len()).map(|at| graph.tile_of(tensor, at).unwrap()).collect::<Vec<_>>();
        assert_eq!((like.dtype(), like.shape(), tiles(&like)), (DType::I64, view.shape(), tiles(&view)));
    }
}

#[test]
fn ranges_are_joined_in_the_order_given() {
    let mut graph = Graph::new(&Target::mk2()).unwrap();
    let x = graph.add_variable("x", DType::U32, &[3, 4]).unwrap();
    let parts = [x.range(7..9).unwrap(), x.range(0..5).unwrap()];
    assert_eq!(x.ranges([7..9, 3..3, 0..2, 2..5]), Tensor::concat(&parts, 0));
    assert!(x.ranges([0..1, 11..13]).is_err());
}
