//! Compute sets, and how arrays of vertices are added to them and connected.

use std::any::Any;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::notes::Notes;
use crate::shared::Shared;
use crate::{Error, Graph, Part, Series, Tensor, Vertex, limits};

/// What a field of an array's members was given.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Given {
    /// The view names variables by their [slots](Vertices::variables).
    Parts(Tensor, Series<Part>),
    Parameter(Series),
    Foreign,
}

/// Like vertices. Each series has a value for each member.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Array {
    pub(crate) tiles: Series,
    pub(crate) kinds: Series,
    pub(crate) connections: Vec<(&'static str, Given)>,
}

/// All that a compute set shares with its [duplicates](Graph::duplicate).
#[derive(Clone, Default)]
pub(crate) struct Arrays {
    pub(crate) all: Vec<Array>,
    /// The distinct vertices.
    pub(crate) kinds: Vec<Arc<dyn Vertex>>,
    kinds_by_hash: FxHashMap<u64, usize>,
    pub(crate) notes: Notes,
}

/// The first, third, seventh and so on of a series, and its last.
#[derive(Clone)]
pub(crate) struct Sample<T> {
    count: usize,
    pub(crate) kept: Vec<T>,
}

impl<T> Sample<T> {
    const EMPTY: Self = Self { count: 0, kept: Vec::new() };

    fn push(&mut self, item: T) -> &T {
        self.count += 1;
        self.kept.truncate(self.count.ilog2() as usize);
        self.kept.push_mut(item)
    }
}

/// A vertex that was dropped as equal to an earlier one, and that one's kind. A run checks that they agree.
type Twin = (usize, Arc<dyn Vertex>);

/// A compute set.
#[derive(Clone, Default)]
pub(crate) struct Vertices {
    pub(crate) name: String,
    pub(crate) arrays: Shared<Arrays>,
    /// The variable in each slot. No two slots have the same one.
    pub(crate) variables: Vec<usize>,
    pub(crate) slots: FxHashMap<usize, usize>,
    /// By the name of their type.
    pub(crate) twins: BTreeMap<&'static str, Sample<Twin>>,
    /// Its part of the graph's [size](Graph::check_size).
    pub(crate) size: usize,
}

/// Vertices that run in one step. None may write what another reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComputeSet {
    pub(crate) graph: u32,
    pub(crate) index: usize,
}

impl Graph {
    /// A new, empty compute set. Its name is the innermost debug name of its steps.
    pub fn add_compute_set(&mut self, name: impl Into<String>) -> ComputeSet {
        self.compute_sets.push(Vertices { name: name.into(), ..Vertices::default() });
        ComputeSet { graph: self.id, index: self.compute_sets.len() - 1 }
    }

