//! Places an input that is mapped `best`.

use sim::{Graph, Tensor};

use super::pricer::{Precision, Price, Room};
use super::{Plannable, Pricer, spread, tile_counts};
use crate::mapping::linear_parts;
use crate::{Plan, Result};

/// A plan whose cycles depend on the data must gain this much before it displaces the linear mapping.
const DATA_MARGIN: f64 = 1.02;

/// Tile `i` gets the part of the flattened `view` that ends at `ends[i]`.
struct Proposal<'t> {
    view: &'t Tensor,
    ends: Vec<usize>,
}

/// Maps `variable`, which holds the job's input, in whichever of a few ways makes the job quickest:
/// linearly, or in the job's own order on all tiles or on fewer. Returns a description of it.
pub(super) fn place<J: Plannable>(
    graph: &mut Graph,
    job: &J,
    plan: &Plan,
    variable: &Tensor,
    room: &Room,
) -> Result<String> {
    const LINEAR: &str = "linear";
    if *plan == Plan::Poplibs {
        return Ok(LINEAR.to_owned());
    }
    let (input, target) = (job.input(), graph.target().clone());
    let (rows, lanes) = (input.len() / job.row_len(), target.lanes(input.dtype()));
    let linear_ends = linear_parts(&target, input.dtype(), input.len()).map(|part| part.end);
    let linear = Proposal { view: variable, ends: linear_ends.collect() };
    let mut proposals = vec![Proposal { view: input, ends: linear.ends.clone() }];
    for tiles in tile_counts(target.total_tiles()).chain([rows.min(target.total_tiles())]) {
        let ends = spread(rows, job.row_len(), lanes, tiles).into_iter().map(|(part, _)| part.end).collect();
        if proposals.iter().all(|known| known.ends != ends) {
            proposals.push(Proposal { view: input, ends });
        }
    }

    let mut price = |proposal: &Proposal, precision| -> Result<Option<Price>> {
        graph.map_in_order(proposal.view, proposal.ends.iter().copied())?;
        let placement = job.placement(graph)?;
        Pricer::new(graph, job, &placement, room).price_of(plan, precision)
    };
    let mut probed = Vec::new();
    for proposal in &proposals {
        probed.extend(price(proposal, Precision::Probe)?.map(|price| (price.standing(), proposal)));
    }
    // Probes can mislead, so the winner has to beat the linear mapping with both priced whole.
    let mut chosen = None;
    if let Some((_, winner)) = probed.into_iter().min_by_key(|&(standing, _)| standing) {
        let wins = match (price(winner, Precision::Whole)?, price(&linear, Precision::Whole)?) {
            (Some(ours), Some(theirs)) => {
                let margin = if ours.data_dependent || theirs.data_dependent { DATA_MARGIN } else { 1.0 };
                let (excess, cycles) = ours.standing();
                (excess, (cycles as f64 * margin) as u64) < theirs.standing()
            }
            (ours, _) => ours.is_some(),
        };
        chosen = wins.then_some(winner);
    }
    let Proposal { view, ends } = chosen.unwrap_or(&linear);
    graph.map_in_order(view, ends.iter().copied())?;
    Ok(match (chosen, ends.len()) {
        (None, _) => LINEAR.to_owned(),
        (_, 1) => "all on one tile".to_owned(),
        (_, tiles) if ends.iter().all(|end| end.is_multiple_of(job.row_len())) => {
            format!("whole rows on {tiles} tiles")
        }
        (_, tiles) if rows > 1 => format!("parts of rows on {tiles} tiles"),
        (_, tiles) => format!("even parts on {tiles} tiles"),
    })
}
