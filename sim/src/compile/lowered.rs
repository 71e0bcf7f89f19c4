//! A compute set that has been checked, and is ready to run.

use std::ops::Range;

use super::Uses;
use crate::compute_set::{Instance, Vertices};
use crate::field::Field;
use crate::tensor::Piece;
use crate::worker::span::RegionRun;
use crate::{Error, Fault, Vertex, VertexError, Workers};

/// What a vertex can tell about a field without reading it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// Elements; 0 for a parameter.
    pub(crate) len: usize,
    pub(crate) misalignment: usize,
    pub(crate) regions: Vec<RegionRun>,
}

/// Vertices of one kind whose fields have the same shapes. Only their data tells them apart.
pub(crate) struct Class<'g> {
    pub(crate) vertex: &'g dyn Vertex,
    pub(crate) name: &'static str,
    pub(crate) workers: Workers,
    pub(super) kind: usize,
    pub(super) declared: Range<usize>,
    pub(super) first_shape: usize,
}

/// What one vertex's field is connected to.
#[derive(Clone)]
pub(crate) enum Bound {
    Pieces(Range<usize>),
    Parameter(u32),
}

pub(crate) struct Job {
    pub(crate) tile: usize,
    pub(crate) class: usize,
    pub(super) first_bound: usize,
}

/// No two of its fields overlap unless both are only read.
pub(crate) struct Lowered<'g> {
    pub(super) vertices: &'g Vertices,
    /// Its full debug name, for errors.
    pub(crate) path: String,
    /// In tile order, and within a tile in the order that they were added.
    pub(crate) jobs: Vec<Job>,
    pub(crate) classes: Vec<Class<'g>>,
    pub(super) declared: Vec<Field>,
    pub(super) shapes: Vec<Shape>,
    pub(super) bounds: Vec<Bound>,
    pub(crate) uses: Uses,
    /// Bytes in all fields: a measure of the host's work.
    pub(crate) bytes: usize,
    /// How many of those the host must gather from columns narrower than a cache line.
    pub(crate) scattered_bytes: usize,
}

impl<'g> Lowered<'g> {
    #[inline]
    pub(crate) fn class(&self, job: &Job) -> &Class<'g> {
        &self.classes[job.class]
    }

    #[inline]
    pub(crate) fn fields(&self, class: &Class) -> (&[Field], &[Shape]) {
        (&self.declared[class.declared.clone()], &self.shapes[class.first_shape..][..class.declared.len()])
    }

    #[inline]
    pub(crate) fn bounds(&self, job: &Job) -> &[Bound] {
        &self.bounds[job.first_bound..][..self.class(job).declared.len()]
    }

    #[inline]
    pub(crate) fn pieces(&self, bound: &Bound) -> &'g [Piece] {
        match bound {
            Bound::Pieces(pieces) => &self.vertices.pieces[pieces.clone()],
            Bound::Parameter(_) => &[],
        }
    }

    /// Every connected piece, with its job and field.
    pub(crate) fn all_pieces(&self) -> impl Iterator<Item = (&Job, &Field, &'g Piece)> {
        self.jobs.iter().flat_map(move |job| {
            self.fields(self.class(job)).0.iter().zip(self.bounds(job)).flat_map(move |(field, bound)| {
                self.pieces(bound).iter().map(move |piece| (job, field, piece))
            })
        })
    }

    pub(crate) fn error(&self, job: &Job, field: Option<&'static str>, fault: Fault) -> Error {
        self.error_of(self.class(job).name, job.tile, field, fault)
    }

    pub(super) fn instance_error(
        &self,
        instance: &Instance,
        field: Option<&'static str>,
        fault: Fault,
    ) -> Error {
        self.error_of(self.vertices.vertex(instance).name(), instance.tile, field, fault)
    }

    fn error_of(
        &self,
        vertex: &'static str,
        tile: usize,
        field: Option<&'static str>,
        fault: Fault,
    ) -> Error {
        Box::new(VertexError { compute_set: self.path.clone(), tile, vertex, field, fault }).into()
    }
}
