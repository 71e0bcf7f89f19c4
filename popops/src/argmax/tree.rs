//! Which vertices an argmax has, level by level, and what each of them reads and writes.

use std::ops::Range;

use codelets::argmax::{ArgmaxRows, Rows, Sharing, Task};
use sim::{Part, Target, TileRanges};

use super::slabs::{Slab, Slabs};
use crate::parts::sum_tree::{Piece, SumTree, groups};
use crate::split::split;

/// About what a node loses by starting all its workers and combining what they find.
const SHARING_SLOTS: usize = 30;

/// One vertex.
pub(super) struct Node {
    pub(super) tile: usize,
    pub(super) vertex: ArgmaxRows,
    /// Elements of the input, or words of the partials of the level below.
    pub(super) data: Part,
    pub(super) first_index: usize,
    /// For interleaved rows, the one that its first element is in.
    pub(super) skew: usize,
    /// The number, among all rows, of the first that it finishes.
    pub(super) first_result: usize,
}

impl Node {
    /// The rows that it finishes.
    pub(super) fn results(&self) -> Range<usize> {
        self.first_result..self.first_result + self.vertex.finished.len()
    }

    /// The partials that it leaves to the next level.
    pub(super) fn partials(&self) -> usize {
        self.vertex.rows.count(self.vertex.elements) - self.vertex.finished.len()
    }
}

/// What shapes a tree.
#[derive(Clone, Copy)]
pub(super) struct Tree<'t> {
    pub(super) target: &'t Target,
    pub(super) task: Task,
    pub(super) by_row: bool,
    pub(super) fan_in: usize,
}

/// How a node shares so many partials of one row, and about the slots that comparing them then takes.
pub(super) fn node_sharing(target: &Target, task: Task, partials: usize) -> (Sharing, usize) {
    let slots = |partials: usize| partials * task.slots_for_two_partials() / 2;
    match (slots(partials), SHARING_SLOTS + slots(partials.div_ceil(target.workers) + target.workers)) {
        (alone, shared) if alone <= shared => (Sharing::Alone, alone),
        (_, shared) => (Sharing::ByElement, shared),
    }
}

