//! What a model says of the tensors that it is given: their types, and shapes that may be symbolic.

use std::collections::{HashMap, HashSet};

use popops::StoredType;

use super::OnnxError;
use crate::files::onnx::proto::{Dimension, Graph, TensorType};
use crate::files::onnx::stored_type;

pub struct Declarations {
    types: HashMap<String, TensorType>,
    graph_inputs: HashSet<String>,
}

impl Declarations {
    pub fn of(graph: &Graph, names: &[String]) -> Self {
        let names = HashSet::<_>::from_iter(names);
        // The last to name a tensor wins.
        let all = graph.value_info.iter().chain(&graph.output).chain(&graph.input);
        let types = all.filter(|info| names.contains(&info.name)).map(|info| {
            (info.name.clone(), info.kind.clone().and_then(|kind| kind.tensor_type).unwrap_or_default())
        });
        Self {
            types: types.collect(),
            graph_inputs: graph.input.iter().map(|input| input.name.clone()).collect(),
        }
    }

    pub fn is_graph_input(&self, name: &str) -> bool {
        self.graph_inputs.contains(name)
    }

    pub fn dtype(&self, name: &str) -> Result<Option<StoredType>, OnnxError> {
        let code = self.types.get(name).map(|declared| declared.elem_type).filter(|&code| code != 0);
        let dtype = code.map(|code| stored_type(code.into())).transpose();
        Ok(dtype.map_err(|problem| problem.at(format!("input `{name}`")))?)
    }

    pub fn fixed_shape(&self, name: &str) -> Option<Vec<usize>> {
        self.axes(name)?.iter().map(fixed_length).collect()
    }

    pub fn shape_check(&self) -> ShapeCheck<'_> {
        ShapeCheck { declarations: self, symbols: HashMap::new() }
    }

    fn axes(&self, name: &str) -> Option<&[Dimension]> {
        Some(&self.types.get(name)?.shape.as_ref()?.dim)
    }
}

/// Holds inputs to their declared shapes. A symbolic axis has the same length wherever it appears.
pub struct ShapeCheck<'d> {
    declarations: &'d Declarations,
    symbols: HashMap<&'d str, usize>,
}

impl ShapeCheck<'_> {
    pub fn check(&mut self, name: &str, found: &[usize]) -> Result<(), OnnxError> {
        let Some(axes) = self.declarations.axes(name) else { return Ok(()) };
        let fits = axes.len() == found.len()
            && axes.iter().zip(found).all(|(axis, &len)| match (fixed_length(axis), symbol(axis)) {
                (Some(fixed), _) => fixed == len,
                (None, Some(symbol)) => *self.symbols.entry(symbol).or_insert(len) == len,
                (None, None) => true,
            });
        if fits {
            return Ok(());
        }
        let show = |axis: &Dimension| match (fixed_length(axis), self.symbols.get(axis.dim_param.as_str())) {
            (Some(len), _) => len.to_string(),
            (None, Some(len)) => format!("{}={len}", axis.dim_param),
            (None, None) => "any".to_owned(),
        };
        let declared = axes.iter().map(show).collect::<Vec<_>>().join(", ");
        Err(OnnxError::Shape { name: name.to_owned(), found: found.to_vec(), declared })
    }
}

/// Some exporters write -1 for a length that varies.
fn fixed_length(axis: &Dimension) -> Option<usize> {
    axis.dim_value?.try_into().ok()
}

/// Others write `?`, `*` or `None`, which name nothing.
fn symbol(axis: &Dimension) -> Option<&str> {
    Some(axis.dim_param.as_str()).filter(|name| name.contains(char::is_alphabetic) && *name != "None")
}
