//! Checks a compute set's connections, and finds what must move to satisfy them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Uses;
use crate::exchange::Traffic;
use crate::field::{Field, Length, Role};
use crate::graph::{Given, Instance, Vertices};
use crate::tensor::Piece;
use crate::tensor::footprint::Footprint;
use crate::worker::memory::WORD;
use crate::worker::span::RegionRun;
use crate::{DType, Error, Fault, Graph, Result, VertexError, Workers};

/// A field and what it is connected to.
#[derive(Clone, Default)]
pub(crate) struct Bound {
    pub(crate) pieces: Range<usize>,
    pub(crate) regions: Range<usize>,
    /// Elements; for a parameter, its value.
    pub(crate) len: usize,
    pub(crate) misalignment: usize,
}

pub(crate) struct Job {
    pub(crate) instance: usize,
    pub(crate) tile: usize,
    pub(crate) workers: Workers,
    declaration: usize,
    first_bound: usize,
}

/// A compute set that is ready to run. No two of its fields overlap unless both are only read.
pub(crate) struct Lowered<'g> {
    pub(crate) vertices: &'g Vertices,
    /// Its full debug name, for errors.
    pub(crate) path: String,
    /// In tile order, and within a tile in the order that they were added.
    pub(crate) jobs: Vec<Job>,
    declarations: Vec<Vec<Field>>,
    bounds: Vec<Bound>,
    pub(crate) regions: Vec<RegionRun>,
    pub(crate) uses: Uses,
    /// Bytes in all fields: a measure of the host's work.
    pub(crate) bytes: usize,
}

/// What a compute set needs of each tile that it uses, besides variables.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) tile: usize,
    pub(crate) buffers: u64,
    pub(crate) scratch: u64,
    pub(crate) state: u64,
}

impl<'g> Lowered<'g> {
    pub(crate) fn fields(&self, job: &Job) -> (&[Field], &[Bound]) {
        let declared = &self.declarations[job.declaration];
        (declared, &self.bounds[job.first_bound..][..declared.len()])
    }

