//! From one ONNX node to a workload's step.

use std::collections::BTreeMap;
use std::path::Path;

use popops::levels::Levels;
use popops::options::Bins;
use popops::workload::{ArgExtreme, Axis, Histogram, LevelSource, Median, Step};
use sim::DType;

use super::error::NodeProblem;
use crate::files::onnx::proto::{Attribute, Node, Tensor};
use crate::files::onnx::{describe, stored_type};
use crate::files::{Problem, StoredTensor, StoredType};

pub const GRAPHCORE: &str = "ai.graphcore";

/// An operator, and the attributes that some opset gives it.
type Operator = (&'static str, &'static [&'static str]);

const GRAPHCORE_OPERATORS: &[Operator] =
    &[("Histogram", &["levels", "absoluteOfInput"]), ("ReduceMedian", &["axes", "keepdims"])];
// `consumed_inputs` is a hint of opset 1. `saturate` and `round_mode` concern only 8-bit floats.
const STANDARD_OPERATORS: &[Operator] = &[
    ("Abs", &["consumed_inputs"]),
    ("ArgMax", &["axis", "keepdims", "select_last_index"]),
    ("ArgMin", &["axis", "keepdims", "select_last_index"]),
    ("Cast", &["to", "saturate", "round_mode"]),
    ("Constant", &["value", "value_float", "value_floats", "value_int", "value_ints"]),
    ("Flatten", &["axis"]),
    ("Identity", &[]),
    ("Reshape", &["shape", "allowzero", "consumed_inputs"]),
    ("Squeeze", &["axes"]),
    ("Transpose", &["perm"]),
    ("Unsqueeze", &["axes"]),
];

/// The node's operator, if it cannot be lowered.
pub fn unsupported(node: &Node) -> Option<String> {
    known_attributes(node).is_none().then(|| match node.domain.as_str() {
        "" | "ai.onnx" => node.op_type.clone(),
        domain => format!("{domain}.{}", node.op_type),
    })
}

fn known_attributes(node: &Node) -> Option<&'static [&'static str]> {
    let operators = match node.domain.as_str() {
        "" | "ai.onnx" => STANDARD_OPERATORS,
        GRAPHCORE => GRAPHCORE_OPERATORS,
        _ => return None,
    };
    operators.iter().find(|(operator, _)| *operator == node.op_type).map(|&(_, attributes)| attributes)
}

/// Leaves out PopART's placement attributes, such as `__ipu_number`, which change no result.
fn own_attributes(node: &Node) -> impl Iterator<Item = &Attribute> {
    node.attribute.iter().filter(|attribute| !attribute.name.starts_with("__"))
}

/// The node's name, or else that of its first output.
pub fn label(node: &Node) -> Option<String> {
    [&node.name].into_iter().chain(&node.output).find(|name| !name.is_empty()).cloned()
}

/// The steps and the constants of the nodes so far.
pub struct Lowering<'a> {
    path: &'a Path,
    pub steps: Vec<Step>,
    pub constants: BTreeMap<String, StoredTensor>,
    pub notes: Vec<String>,
}

