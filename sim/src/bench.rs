//! A test bench for one vertex on one tile.

use std::collections::BTreeMap;

use crate::vertex::field::{Field, Length, Role};
use crate::{
    Element, Engine, Error, Graph, HostTensor, InstructionMix, Listing, Program, Result, RunOptions,
    StepKind, Target, Tensor, Vertex,
};

/// What lies round each field. As a float of either size it is a NaN.
const GUARD: u8 = 0xff;

#[derive(Clone)]
enum Setting {
    /// Values, and the length of each region that they are cut into.
    Values(HostTensor, Vec<usize>),
    Length(usize),
    Parameter(u32),
}

/// Runs one vertex on one tile, with every check on.
///
/// An output whose length the vertex declares needs no setting.
#[derive(Clone)]
pub struct Bench<V> {
    vertex: V,
    target: Target,
    settings: Vec<(&'static str, Setting)>,
    offsets: BTreeMap<&'static str, usize>,
}

/// What a vertex did on the [`Bench`].
#[derive(Clone, Debug)]
pub struct BenchRun {
    /// Tile cycles for the vertex alone, without its launch.
    pub cycles: u64,
    /// The slots that each worker issued, not counting waits.
    pub worker_slots: Vec<u64>,
    /// The instructions of all workers.
    pub mix: InstructionMix,
    /// Its fields and loops, for printing.
    pub listing: Listing,
    /// Every field that it can write, by name.
    pub outputs: BTreeMap<&'static str, HostTensor>,
}

impl BenchRun {
    /// The values of an output or in-out field.
    ///
    /// # Panics
    /// If there is no such field of type `T`.
    #[track_caller]
    pub fn output<T: Element>(&self, field: &str) -> &[T] {
        let values = self.outputs.get(field).and_then(HostTensor::values);
        values.unwrap_or_else(|| panic!("the vertex has no {} output named `{field}`", T::DTYPE))
    }
}

impl<V: Vertex + Clone + 'static> Bench<V> {
    /// A bench for `vertex` on a Mk2 tile.
    pub fn new(vertex: V) -> Self {
        Self { vertex, target: Target::mk2(), settings: Vec::new(), offsets: BTreeMap::new() }
    }

    /// Uses a tile of another machine.
    pub fn target(self, target: &Target) -> Self {
        Self { target: target.clone(), ..self }
    }

    /// Sets an input, in-out or regions field.
    pub fn input<T: Element>(self, field: &'static str, values: &[T]) -> Self {
        self.tensor(field, HostTensor::vector(values))
    }

    /// [`input`](Self::input), for values of any type.
    pub fn tensor(self, field: &'static str, values: HostTensor) -> Self {
        let whole = [values.len()];
        self.regions(field, values, &whole)
    }

    /// Sets a regions field: `values`, cut into regions of the given lengths, each aligned as the first is.
    ///
    /// # Panics
    /// If the lengths do not add up to the number of values.
    pub fn regions(self, field: &'static str, values: HostTensor, lens: &[usize]) -> Self {
        assert_eq!(
            lens.iter().sum::<usize>(),
            values.len(),
            "the regions of `{field}` must hold all its values"
        );
        self.set(field, Setting::Values(values, lens.to_vec()))
    }

    /// Sets the length of an output.
    pub fn output(self, field: &'static str, len: usize) -> Self {
        self.set(field, Setting::Length(len))
    }

    /// Sets a parameter.
    pub fn parameter(self, field: &'static str, value: u32) -> Self {
        self.set(field, Setting::Parameter(value))
    }

    /// Sets a float parameter, which is rounded to its type.
    pub fn float_parameter(self, field: &'static str, value: f32) -> Self {
        self.parameter(field, value.to_bits())
    }

    /// Starts a field `elements` past a vector boundary.
    pub fn offset(mut self, field: &'static str, elements: usize) -> Self {
        self.offsets.insert(field, elements);
        self
    }

    fn set(mut self, field: &'static str, setting: Setting) -> Self {
        self.settings.retain(|(known, _)| *known != field);
        self.settings.push((field, setting));
        self
    }

    /// For each length, runs the bench that `build` makes at every legal misalignment of each field,
    /// and of all fields together, and hands each run to `check`.
    pub fn sweep(
        lengths: impl IntoIterator<Item = usize>,
        mut build: impl FnMut(usize) -> Self,
        mut check: impl FnMut(usize, &BenchRun),
    ) -> Result<()> {
        for len in lengths {
            let bench = build(len);
            let mut movable = bench.vertex.fields();
            movable.retain(|field| !field.aligned && field.role != Role::Parameter);
            let lanes = |field: &Field| bench.target.lanes(field.dtype);
            let run = |bench: &Self| {
                let offsets = || bench.offsets.iter().map(|(&field, &offset)| (field, offset)).collect();
                bench.run().map_err(|error| Error::Sweep { len, offsets: offsets(), error: error.into() })
            };
            check(len, &run(&bench)?);
            for offset in 1..movable.iter().map(lanes).max().unwrap_or(0) {
                let alone = movable.iter().filter(|field| offset < lanes(field)).map(std::slice::from_ref);
                for moved in alone.chain((movable.len() > 1).then_some(movable.as_slice())) {
                    let shift = |bench: Self, field: &Field| bench.offset(field.name, offset % lanes(field));
                    check(len, &run(&moved.iter().fold(bench.clone(), shift))?);
                }
            }
        }
        Ok(())
    }

