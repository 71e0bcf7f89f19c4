//! The slots that each of some like vertices has taken.

use super::Charge;
use crate::InstructionMix;

/// Workers run side by side between meetings, so each stretch takes as long as its slowest.
pub(crate) struct Ledger {
    /// What each vertex that runs the code in hand owes.
    pub(crate) owed: Charge,
    /// For each vertex: the worker in hand's slots, the slowest worker's, and those up to the last meeting.
    slots: Vec<[u64; 3]>,
    /// The instructions of all the vertices.
    pub(crate) mix: InstructionMix,
}

impl Ledger {
    pub(crate) fn new(vertices: usize) -> Self {
        Self { owed: Charge::default(), slots: vec![[0; 3]; vertices], mix: InstructionMix::default() }
    }

    /// Charges one vertex's worker. The caller adds the instructions to the mix.
    #[inline]
    pub(crate) fn add_slots(&mut self, vertex: usize, slots: u64) {
        self.slots[vertex][0] += slots;
    }

    /// Charges a vertex for a whole run, whose slots are those of its slowest worker.
    pub(crate) fn charge_whole(&mut self, vertex: usize, charge: Charge) {
        self.mix += charge.mix;
        self.slots[vertex][2] += charge.slots;
    }

    /// Charges what is owed to the vertices that have been running.
    pub(crate) fn settle(&mut self, vertices: &[usize]) {
        let owed = std::mem::take(&mut self.owed);
        self.mix += owed.mix * vertices.len() as u64;
        vertices.iter().for_each(|&vertex| self.add_slots(vertex, owed.slots));
    }

    pub(crate) fn end_worker(&mut self) {
        self.slots.iter_mut().for_each(|[own, slowest, _]| *slowest = std::mem::take(own).max(*slowest));
    }

    pub(crate) fn meet(&mut self) {
        self.slots.iter_mut().for_each(|[_, slowest, before]| *before += std::mem::take(slowest));
    }

    /// Each vertex's slots up to the last meeting.
    pub(crate) fn totals(&self) -> impl Iterator<Item = u64> + '_ {
        self.slots.iter().map(|slots| slots[2])
    }
}
