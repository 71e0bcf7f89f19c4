//! What the plans of several operations are built from.

pub(crate) mod halves;
pub(crate) mod overlap;
pub(crate) mod placement;
pub(crate) mod sum_tree;
pub(crate) mod table;

use sim::{Graph, Tensor};

use crate::Result;
use crate::options::Arithmetic;
use crate::planner::unsuitable;

pub(crate) fn check_tiles(graph: &Graph, tiles: usize) -> Result<()> {
    match graph.target().total_tiles() {
        most if (1..=most).contains(&tiles) => Ok(()),
        most => unsuitable(format!("`tiles` is {tiles}, and must be from 1 to the machine's {most}")),
    }
}

pub(crate) fn check_fan_in(fan_in: usize) -> Result<()> {
    if fan_in < 2 { unsuitable("`fan_in` must be at least 2") } else { Ok(()) }
}

/// Whether elements are compared as floats. That is quicker than making keys wherever it is allowed.
pub(crate) fn compares_floats(input: &Tensor, arithmetic: Arithmetic) -> bool {
    input.dtype().has_float_instructions() && arithmetic != Arithmetic::Uint
}
