//! Works back from a model's outputs to the nodes and the inputs that they need.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::OnnxError;
use super::operators::{self, Operands, Operator, Runs};
use crate::files::TensorFile;
use crate::files::onnx::proto::{Graph, Node};

/// Tensors that a message offers.
const OFFERED: usize = 8;

/// What is needed of a tensor, beyond its type and shape.
#[derive(Clone, Copy, Debug, Default)]
pub struct Need {
    pub on_chip: bool,
    /// Its values are a shape, axes or indices, which must be known before anything runs.
    pub on_host: bool,
}

impl std::ops::BitOrAssign for Need {
    fn bitor_assign(&mut self, other: Self) {
        self.on_chip |= other.on_chip;
        self.on_host |= other.on_host;
    }
}

pub struct Cut {
    /// The tensors that no node has to make. Those that go to the chip come first, and those that were given for
    /// nothing come last.
    pub inputs: Vec<String>,
    /// Each node's place in the graph, in order.
    pub nodes: Vec<(usize, &'static Operator)>,
    pub outputs: Vec<String>,
    pub needs: HashMap<String, Need>,
}

/// A graph, and the tensors at which tracing stops.
struct Tracer<'g> {
    graph: &'g Graph,
    supplied: HashSet<&'g str>,
}

#[derive(Default)]
struct Trace {
    nodes: Vec<(usize, &'static Operator)>,
    needs: HashMap<String, Need>,
    /// The needed results of nodes that cannot be lowered, and what those nodes lack.
    blocked: Vec<(String, String)>,
}

impl Cut {
    pub fn new(
        graph: &Graph,
        file: &TensorFile,
        given: &[String],
        outputs: Vec<String>,
    ) -> Result<Self, OnnxError> {
        let constants = file.tensors().iter().map(|tensor| &tensor.name);
        let own = Vec::from_iter(graph.input.iter().map(|input| &input.name).chain(constants));
        let mut names = HashSet::<_>::from_iter(own.iter().copied());
        for node in graph.node.iter().filter(|node| node.standard_operator() != Some("Constant")) {
            if let Some(twice) = results(node).find(|&name| !names.insert(name)) {
                return Err(OnnxError::MadeTwice(twice.clone()));
            }
        }
        names.extend(graph.node.iter().flat_map(results));
        if let Some(name) = given.iter().chain(&outputs).find(|name| !names.contains(name)) {
            return Err(no_such_tensor(graph, file, name));
        }

        let mut supplied = HashSet::new();
        let listed = graph.input.iter().map(|input| &input.name).filter(|name| file.find(name).is_none());
        let mut inputs =
            Vec::from_iter(listed.chain(given).chain(own).filter(|name| supplied.insert(name.as_str())));
        let tracer = Tracer { graph, supplied };
        let Trace { mut nodes, needs, blocked } = tracer.trace(&outputs);
        if !blocked.is_empty() {
            return Err(tracer.unsupported(blocked, &outputs));
        }
        nodes.reverse();
        tracer.check_order(&nodes, &outputs)?;
        inputs.retain(|&name| needs.contains_key(name) || given.contains(name));
        inputs.sort_by_key(|&name| needs.get(name).map_or(2, |need| u8::from(!need.on_chip)));
        Ok(Self { inputs: inputs.into_iter().cloned().collect(), nodes, outputs, needs })
    }
}

impl Tracer<'_> {
    fn trace(&self, outputs: &[String]) -> Trace {
        let wanted = |name: &String| (name.clone(), Need { on_chip: true, on_host: false });
        let mut trace = Trace { needs: outputs.iter().map(wanted).collect(), ..Trace::default() };
        for (at, node) in self.graph.node.iter().enumerate().rev() {
            let needed = Vec::from_iter(self.made_by(node).filter(|&name| trace.needs.contains_key(name)));
            if needed.is_empty() {
                continue;
            }
            let mut need = Need::default();
            needed.iter().for_each(|&name| need |= trace.needs[name]);
            let operator = match operators::find(node) {
                Some(Operator { runs: Runs::OnChip, .. }) if need.on_host => {
                    Err(" as a source of shapes or indices")
                }
                Some(Operator { runs: Runs::ForShapes, .. }) if need.on_chip => {
                    Err(" of anything but shapes")
                }
                operator => operator.ok_or(""),
            };
            match operator {
                Ok(operator) => {
                    trace.nodes.push((at, operator));
                    for (index, name) in node.input.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
                        *trace.needs.entry(name.clone()).or_default() |= match (operator.operands, index) {
                            (Operands::Data, _)
                            | (Operands::DataThenValues, 0)
                            | (Operands::DataThenType, 0) => need,
                            (Operands::Type | Operands::DataThenType, _) => Need::default(),
                            (Operands::Values | Operands::DataThenValues, _) => {
                                Need { on_chip: false, on_host: true }
                            }
                        };
                    }
                }
                Err(use_of_it) => {
                    let lacking = format!("{}{use_of_it}", operators::full_name(node));
                    trace
                        .blocked
                        .extend(needed.into_iter().rev().map(|name| (name.clone(), lacking.clone())));
                }
            }
        }
        trace
    }

    /// The results of `node` that nothing else supplies.
    fn made_by<'n>(&self, node: &'n Node) -> impl Iterator<Item = &'n String> {
        results(node).filter(|name| !self.supplied.contains(name.as_str()))
    }

    fn check_order(&self, nodes: &[(usize, &Operator)], outputs: &[String]) -> Result<(), OnnxError> {
        let mut made = self.supplied.clone();
        let check = |made: &HashSet<&str>, names: &[String]| {
            let early = names.iter().find(|name| !name.is_empty() && !made.contains(name.as_str()));
            early.map_or(Ok(()), |name| Err(OnnxError::NeverMade(name.clone())))
        };
        for node in nodes.iter().map(|&(at, _)| &self.graph.node[at]) {
            check(&made, &node.input)?;
            made.extend(results(node).map(String::as_str));
        }
        check(&made, outputs)
    }

    /// Names every unknown operator on the way to the `blocked` tensors, and the ways round them.
    fn unsupported(&self, blocked: Vec<(String, String)>, wanted: &[String]) -> OnnxError {
        let (inputs, mut lacking): (Vec<_>, BTreeSet<_>) = blocked.into_iter().rev().unzip();
        let mut behind = HashSet::<_>::from_iter(&inputs);
        for node in self.graph.node.iter().rev() {
            if self.made_by(node).any(|name| behind.contains(name)) {
                behind.extend(&node.input);
                lacking.extend(operators::find(node).is_none().then(|| operators::full_name(node)));
            }
        }
        let is_reduction =
            |node: &&Node| operators::find(node).is_some_and(|found| found.runs == Runs::OnChip);
        let reductions = self.graph.node.iter().filter(is_reduction).flat_map(results);
        // Each trace passes over the whole graph, so only a few are tried.
        let tried = BTreeSet::from_iter(wanted.iter().take(OFFERED).chain(reductions.take(OFFERED)));
        let runs = |name: &&String| self.trace(std::slice::from_ref(name)).blocked.is_empty();
        let outputs = tried.into_iter().filter(runs).cloned().collect();
        // Nothing follows a cut at a tensor that is itself wanted.
        let inputs = inputs.iter().filter(|name| !wanted.contains(name)).cloned().collect();
        OnnxError::Unsupported { operators: lacking.into_iter().collect(), inputs, outputs }
    }
}

/// An empty name stands for an optional output that is left out.
fn results(node: &Node) -> impl Iterator<Item = &String> {
    node.output.iter().filter(|name| !name.is_empty())
}

fn no_such_tensor(graph: &Graph, file: &TensorFile, name: &str) -> OnnxError {
    let inputs = graph.input.iter().map(|input| &input.name).filter(|name| file.find(name).is_none());
    let outputs = graph.output.iter().map(|output| &output.name);
    let (inputs, outputs) = (Vec::from_iter(inputs.take(OFFERED)), Vec::from_iter(outputs.take(OFFERED)));
    let advice = match graph.node.iter().find(|node| node.name == name) {
        Some(node) => format!("that is a node, whose results are {:?}", node.output),
        None => format!("its inputs are {inputs:?}, and its outputs are {outputs:?}"),
    };
    OnnxError::NoSuchTensor { name: name.to_owned(), advice }
}
