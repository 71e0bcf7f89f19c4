//! Each tile selects the best of its part of a row, as a sorted list, and lists are merged in pairs.

use std::ops::Range;

use codelets::keys::elements_each;
use codelets::top_k::{Ranking, Source, TopKMerge, TopKRows};
use sim::{Connector, DType, Graph, Part, Program, Series, Tensor, TileMapping};

use super::TopKJob;
use crate::Result;
use crate::median::baseline::sort::Pairs;
use crate::parts::check_tiles;
use crate::parts::placement::Placement;
use crate::planner::{Sketch, unsuitable};
use crate::split::split;

/// The vertices reach the entries of a merge, and the elements of a block, by short constants.
const MOST_ENTRIES: usize = (1 << 15) - 1;
/// A worker takes about as long to find its slice of a merge as to write this many entries.
const LEAST_SLICE: usize = 4;

/// Where one list is in a stage's [`Lists`], and the shares whose elements it covers.
struct List {
    entries: Range<usize>,
    shares: Range<usize>,
}

/// What a stage writes: the entries of its vertices, end to end, each on its vertex's tile.
struct Lists {
    ranking: Ranking,
    /// The keys, the values and the indices.
    planes: [Tensor; 3],
}

impl Lists {
    fn widths(ranking: Ranking) -> [usize; 3] {
        [ranking.words(), elements_each(ranking.dtype), 1]
    }

    fn new(graph: &mut Graph, ranking: Ranking, parts: &[(Range<usize>, usize)]) -> Result<Self> {
        let (len, widths) = (parts.last().map_or(0, |(part, _)| part.end), Self::widths(ranking));
        let mut plane = |name, dtype, width: usize| {
            let ranges = parts.iter().map(|(part, tile)| (part.start * width..part.end * width, *tile));
            graph.add_mapped(name, dtype, &[len, width], TileMapping::ranges(ranges))
        };
        let planes = [
            plane("keys", DType::U32, widths[0])?,
            plane("values", ranking.dtype, widths[1])?,
            plane("indices", DType::I32, 1)?,
        ];
        Ok(Self { ranking, planes })
    }

    /// Connects three `fields` of each vertex to its `entries`.
    fn connect<'g, 'e>(
        &self,
        mut array: Connector<'g>,
        fields: [&'static str; 3],
        entries: impl Iterator<Item = &'e Range<usize>> + Clone,
    ) -> Connector<'g> {
        for ((field, plane), width) in fields.into_iter().zip(&self.planes).zip(Self::widths(self.ranking)) {
            array = array.connect_each(
                field,
                plane,
                entries.clone().map(|part| part.start * width..part.end * width).collect(),
            );
        }
        array
    }
}

const WRITTEN: [&str; 3] = ["keys", "values", "indices"];

/// Some columns of some rows, which one tile lists.
struct Share {
    rows: Range<usize>,
    columns: Range<usize>,
}

/// Whole rows if there are as many as tiles, and otherwise the same cuts of each.
fn shares(rows: usize, len: usize, grain: usize, tiles: usize) -> Vec<Share> {
    if rows >= tiles {
        return split(rows, 1, tiles, 1).map(|rows| Share { rows, columns: 0..len }).collect();
    }
    let cuts = split(len, grain, tiles / rows, 1);
    (0..rows).flat_map(|row| cuts.clone().map(move |columns| Share { rows: row..row + 1, columns })).collect()
}

/// Lays lengths end to end.
fn end_to_end(parts: impl Iterator<Item = (usize, usize)>) -> Vec<(Range<usize>, usize)> {
    let mut end = 0;
    let place = |(len, tile)| {
        end += len;
        (end - len..end, tile)
    };
    parts.map(place).collect()
}

/// What a plan says of its lists.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub(super) tiles: usize,
    pub(super) block: usize,
    pub(super) by_row: bool,
}

