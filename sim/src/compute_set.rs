//! Compute sets, and how vertices are added to them and connected.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::tensor::Piece;
use crate::tensor::block::Block;
use crate::{DType, Error, Graph, Part, Series, Tensor, Vertex, ViewError, limits};

/// Few vertices connect more fields than this.
const USUAL_FIELDS: usize = 4;

/// What a vertex's field was given.
#[derive(Clone)]
pub(crate) enum Given {
    Tensor { dtype: DType, pieces: Range<usize> },
    Parameter(u32),
    Foreign,
}

#[derive(Clone)]
pub(crate) struct Instance {
    pub(crate) kind: usize,
    pub(crate) tile: usize,
    pub(crate) connections: Range<usize>,
}

/// A compute set. Its vertices' connections, and their pieces, lie end to end.
#[derive(Clone, Default)]
pub(crate) struct Vertices {
    pub(crate) name: String,
    pub(crate) kinds: Vec<Arc<dyn Vertex>>,
    kinds_by_hash: FxHashMap<u64, usize>,
    pub(crate) instances: Vec<Instance>,
    pub(crate) connections: Vec<(&'static str, Given)>,
    pub(crate) pieces: Vec<Piece>,
}

impl Vertices {
    pub(crate) fn vertex(&self, instance: &Instance) -> &dyn Vertex {
        &*self.kinds[instance.kind]
    }
}

/// Vertices that run in one step. None may write what another reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComputeSet {
    pub(crate) graph: u32,
    pub(crate) index: usize,
}

/// A vertex that a compute set can run on many tiles, each with connections of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexKind {
    set: ComputeSet,
    index: usize,
}

impl Graph {
    /// A new, empty compute set. Its name is the innermost debug name of its steps.
    pub fn add_compute_set(&mut self, name: impl Into<String>) -> ComputeSet {
        self.compute_sets.push(Vertices { name: name.into(), ..Vertices::default() });
        ComputeSet { graph: self.id, index: self.compute_sets.len() - 1 }
    }

    /// Makes room in `set` for this many more vertices, which saves the host moving them as they are added.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    #[doc(hidden)]
    pub fn reserve(&mut self, set: ComputeSet, count: usize) {
        let vertices = self.vertices(set);
        vertices.instances.reserve(count);
        vertices.connections.reserve(USUAL_FIELDS * count);
        vertices.pieces.reserve(USUAL_FIELDS * count);
    }

    /// Adds a vertex on `tile`. Its connections are checked when the graph is compiled.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn add_vertex(
        &mut self,
        set: ComputeSet,
        tile: usize,
        vertex: impl Into<Box<dyn Vertex>>,
    ) -> Connector<'_> {
        let kinds = &mut self.vertices(set).kinds;
        kinds.push(Arc::from(vertex.into()));
        let index = kinds.len() - 1;
        self.add_instance(VertexKind { set, index }, tile)
    }

    /// [`add_instance`](Self::add_instance) of the [kind](Self::vertex_kind) of `vertex`.
    #[inline]
    pub fn add_alike(
        &mut self,
        set: ComputeSet,
        tile: usize,
        vertex: impl Vertex + Eq + Hash,
    ) -> Connector<'_> {
        let kind = self.vertex_kind(set, vertex);
        self.add_instance(kind, tile)
    }

    /// The kind that `vertex` and all that equal it share in `set`. Instances of one kind give the same results
    /// and cycles as separate vertices, in much less host time.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn vertex_kind<V: Vertex + Eq + Hash>(&mut self, set: ComputeSet, vertex: V) -> VertexKind {
        let Vertices { kinds, kinds_by_hash, .. } = self.vertices(set);
        let is_equal = |index: usize| (&*kinds[index] as &dyn Any).downcast_ref() == Some(&vertex);
        let index = match kinds_by_hash.entry(FxBuildHasher.hash_one(&vertex)) {
            Entry::Occupied(known) if is_equal(*known.get()) => *known.get(),
            entry => {
                kinds.push(Arc::new(vertex));
                *entry.insert_entry(kinds.len() - 1).get()
            }
        };
        VertexKind { set, index }
    }

    /// [`add_vertex`](Self::add_vertex), for one more vertex of a kind.
    ///
    /// # Panics
    /// If `kind` belongs to another graph.
    #[inline]
    pub fn add_instance(&mut self, kind: VertexKind, tile: usize) -> Connector<'_> {
        let vertices = self.vertices(kind.set);
        let next = vertices.connections.len();
        vertices.instances.push(Instance { kind: kind.index, tile, connections: next..next });
        Connector { graph: kind.set.graph, vertices }
    }

    /// Refuses a graph that is past [`limits::VERTICES`].
    #[doc(hidden)]
    pub fn check_size(&self) -> crate::Result<()> {
        let vertices: usize = self.compute_sets.iter().map(|set| set.instances.len()).sum();
        if vertices > limits::VERTICES { Err(Error::TooManyVertices) } else { Ok(()) }
    }

    #[inline]
    fn vertices(&mut self, set: ComputeSet) -> &mut Vertices {
        assert_eq!(set.graph, self.id, "the compute set belongs to another graph");
        &mut self.compute_sets[set.index]
    }
}

/// Connects the fields of the vertex that was just added.
pub struct Connector<'g> {
    graph: u32,
    vertices: &'g mut Vertices,
}

