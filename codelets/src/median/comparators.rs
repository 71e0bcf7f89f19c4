//! Networks of minimums and maximums that select one rank of a tiny row.

/// One instruction of a network. Values are numbered: first the row's elements, and then each step's result.
#[derive(Clone, Copy)]
struct Step {
    is_max: bool,
    operands: [usize; 2],
}

/// The steps that lead to one element of the sorted row.
pub(super) struct Network {
    len: usize,
    pub(super) rank: usize,
    /// Those that the result does not need are `None`.
    steps: Vec<Option<Step>>,
    result: usize,
}

impl Network {
    /// The shorter of two networks, unless only the first can stay within `registers`.
    pub(super) fn new(len: usize, rank: usize, registers: usize) -> Self {
        let forgetful = Self::pruned(len, rank, |network| network.forget(rank, len - 1 - rank));
        if !Self::spills(len, rank, registers) {
            return forgetful;
        }
        let merging = Self::pruned(len, rank, |network| network.sort(Vec::from_iter(0..len))[rank]);
        if merging.instructions() < forgetful.instructions() { merging } else { forgetful }
    }

    /// Whether it needs more values at once than so many registers hold.
    pub(super) fn spills(len: usize, rank: usize, registers: usize) -> bool {
        rank.min(len - 1 - rank) + 2 + usize::from(len.is_multiple_of(2)) >= registers
    }

    pub(super) fn instructions(&self) -> usize {
        self.steps.iter().flatten().count()
    }

    /// Issues the steps. An element is loaded when it is first needed. Which is which does not matter, so they are
    /// loaded in order, which takes the fewest pointers.
    pub(super) fn apply<O, V: Copy>(
        &self,
        op: &mut O,
        load: impl Fn(&mut O, usize) -> V,
        [min, max]: [fn(&mut O, V, V) -> V; 2],
    ) -> V {
        let (mut values, mut unread) = (vec![None; self.len + self.steps.len()], 0..);
        let mut load = |op: &mut O| load(op, unread.next().expect("it has no end"));
        for (at, step) in self.steps.iter().enumerate() {
            let Some(Step { is_max, operands }) = *step else { continue };
            let [a, b] = operands.map(|value| *values[value].get_or_insert_with(|| load(op)));
            values[self.len + at] = Some(if is_max { max(op, a, b) } else { min(op, a, b) });
        }
        values[self.result].unwrap_or_else(|| load(op))
    }

    fn pruned(len: usize, rank: usize, build: impl FnOnce(&mut Self) -> usize) -> Self {
        let mut network = Self { len, rank, steps: Vec::new(), result: 0 };
        network.result = build(&mut network);
        let mut is_needed = vec![false; len + network.steps.len()];
        is_needed[network.result] = true;
        for (at, step) in network.steps.iter_mut().enumerate().rev() {
            *step = step.filter(|_| is_needed[len + at]);
            step.iter().flat_map(|step| step.operands).for_each(|value| is_needed[value] = true);
        }
        network
    }

    /// The lesser and the greater of two values.
    fn order(&mut self, a: usize, b: usize) -> [usize; 2] {
        self.steps.extend([false, true].map(|is_max| Some(Step { is_max, operands: [a, b] })));
        [2, 1].map(|back| self.len + self.steps.len() - back)
    }

    /// Batcher's merge sort.
    fn sort(&mut self, mut values: Vec<usize>) -> Vec<usize> {
        if values.len() < 2 {
            return values;
        }
        let second = values.split_off(values.len() / 2);
        let (first, second) = (self.sort(values), self.sort(second));
        self.merge(&first, &second)
    }

    fn merge(&mut self, first: &[usize], second: &[usize]) -> Vec<usize> {
        match (first, second) {
            ([], only) | (only, []) => return only.to_vec(),
            (&[a], &[b]) => return self.order(a, b).to_vec(),
            _ => {}
        }
        let [evens, odds] = [0, 1].map(|skip| {
            let [first, second] =
                [first, second].map(|values| Vec::from_iter(values.iter().copied().skip(skip).step_by(2)));
            self.merge(&first, &second)
        });
        let (mut merged, pairs) = (vec![evens[0]], odds.len().min(evens.len() - 1));
        (0..pairs).for_each(|at| merged.extend(self.order(odds[at], evens[at + 1])));
        [&merged, &odds[pairs..], &evens[pairs + 1..]].concat()
    }

    /// The element that has `below` before it in sorted order and `above` after it.
    ///
    /// Of any `above + 2` elements, the least has too many above it to be that one, and of any `below + 2` the greatest
    /// has too many below. So only a window is kept in registers, and those go to make room for the next.
    fn forget(&mut self, mut below: usize, mut above: usize) -> usize {
        let (mut window, mut unread) = (Vec::new(), 0..self.len);
        while below + above > 0 {
            // Near the middle, a pass drops one element at each end.
            let is_lopsided = below > above || above > below + 1;
            let wanted = if is_lopsided { below.min(above) } else { above } + 2;
            window.extend(unread.by_ref().take(wanted.saturating_sub(window.len())));
            if is_lopsided {
                let mut worst = window.pop().expect("there are two");
                for kept in &mut window {
                    let [lesser, greater] = self.order(*kept, worst);
                    [*kept, worst] = if below > above { [greater, lesser] } else { [lesser, greater] };
                }
                *if below > above { &mut below } else { &mut above } -= 1;
                continue;
            }
            // After ordering pairs, the least is among the firsts and the greatest among the seconds.
            let size = window.len();
            let pairs = (0..size / 2).map(|low| (low, size - 1 - low));
            let lows = (1..if below > 0 { size.div_ceil(2) } else { 0 }).map(|other| (0, other));
            for (low, high) in pairs.chain(lows).chain((size / 2..size - 1).map(|other| (other, size - 1))) {
                [window[low], window[high]] = self.order(window[low], window[high]);
            }
            window.pop();
            above -= 1;
            if below > 0 {
                window.remove(0);
                below -= 1;
            }
        }
        window.first().copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::Network;

    #[test]
    fn both_networks_select_every_rank() {
        for (len, rank) in (1..=40).flat_map(|len| (0..len).map(move |rank| (len, rank))) {
            for (registers, seed) in
                [0, usize::MAX].into_iter().flat_map(|most| (1..9).map(move |seed| (most, seed)))
            {
                let row = Vec::from_iter((0..len).map(|at| (at + seed) * (at + 7) * 7919 * seed % 101));
                let ends: [fn(&mut (), usize, usize) -> usize; 2] = [|_, a, b| a.min(b), |_, a, b| a.max(b)];
                let found = Network::new(len, rank, registers).apply(&mut (), |_, at| row[at], ends);
                assert_eq!(found, *row.clone().select_nth_unstable(rank).1, "{rank} of {row:?}");
            }
        }
    }
}
