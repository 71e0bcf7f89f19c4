//! The effects of steps on real data.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::staging::Source;
use super::store::Store;
use super::synthetic::SpotChecks;
use super::workspace::{Context, Workspace};
use super::{Engine, Mode, parallel, slowest, synthetic};
use crate::compile::lowered::Lowered;
use crate::compile::{CompiledSet, CompiledStep, Effect, Uses};
use crate::error::StepProblem;
use crate::threads;
use crate::timing::vertices::{SetTiming, Timing};
use crate::{Error, Fault, HostTensor, Listing, Result, Tensor};

/// Starting a vertex takes the host about as long as working through this many bytes.
const BYTES_FOR_A_VERTEX: usize = 1024;

/// The most vertices that are spelt out at once.
const MOST_JOBS: usize = 1 << 15;

/// Gives the input of a name when the program reaches it.
pub(super) type Fetch<'f> = &'f mut dyn FnMut(&str) -> Option<HostTensor>;

pub(super) struct WithData<'e> {
    engine: &'e Engine,
    fetch: Fetch<'e>,
    pub(super) outputs: BTreeMap<String, HostTensor>,
    store: Store<'e>,
    threads: usize,
    workspaces: Vec<Workspace>,
    listing: Option<&'e mut Listing>,
    spot_checks: SpotChecks,
    /// For each compute set that has listings, the cycles of the run that they are of.
    listed: BTreeMap<usize, u64>,
}

impl<'e> WithData<'e> {
    /// Refuses inputs that are not just those that the program takes.
    pub(super) fn check_inputs(engine: &Engine, inputs: &[(&str, HostTensor)]) -> Result<()> {
        let wanted = || {
            engine.compiled().steps.iter().filter_map(|step| match &step.effect {
                Effect::FromHost(name, tensor) => Some((step, name, tensor)),
                _ => None,
            })
        };
        for (step, name, tensor) in wanted() {
            suited(
                step,
                inputs.iter().find(|(given, _)| given == name).map(|(_, values)| values.clone()),
                tensor,
            )?;
        }
        if let Some((name, _)) = inputs.iter().find(|(given, _)| !wanted().any(|(_, name, _)| name == given))
        {
            return Err(Error::Step {
                step: format!("{name} from host"),
                problem: StepProblem::UnknownInput,
            });
        }
        Ok(())
    }

    pub(super) fn new(
        engine: &'e Engine,
        fetch: Fetch<'e>,
        listing: Option<&'e mut Listing>,
    ) -> Result<Self> {
        let (threads, store) = (engine.options.threads, Store::new(engine.graph())?);
        Ok(Self {
            engine,
            fetch,
            outputs: BTreeMap::new(),
            store,
            threads,
            workspaces: Vec::new(),
            listing,
            spot_checks: SpotChecks::default(),
            listed: BTreeMap::new(),
        })
    }

    fn check_written(&mut self, step: &CompiledStep, tensor: &Tensor) -> Result<()> {
        match tensor.pieces.iter().find_map(|piece| self.store.unwritten(piece)) {
            Some((variable, element)) => Err(step.error(StepProblem::Unwritten { variable, element })),
            None => Ok(()),
        }
    }

    fn read(&mut self, step: &CompiledStep, tensor: &Tensor) -> Result<HostTensor> {
        self.check_written(step, tensor)?;
        Ok(HostTensor::build(tensor.dtype(), tensor.shape(), |out| {
            self.store.read(tensor, out, self.threads)
        })?)
    }

    /// [`compute`](Self::compute), with listings if they are wanted and this is the set's slowest run so far.
    fn compute_and_list(&mut self, number: usize) -> Result<SetTiming> {
        let (set, options) = (&self.engine.compiled().sets[number], self.engine.options);
        if !options.listings {
            return self.compute(set);
        }
        let changing = set.uses.reads.iter().filter(|variable| set.uses.writes.contains_key(variable));
        let copy = |&variable: &usize| Ok((variable, self.store.copy_of(variable)?));
        let before = changing.map(copy).collect::<Result<BTreeMap<_, _>>>()?;
        let mut timing = self.compute(set)?;
        let cycles = timing.slowest.as_ref().map(|slowest| slowest.cycles);
        if cycles <= self.listed.get(&number).copied() {
            return Ok(timing);
        }
        self.listed.extend(cycles.map(|cycles| (number, cycles)));
        let values = BTreeMap::from_iter(set.uses.reads.iter().map(|&variable| {
            (variable, before.get(&variable).map_or(self.store.bytes(variable), |copy| &**copy))
        }));
        let fill = |field: &_, pieces: &_, out: &mut _| {
            synthetic::gather(field, pieces, out, |variable| Some(values[&variable]))
        };
        let (target, source, workspace) =
            (self.engine.target(), Source::Synthetic(&fill), &mut self.workspaces[0]);
        slowest::add_listings(set, &mut timing, |alone, listing| {
            workspace
                .run(Context { target, set: alone, source, options }, &alone.calls[0], Some(listing))
                .map(drop)
        })?;
        Ok(timing)
    }