    /// Adds an array of like vertices: a member on each of `tiles`, which may repeat. Its connections are checked
    /// when the graph is compiled. The members give the same results and cycles as separate vertices, in much less
    /// host time and memory.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn add_array(
        &mut self,
        set: ComputeSet,
        tiles: Series,
        vertex: impl Into<Box<dyn Vertex>>,
    ) -> Connector<'_> {
        let kinds = &mut self.arrays(set).kinds;
        kinds.push(Arc::from(vertex.into()));
        let kinds = Series::strided(kinds.len() - 1, tiles.len(), 0);
        self.push_array(set, tiles, kinds)
    }

    /// [`add_array`](Self::add_array), for members that each have a tile and a vertex of their own. Equal vertices
    /// of a set are stored once, so `Eq` must compare all that the vertex uses.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn add_each<V: Vertex + Eq + Hash>(
        &mut self,
        set: ComputeSet,
        members: impl IntoIterator<Item = (usize, V)>,
    ) -> Connector<'_> {
        let Arrays { kinds: known, kinds_by_hash, .. } = self.arrays(set);
        let (mut tiles, mut kinds, mut dropped) = (Series::default(), Series::default(), Sample::EMPTY);
        for (tile, vertex) in members {
            let is_equal = |kind: usize| (&*known[kind] as &dyn Any).downcast_ref() == Some(&vertex);
            tiles.push(tile);
            kinds.push(match kinds_by_hash.entry(FxBuildHasher.hash_one(&vertex)) {
                Entry::Occupied(kind) if is_equal(*kind.get()) => dropped.push((*kind.get(), vertex)).0,
                entry => {
                    known.push(Arc::new(vertex));
                    *entry.insert_entry(known.len() - 1).get()
                }
            });
        }
        for (kind, vertex) in dropped.kept {
            let twins = self.compute_sets[set.index].twins.entry(vertex.name()).or_insert(Sample::EMPTY);
            twins.push((kind, Arc::new(vertex)));
        }
        self.push_array(set, tiles, kinds)
    }

    /// Adds a vertex on `tile`: an [array](Self::add_array) of one.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn add_vertex(
        &mut self,
        set: ComputeSet,
        tile: usize,
        vertex: impl Into<Box<dyn Vertex>>,
    ) -> Connector<'_> {
        self.add_array(set, Series::strided(tile, 1, 0), vertex)
    }

    /// [`add_each`](Self::add_each), for one member.
    ///
    /// # Panics
    /// If `set` belongs to another graph.
    pub fn add_alike(
        &mut self,
        set: ComputeSet,
        tile: usize,
        vertex: impl Vertex + Eq + Hash,
    ) -> Connector<'_> {
        self.add_each(set, [(tile, vertex)])
    }

    /// Refuses a graph that is past [`limits::VERTICES`].
    pub fn check_size(&self) -> crate::Result<()> {
        if self.size > limits::VERTICES { Err(Error::TooManyVertices) } else { Ok(()) }
    }

    /// The arrays of `set`, to be changed.
    fn arrays(&mut self, set: ComputeSet) -> &mut Arrays {
        assert_eq!(set.graph, self.id, "the compute set belongs to another graph");
        let arrays = &mut *self.compute_sets[set.index].arrays;
        arrays.notes = Notes::default();
        arrays
    }

    fn push_array(&mut self, set: ComputeSet, tiles: Series, kinds: Series) -> Connector<'_> {
        let each_run = tiles.runs().map(|(members, run)| if run.step == 0 { 1 } else { members.len() });
        let size =
            each_run.sum::<usize>().max(tiles.len() / limits::MEMBERS_AS_ONE).min(limits::VERTICES + 1);
        let (vertices, members) = (&mut self.compute_sets[set.index], tiles.len());
        (self.size, vertices.size) = (self.size + size, vertices.size + size);
        vertices.arrays.all.push(Array { tiles, kinds, connections: Vec::new() });
        Connector { graph: self.id, vertices, members }
    }
}

/// Connects the fields of the vertex, or of the array, that was just added.
pub struct Connector<'g> {
    graph: u32,
    vertices: &'g mut Vertices,
    members: usize,
}

impl Connector<'_> {
    /// Connects a field of every member to the elements of `tensor`, in row-major order, wherever they are.
    pub fn connect(self, field: &'static str, tensor: &Tensor) -> Self {
        let parts = Series::strided(0..tensor.len(), self.members, 0);
        self.connect_each(field, tensor, parts)
    }

    /// Connects a field of each member to its own part of the flattened `tensor`.
    pub fn connect_each(self, field: &'static str, tensor: &Tensor, parts: Series<Part>) -> Self {
        if tensor.graph != self.graph {
            return self.give(field, Given::Foreign);
        }
        let Vertices { variables, slots, .. } = self.vertices;
        let view = tensor.renumbered(|variable| {
            *slots.entry(variable).or_insert_with(|| {
                variables.push(variable);
                variables.len() - 1
            })
        });
        self.give(field, Given::Parts(view, parts))
    }

    /// Sets a [parameter](crate::Field::parameter) of every member.
    pub fn parameter(self, field: &'static str, value: u32) -> Self {
        let values = Series::strided(value as usize, self.members, 0);
        self.parameter_each(field, values)
    }

    /// Sets a [float parameter](crate::Field::float_parameter) of every member, which is rounded to its type.
    pub fn float_parameter(self, field: &'static str, value: f32) -> Self {
        self.parameter(field, value.to_bits())
    }

    /// Sets a parameter of each member to its own value, which must fit 32 bits.
    pub fn parameter_each(self, field: &'static str, values: Series) -> Self {
        self.give(field, Given::Parameter(values))
    }

    fn give(self, field: &'static str, given: Given) -> Self {
        self.vertices.arrays.all.last_mut().expect("an array was added").connections.push((field, given));
        self
    }
}
