//! Prices candidate plans with the simulator's own estimates, and ranks them.

use sim::{Engine, Graph, Program, RunOptions, StepKind};

use super::{Plannable, Sketch, build};
use crate::profile::Candidate;
use crate::{Error, Layout, Plan, Result, limits};

/// A sample sees neither every tile nor all of the exchange code. The fullest tile is taken to need at
/// most twice what it shows, and this many bytes more.
const UNSEEN_BYTES: u64 = 64 << 10;
/// A plan that does not fit is not timed if its vertices would have the host work through more than this.
const MOST_OVERSIZE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    /// A few telling tiles of each stage.
    Sample,
    Whole,
}

#[derive(Clone, Copy)]
pub(super) struct Price {
    /// `None` for a plan so far from fitting that it was not worth timing.
    pub(super) cycles: Option<u64>,
    peak_tile_bytes: u64,
    excess_bytes: u64,
    pub(super) data_dependent: bool,
    is_partial: bool,
    moves_input: bool,
}

impl Price {
    /// Less is better: plans that fit, by cycles; then the others, by how far they are from fitting.
    pub(super) fn standing(&self) -> (u64, u64) {
        (self.excess_bytes, self.cycles.unwrap_or(u64::MAX))
    }
}

struct Entry {
    plan: Plan,
    price: Price,
    /// Why it cannot be chosen, however quick it is.
    barred: Option<String>,
}

pub(crate) struct Pricer<'p, J: Plannable> {
    pub(super) graph: &'p mut Graph,
    pub(super) job: &'p J,
    pub(super) placement: &'p J::Placement,
    entries: Vec<Entry>,
    /// Why a candidate was dropped. A limit of the target's says more than a plan that does not suit.
    refusal: Option<Error>,
    /// The first error that was no refusal: a bug, which must not pass for a slow plan.
    fault: Option<Error>,
}

impl<'p, J: Plannable> Pricer<'p, J> {
    pub(super) fn new(graph: &'p mut Graph, job: &'p J, placement: &'p J::Placement) -> Self {
        Self { graph, job, placement, entries: Vec::new(), refusal: None, fault: None }
    }

    /// What `plan` costs on `job`, which may differ from the pricer's own in its constants.
    pub(super) fn price(&mut self, job: &J, plan: &Plan, precision: Precision) -> Result<Price> {
        sim::interrupt::check()?;
        let least_excess = self.leader().map_or(u64::MAX, |at| self.entries[at].price.excess_bytes);
        let placement = self.placement;
        self.graph.trial(|graph| {
            let mut sketch =
                if precision == Precision::Whole { Sketch::whole(graph) } else { Sketch::sample(graph) };
            // The input is in memory before anything else, as it will be in the run.
            sketch.program.push(Program::to_host("input", job.input()));
            build(job, placement, plan, &mut sketch)?;
            let Sketch { graph, program, is_partial, moves_input, first_exchange_cycles, .. } = sketch;
            let options = RunOptions { threads: 1, allow_oversize: true, ..RunOptions::default() };
            let engine = Engine::with_options(graph, &program.into(), options)?;
            let sim::Memory { peak_tile_bytes, excess_bytes, .. } = *engine.memory();
            let mut price = Price {
                cycles: None,
                peak_tile_bytes,
                excess_bytes,
                data_dependent: false,
                is_partial,
                moves_input,
            };
            let could_lead = (precision == Precision::Whole || excess_bytes <= least_excess)
                && peak_tile_bytes <= MOST_OVERSIZE_BYTES;
            if could_lead || peak_tile_bytes <= 2 * graph.target().tile_bytes {
                let execution = engine.estimate()?;
                let first_exchange = execution.steps.iter().find(|step| step.kind == StepKind::Exchange);
                let unseen =
                    first_exchange_cycles.saturating_sub(first_exchange.map_or(0, |step| step.cycles));
                price.cycles = Some(execution.cycles.total + if is_partial { unseen } else { 0 });
                price.data_dependent = execution.steps.iter().any(|step| step.data_dependent);
            }
            Ok(price)
        })
    }

