//! The operators that ipusim takes. A new one is a row of the table, and the function that the row names.

use popops::StoredType;
use popops::levels::Levels;
use popops::workload::{Abs, ArgExtreme, Axis, Cast, Histogram, LevelSource, Median, Step, TopK};

use super::lowering::Known;
use super::node::{FLOATS, Node, label};
use super::{NodeProblem, folding, views};
use crate::files::onnx::{proto, stored_type};

pub const GRAPHCORE: &str = "ai.graphcore";

pub struct Operator {
    /// With its domain, unless it is one of ONNX's own.
    name: &'static str,
    pub runs: Runs,
    pub operands: Operands,
    /// The most outputs that a node may have.
    pub results: usize,
    /// Those that some opset gives it.
    pub attributes: &'static [&'static str],
    pub lower: fn(&mut Node) -> Result<Lowered, NodeProblem>,
}

/// Where an operator's results can be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runs {
    /// On the chip alone. Doing its work on the host would hide the cycles that the user is asking for.
    OnChip,
    /// On the chip, and on the host if a shape, an axis or an index needs it.
    Anywhere,
    /// On the host alone, for the sake of a shape, an axis or an index.
    ForShapes,
}

/// What an operator takes from its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Data, wherever its results are needed.
    Data,
    /// Values on the host.
    Values,
    /// Only a type and a shape.
    Type,
    DataThenValues,
    DataThenType,
}

/// What a node becomes.
pub enum Lowered {
    Steps(Vec<Step>),
    /// Its only result.
    Values(Known),
}

impl From<Step> for Lowered {
    fn from(step: Step) -> Self {
        Self::Steps(vec![step])
    }
}

const fn row(
    name: &'static str,
    (runs, operands): (Runs, Operands),
    attributes: &'static [&'static str],
    lower: fn(&mut Node) -> Result<Lowered, NodeProblem>,
) -> Operator {
    Operator { name, runs, operands, results: 1, attributes, lower }
}

const REDUCTION: (Runs, Operands) = (Runs::OnChip, Operands::DataThenValues);
const VIEW_OR_MAP: (Runs, Operands) = (Runs::Anywhere, Operands::DataThenValues);
const ARITHMETIC: (Runs, Operands) = (Runs::ForShapes, Operands::Values);
const ARG_ATTRIBUTES: &[&str] = &["axis", "keepdims", "select_last_index"];

// `consumed_inputs` is a hint of opset 1. `saturate` and `round_mode` concern only casts to 8-bit floats.
static OPERATORS: &[Operator] = &[
    row("ArgMax", REDUCTION, ARG_ATTRIBUTES, |node| Ok(Step::ArgMax(arg_extreme(node)?).into())),
    row("ArgMin", REDUCTION, ARG_ATTRIBUTES, |node| Ok(Step::ArgMin(arg_extreme(node)?).into())),
    row("ai.graphcore.Histogram", REDUCTION, &["levels", "absoluteOfInput"], histogram),
    Operator { results: 2, ..row("ai.graphcore.ReduceMedian", REDUCTION, &["axes", "keepdims"], median) },
    Operator { results: 2, ..row("TopK", REDUCTION, &["axis", "k", "largest", "sorted"], top_k) },
    row("Abs", VIEW_OR_MAP, &["consumed_inputs"], abs),
    row("Cast", VIEW_OR_MAP, &["to", "saturate", "round_mode"], |node| {
        let to = stored_type(node.int("to")?.ok_or(NodeProblem::Missing("`to`"))?)?;
        cast(node, to)
    }),
    row("CastLike", (Runs::Anywhere, Operands::DataThenType), &["saturate", "round_mode"], |node| {
        let to = node.input_type(1)?.dtype;
        cast(node, to)
    }),
    row("Concat", (Runs::Anywhere, Operands::Data), &["axis"], views::concat),
    row("Flatten", VIEW_OR_MAP, &["axis"], views::flatten),
    row("Gather", VIEW_OR_MAP, &["axis"], views::gather),
    row("Identity", VIEW_OR_MAP, &[], views::identity),
    row("Reshape", VIEW_OR_MAP, &["shape", "allowzero", "consumed_inputs"], views::reshape),
    row("Slice", VIEW_OR_MAP, &["starts", "ends", "axes"], views::slice),
    row("Squeeze", VIEW_OR_MAP, &["axes"], views::squeeze),
    row("Transpose", VIEW_OR_MAP, &["perm"], views::transpose),
    row("Unsqueeze", VIEW_OR_MAP, &["axes"], views::unsqueeze),
    row("Shape", (Runs::Anywhere, Operands::Type), &["start", "end"], folding::shape),
    row("Size", (Runs::Anywhere, Operands::Type), &[], folding::size),
    row("ConstantOfShape", (Runs::Anywhere, Operands::Values), &["value"], folding::constant_of_shape),
    row("Add", ARITHMETIC, &[], |node| folding::arithmetic(node, i64::checked_add)),
    row("Sub", ARITHMETIC, &[], |node| folding::arithmetic(node, i64::checked_sub)),
    row("Mul", ARITHMETIC, &[], |node| folding::arithmetic(node, i64::checked_mul)),
    row("Div", ARITHMETIC, &[], |node| folding::arithmetic(node, i64::checked_div)),
    row("Min", ARITHMETIC, &[], |node| folding::arithmetic(node, |a, b| Some(a.min(b)))),
    row("Max", ARITHMETIC, &[], |node| folding::arithmetic(node, |a, b| Some(a.max(b)))),
    row("Mod", ARITHMETIC, &["fmod"], folding::remainder),
    row("Neg", ARITHMETIC, &[], folding::negation),
];

