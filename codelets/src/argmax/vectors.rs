//! One worker's search for the extreme of consecutive floats, a vector at a time.

use sim::Target;
use sim::prelude::*;

use super::scan::Goal;

/// Halves count exactly to here, so no longer span can be searched with a vector of positions.
const LONGEST_SEARCH: usize = 2048;

/// Up to this many elements are quicker compared one at a time than in two vector loops.
const MOST_SCALAR: usize = 9;

/// About what it takes to start a block's loop, to fold its lanes and to note whether it leads.
const BLOCK_SLOTS: usize = 13;
/// What a vector takes in the search for a position.
const SEARCH_SLOTS: usize = 3;

/// What it takes to start a second block in the loop of the first.
const SECOND_BLOCK_SLOTS: usize = 6;

/// Up to this many elements outside whole vectors are quicker compared one at a time than by loops that test for them.
const MOST_PEELED: usize = 4;

/// The number of blocks that suits so many vectors. More blocks leave less to search, but each has its cost.
fn best_count(vectors: usize) -> usize {
    let slots = |count: usize| match count {
        // A lone block is searched whole, so it needs no half slot a vector to look for NaN.
        1 => BLOCK_SLOTS + SEARCH_SLOTS * vectors,
        2 => BLOCK_SLOTS + SECOND_BLOCK_SLOTS + vectors / 2 + SEARCH_SLOTS * vectors.div_ceil(2),
        _ => count * BLOCK_SLOTS + vectors / 2 + SEARCH_SLOTS * vectors.div_ceil(count),
    };
    let about = (SEARCH_SLOTS * vectors / BLOCK_SLOTS).isqrt().max(2);
    [1, 2, about, about + 1].into_iter().min_by_key(|&count| slots(count)).unwrap_or(1)
}

/// The block that suits a worker with `elements` of one row.
pub fn best_block(elements: usize, lanes: usize) -> usize {
    let vectors = elements.div_ceil(lanes).max(1);
    vectors.div_ceil(best_count(vectors)) * lanes
}

pub(super) fn suits<T>(span: Span<T>) -> bool {
    span.len() > MOST_SCALAR
}

/// Some floats, cut at vector boundaries into even blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocks<T> {
    span: Span<T>,
    lanes: usize,
    /// The elements before the first boundary, which the first block has besides its own.
    head: usize,
    len: usize,
    pub(super) count: usize,
}

impl<T: Float> Blocks<T> {
    /// They have about `block` elements each, or fewer if that suits a short span.
    pub(super) fn new(target: &Target, span: Span<T>, block: usize) -> Self {
        let lanes = target.data_path_bytes / size_of::<T>();
        let head = span.head(lanes);
        let longest = (LONGEST_SEARCH / lanes - 1).min(target.max_repeat_count).max(1);
        let vectors = (span.len() - head).div_ceil(lanes).max(1);
        let wanted = block.div_ceil(lanes);
        let count = ((vectors + wanted / 2) / wanted).max(best_count(vectors));
        let mut each = vectors.div_ceil(count).min(longest);
        // The loop that looks for NaN takes two vectors a trip, and an odd one is dear.
        each += usize::from(each % 2 == 1 && each < longest && vectors > 2 * each);
        Self { span, lanes, head, len: each * lanes, count: vectors.div_ceil(each) }
    }

    fn are_whole(self) -> bool {
        self.head == 0 && self.span.len().is_multiple_of(self.lanes)
    }

    /// Code for whole vectors tests for no head and no tail.
    fn promised(self, span: Span<T>, is_whole: bool) -> Span<T> {
        if is_whole && span.len().is_multiple_of(self.lanes) { span.whole_vectors() } else { span }
    }

    pub(super) fn block(self, block: usize) -> Span<T> {
        let end = self.span.len().min(self.head + (block + 1) * self.len);
        let start = if block == 0 { 0 } else { self.head + block * self.len };
        self.promised(self.span.slice(start..end), block > 0 || self.head == 0)
    }

    /// The blocks, from the one that wins a tie.
    pub(super) fn in_order(self, goal: Goal) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |nth| if goal.last { self.count - 1 - nth } else { nth })
    }

    /// A block is searched in a window, which is as long for them all. What else it covers cannot win.
    fn window_len(self) -> usize {
        self.span.len().min(self.head + self.len)
    }

    pub(super) fn window_start(self, block: usize) -> u32 {
        (block * self.len).min(self.span.len() - self.window_len()) as u32
    }

    pub(super) fn window(self, w: &mut Worker, start: Reg<u32>) -> Span<T> {
        let window = w.slice_at(self.span, start, self.window_len());
        self.promised(window, self.are_whole())
    }
}

