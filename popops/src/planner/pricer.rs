//! Prices candidate plans with the simulator's own estimates, and ranks them.
//!
//! Every candidate is built whole. A probe of it gives about the least that it could cost, and it is priced on all
//! tiles if that leaves it a chance to win.

use sim::{Graph, Program, Quote, Scope, Tensor};

use super::sketch::Built;
use super::{Plannable, build};
use crate::profile::Candidate;
use crate::{Error, Plan, Result, limits};

/// A plan that does not fit is not timed if its vertices would have the host work through more than this.
const MOST_OVERSIZE_BYTES: u64 = 16 << 20;
/// A candidate is not priced whole for a chance to gain less than one cycle in this many.
const LEAST_GAIN: u64 = 50;
/// Probes cannot guide a search once one has missed more than one cycle in this many.
const MOST_MISSED: u64 = 10;
/// The user is told if memory costs more than this many times the cycles.
const NOTABLE_LOSS: f64 = 1.5;

/// How much work goes into a price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    /// A few telling tiles of each step.
    Probe,
    /// All exchanges and all memory.
    Whole,
    /// Also every distinct vertex, as an estimate does.
    Exact,
}

#[derive(Clone, Copy)]
pub(crate) struct Price {
    /// `None` for a plan so far from fitting that it was not worth timing.
    pub(crate) cycles: Option<u64>,
    pub(super) peak_tile_bytes: u64,
    excess_bytes: u64,
    pub(super) data_dependent: bool,
    precision: Precision,
}

impl Price {
    /// Less is better: plans that fit, by cycles; then the others, by how far they are from fitting.
    pub(super) fn standing(&self) -> (u64, u64) {
        (self.excess_bytes, self.cycles.unwrap_or(u64::MAX))
    }

    /// The standing that a probe must have to be worth a closer look.
    fn handicapped(&self) -> (u64, u64) {
        let (excess, cycles) = self.standing();
        (
            excess,
            cycles.saturating_add(if self.precision == Precision::Probe { cycles / LEAST_GAIN } else { 0 }),
        )
    }
}

struct Entry {
    plan: Plan,
    price: Price,
    /// Why it cannot be chosen, however quick it is.
    barred: Option<String>,
}

/// What takes memory besides a job.
#[derive(Default)]
pub(crate) struct Room {
    /// Tensors that are there from before the job until after it.
    pub(crate) live: Vec<Tensor>,
    /// Bytes of each tile that the rest of the program is known to take besides.
    pub(crate) reserved_bytes: u64,
}

/// What a search found.
pub(super) struct Choice<T> {
    pub(super) plan: Plan,
    pub(super) built: Built<T>,
    /// The chosen one comes first.
    pub(super) candidates: Vec<Candidate>,
    /// The peak of the fullest tile, unless a quicker plan lost for want of memory.
    pub(super) roomy_peak: Option<u64>,
    pub(super) warning: Option<String>,
}

pub(crate) struct Pricer<'p, J: Plannable> {
    pub(crate) graph: &'p mut Graph,
    pub(crate) job: &'p J,
    pub(crate) placement: &'p J::Placement,
    /// Whether the job is part of another.
    pub(crate) is_part: bool,
    room: &'p Room,
    entries: Vec<Entry>,
    /// The likeliest candidate, which stays in the graph.
    kept: Option<(Plan, Built<J::Output>)>,
    /// What a candidate that could lead is priced to as soon as it is offered.
    precision: Precision,
    /// Why a candidate was dropped. A limit of the target's says more than a plan that does not suit.
    refusal: Option<Error>,
    /// The first error that was no refusal: a bug, which must not pass for a slow plan.
    fault: Option<Error>,
}

impl<J: Plannable> Drop for Pricer<'_, J> {
    fn drop(&mut self) {
        self.kept.take().into_iter().for_each(|(_, built)| built.discard(self.graph));
    }
}

impl<'p, J: Plannable> Pricer<'p, J> {
    pub(super) fn new(graph: &'p mut Graph, job: &'p J, placement: &'p J::Placement, room: &'p Room) -> Self {
        let (is_part, entries, kept, refusal, fault) = Default::default();
        Self {
            graph,
            job,
            placement,
            is_part,
            room,
            entries,
            kept,
            precision: Precision::Probe,
            refusal,
            fault,
        }
    }