impl<'a> Lowering<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, steps: Vec::new(), constants: BTreeMap::new(), notes: Vec::new() }
    }

    pub fn add_constant(&mut self, constant: StoredTensor) -> Result<(), Problem> {
        match self.constants.insert(constant.name.clone(), constant) {
            Some(old) => {
                Err(Problem::corrupt("ONNX model", format!("two constants are named `{}`", old.name)))
            }
            None => Ok(()),
        }
    }

    /// Lowers a supported node.
    pub fn lower(&mut self, node: &Node) -> Result<(), NodeProblem> {
        let known = known_attributes(node).unwrap_or_default();
        if let Some(stranger) = own_attributes(node).find(|found| !known.contains(&found.name.as_str())) {
            return Err(NodeProblem::UnknownAttribute { name: stranger.name.clone(), known });
        }
        let output = operand(&node.output, 0).ok_or(NodeProblem::Missing("output"))?;
        if node.op_type == "Constant" {
            return Ok(self.add_constant(StoredTensor { name: output, ..self.constant(node)? })?);
        }
        let input = operand(&node.input, 0).ok_or(NodeProblem::Missing("input"))?;
        let name = label(node);
        let flag = |name, default| int(node, name).map(|value| value.map_or(default, |value| value != 0));
        let step = match node.op_type.as_str() {
            operator @ ("ArgMax" | "ArgMin") => {
                let fields = ArgExtreme {
                    name,
                    input,
                    output,
                    axis: Axis::One(int(node, "axis")?.unwrap_or(0)),
                    keepdims: flag("keepdims", true)?,
                    last_index: flag("select_last_index", false)?,
                    wide_indices: true,
                    ..ArgExtreme::default()
                };
                if operator == "ArgMax" { Step::ArgMax(fields) } else { Step::ArgMin(fields) }
            }
            "Histogram" => {
                let levels = attribute(node, "levels", FLOATS)?.ok_or(NodeProblem::Missing("`levels`"))?;
                Step::Histogram(Histogram {
                    name,
                    input,
                    output: Some(output),
                    update: None,
                    levels: LevelSource::Given(Levels::sorted(Vec::from_iter(
                        levels.floats.iter().map(|&x| x.into()),
                    ))?),
                    absolute: flag("absoluteOfInput", false)?,
                    bins: Bins::Open,
                    counts: None,
                    plan: None,
                    arithmetic: None,
                })
            }
            "ReduceMedian" => Step::Median(Median {
                name,
                input,
                values: Some(output),
                indices: operand(&node.output, 1),
                axes: self.list(node, "axes")?,
                keepdims: flag("keepdims", true)?,
                ..Median::default()
            }),
            "Cast" => Step::Cast { to: self.cast_type(node, &output)?, name, input, output },
            "Abs" => Step::Abs { name, input, output },
            "Reshape" => {
                let shape = self.list(node, "shape")?.ok_or(NodeProblem::Missing("shape"))?;
                Step::Reshape { input, output, shape, copy_zeros: !flag("allowzero", false)? }
            }
            "Flatten" => Step::Flatten { input, output, axis: int(node, "axis")?.or(Some(1)) },
            "Transpose" => Step::Transpose { input, output, axes: self.list(node, "perm")? },
            "Squeeze" => Step::Squeeze { input, output, axes: self.list(node, "axes")? },
            "Unsqueeze" => {
                let axes = self.list(node, "axes")?.ok_or(NodeProblem::Missing("axes"))?;
                Step::Unsqueeze { input, output, axes }
            }
            // Exporters share equal constants through Identity, shapes included.
            _ => match self.constants.get(&input) {
                Some(constant) => {
                    return Ok(self.add_constant(StoredTensor { name: output, ..constant.clone() })?);
                }
                None => Step::Identity { input, output },
            },
        };
        self.steps.push(step);
        Ok(())
    }

    fn cast_type(&mut self, node: &Node, output: &str) -> Result<DType, NodeProblem> {
        let code = int(node, "to")?.ok_or(NodeProblem::Missing("`to`"))?;
        let to = stored_type(code).map_err(NodeProblem::Cast)?;
        if to == StoredType::F64 {
            self.notes.push(format!("`{output}` is cast to f32, as the chip has no f64"));
        } else if to != to.on_chip().into() {
            // A wider stand-in would skip the rounding or wrapping that the model asks for.
            return Err(NodeProblem::Cast(to.name().to_owned()));
        }
        Ok(to.on_chip())
    }

    /// Integers that older opsets give as an attribute and newer ones as the second input.
    fn list(&self, node: &Node, name: &'static str) -> Result<Option<Vec<i64>>, NodeProblem> {
        let Some(input) = operand(&node.input, 1) else {
            return Ok(attribute(node, name, INTS)?.map(|list| list.ints.clone()));
        };
        let short = |constant: &&StoredTensor| matches!(constant.shape[..], [] | [0..=sim::limits::RANK]);
        let constant = self.constants.get(&input).filter(short).ok_or(NodeProblem::NotConstant(input))?;
        Ok(constant.load(Some(DType::I64)).map_err(Box::new)?.tensor.values().map(<[i64]>::to_vec))
    }

    fn constant(&self, node: &Node) -> Result<StoredTensor, NodeProblem> {
        let floats = |dims, float_data| Tensor { dims, data_type: FLOAT, float_data, ..Tensor::default() };
        let ints = |dims, int64_data| Tensor { dims, data_type: INT64, int64_data, ..Tensor::default() };
        let missing = NodeProblem::Missing("dense numeric value");
        let Some(value) = own_attributes(node).next() else { return Err(missing) };
        let tensor = match (value.name.as_str(), &value.t) {
            ("value", Some(dense)) => dense,
            ("value_float", _) => &floats(vec![], vec![value.f.unwrap_or_default()]),
            ("value_int", _) => &ints(vec![], vec![value.i.unwrap_or_default()]),
            ("value_floats", _) => &floats(vec![value.floats.len() as i64], value.floats.clone()),
            ("value_ints", _) => &ints(vec![value.ints.len() as i64], value.ints.clone()),
            _ => return Err(missing),
        };
        Ok(describe(tensor, self.path)?)
    }
}

// `TensorProto.DataType`.
const FLOAT: i32 = 1;
const INT64: i32 = 7;

// `AttributeProto.AttributeType`. The oldest models leave it unset.
const UNSET: i32 = 0;
const INT: i32 = 2;
const FLOATS: i32 = 6;
const INTS: i32 = 7;

fn attribute<'a>(
    node: &'a Node,
    name: &'static str,
    kind: i32,
) -> Result<Option<&'a Attribute>, NodeProblem> {
    match node.attribute.iter().find(|attribute| attribute.name == name) {
        Some(found) if found.kind != kind && found.kind != UNSET => Err(NodeProblem::AttributeType(name)),
        found => Ok(found),
    }
}

fn int(node: &Node, name: &'static str) -> Result<Option<i64>, NodeProblem> {
    Ok(attribute(node, name, INT)?.map(|attribute| attribute.i.unwrap_or_default()))
}

/// An empty name stands for an optional input or output that is left out.
fn operand(names: &[String], index: usize) -> Option<String> {
    names.get(index).filter(|name| !name.is_empty()).cloned()
}
