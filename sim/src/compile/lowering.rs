//! Finds where a compute set's fields lie in tile memory, and what must move to put them there.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Uses;
use super::binding::bind;
use super::lowered::{Class, Job, Lowered};
use super::races::SharedWord;
use crate::compute_set::{Instance, Vertices};
use crate::dtype::WORD;
use crate::host::simd::LINE_BYTES;
use crate::tensor::Piece;
use crate::tensor::mapping::Layout;
use crate::timing::exchange::Traffic;
use crate::vertex::field::RegionRun;
use crate::vertex::field::{Field, Role, Shape};
use crate::{DType, Fault, Graph, Result, Workers};

/// What a compute set needs of each tile that it uses, besides variables.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) tile: usize,
    pub(crate) buffers: u64,
    pub(crate) scratch: u64,
    pub(crate) state: u64,
}

/// What the fields so far do to one variable.
struct Touched<'g> {
    variable: usize,
    layout: &'g Layout,
    is_constant: bool,
    is_read: bool,
    is_in_an_input: bool,
    written: usize,
    /// While each write lies past the one before, where the last ends.
    writes_end: Option<usize>,
}

impl Touched<'_> {
    #[inline]
    fn add(&mut self, piece: &Piece, role: Role) {
        self.is_read |= role.reads();
        self.is_in_an_input |= !role.writes();
        if role.writes() {
            self.written += piece.block.len();
            let follows =
                self.writes_end.is_some_and(|end| end <= piece.block.offset && piece.block.ascends());
            self.writes_end = follows.then(|| piece.block.last() + 1);
        }
    }

    fn could_race(&self) -> bool {
        self.written > 0 && (self.is_in_an_input || self.writes_end.is_none())
    }
}

/// A kind of vertex, once it has been met.
#[derive(Clone)]
struct MetKind {
    declared: Range<usize>,
    latest_class: Option<usize>,
}

struct Lowering<'g> {
    graph: &'g Graph,
    set: Lowered<'g>,
    kinds: Vec<Option<MetKind>>,
    classes_by_hash: FxHashMap<u64, usize>,
    /// The shapes of the vertex in hand.
    shapes: Vec<Shape>,
    touched: Vec<Touched<'g>>,
    touched_places: FxHashMap<usize, usize>,
    /// Each field nearly always has the same variable as it did in the vertex before.
    latest_touched: [usize; 1 << u8::BITS],
    needs: Vec<Needs>,
    traffic: [Traffic<'g>; 2],
    shared_words: Vec<SharedWord>,
}

/// Returns the set, what it needs of each tile, and what moves before it and after it.
pub(super) fn lower<'g>(
    graph: &'g Graph,
    vertices: &'g Vertices,
    path: String,
) -> Result<(Lowered<'g>, Vec<Needs>, [Traffic<'g>; 2])> {
    let count = vertices.instances.len();
    let set = Lowered {
        vertices,
        path,
        jobs: Vec::with_capacity(count),
        classes: Vec::with_capacity(vertices.kinds.len()),
        declared: Vec::new(),
        shapes: Vec::new(),
        bounds: Vec::with_capacity(vertices.connections.len() + 2 * count),
        uses: Uses::default(),
        bytes: 0,
        scattered_bytes: 0,
        interleaved: Default::default(),
    };
    let mut lowering = Lowering {
        graph,
        set,
        kinds: vec![None; vertices.kinds.len()],
        classes_by_hash: FxHashMap::default(),
        shapes: Vec::new(),
        touched: Vec::new(),
        touched_places: FxHashMap::default(),
        latest_touched: [0; _],
        needs: Vec::with_capacity(count.min(graph.target().total_tiles())),
        traffic: [Traffic::new(graph), Traffic::new(graph)],
        shared_words: Vec::new(),
    };
    let mut order: Vec<&Instance> = vertices.instances.iter().collect();
    order.sort_by_key(|instance| instance.tile);
    order.into_iter().try_for_each(|instance| lowering.add(instance))?;

    let Lowering { mut set, touched, needs, traffic, shared_words, .. } = lowering;
    if !shared_words.is_empty() || touched.iter().any(Touched::could_race) {
        set.check_races(graph, shared_words)?;
    }
    set.uses.reads.extend(touched.iter().filter(|touched| touched.is_read).map(|touched| touched.variable));
    let written = touched.iter().filter(|touched| touched.written > 0);
    set.uses.writes.extend(written.map(|touched| (touched.variable, touched.written)));
    Ok((set, needs, traffic))
}

