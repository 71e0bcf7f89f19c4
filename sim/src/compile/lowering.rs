//! Finds where a compute set's fields lie in tile memory, and what must move to put them there.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::binding::{Misconnected, check_lengths};
use super::races::SharedWord;
use super::segments::{self, Segment};
use super::set::CompiledSet;
use super::strides::{self, Strides};
use super::wiring::{Class, Operand, Run, Wiring};
use crate::dtype::WORD;
use crate::graph::compute_set::{Given, Vertices};
use crate::tensor::block::{Block, Dim};
use crate::tensor::mapping::Layout;
use crate::tensor::series::Cursor;
use crate::tensor::{List, Piece};
use crate::timing::exchange::{Alike, Held, Traffic};
use crate::vertex::field::{Field, RegionRun, Role, Shape};
use crate::{DType, Error, Fault, Graph, PerTile, Site, Target, VertexError, Workers};

/// What a compute set needs of each tile that it uses, besides variables.
#[derive(Clone, Copy, Default)]
struct Needs {
    tile: usize,
    buffers: u64,
    scratch: u64,
    state: u64,
}

/// What the fields so far do to the variable in one slot.
#[derive(Clone, Default)]
struct Touched {
    is_read: bool,
    is_in_an_input: bool,
    written: usize,
    /// Where the last write ends, and whether any has failed to lie past the one before.
    writes_end: usize,
    is_unordered: bool,
}

impl Touched {
    #[inline]
    fn add(&mut self, block: &Block, role: Role) {
        self.is_unordered |= role.writes() && !block.ascends();
        self.add_range(role, block.len(), block.offset..block.last() + 1);
    }

    /// Adds `len` ascending elements that lie within `bounds`.
    #[inline]
    fn add_range(&mut self, role: Role, len: usize, bounds: Range<usize>) {
        self.is_read |= role.reads();
        self.is_in_an_input |= !role.writes();
        if role.writes() {
            self.written += len;
            self.is_unordered |= bounds.start < self.writes_end;
            self.writes_end = bounds.end;
        }
    }

    fn could_race(&self) -> bool {
        self.written > 0 && (self.is_in_an_input || self.is_unordered)
    }
}

/// A field of the array and the kind in hand.
struct Connected<'g> {
    field: Field,
    given: Option<&'g Given>,
    cursor: Cursor,
    /// Of the run in hand.
    strides: Strides,
}

/// A member that is looked at: one of the first few of a run.
#[derive(Clone, Copy)]
struct Proxy {
    tile: usize,
    index: usize,
    /// How many members it stands for.
    times: usize,
    /// How many the run has, if this is its first.
    leads: Option<usize>,
}

struct Lowering<'g> {
    graph: &'g Graph,
    vertices: &'g Vertices,
    operands: &'g [Operand],
    wiring: Wiring,
    /// What each kind's classes share, once it has been met.
    kinds: Vec<Option<Class>>,
    classes_by_hash: FxHashMap<u64, usize>,
    /// The array and the kind in hand, their fields, and the shapes of the member in hand.
    in_hand: Option<(usize, usize)>,
    fields: Vec<Connected<'g>>,
    shapes: Vec<Shape>,
    touched: Vec<Touched>,
    needs: Vec<Needs>,
    traffic: [Traffic<'g>; 2],
    shared_words: Vec<SharedWord>,
}