    fn compute(&mut self, set: &CompiledSet) -> Result<SetTiming> {
        if !self.store.has_all(&set.uses) {
            for (member, field, piece) in set.all_pieces(|field| field.role.reads()) {
                if let Some((variable, element)) = self.store.unwritten(&piece) {
                    let fault = Fault::VariableUnwritten { variable, element };
                    return Err(set.error(member.tile, member.class, Some(field.name), fault));
                }
            }
        }
        self.spot_checks.check(self.engine, set)?;
        let (mut queue, mut some) = (self.engine.queue(set), Lowered::new(set));
        let mut members = set.wiring.members(|_| true).peekable();
        while members.peek().is_some() {
            some.fill(members.by_ref().take(MOST_JOBS));
            let timings = self.run_jobs(&some, &set.uses)?;
            some.calls
                .iter()
                .zip(&timings)
                .for_each(|(call, timing)| queue.add(call.tile, call.class, timing));
        }
        self.store.mark(&set.uses, set.all_pieces(|field| field.role.writes()).map(|(.., piece)| piece));
        Ok(queue.finish())
    }

    fn run_jobs(&mut self, set: &Lowered, uses: &Uses) -> Result<Vec<Timing>> {
        let cost = set.calls.first().map_or(1, |call| set.class(call).vertex.host_cost());
        let threads =
            threads::useful(self.threads, cost * (set.bytes + set.calls.len() * BYTES_FOR_A_VERTEX))
                .min(set.calls.len());
        let (target, options) = (self.engine.target(), self.engine.options);
        self.workspaces.resize_with(self.workspaces.len().max(threads), || Workspace::new(options.simd));
        let lent = self.store.lend(uses)?;
        let context = Context { target, set, source: Source::Variables(&lent), options };
        match self.listing.as_deref_mut() {
            Some(listing) => {
                let workspace = &mut self.workspaces[0];
                workspace.start_step();
                set.calls.iter().map(|call| workspace.run(context, call, Some(listing))).collect()
            }
            None => parallel::run_all(context, &mut self.workspaces[..threads]),
        }
    }
}

/// `values`, if they can fill `tensor`.
fn suited(step: &CompiledStep, values: Option<HostTensor>, tensor: &Tensor) -> Result<HostTensor> {
    let values = values.ok_or_else(|| step.error(StepProblem::MissingInput))?;
    let (from, to) = ((values.dtype(), values.len()), (tensor.dtype(), tensor.len()));
    if from == to { Ok(values) } else { Err(step.error(StepProblem::Mismatch { from, to })) }
}

impl Mode for WithData<'_> {
    fn perform(&mut self, step: &CompiledStep) -> Result<Option<Rc<SetTiming>>> {
        let mut timing = None;
        match &step.effect {
            Effect::None => {}
            Effect::Compute(number) => timing = Some(Rc::new(self.compute_and_list(*number)?)),
            Effect::Copies(copies) => {
                for (from, to) in copies {
                    self.check_written(step, from)?;
                    self.store.copy(from, to, self.threads)?;
                }
                self.store.mark(&step.uses, copies.iter().flat_map(|(_, to)| &to.pieces).cloned());
            }
            Effect::FromHost(name, tensor) => {
                let values = &suited(step, (self.fetch)(name), tensor)?;
                if self.engine.graph().is_variable(tensor) {
                    self.store.adopt(tensor.pieces[0].variable, values);
                } else {
                    self.store.write(tensor, values.bytes())?;
                    self.store.mark(&step.uses, tensor.pieces.iter().cloned());
                }
            }
            Effect::ToHost(name, tensor) => {
                let values = self.read(step, tensor)?;
                self.outputs.insert(name.clone(), values);
            }
        }
        step.releases.iter().for_each(|&variable| self.store.release(variable));
        Ok(timing)
    }

    fn holds(&mut self, branch: &CompiledStep, condition: &Tensor, _: bool) -> Result<bool> {
        Ok(self.read(branch, condition)?.bytes().iter().any(|&byte| byte != 0))
    }
}
