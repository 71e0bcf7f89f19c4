//! What the compiler makes of a compute set's arrays. It names variables by slot and vertices by kind, so sets
//! that differ only in those share one.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::Uses;
use crate::graph::compute_set::Vertices;
use crate::tensor::mapping::Layout;
use crate::timing::exchange::Phase;
use crate::vertex::field::{Field, Shape};
use crate::{Graph, PerTile, Workers};

/// All that the compiler needs to know of the variable in a slot.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Operand {
    /// `None` if it is badly mapped.
    pub(super) layout: Option<Arc<Layout>>,
    pub(super) is_constant: bool,
}

impl Operand {
    pub(super) fn all(graph: &Graph, vertices: &Vertices) -> Vec<Self> {
        let operand = |&variable: &usize| Self {
            layout: graph.layout(variable).ok().cloned(),
            is_constant: graph.variables[variable].constant.is_some(),
        };
        vertices.variables.iter().map(operand).collect()
    }
}

/// Vertices of one kind whose fields have the same shapes. Only their data tells them apart.
#[derive(Clone)]
pub(crate) struct Class {
    pub(crate) kind: usize,
    pub(crate) workers: Workers,
    pub(super) table_bytes: usize,
    pub(super) declared: Range<usize>,
    pub(super) first_shape: usize,
}

/// Consecutive members of one array, on one tile and of one kind. Each has the fields of the one before, moved on by
/// fixed strides. So their alignments, and with them their classes, go round in a cycle.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) tile: u32,
    pub(super) array: u32,
    pub(super) first: u32,
    pub(super) count: u32,
    /// Where its classes are in [`Wiring::cycles`].
    pub(super) cycle: u32,
    pub(super) period: u32,
}

/// One vertex.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) tile: usize,
    pub(crate) class: usize,
    pub(crate) array: usize,
    pub(crate) index: usize,
}

/// What a compute set needs to have in interleaved memory.
#[derive(Default)]
pub(super) struct Interleaved {
    pub(super) slots: BTreeSet<usize>,
    pub(super) buffers: bool,
    pub(super) scratch: bool,
}

#[derive(Default)]
pub(crate) struct Wiring {
    pub(super) operands: Vec<Operand>,
    /// In tile order, and within a tile in the order that they were added.
    pub(super) runs: Vec<Run>,
    pub(super) cycles: Vec<u32>,
    pub(crate) classes: Vec<Class>,
    pub(super) declared: Vec<Field>,
    pub(super) shapes: Vec<Shape>,
    /// By slot.
    pub(super) uses: Uses,
    /// The tiles that have vertices, each with the bytes of their state.
    pub(super) state: Vec<(usize, u64)>,
    pub(super) buffers: PerTile,
    pub(super) scratch: PerTile,
    pub(super) interleaved: Interleaved,
    /// The exchange and the on-tile copies on each side of the vertices.
    pub(super) before: [Arc<Phase>; 2],
    pub(super) after: [Arc<Phase>; 2],
    /// If it is a probe, the only tiles whose vertices it has.
    pub(super) probed: Option<[usize; 3]>,
}

impl Wiring {
    #[inline]
    pub(crate) fn fields(&self, class: usize) -> (&[Field], &[Shape]) {
        let Class { declared, first_shape, .. } = &self.classes[class];
        (&self.declared[declared.clone()], &self.shapes[*first_shape..][..declared.len()])
    }

    #[inline]
    pub(super) fn first_member(&self, run: &Run) -> Member {
        let class = self.cycles[run.cycle as usize] as usize;
        Member { tile: run.tile as usize, class, array: run.array as usize, index: run.first as usize }
    }

    /// The vertices on the tiles that are `wanted`, in order.
    pub(crate) fn members(&self, wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = Member> {
        self.runs.iter().filter(move |run| wanted(run.tile as usize)).flat_map(|run| {
            let (first, classes) =
                (self.first_member(run), &self.cycles[run.cycle as usize..][..run.period as usize]);
            let members = (first.index..first.index + run.count as usize).zip(classes.iter().cycle());
            members.map(move |(index, &class)| Member { class: class as usize, index, ..first })
        })
    }
}
