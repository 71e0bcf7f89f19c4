//! Turns a loop into passes, each of which does one node for a whole block of trips.
//!
//! That is possible where all that ties one trip to the next is a pass of its own: a fold, a running value, or an
//! update of a table.

use smallvec::SmallVec;

use super::body::{Action, Body, Kind, Node};
use super::kernel::{Folding, Kernel};
use super::run::Effort;

/// What the columns of a block should take, to stay in the first-level cache.
const BLOCK_BYTES: usize = 24 << 10;
const MOST_COLUMN_BYTES: usize = 4 << 10;
/// A block holds a whole number of the widest vectors.
const BLOCK_GRAIN: usize = 128;

/// Its numbers are nodes.
#[derive(Clone)]
pub(super) enum Pass {
    /// The node's own action.
    Node(usize),
    /// Folds a value into a carried node.
    Fold { carried: usize, kernel: &'static Kernel, input: usize },
    /// Gives a carried node, and its next value, for each trip.
    Scan { carried: usize, next: usize },
    /// Loads from a table, folds a value in, and stores the result in the same place.
    Update { load: usize, fold: usize, input: usize, store: usize },
}

/// The passes of a loop, and their columns.
pub(super) struct Passes {
    pub(super) passes: Vec<Pass>,
    pub(super) effort: Effort,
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
            Self::Node(node) => nodes[node].inputs().collect(),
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
            Self::Fold { .. } => SmallVec::new(),
        }
    }

    /// Whether it only reads, and does so for each piece of a block in turn.
    fn reads_by_piece(&self, nodes: &[Node]) -> bool {
        let is_sum = |node: &Node| matches!(node.action, Action::Accumulate(..) | Action::FlagNan);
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
}

impl Planner<'_> {
    fn add(&mut self, pass: Pass, nodes: &[usize]) {
        nodes.iter().for_each(|&node| self.pass_of[node] = Some(self.passes.len()));
        self.passes.push(pass);
    }

    fn in_order(mut self) -> Option<Vec<Pass>> {
        let nodes = &self.body.nodes;
        let sums = nodes.iter().filter(|node| matches!(node.action, Action::Accumulate(..))).count();
        (self.body.overlaps.is_empty() && sums <= 1).then_some(())?;
        for (carried, next) in self.body.carried() {
            let is_running = matches!(nodes[next].action, Action::Compute(_)) && self.pass_of[next].is_none();
            (is_running && nodes[next].inputs().filter(|&input| input == carried).count() == 1)
                .then_some(())?;
            // Of two NaNs, an extreme keeps the first.
            let may_swap = |(kernel, _): &(&Kernel, usize)| {
                kernel.folding != Folding::ByExtremes || usize::from(nodes[next].operands[0]) == carried
            };
            let fold = self.body.fold_of((carried, next), &self.reads).filter(may_swap);
            self.add(
                fold.map_or(Pass::Scan { carried, next }, |(kernel, input)| Pass::Fold {
                    carried,
                    kernel,
                    input,
                }),
                &[carried, next],
            );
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

impl Passes {
    pub(super) fn of(body: &Body) -> Option<Self> {
        let nodes = &body.nodes;
        let passes =
            Planner { body, reads: body.reads(), passes: Vec::new(), pass_of: vec![None; nodes.len()] }
                .in_order()?;
        let has_scan = passes.iter().any(|pass| matches!(pass, Pass::Scan { .. }));
        let is_half = |node: &Node| {
            node.kind == Kind::Half && !matches!(node.action, Action::Compute(Kernel { halves: None, .. }))
        };
        let is_in_halves = !has_scan && body.vectors.is_some() && nodes[1..].iter().all(is_half);
        let lane_bytes = if is_in_halves { 2 } else { 4 };

        let can_stay = |node: &Node| {
            let stream = body.stream(node);
            let is_changed = nodes.iter().any(|other| other.stores() && other.source == node.source);
            stream.is_contiguous && usize::from(stream.size) == lane_bytes && !is_changed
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
        let is_whole = |pass: &&Pass| matches!(**pass, Pass::Node(node) if matches!(nodes[node].action, Action::Compute(_) | Action::Outer));
        let singles = |pass: &Pass| match *pass {
            Pass::Scan { .. } | Pass::Update { .. } => 1,
            Pass::Node(node) if nodes[node].span().is_some() => {
                usize::from(nodes[node].is_indexed() || !body.stream(&nodes[node]).is_contiguous)
            }
            _ => 0,
        };
        let starts = passes.len() - passes.iter().filter(is_whole).count();
        let effort = Effort { starts, singles: passes.iter().map(singles).sum() };
        Some(Self { passes, effort, is_in_halves, column_of, columns, block, reads: body.reads(), stays })
    }
}
