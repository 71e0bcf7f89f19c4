//! A node's operands and attributes, as an operator's lowering reads them.

use std::collections::{HashMap, HashSet};

use popops::workload::TensorType;

use super::NodeProblem;
use super::lowering::Known;
use super::operators::Operator;
use crate::files::onnx::proto::{self, Attribute};

// `AttributeProto.AttributeType`. The oldest models leave it unset.
const UNSET: i32 = 0;
const INT: i32 = 2;
pub const TENSOR: i32 = 4;
pub const FLOATS: i32 = 6;
const INTS: i32 = 7;

pub struct Node<'l> {
    pub proto: &'l proto::Node,
    known: &'l HashMap<String, Known>,
    names: &'l mut HashSet<String>,
}

impl<'l> Node<'l> {
    pub fn new(
        proto: &'l proto::Node,
        operator: &Operator,
        known: &'l HashMap<String, Known>,
        names: &'l mut HashSet<String>,
    ) -> Result<Self, NodeProblem> {
        // PopART's placement attributes, such as `__ipu_number`, change no result.
        let mut own =
            proto.attribute.iter().map(|attribute| &attribute.name).filter(|name| !name.starts_with("__"));
        match own.find(|name| !operator.attributes.contains(&name.as_str())) {
            Some(name) => {
                Err(NodeProblem::UnknownAttribute { name: name.clone(), known: operator.attributes })
            }
            None => Ok(Self { proto, known, names }),
        }
    }

    /// The name of an input. An empty name stands for an optional one that is left out.
    fn operand(&self, index: usize) -> Option<&'l String> {
        self.proto.input.get(index).filter(|name| !name.is_empty())
    }

    pub fn input(&self, index: usize) -> Result<String, NodeProblem> {
        self.operand(index).cloned().ok_or(NodeProblem::Missing("input"))
    }

    pub fn input_type(&self, index: usize) -> Result<&'l TensorType, NodeProblem> {
        Ok(&self.known[&self.input(index)?].kind)
    }

    /// The name for an output. One that is left out, or that the user supplies, gets a name that nothing reads.
    pub fn output(&mut self, index: usize) -> String {
        match self.wanted_output(index) {
            Some(name) => name,
            None => self.spare_name(),
        }
    }

    /// The name of an output that need not be made.
    pub fn wanted_output(&self, index: usize) -> Option<String> {
        self.proto
            .output
            .get(index)
            .filter(|&name| !name.is_empty() && !self.known.contains_key(name))
            .cloned()
    }

    /// A new name, for a tensor between two of this node's steps.
    pub fn spare_name(&mut self) -> String {
        let stem = self.proto.output.concat();
        (1..)
            .map(|number| format!("{stem} ({number})"))
            .find(|name| self.names.insert(name.clone()))
            .unwrap_or(stem)
    }

    pub fn attribute(&self, name: &'static str, kind: i32) -> Result<Option<&'l Attribute>, NodeProblem> {
        match self.proto.attribute.iter().find(|attribute| attribute.name == name) {
            Some(found) if found.kind != kind && found.kind != UNSET => Err(NodeProblem::AttributeType(name)),
            found => Ok(found),
        }
    }

    pub fn int(&self, name: &'static str) -> Result<Option<i64>, NodeProblem> {
        Ok(self.attribute(name, INT)?.map(|attribute| attribute.i.unwrap_or_default()))
    }

    pub fn flag(&self, name: &'static str, default: bool) -> Result<bool, NodeProblem> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    pub fn ints(&self, name: &'static str) -> Result<Option<Vec<i64>>, NodeProblem> {
        Ok(self.attribute(name, INTS)?.map(|list| list.ints.clone()))
    }

    /// The integers in an input that the operator takes as values, if the node has that input.
    pub fn values(&self, index: usize) -> Result<Option<Vec<i64>>, NodeProblem> {
        let Some(name) = self.operand(index) else { return Ok(None) };
        let values = self.known[name].values.as_ref().expect("the cut needs these on the host");
        let integers = values.iter().map(|value| value.whole()?.try_into().ok()).collect::<Option<_>>();
        integers.map(Some).ok_or_else(|| NodeProblem::NotIntegers(name.clone()))
    }

    /// Integers that newer opsets give as input `index`, and older ones as the attribute `name`.
    pub fn list(&self, index: usize, name: &'static str) -> Result<Option<Vec<i64>>, NodeProblem> {
        self.values(index)?.map_or_else(|| self.ints(name), |values| Ok(Some(values)))
    }
}

/// The node's name, or else that of its first output.
pub fn label(node: &proto::Node) -> Option<String> {
    [&node.name].into_iter().chain(&node.output).find(|name| !name.is_empty()).cloned()
}
