//! Prices candidate plans with the simulator's own estimates, and ranks them.

use sim::{Engine, Graph, RunOptions, StepKind};

use super::{Plannable, Sketch, build};
use crate::profile::Candidate;
use crate::{Plan, Result};

/// PopLibs' plan is priced too for an input this small, where fixed costs could favour it.
const SMALL_INPUT: usize = 4096;
/// A sample does not show every tile's memory, so a plan that fills this much of one is priced whole.
const NEARLY_FULL: f64 = 0.85;

#[derive(Clone, Copy)]
pub(super) struct Price {
    /// `None` for a plan so far from fitting that it was not worth timing.
    pub(super) cycles: Option<u64>,
    peak_tile_bytes: u64,
    excess_bytes: u64,
    data_dependent: bool,
    is_partial: bool,
}

impl Price {
    /// Less is better: plans that fit, by cycles; then the others, by how far they are from fitting.
    fn standing(&self) -> (u64, u64) {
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
}

impl<'p, J: Plannable> Pricer<'p, J> {
    pub(super) fn new(graph: &'p mut Graph, job: &'p J, placement: &'p J::Placement) -> Self {
        Self { graph, job, placement, entries: Vec::new() }
    }

    /// What `plan` costs on `job`, which may differ from the pricer's own in its constants.
    pub(super) fn price(&mut self, job: &J, plan: &Plan, whole: bool) -> Result<Price> {
        let least_excess = self.leader().map_or(u64::MAX, |entry| entry.price.excess_bytes);
        let placement = self.placement;
        let price = self.graph.trial(|graph| -> Result<Price> {
            let mut sketch = if whole { Sketch::whole(graph) } else { Sketch::sample(graph) };
            build(job, placement, plan, &mut sketch)?;
            let Sketch { graph, program, is_partial, first_exchange_cycles, .. } = sketch;
            let engine = Engine::with_options(
                graph,
                &program.into(),
                RunOptions { allow_oversize: true, ..RunOptions::default() },
            )?;
            let sim::Memory { peak_tile_bytes, excess_bytes, .. } = *engine.memory();
            let mut price =
                Price { cycles: None, peak_tile_bytes, excess_bytes, data_dependent: false, is_partial };
            if excess_bytes <= least_excess || peak_tile_bytes <= 2 * graph.target().tile_bytes {
                let execution = engine.estimate()?;
                let first_exchange = execution
                    .steps
                    .iter()
                    .find(|step| step.kind == StepKind::Exchange)
                    .map_or(0, |step| step.cycles);
                price.cycles = Some(
                    execution.cycles.total
                        + if is_partial { first_exchange_cycles.saturating_sub(first_exchange) } else { 0 },
                );
                price.data_dependent = execution.steps.iter().any(|step| step.data_dependent);
            }
            Ok(price)
        })?;
        let is_close = price.excess_bytes == 0
            && price.peak_tile_bytes as f64 > NEARLY_FULL * self.graph.target().tile_bytes as f64;
        if price.is_partial && is_close { self.price(job, plan, true) } else { Ok(price) }
    }

    /// Prices a candidate. One that does not suit the job, or the target's limits, is dropped.
    pub(super) fn offer(&mut self, plan: Plan) {
        if self.entries.iter().all(|entry| entry.plan != plan) {
            match self.price(self.job, &plan, false) {
                Ok(price) => self.entries.push(Entry { plan, price, barred: None }),
                Err(error) => tracing::debug!(?plan, %error, "dropped"),
            }
        }
    }

    /// Rules out the leading candidate.
    pub(super) fn bar_leader(&mut self, why: String) {
        let leader = self.best().map(|(plan, _)| plan);
        self.entries
            .iter_mut()
            .filter(|entry| Some(&entry.plan) == leader.as_ref())
            .for_each(|entry| entry.barred = Some(why.clone()));
    }

    fn leader(&self) -> Option<&Entry> {
        self.entries.iter().filter(|entry| entry.barred.is_none()).min_by_key(|entry| entry.price.standing())
    }

    /// The best candidate so far, and its cycles.
    pub(super) fn best(&self) -> Option<(Plan, u64)> {
        self.leader().map(|entry| (entry.plan.clone(), entry.price.cycles.unwrap_or(u64::MAX)))
    }

    fn run_search(&mut self) {
        self.job.search(self);
        let fits = self.leader().is_some_and(|entry| entry.price.excess_bytes == 0);
        let could_fit = (self.job.input().len() * self.job.input().dtype().bytes()) as u64
            <= self.graph.target().tile_bytes * self.graph.target().total_tiles() as u64;
        let is_rival = self.job.input().len() <= SMALL_INPUT
            || self.graph.target().total_tiles() <= 16
            || (!fits && could_fit);
        if self.leader().is_none() || (is_rival && J::POPLIBS_DIFFERS.is_none()) {
            self.offer(Plan::Poplibs);
        }
    }

    /// How well `plan` would do, for comparing mappings. Less is better.
    pub(super) fn standing(mut self, plan: &Plan) -> (u64, u64) {
        if *plan == Plan::Auto {
            self.run_search()
        } else {
            self.offer(plan.clone())
        }
        self.leader().map_or((u64::MAX, u64::MAX), |entry| entry.price.standing())
    }

    /// The plan to run, and the candidates with it first. With `explain`, they are priced whole.
    pub(super) fn choose(mut self, wanted: &Plan, explain: bool) -> Result<(Plan, Vec<Candidate>)> {
        self.run_search();
        let chosen = match wanted {
            Plan::Auto => self.best().map_or(Plan::Poplibs, |(plan, _)| plan),
            _ => wanted.clone(),
        };
        if explain {
            self.offer(chosen.clone());
            self.offer(Plan::Poplibs);
            for index in 0..self.entries.len() {
                let Entry { plan, price, .. } = &self.entries[index];
                if price.is_partial && price.cycles.is_some() {
                    self.entries[index].price = self.price(self.job, &plan.clone(), true)?;
                }
            }
        }
        self.entries.sort_by_key(|entry| (entry.plan != chosen, entry.price.standing()));
        let ours = self.entries.first().and_then(|entry| entry.price.cycles).unwrap_or(0);
        let candidate = |Entry { plan, price, barred }: &Entry| {
            let cycles = price.cycles?;
            let verdict = match barred
                .as_deref()
                .or(J::POPLIBS_DIFFERS.filter(|_| *plan == Plan::Poplibs && cycles < ours))
            {
                _ if *plan == chosen => "chosen".to_owned(),
                _ if price.excess_bytes > 0 => {
                    format!("does not fit: {} bytes too many on a tile", price.excess_bytes)
                }
                Some(why) => why.to_owned(),
                None if cycles == ours => "no faster".to_owned(),
                None if cycles > ours => format!(
                    "{} more cycles, {:.2} times as many",
                    cycles - ours,
                    cycles as f64 / ours.max(1) as f64
                ),
                None if *wanted != Plan::Auto => {
                    format!("{} fewer cycles, but another plan was asked for", ours - cycles)
                }
                None => format!(
                    "{} fewer cycles, which the planner's sample of tiles did not show",
                    ours - cycles
                ),
            };
            let Price { peak_tile_bytes, data_dependent, .. } = *price;
            Some(Candidate {
                plan: plan.to_ron(),
                cycles,
                peak_tile_bytes: Some(peak_tile_bytes),
                data_dependent,
                verdict,
            })
        };
        let candidates = self.entries.iter().filter_map(candidate).collect();
        Ok((chosen, candidates))
    }
}
