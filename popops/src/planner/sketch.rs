//! A plan under construction: whole, or on a few telling tiles so that it is quick to price.

use sim::{ComputeSet, Graph, Program, Tensor};

/// A stage with no more vertices than this is built whole even in a sample.
const FEW_VERTICES: usize = 12;

pub(crate) struct Sketch<'g> {
    pub(super) graph: &'g mut Graph,
    pub(super) program: Vec<Program>,
    is_sample: bool,
    /// Whether anything has been left out.
    pub(super) is_partial: bool,
    /// Whether the input is sent to other tiles.
    pub(super) moves_input: bool,
    /// The least that the first exchange can take, which a sample of its receivers does not show.
    pub(super) first_exchange_cycles: u64,
}

impl<'g> Sketch<'g> {
    pub(super) fn whole(graph: &'g mut Graph) -> Self {
        Self {
            graph,
            program: Vec::new(),
            is_sample: false,
            is_partial: false,
            moves_input: false,
            first_exchange_cycles: 0,
        }
    }

    pub(super) fn sample(graph: &'g mut Graph) -> Self {
        Self { is_sample: true, ..Self::whole(graph) }
    }

    pub(super) fn is_sample(&self) -> bool {
        self.is_sample
    }

    /// Whether a stage of this many vertices is built only in part.
    pub(super) fn leaves_out(&self, vertices: usize) -> bool {
        self.is_sample && vertices > FEW_VERTICES
    }

    /// Which of a stage's vertices to add, given each one's tile and amount of work. A sample has those
    /// of the busiest tile, of the last, whose ragged end can make it slower still, and of one far from
    /// those, for the latency.
    pub(super) fn pick(&mut self, work: impl ExactSizeIterator<Item = (usize, usize)> + Clone) -> Vec<usize> {
        if !self.leaves_out(work.len()) {
            return (0..work.len()).collect();
        }
        self.is_partial = true;
        let (mut loads, mut middle, mut last) = (vec![0; self.graph.target().total_tiles()], None, None);
        for (index, (tile, amount)) in work.clone().enumerate() {
            loads[tile] += amount;
            last = Some(tile);
            if index == work.len() / 2 {
                middle = Some(tile);
            }
        }
        let busiest = (0..loads.len()).max_by_key(|&tile| loads[tile]);
        work.enumerate()
            .filter(|&(_, (tile, _))| [busiest, middle, last].contains(&Some(tile)))
            .map(|(index, _)| index)
            .collect()
    }

    /// Notes that the input is about to be spread from tiles that hold up to `largest_share` elements.
    pub(super) fn spreads(&mut self, input: &Tensor, largest_share: usize, kept: usize) {
        self.moves_input = true;
        // A lone half travels as a whole word.
        let least_each = if input.region_count() == input.len() { 4 } else { 0 };
        let bytes = largest_share.saturating_sub(kept) * input.dtype().bytes().max(least_each);
        self.first_exchange_cycles = bytes as u64 / self.graph.target().exchange_bytes_per_cycle;
    }

    /// A new compute set for so many vertices, as the program's next step.
    pub(super) fn stage(&mut self, name: impl Into<String>, vertices: usize) -> ComputeSet {
        let set = self.graph.add_compute_set(name);
        self.graph.reserve(set, vertices);
        self.program.push(Program::Execute(set));
        set
    }

    /// A [`stage`](Self::stage), and the vertices [picked](Self::pick) for it.
    pub(super) fn stage_of(
        &mut self,
        name: impl Into<String>,
        work: impl ExactSizeIterator<Item = (usize, usize)> + Clone,
    ) -> (ComputeSet, Vec<usize>) {
        let picked = self.pick(work);
        (self.stage(name, picked.len()), picked)
    }
}