/// Checks and prices the vertices on all tiles, or on only those that are `probed`.
pub(super) fn lower(
    graph: &Graph,
    vertices: &Vertices,
    operands: Vec<Operand>,
    probed: Option<[usize; 3]>,
    path: &str,
) -> crate::Result<Arc<Wiring>> {
    let error = |tile, kind: usize, (field, fault)| {
        let vertex = vertices.arrays.kinds[kind].name();
        Error::from(Box::new(VertexError {
            compute_set: path.to_owned(),
            tile,
            vertex,
            field,
            site: Site::default(),
            fault,
        }))
    };
    for array in vertices.arrays.all.iter().filter(|array| !array.tiles.is_empty()) {
        array.check_series().map_err(|fault| error(array.tiles.get(0), array.kinds.get(0), fault))?;
    }
    let segments = segments::by_tile(&vertices.arrays, probed);
    let (runs, cycles) = (Vec::with_capacity(segments.len()), Vec::with_capacity(segments.len()));
    let mut lowering = Lowering {
        graph,
        vertices,
        operands: &operands,
        wiring: Wiring { runs, cycles, probed, ..Wiring::default() },
        kinds: vec![None; vertices.arrays.kinds.len()],
        classes_by_hash: FxHashMap::default(),
        in_hand: None,
        fields: Vec::new(),
        shapes: Vec::new(),
        touched: vec![Touched::default(); operands.len()],
        needs: Vec::with_capacity(segments.len().min(graph.target().total_tiles())),
        traffic: [Traffic::new(&graph.fabric), Traffic::new(&graph.fabric)],
        shared_words: Vec::new(),
    };
    let mut cursor = Cursor::default();
    for Segment { tile, array, members: Range { mut start, end } } in segments {
        while start < end {
            let kinds = vertices.arrays.all[array].kinds.run_from(start, &mut cursor);
            let members = start..if kinds.step == 0 { kinds.end.min(end) } else { start + 1 };
            start = members.end;
            lowering
                .add(Segment { tile, array, members }, kinds.first)
                .map_err(|fault| error(tile, kinds.first, fault))?;
        }
    }

    let Lowering { mut wiring, touched, needs, traffic, shared_words, .. } = lowering;
    [wiring.before, wiring.after] = traffic.map(Traffic::price);
    for (slot, touched) in touched.iter().enumerate() {
        wiring.uses.reads.extend(touched.is_read.then_some(slot));
        wiring.uses.writes.extend((touched.written > 0).then_some((slot, touched.written)));
    }
    let per_tile = |bytes: fn(&Needs) -> u64| {
        let bytes = needs.iter().map(|needs| (needs.tile, bytes(needs)));
        PerTile::sparse(graph.target().total_tiles(), bytes, 0)
    };
    (wiring.buffers, wiring.scratch) = (per_tile(|needs| needs.buffers), per_tile(|needs| needs.scratch));
    wiring.state = needs.iter().map(|needs| (needs.tile, needs.state)).collect();
    let wiring = Arc::new(Wiring { operands, ..wiring });
    // A probe never runs.
    if probed.is_none() && (!shared_words.is_empty() || touched.iter().any(Touched::could_race)) {
        CompiledSet::new(vertices, Arc::clone(&wiring), path.to_owned()).check_races(graph, shared_words)?;
    }
    Ok(wiring)
}

impl<'g> Lowering<'g> {
    /// Adds members of one kind.
    fn add(&mut self, Segment { tile, array, members }: Segment, kind: usize) -> Result<(), Misconnected> {
        let target = self.graph.target();
        if tile >= target.total_tiles() {
            return Err((None, Fault::Unmapped { tiles: target.total_tiles() }));
        }
        let like = self.take_up(array, kind)?;
        // Whatever its stride, a field of halves or more has the same alignment again after this many members.
        let is_interleaved = self.fields.iter().any(|connected| connected.field.interleaved);
        let period = (target.data_path_bytes / 2).max(2) << u8::from(is_interleaved);
        // Looking for a run costs more than a member does, so each failure doubles the wait.
        let (mut first, mut next_try, mut wait) = (members.start, members.start, period);
        while first < members.end {
            let mut count = 1;
            if first >= next_try && members.end - first > period {
                count =
                    self.run_length(tile, first..members.end).filter(|&count| count > period).unwrap_or(1);
                wait = if count == 1 { 2 * wait } else { period };
                next_try = first + wait / 2;
            }
            let (cycle, period) = (self.wiring.cycles.len(), period.min(count));
            for n in 0..period {
                let (times, leads) = ((count - n).div_ceil(period), (n == 0).then_some(count));
                self.look_at(Proxy { tile, index: first + n, times, leads }, &like)?;
                let class = self.class(&like);
                self.wiring.cycles.push(class as u32);
            }
            let [tile, array, index, len, cycle, period] =
                [tile, array, first, count, cycle, period].map(|n| n as u32);
            self.wiring.runs.push(Run { tile, array, first: index, count: len, cycle, period });
            first += count;
        }
        Ok(())
    }

