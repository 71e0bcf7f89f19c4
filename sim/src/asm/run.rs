//! One run of a vertex, and the checks on its result.

use std::collections::BTreeMap;

use super::core::{Finished, Launch, LeftOvers, Stale, Trace, WORKERS};
use super::image::Image;
use super::{Arguments, Assembly, Error, Fault, FieldProblem, Listing};
use crate::isa::{Lanewise, integer};
use crate::{Element, HostTensor, InstructionMix};

/// What an assembly vertex did.
#[derive(Clone, Debug)]
pub struct Run {
    /// Tile cycles for the vertex alone, without its launch.
    pub cycles: u64,
    /// The slots that each worker took.
    pub worker_slots: Vec<u64>,
    /// The instructions of all workers.
    pub mix: InstructionMix,
    /// Whether data reached a main register, and so could have changed the cycles.
    pub is_data_dependent: bool,
    /// The source, with each line's runs and slots.
    pub listing: Listing,
    /// Each `Output` and `InOut`.
    pub outputs: BTreeMap<String, HostTensor>,
}

impl Run {
    /// The values of an `Output` or `InOut`.
    ///
    /// # Panics
    /// If there is no such field of type `T`.
    #[track_caller]
    pub fn output<T: Element>(&self, field: &str) -> &[T] {
        let values = self.outputs.get(field).and_then(HostTensor::values);
        values.unwrap_or_else(|| panic!("the vertex has no {} output named `{field}`", T::DTYPE))
    }
}

type Outputs = BTreeMap<String, HostTensor>;

impl Assembly {
    /// Runs the vertex on one tile, with every check.
    pub fn run(&self, arguments: &Arguments) -> Result<Run, Error> {
        self.run_traced(arguments, None)
    }

    /// [`run`](Self::run), reporting everything that one worker issues.
    pub fn run_traced(&self, arguments: &Arguments, trace: Option<Trace>) -> Result<Run, Error> {
        let (description, program) = (&self.built.description, &self.built.program);
        let values = self
            .values
            .iter()
            .chain(&arguments.values)
            .map(|(name, number)| (name.clone(), *number))
            .collect();
        let image = Image::new(description, program, &Arguments { values, ..arguments.clone() })?;
        let launch = Launch {
            program,
            memory: &image.memory,
            state: image.state,
            stacks: &image.stacks,
            float_control: description.fp_ctl,
            max_slots: description.max_slots,
            describe: &|address| image.describe(address),
        };
        let (finished, mut stale) = launch.run(&[], LeftOvers::Zeros, trace);
        let outputs =
            |finished: Result<&Finished, &Error>| self.outputs(&image, finished.map_err(Error::clone)?);
        let result = outputs(finished.as_ref());

        // A store that keeps its neighbour's bytes only by luck is better reported as the stray store that it is.
        stale.retain(|stale| result.is_ok() || stale.is_register());
        // Real kernels read what was never set and then ignore it, so only a result that changes with it is wrong.
        let changes = |varied: &[Stale], bits| outputs(launch.run(varied, bits, None).0.as_ref()) != result;
        if let Some(bits) =
            LeftOvers::ALL.into_iter().find(|&bits| !stale.is_empty() && changes(&stale, bits))
        {
            let harmless =
                Vec::from_iter(1..stale.len()).partition_point(|&count| !changes(&stale[..count], bits));
            return Err(launch.blame(stale[harmless]));
        }
        let (outputs, Finished { worker_slots, all, critical, loads_data, .. }) = (result?, finished?);
        let (mut mix, mut moves_floats) = (InstructionMix::default(), false);
        for (step, &runs) in program.steps.iter().zip(&all.runs).filter(|(_, runs)| **runs > 0) {
            for one in step.instructions().filter(|one| !one.is_idle) {
                mix += InstructionMix::one(one.row, one.pipe) * runs;
                moves_floats |= *one.row == integer::Atom::ROWS[0];
            }
        }
        Ok(Run {
            cycles: worker_slots.iter().max().unwrap_or(&0) * WORKERS as u64,
            worker_slots,
            mix,
            is_data_dependent: loads_data || moves_floats,
            listing: Listing { built: self.built.clone(), all, critical },
            outputs,
        })
    }

    fn outputs(&self, image: &Image, finished: &Finished) -> Result<Outputs, Error> {
        let mut outputs = Outputs::new();
        for ((_, array), (extent, regions)) in
            self.built.description.arrays().zip(&image.fields).filter(|((role, _), _)| role.writes())
        {
            let (dtype, mut elements) = (array.dtype, Vec::new());
            for region in regions {
                let unwritten = |byte| {
                    let element = elements.len() / dtype.dtype().bytes() + byte / dtype.bytes();
                    finished.fault(
                        &self.built.program,
                        Fault::LeftUnwritten { output: array.name.clone(), element },
                    )
                };
                dtype.unpack(finished.memory.get(region).map_err(unwritten)?, &mut elements);
            }
            let tensor =
                HostTensor::build(dtype.dtype(), &extent.shape, |bytes| bytes.copy_from_slice(&elements));
            outputs.insert(array.name.clone(), tensor.map_err(|_| FieldProblem::NoRoom.of(&array.name))?);
        }
        Ok(outputs)
    }
}
