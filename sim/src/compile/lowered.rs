//! A compute set that has been checked, and is ready to run.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Uses;
use crate::compute_set::{Instance, Vertices};
use crate::tensor::Piece;
use crate::vertex::field::{Field, Shape};
use crate::vertex::launch::Launch;
use crate::{Error, Fault, Site, Target, Vertex, VertexError, Workers, limits};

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
    pub(super) interleaved: Interleaved,
}

/// What a compute set needs to have in interleaved memory.
#[derive(Default)]
pub(super) struct Interleaved {
    pub(super) variables: BTreeSet<usize>,
    pub(super) buffers: bool,
    pub(super) scratch: bool,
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

    /// How the vertices of a class start.
    pub(crate) fn launch<'l>(&'l self, target: &'l Target, class: &Class<'l>) -> Launch<'l> {
        let (declared, shapes) = self.fields(class);
        Launch {
            target,
            vertex: class.vertex,
            declared,
            shapes,
            most_instructions: limits::INSTRUCTIONS,
            is_plain: false,
        }
    }

    /// The code of the vertices named `name`, measured on the one with the most data.
    pub(super) fn code_bytes(&self, target: &Target, name: &str) -> u64 {
        let elements = |class: &&Class| self.fields(class).1.iter().map(|shape| shape.len).sum::<usize>();
        let largest = self.classes.iter().filter(|class| class.name == name).max_by_key(elements);
        target.vertex_code_bytes + largest.map_or(0, |class| self.launch(target, class).code_bytes())
    }

    pub(crate) fn error(&self, job: &Job, field: Option<&'static str>, fault: Fault) -> Error {
        self.error_at(job, field, Site::default(), fault)
    }

    pub(crate) fn error_at(&self, job: &Job, field: Option<&'static str>, site: Site, fault: Fault) -> Error {
        let (compute_set, vertex) = (self.path.clone(), self.class(job).name);
        Box::new(VertexError { compute_set, tile: job.tile, vertex, field, site, fault }).into()
    }

    pub(super) fn instance_error(
        &self,
        instance: &Instance,
        field: Option<&'static str>,
        fault: Fault,
    ) -> Error {
        let (compute_set, vertex) = (self.path.clone(), self.vertices.vertex(instance).name());
        Box::new(VertexError {
            compute_set,
            tile: instance.tile,
            vertex,
            field,
            site: Site::default(),
            fault,
        })
        .into()
    }
}
