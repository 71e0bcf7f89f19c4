//! What all of a study's points have in common, in words.

use super::Sweep;
use crate::Machine;
use crate::profile::Override;
use crate::workload::{Input, Source, Workload};

/// The machine, the settings and the inputs of `workload`, a line each, without what `sweeps` change. They change the
/// input at `swept`.
pub(super) fn describe(workload: &Workload, swept: usize, sweeps: &[Sweep]) -> Vec<String> {
    let is_fixed = |name: &str| sweeps.iter().all(|sweep| sweep.name() != name);
    let machine = Machine::from(workload);
    let mut on = vec![if is_fixed("target") { machine.name().to_owned() } else { "each target".into() }];
    // A target that is swept or unreadable cannot say what was overridden, but the assignments can.
    match machine.resolve().ok().filter(|_| is_fixed("target")) {
        Some(target) => {
            on.extend((is_fixed("chips") && target.chips > 1).then(|| format!("{} chips", target.chips)));
            on.extend(is_fixed("tiles").then(|| format!("{} tiles", target.tiles)));
            let overrides = Override::all_of(&target).1.into_iter();
            on.extend(
                overrides.filter(|changed| is_fixed(&changed.field)).map(|changed| changed.to_string()),
            );
        }
        None => {
            let sizes = [("chips", machine.chips), ("tiles", machine.tiles)]
                .into_iter()
                .filter(|(name, _)| is_fixed(name));
            on.extend(sizes.filter_map(|(name, count)| Some(format!("{} {name}", count?))));
            on.extend(
                machine
                    .set
                    .into_iter()
                    .filter(|text| is_fixed(text.split('=').next().unwrap_or(text).trim())),
            );
        }
    }
    let mut lines = vec![format!("On {}", on.join(", "))];
    let settings: Vec<(&str, _)> = workload.settings();
    // No plot shows an axis of one value.
    let lone = sweeps.iter().filter_map(|sweep| {
        <[String; 1]>::try_from(sweep.labels()).ok().map(|[value]| (sweep.name(), value))
    });
    let settings = Vec::from_iter(
        settings
            .into_iter()
            .filter(|(name, _)| is_fixed(name))
            .chain(lone)
            .map(|(name, value)| format!("{name} {value}")),
    );
    lines.extend((!settings.is_empty()).then(|| format!("Using {}", settings.join(", "))));
    for (index, input) in workload.inputs.iter().enumerate() {
        lines.extend(describe_input(input, &|name| index != swept || is_fixed(name)));
    }
    lines
}

fn describe_input(input: &Input, is_fixed: &dyn Fn(&str) -> bool) -> Option<String> {
    let (mut dtype, mut shape) = (input.dtype, input.shape.as_ref());
    if let Some(Source::Random { dtype: drawn, shape: lengths }) = &input.source {
        (dtype, shape) = (dtype.or(Some(*drawn)), Some(lengths));
    }
    let fixed = Input {
        source: input.source.clone(),
        seed: input.seed,
        tensor: input.tensor.clone().filter(|_| is_fixed("tensor")),
        distribution: input.distribution.filter(|_| is_fixed("distribution")),
        ..Input::default()
    };
    let parts = [
        dtype.filter(|_| is_fixed("dtype")).map(|dtype| dtype.to_string()),
        shape.filter(|_| is_fixed("shape")).map(|shape| format!("{shape:?}")),
        input.mapping.clone().filter(|_| is_fixed("mapping")),
        fixed.origin().map(|origin| format!("from {origin}")),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    (!parts.is_empty()).then(|| format!("For {}: {}", input.name, parts.join(", ")))
}