    /// Makes these the array and the kind in hand.
    #[inline]
    fn take_up(&mut self, array: usize, kind: usize) -> Result<Class, Misconnected> {
        let (arrays, all) = (&self.vertices.arrays, &mut self.wiring.declared);
        let like = self.kinds[kind].get_or_insert_with(|| {
            let (start, vertex) = (all.len(), &arrays.kinds[kind]);
            all.extend(vertex.fields());
            Class {
                kind,
                workers: vertex.workers(),
                table_bytes: vertex.table_bytes(),
                declared: start..all.len(),
                first_shape: 0,
            }
        });
        if self.in_hand.replace((array, kind)) != Some((array, kind)) {
            let (array, fields) = (&arrays.all[array], &all[like.declared.clone()]);
            array.check_fields(fields)?;
            let mut cursors = [Cursor::default(); 8];
            cursors.iter_mut().zip(self.fields.drain(..)).for_each(|(cursor, old)| *cursor = old.cursor);
            self.fields.extend(fields.iter().enumerate().map(|(at, &field)| Connected {
                field,
                given: array.given(&field),
                cursor: cursors.get(at).copied().unwrap_or_default(),
                strides: Strides::default(),
            }));
            self.shapes.resize(fields.len(), Shape::default());
        }
        Ok(like.clone())
    }

    /// How many of `members` make a [`Run`]. It leaves the strides of each field.
    fn run_length(&mut self, tile: usize, members: Range<usize>) -> Option<usize> {
        let (mut count, mut pieces) = (members.len(), List::new());
        for Connected { field, given, cursor, strides } in &mut self.fields {
            let Some(Given::Parts(view, parts)) = given else { continue };
            let parts = parts.run_from(members.start, cursor);
            (count, *strides) = (count.min(parts.end - members.start), Strides::default());
            pieces.clear();
            view.list_part(parts.first, &mut pieces);
            for Piece { variable, block, .. } in &pieces {
                let layout = self.operands[*variable].layout.as_deref()?;
                // While messages are few enough to schedule, each must be listed in its turn.
                let stays = pieces.len() == 1
                    && !field.aligned
                    && layout.run_address(block).is_some_and(|at| at.0 == tile);
                let directions = [field.role.reads(), field.role.writes()];
                let is_listed =
                    self.traffic.iter().zip(directions).any(|(traffic, moves)| moves && !traffic.is_dense());
                if count == 1 || (is_listed && !stays) || (parts.step > 0 && pieces.len() > 1) {
                    return None;
                } else if parts.step > 0 {
                    *strides = strides::of_field(view, parts, block, layout, count)?;
                    count = strides.count;
                }
                // Halves that are written may share a word with another member's.
                let edges = || block.len() | strides.elements | layout.address(block.offset).1;
                if field.role.writes() && field.dtype == DType::F16 && edges() % 2 == 1 {
                    return None;
                }
            }
        }
        Some(count)
    }

    /// Finds the shapes of a member's fields, and counts what it and those that it stands for need.
    #[inline]
    fn look_at(&mut self, proxy: Proxy, like: &Class) -> Result<(), Misconnected> {
        let (target, mut pieces) = (self.graph.target(), List::new());
        // The entry point; then a pointer and a length for each field, and a descriptor for each region.
        let (mut state, mut buffers, mut scratch) = (1, 0, 0);
        let padded = |field: &Field, len: usize| {
            (len * field.dtype.bytes() + target.data_path_bytes - 1) & !(target.data_path_bytes - 1)
        };
        for at in 0..self.fields.len() {
            let (Connected { field, given, cursor, .. }, shape) =
                (&mut self.fields[at], &mut self.shapes[at]);
            (shape.len, shape.misalignment) = (0, 0);
            shape.regions.clear();
            state += if field.role == Role::Parameter { 1 } else { 2 };
            if let (Some(Given::Parts(view, parts)), field) = (*given, *field) {
                let part = parts.run_from(proxy.index, cursor).first;
                shape.len = part.len();
                if (part.is_empty() && !field.interleaved) || self.place_plainly(proxy, at, view.run_of(part))
                {
                    continue;
                }
                pieces.clear();
                view.list_part(part, &mut pieces);
                let in_place = self.place(proxy, at, &pieces).map_err(|fault| (Some(field.name), fault))?;
                buffers += if in_place { 0 } else { padded(&field, part.len()) };
                state += self.shapes[at].regions.iter().map(|run| run.count).sum::<usize>();
            }
        }
        let declared = &self.wiring.declared[like.declared.clone()];
        check_lengths(declared, &mut self.shapes)?;
        for (field, shape) in
            declared.iter().zip(&self.shapes).filter(|(field, _)| field.role == Role::Scratch)
        {
            scratch += padded(field, shape.len) as u64;
            self.wiring.interleaved.scratch |= field.interleaved;
        }
        let mut needs = self.needs.pop_if(|last| last.tile == proxy.tile).unwrap_or_default();
        needs.tile = proxy.tile;
        needs.state += ((state * WORD + like.table_bytes) * proxy.times) as u64;
        needs.buffers += (buffers * proxy.times) as u64;
        // Single-worker vertices may run side by side, and others run one after another.
        let side_by_side = if like.workers == Workers::One { target.workers as u64 } else { 1 };
        needs.scratch =
            needs.scratch.max((needs.scratch + scratch * proxy.times as u64).min(scratch * side_by_side));
        self.needs.push(needs);
        Ok(())
    }