    /// The settings, with the lengths of outputs that follow from the vertex's declaration.
    fn completed(&self, declared: &[Field]) -> Vec<(&'static str, Setting)> {
        let mut settings = self.settings.clone();
        for field in declared.iter().filter(|field| field.role == Role::Output) {
            let len_of = |name| match settings.iter().find(|(known, _)| *known == name) {
                Some((_, Setting::Values(values, _))) => Some(values.len()),
                Some(&(_, Setting::Length(len))) => Some(len),
                _ => None,
            };
            match (len_of(field.name), field.length) {
                (None, Length::Exactly(len)) => settings.push((field.name, Setting::Length(len))),
                (None, Length::Like(other, extra)) => {
                    let len = len_of(other);
                    settings.extend(len.map(|len| (field.name, Setting::Length(len + extra))));
                }
                _ => {}
            }
        }
        settings
    }

    /// Runs the vertex.
    pub fn run(&self) -> Result<BenchRun> {
        let declared = self.vertex.fields();
        let mut graph = Graph::new(&Target { tiles: 1, chips: 1, ..self.target.clone() })?;
        let set = graph.add_compute_set("bench");
        let (mut inputs, mut loads, mut fetches) = (Vec::new(), Vec::new(), vec![Program::Execute(set)]);
        let (mut connections, mut parameters, mut guarded) = (Vec::new(), Vec::new(), Vec::new());
        for (name, setting) in self.completed(&declared) {
            let field = declared.iter().find(|field| field.name == name);
            let (dtype, values, lens) = match &setting {
                Setting::Values(values, lens) => (values.dtype(), values.bytes(), lens.as_slice()),
                Setting::Length(len) => {
                    (field.map_or(crate::DType::U32, |field| field.dtype), &[][..], std::slice::from_ref(len))
                }
                Setting::Parameter(value) => {
                    parameters.push((name, *value));
                    continue;
                }
            };
            // Each region has at least a vector of guard bytes on either side.
            let (lanes, size) = (self.target.lanes(dtype), dtype.bytes());
            let (offset, mut end) = (self.offsets.get(name).map_or(0, |offset| offset % lanes), 0);
            let place = |len: &usize| {
                let start = usize::next_multiple_of(end, lanes) + lanes + offset;
                end = start + len;
                start..end
            };
            let regions: Vec<_> = lens.iter().map(place).collect();
            let memory = HostTensor::build(dtype, &[end + lanes], |bytes| {
                bytes.fill(GUARD);
                let places = regions.iter().flat_map(|region| region.start * size..region.end * size);
                places.zip(values).for_each(|(at, &byte)| bytes[at] = byte);
            })?;
            let variable = graph.add_variable(name, dtype, memory.shape())?;
            graph.set_tile_mapping(&variable, 0)?;
            let parts =
                std::iter::once(0..0).chain(regions.iter().cloned()).map(|region| variable.range(region));
            connections.push((name, Tensor::concat(&parts.collect::<std::result::Result<Vec<_>, _>>()?, 0)?));
            loads.push(Program::from_host(name, &variable));
            inputs.push((name, memory));
            if let (true, [region]) = (field.is_some_and(|field| field.role.writes()), regions.as_slice()) {
                fetches.push(Program::to_host(name, &variable));
                guarded.push((name, region.start * size..region.end * size));
            }
        }
        let vertex = graph.add_vertex(set, 0, self.vertex.clone());
        let vertex = connections.iter().fold(vertex, |vertex, (name, tensor)| vertex.connect(name, tensor));
        parameters.into_iter().fold(vertex, |vertex, (name, value)| vertex.parameter(name, value));

        loads.extend(fetches);
        let options = RunOptions { threads: 1, allow_oversize: true, ..RunOptions::default() };
        let mut listing = Listing::default();
        let run = Engine::with_options(&graph, &loads.into(), options)?.run_listed(
            &inputs,
            &mut |_, _| {},
            Some(&mut listing),
        )?;
        let mut outputs = BTreeMap::new();
        for (name, inside) in guarded {
            let (memory, bytes) = (&run.outputs[name], run.outputs[name].bytes());
            if bytes[..inside.start].iter().chain(&bytes[inside.end..]).any(|&byte| byte != GUARD) {
                return Err(Error::GuardOverwritten(name));
            }
            let shape = [inside.len() / memory.dtype().bytes()];
            outputs.insert(
                name,
                HostTensor::build(memory.dtype(), &shape, |out| out.copy_from_slice(&bytes[inside]))?,
            );
        }
        let compute =
            run.execution.steps.iter().find(|step| step.kind == StepKind::Compute).expect("the vertex ran");
        Ok(BenchRun {
            cycles: compute.vertices[0].cycles,
            worker_slots: listing.worker_slots.clone(),
            mix: listing.mix,
            listing,
            outputs,
        })
    }
}