pub fn find(node: &proto::Node) -> Option<&'static Operator> {
    let name = full_name(node);
    OPERATORS.iter().find(|operator| operator.name == name)
}

pub fn full_name(node: &proto::Node) -> String {
    node.standard_operator().map_or_else(|| format!("{}.{}", node.domain, node.op_type), str::to_owned)
}

fn arg_extreme(node: &mut Node) -> Result<ArgExtreme, NodeProblem> {
    Ok(ArgExtreme {
        name: label(node.proto),
        input: node.input(0)?,
        output: node.output(0),
        axis: Axis::One(node.int("axis")?.unwrap_or(0)),
        keepdims: node.flag("keepdims", true)?,
        last_index: node.flag("select_last_index", false)?,
        wide_indices: true,
        ..ArgExtreme::default()
    })
}

fn histogram(node: &mut Node) -> Result<Lowered, NodeProblem> {
    let levels = node.attribute("levels", FLOATS)?.ok_or(NodeProblem::Missing("`levels`"))?;
    let levels = LevelSource::Given(Levels::sorted(Vec::from_iter(levels.floats.iter().map(|&x| x.into())))?);
    let (name, absolute) = (label(node.proto), node.flag("absoluteOfInput", false)?);
    Ok(Step::Histogram(Histogram {
        name,
        absolute,
        ..Histogram::new(node.input(0)?, node.output(0), levels)
    })
    .into())
}

fn median(node: &mut Node) -> Result<Lowered, NodeProblem> {
    let median = Median {
        name: label(node.proto),
        input: node.input(0)?,
        values: node.wanted_output(0),
        indices: node.wanted_output(1),
        axes: node.list(1, "axes")?,
        keepdims: node.flag("keepdims", true)?,
        ..Median::default()
    };
    Ok(Step::Median(median).into())
}

/// Results are sorted even if they need not be.
fn top_k(node: &mut Node) -> Result<Lowered, NodeProblem> {
    let given = node.values(1)?.or(node.int("k")?.map(|k| vec![k])).ok_or(NodeProblem::Missing("K"))?;
    let k = match given[..] {
        [k] if k >= 0 => k as usize,
        _ => return Err(NodeProblem::Operands("K must be one number, and not negative")),
    };
    let top_k = TopK {
        name: label(node.proto),
        input: node.input(0)?,
        values: node.wanted_output(0),
        indices: node.wanted_output(1),
        k,
        axis: node.int("axis")?,
        smallest: !node.flag("largest", true)?,
        wide_indices: true,
        ..TopK::default()
    };
    Ok(Step::TopK(top_k).into())
}

fn abs(node: &mut Node) -> Result<Lowered, NodeProblem> {
    Ok(Step::Abs(Abs { name: label(node.proto), input: node.input(0)?, output: node.output(0) }).into())
}

fn cast(node: &mut Node, to: StoredType) -> Result<Lowered, NodeProblem> {
    Ok(Step::Cast(Cast { name: label(node.proto), input: node.input(0)?, output: node.output(0), to }).into())
}
