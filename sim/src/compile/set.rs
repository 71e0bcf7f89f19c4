//! A compute set that has been checked, and the elements that each of its vertices has.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Uses;
use super::wiring::{Member, Run, Wiring};
use crate::graph::compute_set::{Given, Vertices};
use crate::tensor::block::Dim;
use crate::tensor::series::Cursor;
use crate::tensor::{List, Piece};
use crate::vertex::field::Field;
use crate::vertex::launch::Launch;
use crate::{Error, Fault, Graph, Site, Target, Vertex, VertexError, limits};

/// All the bytes that were hashed, so that different vertices can never be taken for one.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("keys are compared whole")
    }
}

/// The bytes of code of each vertex that has been measured, by all that they depend on.
#[derive(Default)]
struct CodeSizes(Mutex<FxHashMap<Key, u64>>);

/// No two of its fields overlap unless both are only read.
pub(crate) struct CompiledSet<'g> {
    pub(crate) vertices: &'g Vertices,
    pub(crate) wiring: Arc<Wiring>,
    /// Its full debug name, for errors.
    pub(crate) path: String,
    pub(crate) uses: Uses,
}

impl<'g> CompiledSet<'g> {
    pub(super) fn new(vertices: &'g Vertices, wiring: Arc<Wiring>, path: String) -> Self {
        let uses = Uses {
            reads: wiring.uses.reads.iter().map(|&slot| vertices.variables[slot]).collect(),
            writes: wiring.uses.writes.iter().map(|(&slot, &len)| (vertices.variables[slot], len)).collect(),
        };
        Self { vertices, wiring, path, uses }
    }

    #[inline]
    pub(crate) fn vertex(&self, class: usize) -> &'g dyn Vertex {
        &*self.vertices.arrays.kinds[self.wiring.classes[class].kind]
    }

    #[inline]
    pub(crate) fn given(&self, member: Member, field: &Field) -> Option<&'g Given> {
        self.vertices.arrays.all[member.array].given(field)
    }

    /// Puts the elements of one field of one vertex in `pieces`.
    #[inline]
    pub(super) fn pieces(&self, member: Member, field: &Field, cursor: &mut Cursor, pieces: &mut List) {
        pieces.clear();
        if let Some(Given::Parts(view, parts)) = self.given(member, field) {
            view.list_part(parts.run_from(member.index, cursor).first, pieces);
            pieces.iter_mut().for_each(|piece| piece.variable = self.vertices.variables[piece.variable]);
        }
    }

    /// The elements of every field that is `wanted`, for a run of vertices at a time, with the first of those.
    pub(crate) fn all_pieces(
        &self,
        wanted: fn(&Field) -> bool,
    ) -> impl Iterator<Item = (Member, &Field, Piece)> {
        let mut cursors: SmallVec<[Cursor; 8]> = SmallVec::new();
        let fields = self.wiring.runs.iter().flat_map(move |run| {
            let (declared, _) = self.wiring.fields(self.wiring.first_member(run).class);
            declared.iter().enumerate().filter(move |(_, field)| wanted(field)).map(move |field| (run, field))
        });
        fields.flat_map(move |(run, (at, field))| {
            cursors.resize(cursors.len().max(at + 1), Cursor::default());
            let (pieces, first) =
                (self.pieces_of_run(run, field, &mut cursors[at]), self.wiring.first_member(run));
            pieces.into_iter().map(move |piece| (first, field, piece))
        })
    }

    fn pieces_of_run(&self, run: &Run, field: &Field, cursor: &mut Cursor) -> List {
        let (first, mut pieces, mut next) = (self.wiring.first_member(run), List::new(), List::new());
        self.pieces(first, field, cursor, &mut pieces);
        if run.count > 1 {
            self.pieces(Member { index: first.index + 1, ..first }, field, cursor, &mut next);
        }
        for (piece, next) in pieces.iter_mut().zip(next) {
            let stride = next.block.offset - piece.block.offset;
            if stride > 0 || field.role.writes() {
                piece.block = piece.block.repeated(Dim { len: run.count as usize, stride });
            }
        }
        pieces
    }

    pub(crate) fn error(
        &self,
        tile: usize,
        class: usize,
        field: Option<&'static str>,
        fault: Fault,
    ) -> Error {
        self.error_at((tile, class), field, Site::default(), fault)
    }

    pub(super) fn error_at(
        &self,
        (tile, class): (usize, usize),
        field: Option<&'static str>,
        site: Site,
        fault: Fault,
    ) -> Error {
        let vertex = self.vertex(class).name();
        Box::new(VertexError { compute_set: self.path.clone(), tile, vertex, field, site, fault }).into()
    }

    /// What tells a class from those of any set.
    pub(crate) fn key(&self, class: usize) -> Key {
        let mut key = Key::default();
        self.vertex(class).identify(&mut key);
        self.wiring.fields(class).1.hash(&mut key);
        key
    }

    /// How the vertices of a class start.
    pub(super) fn launch<'l>(&'l self, target: &'l Target, class: usize) -> Launch<'l> {
        let ((declared, shapes), vertex) = (self.wiring.fields(class), self.vertex(class));
        Launch { target, vertex, declared, shapes, most_instructions: limits::INSTRUCTIONS, is_plain: false }
    }

    /// The code of the vertices named `name`, measured on the one with the most data.
    pub(super) fn code_bytes(&self, graph: &Graph, name: &str) -> u64 {
        let elements =
            |&class: &usize| self.wiring.fields(class).1.iter().map(|shape| shape.len).sum::<usize>();
        let named = (0..self.wiring.classes.len()).filter(|&class| self.vertex(class).name() == name);
        let (class, target) =
            (named.max_by_key(elements).expect("the set has such a vertex"), graph.target());
        let CodeSizes(known) = &*graph.notes.get();
        let mut known = known.lock().expect("no panic holds the lock");
        target.vertex_code_bytes
            + *known.entry(self.key(class)).or_insert_with(|| self.launch(target, class).code_bytes())
    }
}