impl<'g> Lowering<'g> {
    fn add(&mut self, instance: &Instance) -> Result<()> {
        let (target, set) = (self.graph.target(), &mut self.set);
        let declare = || {
            let start = set.declared.len();
            set.declared.extend(set.vertices.vertex(instance).fields());
            MetKind { declared: start..set.declared.len(), latest_class: None }
        };
        let declared = self.kinds[instance.kind].get_or_insert_with(declare).declared.clone();
        self.shapes.resize(declared.len(), Shape::default());
        let first_bound = set.bounds.len();
        let bound = if instance.tile >= target.total_tiles() {
            Err((None, Fault::Unmapped { tiles: target.total_tiles() }))
        } else if declared.len() > usize::from(u8::MAX) {
            Err((None, Fault::Unsupported("a vertex can have at most 255 fields")))
        } else {
            bind(set.vertices, instance, &set.declared[declared.clone()], &mut set.bounds, &mut self.shapes)
        };
        bound.map_err(|(field, fault)| set.instance_error(instance, field, fault))?;

        let mut needs = self.needs.pop_if(|last| last.tile == instance.tile).unwrap_or_default();
        needs.tile = instance.tile;
        // The entry point; then a pointer and a length for each field, and a descriptor for each region.
        needs.state += (WORD + set.vertices.vertex(instance).table_bytes()) as u64;
        let mut scratch = 0;
        for at in 0..declared.len() {
            let (field, shape) = (&self.set.declared[declared.start + at], &mut self.shapes[at]);
            let bytes = shape.len * field.dtype.bytes();
            let padded = ((bytes + target.data_path_bytes - 1) & !(target.data_path_bytes - 1)) as u64;
            shape.misalignment = 0;
            shape.regions.clear();
            self.set.bytes += bytes;
            needs.state += WORD as u64 * if field.role == Role::Parameter { 1 } else { 2 };
            match field.role {
                Role::Parameter => {}
                Role::Scratch => {
                    scratch += padded;
                    self.set.interleaved.scratch |= field.interleaved;
                }
                _ => {
                    let (field, pieces) = (*field, self.set.pieces(&self.set.bounds[first_bound + at]));
                    needs.buffers += if self.place(instance, (at, &field), pieces)? { 0 } else { padded };
                    needs.state +=
                        self.shapes[at].regions.iter().map(|run| (run.count * WORD) as u64).sum::<u64>();
                }
            }
        }
        let class = self.class(instance);
        // Single-worker vertices may run side by side, and others run one after another.
        let side_by_side =
            if self.set.classes[class].workers == Workers::One { target.workers as u64 } else { 1 };
        needs.scratch = needs.scratch.max((needs.scratch + scratch).min(scratch * side_by_side));
        self.needs.push(needs);
        self.set.jobs.push(Job { tile: instance.tile, class, first_bound });
        Ok(())
    }

    /// The class of the vertex in hand.
    fn class(&mut self, instance: &Instance) -> usize {
        let (set, kind) = (&mut self.set, self.kinds[instance.kind].as_mut().expect("it has been met"));
        let fits = |&class: &usize| {
            set.classes[class].kind == instance.kind && set.fields(&set.classes[class]).1 == self.shapes
        };
        if let Some(latest) = kind.latest_class.filter(fits) {
            return latest;
        }
        // Most kinds have one class, and are never looked up.
        let hash = |shapes: &[Shape]| FxBuildHasher.hash_one((instance.kind, shapes));
        let known = kind.latest_class.and_then(|latest| {
            self.classes_by_hash.insert(hash(set.fields(&set.classes[latest]).1), latest);
            self.classes_by_hash.get(&hash(&self.shapes)).copied().filter(fits)
        });
        *kind.latest_class.insert(known.unwrap_or_else(|| {
            let vertex = set.vertices.vertex(instance);
            set.classes.push(Class {
                vertex,
                name: vertex.name(),
                workers: vertex.workers(),
                kind: instance.kind,
                declared: kind.declared.clone(),
                first_shape: set.shapes.len(),
            });
            set.shapes.extend_from_slice(&self.shapes);
            set.classes.len() - 1
        }))
    }