    fn quote(&self, built: &Built<J::Output>, precision: Precision) -> Result<Price> {
        // The input is in memory before anything else, as it will be in the run.
        let hold = |tensor| Program::to_host("live", tensor);
        let before = self.room.live.iter().chain([self.job.input()]).map(hold);
        let program = Vec::from_iter(
            before.chain(built.program.iter().cloned()).chain(self.room.live.iter().map(hold)),
        );
        let scope = if precision == Precision::Probe { Scope::Probe } else { Scope::Whole };
        let quote = Quote::new(self.graph, &program.into(), scope)?;
        let (peak_tile_bytes, tile_bytes) =
            (quote.peak_tile_bytes() + self.room.reserved_bytes, self.graph.target().tile_bytes);
        let excess_bytes = peak_tile_bytes.saturating_sub(tile_bytes);
        let could_lead = precision != Precision::Probe
            || self.leader().is_none_or(|at| excess_bytes <= self.entries[at].price.excess_bytes);
        let is_timed = (could_lead && peak_tile_bytes <= MOST_OVERSIZE_BYTES) || excess_bytes <= tile_bytes;
        let timed = is_timed.then(|| quote.cycles(precision == Precision::Exact)).transpose()?;
        Ok(Price {
            cycles: timed.map(|(cycles, _)| cycles),
            peak_tile_bytes,
            excess_bytes,
            data_dependent: timed.is_some_and(|(_, depends)| depends),
            precision: precision.max(if quote.scope() == Scope::Whole {
                Precision::Whole
            } else {
                precision
            }),
        })
    }

    /// The plan as it stands in the graph. The caller must keep it or discard it.
    fn take_built(&mut self, plan: &Plan) -> Result<Built<J::Output>> {
        match self.kept.take_if(|(kept, _)| kept == plan) {
            Some((_, built)) => Ok(built),
            None => Built::new(self.graph, |sketch| build(self.job, self.placement, plan, sketch)),
        }
    }

    /// Makes sure that `plan` has an entry of at least this precision, and says which it is.
    fn price(&mut self, plan: &Plan, precision: Precision) -> Result<usize> {
        sim::interrupt::check()?;
        let known = self.entries.iter().position(|entry| entry.plan == *plan);
        if let Some(at) = known.filter(|&at| self.entries[at].price.precision >= precision) {
            return Ok(at);
        }
        let built = self.take_built(plan)?;
        let at = self.quote(&built, precision).map(|price| {
            if let Some(at) = known {
                self.entries[at].price = price;
                return at;
            }
            let barred = self.job.poplibs_differs().filter(|_| *plan == Plan::Poplibs).map(str::to_owned);
            self.entries.push(Entry { plan: plan.clone(), price, barred });
            self.entries.len() - 1
        });
        tracing::debug!(?plan, ?precision, standing = ?at.as_ref().map(|&at| self.entries[at].price.standing()), "priced");
        // What has been priced whole need not be compiled again, so it is kept before any probe.
        let merit = |entry: &Entry| {
            (entry.barred.is_some(), entry.price.precision == Precision::Probe, entry.price.standing())
        };
        let kept =
            self.entries.iter().find(|entry| self.kept.as_ref().is_some_and(|(kept, _)| *kept == entry.plan));
        let is_kept =
            at.as_ref().is_ok_and(|&at| kept.is_none_or(|kept| merit(&self.entries[at]) < merit(kept)));
        let spare =
            if is_kept { self.kept.replace((plan.clone(), built)).map(|(_, old)| old) } else { Some(built) };
        spare.into_iter().for_each(|built| built.discard(self.graph));
        at
    }

    /// Prices a candidate, and says whether it now leads. One that does not suit the job, or the target's
    /// limits, is dropped.
    pub(crate) fn offer(&mut self, plan: Plan) -> bool {
        if self.is_part && plan == Plan::Poplibs {
            return false;
        }
        let mut priced = self.price(&plan, Precision::Probe);
        if priced.as_ref().is_ok_and(|&at| self.leader() == Some(at)) {
            priced = self.price(&plan, self.precision);
        }
        match priced {
            Ok(at) => return self.leader() == Some(at),
            Err(error) => self.drop_candidate(&plan, error),
        }
        false
    }

