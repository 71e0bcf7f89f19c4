//! Lays a vertex out in tile memory: its state, its tables, its workers' stacks and then its fields.

use std::ops::Range;

use super::arguments::Extent;
use super::core::{BANK_BYTES, BASE, END, INTERLEAVED, Memory, Program, Stack, WORKERS};
use super::description::{Array, Count, Description, Layout, Member, Role, Workers};
use super::{Arguments, Error, FieldProblem, Number};

/// What hand-written code may use above `$mworker_base`.
const SCRATCH_BYTES: usize = 128;
/// What is left between things, so that a stray store hits nothing.
const GAP: usize = 16;

pub(super) struct Image<'i> {
    pub(super) memory: Memory,
    pub(super) state: u32,
    pub(super) stacks: Vec<Stack>,
    /// Each array's extent, and where its regions lie.
    pub(super) fields: Vec<(Extent, Vec<Range<u32>>)>,
    taken: Space<'i>,
}

/// The parts of memory that are in use, by name.
struct Space<'s> {
    parts: Vec<(Range<usize>, &'s str)>,
    next: usize,
}

/// The two banks of interleaved memory that share addresses count as one.
fn next_bank(address: usize) -> usize {
    address.next_multiple_of(BANK_BYTES as usize * if address > INTERLEAVED as usize { 2 } else { 1 })
}

impl<'s> Space<'s> {
    fn clash(&self, range: &Range<usize>) -> Option<&(Range<usize>, &'s str)> {
        self.parts.iter().find(|(part, _)| part.start < range.end && range.start < part.end)
    }

    fn take_at(&mut self, name: &'s str, range: Range<usize>) -> Result<u32, Error> {
        if let Some((_, other)) = self.clash(&range) {
            return Err(FieldProblem::Overlaps((*other).to_owned()).of(name));
        } else if range.end > END as usize {
            return Err(FieldProblem::NoRoom.of(name));
        }
        self.parts.push((range.clone(), name));
        Ok(range.start as u32)
    }

    /// Takes the next `bytes` that are free, at an address that `align` rounds up to.
    fn take(&mut self, name: &'s str, bytes: usize, align: impl Fn(usize) -> usize) -> Result<u32, Error> {
        let mut start = align(self.next);
        while let Some((part, _)) = self.clash(&(start..start + bytes)) {
            start = align(part.end + GAP);
        }
        self.next = start + bytes + GAP;
        self.take_at(name, start..start + bytes)
    }

    /// Places an array's regions.
    fn take_array(
        &mut self,
        array: &'s Array,
        extent: &Extent,
        offsets: &[usize],
    ) -> Result<Vec<Range<u32>>, Error> {
        let (size, alignment, mut end) = (array.dtype.bytes(), array.alignment() as usize, 0usize);
        let mut regions = Vec::new();
        for (len, offset) in extent.regions.iter().zip(offsets.iter().cycle().chain(std::iter::repeat(&0))) {
            let skew = if array.at.is_some() { 0 } else { offset % (8 / size) * size };
            if !skew.is_multiple_of(alignment) {
                return Err(FieldProblem::Declaration("its offset breaks its alignment").of(&array.name));
            }
            let start = end.next_multiple_of(alignment.max(8)) + skew;
            end = start + len * size;
            regions.push(start..end);
        }
        let align = |address: usize| {
            let address = address.max(if array.interleaved { INTERLEAVED } else { BASE } as usize);
            if array.own_bank { next_bank(address) } else { address }.next_multiple_of(alignment.max(16))
        };
        let base = match array.at {
            Some(at) => self.take_at(&array.name, at as usize..at as usize + end)?,
            None => self.take(&array.name, end, align)?,
        };
        if array.own_bank {
            self.next = next_bank(self.next);
        }
        Ok(regions.into_iter().map(|region| base + region.start as u32..base + region.end as u32).collect())
    }
}

/// Bytes in a pointer, and the boundary that it lies on.
fn pointer_size(layout: Layout) -> (usize, usize) {
    match layout {
        Layout::OnePtr | Layout::ShortSpan => (4, 4),
        Layout::Span | Layout::DeltaNElements => (8, 4),
        Layout::ScaledPtr128 => (2, 2),
    }
}

