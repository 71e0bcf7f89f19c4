//! A plan under construction: whole, or on a few telling tiles so that it is quick to price.

use sim::{ComputeSet, DType, Graph, Program, Tensor, TileMapping};

use crate::Result;

/// A stage with no more vertices than this is built whole even in a sample.
const FEW_VERTICES: usize = 12;

pub(crate) struct Sketch<'g> {
    pub(super) graph: &'g mut Graph,
    pub(super) program: Vec<Program>,
    is_sample: bool,
    /// Whether anything has been left out.
    pub(super) is_partial: bool,
    /// The least that the first exchange can take, which a sample of its receivers does not show.
    pub(super) first_exchange_cycles: u64,
}

impl<'g> Sketch<'g> {
    pub(super) fn whole(graph: &'g mut Graph) -> Self {
        Self { graph, program: Vec::new(), is_sample: false, is_partial: false, first_exchange_cycles: 0 }
    }

    pub(super) fn sample(graph: &'g mut Graph) -> Self {
        Self { is_sample: true, ..Self::whole(graph) }
    }

    pub(super) fn is_sample(&self) -> bool {
        self.is_sample
    }

    /// Which of a stage's vertices to add, given each one's tile and amount of work. A sample has those
    /// of the busiest tile, which sets the compute time, and of one far from it, for the latency.
    pub(super) fn pick(&mut self, work: impl ExactSizeIterator<Item = (usize, usize)> + Clone) -> Vec<usize> {
        if !self.is_sample || work.len() <= FEW_VERTICES {
            return (0..work.len()).collect();
        }
        self.is_partial = true;
        let mut loads = vec![0; work.clone().map(|(tile, _)| tile + 1).max().unwrap_or(0)];
        work.clone().for_each(|(tile, amount)| loads[tile] += amount);
        let busiest = (0..loads.len()).max_by_key(|&tile| loads[tile]);
        let middle = work.clone().nth(work.len() / 2).map(|(tile, _)| tile);
        work.enumerate()
            .filter(|&(_, (tile, _))| [busiest, middle].contains(&Some(tile)))
            .map(|(index, _)| index)
            .collect()
    }

    /// Notes that the input is about to be spread from tiles that hold up to `largest_share` elements.
    pub(super) fn spreads(&mut self, input: &Tensor, largest_share: usize, kept: usize) {
        let bytes = largest_share.saturating_sub(kept) * input.dtype().bytes();
        self.first_exchange_cycles = bytes as u64 / self.graph.target().exchange_bytes_per_cycle;
    }

    /// A new compute set, as the program's next step.
    pub(super) fn stage(&mut self, name: impl Into<String>) -> ComputeSet {
        let set = self.graph.add_compute_set(name);
        self.program.push(Program::Execute(set));
        set
    }

    /// A flat variable of consecutive parts, each given by its length and tile.
    pub(super) fn variable(
        &mut self,
        name: &str,
        dtype: DType,
        parts: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Tensor> {
        let mut end = 0;
        let mapping = TileMapping::ranges(parts.map(|(len, tile)| {
            end += len;
            (end - len..end, tile)
        }));
        Ok(self.graph.add_mapped(name, dtype, &[end], mapping)?)
    }

    /// Variables for values and indices, with the given number of results on each tile.
    pub(super) fn results(
        &mut self,
        dtype: DType,
        parts: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<Results> {
        let each = codelets::keys::words_each(dtype) * 4 / dtype.bytes();
        let values =
            self.variable("values", dtype, parts.clone().map(|(count, tile)| (count * each, tile)))?;
        let indices = self.variable("indices", DType::I32, parts)?;
        Ok(Results { values: values.reshape(&[indices.len(), each])?, indices })
    }
}

/// Picked elements as vertices write them. A half fills a whole word, so `values` has two columns for it.
pub(super) struct Results {
    pub(super) values: Tensor,
    pub(super) indices: Tensor,
}

impl Results {
    pub(super) fn slice(&self, range: std::ops::Range<usize>) -> Result<Self> {
        Ok(Self { values: self.values.slice(0, range.clone())?, indices: self.indices.range(range)? })
    }

    pub(super) fn connect(&self, vertex: sim::Connector) {
        vertex.connect("values", &self.values).connect("indices", &self.indices);
    }

    pub(super) fn picked(self) -> Result<crate::job::Picked> {
        Ok(crate::job::Picked { values: Some(self.values.index(1, 0)?), indices: self.indices })
    }
}
