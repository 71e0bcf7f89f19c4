//! Each tile's time, and the record of each step.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::compile::CompiledStep;
use crate::timing::vertices::SetTiming;
use crate::{Cycles, Execution, Memory, PerTile, Step, StepKind, Target};

/// All runs of one step so far.
#[derive(Clone, Default)]
struct Tally {
    runs: u64,
    cycles: u64,
    /// Only for a compute set: other steps cost the same each time.
    compute: Rc<SetTiming>,
}

/// Tiles run ahead of each other between syncs, so each has its own clock.
pub(crate) struct Clock<'t> {
    target: &'t Target,
    tiles: Vec<u64>,
    /// Cycles that every tile has spent besides those in `tiles`.
    common: u64,
    finish: u64,
    tallies: Vec<Tally>,
}

impl<'t> Clock<'t> {
    pub(crate) fn new(target: &'t Target, steps: usize) -> Self {
        Self {
            target,
            tiles: vec![0; target.total_tiles()],
            common: 0,
            finish: 0,
            tallies: vec![Tally::default(); steps],
        }
    }

    /// Charges one run of a step. `compute` is how it went, if it is a compute set.
    pub(crate) fn charge(&mut self, index: usize, step: &CompiledStep, compute: Option<Rc<SetTiming>>) {
        let before = self.common + self.finish;
        for &(tile, cycles) in compute.as_ref().map_or(&step.phase.tile_cycles, |timing| &timing.tile_cycles)
        {
            self.tiles[tile] += cycles;
            self.finish = self.finish.max(self.tiles[tile]);
        }
        if step.kind == StepKind::Sync {
            let together = if step.phase.crosses_chips { self.tiles.len() } else { self.target.tiles };
            self.tiles
                .chunks_mut(together)
                .for_each(|tiles| tiles.fill(tiles.iter().copied().max().unwrap_or(0)));
        }
        let tally = &mut self.tallies[index];
        if step.kind == StepKind::Host {
            tally.cycles += step.cycles;
        } else {
            self.common += step.cycles;
            tally.cycles += self.common + self.finish - before;
        }
        tally.runs += 1;
        match compute {
            Some(timing) if tally.runs == 1 => tally.compute = timing,
            Some(timing) => {
                let sum = Rc::make_mut(&mut tally.compute);
                sum.tile_cycles.iter_mut().zip(&timing.tile_cycles).for_each(|(sum, run)| sum.1 += run.1);
                sum.launch_cycles += timing.launch_cycles;
                sum.branched |= timing.branched;
                let cycles = |timing: &SetTiming| timing.slowest.as_ref().map(|slowest| slowest.cycles);
                if cycles(&timing) > cycles(sum) {
                    sum.slowest.clone_from(&timing.slowest);
                }
                for (sum, run) in sum.vertices.iter_mut().zip(&timing.vertices) {
                    (sum.count, sum.cycles) = (sum.count + run.count, sum.cycles + run.cycles);
                    sum.worker_cycles += run.worker_cycles;
                    sum.mix += run.mix;
                }
            }
            None => {}
        }
    }

    /// The cycles so far, and whether other data could have given others.
    pub(crate) fn total(&self, steps: &[CompiledStep]) -> (u64, bool) {
        let depends = |(step, tally): (&CompiledStep, &Tally)| {
            tally.runs > 0 && (tally.compute.branched || step.conditional)
        };
        (self.common + self.finish, steps.iter().zip(&self.tallies).any(depends))
    }

    pub(crate) fn finish(self, steps: &[CompiledStep], memory: Memory) -> Execution {
        let mut cycles = Cycles::default();
        let (mut records, mut known) = (Vec::with_capacity(steps.len()), FxHashMap::default());
        for (step, &Tally { runs, cycles: spent, ref compute }) in
            steps.iter().zip(&self.tallies).filter(|(_, tally)| tally.runs > 0)
        {
            *match step.kind {
                StepKind::Sync => &mut cycles.sync,
                StepKind::Exchange => &mut cycles.exchange,
                StepKind::Host => &mut cycles.host,
                StepKind::Copy | StepKind::Compute | StepKind::Branch => &mut cycles.compute,
            } += spent;
            // The steps of an operation that repeats share their phases and timings, and so their figures.
            let source = if step.kind == StepKind::Compute {
                Rc::as_ptr(compute).addr()
            } else {
                Arc::as_ptr(&step.phase).addr()
            };
            let figures = known.entry((source, runs, step.cycles)).or_insert_with(|| {
                let moved = step.phase.tile_cycles.iter().map(|&(tile, cycles)| (tile, runs * cycles));
                let spent = moved.chain(compute.tile_cycles.iter().copied());
                let tile_cycles = PerTile::sparse(self.tiles.len(), spent, runs * step.cycles);
                let (active_tiles, all) =
                    tile_cycles.nonzero().fold((0, 0), |(active, all), (tiles, cycles)| {
                        (active + tiles.len(), all + tiles.len() as u64 * cycles)
                    });
                (tile_cycles.max(), tile_cycles, active_tiles, all)
            });
            let (slowest, tile_cycles, active_tiles, all) = figures.clone();
            let mean = all as f64 / active_tiles as f64;
            records.push(Step {
                kind: step.kind,
                operation: step.operation.clone(),
                name: step.name.clone(),
                runs,
                cycles: spent,
                tile_cycles,
                active_tiles,
                balance: if slowest == 0 { 1.0 } else { (1000.0 * mean / slowest as f64).round() / 1000.0 },
                bytes: runs * step.phase.bytes,
                launch_cycles: compute.launch_cycles,
                live_bytes: step.live_bytes,
                gap_bytes: step.gap_bytes,
                data_dependent: compute.branched || step.conditional,
                vertices: compute.vertices.clone(),
                ports: step.phase.ports.repeated(runs),
                slowest: compute.slowest.clone(),
            });
        }
        cycles.total = cycles.compute + cycles.exchange + cycles.sync;
        Execution { cycles, memory, steps: records }
    }
}