fn within(count: usize, bits: u32, room: &'static str) -> Result<u32, FieldProblem> {
    if count >> bits == 0 {
        Ok(count as u32)
    } else {
        Err(FieldProblem::Overflows { value: format!("a count of {count}"), room })
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn pointer(layout: Layout, address: u32, count: usize) -> Result<Vec<u8>, FieldProblem> {
    Ok(match layout {
        Layout::OnePtr | Layout::DeltaNElements => words(&[address]),
        Layout::Span => words(&[address, count as u32]),
        Layout::ShortSpan => words(&[address | within(count, 12, "a short_span")? << 20]),
        Layout::ScaledPtr128 => ((address / 16) as u16).to_le_bytes().to_vec(),
    })
}

/// What the state holds for an array, and for a list, what its table at `table` holds.
fn pointers(array: &Array, regions: &[Range<u32>], table: u32) -> Result<(Vec<u8>, Vec<u8>), FieldProblem> {
    let len = |region: &Range<u32>| region.len() / array.dtype.bytes();
    let each = || {
        regions
            .iter()
            .map(|region| pointer(array.layout, region.start, len(region)))
            .collect::<Result<Vec<_>, _>>()
    };
    match array.list {
        None => Ok((each()?.concat(), Vec::new())),
        Some(Layout::DeltaNElements) => {
            let (room, shift) = ("a delta_n_elements list", array.alignment().ilog2());
            let (base, count) =
                (regions.first().map_or(table, |first| first.start), within(regions.len(), 16, room)?);
            let entry = |region: &Range<u32>| {
                Ok((region.start - base) >> shift | within(len(region), 11 + shift, room)? << (21 - shift))
            };
            let entries: Vec<_> = regions.iter().map(entry).collect::<Result<_, _>>()?;
            Ok((words(&[base | count >> 8 << 24, table | count << 24]), words(&entries)))
        }
        Some(outer) => Ok((pointer(outer, table, regions.len())?, each()?.concat())),
    }
}

impl<'i> Image<'i> {
    pub(super) fn new(
        description: &'i Description,
        program: &Program,
        arguments: &Arguments,
    ) -> Result<Self, Error> {
        let extents = arguments.extents(description)?;
        let code = BASE as usize..program.data_range.end as usize;
        let mut taken = Space { parts: Vec::new(), next: code.end };
        taken.take_at("the banks of the code, or its constants", code)?;
        let mut placed = vec![Vec::new(); extents.len()];
        let mut place = |taken: &mut Space<'i>, wanted: fn(&Array) -> bool| {
            for ((_, array), (extent, regions)) in description
                .arrays()
                .zip(extents.iter().zip(&mut placed))
                .filter(|((_, array), _)| wanted(array))
            {
                *regions = taken.take_array(
                    array,
                    extent,
                    arguments.offsets.get(&array.name).map_or(&[], Vec::as_slice),
                )?;
            }
            Ok::<_, Error>(())
        };
        place(&mut taken, |array| array.at.is_some())?;
        let aligned = |address: usize| address.next_multiple_of(16);
        let state = taken.take("the vertex's state", 8 * description.state.len(), aligned)?;
        let mut tables = Vec::new();
        for ((_, array), extent) in description.arrays().zip(&extents) {
            let bytes = extent.regions.len() * pointer_size(array.layout).0.max(4);
            tables.push(array.list.map_or(Ok(0), |_| taken.take("a table of regions", bytes, aligned))?);
        }
        let (workers, below) = (
            if description.workers == Workers::All { WORKERS } else { 1 },
            usize::from(description.stack).next_multiple_of(8),
        );
        let pitch = below + SCRATCH_BYTES;
        let first = taken.take("the stacks", workers * pitch, aligned)?;
        let stack = |start: u32| Stack { range: start..start + pitch as u32, base: start + below as u32 };
        let stacks = (first..).step_by(pitch).take(workers).map(stack).collect();
        place(&mut taken, |array| array.at.is_none() && !array.interleaved)?;
        place(&mut taken, |array| array.at.is_none() && array.interleaved)?;

        let mut image = Self {
            memory: Memory::default(),
            state,
            stacks,
            fields: extents.into_iter().zip(placed).collect(),
            taken,
        };
        image.memory.allow_stores(first..first + (workers * pitch) as u32);
        for data in &program.data {
            image.memory.set(data.address, &data.bytes);
            if data.is_writable {
                image.memory.allow_stores(data.address..data.address + data.bytes.len() as u32);
            }
        }
        for (position, (role, array)) in description.arrays().enumerate() {
            image.fill(position, role, array, arguments).map_err(|problem| problem.of(&array.name))?;
        }
        image.write_state(description, arguments, &tables)?;
        Ok(image)
    }

    fn fill(
        &mut self,
        position: usize,
        role: Role,
        array: &Array,
        arguments: &Arguments,
    ) -> Result<(), FieldProblem> {
        let bytes = match (&array.values, arguments.inputs.get(&array.name)) {
            (Some(values), _) => {
                values.iter().map(|&value| array.dtype.encode(value)).collect::<Result<Vec<_>, _>>()?.concat()
            }
            (None, Some(tensor)) => array.dtype.pack(tensor.bytes())?,
            (None, None) => Vec::new(),
        };
        let mut rest = bytes.as_slice();
        for region in &self.fields[position].1 {
            self.memory.set(region.start, rest.split_off(..region.len()).unwrap_or_default());
            self.memory.mark_as_data(region.clone());
            if role != Role::Input {
                self.memory.allow_stores(region.clone());
            }
        }
        Ok(())
    }

    fn write_state(
        &mut self,
        description: &Description,
        arguments: &Arguments,
        tables: &[u32],
    ) -> Result<(), Error> {
        let mut address = self.state;
        for member in &description.state {
            let position = |name: &str| description.position(name).expect("the description was checked");
            let counted = |count: &Count, of: fn(&Extent) -> usize| {
                let whole =
                    of(&self.fields[position(&count.of)].0).div_ceil(count.per.map_or(1, usize::from));
                count.dtype.encode(Number::from(whole as i64 + i64::from(count.plus)))
            };
            let (name, bytes, alignment) = match member {
                Member::Length(count) => (&count.of, counted(count, Extent::len), count.dtype.bytes()),
                Member::Regions(count) => {
                    (&count.of, counted(count, |extent| extent.regions.len()), count.dtype.bytes())
                }
                Member::Value(value) => {
                    let number = arguments
                        .values
                        .get(&value.name)
                        .copied()
                        .or(value.default)
                        .ok_or(FieldProblem::Missing("a value"));
                    (&value.name, number.and_then(|number| value.dtype.encode(number)), value.dtype.bytes())
                }
                Member::Input(array)
                | Member::Output(array)
                | Member::InOut(array)
                | Member::Scratch(array) => {
                    let at = position(&array.name);
                    let bytes = pointers(array, &self.fields[at].1, tables[at]).map(|(own, table)| {
                        self.memory.set(tables[at].max(BASE), &table);
                        own
                    });
                    (&array.name, bytes, pointer_size(array.list.unwrap_or(array.layout)).1)
                }
            };
            let bytes = bytes.map_err(|problem| problem.of(name))?;
            address = address.next_multiple_of(alignment as u32);
            self.memory.set(address, &bytes);
            address += bytes.len() as u32;
        }
        Ok(())
    }

    /// An address, and where it is in or beside the nearest thing.
    pub(super) fn describe(&self, address: u32) -> String {
        let at = address as usize;
        let distance =
            |part: &Range<usize>| part.start.saturating_sub(at).max((at + 1).saturating_sub(part.end));
        let (part, name) =
            self.taken.parts.iter().min_by_key(|(part, _)| distance(part)).expect("there is code");
        let mut starts =
            self.fields.iter().filter_map(|(_, regions)| regions.first()).map(|first| first.start as usize);
        let start = starts.find(|start| part.contains(start)).unwrap_or(part.start);
        let name = if name.contains(' ') { (*name).to_owned() } else { format!("`{name}`") };
        match (at.checked_sub(start), at.checked_sub(part.end)) {
            (None, _) => format!("{address:#x}, {} bytes before {name}", start - at),
            (Some(offset), None) => format!("{address:#x}, byte {offset} of {name}"),
            (_, Some(past)) => format!("{address:#x}, {past} bytes past the end of {name}"),
        }
    }
}
