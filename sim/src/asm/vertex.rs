//! An assembly vertex as the engine sees it.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use super::description::{self, Array, Layout, Value};
use super::{Arguments, Assembly, Error, Number, Role, Run, Scalar};
use crate::fault::{Fault, raise};
use crate::timing::Charge;
use crate::vertex::field::Shape;
use crate::{DType, Field, HostTensor, Listing, Slots, Tile, Vertex, Workers};

/// The most elements that Poplar puts in a `short_span`.
const LONGEST_SHORT_SPAN: usize = 2047;

/// The core issues one instruction at a time, so even two small vertices are worth a thread each.
const HOST_COST: usize = 128;

/// A name that lasts, as the engine's names must. Each is kept once.
pub(super) fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let name = &*name.to_owned().leak();
        names.insert(name);
        name
    })
}

impl Assembly {
    /// The arrays that are fields in a graph. The others have their values in the description.
    fn connected(&self) -> impl Iterator<Item = (Role, &Array)> {
        self.built.description.arrays().filter(|(_, array)| array.values.is_none())
    }

    /// The values that are parameters in a graph.
    pub(super) fn parameters(&self) -> impl Iterator<Item = &Value> {
        let is_open = |value: &&Value| value.default.is_none() && !self.values.contains_key(&value.name);
        self.built.description.values().filter(is_open)
    }

    fn field(&self, role: Role, array: &Array) -> Field {
        let (name, dtype) = (lasting(&array.name), array.dtype.dtype());
        let is_uncut_list = array.list.is_some() && array.regions.is_none() && array.like.is_none();
        let field = match role {
            Role::Input if is_uncut_list && array.layout == Layout::ShortSpan => {
                Field::regions(name, dtype).longest_region(LONGEST_SHORT_SPAN / 8 * 8)
            }
            Role::Input if is_uncut_list => Field::regions(name, dtype),
            Role::Output => Field::output(name, dtype),
            Role::InOut => Field::in_out(name, dtype),
            Role::Scratch => Field::scratch(name, dtype, 0),
            Role::Input | Role::Value => Field::input(name, dtype),
        };
        let field = match self.built.description.size_of(array) {
            (Some(len), _) => field.len(len),
            (None, Some((other, plus))) => field.len_of(lasting(other), plus),
            (None, None) => field,
        };
        if array.interleaved {
            field.interleaved()
        } else if array.alignment() as usize > array.dtype.bytes() {
            field.aligned()
        } else {
            field
        }
    }

    /// What one of the vertices that `tile` is running has been given.
    fn arguments(&self, tile: &Tile, member: usize) -> Arguments {
        let (mut arguments, mut fields) = (Arguments::default(), 0..);
        for ((role, array), field) in
            self.connected().zip(&mut fields).filter(|((role, _), _)| *role != Role::Scratch)
        {
            let (Shape { len, misalignment, regions }, dtype) = (tile.shape(field), array.dtype.dtype());
            if role.reads() {
                let tensor = HostTensor::build(dtype, &[*len], |bytes| {
                    bytes.copy_from_slice(tile.bytes(field, member))
                });
                arguments
                    .inputs
                    .insert(array.name.clone(), tensor.expect("room for a copy of one tile's field"));
            } else {
                arguments.lengths.insert(array.name.clone(), *len);
            }
            let each = regions
                .iter()
                .flat_map(|run| (0..run.count).map(move |at| (run.len, run.misalignment + at * run.pitch)));
            let (lens, mut starts): (Vec<_>, Vec<_>) = each.unzip();
            if lens.is_empty() {
                starts.push(*misalignment);
            } else {
                arguments.regions.insert(array.name.clone(), lens);
            }
            arguments
                .offsets
                .insert(array.name.clone(), starts.iter().map(|bytes| bytes % 8 / dtype.bytes()).collect());
        }
        for (value, field) in self.parameters().zip(fields) {
            let word = tile.parameter_word(field, member);
            let number = match value.dtype {
                Scalar::F16 | Scalar::F32 => Number::from(f32::from_bits(word)),
                Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => (word as i32).into(),
                Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => word.into(),
            };
            arguments.values.insert(value.name.clone(), number);
        }
        arguments
    }

    /// A listing like a Rust vertex's, with a part for each line that took time.
    fn summary(&self, run: &Run) -> Listing {
        let lines = run.listing.lines().into_iter().filter(|line| line.slots > 0).map(|line| {
            let file = line.file.rsplit(['/', '\\']).next().unwrap_or_default();
            let text = Vec::from_iter(line.text.split_whitespace()).join(" ");
            (
                format!("{file}:{}: {text}", line.line),
                Slots { all: line.slots, critical: line.critical_slots },
            )
        });
        Listing {
            vertex: self.name().to_owned(),
            worker_slots: run.worker_slots.clone(),
            fields: self.fields().iter().map(Field::to_string).collect(),
            others: lines.collect(),
            mix: run.mix,
            registers: self.built.program.registers(),
            code_bytes: self.built.program.bytes(),
            ..Listing::default()
        }
    }
}

fn stop(error: Error) -> ! {
    raise(None, Fault::Assembly(error.to_string()))
}

impl Vertex for Assembly {
    fn name(&self) -> &'static str {
        self.built.name
    }

    fn fields(&self) -> Vec<Field> {
        let parameter = |value: &Value| match value.dtype {
            Scalar::F16 | Scalar::F32 => Field::float_parameter(lasting(&value.name), DType::F32),
            _ => Field::parameter(lasting(&value.name)),
        };
        self.connected()
            .map(|(role, array)| self.field(role, array))
            .chain(self.parameters().map(parameter))
            .collect()
    }

    fn workers(&self) -> Workers {
        match self.built.description.workers {
            description::Workers::One => Workers::One,
            description::Workers::All => Workers::All,
        }
    }

    fn table_bytes(&self) -> usize {
        let description = &self.built.description;
        let table = |(_, array): (Role, &Array)| {
            Some(size_of::<u32>() + array.values.as_ref()?.len() * array.dtype.bytes())
        };
        let fixed = description.values().count() - self.parameters().count();
        description.arrays().filter_map(table).sum::<usize>() + fixed * size_of::<u32>()
    }

    fn host_cost(&self) -> usize {
        HOST_COST
    }

    fn run(&self, tile: &mut Tile) {
        super::check_target(tile.target()).unwrap_or_else(|error| stop(error));
        for member in tile.take_over(self.built.program.bytes()) {
            let run = Assembly::run(self, &self.arguments(tile, member)).unwrap_or_else(|error| stop(error));
            for (field, (_, array)) in self.connected().enumerate().filter(|(_, (role, _))| role.writes()) {
                tile.write(field, member, run.outputs[&array.name].bytes());
            }
            let slots = run.cycles / tile.target().slot_cycles();
            tile.end_member(member, Charge { slots, mix: run.mix }, run.is_data_dependent, || {
                self.summary(&run)
            });
        }
    }
}

/// Two are equal if they are clones with the same values.
impl PartialEq for Assembly {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Assembly {}

impl Hash for Assembly {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Assembly {
    fn identity(&self) -> (u64, Vec<(&String, String)>) {
        (self.built.number, self.values.iter().map(|(name, number)| (name, number.to_string())).collect())
    }
}