impl Tree<'_> {
    /// The levels for rows of `len` that lie one after another in `parts`. The first searches them.
    pub(super) fn of_consecutive(self, parts: &TileRanges, len: usize) -> Vec<Vec<Node>> {
        // Each row that is not yet finished, with its partials; and the tile of each partial.
        let (mut open, mut tiles) = (Vec::<(usize, Range<usize>)>::new(), Vec::new());
        let leaf = |(range, tile): &(Range<usize>, usize)| {
            let (first_row, first_index) = (range.start / len, range.start % len);
            let rows = Rows::Consecutive { first: range.len().min(len - first_index), len };
            let (count, start) = (rows.count(range.len()), usize::from(first_index > 0));
            let finished = start..start.max(count - usize::from(!range.end.is_multiple_of(len)));
            for row in (0..finished.start).chain(finished.end..count).map(|row| first_row + row) {
                match open.last_mut() {
                    Some((last, partials)) if *last == row => partials.end += 1,
                    _ => open.push((row, tiles.len()..tiles.len() + 1)),
                }
                tiles.push(*tile);
            }
            // Vertices that finish nothing should be equal wherever their rows start.
            let finished = if finished.is_empty() { 0..0 } else { finished };
            self.leaf(*tile, range, rows, finished, first_index, first_row + start)
        };
        let mut levels = vec![Vec::from_iter(parts.iter().map(leaf))];
        while !open.is_empty() {
            let (mut nodes, mut still_open, mut tiles_above) = (Vec::new(), Vec::new(), Vec::new());
            for (row, partials) in open {
                let tile_of = |partial: usize| tiles[partials.start + partial];
                let node = |group: Range<usize>, row| {
                    let tile = tile_of(group.start + group.len() / 2);
                    self.node(tile, partials.start + group.start..partials.start + group.end, 0..1, 1, row)
                };
                if partials.len() <= self.fan_in {
                    nodes.push(node(0..partials.len(), Some(row)));
                    continue;
                }
                let first = tiles_above.len();
                for group in groups(self.target, partials.len(), self.fan_in, tile_of) {
                    tiles_above.push(nodes.push_mut(node(group, None)).tile);
                }
                still_open.push((row, first..tiles_above.len()));
            }
            levels.push(nodes);
            (open, tiles) = (still_open, tiles_above);
        }
        levels
    }

    /// The levels for `count` rows of which every part has some. The tiles under a node each take some of the rows.
    pub(super) fn of_interleaved(self, parts: &TileRanges, count: usize) -> Vec<Vec<Node>> {
        let is_skewed = parts.iter().any(|(range, _)| !range.start.is_multiple_of(count));
        let leaf = |(range, tile): &(Range<usize>, usize)| {
            let (rows, finished) =
                (Rows::Interleaved { count, is_skewed }, 0..if parts.len() == 1 { count } else { 0 });
            Node {
                skew: range.start % count,
                ..self.leaf(*tile, range, rows, finished, range.start / count, 0)
            }
        };
        let tree = SumTree::new(self.target, parts.iter().map(|&(_, tile)| tile).collect(), 1, self.fan_in);
        let above = tree.levels.iter().map(|level| {
            let node = |Piece { node, columns, tile }| {
                let first_result = (level.len() == 1).then_some(columns.start);
                self.node(tile, level[node].children.clone(), columns, count, first_result)
            };
            tree.pieces(level, count, 1, self.target.workers).into_iter().map(node).collect()
        });
        std::iter::once(parts.iter().map(leaf).collect()).chain(above).collect()
    }

    /// The levels for rows of `len` in slabs. A slab's tiles each take some of its rows, and one node all of a row's partials.
    pub(super) fn of_slabs(self, &Slabs { width, ref all, .. }: &Slabs, len: usize) -> Vec<Vec<Node>> {
        let (mut leaves, mut roots, mut children) = (Vec::new(), Vec::new(), 0..0);
        for Slab { matrix, positions, tiles } in all {
            let start = (matrix * len + positions.start) * width;
            for (columns, tile) in split(width, 1, tiles.len(), 1).zip(tiles.clone()) {
                let rows = Rows::Interleaved { count: columns.len(), is_skewed: false };
                let data = Part::strided(start + columns.start..start + columns.end, positions.len(), width);
                leaves
                    .push(Node { data, ..self.leaf(tile, &(0..data.len()), rows, 0..0, positions.start, 0) });
            }
        }
        for slabs in all.chunk_by(|a, b| a.matrix == b.matrix) {
            children = children.end..children.end + slabs.len();
            let tiles = Vec::from_iter(slabs.iter().flat_map(|slab| slab.tiles.clone()));
            for columns in split(width, self.target.workers, tiles.len(), 1) {
                let (tile, first) =
                    (tiles[columns.start * tiles.len() / width], slabs[0].matrix * width + columns.start);
                roots.push(self.node(tile, children.clone(), columns, width, Some(first)));
            }
        }
        vec![leaves, roots]
    }

    fn leaf(
        self,
        tile: usize,
        range: &Range<usize>,
        rows: Rows,
        finished: Range<usize>,
        first_index: usize,
        first_result: usize,
    ) -> Node {
        let (task, elements, workers) = (self.task, range.len(), self.target.workers);
        let sharing = match self.by_row {
            true if rows.count(elements) == 1 => Sharing::Alone,
            true => Sharing::ByRow,
            false => Sharing::ByElement,
        };
        let vertex = ArgmaxRows { task, rows, elements, finished, sharing, workers, combines: false };
        Node { tile, vertex, data: range.clone().into(), first_index, skew: 0, first_result }
    }

    /// A vertex that combines a block of the partials below, which it sees as a matrix that is `width` wide and has a
    /// column for each row. It finishes its rows if there is a `first_result`.
    fn node(
        self,
        tile: usize,
        children: Range<usize>,
        columns: Range<usize>,
        width: usize,
        first_result: Option<usize>,
    ) -> Node {
        let (task, len, count) = (self.task.without_vectors(), children.len(), columns.len());
        let (rows, sharing) = match count {
            1 => (Rows::Consecutive { first: len, len }, node_sharing(self.target, task, len).0),
            _ => (Rows::Interleaved { count, is_skewed: false }, Sharing::ByRow),
        };
        let (finished, workers) = (0..first_result.map_or(0, |_| count), self.target.workers);
        let vertex =
            ArgmaxRows { task, rows, elements: count * len, finished, sharing, workers, combines: true };
        let (words, start) = (task.partial_words(), children.start * width + columns.start);
        let data = Part::strided(start * words..(start + count) * words, len, width * words);
        Node { tile, vertex, data, first_index: 0, skew: 0, first_result: first_result.unwrap_or(0) }
    }
}