    /// Prices a candidate, and says whether it now leads. One that does not suit the job, or the target's
    /// limits, is dropped.
    pub(super) fn offer(&mut self, plan: Plan) -> bool {
        let known = self.entries.iter().position(|entry| entry.plan == plan);
        let at = known.unwrap_or(self.entries.len());
        if known.is_none() {
            match self.price(self.job, &plan, Precision::Sample) {
                Ok(price) => {
                    let barred =
                        self.job.poplibs_differs().filter(|_| plan == Plan::Poplibs).map(str::to_owned);
                    self.entries.push(Entry { plan, price, barred });
                }
                Err(error) if !error.is_refusal() => self.fault = self.fault.take().or(Some(error)),
                Err(error) => {
                    tracing::debug!(?plan, %error, "dropped");
                    if matches!(self.refusal, None | Some(Error::UnsuitablePlan(_))) {
                        self.refusal = Some(error);
                    }
                }
            }
        }
        self.leader() == Some(at)
    }

    pub(super) fn offer_all(&mut self, plans: impl IntoIterator<Item = Plan>) {
        plans.into_iter().for_each(|plan| _ = self.offer(plan));
    }

    /// Offers plans in turn for as long as each beats the one before, as down a slope.
    pub(super) fn descend(&mut self, plans: impl IntoIterator<Item = Plan>) {
        let mut last = None;
        for plan in plans {
            self.offer(plan.clone());
            let Some(entry) = self.entries.iter().find(|entry| entry.plan == plan) else { continue };
            if last.replace(entry.price.standing()).is_some_and(|last| last < entry.price.standing()) {
                break;
            }
        }
    }

    /// Rules out the leading candidate.
    pub(super) fn bar_leader(&mut self, why: String) {
        if let Some(at) = self.leader() {
            self.entries[at].barred = Some(why);
        }
    }

    fn leader(&self) -> Option<usize> {
        let allowed = (0..self.entries.len()).filter(|&at| self.entries[at].barred.is_none());
        allowed.min_by_key(|&at| self.entries[at].price.standing())
    }

    /// The best candidate so far, and its cycles.
    pub(super) fn best(&self) -> Option<(Plan, u64)> {
        self.leader().map(|at| (self.entries[at].plan.clone(), self.entries[at].price.standing().1))
    }

    fn price_whole(&mut self, at: usize) -> Result<()> {
        if self.entries[at].price.is_partial {
            self.entries[at].price =
                self.price(self.job, &self.entries[at].plan.clone(), Precision::Whole)?;
        }
        Ok(())
    }

    /// Whether the tiles have room for the input at all.
    fn could_fit(&self) -> bool {
        let input = self.job.input();
        limits::could_hold(self.graph.target(), input.len() * input.dtype().bytes())
    }

    /// Whether a sample could be far out. It shows neither all the memory, nor tiles competing for the
    /// links between chips.
    fn is_in_doubt(&self, price: Price) -> bool {
        let target = self.graph.target();
        let is_tight = 2 * price.peak_tile_bytes + UNSEEN_BYTES > target.tile_bytes && self.could_fit();
        price.is_partial && (is_tight || (price.moves_input && target.chips > 1))
    }

    /// Prices leaders whole until there is no doubt about the one that leads.
    fn confirm_leader(&mut self) -> Result<()> {
        while let Some(at) = self.leader().filter(|&at| self.is_in_doubt(self.entries[at].price)) {
            let sampled = self.entries[at].price.cycles;
            self.price_whole(at)?;
            // Samples with the same layout missed the same traffic, so they need not all be priced whole.
            let (layout, whole) = (layout_of(&self.entries[at].plan), self.entries[at].price.cycles);
            let missed = whole.zip(sampled).map_or(0, |(whole, sampled)| whole.saturating_sub(sampled));
            for Entry { plan, price, .. } in &mut self.entries {
                if price.is_partial && price.moves_input && layout.is_some() && layout_of(plan) == layout {
                    price.cycles = price.cycles.map(|cycles| cycles + missed);
                }
            }
        }
        Ok(())
    }

