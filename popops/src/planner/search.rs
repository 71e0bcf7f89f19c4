//! Which plans are worth pricing. Rules of thumb here only leave out sure losers; prices decide.

use sim::Target;

/// About what a vertex of a tree spends before and after its loop.
const NODE_SLOTS: u64 = 30;
/// Spreading gives a tile no fewer elements than this.
const LEAST_SHARE: usize = 32;

/// About what a stage of a tree takes besides its nodes' loops, if starting a node's workers takes `launch_cycles`.
pub(crate) fn stage_cycles(target: &Target, launch_cycles: u64) -> u64 {
    let exchange = target.sync_cycles + target.exchange_base_cycles;
    exchange + target.compute_set_cycles + launch_cycles + NODE_SLOTS * target.slot_cycles()
}

/// The least fan-ins that combine `leaves` in one stage, two, and so on, the likeliest first, and each
/// with a rough price. `node_cycles` gives what a node spends on so many children.
fn trees(target: &Target, leaves: usize, node_cycles: impl Fn(usize) -> u64) -> Vec<(usize, u64)> {
    let stage_cycles = stage_cycles(target, target.worker_join_cycles);
    // No group spans two chips, which can leave a group more for each.
    let spare = if leaves > target.tiles { target.chips } else { 0 };
    let tree = |stages: u32| {
        let root = if stages == 1 {
            leaves.max(2)
        } else {
            (2usize..).find(|root| root.pow(stages) >= leaves).expect("there is one")
        };
        let fan_in = root + if stages > 1 { spare } else { 0 };
        (fan_in, u64::from(stages) * (stage_cycles + node_cycles(fan_in)))
    };
    let mut trees: Vec<_> = (1..=leaves.max(2).ilog2().min(4)).map(tree).collect();
    trees.sort_by_key(|&(_, cycles)| cycles);
    trees
}

/// The fan-ins of the trees that could be the best, of which there is at least one. Rough prices leave out the links, so
/// they rule out no rival on several chips.
pub(crate) fn likely_fan_ins(
    target: &Target,
    leaves: usize,
    node_cycles: impl Fn(usize) -> u64,
) -> Vec<usize> {
    if target.chips > 1 {
        return rival_fan_ins(target, leaves, node_cycles);
    }
    let trees = trees(target, leaves, node_cycles);
    trees.iter().filter(|(_, cycles)| 10 * cycles <= 11 * trees[0].1).map(|&(fan_in, _)| fan_in).collect()
}

/// The fan-ins of the three likeliest trees.
pub(crate) fn rival_fan_ins(
    target: &Target,
    leaves: usize,
    node_cycles: impl Fn(usize) -> u64,
) -> Vec<usize> {
    trees(target, leaves, node_cycles).into_iter().take(3).map(|(fan_in, _)| fan_in).collect()
}

/// What a node of a tree of sums spends: for each child, a slot to add a vector, and its exchange.
pub(crate) fn sum_cycles(target: &Target) -> impl Fn(usize) -> u64 {
    let each = target.slot_cycles() + target.data_path_bytes as u64 / target.exchange_bytes_per_cycle;
    move |children| children as u64 * each
}

/// The most tiles that it could pay to spread `elements` over.
pub(crate) fn most_tiles(target: &Target, elements: usize) -> usize {
    target.total_tiles().min(elements.div_ceil(LEAST_SHARE))
}

/// Whether the fullest tile holds enough more than an even share for spreading to pay.
pub(crate) fn is_uneven(target: &Target, elements: usize, largest_share: usize) -> bool {
    4 * largest_share > 5 * elements.div_ceil(target.total_tiles()).max(2 * LEAST_SHARE)
}
