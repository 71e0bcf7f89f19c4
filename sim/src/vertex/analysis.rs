//! What follows from a loop's body alone: whether the chip can do it, its schedule, and the host's plan for it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::machine::{Machine, file_of};
use super::selection::{bytes_of, select};
use crate::Target;
use crate::fault::{Fault, file_and_line, raise};
use crate::host::Plan;
use crate::host::body::{Action, Body, Form, Kind, Node};
use crate::isa::float::Clamp;
use crate::timing::loops::{Loop, Refusal};
use crate::timing::vectors::Vectors;

/// A thread forgets the loops that it has analysed when it has this many.
const MOST_ANALYSES: usize = 4096;

pub(super) struct Analysis {
    pub(super) timed: Loop,
    pub(super) vectors: Option<Vectors>,
    pub(super) plan: Plan,
    /// What its trips count for, towards the limit on instructions.
    pub(super) work: u64,
    /// The most vectors that an instruction adds to the accumulators at once.
    pub(super) accumulates: usize,
    /// Whether it adds to them for a sum, and whether only to watch.
    pub(super) purposes: [bool; 2],
    pub(super) uses_axpy: bool,
    pub(super) counts_halves: bool,
}

/// What else an analysis depends on: the target's limits, and whether the host's plan is plain.
type Setting = ([usize; 4], bool);

thread_local! {
    static ANALYSES: RefCell<FxHashMap<Setting, FxHashMap<Body, Rc<Analysis>>>> = RefCell::default();
}

/// The first node that the chip's vector instructions cannot do, and why.
fn misuse_of_vectors(body: &Body) -> Option<(usize, &'static str)> {
    let (nodes, reads) = (&body.nodes, body.reads());
    let is_outer = |node: u16| nodes[usize::from(node)].action == Action::Outer;
    let is_search = |(carried, next): (usize, usize)| {
        let Node { action, operands: [found, _, wanted], .. } = nodes[next];
        matches!(action, Action::Find { .. })
            && usize::from(found) == carried
            && is_outer(wanted)
            && reads[carried] + reads[next] == 2
    };
    if let Some((_, next)) = body
        .carried()
        .find(|&pair| pair.0 != pair.1 && !is_search(pair) && body.fold_of(pair, &reads).is_none())
    {
        return Some((
            next,
            "what a vector loop carries must be updated by one min, max, abs_max, add, and, or or search, and used nowhere else",
        ));
    }
    let adds = |node: &Node| node.form == Form::Scaled || matches!(node.action, Action::Accumulate(..));
    let problem = |(at, node): (usize, &Node)| match node.action {
        Action::Find { .. } if body.carried().all(|(_, next)| next != at) => {
            Some((at, "a search must be carried by its loop"))
        }
        Action::Compute(kernel)
            if (kernel.is::<Clamp<u16>>() || kernel.is::<Clamp<u32>>())
                && !node.operands[1..].iter().copied().all(is_outer) =>
        {
            Some((at, "the bounds of a vector's `clamp` must come from outside the loop"))
        }
        _ if node.form == Form::Scaled
            && (!is_outer(node.operands[0]) || nodes.iter().filter(|node| adds(node)).count() > 1) =>
        {
            Some((at, "`axpy` needs a scale from outside the loop, and the accumulators to itself"))
        }
        _ => None,
    };
    nodes.iter().enumerate().find_map(problem)
}

/// If the registers cannot hold all that a loop takes from outside, it loads as few of those as it can on each trip.
fn schedule(body: &Body, target: &Target) -> Result<Loop, Refusal> {
    let outers = body.nodes.iter().filter(|node| node.action == Action::Outer).count();
    let (mut reloads, mut first) = ([0; 2], None);
    loop {
        match select(body, reloads).schedule(target) {
            Err(refusal @ Refusal::Registers { file, .. }) if reloads[file] < outers => {
                reloads[file] += 1;
                first.get_or_insert(refusal);
            }
            outcome => return outcome.map_err(|refusal| first.unwrap_or(refusal)),
        }
    }
}

