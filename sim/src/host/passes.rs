//! Turns a loop into passes, each of which does one node for a whole block of trips.
//!
//! That is possible where all that ties one trip to the next is a pass of its own: a fold, a running value, or an
//! update of a table. Any other loop goes a trip at a time, with the same passes over the members of its batch.

use smallvec::SmallVec;

use super::body::{Action, Body, Kind, Node};
use super::kernel::{Folding, Kernel};

/// What the columns of a block should take, to stay in the first-level cache.
const BLOCK_BYTES: usize = 24 << 10;
const MOST_COLUMN_BYTES: usize = 4 << 10;
/// A block holds a whole number of the widest vectors.
const BLOCK_GRAIN: usize = 128;

/// Its numbers are nodes.
#[derive(Clone)]
pub(super) enum Pass {
    /// The node's own action. That of a carried node gives its state.
    Node(usize),
    /// Makes a carried node's next value its state.
    Carry(usize),
    /// Folds a value into carried nodes. If there is more than one, or `flags_nan`, they fold by extremes.
    Fold { input: usize, into: SmallVec<[(usize, &'static Kernel); 2]>, flags_nan: bool },
    /// Gives a carried node, and its next value, for each trip.
    Scan { carried: usize, next: usize },
    /// Loads from a table, folds a value in, and stores the result in the same place.
    Update { load: usize, fold: usize, input: usize, store: usize },
}

/// How the host runs a loop.
pub(crate) struct Plan {
    pub(super) passes: Vec<Pass>,
    pub(super) is_by_trip: bool,
    pub(super) is_in_halves: bool,
    /// The column of each node, how many there are, and how many trips each holds.
    pub(super) column_of: Vec<usize>,
    pub(super) columns: usize,
    pub(super) block: usize,
    /// How many times each node is read.
    pub(super) reads: Vec<usize>,
    /// For each node, whether it is a load that can be read where it lies in a block of one piece, and in any.
    pub(super) stays: Vec<[bool; 2]>,
}

impl Pass {
    fn inputs(&self, nodes: &[Node]) -> SmallVec<[usize; 4]> {
        let others = |node: usize, but: usize| nodes[node].inputs().filter(move |&input| input != but);
        match *self {
            Self::Node(node) if matches!(nodes[node].action, Action::Find { .. }) => {
                nodes[node].inputs().skip(1).collect()
            }
            Self::Node(node) => nodes[node].inputs().collect(),
            Self::Carry(carried) => [nodes[carried].operands[0].into()].into_iter().collect(),
            Self::Fold { input, .. } => [input].into_iter().collect(),
            Self::Scan { carried, next } => others(next, carried).collect(),
            Self::Update { load, input, .. } => nodes[load].inputs().chain([input]).collect(),
        }
    }

    fn outputs(&self) -> SmallVec<[usize; 2]> {
        match *self {
            Self::Node(node) => [node].into_iter().collect(),
            Self::Scan { carried: first, next: second } | Self::Update { load: first, fold: second, .. } => {
                [first, second].into()
            }
            Self::Carry(_) | Self::Fold { .. } => SmallVec::new(),
        }
    }

    /// Whether it only reads, and does so for each piece of a block in turn.
    fn reads_by_piece(&self, nodes: &[Node]) -> bool {
        let is_sum = |node: &Node| {
            matches!(node.action, Action::Accumulate(..) | Action::FlagNan | Action::Find { .. })
        };
        matches!(self, Self::Fold { .. }) || matches!(*self, Self::Node(node) if is_sum(&nodes[node]))
    }

    fn stores(&self, nodes: &[Node]) -> bool {
        matches!(self, Self::Update { .. }) || matches!(*self, Self::Node(node) if nodes[node].stores())
    }
}

/// The passes so far, and which of them does each node.
struct Planner<'b> {
    body: &'b Body,
    reads: Vec<usize>,
    passes: Vec<Pass>,
    pass_of: Vec<Option<usize>>,
    /// Carried nodes that no pass brings up to date.
    left: Vec<(usize, usize)>,
}

impl<'b> Planner<'b> {
    /// Starts with the folds and searches. A vector loop has no other state.
    fn new(body: &'b Body, by_extremes: bool) -> Self {
        let (reads, pass_of) = (body.reads(), vec![None; body.nodes.len()]);
        let mut planner = Self { body, reads, passes: Vec::new(), pass_of, left: Vec::new() };
        for (carried, next) in body.carried() {
            match body
                .fold_of((carried, next), &planner.reads)
                .filter(|_| by_extremes || body.vectors.is_some())
            {
                Some((kernel, input)) => {
                    planner.fold(input, Some((carried, kernel)), &[carried, next], by_extremes)
                }
                None if matches!(body.nodes[next].action, Action::Find { .. }) => {
                    planner.add(Pass::Node(next), &[carried, next])
                }
                None => planner.left.push((carried, next)),
            }
        }
        for (at, node) in
            body.nodes.iter().enumerate().filter(|(_, node)| by_extremes && node.action == Action::FlagNan)
        {
            planner.fold(node.operands[0].into(), None, &[at], true);
        }
        planner
    }

    fn add(&mut self, pass: Pass, nodes: &[usize]) {
        nodes.iter().for_each(|&node| self.pass_of[node] = Some(self.passes.len()));
        self.passes.push(pass);
    }

    /// Adds a fold, or with none a check for NaN. Those that need only the extremes of one value share a pass.
    fn fold(
        &mut self,
        value: usize,
        fold: Option<(usize, &'static Kernel)>,
        nodes: &[usize],
        may_share: bool,
    ) {
        let by_extremes = |(_, kernel): &(usize, &Kernel)| kernel.folding == Folding::ByExtremes;
        for (at, pass) in
            self.passes.iter_mut().enumerate().filter(|_| may_share && fold.iter().all(by_extremes))
        {
            if let Pass::Fold { input, into, flags_nan } = pass
                && *input == value
                && into.iter().all(by_extremes)
            {
                into.extend(fold);
                *flags_nan |= fold.is_none();
                return nodes.iter().for_each(|&node| self.pass_of[node] = Some(at));
            }
        }
        self.add(
            Pass::Fold { input: value, into: fold.into_iter().collect(), flags_nan: fold.is_none() },
            nodes,
        );
    }

    fn by_trip(mut self) -> Vec<Pass> {
        let plain = (1..self.body.nodes.len()).filter(|&node| self.pass_of[node].is_none()).map(Pass::Node);
        let carries = self.left.iter().map(|&(carried, _)| Pass::Carry(carried));
        plain.chain(self.passes.drain(..)).chain(carries).collect()
    }

    fn by_block(mut self) -> Option<Vec<Pass>> {
        let nodes = &self.body.nodes;
        let sums = nodes.iter().filter(|node| matches!(node.action, Action::Accumulate(..))).count();
        (self.body.overlaps.is_empty() && sums <= 1).then_some(())?;
        for (carried, next) in std::mem::take(&mut self.left) {
            let is_running = matches!(nodes[next].action, Action::Compute(_)) && self.pass_of[next].is_none();
            (is_running && nodes[next].inputs().filter(|&input| input == carried).count() == 1)
                .then_some(())?;
            self.add(Pass::Scan { carried, next }, &[carried, next]);
        }
        for span in 0..self.body.streams.len() {
            let accesses = Vec::from_iter((0..nodes.len()).filter(|&node| nodes[node].span() == Some(span)));
            let any = |test: fn(&Node) -> bool| accesses.iter().any(|&node| test(&nodes[node]));
            if accesses.len() > 1 && any(Node::stores) && any(Node::is_indexed) {
                self.update(accesses.try_into().ok()?)?;
            }
        }
        for node in 1..nodes.len() {
            if self.pass_of[node].is_none() {
                self.add(Pass::Node(node), &[node]);
            }
        }
        let (mut is_done, mut order) = (vec![None; self.passes.len()], Vec::new());
        (1..nodes.len()).try_for_each(|node| self.visit(self.pass_of[node]?, &mut is_done, &mut order))?;
        Some(order)
    }

    fn update(&mut self, [load, store]: [usize; 2]) -> Option<()> {
        let nodes = &self.body.nodes;
        let [fold, index, _] = nodes[store].operands.map(usize::from);
        let Node { action: Action::Compute(kernel), operands: [a, b, _], .. } = nodes[fold] else {
            return None;
        };
        let input = [[a, b], [b, a]].into_iter().find(|pair| usize::from(pair[0]) == load)?[1].into();
        let is_one_place = (nodes[load].action, nodes[store].action) == (Action::LoadAt, Action::StoreAt)
            && usize::from(nodes[load].operands[0]) == index;
        (is_one_place && kernel.folding != Folding::Never && self.pass_of[fold].is_none())
            .then(|| self.add(Pass::Update { load, fold, input, store }, &[load, fold, store]))
    }

    /// Puts a pass after those that it reads, unless it reads itself. Accesses to one span keep their order.
    fn visit(&self, at: usize, is_done: &mut [Option<bool>], order: &mut Vec<Pass>) -> Option<()> {
        if let Some(is_done) = is_done[at] {
            return is_done.then_some(());
        }
        is_done[at] = Some(false);
        let (pass, nodes) = (&self.passes[at], &self.body.nodes);
        let earlier = match *pass {
            Pass::Node(node) if nodes[node].span().is_some() => {
                (0..node).rfind(|&other| nodes[other].span() == nodes[node].span())
            }
            _ => None,
        };
        pass.inputs(nodes)
            .into_iter()
            .chain(earlier)
            .try_for_each(|node| self.visit(self.pass_of[node]?, is_done, order))?;
        is_done[at] = Some(true);
        order.push(pass.clone());
        Some(())
    }
}

impl Plan {
    /// If `is_plain`, the plan takes no short cut, and others can be checked against it.
    pub(crate) fn new(body: &Body, is_plain: bool) -> Self {
        let by_block = if is_plain { None } else { Planner::new(body, true).by_block() };
        let (is_by_trip, nodes) = (by_block.is_none(), &body.nodes);
        let passes = by_block.unwrap_or_else(|| Planner::new(body, false).by_trip());
        let is_half = |node: &Node| {
            node.kind == Kind::Half && !matches!(node.action, Action::Compute(Kernel { halves: None, .. }))
        };
        let is_in_halves = !is_plain && body.vectors.is_some() && nodes[1..].iter().all(is_half);
        let lane_bytes = if is_in_halves { 2 } else { 4 };

        let can_stay = |node: &Node| {
            let stream = &body.streams[usize::from(node.source)];
            let is_changed = nodes.iter().any(|other| other.stores() && other.source == node.source);
            !is_by_trip && stream.is_contiguous && usize::from(stream.size) == lane_bytes && !is_changed
        };
        let mut stays =
            Vec::from_iter(nodes.iter().map(|node| [node.action == Action::Load && can_stay(node); 2]));
        let mut last_read = vec![0; nodes.len()];
        for (at, pass) in passes.iter().enumerate() {
            for input in pass.inputs(nodes) {
                stays[input] =
                    [stays[input][0] && !pass.stores(nodes), stays[input][1] && pass.reads_by_piece(nodes)];
                last_read[input] = at;
            }
        }

        // Column 0 is for absent operands. An outer value keeps its column, so that it need be filled only once.
        let (mut column_of, mut columns, mut free) = (vec![0; nodes.len()], 1, Vec::new());
        let is_outer = |node: usize| nodes[node].action == Action::Outer;
        for (at, pass) in passes.iter().enumerate() {
            for node in pass.outputs() {
                column_of[node] = free.pop_if(|_| !is_outer(node)).unwrap_or(columns);
                columns = columns.max(column_of[node] + 1);
            }
            for node in pass.inputs(nodes).into_iter().chain(pass.outputs()) {
                if last_read[node] <= at && !is_outer(node) && !free.contains(&column_of[node]) {
                    free.push(column_of[node]);
                }
            }
        }
        let block = (BLOCK_BYTES / columns).min(MOST_COLUMN_BYTES) / lane_bytes / BLOCK_GRAIN;
        let block = block.max(2) * BLOCK_GRAIN;
        Self { passes, is_by_trip, is_in_halves, column_of, columns, block, reads: body.reads(), stays }
    }
}
