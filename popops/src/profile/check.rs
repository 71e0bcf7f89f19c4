//! Whether a profile that came from a file agrees with itself.

use sim::{Execution, ListedVertex, PerTile, SlowestTile};

use super::Profile;

impl Profile {
    pub(super) fn check(&self) -> Result<(), String> {
        self.target.check().map_err(|error| error.to_string())?;
        let Execution { cycles, memory, steps } = &self.execution;
        let tiles = self.target.total_tiles();
        let covers_machine = |figure: &PerTile| {
            figure.0.iter().all(|run| run.0 > 0)
                && figure.0.iter().map(|run| u64::from(run.0)).sum::<u64>() <= tiles as u64
        };
        if sum([cycles.compute, cycles.exchange, cycles.sync]) != Some(cycles.total) {
            return Err("cycles.total is not compute + exchange + sync".into());
        }
        if memory.peak_tile >= tiles || !memory.categories.iter().all(|(_, bytes)| covers_machine(bytes)) {
            return Err(format!("memory does not describe a machine of {tiles} tiles"));
        }
        for (index, step) in steps.iter().enumerate() {
            let mut ports = step.ports.sending.iter().chain(&step.ports.receiving);
            if step.active_tiles > tiles
                || ports.any(|&(tile, _)| tile >= tiles)
                || !covers_machine(&step.tile_cycles)
            {
                return Err(format!("step {index} does not describe a machine of {tiles} tiles"));
            }
            if step.slowest.as_ref().is_some_and(|slowest| slowest.tile >= tiles || !adds_up(slowest)) {
                return Err(format!("the slowest tile of step {index} does not add up"));
            }
            if !step.balance.is_finite() {
                return Err(format!("the balance of step {index} is not a finite number"));
            }
        }
        let of_steps =
            steps.iter().flat_map(|s| [s.runs, s.cycles, s.tile_cycles.max(), s.bytes, s.launch_cycles]);
        let of_vertices = steps.iter().flat_map(|step| &step.vertices).flat_map(|v| {
            [
                v.count,
                v.cycles,
                v.worker_cycles,
                v.mix.memory,
                v.mix.integer,
                v.mix.branch,
                v.mix.float,
                v.mix.added,
            ]
        });
        let of_memory = memory.categories.iter().map(|(_, bytes)| bytes.max().saturating_mul(tiles as u64));
        let floors = self.operations.iter().map(|operation| operation.floor_cycles);
        match sum(of_steps.chain(of_vertices).chain(of_memory).chain(floors)) {
            Some(all) if all < u64::MAX => Ok(()),
            _ => Err("its figures add up to more than 64 bits hold".into()),
        }
    }
}

fn adds_up(slowest: &SlowestTile) -> bool {
    let has_sums = |ListedVertex { listing, .. }: &ListedVertex| {
        let named = listing.others.iter().chain(&listing.added).map(|part| part.1);
        sum(listing
            .loops
            .iter()
            .map(|body| body.slots)
            .chain(named)
            .flat_map(|slots| [slots.all, slots.critical]))
        .is_some()
    };
    let listed = slowest.vertices.iter().map(|vertex| vertex.count.saturating_mul(vertex.cycles));
    sum(listed.chain([slowest.launch_cycles, slowest.unlisted_cycles])) == Some(slowest.cycles)
        && slowest.vertices.iter().all(has_sums)
}

fn sum(figures: impl IntoIterator<Item = u64>) -> Option<u64> {
    figures.into_iter().try_fold(0, u64::checked_add)
}