impl Machine<'_> {
    /// The analysis of the loop that has been recorded.
    pub(super) fn analyse(&mut self) -> Rc<Analysis> {
        let target = self.launch.target;
        let limits =
            [target.main_registers, target.aux_registers, target.max_repeat_body, target.data_path_bytes];
        let setting = (limits, self.launch.is_plain);
        if let Some(known) = ANALYSES.with_borrow(|all| all.get(&setting)?.get(&self.recording.body).cloned())
        {
            return known;
        }
        let body = &self.recording.body;
        if let Some((node, reason)) = body.vectors.and_then(|_| misuse_of_vectors(body)) {
            self.site.line = Some(self.recording.lines[node]);
            raise(None, Fault::Unsupported(reason));
        }
        let vectors_added =
            |node: &Node| if let Action::Accumulate(_, vectors) = node.action { vectors.into() } else { 0 };
        let adds = |watches| {
            body.nodes.iter().any(|node| vectors_added(node) > 0 && (node.form == Form::Watch) == watches)
        };
        let plan = Plan::new(body);
        let accumulates = body.nodes.iter().map(vectors_added).max().unwrap_or(0);
        let vectors = |kind: Kind| Vectors {
            lanes: (target.data_path_bytes.min(8) / bytes_of(kind), target.data_path_bytes / bytes_of(kind)),
            are_whole: false,
            carried: body.carried().count() as u64,
            accumulates: accumulates > 0,
            stores: body.nodes.iter().any(Node::stores),
            half_stores: body.nodes.iter().filter(|node| node.stores() && node.kind == Kind::Half).count()
                as u64,
        };
        let analysis = Rc::new(Analysis {
            vectors: body.vectors.map(vectors),
            timed: schedule(body, target).unwrap_or_else(|refusal| raise(None, self.refusal(refusal))),
            work: plan.work(body),
            plan: if self.launch.is_plain { plan.without_short_cuts() } else { plan },
            purposes: [adds(false), adds(true)],
            accumulates,
            uses_axpy: body.nodes.iter().any(|node| node.form == Form::Scaled),
            counts_halves: body
                .nodes
                .iter()
                .any(|node| matches!(node.action, Action::Find { .. }) && node.kind == Kind::Half),
        });
        ANALYSES.with_borrow_mut(|all| {
            if all.values().map(FxHashMap::len).sum::<usize>() >= MOST_ANALYSES {
                all.clear();
            }
            all.entry(setting).or_default().insert(body.clone(), analysis.clone());
        });
        analysis
    }

    fn refusal(&self, refusal: Refusal) -> Fault {
        let (target, recording) = (self.launch.target, &*self.recording);
        let (file, needed, values) = match refusal {
            Refusal::Bundles(bundles) => return Fault::RepeatBody { bundles, limit: target.max_repeat_body },
            Refusal::Registers { file, needed, live } => (file, needed, live),
        };
        let at = |node: usize| file_and_line(recording.lines[node]);
        let streams = recording.body.streams.iter().filter(|stream| file == 0 && stream.registers > 0);
        let mut live = Vec::from_iter(streams.map(|stream| {
            format!("a pointer into `{}`", self.launch.declared[usize::from(stream.field)].name)
        }));
        let is_held = |node: &Node| {
            node.action == Action::Outer && node.form != Form::Immediate && file_of(node.kind) == file
        };
        let outers = recording.body.nodes.iter().enumerate().filter(|(_, node)| is_held(node));
        live.extend(outers.map(|(node, _)| format!("a value from outside that {} uses", at(node))));
        let pads = |node: &Node| {
            file == 1
                && matches!(node.action, Action::Accumulate(_, 1))
                && (node.kind == Kind::Single || recording.body.vectors.is_none())
        };
        let sums = recording.body.nodes.iter().enumerate().filter(|(_, node)| pads(node));
        live.extend(sums.map(|(node, _)| format!("the constant that `accumulate` needs at {}", at(node))));
        live.extend(values.into_iter().map(|node| format!("the result of {}", at(node))));
        Fault::Registers {
            file: ["main", "aux"][file],
            needed,
            limit: [target.main_registers, target.aux_registers][file],
            live,
        }
    }
}