    /// Whether the search, which looks only for speed, found nothing or lost its best to memory.
    fn is_cramped(&self) -> bool {
        let Some((_, cycles)) = self.best() else { return true };
        let is_lost =
            |price: Price| price.excess_bytes > 0 && price.cycles.is_none_or(|theirs| theirs <= cycles);
        self.could_fit() && self.entries.iter().any(|entry| is_lost(entry.price))
    }

    fn run_search(&mut self) -> Result<()> {
        self.job.search(self);
        self.confirm_leader()?;
        if self.is_cramped() {
            self.offer_all(self.job.rivals(self));
            self.offer_all(self.job.poplibs_differs().is_none().then_some(Plan::Poplibs));
            self.confirm_leader()?;
        }
        self.report_fault()
    }

    fn report_fault(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// What the plan that `wanted` leads to would cost, or `None` if it does not suit.
    pub(super) fn price_of(mut self, wanted: &Plan, precision: Precision) -> Result<Option<Price>> {
        let mut search = || {
            match wanted {
                Plan::Auto => self.run_search()?,
                _ => _ = self.offer(wanted.clone()),
            }
            self.report_fault()?;
            let Some(at) = self.leader() else { return Ok(None) };
            if precision == Precision::Whole {
                self.price_whole(at)?;
            }
            Ok(Some(self.entries[at].price))
        };
        search().or_else(|error: Error| if error.is_refusal() { Ok(None) } else { Err(error) })
    }

    /// The plan to run, and the candidates with it first. `explain` adds rivals, and prices all whole.
    pub(super) fn choose(mut self, wanted: &Plan, explain: bool) -> Result<(Plan, Vec<Candidate>)> {
        self.run_search()?;
        let chosen = match (wanted, self.best()) {
            (Plan::Auto, Some((plan, _))) => plan,
            (Plan::Auto, None) => return Err(self.refusal.expect("every search offers a plan")),
            _ => wanted.clone(),
        };
        if explain {
            self.offer_all(self.job.rivals(&self));
            self.offer_all([chosen.clone(), Plan::Poplibs]);
            self.report_fault()?;
            for at in 0..self.entries.len() {
                if self.entries[at].price.cycles.is_some() {
                    self.price_whole(at)?;
                }
            }
        }
        self.entries.sort_by_key(|entry| (entry.plan != chosen, entry.price.standing()));
        let first = self.entries.first().filter(|entry| entry.plan == chosen);
        let Some(ours) = first.and_then(|entry| entry.price.cycles) else { return Ok((chosen, Vec::new())) };
        let candidate = |entry: &Entry| {
            let Price { cycles, peak_tile_bytes, data_dependent, .. } = entry.price;
            let verdict =
                if entry.plan == chosen { "chosen".to_owned() } else { entry.why_not(ours, wanted)? };
            let (plan, peak_tile_bytes) = (entry.plan.to_ron(), Some(peak_tile_bytes));
            Some(Candidate { plan, cycles: cycles?, peak_tile_bytes, data_dependent, verdict })
        };
        let candidates = self.entries.iter().filter_map(candidate).collect();
        Ok((chosen, candidates))
    }
}

fn layout_of(plan: &Plan) -> Option<Layout> {
    match *plan {
        Plan::Histogram { layout, .. } | Plan::Extreme { layout, .. } | Plan::MedianRounds { layout, .. } => {
            Some(layout)
        }
        _ => None,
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
            None => format!("{} fewer cycles, which the quick search missed", ours - cycles),
        })
    }
}
