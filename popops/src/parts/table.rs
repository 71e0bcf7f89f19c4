//! The variables that a plan makes for itself.

use std::ops::Range;

use sim::{Connector, DType, Graph, Part, Series, Tensor, TileMapping};

use crate::Result;
use crate::planner::Results;

/// A matrix in consecutive parts, each on a tile.
#[derive(Clone)]
pub(crate) struct Table {
    /// Flat.
    pub(crate) all: Tensor,
    pub(crate) width: usize,
}

impl Table {
    /// Each part is given by its elements and its tile.
    pub(crate) fn new(
        graph: &mut Graph,
        name: &str,
        dtype: DType,
        width: usize,
        parts: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        let mut end = 0;
        let mapping = TileMapping::ranges(parts.map(|(len, tile)| {
            end += len;
            (end - len..end, tile)
        }));
        Ok(Self { all: graph.add_mapped(name, dtype, &[end], mapping)?, width })
    }

    /// A row on each of `tiles`.
    pub(crate) fn on_each(
        graph: &mut Graph,
        name: &str,
        dtype: DType,
        width: usize,
        tiles: &[usize],
    ) -> Result<Self> {
        Self::new(graph, name, dtype, width, tiles.iter().map(|&tile| (width, tile)))
    }

    /// Each row in turn.
    pub(crate) fn each_row(&self) -> Series<Part> {
        Series::rows(self.all.len() / self.width, self.width)
    }

    /// Each row in turn, so many `times`.
    pub(crate) fn each_row_repeated(&self, times: usize) -> Series<Part> {
        let mut parts = Series::default();
        self.each_row().iter().for_each(|row| parts.push_strided(row, times, 0));
        parts
    }

    #[inline]
    pub(crate) fn rows(&self, rows: Range<usize>) -> Range<usize> {
        rows.start * self.width..rows.end * self.width
    }

    /// Some columns of some rows.
    #[inline]
    pub(crate) fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Part {
        let start = rows.start * self.width;
        Part::strided(start + columns.start..start + columns.end, rows.len(), self.width)
    }
}

impl Results for Table {
    fn map(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        Self { all: change(&self.all), width: self.width }
    }
}

/// One element picked from each row, with its `i32` index in the row. Both are flat.
pub(crate) struct Picked {
    /// `None` if the job did not ask for them.
    pub(crate) values: Option<Tensor>,
    pub(crate) indices: Tensor,
}

/// Picked elements as vertices write them. A half fills a whole word, so `values` has two columns for it.
pub(crate) struct Picks {
    pub(crate) values: Table,
    pub(crate) indices: Table,
    /// The rows that each vertex writes.
    written: [Series<Part>; 2],
}

impl Picks {
    /// Each vertex is given by its number of results and its tile.
    pub(crate) fn new(
        graph: &mut Graph,
        dtype: DType,
        vertices: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<Self> {
        let mut table = |name, dtype, width: usize| -> Result<_> {
            let (parts, mut end) = (vertices.clone().map(|(count, tile)| (count * width, tile)), 0);
            let written = Series::from_iter(parts.clone().map(|(len, _)| {
                end += len;
                end - len..end
            }));
            Ok((Table::new(graph, name, dtype, width, parts)?, written))
        };
        let values = table("values", dtype, codelets::keys::elements_each(dtype))?;
        let indices = table("indices", DType::I32, 1)?;
        Ok(Self { values: values.0, indices: indices.0, written: [values.1, indices.1] })
    }

    /// Connects the outputs of the array that writes them.
    pub(crate) fn connect<'g>(&self, array: Connector<'g>) -> Connector<'g> {
        let [values, indices] = self.written.clone();
        array.connect_each("values", &self.values.all, values).connect_each(
            "indices",
            &self.indices.all,
            indices,
        )
    }

    pub(crate) fn picked(&self) -> Result<Picked> {
        let indices = self.indices.all.clone();
        let values = self.values.all.reshape(&[indices.len(), self.values.width])?.index(1, 0)?;
        Ok(Picked { values: Some(values), indices })
    }
}

impl Results for Picked {
    fn map(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        Self { values: self.values.as_ref().map(change), indices: change(&self.indices) }
    }
}