impl TopKJob {
    /// The best of each row of `data`. That is the input, or else the words of elements that have `kept_indices`.
    pub(super) fn select_and_merge(
        &self,
        sketch: &mut Sketch,
        placement: &Placement,
        data: &Tensor,
        kept_indices: Option<&Tensor>,
        Listing { tiles, block, by_row }: Listing,
    ) -> Result<Pairs> {
        let (graph, ranking, rows, len) =
            (&mut *sketch.graph, self.ranking, data.shape()[0], data.shape()[1]);
        let source = if kept_indices.is_some() { Source::Kept } else { Source::Elements };
        check_tiles(graph, tiles)?;
        let (workers, shares) =
            (graph.target().workers, shares(rows, len, graph.target().lanes(ranking.dtype), tiles));
        let longest = shares.iter().map(|share| share.columns.len()).max().unwrap_or(0);
        let in_tile = if by_row { 0 } else { workers * self.k.min(longest.div_ceil(workers)) };
        let across = if longest < len { len.min(2 * self.k) } else { 0 };
        if block == 0 || block.max(in_tile).max(across) > MOST_ENTRIES {
            return unsuitable(format!(
                "a `block` must have from 1 to {MOST_ENTRIES} elements, and lists that are merged no more"
            ));
        }
        let kept = |share: &Share| self.k.min(share.columns.len());
        let homes = placement.tiles(graph.target(), rows, shares.len());
        let parts =
            end_to_end(shares.iter().map(|share| share.rows.len() * kept(share)).zip(homes.iter().copied()));
        let (mut written, set) = (Lists::new(graph, ranking, &parts)?, graph.add_compute_set("select"));
        let vertex = |share: &Share| {
            let (rows, len) = (share.rows.len(), share.columns.len());
            TopKRows { ranking, source, rows, len, k: kept(share), block, by_row, workers }
        };
        let elements = |width: usize| -> Series<Part> {
            let range = |Share { rows, columns }: &Share| {
                (rows.start * len + columns.start) * width..((rows.end - 1) * len + columns.end) * width
            };
            shares.iter().map(range).collect()
        };
        let array = graph.add_each(set, homes.iter().copied().zip(shares.iter().map(vertex))).connect_each(
            "data",
            data,
            elements(data.len() / (rows * len)),
        );
        let array = match kept_indices {
            Some(indices) => array.connect_each("kept_indices", indices, elements(1)),
            None => {
                array.parameter_each("first_index", shares.iter().map(|share| share.columns.start).collect())
            }
        };
        written.connect(array, WRITTEN, parts.iter().map(|(part, _)| part));
        sketch.program.push(Program::Execute(set));

        let mut lists = Vec::from_iter(
            parts.into_iter().zip(0..).map(|((entries, _), at)| List { entries, shares: at..at + 1 }),
        );
        for level in 1.. {
            if lists.len() <= rows {
                break;
            }
            (written, lists) = self.merge_pairs(sketch, level, &written, &lists, &homes)?;
        }
        let [_, values, indices] = written.planes;
        Ok(Pairs { keys: values.index(1, 0)?, indices })
    }

    /// Halves each row's lists. A merge is sliced between the `homes` of the shares that its lists cover.
    fn merge_pairs(
        &self,
        sketch: &mut Sketch,
        level: usize,
        read: &Lists,
        lists: &[List],
        homes: &[usize],
    ) -> Result<(Lists, Vec<List>)> {
        let (graph, ranking) = (&mut *sketch.graph, self.ranking);
        let (mut merged, mut vertices, mut sources, mut end) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for pair in lists.chunks(lists.len() / self.rows.shape()[0]).flat_map(|row| row.chunks(2)) {
            let (first, last) = (&pair[0], &pair[pair.len() - 1]);
            let (source, shares) =
                (first.entries.start..last.entries.end, first.shares.start..last.shares.end);
            let (lens, len) =
                ([first.entries.len(), source.len() - first.entries.len()], self.k.min(source.len()));
            for (&tile, slice) in homes[shares.clone()].iter().zip(split(
                len,
                1,
                shares.len(),
                LEAST_SLICE * graph.target().workers,
            )) {
                vertices.push((tile, TopKMerge { ranking, lens, slice }));
                sources.push(source.clone());
            }
            merged.push(List { entries: end..end + len, shares });
            end += len;
        }
        let parts = end_to_end(vertices.iter().map(|(tile, vertex)| (vertex.slice.len(), *tile)));
        let (written, set) =
            (Lists::new(graph, ranking, &parts)?, graph.add_compute_set(format!("merge {level}")));
        let array = read.connect(
            graph.add_each(set, vertices),
            ["list_keys", "list_values", "list_indices"],
            sources.iter(),
        );
        written.connect(array, WRITTEN, parts.iter().map(|(part, _)| part));
        sketch.program.push(Program::Execute(set));
        Ok((written, merged))
    }
}