    fn drop_candidate(&mut self, plan: &Plan, error: Error) {
        tracing::debug!(?plan, %error, "dropped");
        self.entries.retain(|entry| entry.plan != *plan);
        if !error.is_refusal() {
            self.fault.get_or_insert(error);
        } else if matches!(self.refusal, None | Some(Error::UnsuitablePlan(_))) {
            self.refusal = Some(error);
        }
    }

    pub(crate) fn offer_all(&mut self, plans: impl IntoIterator<Item = Plan>) {
        plans.into_iter().for_each(|plan| _ = self.offer(plan));
    }

    /// Offers plans in turn for as long as each beats the one before, as down a slope.
    pub(crate) fn descend(&mut self, plans: impl IntoIterator<Item = Plan>) {
        let mut last = None;
        for plan in plans {
            self.offer(plan.clone());
            let Some(entry) = self.entries.iter().find(|entry| entry.plan == plan) else { continue };
            if last.replace(entry.price.standing()).is_some_and(|last| last < entry.price.standing()) {
                break;
            }
        }
    }

    fn leader(&self) -> Option<usize> {
        let allowed = (0..self.entries.len()).filter(|&at| self.entries[at].barred.is_none());
        allowed.min_by_key(|&at| self.entries[at].price.handicapped())
    }

    /// The best candidate so far, and its cycles.
    pub(crate) fn best(&self) -> Option<(Plan, u64)> {
        self.leader().map(|at| (self.entries[at].plan.clone(), self.entries[at].price.standing().1))
    }

    /// Whether the best candidate so far fits.
    pub(crate) fn fits(&self) -> bool {
        self.leader().is_some_and(|at| self.entries[at].price.excess_bytes == 0)
    }

    /// The best plan for a part of the job, by probes.
    pub(crate) fn plan_for(&mut self, part: &J) -> Option<Plan> {
        let mut search = || -> Result<_> {
            let placement = part.placement(self.graph)?;
            let mut pricer = Pricer::new(self.graph, part, &placement, self.room);
            pricer.is_part = true;
            pricer.search(&Plan::Auto, Precision::Probe)?;
            Ok(pricer.best().map(|(plan, _)| plan))
        };
        search().unwrap_or_else(|error| {
            self.drop_candidate(&Plan::Auto, error);
            None
        })
    }

    /// Prices leaders whole until one keeps its lead. Returns false if the search must be made again: with more care,
    /// as soon as a probe turns out to have been far out; and after that from any new leader.
    fn confirm_leader(&mut self) -> bool {
        let found = self.best();
        while let Some(at) = self.leader().filter(|&at| self.entries[at].price.precision == Precision::Probe)
        {
            let (plan, (_, probed)) = (self.entries[at].plan.clone(), self.entries[at].price.standing());
            if let Err(error) = self.price(&plan, Precision::Whole) {
                self.drop_candidate(&plan, error);
            } else if self.precision == Precision::Probe
                && self.entries[at].price.standing().1.saturating_sub(probed) > probed / MOST_MISSED
            {
                self.precision = Precision::Whole;
                return false;
            }
        }
        self.precision == Precision::Probe || self.best() == found
    }

    /// Whether the search, which looks only for speed, found nothing or lost its best to memory.
    fn is_cramped(&self) -> bool {
        let Some((_, cycles)) = self.best() else { return true };
        let is_lost =
            |price: Price| price.excess_bytes > 0 && price.cycles.is_none_or(|theirs| theirs <= cycles);
        let input = self.job.input();
        limits::could_hold(self.graph.target(), input.len() * input.dtype().bytes())
            && self.entries.iter().any(|entry| is_lost(entry.price))
    }

    /// Looks for the plan that `wanted` leads to, and prices that to at least this precision.
    fn search(&mut self, wanted: &Plan, precision: Precision) -> Result<()> {
        let mut is_wide = false;
        loop {
            match wanted {
                Plan::Auto if is_wide => {
                    self.offer_all(self.job.rivals(self));
                    self.offer_all(self.job.poplibs_could_win(self).then_some(Plan::Poplibs));
                }
                Plan::Auto => self.job.search(self),
                _ => _ = self.offer(wanted.clone()),
            }
            if precision != Precision::Probe && !self.confirm_leader() {
                continue;
            } else if is_wide || !self.is_cramped() {
                return self.fault.take().map_or(Ok(()), Err);
            }
            is_wide = true;
        }
    }