    pub(crate) fn pieces(&self, bound: &Bound) -> &'g [Piece] {
        &self.vertices.pieces[bound.pieces.clone()]
    }

    pub(crate) fn instance(&self, job: &Job) -> &'g Instance {
        &self.vertices.instances[job.instance]
    }

    /// Every connected piece, with its job and field.
    pub(crate) fn all_pieces(&self) -> impl Iterator<Item = (&Job, &Field, &'g Piece)> {
        self.jobs.iter().flat_map(move |job| {
            let (declared, bounds) = self.fields(job);
            declared.iter().zip(bounds).flat_map(move |(field, bound)| {
                self.pieces(bound).iter().map(move |piece| (job, field, piece))
            })
        })
    }

    pub(crate) fn error(&self, instance: &Instance, field: Option<&'static str>, fault: Fault) -> Error {
        let (compute_set, tile, vertex) = (self.path.clone(), instance.tile, instance.vertex.name());
        Box::new(VertexError { compute_set, tile, vertex, field, fault }).into()
    }

    /// Returns the set, what it needs of each tile, and what moves before it and after it.
    pub(crate) fn new(
        graph: &'g Graph,
        vertices: &'g Vertices,
        path: String,
    ) -> Result<(Self, Vec<Needs>, [Traffic<'g>; 2])> {
        let mut set = Self {
            vertices,
            path,
            jobs: Vec::with_capacity(vertices.instances.len()),
            declarations: Vec::new(),
            bounds: Vec::with_capacity(vertices.connections.len()),
            regions: Vec::new(),
            uses: Uses::default(),
            bytes: 0,
        };
        let mut order: Vec<usize> = (0..vertices.instances.len()).collect();
        order.sort_by_key(|&index| vertices.instances[index].tile);
        let mut traffic = [Traffic::new(graph), Traffic::new(graph)];
        let mut needs: Vec<Needs> = Vec::with_capacity(order.len().min(graph.target().total_tiles()));
        let mut shared_words = Vec::new();
        for index in order {
            let instance = &vertices.instances[index];
            set.bind(graph, index).map_err(|(field, fault)| set.error(instance, field, fault))?;
            if needs.last().is_none_or(|last| last.tile != instance.tile) {
                needs.push(Needs { tile: instance.tile, ..Needs::default() });
            }
            set.place(graph, needs.last_mut().expect("just pushed"), &mut traffic, &mut shared_words)?;
        }
        set.check_races(graph, shared_words)?;
        Ok((set, needs, traffic))
    }

    /// Matches a vertex's connections to the fields that it declares.
    fn bind(
        &mut self,
        graph: &Graph,
        index: usize,
    ) -> std::result::Result<(), (Option<&'static str>, Fault)> {
        let instance = &self.vertices.instances[index];
        let (tiles, declared) = (graph.target().total_tiles(), instance.vertex.fields());
        if instance.tile >= tiles {
            return Err((None, Fault::Unmapped { tiles }));
        } else if declared.len() > usize::from(u8::MAX) {
            return Err((None, Fault::Unsupported("a vertex can have at most 255 fields")));
        }
        let connections = &self.vertices.connections[instance.connections.clone()];
        for (at, &(name, _)) in connections.iter().enumerate() {
            if !declared.iter().any(|field| field.name == name && field.role != Role::Scratch) {
                return Err((Some(name), Fault::NoSuchField { name, wanted: "connectable field" }));
            } else if connections[..at].iter().any(|earlier| earlier.0 == name) {
                return Err((Some(name), Fault::ConnectedTwice));
            }
        }
        let first_bound = self.bounds.len();
        for field in &declared {
            let given = connections.iter().find(|(name, _)| *name == field.name).map(|(_, given)| given);
            let bound = match (field.role, given) {
                (Role::Scratch, _) => Ok(Bound::default()),
                (_, None) => Err(Fault::Unconnected),
                (_, Some(Given::Foreign)) => Err(Fault::ForeignTensor),
                (Role::Parameter, Some(&Given::Parameter(value))) => {
                    Ok(Bound { len: value as usize, ..Bound::default() })
                }
                (Role::Parameter, _) => {
                    Err(Fault::Unsupported("it is a parameter: set it, do not connect it"))
                }
                (_, Some(Given::Parameter(_))) => {
                    Err(Fault::Unsupported("it is not a parameter: connect it"))
                }
                (_, Some(&Given::Tensor { dtype, .. })) if dtype != field.dtype => {
                    Err(Fault::WrongType { declared: field.dtype, found: dtype })
                }
                (_, Some(Given::Tensor { pieces, .. })) => {
                    let len = self.vertices.pieces[pieces.clone()].last().map_or(0, |piece| piece.end);
                    Ok(Bound { pieces: pieces.clone(), len, ..Bound::default() })
                }
            };
            self.bounds.push(bound.map_err(|fault| (Some(field.name), fault))?);
        }
        let bounds = &mut self.bounds[first_bound..];
        for (at, field) in declared.iter().enumerate() {
            let needed = match field.length {
                Length::Any => continue,
                Length::Exactly(len) => len,
                Length::Like(name, extra) => match declared.iter().position(|other| other.name == name) {
                    Some(other) => bounds[other].len + extra,
                    None => return Err((Some(field.name), Fault::NoSuchField { name, wanted: "field" })),
                },
            };
            if field.role == Role::Scratch {
                bounds[at].len = needed;
            } else if bounds[at].len != needed {
                return Err((Some(field.name), Fault::WrongSize { needed, found: bounds[at].len }));
            }
        }
        let recent = self.declarations.len().saturating_sub(4)..self.declarations.len();
        let declaration =
            recent.rev().find(|&known| self.declarations[known] == declared).unwrap_or_else(|| {
                self.declarations.push(declared);
                self.declarations.len() - 1
            });
        self.jobs.push(Job {
            instance: index,
            tile: instance.tile,
            workers: instance.vertex.workers(),
            declaration,
            first_bound,
        });
        Ok(())
    }

    /// Finds where each field of the newest job is in tile memory, and routes those that need a buffer.
    fn place(
        &mut self,
        graph: &Graph,
        needs: &mut Needs,
        traffic: &mut [Traffic; 2],
        shared_words: &mut Vec<SharedWord>,
    ) -> Result<()> {
        let (number, vector) = (self.jobs.len() - 1, graph.target().data_path_bytes);
        let job = &self.jobs[number];
        let mut scratch = 0;
        // The entry point; then a pointer and a length for each field, and a descriptor for each region.
        needs.state += WORD as u64;
        for (at, field) in self.declarations[job.declaration].iter().enumerate() {
            let (len, size) = (self.bounds[job.first_bound + at].len, field.dtype.bytes());
            let pieces = &self.vertices.pieces[self.bounds[job.first_bound + at].pieces.clone()];
            needs.state += WORD as u64 * if field.role == Role::Parameter { 1 } else { 2 };
            if field.role == Role::Parameter {
                continue;
            }
            self.bytes += len * size;
            let padded = (len * size).next_multiple_of(vector) as u64;
            if field.role == Role::Scratch {
                scratch += padded;
                continue;
            }
            let mut is_local = true;
            for piece in pieces {
                let variable = &graph.variables[piece.variable];
                let fail = |fault| self.error(self.instance(job), Some(field.name), fault);
                let layout = graph
                    .layout(piece.variable)
                    .map_err(|error| fail(Fault::BadMapping(error.to_string())))?;
                if field.role.writes() && variable.constant.is_some() {
                    return Err(fail(Fault::WritesConstant { variable: variable.name.clone() }));
                }
                is_local = is_local && layout.is_on(&piece.block, job.tile);
                self.uses.add(piece, field.role.reads(), field.role.writes());
            }
            let start = if is_local { packed_start(graph, pieces)? } else { None };
            let start = start.filter(|start| !field.aligned || (start * size).is_multiple_of(vector));
            let in_place = start.is_some() || (is_local && field.role == Role::Regions);
            let first_region = self.regions.len();
            if field.role == Role::Regions {
                pieces
                    .iter()
                    .try_for_each(|piece| list_regions(graph, field, piece, in_place, &mut self.regions))?;
                needs.state +=
                    self.regions[first_region..].iter().map(|run| (run.count * WORD) as u64).sum::<u64>();
            }
            let bound = &mut self.bounds[job.first_bound + at];
            (bound.misalignment, bound.regions) =
                (start.unwrap_or(0) * size % vector, first_region..self.regions.len());
            if !in_place {
                needs.buffers += padded;
                for piece in pieces {
                    let (elements, landing) =
                        ((piece.variable, &piece.block), (job.tile, piece.end - piece.block.len()));
                    if field.role.reads() {
                        traffic[0].add(elements, landing, false, piece.end == len)?;
                    }
                    if field.role.writes() {
                        traffic[1].add(elements, landing, true, false)?;
                    }
                }
            } else if let (Some(start), DType::F16, [first, ..], true) =
                (start, field.dtype, pieces, field.role.writes())
            {
                let last = pieces[pieces.len() - 1].block.last();
                let ends = [(start, first.block.offset), (start + len, last)]
                    .into_iter()
                    .filter(|(edge, _)| edge % 2 == 1);
                shared_words.extend(ends.map(|(edge, element)| {
                    ((first.variable, job.tile, edge / 2), element, number, field.name)
                }));
            }
        }
        // Single-worker vertices may run side by side, and others run one after another.
        let side_by_side = if job.workers == Workers::One { graph.target().workers as u64 } else { 1 };
        needs.scratch = needs.scratch.max((needs.scratch + scratch).min(scratch * side_by_side));
        Ok(())
    }

    /// The engine's threads rely on this: no element that one field writes is in any other.
    fn check_races(&self, graph: &Graph, mut shared_words: Vec<SharedWord>) -> Result<()> {
        let name = |variable: usize| graph.variables[variable].name.clone();
        let describe = |job: &Job, field| {
            format!("field `{field}` of vertex `{}` on tile {}", self.instance(job).vertex.name(), job.tile)
        };
        let writer_of = |variable: usize, element: usize| {
            let holds = |piece: &Piece| {
                let mut found = false;
                piece.block.for_each_run(|run| found |= run.contains(&element));
                found
            };
            let mut writers = self.all_pieces().filter(|(_, field, piece)| {
                field.role.writes() && piece.variable == variable && holds(piece)
            });
            writers.next().map(|(job, field, _)| describe(job, field.name)).unwrap_or_default()
        };
        let mut written: FxHashMap<usize, Footprint> = FxHashMap::default();
        for (job, field, Piece { variable, block, .. }) in
            self.all_pieces().filter(|(_, field, _)| field.role.writes())
        {
            let footprint =
                written.entry(*variable).or_insert_with(|| Footprint::new(graph.variables[*variable].len));
            if let Some(element) = footprint.insert_new(block) {
                let fault = Fault::VerticesWriteOneWord {
                    variable: name(*variable),
                    element,
                    other: writer_of(*variable, element),
                };
                return Err(self.error(self.instance(job), Some(field.name), fault));
            }
        }
        for (job, field, Piece { variable, block, .. }) in
            self.all_pieces().filter(|(_, field, _)| !field.role.writes())
        {
            if let Some(element) =
                written.get_mut(variable).and_then(|footprint| footprint.first_inside(block))
            {
                let fault = Fault::VertexReadsWrite {
                    variable: name(*variable),
                    element,
                    other: writer_of(*variable, element),
                };
                return Err(self.error(self.instance(job), Some(field.name), fault));
            }
        }
        shared_words.sort_unstable();
        match shared_words.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(&[(_, _, first, first_field), ((variable, ..), element, second, field)]) => {
                let fault = Fault::VerticesWriteOneWord {
                    variable: name(variable),
                    element,
                    other: describe(&self.jobs[first], first_field),
                };
                Err(self.error(self.instance(&self.jobs[second]), Some(field), fault))
            }
            _ => Ok(()),
        }
    }
}

/// A word of which a field writes only one half: its variable, tile and address; the element; the job and field.
type SharedWord = ((usize, usize, usize), usize, usize, &'static str);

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
