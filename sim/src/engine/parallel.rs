//! Divides a compute set's vertices between host threads.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::workspace::{BATCH, Context, Workspace};
use crate::compile::lowered::Call;
use crate::timing::vertices::Timing;
use crate::{Result, interrupt, threads};

/// A turn is one of this many parts of a thread's share of what is left. Long turns keep threads apart in memory,
/// and the short ones at the end even out uneven tiles.
const PARTS: usize = 3;

/// Runs every vertex, with a thread for each workspace. Of those that fault, the first on the lowest tile is
/// reported.
pub(super) fn run_all(context: Context, workspaces: &mut [Workspace]) -> Result<Vec<Timing>> {
    let calls = &context.set.calls;
    let mut order: Vec<usize> = (0..calls.len()).collect();
    // Neighbouring tiles share the cache lines of scattered data, which matters more than long runs of a class.
    if 2 * context.set.scattered_bytes < context.set.bytes {
        order.sort_by_key(|&call| calls[call].class);
    }
    let ordered: Vec<&Call> = order.iter().map(|&call| &calls[call]).collect();
    let mut timings = vec![Timing::default(); calls.len()];

    let parts = workspaces.len() * PARTS;
    let least = calls.len().div_ceil(parts).min(BATCH);
    let (mut start, mut untimed) = (0, &mut timings[..]);
    let turns = std::iter::from_fn(|| {
        let (left, first) = (&ordered[start..], start);
        let even = (left.len() / parts / least * least).max(least).min(left.len());
        // A turn takes the rest of its last class too, if that is less than a batch.
        let last = left[..even].last()?;
        let len = even
            + left[even..].iter().take(least).take_while(|call| call.class == last.class).count() % least;
        start += len;
        Some((first, &left[..len], untimed.split_off_mut(..len)?))
    });
    let faults = Mutex::new(BTreeMap::new());
    let faults = || faults.lock().expect("no panic holds the lock");
    workspaces.iter_mut().for_each(Workspace::start_step);
    threads::share_with(workspaces, turns, |workspace, (mut first, turn, mut timings)| {
        for class in turn.chunk_by(|a, b| a.class == b.class) {
            let timings = timings.split_off_mut(..class.len()).expect("a timing for each");
            if let Err(stopped) = interrupt::check() {
                // No vertex comes before this one, so no other is started.
                faults().insert(0, stopped);
            }
            let could_be_first = faults().first_key_value().is_none_or(|(&known, _)| order[first] < known);
            if could_be_first && let Err((at, error)) = workspace.run_class(context, class, timings) {
                faults().insert(order[first + at], error);
            }
            first += class.len();
        }
    });
    if let Some((_, error)) = faults().pop_first() {
        return Err(error);
    }
    let mut in_order = vec![Timing::default(); calls.len()];
    order.iter().zip(timings).for_each(|(&call, timing)| in_order[call] = timing);
    Ok(in_order)
}