impl Connector<'_> {
    /// Connects a field to the elements of `tensor`, in row-major order, wherever they are.
    #[inline(always)]
    pub fn connect(self, field: &'static str, tensor: &Tensor) -> Self {
        if tensor.graph != self.graph {
            return self.give(field, Given::Foreign);
        }
        let start = self.vertices.pieces.len();
        for piece in &tensor.pieces {
            self.vertices.pieces.push(piece.clone());
        }
        self.give(field, Given::Tensor { dtype: tensor.dtype(), pieces: start..start + tensor.pieces.len() })
    }

    /// [`connect`](Self::connect) to a [`range`](Tensor::range) of `tensor`, in less host time.
    #[inline(always)]
    pub fn connect_range(
        self,
        field: &'static str,
        tensor: &Tensor,
        range: Range<usize>,
    ) -> Result<Self, ViewError> {
        let Some((variable, elements)) = tensor.run_of(&range).filter(|_| tensor.graph == self.graph) else {
            return Ok(self.connect(field, &tensor.range(range)?));
        };
        let start = self.vertices.pieces.len();
        self.vertices.pieces.push(Piece { variable, block: Block::range(elements), end: range.len() });
        Ok(self.give(field, Given::Tensor { dtype: tensor.dtype(), pieces: start..start + 1 }))
    }

    /// Sets a [parameter](crate::Field::parameter).
    #[inline]
    pub fn parameter(self, field: &'static str, value: u32) -> Self {
        self.give(field, Given::Parameter(value))
    }

    /// Sets a [float parameter](crate::Field::float_parameter), which is rounded to its type.
    pub fn float_parameter(self, field: &'static str, value: f32) -> Self {
        self.parameter(field, value.to_bits())
    }

    #[inline(always)]
    fn give(self, field: &'static str, given: Given) -> Self {
        self.vertices.connections.push((field, given));
        self.vertices.instances.last_mut().expect("a vertex was added").connections.end += 1;
        self
    }
}

impl Graph {
    /// Adds an array of like vertices: a member on each of `tiles`, which may repeat.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn add_array(
        &mut self,
        set: ComputeSet,
        tiles: Series,
        vertex: impl Into<Box<dyn Vertex>>,
    ) -> ArrayConnector<'_> {
        let kinds = &mut self.vertices(set).kinds;
        kinds.push(Arc::from(vertex.into()));
        let kind = VertexKind { set, index: kinds.len() - 1 };
        let members = tiles.iter().map(|tile| (kind, tile)).collect();
        ArrayConnector { graph: self, members, fields: Vec::new() }
    }

    /// [`add_array`](Self::add_array), for members that each have a tile and a vertex of their own. Equal vertices
    /// are stored once.
    pub fn add_each<V: Vertex + Eq + Hash>(
        &mut self,
        set: ComputeSet,
        members: impl IntoIterator<Item = (usize, V)>,
    ) -> ArrayConnector<'_> {
        let members =
            members.into_iter().map(|(tile, vertex)| (self.vertex_kind(set, vertex), tile)).collect();
        ArrayConnector { graph: self, members, fields: Vec::new() }
    }
}

enum Column {
    Parts(Tensor, Series<Part>),
    Parameter(Series),
}

/// Connects the fields of the array that was just added.
pub struct ArrayConnector<'g> {
    graph: &'g mut Graph,
    members: Vec<(VertexKind, usize)>,
    fields: Vec<(&'static str, Column)>,
}

impl ArrayConnector<'_> {
    /// Connects a field of every member to all of `tensor`.
    pub fn connect(self, field: &'static str, tensor: &Tensor) -> Self {
        let parts = Series::strided(0..tensor.len(), self.members.len(), 0);
        self.connect_each(field, tensor, parts)
    }

    /// Connects a field of each member to its own part of the flattened `tensor`.
    pub fn connect_each(mut self, field: &'static str, tensor: &Tensor, parts: Series<Part>) -> Self {
        self.fields.push((field, Column::Parts(tensor.clone(), parts)));
        self
    }

    /// Sets a [parameter](crate::Field::parameter) of each member to its own value.
    pub fn parameter_each(mut self, field: &'static str, values: Series) -> Self {
        self.fields.push((field, Column::Parameter(values)));
        self
    }
}

impl Drop for ArrayConnector<'_> {
    fn drop(&mut self) {
        for (member, &(kind, tile)) in self.members.iter().enumerate() {
            let mut vertex = self.graph.add_instance(kind, tile);
            // A field that has nothing for this member is left unconnected, which the compiler reports.
            for (field, column) in &self.fields {
                vertex = match column {
                    Column::Parameter(values) if member < values.len() => {
                        vertex.parameter(field, values.get(member) as u32)
                    }
                    Column::Parts(tensor, parts)
                        if member < parts.len() && parts.get(member).end() <= tensor.len() =>
                    {
                        let (part, mut view) =
                            (parts.get(member), Tensor::empty(tensor.graph, tensor.dtype(), &[0]));
                        match part.as_range() {
                            Some(range) => view.append(tensor, range).expect("the part is inside"),
                            None => tensor
                                .select(&part.block(), &mut |variable, block| view.push(variable, block)),
                        }
                        vertex.connect(field, &view)
                    }
                    _ => vertex,
                };
            }
        }
    }
}
