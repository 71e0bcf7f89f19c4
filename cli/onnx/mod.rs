//! ONNX models, lowered to workloads.

mod declarations;
mod error;
mod node;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use popops::workload::{Input, Workload};

pub use declarations::Declarations;
use declarations::fixed_length;
use error::OnnxError;

use crate::files::onnx::{describe, open_model, proto, stored_type};
use crate::files::{Problem, StoredTensor};

/// A model as a workload. Every input is open: those in `constants` take that value unless the user binds them.
#[derive(Debug)]
pub struct Model {
    pub workload: Workload,
    pub constants: BTreeMap<String, StoredTensor>,
    pub declarations: Declarations,
}

impl Model {
    pub fn read(path: &Path) -> Result<Self, OnnxError> {
        let (graph, opsets) = open_model(path).map_err(|problem| problem.at(path.display()))?;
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
            lowering.add_constant(describe(initializer, path).map_err(in_file)?).map_err(in_file)?;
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
            let stored = (kind.elem_type != 0).then(|| stored_type(kind.elem_type.into())).transpose();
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
