//! The effects of steps on real data.

use std::collections::BTreeMap;

use super::staging::Source;
use super::store::Store;
use super::workspace::{Context, Workspace};
use super::{Engine, Mode, turns};
use crate::compile::lowered::Lowered;
use crate::compile::{CompiledStep, Effect};
use crate::error::StepProblem;
use crate::threads;
use crate::timing::vertices::SetTiming;
use crate::vertex::listing::Listing;
use crate::{Error, Fault, HostTensor, Result, Tensor};

/// Starting a vertex takes the host about as long as working through this many bytes.
const BYTES_FOR_A_VERTEX: usize = 1024;

pub(super) struct WithData<'e> {
    engine: &'e Engine,
    inputs: &'e [(&'e str, HostTensor)],
    pub(super) outputs: BTreeMap<String, HostTensor>,
    store: Store<'e>,
    threads: usize,
    workspaces: Vec<Workspace>,
    listing: Option<&'e mut Listing>,
    latest: SetTiming,
}

impl<'e> WithData<'e> {
    pub(super) fn new(
        engine: &'e Engine,
        inputs: &'e [(&'e str, HostTensor)],
        listing: Option<&'e mut Listing>,
    ) -> Result<Self> {
        let wanted = || {
            engine.compiled().steps.iter().filter_map(|step| match &step.effect {
                Effect::FromHost(name, tensor) => Some((step, name, tensor)),
                _ => None,
            })
        };
        for (step, name, tensor) in wanted() {
            let (_, values) = inputs
                .iter()
                .find(|(given, _)| given == name)
                .ok_or_else(|| step.error(StepProblem::MissingInput))?;
            let (from, to) = ((values.dtype(), values.len()), (tensor.dtype(), tensor.len()));
            if from != to {
                return Err(step.error(StepProblem::Mismatch { from, to }));
            }
        }
        if let Some((name, _)) = inputs.iter().find(|(given, _)| !wanted().any(|(_, name, _)| name == given))
        {
            return Err(Error::Step {
                step: format!("{name} from host"),
                problem: StepProblem::UnknownInput,
            });
        }
        let (threads, store) = (engine.options.threads, Store::new(engine.graph()));
        Ok(Self {
            engine,
            inputs,
            outputs: BTreeMap::new(),
            store,
            threads,
            workspaces: Vec::new(),
            listing,
            latest: SetTiming::default(),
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

    fn compute(&mut self, set: &Lowered) -> Result<()> {
        if !self.store.has_all(&set.uses) {
            for (job, field, piece) in set.all_pieces().filter(|(_, field, _)| field.role.reads()) {
                if let Some((variable, element)) = self.store.unwritten(piece) {
                    return Err(set.error(
                        job,
                        Some(field.name),
                        Fault::VariableUnwritten { variable, element },
                    ));
                }
            }
        }
        let threads = threads::useful(self.threads, set.bytes + set.jobs.len() * BYTES_FOR_A_VERTEX)
            .min(set.jobs.len());
        let (target, options) = (self.engine.target(), self.engine.options);
        self.workspaces.resize_with(self.workspaces.len().max(threads), || Workspace::new(options.simd));
        let lent = self.store.lend(&set.uses)?;
        let context = Context { target, set, source: Source::Variables(&lent), options };
        let timings = match self.listing.as_deref_mut() {
            Some(listing) => {
                let workspace = &mut self.workspaces[0];
                workspace.start_step();
                set.jobs.iter().map(|job| workspace.run(context, job, Some(listing))).collect()
            }
            None => turns::run_all(context, &mut self.workspaces[..threads]),
        }?;
        self.store.mark(
            &set.uses,
            set.all_pieces().filter(|(_, field, _)| field.role.writes()).map(|(.., piece)| piece),
        );
        self.latest = SetTiming::new(target, set, &timings);
        Ok(())
    }
}

impl Mode for WithData<'_> {
    fn perform(&mut self, step: &CompiledStep) -> Result<Option<&SetTiming>> {
        match &step.effect {
            Effect::None => {}
            Effect::Compute(number) => self.compute(&self.engine.compiled().sets[*number])?,
            Effect::Copies(copies) => {
                for (from, to) in copies {
                    self.check_written(step, from)?;
                    self.store.copy(from, to, self.threads)?;
                }
                self.store.mark(&step.uses, copies.iter().flat_map(|(_, to)| &to.pieces));
            }
            Effect::FromHost(name, tensor) => {
                let (_, values) =
                    self.inputs.iter().find(|(given, _)| given == name).expect("checked at the start");
                if self.engine.graph().is_variable(tensor) {
                    self.store.adopt(tensor.pieces[0].variable, values);
                } else {
                    self.store.write(tensor, values.bytes())?;
                    self.store.mark(&step.uses, tensor.pieces.iter());
                }
            }
            Effect::ToHost(name, tensor) => {
                let values = self.read(step, tensor)?;
                self.outputs.insert(name.clone(), values);
            }
        }
        step.releases.iter().for_each(|&variable| self.store.release(variable));
        Ok(matches!(step.effect, Effect::Compute(_)).then_some(&self.latest))
    }

    fn holds(&mut self, branch: &CompiledStep, condition: &Tensor, _: bool) -> Result<bool> {
        Ok(self.read(branch, condition)?.bytes().iter().any(|&byte| byte != 0))
    }
}