    #[inline]
    fn touch(&mut self, at: usize, variable: usize) -> Result<&mut Touched<'g>> {
        if self.touched.get(self.latest_touched[at]).is_none_or(|latest| latest.variable != variable) {
            let layout = self.graph.layout(variable)?;
            self.latest_touched[at] = *self.touched_places.entry(variable).or_insert_with(|| {
                self.touched.push(Touched {
                    variable,
                    layout,
                    is_constant: self.graph.variables[variable].constant.is_some(),
                    is_read: false,
                    is_in_an_input: false,
                    written: 0,
                    writes_end: Some(0),
                });
                self.touched.len() - 1
            });
        }
        Ok(&mut self.touched[self.latest_touched[at]])
    }

    /// Finds where a connected field is in tile memory. If it needs a buffer, routes it and returns false.
    fn place(&mut self, instance: &Instance, (at, field): (usize, &Field), pieces: &[Piece]) -> Result<bool> {
        let (graph, tile, len) = (self.graph, instance.tile, self.shapes[at].len);
        let (size, vector) = (field.dtype.bytes(), graph.target().data_path_bytes);
        let (mut is_local, mut lone_start) = (true, None);
        for piece in pieces {
            if piece.block.as_range().is_none() && piece.block.width() * size < LINE_BYTES {
                self.set.scattered_bytes += piece.block.len() * size;
            }
            let fault = match self.touch(at, piece.variable) {
                Err(error) => Fault::BadMapping(error.to_string()),
                Ok(touched) if touched.is_constant && field.role.writes() => {
                    Fault::WritesConstant { variable: graph.variables[piece.variable].name.clone() }
                }
                Ok(touched) => {
                    touched.add(piece, field.role);
                    match touched.layout.run_address(&piece.block) {
                        Some((holder, start)) => {
                            (is_local, lone_start) = (is_local && holder == tile, Some(start))
                        }
                        None => is_local = is_local && touched.layout.is_on(&piece.block, tile),
                    }
                    continue;
                }
            };
            return Err(self.set.instance_error(instance, Some(field.name), fault));
        }
        let start = match (is_local, pieces, lone_start) {
            (false, ..) => None,
            (_, [_], Some(start)) => Some(start),
            _ => packed_start(graph, pieces)?,
        };
        let misalignment = |start: usize| (start * size) & (vector - 1);
        let boundary = vector << u8::from(field.interleaved);
        let start = start.filter(|&start| !field.aligned || (start * size).is_multiple_of(boundary));
        let in_place = start.is_some() || (is_local && field.role == Role::Regions);
        if field.interleaved {
            self.set.interleaved.buffers |= !in_place;
            self.set
                .interleaved
                .variables
                .extend(pieces.iter().filter(|_| in_place).map(|piece| piece.variable));
        }
        let shape = &mut self.shapes[at];
        shape.misalignment = misalignment(start.unwrap_or(0));
        if field.role == Role::Regions {
            pieces
                .iter()
                .try_for_each(|piece| list_regions(graph, field, piece, in_place, &mut shape.regions))?;
        }
        if !in_place {
            for piece in pieces {
                let (elements, landing) =
                    ((piece.variable, &piece.block), (tile, piece.end - piece.block.len()));
                if field.role.reads() {
                    self.traffic[0].add(elements, landing, false, piece.end == len)?;
                }
                if field.role.writes() {
                    self.traffic[1].add(elements, landing, true, false)?;
                }
            }
        } else if let (Some(start), DType::F16, [first, ..], true) =
            (start, field.dtype, pieces, field.role.writes())
        {
            let last = pieces[pieces.len() - 1].block.last();
            for (edge, element) in [(start, first.block.offset), (start + len, last)] {
                if edge % 2 == 1 {
                    self.shared_words.push((
                        (first.variable, tile, edge / 2),
                        element,
                        self.set.jobs.len(),
                        field.name,
                    ));
                }
            }
        }
        Ok(in_place)
    }
}

/// If pieces that are all on one tile lie there end to end, where they start in their variable's part.
fn packed_start(graph: &Graph, pieces: &[Piece]) -> Result<Option<usize>> {
    let Some(first) = pieces.first() else { return Ok(Some(0)) };
    let layout = graph.layout(first.variable)?;
    let start = layout.address(first.block.offset).1;
    let in_line = |Piece { variable, block, end }: &Piece| {
        *variable == first.variable
            && block.ascends()
            && layout.address(block.last()).1 + 1 == start + end
            && (*end == block.len() || layout.address(block.offset).1 + block.len() == start + end)
    };
    Ok(pieces.iter().all(in_line).then_some(start))
}

/// Lists a piece's runs as they lie in tile memory: in their variable, or end to end in a buffer.
fn list_regions(
    graph: &Graph,
    field: &Field,
    piece: &Piece,
    in_place: bool,
    regions: &mut Vec<RegionRun>,
) -> Result<()> {
    let (layout, block) = (graph.layout(piece.variable)?, &piece.block);
    let (size, vector) = (graph.variables[piece.variable].dtype.bytes(), graph.target().data_path_bytes);
    let (len, count) = (block.run_len(), block.len() / block.run_len());
    let address = |run: usize| {
        size * if in_place {
            layout.address(block.nth(run * len)).1
        } else {
            piece.end - block.len() + run * len
        }
    };
    let pitch = if count > 1 { address(1).wrapping_sub(address(0)) % vector } else { 0 };
    regions.extend((0..len).step_by(field.longest_region).map(|start| RegionRun {
        count,
        len: field.longest_region.min(len - start),
        misalignment: (address(0) + start * size) % vector,
        pitch,
    }));
    Ok(())
}
