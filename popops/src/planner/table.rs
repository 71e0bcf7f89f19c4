//! The variables that a plan makes for itself.

use std::cell::Cell;
use std::ops::Range;

use sim::{Connector, DType, Tensor, TileMapping, TileRanges, VertexKind};

use super::Sketch;
use crate::Result;
use crate::job::Picked;

const NEARBY_PARTS: usize = 3;

/// Rows `first`, `first + step` and so on.
#[derive(Clone, Copy)]
pub(super) struct Picks {
    pub(super) first: usize,
    pub(super) step: usize,
    pub(super) len: usize,
}

impl From<Range<usize>> for Picks {
    fn from(rows: Range<usize>) -> Self {
        Self { first: rows.start, step: 1, len: rows.len() }
    }
}

/// Some of a table. Nearly always that is a range, which is quicker to connect than to make a view of.
pub(super) enum Part<'t> {
    Range(&'t Tensor, Range<usize>),
    View(Tensor),
}

impl Part<'_> {
    #[inline(always)]
    fn as_range(&self) -> (&Tensor, Range<usize>) {
        match self {
            Self::Range(tensor, range) => (tensor, range.clone()),
            Self::View(view) => (view, 0..view.len()),
        }
    }

    pub(super) fn view(&self) -> Result<Tensor> {
        let (tensor, range) = self.as_range();
        Ok(tensor.range(range)?)
    }

    /// Adds it to the end of `joined`.
    #[inline]
    pub(super) fn append_to(&self, joined: &mut Tensor) -> Result<()> {
        let (tensor, range) = self.as_range();
        Ok(joined.append(tensor, range)?)
    }
}

pub(super) trait ConnectPart: Sized {
    fn connect_part(self, field: &'static str, part: &Part) -> Result<Self>;
}

impl ConnectPart for Connector<'_> {
    #[inline(always)]
    fn connect_part(self, field: &'static str, part: &Part) -> Result<Self> {
        Ok(match part {
            Part::Range(tensor, range) => self.connect_range(field, tensor, range.clone())?,
            Part::View(view) => self.connect(field, view),
        })
    }
}

/// A matrix in consecutive parts, each on a tile.
///
/// A sample does not map a large one. Each block that a vertex takes is then a small variable of its own
/// on the same tiles, which costs the chip the same and the host far less.
pub(super) struct Table {
    name: &'static str,
    /// Flat.
    tensor: Tensor,
    pub(super) width: usize,
    parts: TileRanges,
    is_mapped: bool,
    /// The part that was last looked for. Plans go through them in order.
    latest: Cell<usize>,
}

impl Table {
    /// Each part is given by its elements and its tile.
    pub(super) fn new(
        sketch: &mut Sketch,
        name: &'static str,
        dtype: DType,
        width: usize,
        parts: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        let mut end = 0;
        let place = |(len, tile)| {
            end += len;
            (end - len..end, tile)
        };
        let parts: TileRanges = parts.map(place).collect();
        let (tensor, is_mapped) =
            (sketch.graph.add_variable(name, dtype, &[end])?, !sketch.leaves_out(parts.len()));
        if is_mapped {
            sketch.graph.set_mapping(&tensor, TileMapping::ranges(parts.iter().cloned()))?;
        }
        Ok(Self { name, tensor, width, parts, is_mapped, latest: Cell::new(0) })
    }

    pub(super) fn dtype(&self) -> DType {
        self.tensor.dtype()
    }

    /// All of it, flat. Nothing in a sample may read or write this.
    pub(super) fn all(&self) -> &Tensor {
        &self.tensor
    }

    /// The tile on which a row starts.
    pub(super) fn tile_of(&self, row: usize) -> usize {
        self.parts[self.part_at(row * self.width)].1
    }

    fn part_at(&self, element: usize) -> usize {
        let next = self.latest.get()..self.parts.len().min(self.latest.get() + NEARBY_PARTS);
        let nearby = next.into_iter().find(|&at| self.parts[at].0.contains(&element));
        self.latest
            .set(nearby.unwrap_or_else(|| self.parts.partition_point(|(part, _)| part.end <= element)));
        self.latest.get()
    }

    #[inline(always)]
    pub(super) fn row(&self, sketch: &mut Sketch, row: usize) -> Result<Part<'_>> {
        self.rows(sketch, row..row + 1)
    }

    #[inline(always)]
    pub(super) fn rows(&self, sketch: &mut Sketch, rows: impl Into<Picks>) -> Result<Part<'_>> {
        self.block(sketch, rows.into(), 0..self.width)
    }

    /// Some columns of some rows, flat.
    #[inline(always)]
    pub(super) fn block(&self, sketch: &mut Sketch, rows: Picks, columns: Range<usize>) -> Result<Part<'_>> {
        let (start, pitch) = (rows.first * self.width + columns.start, rows.step * self.width);
        let (runs, len) =
            if columns.len() == pitch { (1, rows.len * pitch) } else { (rows.len, columns.len()) };
        let view = match (self.is_mapped, runs) {
            (true, 1) => return Ok(Part::Range(&self.tensor, start..start + len)),
            (true, _) => self.tensor.strided(start..start + len, runs, pitch)?,
            _ => {
                self.stand_in(sketch, (0..runs).map(|run| start + run * pitch..start + run * pitch + len))?
            }
        };
        Ok(Part::View(view))
    }

    #[inline(never)]
    fn stand_in(&self, sketch: &mut Sketch, runs: impl Iterator<Item = Range<usize>>) -> Result<Tensor> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for run in runs {
            let holders = self.parts[self.part_at(run.start)..].iter();
            for (part, tile) in holders.take_while(|(part, _)| part.start < run.end) {
                let len = part.end.min(run.end) - part.start.max(run.start);
                pieces.push((end..end + len, *tile));
                end += len;
            }
        }
        Ok(sketch.graph.add_mapped(self.name, self.dtype(), &[end], TileMapping::ranges(pieces))?)
    }
}

/// Picked elements as vertices write them. A half fills a whole word, so `values` has two columns for it.
pub(super) struct Results {
    pub(super) values: Table,
    pub(super) indices: Table,
}

impl Results {
    /// Each part is given by its number of results and its tile.
    pub(super) fn new(
        sketch: &mut Sketch,
        dtype: DType,
        parts: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<Self> {
        let each = codelets::keys::elements_each(dtype);
        let values = parts.clone().map(|(count, tile)| (count * each, tile));
        Ok(Self {
            values: Table::new(sketch, "values", dtype, each, values)?,
            indices: Table::new(sketch, "indices", DType::I32, 1, parts)?,
        })
    }

    /// Adds a vertex of `kind` on `tile` that writes `rows`, and leaves its other fields to be connected.
    #[inline(always)]
    pub(super) fn add_writer<'s>(
        &self,
        sketch: &'s mut Sketch,
        (kind, tile): (VertexKind, usize),
        rows: Range<usize>,
    ) -> Result<Connector<'s>> {
        let (values, indices) = (self.values.rows(sketch, rows.clone())?, self.indices.rows(sketch, rows)?);
        sketch
            .graph
            .add_instance(kind, tile)
            .connect_part("values", &values)?
            .connect_part("indices", &indices)
    }

    pub(super) fn picked(&self) -> Result<Picked> {
        let indices = self.indices.all().clone();
        let values = self.values.all().reshape(&[indices.len(), self.values.width])?.index(1, 0)?;
        Ok(Picked { values: Some(values), indices })
    }
}
