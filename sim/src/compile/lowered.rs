//! Some vertices of a compute set, spelt out one by one for as long as it takes to run them.

use std::ops::Range;

use super::set::CompiledSet;
use super::wiring::Member;
use crate::graph::compute_set::Given;
use crate::host::simd::LINE_BYTES;
use crate::tensor::block::Block;
use crate::tensor::series::Cursor;
use crate::tensor::{List, Piece};
use crate::vertex::field::{Field, Shape};
use crate::vertex::launch::Launch;
use crate::{Error, Fault, Site, Target, Vertex, Workers};

/// Vertices of one kind whose fields have the same shapes.
#[derive(Clone, Copy)]
pub(crate) struct Class<'g> {
    pub(crate) vertex: &'g dyn Vertex,
    pub(crate) workers: Workers,
    number: usize,
}

/// What one vertex's field is connected to.
#[derive(Clone)]
pub(crate) enum Bound {
    /// A variable, and a range of its elements.
    Run(usize, Range<usize>),
    Pieces(Range<usize>),
    Parameter(u32),
}

/// One vertex on one tile.
pub(crate) struct Call {
    pub(crate) tile: usize,
    pub(crate) class: usize,
    first_bound: usize,
}

pub(crate) struct Lowered<'g> {
    set: &'g CompiledSet<'g>,
    /// In tile order, and within a tile in the order that they were added.
    pub(crate) calls: Vec<Call>,
    bounds: Vec<Bound>,
    pieces: Vec<Piece>,
    /// Runs in place of the set's own vertices.
    pub(crate) stand_in: Option<&'g dyn Vertex>,
    /// Bytes in all fields: a measure of the host's work.
    pub(crate) bytes: usize,
    /// How many of those the host must gather from columns narrower than a cache line.
    pub(crate) scattered_bytes: usize,
}

impl<'g> Lowered<'g> {
    pub(crate) fn new(set: &'g CompiledSet<'g>) -> Self {
        let (calls, bounds, pieces) = Default::default();
        Self { set, calls, bounds, pieces, stand_in: None, bytes: 0, scattered_bytes: 0 }
    }

    /// Replaces its vertices by `members`.
    pub(crate) fn fill(&mut self, members: impl Iterator<Item = Member>) {
        let (set, mut cursors, mut list) = (self.set, [Cursor::default(); 1 << u8::BITS], List::new());
        (self.bytes, self.scattered_bytes) = (0, 0);
        self.calls.clear();
        self.bounds.clear();
        self.pieces.clear();
        let (mut in_hand, mut given) = (None, Vec::new());
        for member in members {
            self.calls.push(Call { tile: member.tile, class: member.class, first_bound: self.bounds.len() });
            let (declared, shapes) = set.wiring.fields(member.class);
            if in_hand.replace((member.array, declared.as_ptr())) != Some((member.array, declared.as_ptr())) {
                given.splice(.., declared.iter().map(|field| set.given(member, field)));
            }
            for (((field, shape), given), cursor) in declared.iter().zip(shapes).zip(&given).zip(&mut cursors)
            {
                let size = field.dtype.bytes();
                self.bytes += shape.len * size;
                let plain = match given {
                    Some(Given::Parts(..)) if shape.len == 0 => Some(Bound::Pieces(0..0)),
                    Some(Given::Parameter(values)) => {
                        Some(Bound::Parameter(values.run_from(member.index, cursor).first as u32))
                    }
                    Some(Given::Parts(view, parts)) => {
                        let run = view.run_of(parts.run_from(member.index, cursor).first);
                        run.map(|(slot, run)| Bound::Run(set.vertices.variables[slot], run))
                    }
                    _ => Some(Bound::Pieces(0..0)),
                };
                if let Some(bound) = plain {
                    self.bounds.push(bound);
                    continue;
                }
                set.pieces(member, field, cursor, &mut list);
                for Piece { block, .. } in list.iter().filter(|piece| piece.block.as_range().is_none()) {
                    self.scattered_bytes +=
                        if block.width() * size < LINE_BYTES { block.len() * size } else { 0 };
                }
                self.bounds.push(match &*list {
                    [Piece { variable, block, .. }] if let Some(run) = block.as_range() => {
                        Bound::Run(*variable, run)
                    }
                    _ => {
                        let start = self.pieces.len();
                        self.pieces.extend(list.drain(..));
                        Bound::Pieces(start..self.pieces.len())
                    }
                });
            }
        }
    }

    #[inline]
    pub(crate) fn class(&self, call: &Call) -> Class<'g> {
        let vertex = self.stand_in.unwrap_or_else(|| self.set.vertex(call.class));
        Class { vertex, workers: self.set.wiring.classes[call.class].workers, number: call.class }
    }

    #[inline]
    pub(crate) fn fields(&self, class: Class) -> (&'g [Field], &'g [Shape]) {
        self.set.wiring.fields(class.number)
    }

    #[inline]
    pub(crate) fn bounds(&self, call: &Call) -> &[Bound] {
        &self.bounds[call.first_bound..][..self.set.wiring.classes[call.class].declared.len()]
    }

    #[inline]
    pub(crate) fn with_pieces<T>(&self, bound: &Bound, work: impl FnOnce(&[Piece]) -> T) -> T {
        match bound {
            Bound::Run(variable, run) => {
                work(&[Piece { variable: *variable, block: Block::range(run.clone()), end: run.len() }])
            }
            Bound::Pieces(pieces) => work(&self.pieces[pieces.clone()]),
            Bound::Parameter(_) => work(&[]),
        }
    }

    /// How the vertices of a class start.
    pub(crate) fn launch(&self, target: &'g Target, class: Class<'g>) -> Launch<'g> {
        Launch { vertex: class.vertex, ..self.set.launch(target, class.number) }
    }

    pub(crate) fn error(&self, call: &Call, field: Option<&'static str>, fault: Fault) -> Error {
        self.error_at(call, field, Site::default(), fault)
    }

    pub(crate) fn error_at(
        &self,
        call: &Call,
        field: Option<&'static str>,
        site: Site,
        fault: Fault,
    ) -> Error {
        self.set.error_at((call.tile, call.class), field, site, fault)
    }
}
