//! Takes a cut's nodes in order, keeping the type of each tensor and the values of those that the host needs.

use std::collections::{BTreeMap, HashMap, HashSet};

use popops::workload::{Input, Loader, Number, RunError, Step, TensorType, Workload};

use super::cut::{Cut, Need};
use super::node::Node;
use super::operators::{Lowered, Operator};
use super::{NodeProblem, OnnxError};
use crate::files::onnx::proto;

/// The most elements of a tensor that is worked out on the host.
pub const HOST_ELEMENTS: usize = 1 << 20;

/// What is known of a tensor before anything runs.
#[derive(Clone, Debug)]
pub struct Known {
    pub kind: TensorType,
    /// Its elements, if the cut needs them on the host.
    pub values: Option<Vec<Number>>,
}

impl Known {
    fn as_input(&self, name: &str) -> Input {
        let (dtype, shape) = (Some(self.kind.dtype), Some(self.kind.shape.clone()));
        Input { name: name.to_owned(), values: self.values.clone(), dtype, shape, ..Input::default() }
    }
}

pub struct Lowering<'m> {
    cut: &'m Cut,
    loader: &'m dyn Loader,
    known: HashMap<String, Known>,
    /// Every name in the graph, and those that lowering has added.
    names: HashSet<String>,
    inputs: Vec<Input>,
    steps: Vec<Step>,
}

impl<'m> Lowering<'m> {
    pub fn new(graph: &proto::Graph, cut: &'m Cut, loader: &'m dyn Loader) -> Self {
        let names = graph.node.iter().flat_map(|node| &node.output).chain(&cut.inputs).cloned().collect();
        Self { cut, loader, known: HashMap::new(), names, inputs: Vec::new(), steps: Vec::new() }
    }

    pub fn add_input(&mut self, input: Input, kind: TensorType) -> Result<(), OnnxError> {
        let (need, mut values) = (self.cut.needs[&input.name], None);
        if need.on_host {
            if !fits_host(&kind.shape) {
                return Err(OnnxError::TooManyValues(input.name));
            }
            values = Some(Number::all(&input.load(self.loader)?.0).collect());
        }
        self.known.insert(input.name.clone(), Known { kind, values });
        self.inputs.extend(need.on_chip.then_some(input));
        Ok(())
    }

    pub fn add_node(&mut self, proto: &proto::Node, operator: &Operator) -> Result<(), NodeProblem> {
        if proto.output.len() > operator.results {
            return Err(NodeProblem::Outputs(proto.output.len()));
        }
        let made = proto.output.iter().filter(|&name| !self.known.contains_key(name));
        let mut need = Need::default();
        made.filter_map(|name| self.cut.needs.get(name)).for_each(|&more| need |= more);
        let mut node = Node::new(proto, operator, &self.known, &mut self.names)?;
        match (operator.lower)(&mut node)? {
            Lowered::Steps(steps) => steps.into_iter().try_for_each(|step| self.add_step(step, need)),
            Lowered::Values(known) => {
                let name = node.output(0);
                self.inputs.extend(need.on_chip.then(|| known.as_input(&name)));
                self.known.insert(name, known);
                Ok(())
            }
        }
    }

    fn add_step(&mut self, step: Step, need: Need) -> Result<(), NodeProblem> {
        let types = Vec::from_iter(step.reads().into_iter().map(|name| self.known[name].kind.clone()));
        for (name, kind) in step.writes().into_iter().zip(step.results(&types, self.loader)?) {
            if need.on_host && !fits_host(&kind.shape) {
                return Err(NodeProblem::TooManyValues);
            }
            let values = need.on_host.then(|| self.evaluate(&step, name)).transpose()?;
            self.known.insert(name.clone(), Known { kind, values });
        }
        self.steps.extend(need.on_chip.then_some(step));
        Ok(())
    }

    /// Runs a step by itself on one tile, so that it means on the host just what it means on the chip.
    fn evaluate(&self, step: &Step, result: &str) -> Result<Vec<Number>, RunError> {
        let reads = HashSet::<_>::from_iter(step.reads());
        let workload = Workload {
            tiles: Some(1),
            allow_oversize: Some(true),
            inputs: reads.into_iter().map(|name| self.known[name].as_input(name)).collect(),
            steps: vec![step.clone()],
            outputs: vec![result.to_owned()],
            ..Workload::default()
        };
        let outcome = workload.build(&BTreeMap::new(), false)?.compile(1)?.run(&mut |_, _| {})?;
        Ok(Number::all(&outcome.outputs[result]).collect())
    }

    /// The inputs that go to the chip, and the steps that run there.
    pub fn finish(self) -> (Vec<Input>, Vec<Step>) {
        (self.inputs, self.steps)
    }
}

pub fn fits_host(shape: &[usize]) -> bool {
    sim::element_count(shape).is_ok_and(|count| count <= HOST_ELEMENTS)
}
