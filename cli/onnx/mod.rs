//! ONNX models, lowered to workloads.

mod declarations;
mod node;
mod proto;
mod tensor;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use popops::workload::{Input, Workload, WorkloadError};
use prost::Message;

pub use declarations::Declarations;
use declarations::fixed_length;
pub use tensor::{open_initializers, open_tensor};

use crate::files::{FileError, Problem, StoredTensor, map_file};

/// Why a model cannot run.
#[derive(Debug, thiserror::Error)]
pub enum OnnxError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the model is malformed: {0}")]
    Workload(#[from] WorkloadError),
    #[error("the model uses operators that ipusim lacks: {}; its initializers can still be read, with --tensor", .0.join(", "))]
    Unsupported(Vec<String>),
    #[error("the model imports version {0} of ai.graphcore, and only version 1 is supported")]
    GraphcoreVersion(i64),
    #[error("{operator} node `{name}`: {problem}")]
    Node { operator: String, name: String, problem: node::NodeProblem },
    #[error("input `{name}` has shape {found:?}, but the model declares [{declared}]")]
    Shape { name: String, found: Vec<usize>, declared: String },
}

/// A model as a workload. Every input is open: those in `constants` take that value unless the user binds them.
#[derive(Debug)]
pub struct Model {
    pub workload: Workload,
    pub constants: BTreeMap<String, StoredTensor>,
    pub declarations: Declarations,
}

impl Model {
    pub fn read(path: &Path) -> Result<Self, OnnxError> {
        let (graph, opsets) = decode(path).map_err(|problem| problem.at(path.display()))?;
        Self::lower(&graph, &opsets, path)
    }

    fn lower(graph: &proto::Graph, opsets: &[proto::Opset], path: &Path) -> Result<Self, OnnxError> {
        let unsupported: BTreeSet<_> = graph.node.iter().filter_map(node::unsupported).collect();
        if !unsupported.is_empty() {
            return Err(OnnxError::Unsupported(unsupported.into_iter().collect()));
        }
        if let Some(opset) = opsets.iter().find(|opset| opset.domain == node::GRAPHCORE && opset.version != 1)
        {
            return Err(OnnxError::GraphcoreVersion(opset.version));
        }
        let in_file = |problem: Problem| problem.at(path.display());
        let mut lowering = node::Lowering::new(path);
        for initializer in &graph.initializer {
            lowering.add_constant(tensor::describe(initializer, path).map_err(in_file)?).map_err(in_file)?;
        }
        for node in &graph.node {
            lowering.lower(node).map_err(|problem| {
                let name = node::label(node).unwrap_or_default();
                OnnxError::Node { operator: node.op_type.clone(), name, problem }
            })?;
        }
        let node::Lowering { steps, constants, notes, .. } = lowering;
        let outputs: Vec<_> = graph.output.iter().map(|output| output.name.clone()).collect();
        let used: HashSet<_> = steps.iter().flat_map(|step| step.reads()).chain(&outputs).collect();

        let (mut inputs, mut declarations) = (Vec::new(), Declarations { notes, ..Declarations::default() });
        for input in graph.input.iter().filter(|input| !constants.contains_key(&input.name)) {
            let kind = input.kind.clone().and_then(|kind| kind.tensor_type).unwrap_or_default();
            let stored =
                (kind.elem_type != 0).then(|| tensor::stored_type(kind.elem_type.into())).transpose();
            let stored = stored.map_err(|name| Problem::Type(name).at(format!("input `{}`", input.name)))?;
            let shape = kind.shape.as_ref().and_then(|shape| shape.dim.iter().map(fixed_length).collect());
            let dtype = stored.map(|stored| stored.on_chip());
            inputs.push(Input { name: input.name.clone(), dtype, shape, ..Input::default() });
            declarations.types.extend(stored.map(|stored| (input.name.clone(), stored)));
            declarations.shapes.extend(kind.shape.map(|shape| (input.name.clone(), shape.dim)));
        }
        // Shapes and axes are now part of their steps, and take no room on the chip.
        for (name, constant) in constants.iter().filter(|(name, _)| used.contains(name)) {
            let (dtype, shape) = (Some(constant.dtype(None)?), Some(constant.shape.clone()));
            inputs.push(Input { name: name.clone(), dtype, shape, ..Input::default() });
        }
        let workload = Workload { inputs, steps, outputs, ..Workload::default() };
        workload.validate()?;
        Ok(Self { workload, constants, declarations })
    }
}

fn decode(path: &Path) -> Result<(proto::Graph, Vec<proto::Opset>), Problem> {
    let model =
        proto::Model::decode(map_file(path)?).map_err(|cause| Problem::corrupt("ONNX model", cause))?;
    Ok((model.graph.ok_or_else(|| Problem::corrupt("ONNX model", "it has no graph"))?, model.opset_import))
}
