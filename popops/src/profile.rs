//! The profile: everything that a run measured, as versioned RON.

use serde::{Deserialize, Serialize};
use sim::{DType, Execution, Target};

/// The format version that this build writes.
pub const VERSION: u32 = 1;

/// One run or estimate of a workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The format version.
    pub version: u32,
    /// The version of ipusim that wrote it.
    pub simulator: String,
    /// Whether the figures were predicted with no data.
    pub estimated: bool,
    /// The machine.
    pub target: Target,
    /// The tensors that came from the host.
    pub inputs: Vec<InputInfo>,
    /// The operations, in program order.
    pub operations: Vec<OperationInfo>,
    /// What the user should know about the results.
    pub warnings: Vec<String>,
    /// Cycles, memory and steps.
    pub execution: Execution,
}

/// A tensor that came from the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputInfo {
    /// Its name in the workload.
    pub name: String,
    /// Its type on the chip.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// Its tile mapping, as `--mapping` spells it.
    pub mapping: String,
}

/// An operation and how it was planned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperationInfo {
    /// Its name, which its steps carry as their `operation`.
    pub name: String,
    /// What it computes, such as `argmax of f16[8, 1000] over axis 1`.
    pub what: String,
    /// The plan that ran, as the RON that `--plan` reads.
    pub plan: String,
    /// Cycles for every tile to read its share of the input once.
    pub floor_cycles: u64,
    /// The plans that were priced, best first.
    pub candidates: Vec<Candidate>,
}

/// A plan that the planner priced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    /// The plan, as RON.
    pub plan: String,
    /// Its predicted cycles.
    pub cycles: u64,
    /// Its predicted peak on the fullest tile, if it was worked out.
    pub peak_tile_bytes: Option<u64>,
    /// Whether other data could give other cycles.
    pub data_dependent: bool,
    /// `chosen`, or why it lost.
    pub verdict: String,
}
