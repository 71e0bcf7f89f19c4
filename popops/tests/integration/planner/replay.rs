//! The host's short cuts change no result and no cycle.

use popops::Plan;
use sim::{HostTensor, RunOptions};

use super::trial::Trial;
use crate::histogram;

/// The trial's data; in most trials of floats, with a few values that are not ordinary numbers.
fn data(trial: &Trial) -> HostTensor {
    let data = trial.data();
    let special = [None, Some(f32::NAN), Some(f32::NEG_INFINITY), Some(-0.0)][trial.seed as usize % 4];
    let Some(special) = special.filter(|_| data.dtype().has_float_instructions()) else { return data };
    let mut values = Vec::from_iter(histogram::numbers(&data).into_iter().map(|x| x as f32));
    values.iter_mut().skip(data.len() / 5).step_by(data.len() / 7 + 1).for_each(|value| *value = special);
    histogram::tensor(data.dtype(), data.shape(), &values)
}

fn agree(seeds: std::ops::Range<u64>, most_elements: usize, most_tiles: usize) {
    for seed in seeds {
        let mut trial = Trial::new(seed, most_elements);
        if trial.target.tiles > most_tiles
            && !matches!(trial.mapping, popops::Mapping::Tile(_) | popops::Mapping::Regions(_))
        {
            trial.target = trial.target.with_tiles(most_tiles);
        }
        let inputs = [("x", data(&trial))];
        for plan in [Plan::Auto, Plan::Poplibs] {
            let builder = trial.build(plan.clone(), false).unwrap();
            let [replayed, each] = [true, false].map(|replay| {
                let options = RunOptions { replay, allow_oversize: true, ..RunOptions::default() };
                builder.compile(options).unwrap().run(&inputs).unwrap()
            });
            assert!(
                replayed.outputs == each.outputs && replayed.profile == each.profile,
                "{plan:?} in {trial}"
            );
        }
    }
}

#[test]
fn replay_changes_nothing() {
    agree(0..60, 60_000, 48);
}

#[test]
#[ignore = "slow"]
fn replay_changes_nothing_on_large_inputs() {
    agree(1000..1150, 400_000, 300);
}