    /// The class of the member in hand.
    #[inline]
    fn class(&mut self, like @ &Class { kind, .. }: &Class) -> usize {
        let (wiring, hash) = (&mut self.wiring, FxBuildHasher.hash_one((kind, &self.shapes)));
        let fits =
            |&class: &usize| wiring.classes[class].kind == kind && wiring.fields(class).1 == self.shapes;
        self.classes_by_hash.get(&hash).copied().filter(fits).unwrap_or_else(|| {
            self.classes_by_hash.insert(hash, wiring.classes.len());
            wiring.classes.push(Class { first_shape: wiring.shapes.len(), ..like.clone() });
            wiring.shapes.extend_from_slice(&self.shapes);
            wiring.classes.len() - 1
        })
    }

    /// The layout of the variable in a slot, if `field` may use it.
    #[inline]
    fn layout(&self, slot: usize, field: &Field) -> Result<&'g Layout, Fault> {
        let variable = || self.vertices.variables[slot];
        match &self.operands[slot] {
            Operand { layout: None, .. } => Err(Fault::BadMapping(
                self.graph.layout(variable()).expect_err("it has no layout").to_string(),
            )),
            Operand { is_constant: true, .. } if field.role.writes() => {
                Err(Fault::WritesConstant { variable: self.graph.variables[variable()].name.clone() })
            }
            Operand { layout: Some(layout), .. } => Ok(layout),
        }
    }

    /// [`place`](Self::place) for most fields, which are one run that is where it is needed. Returns whether this is.
    #[inline]
    fn place_plainly(&mut self, proxy: Proxy, at: usize, run: Option<(usize, Range<usize>)>) -> bool {
        let (field, vector) = (&self.fields[at].field, self.graph.target().data_path_bytes);
        let Some((slot, run)) = run.filter(|_| proxy.leads == Some(1) && !field.interleaved) else {
            return false;
        };
        let Some((tile, start)) = self.layout(slot, field).ok().and_then(|layout| layout.range_address(&run))
        else {
            return false;
        };
        let misalignment = (start * field.dtype.bytes()) & (vector - 1);
        let splits_words = field.role.writes() && field.dtype == DType::F16 && (start | run.len()) % 2 == 1;
        if tile != proxy.tile
            || field.role == Role::Regions
            || splits_words
            || (field.aligned && misalignment > 0)
        {
            return false;
        }
        self.touched[slot].add_range(field.role, run.len(), run);
        self.shapes[at].misalignment = misalignment;
        true
    }

    /// Finds where a connected field is in tile memory. If it needs a buffer, routes it and returns false.
    #[inline]
    fn place(&mut self, proxy: Proxy, at: usize, pieces: &[Piece]) -> Result<bool, Fault> {
        let (Connected { field, strides, .. }, target) = (&self.fields[at], self.graph.target());
        let (tile, len, size) = (proxy.tile, self.shapes[at].len, field.dtype.bytes());
        let (mut is_local, mut lone_start) = (true, None);
        for Piece { variable, block, .. } in pieces {
            let layout = self.layout(*variable, field)?;
            match proxy.leads {
                Some(1) => self.touched[*variable].add(block, field.role),
                Some(len) => self.touched[*variable]
                    .add(&block.repeated(Dim { len, stride: strides.elements }), field.role),
                None => {}
            }
            match layout.run_address(block) {
                Some((holder, start)) => (is_local, lone_start) = (is_local && holder == tile, Some(start)),
                None => is_local = is_local && layout.is_on(block, tile),
            }
        }
        let operands = self.operands;
        let layout_of = |piece: &Piece| operands[piece.variable].layout.as_deref().expect("checked above");
        let start = match (is_local, pieces, lone_start) {
            (false, ..) => None,
            (_, [], _) => Some(0),
            (_, [_], Some(start)) => Some(start),
            (_, [first, ..], _) => packed_start(layout_of(first), pieces),
        };
        let misalignment = |start: usize| (start * size) & (target.data_path_bytes - 1);
        let boundary = target.data_path_bytes << u8::from(field.interleaved);
        let start = start.filter(|&start| !field.aligned || (start * size) & (boundary - 1) == 0);
        let in_place = start.is_some() || (is_local && field.role == Role::Regions);
        if field.interleaved {
            self.wiring.interleaved.buffers |= !in_place;
            self.wiring
                .interleaved
                .slots
                .extend(pieces.iter().filter(|_| in_place).map(|piece| piece.variable));
        }
        let shape = &mut self.shapes[at];
        shape.misalignment = misalignment(start.unwrap_or(0));
        if field.role == Role::Regions {
            for piece in pieces {
                list_regions(target, field, piece, in_place.then(|| layout_of(piece)), &mut shape.regions);
            }
        }
        if !in_place {
            let alike = Alike { times: proxy.times, leads: proxy.leads, stride: strides.positions };
            for piece in pieces {
                let held = Held { variable: piece.variable, layout: layout_of(piece), size };
                let landing = (tile, piece.end - piece.block.len());
                if field.role.reads() {
                    self.traffic[0].add((held, &piece.block), landing, false, piece.end == len, alike);
                }
                if field.role.writes() {
                    self.traffic[1].add((held, &piece.block), landing, true, false, alike);
                }
            }
        } else if let (Some(start), DType::F16, [first, ..], true) =
            (start, field.dtype, pieces, field.role.writes())
        {
            let last = pieces[pieces.len() - 1].block.last();
            for (edge, element) in [(start, first.block.offset), (start + len, last)] {
                if edge % 2 == 1 {
                    let word = (self.vertices.variables[first.variable], tile, edge / 2);
                    self.shared_words.push((word, element, self.wiring.runs.len(), field.name));
                }
            }
        }
        Ok(in_place)
    }
}