/// The position of the extreme, counted from `origin`, and its value.
pub(super) fn find<T: Float>(
    w: &mut Worker,
    goal: Goal,
    span: Span<T>,
    block: usize,
    origin: u32,
) -> (Reg<u32>, Reg<T>) {
    let lanes = w.target().lanes(goal.dtype);
    let head = span.head(lanes);
    let end = span.len() - (span.len() - head) % lanes;
    if head + span.len() - end > MOST_PEELED {
        return in_blocks(w, goal, span, block, origin);
    }
    let mut found = in_blocks(w, goal, span.slice(head..end), block, origin + head as u32);
    // Going backwards, a tie goes the other way.
    let backwards = Goal { last: !goal.last, ..goal };
    for (goal, at) in (0..head).rev().map(|at| (backwards, at)).chain((end..span.len()).map(|at| (goal, at)))
    {
        found = goal.take_one(w, found, span, at, origin);
    }
    found
}

fn in_blocks<T: Float>(
    w: &mut Worker,
    goal: Goal,
    span: Span<T>,
    block: usize,
    origin: u32,
) -> (Reg<u32>, Reg<T>) {
    let blocks = Blocks::new(w.target(), span, block);
    let (best, zero) = w.bundle(
        |w| w.load(span, if goal.last { span.len() - 1 } else { 0 }),
        |w| w.constant(T::from_f32(0.0)),
    );
    if blocks.count == 1 {
        let best = w.fold_over(blocks.block(0), best, |op, best, x| goal.better(op, best, x));
        return (position_of(w, goal, blocks.block(0), origin, [best, zero], |_, x| x), best);
    }
    let (start, best) = if blocks.count == 2 && blocks.are_whole() {
        leader_of_two(w, goal, blocks, best)
    } else {
        leader(w, goal, blocks, best)
    };
    let window = blocks.window(w, start);
    let within = position_of(w, goal, window, origin, [best, zero], |_, x| x);
    (w.iadd(start, within), best)
}

/// Where the window of the best block starts, and its extreme. `seed` is an element of the block that wins a tie.
fn leader<T: Float>(w: &mut Worker, goal: Goal, blocks: Blocks<T>, seed: Reg<T>) -> (Reg<u32>, Reg<T>) {
    let extreme = |w: &mut Worker, block: usize, before: Reg<T>| {
        w.fold_over(blocks.block(block), before, |op, best, x| {
            op.flag_nan(x);
            goal.better(op, best, x)
        })
    };
    let mut order = blocks.in_order(goal);
    let first = order.next().expect("there are blocks");
    let (mut best, mut start) = (extreme(w, first, seed), w.constant(blocks.window_start(first)));
    w.each(order, |w, block| {
        let before = best;
        best = extreme(w, block, before);
        let (here, leads) =
            w.bundle(|w| w.constant(blocks.window_start(block)), |w| w.not_equal(before, best));
        let leads = w.to_main(leads);
        start = w.select(leads, here, start);
    });
    (start, best)
}

/// [`leader`] of two blocks, which one loop takes side by side. It needs them to be whole vectors.
fn leader_of_two<T: Float>(
    w: &mut Worker,
    goal: Goal,
    blocks: Blocks<T>,
    seed: Reg<T>,
) -> (Reg<u32>, Reg<T>) {
    let second_start = blocks.window_start(1);
    let second = blocks.span.slice(second_start as usize..);
    let [first, second] = w.fold_over(blocks.block(0), [seed; 2], |op, [first_best, second_best], x| {
        let y = op.load(second);
        // The comparison is for the flag.
        op.equal(x, y);
        [goal.better(op, first_best, x), goal.better(op, second_best, y)]
    });
    let (here, leads) = w.bundle(|w| w.constant(second_start), |w| goal.beats(w, first, second));
    let (leads, best) = w.bundle(|w| w.to_main(leads), |w| goal.better(w, first, second));
    (w.iand(leads, here), best)
}

/// The position, counted from `origin`, of the first or last element of which `seen` gives `wanted`.
pub(super) fn position_of<T: Float>(
    w: &mut Worker,
    goal: Goal,
    span: Span<T>,
    origin: u32,
    [wanted, zero]: [Reg<T>; 2],
    seen: impl Fn(&mut VectorBody<T>, Reg<T>) -> Reg<T> + Sync,
) -> Reg<u32> {
    let count = w.fold_over(span, zero, |op, count, x| {
        let x = seen(op, x);
        if goal.last { op.last_equal(count, x, wanted) } else { op.first_equal(count, x, wanted) }
    });
    let count = w.widen(count);
    if goal.last {
        let count = w.round_to_uint(count);
        let count = w.to_main(count);
        return w.iadd(count, origin.wrapping_sub(1));
    }
    let (end, count) = w.bundle(|w| w.constant(origin + span.len() as u32), |w| w.round_to_uint(count));
    let count = w.to_main(count);
    w.isub(end, count)
}