    /// What the plan that `wanted` leads to would cost, or `None` if it does not suit.
    pub(super) fn price_of(mut self, wanted: &Plan, precision: Precision) -> Result<Option<Price>> {
        self.search(wanted, precision)?;
        Ok(self.leader().map(|at| self.entries[at].price))
    }

    /// The plan to run. `explain` adds rivals, and prices all exactly.
    pub(super) fn choose(mut self, wanted: &Plan, explain: bool) -> Result<Choice<J::Output>> {
        self.search(&Plan::Auto, Precision::Whole)?;
        let plan = match (wanted, self.best()) {
            (Plan::Auto, Some((plan, _))) => plan,
            (Plan::Auto, None) => return Err(self.refusal.take().expect("every search offers a plan")),
            _ => wanted.clone(),
        };
        let leader = self.leader().filter(|_| *wanted == Plan::Auto).map(|at| self.entries[at].price);
        let roomy_peak = leader.filter(|_| !self.is_cramped()).map(|price| price.peak_tile_bytes);
        let warning = leader.and_then(|price| self.cost_of_memory(price));
        if explain {
            self.offer_all(self.job.rivals(&self));
            self.offer_all([plan.clone(), Plan::Poplibs]);
            let timed = self.entries.iter().filter(|entry| entry.price.cycles.is_some());
            for plan in Vec::from_iter(timed.map(|entry| entry.plan.clone())) {
                if let Err(error) = self.price(&plan, Precision::Exact) {
                    self.drop_candidate(&plan, error);
                }
            }
            self.fault.take().map_or(Ok(()), Err)?;
        }
        let candidates = self.candidates(&plan, wanted);
        Ok(Choice { built: self.take_built(&plan)?, plan, candidates, roomy_peak, warning })
    }

    /// Says how much quicker than `ours` a plan would be that does not fit, if that is much.
    fn cost_of_memory(&self, ours: Price) -> Option<String> {
        let lost = self.entries.iter().filter(|entry| entry.barred.is_none() && entry.price.excess_bytes > 0);
        let (cycles, excess) =
            lost.filter_map(|entry| Some((entry.price.cycles?, entry.price.excess_bytes))).min()?;
        let loss = ours.cycles.filter(|_| ours.excess_bytes == 0)? as f64 / cycles as f64;
        (loss > NOTABLE_LOSS).then(|| {
            format!("takes about {loss:.1} times the cycles of a plan that needs at least {excess} more bytes on a tile")
        })
    }

    fn candidates(&mut self, chosen: &Plan, wanted: &Plan) -> Vec<Candidate> {
        self.entries.sort_by_key(|entry| (entry.plan != *chosen, entry.price.standing()));
        let first = self.entries.first().filter(|entry| entry.plan == *chosen);
        let Some(ours) = first.and_then(|entry| entry.price.cycles) else { return Vec::new() };
        let candidate = |entry: &Entry| {
            let Price { cycles, peak_tile_bytes, data_dependent, .. } = entry.price;
            let verdict =
                if entry.plan == *chosen { "chosen".to_owned() } else { entry.why_not(ours, wanted)? };
            let (plan, peak_tile_bytes) = (entry.plan.to_ron(), Some(peak_tile_bytes));
            Some(Candidate { plan, cycles: cycles?, peak_tile_bytes, data_dependent, verdict })
        };
        self.entries.iter().filter_map(candidate).collect()
    }
}

impl Entry {
    /// Why it lost to a plan of `ours` cycles.
    fn why_not(&self, ours: u64, wanted: &Plan) -> Option<String> {
        let (cycles, excess) = (self.price.cycles?, self.price.excess_bytes);
        Some(match &self.barred {
            _ if excess > 0 => format!("does not fit: {excess} bytes too many on a tile"),
            _ if cycles > ours => {
                format!(
                    "{} more cycles, {:.2} times as many",
                    cycles - ours,
                    cycles as f64 / ours.max(1) as f64
                )
            }
            _ if cycles == ours => "no faster".to_owned(),
            Some(why) => why.clone(),
            None if *wanted != Plan::Auto => {
                format!("{} fewer cycles, but another plan was asked for", ours - cycles)
            }
            None if self.price.precision == Precision::Probe => {
                "too close to be worth pricing on every tile".to_owned()
            }
            None => format!("{} fewer cycles, which the quick search missed", ours - cycles),
        })
    }
}