/// If pieces that are all on one tile lie there end to end, where they start in their variable's part.
fn packed_start(layout: &Layout, pieces: &[Piece]) -> Option<usize> {
    let start = layout.address(pieces[0].block.offset).1;
    let in_line = |Piece { variable, block, end }: &Piece| {
        *variable == pieces[0].variable
            && block.ascends()
            && layout.address(block.last()).1 + 1 == start + end
            && (*end == block.len() || layout.address(block.offset).1 + block.len() == start + end)
    };
    pieces.iter().all(in_line).then_some(start)
}

/// Lists a piece's runs as they lie in tile memory: `in_place` in their variable, or end to end in a buffer.
fn list_regions(
    target: &Target,
    field: &Field,
    piece: &Piece,
    in_place: Option<&Layout>,
    regions: &mut Vec<RegionRun>,
) {
    let (block, size, vector) = (&piece.block, field.dtype.bytes(), target.data_path_bytes);
    let (len, count) = (block.run_len(), block.len() / block.run_len());
    let address = |run: usize| {
        size * in_place
            .map_or(piece.end - block.len() + run * len, |layout| layout.address(block.nth(run * len)).1)
    };
    let pitch = if count > 1 { address(1).wrapping_sub(address(0)) % vector } else { 0 };
    regions.extend((0..len).step_by(field.longest_region).map(|start| RegionRun {
        count,
        len: field.longest_region.min(len - start),
        misalignment: (address(0) + start * size) % vector,
        pitch,
    }));
}
