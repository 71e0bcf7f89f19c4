//! When each tile ran each step.

use popops::profile::Profile;
use sim::{PerTile, Step, StepKind};

use crate::steps::{busy_cycles, device_steps, slowest};

/// Each tile runs its spans back to back from cycle 0.
pub struct Timeline<'a> {
    /// The tiles shown, in order.
    pub tiles: Vec<usize>,
    pub spans: Vec<Span<'a>>,
}

pub struct Span<'a> {
    pub step: &'a Step,
    /// Where the step starts on the critical path.
    pub start: u64,
    /// Where it ends. A host transfer takes no time there, nor on any tile.
    pub end: u64,
    /// If it is a sync, when every tile leaves it.
    pub meeting: Option<u64>,
    /// The cycles of each tile shown. A sync's include the wait for the last tile.
    pub cycles: PerTile,
}

impl<'a> Timeline<'a> {
    /// Shows every tile if tiles times steps is within `budget`, else an even sample and the slowest.
    pub fn new(profile: &'a Profile, budget: usize) -> Self {
        let all = profile.target.total_tiles();
        let shown = (budget / device_steps(profile).count().max(1)).clamp(1, all);
        let (slowest, _) = slowest(busy_cycles(profile));
        let stride = all.div_ceil(shown);
        let tiles: Vec<usize> = (slowest % stride..all).step_by(stride).collect();
        let mut clocks = vec![0; tiles.len()];
        let mut finish = 0;
        let spans = profile.execution.steps.iter().map(|step| {
            let start = finish;
            if step.kind == StepKind::Host {
                return Span { step, start, end: start, meeting: None, cycles: PerTile::default() };
            }
            finish += step.cycles;
            let meeting = (step.kind == StepKind::Sync)
                .then(|| clocks.iter().fold(finish, |met, &clock| met.max(clock)));
            let cycles: PerTile = match meeting {
                Some(met) => clocks.iter().map(|clock| met - clock).collect(),
                None => sample(&step.tile_cycles, &tiles),
            };
            clocks.iter_mut().zip(cycles.iter()).for_each(|(clock, cycles)| *clock += cycles);
            Span { step, start, end: finish, meeting, cycles }
        });
        Self { spans: spans.collect(), tiles }
    }
}

fn sample(figure: &PerTile, tiles: &[usize]) -> PerTile {
    let mut runs = figure.0.iter();
    let (mut end, mut value) = (0, 0);
    let value_at = |&tile: &usize| {
        while end <= tile {
            (end, value) = runs.next().map_or((usize::MAX, 0), |run| (end + run.0 as usize, run.1));
        }
        value
    };
    tiles.iter().map(value_at).collect()
}
