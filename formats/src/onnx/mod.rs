//! ONNX models, lowered to workloads.
//!
//! A model is first cut down to the nodes that its outputs need. Once its inputs have shapes, those nodes become
//! steps, and whatever gives a shape, an axis or an index is worked out on the host.

mod cut;
mod declarations;
mod error;
mod folding;
mod lowering;
mod node;
mod operators;
mod views;

use std::collections::HashSet;
use std::sync::Arc;

use popops::workload::{Input, Loader, Source, Workload};

use cut::Cut;
use declarations::Declarations;
pub use error::{NodeProblem, OnnxError};
use lowering::Lowering;

use crate::files::TensorFile;
use crate::files::onnx::ModelFile;

/// The part of a model that gives some outputs from some inputs.
pub(crate) struct Model {
    pub file: Arc<TensorFile>,
    model: Arc<ModelFile>,
    cut: Cut,
    declarations: Declarations,
}

impl Model {
    /// Cuts the model in `file` at the `given` tensors and at `outputs`, or at its own if there are none.
    pub fn cut(file: Arc<TensorFile>, given: &[String], outputs: &[String]) -> Result<Self, OnnxError> {
        let model = file.model.clone().expect("the file is a model");
        let own = Vec::from_iter(model.graph.output.iter().map(|output| output.name.clone()));
        let mut seen = HashSet::new();
        let outputs =
            if outputs.is_empty() { &own } else { outputs }.iter().filter(|&name| seen.insert(name));
        let cut = Cut::new(&model.graph, &file, given, outputs.cloned().collect())?;
        let uses_graphcore =
            cut.nodes.iter().any(|&(at, _)| model.graph.node[at].domain == operators::GRAPHCORE);
        let graphcore = model.opsets.iter().find(|opset| opset.domain == operators::GRAPHCORE);
        if let Some(opset) = graphcore.filter(|opset| uses_graphcore && opset.version != 1) {
            return Err(OnnxError::GraphcoreVersion(opset.version));
        }
        let declarations = Declarations::of(&model.graph, &cut.inputs);
        Ok(Self { file, model, cut, declarations })
    }

    /// Its inputs and outputs, with no steps. A constant is an input whose source is the model's own file.
    pub fn open_workload(&self) -> Result<Workload, OnnxError> {
        let input = |name: &String| {
            let mut input = Input { name: name.clone(), ..Input::default() };
            if let Some(constant) = self.file.find(name) {
                (input.source, input.tensor) =
                    (Some(Source::File(self.file.path().into())), Some(name.clone()));
                input.dtype = constant.dtype.clone().ok();
                // The default of an input of the graph is one of the shapes that the input may have.
                input.shape = (!self.declarations.is_graph_input(name)).then(|| constant.shape.clone());
            }
            if self.cut.needs.contains_key(name) {
                input.dtype = self.declarations.dtype(name)?.or(input.dtype);
                input.shape = input.shape.or_else(|| self.declarations.fixed_shape(name));
            }
            input.exact = input.dtype.is_some();
            Ok::<_, OnnxError>(input)
        };
        let inputs = self.cut.inputs.iter().map(input).collect::<Result<_, _>>()?;
        Ok(Workload { inputs, outputs: self.cut.outputs.clone(), ..Workload::default() })
    }

    /// Gives steps to a variation of the [open workload](Self::open_workload), and leaves it only the inputs that
    /// go to the chip. Returns notes for the user.
    pub fn complete(&self, workload: &mut Workload, loader: &dyn Loader) -> Result<Vec<String>, OnnxError> {
        let (mut lowering, mut notes) = (Lowering::new(&self.model.graph, &self.cut, loader), Vec::new());
        let mut shapes = self.declarations.shape_check();
        for input in std::mem::take(&mut workload.inputs) {
            if !self.cut.needs.contains_key(&input.name) {
                notes.push(format!("`{}` is not read, because no output needs it", input.name));
                continue;
            }
            let found = input.describe(loader)?;
            shapes.check(&input.name, &found.shape)?;
            if let Some(declared) =
                self.declarations.dtype(&input.name)?.filter(|&dtype| dtype != found.dtype)
            {
                notes.push(format!("`{}` is declared {declared}, and runs as {}", input.name, found.dtype));
            }
            lowering.add_input(input, found)?;
        }
        for &(at, operator) in &self.cut.nodes {
            let node = &self.model.graph.node[at];
            lowering.add_node(node, operator).map_err(|problem| OnnxError::at(node, problem))?;
        }
        (workload.inputs, workload.steps) = lowering.finish();
        workload.validate()?;
        Ok(notes)
    }
}
