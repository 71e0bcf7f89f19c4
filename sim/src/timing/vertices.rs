//! How long a compute set takes: its vertices, lined up on each tile with their launches.

use crate::compile::lowered::Lowered;
use crate::{InstructionMix, Target, VertexUse, Workers};

/// What one run of a vertex took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) cycles: u64,
    pub(crate) mix: InstructionMix,
    pub(crate) branched: bool,
    /// False for a vertex that only the supervisor ran.
    pub(crate) started_workers: bool,
}

/// One run of a compute set.
#[derive(Clone, Default)]
pub(crate) struct SetTiming {
    pub(super) tile_cycles: Vec<(usize, u64)>,
    pub(super) launch_cycles: u64,
    pub(super) branched: bool,
    pub(super) vertices: Vec<VertexUse>,
}

impl SetTiming {
    /// Lines up each tile's vertices. Single-worker ones go to whichever worker is free first.
    pub(crate) fn new(target: &Target, set: &Lowered, mut timings: &[Timing]) -> Self {
        let mut whole = Self::default();
        let (mut workers, mut slowest) = (Vec::new(), 0);
        let Some(mut latest) = set.classes.first().map(|class| (class.name, whole.entry(class.name))) else {
            return whole;
        };
        for jobs in set.jobs.chunk_by(|a, b| a.tile == b.tile) {
            // When each worker is free, and how much of that went on launches.
            workers.clear();
            workers.resize(target.workers, (0, 0));
            let mut fixed = target.compute_set_cycles;
            for (job, timing) in
                jobs.iter().zip(timings.split_off(..jobs.len()).expect("a timing for each job"))
            {
                let name = set.class(job).name;
                if !std::ptr::eq(name, latest.0) {
                    latest = (name, whole.entry(name));
                }
                let uses = &mut whole.vertices[latest.1];
                (uses.count, uses.cycles) = (uses.count + 1, uses.cycles + timing.cycles);
                let occupied = if set.class(job).workers == Workers::All { target.workers } else { 1 };
                uses.worker_cycles += timing.cycles * occupied as u64;
                uses.mix += timing.mix;
                whole.branched |= timing.branched;
                if !timing.started_workers {
                    continue;
                }
                fixed = target.compute_set_cycles + target.worker_join_cycles;
                let after =
                    |(free, launches): (u64, u64), launch| (free + launch + timing.cycles, launches + launch);
                match set.class(job).workers {
                    Workers::All => {
                        let last = workers.iter().copied().max().unwrap_or_default();
                        workers.fill(after(last, target.all_worker_launch_cycles));
                    }
                    Workers::One => {
                        let first = workers.iter_mut().min().expect("a target has workers");
                        *first = after(*first, target.one_worker_launch_cycles);
                    }
                }
            }
            let (busy, launches) = workers.iter().copied().max().unwrap_or_default();
            whole.tile_cycles.push((jobs[0].tile, fixed + busy));
            if fixed + busy > slowest {
                (slowest, whole.launch_cycles) = (fixed + busy, fixed + launches);
            }
        }
        whole
    }

    /// Where the vertices of this name are counted.
    fn entry(&mut self, name: &str) -> usize {
        self.vertices.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.vertices.push(VertexUse { name: name.to_owned(), ..VertexUse::default() });
            self.vertices.len() - 1
        })
    }
}
